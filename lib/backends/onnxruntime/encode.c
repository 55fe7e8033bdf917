/* Writing the parts of an ONNX model for ONNX Runtime to load. */
#include "backends/onnxruntime/encode.h"

#include "base/protobuf.h"
#include "base/tensor_proto.h"

bool ort_encode_header(lw_text *model, lw_bytes file) {
    /* Before this version, every weight had to be listed as an input. */
    const uint64_t first_with_overrides = 4;
    uint64_t version = 0;
    lw_pb_cursor cursor = lw_pb_open(file);
    for (lw_pb_field field; lw_pb_next(&cursor, &field);) {
        if (field.number == MODEL_IR_VERSION) {
            version = field.value;
        } else if (field.number != MODEL_GRAPH && field.wire == LW_PB_BYTES) {
            lw_pb_put_bytes(model, field.number, field.bytes.data, field.bytes.size);
        }
    }
    lw_pb_put_number(model, MODEL_IR_VERSION,
                     version > first_with_overrides ? version : first_with_overrides);
    return version >= first_with_overrides;
}

/* Of a field that occurs twice, a name keeps the last value and a message is merged. */
static void put_renamed(lw_text *message, uint32_t field, lw_bytes part, uint32_t name_field,
                        const char *name) {
    lw_text renaming = {0};
    lw_pb_put_string(&renaming, name_field, name);
    lw_pb_put_header(message, field, part.size + renaming.length);
    lw_text_append_bytes(message, part.data, part.size);
    lw_pb_put_fields(message, &renaming);
}

static void put_fields_but(lw_text *message, lw_bytes fields, uint32_t number) {
    lw_pb_cursor cursor = lw_pb_open(fields);
    for (lw_pb_field field; lw_pb_next(&cursor, &field);) {
        if (field.number != number) {
            lw_pb_copy_field(message, &field);
        }
    }
}

static void put_weight(lw_text *graph, const ort_tensor *weight) {
    const lw_pb_field *definition = &weight->definition;
    if (definition->number == GRAPH_WEIGHT) {
        put_renamed(graph, GRAPH_WEIGHT, definition->bytes, TENSOR_NAME, weight->alias);
        return;
    }
    lw_text part = {0};
    if (definition->number == GRAPH_NODE) {
        put_fields_but(&part, definition->bytes, NODE_OUTPUT);
        lw_pb_put_string(&part, NODE_OUTPUT, weight->alias);
    } else {
        lw_text_append_bytes(&part, definition->bytes.data, definition->bytes.size);
        put_renamed(&part, SPARSE_VALUES, (lw_bytes){0}, TENSOR_NAME, weight->alias);
    }
    lw_pb_put_message(graph, definition->number, &part);
}

static void put_declaration(lw_text *graph, uint32_t field, const ort_tensor *tensor) {
    put_renamed(graph, field, tensor->declaration, VALUE_NAME, tensor->alias);
}

static void put_node(lw_text *graph, const ort_node *node);

static void put_body(lw_text *attribute, const ort_graph *body) {
    lw_text graph = {0};
    lw_pb_put_string(&graph, GRAPH_NAME, "body");
    for (size_t i = 0; i < body->all_tensors.count; i++) {
        const ort_tensor *tensor = ort_tensor_at(&body->all_tensors, i);
        if (tensor->is_weight && tensor->outer == NULL) {
            put_weight(&graph, tensor);
        } else if (tensor->producer != NULL && !tensor->is_output && tensor->declaration.size > 0) {
            put_declaration(&graph, GRAPH_DECLARATION, tensor);
        }
    }
    for (size_t i = 0; i < body->nodes.count; i++) {
        put_node(&graph, ort_graph_node(body, i));
    }
    for (size_t i = 0; i < body->inputs.count; i++) {
        put_declaration(&graph, GRAPH_INPUT, ort_tensor_at(&body->inputs, i));
    }
    for (size_t i = 0; i < body->outputs.count; i++) {
        put_declaration(&graph, GRAPH_OUTPUT, ort_tensor_at(&body->outputs, i));
    }
    lw_pb_put_message(attribute, ATTRIBUTE_GRAPH, &graph);
}

static const ort_graph *body_in(const ort_node *node, const lw_pb_field *field) {
    const ort_graph *body = field->number == NODE_ATTRIBUTE ? node->bodies : NULL;
    while (body != NULL &&
           body->role.data != lw_pb_first(field->bytes, ATTRIBUTE_NAME).bytes.data) {
        body = body->next;
    }
    return body;
}

static void put_node(lw_text *graph, const ort_node *node) {
    lw_text message = {0};
    for (size_t i = 0; i < node->input_count; i++) {
        lw_pb_put_string(&message, NODE_INPUT,
                         node->inputs[i] != NULL ? node->inputs[i]->alias : "");
    }
    for (size_t i = 0; i < node->output_count; i++) {
        lw_pb_put_string(&message, NODE_OUTPUT,
                         node->outputs[i] != NULL ? node->outputs[i]->alias : "");
    }
    lw_pb_cursor cursor = lw_pb_open(node->message);
    for (lw_pb_field field; lw_pb_next(&cursor, &field);) {
        const ort_graph *body = body_in(node, &field);
        if (body != NULL) {
            lw_text attribute = {0};
            put_fields_but(&attribute, field.bytes, ATTRIBUTE_GRAPH);
            put_body(&attribute, body);
            lw_pb_put_message(&message, NODE_ATTRIBUTE, &attribute);
        } else if (field.number != NODE_INPUT && field.number != NODE_OUTPUT) {
            lw_pb_copy_field(&message, &field);
        }
    }
    lw_pb_put_message(graph, GRAPH_NODE, &message);
}

void ort_encode_node(lw_text *model, const ort_node *node) {
    lw_text graph = {0};
    put_node(&graph, node);
    lw_pb_put_message(model, MODEL_GRAPH, &graph);
}

void ort_encode_weight(lw_text *model, const ort_tensor *weight) {
    lw_text graph = {0};
    put_weight(&graph, weight);
    lw_pb_put_message(model, MODEL_GRAPH, &graph);
}

void ort_encode_declared_input(lw_text *model, const ort_tensor *input) {
    lw_text graph = {0};
    put_declaration(&graph, GRAPH_INPUT, input);
    lw_pb_put_message(model, MODEL_GRAPH, &graph);
}

void ort_encode_input(lw_text *model, const char *name, lw_dtype dtype) {
    lw_text tensor = {0};
    lw_text type = {0};
    lw_text input = {0};
    lw_text graph = {0};
    lw_pb_put_number(&tensor, TENSOR_ELEMENT, (uint64_t)lw_dtype_to_onnx(dtype));
    lw_pb_put_message(&type, TYPE_TENSOR, &tensor);
    lw_pb_put_string(&input, VALUE_NAME, name);
    lw_pb_put_message(&input, VALUE_TYPE, &type);
    lw_pb_put_message(&graph, GRAPH_INPUT, &input);
    lw_pb_put_message(model, MODEL_GRAPH, &graph);
}

void ort_encode_output(lw_text *model, const char *name) {
    lw_text value = {0};
    lw_text graph = {0};
    lw_pb_put_string(&value, VALUE_NAME, name);
    lw_pb_put_message(&graph, GRAPH_OUTPUT, &value);
    lw_pb_put_message(model, MODEL_GRAPH, &graph);
}

static void put_opset(lw_text *model, const char *domain, uint64_t version) {
    lw_text opset = {0};
    lw_pb_put_string(&opset, OPSET_DOMAIN, domain);
    lw_pb_put_number(&opset, OPSET_VERSION, version);
    lw_pb_put_message(model, MODEL_OPSET, &opset);
}

void ort_encode_unary_model(lw_text *model, const char *domain, const char *op) {
    lw_text graph = {0};
    lw_text node = {0};
    lw_pb_put_string(&node, NODE_INPUT, "x");
    lw_pb_put_string(&node, NODE_OUTPUT, "y");
    lw_pb_put_string(&node, NODE_OP, op);
    lw_pb_put_string(&node, NODE_DOMAIN, domain);
    lw_pb_put_message(&graph, GRAPH_NODE, &node);

    lw_pb_put_number(model, MODEL_IR_VERSION, 7);
    put_opset(model, "", 13);
    if (domain[0] != '\0') {
        put_opset(model, domain, 1);
    }
    lw_pb_put_message(model, MODEL_GRAPH, &graph);
    ort_encode_input(model, "x", LW_FLOAT32);
    ort_encode_output(model, "y");
}

/* Reading the nodes and weights of an ONNX file's main graph. */
#include "backends/onnxruntime/graph.h"

#include "base/tensor_proto.h"

#include <string.h>

enum {
    MODEL_GRAPH = 7,
    GRAPH_NODE = 1,
    GRAPH_WEIGHT = 5,
    GRAPH_OUTPUT = 12,
    NODE_INPUT = 1,
    NODE_OUTPUT = 2,
    NODE_NAME = 3,
    NODE_OP = 4,
    NODE_DOMAIN = 7,
    TENSOR_NAME = 8,
    VALUE_NAME = 1,
};

static lw_status copy_string(ort_graph *graph, lw_bytes bytes, const char **string) {
    *string = lw_arena_substring(&graph->arena, bytes.data, bytes.size);
    return *string != NULL ? LW_OK : LW_NO_MEMORY(graph->error);
}

/* Makes the tensor at its first mention. The empty name gives NULL. */
static lw_status find_tensor(ort_graph *graph, lw_bytes name, ort_tensor **tensor) {
    const char *key = NULL;
    LW_TRY(copy_string(graph, name, &key));
    *tensor = lw_map_get(&graph->tensors, key);
    if (*tensor != NULL || key[0] == '\0') {
        return LW_OK;
    }
    *tensor = lw_arena_alloc(&graph->arena, 1, sizeof **tensor);
    if (*tensor == NULL) {
        return LW_NO_MEMORY(graph->error);
    }
    (*tensor)->name = key;
    LW_TRY(lw_list_push(&graph->all_tensors, tensor, sizeof *tensor, graph->error));
    return lw_map_put(&graph->tensors, key, *tensor, graph->error);
}

/* A weight that cannot be read is still a weight. */
static void make_weight(ort_graph *graph, ort_tensor *tensor, lw_bytes message) {
    lw_tensor_proto proto;
    if (tensor == NULL) {
        return;
    }
    tensor->is_weight = true;
    tensor->is_static = true;
    if (message.size > 0 && lw_tensor_proto_read(message, &graph->arena, &proto, NULL) == LW_OK) {
        tensor->weight = proto.array;
    }
}

static lw_status read_tensors(ort_graph *graph, lw_bytes node, uint32_t number,
                              ort_tensor ***tensors, size_t *count) {
    *tensors = lw_arena_alloc(&graph->arena, lw_pb_count(node, number) + 1, sizeof **tensors);
    if (*tensors == NULL) {
        return LW_NO_MEMORY(graph->error);
    }
    lw_pb_cursor cursor = lw_pb_open(node);
    for (lw_pb_field field; lw_pb_find(&cursor, number, &field);) {
        LW_TRY(find_tensor(graph, field.bytes, &(*tensors)[(*count)++]));
    }
    return lw_pb_status(&cursor, graph->error);
}

static lw_status read_node(ort_graph *graph, lw_bytes message, lw_list *nodes) {
    ort_node *node = lw_arena_alloc(&graph->arena, 1, sizeof *node);
    if (node == NULL) {
        return LW_NO_MEMORY(graph->error);
    }
    node->message = message;
    LW_TRY(copy_string(graph, ort_field(message, NODE_NAME).bytes, &node->name));
    LW_TRY(copy_string(graph, ort_field(message, NODE_OP).bytes, &node->op));
    LW_TRY(copy_string(graph, ort_field(message, NODE_DOMAIN).bytes, &node->domain));
    LW_TRY(read_tensors(graph, message, NODE_INPUT, &node->inputs, &node->input_count));
    LW_TRY(read_tensors(graph, message, NODE_OUTPUT, &node->outputs, &node->output_count));
    if (ort_is(node, "Constant")) {
        lw_bytes value = ort_field(ort_attribute(node, "value"), ORT_ATTRIBUTE_TENSOR).bytes;
        make_weight(graph, node->outputs[0], value);
        return LW_OK;
    }
    lw_pb_cursor cursor = lw_pb_open(message);
    for (lw_pb_field field; lw_pb_find(&cursor, ORT_NODE_ATTRIBUTE, &field);) {
        node->has_subgraphs |= lw_pb_count(field.bytes, ORT_ATTRIBUTE_GRAPH) > 0;
    }
    graph->has_subgraphs |= node->has_subgraphs;
    for (size_t i = 0; i < node->output_count; i++) {
        if (node->outputs[i] != NULL) {
            node->outputs[i]->producer = node;
        }
    }
    return lw_list_push(nodes, &node, sizeof node, graph->error);
}

static lw_status read_parts(ort_graph *graph, lw_bytes message, lw_list *nodes) {
    lw_pb_cursor cursor = lw_pb_open(message);
    for (lw_pb_field field; lw_pb_next(&cursor, &field);) {
        ort_tensor *tensor = NULL;
        if (field.number == GRAPH_NODE) {
            LW_TRY(read_node(graph, field.bytes, nodes));
        } else if (field.number == GRAPH_WEIGHT) {
            LW_TRY(find_tensor(graph, ort_field(field.bytes, TENSOR_NAME).bytes, &tensor));
            make_weight(graph, tensor, field.bytes);
        } else if (field.number == GRAPH_OUTPUT) {
            LW_TRY(find_tensor(graph, ort_field(field.bytes, VALUE_NAME).bytes, &tensor));
            if (tensor != NULL) {
                tensor->is_output = true;
            }
        }
    }
    return lw_pb_status(&cursor, graph->error);
}

static ort_node *unplaced_producer(const ort_node *node) {
    for (size_t i = 0; i < node->input_count; i++) {
        ort_node *producer = node->inputs[i] != NULL ? node->inputs[i]->producer : NULL;
        if (producer != NULL && producer->position == 0) {
            return producer;
        }
    }
    return NULL;
}

/* The runtime accepts nodes in any order. */
static lw_status sort_nodes(ort_graph *graph, const lw_list *unsorted) {
    ort_node **stack = lw_arena_alloc(&graph->arena, unsorted->count + 1, sizeof *stack);
    if (stack == NULL) {
        return LW_NO_MEMORY(graph->error);
    }
    for (size_t i = 0; i < unsorted->count; i++) {
        stack[0] = ((ort_node **)unsorted->items)[i];
        for (size_t depth = stack[0]->position == 0 ? 1 : 0; depth > 0;) {
            if (depth > unsorted->count) {
                return LW_FAIL(graph->error, LW_ERROR_FORMAT, "the graph has a cycle");
            }
            ort_node *node = stack[depth - 1];
            stack[depth] = unplaced_producer(node);
            if (stack[depth] != NULL) {
                depth++;
                continue;
            }
            LW_TRY(lw_list_push(&graph->nodes, &node, sizeof node, graph->error));
            node->position = graph->nodes.count;
            depth--;
        }
    }
    return LW_OK;
}

/* The input that holds the scale of the operator's result; its zero point follows. */
static const struct quantiser {
    const char *ops;
    size_t scale;
} quantisers[] = {
    {"QLinearConcat", 0},
    {"QuantizeLinear", 1},
    {"QLinearSigmoid QLinearLeakyRelu QLinearSoftmax QLinearAveragePool QLinearGlobalAveragePool",
     3},
    {"QLinearConv QLinearConvTranspose QLinearMatMul QLinearAdd QLinearMul", 6},
    {"QGemm QLinearWhere", 7},
};

static void describe_outputs(const ort_node *node) {
    bool is_static = node->input_count > 0 && !node->has_subgraphs;
    for (size_t i = 0; i < node->input_count; i++) {
        is_static &= node->inputs[i] == NULL || node->inputs[i]->is_static;
    }
    for (size_t i = 0; i < node->output_count; i++) {
        if (node->outputs[i] != NULL) {
            node->outputs[i]->is_static = is_static;
        }
    }
    ort_tensor *output = node->outputs[0];
    if (output == NULL) {
        return;
    }
    if (ort_moves_elements(node)) {
        output->scale = node->inputs[0]->scale;
        output->zero_point = node->inputs[0]->zero_point;
    }
    for (size_t i = 0; i < LW_COUNT(quantisers); i++) {
        if (ort_is(node, quantisers[i].ops)) {
            output->scale = ort_input(node, quantisers[i].scale);
            output->zero_point = ort_input(node, quantisers[i].scale + 1);
        }
    }
}

lw_status ort_graph_read(ort_graph *graph, const char *path, lw_error *error) {
    *graph = (ort_graph){.error = error};
    LW_TRY(lw_file_map(path, &graph->file, error));
    lw_list nodes = {0};
    lw_status status = LW_OK;
    lw_pb_cursor cursor = lw_pb_open(graph->file);
    for (lw_pb_field field; status == LW_OK && lw_pb_find(&cursor, MODEL_GRAPH, &field);) {
        status = read_parts(graph, field.bytes, &nodes);
    }
    if (status == LW_OK) {
        status = sort_nodes(graph, &nodes);
    }
    lw_list_free(&nodes);
    LW_TRY(status);
    for (size_t i = 0; i < graph->nodes.count; i++) {
        describe_outputs(ort_graph_node(graph, i));
    }
    return lw_pb_status(&cursor, error);
}

void ort_graph_free(ort_graph *graph) {
    lw_file_unmap(&graph->file);
    lw_map_free(&graph->tensors);
    lw_list_free(&graph->all_tensors);
    lw_list_free(&graph->nodes);
    lw_arena_free(&graph->arena);
    *graph = (ort_graph){0};
}

ort_node *ort_graph_node(const ort_graph *graph, size_t index) {
    return ((ort_node **)graph->nodes.items)[index];
}

ort_tensor *ort_input(const ort_node *node, size_t index) {
    return index < node->input_count ? node->inputs[index] : NULL;
}

bool ort_is(const ort_node *node, const char *words) {
    while (node != NULL && words[0] != '\0') {
        size_t length = strcspn(words, " ");
        if (strncmp(node->op, words, length) == 0 && node->op[length] == '\0') {
            return true;
        }
        words += length + (words[length] == ' ');
    }
    return false;
}

bool ort_moves_elements(const ort_node *node) {
    return ort_is(node, "Identity Reshape Flatten Squeeze Unsqueeze Transpose Slice MaxPool "
                        "NhwcMaxPool") &&
           ort_input(node, 0) != NULL;
}

lw_pb_field ort_field(lw_bytes message, uint32_t number) {
    lw_pb_cursor cursor = lw_pb_open(message);
    lw_pb_field field;
    return lw_pb_find(&cursor, number, &field) ? field : (lw_pb_field){0};
}

lw_bytes ort_attribute(const ort_node *node, const char *name) {
    lw_pb_cursor cursor = lw_pb_open(node->message);
    for (lw_pb_field field; lw_pb_find(&cursor, ORT_NODE_ATTRIBUTE, &field);) {
        if (lw_bytes_equal(ort_field(field.bytes, ORT_ATTRIBUTE_NAME).bytes, name)) {
            return field.bytes;
        }
    }
    return (lw_bytes){0};
}

bool ort_transposes(const ort_node *node, ort_order *order) {
    uint64_t axes[LW_MAX_RANK];
    size_t count = 0;
    return ort_is(node, "Transpose") && ort_input(node, 0) != NULL &&
           lw_pb_repeated(ort_attribute(node, "perm"), ORT_ATTRIBUTE_INTS, LW_PB_VARINT, axes,
                          LW_COUNT(axes), &count, NULL) == LW_OK &&
           ort_order_from(axes, count, order);
}

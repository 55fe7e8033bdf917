/* Questions about the nodes and tensors of a graph. */
#include "backends/onnxruntime/graph.h"

#include <string.h>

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

void ort_describe_outputs(const ort_node *node) {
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

ort_tensor *ort_tensor_at(const lw_list *tensors, size_t index) {
    return ((ort_tensor **)tensors->items)[index];
}

size_t ort_operand_count(const ort_node *node) {
    return node->input_count + node->capture_count;
}

ort_tensor *ort_operand(const ort_node *node, size_t index) {
    return index < node->input_count ? node->inputs[index]
                                     : node->captures[index - node->input_count];
}

ort_graph *ort_body(const ort_node *node, const char *role) {
    ort_graph *body = node->bodies;
    while (body != NULL && !lw_bytes_equal(body->role, role)) {
        body = body->next;
    }
    return body;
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

lw_bytes ort_attribute(const ort_node *node, const char *name) {
    lw_pb_cursor cursor = lw_pb_open(node->message);
    for (lw_pb_field field; lw_pb_find(&cursor, NODE_ATTRIBUTE, &field);) {
        if (lw_bytes_equal(lw_pb_first(field.bytes, ATTRIBUTE_NAME).bytes, name)) {
            return field.bytes;
        }
    }
    return (lw_bytes){0};
}

bool ort_transposes(const ort_node *node, ort_order *order) {
    uint64_t axes[LW_MAX_RANK];
    size_t count = 0;
    return ort_is(node, "Transpose") && ort_input(node, 0) != NULL &&
           lw_pb_repeated(ort_attribute(node, "perm"), ATTRIBUTE_INTS, LW_PB_VARINT, axes,
                          LW_COUNT(axes), &count, NULL) == LW_OK &&
           ort_order_from(axes, count, order);
}

int64_t ort_listed_int(const ort_node *node, const char *name, size_t index) {
    lw_pb_cursor cursor = lw_pb_open(ort_attribute(node, name));
    for (lw_pb_field field; lw_pb_find(&cursor, ATTRIBUTE_INTS, &field);) {
        lw_pb_cursor items = lw_pb_open(field.bytes);
        for (uint64_t item = 0; lw_pb_next_scalar(&items, LW_PB_VARINT, &item); index--) {
            if (index == 0) {
                return (int64_t)item;
            }
        }
    }
    return 0;
}

size_t ort_declared_rank(const ort_tensor *tensor) {
    lw_bytes type =
        lw_pb_first(lw_pb_first(tensor->declaration, VALUE_TYPE).bytes, TYPE_TENSOR).bytes;
    return lw_pb_count(lw_pb_first(type, TENSOR_SHAPE).bytes, SHAPE_DIM);
}

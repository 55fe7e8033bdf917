/* ONNX operators that read or change a shape, or make a tensor from one. */
#include "formats/onnx/convert/tables.h"

static void convert_reshape(lw_onnx_node *node, int variant) {
    (void)variant;
    node->draft.descriptor.as.reshape.allow_zero = lw_onnx_int(node, "allowzero", 0) != 0;
    node->draft.descriptor.as.reshape.shape = lw_onnx_ints(node, "shape");
    lw_draft_bind(&node->draft, "shape", 1);
}

static void convert_shape(lw_onnx_node *node, int variant) {
    (void)variant;
    lw_shape_descriptor *shape = &node->draft.descriptor.as.shape;
    shape->first_axis = lw_onnx_int(node, "start", shape->first_axis);
    shape->end_axis = lw_onnx_int(node, "end", shape->end_axis);
}

static void convert_flatten(lw_onnx_node *node, int variant) {
    (void)variant;
    node->draft.descriptor.as.flatten.axis = lw_onnx_int(node, "axis", 1);
}

static void convert_squeeze(lw_onnx_node *node, int variant) {
    (void)variant;
    node->draft.descriptor.as.squeeze.axes = lw_onnx_ints(node, "axes");
    lw_draft_bind(&node->draft, "axes", 1);
}

static void convert_unsqueeze(lw_onnx_node *node, int variant) {
    (void)variant;
    node->draft.descriptor.as.unsqueeze.axes = lw_onnx_ints(node, "axes");
    lw_draft_bind(&node->draft, "axes", 1);
}

static void convert_dropout(lw_onnx_node *node, int variant) {
    (void)variant;
    lw_dropout_descriptor *dropout = &node->draft.descriptor.as.dropout;
    dropout->ratio = lw_onnx_float(node, "ratio", 0.5);
    dropout->seed = lw_onnx_int(node, "seed", 0);
    dropout->typed_mask = node->opset < 10 && node->draft.outputs.count > 1;
    /* Only opset 12 gives the mask a meaning at inference; ONNX Runtime writes zeros before it. */
    dropout->blank_mask = node->opset < 12 && node->draft.outputs.count > 1;
    lw_onnx_ignore(node, "is_test");
    lw_draft_bind(&node->draft, "ratio", 1);
    lw_draft_bind(&node->draft, "training", 2);
}

/* A value that a double cannot hold exactly is declined. */
static void convert_constant_of_shape(lw_onnx_node *node, int variant) {
    (void)variant;
    lw_fill_descriptor *fill = &node->draft.descriptor.as.fill;
    lw_array value = lw_onnx_tensor(node, "value");
    lw_draft_bind(&node->draft, "shape", 0);
    if (value.data == NULL) {
        return;
    }
    if (lw_array_count(&value) != 1) {
        lw_draft_decline(&node->draft);
        return;
    }
    int64_t storage = 0;
    lw_array stored = {.dtype = value.dtype, .data = &storage};
    fill->dtype = value.dtype;
    fill->value = lw_array_get(&value, 0);
    lw_array_set(&stored, 0, fill->value);
    if (lw_array_get_int(&stored, 0) != lw_array_get_int(&value, 0)) {
        lw_draft_decline(&node->draft);
    }
}

static void convert_range(lw_onnx_node *node, int variant) {
    (void)variant;
    lw_onnx_ignore(node, "stash_type");
}

static const lw_onnx_operator rows[] = {
    {{"Identity", LW_KIND_COPY}, NULL, 0},
    {{"Reshape", LW_KIND_RESHAPE}, convert_reshape, 0},
    {{"Shape", LW_KIND_SHAPE}, convert_shape, 0},
    {{"Size", LW_KIND_SIZE}, NULL, 0},
    {{"Flatten", LW_KIND_FLATTEN}, convert_flatten, 0},
    {{"Squeeze", LW_KIND_SQUEEZE}, convert_squeeze, 0},
    {{"Unsqueeze", LW_KIND_UNSQUEEZE}, convert_unsqueeze, 0},
    {{"Dropout", LW_KIND_DROPOUT}, convert_dropout, 0},
    {{"ConstantOfShape", LW_KIND_FILL}, convert_constant_of_shape, 0},
    {{"Range", LW_KIND_RANGE}, convert_range, 0},
};

const lw_operator_table lw_onnx_shape_table = LW_OPERATOR_TABLE(rows);

/* ONNX operators that read or change a shape. */
#include "formats/onnx/convert/tables.h"

static void convert_reshape(lw_onnx_node *node, int variant) {
    (void)variant;
    node->descriptor.as.reshape.allow_zero = lw_onnx_int(node, "allowzero", 0) != 0;
    node->descriptor.as.reshape.shape = lw_onnx_ints(node, "shape");
    lw_onnx_bind(node, "shape", 1);
}

static void convert_shape(lw_onnx_node *node, int variant) {
    (void)variant;
    lw_shape_descriptor *shape = &node->descriptor.as.shape;
    shape->first_axis = lw_onnx_int(node, "start", shape->first_axis);
    shape->end_axis = lw_onnx_int(node, "end", shape->end_axis);
}

static void convert_flatten(lw_onnx_node *node, int variant) {
    (void)variant;
    node->descriptor.as.flatten.axis = lw_onnx_int(node, "axis", 1);
}

static void convert_squeeze(lw_onnx_node *node, int variant) {
    (void)variant;
    node->descriptor.as.squeeze.axes = lw_onnx_ints(node, "axes");
    lw_onnx_bind(node, "axes", 1);
}

static void convert_unsqueeze(lw_onnx_node *node, int variant) {
    (void)variant;
    node->descriptor.as.unsqueeze.axes = lw_onnx_ints(node, "axes");
    lw_onnx_bind(node, "axes", 1);
}

static const lw_onnx_operator rows[] = {
    {"", "Identity", LW_KIND_COPY, NULL, 0},
    {"", "Reshape", LW_KIND_RESHAPE, convert_reshape, 0},
    {"", "Shape", LW_KIND_SHAPE, convert_shape, 0},
    {"", "Size", LW_KIND_SIZE, NULL, 0},
    {"", "Flatten", LW_KIND_FLATTEN, convert_flatten, 0},
    {"", "Squeeze", LW_KIND_SQUEEZE, convert_squeeze, 0},
    {"", "Unsqueeze", LW_KIND_UNSQUEEZE, convert_unsqueeze, 0},
};

const lw_onnx_table lw_onnx_shape_table = {rows, LW_COUNT(rows)};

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

static const lw_onnx_operator rows[] = {
    {"", "Identity", LW_KIND_COPY, NULL, 0},
    {"", "Reshape", LW_KIND_RESHAPE, convert_reshape, 0},
    {"", "Shape", LW_KIND_SHAPE, convert_shape, 0},
};

const lw_onnx_table lw_onnx_shape_table = {rows, LW_COUNT(rows)};

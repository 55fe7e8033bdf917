/* ONNX's Resize, and the Upsample that it replaced. */
#include "formats/onnx/convert/tables.h"

static const lw_onnx_word methods[] = {
    {"nearest", LW_RESIZE_NEAREST},
    {"linear", LW_RESIZE_LINEAR},
    {"bilinear", LW_RESIZE_LINEAR},
    {"cubic", LW_RESIZE_CUBIC},
    {0},
};

static const lw_onnx_word coordinates[] = {
    {"half_pixel", LW_HALF_PIXEL},
    {"half_pixel_symmetric", LW_HALF_PIXEL_SYMMETRIC},
    {"pytorch_half_pixel", LW_HALF_PIXEL_OR_ZERO},
    {"tf_half_pixel_for_nn", LW_HALF_PIXEL_UNSHIFTED},
    {"asymmetric", LW_ASYMMETRIC},
    {"align_corners", LW_ALIGN_CORNERS},
    {"tf_crop_and_resize", LW_CROP_AND_RESIZE},
    {0},
};

static const lw_onnx_word roundings[] = {
    {"round_prefer_floor", LW_NEAREST_HALF_DOWN},
    {"round_prefer_ceil", LW_NEAREST_HALF_UP},
    {"floor", LW_NEAREST_FLOOR},
    {"ceil", LW_NEAREST_CEIL},
    {0},
};

static const lw_onnx_word aspects[] = {
    {"stretch", LW_ASPECT_STRETCH},
    {"not_larger", LW_ASPECT_NOT_LARGER},
    {"not_smaller", LW_ASPECT_NOT_SMALLER},
    {0},
};

static void convert_upsample(lw_onnx_node *node, int rounding) {
    lw_resize_descriptor *resize = &node->draft.descriptor.as.resize;
    resize->method = lw_onnx_choice(node, "mode", methods, LW_RESIZE_NEAREST);
    resize->coordinates = LW_ASYMMETRIC;
    resize->scales = lw_onnx_floats(node, "scales");
    lw_draft_bind(&node->draft, "scales", 1);
    if (resize->method == LW_RESIZE_NEAREST) {
        resize->rounding = (lw_nearest)rounding;
    }
}

/* Attributes that have no bearing on the method keep their defaults. */
static void convert_resize(lw_onnx_node *node, int variant) {
    (void)variant;
    if (node->opset < 11) {
        convert_upsample(node, LW_NEAREST_CEIL_IF_SHRINKING);
        return;
    }
    lw_resize_descriptor *resize = &node->draft.descriptor.as.resize;
    resize->method = lw_onnx_choice(node, "mode", methods, LW_RESIZE_NEAREST);
    resize->coordinates =
        lw_onnx_choice(node, "coordinate_transformation_mode", coordinates, LW_HALF_PIXEL);
    resize->axes = lw_onnx_ints(node, "axes");
    resize->exclude_outside = lw_onnx_int(node, "exclude_outside", 0) != 0;
    resize->antialias = lw_onnx_int(node, "antialias", 0) != 0;
    resize->aspect = lw_onnx_choice(node, "keep_aspect_ratio_policy", aspects, LW_ASPECT_STRETCH);
    resize->outside_value = lw_onnx_float(node, "extrapolation_value", 0);
    lw_nearest rounding = lw_onnx_choice(node, "nearest_mode", roundings, resize->rounding);
    double coefficient = lw_onnx_float(node, "cubic_coeff_a", resize->cubic_coefficient);
    if (resize->method == LW_RESIZE_NEAREST) {
        resize->rounding = rounding;
    } else if (resize->method == LW_RESIZE_CUBIC) {
        resize->cubic_coefficient = coefficient;
    }
    lw_draft_select_inputs(&node->draft, LW_INTS(0));
    if (resize->coordinates == LW_CROP_AND_RESIZE) {
        lw_draft_bind(&node->draft, "region", 1);
    } else {
        lw_draft_absorb(&node->draft, LW_INTS(1));
    }
    lw_draft_bind(&node->draft, "scales", 2);
    lw_draft_bind(&node->draft, "sizes", 3);
}

static const lw_onnx_operator rows[] = {
    {{"Resize", LW_KIND_RESIZE}, convert_resize, 0},
    {{"Upsample", LW_KIND_RESIZE}, convert_upsample, LW_NEAREST_FLOOR},
};

const lw_operator_table lw_onnx_resize_table = LW_OPERATOR_TABLE(rows);

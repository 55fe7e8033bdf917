/* Resampling. */
#include "formats/openvino/convert/tables.h"

static void convert_first_interpolate(lw_ir_node *node) {
    lw_resize_descriptor *resize = &node->draft.descriptor.as.resize;
    resize->axes = lw_ir_ints(node, "axes");
    resize->coordinates =
        lw_ir_bool(node, "align_corners", true) ? LW_ALIGN_CORNERS : LW_ASYMMETRIC;
    resize->rounding =
        resize->method == LW_RESIZE_NEAREST ? LW_NEAREST_CEIL_IF_SHRINKING : resize->rounding;
    lw_draft_bind(&node->draft, "sizes", 1);
}

static void choose_filter(lw_ir_node *node) {
    static const lw_ir_option grids[] = {
        {"half_pixel", LW_HALF_PIXEL},       {"pytorch_half_pixel", LW_HALF_PIXEL_OR_ZERO},
        {"asymmetric", LW_ASYMMETRIC},       {"tf_half_pixel_for_nn", LW_HALF_PIXEL_UNSHIFTED},
        {"align_corners", LW_ALIGN_CORNERS},
    };
    static const lw_ir_option roundings[] = {
        {"round_prefer_floor", LW_NEAREST_HALF_DOWN},
        {"round_prefer_ceil", LW_NEAREST_HALF_UP},
        {"floor", LW_NEAREST_FLOOR},
        {"ceil", LW_NEAREST_CEIL},
        {"simple", LW_NEAREST_CEIL_IF_SHRINKING},
    };
    lw_resize_descriptor *resize = &node->draft.descriptor.as.resize;
    bool is_pillow =
        lw_ir_says(node, "mode", "bilinear_pillow") || lw_ir_says(node, "mode", "bicubic_pillow");
    resize->coordinates =
        is_pillow ? LW_HALF_PIXEL : LW_IR_CHOICE(node, "coordinate_transformation_mode", grids);
    resize->antialias = is_pillow;
    lw_draft_require(&node->draft,
                     !lw_ir_says(node, "mode", "linear") || !lw_ir_bool(node, "antialias", false));
    resize->exclude_outside = resize->antialias;
    if (resize->method == LW_RESIZE_NEAREST) {
        resize->rounding = LW_IR_CHOICE(node, "nearest_mode", roundings);
    } else if (resize->method == LW_RESIZE_CUBIC) {
        resize->cubic_coefficient = lw_ir_float(node, "cube_coeff", -0.75);
    }
}

/* Opset 4 has inputs for both sizes and scales, and opset 11 for the one that counts. */
static void convert_interpolate(lw_ir_node *node, int variant) {
    (void)variant;
    static const lw_ir_option methods[] = {
        {"nearest", LW_RESIZE_NEAREST},    {"linear", LW_RESIZE_LINEAR},
        {"linear_onnx", LW_RESIZE_LINEAR}, {"bilinear_pillow", LW_RESIZE_LINEAR},
        {"cubic", LW_RESIZE_CUBIC},        {"bicubic_pillow", LW_RESIZE_CUBIC},
    };
    node->draft.descriptor.as.resize.method = LW_IR_CHOICE(node, "mode", methods);
    lw_draft_require(&node->draft, !lw_ir_is_padded(node));
    lw_draft_select_inputs(&node->draft, LW_INTS(0));
    if (node->opset < 4) {
        convert_first_interpolate(node);
        return;
    }
    choose_filter(node);
    bool by_scales = lw_ir_says(node, "shape_calculation_mode", "scales");
    bool has_both = node->opset < 11;
    lw_draft_bind(&node->draft, by_scales ? "scales" : "sizes", by_scales && has_both ? 2 : 1);
    lw_draft_absorb(&node->draft, LW_INTS(1, 2));
    lw_draft_bind(&node->draft, "axes", has_both ? 3 : 2);
}

static void convert_grid_sample(lw_ir_node *node, int variant) {
    (void)variant;
    static const lw_ir_option methods[] = {{"bilinear", LW_RESIZE_LINEAR},
                                           {"bicubic", LW_RESIZE_CUBIC},
                                           {"nearest", LW_RESIZE_NEAREST}};
    static const lw_ir_option outsides[] = {
        {"zeros", LW_PAD_CONSTANT}, {"border", LW_PAD_EDGE}, {"reflection", LW_PAD_REFLECT}};
    lw_grid_sample_descriptor *sample = &node->draft.descriptor.as.grid_sample;
    sample->method = LW_IR_CHOICE(node, "mode", methods);
    sample->outside = LW_IR_CHOICE(node, "padding_mode", outsides);
    sample->align_corners = lw_ir_bool(node, "align_corners", false);
    if (sample->outside == LW_PAD_REFLECT && !sample->align_corners) {
        sample->outside = LW_PAD_SYMMETRIC;
    }
}

static void convert_roi_align(lw_ir_node *node, int variant) {
    (void)variant;
    static const lw_ir_option alignments[] = {{"asymmetric", false}, {"half_pixel_for_nn", true}};
    lw_roi_align_descriptor *roi = &node->draft.descriptor.as.roi_align;
    lw_draft_require(&node->draft, lw_ir_says(node, "mode", "avg"));
    roi->size = lw_draft_ints(
        &node->draft, LW_INTS(lw_ir_int(node, "pooled_h", 1), lw_ir_int(node, "pooled_w", 1)));
    roi->sampling_ratio = lw_ir_int(node, "sampling_ratio", 0);
    roi->spatial_scale = lw_ir_float(node, "spatial_scale", 1);
    roi->half_pixel = LW_IR_CHOICE(node, "aligned_mode", alignments) != 0;
}

static void convert_roi_pooling(lw_ir_node *node, int variant) {
    (void)variant;
    lw_draft_require(&node->draft, !lw_ir_says(node, "method", "bilinear"));
    node->draft.descriptor.as.roi_pool.size = lw_draft_ints(
        &node->draft, LW_INTS(lw_ir_int(node, "pooled_h", 1), lw_ir_int(node, "pooled_w", 1)));
    node->draft.descriptor.as.roi_pool.spatial_scale = lw_ir_float(node, "spatial_scale", 1);
}

static const lw_ir_operator rows[] = {
    {{"GridSample", LW_KIND_GRID_SAMPLE}, convert_grid_sample, 0},
    {{"Interpolate", LW_KIND_RESIZE}, convert_interpolate, 0},
    {{"ROIAlign", LW_KIND_ROI_ALIGN}, convert_roi_align, 0},
    {{"ROIPooling", LW_KIND_ROI_POOL}, convert_roi_pooling, 0},
};

const lw_operator_table lw_ir_resize_table = LW_OPERATOR_TABLE(rows);

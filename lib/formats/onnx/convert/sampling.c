/* ONNX's operators that read or write images between or away from the usual grid. */
#include "formats/onnx/convert/tables.h"

static void convert_grid_sample(lw_onnx_node *node, int variant) {
    (void)variant;
    static const lw_onnx_word methods[] = {
        {"nearest", LW_RESIZE_NEAREST}, {"linear", LW_RESIZE_LINEAR},
        {"bilinear", LW_RESIZE_LINEAR}, {"cubic", LW_RESIZE_CUBIC},
        {"bicubic", LW_RESIZE_CUBIC},   {0},
    };
    static const lw_onnx_word outsides[] = {
        {"zeros", LW_PAD_CONSTANT}, {"border", LW_PAD_EDGE}, {"reflection", LW_PAD_REFLECT}, {0}};
    lw_grid_sample_descriptor *sample = &node->draft.descriptor.as.grid_sample;
    sample->method = lw_onnx_choice(node, "mode", methods, LW_RESIZE_LINEAR);
    sample->outside = lw_onnx_choice(node, "padding_mode", outsides, LW_PAD_CONSTANT);
    sample->align_corners = lw_onnx_int(node, "align_corners", 0) != 0;
    /* The mirrors stand at -1 and 1. */
    if (sample->outside == LW_PAD_REFLECT && !sample->align_corners) {
        sample->outside = LW_PAD_SYMMETRIC;
    }
}

static void convert_affine_grid(lw_onnx_node *node, int variant) {
    (void)variant;
    node->draft.descriptor.as.affine_grid.align_corners =
        lw_onnx_int(node, "align_corners", 0) != 0;
    lw_draft_bind(&node->draft, "shape", 1);
}

static void convert_roi_align(lw_onnx_node *node, int variant) {
    (void)variant;
    static const lw_onnx_word modes[] = {{"avg", LW_POOL_AVERAGE}, {"max", LW_POOL_MAX}, {0}};
    static const lw_onnx_word shifts[] = {{"half_pixel", true}, {"output_half_pixel", false}, {0}};
    lw_roi_align_descriptor *align = &node->draft.descriptor.as.roi_align;
    align->type = lw_onnx_choice(node, "mode", modes, LW_POOL_AVERAGE);
    align->sampling_ratio = lw_onnx_int(node, "sampling_ratio", 0);
    align->spatial_scale = lw_onnx_float(node, "spatial_scale", 1);
    align->half_pixel =
        lw_onnx_choice(node, "coordinate_transformation_mode", shifts, node->opset >= 16) != 0;
    align->size = lw_draft_ints(&node->draft, LW_INTS(lw_onnx_int(node, "output_height", 1),
                                                      lw_onnx_int(node, "output_width", 1)));
}

static void convert_roi_pool(lw_onnx_node *node, int variant) {
    (void)variant;
    node->draft.descriptor.as.roi_pool.size = lw_onnx_ints(node, "pooled_shape");
    node->draft.descriptor.as.roi_pool.spatial_scale = lw_onnx_float(node, "spatial_scale", 1);
}

static void convert_deformable_conv(lw_onnx_node *node, int variant) {
    (void)variant;
    lw_deformable_conv_descriptor *conv = &node->draft.descriptor.as.deformable_conv;
    conv->kernel = lw_onnx_ints(node, "kernel_shape");
    conv->strides = lw_onnx_ints(node, "strides");
    conv->dilations = lw_onnx_ints(node, "dilations");
    conv->pads = lw_onnx_ints(node, "pads");
    conv->groups = lw_onnx_int(node, "group", 1);
    conv->offset_groups = lw_onnx_int(node, "offset_group", 1);
}

static void convert_columns_to_image(lw_onnx_node *node, int variant) {
    (void)variant;
    lw_columns_to_image_descriptor *fold = &node->draft.descriptor.as.columns_to_image;
    fold->strides = lw_onnx_ints(node, "strides");
    fold->dilations = lw_onnx_ints(node, "dilations");
    fold->pads = lw_onnx_ints(node, "pads");
    lw_draft_bind(&node->draft, "sizes", 1);
    lw_draft_bind(&node->draft, "kernel", 2);
}

static void convert_unpool(lw_onnx_node *node, int variant) {
    (void)variant;
    lw_unpool_descriptor *unpool = &node->draft.descriptor.as.unpool;
    unpool->size = lw_onnx_ints(node, "kernel_shape");
    unpool->strides = lw_onnx_ints(node, "strides");
    unpool->pads = lw_onnx_ints(node, "pads");
    lw_draft_bind(&node->draft, "shape", 2);
}

static const lw_onnx_operator rows[] = {
    {{"AffineGrid", LW_KIND_AFFINE_GRID}, convert_affine_grid, 0},
    {{"Col2Im", LW_KIND_COLUMNS_TO_IMAGE}, convert_columns_to_image, 0},
    {{"DeformConv", LW_KIND_DEFORMABLE_CONV}, convert_deformable_conv, 0},
    {{"GridSample", LW_KIND_GRID_SAMPLE}, convert_grid_sample, 0},
    {{"MaxRoiPool", LW_KIND_ROI_POOL}, convert_roi_pool, 0},
    {{"MaxUnpool", LW_KIND_UNPOOL}, convert_unpool, 0},
    {{"RoiAlign", LW_KIND_ROI_ALIGN}, convert_roi_align, 0},
};

const lw_operator_table lw_onnx_sampling_table = LW_OPERATOR_TABLE(rows);

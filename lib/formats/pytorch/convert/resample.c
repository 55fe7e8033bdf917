/* Resizing, sampling, and moving elements between channels and space. */
#include "formats/pytorch/convert/tables.h"

enum {
    FIRST_SPATIAL_AXIS = 2,
};

static lw_resize_descriptor *read_resize(lw_torch_op *op) {
    lw_draft *draft = &op->draft;
    lw_resize_descriptor *resize = &draft->descriptor.as.resize;
    lw_torch_list factors = lw_torch_list_of(op, "scale_factors");
    double *scales = lw_draft_scratch(draft, factors.count, sizeof *scales);
    for (size_t i = 0; scales != NULL && i < factors.count; i++) {
        lw_draft_require(draft, factors.items[i].tensor == NULL);
        scales[i] = factors.items[i].real;
    }
    resize->scales = (lw_floats){scales, scales != NULL ? factors.count : 0};
    resize->axes = lw_draft_axes(draft, FIRST_SPATIAL_AXIS, op->result->shape.rank);
    lw_torch_set_list(op, "sizes", lw_torch_list_of(op, "output_size"));
    lw_torch_take_operand(op);
    return resize;
}

/* The variant is where the output's cells lie. */
static void convert_nearest(lw_torch_op *op) {
    lw_resize_descriptor *resize = read_resize(op);
    resize->method = LW_RESIZE_NEAREST;
    resize->coordinates = (lw_coordinates)op->variant;
    resize->rounding = LW_NEAREST_FLOOR;
}

/* The variant is the method. */
static void convert_interpolation(lw_torch_op *op) {
    lw_resize_descriptor *resize = read_resize(op);
    resize->method = (lw_resize_method)op->variant;
    resize->coordinates =
        lw_torch_flag(op, "align_corners", false) ? LW_ALIGN_CORNERS : LW_HALF_PIXEL;
    lw_draft_require(&op->draft, lw_dtype_is_float(op->result->dtype));
}

/* These follow Pillow, whose cubic filter is another. */
static void convert_antialiased(lw_torch_op *op) {
    convert_interpolation(op);
    lw_resize_descriptor *resize = &op->draft.descriptor.as.resize;
    resize->antialias = true;
    resize->exclude_outside = true;
    resize->cubic_coefficient = resize->method == LW_RESIZE_CUBIC ? -0.5 : -0.75;
    lw_draft_require(&op->draft, resize->coordinates == LW_HALF_PIXEL);
}

static void convert_grid_sample(lw_torch_op *op) {
    static const lw_resize_method methods[] = {LW_RESIZE_LINEAR, LW_RESIZE_NEAREST,
                                               LW_RESIZE_CUBIC};
    /* It reflects at the grid's ends: the end cells' centres, or else their edges. */
    bool aligns = lw_torch_flag(op, "align_corners", false);
    lw_pad_mode outsides[] = {LW_PAD_CONSTANT, LW_PAD_EDGE,
                              aligns ? LW_PAD_REFLECT : LW_PAD_SYMMETRIC};
    size_t method = (size_t)lw_torch_int(op, "interpolation_mode", 0);
    size_t outside = (size_t)lw_torch_int(op, "padding_mode", 0);
    if (!lw_draft_require(&op->draft, method < LW_COUNT(methods) && outside < LW_COUNT(outsides))) {
        return;
    }
    op->draft.descriptor.as.grid_sample =
        (lw_grid_sample_descriptor){methods[method], outsides[outside], aligns};
    const char *input = lw_torch_operand(op, LW_TORCH_SELF);
    lw_draft_set_inputs(&op->draft, LW_NAMES(input, lw_torch_operand(op, "grid")));
}

static void convert_affine_grid(lw_torch_op *op) {
    op->draft.descriptor.as.affine_grid.align_corners = lw_torch_flag(op, "align_corners", false);
    lw_torch_set_list(op, "shape", lw_torch_list_of(op, "size"));
    lw_torch_take_operand(op);
}

static void convert_pixel_shuffle(lw_torch_op *op) {
    lw_draft_require(&op->draft, op->result->shape.rank == FIRST_SPATIAL_AXIS + 2);
    op->draft.descriptor.as.depth_to_space.block_size = lw_torch_int(op, "upscale_factor", 1);
    op->draft.descriptor.as.depth_to_space.order = LW_BLOCKS_LAST;
    lw_torch_take_tensor(op);
}

static void convert_pixel_unshuffle(lw_torch_op *op) {
    lw_draft_require(&op->draft, op->result->shape.rank == FIRST_SPATIAL_AXIS + 2);
    op->draft.descriptor.as.space_to_depth.block_size = lw_torch_int(op, "downscale_factor", 1);
    op->draft.descriptor.as.space_to_depth.order = LW_BLOCKS_LAST;
    lw_torch_take_tensor(op);
}

static void convert_channel_shuffle(lw_torch_op *op) {
    lw_draft *draft = &op->draft;
    int64_t channels = lw_torch_input_shape(op).dims[1];
    const char *order = lw_step_shuffled_order(draft, channels, lw_torch_int(op, "groups", 1));
    draft->descriptor.as.gather.axis = 1;
    lw_draft_set_inputs(draft, LW_NAMES(lw_torch_tensor(op, LW_TORCH_SELF), order));
}

/* The indices of each window's cells along an axis, as [windows, cells]. */
static const char *step_window_cells(lw_torch_op *op, const char *input, int64_t axis, int64_t size,
                                     int64_t stride, int64_t dilation) {
    lw_draft *draft = &op->draft;
    bool is_sound = size > 0 && size < INT32_MAX && dilation > 0 && dilation < INT32_MAX;
    int64_t reach = lw_draft_require(draft, is_sound && stride > 0) ? (size - 1) * dilation : 0;
    const char *places = lw_step_places_along(draft, input, axis);
    int64_t end = reach > 0 ? -reach : INT64_MAX;
    lw_descriptor strided =
        LW_STEP_FIELDS(STRIDED_SLICE, strided_slice, .begin = LW_INTS(0), .end = {&end, 1},
                       .steps = {&stride, 1}, .axes = LW_INTS(0));
    const char *starts = lw_step_layer(draft, strided, LW_NAMES(places));
    end = reach + 1;
    strided.as.strided_slice.steps = (lw_ints){&dilation, 1};
    const char *offsets = lw_step_layer(draft, strided, LW_NAMES(places));
    return lw_step_arithmetic(draft, LW_ARITHMETIC_ADD,
                              lw_step_unsqueeze(draft, starts, LW_INTS(1)), offsets);
}

/* Tensor.unfold: the windows take the axis's place, and their cells come last. */
static void convert_windows(lw_torch_op *op) {
    lw_draft *draft = &op->draft;
    int rank = lw_torch_input_shape(op).rank;
    int axis = lw_torch_axis(op, "dimension", 0);
    int64_t order[LW_MAX_RANK + 1];
    for (int i = 0; i < rank; i++) {
        order[i] = i <= axis ? i : i + 1;
    }
    order[rank] = axis + 1;
    lw_draft_begin_body(draft);
    const char *input = lw_torch_tensor(op, LW_TORCH_SELF);
    const char *cells = step_window_cells(op, input, axis, lw_torch_int(op, "size", 1),
                                          lw_torch_int(op, "step", 1), 1);
    const char *picked = lw_step_gather(draft, input, cells, axis);
    lw_torch_end_body(op, lw_step_permute(draft, picked, (lw_ints){order, (size_t)rank + 1}));
}

static void convert_image_to_columns(lw_torch_op *op) {
    lw_draft *draft = &op->draft;
    lw_ints size = lw_torch_ints_for(op, "kernel_size", 2, 1);
    lw_ints dilations = lw_torch_ints_for(op, "dilation", 2, 1);
    lw_ints pads = lw_torch_ints_for(op, "padding", 2, 0);
    lw_ints strides = lw_torch_ints_for(op, "stride", 2, 1);
    if (!lw_draft_require(draft, op->result->shape.rank == 3 && op->result->shape.dims[1] > 0)) {
        return;
    }
    lw_descriptor pad = LW_STEP_FIELDS(
        PAD, pad, .pads = LW_INTS(pads.values[0], pads.values[1], pads.values[0], pads.values[1]),
        .axes = LW_INTS(2, 3));
    lw_draft_begin_body(draft);
    const char *image = lw_step_layer(draft, pad, LW_NAMES(lw_torch_tensor(op, LW_TORCH_SELF)));
    for (int i = 1; i >= 0; i--) {
        int64_t axis = FIRST_SPATIAL_AXIS + i;
        const char *cells = step_window_cells(op, image, axis, size.values[i], strides.values[i],
                                              dilations.values[i]);
        image = lw_step_gather(draft, image, cells, axis);
    }
    image = lw_step_permute(draft, image, LW_INTS(0, 1, 3, 5, 2, 4));
    lw_torch_end_body(op, lw_step_reshape(draft, image, LW_INTS(0, op->result->shape.dims[1], -1)));
}

static void convert_columns_to_image(lw_torch_op *op) {
    lw_draft *draft = &op->draft;
    lw_columns_to_image_descriptor *image = &draft->descriptor.as.columns_to_image;
    lw_ints pads = lw_torch_ints_for(op, "padding", 2, 0);
    if (!lw_draft_require(draft, lw_torch_input_shape(op).rank == 3)) {
        return;
    }
    image->kernel = lw_torch_ints_for(op, "kernel_size", 2, 1);
    image->dilations = lw_torch_ints_for(op, "dilation", 2, 1);
    image->strides = lw_torch_ints_for(op, "stride", 2, 1);
    image->pads = lw_draft_ints(
        draft, LW_INTS(pads.values[0], pads.values[1], pads.values[0], pads.values[1]));
    lw_torch_set_list(op, "sizes", lw_torch_list_of(op, "output_size"));
    lw_torch_take_operand(op);
}

/* torchvision's regions start with the index of their sample. */
static void convert_roi_align(lw_torch_op *op) {
    lw_draft *draft = &op->draft;
    lw_descriptor align = lw_descriptor_default(LW_KIND_ROI_ALIGN);
    int64_t size[] = {lw_torch_int(op, "pooled_height", 1), lw_torch_int(op, "pooled_width", 1)};
    int64_t ratio = lw_torch_int(op, "sampling_ratio", 0);
    align.as.roi_align.size = (lw_ints){size, LW_COUNT(size)};
    align.as.roi_align.sampling_ratio = ratio > 0 ? ratio : 0;
    align.as.roi_align.spatial_scale = lw_torch_real(op, "spatial_scale", 1);
    align.as.roi_align.half_pixel = lw_torch_flag(op, "aligned", false);
    lw_draft_begin_body(draft);
    const char *input = lw_torch_operand(op, LW_TORCH_SELF);
    const char *rows = lw_torch_operand(op, "rois");
    const char *regions = lw_step_slice(draft, rows, 1, 1, INT64_MAX);
    const char *column = lw_step_gather(draft, rows, lw_step_number(draft, LW_INT64, 0), 1);
    const char *samples = lw_step_cast(draft, column, LW_INT64);
    lw_torch_end_body(op, lw_step_layer(draft, align, LW_NAMES(input, regions, samples)));
}

static const lw_torch_converter rows[] = {
    {{"aten.upsample_nearest1d", LW_KIND_RESIZE}, convert_nearest, LW_ASYMMETRIC},
    {{"aten.upsample_nearest2d", LW_KIND_RESIZE}, convert_nearest, LW_ASYMMETRIC},
    {{"aten.upsample_nearest3d", LW_KIND_RESIZE}, convert_nearest, LW_ASYMMETRIC},
    {{"aten._upsample_nearest_exact1d", LW_KIND_RESIZE}, convert_nearest, LW_HALF_PIXEL_UNSHIFTED},
    {{"aten._upsample_nearest_exact2d", LW_KIND_RESIZE}, convert_nearest, LW_HALF_PIXEL_UNSHIFTED},
    {{"aten._upsample_nearest_exact3d", LW_KIND_RESIZE}, convert_nearest, LW_HALF_PIXEL_UNSHIFTED},
    {{"aten.upsample_linear1d", LW_KIND_RESIZE}, convert_interpolation, LW_RESIZE_LINEAR},
    {{"aten.upsample_bilinear2d", LW_KIND_RESIZE}, convert_interpolation, LW_RESIZE_LINEAR},
    {{"aten.upsample_trilinear3d", LW_KIND_RESIZE}, convert_interpolation, LW_RESIZE_LINEAR},
    {{"aten.upsample_bicubic2d", LW_KIND_RESIZE}, convert_interpolation, LW_RESIZE_CUBIC},
    {{"aten._upsample_bilinear2d_aa", LW_KIND_RESIZE}, convert_antialiased, LW_RESIZE_LINEAR},
    {{"aten._upsample_bicubic2d_aa", LW_KIND_RESIZE}, convert_antialiased, LW_RESIZE_CUBIC},
    {{"aten.grid_sampler", LW_KIND_GRID_SAMPLE}, convert_grid_sample, 0},
    {{"aten.grid_sampler_2d", LW_KIND_GRID_SAMPLE}, convert_grid_sample, 0},
    {{"aten.grid_sampler_3d", LW_KIND_GRID_SAMPLE}, convert_grid_sample, 0},
    {{"aten.affine_grid_generator", LW_KIND_AFFINE_GRID}, convert_affine_grid, 0},
    {{"aten.pixel_shuffle", LW_KIND_DEPTH_TO_SPACE}, convert_pixel_shuffle, 0},
    {{"aten.pixel_unshuffle", LW_KIND_SPACE_TO_DEPTH}, convert_pixel_unshuffle, 0},
    {{"aten.channel_shuffle", LW_KIND_GATHER}, convert_channel_shuffle, 0},
    {{"aten.unfold", LW_KIND_CALL}, convert_windows, 0},
    {{"aten.im2col", LW_KIND_CALL}, convert_image_to_columns, 0},
    {{"aten.col2im", LW_KIND_COLUMNS_TO_IMAGE}, convert_columns_to_image, 0},
    {{"torchvision.roi_align", LW_KIND_CALL}, convert_roi_align, 0},
};

const lw_operator_table lw_torch_resampling = LW_OPERATOR_TABLE(rows);

/* Convolutions, pooling and resizing. Their options list the width before the height. */
#include "formats/tflite/convert/tables.h"

static lw_padding read_padding(const tflite_op *op) {
    return tflite_byte(op, 0) == 0 ? LW_PADDING_SAME_UPPER : LW_PADDING_EXPLICIT;
}

/* From the places of [depth,] width and height. */
static lw_ints read_sizes(tflite_op *op, unsigned first, size_t count, int64_t fallback) {
    unsigned width = first + (unsigned)count - 2;
    int64_t sizes[] = {tflite_int(op, first, fallback), tflite_int(op, width + 1, fallback),
                       tflite_int(op, width, fallback)};
    return lw_draft_ints(&op->draft, (lw_ints){sizes + LW_COUNT(sizes) - count, count});
}

static int64_t last_size(lw_shape shape) {
    return shape.rank > 0 ? shape.dims[shape.rank - 1] : LW_DIM_UNKNOWN;
}

static void read_conv(tflite_op *op, size_t axes, unsigned activation, lw_weight_layout layout) {
    lw_conv_descriptor *conv = TFLITE_FIELDS(op, conv);
    conv->padding = read_padding(op);
    conv->strides = read_sizes(op, 1, axes, 0);
    conv->dilations = read_sizes(op, activation + 1, axes, 1);
    conv->layout = LW_CHANNELS_LAST;
    conv->weight_layout = layout;
    TFLITE_FUSE(op, conv, activation);
    lw_draft_select_inputs(&op->draft, LW_INTS(0, 1, 2));
    tflite_finish_product(op);
}

static void convert_conv(tflite_op *op) {
    int64_t channels = last_size(tflite_stated(op, 0).shape);
    int64_t in_group = last_size(tflite_stated(op, 1).shape);
    TFLITE_FIELDS(op, conv)->groups = in_group > 0 && channels > in_group ? channels / in_group : 1;
    read_conv(op, 2, 3, LW_WEIGHTS_OHWI);
}

/* Runtimes go by the shapes, and some files state a wrong multiplier. */
static void convert_depthwise(tflite_op *op) {
    int64_t channels = last_size(tflite_stated(op, 0).shape);
    int64_t multiplier = tflite_int(op, 3, 0);
    if (channels < 1 && multiplier > 0) {
        channels = last_size(tflite_stated(op, 1).shape) / multiplier;
    }
    TFLITE_FIELDS(op, conv)->groups = channels;
    op->draft.declined |= channels < 1;
    read_conv(op, 2, 4, LW_WEIGHTS_IHWO);
}

static void convert_conv_3d(tflite_op *op) {
    read_conv(op, 3, 4, LW_WEIGHTS_HWIO);
}

/* The pads are those of the convolution that goes from the output's size to the input's. */
static bool find_transposed_pads(tflite_op *op, lw_conv_transpose_descriptor *conv, size_t axes) {
    lw_shape input = tflite_stated(op, 2).shape;
    lw_shape weights = tflite_stated(op, 1).shape;
    lw_ints wanted = lw_draft_read_ints(&op->draft, lw_draft_constant_input(&op->draft, 0));
    wanted = wanted.count > 0
                 ? wanted
                 : (lw_ints){op->results[0].shape.dims, (size_t)op->results[0].shape.rank};
    if (wanted.count != axes + 2 || input.rank != (int)wanted.count || weights.rank != input.rank) {
        return false;
    }
    int64_t pads[6] = {0};
    int64_t added[3] = {0};
    for (size_t i = 0; i < axes; i++) {
        int64_t size = wanted.values[i + 1];
        int64_t stride = conv->strides.values[i];
        int64_t kernel = weights.dims[axes == 2 ? i + 1 : i];
        if (size < 1 || size > INT32_MAX || stride < 1 || kernel < 1 || input.dims[i + 1] < 1) {
            return false;
        }
        int64_t extent = (kernel - 1) * conv->dilations.values[i] + 1;
        int64_t total = (size - 1) / stride * stride + extent - size;
        pads[i] = conv->padding == LW_PADDING_SAME_UPPER && total > 0 ? total / 2 : 0;
        int64_t spare = (input.dims[i + 1] - 1) * stride + extent - pads[i] - size;
        pads[axes + i] = spare > 0 ? spare : 0;
        added[i] = pads[axes + i] - spare;
    }
    conv->pads = lw_draft_ints(&op->draft, (lw_ints){pads, 2 * axes});
    conv->output_padding = lw_draft_ints(&op->draft, (lw_ints){added, axes});
    conv->padding = LW_PADDING_EXPLICIT;
    return true;
}

/* The variant is the number of spatial axes. */
static void convert_transposed(tflite_op *op) {
    size_t axes = (size_t)op->variant;
    lw_conv_transpose_descriptor *conv = TFLITE_FIELDS(op, conv_transpose);
    conv->padding = read_padding(op);
    conv->strides = read_sizes(op, 1, axes, 0);
    conv->dilations =
        axes == 3 ? read_sizes(op, 5, axes, 1) : lw_draft_ints(&op->draft, LW_INTS(1, 1));
    conv->layout = LW_CHANNELS_LAST;
    conv->weight_layout = axes == 3 ? LW_WEIGHTS_HWOI : LW_WEIGHTS_OHWI;
    TFLITE_FUSE(op, conv, (unsigned)axes + 1);
    lw_draft_select_inputs(&op->draft, LW_INTS(2, 1, 3));
    tflite_finish_product(op);
    if (!tflite_expect(op, 3, 1) || op->draft.status != LW_OK ||
        find_transposed_pads(op, conv, axes)) {
        return;
    }
    conv->padding = LW_PADDING_SAME_UPPER;
    lw_layer_spec layer = tflite_begin_wrapper(op);
    tflite_end_wrapper(op, layer, "output_size",
                       lw_step_slice(&op->draft, tflite_input(op, 0), 0, 1, -1));
}

static void convert_pool(tflite_op *op) {
    lw_pool_descriptor *pool = TFLITE_FIELDS(op, pool);
    pool->type = (lw_pool_type)op->variant;
    pool->padding = read_padding(op);
    pool->strides = read_sizes(op, 1, 2, 0);
    pool->size = read_sizes(op, 3, 2, 0);
    pool->layout = LW_CHANNELS_LAST;
    TFLITE_FUSE(op, pool, 5);
}

static void convert_resize(tflite_op *op) {
    bool is_nearest = op->variant == LW_RESIZE_NEAREST;
    bool aligns_corners = tflite_byte(op, is_nearest ? 0 : 2) != 0;
    bool has_half_pixels = tflite_byte(op, is_nearest ? 1 : 3) != 0;
    lw_draft_set_sampling(&op->draft, (lw_resize_method)op->variant, aligns_corners,
                          has_half_pixels);
    TFLITE_FIELDS(op, resize)->layout = LW_CHANNELS_LAST;
    lw_draft_bind(&op->draft, "sizes", 1);
}

static const tflite_converter rows[] = {
    {{"CONV_2D", LW_KIND_CONV}, convert_conv, 0},
    {{"DEPTHWISE_CONV_2D", LW_KIND_CONV}, convert_depthwise, 0},
    {{"CONV_3D", LW_KIND_CONV}, convert_conv_3d, 0},
    {{"TRANSPOSE_CONV", LW_KIND_CONV_TRANSPOSE}, convert_transposed, 2},
    {{"CONV_3D_TRANSPOSE", LW_KIND_CONV_TRANSPOSE}, convert_transposed, 3},
    {{"AVERAGE_POOL_2D", LW_KIND_POOL}, convert_pool, LW_POOL_AVERAGE},
    {{"L2_POOL_2D", LW_KIND_POOL}, convert_pool, LW_POOL_L2},
    {{"MAX_POOL_2D", LW_KIND_POOL}, convert_pool, LW_POOL_MAX},
    {{"RESIZE_BILINEAR", LW_KIND_RESIZE}, convert_resize, LW_RESIZE_LINEAR},
    {{"RESIZE_NEAREST_NEIGHBOR", LW_KIND_RESIZE}, convert_resize, LW_RESIZE_NEAREST},
};

const lw_operator_table tflite_window_table = LW_OPERATOR_TABLE(rows);

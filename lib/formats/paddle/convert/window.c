/* Convolutions and pooling. */
#include "formats/paddle/convert/tables.h"

static bool pads_to_same(const lw_paddle_op *op) {
    return lw_paddle_says(op, "padding_algorithm", "SAME");
}

/* Paddle has a pad for each axis, or a pair for each. */
static lw_ints read_pads(lw_paddle_op *op, size_t axes) {
    lw_ints given = lw_paddle_ints(op, "paddings");
    int64_t *pads = lw_draft_scratch(&op->draft, 2 * axes, sizeof *pads);
    if (pads == NULL || pads_to_same(op) || lw_paddle_says(op, "padding_algorithm", "VALID")) {
        return (lw_ints){0};
    }
    if (given.count != axes && given.count != 2 * axes) {
        lw_draft_decline(&op->draft);
        return (lw_ints){0};
    }
    for (size_t i = 0; i < axes; i++) {
        pads[i] = given.values[given.count == axes ? i : 2 * i];
        pads[axes + i] = given.values[given.count == axes ? i : 2 * i + 1];
    }
    return (lw_ints){pads, 2 * axes};
}

static void convert_conv(lw_paddle_op *op) {
    lw_conv_descriptor *conv = &op->draft.descriptor.as.conv;
    conv->strides = lw_paddle_ints(op, "strides");
    conv->pads = read_pads(op, conv->strides.count);
    conv->groups = lw_paddle_int(op, "groups", 1);
    conv->layout = lw_paddle_layout(op);
    if (pads_to_same(op)) {
        conv->padding = LW_PADDING_SAME_UPPER; /* Paddle then ignores the dilations. */
    } else {
        conv->dilations = lw_paddle_ints(op, "dilations");
    }
    if (!lw_paddle_says(op, "fuse_activation", "") ||
        lw_paddle_int(op, "fuse_relu_before_depthwise_conv", 0)) {
        lw_draft_decline(&op->draft);
    }
}

static void convert_conv_transpose(lw_paddle_op *op) {
    lw_conv_transpose_descriptor *conv = &op->draft.descriptor.as.conv_transpose;
    conv->strides = lw_paddle_ints(op, "strides");
    conv->dilations = lw_paddle_ints(op, "dilations");
    conv->pads = read_pads(op, conv->strides.count);
    conv->output_padding = lw_paddle_ints(op, "output_padding");
    conv->groups = lw_paddle_int(op, "groups", 1);
    conv->layout = lw_paddle_layout(op);
    if (pads_to_same(op) || lw_paddle_numbers_of(op, 2, "output_size").count != 0) {
        lw_draft_decline(&op->draft);
    }
}

static void convert_deformable(lw_paddle_op *op) {
    lw_deformable_conv_descriptor *conv = &op->draft.descriptor.as.deformable_conv;
    conv->strides = lw_paddle_ints(op, "strides");
    conv->dilations = lw_paddle_ints(op, "dilations");
    conv->pads = read_pads(op, conv->strides.count);
    conv->groups = lw_paddle_int(op, "groups", 1);
    conv->offset_groups = lw_paddle_int(op, "deformable_groups", 1);
    lw_draft_set_inputs(&op->draft, LW_NAMES(lw_paddle_name(op, 0), lw_paddle_name(op, 2),
                                             lw_paddle_name(op, 1), NULL, lw_paddle_name(op, 3)));
}

/* The share of each cell of an axis in each bin, as [bins, cells]. A bin has every cell that its
 * part of the axis touches. */
static const char *shares_of_bins(lw_paddle_op *op, int64_t axis, int64_t bins) {
    lw_draft *draft = &op->draft;
    const char *input = lw_paddle_name(op, 0);
    const char *length = lw_step_size_of(draft, input, axis);
    const char *count = lw_step_number(draft, LW_INT64, (double)bins);
    const char *zero = lw_step_number(draft, LW_INT64, 0);
    const char *one = lw_step_number(draft, LW_INT64, 1);
    const char *starts = lw_step_plain(draft, LW_KIND_RANGE, LW_NAMES(zero, count, one));
    starts = lw_step_arithmetic(draft, LW_ARITHMETIC_MULTIPLY,
                                lw_step_reshape(draft, starts, LW_INTS(-1, 1)), length);
    const char *cells = lw_step_arithmetic(draft, LW_ARITHMETIC_MULTIPLY,
                                           lw_step_places_along(draft, input, axis), count);
    const char *lead = lw_step_arithmetic(draft, LW_ARITHMETIC_SUBTRACT, cells, starts);
    const char *inside =
        lw_step_cast(draft, lw_step_compare(draft, LW_RELATION_LESS, lead, length), LW_FLOAT32);
    const char *reaches = lw_step_compare(draft, LW_RELATION_GREATER, lead,
                                          lw_step_number(draft, LW_INT64, (double)-bins));
    inside = lw_step_where(draft, reaches, inside, lw_step_number(draft, LW_FLOAT32, 0));
    return lw_step_arithmetic(draft, LW_ARITHMETIC_DIVIDE, inside,
                              lw_step_sum(draft, inside, 1, true));
}

static void average_uneven_bins(lw_paddle_op *op, lw_pool_descriptor pool, lw_ints bins) {
    lw_draft *draft = &op->draft;
    if (pool.type != LW_POOL_AVERAGE || pool.layout != LW_CHANNELS_FIRST || bins.count != 2 ||
        bins.values[0] <= 0 || bins.values[1] <= 0 ||
        lw_paddle_operand(op, 0)->dtype != LW_FLOAT32) {
        lw_draft_decline(draft);
        return;
    }
    lw_draft_begin_body(draft);
    lw_descriptor product = lw_descriptor_default(LW_KIND_MATMUL);
    const char *rows = lw_step_layer(
        draft, product, LW_NAMES(shares_of_bins(op, 2, bins.values[0]), lw_paddle_name(op, 0)));
    product.as.matmul.transpose_b = true;
    const char *across = shares_of_bins(op, 3, bins.values[1]);
    lw_draft_end_body(draft, LW_NAMES(lw_step_layer(draft, product, LW_NAMES(rows, across))));
}

/* Bins that divide the input evenly are windows. */
static void adapt(lw_paddle_op *op, lw_pool_descriptor *pool, lw_ints bins) {
    const lw_shape *shape = &lw_paddle_operand(op, 0)->shape;
    int64_t sizes[LW_MAX_RANK] = {0};
    /* Where `pooling_type` asks for maxima, Paddle's own kernel gives others than the bins'. */
    if ((int)bins.count != shape->rank - 2 || lw_paddle_says(op, "pooling_type", "max")) {
        lw_draft_decline(&op->draft);
        return;
    }
    for (size_t i = 0; i < bins.count; i++) {
        int64_t cells = shape->dims[i + (pool->layout == LW_CHANNELS_FIRST ? 2 : 1)];
        if (cells <= 0 || bins.values[i] <= 0 || cells % bins.values[i] != 0) {
            average_uneven_bins(op, *pool, bins);
            return;
        }
        sizes[i] = cells / bins.values[i];
    }
    pool->size = lw_draft_ints(&op->draft, (lw_ints){sizes, bins.count});
    pool->strides = pool->size;
}

/* Paddle keeps a last window that starts in the padding, and counts the pads before an axis as
 * those after it too. The pool kind does neither. */
static bool has_plain_edges(const lw_pool_descriptor *pool) {
    size_t axes = pool->size.count;
    bool plain = pool->strides.count == axes;
    for (size_t i = 0; plain && i < axes; i++) {
        double before = pool->pads.count > 0 ? (double)pool->pads.values[i] : 0;
        double after = pool->pads.count > 0 ? (double)pool->pads.values[axes + i] : 0;
        bool overshoots = after + (double)pool->strides.values[i] > (double)pool->size.values[i];
        plain = !(pool->rounding == LW_ROUND_CEIL && overshoots) &&
                !(pool->count_pads && (before != after || pool->padding != LW_PADDING_EXPLICIT));
    }
    return plain;
}

/* Paddle's count of windows rounds towards zero, so an input that is a little shorter than a window
 * still gets one. */
static void pad_short_axes(lw_paddle_op *op, lw_pool_descriptor *pool) {
    const lw_shape *shape = &lw_paddle_operand(op, 0)->shape;
    size_t axes = pool->size.count;
    int64_t *pads = lw_draft_scratch(&op->draft, 2 * axes, sizeof *pads);
    if (pads == NULL || (int)axes != shape->rank - 2 || pool->padding != LW_PADDING_EXPLICIT ||
        pool->rounding != LW_ROUND_FLOOR || pool->count_pads) {
        return;
    }
    for (size_t i = 0; i < pool->pads.count; i++) {
        pads[i] = pool->pads.values[i];
    }
    for (size_t i = 0; i < axes; i++) {
        double cells = (double)shape->dims[i + (pool->layout == LW_CHANNELS_FIRST ? 2 : 1)];
        double lack =
            (double)pool->size.values[i] - cells - (double)pads[i] - (double)pads[axes + i];
        if (cells > 0 && lack > 0 && lack < (double)pool->strides.values[i] && lack < INT32_MAX) {
            pads[axes + i] += (int64_t)lack;
        }
    }
    pool->pads = (lw_ints){pads, 2 * axes};
}

static void convert_pool(lw_paddle_op *op) {
    lw_pool_descriptor *pool = &op->draft.descriptor.as.pool;
    lw_pool_type type = lw_paddle_says(op, "pooling_type", "avg") ? LW_POOL_AVERAGE : LW_POOL_MAX;
    lw_paddle_numbers size = lw_paddle_numbers_of(op, 1, "ksize|kernel_size");
    bool adapts = lw_paddle_int(op, "adaptive", 0) != 0;
    bool has_one_bin = adapts && size.known;
    for (size_t i = 0; i < size.ints.count; i++) {
        has_one_bin = has_one_bin && size.ints.values[i] == 1;
    }
    pool->type = type;
    pool->layout = lw_paddle_layout(op);
    if (has_one_bin || lw_paddle_int(op, "global_pooling", 0)) {
        lw_paddle_become(op, LW_KIND_GLOBAL_POOL, LW_NAMES(lw_paddle_name(op, 0)));
        op->draft.descriptor.as.global_pool.type = type;
        op->draft.descriptor.as.global_pool.layout = lw_paddle_layout(op);
        return;
    }
    if (adapts) {
        adapt(op, pool, size.ints);
        return;
    }
    pool->size = size.ints;
    pool->strides = lw_paddle_ints(op, "strides");
    pool->pads = read_pads(op, size.ints.count);
    pool->padding = pads_to_same(op) ? LW_PADDING_SAME_UPPER : LW_PADDING_EXPLICIT;
    pool->rounding = lw_paddle_int(op, "ceil_mode", 0) ? LW_ROUND_CEIL : LW_ROUND_FLOOR;
    pool->count_pads = type == LW_POOL_AVERAGE && !lw_paddle_int(op, "exclusive", 1);
    if (!size.known || !has_plain_edges(pool)) {
        lw_draft_decline(&op->draft);
        return;
    }
    pad_short_axes(op, pool);
}

#define CONV(type) LW_PADDLE_ROWS(type, type, CONV, convert_conv, 0, "Input Filter", "Output")
#define CONV_TRANSPOSE(type)                                                                       \
    LW_PADDLE_ROWS(type, type, CONV_TRANSPOSE, convert_conv_transpose, 0,                          \
                   "Input Filter;output_size", "Output")

static const lw_paddle_converter rows[] = {
    CONV("conv2d"),
    CONV("depthwise_conv2d"),
    CONV("conv3d"),
    CONV_TRANSPOSE("conv2d_transpose"),
    CONV_TRANSPOSE("depthwise_conv2d_transpose"),
    CONV_TRANSPOSE("conv3d_transpose"),
    LW_PADDLE_ROWS("deformable_conv", "deformable_conv", DEFORMABLE_CONV, convert_deformable, 0,
                   "Input Offset Filter Mask", "Output"),
    LW_PADDLE_ROWS("pool2d", "pool2d", POOL, convert_pool, 0, "X;ksize", "Out"),
    LW_PADDLE_ROWS("max_pool2d_with_index", "max_pool2d_with_index", POOL, convert_pool, 0, "X",
                   "Out"),
    LW_PADDLE_ROWS("pool3d", "pool3d", POOL, convert_pool, 0, "X;ksize", "Out"),
};

const lw_operator_table lw_paddle_windows = LW_OPERATOR_TABLE(rows);

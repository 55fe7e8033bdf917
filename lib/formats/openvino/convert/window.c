/* Convolutions and pooling. */
#include "formats/openvino/convert/tables.h"

static lw_padding padding_of(lw_ir_node *node) {
    static const lw_ir_option modes[] = {
        {"explicit", LW_PADDING_EXPLICIT},     {"notset", LW_PADDING_EXPLICIT},
        {"valid", LW_PADDING_EXPLICIT},        {"same_upper", LW_PADDING_SAME_UPPER},
        {"same_lower", LW_PADDING_SAME_LOWER},
    };
    return LW_IR_CHOICE(node, "auto_pad", modes);
}

static lw_ints pads_of(lw_ir_node *node) {
    if (lw_ir_says(node, "auto_pad", "valid") || padding_of(node) != LW_PADDING_EXPLICIT) {
        return (lw_ints){0};
    }
    return lw_ir_join(node, lw_ir_ints(node, "pads_begin"), lw_ir_ints(node, "pads_end"));
}

static int64_t groups_of(lw_ir_node *node, bool grouped) {
    int64_t groups = grouped ? lw_ir_input_dim(node, 1, 0) : 1;
    lw_draft_require(&node->draft, groups > 0);
    return groups;
}

/* The variant tells whether the weights have an axis of groups. */
static void convert_convolution(lw_ir_node *node, int variant) {
    lw_conv_descriptor *conv = &node->draft.descriptor.as.conv;
    conv->strides = lw_ir_ints(node, "strides");
    conv->dilations = lw_ir_ints(node, "dilations");
    conv->pads = pads_of(node);
    conv->padding = padding_of(node);
    conv->groups = groups_of(node, variant != 0);
    conv->weight_layout = variant != 0 ? LW_WEIGHTS_GOIHW : LW_WEIGHTS_OIHW;
}

/* Declines a value that is out of all reason, so that no arithmetic on it can overflow. */
static int64_t entry_of(lw_ir_node *node, lw_ints list, size_t index, int64_t lowest) {
    int64_t value = index < list.count ? list.values[index] : lowest;
    return lw_draft_require(&node->draft, value >= lowest && value <= INT32_MAX) ? value : lowest;
}

/* With explicit pads and a size, the pads at the end are whatever gives that size. */
static void cut_to_size(lw_ir_node *node, lw_conv_transpose_descriptor *conv) {
    lw_ints sizes = lw_ir_constant_ints(node, 2);
    int64_t *pads = lw_draft_scratch(&node->draft, 2 * sizes.count, sizeof *pads);
    lw_draft_require(&node->draft, sizes.count > 0);
    for (size_t i = 0; pads != NULL && i < sizes.count; i++) {
        int64_t from_end = (int64_t)i - (int64_t)sizes.count;
        int64_t cells = entry_of(node, LW_INTS(lw_ir_input_dim(node, 0, from_end)), 0, 1);
        int64_t taps = entry_of(node, LW_INTS(lw_ir_input_dim(node, 1, from_end)), 0, 1);
        int64_t spread = (cells - 1) * entry_of(node, conv->strides, i, 1) +
                         (taps - 1) * entry_of(node, conv->dilations, i, 1) + 1 +
                         entry_of(node, conv->output_padding, i, 0);
        pads[i] = entry_of(node, conv->pads, i, 0);
        pads[sizes.count + i] = spread - pads[i] - entry_of(node, sizes, i, 1);
    }
    conv->pads = (lw_ints){pads, pads != NULL ? 2 * sizes.count : 0};
    lw_draft_select_inputs(&node->draft, LW_INTS(0, 1));
}

/* Automatic padding needs a size to aim for, and pads nothing without one. Here same_upper cuts the
 * odd cell from the beginning. */
static void convert_backprop(lw_ir_node *node, int variant) {
    lw_conv_transpose_descriptor *conv = &node->draft.descriptor.as.conv_transpose;
    conv->strides = lw_ir_ints(node, "strides");
    conv->dilations = lw_ir_ints(node, "dilations");
    conv->pads = pads_of(node);
    conv->output_padding = lw_ir_ints(node, "output_padding");
    conv->groups = groups_of(node, variant != 0);
    conv->weight_layout = variant != 0 ? LW_WEIGHTS_GIOHW : LW_WEIGHTS_IOHW;
    if (lw_draft_has_input(&node->draft, 2) && padding_of(node) == LW_PADDING_EXPLICIT) {
        cut_to_size(node, conv);
    } else if (lw_draft_has_input(&node->draft, 2)) {
        conv->padding = padding_of(node) == LW_PADDING_SAME_UPPER ? LW_PADDING_SAME_LOWER
                                                                  : LW_PADDING_SAME_UPPER;
        lw_draft_bind(&node->draft, "output_size", 2);
    }
}

static void convert_deformable(lw_ir_node *node, int variant) {
    (void)variant;
    lw_deformable_conv_descriptor *conv = &node->draft.descriptor.as.deformable_conv;
    conv->strides = lw_ir_ints(node, "strides");
    conv->dilations = lw_ir_ints(node, "dilations");
    conv->pads = pads_of(node);
    conv->groups = lw_ir_int(node, "group", 1);
    conv->offset_groups = lw_ir_int(node, "deformable_group", 1);
    lw_draft_require(&node->draft, padding_of(node) == LW_PADDING_EXPLICIT &&
                                       lw_ir_bool(node, "bilinear_interpolation_pad", false));
    lw_draft_select_inputs(&node->draft, LW_INTS(0, 2, 1, -1, 3));
}

typedef struct window_axis {
    int64_t size;
    int64_t stride;
    int64_t extent;
    int64_t before;
    int64_t after;
} window_axis;

static window_axis axis_of(lw_ir_node *node, const lw_pool_descriptor *pool, size_t axis) {
    return (window_axis){
        .size =
            entry_of(node, LW_INTS(lw_ir_input_dim(node, 0, 2 + (int64_t)axis)), 0, LW_DIM_UNKNOWN),
        .stride = entry_of(node, pool->strides, axis, 1),
        .extent =
            (entry_of(node, pool->size, axis, 1) - 1) * entry_of(node, pool->dilations, axis, 1) +
            1,
        .before = entry_of(node, pool->pads, axis, 0),
        .after = entry_of(node, pool->pads, pool->size.count + axis, 0),
    };
}

/* "ceil" keeps a last window that starts beyond the input. "ceil_torch" and the pool kind drop it.
 */
static bool may_start_outside(window_axis window) {
    int64_t reach = window.after - window.extent + window.stride - 1;
    int64_t end = window.size + window.before;
    return window.size < 0 ? reach >= 0 : (end + reach) / window.stride * window.stride >= end;
}

/* Where a mean counts the pads, it also counts what a last window overhangs, so that becomes pads.
 */
static void pad_overhang(lw_ir_node *node, lw_pool_descriptor *pool) {
    size_t count = pool->size.count;
    int64_t *pads = lw_draft_scratch(&node->draft, 2 * count, sizeof *pads);
    for (size_t axis = 0; pads != NULL && axis < count; axis++) {
        window_axis window = axis_of(node, pool, axis);
        int64_t room = window.size + window.before + window.after - window.extent;
        pads[axis] = window.before;
        pads[count + axis] =
            window.after + (window.size < 0
                                ? window.stride - 1
                                : (window.stride - room % window.stride) % window.stride);
    }
    pool->pads = (lw_ints){pads, pads != NULL ? 2 * count : 0};
    pool->rounding = LW_ROUND_FLOOR;
}

static void settle_ceiling(lw_ir_node *node, lw_pool_descriptor *pool) {
    bool keeps_last = lw_ir_says(node, "rounding_type", "ceil");
    /* Without any pads, OpenVINO counts no overhang either. */
    pool->count_pads =
        pool->count_pads && !lw_ir_says(node, "auto_pad", "valid") && lw_ir_is_padded(node);
    for (size_t axis = 0; keeps_last != pool->count_pads && axis < pool->size.count; axis++) {
        lw_draft_require(&node->draft, !may_start_outside(axis_of(node, pool, axis)));
    }
    if (pool->count_pads) {
        pad_overhang(node, pool);
    }
}

static void convert_pool(lw_ir_node *node, int variant) {
    static const lw_ir_option roundings[] = {
        {"floor", LW_ROUND_FLOOR}, {"ceil", LW_ROUND_CEIL}, {"ceil_torch", LW_ROUND_CEIL}};
    lw_pool_descriptor *pool = &node->draft.descriptor.as.pool;
    pool->type = (lw_pool_type)variant;
    pool->size = lw_ir_ints(node, "kernel");
    pool->strides = lw_ir_ints(node, "strides");
    pool->dilations = lw_ir_ints(node, "dilations");
    pool->pads = pads_of(node);
    pool->padding = padding_of(node);
    pool->rounding = LW_IR_CHOICE(node, "rounding_type", roundings);
    pool->count_pads = pool->type == LW_POOL_AVERAGE &&
                       !lw_ir_bool(node, "exclude-pad", lw_ir_bool(node, "exclude_pad", true));
    if (pool->rounding == LW_ROUND_CEIL && pool->padding == LW_PADDING_EXPLICIT) {
        settle_ceiling(node, pool);
    } else if (pool->rounding == LW_ROUND_CEIL) {
        /* Where windows leave gaps, OpenVINO may round up to one more than "same" means. */
        for (size_t axis = 0; axis < pool->size.count; axis++) {
            window_axis window = axis_of(node, pool, axis);
            lw_draft_require(&node->draft, window.extent >= window.stride);
        }
    }
    if (lw_ir_output_port(node, 1)->is_used) {
        lw_draft_require(&node->draft, lw_ir_int(node, "axis", 0) == 0 &&
                                           lw_ir_output_port(node, 1)->dtype == LW_INT64);
    } else if (!node->draft.declined) {
        lw_draft_select_outputs(&node->draft, LW_INTS(0));
    }
}

/* Only windows of one size make a pooling. */
static void convert_adaptive(lw_ir_node *node, int variant) {
    lw_ints bins = lw_ir_constant_ints(node, 1);
    int64_t *size = lw_draft_scratch(&node->draft, bins.count, sizeof *size);
    bool is_global = true;
    bool is_even = true;
    for (size_t i = 0; size != NULL && i < bins.count; i++) {
        int64_t cells = lw_ir_input_dim(node, 0, 2 + (int64_t)i);
        is_global = is_global && bins.values[i] == 1;
        is_even = is_even && cells > 0 && bins.values[i] > 0 && cells % bins.values[i] == 0;
        size[i] = is_even ? cells / bins.values[i] : 0;
    }
    if (!lw_draft_require(&node->draft, bins.count > 0 && (is_global || is_even) &&
                                            !lw_ir_output_port(node, 1)->is_used)) {
        return;
    }
    if (is_global) {
        lw_draft_open(&node->draft, LW_KIND_GLOBAL_POOL);
        node->draft.descriptor.as.global_pool.type = (lw_pool_type)variant;
    } else {
        node->draft.descriptor.as.pool.type = (lw_pool_type)variant;
        node->draft.descriptor.as.pool.size = (lw_ints){size, bins.count};
        node->draft.descriptor.as.pool.strides = (lw_ints){size, bins.count};
    }
    lw_draft_select_inputs(&node->draft, LW_INTS(0));
    lw_draft_select_outputs(&node->draft, LW_INTS(0));
}

static const lw_ir_operator rows[] = {
    {{"AdaptiveAvgPool", LW_KIND_POOL}, convert_adaptive, LW_POOL_AVERAGE},
    {{"AdaptiveMaxPool", LW_KIND_POOL}, convert_adaptive, LW_POOL_MAX},
    {{"AvgPool", LW_KIND_POOL}, convert_pool, LW_POOL_AVERAGE},
    {{"Convolution", LW_KIND_CONV}, convert_convolution, 0},
    {{"ConvolutionBackpropData", LW_KIND_CONV_TRANSPOSE}, convert_backprop, 0},
    {{"DeformableConvolution", LW_KIND_DEFORMABLE_CONV}, convert_deformable, 0},
    {{"GroupConvolution", LW_KIND_CONV}, convert_convolution, 1},
    {{"GroupConvolutionBackpropData", LW_KIND_CONV_TRANSPOSE}, convert_backprop, 1},
    {{"MaxPool", LW_KIND_POOL}, convert_pool, LW_POOL_MAX},
};

const lw_operator_table lw_ir_window_table = LW_OPERATOR_TABLE(rows);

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
    lw_ir_require(node, groups > 0);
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
    if (lw_draft_has_input(&node->draft, 2)) {
        lw_ir_require(node, padding_of(node) != LW_PADDING_EXPLICIT);
        conv->padding = padding_of(node) == LW_PADDING_SAME_UPPER ? LW_PADDING_SAME_LOWER : LW_PADDING_SAME_UPPER;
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
    lw_ir_require(node, padding_of(node) == LW_PADDING_EXPLICIT &&
                            lw_ir_bool(node, "bilinear_interpolation_pad", false));
    lw_draft_select_inputs(&node->draft, LW_INTS(0, 2, 1, -1, 3));
}

static bool is_small(int64_t value, int64_t lowest) {
    return value >= lowest && value <= INT16_MAX;
}

/* "ceil" keeps a last window that starts beyond the input, which the pool kind drops. */
static bool may_start_outside(const lw_ir_node *node, const lw_pool_descriptor *pool, size_t axis) {
    size_t count = pool->size.count;
    int64_t size = lw_ir_input_dim(node, 0, 2 + (int64_t)axis);
    int64_t stride = pool->strides.count == count ? pool->strides.values[axis] : 1;
    int64_t dilation = pool->dilations.count == count ? pool->dilations.values[axis] : 1;
    int64_t before = pool->pads.count == 2 * count ? pool->pads.values[axis] : 0;
    int64_t after = pool->pads.count == 2 * count ? pool->pads.values[count + axis] : 0;
    if (!is_small(stride, 1) || !is_small(dilation, 1) || !is_small(before, 0) ||
        !is_small(after, 0) || !is_small(pool->size.values[axis], 1) || size > INT32_MAX) {
        return true;
    }
    int64_t overhang = after - (pool->size.values[axis] - 1) * dilation + stride - 2;
    return size < 0 ? overhang >= 0 : (size + before + overhang) / stride * stride >= size + before;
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
    bool keeps_last =
        lw_ir_says(node, "rounding_type", "ceil") && pool->padding == LW_PADDING_EXPLICIT;
    for (size_t axis = 0; keeps_last && axis < pool->size.count; axis++) {
        lw_ir_require(node, !may_start_outside(node, pool, axis));
    }
    if (lw_ir_output_port(node, 1)->is_used) {
        lw_ir_require(node, lw_ir_int(node, "axis", 0) == 0 &&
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
    if (!lw_ir_require(node, bins.count > 0 && (is_global || is_even) &&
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

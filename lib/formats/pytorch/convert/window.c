/* Convolutions and pooling. The variant is the number of spatial axes. */
#include "formats/pytorch/convert/tables.h"

#include <string.h>

enum {
    MOST_SPATIAL = 3,
    MOST_UNEVEN_WINDOWS = 256, /* Along an axis of an adaptive pool; each takes two steps. */
};

/* PyTorch pads both ends alike. */
static lw_ints read_pads(lw_torch_op *op, size_t spatial) {
    lw_ints each = lw_torch_ints_for(op, "padding", spatial, 0);
    int64_t pads[2 * MOST_SPATIAL];
    for (size_t i = 0; i < each.count; i++) {
        pads[i] = pads[each.count + i] = each.values[i];
    }
    return lw_draft_ints(&op->draft, (lw_ints){pads, 2 * each.count});
}

/* PyTorch also takes one sample without an axis for the batch. */
static void allow_lone_sample(lw_torch_op *op, size_t spatial) {
    lw_draft *draft = &op->draft;
    if (op->result->shape.rank != (int)spatial + 1 || !lw_draft_is_well(draft)) {
        return;
    }
    lw_layer_spec spec = lw_draft_spec(draft);
    const char **inputs = draft->layer_inputs;
    lw_draft_begin_body(draft);
    inputs[0] = lw_step_unsqueeze(draft, inputs[0], LW_INTS(0));
    const char *result = lw_step_layer(draft, spec.descriptor, spec.inputs);
    lw_torch_end_body(op, lw_step_squeeze(draft, result, LW_INTS(0)));
}

static void convolve(lw_torch_op *op, bool is_transposed) {
    int rank = lw_torch_shape_of(lw_torch_item_of(op, "weight")).rank;
    if (!lw_draft_require(&op->draft, rank > 2 && rank <= 2 + MOST_SPATIAL)) {
        return;
    }
    size_t spatial = (size_t)rank - 2;
    const char *padding = lw_torch_text(op, "padding", "");
    bool is_named = padding[0] != '\0';
    lw_draft_require(&op->draft, !is_named || lw_is_listed(padding, "same valid"));
    lw_conv_descriptor conv = lw_descriptor_default(LW_KIND_CONV).as.conv;
    conv.strides = lw_torch_ints_for(op, "stride", spatial, 1);
    conv.dilations = lw_torch_ints_for(op, "dilation", spatial, 1);
    conv.pads = is_named ? (lw_ints){0} : read_pads(op, spatial);
    conv.padding = strcmp(padding, "same") == 0 ? LW_PADDING_SAME_UPPER : LW_PADDING_EXPLICIT;
    conv.groups = lw_torch_int(op, "groups", 1);
    lw_ints added = lw_torch_ints_for(op, "output_padding", spatial, 0);
    lw_descriptor descriptor = {.kind = LW_KIND_CONV, .as.conv = conv};
    if (is_transposed) {
        descriptor =
            LW_STEP_FIELDS(CONV_TRANSPOSE, conv_transpose, .strides = conv.strides,
                           .dilations = conv.dilations, .pads = conv.pads, .output_padding = added,
                           .groups = conv.groups, .weight_layout = LW_WEIGHTS_IOHW);
    }
    const char *input = lw_torch_operand(op, LW_TORCH_SELF);
    const char *weights = lw_torch_operand(op, "weight");
    lw_torch_become(op, descriptor, LW_NAMES(input, weights, lw_torch_optional(op, "bias")));
    allow_lone_sample(op, spatial);
}

static void convert_convolution(lw_torch_op *op) {
    convolve(op, lw_torch_flag(op, "transposed", false));
}

static void convert_transposed_convolution(lw_torch_op *op) {
    convolve(op, true);
}

static lw_pool_descriptor *read_pool(lw_torch_op *op, lw_pool_type type) {
    size_t spatial = (size_t)op->variant;
    lw_pool_descriptor *pool = &op->draft.descriptor.as.pool;
    pool->type = type;
    pool->size = lw_torch_ints_for(op, "kernel_size", spatial, 1);
    bool has_strides = lw_torch_list_of(op, "stride").count > 0;
    pool->strides = has_strides ? lw_torch_ints_for(op, "stride", spatial, 1) : pool->size;
    pool->dilations = lw_torch_ints_for(op, "dilation", spatial, 1);
    pool->pads = read_pads(op, spatial);
    pool->rounding = lw_torch_flag(op, "ceil_mode", false) ? LW_ROUND_CEIL : LW_ROUND_FLOOR;
    lw_torch_take_operand(op);
    return pool;
}

/* PyTorch counts the indices within each channel, and the pool kind through the whole tensor. */
static void give_indices(lw_torch_op *op) {
    lw_draft *draft = &op->draft;
    lw_layer_spec spec = lw_draft_spec(draft);
    const char *results[] = {lw_draft_format(draft, "%s/values", draft->name),
                             lw_draft_format(draft, "%s/places", draft->name)};
    lw_draft_require(draft, op->result->shape.rank == op->variant + 2);
    lw_draft_begin_body(draft);
    lw_draft_step(draft, (lw_layer_spec){.descriptor = spec.descriptor,
                                         .inputs = spec.inputs,
                                         .outputs = {results, LW_COUNT(results)}});
    lw_torch_item input = lw_torch_item_of(op, LW_TORCH_SELF);
    lw_torch_item cells = lw_torch_size(op, input, 2);
    for (int axis = 3; axis < op->variant + 2; axis++) {
        cells = lw_torch_combine(op, LW_ARITHMETIC_MULTIPLY, cells, lw_torch_size(op, input, axis));
    }
    results[1] =
        lw_step_arithmetic(draft, LW_ARITHMETIC_MOD, results[1], lw_torch_as(op, cells, LW_INT64));
    lw_draft_end_body(draft, (lw_names){results, LW_COUNT(results)});
}

static void convert_max_pool(lw_torch_op *op) {
    read_pool(op, LW_POOL_MAX);
    if (lw_torch_uses_result(op, 1)) {
        give_indices(op);
        return;
    }
    lw_torch_keep_results(op, 1);
    allow_lone_sample(op, (size_t)op->variant);
}

static void convert_average_pool(lw_torch_op *op) {
    lw_pool_descriptor *pool = read_pool(op, LW_POOL_AVERAGE);
    pool->count_pads = lw_torch_flag(op, "count_include_pad", true);
    pool->divisor = lw_torch_int(op, "divisor_override", 0);
    allow_lone_sample(op, (size_t)op->variant);
}

/* Window i of n reaches from floor(i * size / n) to ceil((i + 1) * size / n). */
static const char *step_uneven_windows(lw_torch_op *op, const char *input, lw_pool_type type,
                                       int64_t axis, int64_t size, int64_t count) {
    lw_draft *draft = &op->draft;
    const char *parts[MOST_UNEVEN_WINDOWS];
    if (!lw_draft_require(draft, size > 0 && size < INT32_MAX && count <= MOST_UNEVEN_WINDOWS)) {
        return input;
    }
    lw_descriptor reduce = LW_STEP_FIELDS(REDUCE, reduce, .axes = {&axis, 1}, .keep_dims = true);
    reduce.as.reduce.operation = type == LW_POOL_MAX ? LW_REDUCE_MAX : LW_REDUCE_MEAN;
    for (int64_t i = 0; i < count; i++) {
        int64_t end = ((i + 1) * size + count - 1) / count;
        const char *window = lw_step_slice(draft, input, axis, i * size / count, end);
        parts[i] = lw_step_layer(draft, reduce, LW_NAMES(window));
    }
    return lw_step_concat(draft, (lw_names){parts, (size_t)count}, axis);
}

static void pool_adaptively(lw_torch_op *op, lw_pool_type type) {
    lw_draft *draft = &op->draft;
    size_t spatial = (size_t)op->variant;
    lw_ints counts = lw_torch_ints_for(op, "output_size", spatial, 0);
    lw_shape input = lw_torch_input_shape(op);
    int first = input.rank - op->variant;
    int64_t sizes[MOST_SPATIAL];
    bool is_global = true;
    bool is_even = true;
    for (size_t i = 0; i < spatial; i++) {
        if (!lw_draft_require(draft, first > 0 && counts.count > i && counts.values[i] > 0)) {
            return;
        }
        int64_t size = input.dims[(size_t)first + i];
        sizes[i] = size / counts.values[i];
        is_global = is_global && counts.values[i] == 1;
        is_even = is_even && size > 0 && size % counts.values[i] == 0;
    }
    lw_torch_keep_results(op, 1);
    if (!is_global && !is_even) {
        lw_draft_begin_body(draft);
        const char *result = lw_torch_operand(op, LW_TORCH_SELF);
        for (int axis = first; axis < input.rank; axis++) {
            result = step_uneven_windows(op, result, type, axis, input.dims[axis],
                                         counts.values[axis - first]);
        }
        lw_torch_end_body(op, result);
        return;
    }
    draft->descriptor = lw_descriptor_default(is_global ? LW_KIND_GLOBAL_POOL : LW_KIND_POOL);
    if (is_global) {
        draft->descriptor.as.global_pool.type = type;
    } else {
        lw_pool_descriptor *pool = &draft->descriptor.as.pool;
        pool->type = type;
        pool->size = pool->strides = lw_draft_ints(draft, (lw_ints){sizes, spatial});
    }
    lw_torch_take_operand(op);
    allow_lone_sample(op, spatial);
}

static void convert_adaptive_average_pool(lw_torch_op *op) {
    pool_adaptively(op, LW_POOL_AVERAGE);
}

static void convert_adaptive_max_pool(lw_torch_op *op) {
    pool_adaptively(op, LW_POOL_MAX);
}

static const lw_torch_converter rows[] = {
    {{"aten.convolution", LW_KIND_CONV}, convert_convolution, 0},
    {{"aten.conv1d", LW_KIND_CONV}, convert_convolution, 1},
    {{"aten.conv2d", LW_KIND_CONV}, convert_convolution, 2},
    {{"aten.conv3d", LW_KIND_CONV}, convert_convolution, 3},
    {{"aten.conv_transpose1d", LW_KIND_CONV_TRANSPOSE}, convert_transposed_convolution, 1},
    {{"aten.conv_transpose2d", LW_KIND_CONV_TRANSPOSE}, convert_transposed_convolution, 2},
    {{"aten.conv_transpose3d", LW_KIND_CONV_TRANSPOSE}, convert_transposed_convolution, 3},
    {{"aten.max_pool1d", LW_KIND_POOL}, convert_max_pool, 1},
    {{"aten.max_pool2d", LW_KIND_POOL}, convert_max_pool, 2},
    {{"aten.max_pool3d", LW_KIND_POOL}, convert_max_pool, 3},
    {{"aten.max_pool1d_with_indices", LW_KIND_POOL}, convert_max_pool, 1},
    {{"aten.max_pool2d_with_indices", LW_KIND_POOL}, convert_max_pool, 2},
    {{"aten.max_pool3d_with_indices", LW_KIND_POOL}, convert_max_pool, 3},
    {{"aten.avg_pool1d", LW_KIND_POOL}, convert_average_pool, 1},
    {{"aten.avg_pool2d", LW_KIND_POOL}, convert_average_pool, 2},
    {{"aten.avg_pool3d", LW_KIND_POOL}, convert_average_pool, 3},
    {{"aten.adaptive_avg_pool1d", LW_KIND_GLOBAL_POOL}, convert_adaptive_average_pool, 1},
    {{"aten.adaptive_avg_pool2d", LW_KIND_GLOBAL_POOL}, convert_adaptive_average_pool, 2},
    {{"aten.adaptive_avg_pool3d", LW_KIND_GLOBAL_POOL}, convert_adaptive_average_pool, 3},
    {{"aten._adaptive_avg_pool2d", LW_KIND_POOL}, convert_adaptive_average_pool, 2},
    {{"aten._adaptive_avg_pool3d", LW_KIND_POOL}, convert_adaptive_average_pool, 3},
    {{"aten.adaptive_max_pool1d", LW_KIND_GLOBAL_POOL}, convert_adaptive_max_pool, 1},
    {{"aten.adaptive_max_pool2d", LW_KIND_GLOBAL_POOL}, convert_adaptive_max_pool, 2},
    {{"aten.adaptive_max_pool3d", LW_KIND_GLOBAL_POOL}, convert_adaptive_max_pool, 3},
};

const lw_operator_table lw_torch_windows = LW_OPERATOR_TABLE(rows);

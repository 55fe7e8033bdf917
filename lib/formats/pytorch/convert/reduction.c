/* Reductions, running totals and sorting. */
#include "formats/pytorch/convert/tables.h"

#include <math.h>

/* No axes means all, here as in PyTorch. A tensor without axes may name its axis 0. */
static lw_descriptor read_reduction(lw_torch_op *op, lw_reduction operation) {
    lw_torch_ignore(op, "dtype");
    lw_ints axes = lw_torch_ints(op, "dim");
    return LW_STEP_FIELDS(REDUCE, reduce, .operation = operation,
                          .axes = lw_torch_input_shape(op).rank > 0 ? axes : (lw_ints){0},
                          .keep_dims = lw_torch_flag(op, "keepdim", false));
}

static void reduce_by(lw_torch_op *op, lw_reduction operation) {
    op->draft.descriptor = read_reduction(op, operation);
    lw_torch_take_operand(op);
}

static void convert_reduction(lw_torch_op *op) {
    reduce_by(op, (lw_reduction)op->variant);
}

/* For these, an empty list of axes means none. */
static void convert_quantifier(lw_torch_op *op) {
    convert_reduction(op);
    op->draft.descriptor.as.reduce.allow_no_axes =
        lw_torch_has(op, "dim") && lw_torch_list_of(op, "dim").count == 0;
    lw_draft_require(&op->draft, op->result->dtype == LW_BOOL);
}

static void convert_norm(lw_torch_op *op) {
    lw_draft *draft = &op->draft;
    double order = lw_torch_real(op, "ord p", 2);
    if (order == 1 || order == 2) {
        reduce_by(op, order == 1 ? LW_REDUCE_L1 : LW_REDUCE_L2);
        return;
    }
    lw_draft_require(draft, order > 0);
    lw_draft_begin_body(draft);
    const char *sizes = lw_step_unary(draft, LW_UNARY_ABS, lw_torch_operand(op, LW_TORCH_SELF));
    if (isinf(order)) {
        lw_torch_end_body(op,
                          lw_step_layer(draft, read_reduction(op, LW_REDUCE_MAX), LW_NAMES(sizes)));
        return;
    }
    const char *powers =
        lw_step_arithmetic(draft, LW_ARITHMETIC_POWER, sizes, lw_torch_number(op, order));
    const char *sum = lw_step_layer(draft, read_reduction(op, LW_REDUCE_SUM), LW_NAMES(powers));
    const char *root = lw_step_number(draft, LW_FLOAT64, 1 / order);
    lw_torch_end_body(op, lw_step_arithmetic(draft, LW_ARITHMETIC_POWER, sum, root));
}

/* With an order, linalg.norm over two axes is a norm of matrices. */
static void convert_norm_of_vectors(lw_torch_op *op) {
    lw_draft_require(&op->draft,
                     !lw_torch_has(op, "ord") || lw_torch_list_of(op, "dim").count == 1);
    convert_norm(op);
}

static const char *step_count_reduced(lw_torch_op *op, lw_ints axes, double correction) {
    lw_torch_item input = lw_torch_item_of(op, LW_TORCH_SELF);
    int rank = lw_torch_shape_of(input).rank;
    axes = axes.count > 0 ? axes : lw_draft_axes(&op->draft, 0, rank);
    lw_torch_item count = lw_torch_whole(1);
    for (size_t i = 0; i < axes.count; i++) {
        lw_torch_item size = lw_torch_size(op, input, lw_torch_wrap_axis(op, axes.values[i], rank));
        count = i > 0 ? lw_torch_combine(op, LW_ARITHMETIC_MULTIPLY, count, size) : size;
    }
    lw_activation_descriptor less = {LW_ACTIVATION_AFFINE, 1, -correction};
    return lw_step_activate(&op->draft, lw_torch_as(op, count, LW_FLOAT32), less);
}

/* The variant tells whether it takes the root. A second result is the mean. */
static void convert_variance(lw_torch_op *op) {
    lw_draft *draft = &op->draft;
    lw_descriptor mean = read_reduction(op, LW_REDUCE_MEAN);
    lw_descriptor kept = mean;
    kept.as.reduce.keep_dims = true;
    lw_descriptor squares = read_reduction(op, LW_REDUCE_SUM_SQUARE);
    double correction = lw_torch_real(op, "correction unbiased", 1);
    /* The sum of the squares would overflow a narrower type. */
    lw_dtype dtype = op->result->dtype;
    lw_dtype wide = dtype == LW_FLOAT64 ? LW_FLOAT64 : LW_FLOAT32;
    lw_draft_begin_body(draft);
    const char *input = lw_torch_as(op, lw_torch_item_of(op, LW_TORCH_SELF), wide);
    const char *centred = lw_step_arithmetic(draft, LW_ARITHMETIC_SUBTRACT, input,
                                             lw_step_layer(draft, kept, LW_NAMES(input)));
    const char *sum = lw_step_layer(draft, squares, LW_NAMES(centred));
    const char *count = step_count_reduced(op, mean.as.reduce.axes, correction);
    const char *results[2] = {lw_step_arithmetic(draft, LW_ARITHMETIC_DIVIDE, sum, count)};
    results[0] = op->variant ? lw_step_unary(draft, LW_UNARY_SQRT, results[0]) : results[0];
    size_t result_count = draft->outputs.count > 1 ? 2 : 1;
    results[1] = result_count > 1 ? lw_step_layer(draft, mean, LW_NAMES(input)) : NULL;
    for (size_t i = 0; dtype != wide && i < result_count; i++) {
        results[i] = lw_step_cast(draft, results[i], dtype);
    }
    lw_draft_end_body(draft, (lw_names){results, result_count});
}

static lw_descriptor read_search(lw_torch_op *op, lw_extreme extreme) {
    return LW_STEP_FIELDS(ARG_REDUCE, arg_reduce, .extreme = extreme,
                          .axis = lw_torch_int(op, "dim", 0),
                          .keep_dims = lw_torch_flag(op, "keepdim", false), .dtype = LW_INT64);
}

/* Without an axis, it searches the flattened tensor. */
static void convert_search(lw_torch_op *op) {
    lw_draft *draft = &op->draft;
    const char *input = lw_torch_tensor(op, LW_TORCH_SELF);
    if (!lw_torch_has(op, "dim")) {
        lw_draft_require(draft, !lw_torch_flag(op, "keepdim", false));
        input = lw_step_reshape(draft, input, LW_INTS(-1));
    }
    lw_torch_become(op, read_search(op, (lw_extreme)op->variant), LW_NAMES(input));
}

/* max and min take two tensors, or reduce one, and along an axis also give the indices. */
static void convert_extreme(lw_torch_op *op) {
    lw_draft *draft = &op->draft;
    lw_extreme extreme = (lw_extreme)op->variant;
    if (lw_torch_has(op, "other")) {
        op->variant = extreme == LW_EXTREME_MAX ? LW_ARITHMETIC_MAX : LW_ARITHMETIC_MIN;
        lw_torch_convert_arithmetic(op);
        return;
    }
    reduce_by(op, extreme == LW_EXTREME_MAX ? LW_REDUCE_MAX : LW_REDUCE_MIN);
    if (!lw_torch_uses_result(op, 1)) {
        lw_torch_keep_results(op, 1);
        return;
    }
    const char *values = lw_step_wrap(draft);
    const char *input = lw_torch_tensor(op, LW_TORCH_SELF);
    const char *indices = lw_step_layer(draft, read_search(op, extreme), LW_NAMES(input));
    lw_draft_end_body(draft, LW_NAMES(values, indices));
}

static void convert_top_k(lw_torch_op *op) {
    lw_top_k_descriptor *top = &op->draft.descriptor.as.top_k;
    top->axis = lw_torch_axis(op, "dim", -1);
    top->extreme = lw_torch_flag(op, "largest", true) ? LW_EXTREME_MAX : LW_EXTREME_MIN;
    top->sorted = lw_torch_flag(op, "sorted", true);
    top->any_tie_order = true;
    lw_torch_set_number(op, "k", lw_torch_item_of(op, "k"));
    lw_torch_take_tensor(op);
}

/* argsort gives only the indices. */
static void convert_sort(lw_torch_op *op) {
    lw_draft *draft = &op->draft;
    lw_top_k_descriptor *top = &draft->descriptor.as.top_k;
    int axis = lw_torch_axis(op, "dim", -1);
    top->axis = axis;
    top->extreme = lw_torch_flag(op, "descending", false) ? LW_EXTREME_MAX : LW_EXTREME_MIN;
    top->any_tie_order = !lw_torch_flag(op, "stable", false);
    lw_torch_set_number(op, "k", lw_torch_size(op, lw_torch_item_of(op, LW_TORCH_SELF), axis));
    lw_torch_take_tensor(op);
    if (draft->outputs.count == 1) {
        lw_draft_select_outputs(draft, LW_INTS(-1, 0));
    }
}

static void convert_running_total(lw_torch_op *op) {
    lw_torch_ignore(op, "dtype");
    op->draft.descriptor.as.cumulative.operation = (lw_reduction)op->variant;
    op->draft.descriptor.as.cumulative.axis = lw_torch_axis(op, "dim", 0);
    lw_torch_take_operand(op);
}

/* Bin i has the elements from edge i up to the next, and the last also those on its upper edge. */
static void convert_histogram(lw_torch_op *op) {
    lw_draft *draft = &op->draft;
    int64_t bins = lw_torch_int(op, "bins", 100);
    double least = lw_torch_real(op, "min", 0);
    double most = lw_torch_real(op, "max", 0);
    lw_draft_require(draft, bins > 0 && least < most);
    lw_descriptor marks = lw_descriptor_default(LW_KIND_ONE_HOT);
    marks.as.one_hot.depth = bins;
    marks.as.one_hot.wraps = false;
    marks.as.one_hot.dtype = op->result->dtype;
    lw_draft_begin_body(draft);
    const char *input = lw_step_reshape(draft, lw_torch_operand(op, LW_TORCH_SELF), LW_INTS(-1));
    const char *top = lw_torch_number(op, most);
    const char *is_top = lw_step_compare(draft, LW_RELATION_EQUAL, input, top);
    const char *place =
        lw_step_arithmetic(draft, LW_ARITHMETIC_SUBTRACT, input, lw_torch_number(op, least));
    place =
        lw_step_arithmetic(draft, LW_ARITHMETIC_MULTIPLY, place, lw_torch_number(op, (double)bins));
    place = lw_step_arithmetic(draft, LW_ARITHMETIC_FLOOR_DIVIDE, place,
                               lw_torch_number(op, most - least));
    place = lw_step_where(draft, is_top, lw_torch_number(op, (double)bins - 1), place);
    const char *marked =
        lw_step_layer(draft, marks, LW_NAMES(lw_step_cast(draft, place, LW_INT64)));
    lw_torch_end_body(op, lw_step_sum(draft, marked, 0, false));
}

static const lw_torch_converter rows[] = {
    {{"aten.sum", LW_KIND_REDUCE}, convert_reduction, LW_REDUCE_SUM},
    {{"aten.mean", LW_KIND_REDUCE}, convert_reduction, LW_REDUCE_MEAN},
    {{"aten.amax", LW_KIND_REDUCE}, convert_reduction, LW_REDUCE_MAX},
    {{"aten.amin", LW_KIND_REDUCE}, convert_reduction, LW_REDUCE_MIN},
    {{"aten.prod", LW_KIND_REDUCE}, convert_reduction, LW_REDUCE_PRODUCT},
    {{"aten.logsumexp", LW_KIND_REDUCE}, convert_reduction, LW_REDUCE_LOG_SUM_EXP},
    {{"aten.any", LW_KIND_REDUCE}, convert_quantifier, LW_REDUCE_ANY},
    {{"aten.all", LW_KIND_REDUCE}, convert_quantifier, LW_REDUCE_ALL},
    {{"aten.norm", LW_KIND_REDUCE}, convert_norm, 0},
    {{"aten.linalg_vector_norm", LW_KIND_REDUCE}, convert_norm, 0},
    {{"aten.linalg_norm", LW_KIND_REDUCE}, convert_norm_of_vectors, 0},
    {{"aten.var", LW_KIND_CALL}, convert_variance, false},
    {{"aten.var_mean", LW_KIND_CALL}, convert_variance, false},
    {{"aten.std", LW_KIND_CALL}, convert_variance, true},
    {{"aten.std_mean", LW_KIND_CALL}, convert_variance, true},
    {{"aten.argmax", LW_KIND_ARG_REDUCE}, convert_search, LW_EXTREME_MAX},
    {{"aten.max", LW_KIND_REDUCE}, convert_extreme, LW_EXTREME_MAX},
    {{"aten.argmin", LW_KIND_ARG_REDUCE}, convert_search, LW_EXTREME_MIN},
    {{"aten.min", LW_KIND_REDUCE}, convert_extreme, LW_EXTREME_MIN},
    {{"aten.histc", LW_KIND_CALL}, convert_histogram, 0},
    {{"aten.topk", LW_KIND_TOP_K}, convert_top_k, 0},
    {{"aten.sort", LW_KIND_TOP_K}, convert_sort, 0},
    {{"aten.argsort", LW_KIND_TOP_K}, convert_sort, 0},
    {{"aten.cumsum", LW_KIND_CUMULATIVE}, convert_running_total, LW_REDUCE_SUM},
    {{"aten.cumprod", LW_KIND_CUMULATIVE}, convert_running_total, LW_REDUCE_PRODUCT},
    {{"aten.logcumsumexp", LW_KIND_CUMULATIVE}, convert_running_total, LW_REDUCE_LOG_SUM_EXP},
};

const lw_operator_table lw_torch_reductions = LW_OPERATOR_TABLE(rows);

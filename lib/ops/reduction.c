/* Reductions to a value, and to an index. */
#include "ops/support/rule.h"
#include "ops/support/view.h"

static lw_shape reduced_shape(const lw_shape *input, unsigned axes, bool keep_dims) {
    lw_shape result = {0};
    for (int axis = 0; axis < input->rank; axis++) {
        bool reduced = lw_has_bit(axes, axis);
        result.dims[result.rank] = reduced ? 1 : input->dims[axis];
        result.rank += keep_dims || !reduced;
    }
    return result;
}

static lw_status infer_reduce(lw_call *call) {
    lw_reduce_descriptor *reduce = &call->descriptor.as.reduce;
    const lw_shape *input = &call->inputs[0]->shape;
    lw_array *output = &call->outputs[0];
    output->dtype = call->inputs[0]->dtype;
    if (reduce->operation == LW_REDUCE_ANY || reduce->operation == LW_REDUCE_ALL) {
        LW_TRY(lw_require_bool(call, "input", call->inputs[0]));
    }
    if (input->rank < 0) {
        return LW_OK;
    }
    if (call->descriptor.runtime_fields != 0) {
        return reduce->keep_dims ? lw_set_rank(call, &output->shape, (size_t)input->rank) : LW_OK;
    }
    if (reduce->axes.count == 0 && !reduce->allow_no_axes) {
        LW_TRY(lw_list_axes(call, (1U << input->rank) - 1, &reduce->axes));
    }
    unsigned axes = 0;
    LW_TRY(lw_resolve_axis_set(call, "axes", &reduce->axes, input->rank, &axes));
    reduce->allow_no_axes = reduce->allow_no_axes && axes == 0;
    output->shape = reduced_shape(input, axes, reduce->keep_dims);
    return LW_OK;
}

static double sum_of(const double *values, size_t count, bool squares, bool magnitudes) {
    double sum = 0;
    for (size_t i = 0; i < count; i++) {
        double term = magnitudes ? fabs(values[i]) : values[i];
        sum += squares ? term * term : term;
    }
    return sum;
}

static double extreme_of(const double *values, size_t count, bool largest) {
    double best = largest ? -INFINITY : INFINITY;
    for (size_t i = 0; i < count; i++) {
        best = largest ? lw_max(best, values[i]) : lw_min(best, values[i]);
    }
    return best;
}

static double product_of(const double *values, size_t count) {
    double product = 1;
    for (size_t i = 0; i < count; i++) {
        product *= values[i];
    }
    return product;
}

static double log_sum_exp(const double *values, size_t count) {
    double largest = extreme_of(values, count, true);
    double sum = 0;
    for (size_t i = 0; i < count; i++) {
        sum += exp(values[i] - largest);
    }
    return isfinite(largest) ? largest + log(sum) : largest;
}

static double reduce_floats(lw_reduction operation, const double *values, size_t count) {
    switch (operation) {
    case LW_REDUCE_MEAN:
        return sum_of(values, count, false, false) / (double)count;
    case LW_REDUCE_MAX:
    case LW_REDUCE_MIN:
        return extreme_of(values, count, operation == LW_REDUCE_MAX);
    case LW_REDUCE_PRODUCT:
        return product_of(values, count);
    case LW_REDUCE_L2:
        return sqrt(sum_of(values, count, true, false));
    case LW_REDUCE_LOG_SUM:
        return log(sum_of(values, count, false, false));
    case LW_REDUCE_LOG_SUM_EXP:
        return log_sum_exp(values, count);
    default:
        return sum_of(values, count, operation == LW_REDUCE_SUM_SQUARE, operation == LW_REDUCE_L1);
    }
}

static int64_t extreme_integer(const int64_t *values, size_t count, bool largest, lw_dtype dtype) {
    const lw_dtype_info *type = lw_dtype_describe(dtype);
    int64_t storage = 0;
    lw_array limit = {.dtype = dtype, .data = &storage};
    lw_array_set(&limit, 0, largest ? type->lowest : type->highest);
    int64_t best = lw_array_get_int(&limit, 0);
    for (size_t i = 0; i < count; i++) {
        best = lw_int_less(best, values[i], dtype) == largest ? values[i] : best;
    }
    return best;
}

/* Sums and products wrap at 64 bits. A mean rounds towards zero. */
static int64_t reduce_integers(lw_reduction operation, const int64_t *values, size_t count,
                               lw_dtype dtype) {
    bool largest = operation == LW_REDUCE_MAX || operation == LW_REDUCE_ANY;
    if (largest || operation == LW_REDUCE_MIN || operation == LW_REDUCE_ALL) {
        return extreme_integer(values, count, largest, dtype);
    }
    uint64_t result = operation == LW_REDUCE_PRODUCT;
    for (size_t i = 0; i < count; i++) {
        uint64_t term = (uint64_t)values[i];
        term = operation == LW_REDUCE_L1 && lw_int_less(values[i], 0, dtype) ? 0 - term : term;
        term = operation == LW_REDUCE_SUM_SQUARE ? term * term : term;
        result = operation == LW_REDUCE_PRODUCT ? result * term : result + term;
    }
    if (operation == LW_REDUCE_MEAN && count > 0) {
        return dtype == LW_UINT64 ? (int64_t)(result / count) : (int64_t)result / (int64_t)count;
    }
    return (int64_t)result;
}

/* The input with the reduced axes last, so that each result comes from one row. */
static lw_status arrange_rows(lw_call *call, lw_ints axes, lw_array *rows) {
    const lw_array *input = call->inputs[0];
    int64_t order[LW_MAX_RANK] = {0};
    size_t kept = 0;
    size_t reduced = 0;
    for (int axis = 0; axis < input->shape.rank; axis++) {
        if (reduced < axes.count && axes.values[reduced] == axis) {
            order[(size_t)input->shape.rank - axes.count + reduced++] = axis;
        } else {
            order[kept++] = axis;
        }
    }
    return lw_arrange(call, input, input->dtype, order, rows);
}

static lw_status run_reduce(lw_call *call) {
    lw_reduction operation = call->descriptor.as.reduce.operation;
    lw_array *output = &call->outputs[0];
    lw_array rows;
    LW_TRY(arrange_rows(call, call->descriptor.as.reduce.axes, &rows));
    size_t total = lw_array_count(output);
    size_t length = lw_array_count(&rows) / total;
    bool exact = lw_dtype_is_integer(rows.dtype) && operation != LW_REDUCE_L2 &&
                 operation != LW_REDUCE_LOG_SUM && operation != LW_REDUCE_LOG_SUM_EXP;
    int64_t *integers = NULL;
    double *floats = NULL;
    LW_SCRATCH(call, integers, exact ? length : 0);
    LW_SCRATCH(call, floats, exact ? 0 : length);
    for (size_t i = 0; i < total; i++) {
        if (exact) {
            lw_array_read_ints(&rows, i * length, length, integers);
            lw_array_set_int(output, i, reduce_integers(operation, integers, length, rows.dtype));
        } else {
            lw_array_read(&rows, i * length, length, floats);
            lw_array_set(output, i, reduce_floats(operation, floats, length));
        }
    }
    return LW_OK;
}

const lw_op lw_op_reduce = {infer_reduce, run_reduce, LW_OP_FOLDS};

static lw_status infer_arg_reduce(lw_call *call) {
    lw_arg_reduce_descriptor *reduce = &call->descriptor.as.arg_reduce;
    const lw_shape *input = &call->inputs[0]->shape;
    call->outputs[0].dtype = reduce->dtype;
    LW_TRY(lw_require_integer(call, "dtype", &call->outputs[0]));
    if (input->rank < 0 || call->descriptor.runtime_fields != 0) {
        return LW_OK;
    }
    LW_TRY(lw_resolve_axis(call, "axis", &reduce->axis, input->rank));
    call->outputs[0].shape = reduced_shape(input, 1U << reduce->axis, reduce->keep_dims);
    if (input->dims[reduce->axis] == 0 && lw_shape_count(&call->outputs[0].shape) > 0) {
        return LW_REJECT(call, "axis %" PRId64 " is empty", reduce->axis);
    }
    return LW_OK;
}

/* Whether the element at flat index `a` is more extreme than that at `b`. */
static bool beats(const lw_array *array, lw_extreme extreme, size_t a, size_t b) {
    size_t low = extreme == LW_EXTREME_MAX ? b : a;
    size_t high = extreme == LW_EXTREME_MAX ? a : b;
    if (lw_dtype_is_integer(array->dtype)) {
        return lw_int_less(lw_array_get_int(array, low), lw_array_get_int(array, high),
                           array->dtype);
    }
    return lw_array_get(array, low) < lw_array_get(array, high) ||
           (isnan(lw_array_get(array, a)) && !isnan(lw_array_get(array, b)));
}

static lw_status run_arg_reduce(lw_call *call) {
    const lw_arg_reduce_descriptor *reduce = &call->descriptor.as.arg_reduce;
    const lw_array *input = call->inputs[0];
    lw_around around = lw_around_axes(&input->shape, reduce->axis, reduce->axis + 1);
    for (size_t line = 0; line < around.outer * around.inner; line++) {
        size_t start = (size_t)lw_around_line(around, line).start;
        size_t best = 0;
        for (size_t i = 1; i < around.size; i++) {
            size_t next = start + i * around.inner;
            size_t held = start + best * around.inner;
            bool wins = reduce->last ? !beats(input, reduce->extreme, held, next)
                                     : beats(input, reduce->extreme, next, held);
            best = wins ? i : best;
        }
        lw_array_set_int(&call->outputs[0], line, (int64_t)best);
    }
    return LW_OK;
}

const lw_op lw_op_arg_reduce = {infer_arg_reduce, run_arg_reduce, LW_OP_FOLDS};

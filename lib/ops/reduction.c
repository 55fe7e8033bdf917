/* Reductions to a value, and to an index. */
#include "ops/rounding/sum.h"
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

/* One result while its elements are taken in, a few at a time. */
typedef struct tally {
    lw_reduction operation;
    lw_dtype dtype;
    bool exact; /* It is kept in `integer`, and otherwise in `real`. */
    size_t count;
    int64_t integer;
    double real;
    lw_sum sum;     /* In place of `real`, for the operations that add floats. */
    double weights; /* For log_sum_exp, whose `real` is the largest: the sum of exp(x - real). */
} tally;

static bool takes_largest(lw_reduction operation) {
    return operation == LW_REDUCE_MAX || operation == LW_REDUCE_ANY ||
           operation == LW_REDUCE_LOG_SUM_EXP;
}

static bool takes_least(lw_reduction operation) {
    return operation == LW_REDUCE_MIN || operation == LW_REDUCE_ALL;
}

static tally empty_tally(const lw_engine *engine, lw_reduction operation, lw_dtype dtype) {
    tally self = {
        .operation = operation,
        .dtype = dtype,
        .exact = lw_dtype_is_integer(dtype) && operation != LW_REDUCE_L2 &&
                 operation != LW_REDUCE_LOG_SUM && operation != LW_REDUCE_LOG_SUM_EXP,
        .integer = operation == LW_REDUCE_PRODUCT,
        .real = operation == LW_REDUCE_PRODUCT,
        .sum = lw_sum_begin(engine),
    };
    if (takes_largest(operation) || takes_least(operation)) {
        const lw_dtype_info *type = lw_dtype_describe(dtype);
        lw_array limit = {.dtype = dtype, .data = &(int64_t){0}};
        lw_array_set(&limit, 0, takes_largest(operation) ? type->lowest : type->highest);
        self.integer = lw_array_get_int(&limit, 0);
        self.real = takes_largest(operation) ? -INFINITY : INFINITY;
    }
    return self;
}

static double combine_floats(tally *self, const double *values, size_t count) {
    lw_reduction operation = self->operation;
    double result = self->real;
    if (takes_largest(operation) || takes_least(operation)) {
        bool largest = takes_largest(operation);
        for (size_t i = 0; i < count; i++) {
            result = largest ? lw_max(result, values[i]) : lw_min(result, values[i]);
        }
    } else if (operation == LW_REDUCE_PRODUCT) {
        for (size_t i = 0; i < count; i++) {
            result *= values[i];
        }
    } else {
        bool squares = operation == LW_REDUCE_SUM_SQUARE || operation == LW_REDUCE_L2;
        lw_sum sum = self->sum;
        for (size_t i = 0; i < count; i++) {
            double term = operation == LW_REDUCE_L1 ? fabs(values[i]) : values[i];
            lw_sum_add(&sum, squares ? term * term : term);
        }
        self->sum = sum;
    }
    return result;
}

static void take_floats(tally *self, const double *values, size_t count) {
    double earlier = self->real;
    self->real = combine_floats(self, values, count);
    if (self->operation == LW_REDUCE_LOG_SUM_EXP && isfinite(self->real)) {
        self->weights *= exp(earlier - self->real);
        for (size_t i = 0; i < count; i++) {
            self->weights += exp(values[i] - self->real);
        }
    }
}

/* Sums and products wrap at 64 bits. */
static void take_integers(tally *self, const int64_t *values, size_t count) {
    lw_reduction operation = self->operation;
    bool largest = takes_largest(operation);
    if (largest || takes_least(operation)) {
        int64_t best = self->integer;
        for (size_t i = 0; i < count; i++) {
            best = lw_int_less(best, values[i], self->dtype) == largest ? values[i] : best;
        }
        self->integer = best;
        return;
    }
    uint64_t result = (uint64_t)self->integer;
    for (size_t i = 0; i < count; i++) {
        uint64_t term = (uint64_t)values[i];
        term =
            operation == LW_REDUCE_L1 && lw_int_less(values[i], 0, self->dtype) ? 0 - term : term;
        term = operation == LW_REDUCE_SUM_SQUARE ? term * term : term;
        result = operation == LW_REDUCE_PRODUCT ? result * term : result + term;
    }
    self->integer = (int64_t)result;
}

/* The input's elements in the order of the results, read a run at a time. */
typedef struct supply {
    const lw_array *input;
    lw_runs runs;
    size_t taken; /* Of the run in hand. */
    int64_t integers[LW_BLOCK];
    double floats[LW_BLOCK];
} supply;

static void take(tally *self, supply *from, size_t wanted) {
    while (self->count < wanted) {
        if (from->taken == from->runs.count && lw_runs_next(&from->runs)) {
            from->taken = 0;
            if (self->exact) {
                lw_line_read_ints(from->input, lw_runs_line(&from->runs, 0), from->integers);
            } else {
                lw_line_read(from->input, lw_runs_line(&from->runs, 0), from->floats);
            }
        }
        size_t count = lw_smaller(from->runs.count - from->taken, wanted - self->count);
        if (self->exact) {
            take_integers(self, from->integers + from->taken, count);
        } else {
            take_floats(self, from->floats + from->taken, count);
        }
        from->taken += count;
        self->count += count;
    }
}

static double real_result(const tally *self) {
    switch (self->operation) {
    case LW_REDUCE_MEAN:
        return lw_sum_end(&self->sum) / (double)self->count;
    case LW_REDUCE_L2:
        return sqrt(fabs(lw_sum_end(&self->sum)));
    case LW_REDUCE_LOG_SUM:
        return log(lw_sum_end(&self->sum));
    case LW_REDUCE_LOG_SUM_EXP:
        return isfinite(self->real) ? self->real + log(self->weights) : self->real;
    case LW_REDUCE_SUM:
    case LW_REDUCE_SUM_SQUARE:
    case LW_REDUCE_L1:
        return lw_sum_end(&self->sum);
    default:
        return self->real;
    }
}

/* A mean rounds towards zero. */
static int64_t integer_result(const tally *self) {
    if (self->operation != LW_REDUCE_MEAN || self->count == 0) {
        return self->integer;
    }
    return self->dtype == LW_UINT64 ? (int64_t)((uint64_t)self->integer / self->count)
                                    : self->integer / (int64_t)self->count;
}

static void store_result(const tally *self, lw_array *output, size_t index) {
    if (self->exact) {
        lw_array_set_int(output, index, integer_result(self));
    } else {
        lw_array_set(output, index, real_result(self));
    }
}

/* The input with the sorted `axes` last, so that the elements of each result are consecutive. */
static lw_view view_by_result(const lw_shape *input, lw_ints axes, lw_shape *shape) {
    int64_t order[LW_MAX_RANK] = {0};
    size_t kept = 0;
    size_t reduced = 0;
    for (int axis = 0; axis < input->rank; axis++) {
        if (reduced < axes.count && axes.values[reduced] == axis) {
            order[(size_t)input->rank - axes.count + reduced++] = axis;
        } else {
            order[kept++] = axis;
        }
    }
    return lw_view_permuted(input, order, shape);
}

static lw_status run_reduce(lw_call *call) {
    const lw_reduce_descriptor *reduce = &call->descriptor.as.reduce;
    const lw_array *input = call->inputs[0];
    lw_array *output = &call->outputs[0];
    size_t total = lw_array_count(output);
    size_t length = lw_array_count(input) / total;
    const tally empty = empty_tally(call->engine, reduce->operation, input->dtype);
    lw_shape shape;
    lw_view view = view_by_result(&input->shape, reduce->axes, &shape);
    supply elements = {.input = input, .runs = lw_runs_open(&shape, &view, 1)};
    for (size_t i = 0; i < total; i++) {
        tally self = empty;
        take(&self, &elements, length);
        store_result(&self, output, i);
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

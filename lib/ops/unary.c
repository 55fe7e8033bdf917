/* Mathematical functions of one element. */
#include "ops/support/rule.h"
#include "ops/support/view.h"

static double negate(double x) {
    return -x;
}

static double sign(double x) {
    return x == 0 || isnan(x) ? x : copysign(1, x);
}

static double reciprocal(double x) {
    return 1 / x;
}

static double inverse_root(double x) {
    return 1 / sqrt(x);
}

static double square(double x) {
    return x * x;
}

static int64_t square_integer(int64_t x, lw_dtype dtype) {
    (void)dtype;
    return (int64_t)((uint64_t)x * (uint64_t)x);
}

static double is_nan(double x) {
    return isnan(x) != 0;
}

static double is_inf(double x) {
    return isinf(x) != 0;
}

static double is_positive_inf(double x) {
    return x == INFINITY;
}

static double is_negative_inf(double x) {
    return x == -INFINITY;
}

static int64_t negate_integer(int64_t x, lw_dtype dtype) {
    (void)dtype;
    return (int64_t)(0 - (uint64_t)x);
}

static int64_t abs_integer(int64_t x, lw_dtype dtype) {
    return lw_int_less(x, 0, dtype) ? negate_integer(x, dtype) : x;
}

static int64_t sign_integer(int64_t x, lw_dtype dtype) {
    return lw_int_less(x, 0, dtype) ? -1 : x != 0;
}

static int64_t bit_not(int64_t x, lw_dtype dtype) {
    return dtype == LW_BOOL ? x == 0 : ~x;
}

static int64_t keep_integer(int64_t x, lw_dtype dtype) {
    (void)dtype;
    return x;
}

/* Integers go through `of_float` if they have no function of their own. */
static const struct function {
    double (*of_float)(double);
    int64_t (*of_integer)(int64_t, lw_dtype);
    bool gives_bool;
} functions[] = {
    [LW_UNARY_ABS] = {fabs, abs_integer, false},
    [LW_UNARY_NEGATE] = {negate, negate_integer, false},
    [LW_UNARY_SIGN] = {sign, sign_integer, false},
    [LW_UNARY_FLOOR] = {floor, keep_integer, false},
    [LW_UNARY_CEIL] = {ceil, keep_integer, false},
    [LW_UNARY_ROUND] = {nearbyint, keep_integer, false},
    [LW_UNARY_ROUND_AWAY] = {round, keep_integer, false},
    [LW_UNARY_RECIPROCAL] = {.of_float = reciprocal},
    [LW_UNARY_SQRT] = {.of_float = sqrt},
    [LW_UNARY_RSQRT] = {.of_float = inverse_root},
    [LW_UNARY_SQUARE] = {square, square_integer, false},
    [LW_UNARY_EXP] = {.of_float = exp},
    [LW_UNARY_LOG] = {.of_float = log},
    [LW_UNARY_EXPM1] = {.of_float = expm1},
    [LW_UNARY_LOG1P] = {.of_float = log1p},
    [LW_UNARY_ERF] = {.of_float = erf},
    [LW_UNARY_SIN] = {.of_float = sin},
    [LW_UNARY_COS] = {.of_float = cos},
    [LW_UNARY_TAN] = {.of_float = tan},
    [LW_UNARY_ASIN] = {.of_float = asin},
    [LW_UNARY_ACOS] = {.of_float = acos},
    [LW_UNARY_ATAN] = {.of_float = atan},
    [LW_UNARY_SINH] = {.of_float = sinh},
    [LW_UNARY_COSH] = {.of_float = cosh},
    [LW_UNARY_ASINH] = {.of_float = asinh},
    [LW_UNARY_ACOSH] = {.of_float = acosh},
    [LW_UNARY_ATANH] = {.of_float = atanh},
    [LW_UNARY_BIT_NOT] = {.of_integer = bit_not},
    [LW_UNARY_IS_NAN] = {is_nan, NULL, true},
    [LW_UNARY_IS_INF] = {is_inf, NULL, true},
    [LW_UNARY_IS_POSITIVE_INF] = {is_positive_inf, NULL, true},
    [LW_UNARY_IS_NEGATIVE_INF] = {is_negative_inf, NULL, true},
};

static lw_status infer_unary(lw_call *call) {
    const struct function *function = &functions[call->descriptor.as.unary.function];
    const lw_array *input = call->inputs[0];
    call->outputs[0] =
        (lw_array){function->gives_bool ? LW_BOOL : input->dtype, input->shape, NULL};
    return function->of_float == NULL ? lw_require_integer(call, "input", input) : LW_OK;
}

static void compute_unary(lw_call *call, const lw_runs *runs) {
    const struct function *function = &functions[call->descriptor.as.unary.function];
    const lw_array *input = call->inputs[0];
    if (lw_dtype_is_integer(input->dtype) && function->of_integer != NULL) {
        int64_t values[LW_BLOCK];
        lw_array_read_ints(input, runs->start, runs->count, values);
        for (size_t i = 0; i < runs->count; i++) {
            values[i] = function->of_integer(values[i], input->dtype);
        }
        lw_array_write_ints(&call->outputs[0], runs->start, runs->count, values);
    } else {
        double values[LW_BLOCK];
        lw_array_read(input, runs->start, runs->count, values);
        for (size_t i = 0; i < runs->count; i++) {
            values[i] = function->of_float(values[i]);
        }
        lw_array_write(&call->outputs[0], runs->start, runs->count, values);
    }
}

static lw_status run_unary(lw_call *call) {
    return lw_for_each_run(call, compute_unary);
}

const lw_op lw_op_unary = {infer_unary, run_unary, LW_OP_FOLDS};

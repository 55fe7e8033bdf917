/* Element-wise arithmetic on any number of broadcast inputs. */
#include "base/simd.h"
#include "ops/support/activate.h"
#include "ops/support/rule.h"
#include "ops/support/view.h"

static bool needs_integers(lw_arithmetic_operation operation) {
    return operation == LW_ARITHMETIC_SHIFT_LEFT || operation == LW_ARITHMETIC_SHIFT_RIGHT ||
           operation == LW_ARITHMETIC_BIT_AND || operation == LW_ARITHMETIC_BIT_OR ||
           operation == LW_ARITHMETIC_BIT_XOR;
}

static bool divides(lw_arithmetic_operation operation) {
    return operation == LW_ARITHMETIC_DIVIDE || operation == LW_ARITHMETIC_MOD ||
           operation == LW_ARITHMETIC_FMOD || operation == LW_ARITHMETIC_FLOOR_DIVIDE;
}

static lw_status infer_arithmetic(lw_call *call) {
    lw_arithmetic_operation operation = call->descriptor.as.arithmetic.operation;
    lw_array *output = &call->outputs[0];
    if (operation == LW_ARITHMETIC_POWER) {
        output->dtype = call->inputs[0]->dtype;
    } else {
        LW_TRY(lw_common_dtype(call, 0, &output->dtype));
    }
    if (needs_integers(operation)) {
        LW_TRY(lw_require_integer(call, "a", output));
    } else if (operation == LW_ARITHMETIC_MEAN || operation == LW_ARITHMETIC_ATAN2) {
        LW_TRY(lw_require_float(call, "a", output));
    }
    LW_TRY(lw_align_second_input(call, call->descriptor.as.arithmetic.broadcast_axis));
    return lw_broadcast_inputs(call);
}

static double floored_remainder(double a, double b) {
    double rest = fmod(a, b);
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

/* One case of the switch below: a loop that replaces each a by the formula. */
#define FORMULA(operation, formula)                                                                \
    case LW_ARITHMETIC_##operation:                                                                \
        for (size_t i = 0; i < count; i++) {                                                       \
            double a = results[i];                                                                 \
            double b = operands[i];                                                                \
            results[i] = (formula);                                                                \
        }                                                                                          \
        break

LW_VECTORISED
static void combine_floats(lw_arithmetic_operation operation, double *restrict results,
                           const double *restrict operands, size_t count) {
    switch (operation) {
    case LW_ARITHMETIC_MEAN:
        FORMULA(ADD, a + b);
        FORMULA(SUBTRACT, a - b);
        FORMULA(MULTIPLY, a * b);
        FORMULA(DIVIDE, a / b);
        FORMULA(POWER, b == 2 ? a * a : pow(a, b));
        FORMULA(MIN, lw_min(a, b));
        FORMULA(MAX, lw_max(a, b));
        FORMULA(MOD, floored_remainder(a, b));
        FORMULA(FMOD, fmod(a, b));
        FORMULA(FLOOR_DIVIDE, floor(a / b));
        FORMULA(SQUARED_DIFFERENCE, (a - b) * (a - b));
        FORMULA(ATAN2, atan2(a, b));
    default:
        break;
    }
}

static void compute_floats(lw_call *call, const lw_runs *runs) {
    lw_arithmetic_operation operation = call->descriptor.as.arithmetic.operation;
    double results[LW_BLOCK];
    double operands[LW_BLOCK];
    lw_line_read(call->inputs[0], lw_runs_line(runs, 0), results);
    for (size_t input = 1; input < call->input_count; input++) {
        lw_line_read(call->inputs[input], lw_runs_line(runs, input), operands);
        combine_floats(operation, results, operands, runs->count);
    }
    for (size_t i = 0; operation == LW_ARITHMETIC_MEAN && i < runs->count; i++) {
        results[i] /= (double)call->input_count;
    }
    lw_activate(&LW_FUSED_ACTIVATION(&call->descriptor.as.arithmetic), results, runs->count);
    lw_array_write(&call->outputs[0], runs->start, runs->count, results);
}

/* A negative exponent gives a fraction, which rounds to 0 unless the base is 1 or -1. */
static uint64_t integer_power(int64_t base, int64_t exponent) {
    if (exponent < 0 && base != 1 && base != -1) {
        return 0;
    }
    uint64_t result = 1;
    uint64_t square = (uint64_t)base;
    for (uint64_t bits = (uint64_t)exponent; bits != 0; bits >>= 1) {
        result *= (bits & 1) != 0 ? square : 1;
        square *= square;
    }
    return result;
}

/* `b` is not 0. */
static uint64_t divide_integers(lw_arithmetic_operation operation, int64_t a, int64_t b,
                                lw_dtype dtype) {
    bool quotient = operation == LW_ARITHMETIC_DIVIDE || operation == LW_ARITHMETIC_FLOOR_DIVIDE;
    if (dtype == LW_UINT64) {
        return quotient ? (uint64_t)a / (uint64_t)b : (uint64_t)a % (uint64_t)b;
    }
    if (b == -1) {
        return quotient ? 0 - (uint64_t)a : 0;
    }
    int64_t rest = a % b;
    bool floors = operation == LW_ARITHMETIC_MOD || operation == LW_ARITHMETIC_FLOOR_DIVIDE;
    if (floors && rest != 0 && (rest < 0) != (b < 0)) {
        return (uint64_t)(quotient ? a / b - 1 : rest + b);
    }
    return (uint64_t)(quotient ? a / b : rest);
}

static uint64_t shift_right(uint64_t bits, uint64_t distance, bool negative) {
    uint64_t sign = negative ? UINT64_MAX : 0;
    return distance < 64 ? ((bits ^ sign) >> distance) ^ sign : sign;
}

/* Unsigned arithmetic wraps, and gives the right bits for signed values too. */
static uint64_t combine_integers(lw_arithmetic_operation operation, int64_t a, int64_t b,
                                 lw_dtype dtype) {
    uint64_t x = (uint64_t)a;
    uint64_t y = (uint64_t)b;
    switch (operation) {
    case LW_ARITHMETIC_ADD:
        return x + y;
    case LW_ARITHMETIC_SUBTRACT:
        return x - y;
    case LW_ARITHMETIC_MULTIPLY:
        return x * y;
    case LW_ARITHMETIC_SQUARED_DIFFERENCE:
        return (x - y) * (x - y);
    case LW_ARITHMETIC_POWER:
        return integer_power(a, b);
    case LW_ARITHMETIC_MIN:
        return lw_int_less(a, b, dtype) ? x : y;
    case LW_ARITHMETIC_MAX:
        return lw_int_less(a, b, dtype) ? y : x;
    case LW_ARITHMETIC_SHIFT_LEFT:
        return y < 64 ? x << y : 0;
    case LW_ARITHMETIC_SHIFT_RIGHT:
        return shift_right(x, y, lw_int_less(a, 0, dtype));
    case LW_ARITHMETIC_BIT_AND:
        return x & y;
    case LW_ARITHMETIC_BIT_OR:
        return x | y;
    case LW_ARITHMETIC_BIT_XOR:
        return x ^ y;
    default:
        return b != 0 ? divide_integers(operation, a, b, dtype) : 0;
    }
}

/* An open dimension keeps its name only if the other operand leaves it as it is. */
static int64_t combine_symbols(lw_arithmetic_operation operation, int64_t a, int64_t b) {
    bool adds = operation == LW_ARITHMETIC_ADD;
    bool multiplies = operation == LW_ARITHMETIC_MULTIPLY;
    if ((b == 0 && (adds || operation == LW_ARITHMETIC_SUBTRACT)) ||
        (b == 1 && (multiplies || operation == LW_ARITHMETIC_DIVIDE))) {
        return a;
    }
    return (a == 0 && adds) || (a == 1 && multiplies) ? b : lw_dim_to_element(LW_DIM_UNKNOWN);
}

/* A result that the activation leaves alone keeps all of its 64 bits. */
static int64_t activate_integer(const lw_call *call, int64_t result) {
    if (lw_is_open(call, result)) {
        return lw_dim_to_element(LW_DIM_UNKNOWN);
    }
    double value = (double)result;
    lw_activate(&LW_FUSED_ACTIVATION(&call->descriptor.as.arithmetic), &value, 1);
    return value != (double)result && fabs(value) < 0x1p63 ? (int64_t)value : result;
}

static lw_status compute_integers(lw_call *call, const lw_runs *runs) {
    lw_arithmetic_operation operation = call->descriptor.as.arithmetic.operation;
    lw_array *output = &call->outputs[0];
    int64_t results[LW_BLOCK];
    int64_t operands[LW_BLOCK];
    lw_line_read_ints(call->inputs[0], lw_runs_line(runs, 0), results);
    for (size_t input = 1; input < call->input_count; input++) {
        lw_line_read_ints(call->inputs[input], lw_runs_line(runs, input), operands);
        for (size_t i = 0; i < runs->count; i++) {
            int64_t a = results[i];
            int64_t b = operands[i];
            if (b == 0 && divides(operation)) {
                return LW_REJECT(call, "element %zu is an integer divided by 0", runs->start + i);
            }
            results[i] = lw_is_open(call, a) || lw_is_open(call, b)
                             ? combine_symbols(operation, a, b)
                             : (int64_t)combine_integers(operation, a, b, output->dtype);
        }
    }
    bool activates = call->descriptor.as.arithmetic.activation != LW_ACTIVATION_NONE;
    for (size_t i = 0; activates && i < runs->count; i++) {
        results[i] = activate_integer(call, results[i]);
    }
    lw_array_write_ints(output, runs->start, runs->count, results);
    return LW_OK;
}

static lw_status run_arithmetic(lw_call *call) {
    bool integers = true;
    for (size_t i = 0; i < call->input_count; i++) {
        integers = integers && lw_dtype_is_integer(call->inputs[i]->dtype);
    }
    if (!integers) {
        return call->symbolic ? LW_REJECT(call, "an open dimension has no float value")
                              : lw_for_each_run(call, compute_floats);
    }
    lw_runs runs;
    LW_TRY(lw_runs_broadcast(call, &runs));
    while (lw_runs_next(&runs)) {
        LW_TRY(compute_integers(call, &runs));
    }
    return LW_OK;
}

const lw_op lw_op_arithmetic = {infer_arithmetic, run_arithmetic, LW_OP_FOLDS_SYMBOLS};

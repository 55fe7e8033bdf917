/* Arithmetic, comparisons, logic and casts. */
#include "writers.h"

#include <layerwalk/source.h>

#include <math.h>
#include <string.h>

/* Opset 28 defines remainders by an infinity, and shifts past a type's width. The steps that older
 * opsets need would lose those, so a file that may rely on them keeps that opset. */
static bool keeps_edge_cases(lw_scribe *self) {
    lw_need(self, lw_network_get_source(self->network)->opset >= 28 ? 28 : 0);
    return self->opset >= 28;
}

static const char *floor_divide(lw_scribe *self, const char *a, const char *b) {
    if (lw_dtype_is_float(self->now.dtype)) {
        return LW_NODE(self, "Floor", LW_NODE(self, "Div", a, b));
    }
    return LW_NODE(self, "Div", LW_NODE(self, "Sub", a, LW_NODE(self, "Mod", a, b)), b);
}

/* Left of the axis the arc tangent is half a turn off. At the origin it would be NaN. */
static const char *angle_of(lw_scribe *self, const char *y, const char *x) {
    const char *zero = lw_number(self, 0);
    const char *slope =
        LW_NODE(self, "Where", lw_equal(self, y, zero), zero, LW_NODE(self, "Div", y, x));
    const char *turn = LW_NODE(self, "Where", LW_NODE(self, "Less", y, zero),
                               lw_number(self, -M_PI), lw_number(self, M_PI));
    turn = LW_NODE(self, "Where", LW_NODE(self, "Less", x, zero), turn, zero);
    return LW_NODE(self, "Add", LW_NODE(self, "Atan", slope), turn);
}

/* Before opset 28, ONNX shifts only unsigned integers. */
static const char *shift_signed(lw_scribe *self, const char *a, const char *b, bool is_left) {
    lw_dtype dtype = self->now.dtype;
    const char *one = lw_typed_number(self, LW_UINT64, 1);
    const char *factor = LW_NODE(self, "BitShift", one, lw_cast(self, b, dtype, LW_UINT64));
    lw_set_string(self, "direction", "LEFT");
    factor = lw_cast(self, factor, LW_UINT64, LW_INT64);
    a = lw_cast(self, a, dtype, LW_INT64);
    return lw_cast(self, is_left ? LW_NODE(self, "Mul", a, factor) : floor_divide(self, a, factor),
                   LW_INT64, dtype);
}

static const char *combine(lw_scribe *self, lw_arithmetic_operation operation, const char *a,
                           const char *b) {
    const char *result = NULL;
    switch (operation) {
    case LW_ARITHMETIC_ADD:
    case LW_ARITHMETIC_MEAN:
        return LW_NODE(self, "Add", a, b);
    case LW_ARITHMETIC_SUBTRACT:
        return LW_NODE(self, "Sub", a, b);
    case LW_ARITHMETIC_MULTIPLY:
        return LW_NODE(self, "Mul", a, b);
    case LW_ARITHMETIC_DIVIDE:
        return LW_NODE(self, "Div", a, b);
    case LW_ARITHMETIC_POWER:
        return LW_NODE(self, "Pow", a, b);
    case LW_ARITHMETIC_MIN:
    case LW_ARITHMETIC_MAX:
        /* Opset 7 does not broadcast them. */
        lw_need(self, 8);
        return LW_NODE(self, operation == LW_ARITHMETIC_MIN ? "Min" : "Max", a, b);
    case LW_ARITHMETIC_MOD:
        if (lw_dtype_is_float(self->now.dtype) && !keeps_edge_cases(self)) {
            return LW_NODE(self, "Sub", a, LW_NODE(self, "Mul", floor_divide(self, a, b), b));
        }
        return LW_NODE(self, "Mod", a, b);
    case LW_ARITHMETIC_FLOOR_DIVIDE:
        return floor_divide(self, a, b);
    case LW_ARITHMETIC_SQUARED_DIFFERENCE:
        result = LW_NODE(self, "Sub", a, b);
        return LW_NODE(self, "Mul", result, result);
    case LW_ARITHMETIC_ATAN2:
        return angle_of(self, a, b);
    case LW_ARITHMETIC_FMOD:
        result = LW_NODE(self, "Mod", a, b);
        lw_set_int(self, "fmod", 1);
        return result;
    case LW_ARITHMETIC_SHIFT_LEFT:
    case LW_ARITHMETIC_SHIFT_RIGHT:
        if (lw_dtype_describe(self->now.dtype)->is_signed && !keeps_edge_cases(self)) {
            return shift_signed(self, a, b, operation == LW_ARITHMETIC_SHIFT_LEFT);
        }
        result = LW_NODE(self, "BitShift", a, b);
        lw_set_string(self, "direction", operation == LW_ARITHMETIC_SHIFT_LEFT ? "LEFT" : "RIGHT");
        return result;
    case LW_ARITHMETIC_BIT_AND:
        return LW_NODE(self, self->now.dtype == LW_BOOL ? "And" : "BitwiseAnd", a, b);
    case LW_ARITHMETIC_BIT_OR:
        return LW_NODE(self, self->now.dtype == LW_BOOL ? "Or" : "BitwiseOr", a, b);
    case LW_ARITHMETIC_BIT_XOR:
        return LW_NODE(self, self->now.dtype == LW_BOOL ? "Xor" : "BitwiseXor", a, b);
    }
    return a;
}

static void write_arithmetic(lw_scribe *self, const lw_descriptor *descriptor) {
    const lw_arithmetic_descriptor *arithmetic = &descriptor->as.arithmetic;
    size_t count = lw_layer_data_input_count(self->now.layer);
    const char *result = lw_input(self, 0);
    /* An integer base keeps a fractional exponent, and a float one an exact integer. */
    if (arithmetic->operation == LW_ARITHMETIC_POWER &&
        lw_input_dtype(self, 1) != self->now.dtype) {
        lw_need(self, 12);
        lw_give(self, 0,
                LW_FUSED(self, LW_NODE(self, "Pow", result, lw_input(self, 1)), arithmetic));
        return;
    }
    for (size_t i = 1; i < count; i++) {
        const char *operand =
            i == 1 ? lw_aligned_operand(self, arithmetic->broadcast_axis) : lw_operand(self, i);
        result = combine(self, arithmetic->operation, result, operand);
    }
    if (arithmetic->operation == LW_ARITHMETIC_MEAN) {
        result = LW_NODE(self, "Div", result, lw_number(self, (double)count));
    }
    lw_give(self, 0, LW_FUSED(self, result, arithmetic));
}

/* Adding a half first would round the number just below a half up. */
static const char *round_away(lw_scribe *self, const char *x) {
    const char *size = LW_NODE(self, "Abs", x);
    const char *whole = LW_NODE(self, "Floor", size);
    const char *is_low =
        LW_NODE(self, "Less", LW_NODE(self, "Sub", size, whole), lw_number(self, 0.5));
    return LW_NODE(self, "Mul", LW_NODE(self, "Sign", x),
                   LW_NODE(self, "Where", is_low, whole, lw_plus(self, whole, 1)));
}

/* These two keep the small results that exp(x) - 1 and log(1 + x) would lose. */
static const char *expm1_in_steps(lw_scribe *self, const char *x) {
    const char *half = LW_NODE(self, "Mul", x, lw_number(self, 0.5));
    return LW_NODE(self, "Mul", LW_NODE(self, "Tanh", half),
                   lw_plus(self, LW_NODE(self, "Exp", x), 1));
}

static const char *log1p_in_steps(lw_scribe *self, const char *x) {
    const char *is_small = LW_NODE(self, "Less", LW_NODE(self, "Abs", x), lw_number(self, 0.5));
    const char *half = LW_NODE(self, "Atanh", LW_NODE(self, "Div", x, lw_plus(self, x, 2)));
    return LW_NODE(self, "Where", is_small, LW_NODE(self, "Add", half, half),
                   LW_NODE(self, "Log", lw_plus(self, x, 1)));
}

static const char *apply_function(lw_scribe *self, lw_unary_function function, const char *x) {
    static const char *const types[] = {
        [LW_UNARY_ABS] = "Abs",
        [LW_UNARY_NEGATE] = "Neg",
        [LW_UNARY_SIGN] = "Sign",
        [LW_UNARY_FLOOR] = "Floor",
        [LW_UNARY_CEIL] = "Ceil",
        [LW_UNARY_ROUND] = "Round",
        [LW_UNARY_RECIPROCAL] = "Reciprocal",
        [LW_UNARY_SQRT] = "Sqrt",
        [LW_UNARY_EXP] = "Exp",
        [LW_UNARY_LOG] = "Log",
        [LW_UNARY_ERF] = "Erf",
        [LW_UNARY_SIN] = "Sin",
        [LW_UNARY_COS] = "Cos",
        [LW_UNARY_TAN] = "Tan",
        [LW_UNARY_ASIN] = "Asin",
        [LW_UNARY_ACOS] = "Acos",
        [LW_UNARY_ATAN] = "Atan",
        [LW_UNARY_SINH] = "Sinh",
        [LW_UNARY_COSH] = "Cosh",
        [LW_UNARY_ASINH] = "Asinh",
        [LW_UNARY_ACOSH] = "Acosh",
        [LW_UNARY_ATANH] = "Atanh",
        [LW_UNARY_BIT_NOT] = "BitwiseNot",
        [LW_UNARY_IS_NAN] = "IsNaN",
        [LW_UNARY_IS_INF] = "IsInf",
        [LW_UNARY_IS_POSITIVE_INF] = "IsInf",
        [LW_UNARY_IS_NEGATIVE_INF] = "IsInf",
    };
    bool rounds = function == LW_UNARY_FLOOR || function == LW_UNARY_CEIL ||
                  function == LW_UNARY_ROUND || function == LW_UNARY_ROUND_AWAY;
    if (rounds && lw_dtype_is_integer(self->now.dtype)) {
        return x;
    }
    if (function == LW_UNARY_BIT_NOT && self->now.dtype == LW_BOOL) {
        return LW_NODE(self, "Not", x);
    }
    if (function == LW_UNARY_ROUND_AWAY) {
        return round_away(self, x);
    }
    if (function == LW_UNARY_SQUARE) {
        return LW_NODE(self, "Mul", x, x);
    }
    if (function == LW_UNARY_EXPM1) {
        return self->opset >= 29 ? LW_NODE(self, "Expm1", x) : expm1_in_steps(self, x);
    }
    if (function == LW_UNARY_LOG1P) {
        return self->opset >= 29 ? LW_NODE(self, "Log1p", x) : log1p_in_steps(self, x);
    }
    if (function == LW_UNARY_RSQRT) {
        return LW_NODE(self, "Reciprocal", LW_NODE(self, "Sqrt", x));
    }
    if (function >= LW_COUNT(types) || types[function] == NULL) {
        return lw_refuse(self, "a function that ONNX lacks");
    }
    const char *result = LW_NODE(self, types[function], x);
    lw_set_new_int(self, 10, "detect_negative", function != LW_UNARY_IS_POSITIVE_INF, true);
    lw_set_new_int(self, 10, "detect_positive", function != LW_UNARY_IS_NEGATIVE_INF, true);
    bool is_half = lw_dtype_describe(self->now.dtype)->bits < 32;
    lw_need(self, is_half && strcmp(types[function], "IsInf") == 0 ? 20 : 0);
    return result;
}

static void write_unary(lw_scribe *self, const lw_descriptor *descriptor) {
    const lw_unary_descriptor *unary = &descriptor->as.unary;
    lw_give(self, 0, apply_function(self, unary->function, lw_input(self, 0)));
}

/* With NaN, "less or equal" is not the opposite of "greater". */
static const char *or_equal(lw_scribe *self, bool is_less, const char *a, const char *b) {
    if (self->opset >= 12) {
        return LW_NODE(self, is_less ? "LessOrEqual" : "GreaterOrEqual", a, b);
    }
    return LW_NODE(self, "Or", LW_NODE(self, is_less ? "Less" : "Greater", a, b),
                   lw_equal(self, a, b));
}

static void write_compare(lw_scribe *self, const lw_descriptor *descriptor) {
    const lw_compare_descriptor *compare = &descriptor->as.compare;
    const char *a = lw_input(self, 0);
    const char *b = lw_operand(self, 1);
    lw_relation relation = compare->relation;
    if (relation == LW_RELATION_EQUAL || relation == LW_RELATION_NOT_EQUAL) {
        const char *equal = lw_equal(self, a, b);
        lw_give(self, 0, relation == LW_RELATION_EQUAL ? equal : LW_NODE(self, "Not", equal));
    } else if (relation == LW_RELATION_LESS || relation == LW_RELATION_GREATER) {
        lw_give(self, 0, LW_NODE(self, relation == LW_RELATION_LESS ? "Less" : "Greater", a, b));
    } else {
        lw_give(self, 0, or_equal(self, relation == LW_RELATION_LESS_OR_EQUAL, a, b));
    }
}

static void write_logic(lw_scribe *self, const lw_descriptor *descriptor) {
    const lw_logic_descriptor *logic = &descriptor->as.logic;
    static const char *const types[] = {[LW_LOGIC_AND] = "And",
                                        [LW_LOGIC_OR] = "Or",
                                        [LW_LOGIC_XOR] = "Xor",
                                        [LW_LOGIC_NOT] = "Not"};
    lw_final_node(self, types[logic->operation], lw_inputs_from(self, 0));
}

static void write_where(lw_scribe *self, const lw_descriptor *descriptor) {
    (void)descriptor;
    const char *condition = lw_cast(self, lw_input(self, 0), lw_input_dtype(self, 0), LW_BOOL);
    lw_give(self, 0, LW_NODE(self, "Where", condition, lw_input(self, 1), lw_operand(self, 2)));
}

static void write_cast(lw_scribe *self, const lw_descriptor *descriptor) {
    const lw_cast_descriptor *cast = &descriptor->as.cast;
    static const char *const modes[] = {
        [LW_EXPONENT_UP] = "up", [LW_EXPONENT_DOWN] = "down", [LW_EXPONENT_NEAREST] = "nearest"};
    const lw_tensor *output = lw_layer_output(self->now.layer, 0);
    lw_dtype to = output != NULL ? lw_tensor_dtype(output) : cast->to;
    self->now.gives_codes = true;
    if (to == LW_DTYPE_UNKNOWN) {
        lw_refuse(self, "an unknown type");
    }
    lw_need(self, to == LW_STRING || self->now.dtype == LW_STRING ? 9 : 0);
    lw_give(self, 0, lw_cast(self, lw_stored_input(self, 0), LW_DTYPE_UNKNOWN, to));
    lw_set_new_int(self, 19, "saturate", cast->saturate, true);
    if (cast->rounding != LW_EXPONENT_UP) {
        lw_need(self, 24);
        lw_set_string(self, "round_mode", modes[cast->rounding]);
    }
}

static void write_bit_cast(lw_scribe *self, const lw_descriptor *descriptor) {
    const lw_bit_cast_descriptor *cast = &descriptor->as.bit_cast;
    self->now.gives_codes = true;
    lw_final_node(self, "BitCast", LW_NAMES(lw_stored_input(self, 0)));
    lw_set_int(self, "to", lw_dtype_to_onnx(cast->to));
}

const lw_writer_row lw_elementwise_writers[] = {
    {LW_KIND_ARITHMETIC, write_arithmetic}, {LW_KIND_UNARY, write_unary},
    {LW_KIND_COMPARE, write_compare},       {LW_KIND_LOGIC, write_logic},
    {LW_KIND_WHERE, write_where},           {LW_KIND_CAST, write_cast},
    {LW_KIND_BIT_CAST, write_bit_cast},     {0},
};

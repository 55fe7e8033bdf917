/* Arithmetic, comparisons, logic and casts. */
#include "formats/paddle/convert/tables.h"

/* Paddle widens the narrower of two types itself. */
static void promote(lw_paddle_op *op) {
    for (size_t i = 0; i < 2 && i < op->draft.layer_input_count; i++) {
        if (lw_paddle_name(op, i) != NULL && lw_paddle_operand(op, i)->dtype != op->result->dtype) {
            op->draft.layer_inputs[i] =
                lw_step_cast(&op->draft, lw_paddle_name(op, i), op->result->dtype);
        }
    }
}

static void convert_arithmetic(lw_paddle_op *op) {
    lw_arithmetic_descriptor *arithmetic = &op->draft.descriptor.as.arithmetic;
    arithmetic->operation = (lw_arithmetic_operation)op->variant;
    int64_t axis = lw_paddle_int(op, "axis", -1);
    int spare = lw_paddle_operand(op, 0)->shape.rank - lw_paddle_operand(op, 1)->shape.rank;
    if (axis >= 0 && spare > 0 && axis != spare) {
        arithmetic->broadcast_axis = axis;
    } else if (axis >= 0 && spare < 0 && axis != -spare) {
        lw_draft_decline(&op->draft);
        return;
    }
    if (lw_paddle_operand(op, 0)->dtype != lw_paddle_operand(op, 1)->dtype) {
        promote(op);
    }
}

static void become_arithmetic(lw_paddle_op *op, lw_arithmetic_operation operation, const char *b) {
    lw_paddle_become(op, LW_KIND_ARITHMETIC, LW_NAMES(lw_paddle_name(op, 0), b));
    op->draft.descriptor.as.arithmetic.operation = operation;
}

static void convert_sum(lw_paddle_op *op) {
    op->draft.descriptor.as.arithmetic.operation = LW_ARITHMETIC_ADD;
    if (op->operands[0].count == 1) {
        lw_paddle_become(op, LW_KIND_COPY, LW_NAMES(lw_paddle_name(op, 0)));
    }
}

static void convert_power(lw_paddle_op *op) {
    double exponent = lw_paddle_fixed(op, 1, "factor|y", 1);
    become_arithmetic(op, LW_ARITHMETIC_POWER,
                      lw_step_number(&op->draft, op->result->dtype, exponent));
}

static void convert_masked_fill(lw_paddle_op *op) {
    lw_paddle_become(op, LW_KIND_WHERE,
                     LW_NAMES(lw_paddle_name(op, 1), lw_paddle_name(op, 2), lw_paddle_name(op, 0)));
}

static void convert_increment(lw_paddle_op *op) {
    double step = lw_paddle_float(op, "step|value", 1);
    become_arithmetic(op, LW_ARITHMETIC_ADD, lw_step_number(&op->draft, op->result->dtype, step));
}

static void scale_in_steps(lw_paddle_op *op, lw_paddle_numbers scale, double bias, bool after) {
    lw_draft *draft = &op->draft;
    lw_dtype dtype = op->result->dtype;
    const char *x = lw_paddle_name(op, 0);
    lw_draft_begin_body(draft);
    const char *factor =
        scale.floats.count > 0
            ? lw_step_number(draft, dtype, scale.floats.values[0])
            : lw_step_cast(draft, lw_step_reshape(draft, lw_paddle_name(op, 1), (lw_ints){0}),
                           dtype);
    const char *offset = lw_step_number(draft, dtype, bias);
    x = after ? x : lw_step_arithmetic(draft, LW_ARITHMETIC_ADD, x, offset);
    x = lw_step_arithmetic(draft, LW_ARITHMETIC_MULTIPLY, x, factor);
    x = after ? lw_step_arithmetic(draft, LW_ARITHMETIC_ADD, x, offset) : x;
    lw_draft_end_body(draft, LW_NAMES(x));
}

static void convert_scale(lw_paddle_op *op) {
    lw_paddle_numbers given = lw_paddle_numbers_of(op, 1, "scale");
    double scale = given.floats.count > 0 ? given.floats.values[0] : 1;
    double bias = lw_paddle_float(op, "bias", 0);
    bool after = lw_paddle_int(op, "bias_after_scale", 1) != 0;
    lw_dtype dtype = op->result->dtype;
    if (given.known && scale == 1 && bias == 0) {
        lw_paddle_become(op, LW_KIND_COPY, LW_NAMES(lw_paddle_name(op, 0)));
    } else if (given.known && lw_dtype_is_float(dtype)) {
        op->draft.descriptor.as.activation =
            (lw_activation_descriptor){LW_ACTIVATION_AFFINE, scale, after ? bias : bias * scale};
    } else if (given.known && scale == 1) {
        become_arithmetic(op, LW_ARITHMETIC_ADD, lw_step_number(&op->draft, dtype, bias));
    } else if (given.known && bias == 0) {
        become_arithmetic(op, LW_ARITHMETIC_MULTIPLY, lw_step_number(&op->draft, dtype, scale));
    } else {
        scale_in_steps(op, given, bias, after);
    }
}

static void convert_unary(lw_paddle_op *op) {
    op->draft.descriptor.as.unary.function = (lw_unary_function)op->variant;
    if (lw_paddle_int(op, "decimals", 0) != 0) {
        lw_draft_decline(&op->draft);
    }
}

static void convert_compare(lw_paddle_op *op) {
    op->draft.descriptor.as.compare.relation = (lw_relation)op->variant;
    if (lw_paddle_int(op, "axis", -1) != -1) {
        lw_draft_decline(&op->draft);
    }
}

static void convert_logic(lw_paddle_op *op) {
    op->draft.descriptor.as.logic.operation = (lw_logic_operation)op->variant;
    promote(op);
}

static void convert_bitwise(lw_paddle_op *op) {
    static const lw_arithmetic_operation on_integers[] = {
        [LW_LOGIC_AND] = LW_ARITHMETIC_BIT_AND,
        [LW_LOGIC_OR] = LW_ARITHMETIC_BIT_OR,
        [LW_LOGIC_XOR] = LW_ARITHMETIC_BIT_XOR,
    };
    if (op->result->dtype == LW_BOOL) {
        convert_logic(op);
    } else if (op->variant == LW_LOGIC_NOT) {
        lw_paddle_become(op, LW_KIND_UNARY, LW_NAMES(lw_paddle_name(op, 0)));
        op->draft.descriptor.as.unary.function = LW_UNARY_BIT_NOT;
    } else {
        become_arithmetic(op, on_integers[op->variant], lw_paddle_name(op, 1));
    }
}

static void convert_cast(lw_paddle_op *op) {
    op->draft.descriptor.as.cast.to =
        op->is_json ? op->result->dtype : lw_paddle_dtype_of(lw_paddle_int(op, "out_dtype", -1));
}

#define ARITHMETIC(type, json_type, operation)                                                     \
    LW_PADDLE_ROWS(type, json_type, ARITHMETIC, convert_arithmetic, LW_ARITHMETIC_##operation,     \
                   "X Y", "Out")
#define UNARY(type, function)                                                                      \
    LW_PADDLE_ROWS(type, type, UNARY, convert_unary, LW_UNARY_##function, "X", "Out")
#define COMPARE(type, relation)                                                                    \
    LW_PADDLE_ROWS(type, type, COMPARE, convert_compare, LW_RELATION_##relation, "X Y", "Out")
#define LOGIC(type, convert, operation)                                                            \
    LW_PADDLE_ROWS(type, type, LOGIC, convert, LW_LOGIC_##operation, "X Y", "Out")

static const lw_paddle_converter rows[] = {
    ARITHMETIC("elementwise_add", "add", ADD),
    ARITHMETIC("elementwise_sub", "subtract", SUBTRACT),
    ARITHMETIC("elementwise_mul", "multiply", MULTIPLY),
    ARITHMETIC("elementwise_div", "divide", DIVIDE),
    ARITHMETIC("elementwise_pow", "elementwise_pow", POWER),
    ARITHMETIC("elementwise_min", "minimum", MIN),
    ARITHMETIC("elementwise_max", "maximum", MAX),
    ARITHMETIC("elementwise_mod", "remainder", MOD),
    ARITHMETIC("elementwise_floordiv", "floor_divide", FLOOR_DIVIDE),
    LW_PADDLE_ROWS("atan2", "atan2", ARITHMETIC, convert_arithmetic, LW_ARITHMETIC_ATAN2, "X1 X2",
                   "Out"),
    LW_PADDLE_ROWS("sum", "add_n", ARITHMETIC, convert_sum, 0, "X", "Out"),
    LW_PADDLE_ROWS("pow", "pow", ARITHMETIC, convert_power, 0, "X;FactorTensor", "Out"),
    LW_PADDLE_ROWS("increment", "increment_", ARITHMETIC, convert_increment, 0, "X", "Out"),
    LW_PADDLE_ROWS("scale", "scale", ACTIVATION, convert_scale, 0, "X;ScaleTensor", "Out"),
    UNARY("abs", ABS),
    UNARY("sign", SIGN),
    UNARY("floor", FLOOR),
    UNARY("ceil", CEIL),
    UNARY("round", ROUND),
    UNARY("reciprocal", RECIPROCAL),
    UNARY("sqrt", SQRT),
    UNARY("rsqrt", RSQRT),
    UNARY("square", SQUARE),
    UNARY("exp", EXP),
    UNARY("expm1", EXPM1),
    UNARY("log1p", LOG1P),
    UNARY("log", LOG),
    UNARY("erf", ERF),
    UNARY("sin", SIN),
    UNARY("cos", COS),
    UNARY("tan", TAN),
    UNARY("asin", ASIN),
    UNARY("acos", ACOS),
    UNARY("atan", ATAN),
    UNARY("sinh", SINH),
    UNARY("cosh", COSH),
    LW_PADDLE_ROWS("isnan_v2", "isnan", UNARY, convert_unary, LW_UNARY_IS_NAN, "X", "Out"),
    LW_PADDLE_ROWS("isinf_v2", "isinf", UNARY, convert_unary, LW_UNARY_IS_INF, "X", "Out"),
    COMPARE("equal", EQUAL),
    COMPARE("not_equal", NOT_EQUAL),
    COMPARE("less_than", LESS),
    COMPARE("less_equal", LESS_OR_EQUAL),
    COMPARE("greater_than", GREATER),
    COMPARE("greater_equal", GREATER_OR_EQUAL),
    LOGIC("logical_and", convert_logic, AND),
    LOGIC("logical_or", convert_logic, OR),
    LOGIC("logical_xor", convert_logic, XOR),
    LOGIC("logical_not", convert_logic, NOT),
    LOGIC("bitwise_and", convert_bitwise, AND),
    LOGIC("bitwise_or", convert_bitwise, OR),
    LOGIC("bitwise_xor", convert_bitwise, XOR),
    LOGIC("bitwise_not", convert_bitwise, NOT),
    LW_PADDLE_ROW("1.masked_fill", WHERE, convert_masked_fill, 0, "x mask value", "Out"),
    LW_PADDLE_ROWS("where", "where", WHERE, NULL, 0, "Condition X Y", "Out"),
    LW_PADDLE_ROWS("cast", "cast", CAST, convert_cast, 0, "X", "Out"),
};

const lw_operator_table lw_paddle_elementwise = LW_OPERATOR_TABLE(rows);

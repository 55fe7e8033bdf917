/* Element-wise operators. They also serve Python's arithmetic on sizes. */
#include "formats/pytorch/convert/tables.h"

#include <math.h>

static const char second[] = "other exponent b";

static lw_descriptor arithmetic_of(lw_arithmetic_operation operation) {
    lw_descriptor descriptor = lw_descriptor_default(LW_KIND_ARITHMETIC);
    descriptor.as.arithmetic.operation = operation;
    return descriptor;
}

static bool as_logic(lw_arithmetic_operation operation, lw_logic_operation *logic) {
    switch (operation) {
    case LW_ARITHMETIC_BIT_AND:
    case LW_ARITHMETIC_MULTIPLY:
    case LW_ARITHMETIC_MIN:
        *logic = LW_LOGIC_AND;
        return true;
    case LW_ARITHMETIC_BIT_OR:
    case LW_ARITHMETIC_ADD:
    case LW_ARITHMETIC_MAX:
        *logic = LW_LOGIC_OR;
        return true;
    default:
        *logic = LW_LOGIC_XOR;
        return operation == LW_ARITHMETIC_BIT_XOR;
    }
}

/* A Python number keeps its precision beside a tensor of 16 bits, which a weight would not. */
static bool scales_narrow_floats(lw_torch_op *op, lw_arithmetic_operation operation,
                                 lw_torch_item a, lw_torch_item b) {
    lw_dtype dtype = op->result->dtype;
    if ((dtype != LW_FLOAT16 && dtype != LW_BFLOAT16) || b.tensor != NULL ||
        (operation != LW_ARITHMETIC_MULTIPLY && operation != LW_ARITHMETIC_DIVIDE) ||
        lw_dtype_round(dtype, b.real) == b.real) {
        return false;
    }
    double factor = operation == LW_ARITHMETIC_MULTIPLY ? b.real : 1 / b.real;
    lw_torch_become(op, LW_STEP_FIELDS(ACTIVATION, activation, LW_ACTIVATION_AFFINE, factor, 0),
                    LW_NAMES(lw_torch_as(op, a, dtype)));
    return true;
}

static void combine(lw_torch_op *op, lw_arithmetic_operation operation, lw_torch_item a,
                    lw_torch_item b) {
    lw_dtype dtype = op->result->dtype;
    if (scales_narrow_floats(op, operation, a, b)) {
        return;
    }
    lw_descriptor descriptor = arithmetic_of(operation);
    if (dtype == LW_BOOL) {
        descriptor = lw_descriptor_default(LW_KIND_LOGIC);
        lw_draft_require(&op->draft, as_logic(operation, &descriptor.as.logic.operation));
    }
    bool keeps_exponent = operation == LW_ARITHMETIC_POWER && b.literal == LW_FLOAT64 &&
                          lw_dtype_describe(dtype)->bits < 32;
    const char *first = lw_torch_as(op, a, dtype);
    const char *other = lw_torch_as(op, b, keeps_exponent ? LW_FLOAT32 : dtype);
    lw_torch_become(op, descriptor, LW_NAMES(first, other));
}

void lw_torch_convert_arithmetic(lw_torch_op *op) {
    combine(op, (lw_arithmetic_operation)op->variant, lw_torch_item_of(op, LW_TORCH_SELF),
            lw_torch_item_of(op, second));
}

/* a + alpha * b, or a - alpha * b. */
static void add_scaled(lw_torch_op *op, lw_torch_item a, lw_torch_item b) {
    lw_draft *draft = &op->draft;
    lw_arithmetic_operation operation = (lw_arithmetic_operation)op->variant;
    lw_torch_item alpha = lw_torch_item_or(op, "alpha", 1);
    if (alpha.tensor == NULL && alpha.real == 1) {
        combine(op, operation, a, b);
        return;
    }
    lw_draft_require(draft, op->result->dtype != LW_BOOL);
    lw_draft_begin_body(draft);
    const char *first = lw_torch_as(op, a, op->result->dtype);
    const char *other = lw_torch_as(op, b, op->result->dtype);
    const char *factor = lw_torch_as(op, alpha, op->result->dtype);
    const char *scaled = lw_step_arithmetic(draft, LW_ARITHMETIC_MULTIPLY, other, factor);
    lw_torch_end_body(op, lw_step_arithmetic(draft, operation, first, scaled));
}

static void convert_sum(lw_torch_op *op) {
    add_scaled(op, lw_torch_item_of(op, LW_TORCH_SELF), lw_torch_item_of(op, second));
}

static void convert_reversed_difference(lw_torch_op *op) {
    add_scaled(op, lw_torch_item_of(op, second), lw_torch_item_of(op, LW_TORCH_SELF));
}

static const char *step_truncate(lw_torch_op *op, const char *input) {
    lw_draft *draft = &op->draft;
    const char *size = lw_step_unary(draft, LW_UNARY_ABS, input);
    const char *whole = lw_step_unary(draft, LW_UNARY_FLOOR, size);
    const char *sign = lw_step_unary(draft, LW_UNARY_SIGN, input);
    return lw_step_arithmetic(draft, LW_ARITHMETIC_MULTIPLY, whole, sign);
}

static void convert_division(lw_torch_op *op) {
    const char *mode = lw_torch_text(op, "rounding_mode", "none");
    lw_draft_require(&op->draft, lw_is_listed(mode, "none floor trunc"));
    op->variant = lw_is_listed(mode, "floor") ? LW_ARITHMETIC_FLOOR_DIVIDE : LW_ARITHMETIC_DIVIDE;
    lw_torch_convert_arithmetic(op);
    if (lw_is_listed(mode, "trunc") && lw_dtype_is_float(op->result->dtype)) {
        lw_torch_end_body(op, step_truncate(op, lw_step_wrap(&op->draft)));
    }
}

/* Bools, then integers, then floats. */
static int category_of(lw_dtype dtype) {
    return lw_dtype_is_float(dtype) ? 2 : dtype != LW_BOOL;
}

/* Python's numbers, then tensors without axes, then others. */
static int standing_of(lw_torch_item item) {
    bool is_number = item.value == NULL || item.value->type.is_number;
    return is_number ? 0 : 1 + (item.value->type.shape.rank > 0);
}

/* The type in which PyTorch compares two operands, or a wider one that gives the same answer. */
static lw_dtype promote(lw_torch_item a, lw_torch_item b) {
    lw_dtype first = lw_torch_item_dtype(a);
    lw_dtype other = lw_torch_item_dtype(b);
    if (category_of(first) < category_of(other)) {
        return promote(b, a);
    }
    if (category_of(first) > category_of(other)) {
        bool is_python_float = lw_dtype_is_float(first) && standing_of(a) == 0;
        return is_python_float && standing_of(b) > 0 ? LW_FLOAT32 : first;
    }
    if (first != other && standing_of(a) == standing_of(b)) {
        return lw_dtype_is_float(first) ? LW_FLOAT64 : LW_INT64;
    }
    return standing_of(a) > standing_of(b) ? first : other;
}

static void convert_comparison(lw_torch_op *op) {
    lw_torch_item a = lw_torch_item_of(op, LW_TORCH_SELF);
    lw_torch_item b = lw_torch_item_of(op, second);
    lw_dtype dtype = promote(a, b);
    const char *first = lw_torch_as(op, a, dtype);
    const char *other = lw_torch_as(op, b, dtype);
    lw_draft_require(&op->draft, op->result->dtype == LW_BOOL);
    lw_torch_become(op, LW_STEP_FIELDS(COMPARE, compare, (lw_relation)op->variant),
                    LW_NAMES(first, other));
}

static void convert_logic(lw_torch_op *op) {
    const char *first = lw_torch_operand(op, LW_TORCH_SELF);
    const char *other = lw_torch_optional(op, second);
    lw_draft_require(&op->draft, op->result->dtype == LW_BOOL);
    lw_torch_become(op, LW_STEP_FIELDS(LOGIC, logic, (lw_logic_operation)op->variant),
                    LW_NAMES(first, other));
}

static void convert_unary(lw_torch_op *op) {
    op->draft.descriptor.as.unary.function = (lw_unary_function)op->variant;
    lw_torch_take_operand(op);
}

static void convert_bitwise_not(lw_torch_op *op) {
    bool is_logic = op->result->dtype == LW_BOOL;
    op->variant = is_logic ? (int)LW_LOGIC_NOT : (int)LW_UNARY_BIT_NOT;
    (is_logic ? convert_logic : convert_unary)(op);
}

/* Python's math.floor and math.ceil give an integer. */
static void convert_rounding(lw_torch_op *op) {
    op->draft.descriptor.as.unary.function = (lw_unary_function)op->variant;
    lw_torch_take_tensor(op);
    lw_dtype given = lw_torch_item_dtype(lw_torch_item_of(op, LW_TORCH_SELF));
    if (!lw_dtype_is_float(given)) {
        op->draft.descriptor = lw_descriptor_default(LW_KIND_COPY);
    } else if (given != op->result->dtype) {
        lw_torch_end_body(op,
                          lw_step_cast(&op->draft, lw_step_wrap(&op->draft), op->result->dtype));
    }
}

static const char *as_floats(lw_torch_op *op) {
    lw_torch_item input = lw_torch_item_of(op, LW_TORCH_SELF);
    lw_dtype dtype = lw_torch_item_dtype(input);
    return lw_torch_as(op, input, lw_dtype_is_float(dtype) ? dtype : LW_FLOAT32);
}

static void convert_test(lw_torch_op *op) {
    op->draft.descriptor.as.unary.function = (lw_unary_function)op->variant;
    lw_draft_set_inputs(&op->draft, LW_NAMES(as_floats(op)));
}

static void convert_is_finite(lw_torch_op *op) {
    lw_draft *draft = &op->draft;
    lw_draft_begin_body(draft);
    const char *size = lw_step_unary(draft, LW_UNARY_ABS, as_floats(op));
    const char *infinity = lw_step_number(draft, LW_FLOAT32, INFINITY);
    lw_torch_end_body(op, lw_step_compare(draft, LW_RELATION_LESS, size, infinity));
}

static void convert_truncation(lw_torch_op *op) {
    lw_draft_require(&op->draft, lw_dtype_is_float(op->result->dtype));
    lw_draft_begin_body(&op->draft);
    lw_torch_end_body(op, step_truncate(op, lw_torch_operand(op, LW_TORCH_SELF)));
}

/* The variant is the base. */
static void convert_logarithm(lw_torch_op *op) {
    lw_draft *draft = &op->draft;
    lw_draft_begin_body(draft);
    const char *natural = lw_step_unary(draft, LW_UNARY_LOG, lw_torch_operand(op, LW_TORCH_SELF));
    lw_activation_descriptor scale = {LW_ACTIVATION_AFFINE, 1 / log(op->variant), 0};
    lw_torch_end_body(op, lw_step_activate(draft, natural, scale));
}

static void convert_power_of_two(lw_torch_op *op) {
    combine(op, LW_ARITHMETIC_POWER, lw_torch_whole(2), lw_torch_item_of(op, LW_TORCH_SELF));
}

static void convert_where(lw_torch_op *op) {
    const char *condition = lw_torch_as(op, lw_torch_item_of(op, LW_TORCH_SELF), LW_BOOL);
    const char *chosen = lw_torch_operand(op, "self");
    const char *other = lw_torch_operand(op, "other");
    lw_draft_set_inputs(&op->draft, LW_NAMES(condition, chosen, other));
}

static void convert_masked_fill(lw_torch_op *op) {
    const char *mask = lw_torch_as(op, lw_torch_item_of(op, "mask"), LW_BOOL);
    const char *filler = lw_torch_operand(op, "value");
    const char *input = lw_torch_operand(op, LW_TORCH_SELF);
    lw_draft_set_inputs(&op->draft, LW_NAMES(mask, filler, input));
}

static void convert_nan_to_number(lw_torch_op *op) {
    lw_draft *draft = &op->draft;
    const lw_dtype_info *range = lw_dtype_describe(op->result->dtype);
    const struct {
        lw_unary_function test;
        double replacement;
    } cases[] = {
        {LW_UNARY_IS_NAN, lw_torch_real(op, "nan", 0)},
        {LW_UNARY_IS_POSITIVE_INF, lw_torch_real(op, "posinf", range->highest)},
        {LW_UNARY_IS_NEGATIVE_INF, lw_torch_real(op, "neginf", range->lowest)},
    };
    lw_draft_require(draft, range->is_float);
    lw_draft_begin_body(draft);
    const char *input = lw_torch_operand(op, LW_TORCH_SELF);
    const char *result = input;
    for (size_t i = 0; i < LW_COUNT(cases); i++) {
        const char *applies = lw_step_unary(draft, cases[i].test, input);
        result = lw_step_where(draft, applies, lw_torch_number(op, cases[i].replacement), result);
    }
    lw_torch_end_body(op, result);
}

static void convert_interpolation(lw_torch_op *op) {
    lw_draft *draft = &op->draft;
    lw_draft_begin_body(draft);
    const char *start = lw_torch_operand(op, LW_TORCH_SELF);
    const char *end = lw_torch_operand(op, "end");
    const char *weight = lw_torch_operand(op, "weight");
    const char *span = lw_step_arithmetic(draft, LW_ARITHMETIC_SUBTRACT, end, start);
    const char *part = lw_step_arithmetic(draft, LW_ARITHMETIC_MULTIPLY, weight, span);
    lw_torch_end_body(op, lw_step_arithmetic(draft, LW_ARITHMETIC_ADD, start, part));
}

/* self + value * (tensor1 * tensor2), or with their quotient. */
static void convert_added_term(lw_torch_op *op) {
    lw_draft *draft = &op->draft;
    lw_draft_begin_body(draft);
    const char *input = lw_torch_operand(op, LW_TORCH_SELF);
    const char *a = lw_torch_operand(op, "tensor1");
    const char *b = lw_torch_operand(op, "tensor2");
    const char *term = lw_step_arithmetic(draft, (lw_arithmetic_operation)op->variant, a, b);
    if (lw_torch_has(op, "value")) {
        term =
            lw_step_arithmetic(draft, LW_ARITHMETIC_MULTIPLY, term, lw_torch_operand(op, "value"));
    }
    lw_torch_end_body(op, lw_step_arithmetic(draft, LW_ARITHMETIC_ADD, input, term));
}

#define ARITHMETIC(type, operation)                                                                \
    { {type, LW_KIND_ARITHMETIC}, lw_torch_convert_arithmetic, LW_ARITHMETIC_##operation }
#define COMPARISON(type, relation)                                                                 \
    { {type, LW_KIND_COMPARE}, convert_comparison, LW_RELATION_##relation }
#define LOGIC(type, operation)                                                                     \
    { {type, LW_KIND_LOGIC}, convert_logic, LW_LOGIC_##operation }
#define UNARY(type, function)                                                                      \
    { {type, LW_KIND_UNARY}, convert_unary, LW_UNARY_##function }

static const lw_torch_converter rows[] = {
    {{"aten.add", LW_KIND_ARITHMETIC}, convert_sum, LW_ARITHMETIC_ADD},
    {{"aten.sub", LW_KIND_ARITHMETIC}, convert_sum, LW_ARITHMETIC_SUBTRACT},
    {{"aten.subtract", LW_KIND_ARITHMETIC}, convert_sum, LW_ARITHMETIC_SUBTRACT},
    {{"aten.rsub", LW_KIND_ARITHMETIC}, convert_reversed_difference, LW_ARITHMETIC_SUBTRACT},
    {{"aten.div", LW_KIND_ARITHMETIC}, convert_division, 0},
    {{"aten.divide", LW_KIND_ARITHMETIC}, convert_division, 0},
    {{"aten.exp2", LW_KIND_ARITHMETIC}, convert_power_of_two, 0},
    ARITHMETIC("aten.mul", MULTIPLY),
    ARITHMETIC("aten.multiply", MULTIPLY),
    ARITHMETIC("aten.true_divide", DIVIDE),
    ARITHMETIC("aten.floor_divide", FLOOR_DIVIDE),
    ARITHMETIC("aten.remainder", MOD),
    ARITHMETIC("aten.fmod", FMOD),
    ARITHMETIC("aten.pow", POWER),
    ARITHMETIC("aten.maximum", MAX),
    ARITHMETIC("aten.minimum", MIN),
    ARITHMETIC("aten.atan2", ATAN2),
    ARITHMETIC("aten.bitwise_and", BIT_AND),
    ARITHMETIC("aten.bitwise_or", BIT_OR),
    ARITHMETIC("aten.bitwise_xor", BIT_XOR),
    ARITHMETIC("aten.__and__", BIT_AND),
    ARITHMETIC("aten.__or__", BIT_OR),
    ARITHMETIC("aten.__xor__", BIT_XOR),
    ARITHMETIC("aten.__iand__", BIT_AND),
    ARITHMETIC("aten.__ior__", BIT_OR),
    ARITHMETIC("aten.__ixor__", BIT_XOR),
    ARITHMETIC("aten.bitwise_left_shift", SHIFT_LEFT),
    ARITHMETIC("aten.bitwise_right_shift", SHIFT_RIGHT),
    ARITHMETIC("aten.__lshift__", SHIFT_LEFT),
    ARITHMETIC("aten.__rshift__", SHIFT_RIGHT),
    ARITHMETIC("_operator.add", ADD),
    ARITHMETIC("_operator.sub", SUBTRACT),
    ARITHMETIC("_operator.mul", MULTIPLY),
    ARITHMETIC("_operator.truediv", DIVIDE),
    ARITHMETIC("_operator.floordiv", FLOOR_DIVIDE),
    ARITHMETIC("_operator.mod", MOD),
    ARITHMETIC("_operator.pow", POWER),
    ARITHMETIC("_operator.and_", BIT_AND),
    ARITHMETIC("_operator.or_", BIT_OR),
    ARITHMETIC("torch.sym_max", MAX),
    ARITHMETIC("torch.sym_min", MIN),
    COMPARISON("aten.eq", EQUAL),
    COMPARISON("aten.ne", NOT_EQUAL),
    COMPARISON("aten.lt", LESS),
    COMPARISON("aten.le", LESS_OR_EQUAL),
    COMPARISON("aten.gt", GREATER),
    COMPARISON("aten.ge", GREATER_OR_EQUAL),
    COMPARISON("aten.not_equal", NOT_EQUAL),
    COMPARISON("aten.less", LESS),
    COMPARISON("aten.less_equal", LESS_OR_EQUAL),
    COMPARISON("aten.greater", GREATER),
    COMPARISON("aten.greater_equal", GREATER_OR_EQUAL),
    COMPARISON("_operator.eq", EQUAL),
    COMPARISON("_operator.ne", NOT_EQUAL),
    COMPARISON("_operator.lt", LESS),
    COMPARISON("_operator.le", LESS_OR_EQUAL),
    COMPARISON("_operator.gt", GREATER),
    COMPARISON("_operator.ge", GREATER_OR_EQUAL),
    LOGIC("aten.logical_and", AND),
    LOGIC("aten.logical_or", OR),
    LOGIC("aten.logical_xor", XOR),
    LOGIC("aten.logical_not", NOT),
    LOGIC("torch.sym_not", NOT),
    UNARY("aten.abs", ABS),
    UNARY("aten.sign", SIGN),
    UNARY("aten.reciprocal", RECIPROCAL),
    UNARY("aten.sqrt", SQRT),
    UNARY("aten.rsqrt", RSQRT),
    UNARY("aten.square", SQUARE),
    UNARY("aten.exp", EXP),
    UNARY("aten.expm1", EXPM1),
    UNARY("aten.log", LOG),
    UNARY("aten.log1p", LOG1P),
    UNARY("aten.erf", ERF),
    UNARY("aten.sin", SIN),
    UNARY("aten.cos", COS),
    UNARY("aten.tan", TAN),
    UNARY("aten.asin", ASIN),
    UNARY("aten.acos", ACOS),
    UNARY("aten.atan", ATAN),
    UNARY("aten.sinh", SINH),
    UNARY("aten.cosh", COSH),
    UNARY("aten.asinh", ASINH),
    UNARY("aten.acosh", ACOSH),
    UNARY("aten.atanh", ATANH),
    UNARY("aten.neg", NEGATE),
    UNARY("_operator.neg", NEGATE),
    UNARY("torch._sym_sqrt", SQRT),
    {{"aten.bitwise_not", LW_KIND_UNARY}, convert_bitwise_not, 0},
    {{"aten.floor", LW_KIND_UNARY}, convert_rounding, LW_UNARY_FLOOR},
    {{"aten.ceil", LW_KIND_UNARY}, convert_rounding, LW_UNARY_CEIL},
    {{"aten.round", LW_KIND_UNARY}, convert_rounding, LW_UNARY_ROUND},
    {{"math.floor", LW_KIND_CALL}, convert_rounding, LW_UNARY_FLOOR},
    {{"math.ceil", LW_KIND_CALL}, convert_rounding, LW_UNARY_CEIL},
    {{"aten.isnan", LW_KIND_UNARY}, convert_test, LW_UNARY_IS_NAN},
    {{"aten.isinf", LW_KIND_UNARY}, convert_test, LW_UNARY_IS_INF},
    {{"aten.isposinf", LW_KIND_UNARY}, convert_test, LW_UNARY_IS_POSITIVE_INF},
    {{"aten.isneginf", LW_KIND_UNARY}, convert_test, LW_UNARY_IS_NEGATIVE_INF},
    {{"aten.isfinite", LW_KIND_CALL}, convert_is_finite, 0},
    {{"aten.trunc", LW_KIND_CALL}, convert_truncation, 0},
    {{"aten.log2", LW_KIND_CALL}, convert_logarithm, 2},
    {{"aten.log10", LW_KIND_CALL}, convert_logarithm, 10},
    {{"aten.where", LW_KIND_WHERE}, convert_where, 0},
    {{"aten.masked_fill", LW_KIND_WHERE}, convert_masked_fill, 0},
    {{"aten.nan_to_num", LW_KIND_CALL}, convert_nan_to_number, 0},
    {{"aten.lerp", LW_KIND_CALL}, convert_interpolation, 0},
    {{"aten.addcmul", LW_KIND_CALL}, convert_added_term, LW_ARITHMETIC_MULTIPLY},
    {{"aten.addcdiv", LW_KIND_CALL}, convert_added_term, LW_ARITHMETIC_DIVIDE},
};

const lw_operator_table lw_torch_elementwise = LW_OPERATOR_TABLE(rows);

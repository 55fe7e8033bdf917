/* ONNX's element-wise operators. */
#include "formats/onnx/convert/tables.h"

static void convert_arithmetic(lw_onnx_node *node, int operation) {
    node->draft.descriptor.as.arithmetic.operation = (lw_arithmetic_operation)operation;
    if (node->opset < 7) {
        lw_onnx_ignore(node, "broadcast");
        node->draft.descriptor.as.arithmetic.broadcast_axis = lw_onnx_int(node, "axis", -1);
    }
}

static void convert_mod(lw_onnx_node *node, int variant) {
    (void)variant;
    bool truncates = lw_onnx_int(node, "fmod", 0) != 0;
    convert_arithmetic(node, truncates ? LW_ARITHMETIC_FMOD : LW_ARITHMETIC_MOD);
}

static void convert_bit_shift(lw_onnx_node *node, int variant) {
    (void)variant;
    static const lw_onnx_word directions[] = {
        {"LEFT", LW_ARITHMETIC_SHIFT_LEFT}, {"RIGHT", LW_ARITHMETIC_SHIFT_RIGHT}, {0}};
    if (!lw_onnx_has(node, "direction")) {
        lw_draft_decline(&node->draft);
    }
    convert_arithmetic(node, lw_onnx_choice(node, "direction", directions, directions[0].value));
}

static void convert_unary(lw_onnx_node *node, int function) {
    node->draft.descriptor.as.unary.function = (lw_unary_function)function;
}

static void convert_is_inf(lw_onnx_node *node, int variant) {
    (void)variant;
    bool negative = lw_onnx_int(node, "detect_negative", 1) != 0;
    bool positive = lw_onnx_int(node, "detect_positive", 1) != 0;
    if (negative && positive) {
        convert_unary(node, LW_UNARY_IS_INF);
    } else if (negative || positive) {
        convert_unary(node, negative ? LW_UNARY_IS_NEGATIVE_INF : LW_UNARY_IS_POSITIVE_INF);
    } else {
        lw_draft_decline(&node->draft);
    }
}

static void convert_compare(lw_onnx_node *node, int relation) {
    node->draft.descriptor.as.compare.relation = (lw_relation)relation;
    lw_onnx_ignore(node, "broadcast");
}

static void convert_logic(lw_onnx_node *node, int operation) {
    node->draft.descriptor.as.logic.operation = (lw_logic_operation)operation;
    lw_onnx_ignore(node, "broadcast");
}

static void convert_cast(lw_onnx_node *node, int variant) {
    (void)variant;
    static const lw_onnx_word modes[] = {
        {"up", LW_EXPONENT_UP}, {"down", LW_EXPONENT_DOWN}, {"nearest", LW_EXPONENT_NEAREST}, {0}};
    lw_cast_descriptor *cast = &node->draft.descriptor.as.cast;
    cast->to = lw_onnx_dtype(node, "to", LW_DTYPE_UNKNOWN);
    cast->saturate = lw_onnx_int(node, "saturate", 1) != 0;
    cast->rounding = lw_onnx_choice(node, "round_mode", modes, LW_EXPONENT_UP);
}

#define ARITHMETIC(type, operation)                                                                \
    { {type, LW_KIND_ARITHMETIC}, convert_arithmetic, LW_ARITHMETIC_##operation }
#define UNARY(type, function)                                                                      \
    { {type, LW_KIND_UNARY}, convert_unary, LW_UNARY_##function }
#define COMPARE(type, relation)                                                                    \
    { {type, LW_KIND_COMPARE}, convert_compare, LW_RELATION_##relation }
#define LOGIC(type, operation)                                                                     \
    { {type, LW_KIND_LOGIC}, convert_logic, LW_LOGIC_##operation }

static const lw_onnx_operator rows[] = {
    ARITHMETIC("Add", ADD),
    ARITHMETIC("BitwiseAnd", BIT_AND),
    ARITHMETIC("BitwiseOr", BIT_OR),
    ARITHMETIC("BitwiseXor", BIT_XOR),
    ARITHMETIC("Div", DIVIDE),
    ARITHMETIC("Max", MAX),
    ARITHMETIC("Mean", MEAN),
    ARITHMETIC("Min", MIN),
    ARITHMETIC("Mul", MULTIPLY),
    ARITHMETIC("Pow", POWER),
    ARITHMETIC("Sub", SUBTRACT),
    ARITHMETIC("Sum", ADD),
    {{"BitShift", LW_KIND_ARITHMETIC}, convert_bit_shift, 0},
    {{"Mod", LW_KIND_ARITHMETIC}, convert_mod, 0},
    UNARY("Abs", ABS),
    UNARY("Acos", ACOS),
    UNARY("Acosh", ACOSH),
    UNARY("Asin", ASIN),
    UNARY("Asinh", ASINH),
    UNARY("Atan", ATAN),
    UNARY("Atanh", ATANH),
    UNARY("BitwiseNot", BIT_NOT),
    UNARY("Ceil", CEIL),
    UNARY("Cos", COS),
    UNARY("Cosh", COSH),
    UNARY("Erf", ERF),
    UNARY("Exp", EXP),
    UNARY("Expm1", EXPM1),
    UNARY("Log1p", LOG1P),
    UNARY("Floor", FLOOR),
    UNARY("IsNaN", IS_NAN),
    UNARY("Log", LOG),
    UNARY("Neg", NEGATE),
    UNARY("Reciprocal", RECIPROCAL),
    UNARY("Round", ROUND),
    UNARY("Sign", SIGN),
    UNARY("Sin", SIN),
    UNARY("Sinh", SINH),
    UNARY("Sqrt", SQRT),
    UNARY("Tan", TAN),
    {{"IsInf", LW_KIND_UNARY}, convert_is_inf, 0},
    COMPARE("Equal", EQUAL),
    COMPARE("Greater", GREATER),
    COMPARE("GreaterOrEqual", GREATER_OR_EQUAL),
    COMPARE("Less", LESS),
    COMPARE("LessOrEqual", LESS_OR_EQUAL),
    LOGIC("And", AND),
    LOGIC("Not", NOT),
    LOGIC("Or", OR),
    LOGIC("Xor", XOR),
    {{"Where", LW_KIND_WHERE}, NULL, 0},
    {{"Cast", LW_KIND_CAST}, convert_cast, 0},
    {{"CastLike", LW_KIND_CAST}, convert_cast, 0},
};

const lw_operator_table lw_onnx_elementwise_table = LW_OPERATOR_TABLE(rows);

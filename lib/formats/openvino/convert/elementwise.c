/* Element-wise operations. */
#include "formats/openvino/convert/tables.h"

static void convert_arithmetic(lw_ir_node *node, int variant) {
    node->draft.descriptor.as.arithmetic.operation = (lw_arithmetic_operation)variant;
}

static void convert_divide(lw_ir_node *node, int variant) {
    (void)variant;
    bool floors = lw_dtype_is_integer(lw_ir_output_port(node, 0)->dtype) &&
                  lw_ir_bool(node, "m_pythondiv", true);
    node->draft.descriptor.as.arithmetic.operation =
        floors ? LW_ARITHMETIC_FLOOR_DIVIDE : LW_ARITHMETIC_DIVIDE;
}

static void convert_unary(lw_ir_node *node, int variant) {
    node->draft.descriptor.as.unary.function = (lw_unary_function)variant;
}

static void convert_round(lw_ir_node *node, int variant) {
    (void)variant;
    static const lw_ir_option modes[] = {{"half_to_even", LW_UNARY_ROUND},
                                         {"half_away_from_zero", LW_UNARY_ROUND_AWAY}};
    node->draft.descriptor.as.unary.function = LW_IR_CHOICE(node, "mode", modes);
}

static void convert_is_inf(lw_ir_node *node, int variant) {
    (void)variant;
    bool negative = lw_ir_bool(node, "detect_negative", true);
    bool positive = lw_ir_bool(node, "detect_positive", true);
    lw_unary_function one_sided = negative ? LW_UNARY_IS_NEGATIVE_INF : LW_UNARY_IS_POSITIVE_INF;
    lw_draft_require(&node->draft, negative || positive);
    node->draft.descriptor.as.unary.function = negative && positive ? LW_UNARY_IS_INF : one_sided;
}

static void convert_is_finite(lw_ir_node *node, int variant) {
    (void)variant;
    lw_draft *draft = &node->draft;
    lw_draft_begin_body(draft);
    const char *nan = lw_step_unary(draft, LW_UNARY_IS_NAN, lw_ir_input(node, 0));
    const char *infinite = lw_step_unary(draft, LW_UNARY_IS_INF, lw_ir_input(node, 0));
    const char *either =
        lw_step_layer(draft, LW_STEP_FIELDS(LOGIC, logic, LW_LOGIC_OR), LW_NAMES(nan, infinite));
    const char *finite =
        lw_step_layer(draft, LW_STEP_FIELDS(LOGIC, logic, LW_LOGIC_NOT), LW_NAMES(either));
    lw_draft_end_body(draft, LW_NAMES(finite));
}

static void convert_compare(lw_ir_node *node, int variant) {
    node->draft.descriptor.as.compare.relation = (lw_relation)variant;
}

static void convert_logic(lw_ir_node *node, int variant) {
    node->draft.descriptor.as.logic.operation = (lw_logic_operation)variant;
}

static void convert_convert(lw_ir_node *node, int variant) {
    (void)variant;
    node->draft.descriptor.as.cast.to = lw_ir_dtype(lw_ir_text(node, "destination_type", ""));
    lw_draft_require(&node->draft, lw_dtype_is_numeric(node->draft.descriptor.as.cast.to));
}

static void convert_fake_quantize(lw_ir_node *node, int variant) {
    (void)variant;
    node->draft.descriptor.as.fake_quantise.levels = lw_ir_int(node, "levels", 0);
}

static const lw_ir_operator rows[] = {
    {{"Abs", LW_KIND_UNARY}, convert_unary, LW_UNARY_ABS},
    {{"Acos", LW_KIND_UNARY}, convert_unary, LW_UNARY_ACOS},
    {{"Acosh", LW_KIND_UNARY}, convert_unary, LW_UNARY_ACOSH},
    {{"Add", LW_KIND_ARITHMETIC}, convert_arithmetic, LW_ARITHMETIC_ADD},
    {{"Asin", LW_KIND_UNARY}, convert_unary, LW_UNARY_ASIN},
    {{"Asinh", LW_KIND_UNARY}, convert_unary, LW_UNARY_ASINH},
    {{"Atan", LW_KIND_UNARY}, convert_unary, LW_UNARY_ATAN},
    {{"Atanh", LW_KIND_UNARY}, convert_unary, LW_UNARY_ATANH},
    {{"BitwiseAnd", LW_KIND_ARITHMETIC}, convert_arithmetic, LW_ARITHMETIC_BIT_AND},
    {{"BitwiseLeftShift", LW_KIND_ARITHMETIC}, convert_arithmetic, LW_ARITHMETIC_SHIFT_LEFT},
    {{"BitwiseNot", LW_KIND_UNARY}, convert_unary, LW_UNARY_BIT_NOT},
    {{"BitwiseOr", LW_KIND_ARITHMETIC}, convert_arithmetic, LW_ARITHMETIC_BIT_OR},
    {{"BitwiseRightShift", LW_KIND_ARITHMETIC}, convert_arithmetic, LW_ARITHMETIC_SHIFT_RIGHT},
    {{"BitwiseXor", LW_KIND_ARITHMETIC}, convert_arithmetic, LW_ARITHMETIC_BIT_XOR},
    {{"Ceiling", LW_KIND_UNARY}, convert_unary, LW_UNARY_CEIL},
    {{"Convert", LW_KIND_CAST}, convert_convert, 0},
    {{"ConvertLike", LW_KIND_CAST}, NULL, 0},
    {{"Cos", LW_KIND_UNARY}, convert_unary, LW_UNARY_COS},
    {{"Cosh", LW_KIND_UNARY}, convert_unary, LW_UNARY_COSH},
    {{"Divide", LW_KIND_ARITHMETIC}, convert_divide, 0},
    {{"Equal", LW_KIND_COMPARE}, convert_compare, LW_RELATION_EQUAL},
    {{"Erf", LW_KIND_UNARY}, convert_unary, LW_UNARY_ERF},
    {{"Exp", LW_KIND_UNARY}, convert_unary, LW_UNARY_EXP},
    {{"FakeQuantize", LW_KIND_FAKE_QUANTISE}, convert_fake_quantize, 0},
    {{"Floor", LW_KIND_UNARY}, convert_unary, LW_UNARY_FLOOR},
    {{"FloorMod", LW_KIND_ARITHMETIC}, convert_arithmetic, LW_ARITHMETIC_MOD},
    {{"Greater", LW_KIND_COMPARE}, convert_compare, LW_RELATION_GREATER},
    {{"GreaterEqual", LW_KIND_COMPARE}, convert_compare, LW_RELATION_GREATER_OR_EQUAL},
    {{"IsFinite", LW_KIND_CALL}, convert_is_finite, 0},
    {{"IsInf", LW_KIND_UNARY}, convert_is_inf, 0},
    {{"IsNaN", LW_KIND_UNARY}, convert_unary, LW_UNARY_IS_NAN},
    {{"Less", LW_KIND_COMPARE}, convert_compare, LW_RELATION_LESS},
    {{"LessEqual", LW_KIND_COMPARE}, convert_compare, LW_RELATION_LESS_OR_EQUAL},
    {{"Log", LW_KIND_UNARY}, convert_unary, LW_UNARY_LOG},
    {{"LogicalAnd", LW_KIND_LOGIC}, convert_logic, LW_LOGIC_AND},
    {{"LogicalNot", LW_KIND_LOGIC}, convert_logic, LW_LOGIC_NOT},
    {{"LogicalOr", LW_KIND_LOGIC}, convert_logic, LW_LOGIC_OR},
    {{"LogicalXor", LW_KIND_LOGIC}, convert_logic, LW_LOGIC_XOR},
    {{"Maximum", LW_KIND_ARITHMETIC}, convert_arithmetic, LW_ARITHMETIC_MAX},
    {{"Minimum", LW_KIND_ARITHMETIC}, convert_arithmetic, LW_ARITHMETIC_MIN},
    {{"Mod", LW_KIND_ARITHMETIC}, convert_arithmetic, LW_ARITHMETIC_FMOD},
    {{"Multiply", LW_KIND_ARITHMETIC}, convert_arithmetic, LW_ARITHMETIC_MULTIPLY},
    {{"Negative", LW_KIND_UNARY}, convert_unary, LW_UNARY_NEGATE},
    {{"NotEqual", LW_KIND_COMPARE}, convert_compare, LW_RELATION_NOT_EQUAL},
    {{"Power", LW_KIND_ARITHMETIC}, convert_arithmetic, LW_ARITHMETIC_POWER},
    {{"Round", LW_KIND_UNARY}, convert_round, 0},
    {{"Select", LW_KIND_WHERE}, NULL, 0},
    {{"Sign", LW_KIND_UNARY}, convert_unary, LW_UNARY_SIGN},
    {{"Sin", LW_KIND_UNARY}, convert_unary, LW_UNARY_SIN},
    {{"Sinh", LW_KIND_UNARY}, convert_unary, LW_UNARY_SINH},
    {{"Sqrt", LW_KIND_UNARY}, convert_unary, LW_UNARY_SQRT},
    {{"SquaredDifference", LW_KIND_ARITHMETIC},
     convert_arithmetic,
     LW_ARITHMETIC_SQUARED_DIFFERENCE},
    {{"Subtract", LW_KIND_ARITHMETIC}, convert_arithmetic, LW_ARITHMETIC_SUBTRACT},
    {{"Tan", LW_KIND_UNARY}, convert_unary, LW_UNARY_TAN},
};

const lw_operator_table lw_ir_elementwise_table = LW_OPERATOR_TABLE(rows);

/* Layers that treat each element alone. */
#include "formats/armnn/node.h"

static void make_unary(armnn_node *node, lw_unary_function function) {
    lw_draft_open(&node->draft, LW_KIND_UNARY);
    ARMNN_FIELDS(node, unary)->function = function;
}

static void convert_activation(armnn_node *node) {
    enum {
        ABS = 7,
        SQUARE = 9
    };
    static const lw_unary_function unary[] = {LW_UNARY_ABS, LW_UNARY_SQRT, LW_UNARY_SQUARE};
    double a = armnn_float(node, 1, 0);
    double b = armnn_float(node, 2, 0);
    bool is_plain = a == 1 && b == 1;
    const lw_activation_descriptor functions[] = {
        {LW_ACTIVATION_SIGMOID, 0, 0},
        {is_plain ? LW_ACTIVATION_TANH : LW_ACTIVATION_SCALED_TANH, is_plain ? 0 : a,
         is_plain ? 0 : b},
        {LW_ACTIVATION_AFFINE, a, b},
        {LW_ACTIVATION_RELU, 0, 0},
        {LW_ACTIVATION_CLIP, b, a},
        {LW_ACTIVATION_SOFTPLUS, 0, 0},
        {LW_ACTIVATION_LEAKY_RELU, a, 0},
        [SQUARE + 1] = {LW_ACTIVATION_ELU, a, 0},
        {LW_ACTIVATION_HARD_SWISH, 0, 0},
    };
    size_t number = (size_t)armnn_byte(node, 0, 0);
    if (number >= LW_COUNT(functions)) {
        lw_draft_decline(&node->draft);
    } else if (number >= ABS && number <= SQUARE) {
        make_unary(node, unary[number - ABS]);
    } else {
        *ARMNN_FIELDS(node, activation) = functions[number];
    }
}

static void convert_arithmetic(armnn_node *node) {
    ARMNN_FIELDS(node, arithmetic)->operation = (lw_arithmetic_operation)node->variant;
}

static void convert_function(armnn_node *node) {
    ARMNN_FIELDS(node, unary)->function = (lw_unary_function)node->variant;
}

static void convert_unary(armnn_node *node) {
    int64_t function =
        armnn_choose(node, 0,
                     LW_INTS(LW_UNARY_ABS, LW_UNARY_RSQRT, LW_UNARY_SQRT, LW_UNARY_EXP,
                             LW_UNARY_NEGATE, -1, LW_UNARY_LOG, LW_UNARY_SIN));
    if (function >= 0) {
        ARMNN_FIELDS(node, unary)->function = (lw_unary_function)function;
    } else {
        lw_draft_open(&node->draft, LW_KIND_LOGIC);
        ARMNN_FIELDS(node, logic)->operation = LW_LOGIC_NOT;
    }
}

static void convert_relation(armnn_node *node) {
    ARMNN_FIELDS(node, compare)->relation = (lw_relation)node->variant;
}

static void convert_comparison(armnn_node *node) {
    ARMNN_FIELDS(node, compare)->relation = (lw_relation)armnn_choose(
        node, 0,
        LW_INTS(LW_RELATION_EQUAL, LW_RELATION_GREATER, LW_RELATION_GREATER_OR_EQUAL,
                LW_RELATION_LESS, LW_RELATION_LESS_OR_EQUAL, LW_RELATION_NOT_EQUAL));
}

static void convert_logic(armnn_node *node) {
    ARMNN_FIELDS(node, logic)->operation =
        (lw_logic_operation)armnn_choose(node, 0, LW_INTS(LW_LOGIC_AND, LW_LOGIC_OR));
}

/* Arm NN casts the codes of a quantised tensor, and not the numbers that they stand for. */
static void convert_cast(armnn_node *node) {
    ARMNN_FIELDS(node, cast)->to = node->result.dtype;
    node->draft.declined |=
        node->input.quantisation.scales.count > 0 || node->result.quantisation.scales.count > 0;
}

static void convert_quantise(armnn_node *node) {
    const lw_quantisation *steps = &node->result.quantisation;
    node->draft.declined |= steps->scales.count != 1;
    if (!node->draft.declined) {
        lw_draft_add_quantisation(&node->draft, steps, node->result.dtype);
    }
}

static void convert_dequantise(armnn_node *node) {
    const lw_quantisation *steps = &node->input.quantisation;
    node->draft.declined |= steps->scales.count == 0;
    if (!node->draft.declined) {
        ARMNN_FIELDS(node, dequantise)->to = node->result.dtype;
        ARMNN_FIELDS(node, dequantise)->axis = steps->scales.count > 1 ? steps->axis : 1;
        lw_draft_add_quantisation(&node->draft, steps, node->input.dtype);
    }
}

static const armnn_converter rows[] = {
    {{"ActivationLayer", LW_KIND_ACTIVATION}, 1, 1, convert_activation, 0},
    {{"PreluLayer", LW_KIND_PRELU}, 43, 2, NULL, 0},
    {{"AdditionLayer", LW_KIND_ARITHMETIC}, 2, 2, convert_arithmetic, LW_ARITHMETIC_ADD},
    {{"SubtractionLayer", LW_KIND_ARITHMETIC}, 27, 2, convert_arithmetic, LW_ARITHMETIC_SUBTRACT},
    {{"MultiplicationLayer", LW_KIND_ARITHMETIC},
     10,
     2,
     convert_arithmetic,
     LW_ARITHMETIC_MULTIPLY},
    {{"DivisionLayer", LW_KIND_ARITHMETIC}, 17, 2, convert_arithmetic, LW_ARITHMETIC_DIVIDE},
    {{"MinimumLayer", LW_KIND_ARITHMETIC}, 18, 2, convert_arithmetic, LW_ARITHMETIC_MIN},
    {{"MaximumLayer", LW_KIND_ARITHMETIC}, 20, 2, convert_arithmetic, LW_ARITHMETIC_MAX},
    {{"ElementwiseUnaryLayer", LW_KIND_UNARY}, 55, 1, convert_unary, 0},
    {{"AbsLayer", LW_KIND_UNARY}, 47, 1, convert_function, LW_UNARY_ABS},
    {{"FloorLayer", LW_KIND_UNARY}, 24, 1, convert_function, LW_UNARY_FLOOR},
    {{"RsqrtLayer", LW_KIND_UNARY}, 23, 1, convert_function, LW_UNARY_RSQRT},
    {{"ComparisonLayer", LW_KIND_COMPARE}, 53, 2, convert_comparison, 0},
    {{"EqualLayer", LW_KIND_COMPARE}, 19, 2, convert_relation, LW_RELATION_EQUAL},
    {{"GreaterLayer", LW_KIND_COMPARE}, 25, 2, convert_relation, LW_RELATION_GREATER},
    {{"LogicalBinaryLayer", LW_KIND_LOGIC}, 60, 2, convert_logic, 0},
    {{"CastLayer", LW_KIND_CAST}, 62, 1, convert_cast, 0},
    {{"QuantizeLayer", LW_KIND_QUANTISE}, 37, 1, convert_quantise, 0},
    {{"DequantizeLayer", LW_KIND_DEQUANTISE}, 38, 1, convert_dequantise, 0},
};

const lw_operator_table armnn_elementwise_table = LW_OPERATOR_TABLE(rows);

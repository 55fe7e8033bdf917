/* Activations, arithmetic, comparisons and logic. */
#include "formats/tflite/convert/tables.h"

static void convert_activation(tflite_op *op) {
    lw_activation_descriptor *activation = TFLITE_FIELDS(op, activation);
    activation->function = (lw_activation)op->variant;
    if (op->variant == LW_ACTIVATION_LEAKY_RELU) {
        activation->alpha = lw_fb_float(op->options, 0, 0);
    } else if (op->variant == LW_ACTIVATION_ELU) {
        activation->alpha = 1;
    } else if (op->variant == LW_ACTIVATION_GELU && tflite_byte(op, 0) != 0) {
        activation->function = LW_ACTIVATION_GELU_TANH;
    }
}

/* The variant is the upper bound. */
static void convert_bounded_relu(tflite_op *op) {
    *TFLITE_FIELDS(op, activation) = (lw_activation_descriptor){LW_ACTIVATION_CLIP, 0, op->variant};
}

static void convert_unit_clip(tflite_op *op) {
    *TFLITE_FIELDS(op, activation) = (lw_activation_descriptor){LW_ACTIVATION_CLIP, -1, 1};
}

static void convert_softmax(tflite_op *op) {
    TFLITE_FIELDS(op, softmax)->function = (lw_softmax_function)op->variant;
    if (op->variant == LW_SOFTMAX_PLAIN) {
        TFLITE_FIELDS(op, softmax)->beta = lw_fb_float(op->options, 0, 0);
    }
}

static void convert_arithmetic(tflite_op *op) {
    TFLITE_FIELDS(op, arithmetic)->operation = (lw_arithmetic_operation)op->variant;
}

static void convert_fused_arithmetic(tflite_op *op) {
    convert_arithmetic(op);
    TFLITE_FUSE(op, TFLITE_FIELDS(op, arithmetic), 0);
}

static void convert_unary(tflite_op *op) {
    TFLITE_FIELDS(op, unary)->function = (lw_unary_function)op->variant;
}

static void convert_compare(tflite_op *op) {
    TFLITE_FIELDS(op, compare)->relation = (lw_relation)op->variant;
}

static void convert_logic(tflite_op *op) {
    TFLITE_FIELDS(op, logic)->operation = (lw_logic_operation)op->variant;
}

/* A list of conditions chooses along the first axis, where broadcasting would take the last. */
static void convert_select(tflite_op *op) {
    int rank = tflite_stated(op, 1).shape.rank;
    if (!tflite_expect(op, 3, 1) || tflite_stated(op, 0).shape.rank != 1 || rank < 2) {
        return;
    }
    static const int64_t column[LW_MAX_RANK] = {-1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1};
    lw_draft_begin_body(&op->draft);
    const char *condition =
        lw_step_reshape(&op->draft, tflite_input(op, 0), (lw_ints){column, (size_t)rank});
    tflite_end_body(op, LW_NAMES(lw_step_where(&op->draft, condition, tflite_input(op, 1),
                                               tflite_input(op, 2))));
}

static void convert_cast(tflite_op *op) {
    TFLITE_FIELDS(op, cast)->to = op->results[0].dtype;
    op->draft.declined |= !lw_dtype_is_numeric(op->results[0].dtype) ||
                          !lw_dtype_is_numeric(tflite_stated(op, 0).dtype);
}

static void convert_bit_cast(tflite_op *op) {
    TFLITE_FIELDS(op, bit_cast)->to = op->results[0].dtype;
    op->draft.declined |= lw_dtype_describe(op->results[0].dtype)->bits !=
                          lw_dtype_describe(tflite_stated(op, 0).dtype)->bits;
}

/* The number of boundaries that are not above each element. */
static void convert_bucketise(tflite_op *op) {
    lw_draft *draft = &op->draft;
    lw_array list = lw_fb_array(op->options, 0, LW_FLOAT32);
    if (!tflite_expect(op, 1, 1)) {
        return;
    }
    lw_draft_begin_body(draft);
    const char *boundaries = lw_draft_add_constant(
        draft, "boundaries",
        (lw_tensor_spec){
            .dtype = LW_FLOAT32, .shape = list.shape, .data = list.data, .borrow = true});
    const char *input = tflite_input(op, 0);
    input = lw_dtype_is_float(tflite_stated(op, 0).dtype) ? input
                                                          : lw_step_cast(draft, input, LW_FLOAT32);
    input = lw_step_unsqueeze(draft, input, LW_INTS(-1));
    const char *passed = lw_step_compare(draft, LW_RELATION_GREATER_OR_EQUAL, input, boundaries);
    passed = lw_step_cast(draft, passed, LW_INT32);
    tflite_end_body(op, LW_NAMES(lw_step_sum(draft, passed, -1, false)));
}

static const tflite_converter rows[] = {
    {{"ELU", LW_KIND_ACTIVATION}, convert_activation, LW_ACTIVATION_ELU},
    {{"GELU", LW_KIND_ACTIVATION}, convert_activation, LW_ACTIVATION_GELU},
    {{"HARD_SWISH", LW_KIND_ACTIVATION}, convert_activation, LW_ACTIVATION_HARD_SWISH},
    {{"LEAKY_RELU", LW_KIND_ACTIVATION}, convert_activation, LW_ACTIVATION_LEAKY_RELU},
    {{"LOGISTIC", LW_KIND_ACTIVATION}, convert_activation, LW_ACTIVATION_SIGMOID},
    {{"RELU", LW_KIND_ACTIVATION}, convert_activation, LW_ACTIVATION_RELU},
    {{"RELU6", LW_KIND_ACTIVATION}, convert_bounded_relu, 6},
    {{"RELU_0_TO_1", LW_KIND_ACTIVATION}, convert_bounded_relu, 1},
    {{"RELU_N1_TO_1", LW_KIND_ACTIVATION}, convert_unit_clip, 0},
    {{"TANH", LW_KIND_ACTIVATION}, convert_activation, LW_ACTIVATION_TANH},
    {{"PRELU", LW_KIND_PRELU}, NULL, 0},
    {{"SOFTMAX", LW_KIND_SOFTMAX}, convert_softmax, LW_SOFTMAX_PLAIN},
    {{"LOG_SOFTMAX", LW_KIND_SOFTMAX}, convert_softmax, LW_SOFTMAX_LOG},
    {{"ADD", LW_KIND_ARITHMETIC}, convert_fused_arithmetic, LW_ARITHMETIC_ADD},
    {{"SUB", LW_KIND_ARITHMETIC}, convert_fused_arithmetic, LW_ARITHMETIC_SUBTRACT},
    {{"MUL", LW_KIND_ARITHMETIC}, convert_fused_arithmetic, LW_ARITHMETIC_MULTIPLY},
    {{"DIV", LW_KIND_ARITHMETIC}, convert_fused_arithmetic, LW_ARITHMETIC_DIVIDE},
    {{"ADD_N", LW_KIND_ARITHMETIC}, convert_arithmetic, LW_ARITHMETIC_ADD},
    {{"ATAN2", LW_KIND_ARITHMETIC}, convert_arithmetic, LW_ARITHMETIC_ATAN2},
    {{"BITWISE_XOR", LW_KIND_ARITHMETIC}, convert_arithmetic, LW_ARITHMETIC_BIT_XOR},
    {{"FLOOR_DIV", LW_KIND_ARITHMETIC}, convert_arithmetic, LW_ARITHMETIC_FLOOR_DIVIDE},
    {{"FLOOR_MOD", LW_KIND_ARITHMETIC}, convert_arithmetic, LW_ARITHMETIC_MOD},
    {{"MAXIMUM", LW_KIND_ARITHMETIC}, convert_arithmetic, LW_ARITHMETIC_MAX},
    {{"MINIMUM", LW_KIND_ARITHMETIC}, convert_arithmetic, LW_ARITHMETIC_MIN},
    {{"POW", LW_KIND_ARITHMETIC}, convert_arithmetic, LW_ARITHMETIC_POWER},
    {{"RIGHT_SHIFT", LW_KIND_ARITHMETIC}, convert_arithmetic, LW_ARITHMETIC_SHIFT_RIGHT},
    {{"SQUARED_DIFFERENCE", LW_KIND_ARITHMETIC},
     convert_arithmetic,
     LW_ARITHMETIC_SQUARED_DIFFERENCE},
    {{"STABLEHLO_ADD", LW_KIND_ARITHMETIC}, convert_arithmetic, LW_ARITHMETIC_ADD},
    {{"STABLEHLO_MAXIMUM", LW_KIND_ARITHMETIC}, convert_arithmetic, LW_ARITHMETIC_MAX},
    {{"STABLEHLO_MINIMUM", LW_KIND_ARITHMETIC}, convert_arithmetic, LW_ARITHMETIC_MIN},
    {{"STABLEHLO_MULTIPLY", LW_KIND_ARITHMETIC}, convert_arithmetic, LW_ARITHMETIC_MULTIPLY},
    {{"ABS", LW_KIND_UNARY}, convert_unary, LW_UNARY_ABS},
    {{"CEIL", LW_KIND_UNARY}, convert_unary, LW_UNARY_CEIL},
    {{"COS", LW_KIND_UNARY}, convert_unary, LW_UNARY_COS},
    {{"EXP", LW_KIND_UNARY}, convert_unary, LW_UNARY_EXP},
    {{"FLOOR", LW_KIND_UNARY}, convert_unary, LW_UNARY_FLOOR},
    {{"LOG", LW_KIND_UNARY}, convert_unary, LW_UNARY_LOG},
    {{"NEG", LW_KIND_UNARY}, convert_unary, LW_UNARY_NEGATE},
    {{"ROUND", LW_KIND_UNARY}, convert_unary, LW_UNARY_ROUND},
    {{"RSQRT", LW_KIND_UNARY}, convert_unary, LW_UNARY_RSQRT},
    {{"SIGN", LW_KIND_UNARY}, convert_unary, LW_UNARY_SIGN},
    {{"SIN", LW_KIND_UNARY}, convert_unary, LW_UNARY_SIN},
    {{"SQRT", LW_KIND_UNARY}, convert_unary, LW_UNARY_SQRT},
    {{"SQUARE", LW_KIND_UNARY}, convert_unary, LW_UNARY_SQUARE},
    {{"EQUAL", LW_KIND_COMPARE}, convert_compare, LW_RELATION_EQUAL},
    {{"NOT_EQUAL", LW_KIND_COMPARE}, convert_compare, LW_RELATION_NOT_EQUAL},
    {{"LESS", LW_KIND_COMPARE}, convert_compare, LW_RELATION_LESS},
    {{"LESS_EQUAL", LW_KIND_COMPARE}, convert_compare, LW_RELATION_LESS_OR_EQUAL},
    {{"GREATER", LW_KIND_COMPARE}, convert_compare, LW_RELATION_GREATER},
    {{"GREATER_EQUAL", LW_KIND_COMPARE}, convert_compare, LW_RELATION_GREATER_OR_EQUAL},
    {{"LOGICAL_AND", LW_KIND_LOGIC}, convert_logic, LW_LOGIC_AND},
    {{"LOGICAL_OR", LW_KIND_LOGIC}, convert_logic, LW_LOGIC_OR},
    {{"LOGICAL_NOT", LW_KIND_LOGIC}, convert_logic, LW_LOGIC_NOT},
    {{"SELECT", LW_KIND_WHERE}, convert_select, 0},
    {{"SELECT_V2", LW_KIND_WHERE}, NULL, 0},
    {{"CAST", LW_KIND_CAST}, convert_cast, 0},
    {{"BITCAST", LW_KIND_BIT_CAST}, convert_bit_cast, 0},
    {{"BUCKETIZE", LW_KIND_CALL}, convert_bucketise, 0},
};

const lw_operator_table tflite_elementwise_table = LW_OPERATOR_TABLE(rows);

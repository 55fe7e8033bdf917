/* Activations and element-wise operators. MNN holds truth values as int32. */
#include "formats/mnn/convert/tables.h"

typedef struct meaning {
    lw_kind kind;
    int option;
    bool is_known;
} meaning;

/* clang-format off */
#define ARITHMETIC(name) {LW_KIND_ARITHMETIC, LW_ARITHMETIC_##name, true}
#define RELATION(name) {LW_KIND_COMPARE, LW_RELATION_##name, true}
#define LOGIC(name) {LW_KIND_LOGIC, LW_LOGIC_##name, true}
#define UNARY(name) {LW_KIND_UNARY, LW_UNARY_##name, true}
#define ACTIVATION(name) {LW_KIND_ACTIVATION, LW_ACTIVATION_##name, true}

static const meaning binary_meanings[] = {
    ARITHMETIC(ADD), ARITHMETIC(SUBTRACT), ARITHMETIC(MULTIPLY), ARITHMETIC(DIVIDE),
    [6] = ARITHMETIC(POWER), ARITHMETIC(DIVIDE), ARITHMETIC(MIN), ARITHMETIC(MAX),
    RELATION(GREATER), RELATION(GREATER_OR_EQUAL), RELATION(LESS), ARITHMETIC(FLOOR_DIVIDE),
    ARITHMETIC(SQUARED_DIFFERENCE), RELATION(EQUAL), RELATION(LESS_OR_EQUAL), ARITHMETIC(MOD),
    [19] = ARITHMETIC(FMOD), ARITHMETIC(ATAN2), LOGIC(OR), RELATION(NOT_EQUAL),
    ARITHMETIC(BIT_AND), ARITHMETIC(BIT_OR), ARITHMETIC(BIT_XOR), LOGIC(XOR),
    ARITHMETIC(SHIFT_LEFT), ARITHMETIC(SHIFT_RIGHT),
};

static const meaning unary_meanings[] = {
    UNARY(ABS), UNARY(NEGATE), UNARY(FLOOR), UNARY(CEIL), UNARY(SQUARE), UNARY(SQRT), UNARY(RSQRT),
    UNARY(EXP), UNARY(LOG), UNARY(SIN), UNARY(COS), UNARY(TAN), UNARY(ASIN), UNARY(ACOS),
    UNARY(ATAN), UNARY(RECIPROCAL), UNARY(LOG1P),
    ACTIVATION(SOFTPLUS), UNARY(ACOSH), UNARY(SINH), UNARY(ASINH), UNARY(ATANH), UNARY(SIGN),
    UNARY(ROUND_AWAY), UNARY(COSH), UNARY(ERF),
    [28] = UNARY(EXPM1), ACTIVATION(SIGMOID), ACTIVATION(TANH), ACTIVATION(HARD_SWISH), ACTIVATION(GELU_TANH),
    ACTIVATION(GELU), ACTIVATION(SWISH),
};
/* clang-format on */

static meaning look_up(mnn_op *op, const meaning *meanings, size_t count) {
    size_t index = (size_t)mnn_int(op, 0, 0);
    return lw_draft_require(&op->draft, index < count && meanings[index].is_known) ? meanings[index]
                                                                                   : meanings[0];
}

static void make_test(mnn_op *op, meaning test) {
    lw_draft *draft = &op->draft;
    lw_descriptor step = lw_descriptor_default(test.kind);
    const char *a = mnn_input(op, 0);
    const char *b = mnn_input(op, 1);
    lw_draft_begin_body(draft);
    if (test.kind == LW_KIND_COMPARE) {
        step.as.compare.relation = (lw_relation)test.option;
    } else {
        step.as.logic.operation = (lw_logic_operation)test.option;
        a = lw_step_cast(draft, a, LW_BOOL);
        b = lw_step_cast(draft, b, LW_BOOL);
    }
    lw_draft_end_body(
        draft, LW_NAMES(lw_step_cast(draft, lw_step_layer(draft, step, LW_NAMES(a, b)), LW_INT32)));
}

static void convert_binary(mnn_op *op) {
    enum {
        ACTIVATION_TYPE = 2
    };
    meaning binary = look_up(op, binary_meanings, LW_COUNT(binary_meanings));
    if (!mnn_expect(op, 2, 2)) {
        return;
    }
    /* MNN fuses only a ReLU, which would leave a truth value as it is. */
    bool rectifies = mnn_int(op, ACTIVATION_TYPE, 0) == 1;
    op->order = mnn_input_order(op, mnn_known(op, 1).shape.rank > mnn_known(op, 0).shape.rank);
    if (binary.kind != LW_KIND_ARITHMETIC) {
        make_test(op, binary);
        return;
    }
    lw_arithmetic_descriptor *fields = MNN_FIELDS(op, arithmetic);
    fields->operation = (lw_arithmetic_operation)binary.option;
    if (fields->operation == LW_ARITHMETIC_FMOD && lw_dtype_is_integer(mnn_known(op, 0).dtype)) {
        fields->operation = LW_ARITHMETIC_MOD;
    }
    fields->activation = rectifies ? LW_ACTIVATION_RELU : LW_ACTIVATION_NONE;
}

static void convert_eltwise(mnn_op *op) {
    enum {
        OPERATION,
        FACTORS
    };
    static const lw_arithmetic_operation operations[] = {LW_ARITHMETIC_MULTIPLY, LW_ARITHMETIC_ADD,
                                                         LW_ARITHMETIC_MAX, LW_ARITHMETIC_SUBTRACT};
    lw_floats factors = mnn_floats(op, op->parameters, FACTORS);
    for (size_t i = 0; i < factors.count; i++) {
        lw_draft_require(&op->draft, factors.values[i] == 1);
    }
    size_t operation = (size_t)mnn_byte(op, OPERATION);
    if (mnn_expect(op, 2, SIZE_MAX) &&
        lw_draft_require(&op->draft, operation < LW_COUNT(operations))) {
        MNN_FIELDS(op, arithmetic)->operation = operations[operation];
    }
}

static void convert_unary(mnn_op *op) {
    meaning unary = look_up(op, unary_meanings, LW_COUNT(unary_meanings));
    mnn_expect(op, 1, 1);
    LW_FB_IGNORE(op->parameters, 2); /* The same function, as a table of codes. */
    lw_draft_open(&op->draft, unary.kind);
    if (unary.kind == LW_KIND_UNARY) {
        MNN_FIELDS(op, unary)->function = (lw_unary_function)unary.option;
    } else {
        MNN_FIELDS(op, activation)->function = (lw_activation)unary.option;
        MNN_FIELDS(op, activation)->alpha = unary.option == LW_ACTIVATION_SWISH;
    }
}

static void convert_activation(mnn_op *op) {
    lw_activation_descriptor *fields = MNN_FIELDS(op, activation);
    mnn_expect(op, 1, 1);
    *fields = (lw_activation_descriptor){(lw_activation)op->variant, mnn_float(op, 0, 0), 0};
    if (fields->function == LW_ACTIVATION_RELU && fields->alpha != 0) {
        fields->function = LW_ACTIVATION_LEAKY_RELU;
    } else if (fields->function == LW_ACTIVATION_CLIP) {
        fields->beta = mnn_float(op, 1, 6);
    } else if (fields->function == LW_ACTIVATION_SELU) {
        fields->beta = fields->alpha;
        fields->alpha = mnn_float(op, 1, 0);
    }
}

static void convert_prelu(mnn_op *op) {
    enum {
        COUNT,
        SLOPES
    };
    mnn_stored slopes = mnn_find(op, op->parameters, SLOPES, LW_FLOAT32, (lw_ints){0}, 0);
    int64_t count = mnn_int(op, COUNT, 0);
    if (mnn_expect(op, 1, 1) && lw_draft_require(&op->draft, count > 0)) {
        MNN_FIELDS(op, prelu)->broadcast_axis =
            count > 1 && mnn_layout(op) == LW_CHANNELS_FIRST ? 1 : -1;
        lw_draft_set_inputs(
            &op->draft,
            LW_NAMES(mnn_input(op, 0), mnn_add_weight(op, "slope", slopes, LW_SHAPE(count))));
    }
}

static void convert_softmax(mnn_op *op) {
    mnn_expect(op, 1, 1);
    MNN_FIELDS(op, softmax)->axis = mnn_int(op, 0, 0);
}

static void convert_cast(mnn_op *op) {
    lw_draft *draft = &op->draft;
    enum {
        TO = 1,
        TYPE_BOOL = 10
    };
    MNN_FIELDS(op, cast)->to = mnn_dtype(mnn_int(op, TO, 0));
    lw_draft_require(draft, lw_dtype_is_numeric(MNN_FIELDS(op, cast)->to));
    if (mnn_expect(op, 1, 1) && mnn_int(op, TO, 0) == TYPE_BOOL) {
        lw_draft_begin_body(draft);
        lw_draft_end_body(
            draft, LW_NAMES(lw_step_cast(draft, lw_step_cast(draft, mnn_input(op, 0), LW_BOOL),
                                         LW_INT32)));
    }
}

static void convert_select(mnn_op *op) {
    lw_draft *draft = &op->draft;
    if (mnn_expect(op, 3, 3)) {
        op->order = mnn_input_order(op, 1);
        lw_draft_begin_body(draft);
        /* MNN copies words whatever their type, and its converter gives floats an integer 0. */
        const char *other = mnn_input(op, 2);
        if (mnn_known(op, 1).dtype == LW_FLOAT32 && mnn_known(op, 2).dtype == LW_INT32) {
            other = lw_step_layer(draft, LW_STEP_FIELDS(BIT_CAST, bit_cast, .to = LW_FLOAT32),
                                  LW_NAMES(other));
        }
        lw_names operands =
            LW_NAMES(lw_step_cast(draft, mnn_input(op, 0), LW_BOOL), mnn_input(op, 1), other);
        lw_draft_end_body(draft, LW_NAMES(lw_step_plain(draft, LW_KIND_WHERE, operands)));
    }
}

static const mnn_converter rows[] = {
    {{"BinaryOp", LW_KIND_ARITHMETIC}, convert_binary, 0},
    {{"Eltwise", LW_KIND_ARITHMETIC}, convert_eltwise, 0},
    {{"UnaryOp", LW_KIND_UNARY}, convert_unary, 0},
    {{"ReLU", LW_KIND_ACTIVATION}, convert_activation, LW_ACTIVATION_RELU},
    {{"ReLU6", LW_KIND_ACTIVATION}, convert_activation, LW_ACTIVATION_CLIP},
    {{"Sigmoid", LW_KIND_ACTIVATION}, convert_activation, LW_ACTIVATION_SIGMOID},
    {{"TanH", LW_KIND_ACTIVATION}, convert_activation, LW_ACTIVATION_TANH},
    {{"ELU", LW_KIND_ACTIVATION}, convert_activation, LW_ACTIVATION_ELU},
    {{"Selu", LW_KIND_ACTIVATION}, convert_activation, LW_ACTIVATION_SELU},
    {{"PReLU", LW_KIND_PRELU}, convert_prelu, 0},
    {{"Softmax", LW_KIND_SOFTMAX}, convert_softmax, 0},
    {{"Cast", LW_KIND_CAST}, convert_cast, 0},
    {{"Select", LW_KIND_CALL}, convert_select, 0},
};

const lw_operator_table mnn_elementwise_table = LW_OPERATOR_TABLE(rows);

/* Activations, arithmetic, reductions and random draws. */
#include "formats/barracuda/node.h"

static void convert_activation(nn_node *node) {
    lw_activation_descriptor *activation = NN_FIELDS(node, activation);
    activation->function = (lw_activation)node->variant;
    if (node->variant == LW_ACTIVATION_CLIP) {
        activation->beta = 6;
    } else if (node->variant == LW_ACTIVATION_SWISH) {
        activation->alpha = 1;
    } else if (node->variant == LW_ACTIVATION_SELU) {
        activation->alpha = node->layer->alpha;
        activation->beta = node->layer->beta;
        /* The converter from TensorFlow leaves the constants out. */
        node->draft.declined |= node->layer->beta == 0;
    } else if (node->variant == LW_ACTIVATION_ELU || node->variant == LW_ACTIVATION_LEAKY_RELU) {
        activation->alpha = node->layer->alpha;
    }
    nn_expect(node, 1, 0);
}

/* Over an image, it could mean each pixel or all of them. */
static void convert_softmax(nn_node *node) {
    NN_FIELDS(node, softmax)->function = (lw_softmax_function)node->variant;
    node->draft.declined |= !node->takes_vectors || nn_axis(node) != 3;
    nn_expect(node, 1, 0);
}

static void convert_unary(nn_node *node) {
    NN_FIELDS(node, unary)->function = (lw_unary_function)node->variant;
    nn_expect(node, 1, 0);
}

static void convert_copy(nn_node *node) {
    nn_expect(node, 1, 0);
}

static void convert_arithmetic(nn_node *node) {
    NN_FIELDS(node, arithmetic)->operation = (lw_arithmetic_operation)node->variant;
    node->draft.declined |= node->layer->inputs.count == 0 || node->layer->weight_count > 0;
}

/* A second input is TensorFlow's list of axes, which no longer numbers them rightly. */
static void convert_reduce(nn_node *node) {
    lw_reduce_descriptor *reduce = NN_FIELDS(node, reduce);
    reduce->operation = (lw_reduction)node->variant;
    reduce->axes = lw_draft_ints(&node->draft, LW_INTS(nn_axis(node)));
    reduce->keep_dims = true;
    lw_draft_select_inputs(&node->draft, LW_INTS(0));
    lw_draft_absorb(&node->draft, LW_INTS(1)); /* TensorFlow's axes, which the field repeats. */
    node->draft.declined |= node->layer->inputs.count == 0;
}

/* Standard draws, times alpha and plus beta. */
static void convert_random(nn_node *node) {
    const nn_layer *layer = node->layer;
    lw_random_descriptor *random = NN_FIELDS(node, random);
    random->distribution = (lw_distribution)node->variant;
    if (random->distribution == LW_DISTRIBUTION_NORMAL) {
        random->mean = layer->beta;
        random->deviation = layer->alpha;
    } else {
        random->low = layer->beta;
        random->high = layer->beta + layer->alpha;
    }
    if (layer->pool.count == 4) {
        random->shape = layer->pool;
        node->gives_vector = layer->pool.values[1] == 1 && layer->pool.values[2] == 1;
    }
    nn_expect(node, layer->pool.count == 4 ? 0 : 1, 0);
}

static void convert_multinomial(nn_node *node) {
    lw_draft *draft = &node->draft;
    node->draft.declined |= !node->takes_vectors || node->layer->pool.count != 1;
    if (!nn_expect(node, 1, 0)) {
        return;
    }
    lw_descriptor draw = lw_descriptor_default(LW_KIND_MULTINOMIAL);
    draw.as.multinomial.samples = node->layer->pool.values[0];
    lw_draft_begin_body(draft);
    const char *logits = lw_step_reshape(draft, node->layer->inputs.values[0], LW_INTS(0, -1));
    const char *classes =
        lw_step_cast(draft, lw_step_layer(draft, draw, LW_NAMES(logits)), LW_FLOAT32);
    lw_draft_end_body(draft, LW_NAMES(lw_step_reshape(draft, classes, LW_INTS(0, 1, 1, -1))));
}

#define ACTIVATION(type, number, function)                                                         \
    { {type, LW_KIND_ACTIVATION}, NN_FUNCTION(number), convert_activation, function }
#define UNARY(type, number, function)                                                              \
    { {type, LW_KIND_UNARY}, NN_FUNCTION(number), convert_unary, function }

static const nn_converter rows[] = {
    {{"Nop", LW_KIND_COPY}, 0, convert_copy, 0},
    {{"Linear", LW_KIND_COPY}, NN_FUNCTION(0), convert_copy, 0},
    {{"Softmax", LW_KIND_SOFTMAX}, NN_FUNCTION(2), convert_softmax, LW_SOFTMAX_PLAIN},
    {{"LogSoftmax", LW_KIND_SOFTMAX}, NN_FUNCTION(10), convert_softmax, LW_SOFTMAX_LOG},
    ACTIVATION("Relu", 1, LW_ACTIVATION_RELU),
    ACTIVATION("Tanh", 3, LW_ACTIVATION_TANH),
    ACTIVATION("Sigmoid", 4, LW_ACTIVATION_SIGMOID),
    ACTIVATION("Elu", 5, LW_ACTIVATION_ELU),
    ACTIVATION("Relu6", 6, LW_ACTIVATION_CLIP),
    ACTIVATION("LeakyRelu", 7, LW_ACTIVATION_LEAKY_RELU),
    ACTIVATION("Selu", 8, LW_ACTIVATION_SELU),
    ACTIVATION("Swish", 9, LW_ACTIVATION_SWISH),
    ACTIVATION("Softplus", 11, LW_ACTIVATION_SOFTPLUS),
    ACTIVATION("Softsign", 12, LW_ACTIVATION_SOFTSIGN),
    UNARY("Abs", 100, LW_UNARY_ABS),
    UNARY("Neg", 101, LW_UNARY_NEGATE),
    UNARY("Ceil", 102, LW_UNARY_CEIL),
    UNARY("Floor", 104, LW_UNARY_FLOOR),
    UNARY("Sqrt", 111, LW_UNARY_SQRT),
    UNARY("Exp", 113, LW_UNARY_EXP),
    UNARY("Log", 114, LW_UNARY_LOG),
    UNARY("Acos", 200, LW_UNARY_ACOS),
    UNARY("Acosh", 201, LW_UNARY_ACOSH),
    UNARY("Asin", 202, LW_UNARY_ASIN),
    UNARY("Asinh", 203, LW_UNARY_ASINH),
    UNARY("Atan", 204, LW_UNARY_ATAN),
    UNARY("Atanh", 205, LW_UNARY_ATANH),
    UNARY("Cos", 206, LW_UNARY_COS),
    UNARY("Cosh", 207, LW_UNARY_COSH),
    UNARY("Sin", 208, LW_UNARY_SIN),
    UNARY("Sinh", 209, LW_UNARY_SINH),
    UNARY("Tan", 210, LW_UNARY_TAN),
    {{"RandomNormal", LW_KIND_RANDOM}, 64, convert_random, LW_DISTRIBUTION_NORMAL},
    {{"RandomUniform", LW_KIND_RANDOM}, 65, convert_random, LW_DISTRIBUTION_UNIFORM},
    {{"Multinomial", LW_KIND_CALL}, 66, convert_multinomial, 0},
    {{"Add", LW_KIND_ARITHMETIC}, 100, convert_arithmetic, LW_ARITHMETIC_ADD},
    {{"Sub", LW_KIND_ARITHMETIC}, 101, convert_arithmetic, LW_ARITHMETIC_SUBTRACT},
    {{"Mul", LW_KIND_ARITHMETIC}, 102, convert_arithmetic, LW_ARITHMETIC_MULTIPLY},
    {{"Div", LW_KIND_ARITHMETIC}, 103, convert_arithmetic, LW_ARITHMETIC_DIVIDE},
    {{"Pow", LW_KIND_ARITHMETIC}, 104, convert_arithmetic, LW_ARITHMETIC_POWER},
    {{"Min", LW_KIND_ARITHMETIC}, 110, convert_arithmetic, LW_ARITHMETIC_MIN},
    {{"Max", LW_KIND_ARITHMETIC}, 111, convert_arithmetic, LW_ARITHMETIC_MAX},
    {{"ReduceMax", LW_KIND_REDUCE}, 124, convert_reduce, LW_REDUCE_MAX},
    {{"ReduceMean", LW_KIND_REDUCE}, 125, convert_reduce, LW_REDUCE_MEAN},
    {{"ReduceMin", LW_KIND_REDUCE}, 126, convert_reduce, LW_REDUCE_MIN},
    {{"ReduceProd", LW_KIND_REDUCE}, 127, convert_reduce, LW_REDUCE_PRODUCT},
    {{"ReduceSum", LW_KIND_REDUCE}, 128, convert_reduce, LW_REDUCE_SUM},
};

const lw_operator_table nn_elementwise_table = LW_OPERATOR_TABLE(rows);

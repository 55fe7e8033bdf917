/* ONNX's activations. */
#include "formats/onnx/convert/activation.h"

#include "formats/onnx/convert/tables.h"

#include <float.h>
#include <math.h>

static const lw_onnx_parameters parameters[] = {
    [LW_ACTIVATION_LEAKY_RELU] = {"alpha", NULL, 0.01F, 0},
    [LW_ACTIVATION_THRESHOLDED_RELU] = {"alpha", NULL, 1, 0},
    [LW_ACTIVATION_HARD_SIGMOID] = {"alpha", "beta", 0.2F, 0.5F},
    [LW_ACTIVATION_SCALED_TANH] = {"alpha", "beta", 1, 1},
    [LW_ACTIVATION_ELU] = {"alpha", NULL, 1, 0},
    [LW_ACTIVATION_SELU] = {"alpha", "gamma", 1.67326319F, 1.05070102F},
    [LW_ACTIVATION_CELU] = {"alpha", NULL, 1, 0},
    [LW_ACTIVATION_SCALED_SOFTPLUS] = {"alpha", "beta", 1, 1},
    [LW_ACTIVATION_SWISH] = {"alpha", NULL, 1, 0},
    [LW_ACTIVATION_SHRINK] = {"lambd", "bias", 0.5F, 0},
    [LW_ACTIVATION_AFFINE] = {"alpha", "beta", 1, 0},
};

const lw_onnx_parameters *lw_onnx_parameters_of(lw_activation function) {
    return &parameters[function];
}

static void convert_activation(lw_onnx_node *node, int function) {
    lw_activation_descriptor *activation = &node->draft.descriptor.as.activation;
    const lw_onnx_parameters *names = &parameters[function];
    activation->function = (lw_activation)function;
    if (names->alpha_name != NULL) {
        activation->alpha = lw_onnx_float(node, names->alpha_name, names->alpha);
    }
    if (names->beta_name != NULL) {
        activation->beta = lw_onnx_float(node, names->beta_name, names->beta);
    }
}

static void convert_clip(lw_onnx_node *node, int variant) {
    (void)variant;
    lw_activation_descriptor *clip = &node->draft.descriptor.as.activation;
    double limit = node->opset < 11 ? FLT_MAX : INFINITY;
    clip->function = LW_ACTIVATION_CLIP;
    clip->alpha = lw_onnx_float(node, "min", -limit);
    clip->beta = lw_onnx_float(node, "max", limit);
    lw_draft_bind(&node->draft, "alpha", 1);
    lw_draft_bind(&node->draft, "beta", 2);
}

static void convert_gelu(lw_onnx_node *node, int variant) {
    (void)variant;
    static const lw_onnx_word forms[] = {
        {"none", LW_ACTIVATION_GELU}, {"tanh", LW_ACTIVATION_GELU_TANH}, {0}};
    node->draft.descriptor.as.activation.function =
        lw_onnx_choice(node, "approximate", forms, LW_ACTIVATION_GELU);
}

/* The activation of the first input, times the second. */
static void convert_gated(lw_onnx_node *node, int function) {
    lw_draft *draft = &node->draft;
    lw_draft_open(draft, LW_KIND_ACTIVATION);
    if (function == LW_ACTIVATION_GELU) {
        convert_gelu(node, 0);
    } else {
        draft->descriptor.as.activation =
            (lw_activation_descriptor){LW_ACTIVATION_SWISH, lw_onnx_float(node, "alpha", 1), 0};
    }
    lw_activation_descriptor gate = draft->descriptor.as.activation;
    if (lw_draft_require(draft, draft->inputs.count == 2)) {
        lw_draft_begin_body(draft);
        const char *gates = lw_step_activate(draft, draft->inputs.values[0], gate);
        lw_draft_end_body(draft, LW_NAMES(lw_step_arithmetic(draft, LW_ARITHMETIC_MULTIPLY, gates,
                                                             draft->inputs.values[1])));
    }
}

/* Before opset 7, a list of slopes is one for each channel. */
static void convert_prelu(lw_onnx_node *node, int variant) {
    (void)variant;
    node->draft.descriptor.as.prelu.broadcast_axis = node->opset < 7 ? 1 : -1;
}

static void convert_softmax(lw_onnx_node *node, int function) {
    lw_softmax_descriptor *softmax = &node->draft.descriptor.as.softmax;
    softmax->function = (lw_softmax_function)function;
    softmax->axis = lw_onnx_int(node, "axis", node->opset < 13 ? 1 : -1);
    softmax->flatten = node->opset < 13 && softmax->axis != -1;
}

#define ACTIVATION(type, function)                                                                 \
    { {type, LW_KIND_ACTIVATION}, convert_activation, LW_ACTIVATION_##function }

static const lw_onnx_operator rows[] = {
    ACTIVATION("Affine", AFFINE),
    ACTIVATION("Celu", CELU),
    ACTIVATION("Elu", ELU),
    ACTIVATION("HardSigmoid", HARD_SIGMOID),
    ACTIVATION("HardSwish", HARD_SWISH),
    ACTIVATION("LeakyRelu", LEAKY_RELU),
    ACTIVATION("Mish", MISH),
    ACTIVATION("ParametricSoftplus", SCALED_SOFTPLUS),
    ACTIVATION("Relu", RELU),
    ACTIVATION("ScaledTanh", SCALED_TANH),
    ACTIVATION("Selu", SELU),
    ACTIVATION("Shrink", SHRINK),
    ACTIVATION("Sigmoid", SIGMOID),
    ACTIVATION("Softplus", SOFTPLUS),
    ACTIVATION("Softsign", SOFTSIGN),
    ACTIVATION("Swish", SWISH),
    ACTIVATION("Tanh", TANH),
    ACTIVATION("ThresholdedRelu", THRESHOLDED_RELU),
    {{"Clip", LW_KIND_ACTIVATION}, convert_clip, 0},
    {{"GeGLU", LW_KIND_CALL}, convert_gated, LW_ACTIVATION_GELU},
    {{"SwiGLU", LW_KIND_CALL}, convert_gated, LW_ACTIVATION_SWISH},
    {{"Gelu", LW_KIND_ACTIVATION}, convert_gelu, 0},
    {{"PRelu", LW_KIND_PRELU}, convert_prelu, 0},
    {{"Hardmax", LW_KIND_SOFTMAX}, convert_softmax, LW_SOFTMAX_HARD},
    {{"LogSoftmax", LW_KIND_SOFTMAX}, convert_softmax, LW_SOFTMAX_LOG},
    {{"Softmax", LW_KIND_SOFTMAX}, convert_softmax, LW_SOFTMAX_PLAIN},
};

const lw_operator_table lw_onnx_activation_table = LW_OPERATOR_TABLE(rows);

/* ONNX's activations. */
#include "formats/onnx/convert/tables.h"

#include <float.h>
#include <math.h>

/* The attributes that hold a function's parameters, and their defaults. */
static const struct parameters {
    const char *alpha_name;
    float alpha;
    const char *beta_name;
    float beta;
} parameters[] = {
    [LW_ACTIVATION_LEAKY_RELU] = {"alpha", 0.01F, NULL, 0},
    [LW_ACTIVATION_THRESHOLDED_RELU] = {"alpha", 1, NULL, 0},
    [LW_ACTIVATION_HARD_SIGMOID] = {"alpha", 0.2F, "beta", 0.5F},
    [LW_ACTIVATION_SCALED_TANH] = {"alpha", 1, "beta", 1},
    [LW_ACTIVATION_ELU] = {"alpha", 1, NULL, 0},
    [LW_ACTIVATION_SELU] = {"alpha", 1.67326319F, "gamma", 1.05070102F},
    [LW_ACTIVATION_CELU] = {"alpha", 1, NULL, 0},
    [LW_ACTIVATION_SWISH] = {"alpha", 1, NULL, 0},
    [LW_ACTIVATION_SHRINK] = {"lambd", 0.5F, "bias", 0},
    [LW_ACTIVATION_AFFINE] = {"alpha", 1, "beta", 0},
};

static void convert_activation(lw_onnx_node *node, int function) {
    lw_activation_descriptor *activation = &node->descriptor.as.activation;
    const struct parameters *names = &parameters[function];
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
    lw_activation_descriptor *clip = &node->descriptor.as.activation;
    double limit = node->opset < 11 ? FLT_MAX : INFINITY;
    clip->function = LW_ACTIVATION_CLIP;
    clip->alpha = lw_onnx_float(node, "min", -limit);
    clip->beta = lw_onnx_float(node, "max", limit);
    lw_onnx_bind(node, "alpha", 1);
    lw_onnx_bind(node, "beta", 2);
}

static void convert_gelu(lw_onnx_node *node, int variant) {
    (void)variant;
    static const lw_onnx_word forms[] = {
        {"none", LW_ACTIVATION_GELU}, {"tanh", LW_ACTIVATION_GELU_TANH}, {0}};
    node->descriptor.as.activation.function =
        lw_onnx_choice(node, "approximate", forms, LW_ACTIVATION_GELU);
}

static void convert_softmax(lw_onnx_node *node, int function) {
    lw_softmax_descriptor *softmax = &node->descriptor.as.softmax;
    softmax->function = (lw_softmax_function)function;
    softmax->axis = lw_onnx_int(node, "axis", node->opset < 13 ? 1 : -1);
    softmax->flatten = node->opset < 13 && softmax->axis != -1;
}

#define ACTIVATION(type, function)                                                                 \
    { "", type, LW_KIND_ACTIVATION, convert_activation, LW_ACTIVATION_##function }

static const lw_onnx_operator rows[] = {
    ACTIVATION("Affine", AFFINE),
    ACTIVATION("Celu", CELU),
    ACTIVATION("Elu", ELU),
    ACTIVATION("HardSigmoid", HARD_SIGMOID),
    ACTIVATION("HardSwish", HARD_SWISH),
    ACTIVATION("LeakyRelu", LEAKY_RELU),
    ACTIVATION("Mish", MISH),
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
    {"", "Clip", LW_KIND_ACTIVATION, convert_clip, 0},
    {"", "Gelu", LW_KIND_ACTIVATION, convert_gelu, 0},
    {"", "PRelu", LW_KIND_PRELU, NULL, 0},
    {"", "Hardmax", LW_KIND_SOFTMAX, convert_softmax, LW_SOFTMAX_HARD},
    {"", "LogSoftmax", LW_KIND_SOFTMAX, convert_softmax, LW_SOFTMAX_LOG},
    {"", "Softmax", LW_KIND_SOFTMAX, convert_softmax, LW_SOFTMAX_PLAIN},
};

const lw_onnx_table lw_onnx_activation_table = {rows, LW_COUNT(rows)};

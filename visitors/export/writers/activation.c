/* Activations, of which the newer ones are spelt out in older operators. */
#include "writers.h"

#include <math.h>

static const char *with_alpha(lw_scribe *self, const char *type, const char *x, double alpha) {
    const char *result = LW_NODE(self, type, x);
    lw_set_float(self, "alpha", alpha);
    return result;
}

static const char *hard_sigmoid(lw_scribe *self, const char *x, double slope, double offset) {
    const char *result = with_alpha(self, "HardSigmoid", x, slope);
    lw_set_float(self, "beta", offset);
    return result;
}

static const char *gelu(lw_scribe *self, const char *x, bool uses_tanh) {
    if (self->opset >= 20) {
        const char *result = LW_NODE(self, "Gelu", x);
        lw_set_string(self, "approximate", uses_tanh ? "tanh" : "none");
        return result;
    }
    const char *curve = NULL;
    if (uses_tanh) {
        const char *cube = LW_NODE(self, "Mul", LW_NODE(self, "Mul", x, x), x);
        const char *sum = LW_NODE(self, "Add", x, lw_times(self, cube, 0.044715));
        curve = LW_NODE(self, "Tanh", lw_times(self, sum, sqrt(2 / M_PI)));
    } else {
        curve = LW_NODE(self, "Erf", lw_times(self, x, M_SQRT1_2));
    }
    return lw_times(self, LW_NODE(self, "Mul", x, lw_plus(self, curve, 1)), 0.5);
}

static const char *shrink(lw_scribe *self, const char *x, double width, double bias) {
    const char *result = LW_NODE(self, "Shrink", x);
    lw_set_float(self, "lambd", width);
    lw_set_float(self, "bias", bias);
    return result;
}

const char *lw_activate_node(lw_scribe *self, const char *x, lw_activation function, double a,
                             double b) {
    switch (function) {
    case LW_ACTIVATION_NONE:
        return x;
    case LW_ACTIVATION_RELU:
        return lw_dtype_is_integer(self->now.dtype) ? lw_clip(self, x, 0, INFINITY)
                                                    : LW_NODE(self, "Relu", x);
    case LW_ACTIVATION_LEAKY_RELU:
        return with_alpha(self, "LeakyRelu", x, a);
    case LW_ACTIVATION_THRESHOLDED_RELU:
        return with_alpha(self, "ThresholdedRelu", x, a);
    case LW_ACTIVATION_CLIP:
        return lw_clip(self, x, a, b);
    case LW_ACTIVATION_SIGMOID:
        return LW_NODE(self, "Sigmoid", x);
    case LW_ACTIVATION_HARD_SIGMOID:
        return hard_sigmoid(self, x, a, b);
    case LW_ACTIVATION_TANH:
        return LW_NODE(self, "Tanh", x);
    case LW_ACTIVATION_SCALED_TANH:
        return lw_times(self, LW_NODE(self, "Tanh", lw_times(self, x, b)), a);
    case LW_ACTIVATION_ELU:
        return with_alpha(self, "Elu", x, a);
    case LW_ACTIVATION_SELU:
        x = with_alpha(self, "Selu", x, a);
        lw_set_float(self, "gamma", b);
        return x;
    case LW_ACTIVATION_CELU:
        return with_alpha(self, "Celu", x, a);
    case LW_ACTIVATION_GELU:
    case LW_ACTIVATION_GELU_TANH:
        return gelu(self, x, function == LW_ACTIVATION_GELU_TANH);
    case LW_ACTIVATION_SOFTPLUS:
        return LW_NODE(self, "Softplus", x);
    case LW_ACTIVATION_SCALED_SOFTPLUS:
        return lw_times(self, LW_NODE(self, "Softplus", lw_times(self, x, b)), a);
    case LW_ACTIVATION_SOFTSIGN:
        return LW_NODE(self, "Softsign", x);
    case LW_ACTIVATION_SWISH:
        return LW_NODE(self, "Mul", x, LW_NODE(self, "Sigmoid", lw_times(self, x, a)));
    case LW_ACTIVATION_HARD_SWISH:
        return self->opset >= 14 ? LW_NODE(self, "HardSwish", x)
                                 : LW_NODE(self, "Mul", x, hard_sigmoid(self, x, 1.0 / 6, 0.5));
    case LW_ACTIVATION_MISH:
        return self->opset >= 18
                   ? LW_NODE(self, "Mish", x)
                   : LW_NODE(self, "Mul", x, LW_NODE(self, "Tanh", LW_NODE(self, "Softplus", x)));
    case LW_ACTIVATION_SHRINK:
        return shrink(self, x, a, b);
    case LW_ACTIVATION_AFFINE:
        return lw_plus(self, lw_times(self, x, a), b);
    }
    return x;
}

static const char *runtime_bound(lw_scribe *self, const char *field, double value) {
    bool is_open = lw_runtime_field(self, field) == NULL && isinf(value);
    return is_open ? "" : lw_field_scalar(self, field, self->now.dtype);
}

static void write_activation(lw_scribe *self, const lw_descriptor *descriptor) {
    const lw_activation_descriptor *activation = &descriptor->as.activation;
    const char *x = lw_input(self, 0);
    if (descriptor->runtime_fields != 0 && activation->function == LW_ACTIVATION_CLIP) {
        lw_need(self, 11);
        x = LW_NODE(self, "Clip", x, runtime_bound(self, "alpha", activation->alpha),
                    runtime_bound(self, "beta", activation->beta));
    } else if (descriptor->runtime_fields != 0 && activation->function == LW_ACTIVATION_SWISH) {
        const char *scaled =
            LW_NODE(self, "Mul", x, lw_field_scalar(self, "alpha", self->now.dtype));
        x = LW_NODE(self, "Mul", x, LW_NODE(self, "Sigmoid", scaled));
    } else {
        x = lw_activate_node(self, x, activation->function, activation->alpha, activation->beta);
    }
    lw_give(self, 0, x);
}

static void write_biased_activation(lw_scribe *self, const lw_descriptor *descriptor) {
    const lw_biased_activation_descriptor *activation = &descriptor->as.biased_activation;
    const char *sum = LW_NODE(self, "Add", lw_input(self, 0), lw_operand(self, 1));
    lw_give(self, 0,
            lw_activate_node(self, sum, activation->function, activation->alpha, activation->beta));
}

static void write_prelu(lw_scribe *self, const lw_descriptor *descriptor) {
    const lw_prelu_descriptor *prelu = &descriptor->as.prelu;
    lw_give(
        self, 0,
        LW_NODE(self, "PRelu", lw_input(self, 0), lw_aligned_operand(self, prelu->broadcast_axis)));
}

/* Before opset 13, ONNX takes the axis and all that follow it as one. */
static void write_softmax(lw_scribe *self, const lw_descriptor *descriptor) {
    const lw_softmax_descriptor *softmax = &descriptor->as.softmax;
    static const char *const types[] = {[LW_SOFTMAX_PLAIN] = "Softmax",
                                        [LW_SOFTMAX_LOG] = "LogSoftmax",
                                        [LW_SOFTMAX_HARD] = "Hardmax"};
    const char *x = lw_times(self, lw_input(self, 0), softmax->beta);
    bool is_last = softmax->axis == -1 || softmax->axis == lw_input_shape(self, 0)->rank - 1;
    bool flattens = softmax->flatten && !is_last && self->opset >= 13;
    const char *rows = x;
    if (flattens) {
        rows = LW_NODE(self, "Flatten", x);
        lw_set_axis(self, "axis", softmax->axis);
    }
    lw_need(self, is_last || softmax->flatten ? 0 : 13);
    const char *result = LW_NODE(self, types[softmax->function], rows);
    lw_set_axis(self, "axis", flattens ? 1 : softmax->axis);
    lw_give(self, 0, flattens ? lw_reshape_like(self, result, x) : result);
}

const lw_writer_row lw_activation_writers[] = {
    {LW_KIND_ACTIVATION, write_activation},
    {LW_KIND_BIASED_ACTIVATION, write_biased_activation},
    {LW_KIND_PRELU, write_prelu},
    {LW_KIND_SOFTMAX, write_softmax},
    {0},
};

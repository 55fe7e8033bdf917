/* Activations. */
#include "formats/paddle/convert/tables.h"

#include <math.h>

/* Above its threshold, Paddle takes softplus(x) as x. From here on, float32 cannot tell. */
static const double least_threshold = 15;

static void set(lw_paddle_op *op, lw_activation function, double alpha, double beta) {
    op->draft.descriptor.as.activation = (lw_activation_descriptor){function, alpha, beta};
}

static void convert_activation(lw_paddle_op *op) {
    static const struct {
        const char *alpha;
        double usual_alpha;
        const char *beta;
        double usual_beta;
    } parameters[LW_ACTIVATION_AFFINE + 1] = {
        [LW_ACTIVATION_LEAKY_RELU] = {"negative_slope|alpha", 0.02, "", 0},
        [LW_ACTIVATION_THRESHOLDED_RELU] = {"threshold", 1, "", 0},
        [LW_ACTIVATION_CLIP] = {"t_min", 0, "t_max", 24},
        [LW_ACTIVATION_HARD_SIGMOID] = {"slope", 0.2, "offset", 0.5},
        [LW_ACTIVATION_SCALED_TANH] = {"scale_b", 1.7159, "scale_a", 0.67},
        [LW_ACTIVATION_ELU] = {"alpha", 1, "", 0},
        [LW_ACTIVATION_SELU] = {"alpha", 1.6732632423543772, "scale", 1.0507009873554805},
        [LW_ACTIVATION_CELU] = {"alpha", 1, "", 0},
        [LW_ACTIVATION_SWISH] = {"beta", 1, "", 0},
        [LW_ACTIVATION_SHRINK] = {"threshold", 0.5, "", 0},
    };
    lw_activation function = (lw_activation)op->variant;
    set(op, function, 0, 0);
    if (parameters[function].alpha != NULL) {
        set(op, function,
            lw_paddle_float(op, parameters[function].alpha, parameters[function].usual_alpha),
            lw_paddle_float(op, parameters[function].beta, parameters[function].usual_beta));
    }
    if (lw_paddle_float(op, "value", 0) != 0 ||
        (function == LW_ACTIVATION_MISH &&
         lw_paddle_float(op, "lambda|threshold", 20) < least_threshold)) {
        lw_draft_decline(&op->draft);
    }
}

static void convert_relu6(lw_paddle_op *op) {
    set(op, LW_ACTIVATION_CLIP, 0, lw_paddle_float(op, "threshold", 6));
}

static void convert_clip(lw_paddle_op *op) {
    set(op, LW_ACTIVATION_CLIP, -INFINITY, INFINITY);
    lw_paddle_supply(op, "alpha", 1, "min");
    lw_paddle_supply(op, "beta", 2, "max");
}

static void convert_gelu(lw_paddle_op *op) {
    set(op, lw_paddle_int(op, "approximate", 0) ? LW_ACTIVATION_GELU_TANH : LW_ACTIVATION_GELU, 0,
        0);
}

static void convert_hard_swish(lw_paddle_op *op) {
    set(op, LW_ACTIVATION_HARD_SWISH, 0, 0);
    if (lw_paddle_float(op, "threshold", 6) != 6 || lw_paddle_float(op, "scale", 6) != 6 ||
        lw_paddle_float(op, "offset", 3) != 3) {
        lw_draft_decline(&op->draft);
    }
}

static void convert_softplus(lw_paddle_op *op) {
    double beta = lw_paddle_float(op, "beta", 1);
    set(op, LW_ACTIVATION_SOFTPLUS, 0, 0);
    if (beta != 1) {
        set(op, LW_ACTIVATION_SCALED_SOFTPLUS, 1 / beta, beta);
    }
    if (lw_paddle_float(op, "threshold", 20) < least_threshold) {
        lw_draft_decline(&op->draft);
    }
}

static void convert_soft_shrink(lw_paddle_op *op) {
    double threshold = lw_paddle_float(op, "lambda|threshold", 0.5);
    set(op, LW_ACTIVATION_SHRINK, threshold, threshold);
}

static void convert_log_sigmoid(lw_paddle_op *op) {
    set(op, LW_ACTIVATION_SCALED_SOFTPLUS, -1, -1);
}

static void convert_tanh_shrink(lw_paddle_op *op) {
    lw_draft *draft = &op->draft;
    const char *input = lw_paddle_name(op, 0);
    lw_draft_begin_body(draft);
    const char *bent =
        lw_step_activate(draft, input, (lw_activation_descriptor){.function = LW_ACTIVATION_TANH});
    lw_draft_end_body(draft,
                      LW_NAMES(lw_step_arithmetic(draft, LW_ARITHMETIC_SUBTRACT, input, bent)));
}

static void convert_prelu(lw_paddle_op *op) {
    if (lw_paddle_says(op, "mode", "channel") && lw_paddle_layout(op) == LW_CHANNELS_FIRST &&
        lw_paddle_operand(op, 1)->shape.rank == 1) {
        op->draft.descriptor.as.prelu.broadcast_axis = 1;
    }
}

static void convert_softmax(lw_paddle_op *op) {
    op->draft.descriptor.as.softmax.function = (lw_softmax_function)op->variant;
    op->draft.descriptor.as.softmax.axis = lw_paddle_int(op, "axis", -1);
}

static void convert_dropout(lw_paddle_op *op) {
    double ratio = lw_paddle_fixed(op, 2, "dropout_prob", 0.5);
    op->draft.descriptor.as.dropout.ratio = ratio;
    if (!lw_paddle_int(op, "is_test", 0)) {
        lw_draft_decline(&op->draft);
    } else if (!lw_paddle_says(op, "dropout_implementation|mode", "upscale_in_train")) {
        lw_paddle_become(op, LW_KIND_ACTIVATION, LW_NAMES(lw_paddle_name(op, 0)));
        set(op, LW_ACTIVATION_AFFINE, 1 - ratio, 0);
    }
}

#define ACTIVATION(type, json_type, function)                                                      \
    LW_PADDLE_ROWS(type, json_type, ACTIVATION, convert_activation, LW_ACTIVATION_##function, "X", \
                   "Out")

static const lw_paddle_converter rows[] = {
    ACTIVATION("relu", "relu", RELU),
    ACTIVATION("leaky_relu", "leaky_relu", LEAKY_RELU),
    ACTIVATION("thresholded_relu", "thresholded_relu", THRESHOLDED_RELU),
    ACTIVATION("brelu", "hardtanh", CLIP),
    ACTIVATION("sigmoid", "sigmoid", SIGMOID),
    ACTIVATION("hard_sigmoid", "hardsigmoid", HARD_SIGMOID),
    ACTIVATION("tanh", "tanh", TANH),
    ACTIVATION("stanh", "stanh", SCALED_TANH),
    ACTIVATION("elu", "elu", ELU),
    ACTIVATION("selu", "selu", SELU),
    ACTIVATION("celu", "celu", CELU),
    ACTIVATION("softsign", "softsign", SOFTSIGN),
    ACTIVATION("swish", "swish", SWISH),
    ACTIVATION("silu", "silu", SWISH),
    ACTIVATION("mish", "mish", MISH),
    ACTIVATION("hard_shrink", "hardshrink", SHRINK),
    LW_PADDLE_ROWS("relu6", "relu6", ACTIVATION, convert_relu6, 0, "X", "Out"),
    LW_PADDLE_ROWS("clip", "clip", ACTIVATION, convert_clip, 0, "X;Min Max", "Out"),
    LW_PADDLE_ROWS("gelu", "gelu", ACTIVATION, convert_gelu, 0, "X", "Out"),
    LW_PADDLE_ROWS("hard_swish", "hardswish", ACTIVATION, convert_hard_swish, 0, "X", "Out"),
    LW_PADDLE_ROWS("softplus", "softplus", ACTIVATION, convert_softplus, 0, "X", "Out"),
    LW_PADDLE_ROWS("softshrink", "softshrink", ACTIVATION, convert_soft_shrink, 0, "X", "Out"),
    LW_PADDLE_ROWS("logsigmoid", "logsigmoid", ACTIVATION, convert_log_sigmoid, 0, "X", "Out"),
    LW_PADDLE_ROWS("tanh_shrink", "tanh_shrink", CALL, convert_tanh_shrink, 0, "X", "Out"),
    LW_PADDLE_ROWS("prelu", "prelu", PRELU, convert_prelu, 0, "X Alpha", "Out"),
    LW_PADDLE_ROWS("softmax", "softmax", SOFTMAX, convert_softmax, LW_SOFTMAX_PLAIN, "X", "Out"),
    LW_PADDLE_ROWS("log_softmax", "log_softmax", SOFTMAX, convert_softmax, LW_SOFTMAX_LOG, "X",
                   "Out"),
    LW_PADDLE_ROWS("dropout", "dropout", DROPOUT, convert_dropout, 0, "X;Seed dropout_prob", "Out"),
};

const lw_operator_table lw_paddle_activations = LW_OPERATOR_TABLE(rows);

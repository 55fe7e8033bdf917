/* Activations, softmax and dropout. */
#include "formats/pytorch/convert/tables.h"

#include <math.h>

/* Above this, softplus(x) is x to within float32's rounding. PyTorch gives x itself there. */
static const double softplus_threshold = 20;

static void activate(lw_torch_op *op, lw_activation function, double alpha, double beta) {
    lw_torch_become(op, LW_STEP_FIELDS(ACTIVATION, activation, function, alpha, beta),
                    LW_NAMES(lw_torch_operand(op, LW_TORCH_SELF)));
}

static void convert_plain(lw_torch_op *op) {
    activate(op, (lw_activation)op->variant, 0, 0);
}

static void convert_silu(lw_torch_op *op) {
    activate(op, LW_ACTIVATION_SWISH, 1, 0);
}

static void convert_hard_sigmoid(lw_torch_op *op) {
    activate(op, LW_ACTIVATION_HARD_SIGMOID, 1.0 / 6, 0.5);
}

static void convert_relu6(lw_torch_op *op) {
    activate(op, LW_ACTIVATION_CLIP, 0, 6);
}

static void convert_hard_tanh(lw_torch_op *op) {
    activate(op, LW_ACTIVATION_CLIP, lw_torch_real(op, "min_val", -1),
             lw_torch_real(op, "max_val", 1));
}

static void convert_leaky_relu(lw_torch_op *op) {
    activate(op, LW_ACTIVATION_LEAKY_RELU, lw_torch_real(op, "negative_slope", 0.01), 0);
}

static void convert_elu(lw_torch_op *op) {
    double alpha = lw_torch_real(op, "alpha", 1);
    double scale = lw_torch_real(op, "scale", 1);
    lw_draft_require(&op->draft, lw_torch_real(op, "input_scale", 1) == 1);
    activate(op, scale == 1 ? LW_ACTIVATION_ELU : LW_ACTIVATION_SELU, alpha,
             scale == 1 ? 0 : scale);
}

static void convert_selu(lw_torch_op *op) {
    activate(op, LW_ACTIVATION_SELU, 1.6732632423543772, 1.0507009873554805);
}

static void convert_celu(lw_torch_op *op) {
    activate(op, LW_ACTIVATION_CELU, lw_torch_real(op, "alpha", 1), 0);
}

static void convert_gelu(lw_torch_op *op) {
    const char *form = lw_torch_text(op, "approximate", "none");
    lw_draft_require(&op->draft, lw_is_listed(form, "none tanh"));
    activate(op, lw_is_listed(form, "tanh") ? LW_ACTIVATION_GELU_TANH : LW_ACTIVATION_GELU, 0, 0);
}

static void convert_softplus(lw_torch_op *op) {
    double beta = lw_torch_real(op, "beta", 1);
    double threshold = lw_torch_real(op, "threshold", softplus_threshold);
    lw_draft_require(&op->draft, threshold >= softplus_threshold);
    if (beta == 1) {
        activate(op, LW_ACTIVATION_SOFTPLUS, 0, 0);
    } else {
        activate(op, LW_ACTIVATION_SCALED_SOFTPLUS, 1 / beta, beta);
    }
}

static void convert_log_sigmoid(lw_torch_op *op) {
    activate(op, LW_ACTIVATION_SCALED_SOFTPLUS, -1, -1);
}

/* The variant is what it shrinks by, in units of lambda. */
static void convert_shrink(lw_torch_op *op) {
    double lambda = lw_torch_real(op, "lambd", 0.5);
    activate(op, LW_ACTIVATION_SHRINK, lambda, op->variant * lambda);
}

static void bound_by(lw_torch_op *op, lw_arithmetic_operation operation, const char *bound) {
    lw_descriptor descriptor = lw_descriptor_default(LW_KIND_ARITHMETIC);
    descriptor.as.arithmetic.operation = operation;
    const char *input = lw_torch_operand(op, LW_TORCH_SELF);
    lw_torch_become(op, descriptor, LW_NAMES(input, lw_torch_operand(op, bound)));
}

static void convert_clamp(lw_torch_op *op) {
    bool has_least = lw_torch_has(op, "min");
    bool has_most = lw_torch_has(op, "max");
    if (lw_torch_item_or(op, "min", 0).tensor == NULL &&
        lw_torch_item_or(op, "max", 0).tensor == NULL) {
        activate(op, LW_ACTIVATION_CLIP, lw_torch_real(op, "min", -INFINITY),
                 lw_torch_real(op, "max", INFINITY));
        return;
    }
    bound_by(op, has_least ? LW_ARITHMETIC_MAX : LW_ARITHMETIC_MIN, has_least ? "min" : "max");
    if (has_least && has_most) {
        const char *raised = lw_step_wrap(&op->draft);
        const char *most = lw_torch_operand(op, "max");
        lw_torch_end_body(op, lw_step_arithmetic(&op->draft, LW_ARITHMETIC_MIN, raised, most));
    }
}

static void convert_prelu(lw_torch_op *op) {
    const char *input = lw_torch_operand(op, LW_TORCH_SELF);
    lw_draft_set_inputs(&op->draft, LW_NAMES(input, lw_torch_operand(op, "weight")));
    bool has_channels = lw_torch_input_shape(op).rank > 1 &&
                        lw_torch_shape_of(lw_torch_item_of(op, "weight")).rank == 1;
    op->draft.descriptor.as.prelu.broadcast_axis = has_channels ? 1 : -1;
}

static void convert_gated_unit(lw_torch_op *op) {
    lw_draft *draft = &op->draft;
    int axis = lw_torch_axis(op, "dim", -1);
    int64_t size = lw_torch_input_shape(op).dims[axis];
    lw_draft_require(draft, size >= 0);
    lw_draft_begin_body(draft);
    const char *input = lw_torch_operand(op, LW_TORCH_SELF);
    const char *first = lw_step_slice(draft, input, axis, 0, size / 2);
    const char *gate = lw_step_activate(draft, lw_step_slice(draft, input, axis, size / 2, size),
                                        (lw_activation_descriptor){LW_ACTIVATION_SIGMOID, 0, 0});
    lw_torch_end_body(op, lw_step_arithmetic(draft, LW_ARITHMETIC_MULTIPLY, first, gate));
}

static void convert_softmax(lw_torch_op *op) {
    lw_torch_ignore(op, "dtype half_to_float");
    op->draft.descriptor.as.softmax.function = (lw_softmax_function)op->variant;
    op->draft.descriptor.as.softmax.axis = lw_torch_axis(op, "dim", -1);
    lw_torch_take_operand(op);
}

static void convert_safe_softmax(lw_torch_op *op) {
    lw_torch_ignore(op, "dtype");
    lw_draft_begin_body(&op->draft);
    const char *scores = lw_torch_operand(op, LW_TORCH_SELF);
    int axis = lw_torch_axis(op, "dim", -1);
    lw_torch_end_body(op, lw_torch_step_safe_softmax(&op->draft, scores, op->result->dtype, axis));
}

/* The variant tells whether training drops single elements, and only scales the rest. */
static void convert_dropout(lw_torch_op *op) {
    lw_dropout_descriptor *dropout = &op->draft.descriptor.as.dropout;
    dropout->ratio = lw_torch_real(op, "p", 0);
    dropout->training = lw_torch_flag(op, "train", true) && dropout->ratio != 0;
    lw_draft_require(&op->draft, op->variant || !dropout->training);
    lw_torch_take_tensor(op);
}

static const lw_torch_converter rows[] = {
    {{"aten.relu", LW_KIND_ACTIVATION}, convert_plain, LW_ACTIVATION_RELU},
    {{"aten.sigmoid", LW_KIND_ACTIVATION}, convert_plain, LW_ACTIVATION_SIGMOID},
    {{"aten.tanh", LW_KIND_ACTIVATION}, convert_plain, LW_ACTIVATION_TANH},
    {{"aten.hardswish", LW_KIND_ACTIVATION}, convert_plain, LW_ACTIVATION_HARD_SWISH},
    {{"aten.mish", LW_KIND_ACTIVATION}, convert_plain, LW_ACTIVATION_MISH},
    {{"aten.silu", LW_KIND_ACTIVATION}, convert_silu, 0},
    {{"aten.hardsigmoid", LW_KIND_ACTIVATION}, convert_hard_sigmoid, 0},
    {{"aten.relu6", LW_KIND_ACTIVATION}, convert_relu6, 0},
    {{"aten.hardtanh", LW_KIND_ACTIVATION}, convert_hard_tanh, 0},
    {{"aten.leaky_relu", LW_KIND_ACTIVATION}, convert_leaky_relu, 0},
    {{"aten.elu", LW_KIND_ACTIVATION}, convert_elu, 0},
    {{"aten.selu", LW_KIND_ACTIVATION}, convert_selu, 0},
    {{"aten.celu", LW_KIND_ACTIVATION}, convert_celu, 0},
    {{"aten.gelu", LW_KIND_ACTIVATION}, convert_gelu, 0},
    {{"aten.softplus", LW_KIND_ACTIVATION}, convert_softplus, 0},
    {{"aten.log_sigmoid", LW_KIND_ACTIVATION}, convert_log_sigmoid, 0},
    {{"aten.hardshrink", LW_KIND_ACTIVATION}, convert_shrink, 0},
    {{"aten.softshrink", LW_KIND_ACTIVATION}, convert_shrink, 1},
    {{"aten.clamp", LW_KIND_ACTIVATION}, convert_clamp, 0},
    {{"aten.clip", LW_KIND_ACTIVATION}, convert_clamp, 0},
    {{"aten.clamp_min", LW_KIND_ACTIVATION}, convert_clamp, 0},
    {{"aten.clamp_max", LW_KIND_ACTIVATION}, convert_clamp, 0},
    {{"aten.prelu", LW_KIND_PRELU}, convert_prelu, 0},
    {{"aten.glu", LW_KIND_CALL}, convert_gated_unit, 0},
    {{"aten.softmax", LW_KIND_SOFTMAX}, convert_softmax, LW_SOFTMAX_PLAIN},
    {{"aten._softmax", LW_KIND_SOFTMAX}, convert_softmax, LW_SOFTMAX_PLAIN},
    {{"aten.log_softmax", LW_KIND_SOFTMAX}, convert_softmax, LW_SOFTMAX_LOG},
    {{"aten._log_softmax", LW_KIND_SOFTMAX}, convert_softmax, LW_SOFTMAX_LOG},
    {{"aten._safe_softmax", LW_KIND_CALL}, convert_safe_softmax, 0},
    {{"aten.dropout", LW_KIND_DROPOUT}, convert_dropout, true},
    {{"aten.native_dropout", LW_KIND_DROPOUT}, convert_dropout, true},
    {{"aten.feature_dropout", LW_KIND_DROPOUT}, convert_dropout, false},
    {{"aten.alpha_dropout", LW_KIND_DROPOUT}, convert_dropout, false},
    {{"aten.feature_alpha_dropout", LW_KIND_DROPOUT}, convert_dropout, false},
};

const lw_operator_table lw_torch_activations = LW_OPERATOR_TABLE(rows);

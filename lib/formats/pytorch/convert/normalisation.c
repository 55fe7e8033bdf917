/* Normalisations. The native_ forms also give their statistics, which inference does not use. */
#include "formats/pytorch/convert/tables.h"

#include <float.h>

static const double usual_epsilon = 1e-5;

/* These kinds take weights of a wider type than their input's, as PyTorch does. */
static const char *weight_of(lw_torch_op *op, const char *name) {
    return lw_torch_has(op, name) ? lw_torch_tensor(op, name) : NULL;
}

static void take_operands(lw_torch_op *op) {
    const char *input = lw_torch_operand(op, LW_TORCH_SELF);
    const char *scale = weight_of(op, "weight");
    lw_draft_set_inputs(&op->draft, LW_NAMES(input, scale, weight_of(op, "bias")));
    lw_torch_keep_results(op, 1);
}

/* A weight, or else one value for each channel. */
static const char *channel_weight(lw_torch_op *op, const char *name, double value) {
    if (lw_torch_has(op, name)) {
        return lw_torch_tensor(op, name);
    }
    lw_torch_item channels = lw_torch_size(op, lw_torch_item_of(op, LW_TORCH_SELF), 1);
    const char *shape = lw_torch_list_tensor(op, (lw_torch_list){&channels, 1});
    return lw_torch_step_shaped(&op->draft, LW_KIND_EXPAND, lw_torch_number(op, value), shape);
}

/* In training it also moves the stored statistics, which a run from a fresh state does not show. */
static void convert_batch_norm(lw_torch_op *op) {
    lw_torch_ignore(op, "momentum");
    double epsilon = lw_torch_real(op, "eps", usual_epsilon);
    lw_descriptor descriptor = LW_STEP_FIELDS(BATCH_NORM, batch_norm, .epsilon = epsilon);
    bool is_training = lw_torch_flag(op, "training use_input_stats", false);
    if (is_training && op->result->shape.rank > 2 && op->result->shape.dims[0] == 1) {
        /* This is how instance norms and standardised weights are written. */
        lw_torch_ignore(op, "running_mean running_var");
        op->draft.descriptor = lw_descriptor_default(LW_KIND_INSTANCE_NORM);
        op->draft.descriptor.as.instance_norm.epsilon = epsilon;
        take_operands(op);
        return;
    }
    if (is_training) {
        descriptor = lw_descriptor_default(LW_KIND_TRAINING_BATCH_NORM);
        descriptor.as.training_batch_norm.epsilon = epsilon;
    }
    const char *input = lw_torch_operand(op, LW_TORCH_SELF);
    const char *scale = channel_weight(op, "weight", 1);
    const char *bias = channel_weight(op, "bias", 0);
    const char *mean = channel_weight(op, "running_mean", 0);
    const char *variance = channel_weight(op, "running_var", 1);
    lw_torch_become(op, descriptor, LW_NAMES(input, scale, bias, mean, variance));
    lw_torch_keep_results(op, 1);
}

static void convert_instance_norm(lw_torch_op *op) {
    if (!lw_torch_flag(op, "use_input_stats", true)) {
        convert_batch_norm(op);
        return;
    }
    lw_torch_ignore(op, "momentum running_mean running_var");
    op->draft.descriptor.as.instance_norm.epsilon = lw_torch_real(op, "eps", usual_epsilon);
    take_operands(op);
}

static void convert_layer_norm(lw_torch_op *op) {
    lw_layer_norm_descriptor *norm = &op->draft.descriptor.as.layer_norm;
    size_t axes = lw_torch_list_of(op, "normalized_shape").count;
    double epsilon = op->result->dtype == LW_FLOAT64 ? DBL_EPSILON : FLT_EPSILON;
    norm->type = (lw_layer_norm_type)op->variant;
    norm->axis = -(int64_t)axes;
    norm->epsilon =
        lw_torch_real(op, "eps", norm->type == LW_LAYER_NORM_RMS ? epsilon : usual_epsilon);
    lw_draft_require(&op->draft, axes > 0);
    take_operands(op);
}

static void convert_group_norm(lw_torch_op *op) {
    lw_group_norm_descriptor *norm = &op->draft.descriptor.as.group_norm;
    lw_torch_ignore(op, "N C HxW");
    norm->groups = lw_torch_int(op, "num_groups group", 1);
    norm->epsilon = lw_torch_real(op, "eps", usual_epsilon);
    take_operands(op);
}

/* v * g / |v|, with a norm for each index of `dim`. */
static void convert_weight_norm(lw_torch_op *op) {
    lw_draft *draft = &op->draft;
    int rank = lw_torch_input_shape(op).rank;
    int64_t kept = lw_torch_int(op, "dim", 0);
    int64_t axes[LW_MAX_RANK];
    size_t count = 0;
    for (int axis = 0; axis < rank; axis++) {
        axes[count] = axis;
        count += axis != kept;
    }
    lw_draft_require(draft, kept >= -1 && count > 0);
    lw_descriptor length = LW_STEP_FIELDS(REDUCE, reduce, .operation = LW_REDUCE_L2,
                                          .axes = {axes, count}, .keep_dims = true);
    lw_draft_begin_body(draft);
    const char *direction = lw_torch_operand(op, LW_TORCH_SELF);
    const char *size = lw_torch_operand(op, "g");
    const char *factor = lw_step_arithmetic(draft, LW_ARITHMETIC_DIVIDE, size,
                                            lw_step_layer(draft, length, LW_NAMES(direction)));
    lw_torch_end_body(op, lw_step_arithmetic(draft, LW_ARITHMETIC_MULTIPLY, direction, factor));
}

static const lw_torch_converter rows[] = {
    {{"aten.batch_norm", LW_KIND_BATCH_NORM}, convert_batch_norm, 0},
    {{"aten.native_batch_norm", LW_KIND_BATCH_NORM}, convert_batch_norm, 0},
    {{"aten._native_batch_norm_legit", LW_KIND_BATCH_NORM}, convert_batch_norm, 0},
    {{"aten._native_batch_norm_legit_no_training", LW_KIND_BATCH_NORM}, convert_batch_norm, 0},
    {{"aten.instance_norm", LW_KIND_INSTANCE_NORM}, convert_instance_norm, 0},
    {{"aten.layer_norm", LW_KIND_LAYER_NORM}, convert_layer_norm, LW_LAYER_NORM_CENTRED},
    {{"aten.native_layer_norm", LW_KIND_LAYER_NORM}, convert_layer_norm, LW_LAYER_NORM_CENTRED},
    {{"aten.rms_norm", LW_KIND_LAYER_NORM}, convert_layer_norm, LW_LAYER_NORM_RMS},
    {{"aten.group_norm", LW_KIND_GROUP_NORM}, convert_group_norm, 0},
    {{"aten.native_group_norm", LW_KIND_GROUP_NORM}, convert_group_norm, 0},
    {{"aten._weight_norm", LW_KIND_CALL}, convert_weight_norm, 0},
};

const lw_operator_table lw_torch_normalisations = LW_OPERATOR_TABLE(rows);

/* Normalisations. */
#include "formats/paddle/convert/tables.h"

static void convert_batch_norm(lw_paddle_op *op) {
    bool infers = lw_paddle_int(op, "is_test", 0) && !lw_paddle_int(op, "trainable_statistics", 0);
    if (!(infers || lw_paddle_int(op, "use_global_stats", 0)) || lw_paddle_name(op, 3) == NULL ||
        lw_paddle_name(op, 4) == NULL) {
        lw_draft_decline(&op->draft);
    }
    lw_draft_set_inputs(&op->draft, LW_NAMES(lw_paddle_name(op, 0), lw_paddle_name(op, 3),
                                             lw_paddle_name(op, 4), lw_paddle_name(op, 1),
                                             lw_paddle_name(op, 2)));
    op->draft.descriptor.as.batch_norm.epsilon = lw_paddle_float(op, "epsilon", 1e-5);
    op->draft.descriptor.as.batch_norm.layout = lw_paddle_layout(op);
}

/* The scale and the bias are flat, however many axes they cover. */
static void convert_layer_norm(lw_paddle_op *op) {
    lw_layer_norm_descriptor *norm = &op->draft.descriptor.as.layer_norm;
    const lw_shape *shape = &lw_paddle_operand(op, 0)->shape;
    norm->epsilon = lw_paddle_float(op, "epsilon", 1e-5);
    norm->axis = lw_paddle_axis(op, lw_paddle_int(op, "begin_norm_axis", 1));
    for (size_t i = 1; i < 3 && !op->draft.declined && norm->axis < shape->rank - 1; i++) {
        lw_ints covered = {shape->dims + norm->axis, (size_t)(shape->rank - norm->axis)};
        if (lw_paddle_name(op, i) != NULL) {
            op->draft.layer_inputs[i] = lw_step_reshape(&op->draft, lw_paddle_name(op, i), covered);
        }
    }
}

static void convert_instance_norm(lw_paddle_op *op) {
    op->draft.descriptor.as.instance_norm.epsilon = lw_paddle_float(op, "epsilon", 1e-5);
}

static void convert_group_norm(lw_paddle_op *op) {
    op->draft.descriptor.as.group_norm = (lw_group_norm_descriptor){
        lw_paddle_int(op, "groups", 1), lw_paddle_float(op, "epsilon", 1e-5), lw_paddle_layout(op)};
}

#define BATCH_NORM_INPUTS "X Mean Variance Scale Bias"

static const lw_paddle_converter rows[] = {
    LW_PADDLE_ROWS("batch_norm", "batch_norm_", BATCH_NORM, convert_batch_norm, 0,
                   BATCH_NORM_INPUTS, "Y"),
    LW_PADDLE_ROW("1.batch_norm", BATCH_NORM, convert_batch_norm, 0, BATCH_NORM_INPUTS, "Y"),
    LW_PADDLE_ROWS("sync_batch_norm", "sync_batch_norm_", BATCH_NORM, convert_batch_norm, 0,
                   BATCH_NORM_INPUTS, "Y"),
    LW_PADDLE_ROWS("layer_norm", "layer_norm", LAYER_NORM, convert_layer_norm, 0, "X Scale Bias",
                   "Y"),
    LW_PADDLE_ROWS("instance_norm", "instance_norm", INSTANCE_NORM, convert_instance_norm, 0,
                   "X Scale Bias", "Y"),
    LW_PADDLE_ROWS("group_norm", "group_norm", GROUP_NORM, convert_group_norm, 0, "X Scale Bias",
                   "Y"),
};

const lw_operator_table lw_paddle_normalisations = LW_OPERATOR_TABLE(rows);

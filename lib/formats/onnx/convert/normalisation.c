/* ONNX's normalisations. */
#include "formats/onnx/convert/tables.h"

/* Before opset 14, further outputs mean training. The specification does not define the last two of
 * its five, so a node that has them stays opaque. */
static void convert_batch_norm(lw_onnx_node *node, int variant) {
    (void)variant;
    double epsilon = lw_onnx_float(node, "epsilon", 1e-5F);
    double momentum = lw_onnx_float(node, "momentum", 0.9F);
    bool per_cell = lw_onnx_int(node, "spatial", 1) == 0;
    bool trains = lw_onnx_int(node, "training_mode", 0) != 0;
    lw_onnx_ignore(node, "is_test");
    for (size_t i = 1; i < node->draft.outputs.count; i++) {
        trains = trains || node->draft.outputs.values[i][0] != '\0';
    }
    if (!trains) {
        node->draft.descriptor.as.batch_norm.epsilon = epsilon;
        node->draft.descriptor.as.batch_norm.per_cell = per_cell;
        return;
    }
    node->draft.descriptor = lw_descriptor_default(LW_KIND_TRAINING_BATCH_NORM);
    node->draft.descriptor.as.training_batch_norm.epsilon = epsilon;
    node->draft.descriptor.as.training_batch_norm.momentum = momentum;
    if (per_cell || node->draft.outputs.count > 3) {
        lw_draft_decline(&node->draft);
    }
}

static void convert_instance_norm(lw_onnx_node *node, int variant) {
    (void)variant;
    node->draft.descriptor.as.instance_norm.epsilon = lw_onnx_float(node, "epsilon", 1e-5F);
}

static void convert_layer_norm(lw_onnx_node *node, int type) {
    lw_layer_norm_descriptor *norm = &node->draft.descriptor.as.layer_norm;
    norm->type = (lw_layer_norm_type)type;
    norm->axis = lw_onnx_int(node, "axis", -1);
    norm->epsilon = lw_onnx_float(node, "epsilon", 1e-5F);
    norm->statistics_dtype = lw_onnx_dtype(node, "stash_type", LW_FLOAT32);
}

/* ONNX Runtime's older form of RMSNormalization, which can also give the inverse deviation. */
static void convert_simplified_norm(lw_onnx_node *node, int type) {
    convert_layer_norm(node, type);
    lw_draft_select_outputs(&node->draft, LW_INTS(0, -1, 1));
}

static const lw_onnx_operator rows[] = {
    {{"BatchNormalization", LW_KIND_BATCH_NORM}, convert_batch_norm, 0},
    {{"InstanceNormalization", LW_KIND_INSTANCE_NORM}, convert_instance_norm, 0},
    {{"LayerNormalization", LW_KIND_LAYER_NORM}, convert_layer_norm, LW_LAYER_NORM_CENTRED},
    {{"RMSNormalization", LW_KIND_LAYER_NORM}, convert_layer_norm, LW_LAYER_NORM_RMS},
    {{"SimplifiedLayerNormalization", LW_KIND_LAYER_NORM},
     convert_simplified_norm,
     LW_LAYER_NORM_RMS},
};

const lw_operator_table lw_onnx_normalisation_table = LW_OPERATOR_TABLE(rows);

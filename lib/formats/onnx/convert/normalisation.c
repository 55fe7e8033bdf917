/* ONNX's normalisations. */
#include "formats/onnx/convert/tables.h"

/* The forms for training, and the one with statistics for each cell, stay opaque. */
static void convert_batch_norm(lw_onnx_node *node, int variant) {
    (void)variant;
    node->descriptor.as.batch_norm.epsilon = lw_onnx_float(node, "epsilon", 1e-5F);
    lw_onnx_ignore(node, "momentum");
    bool trains = lw_onnx_int(node, "training_mode", 0) != 0 ||
                  lw_onnx_int(node, "is_test", node->opset >= 7) == 0;
    for (size_t i = 1; i < node->outputs.count; i++) {
        trains = trains || node->outputs.values[i][0] != '\0';
    }
    if (trains || lw_onnx_int(node, "spatial", 1) == 0) {
        lw_onnx_decline(node);
    }
}

static void convert_instance_norm(lw_onnx_node *node, int variant) {
    (void)variant;
    node->descriptor.as.instance_norm.epsilon = lw_onnx_float(node, "epsilon", 1e-5F);
}

static void convert_layer_norm(lw_onnx_node *node, int type) {
    lw_layer_norm_descriptor *norm = &node->descriptor.as.layer_norm;
    norm->type = (lw_layer_norm_type)type;
    norm->axis = lw_onnx_int(node, "axis", -1);
    norm->epsilon = lw_onnx_float(node, "epsilon", 1e-5F);
    norm->statistics_dtype = lw_onnx_dtype(node, "stash_type", LW_FLOAT32);
}

static const lw_onnx_operator rows[] = {
    {"", "BatchNormalization", LW_KIND_BATCH_NORM, convert_batch_norm, 0},
    {"", "InstanceNormalization", LW_KIND_INSTANCE_NORM, convert_instance_norm, 0},
    {"", "LayerNormalization", LW_KIND_LAYER_NORM, convert_layer_norm, LW_LAYER_NORM_CENTRED},
    {"", "RMSNormalization", LW_KIND_LAYER_NORM, convert_layer_norm, LW_LAYER_NORM_RMS},
};

const lw_onnx_table lw_onnx_normalisation_table = {rows, LW_COUNT(rows)};

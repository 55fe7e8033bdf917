/* The float operators into which ONNX Runtime's optimisers fuse several of ONNX's. */
#include "formats/onnx/convert/activation.h"
#include "formats/onnx/convert/tables.h"
#include "formats/onnx/convert/window.h"

static void convert_gelu(lw_onnx_node *node, int function) {
    if (lw_draft_has_input(&node->draft, 1)) {
        node->draft.descriptor = lw_descriptor_default(LW_KIND_BIASED_ACTIVATION);
        node->draft.descriptor.as.biased_activation.function = (lw_activation)function;
    } else {
        node->draft.descriptor.as.activation.function = (lw_activation)function;
    }
}

static void convert_quick_gelu(lw_onnx_node *node, int variant) {
    (void)variant;
    node->draft.descriptor.as.activation.function = LW_ACTIVATION_SWISH;
    node->draft.descriptor.as.activation.alpha = lw_onnx_float(node, "alpha", 1.702F);
}

/* The statistics, which only training asks for, leave it opaque. */
static void convert_skip_norm(lw_onnx_node *node, int type) {
    node->draft.descriptor.as.skip_layer_norm.type = (lw_layer_norm_type)type;
    node->draft.descriptor.as.skip_layer_norm.epsilon = lw_onnx_float(node, "epsilon", 1e-12F);
    if (type == LW_LAYER_NORM_RMS) {
        lw_draft_select_inputs(&node->draft, LW_INTS(0, 1, 2, -1, 3));
    }
    if (lw_draft_has_output(&node->draft, 1) || lw_draft_has_output(&node->draft, 2)) {
        lw_draft_decline(&node->draft);
    }
    lw_draft_select_outputs(&node->draft, LW_INTS(0, 3));
}

static void convert_embed_norm(lw_onnx_node *node, int quantised) {
    if (quantised) {
        lw_draft_select_inputs(&node->draft, LW_INTS(0, 1, 2, 3, 4, 5, 6, 7, -1, 8, 9, 10, 11, 12,
                                                     13, 14, 15, 16, 17));
    }
    node->draft.descriptor.as.embed_layer_norm.epsilon = lw_onnx_float(node, "epsilon", 1e-12F);
    /* It tells only whether the lengths are used. */
    lw_onnx_ignore(node, "mask_index_type");
}

static void convert_fused_matmul(lw_onnx_node *node, int variant) {
    (void)variant;
    lw_matmul_descriptor *matmul = &node->draft.descriptor.as.matmul;
    matmul->transpose_a = lw_onnx_int(node, "transA", 0) != 0;
    matmul->transpose_b = lw_onnx_int(node, "transB", 0) != 0;
    matmul->alpha = lw_onnx_float(node, "alpha", 1);
    matmul->rows_first_a = lw_onnx_int(node, "transBatchA", 0) != 0;
    matmul->rows_first_b = lw_onnx_int(node, "transBatchB", 0) != 0;
}

static lw_activation read_activation(lw_onnx_node *node) {
    static const lw_onnx_word words[] = {
        {"Clip", LW_ACTIVATION_CLIP},
        {"Elu", LW_ACTIVATION_ELU},
        {"HardSigmoid", LW_ACTIVATION_HARD_SIGMOID},
        {"LeakyRelu", LW_ACTIVATION_LEAKY_RELU},
        {"Relu", LW_ACTIVATION_RELU},
        {"ScaledTanh", LW_ACTIVATION_SCALED_TANH},
        {"Selu", LW_ACTIVATION_SELU},
        {"Sigmoid", LW_ACTIVATION_SIGMOID},
        {"Softplus", LW_ACTIVATION_SOFTPLUS},
        {"Softsign", LW_ACTIVATION_SOFTSIGN},
        {"Tanh", LW_ACTIVATION_TANH},
        {"ThresholdedRelu", LW_ACTIVATION_THRESHOLDED_RELU},
        {0},
    };
    return lw_onnx_choice(node, "activation", words, LW_ACTIVATION_NONE);
}

static void convert_fused_gemm(lw_onnx_node *node, int variant) {
    (void)variant;
    lw_dense_descriptor *dense = &node->draft.descriptor.as.dense;
    lw_onnx_read_gemm(node, dense);
    dense->activation = read_activation(node);
    const lw_onnx_parameters *usual = lw_onnx_parameters_of(dense->activation);
    bool has_gamma = dense->activation == LW_ACTIVATION_SELU;
    dense->activation_alpha = lw_onnx_float(node, "activation_alpha", usual->alpha);
    dense->activation_beta =
        lw_onnx_float(node, has_gamma ? "activation_gamma" : "activation_beta", usual->beta);
    if (dense->activation == LW_ACTIVATION_CLIP) {
        lw_draft_decline(&node->draft);
    }
}

static void convert_fused_conv(lw_onnx_node *node, int variant) {
    lw_conv_descriptor *conv = &node->draft.descriptor.as.conv;
    lw_onnx_convert_conv(node, variant);
    conv->activation = read_activation(node);
    lw_floats parameters = lw_onnx_floats(node, "activation_params");
    const lw_onnx_parameters *usual = lw_onnx_parameters_of(conv->activation);
    conv->activation_alpha = parameters.count > 0 ? parameters.values[0] : usual->alpha;
    conv->activation_beta = parameters.count > 1 ? parameters.values[1] : usual->beta;
    if (conv->activation == LW_ACTIVATION_CLIP && parameters.count != 2) {
        lw_draft_decline(&node->draft);
    }
}

static const lw_onnx_operator rows[] = {
    {{"com.microsoft:BiasGelu", LW_KIND_ACTIVATION}, convert_gelu, LW_ACTIVATION_GELU},
    {{"com.microsoft:EmbedLayerNormalization", LW_KIND_EMBED_LAYER_NORM},
     convert_embed_norm,
     false},
    {{"com.microsoft:FastGelu", LW_KIND_ACTIVATION}, convert_gelu, LW_ACTIVATION_GELU_TANH},
    {{"com.microsoft:FusedConv", LW_KIND_CONV}, convert_fused_conv, 0},
    {{"com.microsoft:FusedGemm", LW_KIND_DENSE}, convert_fused_gemm, 0},
    {{"com.microsoft:FusedMatMul", LW_KIND_MATMUL}, convert_fused_matmul, 0},
    {{"com.microsoft:Gelu", LW_KIND_ACTIVATION}, convert_gelu, LW_ACTIVATION_GELU},
    {{"com.microsoft:QEmbedLayerNormalization", LW_KIND_EMBED_LAYER_NORM},
     convert_embed_norm,
     true},
    {{"com.microsoft:QuickGelu", LW_KIND_ACTIVATION}, convert_quick_gelu, 0},
    {{"com.microsoft:SkipLayerNormalization", LW_KIND_SKIP_LAYER_NORM},
     convert_skip_norm,
     LW_LAYER_NORM_CENTRED},
    {{"com.microsoft:SkipSimplifiedLayerNormalization", LW_KIND_SKIP_LAYER_NORM},
     convert_skip_norm,
     LW_LAYER_NORM_RMS},
};

const lw_operator_table lw_onnx_fused_table = LW_OPERATOR_TABLE(rows);

/* ONNX's random operators. */
#include "formats/onnx/convert/tables.h"

static void convert_random(lw_onnx_node *node, int distribution) {
    lw_random_descriptor *random = &node->draft.descriptor.as.random;
    bool is_like = lw_draft_has_input(&node->draft, 0);
    random->distribution = (lw_distribution)distribution;
    random->shape = lw_onnx_ints(node, "shape");
    random->dtype = lw_onnx_dtype(node, "dtype", is_like ? LW_DTYPE_UNKNOWN : LW_FLOAT32);
    random->seed = lw_onnx_float(node, "seed", 0);
    if (distribution == LW_DISTRIBUTION_NORMAL) {
        random->mean = lw_onnx_float(node, "mean", 0);
        random->deviation = lw_onnx_float(node, "scale", 1);
    } else {
        random->low = lw_onnx_float(node, "low", 0);
        random->high = lw_onnx_float(node, "high", 1);
    }
}

static void convert_bernoulli(lw_onnx_node *node, int variant) {
    (void)variant;
    node->draft.descriptor.as.bernoulli.dtype = lw_onnx_dtype(node, "dtype", LW_DTYPE_UNKNOWN);
    node->draft.descriptor.as.bernoulli.seed = lw_onnx_float(node, "seed", 0);
}

static void convert_multinomial(lw_onnx_node *node, int variant) {
    (void)variant;
    lw_multinomial_descriptor *draw = &node->draft.descriptor.as.multinomial;
    draw->samples = lw_onnx_int(node, "sample_size", 1);
    draw->dtype = lw_onnx_dtype(node, "dtype", LW_INT32);
    draw->seed = lw_onnx_float(node, "seed", 0);
}

static const lw_onnx_operator rows[] = {
    {{"Bernoulli", LW_KIND_BERNOULLI}, convert_bernoulli, 0},
    {{"Multinomial", LW_KIND_MULTINOMIAL}, convert_multinomial, 0},
    {{"RandomNormal", LW_KIND_RANDOM}, convert_random, LW_DISTRIBUTION_NORMAL},
    {{"RandomNormalLike", LW_KIND_RANDOM}, convert_random, LW_DISTRIBUTION_NORMAL},
    {{"RandomUniform", LW_KIND_RANDOM}, convert_random, LW_DISTRIBUTION_UNIFORM},
    {{"RandomUniformLike", LW_KIND_RANDOM}, convert_random, LW_DISTRIBUTION_UNIFORM},
};

const lw_operator_table lw_onnx_random_table = LW_OPERATOR_TABLE(rows);

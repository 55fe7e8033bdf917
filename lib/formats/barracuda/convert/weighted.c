/* Dense layers, and those with a scale and a bias for each channel. */
#include "formats/barracuda/node.h"

/* The weights are [features, 1, 1, outputs], and each sample is one row. */
static void convert_dense(nn_node *node) {
    lw_draft *draft = &node->draft;
    if (!nn_expect(node, 1, 2)) {
        return;
    }
    const int64_t *dims = node->layer->weights[0].array.shape.dims;
    if (dims[1] != 1 || dims[2] != 1) {
        lw_draft_decline(draft);
        return;
    }
    const char *input = node->layer->inputs.values[0];
    const char *weights = nn_add_weight(node, 0, LW_SHAPE(dims[0], dims[3]));
    const char *bias = nn_add_vector(node, 1);
    NN_FIELDS(node, dense)->rows = LW_ROWS_LAST_AXIS;
    node->gives_vector = true;
    if (node->takes_vectors) {
        lw_draft_set_inputs(draft, LW_NAMES(input, weights, bias));
        return;
    }
    lw_descriptor dense = node->draft.descriptor;
    lw_draft_begin_body(draft);
    const char *rows = lw_step_reshape(draft, input, LW_INTS(0, 1, 1, -1));
    lw_draft_end_body(draft, LW_NAMES(lw_step_layer(draft, dense, LW_NAMES(rows, weights, bias))));
}

static void take_scale_and_bias(nn_node *node) {
    if (nn_expect(node, 1, 2)) {
        const char *scale = nn_add_vector(node, 0);
        const char *bias = nn_add_vector(node, 1);
        lw_draft_set_inputs(&node->draft, LW_NAMES(node->layer->inputs.values[0], scale, bias));
    }
}

static void convert_scale_bias(nn_node *node) {
    NN_FIELDS(node, scale_bias)->layout = LW_CHANNELS_LAST;
    take_scale_and_bias(node);
}

static void convert_normalisation(nn_node *node) {
    NN_FIELDS(node, instance_norm)->layout = LW_CHANNELS_LAST;
    NN_FIELDS(node, instance_norm)->epsilon = node->layer->beta;
    take_scale_and_bias(node);
}

static const nn_converter rows[] = {
    {{"Dense", LW_KIND_DENSE}, 1, convert_dense, 0},
    {{"ScaleBias", LW_KIND_SCALE_BIAS}, 51, convert_scale_bias, 0},
    {{"Normalization", LW_KIND_INSTANCE_NORM}, 52, convert_normalisation, 0},
};

const lw_operator_table nn_weighted_table = LW_OPERATOR_TABLE(rows);

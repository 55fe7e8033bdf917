/* Layers that work on height and width. Their lists have the width first. */
#include "formats/barracuda/node.h"

enum {
    SAME_UPPER = -1,
};

static lw_ints read_pair(nn_node *node, lw_ints pair) {
    node->draft.declined |= pair.count != 2;
    return pair.count == 2 ? lw_draft_ints(&node->draft, LW_INTS(pair.values[1], pair.values[0]))
                           : (lw_ints){0};
}

static lw_padding read_pads(nn_node *node, lw_ints *pads) {
    lw_ints pad = node->layer->pad;
    if (pad.count == 1 && pad.values[0] == SAME_UPPER) {
        return LW_PADDING_SAME_UPPER;
    }
    node->draft.declined |= pad.count != 4;
    if (pad.count == 4) {
        *pads = lw_draft_ints(&node->draft,
                              LW_INTS(pad.values[1], pad.values[0], pad.values[3], pad.values[2]));
    }
    return LW_PADDING_EXPLICIT;
}

/* The kernel is [height, width, inputs, outputs]. */
static void take_kernel_and_bias(nn_node *node) {
    if (nn_expect(node, 1, 2)) {
        const char *kernel = nn_add_weight(node, 0, node->layer->weights[0].array.shape);
        const char *bias = nn_add_vector(node, 1);
        lw_draft_set_inputs(&node->draft, LW_NAMES(node->layer->inputs.values[0], kernel, bias));
    }
}

static void convert_conv(nn_node *node) {
    lw_conv_descriptor *conv = NN_FIELDS(node, conv);
    conv->strides = read_pair(node, node->layer->stride);
    conv->padding = read_pads(node, &conv->pads);
    conv->layout = LW_CHANNELS_LAST;
    conv->weight_layout = LW_WEIGHTS_HWIO;
    /* A 1x1 convolution of a vector, as in a classifier's head, is one too. */
    for (size_t i = 0; i < conv->pads.count; i++) {
        node->gives_vector &= conv->pads.values[i] == 0;
    }
    take_kernel_and_bias(node);
}

static void convert_depthwise(nn_node *node) {
    if (nn_expect(node, 1, 2)) {
        const int64_t *dims = node->layer->weights[0].array.shape.dims;
        NN_FIELDS(node, conv)->groups = dims[3];
        node->draft.declined |= dims[2] != 1;
        convert_conv(node);
    }
}

static void convert_transposed(nn_node *node) {
    lw_conv_transpose_descriptor *conv = NN_FIELDS(node, conv_transpose);
    conv->strides = read_pair(node, node->layer->stride);
    conv->padding = read_pads(node, &conv->pads);
    if (node->layer->pool.count > 0) {
        conv->output_padding = read_pair(node, node->layer->pool);
    }
    conv->layout = LW_CHANNELS_LAST;
    conv->weight_layout = LW_WEIGHTS_HWIO;
    node->gives_vector = false;
    take_kernel_and_bias(node);
}

/* The factors are in `pool`. A positive axis asks for another method. */
static void convert_upsample(nn_node *node) {
    lw_ints factors = read_pair(node, node->layer->pool);
    node->draft.declined |= node->layer->axis > 0;
    node->gives_vector = false;
    if (!nn_expect(node, 1, 0) || factors.count != 2) {
        return;
    }
    lw_resize_descriptor *resize = NN_FIELDS(node, resize);
    resize->method = LW_RESIZE_NEAREST;
    resize->scales = lw_draft_floats(
        &node->draft, LW_FLOATS((double)factors.values[0], (double)factors.values[1]));
    resize->coordinates = LW_ASYMMETRIC;
    resize->rounding = LW_NEAREST_FLOOR;
    resize->layout = LW_CHANNELS_LAST;
}

static void convert_pool(nn_node *node) {
    lw_pool_descriptor *pool = NN_FIELDS(node, pool);
    pool->type = (lw_pool_type)node->variant;
    pool->size = read_pair(node, node->layer->pool);
    pool->strides = read_pair(node, node->layer->stride);
    pool->padding = read_pads(node, &pool->pads);
    pool->layout = LW_CHANNELS_LAST;
    node->gives_vector = false;
    nn_expect(node, 1, 0);
}

static void convert_global_pool(nn_node *node) {
    NN_FIELDS(node, global_pool)->type = (lw_pool_type)node->variant;
    NN_FIELDS(node, global_pool)->layout = LW_CHANNELS_LAST;
    node->gives_vector = true;
    nn_expect(node, 1, 0);
}

static void convert_border(nn_node *node) {
    lw_ints pads = {0};
    read_pads(node, &pads);
    node->gives_vector = false;
    node->draft.declined |= pads.count != 4;
    if (nn_expect(node, 1, 0) && pads.count == 4) {
        const int64_t *sides = pads.values;
        NN_FIELDS(node, pad)->pads = lw_draft_ints(
            &node->draft, LW_INTS(0, sides[0], sides[1], 0, 0, sides[2], sides[3], 0));
        NN_FIELDS(node, pad)->value = node->layer->beta;
    }
}

static const nn_converter rows[] = {
    {{"Conv2D", LW_KIND_CONV}, 20, convert_conv, 0},
    {{"DepthwiseConv2D", LW_KIND_CONV}, 21, convert_depthwise, 0},
    {{"Conv2DTrans", LW_KIND_CONV_TRANSPOSE}, 22, convert_transposed, 0},
    {{"Upsample2D", LW_KIND_RESIZE}, 23, convert_upsample, 0},
    {{"MaxPool2D", LW_KIND_POOL}, 25, convert_pool, LW_POOL_MAX},
    {{"AvgPool2D", LW_KIND_POOL}, 26, convert_pool, LW_POOL_AVERAGE},
    {{"GlobalMaxPool2D", LW_KIND_GLOBAL_POOL}, 27, convert_global_pool, LW_POOL_MAX},
    {{"GlobalAvgPool2D", LW_KIND_GLOBAL_POOL}, 28, convert_global_pool, LW_POOL_AVERAGE},
    {{"Border2D", LW_KIND_PAD}, 29, convert_border, 0},
};

const lw_operator_table nn_window_table = LW_OPERATOR_TABLE(rows);

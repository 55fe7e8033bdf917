/* Convolutions, dense layers, pooling and resizing. Descriptors have the width first. */
#include "formats/armnn/node.h"

enum {
    LAYER_WEIGHTS = 2,
    LAYER_BIAS = 3,
    FEATURE_WEIGHT_LAYOUT = 1,
};

/* From the places of left, right, top and bottom. */
static lw_ints read_pads(armnn_node *node, unsigned left) {
    return lw_draft_ints(&node->draft,
                         LW_INTS(armnn_count(node, left + 2, 0), armnn_count(node, left, 0),
                                 armnn_count(node, left + 3, 0), armnn_count(node, left + 1, 0)));
}

static lw_ints read_sizes(armnn_node *node, unsigned width, int64_t fallback) {
    return lw_draft_ints(&node->draft, LW_INTS(armnn_count(node, width + 1, fallback),
                                               armnn_count(node, width, fallback)));
}

static lw_weight_layout usual_weights(lw_layout layout) {
    return layout == LW_CHANNELS_LAST ? LW_WEIGHTS_OHWI : LW_WEIGHTS_OIHW;
}

/* Tells whether there is a bias. */
static bool read_conv(armnn_node *node) {
    lw_conv_descriptor *conv = ARMNN_FIELDS(node, conv);
    conv->pads = read_pads(node, 0);
    conv->strides = read_sizes(node, 4, 0);
    conv->dilations = read_sizes(node, 6, 1);
    conv->layout = armnn_layout(node, 9, LW_CHANNELS_FIRST);
    conv->weight_layout = usual_weights(conv->layout);
    return armnn_byte(node, 8, 0) != 0;
}

static void convert_conv(armnn_node *node) {
    armnn_take_weights(node, read_conv(node));
}

/* From [multiplier, inputs, h, w] to [1, outputs, h, w], where an input's outputs are adjacent. */
static void regroup(armnn_node *node, lw_tensor_spec *spec) {
    lw_array stored = {spec->dtype, spec->shape, (void *)spec->data};
    size_t multiplier = (size_t)spec->shape.dims[0];
    size_t inputs = (size_t)spec->shape.dims[1];
    size_t area = (size_t)(spec->shape.dims[2] * spec->shape.dims[3]);
    spec->shape.dims[0] = 1;
    spec->shape.dims[1] = (int64_t)(multiplier * inputs);
    spec->quantisation.axis = spec->quantisation.scales.count > 1;
    if (multiplier == 1) {
        return;
    }
    lw_array copy = {spec->dtype, spec->shape,
                     lw_draft_scratch(&node->draft, lw_array_bytes(&stored), 1)};
    for (size_t i = 0; copy.data != NULL && i < multiplier * inputs; i++) {
        lw_array_copy(&copy, (i % inputs * multiplier + i / inputs) * area, &stored, i * area,
                      area);
    }
    spec->data = copy.data;
    spec->borrow = false;
}

static void convert_depthwise(armnn_node *node) {
    bool has_bias = read_conv(node);
    lw_conv_descriptor *conv = ARMNN_FIELDS(node, conv);
    conv->groups = node->input.shape.dims[conv->layout == LW_CHANNELS_LAST ? 3 : 1];
    node->draft.declined |= node->input.shape.rank != 4 || conv->groups < 1;
    lw_fb_table features = lw_fb_child(node->index->graph, ARMNN_GRAPH_FEATURES);
    if (lw_fb_int(features, FEATURE_WEIGHT_LAYOUT, LW_UINT32, 0) > 0) {
        conv->weight_layout = LW_WEIGHTS_IHWO;
        armnn_take_weights(node, has_bias);
        return;
    }
    conv->weight_layout = LW_WEIGHTS_IOHW;
    lw_tensor_spec spec = armnn_constant(node, node->layer->table, LAYER_WEIGHTS);
    node->draft.declined |=
        spec.data == NULL || spec.shape.rank != 4 || lw_shape_count(&spec.shape) < 1;
    if (!node->draft.declined) {
        regroup(node, &spec);
        const char *weights = lw_draft_add_constant(&node->draft, "weights", spec);
        const char *bias = has_bias ? armnn_add_weight(node, LAYER_BIAS, "bias") : NULL;
        lw_draft_set_inputs(&node->draft, LW_NAMES(node->draft.inputs.values[0], weights, bias));
    }
}

/* The result's stated size decides how much is cut from each end, or added to it. */
static void convert_transposed(armnn_node *node) {
    lw_conv_transpose_descriptor *conv = ARMNN_FIELDS(node, conv_transpose);
    conv->strides = read_sizes(node, 4, 0);
    conv->layout = armnn_layout(node, 7, LW_CHANNELS_FIRST);
    conv->weight_layout = usual_weights(conv->layout);
    lw_shape weights = armnn_constant(node, node->layer->table, LAYER_WEIGHTS).shape;
    int64_t pads[4] = {armnn_count(node, 2, 0), armnn_count(node, 0, 0)};
    int64_t added[2] = {0};
    LW_FB_IGNORE(node->options, 1, 3); /* The pads at the end follow from the result's shape. */
    node->draft.declined |=
        weights.rank != 4 || node->input.shape.rank != 4 || node->result.shape.rank != 4;
    for (size_t i = 0; i < 2 && !node->draft.declined && node->draft.status == LW_OK; i++) {
        size_t axis = i + (conv->layout == LW_CHANNELS_LAST ? 1 : 2);
        int64_t size = node->input.shape.dims[axis];
        int64_t wanted = node->result.shape.dims[axis];
        node->draft.declined |= size < 1 || size > INT16_MAX * INT16_MAX || wanted < 1;
        int64_t spare = node->draft.declined ? 0
                                             : (size - 1) * conv->strides.values[i] +
                                                   weights.dims[axis] - pads[i] - wanted;
        pads[2 + i] = spare > 0 ? spare : 0;
        added[i] = pads[2 + i] - spare;
    }
    conv->pads = lw_draft_ints(&node->draft, (lw_ints){pads, LW_COUNT(pads)});
    conv->output_padding = lw_draft_ints(&node->draft, (lw_ints){added, LW_COUNT(added)});
    armnn_take_weights(node, armnn_byte(node, 6, 0) != 0);
}

static void convert_dense(armnn_node *node) {
    ARMNN_FIELDS(node, dense)->transpose_weights = armnn_byte(node, 1, 0) != 0;
    ARMNN_FIELDS(node, dense)->rows = LW_ROWS_FLATTENED;
    armnn_take_weights(node, armnn_byte(node, 0, 0) != 0);
}

/* Strides of 0 ask for one window over everything. */
static void convert_pool(armnn_node *node) {
    lw_pool_descriptor *pool = ARMNN_FIELDS(node, pool);
    pool->type =
        (lw_pool_type)armnn_choose(node, 0, LW_INTS(LW_POOL_MAX, LW_POOL_AVERAGE, LW_POOL_L2));
    pool->pads = read_pads(node, 1);
    pool->size = read_sizes(node, 5, 0);
    pool->strides = read_sizes(node, 7, 0);
    if (armnn_count(node, 7, 0) == 0 && armnn_count(node, 8, 0) == 0) {
        pool->strides = lw_draft_ints(&node->draft, LW_INTS(INT32_MAX, INT32_MAX));
    }
    pool->rounding = (lw_rounding)armnn_choose(node, 9, LW_INTS(LW_ROUND_FLOOR, LW_ROUND_CEIL));
    pool->count_pads = armnn_choose(node, 10, LW_INTS(true, false)) && pool->type != LW_POOL_MAX;
    pool->layout = armnn_layout(node, 11, LW_CHANNELS_LAST);
}

static void read_resize(armnn_node *node, lw_resize_method method, lw_ints sizes, unsigned layout) {
    bool aligns_corners = armnn_byte(node, layout + 1, 0) != 0;
    bool has_half_pixels = armnn_byte(node, layout + 2, 0) != 0;
    lw_draft_set_sampling(&node->draft, method, aligns_corners, has_half_pixels);
    ARMNN_FIELDS(node, resize)->sizes = lw_draft_ints(&node->draft, sizes);
    ARMNN_FIELDS(node, resize)->layout = armnn_layout(node, layout, LW_CHANNELS_LAST);
}

static void convert_resize(armnn_node *node) {
    int64_t method = armnn_choose(node, 2, LW_INTS(LW_RESIZE_NEAREST, LW_RESIZE_LINEAR));
    read_resize(node, (lw_resize_method)method,
                LW_INTS(armnn_count(node, 0, 0), armnn_count(node, 1, 0)), 3);
}

static void convert_bilinear(armnn_node *node) {
    read_resize(node, LW_RESIZE_LINEAR, read_sizes(node, 0, 0), 2);
}

static const armnn_converter rows[] = {
    {{"Convolution2dLayer", LW_KIND_CONV}, 6, 1, convert_conv, 0},
    {{"DepthwiseConvolution2dLayer", LW_KIND_CONV}, 7, 1, convert_depthwise, 0},
    {{"TransposeConvolution2dLayer", LW_KIND_CONV_TRANSPOSE}, 44, 1, convert_transposed, 0},
    {{"FullyConnectedLayer", LW_KIND_DENSE}, 8, 1, convert_dense, 0},
    {{"Pooling2dLayer", LW_KIND_POOL}, 13, 1, convert_pool, 0},
    {{"ResizeLayer", LW_KIND_RESIZE}, 45, 1, convert_resize, 0},
    {{"ResizeBilinearLayer", LW_KIND_RESIZE}, 26, 1, convert_bilinear, 0},
};

const lw_operator_table armnn_window_table = LW_OPERATOR_TABLE(rows);

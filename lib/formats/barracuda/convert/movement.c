/* Layers that reshape, join, cut or mark. */
#include "formats/barracuda/node.h"

static void convert_flatten(nn_node *node) {
    NN_FIELDS(node, reshape)->shape = lw_draft_ints(&node->draft, LW_INTS(0, 1, 1, -1));
    node->gives_vector = true;
    nn_expect(node, 1, 0);
}

/* The shape is `pool`, or else that of a second input. */
static void convert_reshape(nn_node *node) {
    lw_draft *draft = &node->draft;
    const nn_layer *layer = node->layer;
    if (layer->pool.count == 4) {
        NN_FIELDS(node, reshape)->shape = layer->pool;
        node->gives_vector = layer->pool.values[1] == 1 && layer->pool.values[2] == 1;
        nn_expect(node, 1, 0);
        return;
    }
    node->draft.declined |= layer->pool.count > 0;
    if (!nn_expect(node, 2, 0)) {
        return;
    }
    const char *like = layer->inputs.values[1];
    node->gives_vector = lw_map_get(&node->reader->vectors, like) != NULL;
    lw_draft_begin_body(draft);
    lw_field_input shape = {"shape", lw_step_plain(draft, LW_KIND_SHAPE, LW_NAMES(like))};
    const char *result = lw_step_bound(draft, lw_descriptor_default(LW_KIND_RESHAPE),
                                       layer->inputs.values[0], shape);
    lw_draft_end_body(draft, LW_NAMES(result));
}

static void convert_concat(nn_node *node) {
    int64_t axis = nn_axis(node);
    NN_FIELDS(node, concat)->axis = axis;
    node->gives_vector &= axis == 0 || axis == 3;
    node->draft.declined |= node->layer->inputs.count == 0 || node->layer->weight_count > 0;
}

/* Ranges start at `pad` and end at `pool`, where 0 is the axis's end. A step of 0 takes one index,
 * and keeps the axis. */
static void convert_slice(nn_node *node) {
    const nn_layer *layer = node->layer;
    lw_ranges ranges = {.count = 4};
    node->draft.declined |=
        layer->pad.count != 4 || layer->pool.count != 4 || layer->stride.count != 4;
    for (size_t axis = 0; axis < 4 && nn_expect(node, 1, 0); axis++) {
        int64_t step = layer->stride.values[axis];
        int64_t end = step == 0 ? layer->pad.values[axis] + 1 : layer->pool.values[axis];
        ranges.begin[axis] = layer->pad.values[axis];
        ranges.end[axis] = end != 0 ? end : INT64_MAX;
        ranges.steps[axis] = step != 0 ? step : 1;
        /* Going backwards, 0 could be either end. */
        node->draft.declined |= step < 0;
    }
    lw_draft_set_ranges(&node->draft, ranges, (lw_shape){.rank = LW_RANK_UNKNOWN}, 0);
}

/* Gives [batch, 1, indices, depth]. */
static void convert_one_hot(nn_node *node) {
    lw_draft *draft = &node->draft;
    node->draft.declined |= !node->takes_vectors || node->layer->pool.count != 1;
    if (!nn_expect(node, 1, 0)) {
        return;
    }
    lw_descriptor mark = lw_descriptor_default(LW_KIND_ONE_HOT);
    mark.as.one_hot.depth = node->layer->pool.values[0];
    mark.as.one_hot.on_value = node->layer->alpha;
    mark.as.one_hot.off_value = node->layer->beta;
    mark.as.one_hot.wraps = false;
    node->gives_vector = false;
    lw_draft_begin_body(draft);
    const char *rows = lw_step_reshape(draft, node->layer->inputs.values[0], LW_INTS(0, 1, -1));
    const char *indices = lw_step_cast(draft, rows, LW_INT64);
    lw_draft_end_body(draft, LW_NAMES(lw_step_layer(draft, mark, LW_NAMES(indices))));
}

static const nn_converter rows[] = {
    {{"OneHot", LW_KIND_CALL}, 67, convert_one_hot, 0},
    {{"Flatten", LW_KIND_RESHAPE}, 200, convert_flatten, 0},
    {{"Reshape", LW_KIND_RESHAPE}, 201, convert_reshape, 0},
    {{"Concat", LW_KIND_CONCAT}, 210, convert_concat, 0},
    {{"StridedSlice", LW_KIND_STRIDED_SLICE}, 211, convert_slice, 0},
};

const lw_operator_table nn_movement_table = LW_OPERATOR_TABLE(rows);

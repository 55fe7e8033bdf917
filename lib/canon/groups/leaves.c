/* A vertex for each node, with the idiom and the facts that the node has by itself. */
#include "canon/groups/vertex.h"
#include "canon/normalise.h"

enum {
    FEWEST_FEATURES = 8, /* Of an embedding. Fewer are coordinates, as of anchors. */
};

bool lw_only_passes(lw_kind kind) {
    static const bool kinds[LW_KIND_COUNT] = {
        [LW_KIND_COPY] = true,          [LW_KIND_RESHAPE] = true,
        [LW_KIND_FLATTEN] = true,       [LW_KIND_SQUEEZE] = true,
        [LW_KIND_UNSQUEEZE] = true,     [LW_KIND_PERMUTE] = true,
        [LW_KIND_EXPAND] = true,        [LW_KIND_CAST] = true,
        [LW_KIND_DROPOUT] = true,       [LW_KIND_QUANTISE] = true,
        [LW_KIND_DEQUANTISE] = true,    [LW_KIND_DYNAMIC_QUANTISE] = true,
        [LW_KIND_FAKE_QUANTISE] = true,
    };
    return kinds[kind];
}

bool lw_is_plain(const lw_vertex *vertex) {
    if (!lw_is_idiom(vertex, LW_IDIOM_LAYER) && !lw_is_idiom(vertex, LW_IDIOM_ACTIVATION)) {
        return false;
    }
    lw_kind kind = vertex->group.descriptor->kind;
    lw_family family = lw_kind_describe(kind)->family;
    return !vertex->has_weights &&
           (family == LW_FAMILY_ELEMENTWISE || family == LW_FAMILY_ACTIVATION ||
            family == LW_FAMILY_SHAPE || family == LW_FAMILY_MOVEMENT || kind == LW_KIND_REDUCE ||
            kind == LW_KIND_SCALE_BIAS || kind == LW_KIND_CUMULATIVE || kind == LW_KIND_NON_ZERO ||
            (kind == LW_KIND_MATMUL && vertex->input_count == 1));
}

static int64_t size_of(lw_shape shape, int axis) {
    axis += axis < 0 ? shape.rank : 0;
    return axis >= 0 && axis < shape.rank && shape.dims[axis] > 0 ? shape.dims[axis] : 0;
}

int64_t lw_last_size(const lw_tensor *tensor) {
    return tensor != NULL ? size_of(tensor->array.shape, -1) : 0;
}

/* Of rank 0 if the operand is no weight. */
static lw_shape weight_shape(const lw_node *node, size_t operand) {
    const lw_weight *weight = operand < node->input_count ? node->operands[operand].weight : NULL;
    return weight != NULL ? lw_weight_shape(weight) : (lw_shape){0};
}

static int64_t stride_of(const lw_node *node) {
    lw_ints strides = lw_field_named(&node->descriptor, "strides").ints;
    int64_t greatest = 1;
    for (size_t i = 0; i < strides.count; i++) {
        greatest = strides.values[i] > greatest ? strides.values[i] : greatest;
    }
    return greatest;
}

static int64_t product_of(int64_t a, int64_t b) {
    int64_t product = 0;
    return __builtin_mul_overflow(a, b, &product) ? 0 : product;
}

static void read_conv(const lw_node *node, lw_vertex *vertex) {
    lw_group_facts *facts = &vertex->group.facts;
    int64_t groups = lw_field_named(&node->descriptor, "groups").integer;
    int channels = lw_field_named(&node->descriptor, "layout").integer == LW_CHANNELS_LAST ? -1 : 1;
    vertex->group.idiom = LW_IDIOM_CONV;
    vertex->has_weights = true;
    vertex->upsamples = node->descriptor.kind == LW_KIND_CONV_TRANSPOSE && stride_of(node) > 1;
    facts->stride = node->descriptor.kind == LW_KIND_CONV_TRANSPOSE ? 1 : stride_of(node);
    facts->width = size_of(lw_shape_in_frame(node, node->layer->outputs[0]), channels);
    facts->input_width = size_of(lw_shape_in_frame(node, node->layer->inputs[0]), channels);
    if (node->descriptor.kind == LW_KIND_CONV && weight_shape(node, 1).rank > 0 &&
        node->descriptor.as.conv.weight_layout == LW_WEIGHTS_OIHW) {
        facts->width = size_of(weight_shape(node, 1), 0);
        facts->input_width = product_of(size_of(weight_shape(node, 1), 1), groups);
    }
    facts->is_depthwise = groups > 1 && groups == facts->input_width;
    facts->norm = node->norm != NULL ? LW_NORM_BATCH : LW_NORM_NONE;
}

static void read_product(const lw_node *node, lw_vertex *vertex) {
    lw_kind kind = node->descriptor.kind;
    lw_group_facts *facts = &vertex->group.facts;
    lw_shape weights = weight_shape(node, kind == LW_KIND_QUANTISED_MATMUL ? 3 : 1);
    if (weights.rank < 2 || node->operands[0].node == NULL) {
        return;
    }
    vertex->group.idiom = LW_IDIOM_DENSE;
    vertex->has_weights = true;
    facts->width = lw_last_size(node->layer->outputs[0]);
    facts->input_width = lw_last_size(node->layer->inputs[0]);
    facts->norm = node->norm != NULL ? LW_NORM_BATCH : LW_NORM_NONE;
    if (kind == LW_KIND_DENSE || kind == LW_KIND_MATMUL) {
        bool is_transposed = kind == LW_KIND_DENSE ? node->descriptor.as.dense.transpose_weights
                                                   : node->descriptor.as.matmul.transpose_b;
        facts->width = size_of(weights, is_transposed ? -2 : -1);
        facts->input_width = size_of(weights, is_transposed ? -1 : -2);
    }
}

/* ONNX lacked a group norm, so exporters make a channel of each group and take an instance norm. */
static bool has_groups_as_channels(const lw_layer *norm) {
    const lw_layer *reshape = norm->inputs[0]->producer;
    if (reshape == NULL || reshape->descriptor.kind != LW_KIND_RESHAPE) {
        return false;
    }
    int64_t channels = size_of(reshape->inputs[0]->array.shape, 1);
    int64_t groups = size_of(norm->inputs[0]->array.shape, 1);
    return groups > 0 && channels > groups && channels % groups == 0;
}

static lw_norm_type norm_over_axes(const lw_layer *norm) {
    const lw_mean_variance_norm_descriptor *own = &norm->descriptor.as.mean_variance_norm;
    int rank = norm->inputs[0]->array.shape.rank;
    if (own->axes.count == 0 || !own->divides) {
        return LW_NORM_NONE;
    }
    if (own->axes.count == 1) {
        return own->axes.values[0] == -1 || own->axes.values[0] == rank - 1 ? LW_NORM_LAYER
                                                                            : LW_NORM_NONE;
    }
    bool is_spatial =
        rank == 4 && own->axes.count == 2 && own->axes.values[0] == 2 && own->axes.values[1] == 3;
    return is_spatial ? LW_NORM_INSTANCE : LW_NORM_NONE;
}

static lw_norm_type norm_of(const lw_node *node) {
    switch (node->descriptor.kind) {
    case LW_KIND_LAYER_NORM:
    case LW_KIND_SKIP_LAYER_NORM:
        return lw_field_named(&node->descriptor, "type").integer == LW_LAYER_NORM_RMS
                   ? LW_NORM_RMS
                   : LW_NORM_LAYER;
    case LW_KIND_INSTANCE_NORM:
        return has_groups_as_channels(node->layer) ? LW_NORM_GROUP : LW_NORM_INSTANCE;
    case LW_KIND_MEAN_VARIANCE_NORM:
        return norm_over_axes(node->layer);
    case LW_KIND_GROUP_NORM:
        return LW_NORM_GROUP;
    default:
        return node->descriptor.kind == LW_KIND_BATCH_NORM || node->norm != NULL ? LW_NORM_BATCH
                                                                                 : LW_NORM_NONE;
    }
}

static void read_activation(const lw_node *node, lw_vertex *vertex) {
    lw_activation_descriptor *activation = &vertex->group.facts.activation;
    if (node->descriptor.runtime_fields == 0) {
        vertex->group.idiom = LW_IDIOM_ACTIVATION;
        activation->function = (lw_activation)lw_field_named(&node->descriptor, "function").integer;
        activation->alpha = lw_field_named(&node->descriptor, "alpha").real;
        activation->beta = lw_field_named(&node->descriptor, "beta").real;
    }
}

static int long_axes(lw_shape shape) {
    int count = 0;
    for (int axis = 0; axis < shape.rank; axis++) {
        count += shape.dims[axis] != 1;
    }
    return count;
}

/* A sequence is [batch, positions, features]. */
static bool adds_positions(const lw_vertex *vertex) {
    lw_shape table = weight_shape(vertex->node, 1);
    return lw_does(vertex, LW_ARITHMETIC_ADD) && table.rank == 3 && long_axes(table) >= 2 &&
           size_of(table, -1) >= FEWEST_FEATURES && table.dims[1] != 1 &&
           lw_dtype_is_float(vertex->node->operands[1].weight->array.dtype);
}

static void read_other(const lw_node *node, lw_vertex *vertex) {
    lw_kind kind = node->descriptor.kind;
    lw_family family = lw_kind_describe(kind)->family;
    lw_group *group = &vertex->group;
    if (family == LW_FAMILY_NORMALISATION && norm_of(node) != LW_NORM_NONE) {
        group->idiom = kind == LW_KIND_SKIP_LAYER_NORM ? LW_IDIOM_JOIN : LW_IDIOM_NORM;
        group->facts.norm = norm_of(node);
    } else if (kind == LW_KIND_GATHER && weight_shape(node, 0).rank == 2 &&
               node->descriptor.as.gather.axis == 0) {
        group->idiom = LW_IDIOM_EMBEDDING;
        group->facts.input_width = size_of(weight_shape(node, 0), 0);
        group->facts.width = size_of(weight_shape(node, 0), 1);
        vertex->has_weights = true;
    } else if (adds_positions(vertex)) {
        group->idiom = LW_IDIOM_POSITIONS;
    } else if (kind == LW_KIND_ROTARY) {
        group->idiom = LW_IDIOM_ROTARY;
    } else if (kind == LW_KIND_POOL) {
        group->facts.stride = stride_of(node);
    }
    group->facts.has_constant = kind == LW_KIND_CONCAT && vertex->input_count < node->input_count;
    vertex->upsamples = kind == LW_KIND_RESIZE || kind == LW_KIND_UNPOOL;
    vertex->has_weights |= family == LW_FAMILY_RECURRENT || kind == LW_KIND_SELF_ATTENTION ||
                           kind == LW_KIND_EMBED_LAYER_NORM;
}

static void read_node(const lw_node *node, lw_vertex *vertex) {
    lw_kind kind = node->descriptor.kind;
    const lw_layer *layer = node->layer;
    vertex->group.layer = layer;
    vertex->group.descriptor = &node->descriptor;
    if (layer->problem != NULL || lw_layer_input(layer, 0) == NULL ||
        lw_layer_output(layer, 0) == NULL) {
        vertex->has_weights = lw_kind_describe(kind)->family == LW_FAMILY_RECURRENT;
    } else if (lw_kind_describe(kind)->family == LW_FAMILY_CONVOLUTION) {
        read_conv(node, vertex);
    } else if (kind == LW_KIND_DENSE || kind == LW_KIND_MATMUL || kind == LW_KIND_PACKED_MATMUL ||
               kind == LW_KIND_QUANTISED_MATMUL) {
        read_product(node, vertex);
    } else if (kind == LW_KIND_ACTIVATION || kind == LW_KIND_BIASED_ACTIVATION) {
        read_activation(node, vertex);
    } else {
        read_other(node, vertex);
    }
}

/* The groups of a shuffle: an axis is split in two, the halves change places, and they are joined
 * again. 0 if the node ends none. */
static int64_t shuffled_groups(const lw_node *node) {
    const lw_operand *operand = &node->operands[0];
    const lw_node *split = operand->node;
    if (node->descriptor.kind != LW_KIND_RESHAPE || split->descriptor.kind != LW_KIND_RESHAPE ||
        split->role != LW_NODE_LAYER) {
        return 0;
    }
    lw_shape before = split->layer->inputs[0]->array.shape;
    lw_shape between = split->layer->outputs[0]->array.shape;
    lw_shape after = node->layer->outputs[0]->array.shape;
    lw_axis_order order = lw_order_then(split->frame, operand->order);
    int axis = 0;
    while (axis < order.rank && order.of[axis] == axis) {
        axis++;
    }
    lw_axis_order swap = order;
    for (int i = 0; i < swap.rank; i++) {
        swap.of[i] = (int8_t)(i == axis ? axis + 1 : i == axis + 1 ? axis : i);
    }
    int64_t channels = product_of(size_of(between, axis), size_of(between, axis + 1));
    bool shuffles = axis + 1 < order.rank && lw_orders_agree(order, swap) && before.rank >= 3 &&
                    between.rank == before.rank + 1 && after.rank == before.rank && channels > 0 &&
                    size_of(before, axis) == channels && size_of(after, axis) == channels;
    return shuffles && size_of(between, axis + 1) > 1 && size_of(between, axis) > 1
               ? size_of(between, axis)
               : 0;
}

static lw_status add_port(lw_grouper *self, lw_vertex **port) {
    LW_TRY(lw_new_vertex(self, true, port));
    (*port)->index = self->order.count;
    return lw_list_push(&self->order, port, sizeof *port, self->error);
}

/* A value from an outer graph gets a port in this one. */
static lw_status take_input(lw_grouper *self, lw_vertex *vertex, const lw_node *node) {
    lw_vertex *source = node != NULL ? self->grouping->by_node[node->index] : NULL;
    if (source == NULL) {
        return LW_OK;
    }
    if (source->group.graph != self->graph) {
        if (source->proxy == NULL || source->proxy->group.graph != self->graph) {
            LW_TRY(add_port(self, &source->proxy));
        }
        source = source->proxy;
    }
    vertex->inputs[vertex->input_count++] = source;
    return LW_OK;
}

static lw_status take_inputs(lw_grouper *self, lw_vertex *vertex) {
    lw_outline *outline = &self->grouping->outline;
    const lw_node *node = vertex->node;
    size_t captures = lw_layer_capture_count(node->layer);
    vertex->inputs =
        lw_arena_alloc(&outline->arena, node->input_count + captures + 1, sizeof *vertex->inputs);
    LW_TRY(vertex->inputs != NULL ? LW_OK : LW_NO_MEMORY(self->error));
    for (size_t i = 0; i < node->input_count; i++) {
        LW_TRY(take_input(self, vertex, node->operands[i].node));
    }
    for (size_t i = 0; i < captures; i++) {
        const lw_node *source = outline->values[lw_layer_capture(node->layer, i)->id].node;
        LW_TRY(take_input(self, vertex, source != NULL && source->is_live ? source : NULL));
    }
    return LW_OK;
}

static lw_status hold_bodies(lw_grouper *self, const lw_list *bodies, lw_vertex **vertex) {
    lw_list items = {0};
    lw_status status = LW_OK;
    for (size_t i = 0; status == LW_OK && i <= bodies->count; i++) {
        lw_vertex *item = i < bodies->count ? ((lw_vertex **)bodies->items)[i] : *vertex;
        item->index = i;
        status = lw_list_push(&items, &item, sizeof item, self->error);
    }
    if (status == LW_OK) {
        status = lw_merge(self, LW_IDIOM_CONTROL, items.items, items.count, *vertex, vertex);
    }
    lw_list_free(&items);
    return status;
}

/* Exporters write a squeeze of an open axis as a branch. Gives what both ways hand on, or NULL. */
static const lw_node *passed_by_branches(const lw_grouper *self, const lw_node *node,
                                         const lw_list *bodies) {
    bool passes = node->descriptor.kind == LW_KIND_BRANCH && node->layer->output_count == 1;
    for (size_t i = 0; passes && i < bodies->count; i++) {
        passes = ((lw_vertex **)bodies->items)[i]->group.child_count == 0;
    }
    const lw_node *passed = NULL;
    for (size_t i = 0; passes && i < lw_layer_operand_count(node->layer); i++) {
        const lw_tensor *operand = lw_layer_operand(node->layer, i);
        const lw_node *source =
            operand != NULL ? self->grouping->outline.values[operand->id].node : NULL;
        passes =
            source == NULL || (i > 0 && source->is_live && (passed == NULL || passed == source));
        passed = source != NULL ? source : passed;
    }
    return passes ? passed : NULL;
}

static lw_status add_layer(lw_grouper *self, const lw_node *node, const lw_list *bodies) {
    lw_vertex **place = &self->grouping->by_node[node->index];
    const lw_node *source = node->input_count > 0 ? node->operands[0].node : NULL;
    const lw_node *chosen = passed_by_branches(self, node, bodies);
    if (chosen != NULL) {
        *place = self->grouping->by_node[chosen->index];
        return LW_OK;
    }
    bool passes = source != NULL && lw_only_passes(node->descriptor.kind) &&
                  node->layer->problem == NULL && !node->layer->is_random;
    int64_t groups = passes ? shuffled_groups(node) : 0;
    if (passes && groups == 0) {
        *place = self->grouping->by_node[source->index];
        return LW_OK;
    }
    /* The canonical form splits off a fused activation, but one layer has one place. */
    if (source != NULL && source->layer == node->layer &&
        node->descriptor.kind == LW_KIND_ACTIVATION) {
        *place = self->grouping->by_node[source->index];
        (*place)->group.facts.activation = node->descriptor.as.activation;
        return LW_OK;
    }
    LW_TRY(lw_new_vertex(self, false, place));
    lw_vertex *vertex = *place;
    vertex->node = node;
    LW_TRY(take_inputs(self, vertex));
    read_node(node, vertex);
    if (groups > 0) {
        vertex->group.idiom = LW_IDIOM_SHUFFLE;
        vertex->group.facts.heads = groups;
    }
    LW_TRY(bodies->count > 0 ? hold_bodies(self, bodies, &vertex) : LW_OK);
    vertex->index = self->order.count;
    return lw_list_push(&self->order, &vertex, sizeof vertex, self->error);
}

lw_status lw_add_node(lw_grouper *self, const lw_node *node, const lw_list *bodies) {
    if (node->role == LW_NODE_LAYER) {
        return add_layer(self, node, bodies);
    }
    if (node->role == LW_NODE_INPUT) {
        return add_port(self, &self->grouping->by_node[node->index]);
    }
    const lw_node *source = node->operands[0].node;
    lw_vertex *maker = source != NULL ? self->grouping->by_node[source->index] : NULL;
    for (; maker != NULL; maker = (lw_vertex *)maker->group.parent) {
        maker->is_output = true;
    }
    return LW_OK;
}

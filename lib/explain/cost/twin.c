/* Reading a scheme from a quantised twin. Its layers and tensors are the float model's where they
 * have kept their names, and otherwise where the two canonical forms match. */
#include "explain/cost/scheme.h"

#include "canon/normalise.h"
#include "ops/support/view.h"
#include "replay/limits.h"

enum {
    FLOAT,
    TWIN,
};

typedef struct reading {
    lw_scheme *scheme;
    lw_outline sides[2];
    const lw_layer **partners; /* By id of the twin's layer: the float model's, or NULL. */
    lw_error *error;
} reading;

static bool has_weight(const lw_scheme *scheme, const lw_layer *layer, size_t input) {
    const lw_array *weights = scheme->layers[layer->id].weights;
    return weights != NULL && weights[input].data != NULL;
}

/* The value of an input of a float layer, if it is always the same. */
static const lw_weight *stated_weight(const reading *self, const lw_layer *layer, size_t input) {
    const lw_tensor *tensor = layer->inputs[input];
    const lw_weight *weight = tensor != NULL && tensor->array.dtype == LW_FLOAT32
                                  ? self->sides[FLOAT].values[tensor->id].weight
                                  : NULL;
    return weight != NULL && lw_weight_is_readable(weight) ? weight : NULL;
}

/* Takes the twin's numbers for an input, unless they are too far off to be its rounding. They are
 * divided by `factors`, which has the factors that the float weight has in its canonical form. */
static lw_status take_weight(reading *self, const lw_layer *layer, size_t input,
                             const lw_weight *rounded, const lw_weight *factors) {
    const lw_weight *stated = stated_weight(self, layer, input);
    size_t count = lw_array_count(&rounded->array);
    if (stated == NULL || !lw_weight_is_readable(rounded) ||
        has_weight(self->scheme, layer, input) || count != lw_array_count(&stated->array)) {
        return LW_OK;
    }
    lw_shape shape = lw_weight_shape(stated);
    LW_TRY(lw_scheme_add_weight(self->scheme, layer, input, &shape, self->error));
    lw_layer_rounding *own = &self->scheme->layers[layer->id];
    double size = 0;
    double apart = 0;
    for (size_t start = 0; start < count; start += LW_BLOCK) {
        double right[LW_BLOCK];
        double values[LW_BLOCK];
        double scaled[LW_BLOCK];
        size_t length = lw_smaller(count - start, LW_BLOCK);
        lw_weight_read(stated, start, length, right);
        lw_weight_read(rounded, start, length, values);
        if (factors != NULL) {
            lw_weight_read(factors, start, length, scaled);
        }
        for (size_t i = 0; i < length; i++) {
            if (factors != NULL) {
                values[i] = scaled[i] != 0 ? values[i] * right[i] / scaled[i] : right[i];
            }
            size += right[i] * right[i];
            apart += (values[i] - right[i]) * (values[i] - right[i]);
        }
        lw_array_write(&own->weights[input], start, length, values);
    }
    if (apart <= size * lw_coarsest_rounding * lw_coarsest_rounding) {
        own->is_narrow = true;
    } else {
        lw_array_free(&own->weights[input]);
    }
    return LW_OK;
}

static bool is_quantised(const lw_weight *weight) {
    return weight != NULL && (weight->step > 0 || weight->codes != NULL);
}

/* For a layer that the twin has as it was, with its weights behind layers that decode them. */
static lw_status take_weights_in_place(reading *self, const lw_layer *layer, const lw_layer *own) {
    for (size_t i = 0; i < lw_smaller(layer->input_count, own->input_count); i++) {
        const lw_weight *weight =
            own->inputs[i] != NULL ? self->sides[TWIN].values[own->inputs[i]->id].weight : NULL;
        LW_TRY(is_quantised(weight) ? take_weight(self, layer, i, weight, NULL) : LW_OK);
    }
    return LW_OK;
}

/* The same view, with the order of axes undone that `order` made. */
static lw_weight unordered(const lw_weight *weight, lw_axis_order order) {
    lw_weight view = *weight;
    view.order = lw_order_then(weight->order, lw_order_inverse(order));
    view.factor_axis = lw_order_axis(order, weight->factor_axis);
    return view;
}

static lw_status take_canonical_weights(reading *self, const lw_node *node) {
    const lw_node *twin = node->partner;
    for (size_t i = 0; i < lw_smaller(node->input_count, twin->input_count); i++) {
        const lw_weight *stated = node->operands[i].weight;
        const lw_weight *weight = twin->operands[i].weight;
        if (stated == NULL || !lw_weight_is_readable(stated) || !is_quantised(weight) ||
            (stated->order.rank != 0 && stated->order.rank != weight->shape.rank) ||
            lw_array_count(&stated->array) != lw_array_count(&weight->array)) {
            continue;
        }
        lw_weight rounded = unordered(weight, stated->order);
        lw_weight factors = unordered(stated, stated->order);
        for (size_t input = 0; input < node->layer->input_count; input++) {
            if (node->layer->inputs[input] == node->operands[i].tensor) {
                LW_TRY(take_weight(self, node->layer, input, &rounded,
                                   stated->factors != NULL ? &factors : NULL));
            }
        }
    }
    return LW_OK;
}

/* The product with the identity matrix is the matrix that the bytes pack. */
static lw_status take_packed_weights(reading *self, const lw_layer *layer, const lw_layer *own) {
    enum {
        BIAS = 5
    };
    int64_t features = own->descriptor.as.packed_matmul.features;
    lw_array identity = {LW_FLOAT32, LW_SHAPE(features, features), NULL};
    const lw_array *operands[BIAS + 1] = {&identity};
    for (size_t i = 1; i < lw_smaller(own->input_count, BIAS); i++) {
        operands[i] = own->inputs[i] != NULL ? lw_tensor_constant(own->inputs[i]) : NULL;
        if (own->inputs[i] != NULL && operands[i] == NULL) {
            return LW_OK;
        }
    }
    lw_arena scratch = {0};
    identity.data = lw_arena_alloc(&scratch, lw_array_count(&identity), sizeof(float));
    lw_status status = identity.data != NULL ? LW_OK : LW_NO_MEMORY(self->error);
    for (int64_t i = 0; status == LW_OK && i < features; i++) {
        lw_array_set(&identity, (size_t)(i * features + i), 1);
    }
    lw_call call;
    if (status == LW_OK) {
        status =
            lw_call_execute(&call, own, operands, &self->sides[TWIN].engine, &scratch, self->error);
    }
    if (status == LW_OK) {
        lw_weight weight = lw_weight_of(own->outputs[0], &call.outputs[0]);
        status = take_weight(self, layer, 1, &weight, NULL);
        lw_array_free(&call.outputs[0]);
    }
    lw_arena_free(&scratch);
    return status;
}

static unsigned find_dynamic_inputs(const lw_layer *own) {
    const lw_quantised_matmul_descriptor *product = lw_as_quantised_matmul(&own->descriptor);
    if (product == NULL && own->descriptor.kind != LW_KIND_QUANTISED_CONV) {
        return 0;
    }
    unsigned inputs = product != NULL && product->dynamic;
    for (size_t i = 0; i < 2; i++) {
        /* Each operand is followed by its scale and its zero point. */
        const lw_layer *producer = own->inputs[3 * i]->producer;
        if (producer != NULL && producer->descriptor.kind == LW_KIND_DYNAMIC_QUANTISE) {
            inputs |= 1U << i;
        }
    }
    return inputs;
}

static const lw_layer *find_namesake(const reading *self, const lw_layer *own) {
    const lw_network *network = self->scheme->network;
    const lw_layer *layer = lw_network_find_layer(network, own->name);
    if (layer != NULL && layer->descriptor.kind == own->descriptor.kind) {
        return layer;
    }
    if (own->descriptor.kind != LW_KIND_PACKED_MATMUL) {
        return NULL;
    }
    const lw_tensor *result = lw_network_find_tensor(network, own->outputs[0]->key);
    layer = result != NULL ? result->producer : NULL;
    return layer != NULL && lw_multiplies(layer->descriptor.kind) ? layer : NULL;
}

static lw_status read_layer(reading *self, const lw_layer *own) {
    const lw_layer *layer = self->partners[own->id];
    if (layer == NULL || layer->graph->owner != NULL) {
        return LW_OK;
    }
    if (lw_multiplies(layer->descriptor.kind)) {
        lw_layer_rounding *rounding = &self->scheme->layers[layer->id];
        rounding->dynamic_inputs = find_dynamic_inputs(own);
        rounding->is_narrow |= rounding->dynamic_inputs != 0;
        if (own->descriptor.kind == LW_KIND_PACKED_MATMUL && own->problem == NULL) {
            return take_packed_weights(self, layer, own);
        }
    }
    return layer->descriptor.kind == own->descriptor.kind ? take_weights_in_place(self, layer, own)
                                                          : LW_OK;
}

static bool pairs_layers(const lw_node *node) {
    return node->role == LW_NODE_LAYER && node->partner != NULL && node->layer != NULL &&
           node->partner->layer != NULL && node->graph->owner == NULL;
}

static lw_status read_layers(reading *self) {
    const lw_outline *floats = &self->sides[FLOAT];
    for (size_t i = 0; i < floats->nodes.count; i++) {
        const lw_node *node = lw_outline_node(floats, i);
        if (pairs_layers(node)) {
            self->partners[node->partner->layer->id] = node->layer;
        }
    }
    const lw_graph *graph = self->sides[TWIN].network->main;
    for (size_t i = 0; i < graph->layers.count; i++) {
        const lw_layer *own = lw_graph_layer(graph, i);
        const lw_layer *namesake = find_namesake(self, own);
        self->partners[own->id] = namesake != NULL ? namesake : self->partners[own->id];
        LW_TRY(read_layer(self, own));
    }
    for (size_t i = 0; i < floats->nodes.count; i++) {
        const lw_node *node = lw_outline_node(floats, i);
        LW_TRY(pairs_layers(node) ? take_canonical_weights(self, node) : LW_OK);
    }
    return LW_OK;
}

static bool only_rounds(const lw_layer *layer) {
    lw_kind kind = layer != NULL ? layer->descriptor.kind : LW_KIND_OPAQUE;
    return kind == LW_KIND_QUANTISE || kind == LW_KIND_DEQUANTISE || kind == LW_KIND_FAKE_QUANTISE;
}

/* A rectifier that the twin lacks has become the range of the tensor before it. */
static const lw_tensor *find_by_structure(const reading *self, const lw_tensor *own) {
    const lw_operand *value = &self->sides[TWIN].values[own->id];
    const lw_node *node = value->node != NULL ? value->node->partner : NULL;
    const lw_layer *layer = own->producer != NULL ? self->partners[own->producer->id] : NULL;
    if (node != NULL && node->role == LW_NODE_INPUT) {
        return own->producer == NULL ? node->tensor : NULL;
    }
    if (node != NULL && own->producer == value->node->last) {
        layer = node->last;
    }
    const lw_tensor *tensor = layer != NULL ? lw_layer_output(layer, value->output) : NULL;
    const lw_layer *activation = lw_fused_activation(tensor);
    const lw_node *next =
        activation != NULL ? self->sides[FLOAT].values[activation->outputs[0]->id].node : NULL;
    return next != NULL && next->partner == NULL ? activation->outputs[0] : tensor;
}

static void read_steps(reading *self, const lw_tensor *own) {
    lw_steps steps = lw_steps_of(own);
    if (!(steps.scale > 0) || steps.highest - steps.lowest > steps.scale * (UINT16_MAX + 1)) {
        return;
    }
    while (only_rounds(own->producer)) {
        own = own->producer->inputs[0];
    }
    const lw_tensor *tensor = lw_network_find_tensor(self->scheme->network, own->key);
    tensor = tensor != NULL ? tensor : find_by_structure(self, own);
    if (tensor != NULL && self->sides[FLOAT].values[tensor->id].weight == NULL &&
        self->scheme->tensors[tensor->id].steps.scale == 0) {
        self->scheme->tensors[tensor->id].steps = steps;
    }
}

static bool has_steps(const lw_scheme *scheme, const lw_tensor *tensor) {
    return scheme->tensors[tensor->id].steps.scale > 0;
}

/* Whether every float that it reads or gives is rounded. */
static bool is_surrounded(const lw_scheme *scheme, const lw_layer *layer) {
    const lw_tensor *result = lw_layer_output(layer, 0);
    const lw_layer *activation = lw_fused_activation(result);
    bool is = result != NULL && (has_steps(scheme, result) ||
                                 (activation != NULL && has_steps(scheme, activation->outputs[0])));
    for (size_t i = 0; is && i < lw_layer_data_input_count(layer); i++) {
        const lw_tensor *input = layer->inputs[i];
        is = input == NULL || input->array.dtype != LW_FLOAT32 || has_steps(scheme, input) ||
             has_weight(scheme, layer, i);
    }
    return is;
}

/* A float layer between two quantised ones is surrounded too. But a quantiser takes layers by their
 * operator, so the others of that operator tell. Layers that move codes follow their neighbours. */
static lw_status find_narrow_layers(lw_scheme *scheme, lw_error *error) {
    const lw_graph *graph = scheme->network->main;
    int *votes = lw_arena_alloc(&scheme->arena, graph->layers.count, sizeof *votes);
    LW_TRY(votes != NULL ? LW_OK : LW_NO_MEMORY(error));
    lw_map by_operator = {0};
    lw_status status = LW_OK;
    for (size_t i = 0; status == LW_OK && i < graph->layers.count; i++) {
        const lw_layer *layer = lw_graph_layer(graph, i);
        const lw_tensor *result = lw_layer_output(layer, 0);
        int *own = lw_map_get(&by_operator, layer->source_op);
        if (own == NULL) {
            own = &votes[i];
            status = lw_map_put(&by_operator, layer->source_op, own, error);
        }
        if (result != NULL && result->array.dtype == LW_FLOAT32) {
            *own += is_surrounded(scheme, layer) ? 1 : -1;
        }
    }
    for (size_t i = 0; status == LW_OK && i < graph->layers.count; i++) {
        const lw_layer *layer = lw_graph_layer(graph, i);
        if (is_surrounded(scheme, layer) && !lw_passes_codes_on(layer) &&
            lw_fused_activation(lw_layer_input(layer, 0)) != layer) {
            const int *own = lw_map_get(&by_operator, layer->source_op);
            scheme->layers[layer->id].is_narrow |=
                *own > 0 || lw_multiplies(layer->descriptor.kind);
        }
    }
    lw_map_free(&by_operator);
    return status;
}

static bool computes_on_codes(const lw_network *twin) {
    bool does = false;
    for (size_t id = 0; id < twin->layers.count; id++) {
        const lw_layer *layer = lw_network_layer(twin, id);
        const lw_tensor *result = lw_layer_output(layer, 0);
        does |= lw_multiplies(layer->descriptor.kind) && result != NULL &&
                lw_dtype_is_integer(result->array.dtype);
    }
    return does;
}

/* Converters rename and reorder inputs and outputs. One that has kept its name is the same. */
static void pair_ports(const reading *self) {
    const lw_outline *floats = &self->sides[FLOAT];
    for (size_t i = 0; i < floats->nodes.count; i++) {
        const lw_node *node = lw_outline_node(floats, i);
        if (node->role == LW_NODE_LAYER || node->graph->owner != NULL) {
            continue;
        }
        const lw_tensor *own = lw_network_find_tensor(self->sides[TWIN].network, node->tensor->key);
        bool is_port = own != NULL && (own->is_output || own->role == LW_TENSOR_INPUT);
        if (!is_port) {
            own = node->partner != NULL ? node->partner->tensor : NULL;
        }
        self->scheme->tensors[node->tensor->id].in_twin = own;
    }
}

static lw_status read_twin(reading *self, const lw_network *twin) {
    lw_scheme *scheme = self->scheme;
    lw_outline_reading way = lw_reading_of_twins(scheme->network, twin);
    LW_TRY(lw_outline_open(&self->sides[FLOAT], scheme->network, way, self->error));
    LW_TRY(lw_outline_open(&self->sides[TWIN], twin, way, self->error));
    LW_TRY(lw_outlines_match(self->sides, self->error));
    pair_ports(self);
    self->partners = lw_arena_alloc(&scheme->arena, twin->layers.count, sizeof *self->partners);
    LW_TRY(self->partners != NULL ? read_layers(self) : LW_NO_MEMORY(self->error));
    for (size_t id = 0; id < twin->tensors.count; id++) {
        const lw_tensor *tensor = lw_network_tensor(twin, id);
        if (tensor->graph == twin->main && tensor->role != LW_TENSOR_CONSTANT) {
            read_steps(self, tensor);
        }
    }
    scheme->rounds_for_all_readers = !computes_on_codes(twin);
    LW_TRY(find_narrow_layers(scheme, self->error));
    return lw_scheme_finish(scheme, self->error);
}

lw_status lw_scheme_of_twin(lw_scheme *self, const lw_network *network, const lw_network *twin,
                            lw_error *error) {
    LW_TRY(lw_scheme_open(self, network, error));
    reading state = {.scheme = self, .error = error};
    lw_status status = read_twin(&state, twin);
    lw_outline_close(&state.sides[FLOAT]);
    lw_outline_close(&state.sides[TWIN]);
    return status;
}

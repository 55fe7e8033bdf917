/* A scheme's sources of error, and the scheme of half precision. */
#include "explain/cost/scheme.h"

#include "base/arrays.h"
#include "ops/support/view.h"

#include <math.h>
#include <string.h>

lw_status lw_scheme_open(lw_scheme *self, const lw_network *network, lw_error *error) {
    *self = (lw_scheme){.network = network};
    size_t layers = network->layers.count;
    size_t tensors = network->tensors.count;
    self->layers = lw_arena_alloc(&self->arena, layers, sizeof *self->layers);
    self->tensors = lw_arena_alloc(&self->arena, tensors, sizeof *self->tensors);
    self->sources = lw_arena_alloc(&self->arena, 2 * layers + tensors, sizeof *self->sources);
    bool has_room = self->layers != NULL && self->tensors != NULL && self->sources != NULL;
    return has_room ? LW_OK : LW_NO_MEMORY(error);
}

void lw_scheme_close(lw_scheme *self) {
    for (size_t id = 0; self->layers != NULL && id < self->network->layers.count; id++) {
        lw_array *weights = self->layers[id].weights;
        for (size_t i = 0; weights != NULL && i < lw_network_layer(self->network, id)->input_count;
             i++) {
            lw_array_free(&weights[i]);
        }
    }
    for (size_t i = 0; i < self->source_count; i++) {
        lw_list_free(&self->sources[i].holders);
    }
    lw_arena_free(&self->arena);
}

lw_status lw_scheme_add_weight(lw_scheme *self, const lw_layer *layer, size_t input,
                               const lw_shape *shape, lw_error *error) {
    lw_layer_rounding *own = &self->layers[layer->id];
    if (own->weights == NULL) {
        own->weights = lw_arena_alloc(&self->arena, layer->input_count, sizeof *own->weights);
        LW_TRY(own->weights != NULL ? LW_OK : LW_NO_MEMORY(error));
    }
    own->weights[input] = (lw_array){LW_FLOAT32, *shape, NULL};
    return lw_array_allocate(&own->weights[input], error);
}

const lw_layer *lw_fused_activation(const lw_tensor *tensor) {
    if (tensor == NULL || tensor->user_count != 1 || tensor->is_output) {
        return NULL;
    }
    const lw_layer *user = tensor->users[0];
    const lw_activation_descriptor *activation = lw_as_activation(&user->descriptor);
    bool rectifies = activation != NULL && (activation->function == LW_ACTIVATION_RELU ||
                                            activation->function == LW_ACTIVATION_CLIP);
    return rectifies && user->inputs[0] == tensor && user->graph == tensor->graph ? user : NULL;
}

static bool stays_quantised(const lw_scheme *self, const bool *kept, const lw_tensor *tensor) {
    const lw_error_source *source = self->tensors[tensor->id].source;
    bool stays = false;
    for (size_t i = 0; source != NULL && i < source->holders.count; i++) {
        stays |= !kept[((const size_t *)source->holders.items)[i]];
    }
    return stays;
}

bool lw_is_requantised(const lw_scheme *self, const bool *kept, const lw_layer *layer) {
    lw_kind kind = layer->descriptor.kind;
    bool is_eligible =
        kind == LW_KIND_CONV || kind == LW_KIND_CONV_TRANSPOSE || kind == LW_KIND_DENSE;
    if (!is_eligible || !kept[layer->id] || self->precision != LW_DTYPE_UNKNOWN ||
        self->layers[layer->id].of_weights == NULL || strcmp(self->network->format, "onnx") != 0) {
        return false;
    }
    const lw_layer *activation = lw_fused_activation(layer->outputs[0]);
    return stays_quantised(self, kept, layer->inputs[0]) &&
           (stays_quantised(self, kept, layer->outputs[0]) ||
            (activation != NULL && stays_quantised(self, kept, activation->outputs[0])));
}

static bool is_rounded(const lw_scheme *self, const lw_tensor *tensor) {
    return tensor != NULL && tensor->role != LW_TENSOR_CONSTANT &&
           tensor->array.dtype == LW_FLOAT32 &&
           (self->precision != LW_DTYPE_UNKNOWN || self->tensors[tensor->id].steps.scale > 0);
}

static lw_status add_holder(const lw_scheme *self, lw_error_source *source, const lw_layer *layer,
                            lw_error *error) {
    bool holds = layer != NULL && self->layers[layer->id].is_narrow;
    return holds ? lw_list_push(&source->holders, &layer->id, sizeof layer->id, error) : LW_OK;
}

static lw_error_source *add_source(lw_scheme *self, lw_source_type type, const lw_tensor *tensor) {
    self->sources[self->source_count] = (lw_error_source){.type = type, .tensor = tensor};
    return &self->sources[self->source_count++];
}

static const lw_layer *find_maker(const lw_scheme *self, const lw_tensor *tensor) {
    const lw_layer *maker = tensor->producer;
    if (maker != NULL && !self->layers[maker->id].is_narrow &&
        lw_fused_activation(lw_layer_input(maker, 0)) == maker) {
        maker = maker->inputs[0]->producer;
    }
    return maker != NULL && self->layers[maker->id].is_narrow ? maker : NULL;
}

/* Elements that were rounded and then moved are not changed by the same rounding again. */
static lw_error_source *find_earlier_source(const lw_scheme *self, const lw_tensor *tensor) {
    const lw_layer *layer = tensor->producer;
    if (layer == NULL || !lw_passes_codes_on(layer) || layer->descriptor.kind == LW_KIND_RESIZE) {
        return NULL;
    }
    const lw_tensor_rounding *before = &self->tensors[layer->inputs[0]->id];
    const lw_steps *own = &self->tensors[tensor->id].steps;
    bool is_same = before->steps.scale == own->scale && before->steps.lowest == own->lowest;
    for (size_t i = 1; i < layer->input_count; i++) {
        is_same &= !is_rounded(self, layer->inputs[i]);
    }
    return is_same ? before->source : NULL;
}

static lw_status add_tensor(lw_scheme *self, const lw_tensor *tensor, lw_error *error) {
    if (!is_rounded(self, tensor)) {
        return LW_OK;
    }
    lw_tensor_rounding *own = &self->tensors[tensor->id];
    own->maker = find_maker(self, tensor);
    own->source = find_earlier_source(self, tensor);
    own->source = own->source != NULL ? own->source : add_source(self, LW_SOURCE_TENSOR, tensor);
    LW_TRY(add_holder(self, own->source, own->maker, error));
    for (size_t i = 0; i < tensor->user_count; i++) {
        LW_TRY(add_holder(self, own->source, tensor->users[i], error));
    }
    return LW_OK;
}

static lw_status add_layer(lw_scheme *self, const lw_layer *layer, lw_error *error) {
    lw_layer_rounding *own = &self->layers[layer->id];
    if (own->is_narrow && own->weights != NULL) {
        lw_error_source *source = add_source(self, LW_SOURCE_WEIGHTS, NULL);
        own->of_weights = source;
        LW_TRY(add_holder(self, source, layer, error));
    }
    if (own->is_narrow && own->dynamic_inputs != 0) {
        lw_error_source *source = add_source(self, LW_SOURCE_DYNAMIC_INPUTS, NULL);
        own->of_inputs = source;
        LW_TRY(add_holder(self, source, layer, error));
    }
    for (size_t i = 0; i < layer->output_count; i++) {
        LW_TRY(add_tensor(self, layer->outputs[i], error));
    }
    return LW_OK;
}

lw_status lw_scheme_finish(lw_scheme *self, lw_error *error) {
    const lw_graph *graph = self->network->main;
    for (size_t i = 0; i < graph->inputs.count; i++) {
        LW_TRY(add_tensor(self, lw_graph_input(graph, i), error));
    }
    for (size_t i = 0; i < graph->layers.count; i++) {
        LW_TRY(add_layer(self, lw_graph_layer(graph, i), error));
    }
    for (size_t i = 0; i < self->source_count; i++) {
        lw_sort_unique_ids(&self->sources[i].holders);
    }
    return LW_OK;
}

void lw_round_to_precision(lw_array *array, lw_dtype precision) {
    uint16_t halves[LW_BLOCK];
    lw_array narrow = {precision, LW_SHAPE(LW_BLOCK), halves};
    for (size_t start = 0, count = lw_array_count(array); start < count; start += LW_BLOCK) {
        size_t length = lw_smaller(count - start, LW_BLOCK);
        lw_array_copy(&narrow, 0, array, start, length);
        lw_array_copy(array, start, &narrow, 0, length);
    }
}

/* Converters give a weight that is too large, such as a mask's filler, the largest finite value. */
static lw_status narrow_weight(lw_scheme *self, const lw_layer *layer, size_t input,
                               lw_error *error) {
    const lw_array *stated = lw_tensor_constant(layer->inputs[input]);
    if (stated == NULL || input >= lw_layer_data_input_count(layer)) {
        return LW_OK;
    }
    LW_TRY(lw_scheme_add_weight(self, layer, input, &stated->shape, error));
    lw_array *weight = &self->layers[layer->id].weights[input];
    size_t count = lw_array_count(weight);
    lw_array_copy(weight, 0, stated, 0, count);
    float *values = weight->data;
    float largest = (float)lw_dtype_describe(self->precision)->highest;
    for (size_t i = 0; i < count; i++) {
        bool is_too_large = fabsf(values[i]) > largest && isfinite(values[i]);
        values[i] = is_too_large ? copysignf(largest, values[i]) : values[i];
    }
    lw_round_to_precision(weight, self->precision);
    return LW_OK;
}

lw_status lw_scheme_of_precision(lw_scheme *self, const lw_network *network, lw_dtype precision,
                                 lw_error *error) {
    LW_TRY(lw_scheme_open(self, network, error));
    self->precision = precision;
    for (size_t index = 0; index < network->main->layers.count; index++) {
        const lw_layer *layer = lw_graph_layer(network->main, index);
        bool *is_narrow = &self->layers[layer->id].is_narrow;
        for (size_t i = 0; i < layer->input_count; i++) {
            if (layer->inputs[i] != NULL && layer->inputs[i]->array.dtype == LW_FLOAT32) {
                *is_narrow = true;
                LW_TRY(narrow_weight(self, layer, i, error));
            }
        }
        for (size_t i = 0; i < layer->output_count; i++) {
            *is_narrow |= is_rounded(self, layer->outputs[i]);
        }
    }
    return lw_scheme_finish(self, error);
}

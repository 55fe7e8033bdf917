/* Adding to a sketch, and building its network. */
#include "jobs/exercise/sketch.h"

#include <layerwalk/builder.h>

#include <stdio.h>

lw_status lw_sketch_add_tensor(lw_sketch *sketch, lw_arena *arena, const char *role,
                               lw_sketch_tensor tensor, int *place) {
    if (sketch->tensor_count == LW_SKETCH_TENSORS) {
        return LW_ERROR_LIMIT;
    }
    *place = (int)sketch->tensor_count;
    tensor.name = lw_arena_format(arena, "%s_%d", role, *place);
    sketch->tensors[sketch->tensor_count++] = tensor;
    return tensor.name != NULL ? LW_OK : LW_ERROR_MEMORY;
}

lw_status lw_sketch_add_layer(lw_sketch *sketch, const lw_sketch_layer *layer) {
    if (sketch->layer_count == LW_SKETCH_LAYERS) {
        return LW_ERROR_LIMIT;
    }
    sketch->layers[sketch->layer_count++] = *layer;
    return LW_OK;
}

static bool lists(const int *places, size_t count, int tensor) {
    bool found = false;
    for (size_t i = 0; i < count; i++) {
        found |= places[i] == tensor;
    }
    return found;
}

const lw_sketch_layer *lw_sketch_producer(const lw_sketch *sketch, int tensor) {
    for (size_t i = 0; i < sketch->layer_count; i++) {
        if (lists(sketch->layers[i].outputs, sketch->layers[i].output_count, tensor)) {
            return &sketch->layers[i];
        }
    }
    return NULL;
}

static bool is_read(const lw_sketch *sketch, int tensor) {
    bool found = false;
    for (size_t i = 0; i < sketch->layer_count; i++) {
        found |= lists(sketch->layers[i].inputs, sketch->layers[i].input_count, tensor);
    }
    return found;
}

static lw_status add_tensor(const lw_sketch *sketch, int place, lw_builder *builder,
                            lw_error *error) {
    const lw_sketch_tensor *tensor = &sketch->tensors[place];
    if (lw_sketch_producer(sketch, place) != NULL) {
        bool is_output = tensor->is_shown || !is_read(sketch, place);
        return is_output ? lw_builder_add_output(builder, tensor->name, error) : LW_OK;
    }
    lw_tensor_spec spec = {
        .name = tensor->name, .dtype = tensor->array.dtype, .shape = tensor->array.shape};
    if (!is_read(sketch, place)) {
        return LW_OK;
    }
    if (!tensor->is_constant) {
        return lw_builder_add_input(builder, &spec, error);
    }
    spec.data = tensor->array.data;
    spec.borrow = true;
    return lw_builder_add_constant(builder, &spec, error);
}

static lw_names name_all(const lw_sketch *sketch, const int *places, size_t count,
                         const char **names) {
    for (size_t i = 0; i < count; i++) {
        names[i] = places[i] != LW_NO_TENSOR ? sketch->tensors[places[i]].name : NULL;
    }
    return (lw_names){names, count};
}

static lw_status add_layer(const lw_sketch *sketch, size_t place, lw_builder *builder,
                           lw_error *error) {
    const lw_sketch_layer *layer = &sketch->layers[place];
    const char *inputs[LW_SKETCH_PORTS];
    const char *outputs[LW_SKETCH_PORTS];
    char name[64];
    snprintf(name, sizeof name, "%s_%zu", lw_kind_name(layer->descriptor.kind), place);
    lw_layer_spec spec = {
        .name = name,
        .descriptor = layer->descriptor,
        .inputs = name_all(sketch, layer->inputs, layer->input_count, inputs),
        .outputs = name_all(sketch, layer->outputs, layer->output_count, outputs),
    };
    return lw_builder_add_layer(builder, &spec, error);
}

lw_status lw_sketch_build(const lw_sketch *sketch, lw_network **network, lw_error *error) {
    lw_builder *builder = NULL;
    *network = NULL;
    lw_status status = lw_builder_new(&builder, error);
    for (size_t i = 0; status == LW_OK && i < sketch->tensor_count; i++) {
        status = add_tensor(sketch, (int)i, builder, error);
    }
    for (size_t i = 0; status == LW_OK && i < sketch->layer_count; i++) {
        status = add_layer(sketch, i, builder, error);
    }
    status = status == LW_OK ? lw_builder_finish(builder, network, error) : status;
    lw_builder_free(builder);
    return status;
}

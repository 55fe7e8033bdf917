/* The inputs and outputs of a choice of layers, with their values. */
#include "jobs/reduce/reduction.h"

#include <layerwalk/source.h>

static lw_status load_recorded(const lw_region_input *input, lw_array *array, lw_error *error) {
    lw_array recorded;
    LW_TRY(lw_recording_read(input->recording, input->value, &recorded, error));
    *array = recorded;
    lw_dtype declared = input->tensor->array.dtype;
    if (recorded.dtype == declared || !lw_dtype_is_numeric(declared)) {
        return LW_OK;
    }
    lw_status status = lw_array_convert(&recorded, declared, array, error);
    lw_array_free(&recorded);
    return status;
}

/* Computed by the reference from the nearest values that were recorded. */
static lw_status compute(lw_reducer *self, const lw_recorded_value *place, lw_dtype dtype,
                         lw_array *array) {
    lw_replayer *replayer = self->replayer;
    LW_TRY(lw_region_find(&replayer->region, place, LW_FROM_NEAREST, self->error));
    if (replayer->region.obstacle != NULL) {
        return LW_OK;
    }
    lw_array computed = {0};
    lw_status status = lw_replayer_load(replayer, place, self->error);
    if (status == LW_OK) {
        status = lw_replayer_evaluate(replayer, 0, &computed, self->error);
    }
    if (status == LW_OK && computed.data != NULL) {
        status = lw_array_convert(&computed, lw_dtype_is_numeric(dtype) ? dtype : computed.dtype,
                                  array, self->error);
    }
    lw_array_free(&computed);
    lw_replayer_unload(replayer);
    return status;
}

/* An output takes its shape from the reference, since the run's may be what is wrong. */
static lw_status add_port(lw_reducer *self, const lw_tensor *tensor, lw_list *ports,
                          bool *complete) {
    for (size_t i = 0; i < ports->count; i++) {
        if (((lw_value *)ports->items)[i].tensor == tensor) {
            return LW_OK;
        }
    }
    lw_recorded_value place = {
        .tensor = tensor->key,
        .sample = self->culprit->sample,
        .iteration = self->culprit->iteration,
        .dtype = tensor->array.dtype,
    };
    bool is_input = ports == &self->inputs;
    lw_array *array = &self->values[2 * tensor->id + is_input];
    lw_region_input recorded = lw_region_lookup(&self->replayer->region, tensor, &place);
    if (array->data == NULL) {
        LW_TRY(is_input && recorded.value != NULL
                   ? load_recorded(&recorded, array, self->error)
                   : compute(self, &place, tensor->array.dtype, array));
    }
    *complete = *complete && array->data != NULL;
    return lw_list_push(ports, &(lw_value){.tensor = tensor, .array = *array}, sizeof(lw_value),
                        self->error);
}

static lw_status add_input(lw_reducer *self, const lw_tensor *tensor, bool *is_used,
                           bool *complete) {
    if (tensor == NULL || tensor->role == LW_TENSOR_CONSTANT) {
        return LW_OK;
    }
    is_used[tensor->id] = true;
    bool is_inside = tensor->producer != NULL && self->chosen[tensor->producer->id];
    return is_inside ? LW_OK : add_port(self, tensor, &self->inputs, complete);
}

static lw_status add_inputs(lw_reducer *self, const lw_layer *layer, bool *is_used,
                            bool *complete) {
    const lw_layer_source *source = lw_layer_get_source(layer);
    for (size_t i = 0; i < source->input_count; i++) {
        LW_TRY(add_input(self, source->inputs[i], is_used, complete));
    }
    for (size_t i = 0; source->input_count == 0 && i < layer->input_count; i++) {
        LW_TRY(add_input(self, layer->inputs[i], is_used, complete));
    }
    for (size_t i = 0; i < layer->captures.count; i++) {
        LW_TRY(add_input(self, lw_layer_capture(layer, i), is_used, complete));
    }
    return LW_OK;
}

lw_status lw_reducer_outline(lw_reducer *reducer, bool *complete) {
    const lw_network *network = reducer->network;
    reducer->layers.count = 0;
    reducer->inputs.count = 0;
    reducer->outputs.count = 0;
    *complete = true;
    lw_arena scratch = {0};
    bool *is_used = lw_arena_alloc(&scratch, network->tensors.count, sizeof *is_used);
    lw_status status = is_used != NULL ? LW_OK : LW_NO_MEMORY(reducer->error);
    for (size_t id = 0; status == LW_OK && id < network->layers.count; id++) {
        const lw_layer *layer = lw_network_layer(network, id);
        if (reducer->chosen[id]) {
            status = lw_list_push(&reducer->layers, &layer, sizeof layer, reducer->error);
            status = status == LW_OK ? add_inputs(reducer, layer, is_used, complete) : status;
        }
    }
    for (size_t id = 0; status == LW_OK && id < network->tensors.count; id++) {
        const lw_tensor *tensor = lw_network_tensor(network, id);
        if (tensor->producer != NULL && reducer->chosen[tensor->producer->id] &&
            (!is_used[id] || tensor->is_output)) {
            status = add_port(reducer, tensor, &reducer->outputs, complete);
        }
    }
    lw_arena_free(&scratch);
    *complete = *complete && reducer->outputs.count > 0;
    return status;
}

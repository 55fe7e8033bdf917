/* The inputs and outputs of a choice of layers, with their values. */
#include "base/arrays.h"
#include "jobs/reduce/reduction.h"

#include <layerwalk/source.h>

/* As the run recorded it, or else computed by the reference from the nearest recorded values. */
static lw_status fetch(lw_reducer *self, const lw_tensor *tensor, bool may_be_recorded,
                       lw_array *array) {
    lw_replayer *replayer = self->replayer;
    lw_dtype declared = tensor->array.dtype;
    lw_recorded_value place = {
        .tensor = tensor->key,
        .sample = self->culprit->sample,
        .iteration = self->culprit->iteration,
        .dtype = declared,
    };
    lw_region_input recorded = lw_region_lookup(&replayer->region, tensor, &place);
    if (may_be_recorded && recorded.value != NULL) {
        LW_TRY(lw_recording_read(recorded.recording, recorded.value, array, self->error));
    } else {
        LW_TRY(lw_region_find(&replayer->region, &place, LW_FROM_NEAREST, self->error));
        LW_TRY(lw_replayer_compute(replayer, &place, array, self->error));
    }
    return array->data != NULL && lw_dtype_is_numeric(declared)
               ? lw_retype(array, declared, self->error)
               : LW_OK;
}

/* An output takes its shape from the reference, since the run's may be what is wrong. */
static lw_status add_port(lw_reducer *self, const lw_tensor *tensor, lw_list *ports,
                          bool *complete) {
    for (size_t i = 0; i < ports->count; i++) {
        if (((lw_value *)ports->items)[i].tensor == tensor) {
            return LW_OK;
        }
    }
    bool is_input = ports == &self->inputs;
    lw_array *array = &self->values[2 * tensor->id + is_input];
    if (array->data == NULL) {
        LW_TRY(fetch(self, tensor, is_input, array));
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

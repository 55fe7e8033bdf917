/* Running a region on the reference kernels. */
#include "replay/limits.h"
#include "replay/replay.h"

#include <stdlib.h>

static bool computes(const void *region, const lw_layer *layer) {
    return lw_region_holds(region, layer);
}

lw_status lw_replayer_new(const lw_network *network, const lw_recording *recording,
                          const lw_recording *lender, const lw_diff_options *options,
                          lw_replayer **replayer, lw_error *error) {
    lw_replayer *self = calloc(1, sizeof *self);
    *replayer = NULL;
    if (self == NULL) {
        return LW_NO_MEMORY(error);
    }
    self->region = (lw_region){.network = network, .recording = recording, .lender = lender};
    self->options = options;
    self->noise.trial.computes = computes;
    self->noise.trial.context = &self->region;
    self->last_use = calloc(network->tensors.count + 1, sizeof *self->last_use);
    if (self->last_use == NULL ||
        lw_interpreter_open(&self->interpreter, network, &self->failure) != LW_OK) {
        lw_replayer_free(self);
        return LW_NO_MEMORY(error);
    }
    self->interpreter.interference = lw_noise_interference(&self->noise);
    *replayer = self;
    return LW_OK;
}

void lw_replayer_free(lw_replayer *replayer) {
    if (replayer == NULL) {
        return;
    }
    lw_replayer_unload(replayer);
    lw_array_free(&replayer->kept);
    lw_interpreter_close(&replayer->interpreter);
    lw_memo_free(&replayer->memo);
    lw_region_free(&replayer->region);
    lw_list_free(&replayer->arrays);
    free(replayer->last_use);
    free(replayer);
}

/* Where a value was kept in another type than the model's, it may have passed through either. */
static void note_storage(lw_noise *noise, const lw_recorded_value *value, const lw_tensor *tensor) {
    lw_dtype *storage = &noise->trial.numerics.storage;
    if (noise->ignores_model_types || value->dtype != tensor->array.dtype) {
        *storage = lw_coarser(value->dtype, lw_noise_storage(noise, tensor));
    }
}

lw_status lw_replayer_load(lw_replayer *self, const lw_recorded_value *value, lw_error *error) {
    const lw_region *region = &self->region;
    const lw_layer **layers = region->layers.items;
    lw_replayer_unload(self);
    for (size_t place = 0; place < region->layers.count; place++) {
        for (size_t i = 0; i < lw_layer_operand_count(layers[place]); i++) {
            if (lw_layer_operand(layers[place], i) != NULL) {
                self->last_use[lw_layer_operand(layers[place], i)->id] = place;
            }
        }
    }
    self->noise.trial.numerics = region->recording->summary.numerics;
    self->noise.trial.longest_sum = 0;
    self->noise.ignores_model_types = region->recording->summary.precision != LW_DTYPE_UNKNOWN;
    note_storage(&self->noise, value, region->target);
    self->interpreter.engine.precision = region->has_float64 ? LW_FLOAT64 : LW_FLOAT32;
    for (size_t i = 0; i < region->inputs.count; i++) {
        const lw_region_input *input = &((const lw_region_input *)region->inputs.items)[i];
        note_storage(&self->noise, input->value, input->tensor);
        LW_TRY(lw_list_push(&self->arrays, &(lw_array){0}, sizeof(lw_array), error));
        lw_array *array = &((lw_array *)self->arrays.items)[i];
        if (input->value == self->kept_value && self->kept.data != NULL &&
            self->kept.dtype == input->tensor->array.dtype) {
            *array = self->kept;
            self->kept.data = NULL;
        } else if (!self->uses_memo) {
            LW_TRY(lw_region_read(input, array, error));
        }
    }
    lw_array_free(&self->kept);
    lw_memo_key key = {value->sample, self->noise.trial.numerics.storage,
                       self->interpreter.engine.precision};
    return self->uses_memo ? lw_memo_open(&self->memo, region->network, key, error) : LW_OK;
}

void lw_replayer_unload(lw_replayer *self) {
    for (size_t i = 0; i < self->arrays.count; i++) {
        lw_array_free(&((lw_array *)self->arrays.items)[i]);
    }
    self->arrays.count = 0;
    lw_array_free(&self->expected);
}

static bool is_computed(const lw_tensor *operand) {
    return operand != NULL && operand->producer != NULL;
}

/* The place of the first layer that must be computed: the last, if the memo has its operands. */
static size_t find_start(const lw_replayer *self) {
    const lw_layer *last = self->region.target->producer;
    bool is_known = self->uses_memo && self->region.layers.count > 0;
    for (size_t i = 0; is_known && i < lw_layer_operand_count(last); i++) {
        const lw_tensor *operand = lw_layer_operand(last, i);
        is_known = !is_computed(operand) ||
                   lw_memo_find(&self->memo, self->noise.trial.number, operand) != NULL;
    }
    return is_known ? self->region.layers.count - 1 : 0;
}

static bool is_needed(const lw_replayer *self, const lw_tensor *input, size_t start) {
    return start == 0 || self->last_use[input->id] >= start;
}

static lw_status read_needed(lw_replayer *self, size_t start, lw_error *error) {
    const lw_region_input *inputs = self->region.inputs.items;
    for (size_t i = 0; i < self->region.inputs.count; i++) {
        lw_array *array = &((lw_array *)self->arrays.items)[i];
        if (array->data == NULL && is_needed(self, inputs[i].tensor, start)) {
            LW_TRY(lw_region_read(&inputs[i], array, error));
        }
    }
    return LW_OK;
}

static lw_status recall_operands(lw_replayer *self, const lw_layer *layer) {
    for (size_t i = 0; i < lw_layer_operand_count(layer); i++) {
        const lw_tensor *operand = lw_layer_operand(layer, i);
        if (is_computed(operand)) {
            LW_TRY(
                lw_interpreter_set(&self->interpreter, operand,
                                   lw_memo_find(&self->memo, self->noise.trial.number, operand)));
        }
    }
    return LW_OK;
}

static lw_status remember_operands(lw_replayer *self, const lw_layer *layer) {
    bool gives_output = false;
    for (size_t i = 0; i < layer->output_count; i++) {
        const lw_tensor *result = layer->outputs[i];
        gives_output |= result != NULL && result->is_output && result != self->region.target;
    }
    for (size_t i = 0; gives_output && i < lw_layer_operand_count(layer); i++) {
        const lw_tensor *operand = lw_layer_operand(layer, i);
        const lw_array *array =
            is_computed(operand) ? lw_interpreter_get(&self->interpreter, operand) : NULL;
        if (array != NULL) {
            LW_TRY(lw_memo_keep(&self->memo, self->noise.trial.number, operand, array,
                                &self->failure));
        }
    }
    return LW_OK;
}

static lw_status execute(lw_replayer *self, size_t start, lw_array *result) {
    const lw_region *region = &self->region;
    const lw_region_input *inputs = region->inputs.items;
    for (size_t i = 0; i < region->inputs.count; i++) {
        if (is_needed(self, inputs[i].tensor, start)) {
            LW_TRY(lw_interpreter_set(&self->interpreter, inputs[i].tensor,
                                      &((lw_array *)self->arrays.items)[i]));
        }
    }
    LW_TRY(start > 0 ? recall_operands(self, region->target->producer) : LW_OK);
    for (size_t place = start; place < region->layers.count; place++) {
        const lw_layer *layer = ((const lw_layer **)region->layers.items)[place];
        LW_TRY(self->uses_memo ? remember_operands(self, layer) : LW_OK);
        LW_TRY(lw_interpreter_execute(&self->interpreter, layer));
        /* A substitute may read any earlier result. */
        bool keeps_all = self->interpreter.substitute.execute != NULL;
        for (size_t i = 0; !keeps_all && i < lw_layer_operand_count(layer); i++) {
            const lw_tensor *operand = lw_layer_operand(layer, i);
            if (operand != NULL && self->last_use[operand->id] == place) {
                lw_interpreter_release(&self->interpreter, operand);
            }
        }
    }
    if (lw_interpreter_get(&self->interpreter, region->target) == NULL) {
        return LW_FAIL(&self->failure, LW_ERROR_INVALID, "the reference gives it no value");
    }
    return lw_interpreter_take(&self->interpreter, region->target, result);
}

static void release_all(lw_replayer *self) {
    const lw_region *region = &self->region;
    for (size_t i = 0; i < region->inputs.count; i++) {
        lw_interpreter_release(&self->interpreter,
                               ((lw_region_input *)region->inputs.items)[i].tensor);
    }
    for (size_t place = 0; place < region->layers.count; place++) {
        const lw_layer *layer = ((const lw_layer **)region->layers.items)[place];
        for (size_t i = 0; i < layer->output_count; i++) {
            if (layer->outputs[i] != NULL) {
                lw_interpreter_release(&self->interpreter, layer->outputs[i]);
            }
        }
    }
}

lw_status lw_replayer_evaluate(lw_replayer *self, unsigned trial, lw_array *result,
                               lw_error *error) {
    *result = (lw_array){0};
    self->noise.trial.number = trial;
    self->interpreter.engine.trial = trial > 0 ? &self->noise.trial : NULL;
    self->interpreter.engine.hearing = &self->noise.trial;
    self->noise.decisions = 0;
    size_t start = find_start(self);
    LW_TRY(self->uses_memo ? read_needed(self, start, error) : LW_OK);
    lw_status status = execute(self, start, result);
    release_all(self);
    return status == LW_ERROR_MEMORY ? LW_NO_MEMORY(error) : LW_OK;
}

lw_status lw_replayer_compute(lw_replayer *self, const lw_recorded_value *value, lw_array *result,
                              lw_error *error) {
    *result = (lw_array){0};
    if (self->region.obstacle != NULL) {
        return LW_OK;
    }
    lw_status status = lw_replayer_load(self, value, error);
    if (status == LW_OK) {
        status = lw_replayer_evaluate(self, 0, result, error);
    }
    lw_replayer_unload(self);
    return status;
}

lw_status lw_replay_overflow(lw_replayer *self, const lw_recorded_value *value, bool as_run,
                             const lw_overflow **overflow, lw_error *error) {
    bool everywhere = as_run && self->region.recording->summary.precision == LW_FLOAT16;
    *overflow = &self->overflows[everywhere];
    if (self->overflow_samples[everywhere] == value->sample + 1) {
        return LW_OK;
    }
    self->overflow_samples[everywhere] = value->sample + 1;
    return lw_find_overflow(&self->region, value, everywhere, &self->overflows[everywhere], error);
}

/* Cutting a failing case down: fewer layers, then fewer operands and results, default fields and
 * plain floats. What is left tells one fault from another. */
#include "graph/signature.h"
#include "jobs/exercise/attempt.h"

#include <math.h>
#include <string.h>

typedef struct shrinker {
    lw_workshop *workshop;
    const lw_attempt *first;
    lw_arena *arena;
    lw_sketch *sketch;
    lw_specimen *specimen;
    lw_sketch candidate;
    lw_attempt attempt;
} shrinker;

/* A result becomes an input once its layer is dropped, and needs its value then. */
static lw_status keep_values(shrinker *self) {
    for (size_t i = 0; i < self->sketch->tensor_count; i++) {
        lw_sketch_tensor *own = &self->sketch->tensors[i];
        const lw_tensor *tensor = lw_network_find_tensor(self->specimen->network, own->name);
        if (tensor != NULL && lw_tensor_producer(tensor) != NULL) {
            own->array = self->specimen->values[lw_tensor_id(tensor)];
            own->array.data =
                lw_arena_copy(self->arena, own->array.data, lw_array_bytes(&own->array), 1);
            LW_TRY(own->array.data != NULL ? LW_OK : LW_NO_MEMORY(self->workshop->error));
        }
    }
    return LW_OK;
}

/* Afterwards the candidate and the sketch are the same again. */
static lw_status try_candidate(shrinker *self) {
    bool is_valid = false;
    LW_TRY(lw_specimen_open(self->specimen, self->workshop, &self->candidate, &is_valid));
    LW_TRY(is_valid
               ? lw_attempt_outputs(self->workshop, self->specimen, LW_WAIT_BRIEFLY, &self->attempt)
               : LW_OK);
    if (is_valid && lw_fails_alike(&self->attempt, self->first)) {
        *self->sketch = self->candidate;
        LW_TRY(keep_values(self));
    }
    self->candidate = *self->sketch;
    return LW_OK;
}

static lw_status drop_layers(shrinker *self) {
    lw_sketch *candidate = &self->candidate;
    for (size_t place = candidate->layer_count; place-- > 0 && candidate->layer_count > 1;) {
        candidate->layer_count--;
        memmove(&candidate->layers[place], &candidate->layers[place + 1],
                (candidate->layer_count - place) * sizeof *candidate->layers);
        LW_TRY(try_candidate(self));
    }
    return LW_OK;
}

static lw_status drop_ports(shrinker *self, lw_sketch_layer *layer) {
    const lw_kind_info *kind = lw_kind_describe(layer->descriptor.kind);
    for (size_t i = layer->input_count; i-- > 1;) {
        lw_slot slot = lw_signature_slot(kind->inputs, i);
        bool is_spare = slot.repeats && i > 1 && i + 1 == layer->input_count;
        if (layer->inputs[i] != LW_NO_TENSOR && (slot.optional || is_spare)) {
            layer->inputs[i] = LW_NO_TENSOR;
            layer->input_count -= is_spare;
            LW_TRY(try_candidate(self));
        }
    }
    if (layer->output_count > 1 && lw_signature_slot(kind->outputs, 1).optional) {
        layer->output_count = 1;
        LW_TRY(try_candidate(self));
    }
    return LW_OK;
}

static lw_status reset_fields(shrinker *self, lw_descriptor *descriptor) {
    const lw_kind_info *kind = lw_kind_describe(descriptor->kind);
    lw_descriptor plain = lw_descriptor_default(descriptor->kind);
    for (const lw_field *field = kind->fields + kind->field_count; field-- > kind->fields;) {
        if (!isnan(field->usual) && !lw_field_is_default(descriptor, field)) {
            lw_field_set(descriptor, field, lw_field_get(&plain, field));
            LW_TRY(try_candidate(self));
        }
    }
    return LW_OK;
}

static lw_status use_plain_floats(shrinker *self) {
    lw_sketch *candidate = &self->candidate;
    const lw_sketch_layer *first = &candidate->layers[0];
    lw_dtype dtype =
        first->input_count > 0 ? candidate->tensors[first->inputs[0]].array.dtype : LW_FLOAT32;
    if (dtype == LW_FLOAT32) {
        return LW_OK;
    }
    for (size_t i = 0; i < candidate->tensor_count; i++) {
        lw_sketch_tensor *tensor = &candidate->tensors[i];
        lw_array floats = {LW_FLOAT32, tensor->array.shape, NULL};
        bool is_index = tensor->content == LW_CONTENT_RANGE && !lw_dtype_is_float(dtype);
        if (tensor->array.dtype == dtype && tensor->array.data != NULL && !is_index) {
            floats.data = lw_arena_alloc(self->arena, lw_array_count(&floats), sizeof(float));
            LW_TRY(floats.data != NULL ? LW_OK : LW_NO_MEMORY(self->workshop->error));
            lw_array_copy(&floats, 0, &tensor->array, 0, lw_array_count(&floats));
            tensor->array = floats;
        }
    }
    return try_candidate(self);
}

static lw_status shrink(shrinker *self) {
    LW_TRY(keep_values(self));
    self->candidate = *self->sketch;
    LW_TRY(drop_layers(self));
    for (size_t i = 0; i < self->candidate.layer_count; i++) {
        LW_TRY(drop_ports(self, &self->candidate.layers[i]));
        LW_TRY(reset_fields(self, &self->candidate.layers[i].descriptor));
    }
    LW_TRY(use_plain_floats(self));
    bool is_valid = false;
    LW_TRY(lw_specimen_open(self->specimen, self->workshop, self->sketch, &is_valid));
    return is_valid
               ? LW_OK
               : LW_FAIL(self->workshop->error, LW_ERROR_IO, "a case could not be written again");
}

lw_status lw_shrink(lw_workshop *workshop, const lw_attempt *first, lw_arena *arena,
                    lw_sketch *sketch, lw_specimen *specimen) {
    shrinker self = {workshop, first, arena, sketch, specimen, .attempt = {0}};
    lw_status status = shrink(&self);
    lw_diff_free(self.attempt.diff);
    return status;
}

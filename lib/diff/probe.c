/* Making up values, and holding what one model makes of them against the other model. */
#include "diff/probe.h"

#include "base/random.h"

#include <math.h>
#include <stdlib.h>

typedef struct lw_probe_shape {
    double size;         /* As a multiple of the recorded peak, or of 1 if that is more. */
    bool is_for_weights; /* It takes either sign. The others keep to that of a ReLU's result. */
} lw_probe_shape;

/* An epsilon or a bias shows in small values, and a bound in large ones. The largest outweigh a
 * bias that keeps a channel off. */
static const lw_probe_shape shapes[] = {{0x1p-9, false}, {1, false}, {32, false}, {0x1p-9, true},
                                        {1, true},       {32, true}, {4096, true}};

/* A share of the result's peak. Approximations of one function stay below it. */
static const double notable = 1e-3;

/* NaN if it has none. */
static double epsilon_of(const lw_layer *layer) {
    const lw_field *field = lw_kind_find_field(layer->descriptor.kind, "epsilon");
    if (field != NULL) {
        const lw_tensor *input = lw_layer_input(layer, 0);
        bool is_narrow = input != NULL && input->array.dtype == LW_FLOAT16;
        return is_narrow ? NAN : lw_field_get(&layer->descriptor, field).real;
    }
    const lw_arithmetic_descriptor *arithmetic = lw_as_arithmetic(&layer->descriptor);
    bool adds = arithmetic != NULL && arithmetic->operation == LW_ARITHMETIC_ADD;
    for (size_t i = 0; adds && i < layer->input_count; i++) {
        const lw_array *term =
            layer->inputs[i] != NULL ? lw_tensor_constant(layer->inputs[i]) : NULL;
        if (term != NULL && term->dtype == LW_FLOAT32 && lw_array_count(term) == 1) {
            return lw_array_get(term, 0) < 0.01 ? lw_array_get(term, 0) : NAN;
        }
    }
    return NAN;
}

bool lw_has_other_epsilon(const lw_layer *a, const lw_layer *b) {
    double own = epsilon_of(a);
    double other = epsilon_of(b);
    return own > 0 && other > 0 && fmax(own, other) > 2 * fmin(own, other);
}

/* Masks, indices, sizes and scales may be right for their own values alone. */
static bool is_free_to_vary(const lw_probe_shape *shape, const lw_array *array) {
    size_t count = lw_array_count(array);
    bool is_free = shape->is_for_weights;
    for (size_t i = 1; i < count && !is_free; i++) {
        double element = lw_array_get(array, i);
        is_free = element != floor(element) && element != lw_array_get(array, 0);
    }
    return is_free && lw_is_precision(array->dtype) &&
           (array->shape.rank > 1 || count > LW_MAX_RANK);
}

static void make_up(const lw_probe_shape *shape, const lw_recorded_value *value, lw_array *array) {
    const lw_statistics *recorded = &value->statistics;
    double peak = fmax(fabs(recorded->min), fabs(recorded->max));
    double size = shape->size * (shape->size < 1 ? fmin(peak, 1) : fmax(peak, 1));
    double lowest = recorded->min < 0 || shape->is_for_weights ? -size : 0;
    lw_random random = lw_random_stream(0, value->tensor);
    for (size_t i = 0, count = lw_array_count(array); i < count; i++) {
        lw_array_set(array, i, lowest + (size - lowest) * lw_random_uniform(&random));
    }
}

static const lw_recorded_value *find_source(void *context, const char *tensor) {
    const lw_probe *self = context;
    const lw_recorded_value *value =
        lw_recording_find_final(self->run, self->inquiry->sample, tensor, "");
    return value != NULL && self->is_source[value->tensor_id] ? value : NULL;
}

static lw_status read_source(void *context, const lw_recorded_value *value, lw_array *array,
                             lw_error *error) {
    const lw_probe *self = context;
    if (value->tensor_id == self->target->tensor_id) {
        return lw_array_convert(&self->result, self->result.dtype, array, error);
    }
    LW_TRY(lw_recording_read(self->run, value, array, error));
    if (is_free_to_vary(self->shape, array)) {
        make_up(self->shape, value, array);
    }
    return LW_OK;
}

lw_status lw_probe_open(lw_probe *self, lw_inquiry *inquiry, lw_side side) {
    const lw_party *party = &inquiry->parties[side];
    *self = (lw_probe){
        .inquiry = inquiry,
        .run = party->recording,
        .is_source = calloc(party->recording->tensor_count + 1, sizeof *self->is_source),
        .view = {.summary = party->recording->summary, .lender = {find_source, read_source, self}},
    };
    return self->is_source != NULL
               ? lw_replayer_new(party->network, &self->view, party->recording, &inquiry->options,
                                 &self->replayer, inquiry->error)
               : LW_NO_MEMORY(inquiry->error);
}

void lw_probe_close(lw_probe *self) {
    lw_replayer_free(self->replayer);
    free(self->is_source);
}

/* Large scores outgrow the finite number that a mask may have in place of infinity. */
static bool may_mask_scores(const lw_region *region) {
    bool may = false;
    for (size_t i = 0; i < region->layers.count; i++) {
        lw_kind kind = ((const lw_layer **)region->layers.items)[i]->descriptor.kind;
        may =
            may || kind == LW_KIND_SOFTMAX || lw_kind_describe(kind)->family == LW_FAMILY_ATTENTION;
    }
    return may;
}

static lw_status try_shape(lw_probe *self, lw_replayer *other, const lw_recorded_value *counterpart,
                           bool *differs) {
    lw_error *error = self->inquiry->error;
    lw_replay replay = {.judgement = LW_REPLAY_IMPOSSIBLE};
    lw_status status = lw_replayer_compute(self->replayer, self->target, &self->result, error);
    if (status == LW_OK && self->result.data != NULL &&
        lw_shape_equal(&self->result.shape, &self->target->shape)) {
        status = lw_replay_region(other, counterpart, &replay, error);
    }
    lw_array_free(&self->result);
    const lw_measure *measure = &replay.measure;
    *differs = replay.judgement == LW_REPLAY_FAULT && !lw_measure_has_nonfinite(measure) &&
               measure->max_error > notable * measure->peak;
    return status;
}

lw_status lw_probe_value(lw_probe *self, const lw_recorded_value *value, lw_replayer *other,
                         const lw_recorded_value *counterpart, bool of_weights, bool *differs) {
    lw_region *own = &self->replayer->region;
    *differs = false;
    self->target = value;
    LW_TRY(lw_region_find(own, value, LW_FROM_NEAREST, self->inquiry->error));
    LW_TRY(lw_region_find(&other->region, counterpart, LW_FROM_NEAREST, self->inquiry->error));
    if (own->is_random || own->has_nonfinite || !lw_is_precision(value->dtype)) {
        return LW_OK;
    }
    bool allows_large = !may_mask_scores(own) && !may_mask_scores(&other->region);
    /* A narrow type cannot hold a small epsilon, so converters raise it. */
    bool allows_small =
        lw_coarser(other->region.recording->summary.precision, value->dtype) == LW_FLOAT32;
    for (self->shape = shapes; self->shape < shapes + LW_COUNT(shapes) && !*differs;
         self->shape++) {
        if (self->shape->is_for_weights == of_weights && (self->shape->size <= 1 || allows_large) &&
            (self->shape->size >= 1 || allows_small)) {
            LW_TRY(try_shape(self, other, counterpart, differs));
        }
    }
    return LW_OK;
}

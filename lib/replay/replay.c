/* Judging a value against its replay. A tight limit settles most values at once. For the rest, the
 * region is run with simulated rounding, and each element is allowed what that does to it. */
#include "replay/replay.h"

#include "replay/arrays.h"
#include "replay/cause.h"
#include "replay/detections.h"
#include "replay/measure.h"

#include <math.h>
#include <stdlib.h>

enum {
    TRIALS = 16,
    /* Codes that were rounded more than once need several ties to tip together. */
    TRIALS_OF_CHAINED_CODES = 256,
    FEW_STEPS = 4,
    /* Without steps, no further trial can stretch a limit by this factor. */
    HOPELESS = 1000,
    BLOCK = 1024,
};

typedef struct hearing {
    lw_replayer *replayer;
    const lw_recorded_value *value;
    lw_array recorded;
    lw_array expected;
    lw_array disturbed;
    double *allowance;
    bool has_ties;
    uint64_t decisions; /* Of the undisturbed run. */
    bool has_tipped;    /* A trial made others. */
    lw_replay *result;
    lw_error *error;
} hearing;

static lw_status settle_order(const hearing *self, lw_array *array) {
    const lw_top_k_descriptor *unordered = self->replayer->region.unordered;
    return unordered != NULL ? lw_sort_along(array, unordered->axis, self->error) : LW_OK;
}

static lw_status begin_hearing(hearing *self) {
    lw_replayer *replayer = self->replayer;
    lw_region *region = &replayer->region;
    *self->result = (lw_replay){.judgement = LW_REPLAY_IMPOSSIBLE};
    if (region->is_random && region->obstacle == NULL) {
        region->obstacle = "it is drawn at random";
    }
    if (region->obstacle != NULL) {
        return LW_OK;
    }
    LW_TRY(lw_replayer_load(replayer, self->value, self->error));
    LW_TRY(lw_replayer_evaluate(replayer, 0, &self->expected, self->error));
    self->decisions = replayer->noise.decisions;
    if (self->expected.data == NULL) {
        region->obstacle = replayer->failure.message;
        return LW_OK;
    }
    self->result->precision = lw_coarser(replayer->noise.precision, region->target->array.dtype);
    LW_TRY(lw_recording_read(region->recording, self->value, &self->recorded, self->error));
    LW_TRY(settle_order(self, &self->recorded));
    return settle_order(self, &self->expected);
}

static void end_hearing(hearing *self) {
    lw_replayer_unload(self->replayer);
    lw_array_free(&self->recorded);
    lw_array_free(&self->expected);
    lw_array_free(&self->disturbed);
    free(self->allowance);
}

static lw_limit own_limit(const hearing *self) {
    if (!lw_is_precision(self->expected.dtype)) {
        return (lw_limit){0};
    }
    const lw_precision_limits *limits = lw_limits_of(self->result->precision);
    return (lw_limit){
        .absolute = limits->absolute,
        .relative = limits->own,
        .spread = self->replayer->region.behaviour.sums ? limits->own : 0,
    };
}

/* Leaves `disturbed` without data if the trial gives nothing of the expected shape. */
static lw_status run_trial(hearing *self, unsigned trial) {
    lw_array_free(&self->disturbed);
    LW_TRY(lw_replayer_evaluate(self->replayer, trial, &self->disturbed, self->error));
    self->has_tipped |= self->replayer->noise.decisions != self->decisions;
    if (!lw_shape_equal(&self->disturbed.shape, &self->expected.shape)) {
        lw_array_free(&self->disturbed);
    }
    return settle_order(self, &self->disturbed);
}

static lw_status start_allowance(hearing *self) {
    self->allowance = calloc(lw_array_count(&self->expected) + 1, sizeof *self->allowance);
    return self->allowance != NULL ? LW_OK : LW_NO_MEMORY(self->error);
}

/* Sums of products of codes are whole numbers, but as finely graded as real ones. */
static bool is_graded(const hearing *self) {
    const lw_layer *producer = self->replayer->region.target->producer;
    lw_kind kind = producer != NULL ? producer->descriptor.kind : LW_KIND_OPAQUE;
    return lw_is_precision(self->expected.dtype) ||
           (self->expected.dtype == LW_INT32 &&
            (kind == LW_KIND_QUANTISED_MATMUL || kind == LW_KIND_QUANTISED_CONV));
}

/* Returns the largest allowance that this trial asked for. */
static double widen_allowance(hearing *self) {
    /* A few trials fall short of the full range of a smooth result, but a step is a step. After
     * many layers, the codes of a quantised tensor spread as the real numbers behind them do. */
    bool is_smooth =
        is_graded(self) || lw_tensor_quantisation(self->replayer->region.target) != NULL;
    double margin = is_smooth ? 2 : 1;
    double largest = 0;
    size_t count = self->disturbed.data != NULL ? lw_array_count(&self->expected) : 0;
    for (size_t start = 0; start < count; start += BLOCK) {
        double expected[BLOCK];
        double disturbed[BLOCK];
        size_t length = count - start < BLOCK ? count - start : BLOCK;
        lw_array_read(&self->expected, start, length, expected);
        lw_array_read(&self->disturbed, start, length, disturbed);
        for (size_t i = 0; i < length; i++) {
            double moved = margin * fabs(disturbed[i] - expected[i]);
            if (isfinite(moved) && moved > self->allowance[start + i]) {
                self->allowance[start + i] = moved;
                largest = moved > largest ? moved : largest;
            }
        }
    }
    return largest;
}

/* A whole number is excused only by a trial that reaches it. Passing it will do for a quantity, but
 * not for an index, whose neighbours are no nearer to being right than any other. */
static void excuse_reached(hearing *self) {
    const lw_layer *producer = self->replayer->region.target->producer;
    bool is_quantity = lw_dtype_describe(self->expected.dtype)->bits <= 16 ||
                       (producer != NULL && producer->descriptor.kind == LW_KIND_CAST);
    size_t count = self->disturbed.data != NULL ? lw_array_count(&self->expected) : 0;
    for (size_t i = 0; i < count; i++) {
        double expected = lw_array_get(&self->expected, i);
        double error = lw_array_get(&self->recorded, i) - expected;
        double moved = lw_array_get(&self->disturbed, i) - expected;
        if (error != 0 && (moved == error || (is_quantity && moved / error > 1))) {
            self->allowance[i] = fabs(error);
        }
    }
}

static bool is_beyond_appeal(const lw_measure *measure) {
    return measure->shapes_differ || measure->types_differ || lw_measure_has_nonfinite(measure);
}

/* Through three roundings or more, one tipped tie tips others, and no trials meet every way. */
static bool is_cascade(const lw_region *region) {
    size_t roundings = 0;
    for (size_t i = 0; i < region->layers.count; i++) {
        const lw_layer *layer = ((const lw_layer **)region->layers.items)[i];
        roundings += layer->subgraph_count == 0 && lw_behaviour_of(layer).steps;
    }
    return lw_tensor_quantisation(region->target) != NULL && roundings >= 3;
}

/* The further trials are only for a near miss. */
static unsigned most_trials(const hearing *self) {
    const lw_region *region = &self->replayer->region;
    const lw_layer *producer = region->target->producer;
    bool is_chained =
        region->layers.count > 1 || (producer != NULL && producer->subgraph_count > 0);
    /* Narrow floats tip many ties of one layer, and in a cascade the first trials show how many. */
    bool needs_more = lw_noise_is_narrow(&self->replayer->noise) ? !is_cascade(region) : is_chained;
    const lw_measure *measure = &self->result->measure;
    bool is_near = measure->max_error <= FEW_STEPS && measure->outside <= 1 + measure->count / 16;
    return lw_tensor_quantisation(region->target) != NULL && needs_more && is_near
               ? TRIALS_OF_CHAINED_CODES
               : TRIALS;
}

/* Whether the trial moves as many codes as the run did, and one of them as far. */
static bool strays_as_far(const hearing *self) {
    lw_measure run = lw_measure_arrays(&self->expected, &self->recorded, (lw_limit){0});
    lw_measure trial = lw_measure_arrays(&self->expected, &self->disturbed, (lw_limit){0});
    return trial.outside >= run.outside && trial.max_error >= run.max_error;
}

/* A state that is quantised at each step strays from the first tie on, and each element by chance.
 * So only the size of the error tells. */
static bool strays_by_state(const hearing *self) {
    const lw_region *region = &self->replayer->region;
    bool has_state = false;
    for (size_t i = 0; i < region->layers.count; i++) {
        const lw_layer *layer = ((const lw_layer **)region->layers.items)[i];
        has_state = has_state || layer->descriptor.kind == LW_KIND_QUANTISED_LSTM;
    }
    if (!has_state || self->disturbed.data == NULL || !lw_is_precision(self->expected.dtype)) {
        return false;
    }
    const lw_measure *run = &self->result->measure;
    lw_measure trial = lw_measure_arrays(&self->expected, &self->disturbed, (lw_limit){0});
    return trial.relative_l2 >= run->relative_l2 && trial.max_error >= run->max_error;
}

static lw_status appeal(hearing *self, lw_limit limit) {
    lw_measure *measure = &self->result->measure;
    LW_TRY(start_allowance(self));
    limit.allowance = self->allowance;
    bool steps = self->replayer->region.behaviour.steps;
    double largest = 0;
    for (unsigned trial = 1; trial <= most_trials(self) && !lw_measure_passes(measure); trial++) {
        LW_TRY(run_trial(self, trial));
        if (is_graded(self)) {
            largest = fmax(largest, widen_allowance(self));
        } else {
            excuse_reached(self);
        }
        if (trial % 2 == 0) {
            *measure = lw_measure_arrays(&self->expected, &self->recorded, limit);
        }
        if (strays_by_state(self) ||
            ((trial > TRIALS || lw_noise_is_narrow(&self->replayer->noise)) &&
             self->disturbed.data != NULL && is_cascade(&self->replayer->region) &&
             strays_as_far(self))) {
            *measure = lw_measure_arrays(&self->expected, &self->recorded,
                                         (lw_limit){.absolute = INFINITY});
        }
        if (trial >= 4 && !steps &&
            fabs(measure->actual - measure->expected) > HOPELESS * largest) {
            break;
        }
    }
    return LW_OK;
}

static lw_status judge_elements(hearing *self) {
    const lw_region *region = &self->replayer->region;
    lw_replay *result = self->result;
    const char *layer = region->target->producer != NULL ? region->target->producer->name : "";
    const lw_tolerance *tolerance =
        lw_find_tolerance(self->replayer->noise.options, layer, region->target->key);
    lw_limit limit = tolerance != NULL
                         ? (lw_limit){tolerance->absolute, tolerance->relative, 0, NULL}
                         : own_limit(self);
    result->measure = lw_measure_arrays(&self->expected, &self->recorded, limit);
    result->judgement = LW_REPLAY_CLEAN;
    if (lw_measure_passes(&result->measure)) {
        return LW_OK;
    }
    lw_measure strict = result->measure;
    if (tolerance == NULL && !is_beyond_appeal(&strict)) {
        LW_TRY(appeal(self, limit));
    }
    if (!lw_measure_passes(&result->measure)) {
        result->judgement = LW_REPLAY_FAULT;
        lw_find_cause(region, &self->expected, result);
    } else if (self->has_tipped) {
        result->judgement = LW_REPLAY_TIE;
        result->measure = strict;
    }
    return LW_OK;
}

/* Different trials tip different ties, and a run may tip them all. */
static double size_of_all_steps(hearing *self) {
    widen_allowance(self);
    double moved = 0;
    double whole = 0;
    size_t count = lw_array_count(&self->expected);
    for (size_t i = 0; i < count; i++) {
        double expected = lw_array_get(&self->expected, i);
        moved += self->allowance[i] * self->allowance[i];
        whole += isfinite(expected) ? expected * expected : 0;
    }
    return moved > 0 ? sqrt(moved / whole) : 0;
}

static double size_of_trial(const hearing *self) {
    lw_limit none = {.absolute = INFINITY};
    return lw_measure_arrays(&self->expected, &self->disturbed, none).relative_l2;
}

static lw_status judge_drift(hearing *self) {
    lw_replay *result = self->result;
    lw_measure *measure = &result->measure;
    bool has_ties = self->has_ties && self->replayer->region.behaviour.steps;
    *measure = lw_measure_arrays(&self->expected, &self->recorded, own_limit(self));
    LW_TRY(has_ties ? start_allowance(self) : LW_OK);
    bool explained = lw_measure_passes(measure);
    bool simulated = explained || is_beyond_appeal(measure);
    for (unsigned trial = 1; trial <= TRIALS && !explained && !is_beyond_appeal(measure); trial++) {
        LW_TRY(run_trial(self, trial));
        if (self->disturbed.data != NULL) {
            simulated = true;
            result->explained =
                fmax(result->explained, has_ties ? size_of_all_steps(self) : size_of_trial(self));
        }
        /* The margin is for the rounding of the two sums themselves. */
        explained = measure->relative_l2 <= result->explained * (1 + 1e-9);
    }
    /* If every trial changed the output's shape, nothing is known of what rounding explains. */
    result->judgement = explained   ? LW_REPLAY_CLEAN
                        : simulated ? LW_REPLAY_FAULT
                                    : LW_REPLAY_IMPOSSIBLE;
    result->cause = LW_CAUSE_DRIFT;
    return LW_OK;
}

static bool has_products(const lw_region *region) {
    bool found = false;
    for (size_t i = 0; i < region->layers.count; i++) {
        const lw_layer *layer = ((const lw_layer **)region->layers.items)[i];
        lw_family family = lw_kind_describe(layer->descriptor.kind)->family;
        found = found || family == LW_FAMILY_CONVOLUTION || family == LW_FAMILY_MATRIX;
    }
    return found;
}

/* Behind layers that round, detections change places, and come and go at the threshold. */
static bool is_set_of_detections(const hearing *self) {
    const lw_region *region = &self->replayer->region;
    const lw_layer *producer = region->target->producer;
    return producer != NULL && producer->descriptor.kind == LW_KIND_DETECTION_OUTPUT &&
           has_products(region) &&
           lw_find_tolerance(self->replayer->noise.options, producer->name, region->target->key) ==
               NULL;
}

/* The set may be as far from the expected one as simulated rounding takes it. Allowing each element
 * what the trials do to it would excuse anything once two rows change places. */
static lw_status judge_detections(hearing *self) {
    lw_replay *result = self->result;
    result->measure = lw_measure_arrays(&self->expected, &self->recorded, own_limit(self));
    result->judgement = lw_measure_passes(&result->measure) ? LW_REPLAY_CLEAN : LW_REPLAY_FAULT;
    result->cause = lw_measure_cause(&result->measure);
    if (is_beyond_appeal(&result->measure)) {
        return LW_OK;
    }
    double distance = lw_detections_distance(&self->expected, &self->recorded);
    for (unsigned trial = 1; trial <= TRIALS && result->judgement == LW_REPLAY_FAULT; trial++) {
        LW_TRY(run_trial(self, trial));
        if (self->disturbed.data != NULL &&
            distance <= lw_detections_distance(&self->expected, &self->disturbed)) {
            result->judgement = LW_REPLAY_TIE;
        }
    }
    return LW_OK;
}

static lw_status hear(hearing *self, lw_status (*judge)(hearing *self)) {
    lw_status status = begin_hearing(self);
    if (status == LW_OK && self->recorded.data != NULL) {
        status = is_set_of_detections(self) ? judge_detections(self) : judge(self);
    }
    end_hearing(self);
    return status;
}

lw_status lw_replay_region(lw_replayer *replayer, const lw_recorded_value *value, lw_replay *replay,
                           lw_error *error) {
    hearing self = {.replayer = replayer, .value = value, .result = replay, .error = error};
    return hear(&self, judge_elements);
}

lw_status lw_replay_drift(lw_replayer *replayer, const lw_recorded_value *value, bool has_ties,
                          lw_replay *replay, lw_error *error) {
    hearing self = {.replayer = replayer,
                    .value = value,
                    .has_ties = has_ties,
                    .result = replay,
                    .error = error};
    return hear(&self, judge_drift);
}

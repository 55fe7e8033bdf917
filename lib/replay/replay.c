/* Judging a value against its replay. A tight limit settles most values at once. For the rest, the
 * region is run with simulated rounding, and each element is allowed what that does to it. */
#include "replay/replay.h"

#include "base/arrays.h"
#include "base/memory.h"
#include "base/simd.h"
#include "ops/rounding/sets.h"
#include "ops/support/view.h"
#include "replay/measure.h"
#include "replay/steps.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

static const lw_limit unlimited = {.absolute = INFINITY};

typedef struct hearing {
    lw_replayer *replayer;
    const lw_recorded_value *value;
    lw_array recorded;
    lw_array expected;
    lw_array disturbed;
    lw_measure moved; /* How far the last trial took the result. */
    double furthest;  /* The most that any trial moved an element. */
    double *allowance;
    bool has_ties;
    bool has_only_statistics;
    bool excuses_overflow;
    uint64_t decisions; /* Of the undisturbed run. */
    bool has_tipped;    /* A trial made others. */
    lw_replay *result;
    lw_error *error;
} hearing;

/* Puts the right number back wherever it is too large, and the run has infinity or its highest. */
static lw_status undo_overflow(hearing *self) {
    if (!lw_is_precision(self->recorded.dtype) ||
        !lw_shape_equal(&self->recorded.shape, &self->expected.shape)) {
        return LW_OK;
    }
    double highest = lw_dtype_describe(LW_FLOAT16)->highest;
    double nearly = highest * (1 - lw_limits_of(LW_FLOAT16)->noise);
    LW_TRY(lw_retype(&self->recorded, self->expected.dtype, self->error));
    for (size_t i = 0, count = lw_array_count(&self->expected); i < count; i++) {
        double expected = lw_array_get(&self->expected, i);
        double recorded = lw_array_get(&self->recorded, i);
        if (fabs(expected) >= nearly &&
            (recorded == copysign(INFINITY, expected) || recorded == copysign(highest, expected))) {
            lw_array_set(&self->recorded, i, expected);
        }
    }
    return LW_OK;
}

static lw_status compute_expected(hearing *self) {
    lw_replayer *replayer = self->replayer;
    replayer->noise.options = replayer->options;
    replayer->noise.casts_keep_range = self->excuses_overflow;
    LW_TRY(lw_replayer_evaluate(replayer, 0, &self->expected, self->error));
    self->decisions = replayer->noise.decisions;
    self->result->precision = lw_noise_storage(&replayer->noise, replayer->region.target);
    return lw_settle_order(replayer->region.target->producer, &self->expected, self->error);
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
    if (!self->has_only_statistics) {
        LW_TRY(lw_recording_read(region->recording, self->value, &self->recorded, self->error));
        replayer->noise.trial.target = region->target;
        replayer->noise.trial.recorded = &self->recorded;
    }
    LW_TRY(compute_expected(self));
    if (self->expected.data == NULL) {
        region->obstacle = replayer->failure.message;
        return LW_OK;
    }
    if (self->has_only_statistics) {
        return LW_OK;
    }
    LW_TRY(self->excuses_overflow ? undo_overflow(self) : LW_OK);
    return lw_settle_order(region->target->producer, &self->recorded, self->error);
}

static void end_hearing(hearing *self) {
    lw_replayer *replayer = self->replayer;
    bool is_of_interest = self->result->judgement == LW_REPLAY_FAULT || self->result->is_coarse;
    if (is_of_interest && self->recorded.data != NULL) {
        replayer->expected = self->expected;
        self->expected.data = NULL;
    } else {
        lw_replayer_unload(replayer);
    }
    replayer->noise.trial.target = NULL;
    replayer->noise.casts_keep_range = false;
    /* The elements may have been changed, and a lender may reuse a value's address. */
    bool is_reusable = !self->excuses_overflow && !replayer->region.is_unordered &&
                       replayer->region.recording->lender.read == NULL;
    lw_array_free(&replayer->kept);
    replayer->kept = self->recorded;
    replayer->kept_value = is_reusable ? self->value : NULL;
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
        .absolute =
            limits->absolute + lw_noise_flush(&self->replayer->noise, self->result->precision),
        .relative = limits->own,
        .spread = self->replayer->region.behaviour.sums ? limits->own : 0,
    };
}

/* The mirror of a trial tells nothing new of a region that neither steps nor clips. */
static unsigned trial_stride(const hearing *self) {
    const lw_behaviour *behaviour = &self->replayer->region.behaviour;
    return behaviour->steps || behaviour->selects ? 1 : 2;
}

/* Leaves `disturbed` without data if the trial gives nothing of the expected shape. */
static lw_status run_trial(hearing *self, unsigned trial) {
    lw_array_free(&self->disturbed);
    LW_TRY(lw_replayer_evaluate(self->replayer, trial, &self->disturbed, self->error));
    self->has_tipped |= self->replayer->noise.decisions != self->decisions;
    if (!lw_shape_equal(&self->disturbed.shape, &self->expected.shape)) {
        lw_array_free(&self->disturbed);
    }
    LW_TRY(lw_settle_order(self->replayer->region.target->producer, &self->disturbed, self->error));
    if (self->disturbed.data != NULL) {
        self->moved = lw_measure_arrays(&self->expected, &self->disturbed, unlimited);
        self->furthest = fmax(self->furthest, self->moved.max_error);
    }
    return LW_OK;
}

static lw_status start_allowance(hearing *self) {
    size_t bytes = (lw_array_count(&self->expected) + 1) * sizeof *self->allowance;
    self->allowance = lw_prefer_huge_pages(calloc(1, bytes), bytes);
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

LW_VECTORISED
static void widen_block(double *restrict allowance, const double *expected, const double *disturbed,
                        size_t count, double margin) {
    for (size_t i = 0; i < count; i++) {
        double moved = margin * fabs(disturbed[i] - expected[i]);
        moved = moved < INFINITY ? moved : 0;
        allowance[i] = moved > allowance[i] ? moved : allowance[i];
    }
}

static bool is_on_steps(const hearing *self) {
    return self->replayer->noise.trial.numerics.int8 && lw_is_precision(self->expected.dtype);
}

static void widen_allowance(hearing *self) {
    /* A step is a step, and has no margin. But after many layers, the codes of a quantised tensor
     * spread as the real numbers behind them do. */
    bool is_smooth =
        is_graded(self) || lw_tensor_quantisation(self->replayer->region.target) != NULL;
    double margin = is_smooth ? lw_trial_margin : 1;
    margin = is_on_steps(self) ? lw_step_margin : margin;
    size_t count = self->disturbed.data != NULL ? lw_array_count(&self->expected) : 0;
    for (size_t start = 0; start < count; start += LW_BLOCK) {
        double expected[LW_BLOCK];
        double disturbed[LW_BLOCK];
        size_t length = lw_smaller(count - start, LW_BLOCK);
        lw_array_read(&self->expected, start, length, expected);
        lw_array_read(&self->disturbed, start, length, disturbed);
        widen_block(self->allowance + start, expected, disturbed, length, margin);
    }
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

static unsigned most_trials(const hearing *self) {
    const lw_region *region = &self->replayer->region;
    const lw_measure *measure = &self->result->measure;
    bool is_near = measure->max_error <= LW_NEAR_MISS_STEPS &&
                   measure->outside <= 1 + measure->count / LW_NEAR_MISS_ONE_IN;
    const lw_layer *producer = region->target->producer;
    bool is_chained =
        region->layers.count > 1 || (producer != NULL && producer->subgraph_count > 0);
    bool needs_more = is_chained || lw_trial_is_narrow(&self->replayer->noise.trial);
    return lw_tensor_quantisation(region->target) != NULL && needs_more && is_near
               ? LW_TRIALS_OF_CHAINED_CODES
               : LW_TRIALS;
}

/* Whether the trial shows that elements stray by chance, and strays as far as the run did, as a
 * whole and at its worst. In a cascade any may stray; where rounding swamps a result, a few. */
static bool strays_as_far(const hearing *self) {
    const lw_region *region = &self->replayer->region;
    const lw_measure *run = &self->result->measure;
    bool are_few = run->outside <= 1 + run->count / LW_STRAY_ONE_IN;
    if ((!region->is_cascade && !are_few) || self->disturbed.data == NULL ||
        (!is_graded(self) && lw_tensor_quantisation(region->target) == NULL)) {
        return false;
    }
    double margin = is_graded(self) ? lw_cascade_margin : 1;
    const lw_measure *trial = &self->moved;
    bool is_swamped = region->layers.count > 1 && trial->relative_l2 > lw_swamping_error;
    return (region->is_cascade || is_swamped) && run->relative_l2 <= margin * trial->relative_l2 &&
           run->max_error <= margin * trial->max_error;
}

/* Whether the error is so far beyond all that trials have moved any element that more will not
 * help. An error in many elements says as much as a further draw would. */
static bool is_hopeless(const hearing *self) {
    const lw_measure *measure = &self->result->measure;
    double excess = fabs(measure->actual - measure->expected) - measure->limit;
    unsigned draws = lw_trial_round(&self->replayer->noise.trial) + 1;
    draws += measure->outside >= LW_MANY_ELEMENTS;
    return !self->replayer->region.behaviour.steps &&
           pow(excess / (lw_trial_margin * self->furthest), draws) > lw_hopeless_odds;
}

static lw_status run_trials(hearing *self, lw_limit limit) {
    lw_measure *measure = &self->result->measure;
    LW_TRY(start_allowance(self));
    limit.allowance = self->allowance;
    unsigned stride = trial_stride(self);
    for (unsigned trial = 1; trial <= most_trials(self) && !lw_measure_passes(measure);
         trial += stride) {
        LW_TRY(run_trial(self, trial));
        bool awaits_mirror = stride == 1 && trial % 2 == 1;
        if (!awaits_mirror && is_hopeless(self)) {
            break;
        }
        if (is_graded(self)) {
            widen_allowance(self);
        } else {
            excuse_reached(self);
        }
        bool is_excused = strays_as_far(self);
        if (is_excused || !awaits_mirror) {
            *measure =
                lw_measure_arrays(&self->expected, &self->recorded, is_excused ? unlimited : limit);
        }
    }
    return LW_OK;
}

static lw_status appeal(hearing *self, lw_limit limit) {
    lw_replay *result = self->result;
    const lw_precision_limits *limits = lw_limits_of(result->precision);
    if (self->replayer->region.behaviour.rounds && lw_is_precision(self->expected.dtype) &&
        result->measure.relative_l2 <= limits->close) {
        limit.absolute += lw_faint_error(&self->expected, &self->recorded, result->precision);
        result->measure = lw_measure_arrays(&self->expected, &self->recorded, limit);
    }
    LW_TRY(lw_measure_passes(&result->measure) ? LW_OK : run_trials(self, limit));
    size_t terms = self->replayer->noise.trial.longest_sum;
    bool is_notable = lw_measure_passes(&result->measure) && !self->has_tipped &&
                      result->measure.relative_l2 > limits->own;
    result->is_coarse = is_notable && self->replayer->region.multiplies &&
                        lw_dtype_describe(result->precision)->bits == 16 &&
                        self->replayer->noise.trial.numerics.accumulation == LW_DTYPE_UNKNOWN;
    result->long_sum = is_notable && terms >= LW_LONG_SUM ? terms : 0;
    return LW_OK;
}

/* The root of the mean square of the differences between an array and the expected one. */
static double typical_error(const hearing *self, const lw_array *array) {
    size_t count = lw_array_count(&self->expected);
    double energy = 0;
    for (size_t start = 0; start < count; start += LW_BLOCK) {
        double expected[LW_BLOCK];
        double actual[LW_BLOCK];
        size_t length = lw_smaller(count - start, LW_BLOCK);
        lw_array_read(&self->expected, start, length, expected);
        lw_array_read(array, start, length, actual);
        for (size_t i = 0; i < length; i++) {
            double error = actual[i] - expected[i];
            energy += isfinite(error) ? error * error : 0;
        }
    }
    return count > 0 ? sqrt(energy / (double)count) : 0;
}

static lw_status find_step(const hearing *self, double *step) {
    *step = self->value->step;
    return *step > 0 ? LW_OK
                     : lw_find_step(&self->replayer->region, &self->recorded, &self->expected, step,
                                    self->error);
}

/* On a quantised device, each element may be off by a step and by what the steps before it do. So
 * may the tensor as a whole, but by far less than if every element took all that it is allowed. */
static lw_status appeal_to_steps(hearing *self, lw_limit limit) {
    double step = 0;
    LW_TRY(find_step(self, &step));
    const lw_recorded_value *fault = self->replayer->first_fault;
    bool follows_fault =
        fault != NULL && fault->sample == self->value->sample && fault->id < self->value->id;
    lw_bounds bounds = lw_find_bounds(&self->recorded, &self->expected, step, follows_fault);
    lw_clip_to_bounds(&self->expected, bounds);
    LW_TRY(start_allowance(self));
    lw_measure *measure = &self->result->measure;
    bool are_many = measure->count >= LW_MANY_ELEMENTS;
    double error = typical_error(self, &self->recorded);
    double moved = 0;
    for (unsigned trial = 1; trial <= LW_TRIALS && !lw_measure_passes(measure);
         trial += trial_stride(self)) {
        LW_TRY(run_trial(self, trial));
        if (self->disturbed.data != NULL) {
            lw_clip_to_bounds(&self->disturbed, bounds);
            moved = fmax(moved, typical_error(self, &self->disturbed));
            widen_allowance(self);
        }
        lw_limit wider = limit;
        double as_a_whole = step / 2 + lw_trial_margin * moved;
        if (are_many && error > as_a_whole) {
            wider.absolute += as_a_whole;
        } else {
            wider.absolute += step + lw_step_margin * moved;
            wider.allowance = self->allowance;
        }
        *measure = lw_measure_arrays(&self->expected, &self->recorded, wider);
    }
    return LW_OK;
}

static const lw_tolerance *find_tolerance(const hearing *self) {
    return lw_find_tolerance(self->replayer->options, self->replayer->region.target);
}

static lw_status judge_elements(hearing *self) {
    lw_replay *result = self->result;
    const lw_tolerance *tolerance = find_tolerance(self);
    lw_limit limit = own_limit(self);
    /* A tolerance that is more generous than the built-in limit takes none of that away. */
    bool is_final =
        tolerance != NULL && (tolerance->relative < limit.relative || limit.relative == 0);
    if (tolerance != NULL) {
        limit = is_final ? (lw_limit){0} : limit;
        limit.absolute += tolerance->absolute;
        limit.relative = tolerance->relative;
        self->replayer->noise.options = NULL;
    }
    result->measure = lw_measure_arrays(&self->expected, &self->recorded, limit);
    result->judgement = LW_REPLAY_CLEAN;
    if (lw_measure_passes(&result->measure)) {
        return LW_OK;
    }
    lw_measure strict = result->measure;
    if (!is_final && !lw_measure_is_unbounded(&strict)) {
        LW_TRY(is_on_steps(self) ? appeal_to_steps(self, limit) : appeal(self, limit));
    }
    if (!lw_measure_passes(&result->measure)) {
        result->judgement = LW_REPLAY_FAULT;
        lw_find_cause(&self->replayer->region, &self->expected, result);
        result->cause = self->excuses_overflow ? lw_measure_cause(&result->measure) : result->cause;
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

/* The steps on the way to an output are not known here, and any may be coarser than a trial's. So
 * only an output that is drowned, and by more than its own step, needs explaining. */
static bool is_usual_for_steps(const hearing *self, double step) {
    const lw_measure *measure = &self->result->measure;
    return is_on_steps(self) && !lw_measure_is_unbounded(measure) &&
           (measure->relative_l2 <= lw_drowned_error || measure->max_error <= step);
}

static lw_status judge_drift(hearing *self) {
    lw_replay *result = self->result;
    lw_measure *measure = &result->measure;
    bool has_ties = self->has_ties && self->replayer->region.behaviour.steps;
    *measure = lw_measure_arrays(&self->expected, &self->recorded, own_limit(self));
    LW_TRY(has_ties ? start_allowance(self) : LW_OK);
    double margin = is_on_steps(self) ? lw_step_margin : 1;
    /* One layer may be as far off as a whole, by its own limits. */
    bool rounds = self->replayer->region.behaviour.rounds && lw_is_precision(self->expected.dtype);
    result->explained = is_on_steps(self) ? lw_drowned_error
                        : rounds          ? lw_limits_of(result->precision)->close
                                          : 0;
    double step = 0;
    LW_TRY(is_on_steps(self) ? find_step(self, &step) : LW_OK);
    bool explained = lw_measure_passes(measure) || is_usual_for_steps(self, step);
    bool simulated = explained || lw_measure_is_unbounded(measure);
    for (unsigned trial = 1; trial <= LW_TRIALS && !explained && !lw_measure_is_unbounded(measure);
         trial += trial_stride(self)) {
        LW_TRY(run_trial(self, trial));
        if (self->disturbed.data != NULL) {
            simulated = true;
            result->explained =
                fmax(result->explained,
                     has_ties ? size_of_all_steps(self) : margin * self->moved.relative_l2);
        }
        /* The margin is for the rounding of the two sums themselves. */
        explained = measure->relative_l2 <= result->explained * (1 + FLT_EPSILON);
    }
    /* If every trial changed the output's shape, nothing is known of what rounding explains. */
    result->judgement = explained   ? LW_REPLAY_CLEAN
                        : simulated ? LW_REPLAY_FAULT
                                    : LW_REPLAY_IMPOSSIBLE;
    result->cause = LW_CAUSE_DRIFT;
    return LW_OK;
}

/* Behind layers that round, detections change places, and come and go at the threshold. */
static bool is_set_of_detections(const hearing *self) {
    const lw_region *region = &self->replayer->region;
    const lw_layer *producer = region->target->producer;
    return !self->has_only_statistics && producer != NULL &&
           producer->descriptor.kind == LW_KIND_DETECTION_OUTPUT && region->multiplies &&
           find_tolerance(self) == NULL;
}

/* The set may be as far from the expected one as simulated rounding takes it. Allowing each element
 * what the trials do to it would excuse anything once two rows change places. */
static lw_status judge_detections(hearing *self) {
    lw_replay *result = self->result;
    result->measure = lw_measure_arrays(&self->expected, &self->recorded, own_limit(self));
    result->judgement = lw_measure_passes(&result->measure) ? LW_REPLAY_CLEAN : LW_REPLAY_FAULT;
    result->cause = lw_measure_cause(&result->measure);
    if (lw_measure_is_unbounded(&result->measure)) {
        return LW_OK;
    }
    double distance = lw_detections_distance(&self->expected, &self->recorded);
    for (unsigned trial = 1; trial <= LW_TRIALS && result->judgement == LW_REPLAY_FAULT; trial++) {
        LW_TRY(run_trial(self, trial));
        if (self->disturbed.data != NULL &&
            distance <= lw_detections_distance(&self->expected, &self->disturbed)) {
            result->judgement = LW_REPLAY_TIE;
        }
    }
    return LW_OK;
}

static lw_status judge_statistics(hearing *self) {
    lw_statistics expected = lw_array_statistics(&self->expected);
    double gap = lw_statistics_gap(expected, self->value->statistics);
    double allowed = lw_limits_of(self->result->precision)->close * lw_peak_of(expected);
    for (unsigned trial = 1; trial <= LW_TRIALS && gap > allowed; trial += trial_stride(self)) {
        LW_TRY(run_trial(self, trial));
        if (self->disturbed.data != NULL) {
            double moved = lw_statistics_gap(expected, lw_array_statistics(&self->disturbed));
            allowed = fmax(allowed, lw_trial_margin * moved);
        }
    }
    self->result->judgement = gap <= allowed ? LW_REPLAY_CLEAN : LW_REPLAY_FAULT;
    return LW_OK;
}

static lw_status hear(hearing *self, lw_status (*judge)(hearing *self)) {
    lw_status status = begin_hearing(self);
    if (status == LW_OK && self->expected.data != NULL) {
        status = is_set_of_detections(self) ? judge_detections(self) : judge(self);
    }
    end_hearing(self);
    return status;
}

lw_status lw_replay_region(lw_replayer *replayer, const lw_recorded_value *value, lw_replay *replay,
                           lw_error *error) {
    hearing self = {.replayer = replayer, .value = value, .result = replay, .error = error};
    LW_TRY(hear(&self, judge_elements));
    const lw_recorded_value *known = replayer->first_fault;
    if (replay->judgement == LW_REPLAY_FAULT && replayer->noise.trial.numerics.int8 &&
        (known == NULL || known->sample != value->sample)) {
        replayer->first_fault = value;
    }
    return LW_OK;
}

lw_status lw_replay_hypothesis(lw_replayer *replayer, const lw_recorded_value *value,
                               lw_substitute substitute, lw_dtype storage, lw_replay *replay,
                               lw_error *error) {
    hearing self = {replayer, value, replayer->kept, .result = replay, .error = error};
    lw_numerics *numerics = &replayer->noise.trial.numerics;
    lw_dtype declared = numerics->storage;
    numerics->storage = lw_coarser(declared, storage);
    replayer->interpreter.substitute = substitute;
    *replay = (lw_replay){.judgement = LW_REPLAY_IMPOSSIBLE};
    lw_status status = compute_expected(&self);
    if (status == LW_OK && self.expected.data != NULL) {
        status = judge_elements(&self);
    }
    replayer->interpreter.substitute = (lw_substitute){0};
    numerics->storage = declared;
    lw_array_free(&self.expected);
    lw_array_free(&self.disturbed);
    free(self.allowance);
    return status;
}

lw_status lw_replay_without_overflow(lw_replayer *replayer, const lw_recorded_value *value,
                                     lw_replay *replay, lw_error *error) {
    hearing self = {replayer, value, .excuses_overflow = true, .result = replay, .error = error};
    return hear(&self, judge_elements);
}

lw_status lw_replay_drift(lw_replayer *replayer, const lw_recorded_value *value, bool has_ties,
                          lw_replay *replay, lw_error *error) {
    hearing self = {.replayer = replayer,
                    .value = value,
                    .has_ties = has_ties,
                    .result = replay,
                    .error = error};
    replayer->uses_memo = true;
    lw_status status = hear(&self, judge_drift);
    replayer->uses_memo = false;
    return status;
}

lw_status lw_replay_statistics(lw_replayer *replayer, const lw_recorded_value *value,
                               lw_replay *replay, lw_error *error) {
    hearing self = {replayer, value, .has_only_statistics = true, .result = replay, .error = error};
    return hear(&self, judge_statistics);
}

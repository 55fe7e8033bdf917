/* Errors that are each within limits can still add up. An output that differs must be explained by
 * simulated rounding of the whole network. */
#include "base/arrays.h"
#include "diff/loss/loss.h"

#include <math.h>

enum {
    SHOWN = 3, /* How many of the layers in which the error grows most are named. */
};

static double added_error(const lw_inquiry *self, const lw_pair *pair) {
    const lw_comparison *comparison = lw_comparison_of(self, pair);
    if (comparison->outcome == LW_OUTCOME_NOT_COMPARABLE || comparison->layer[0] == '\0') {
        return 0;
    }
    double error = lw_pair_error(&comparison->measure);
    if (self->party_count == 1) {
        return error;
    }
    /* The factor by which it grows, since an early doubling matters as much as a late one. */
    double before = fmax(pair->error_in, lw_limits_of(pair->precision)->own);
    return error > pair->error_in ? error / before : 0;
}

static size_t find_growth(const lw_inquiry *self, size_t *layers, lw_text *text) {
    size_t count = 0;
    for (; count < SHOWN; count++) {
        const lw_pair *worst = NULL;
        for (size_t i = 0; i < self->pairs.count; i++) {
            const lw_pair *pair = lw_pair_at(self, i);
            bool better = added_error(self, pair) > (worst != NULL ? added_error(self, worst) : 0);
            for (size_t j = 0; better && j < count; j++) {
                better = layers[j] != lw_producer_of(&self->parties[0], pair->values[0])->id;
            }
            worst = better ? pair : worst;
        }
        if (worst == NULL) {
            break;
        }
        const lw_comparison *comparison = lw_comparison_of(self, worst);
        layers[count] = lw_producer_of(&self->parties[0], worst->values[0])->id;
        lw_text_format(text, "%s \"%.60s\" (", count == 0 ? " It grows most in" : ",",
                       comparison->label);
        if (self->party_count == 2) {
            lw_text_format(text, "from %.2g to ", worst->error_in);
        }
        lw_text_format(text, "%.2g)", lw_pair_error(&comparison->measure));
    }
    lw_text_append(text, count > 0 ? "." : "");
    lw_sort_ids(layers, count);
    return count;
}

lw_status lw_accuse_drift(lw_inquiry *self, const lw_pair *pair, lw_culprit culprit,
                          double explained) {
    if (self->undefined_cast.party != NULL) {
        return self->sample_has_culprit ? LW_OK : lw_accuse(self, &self->undefined_cast);
    }
    size_t layers[SHOWN];
    lw_text text = {0};
    lw_text_format(&text, "A relative error of up to %.2g would be explained.", explained);
    lw_accusation accusation = {&self->parties[0], pair->values[0], layers,
                                find_growth(self, layers, &text), .culprit = culprit};
    accusation.culprit.cause = LW_CAUSE_DRIFT;
    accusation.culprit.detail = lw_text_string(&text);
    lw_status status = lw_accuse(self, &accusation);
    lw_text_free(&text);
    return status;
}

/* An output whose error must be accounted for, and what simulated rounding says of each side. */
typedef struct drifter {
    const lw_pair *pair;
    lw_replay replays[2];
    bool has_spare_rows; /* The sides need not be alike, as long as each is right. */
} drifter;

static lw_status simulate(lw_inquiry *self, drifter *output) {
    const lw_pair *pair = output->pair;
    bool is_usual = lw_pair_error(&lw_comparison_of(self, pair)->measure) <=
                    lw_limits_of(lw_pair_precision(self, pair))->drift;
    for (size_t side = 0; side < self->party_count; side++) {
        const lw_recorded_value *value = pair->values[side];
        /* Rounding is all that the reference can err by, so a usual amount needs no simulation. */
        if (self->party_count == 2 &&
            lw_run_is_reference(&self->parties[side].recording->summary) &&
            (is_usual || lw_party_is_reference(&self->parties[side]))) {
            continue;
        }
        lw_replayer *replayer = NULL;
        LW_TRY(lw_party_replayer(self, (lw_side)side, &replayer));
        lw_replay *replay = &output->replays[side];
        replay->judgement = LW_REPLAY_IMPOSSIBLE;
        if (replayer != NULL) {
            LW_TRY(lw_region_find(&replayer->region, value, LW_FROM_INPUTS, self->error));
            LW_TRY(lw_replay_drift(replayer, value, self->sample_has_tie, replay, self->error));
            output->has_spare_rows =
                replay->judgement == LW_REPLAY_CLEAN && lw_has_spare_rows(replayer->region.target);
        }
    }
    return LW_OK;
}

/* The side that computed in the coarser type, which is the one that rounding has moved. */
static lw_side coarser_side(const lw_inquiry *self) {
    lw_dtype a = lw_coarsest_of(self->parties[LW_SIDE_A].recording->summary.numerics);
    lw_dtype b = lw_coarsest_of(self->parties[LW_SIDE_B].recording->summary.numerics);
    lw_dtype coarser = lw_coarser(lw_coarser(a, b), LW_FLOAT32);
    if (a == b || coarser == LW_FLOAT32) {
        return LW_SIDE_UNKNOWN;
    }
    return coarser == a ? LW_SIDE_A : LW_SIDE_B;
}

/* Another choice may change a whole output, but ties that only round must leave most of it. */
static bool is_drowned_by_ties(const lw_inquiry *self, const lw_measure *measure) {
    return self->sample_has_tie && !self->sample_has_choice && self->options.tolerance_count == 0 &&
           lw_is_precision(measure->expected_dtype) && measure->max_error > lw_negligible_error &&
           measure->count >= LW_MANY_ELEMENTS && measure->outside > measure->count / 2;
}

static bool has_int8_device(const lw_inquiry *self) {
    return self->parties[LW_SIDE_A].recording->summary.numerics.int8 ||
           self->parties[LW_SIDE_B].recording->summary.numerics.int8;
}

/* What holds of an output whatever the simulation says. */
static lw_status check_bounds(lw_inquiry *self, const lw_pair *pair, bool simulated) {
    const lw_comparison *comparison = lw_comparison_of(self, pair);
    const lw_measure *measure = &comparison->measure;
    const lw_precision_limits *limits = lw_limits_of(lw_pair_precision(self, pair));
    bool is_float = lw_is_precision(measure->expected_dtype);
    double bound = 0;
    if (lw_pair_tolerance(self, pair) != NULL || isinf(lw_pair_error(measure))) {
        bound = -1;
    } else if (simulated) {
        bool excused = self->sample_has_tie || !is_float || self->options.tolerance_count > 0;
        bound =
            excused || measure->max_error <= lw_negligible_error ? INFINITY : limits->drift_ceiling;
        if (is_drowned_by_ties(self, measure) || (is_float && has_int8_device(self))) {
            bound = lw_drowned_error;
        }
    } else if (self->sample_has_tie) {
        bound = lw_limits_of(LW_FLOAT16)->drift_ceiling;
    } else if (is_float) {
        bound = measure->max_error <= lw_negligible_error && pair->error_in <= limits->drift
                    ? INFINITY
                    : limits->drift;
    }
    if (measure->relative_l2 <= bound) {
        return LW_OK;
    }
    if (simulated && bound > 0) {
        lw_diff_note(self->storage,
                     "Simulated rounding moves output \"%s\" as far: the model amplifies it, "
                     "whichever backend runs it.",
                     comparison->tensor);
    }
    lw_culprit culprit = {
        .side = coarser_side(self), .is_estimate = !simulated, .measure = *measure};
    return lw_accuse_drift(self, pair, culprit, fmax(bound, 0));
}

static bool has_nonfinite_output(const lw_inquiry *self) {
    for (size_t i = 0; i < self->pairs.count; i++) {
        const lw_comparison *comparison = lw_comparison_of(self, lw_pair_at(self, i));
        if (comparison->is_output && lw_measure_has_nonfinite(&comparison->measure)) {
            return true;
        }
    }
    return false;
}

/* Every layer did right by its inputs, yet one side has a NaN or an infinity that the other lacks.
 */
static lw_status check_nonfinite(lw_inquiry *self) {
    /* The softmax of a masked row is NaN, which a model may well replace. */
    if (self->sample_has_masked_row && !has_nonfinite_output(self)) {
        return LW_OK;
    }
    for (size_t i = 0; i < self->pairs.count; i++) {
        const lw_pair *pair = lw_pair_at(self, i);
        const lw_comparison *comparison = lw_comparison_of(self, pair);
        const lw_recorded_layer *producer = lw_producer_of(&self->parties[0], pair->values[0]);
        if (comparison->outcome != LW_OUTCOME_INHERITED || pair->after_random || producer == NULL ||
            pair->is_mask || !lw_measure_has_nonfinite(&comparison->measure)) {
            continue;
        }
        lw_culprit culprit = {
            .side = isfinite(comparison->measure.expected) ? LW_SIDE_B : LW_SIDE_A,
            .cause = lw_measure_cause(&comparison->measure),
            .measure = comparison->measure,
            .detail = "It is right for the inputs that it had: rounding or underflow before it "
                      "brought them to where it has no finite result.",
        };
        return lw_accuse(self, &(lw_accusation){&self->parties[0], pair->values[0], &producer->id,
                                                1, .culprit = culprit});
    }
    return LW_OK;
}

/* Where the runs share no output, the last tensor that they do share stands in for one. */
static const lw_pair *find_stand_in(const lw_inquiry *self) {
    const lw_pair *last = NULL;
    for (size_t i = 0; i < self->pairs.count; i++) {
        const lw_pair *pair = lw_pair_at(self, i);
        const lw_comparison *comparison = lw_comparison_of(self, pair);
        const lw_recorded_layer *producer = lw_producer_of(&self->parties[0], pair->values[0]);
        if (comparison->is_output) {
            return NULL;
        }
        if (producer != NULL && producer->owner == NULL &&
            comparison->outcome != LW_OUTCOME_NOT_COMPARABLE) {
            last = pair;
        }
    }
    return last;
}

static lw_status judge_simulated(lw_inquiry *self, const drifter *output) {
    bool simulated = true;
    for (size_t side = 0; side < self->party_count; side++) {
        const lw_replay *replay = &output->replays[side];
        simulated &= replay->judgement != LW_REPLAY_IMPOSSIBLE;
        if (replay->judgement == LW_REPLAY_FAULT) {
            lw_culprit culprit = {
                .side = (lw_side)side, .measure = replay->measure, .against_replay = true};
            LW_TRY(lw_accuse_drift(self, output->pair, culprit, replay->explained));
        }
    }
    return self->party_count == 2 && !self->sample_has_culprit && !output->has_spare_rows
               ? check_bounds(self, output->pair, simulated)
               : LW_OK;
}

/* `outputs` is for those that are simulated. That goes from the last, whose trials pass the others,
 * but the first that drifts is the one to name. */
static lw_status check_outputs(lw_inquiry *self, lw_list *outputs) {
    const lw_pair *stand_in = find_stand_in(self);
    for (size_t i = 0; i < self->pairs.count && !self->sample_has_culprit; i++) {
        const lw_pair *pair = lw_pair_at(self, i);
        const lw_comparison *comparison = lw_comparison_of(self, pair);
        bool settled = self->party_count == 2 && comparison->outcome <= LW_OUTCOME_CLOSE;
        if (!(comparison->is_output || pair == stand_in) || settled || pair->after_random ||
            comparison->outcome == LW_OUTCOME_NOT_COMPARABLE) {
            continue;
        }
        drifter output = {
            .pair = pair,
            .replays = {{.judgement = LW_REPLAY_CLEAN}, {.judgement = LW_REPLAY_CLEAN}}};
        LW_TRY(lw_twins_round_differently(self) && self->options.tolerance_count == 0
                   ? lw_check_twin_output(self, pair)
                   : lw_list_push(outputs, &output, sizeof output, self->error));
    }
    for (size_t i = outputs->count; i-- > 0;) {
        LW_TRY(simulate(self, &((drifter *)outputs->items)[i]));
    }
    for (size_t i = 0; i < outputs->count && !self->sample_has_culprit; i++) {
        LW_TRY(judge_simulated(self, &((drifter *)outputs->items)[i]));
    }
    return LW_OK;
}

lw_status lw_check_drift(lw_inquiry *inquiry) {
    const lw_party *parties = inquiry->parties;
    LW_TRY(lw_check_own_types(inquiry));
    if (inquiry->sample_has_culprit || parties[0].poisoned || parties[1].poisoned) {
        return LW_OK;
    }
    if (inquiry->party_count == 2 && !parties[0].has_excused_overflow &&
        !parties[1].has_excused_overflow) {
        LW_TRY(check_nonfinite(inquiry));
    }
    lw_list outputs = {0};
    lw_status status = check_outputs(inquiry, &outputs);
    lw_list_free(&outputs);
    return status;
}

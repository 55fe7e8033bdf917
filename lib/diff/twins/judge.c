/* What the host's layers make of the guest's values must be the guest's next value. */
#include "diff/twins/distance.h"

#include <math.h>

/* Fills in the comparison's account of quantisation, and tells whether that explains the pair. */
static bool is_quantisation(lw_spot *host, const lw_array *predicted, const lw_array *actual,
                            lw_comparison *comparison, lw_measure *measure) {
    const lw_steps *steps = &host->partner->steps;
    *measure = lw_measure_arrays(
        predicted, actual, (lw_limit){.absolute = steps->scale, .spread = LW_BEYOND_QUANTISATION});
    if (measure->shapes_differ || measure->types_differ || lw_measure_has_nonfinite(measure)) {
        return false;
    }
    size_t saturated = 0;
    double excess = 0;
    double energy = 0;
    double few_steps = 2 * (steps->scale + host->steps.scale) + measure->peak / 500;
    for (size_t i = 0; i < measure->count; i++) {
        double real = lw_array_get(predicted, i);
        double beyond = isfinite(real) ? lw_steps_excess(steps, real, lw_array_get(actual, i)) : 0;
        host->is_off |= beyond > few_steps;
        beyond = fmax(0, beyond - steps->scale / 2 - host->steps.scale);
        saturated += steps->scale > 0 &&
                     (real < steps->lowest - steps->scale || real > steps->highest + steps->scale);
        excess += beyond * beyond;
        energy += isfinite(real) ? real * real : 0;
    }
    comparison->added_sqnr = measure->sqnr;
    comparison->saturated = measure->count > 0 ? (double)saturated / (double)measure->count : 0;
    return !lw_is_precision(predicted->dtype) ||
           excess <= energy * LW_BEYOND_QUANTISATION * LW_BEYOND_QUANTISATION;
}

static lw_status judge_quantised(lw_twins *self, lw_spot *host, lw_comparison *comparison,
                                 lw_replay *replay) {
    lw_array predicted = {0};
    lw_array actual = {0};
    *replay = (lw_replay){.judgement = LW_REPLAY_IMPOSSIBLE};
    lw_status status = lw_predict(self, host, &predicted);
    if (status == LW_OK && predicted.data != NULL) {
        status = lw_read_partner(self, host, &actual);
    }
    if (status == LW_OK && predicted.data != NULL) {
        bool explained = is_quantisation(host, &predicted, &actual, comparison, &replay->measure);
        replay->judgement = explained ? LW_REPLAY_CLEAN : LW_REPLAY_FAULT;
    }
    lw_array_free(&predicted);
    lw_array_free(&actual);
    return status;
}

static lw_status judge(lw_twins *self, lw_spot *host, lw_comparison *comparison,
                       lw_replay *replay) {
    lw_replayer *cross = self->inquiry->cross;
    if (host->is_misshapen) {
        *replay = (lw_replay){.judgement = LW_REPLAY_FAULT, .measure = comparison->measure};
        return LW_OK;
    }
    bool is_tolerated =
        lw_find_tolerance(&self->inquiry->options, comparison->layer, comparison->tensor) != NULL;
    if (cross == NULL || (self->is_quantised && !is_tolerated)) {
        return judge_quantised(self, host, comparison, replay);
    }
    const lw_recorded_value *lent = &self->lent[host->value->tensor_id];
    LW_TRY(lw_region_find(&cross->region, lent, LW_FROM_NEAREST, self->error));
    if (cross->region.has_nonfinite && self->inquiry->sample_has_culprit) {
        *replay = (lw_replay){.judgement = LW_REPLAY_CLEAN};
        return LW_OK;
    }
    return lw_replay_region(cross, lent, replay, self->error);
}

static bool has_models(const lw_twins *self) {
    return self->guest.party->network != NULL && self->host.party->network != NULL;
}

/* A fault of the guest's runtime in a tensor that has no partner shows in the next pair. */
static bool holds_convict(const lw_twin *twin, const lw_list *layers) {
    for (size_t i = 0; i < layers->count; i++) {
        size_t id = ((const size_t *)layers->items)[i];
        if (twin->party->holds_culprit[id] || twin->party->is_culprit[id]) {
            return true;
        }
    }
    return false;
}

lw_status lw_accuse_stretches(lw_twins *self, const lw_pair *pair, const lw_list layers[2],
                              const lw_text *detail, const lw_measure *measure) {
    lw_inquiry *inquiry = self->inquiry;
    LW_TRY(lw_text_status(detail, self->error));
    lw_accusation accusation = {
        .party = &inquiry->parties[LW_SIDE_A],
        .value = pair->values[LW_SIDE_A],
        .layers = layers[LW_SIDE_A].items,
        .layer_count = layers[LW_SIDE_A].count,
        .culprit = {.side = LW_SIDE_UNKNOWN,
                    .cause = has_models(self) ? LW_CAUSE_MODELS_DIFFER : lw_measure_cause(measure),
                    .measure = self->host.side == LW_SIDE_A
                                   ? *measure
                                   : lw_comparison_of(inquiry, pair)->measure,
                    .detail = detail->length > 0 ? lw_text_string(detail) : NULL},
        .twin_layers = layers[LW_SIDE_B].items,
        .twin_layer_count = layers[LW_SIDE_B].count,
        .twin_value = pair->values[LW_SIDE_B],
    };
    return lw_accuse(inquiry, &accusation);
}

static lw_status accuse(lw_twins *self, const lw_pair *pair, const lw_measure *measure,
                        lw_list layers[2], lw_text *detail) {
    lw_sources sources[2];
    LW_TRY(lw_find_stretches(self, lw_host_spot(self, pair), sources, layers));
    if (holds_convict(&self->guest, &layers[self->guest.side])) {
        return LW_OK;
    }
    lw_differences findings = {0};
    if (has_models(self)) {
        LW_TRY(lw_explain_twins(self, layers, detail, &findings));
    } else {
        lw_text_format(
            detail,
            "Given the values that run %s had before it, the layers of %s give another result.",
            lw_side_name(self->guest.side), lw_side_name(self->host.side));
    }
    lw_distance distance = {0};
    if (self->is_quantised && findings.in_anchors == 1) {
        LW_TRY(lw_measure_distance(self, lw_host_spot(self, pair), &distance));
    }
    if (distance.weights.closeness == LW_CLOSENESS_ROUNDED && !distance.weights.strays &&
        !distance.bias.strays) {
        lw_text_append(detail, " That is within a step of their codes.");
    }
    if (findings.is_nudge && measure->max_error <= 1e-3 * measure->peak) {
        lw_diff_note(self->inquiry->storage,
                     "Some channels are scaled by up to 0.05%% between the two, as when "
                     "TensorFlow raises a batch norm's epsilon to 1.001e-5.");
        self->has_nudge = true;
        return LW_OK;
    }
    /* Weights that underflow leave errors that are large only beside a result that underflows too.
     */
    bool underflows = self->precision == LW_FLOAT16 && has_models(self) && detail->length == 0 &&
                      measure->outside > 0 && !lw_measure_has_nonfinite(measure) &&
                      fabs(measure->actual - measure->expected) < 0x1p-14;
    return underflows ? LW_OK : lw_accuse_stretches(self, pair, layers, detail, measure);
}

lw_status lw_accuse_twins(lw_twins *self, const lw_pair *pair, const lw_measure *measure) {
    lw_list layers[2] = {0};
    lw_text detail = {0};
    lw_status status = accuse(self, pair, measure, layers, &detail);
    lw_list_free(&layers[0]);
    lw_list_free(&layers[1]);
    lw_text_free(&detail);
    return status;
}

static lw_status examine(lw_twins *self, lw_pair *pair) {
    lw_comparison *comparison = lw_comparison_of(self->inquiry, pair);
    lw_replay replay;
    LW_TRY(judge(self, lw_host_spot(self, pair), comparison, &replay));
    pair->unexplained = replay.judgement == LW_REPLAY_IMPOSSIBLE && !self->is_quantised;
    lw_sources sources = {0};
    const lw_twin *first = lw_twin_of(self, LW_SIDE_A);
    LW_TRY(lw_find_sources(self, first, lw_twins_spot(self, LW_SIDE_A, pair->values[LW_SIDE_A]),
                           &sources, NULL));
    if (sources.anchor != NULL) {
        comparison->main_layer = lw_diff_string(self->inquiry->storage, sources.anchor->name);
    }
    if (replay.judgement == LW_REPLAY_TIE) {
        comparison->outcome = LW_OUTCOME_TIE;
        lw_note_tie(self->inquiry, &self->inquiry->cross->region);
    }
    if (replay.judgement != LW_REPLAY_IMPOSSIBLE) {
        if (self->inquiry->cross != NULL && !lw_host_spot(self, pair)->is_misshapen) {
            lw_mark_replayed(self->host.party, &self->inquiry->cross->region);
        }
        comparison->own_error = fmax(comparison->own_error, replay.measure.relative_l2);
    }
    return replay.judgement == LW_REPLAY_FAULT ? lw_accuse_twins(self, pair, &replay.measure)
                                               : LW_OK;
}

bool lw_is_open_to_doubt(const lw_twins *self, const lw_pair *pair) {
    const lw_comparison *comparison = lw_comparison_of(self->inquiry, pair);
    const lw_spot *host = lw_host_spot(self, pair);
    return host->partner != NULL && !host->is_misshapen && !lw_follows_misshapen(host) &&
           comparison->outcome != LW_OUTCOME_WRONG &&
           lw_find_tolerance(&self->inquiry->options, comparison->layer, comparison->tensor) ==
               NULL;
}

/* An untouched output that tracing changed does not follow from the traced values before it. The
 * models are judged by the traced one, and the run by its own replay. */
static void use_guest_outputs(lw_twins *self, lw_value_role role) {
    for (size_t place = 0; place < self->guest.count; place++) {
        lw_spot *spot = self->guest.order[place];
        const lw_recorded_value *other =
            spot->partner != NULL && spot->tensor->is_output && spot->tensor->producer != NULL
                ? lw_recording_find(self->guest.party->recording, self->inquiry->sample,
                                    spot->tensor->name, "", role)
                : NULL;
        if (other != NULL && other->has_elements && !other->requantised &&
            lw_shape_equal(&other->shape, &spot->value->shape)) {
            spot->value = other;
        }
    }
}

/* After a layer that gives another size, such as by its stride, the two no longer line up. */
static void find_first_misshapen(lw_twins *self) {
    for (size_t place = 0; place < self->host.count; place++) {
        lw_spot *host = self->host.order[place];
        host->is_first_misshapen = host->partner != NULL && host->tensor->producer != NULL &&
                                   host->partner->tensor->producer != NULL && host->is_misshapen &&
                                   !lw_follows_misshapen(host);
        if (host->is_first_misshapen) {
            lw_spot_mark_followers(&self->host, host);
            lw_spot_mark_followers(&self->guest, host->partner);
        }
    }
}

static lw_status examine_all(lw_twins *self) {
    find_first_misshapen(self);
    for (size_t i = 0; i < self->inquiry->pairs.count; i++) {
        lw_pair *pair = lw_pair_at(self->inquiry, i);
        lw_comparison *comparison = lw_comparison_of(self->inquiry, pair);
        /* Between twins, a tie that a runtime tipped does not account for the whole difference. */
        if (comparison->outcome == LW_OUTCOME_TIE) {
            comparison->outcome = LW_OUTCOME_INHERITED;
        }
        const lw_spot *host = lw_host_spot(self, pair);
        bool lines_up = host->is_first_misshapen || !lw_follows_misshapen(host);
        LW_TRY(comparison->outcome == LW_OUTCOME_INHERITED && lines_up ? examine(self, pair)
                                                                       : LW_OK);
    }
    return LW_OK;
}

lw_status lw_blame_twin_layers(lw_twins *self) {
    if (self->were_layers_compared || !has_models(self)) {
        return LW_OK;
    }
    self->were_layers_compared = true;
    return self->is_quantised ? lw_blame_rounding(self) : lw_blame_hidden(self);
}

lw_status lw_blame_twins(lw_twins *self) {
    use_guest_outputs(self, LW_VALUE_TRACED);
    lw_status status = examine_all(self);
    use_guest_outputs(self, LW_VALUE_OUTPUT);
    /* Other weights that pass for noise may be why the outputs drift. */
    return status == LW_OK && self->is_quantised ? lw_blame_twin_layers(self) : status;
}

bool lw_twins_round_differently(const lw_inquiry *inquiry) {
    return inquiry->twins != NULL && (inquiry->twins->is_quantised || inquiry->twins->has_nudge);
}

/* A list of boxes or of the best few is reshuffled by any error at all. */
static bool is_a_selection(const lw_twins *twins, const lw_spot *host) {
    const lw_network *network = twins->host.party->network;
    const lw_layer *layer =
        network != NULL ? lw_network_layer(network, host->tensor->producer->id) : NULL;
    return layer != NULL &&
           lw_kind_describe(layer->descriptor.kind)->family == LW_FAMILY_REDUCTION &&
           lw_behaviour_of(layer).steps && host->steps.scale == 0;
}

/* Where the weights of twins are meant to differ, they may move the outputs, but not drown them. */
lw_status lw_check_twin_output(lw_inquiry *self, const lw_pair *pair) {
    double ceiling = self->twins->is_quantised ? 0.3 : lw_limits_of(LW_FLOAT32)->drift_ceiling;
    const lw_measure *measure = &lw_comparison_of(self, pair)->measure;
    const lw_spot *host = lw_host_spot(self->twins, pair);
    bool is_faint =
        measure->max_error <= fmax(1e-6, 2 * fmax(host->steps.scale, host->partner->steps.scale));
    if (!lw_is_precision(measure->expected_dtype) || measure->relative_l2 <= ceiling || is_faint) {
        return LW_OK;
    }
    if (is_a_selection(self->twins, host)) {
        lw_diff_note(self->storage,
                     "Output \"%s\" is a selection that any error reshuffles, so only the layers "
                     "before it were judged.",
                     pair->values[0]->tensor);
        return LW_OK;
    }
    if (self->twins->is_quantised) {
        lw_diff_note(
            self->storage,
            "Quantised ranges suit the data that they were calibrated on: judge by real inputs.");
    }
    return lw_accuse_drift(self, pair, (lw_culprit){.side = LW_SIDE_UNKNOWN, .measure = *measure},
                           ceiling);
}

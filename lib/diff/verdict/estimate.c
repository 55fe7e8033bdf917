/* Following error through the recorded graph, and blaming by its growth where replay cannot. */
#include "diff/inquiry.h"

#include <math.h>
#include <stdlib.h>

typedef struct flow {
    double error;
    bool is_measured;
    bool after_random;
} flow;

double lw_pair_error(const lw_measure *measure) {
    if (lw_measure_is_unbounded(measure)) {
        return INFINITY;
    }
    /* The second term sees a fault in a single element. */
    return measure->max_error > 0 ? fmin(lw_largest_error, fmax(measure->relative_l2,
                                                                measure->max_error / measure->peak))
                                  : 0;
}

lw_dtype lw_pair_precision(const lw_inquiry *inquiry, const lw_pair *pair) {
    lw_dtype precision = pair->precision;
    for (size_t side = 0; side < inquiry->party_count; side++) {
        lw_numerics declared = inquiry->parties[side].recording->summary.numerics;
        precision = lw_coarser(precision, lw_coarsest_of(declared));
    }
    return precision;
}

static flow join(flow a, flow b) {
    return (flow){fmax(a.error, b.error), false, a.after_random || b.after_random};
}

/* What was not measured is taken to be as wrong as what it was computed from. */
static void flow_through_layers(const lw_recording *graph, const flow *tensors, flow *layers) {
    for (size_t id = 0; id < graph->layer_count; id++) {
        for (const lw_recorded_layer *layer = &graph->layers[id];
             graph->layers[id].is_random && layer != NULL; layer = layer->owner) {
            layers[layer->id].after_random = true;
        }
    }
    for (size_t id = 0; id < graph->layer_count; id++) {
        const lw_recorded_layer *layer = &graph->layers[id];
        for (size_t i = 0; i < layer->input_count; i++) {
            const lw_recorded_tensor *tensor = &graph->tensors[layer->inputs[i]];
            const lw_recorded_layer *source =
                tensor->producer != NULL || tensor->is_constant ? tensor->producer : layer->owner;
            flow input = source != NULL ? layers[source->id] : (flow){0};
            if (tensors[layer->inputs[i]].is_measured) {
                input.error = tensors[layer->inputs[i]].error;
            }
            layers[id] = join(layers[id], input);
        }
    }
}

lw_status lw_trace_errors(lw_inquiry *inquiry) {
    const lw_party *party = &inquiry->parties[0];
    const lw_recording *graph = party->recording;
    flow *tensors = calloc(graph->tensor_count + graph->layer_count + 1, sizeof *tensors);
    if (tensors == NULL) {
        return LW_NO_MEMORY(inquiry->error);
    }
    flow *layers = tensors + graph->tensor_count;
    for (size_t i = 0; i < inquiry->pairs.count; i++) {
        const lw_pair *pair = lw_pair_at(inquiry, i);
        const lw_comparison *comparison = lw_comparison_of(inquiry, pair);
        flow *tensor = &tensors[pair->values[0]->tensor_id];
        if (comparison->outcome != LW_OUTCOME_NOT_COMPARABLE || pair->by_statistics) {
            *tensor = (flow){fmax(tensor->error, lw_pair_error(&comparison->measure)), true, false};
        }
        const lw_recorded_layer *producer = lw_producer_of(party, pair->values[0]);
        if (producer != NULL && pair->after_random) {
            layers[producer->id].after_random = true;
        }
    }
    flow_through_layers(graph, tensors, layers);
    for (size_t i = 0; i < inquiry->pairs.count; i++) {
        lw_pair *pair = lw_pair_at(inquiry, i);
        const lw_recorded_layer *producer = lw_producer_of(party, pair->values[0]);
        if (producer != NULL) {
            pair->error_in = layers[producer->id].error;
            pair->after_random = layers[producer->id].after_random;
        }
    }
    free(tensors);
    return LW_OK;
}

/* Quantised results that are one step apart in a few places are what rounding ties look like. */
static bool looks_like_ties(const lw_recorded_layer *producer, const lw_measure *measure) {
    lw_kind kind = lw_recorded_kind(producer);
    bool may_quantise =
        kind == LW_KIND_OPAQUE || lw_kind_describe(kind)->family == LW_FAMILY_QUANTISATION;
    return may_quantise && lw_dtype_describe(measure->expected_dtype)->bits <= 8 &&
           measure->expected_dtype != LW_BOOL && measure->max_error <= 1 &&
           (double)measure->outside <= (double)measure->count * lw_tipped_share;
}

/* An error of this size in floats tips only so many ties, even among 256 levels. */
static bool is_too_many_for_ties(const lw_inquiry *self, const lw_pair *pair,
                                 const lw_recorded_layer *producer) {
    const lw_measure *measure = &lw_comparison_of(self, pair)->measure;
    const lw_recorded_tensor *tensors = self->parties[0].recording->tensors;
    return producer->input_count > 0 && lw_is_precision(tensors[producer->inputs[0]].dtype) &&
           (double)measure->outside >
               (double)measure->count * fmax(lw_tipped_share, LW_CODE_LEVELS * pair->error_in);
}

/* How many times larger the error is than before the layer; 0 if that is nothing unusual. */
static double suspicious_growth(const lw_inquiry *self, const lw_pair *pair,
                                const lw_recorded_layer *producer) {
    const lw_comparison *comparison = lw_comparison_of(self, pair);
    const lw_measure *measure = &comparison->measure;
    const lw_precision_limits *limits = lw_limits_of(lw_pair_precision(self, pair));
    double error = lw_pair_error(measure);
    double growth = error / fmax(pair->error_in, limits->growth_floor / limits->growth_factor);
    if (isinf(pair->error_in)) {
        return 0;
    }
    if (isinf(error) || (pair->error_in == 0 && (!lw_is_precision(measure->expected_dtype) ||
                                                 lw_pair_tolerance(self, pair) != NULL))) {
        return fmax(growth, 1);
    }
    if (!lw_is_precision(measure->expected_dtype)) {
        return is_too_many_for_ties(self, pair, producer) ? fmax(growth, 1) : 0;
    }
    if (lw_recorded_kind(producer) == LW_KIND_ACTIVATION &&
        measure->max_error <= lw_negligible_error) {
        return 0;
    }
    return growth > limits->growth_factor ? growth : 0;
}

/* Statistics miss much of an error, so it can seem to leap where it was only first seen. Sets
 * `is_rounding` if simulated rounding takes each side's statistics as far. */
static lw_status simulate_statistics(lw_inquiry *self, const lw_pair *pair, bool *is_rounding) {
    *is_rounding = !self->models_differ;
    for (size_t side = 0; *is_rounding && side < 2; side++) {
        const lw_recorded_value *value = pair->values[side];
        lw_replayer *replayer = NULL;
        LW_TRY(lw_party_replayer(self, (lw_side)side, &replayer));
        lw_replay replay = {.judgement = LW_REPLAY_IMPOSSIBLE};
        if (replayer != NULL && value->statistics.infinity_count > 0) {
            LW_TRY(lw_excuse_overflow(self, &self->parties[side], value, is_rounding));
            continue;
        }
        if (replayer != NULL && value->statistics.nan_count == 0) {
            LW_TRY(lw_region_find(&replayer->region, value, LW_FROM_INPUTS, self->error));
            LW_TRY(lw_replay_statistics(replayer, value, &replay, self->error));
        }
        *is_rounding = replay.judgement == LW_REPLAY_CLEAN;
    }
    return LW_OK;
}

static lw_status estimate_pair(lw_inquiry *self, const lw_pair *pair,
                               const lw_recorded_layer *producer) {
    lw_comparison *comparison = lw_comparison_of(self, pair);
    if (pair->after_random) {
        comparison->outcome = LW_OUTCOME_NOT_COMPARABLE;
        comparison->reason = "it depends on a random layer, and cannot be replayed";
        return LW_OK;
    }
    if (pair->by_statistics && (lw_pair_error(&comparison->measure) == 0 ||
                                looks_like_ties(producer, &comparison->measure))) {
        return LW_OK;
    }
    if (looks_like_ties(producer, &comparison->measure)) {
        comparison->outcome = LW_OUTCOME_TIE;
        self->sample_has_tie = true;
        self->sample_has_choice = true;
        return LW_OK;
    }
    lw_accusation accusation = {
        .party = &self->parties[0],
        .value = pair->values[0],
        .layers = &producer->id,
        .layer_count = 1,
        .culprit = {.side = LW_SIDE_UNKNOWN,
                    .cause = lw_measure_cause(&comparison->measure),
                    .is_estimate = true,
                    .measure = comparison->measure},
        .growth = suspicious_growth(self, pair, producer),
    };
    bool is_rounding = accusation.growth == 0;
    LW_TRY(!is_rounding && pair->by_statistics ? simulate_statistics(self, pair, &is_rounding)
                                               : LW_OK);
    if (is_rounding) {
        return LW_OK;
    }
    accusation.culprit.detail =
        lw_arena_format(&self->arena, "The relative error%s is %.2g before it and %.2g after.",
                        pair->by_statistics ? " of the statistics" : "", pair->error_in,
                        lw_pair_error(&comparison->measure));
    return lw_accuse(self, &accusation);
}

lw_status lw_estimate_sample(lw_inquiry *inquiry) {
    /* Statistics miss much of an error, so its later growth in them says nothing. */
    bool statistics_differ = false;
    for (size_t i = 0; i < inquiry->pairs.count; i++) {
        const lw_pair *pair = lw_pair_at(inquiry, i);
        const lw_comparison *comparison = lw_comparison_of(inquiry, pair);
        const lw_recorded_layer *producer = lw_producer_of(&inquiry->parties[0], pair->values[0]);
        bool is_open = pair->by_statistics
                           ? !statistics_differ && comparison->outcome != LW_OUTCOME_WRONG
                           : pair->unexplained && comparison->outcome == LW_OUTCOME_INHERITED;
        if (is_open && producer != NULL) {
            LW_TRY(estimate_pair(inquiry, pair, producer));
        }
        statistics_differ |= pair->by_statistics && comparison->outcome == LW_OUTCOME_WRONG;
    }
    return LW_OK;
}

/* The standing of each link, from its typed differences and from an experiment. */
#include "diff/changes/changes.h"

#include <math.h>

static const lw_node_difference *difference_at(const lw_list *differences, size_t index) {
    return (const lw_node_difference *)differences->items + index;
}

static bool has_differences(const lw_twins *self, const lw_link *link) {
    bool has = false;
    for (size_t i = 0; i < link->differences.count; i++) {
        has = has || lw_counts(self, difference_at(&link->differences, i));
    }
    return has;
}

/* Other real numbers are another function, whatever the samples show. A field, an order or a whole
 * number may be only a spelling. */
static bool is_outright(const lw_twins *self, const lw_node_difference *difference) {
    if (difference->type == LW_DIFFERS_IN_EPSILON) {
        return self->precision == LW_FLOAT32;
    }
    return difference->is_real && lw_counts(self, difference) && !difference->has_rounded_factors;
}

static bool is_beyond_quantiser(const lw_twins *self, const lw_link *link,
                                const lw_hearing *hearing, const lw_node_difference *difference) {
    const lw_gap *gap = &difference->gap;
    bool has_own_units = !difference->has_rounded_factors && !link->spots[0]->has_fitted_unit &&
                         !link->spots[1]->has_fitted_unit;
    if (difference->type == LW_DIFFERS_BY_ROUNDING) {
        return false;
    }
    if (difference->is_bias) {
        double step = fmax(link->spots[0]->steps.scale, link->spots[1]->steps.scale);
        return has_own_units && !self->tunes_biases &&
               gap->max_error > lw_bias_share * gap->peak + step / 2;
    }
    if (difference->is_matrix) {
        bool strays = self->tunes_weights
                          ? !gap->is_only_rescaled && gap->relative_l2 > lw_beyond_quantisation
                          : gap->steps_off > lw_few_steps;
        return strays && gap->peak > lw_vanishing_weight &&
               (has_own_units || !gap->is_only_rescaled);
    }
    if (difference->type == LW_DIFFERS_IN_WEIGHT) {
        return hearing->is_off && has_own_units && !self->tunes_weights &&
               gap->steps_off > lw_few_steps;
    }
    return hearing->is_off;
}

static bool is_clamp(const lw_activation_descriptor *activation) {
    return activation->function == LW_ACTIVATION_RELU || activation->function == LW_ACTIVATION_CLIP;
}

/* What holds although the graphs do not line up and the results are alike: no sample reads all the
 * rows of a table, and a leak can pass for the saturation of codes. */
static lw_status has_plain_difference(lw_twins *self, const lw_link *link,
                                      const lw_hearing *hearing, bool *has) {
    lw_suspects suspects;
    lw_status status = lw_find_suspects(self, link, &suspects);
    const lw_list *extras = &suspects.extras[suspects.extras[0].count == 0];
    bool is_lone = suspects.extras[0].count + suspects.extras[1].count == 1;
    const lw_activation_descriptor *activation =
        is_lone ? lw_as_activation(&(*(lw_node **)extras->items)->descriptor) : NULL;
    *has = self->is_quantised && activation != NULL && !is_clamp(activation);
    for (size_t i = 0; i < suspects.differences.count; i++) {
        const lw_node_difference *difference = difference_at(&suspects.differences, i);
        const lw_gap *gap = &difference->gap;
        bool is_in_part = difference->type == LW_DIFFERS_IN_WEIGHT && gap->rescaled_rows == 0 &&
                          (double)gap->differing <= lw_part_of_weight * (double)gap->count;
        *has |= self->is_quantised ? is_in_part && difference->is_matrix &&
                                         (activation != NULL || extras->count == 0) &&
                                         is_beyond_quantiser(self, link, hearing, difference)
                                   : (is_in_part || difference->type == LW_DIFFERS_IN_NUMBERS) &&
                                         difference->is_table;
    }
    lw_suspects_free(&suspects);
    return status;
}

static lw_status is_different(lw_twins *self, const lw_link *link, const lw_hearing *hearing,
                              bool *is) {
    *is = false;
    if (hearing->is_misshapen || lw_tolerance_of(self, link) != NULL || !self->has_models) {
        return LW_OK;
    }
    if (!link->is_aligned) {
        return has_plain_difference(self, link, hearing, is);
    }
    *is =
        hearing->standing == LW_STANDING_OPEN && !self->is_quantised && has_differences(self, link);
    for (size_t i = 0; i < link->differences.count; i++) {
        const lw_node_difference *difference = difference_at(&link->differences, i);
        *is |= self->is_quantised ? is_beyond_quantiser(self, link, hearing, difference)
                                  : is_outright(self, difference);
    }
    return LW_OK;
}

/* Also tells whether the guest's runtime has been blamed for one of the layers. */
static lw_status survey_layers(lw_twins *self, const lw_link *link, lw_comparison *comparison,
                               bool *is_convicted) {
    lw_stretch stretch;
    lw_status status = lw_find_stretch(self, link, &stretch);
    for (const lw_twin *twin = self->sides; twin < self->sides + 2; twin++) {
        for (size_t i = 0; i < stretch.layers[twin->side].count; i++) {
            size_t id = ((size_t *)stretch.layers[twin->side].items)[i];
            const lw_recorded_layer *layer = &twin->party->recording->layers[id];
            bool uses_recorded = twin == self->guest && (self->is_quantised || !self->has_models);
            *is_convicted |=
                uses_recorded && (twin->party->is_culprit[id] || twin->party->holds_culprit[id]);
            if (comparison != NULL && twin->side == LW_SIDE_A && lw_is_product(layer)) {
                comparison->main_layer = lw_diff_string(self->inquiry->storage, layer->name);
            }
        }
    }
    lw_stretch_free(&stretch);
    return status;
}

static lw_status weigh(lw_twins *self, lw_link *link, bool is_first) {
    lw_pair *pair = lw_pair_of_link(self, link);
    lw_comparison *comparison = pair != NULL ? lw_comparison_of(self->inquiry, pair) : NULL;
    bool is_given =
        link->spots[0]->recorded->producer == NULL && link->spots[1]->recorded->producer == NULL;
    if (is_given || (link->is_aligned && !self->is_quantised && !has_differences(self, link))) {
        link->standing = LW_STANDING_SAME;
        return LW_OK;
    }
    bool is_close = comparison != NULL && comparison->outcome <= LW_OUTCOME_CLOSE;
    if (is_close && !self->is_quantised && !(is_first && self->has_models)) {
        link->standing = link->standing == LW_STANDING_OPEN ? LW_STANDING_SAME : link->standing;
        return LW_OK;
    }
    lw_hearing hearing;
    bool is_added = lw_sample_is_added(self->inquiry);
    bool is_convicted = false;
    bool differs_anyway = false;
    LW_TRY(lw_try_link(self, link, is_first, &hearing));
    LW_TRY(survey_layers(self, link, comparison, &is_convicted));
    LW_TRY(is_first && (link->is_aligned || hearing.standing != LW_STANDING_DIFFERENT)
               ? is_different(self, link, &hearing, &differs_anyway)
               : LW_OK);
    if (comparison != NULL && hearing.standing != LW_STANDING_OPEN) {
        comparison->own_error = fmax(comparison->own_error, hearing.measure.relative_l2);
        comparison->added_sqnr = is_added ? NAN : hearing.sqnr;
        comparison->saturated = self->is_quantised && !is_added ? hearing.saturated : NAN;
    } else if (comparison != NULL) {
        pair->unexplained |= !self->is_quantised && !hearing.is_misshapen;
        hearing.measure = comparison->measure;
    }
    /* Samples that were added look for wrong computation, and not for what they clip or overflow.
     */
    bool is_excused =
        is_convicted || (is_added && !hearing.measure.shapes_differ &&
                         (self->is_quantised || lw_measure_has_nonfinite(&hearing.measure)));
    if (link->standing != LW_STANDING_DIFFERENT && !is_excused) {
        link->standing = differs_anyway ? LW_STANDING_DIFFERENT : hearing.standing;
        link->is_hidden = hearing.is_hidden || (differs_anyway && !self->is_quantised &&
                                                hearing.standing == LW_STANDING_SAME);
        link->is_outright = differs_anyway;
        link->measure = hearing.measure;
    }
    return LW_OK;
}

lw_status lw_blame_twins(lw_twins *self) {
    bool is_first = self->inquiry->storage->diff.sample_count == 0;
    for (size_t i = 0; i < self->links.count; i++) {
        lw_link *link = lw_link_in(&self->links, i);
        bool is_settled = link->standing == LW_STANDING_DIFFERENT && !self->is_quantised;
        LW_TRY(link->is_dropped || is_settled ? LW_OK : weigh(self, link, is_first));
    }
    LW_TRY(lw_clear_compensated(self));
    return lw_accuse_models(self);
}

bool lw_twins_round_differently(const lw_inquiry *inquiry) {
    const lw_twins *self = inquiry->twins;
    return self != NULL && (self->is_quantised || self->has_rounding[LW_WEIGHT_NUDGED] ||
                            self->has_rounding[LW_WEIGHT_NARROWED]);
}

static bool is_a_selection(const lw_spot *host) {
    const lw_layer *layer = host->declared != NULL ? host->declared->producer : NULL;
    return layer != NULL &&
           lw_kind_describe(layer->descriptor.kind)->family == LW_FAMILY_REDUCTION &&
           lw_behaviour_of(layer).steps && host->steps.scale == 0;
}

/* Weights that are meant to differ may move the outputs, but not drown them. */
lw_status lw_check_twin_output(lw_inquiry *self, const lw_pair *pair) {
    const lw_twins *twins = self->twins;
    const lw_link *link = twins->sides[0].spots[pair->values[0]->tensor_id].shown;
    const lw_measure *measure = &lw_comparison_of(self, pair)->measure;
    double ceiling =
        twins->is_quantised ? lw_drowned_error : lw_limits_of(twins->precision)->drift_ceiling;
    double step = fmax(link->spots[0]->steps.scale, link->spots[1]->steps.scale);
    bool is_faint = measure->max_error <= fmax(lw_vanishing_weight, lw_few_steps * step);
    if (!lw_is_precision(measure->expected_dtype) || measure->relative_l2 <= ceiling || is_faint) {
        return LW_OK;
    }
    if (is_a_selection(lw_host_of(twins, link))) {
        lw_diff_note(self->storage,
                     "Output \"%s\" is a selection that any error reshuffles, so only the layers "
                     "before it were judged.",
                     pair->values[0]->tensor);
        return LW_OK;
    }
    if (twins->is_quantised) {
        lw_diff_note(
            self->storage,
            "Quantised ranges suit the data that they were calibrated on: judge by real inputs.");
    }
    return lw_accuse_drift(self, pair, (lw_culprit){.side = LW_SIDE_UNKNOWN, .measure = *measure},
                           ceiling);
}

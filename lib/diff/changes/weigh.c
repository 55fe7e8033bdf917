/* The standing of each link, from its typed differences and from an experiment. */
#include "diff/changes/changes.h"

#include <math.h>

/* Also tells whether the guest's runtime has been blamed for one of the layers. */
static lw_status survey_layers(lw_twins *self, const lw_link *link, lw_comparison *comparison,
                               bool *is_convicted) {
    lw_stretch stretch;
    lw_status status = lw_find_stretch(self, link, &stretch);
    for (const lw_twin *twin = self->sides; twin < self->sides + 2; twin++) {
        for (size_t i = 0; i < stretch.layers[twin->side].count; i++) {
            size_t id = lw_id_in(&stretch.layers[twin->side], i);
            const lw_recorded_layer *layer = &twin->party->recording->layers[id];
            bool uses_recorded = twin == self->guest && (self->is_quantised || !self->has_models);
            *is_convicted |=
                uses_recorded && (twin->party->is_culprit[id] || twin->party->holds_culprit[id]);
            if (comparison != NULL && twin->side == LW_SIDE_A && lw_is_product(layer)) {
                comparison->main_layer = lw_diff_string(self->inquiry->storage, layer->name);
                comparison->main_label = lw_diff_string(self->inquiry->storage, layer->label);
            }
        }
    }
    lw_stretch_free(&stretch);
    return status;
}

static void report_hearing(const lw_twins *self, lw_pair *pair, lw_hearing *hearing) {
    lw_comparison *comparison = lw_comparison_of(self->inquiry, pair);
    if (hearing->standing == LW_STANDING_OPEN) {
        pair->unexplained |= !self->is_quantised && !hearing->is_misshapen;
        hearing->measure = comparison->measure;
        return;
    }
    comparison->own_error = fmax(comparison->own_error, hearing->measure.relative_l2);
    if (self->is_quantised && !comparison->is_added) {
        comparison->added_sqnr = hearing->sqnr;
        comparison->saturated = hearing->saturated;
        comparison->adds_error =
            hearing->measure.relative_l2 > lw_limits_of(self->precision)->close;
    }
}

/* Samples that were added look for wrong computation, and not for what they clip or overflow. */
static bool is_due_to_size(const lw_twins *self, const lw_measure *measure) {
    return lw_sample_is_added(self->inquiry) && !measure->shapes_differ &&
           (self->is_quantised || lw_measure_has_nonfinite(measure));
}

/* Layers that the comparer has shown to be the same can differ only by what they round. Codes
 * also make a number of what is not finite. */
static bool differs_by_rounding(const lw_twins *self, const lw_link *link,
                                const lw_hearing *hearing) {
    const lw_measure *measure = &hearing->measure;
    bool has_codes = lw_guest_of(self, link)->steps.scale > 0;
    bool is_of_degree = !measure->shapes_differ && !measure->types_differ &&
                        (has_codes || !lw_measure_has_nonfinite(measure));
    bool only_rounds = true;
    for (size_t i = 0; i < link->differences.count; i++) {
        only_rounds &=
            lw_is_rounding(self, &link->differences, lw_difference_in(&link->differences, i));
    }
    return self->is_quantised && hearing->standing == LW_STANDING_DIFFERENT && link->is_aligned &&
           only_rounds && is_of_degree && hearing->has_rounding &&
           self->inquiry->options.tolerance_count == 0;
}

static lw_status hear(lw_twins *self, lw_link *link, lw_pair *pair, bool is_first) {
    lw_hearing hearing;
    bool is_convicted = false;
    bool is_outright = false;
    LW_TRY(lw_try_link(self, link, is_first, &hearing));
    LW_TRY(survey_layers(self, link, pair != NULL ? lw_comparison_of(self->inquiry, pair) : NULL,
                         &is_convicted));
    LW_TRY(is_first ? lw_differs_outright(self, link, &hearing, &is_outright) : LW_OK);
    LW_TRY(is_first ? lw_find_lone_arithmetic(self, link) : LW_OK);
    if (pair != NULL) {
        report_hearing(self, pair, &hearing);
    }
    if (link->standing == LW_STANDING_DIFFERENT || is_convicted ||
        is_due_to_size(self, &hearing.measure)) {
        return LW_OK;
    }
    bool passed = !self->is_quantised && hearing.standing == LW_STANDING_SAME;
    link->is_lossy = differs_by_rounding(self, link, &hearing);
    if (link->is_lossy) {
        hearing.standing = LW_STANDING_SAME;
    } else if (link->has_lone_arithmetic && hearing.is_off) {
        hearing.standing = LW_STANDING_DIFFERENT;
    }
    link->standing = is_outright ? LW_STANDING_DIFFERENT : hearing.standing;
    link->is_hidden = hearing.is_hidden || (is_outright && passed);
    link->is_outright = is_outright;
    link->measure = hearing.measure;
    return LW_OK;
}

/* Quantised twins are heard on every sample, for what each layer adds. Others are heard on the
 * first unless the comparer has settled it, and then only where the recorded values differ. */
static lw_status weigh(lw_twins *self, lw_link *link, bool is_first) {
    lw_pair *pair = lw_pair_of_link(self, link);
    LW_TRY(lw_weigh_masks(self, link, pair));
    bool is_given =
        link->spots[0]->recorded->producer == NULL && link->spots[1]->recorded->producer == NULL;
    bool is_equal = link->is_aligned && !lw_has_differences(self, link);
    bool is_close =
        pair != NULL && lw_comparison_of(self->inquiry, pair)->outcome <= LW_OUTCOME_CLOSE;
    bool is_settled = is_equal || (is_close && !(is_first && self->has_models));
    if (is_given || (is_settled && !self->is_quantised)) {
        link->standing = LW_STANDING_SAME;
        return LW_OK;
    }
    bool is_futile = self->is_quantised && pair != NULL &&
                     is_due_to_size(self, &lw_comparison_of(self->inquiry, pair)->measure);
    return is_futile ? LW_OK : hear(self, link, pair, is_first);
}

lw_status lw_blame_twins(lw_twins *self) {
    bool is_first = self->inquiry->storage->diff.sample_count == 0;
    LW_TRY(lw_weigh_fused_masks(self));
    for (size_t i = 0; i < self->links.count; i++) {
        lw_link *link = lw_link_in(&self->links, i);
        bool is_settled = link->standing == LW_STANDING_DIFFERENT && !self->is_quantised;
        LW_TRY(lw_heed_stop(self->inquiry->options.caller, self->error));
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

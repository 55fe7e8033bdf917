/* Whether two stretches of layers give the same, on recorded values and on made-up ones. */
#include "base/random.h"
#include "diff/changes/changes.h"
#include "diff/loss/loss.h"

#include <math.h>

typedef struct experiment {
    lw_twins *twins;
    lw_link *link;
    lw_stretch stretch;
    lw_array results[2]; /* By side, in the layout of side a. */
    bool is_quantised;   /* Something in the stretch is. */
    lw_hearing *hearing;
} experiment;

const lw_tolerance *lw_tolerance_of(const lw_twins *self, const lw_link *link) {
    return lw_find_recorded_tolerance(&self->inquiry->options, link->spots[LW_SIDE_A]->recorded);
}

/* Both come from the reference, so that no runtime's fault or rounding counts. The guest's is the
 * recorded one only without its model, or where its rounding is what is to be measured. */
static lw_status compute_both(experiment *self, bool *has_results) {
    lw_twins *twins = self->twins;
    for (lw_twin *twin = twins->sides; twin < twins->sides + 2; twin++) {
        lw_spot *spot = self->link->spots[twin->side];
        lw_array *result = &self->results[twin->side];
        bool is_recorded =
            twin == twins->guest && spot->value != NULL &&
            (self->is_quantised || !twins->has_models || spot->recorded->producer == NULL);
        lw_array_free(result);
        LW_TRY(is_recorded ? lw_read_real(twins, twin, spot->value, result)
                           : lw_compute(twins, twin, spot, result));
    }
    *has_results = self->results[0].data != NULL && self->results[1].data != NULL;
    if (*has_results) {
        LW_TRY(lw_make_comparable(twins, self->link, self->results));
        lw_equate_masks(self->link, self->results);
    }
    return LW_OK;
}

static void judge_quantised(const experiment *self) {
    const lw_twins *twins = self->twins;
    const lw_array *real = &self->results[twins->host->side];
    const lw_array *rounded = &self->results[twins->guest->side];
    const lw_steps *steps = &lw_guest_of(twins, self->link)->steps;
    double host_step = lw_host_of(twins, self->link)->steps.scale;
    lw_hearing *hearing = self->hearing;
    lw_limit limit = {.absolute = steps->scale, .spread = lw_beyond_quantisation};
    hearing->measure = lw_measure_arrays(&self->results[0], &self->results[1], limit);
    hearing->standing = LW_STANDING_DIFFERENT;
    hearing->has_rounding = true;
    if (isinf(lw_pair_error(&hearing->measure))) {
        return;
    }
    double few_steps =
        lw_few_steps * (steps->scale + host_step + hearing->measure.peak * lw_notable_error);
    double energy = 0;
    double energy_in_range = 0; /* What saturates must not make the rest seem small. */
    double error_energy = 0;
    double excess_energy = 0;
    for (size_t i = 0; i < hearing->measure.count; i++) {
        double value = lw_array_get(real, i);
        if (isfinite(value)) {
            double beyond = lw_steps_excess(steps, value, lw_array_get(rounded, i));
            hearing->is_off |= beyond > few_steps;
            hearing->saturated += steps->scale > 0 && (value < steps->lowest - steps->scale ||
                                                       value > steps->highest + steps->scale);
            double held =
                steps->scale > 0 ? fmin(fmax(value, steps->lowest), steps->highest) : value;
            energy += value * value;
            energy_in_range += held * held;
            error_energy += pow(value - lw_array_get(rounded, i), 2);
            excess_energy += pow(fmax(0, beyond - steps->scale / 2 - host_step), 2);
        }
    }
    hearing->sqnr = error_energy > 0 ? 10 * log10(energy / error_energy) : INFINITY;
    hearing->saturated /= fmax(1, (double)hearing->measure.count);
    if (!lw_is_precision(real->dtype) ||
        sqrt(excess_energy) <= sqrt(energy_in_range) * lw_beyond_quantisation) {
        hearing->standing = LW_STANDING_SAME;
    }
}

/* Either side may be the ill-conditioned one, so the rounding of each is simulated in turn. */
static lw_status judge_real(experiment *self, lw_measure *measure, lw_standing *standing) {
    lw_twins *twins = self->twins;
    const lw_tolerance *tolerance = lw_tolerance_of(twins, self->link);
    const lw_precision_limits *limits = lw_limits_of(twins->precision);
    lw_limit limit = {0};
    if (tolerance != NULL) {
        limit = (lw_limit){.absolute = tolerance->absolute, .relative = tolerance->relative};
    } else if (lw_is_precision(self->results[0].dtype)) {
        limit = (lw_limit){
            .absolute = limits->absolute, .relative = limits->own, .spread = limits->own};
    }
    *measure = lw_measure_arrays(&self->results[0], &self->results[1], limit);
    *standing = lw_measure_passes(measure) ? LW_STANDING_SAME : LW_STANDING_DIFFERENT;
    bool may_appeal = tolerance == NULL && !measure->shapes_differ && !measure->types_differ;
    lw_twin *order[] = {twins->host, twins->has_models ? twins->guest : NULL};
    for (size_t i = 0;
         i < 2 && may_appeal && *standing == LW_STANDING_DIFFERENT && order[i] != NULL; i++) {
        lw_replay replay;
        LW_TRY(
            lw_replay_link(twins, order[i], self->link, &self->results[!order[i]->side], &replay));
        if (replay.judgement == LW_REPLAY_TIE) {
            lw_note_tie(twins->inquiry, &order[i]->replayer->region);
        }
        *standing = replay.judgement < LW_REPLAY_FAULT ? LW_STANDING_SAME : *standing;
    }
    return LW_OK;
}

/* Masks, indices, sizes and scales may be right for their own values alone. */
static bool is_free_to_vary(const lw_array *array, bool has_other_product) {
    size_t count = lw_is_precision(array->dtype) ? lw_array_count(array) : 0;
    bool is_free = has_other_product && count > 0;
    for (size_t i = 1; i < count && !is_free; i++) {
        double element = lw_array_get(array, i);
        is_free = element != floor(element) && element != lw_array_get(array, 0);
    }
    return is_free && (array->shape.rank > 1 || count > LW_MAX_RANK);
}

/* What was never negative stays so, unless a product differs, which a ReLU may hide. */
static void make_up(lw_link *source, double size, bool has_other_product) {
    const lw_statistics *recorded = &source->spots[0]->lent.statistics;
    double peak = fmax(fabs(recorded->min), fabs(recorded->max));
    size *= size < 1 ? fmin(peak, 1) : fmax(peak, 1);
    double lowest = recorded->min < 0 || has_other_product ? -size : 0;
    lw_random random = lw_random_stream(source->place, "");
    for (size_t i = 0, count = lw_array_count(&source->loan); i < count; i++) {
        lw_array_set(&source->loan, i, lowest + (size - lowest) * lw_random_uniform(&random));
    }
}

typedef struct traits {
    bool has_other_product;
    bool has_softmax; /* Large scores outgrow the number that a mask has in place of infinity. */
} traits;

static traits find_traits(const experiment *self) {
    const lw_outline *outline = &self->twins->outlines[LW_SIDE_A];
    const lw_list *layers = &self->stretch.layers[LW_SIDE_A];
    traits found = {0};
    for (size_t i = 0; i < layers->count; i++) {
        const lw_layer *layer = lw_network_layer(outline->network, lw_id_in(layers, i));
        lw_kind kind = layer->descriptor.kind;
        found.has_softmax |=
            kind == LW_KIND_SOFTMAX || lw_kind_describe(kind)->family == LW_FAMILY_ATTENTION;
        const lw_node *node =
            layer->outputs[0] != NULL ? outline->values[layer->outputs[0]->id].node : NULL;
        const lw_list *all =
            node != NULL && node->is_live ? &self->twins->node_differences[node->index] : NULL;
        for (size_t j = 0; all != NULL && j < all->count; j++) {
            const lw_node_difference *difference = lw_difference_in(all, j);
            found.has_other_product |=
                lw_counts(self->twins, difference) && lw_multiplies(node->descriptor.kind);
        }
    }
    return found;
}

/* An epsilon shows in small values, and a bound in large ones. The largest outweigh a bias that
 * keeps a channel off. */
static lw_status probe(experiment *self) {
    traits found = find_traits(self);
    bool is_narrow = self->twins->precision != LW_FLOAT32;
    size_t count = found.has_softmax ? 2 : found.has_other_product ? 4 : 3;
    for (const double *size = lw_probe_sizes; size < lw_probe_sizes + count; size++) {
        bool has_varied = false;
        /* A narrow type cannot hold a small epsilon, so converters raise it. */
        for (size_t i = 0; !(is_narrow && *size < 1) && i < self->stretch.sources.count; i++) {
            lw_link *source = lw_link_in(&self->stretch.sources, i);
            if (is_free_to_vary(&source->loan, found.has_other_product)) {
                make_up(source, *size, found.has_other_product);
                has_varied = true;
            }
        }
        bool has_results = false;
        lw_measure measure = {0};
        lw_standing standing = LW_STANDING_SAME;
        LW_TRY(has_varied ? compute_both(self, &has_results) : LW_OK);
        LW_TRY(has_results ? lw_equate_masked_rows(self->twins, &self->stretch, self->results)
                           : LW_OK);
        LW_TRY(has_results ? judge_real(self, &measure, &standing) : LW_OK);
        if (standing == LW_STANDING_DIFFERENT && !lw_measure_has_nonfinite(&measure) &&
            measure.max_error > lw_notable_error * measure.peak) {
            self->hearing->standing = standing;
            self->hearing->is_hidden = true;
            break;
        }
    }
    return LW_OK;
}

/* A quantised twin may keep layers in float, and those are held to the other's as floats are. */
static bool holds_rounding(const experiment *self) {
    bool holds = false;
    for (size_t i = 0; i < self->link->differences.count; i++) {
        holds |= lw_difference_in(&self->link->differences, i)->gap.rounding == LW_WEIGHT_QUANTISED;
    }
    for (const lw_twin *twin = self->twins->sides; twin < self->twins->sides + 2; twin++) {
        const lw_list *layers = &self->stretch.layers[twin->side];
        holds |= self->link->spots[twin->side]->steps.scale > 0;
        for (size_t i = 0; i < layers->count; i++) {
            const lw_layer *layer = lw_network_layer(twin->party->network, lw_id_in(layers, i));
            lw_kind kind = layer->descriptor.kind;
            holds |= lw_multiplies(kind) || kind == LW_KIND_GATHER || layer->subgraph_count > 0 ||
                     lw_roundings_in(layer) > 0 ||
                     lw_kind_describe(kind)->family == LW_FAMILY_QUANTISATION;
        }
    }
    return holds;
}

static lw_status conduct(experiment *self, bool makes_up_values) {
    lw_twins *twins = self->twins;
    lw_hearing *hearing = self->hearing;
    bool is_possible = false;
    LW_TRY(lw_find_stretch(twins, self->link, &self->stretch));
    self->is_quantised = twins->is_quantised && (!twins->has_models || holds_rounding(self));
    LW_TRY(lw_lend_sources(twins, &self->stretch, &is_possible));
    hearing->is_misshapen = self->stretch.is_misshapen;
    LW_TRY(is_possible ? compute_both(self, &is_possible) : LW_OK);
    if (!is_possible) {
        return LW_OK;
    }
    lw_mark_replayed(twins->host->party, &twins->host->replayer->region);
    LW_TRY(lw_equate_masked_rows(twins, &self->stretch, self->results));
    bool is_tolerated = lw_tolerance_of(twins, self->link) != NULL;
    if (self->is_quantised) {
        if (!is_tolerated) {
            lw_clip_inherited(twins, self->link, &self->results[twins->host->side]);
        }
        judge_quantised(self);
    }
    LW_TRY(self->is_quantised && !is_tolerated
               ? LW_OK
               : judge_real(self, &hearing->measure, &hearing->standing));
    /* A source that one side lacks may follow from the others, so none can be made up. */
    bool may_probe = makes_up_values && twins->has_models && !self->is_quantised && !is_tolerated &&
                     !self->stretch.has_lone_source && lw_is_precision(self->results[0].dtype);
    return may_probe && hearing->standing == LW_STANDING_SAME ? probe(self) : LW_OK;
}

static lw_status end_experiment(experiment *self, lw_status status) {
    lw_take_back_sources(&self->stretch);
    lw_stretch_free(&self->stretch);
    lw_array_free(&self->results[0]);
    lw_array_free(&self->results[1]);
    return status;
}

lw_status lw_try_link(lw_twins *self, lw_link *link, bool makes_up_values, lw_hearing *hearing) {
    experiment run = {.twins = self, .link = link, .hearing = hearing};
    *hearing = (lw_hearing){.sqnr = NAN};
    return end_experiment(&run, conduct(&run, makes_up_values));
}

static lw_status present(experiment *self, size_t place) {
    lw_twins *twins = self->twins;
    lw_twin *a = &twins->sides[LW_SIDE_A];
    bool is_lent = false;
    LW_TRY(lw_find_stretch(twins, self->link, &self->stretch));
    LW_TRY(lw_lend_sources(twins, &self->stretch, &is_lent));
    bool has_results = false;
    LW_TRY(is_lent ? compute_both(self, &has_results) : LW_OK);
    lw_replay replay = {.judgement = LW_REPLAY_IMPOSSIBLE};
    lw_replayer_unload(a->replayer);
    LW_TRY(has_results ? lw_replay_link(twins, a, self->link, &self->results[LW_SIDE_B], &replay)
                       : LW_OK);
    lw_fault fault = {place,  LW_SIDE_A, true, a->replayer, &self->link->spots[LW_SIDE_A]->lent,
                      &replay};
    lw_inquiry_hooks *hooks = twins->inquiry->hooks;
    return replay.judgement == LW_REPLAY_FAULT ? hooks->found(hooks, twins->inquiry, &fault)
                                               : LW_OK;
}

lw_status lw_present_link(lw_twins *self, lw_link *link, size_t place) {
    if (self->inquiry->hooks == NULL || !self->has_models || self->is_quantised ||
        link->is_hidden) {
        return LW_OK;
    }
    experiment run = {.twins = self, .link = link};
    return end_experiment(&run, present(&run, place));
}

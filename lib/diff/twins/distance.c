/* Holding rows of codes against real weights. The steps are found from the numbers themselves,
 * since each format states them in its own way. */
#include "diff/twins/distance.h"

#include "diff/twins/folded.h"
#include "diff/twins/storage.h"
#include "replay/arrays.h"

#include <math.h>

enum {
    FEWEST_STEPS = 7, /* From 0 to the largest weight, as with 4 bits. */
};

/* Quantisers have a least scale, and keep little of weights that are all smaller than this. */
static const double vanishing = 1e-7;

typedef struct comparison {
    lw_folded real;
    lw_folded coded;
    bool is_real_coded; /* Both twins are quantised. */
    bool is_alone;      /* No other layer could make up for other weights. */
    bool has_plain_input;
    double peak;
    double output_step;
} comparison;

/* A layer that scales or reorders the input could make up for other weights, as with AWQ. */
static bool has_plain_input(const lw_folded *self) {
    bool is_plain = true;
    const lw_tensor *input = lw_layer_input(lw_folded_layer(self), 0);
    for (size_t place = self->place; place-- > 0 && input != NULL;) {
        const lw_layer *layer = self->stretch->layers[place];
        lw_family family = lw_kind_describe(layer->descriptor.kind)->family;
        if (layer == input->producer) {
            is_plain =
                is_plain && (lw_layer_only_moves(layer) || layer->descriptor.kind == LW_KIND_PAD ||
                             family == LW_FAMILY_ACTIVATION || family == LW_FAMILY_POOLING);
            input = lw_layer_input(layer, 0);
        }
    }
    return is_plain;
}

static bool stands_alone(const lw_folded *self) {
    lw_kind kind = self->descriptor.kind;
    bool is_alone = kind == LW_KIND_CONV || kind == LW_KIND_DENSE || kind == LW_KIND_MATMUL;
    for (size_t place = 0; place < self->stretch->count; place++) {
        is_alone = is_alone && (place == self->place ||
                                !lw_kind_is_anchor(self->stretch->layers[place]->descriptor.kind));
    }
    return is_alone;
}

/* Whether all that scales and shifts its channels has been folded into it. */
static bool is_folded_whole(const lw_folded *self) {
    bool is_whole = !self->lacks_scale;
    for (size_t place = self->end_place; place < self->stretch->count; place++) {
        const lw_layer *layer = self->stretch->layers[place];
        lw_family family = lw_kind_describe(layer->descriptor.kind)->family;
        is_whole = is_whole && family != LW_FAMILY_ELEMENTWISE && family != LW_FAMILY_NORMALISATION;
    }
    return is_whole;
}

static bool has_scales(const lw_folded *self) {
    bool has = false;
    for (size_t channel = 0; channel < self->channels; channel++) {
        has = has || self->scale[channel] != 1;
    }
    return has;
}

/* Adds each row's step to `steps`. False if the rows are not of one step each, as with blocks. */
static bool add_steps(const lw_folded *self, double peak, double *steps, double *own) {
    double coarsest = 0;
    bool has_steps = true;
    for (size_t channel = 0; has_steps && channel < self->channels; channel++) {
        own[channel] = lw_find_step(lw_folded_row(self, channel), self->width);
        has_steps = !isnan(own[channel]);
        coarsest = fmax(coarsest, own[channel]);
    }
    for (size_t channel = 0; channel < self->channels; channel++) {
        double step = !has_steps || coarsest == 0 ? INFINITY
                      : own[channel] > 0          ? own[channel]
                                                  : coarsest;
        steps[channel] += fmin(step, peak / FEWEST_STEPS);
    }
    return has_steps;
}

/* The share of the quantised weights that is left, beyond a step, once each real row is scaled to
 * fit. */
static double relative_distance(const comparison *self) {
    double excess = 0;
    double energy = 0;
    for (size_t channel = 0; channel < self->real.channels; channel++) {
        const double *real = lw_folded_row(&self->real, channel);
        const double *coded = lw_folded_row(&self->coded, channel);
        double factor = lw_fitting_factor(real, coded, self->real.width);
        for (size_t i = 0; i < self->real.width; i++) {
            double beyond = fabs(coded[i] - real[i] * factor) - self->peak / INT8_MAX;
            excess += beyond > 0 ? beyond * beyond : 0;
            energy += coded[i] * coded[i];
        }
    }
    return energy > 0 ? sqrt(excess / energy) : 0;
}

/* A flattened image has its features in the order of its layout. */
static void undo_shuffle(const comparison *self) {
    for (size_t channel = 0; channel < self->real.channels; channel++) {
        lw_sort_reals(lw_folded_row(&self->real, channel), self->real.width);
        lw_sort_reals(lw_folded_row(&self->coded, channel), self->real.width);
    }
}

/* The elements of a row that are further apart than `limit`. A quantiser may clip a tensor's
 * outliers, or a little of a row's. */
static size_t count_beyond(const comparison *self, size_t channel, double limit) {
    const double *real = lw_folded_row(&self->real, channel);
    const double *coded = lw_folded_row(&self->coded, channel);
    double ends[2] = {INFINITY, -INFINITY};
    for (size_t i = 0; i < self->real.width; i++) {
        ends[0] = fmin(ends[0], coded[i]);
        ends[1] = fmax(ends[1], coded[i]);
    }
    size_t count = 0;
    for (size_t i = 0; i < self->real.width; i++) {
        double error = fabs(real[i] - coded[i]);
        bool is_clipped = coded[i] == ends[coded[i] > 0] && real[i] / coded[i] > 1 &&
                          (error < fabs(coded[i]) / 4 || fabs(coded[i]) > 0.98 * self->peak);
        count += error > limit && !is_clipped;
    }
    return count;
}

static lw_closeness closeness(size_t rounded, size_t channels) {
    return 4 * rounded >= 3 * channels ? LW_CLOSENESS_ROUNDED : LW_CLOSENESS_TUNED;
}

static lw_status compare_weights(lw_explainer *explainer, const comparison *self,
                                 lw_likeness *likeness) {
    size_t channels = self->real.channels;
    double *steps = lw_arena_alloc(&explainer->arena, 2 * channels, sizeof *steps);
    if (steps == NULL) {
        return LW_NO_MEMORY(explainer->error);
    }
    bool has_steps = add_steps(&self->coded, self->peak, steps, steps + channels);
    has_steps &=
        !self->is_real_coded || add_steps(&self->real, self->peak, steps, steps + channels);
    size_t rounded = 0;
    size_t astray = 0;
    for (size_t channel = 0; channel < channels; channel++) {
        if (count_beyond(self, channel, steps[channel]) == 0) {
            rounded++;
        } else {
            astray += count_beyond(self, channel, 2 * fmax(steps[channel], self->peak / INT8_MAX));
        }
    }
    likeness->strays |= astray > 0 && self->has_plain_input &&
                        (self->is_alone || astray <= channels * self->real.width / 8);
    if (has_steps && self->is_alone) {
        likeness->closeness = closeness(rounded, channels);
    }
    return LW_OK;
}

/* A bias is kept in 32 bits, unless it is a layer of its own. */
static lw_likeness compare_biases(const comparison *self) {
    double peak = 0;
    for (size_t channel = 0; channel < self->real.channels; channel++) {
        peak = fmax(peak, fmax(fabs(self->real.bias[channel]), fabs(self->coded.bias[channel])));
    }
    lw_likeness likeness = {0};
    size_t rounded = 0;
    for (size_t channel = 0; peak > 0 && channel < self->real.channels; channel++) {
        double error = fabs(self->real.bias[channel] - self->coded.bias[channel]);
        rounded += error <= fmax(peak / 1000, self->output_step / 50);
        likeness.strays |= error > peak / 20 + self->output_step / 2;
    }
    likeness.closeness = peak > 0 ? closeness(rounded, self->real.channels) : LW_CLOSENESS_UNKNOWN;
    return likeness;
}

static lw_status compare(lw_explainer *explainer, comparison *self, bool has_its_scale,
                         lw_distance *distance) {
    /* Scales that are applied after the codes may have been rounded themselves. */
    has_its_scale = has_its_scale && self->is_alone && is_folded_whole(&self->real) &&
                    is_folded_whole(&self->coded) && !has_scales(&self->coded);
    if (!has_its_scale) {
        lw_fold_to_fit(&self->real, &self->coded);
    }
    double real_peak = lw_fold_scales(&self->real);
    self->peak = lw_fold_scales(&self->coded);
    if (fmax(real_peak, self->peak) < vanishing) {
        return LW_OK;
    }
    double relative = relative_distance(self);
    if (relative > 0.5 && self->is_alone &&
        (self->real.weights.shape.rank == 2 || self->coded.weights.shape.rank == 2)) {
        undo_shuffle(self);
        relative = relative_distance(self);
    }
    distance->relative = self->is_alone ? relative : 0;
    distance->bias = has_its_scale ? compare_biases(self) : (lw_likeness){0};
    return compare_weights(explainer, self, &distance->weights);
}

static lw_status measure_anchors(lw_explainer *explainer, const lw_spot *host,
                                 const size_t places[2], lw_distance *distance) {
    const lw_twins *twins = explainer->twins;
    comparison self = {.is_real_coded = twins->are_both_quantised,
                       .is_alone = true,
                       .has_plain_input = true,
                       .output_step = fmax(host->steps.scale, host->partner->steps.scale)};
    for (lw_side side = LW_SIDE_A; side <= LW_SIDE_B; side++) {
        lw_folded *anchor = side == twins->host.side ? &self.real : &self.coded;
        LW_TRY(lw_fold_anchor(explainer, side, places[side], anchor));
        if (anchor->weights.data == NULL) {
            return LW_OK;
        }
        LW_TRY(lw_fold_tail(explainer, anchor));
        self.has_plain_input = self.has_plain_input && has_plain_input(anchor);
        self.is_alone = self.is_alone && self.has_plain_input && stands_alone(anchor);
    }
    if (self.real.channels != self.coded.channels || self.real.width != self.coded.width) {
        return LW_OK;
    }
    bool has_its_scale = !lw_may_be_paired_early(twins, host) &&
                         !lw_is_mnn(twins->host.party->network) &&
                         !lw_is_mnn(twins->guest.party->network);
    return compare(explainer, &self, has_its_scale, distance);
}

static lw_status measure(lw_explainer *explainer, const lw_spot *host, lw_distance *distance) {
    size_t places[2];
    for (bool more = lw_first_anchors(explainer, places); more;
         more = lw_next_anchors(explainer, places)) {
        LW_TRY(measure_anchors(explainer, host, places, distance));
    }
    return LW_OK;
}

lw_status lw_measure_distance(lw_twins *twins, lw_spot *host, lw_distance *distance) {
    lw_explainer explainer = {.twins = twins, .error = twins->error};
    lw_list layers[2] = {0};
    *distance = (lw_distance){0};
    lw_sources sources[2];
    lw_status status = lw_find_stretches(twins, host, sources, layers);
    status = status == LW_OK ? lw_open_stretches(&explainer, layers) : status;
    status = status == LW_OK ? measure(&explainer, host, distance) : status;
    lw_arena_free(&explainer.arena);
    lw_list_free(&layers[0]);
    lw_list_free(&layers[1]);
    return status;
}

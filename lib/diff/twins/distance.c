/* How far the weights of two anchors are apart, beyond what other layers could make up for. */
#include "diff/arrays.h"
#include "diff/twins/folded.h"

#include <math.h>

/* A layer that scales or reorders the input could make up for other weights. */
static bool takes_input_as_it_is(const lw_folded *self, bool in_any_order) {
    lw_kind kind = self->descriptor.kind;
    bool takes = kind == LW_KIND_CONV || kind == LW_KIND_DENSE || kind == LW_KIND_MATMUL;
    for (size_t place = 0; place < self->place; place++) {
        const lw_layer *layer = self->stretch->layers[place];
        lw_family family = lw_kind_describe(layer->descriptor.kind)->family;
        takes = takes &&
                (lw_layer_only_moves(layer) || (in_any_order && family == LW_FAMILY_MOVEMENT) ||
                 layer->descriptor.kind == LW_KIND_PAD || family == LW_FAMILY_ACTIVATION ||
                 family == LW_FAMILY_POOLING);
    }
    return takes && self->weights.data != NULL;
}

/* What is left of a quantised row beyond `step`, once the float row is scaled to fit it. */
static double squared_excess(double *real, double *coded, size_t width, double step,
                             bool may_be_shuffled) {
    if (may_be_shuffled) {
        lw_sort_reals(real, width);
        lw_sort_reals(coded, width);
    }
    double factor = lw_fitting_factor(real, coded, width);
    double excess = 0;
    for (size_t i = 0; !isnan(factor) && i < width; i++) {
        excess += pow(fmax(0, fabs(coded[i] - real[i] * factor) - step), 2);
    }
    return excess;
}

/* What is left of a row beyond rounding, once the other is scaled to fit it. */
static double misfit(const double *own, const double *other, size_t width, double rounding) {
    double factor = lw_fitting_factor(other, own, width);
    double left = 0;
    for (size_t i = 0; !isnan(factor) && i < width; i++) {
        left += fmax(0, fabs(own[i] - other[i] * factor) - rounding * fabs(own[i]));
    }
    return left;
}

/* As a share of the largest weight, on the side where that is less. */
static double row_distance(const lw_folded sides[2], size_t channel, const double peaks[2],
                           double rounding) {
    const double *rows[] = {lw_folded_row(&sides[0], channel), lw_folded_row(&sides[1], channel)};
    return fmin(misfit(rows[0], rows[1], sides->width, rounding) / peaks[0],
                misfit(rows[1], rows[0], sides->width, rounding) / peaks[1]);
}

/* Neither a factor on a row, nor the order within it, counts: other layers can make up for those.
 */
static double float_distance(const lw_folded sides[2], lw_dtype precision) {
    const double slight = 1e-4;
    double rounding = 4 * lw_dtype_describe(precision)->epsilon;
    double peaks[] = {lw_fold_scales(&sides[0]), lw_fold_scales(&sides[1])};
    double furthest = 0;
    for (size_t channel = 0; channel < sides->channels; channel++) {
        double distance = row_distance(sides, channel, peaks, rounding);
        for (int turn = 0; turn < 2 && distance > slight; turn++) {
            for (size_t i = 0; i < sides->width; i++) {
                lw_folded_row(sides, channel)[i] *= -1;
            }
            lw_sort_reals(lw_folded_row(&sides[0], channel), sides->width);
            lw_sort_reals(lw_folded_row(&sides[1], channel), sides->width);
            distance = fmin(distance, row_distance(sides, channel, peaks, rounding));
        }
        furthest = fmax(furthest, distance);
    }
    return furthest;
}

lw_status lw_measure_anchors(lw_explainer *self, const size_t places[2], double *distance) {
    lw_side host = self->twins->host.side;
    lw_side guest = self->twins->guest.side;
    lw_folded real;
    lw_folded coded;
    *distance = 0;
    LW_TRY(lw_fold_anchor(self, host, places[host], &real));
    LW_TRY(lw_fold_anchor(self, guest, places[guest], &coded));
    bool are_floats = !self->twins->is_quantised;
    if (!takes_input_as_it_is(&real, are_floats) || !takes_input_as_it_is(&coded, are_floats) ||
        real.channels != coded.channels || real.width != coded.width) {
        return LW_OK;
    }
    if (are_floats) {
        *distance = float_distance((lw_folded[]){real, coded}, self->twins->precision);
        return LW_OK;
    }
    double step = lw_fold_scales(&coded) / INT8_MAX;
    bool may_be_shuffled = real.weights.shape.rank == 2 || coded.weights.shape.rank == 2;
    double excess = 0;
    double energy = 0;
    for (size_t channel = 0; channel < real.channels; channel++) {
        excess += squared_excess(lw_folded_row(&real, channel), lw_folded_row(&coded, channel),
                                 real.width, step, may_be_shuffled);
        for (size_t i = 0; i < real.width; i++) {
            energy += pow(lw_folded_row(&coded, channel)[i], 2);
        }
    }
    *distance = energy > 0 ? sqrt(excess / energy) : 0;
    return LW_OK;
}

/* The steps of a quantised device, which the float model knows nothing of. */
#include "replay/steps.h"

#include "base/arrays.h"
#include "ops/support/view.h"
#include "replay/measure.h"

#include <stdlib.h>

static bool holds_whole_numbers(const lw_array *array) {
    for (size_t i = 0, count = lw_array_count(array); i < count; i++) {
        if (lw_array_get(array, i) != trunc(lw_array_get(array, i))) {
            return false;
        }
    }
    return true;
}

void lw_disturb_by_steps(const lw_trial *trial, lw_array *array, double levels) {
    double peak = lw_peak_of(lw_array_statistics(array));
    /* Models work out sizes and indices in floats, and no device quantises those. */
    if (isnan(peak) || holds_whole_numbers(array)) {
        return;
    }
    double half_step = peak / levels / 2;
    for (size_t start = 0, count = lw_array_count(array); start < count; start += LW_BLOCK) {
        double values[LW_BLOCK];
        size_t length = lw_smaller(count - start, LW_BLOCK);
        lw_array_read(array, start, length, values);
        for (size_t i = 0; i < length; i++) {
            /* Every grid holds 0, so no number moves further than to there, or changes sign. */
            double reach = fmin(half_step, fabs(values[i]));
            values[i] += reach * lw_trial_draw(trial->number, values[i]);
        }
        lw_array_write(array, start, length, values);
    }
}

/* The least gap between some of the values and 0; infinite if they are all 0. */
static double least_gap(const lw_array *recorded, double *values, size_t count) {
    size_t all = lw_array_count(recorded);
    for (size_t i = 0; i < count; i++) {
        /* A prime step does not keep landing in one column. */
        values[i] = lw_array_get(recorded, count == all ? i : i * 1000003 % all);
    }
    values[count] = 0;
    lw_sort_reals(values, count + 1);
    double least = INFINITY;
    for (size_t i = 0; i < count; i++) {
        double gap = values[i + 1] - values[i];
        least = gap > 0 && gap < least ? gap : least;
    }
    return least;
}

/* Devices keep these on a grid from 0 to 1, however small a sample's are. */
static bool gives_probabilities(const lw_region *region) {
    for (size_t i = region->layers.count; i-- > 0;) {
        const lw_layer *layer = ((const lw_layer **)region->layers.items)[i];
        const lw_descriptor *descriptor = &layer->descriptor;
        if (lw_behaviour_of(layer).rounds) {
            return descriptor->kind == LW_KIND_SOFTMAX ||
                   (descriptor->kind == LW_KIND_ACTIVATION &&
                    descriptor->as.activation.function == LW_ACTIVATION_SIGMOID);
        }
    }
    return false;
}

lw_status lw_find_step(const lw_region *region, const lw_array *recorded, const lw_array *expected,
                       double *step, lw_error *error) {
    size_t count = lw_smaller(lw_array_count(recorded), LW_STEP_PROBES);
    double *values = calloc(count + 1, sizeof *values);
    if (values == NULL) {
        return LW_NO_MEMORY(error);
    }
    double gap = least_gap(recorded, values, count);
    free(values);
    double peak = fmax(lw_peak_of(lw_array_statistics(expected)), 0);
    double coarsest =
        fmax(peak / lw_fewest_levels, gives_probabilities(region) ? 1.0 / LW_CODE_LEVELS : 0);
    /* Values that were widened, or interpolated, after they were rounded show no grid. */
    *step = fmin(fmax(gap, peak / LW_CODE_LEVELS), coarsest);
    return LW_OK;
}

/* `sign` is 1 for the upper end of the range, and -1 for the lower. */
static bool is_usual_clipping(const lw_array *expected, double end, double sign, double step) {
    size_t count = lw_array_count(expected);
    size_t beyond = 0;
    double energy = 0;
    double lost = 0;
    for (size_t i = 0; i < count; i++) {
        double value = lw_array_get(expected, i);
        double excess = sign * (value - end);
        if (isfinite(value)) {
            beyond += excess > step;
            energy += value * value;
            lost += excess > step ? excess * excess : 0;
        }
    }
    /* A range that ends at 0 is an activation's work. */
    return sign * end > 0 &&
           (beyond <= count / LW_CLIPPED_ONE_IN || sqrt(lost) <= lw_clipping_loss * sqrt(energy));
}

lw_bounds lw_find_bounds(const lw_array *recorded, const lw_array *expected, double step,
                         bool follows_fault) {
    lw_statistics range = lw_array_statistics(recorded);
    bool clips_low = follows_fault || is_usual_clipping(expected, range.min, -1, step);
    bool clips_high = follows_fault || is_usual_clipping(expected, range.max, 1, step);
    return (lw_bounds){clips_low ? range.min : -INFINITY, clips_high ? range.max : INFINITY};
}

void lw_clip_to_bounds(lw_array *array, lw_bounds bounds) {
    for (size_t start = 0, count = lw_array_count(array); start < count; start += LW_BLOCK) {
        double values[LW_BLOCK];
        size_t length = lw_smaller(count - start, LW_BLOCK);
        lw_array_read(array, start, length, values);
        for (size_t i = 0; i < length; i++) {
            if (isfinite(values[i])) {
                values[i] = fmin(fmax(values[i], bounds.lowest), bounds.highest);
            }
        }
        lw_array_write(array, start, length, values);
    }
}

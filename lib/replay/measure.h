/* Measuring how two arrays differ, a stretch at a time. */
#ifndef LW_REPLAY_MEASURE_H
#define LW_REPLAY_MEASURE_H

#include "replay/limits.h"

#include <math.h>

typedef struct lw_meter {
    lw_measure measure;
    lw_limit limit;
    double worst; /* The error of the element in `measure`. */
    double expected_energy;
    double actual_energy;
    double error_energy;
} lw_meter;

/* Only the arrays' types and shapes are used. False if those already differ. */
bool lw_meter_start(lw_meter *meter, const lw_array *expected, const lw_array *actual,
                    lw_limit limit);
/* Adds all the elements of two equally long arrays, which start at `offset` in the whole. */
void lw_meter_add(lw_meter *meter, const lw_array *expected, const lw_array *actual, size_t offset);
lw_measure lw_meter_finish(const lw_meter *meter);

/* Within this, two runs' values of a type need no explaining. Integers must be equal. */
static inline lw_limit lw_close_limit(lw_dtype dtype, lw_dtype precision) {
    const lw_precision_limits *limits = lw_limits_of(precision);
    return lw_is_precision(dtype) ? (lw_limit){limits->absolute, limits->close, limits->close, NULL}
                                  : (lw_limit){0};
}

lw_measure lw_measure_arrays(const lw_array *expected, const lw_array *actual, lw_limit limit);

/* What each element may be off by if the error is within rounding as a whole; see lw_faint_ceiling.
 */
double lw_faint_error(const lw_array *expected, const lw_array *actual, lw_dtype precision);

/* The largest finite magnitude, or NaN. */
static inline double lw_peak_of(lw_statistics statistics) {
    return fmax(fabs(statistics.min), fabs(statistics.max));
}

/* The most by which the means, the least or the greatest elements differ. */
static inline double lw_statistics_gap(lw_statistics a, lw_statistics b) {
    return fmax(fabs(a.mean - b.mean), fmax(fabs(a.min - b.min), fabs(a.max - b.max)));
}

static inline bool lw_measure_passes(const lw_measure *measure) {
    return !measure->shapes_differ && !measure->types_differ && measure->outside == 0;
}

static inline bool lw_measure_has_nonfinite(const lw_measure *measure) {
    return measure->nan_count > 0 || measure->infinity_count > 0;
}

/* Whether the error is not one of degree: another shape or type, or a NaN or an infinity. */
static inline bool lw_measure_is_unbounded(const lw_measure *measure) {
    return measure->shapes_differ || measure->types_differ || lw_measure_has_nonfinite(measure);
}

/* The relative L2 error: 1 where all should be zero, and infinite if it is not one of degree. */
static inline double lw_relative_error(const lw_measure *measure) {
    if (lw_measure_is_unbounded(measure)) {
        return INFINITY;
    }
    return isinf(measure->relative_l2) ? 1 : measure->relative_l2;
}

/* For runs with no model to tell a mask by. A mask has the lowest number of its type, or minus
 * infinity once that overflows. Between two types, this makes both elements minus infinity where
 * one is beyond float16 and the other is masked. If that was more than a mask, later tensors show
 * it. */
void lw_equate_lowest(lw_array arrays[2]);

/* What kind of difference a measure that does not pass shows. */
lw_cause lw_measure_cause(const lw_measure *measure);

#endif

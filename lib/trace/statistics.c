/* The least, greatest and mean element of an array. */
#include "base/simd.h"

#include <layerwalk/trace.h>

#include <math.h>

enum {
    BLOCK = 1024,
};

/* While summing, `mean` holds the sum. */
static void add_carefully(lw_statistics *totals, const double *values, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (isfinite(values[i])) {
            totals->min = values[i] < totals->min ? values[i] : totals->min;
            totals->max = values[i] > totals->max ? values[i] : totals->max;
            totals->mean += values[i];
        } else if (isnan(values[i])) {
            totals->nan_count++;
        } else {
            totals->infinity_count++;
        }
    }
}

/* Adds a whole block if it holds only finite values within the range seen so far, as most do. */
LW_VECTORISED static bool add_quickly(lw_statistics *totals, const double *values) {
    lw_lanes sum = {0};
    lw_lane_mask inside = {-1, -1, -1, -1};
    for (size_t i = 0; i < BLOCK; i += LW_LANES) {
        lw_lanes lanes = *(const lw_lanes *)&values[i];
        inside &= (lanes >= totals->min) & (lanes <= totals->max);
        sum += lanes;
    }
    if (LW_LANES_SUM(inside) != -LW_LANES) {
        return false;
    }
    totals->mean += LW_LANES_SUM(sum);
    return true;
}

lw_statistics lw_array_statistics(const lw_array *array) {
    lw_statistics totals = {.min = INFINITY, .max = -INFINITY};
    size_t count = lw_dtype_is_numeric(array->dtype) ? lw_array_count(array) : 0;
    for (size_t start = 0; start < count; start += BLOCK) {
        double values[BLOCK];
        size_t length = count - start < BLOCK ? count - start : BLOCK;
        lw_array_read(array, start, length, values);
        if (length < BLOCK || !add_quickly(&totals, values)) {
            add_carefully(&totals, values, length);
        }
    }
    size_t finite = count - totals.nan_count - totals.infinity_count;
    if (finite == 0) {
        return (lw_statistics){NAN, NAN, NAN, totals.nan_count, totals.infinity_count};
    }
    totals.mean /= (double)finite;
    return totals;
}

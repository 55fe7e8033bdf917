/* One pass over two arrays gives the error's size, its place, and whether it is within a limit. */
#include "replay/measure.h"

#include "base/arrays.h"
#include "base/simd.h"
#include "replay/limits.h"

#include <math.h>

enum {
    BLOCK = 1024,
};

bool lw_meter_start(lw_meter *meter, const lw_array *expected, const lw_array *actual,
                    lw_limit limit) {
    *meter = (lw_meter){.limit = limit, .worst = -1};
    lw_measure *measure = &meter->measure;
    measure->expected_dtype = expected->dtype;
    measure->actual_dtype = actual->dtype;
    measure->expected_shape = expected->shape;
    measure->actual_shape = actual->shape;
    measure->shapes_differ = !lw_shape_equal(&expected->shape, &actual->shape);
    measure->types_differ =
        expected->dtype != actual->dtype &&
        !(lw_dtype_is_float(expected->dtype) && lw_dtype_is_float(actual->dtype));
    return lw_measure_passes(measure);
}

static double typical_magnitude(const lw_array *array, size_t start, size_t count) {
    double magnitudes[LW_PROBES];
    size_t found = 0;
    for (size_t i = 0; i < LW_PROBES && i < count; i++) {
        /* A prime step does not keep landing in one column. */
        size_t index = count <= LW_PROBES ? i : i * 1000003 % count;
        double magnitude = fabs(lw_array_get(array, start + index));
        if (magnitude > 0 && isfinite(magnitude)) {
            magnitudes[found++] = magnitude;
        }
    }
    if (found == 0) {
        return 0;
    }
    lw_sort_reals(magnitudes, found);
    return fmin(lw_deviation_per_decile * magnitudes[found / 10],
                lw_deviation_per_median * magnitudes[(found - 1) / 2]);
}

/* An element that is the same in both shows no rounding at its scale. */
double lw_faint_error(const lw_array *expected, const lw_array *actual, lw_dtype precision) {
    size_t count = lw_array_count(expected);
    double peak = 0;
    for (size_t start = 0; start < count; start += BLOCK) {
        double wanted[BLOCK];
        double got[BLOCK];
        size_t length = count - start < BLOCK ? count - start : BLOCK;
        lw_array_read(expected, start, length, wanted);
        lw_array_read(actual, start, length, got);
        for (size_t i = 0; i < length; i++) {
            peak = wanted[i] != got[i] && fabs(wanted[i]) > peak ? fabs(wanted[i]) : peak;
        }
    }
    const lw_precision_limits *limits = lw_limits_of(precision);
    double typical = typical_magnitude(expected, 0, count);
    double of_largest = fmin(limits->noise * peak, lw_faint_ceiling * typical);
    double of_unit_terms = fmin(limits->close * peak, limits->own * fmax(typical, 1));
    return fmax(of_largest, of_unit_terms);
}

/* Widens the box around the elements that are outside. */
static void note_outside(lw_measure *measure, size_t index, bool is_first) {
    const lw_shape *shape = &measure->expected_shape;
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        int64_t place = (int64_t)(index % (size_t)shape->dims[axis]);
        index /= (size_t)shape->dims[axis];
        if (is_first || place < measure->first[axis]) {
            measure->first[axis] = place;
        }
        if (is_first || place > measure->last[axis]) {
            measure->last[axis] = place;
        }
    }
}

/* `error` is passed in because for large integers it is more exact than the doubles are. */
static void add_element(lw_meter *meter, size_t index, double expected, double actual, double error,
                        double floor) {
    lw_measure *measure = &meter->measure;
    double limit = 0;
    if (isfinite(expected) && isfinite(actual)) {
        limit = floor + meter->limit.relative * fabs(expected);
        limit += meter->limit.allowance != NULL ? meter->limit.allowance[index] : 0;
        meter->expected_energy += expected * expected;
        meter->actual_energy += actual * actual;
        meter->error_energy += error * error;
        measure->peak = fabs(expected) > measure->peak ? fabs(expected) : measure->peak;
        measure->max_error = error > measure->max_error ? error : measure->max_error;
    } else if (expected == actual || (isnan(expected) && isnan(actual))) {
        return;
    } else {
        ++*(isnan(expected) || isnan(actual) ? &measure->nan_count : &measure->infinity_count);
        error = INFINITY;
    }
    bool outside = error > limit;
    bool is_worst = outside ? measure->outside == 0 || error > meter->worst
                            : measure->outside == 0 && error > meter->worst;
    if (is_worst) {
        meter->worst = error;
        measure->index = index;
        measure->expected = expected;
        measure->actual = actual;
        measure->limit = limit;
    }
    if (outside) {
        note_outside(measure, index, measure->outside++ == 0);
    }
}

/* Only the first and the last in each row can widen the box. */
static void note_block_outside(lw_measure *measure, size_t index, const int64_t *is_outside) {
    size_t row = (size_t)measure->expected_shape.dims[measure->expected_shape.rank - 1];
    for (size_t first = 0, end = 0; first < BLOCK; first = end) {
        end = first + row - (index + first) % row;
        end = end < BLOCK ? end : BLOCK;
        size_t last = end;
        while (first < last && !is_outside[first]) {
            first++;
        }
        while (first < last && !is_outside[last - 1]) {
            last--;
        }
        if (first < last) {
            note_outside(measure, index + first, false);
            note_outside(measure, index + last - 1, false);
        }
    }
}

/* Adds a whole block if it is finite and sets no record, as most blocks are. */
LW_VECTORISED static bool add_quickly(lw_meter *meter, size_t index, const double *expected,
                                      const double *actual, double floor) {
    static const double no_allowance[BLOCK];
    lw_measure *measure = &meter->measure;
    const double *allowance =
        meter->limit.allowance != NULL ? meter->limit.allowance + index : no_allowance;
    double worst_outside = measure->outside > 0 ? meter->worst : -1;
    lw_lanes expected_energy = {0};
    lw_lanes actual_energy = {0};
    lw_lanes error_energy = {0};
    lw_lane_mask plain = {-1, -1, -1, -1};
    lw_lane_mask outside = {0};
    int64_t is_outside[BLOCK];
    for (size_t i = 0; i < BLOCK; i += LW_LANES) {
        lw_lanes wanted = *(const lw_lanes *)&expected[i];
        lw_lanes got = *(const lw_lanes *)&actual[i];
        lw_lanes size = LW_LANES_ABS(wanted);
        lw_lanes error = LW_LANES_ABS(got - wanted);
        lw_lane_mask beyond =
            error > floor + meter->limit.relative * size + *(const lw_lanes *)&allowance[i];
        plain &= (size <= measure->peak) & (error <= measure->max_error) &
                 (~beyond | (error <= worst_outside));
        *(lw_lane_mask *)&is_outside[i] = beyond;
        outside -= beyond;
        expected_energy += wanted * wanted;
        actual_energy += got * got;
        error_energy += error * error;
    }
    if (LW_LANES_SUM(plain) != -LW_LANES) {
        return false;
    }
    meter->expected_energy += LW_LANES_SUM(expected_energy);
    meter->actual_energy += LW_LANES_SUM(actual_energy);
    meter->error_energy += LW_LANES_SUM(error_energy);
    if (LW_LANES_SUM(outside) > 0) {
        measure->outside += (size_t)LW_LANES_SUM(outside);
        note_block_outside(measure, index, is_outside);
    }
    return true;
}

static double integer_distance(const lw_array *expected, const lw_array *actual, size_t index) {
    int64_t a = lw_array_get_int(expected, index);
    int64_t b = lw_array_get_int(actual, index);
    bool ascending = expected->dtype == LW_UINT64 ? (uint64_t)a < (uint64_t)b : a < b;
    return (double)(ascending ? (uint64_t)b - (uint64_t)a : (uint64_t)a - (uint64_t)b);
}

void lw_meter_add(lw_meter *meter, const lw_array *expected, const lw_array *actual,
                  size_t offset) {
    size_t count = lw_array_count(expected);
    bool wide_integers = expected->dtype == LW_INT64 || expected->dtype == LW_UINT64;
    double floor = meter->limit.absolute;
    for (size_t start = 0; start < count; start += BLOCK) {
        if (start % LW_NEIGHBOURHOOD == 0 && meter->limit.spread > 0) {
            size_t length = count - start < LW_NEIGHBOURHOOD ? count - start : LW_NEIGHBOURHOOD;
            floor = meter->limit.absolute +
                    meter->limit.spread * typical_magnitude(expected, start, length);
        }
        double wanted[BLOCK];
        double got[BLOCK];
        size_t length = count - start < BLOCK ? count - start : BLOCK;
        lw_array_read(expected, start, length, wanted);
        lw_array_read(actual, start, length, got);
        if (length == BLOCK && !wide_integers &&
            add_quickly(meter, offset + start, wanted, got, floor)) {
            continue;
        }
        for (size_t i = 0; i < length; i++) {
            double error = wide_integers ? integer_distance(expected, actual, start + i)
                                         : fabs(got[i] - wanted[i]);
            add_element(meter, offset + start + i, wanted[i], got[i], error, floor);
        }
    }
    meter->measure.count += count;
}

lw_measure lw_meter_finish(const lw_meter *meter) {
    lw_measure measure = meter->measure;
    bool equal = meter->error_energy == 0;
    double norms = sqrt(meter->expected_energy) * sqrt(meter->actual_energy);
    double product = (meter->expected_energy + meter->actual_energy - meter->error_energy) / 2;
    measure.relative_l2 = equal ? 0 : sqrt(meter->error_energy / meter->expected_energy);
    measure.sqnr = -20 * log10(measure.relative_l2);
    measure.cosine = norms > 0 && !equal ? fmax(-1, fmin(1, product / norms)) : equal;
    if (measure.shapes_differ || measure.types_differ) {
        measure.max_error = NAN;
        measure.relative_l2 = NAN;
        measure.sqnr = NAN;
        measure.cosine = NAN;
    }
    return measure;
}

lw_measure lw_measure_arrays(const lw_array *expected, const lw_array *actual, lw_limit limit) {
    lw_meter meter;
    if (lw_meter_start(&meter, expected, actual, limit)) {
        lw_meter_add(&meter, expected, actual, 0);
    }
    return lw_meter_finish(&meter);
}

lw_cause lw_measure_cause(const lw_measure *measure) {
    if (measure->shapes_differ) {
        return LW_CAUSE_SHAPE;
    }
    if (measure->types_differ) {
        return LW_CAUSE_TYPE;
    }
    if (measure->nan_count > 0) {
        return LW_CAUSE_NAN;
    }
    return measure->infinity_count > 0 ? LW_CAUSE_INFINITY : LW_CAUSE_VALUES;
}

void lw_equate_lowest(lw_array arrays[2]) {
    if (arrays[0].dtype == arrays[1].dtype || !lw_is_precision(arrays[0].dtype) ||
        !lw_is_precision(arrays[1].dtype) || !lw_shape_equal(&arrays[0].shape, &arrays[1].shape)) {
        return;
    }
    double lowest = lw_dtype_describe(LW_FLOAT16)->lowest;
    for (size_t i = 0, count = lw_array_count(&arrays[0]); i < count; i++) {
        double a = lw_array_get(&arrays[0], i);
        double b = lw_array_get(&arrays[1], i);
        if (a <= lw_faintest_mask && b <= lw_faintest_mask && fmin(a, b) < lowest) {
            lw_array_set(&arrays[0], i, -INFINITY);
            lw_array_set(&arrays[1], i, -INFINITY);
        }
    }
}

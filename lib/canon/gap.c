/* Rounding is told from the numbers themselves, since a converter may have widened them again, and
 * each format states its steps in its own way. */
#include "canon/gap.h"

#include "ops/support/view.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    CHUNK = 1024,
    SHORTEST_BLOCK = 16, /* Of weights that have a scale of their own. */
    SURVEYED_ROWS = 16,
    SURVEYED_ELEMENTS = 4096,
};

typedef struct tolerance {
    double absolute;
    double relative;
} tolerance;

static bool is_whole(const lw_weight *weight) {
    return lw_dtype_is_integer(weight->array.dtype) && weight->codes == NULL && weight->step == 0 &&
           weight->factors == NULL;
}

/* Whether the two can be compared as they lie, which is quicker. */
static bool lie_alike(const lw_weight *a, const lw_weight *b) {
    return a->factors == NULL && b->factors == NULL && lw_orders_agree(a->order, b->order);
}

static bool is_beyond(double a, double b, tolerance allowed) {
    double error = lw_distance(a, b);
    return isinf(error) || error > allowed.absolute + allowed.relative * fabs(a);
}

static void measure_elements(lw_weight a, lw_weight b, tolerance allowed, lw_gap *gap) {
    bool as_stored = lie_alike(&a, &b);
    bool whole = as_stored && is_whole(&a) && is_whole(&b);
    if (as_stored) {
        a.order = b.order = (lw_axis_order){0};
    }
    double squares[2] = {0};
    double factors[2] = {INFINITY, -INFINITY}; /* The least and the most. */
    gap->differing = 0;
    for (size_t start = 0; start < gap->count; start += CHUNK) {
        double x[CHUNK];
        double y[CHUNK];
        size_t count = gap->count - start < CHUNK ? gap->count - start : CHUNK;
        lw_weight_read(&a, start, count, x);
        lw_weight_read(&b, start, count, y);
        for (size_t i = 0; i < count; i++) {
            double error = lw_distance(x[i], y[i]);
            double size = isfinite(x[i]) ? fabs(x[i]) : 0;
            /* A double does not hold every 64-bit integer. */
            gap->differing += whole ? lw_array_get_int(&a.array, start + i) !=
                                          lw_array_get_int(&b.array, start + i)
                                    : is_beyond(x[i], y[i], allowed);
            gap->max_error = error > gap->max_error ? error : gap->max_error;
            gap->peak = size > gap->peak ? size : gap->peak;
            squares[0] += error * error;
            squares[1] += size * size;
            if (error > 0) {
                factors[0] = y[i] / x[i] < factors[0] ? y[i] / x[i] : factors[0];
                factors[1] = y[i] / x[i] > factors[1] ? y[i] / x[i] : factors[1];
            }
        }
    }
    gap->relative_l2 = squares[0] > 0 ? sqrt(squares[0] / squares[1]) : 0;
    gap->is_one_factor = factors[1] - factors[0] <= allowed.relative;
    lw_weight_read(&a, 0, 1, &gap->first[0]);
    lw_weight_read(&b, 0, 1, &gap->first[1]);
}

static tolerance usual_tolerance(const lw_weight *a, const lw_weight *b,
                                 const lw_weight_limits *limits) {
    if (is_whole(a) && is_whole(b)) {
        return (tolerance){0};
    }
    bool is_computed = a->is_computed || b->is_computed || (a->codes == NULL) != (b->codes == NULL);
    double relative = limits->relative + (is_computed ? limits->folding : 0);
    double absolute = limits->absolute + (is_computed ? limits->underflow : 0);
    return (tolerance){absolute + limits->folding * (a->largest_term + b->largest_term), relative};
}

lw_gap lw_measure_gap(const lw_weight *a, const lw_weight *b, const lw_weight_limits *limits) {
    lw_gap gap = {.count = lw_array_count(&a->array)};
    bool has_same_bytes =
        gap.count == 0 || (lie_alike(a, b) && a->array.dtype == b->array.dtype &&
                           lw_quantisation_equal(a->codes, b->codes) &&
                           memcmp(a->array.data, b->array.data, lw_array_bytes(&a->array)) == 0);
    if (!has_same_bytes) {
        measure_elements(*a, *b, usual_tolerance(a, b, limits), &gap);
    }
    return gap;
}

/* Whether a type holds nearly all of the elements that are looked at. `distinct` gets how often
 * they change. */
static bool holds_most(lw_dtype type, const lw_array *array, size_t proof, size_t *distinct) {
    size_t count = lw_array_count(array);
    size_t misses = 0;
    double previous = 0;
    *distinct = 0;
    for (size_t i = 0; i < count; i += count / SURVEYED_ELEMENTS + 1) {
        double value = lw_array_get(array, i);
        misses += lw_distance(value, lw_dtype_round(type, value)) > 0;
        *distinct += value != previous;
        previous = value;
        if (misses > 1 + *distinct / proof) {
            return false;
        }
    }
    return misses <= *distinct / (2 * proof);
}

/* The 16-bit type that a weight has been through, or float32. */
static lw_dtype narrow_type_of(const lw_weight *weight, size_t proof, bool *is_proven) {
    static const lw_dtype types[] = {LW_BFLOAT16, LW_FLOAT16};
    *is_proven = weight->stored_as == LW_BFLOAT16 || weight->stored_as == LW_FLOAT16;
    if (*is_proven) {
        return weight->stored_as;
    }
    for (size_t i = 0; i < LW_COUNT(types) && lw_dtype_is_float(weight->array.dtype); i++) {
        size_t distinct = 0;
        if (weight->step == 0 && holds_most(types[i], &weight->array, proof, &distinct)) {
            *is_proven = distinct >= proof;
            return types[i];
        }
    }
    return LW_FLOAT32;
}

/* Widens the tolerance if one side has been through a narrower type than the other. */
static void allow_for_narrowing(const lw_weight *const weights[2], const lw_weight_limits *limits,
                                tolerance *allowed, lw_gap *gap) {
    bool proofs[2];
    lw_dtype types[] = {narrow_type_of(weights[0], limits->proof, &proofs[0]),
                        narrow_type_of(weights[1], limits->proof, &proofs[1])};
    bool is_computed = weights[0]->is_computed || weights[1]->is_computed;
    int side = types[1] != LW_FLOAT32 && (types[0] == LW_FLOAT32 || proofs[1]);
    if (types[side] == LW_FLOAT32 || (types[0] == types[1] && !is_computed)) {
        return;
    }
    /* Folding multiplies up to four rounded numbers, and rounds again. */
    double error = lw_dtype_describe(types[side])->epsilon * (is_computed ? 3 : 1);
    allowed->relative += error;
    allowed->absolute +=
        limits->vanishing + error * (weights[0]->largest_term + weights[1]->largest_term);
    gap->rounding = LW_WEIGHT_NARROWED;
    gap->rounded_side = side;
    gap->narrow_type = types[side];
    /* Rounding moves most numbers, each by another factor. Otherwise both sides may have been
     * narrow all along, and one of them changed. */
    bool looks_rounded = gap->differing >= gap->count / limits->proof && !gap->is_one_factor;
    gap->is_proven = weights[side]->stored_as == types[side] || (proofs[side] && looks_rounded);
}

static double beyond_multiple(double value, double step) {
    return fabs(value - step * nearbyint(value / step));
}

/* The greatest common divisor of the differences between the values, by Euclid's method. It is 0 if
 * they are all equal, and NaN if they lie on no grid. */
static double find_step(const double *values, size_t count, const lw_weight_limits *limits) {
    double range = 0;
    for (size_t i = 0; i < count; i++) {
        range = fmax(range, fabs(values[i] - values[0]));
    }
    double step = isfinite(range) ? range : NAN;
    for (size_t i = 0; step > 0 && i < count; i++) {
        double rest = beyond_multiple(values[i] - values[0], step);
        while (rest > range * limits->off_grid) {
            if (rest < range * limits->finest_grid) {
                return NAN;
            }
            double next = beyond_multiple(step, rest);
            step = rest;
            rest = next;
        }
        step = range / nearbyint(range / step);
    }
    return step;
}

/* One weight, a row at a time. */
typedef struct reader {
    const lw_weight *weight;
    bool has_grid;
    double *values;
    double *steps; /* Of each value's grid. */
} reader;

typedef struct row_comparison {
    const lw_weight_limits *limits;
    reader sides[2];
    size_t width;
    double floor; /* The share of its row's largest element by which each may be off. */
    tolerance allowed;
    bool is_only_narrowed; /* That explains most elements. */
    lw_gap *gap;
} row_comparison;

/* Whether most rows begin with numbers that lie on a grid. */
static bool shows_grid(const row_comparison *self, const reader *side) {
    size_t length = self->width < SHORTEST_BLOCK ? self->width : SHORTEST_BLOCK;
    size_t stride = self->gap->rows / SURVEYED_ROWS + 1;
    int votes = 0;
    for (size_t row = 0; row < self->gap->rows; row += stride) {
        double values[SHORTEST_BLOCK];
        lw_weight_read(side->weight, row * self->width, length, values);
        double step = find_step(values, length, self->limits);
        votes += (step > 0) - (isnan(step) != 0);
    }
    return votes > 0;
}

/* The rows of a transposed convolution are its input channels, so each has all the factors. */
static void find_steps_across(const row_comparison *self, const reader *side) {
    const lw_weight *weight = side->weight;
    size_t taps = self->width / (size_t)lw_weight_shape(weight).dims[1];
    for (size_t i = 0; i < self->width; i++) {
        side->steps[i] = fmin(weight->step * fabs(weight->factors[i / taps]), self->gap->peak);
    }
}

/* A row has one grid, or one for each block. Few distinct numbers suggest too coarse a grid, so the
 * file's largest step bounds it. */
static void find_steps(const row_comparison *self, const reader *side, size_t row) {
    const lw_weight *weight = side->weight;
    const lw_weight_limits *limits = self->limits;
    bool is_scaled = weight->factors != NULL && weight->factor_axis == 0 && self->gap->rows > 1;
    double stated = weight->step * (is_scaled ? fabs(weight->factors[row]) : 1);
    /* Quantisers state a step of 1 for a weight of zeros, so one that leaves only zeros is doubted.
     */
    stated = stated < 2 * self->gap->peak ? stated : self->gap->peak;
    double most = stated > 0 ? stated : self->gap->peak * limits->coarsest_grid;
    bool has_one_step = weight->codes != NULL && weight->codes->scales.count == 1 && stated > 0;
    double step = has_one_step ? stated : find_step(side->values, self->width, limits);
    size_t length = isnan(step) ? SHORTEST_BLOCK : self->width;
    for (size_t start = 0; start < self->width; start += length) {
        size_t count = self->width - start < length ? self->width - start : length;
        double own = isnan(step) ? find_step(side->values + start, count, limits) : step;
        double usual = stated > 0 ? stated : 2 * self->gap->peak * limits->finest_grid;
        for (size_t i = start; i < start + count; i++) {
            side->steps[i] = own > 0 ? fmin(own, most) : usual;
        }
    }
}

/* A quantiser may cut off a little of a row's largest weights, to give the others finer steps. */
static bool is_clipped(const row_comparison *self, size_t i, const double ends[2]) {
    const reader *coded = &self->sides[self->gap->rounded_side];
    double kept = coded->values[i];
    double meant = self->sides[!self->gap->rounded_side].values[i];
    return coded->has_grid && self->gap->count > 1 && kept == ends[kept > 0] && meant / kept > 1 &&
           meant / kept <= 1 + self->limits->clipping;
}

/* The elements of the row at hand that differ once a has a factor. Raises `steps_off` to the
 * furthest that any of them is off. */
static size_t count_differing(const row_comparison *self, double factor, double *steps_off) {
    const reader *a = &self->sides[0];
    const reader *b = &self->sides[1];
    double ends[2] = {INFINITY, -INFINITY};
    for (size_t i = 0; i < self->width; i++) {
        double value = self->sides[self->gap->rounded_side].values[i];
        ends[0] = value < ends[0] ? value : ends[0];
        ends[1] = value > ends[1] ? value : ends[1];
    }
    double peak = fmax(fabs(ends[0]), fabs(ends[1]));
    double floor = self->allowed.absolute + (isfinite(peak) ? self->floor * peak : 0);
    size_t differing = 0;
    for (size_t i = 0; i < self->width; i++) {
        /* On one grid, two roundings of a number are the same. */
        bool share_grid = lw_number_equal(a->steps[i], b->steps[i]);
        double step = a->steps[i] * fabs(factor) + b->steps[i];
        tolerance allowed = {floor + (share_grid ? 0 : step / 2), self->allowed.relative};
        if (is_beyond(a->values[i] * factor, b->values[i], allowed) && !is_clipped(self, i, ends)) {
            differing++;
            *steps_off = fmax(*steps_off, lw_distance(a->values[i] * factor, b->values[i]) / step);
        }
    }
    return differing;
}

static void note_coarseness(const row_comparison *self) {
    const reader *coded = &self->sides[self->gap->rounded_side];
    const reader *real = &self->sides[!self->gap->rounded_side];
    double peak = 0;
    for (size_t i = 0; i < self->width; i++) {
        peak = fabs(real->values[i]) > peak ? fabs(real->values[i]) : peak;
    }
    self->gap->has_one_step =
        coded->weight->codes != NULL && coded->weight->codes->scales.count == 1;
    self->gap->coarse_rows +=
        peak > self->limits->vanishing && coded->steps[0] > peak * self->limits->coarsest_grid;
}

static double compare_row(const row_comparison *self, size_t row) {
    lw_gap *gap = self->gap;
    for (const reader *side = self->sides; side < self->sides + 2; side++) {
        lw_weight_read(side->weight, row * self->width, self->width, side->values);
        const lw_weight *weight = side->weight;
        if (weight->step > 0 && weight->factors != NULL && weight->factor_axis == 1 &&
            self->gap->rows == (size_t)lw_weight_shape(weight).dims[0]) {
            find_steps_across(self, side);
        } else if (side->has_grid) {
            find_steps(self, side, row);
        }
    }
    note_coarseness(self);
    double products = 0;
    double squares = 0;
    for (size_t i = 0; i < self->width; i++) {
        products += self->sides[0].values[i] * self->sides[1].values[i];
        squares += self->sides[0].values[i] * self->sides[0].values[i];
    }
    double factor = squares > 0 ? products / squares : NAN;
    double steps_off[2] = {0}; /* As they are, and with that factor. */
    size_t differing = count_differing(self, 1, &steps_off[0]);
    bool has_factor = differing > 0 && gap->rows > 1 && isfinite(factor) && factor != 0;
    size_t left = has_factor ? count_differing(self, factor, &steps_off[1]) : differing;
    gap->differing += differing;
    gap->steps_off = fmax(gap->steps_off, steps_off[0]);
    gap->fitted_steps_off = fmax(gap->fitted_steps_off, steps_off[has_factor]);
    gap->unmoved_rows += factor == 1;
    gap->least_drift = fmin(gap->least_drift, fabs(factor - 1));
    if (has_factor && left <= (gap->rounding == LW_WEIGHT_QUANTISED ? differing / 2 : 0)) {
        gap->rescaled_rows++;
        gap->most_drift = fmax(gap->most_drift, fabs(factor - 1));
    } else if (differing > 0) {
        gap->is_only_rescaled = false;
    }
    return factor;
}

lw_gap lw_guess_rounding(const lw_weight *weight, const lw_weight_limits *limits) {
    lw_shape shape = lw_weight_shape(weight);
    lw_gap gap = {.rows =
                      shape.rank > 1 && lw_weight_is_readable(weight) ? (size_t)shape.dims[0] : 0};
    if (gap.rows == 0) {
        return gap;
    }
    row_comparison self = {
        .limits = limits, .width = lw_array_count(&weight->array) / gap.rows, .gap = &gap};
    gap.narrow_type = narrow_type_of(weight, limits->proof, &gap.is_proven);
    gap.rounding = gap.is_proven ? LW_WEIGHT_NARROWED : LW_WEIGHT_NOT_ROUNDED;
    if (lw_dtype_is_integer(weight->array.dtype) || weight->step > 0 ||
        (self.width >= limits->proof && shows_grid(&self, &(reader){.weight = weight}))) {
        gap.rounding = LW_WEIGHT_QUANTISED;
        gap.is_proven = true;
    }
    return gap;
}

static void allow_for_grids(row_comparison *self) {
    lw_gap *gap = self->gap;
    bool is_long = self->width >= self->limits->proof;
    for (int side = 0; side < 2; side++) {
        reader *own = &self->sides[side];
        bool is_stated = own->weight->step > 0;
        own->has_grid = is_stated || (!self->is_only_narrowed && (is_long || gap->rows > 1) &&
                                      shows_grid(self, own));
        if (own->has_grid &&
            (is_stated || is_long || gap->rounding == LW_WEIGHT_NOT_ROUNDED || !gap->is_proven)) {
            gap->rounding = LW_WEIGHT_QUANTISED;
            gap->rounded_side = side;
            gap->is_proven = is_stated || is_long;
        } else {
            own->has_grid = false;
        }
    }
    if (gap->rounding == LW_WEIGHT_QUANTISED) {
        self->allowed.absolute += self->limits->vanishing;
        self->allowed.relative += self->limits->off_grid;
    }
}

lw_status lw_allow_for_rounding(const lw_weight *a, const lw_weight *b,
                                const lw_weight_limits *limits, size_t rows, double *factors,
                                lw_gap *gap) {
    if (is_whole(a) && is_whole(b)) {
        return LW_OK;
    }
    row_comparison self = {
        .limits = limits,
        .sides = {{.weight = a}, {.weight = b}},
        .width = gap->count / rows,
        .floor = rows > 1 ? limits->folding : 0,
        .allowed = usual_tolerance(a, b, limits),
        .gap = gap,
    };
    allow_for_narrowing((const lw_weight *[]){a, b}, limits, &self.allowed, gap);
    if (gap->rounding == LW_WEIGHT_NARROWED) {
        measure_elements(*a, *b, self.allowed, gap);
    }
    if (gap->differing == 0) {
        return LW_OK;
    }
    self.is_only_narrowed =
        gap->rounding == LW_WEIGHT_NARROWED && gap->is_proven && 2 * gap->differing < gap->count;
    gap->rows = rows;
    allow_for_grids(&self);
    if (rows == 1 && gap->rounding != LW_WEIGHT_QUANTISED) {
        gap->steps_off = gap->fitted_steps_off = INFINITY;
        return LW_OK;
    }
    double *room = calloc(4 * self.width, sizeof *room);
    if (room == NULL) {
        return LW_ERROR_MEMORY;
    }
    for (size_t side = 0; side < 2; side++) {
        self.sides[side].values = room + 2 * side * self.width;
        self.sides[side].steps = self.sides[side].values + self.width;
    }
    size_t plainly_differing = gap->differing;
    gap->differing = 0;
    gap->is_only_rescaled = true;
    gap->least_drift = INFINITY;
    for (size_t row = 0; row < rows; row++) {
        factors[row] = compare_row(&self, row);
    }
    gap->is_only_rescaled &= gap->rescaled_rows > 0;
    /* A grid that the file does not state is proven only by explaining most of the gap. */
    gap->is_proven &= gap->rounding != LW_WEIGHT_QUANTISED || a->step + b->step > 0 ||
                      (double)gap->differing < (1 - limits->in_part) * (double)plainly_differing;
    free(room);
    return LW_OK;
}

/* Summing errors slice by slice, and finding the part that has lost most. */
#include "diff/loss/parts.h"

#include "base/arrays.h"
#include "ops/support/view.h"
#include "replay/limits.h"

#include <math.h>
#include <stdlib.h>

typedef struct sums {
    size_t count;
    double energy;
    double error_energy;
    double max_error;
    double peak;
    bool has_negatives;
} sums;

/* The sums of each slice along one axis. */
typedef struct profile {
    lw_tensor_part blank; /* With the axis, and its size without masked slices. */
    size_t size;
    sums *slices;
    double whole_error;
    double *room; /* For a number of each slice. */
} profile;

void lw_cuts_free(lw_cuts *cuts) {
    lw_list_free(&cuts->joined_sizes);
    lw_list_free(&cuts->is_masked);
}

double lw_severity(const lw_tensor_part *part) {
    bool is_one_of_many = part->kind == LW_PART_ONE_SLICE || part->kind == LW_PART_JOINED;
    return part->error / (is_one_of_many ? lw_destroyed_error : lw_drowned_error);
}

static void add_sums(sums *self, const sums *more) {
    self->count += more->count;
    self->energy += more->energy;
    self->error_energy += more->error_energy;
    self->max_error = more->max_error > self->max_error ? more->max_error : self->max_error;
    self->peak = more->peak > self->peak ? more->peak : self->peak;
    self->has_negatives |= more->has_negatives;
}

static void add_element(sums *self, double expected, double actual) {
    if (isfinite(expected)) {
        double error = isnan(actual) ? INFINITY : fabs(actual - expected);
        add_sums(self, &(sums){1, expected * expected, error * error, error, fabs(expected),
                               expected < 0});
    }
}

static double relative_error(const sums *self) {
    if (self->energy == 0) {
        return self->error_energy > 0;
    }
    return sqrt(self->error_energy / self->energy);
}

/* Scores that are all near 0 have large relative errors, which decide nothing. */
static double error_of_part(const sums *self) {
    bool may_be_scores = !self->has_negatives && self->peak <= 1;
    double faint = may_be_scores ? lw_faint_score : lw_negligible_error;
    return self->max_error > faint ? relative_error(self) : 0;
}

static void free_profile(profile *self) {
    free(self->slices);
    free(self->room);
}

/* An axis of -1 gives one slice, which is the whole. Free the profile even if this fails. */
static lw_status take_profile(const lw_array *expected, const lw_array *actual, const lw_cuts *cuts,
                              int axis, profile *self, lw_error *error) {
    size_t count = lw_array_count(expected);
    size_t stride = 1;
    for (int later = axis + 1; later < expected->shape.rank; later++) {
        stride *= (size_t)expected->shape.dims[later];
    }
    *self = (profile){.blank = {.axis = axis, .slices = axis >= 0 ? cuts->slices[axis] : 0},
                      .size = axis >= 0 ? (size_t)expected->shape.dims[axis] : 1};
    self->slices = calloc(self->size + 1, sizeof *self->slices);
    self->room = calloc(self->size + 1, sizeof *self->room);
    if (self->slices == NULL || self->room == NULL) {
        return LW_NO_MEMORY(error);
    }
    size_t slice = 0;
    size_t within = 0;
    for (size_t start = 0; start < count; start += LW_BLOCK) {
        double wanted[LW_BLOCK];
        double given[LW_BLOCK];
        size_t length = lw_smaller(count - start, LW_BLOCK);
        lw_array_read(expected, start, length, wanted);
        lw_array_read(actual, start, length, given);
        for (size_t i = 0; i < length; i++) {
            if (!lw_is_masked(cuts, start + i, count)) {
                add_element(&self->slices[slice], wanted[i], given[i]);
            }
            if (++within == stride) {
                within = 0;
                slice = slice + 1 < self->size ? slice + 1 : 0;
            }
        }
    }
    sums all = {0};
    for (size_t i = 0; i < self->size; i++) {
        self->blank.axis_size += self->slices[i].count > 0;
        add_sums(&all, &self->slices[i]);
    }
    self->whole_error = relative_error(&all);
    return LW_OK;
}

static double peak_of(const sums *self) {
    return self->peak;
}

/* The lower median of a figure, over the slices that are not masked. */
static double median_of(const profile *self, double (*figure)(const sums *)) {
    size_t count = 0;
    for (size_t i = 0; i < self->size; i++) {
        if (self->slices[i].count > 0) {
            self->room[count++] = figure(&self->slices[i]);
        }
    }
    lw_sort_reals(self->room, count);
    return count > 0 ? self->room[(count - 1) / 2] : 0;
}

static void keep_severer(lw_tensor_part *worst, lw_tensor_part part) {
    if (lw_severity(&part) > lw_severity(worst)) {
        *worst = part;
    }
}

static lw_tensor_part part_between(const profile *self, lw_part_kind kind, size_t first,
                                   size_t count) {
    sums all = {0};
    for (size_t i = first; i < first + count && i < self->size; i++) {
        add_sums(&all, &self->slices[i]);
    }
    size_t least = kind == LW_PART_JOINED ? LW_LEAST_PART : LW_MANY_ELEMENTS;
    lw_tensor_part part = self->blank;
    part.kind = kind;
    part.first = first;
    part.count = count;
    part.error = all.count >= least ? error_of_part(&all) : 0;
    part.peak = all.peak;
    return part;
}

static lw_tensor_part most_slices(const profile *self) {
    lw_tensor_part part = self->blank;
    size_t elements = 0;
    for (size_t i = 0; i < self->size; i++) {
        part.count += error_of_part(&self->slices[i]) > lw_drowned_error;
        elements += self->slices[i].count;
    }
    part.kind = LW_PART_MOST_SLICES;
    part.error = elements >= LW_LEAST_PART * part.axis_size ? median_of(self, error_of_part) : 0;
    part.peak = median_of(self, peak_of);
    return part;
}

/* A part of a concatenation says more than its slices do, so it stands if it is destroyed. */
static void find_worst_along(const profile *self, const lw_cuts *cuts, lw_tensor_part *of_slices,
                             lw_tensor_part *of_joined) {
    const size_t *sizes = cuts->joined_sizes.items;
    size_t part_count = self->blank.axis == cuts->joined_axis ? cuts->joined_sizes.count : 0;
    for (size_t i = 0, first = 0; i < part_count; first += sizes[i++]) {
        keep_severer(of_joined, part_between(self, LW_PART_JOINED, first, sizes[i]));
    }
    if (!cuts->is_cut[self->blank.axis]) {
        return;
    }
    lw_tensor_part most = most_slices(self);
    if (most.error > lw_slice_scatter * self->whole_error) {
        keep_severer(of_slices, most);
    }
    for (size_t i = 0; !cuts->spares_single_slices && lw_severity(of_slices) <= 1 && i < self->size;
         i++) {
        keep_severer(of_slices, part_between(self, LW_PART_ONE_SLICE, i, 1));
    }
}

lw_status lw_measure_parts(const lw_array *expected, const lw_array *actual, const lw_cuts *cuts,
                           lw_tensor_part *whole, lw_tensor_part *worst, lw_error *error) {
    profile along;
    lw_status status = take_profile(expected, actual, cuts, -1, &along, error);
    *whole = (lw_tensor_part){.kind = LW_PART_WHOLE};
    if (status == LW_OK) {
        whole->error = along.whole_error;
        whole->peak = along.slices->peak;
    }
    free_profile(&along);
    *worst = *whole;
    lw_tensor_part of_joined = {0};
    for (int axis = 0; status == LW_OK && axis < expected->shape.rank; axis++) {
        bool is_joined = axis == cuts->joined_axis && cuts->joined_sizes.count > 1;
        if (expected->shape.dims[axis] > 1 && (cuts->is_cut[axis] || is_joined)) {
            status = take_profile(expected, actual, cuts, axis, &along, error);
            if (status == LW_OK) {
                find_worst_along(&along, cuts, worst, &of_joined);
            }
            free_profile(&along);
        }
    }
    if (lw_severity(whole) > 1) {
        *worst = *whole;
    } else if (lw_severity(&of_joined) > fmin(1, lw_severity(worst))) {
        *worst = of_joined;
    }
    return status;
}

lw_status lw_find_outlier(const lw_array *array, const lw_cuts *cuts, lw_tensor_part *outlier,
                          double *typical_peak, lw_error *error) {
    /* A masked token sets the scale as much as any other. */
    lw_cuts unmasked = *cuts;
    unmasked.is_masked = (lw_list){0};
    *outlier = (lw_tensor_part){.kind = LW_PART_WHOLE};
    double ratio = lw_outlier_ratio;
    lw_status status = LW_OK;
    for (int axis = 0; status == LW_OK && axis < array->shape.rank; axis++) {
        if (!cuts->is_cut[axis]) {
            continue;
        }
        profile along;
        status = take_profile(array, array, &unmasked, axis, &along, error);
        double typical = status == LW_OK ? median_of(&along, peak_of) : 0;
        for (size_t i = 0; typical > 0 && i < along.size; i++) {
            if (along.slices[i].peak > ratio * typical) {
                ratio = along.slices[i].peak / typical;
                *outlier = part_between(&along, LW_PART_ONE_SLICE, i, 1);
                *typical_peak = typical;
            }
        }
        free_profile(&along);
    }
    return status;
}

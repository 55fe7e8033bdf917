/* Histograms and the map of error, in one pass over the elements. */
#include "report/html/summary.h"

#include "trace/chunks.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    BINS = 40,
    ROWS = 32, /* Of the map, at most. */
    COLUMNS = 40,
    BLOCK = 2048, /* Elements that are converted at once. */
};

/* The greatest error in each cell, for every axis against the last long one. */
typedef struct error_map {
    lw_shape shape;
    int last;
    size_t index[LW_MAX_RANK]; /* Of the next element. */
    double line[COLUMNS];      /* So far along the last axis. */
    double cells[LW_MAX_RANK][ROWS][COLUMNS];
} error_map;

typedef struct scanner {
    const lw_specimen *specimens;
    double lowest;
    double highest;
    int64_t bins[2][BINS];
    error_map map;
    double values[2][BLOCK];
    void *buffers[2];
    lw_error *error;
} scanner;

json_t *lw_specimen_statistics(const lw_specimen *specimen) {
    const lw_recorded_value *value = specimen->value;
    if (value == NULL) {
        return json_null();
    }
    const lw_json_member members[] = {
        {"dtype", json_string(lw_dtype_name(value->dtype))},
        {"shape", lw_json_ints(value->shape.dims, (size_t)value->shape.rank)},
        {"min", lw_json_number(lw_decoded(specimen, value->statistics.min))},
        {"mean", lw_json_number(lw_decoded(specimen, value->statistics.mean))},
        {"max", lw_json_number(lw_decoded(specimen, value->statistics.max))},
        {"nan", lw_json_count(value->statistics.nan_count)},
        {"infinite", lw_json_count(value->statistics.infinity_count)},
        {"decoded", json_boolean(specimen->scale != 0)},
    };
    return lw_json_object(members, LW_COUNT(members));
}

static bool has_elements(const lw_specimen *specimen) {
    return specimen->value != NULL &&
           (specimen->value->has_elements || specimen->whole.data != NULL);
}

static size_t cell_count(int64_t size, size_t most) {
    return (size_t)size < most ? (size_t)size : most;
}

static void end_line(error_map *map) {
    size_t columns = cell_count(map->shape.dims[map->last], COLUMNS);
    for (int axis = 0; axis <= map->last; axis++) {
        size_t size = (size_t)map->shape.dims[axis];
        size_t row =
            axis < map->last ? map->index[axis] * cell_count((int64_t)size, ROWS) / size : 0;
        for (size_t i = 0; i < columns; i++) {
            double *cell = &map->cells[axis][row][i];
            *cell = map->line[i] > *cell ? map->line[i] : *cell;
        }
    }
    memset(map->line, 0, columns * sizeof(double));
    for (int axis = map->last; axis >= 0 && ++map->index[axis] >= (size_t)map->shape.dims[axis];
         axis--) {
        map->index[axis] = 0;
    }
}

static double distance(double a, double b) {
    double apart = fabs(a - b);
    if (!isnan(apart)) {
        return apart;
    }
    return a == b || (isnan(a) && isnan(b)) ? 0 : INFINITY;
}

static void map_block(error_map *map, const double *a, const double *b, size_t count) {
    size_t size = (size_t)map->shape.dims[map->last];
    size_t columns = cell_count((int64_t)size, COLUMNS);
    size_t *index = &map->index[map->last];
    for (size_t i = 0; i < count;) {
        size_t column = *index * columns / size;
        size_t column_end = ((column + 1) * size + columns - 1) / columns;
        double worst = map->line[column];
        for (; i < count && *index < column_end; i++, ++*index) {
            double apart = distance(a[i], b[i]);
            worst = apart > worst ? apart : worst;
        }
        map->line[column] = worst;
        if (*index == size) {
            end_line(map);
        }
    }
}

/* Halves keep the span finite. */
static void count_block(scanner *self, size_t side, size_t count) {
    double span = self->highest / 2 - self->lowest / 2;
    double scale = span > 1e-300 ? BINS / span : 0;
    for (size_t i = 0; i < count; i++) {
        double value = self->values[side][i] =
            lw_decoded(&self->specimens[side], self->values[side][i]);
        double bin = (value / 2 - self->lowest / 2) * scale;
        if (isfinite(bin)) {
            self->bins[side][bin < 1 ? 0 : bin < BINS ? (size_t)bin : BINS - 1]++;
        }
    }
}

/* Reads the sides from `first` to `last`, which have equally many elements, in step. */
static lw_status scan(scanner *self, size_t first, size_t last) {
    size_t total = (size_t)lw_shape_count(&self->specimens[first].value->shape);
    lw_array chunks[2] = {0};
    for (size_t start = 0; start < total; start += BLOCK) {
        size_t count = total - start < BLOCK ? total - start : BLOCK;
        for (size_t side = first; side <= last; side++) {
            const lw_specimen *own = &self->specimens[side];
            if (own->whole.data != NULL) {
                lw_array_read(&own->whole, start, count, self->values[side]);
            } else {
                if (start % LW_CHUNK_ELEMENTS == 0) {
                    LW_TRY(lw_chunk_read(own->run->trace, own->value, start / LW_CHUNK_ELEMENTS,
                                         self->buffers[side], &chunks[side], self->error));
                }
                lw_array_read(&chunks[side], start % LW_CHUNK_ELEMENTS, count, self->values[side]);
            }
            count_block(self, side, count);
        }
        if (first != last) {
            map_block(&self->map, self->values[0], self->values[1], count);
        }
    }
    return LW_OK;
}

static void start_map(error_map *map, const lw_shape *shape) {
    map->shape = shape->rank > 0 ? *shape : LW_SHAPE(1);
    map->last = map->shape.rank - 1;
    while (map->last > 0 && map->shape.dims[map->last] == 1) {
        map->last--;
    }
}

/* The greatest error at each place along an axis; returns the number of places. */
static size_t profile_of(const error_map *map, int axis, double *profile) {
    size_t count = cell_count(map->shape.dims[axis], axis < map->last ? ROWS : COLUMNS);
    for (size_t i = 0; i < count; i++) {
        profile[i] = axis < map->last ? 0 : map->cells[axis][0][i];
        for (size_t column = 0; axis < map->last && column < COLUMNS; column++) {
            profile[i] = fmax(profile[i], map->cells[axis][i][column]);
        }
    }
    return count;
}

/* A letter for each cell: "0" for no error, on to "z" for the peak, and "!" beyond all bounds. */
static json_t *letters_json(const double *errors, size_t count, double peak) {
    static const char levels[] = "0123456789abcdefghijklmnopqrstuvwxyz";
    char letters[COLUMNS];
    for (size_t i = 0; i < count; i++) {
        double level = errors[i] > 0 && isfinite(errors[i])
                           ? fmax(1, ceil(errors[i] / peak * (double)(sizeof levels - 2)))
                           : 0;
        letters[i] = (char)(isinf(errors[i]) ? '!' : levels[(size_t)level]);
    }
    return json_stringn(letters, count);
}

static double peak_of(const error_map *map) {
    double peak = 0;
    for (int axis = 0; axis <= map->last; axis++) {
        for (size_t row = 0; row < ROWS; row++) {
            for (size_t column = 0; column < COLUMNS; column++) {
                double cell = map->cells[axis][row][column];
                peak = isfinite(cell) ? fmax(peak, cell) : peak;
            }
        }
    }
    return peak;
}

/* The rows are the last axis but one, unless the error is far more confined along another. */
static json_t *map_json(const error_map *map) {
    double peak = peak_of(map);
    json_t *profiles = json_array();
    int chosen = map->last;
    double least_spread = INFINITY;
    for (int axis = map->last; axis >= 0; axis--) {
        double profile[COLUMNS];
        size_t count = profile_of(map, axis, profile);
        double spread = 0;
        for (size_t i = 0; i < count; i++) {
            spread += (profile[i] > 0 ? fmin(1, profile[i] / peak) : 0) / (double)count;
        }
        if (axis < map->last && count > 1 && spread < least_spread / 2) {
            chosen = axis;
            least_spread = spread;
        }
        profiles = lw_json_push(profiles, letters_json(profile, count, peak));
    }
    json_t *rows = json_array();
    size_t columns = cell_count(map->shape.dims[map->last], COLUMNS);
    for (size_t row = 0; row < (chosen < map->last ? cell_count(map->shape.dims[chosen], ROWS) : 1);
         row++) {
        rows = lw_json_push(rows, letters_json(map->cells[chosen][row], columns, peak));
    }
    const lw_json_member members[] = {
        {"shape", lw_json_ints(map->shape.dims, (size_t)map->shape.rank)},
        {"rowAxis", json_integer(chosen)},
        {"columnAxis", json_integer(map->last)},
        {"peak", lw_json_number(peak)},
        {"rows", rows},
        {"profiles", profiles}, /* From the columns' axis down to the first. */
    };
    return lw_json_object(members, LW_COUNT(members));
}

static lw_status summarise(scanner *self, bool aligned, json_t **summary) {
    const lw_specimen *specimens = self->specimens;
    bool has[] = {has_elements(&specimens[0]), has_elements(&specimens[1])};
    self->lowest = self->highest = NAN;
    for (size_t side = 0; side < 2; side++) {
        if (has[side]) {
            const lw_statistics *known = &specimens[side].value->statistics;
            self->lowest = fmin(self->lowest, lw_decoded(&specimens[side], known->min));
            self->highest = fmax(self->highest, lw_decoded(&specimens[side], known->max));
        }
    }
    int64_t count = has[0] ? lw_shape_count(&specimens[0].value->shape) : 0;
    bool maps =
        aligned && has[1] && count > 0 && count == lw_shape_count(&specimens[1].value->shape);
    if (maps) {
        start_map(&self->map, &specimens[0].value->shape);
        LW_TRY(scan(self, 0, 1));
    }
    for (size_t side = 0; !maps && side < 2; side++) {
        LW_TRY(has[side] ? scan(self, side, side) : LW_OK);
    }
    json_t *bins = json_array();
    for (size_t side = 0; side < 2; side++) {
        bins = lw_json_push(bins, has[side] ? lw_json_ints(self->bins[side], BINS) : json_null());
    }
    const lw_json_member members[] = {
        {"lowest", lw_json_number(self->lowest)},
        {"highest", lw_json_number(self->highest)},
        {"bins", bins},
        {"map", maps ? map_json(&self->map) : json_null()},
    };
    *summary = lw_json_object(members, LW_COUNT(members));
    return *summary != NULL ? LW_OK : LW_NO_MEMORY(self->error);
}

lw_status lw_summarise(const lw_specimen specimens[2], bool aligned, json_t **summary,
                       lw_error *error) {
    *summary = NULL;
    scanner *self = calloc(1, sizeof *self);
    char *buffers = malloc((size_t)2 * LW_CHUNK_MAX_BYTES);
    lw_status status = LW_OK;
    if (self == NULL || buffers == NULL) {
        status = LW_NO_MEMORY(error);
    } else {
        self->specimens = specimens;
        self->buffers[0] = buffers;
        self->buffers[1] = buffers + LW_CHUNK_MAX_BYTES;
        self->error = error;
        status = summarise(self, aligned, summary);
    }
    free(buffers);
    free(self);
    return status;
}

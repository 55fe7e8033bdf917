/* Histograms and the map of error, in one pass over the elements. */
#include "jobs/page/summary.h"

#include "ops/support/view.h"
#include "trace/chunks.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    BLOCK = 2048, /* Elements that are converted at once. */
};

typedef struct scanner {
    const lw_specimen *specimens;
    lw_summary *summary;
    size_t index[LW_MAX_RANK];   /* Of the next element. */
    double line[LW_MAP_COLUMNS]; /* The greatest errors so far along the map's last axis. */
    double values[2][BLOCK];
    void *buffers[2];
    lw_error *error;
} scanner;

lw_page_value lw_specimen_describe(const lw_specimen *specimen) {
    const lw_recorded_value *value = specimen->value;
    if (value == NULL) {
        return (lw_page_value){.is_known = false};
    }
    lw_statistics statistics = value->statistics;
    statistics.min = lw_decoded(specimen, statistics.min);
    statistics.mean = lw_decoded(specimen, statistics.mean);
    statistics.max = lw_decoded(specimen, statistics.max);
    return (lw_page_value){
        .is_known = true,
        .is_decoded = specimen->scale != 0,
        .dtype = value->dtype,
        .shape = value->shape,
        .statistics = statistics,
    };
}

static bool has_elements(const lw_specimen *specimen) {
    return specimen->value != NULL &&
           (specimen->value->has_elements || specimen->whole.data != NULL);
}

static void end_line(scanner *self) {
    lw_error_map *map = &self->summary->map;
    size_t columns = lw_cell_count(map->shape.dims[map->last], LW_MAP_COLUMNS);
    for (int axis = 0; axis <= map->last; axis++) {
        size_t size = (size_t)map->shape.dims[axis];
        size_t row = axis < map->last
                         ? self->index[axis] * lw_cell_count((int64_t)size, LW_MAP_ROWS) / size
                         : 0;
        for (size_t i = 0; i < columns; i++) {
            double *cell = &map->cells[axis][row][i];
            *cell = self->line[i] > *cell ? self->line[i] : *cell;
        }
    }
    memset(self->line, 0, columns * sizeof(double));
    for (int axis = map->last; axis >= 0 && ++self->index[axis] >= (size_t)map->shape.dims[axis];
         axis--) {
        self->index[axis] = 0;
    }
}

static void map_block(scanner *self, const double *a, const double *b, size_t count) {
    const lw_error_map *map = &self->summary->map;
    size_t size = (size_t)map->shape.dims[map->last];
    size_t columns = lw_cell_count((int64_t)size, LW_MAP_COLUMNS);
    size_t *index = &self->index[map->last];
    for (size_t i = 0; i < count;) {
        size_t column = *index * columns / size;
        size_t column_end = ((column + 1) * size + columns - 1) / columns;
        double worst = self->line[column];
        for (; i < count && *index < column_end; i++, ++*index) {
            double apart = lw_distance(a[i], b[i]);
            worst = apart > worst ? apart : worst;
        }
        self->line[column] = worst;
        if (*index == size) {
            end_line(self);
        }
    }
}

/* Halves keep the span finite. */
static void count_block(scanner *self, size_t side, size_t count) {
    double span = self->summary->highest / 2 - self->summary->lowest / 2;
    double scale = span > 1e-300 ? LW_HISTOGRAM_BINS / span : 0;
    for (size_t i = 0; i < count; i++) {
        double value = self->values[side][i] =
            lw_decoded(&self->specimens[side], self->values[side][i]);
        double bin = (value / 2 - self->summary->lowest / 2) * scale;
        if (isfinite(bin)) {
            self->summary->bins[side][bin < 1                   ? 0
                                      : bin < LW_HISTOGRAM_BINS ? (size_t)bin
                                                                : LW_HISTOGRAM_BINS - 1]++;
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
            map_block(self, self->values[0], self->values[1], count);
        }
    }
    return LW_OK;
}

static void start_map(lw_error_map *map, const lw_shape *shape) {
    map->shape = shape->rank > 0 ? *shape : LW_SHAPE(1);
    map->last = map->shape.rank - 1;
    while (map->last > 0 && map->shape.dims[map->last] == 1) {
        map->last--;
    }
}

static lw_status summarise(scanner *self, bool aligned) {
    const lw_specimen *specimens = self->specimens;
    lw_summary *summary = self->summary;
    bool *has = summary->has_bins;
    summary->lowest = summary->highest = NAN;
    for (size_t side = 0; side < 2; side++) {
        has[side] = has_elements(&specimens[side]);
        if (has[side]) {
            lw_statistics known = lw_specimen_describe(&specimens[side]).statistics;
            summary->lowest = fmin(summary->lowest, known.min);
            summary->highest = fmax(summary->highest, known.max);
        }
    }
    int64_t count = has[0] ? lw_shape_count(&specimens[0].value->shape) : 0;
    summary->has_map =
        aligned && has[1] && count > 0 && count == lw_shape_count(&specimens[1].value->shape);
    if (summary->has_map) {
        start_map(&summary->map, &specimens[0].value->shape);
        return scan(self, 0, 1);
    }
    for (size_t side = 0; side < 2; side++) {
        LW_TRY(has[side] ? scan(self, side, side) : LW_OK);
    }
    return LW_OK;
}

lw_status lw_summarise(const lw_specimen specimens[2], bool aligned, lw_summary *summary,
                       lw_error *error) {
    memset(summary, 0, sizeof *summary);
    scanner *self = calloc(1, sizeof *self);
    char *buffers = malloc((size_t)2 * LW_CHUNK_MAX_BYTES);
    lw_status status = LW_OK;
    if (self == NULL || buffers == NULL) {
        status = LW_NO_MEMORY(error);
    } else {
        self->specimens = specimens;
        self->summary = summary;
        self->buffers[0] = buffers;
        self->buffers[1] = buffers + LW_CHUNK_MAX_BYTES;
        self->error = error;
        status = summarise(self, aligned);
    }
    free(buffers);
    free(self);
    return status;
}

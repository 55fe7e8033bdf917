/* The order of an unsorted top k, and the distance between two lists of detections. */
#include "ops/rounding/sets.h"

#include "base/arrays.h"
#include "ops/support/view.h"

#include <stdlib.h>

enum {
    SAMPLE,
    CLASS,
    SCORE,
    ROW = 7,
};

bool lw_is_unordered(const lw_layer *layer) {
    const lw_top_k_descriptor *top = layer != NULL ? lw_as_top_k(&layer->descriptor) : NULL;
    return top != NULL && !top->sorted && top->k != 1;
}

lw_status lw_settle_order(const lw_layer *layer, lw_array *result, lw_error *error) {
    if (!lw_is_unordered(layer) || result->data == NULL || lw_array_count(result) == 0) {
        return LW_OK;
    }
    int64_t axis = layer->descriptor.as.top_k.axis;
    axis = axis < 0 ? axis + result->shape.rank : axis;
    if (axis < 0 || axis >= result->shape.rank) {
        return LW_OK;
    }
    lw_around lines = lw_around_axes(&result->shape, axis, axis + 1);
    double *values = calloc(lines.size, sizeof *values);
    if (values == NULL) {
        return LW_NO_MEMORY(error);
    }
    for (size_t line = 0; line < lines.outer * lines.inner; line++) {
        lw_line_read(result, lw_around_line(lines, line), values);
        lw_sort_reals(values, lines.size);
        lw_line_write(result, lw_around_line(lines, line), values);
    }
    free(values);
    return LW_OK;
}

static size_t count_rows(const lw_array *list) {
    size_t count = 0;
    while (count < lw_array_count(list) / ROW && lw_array_get(list, count * ROW) != -1) {
        count++;
    }
    return count;
}

static double sum_of_roots(const lw_array *from, const lw_array *to) {
    size_t from_count = count_rows(from);
    size_t to_count = count_rows(to);
    double total = 0;
    for (size_t i = 0; i < from_count; i++) {
        double row[ROW];
        lw_array_read(from, i * ROW, ROW, row);
        double nearest = row[SCORE] * row[SCORE];
        for (size_t j = 0; j < to_count; j++) {
            double other[ROW];
            lw_array_read(to, j * ROW, ROW, other);
            double squares =
                row[SAMPLE] == other[SAMPLE] && row[CLASS] == other[CLASS] ? 0 : INFINITY;
            for (size_t column = SCORE; column < ROW; column++) {
                squares += (row[column] - other[column]) * (row[column] - other[column]);
            }
            nearest = squares < nearest ? squares : nearest;
        }
        total += pow(nearest, 0.25);
    }
    return total;
}

double lw_detections_distance(const lw_array *a, const lw_array *b) {
    return sum_of_roots(a, b) + sum_of_roots(b, a);
}

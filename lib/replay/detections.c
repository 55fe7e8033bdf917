/* The distance between two lists of detections. */
#include "replay/detections.h"

#include <math.h>

enum {
    SAMPLE,
    CLASS,
    SCORE,
    ROW = 7,
};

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

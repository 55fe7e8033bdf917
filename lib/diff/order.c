/* Sorting an array's lines. */
#include "diff/order.h"

#include <math.h>
#include <stdlib.h>

static int compare(const void *left, const void *right) {
    double a = *(const double *)left;
    double b = *(const double *)right;
    return isnan(a) || isnan(b) ? (isnan(a) != 0) - (isnan(b) != 0) : (a > b) - (a < b);
}

lw_status lw_sort_along(lw_array *array, int64_t axis, lw_error *error) {
    axis = axis < 0 ? axis + array->shape.rank : axis;
    size_t count = array->data != NULL ? lw_array_count(array) : 0;
    if (count == 0 || axis < 0 || axis >= array->shape.rank) {
        return LW_OK;
    }
    size_t length = (size_t)array->shape.dims[axis];
    size_t stride = 1;
    for (int64_t later = axis + 1; later < array->shape.rank; later++) {
        stride *= (size_t)array->shape.dims[later];
    }
    double *line = calloc(length, sizeof *line);
    if (line == NULL) {
        return LW_NO_MEMORY(error);
    }
    for (size_t number = 0; number < count / length; number++) {
        size_t start = number / stride * stride * length + number % stride;
        for (size_t i = 0; i < length; i++) {
            line[i] = lw_array_get(array, start + i * stride);
        }
        qsort(line, length, sizeof *line, compare);
        for (size_t i = 0; i < length; i++) {
            lw_array_set(array, start + i * stride, line[i]);
        }
    }
    free(line);
    return LW_OK;
}

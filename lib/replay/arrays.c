/* Sorting and converting arrays in place. */
#include "replay/arrays.h"

#include <math.h>
#include <stdlib.h>

static int compare_reals(const void *left, const void *right) {
    double a = *(const double *)left;
    double b = *(const double *)right;
    return isnan(a) || isnan(b) ? (isnan(a) != 0) - (isnan(b) != 0) : (a > b) - (a < b);
}

void lw_sort_reals(double *values, size_t count) {
    qsort(values, count, sizeof *values, compare_reals);
}

static int compare_ids(const void *left, const void *right) {
    size_t a = *(const size_t *)left;
    size_t b = *(const size_t *)right;
    return (a > b) - (a < b);
}

void lw_sort_ids(size_t *ids, size_t count) {
    if (count > 1) {
        qsort(ids, count, sizeof *ids, compare_ids);
    }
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
        lw_sort_reals(line, length);
        for (size_t i = 0; i < length; i++) {
            lw_array_set(array, start + i * stride, line[i]);
        }
    }
    free(line);
    return LW_OK;
}

lw_status lw_retype(lw_array *array, lw_dtype dtype, lw_error *error) {
    if (array->dtype == dtype) {
        return LW_OK;
    }
    lw_array source = *array;
    lw_status status = lw_array_convert(&source, dtype, array, error);
    lw_array_free(&source);
    return status;
}

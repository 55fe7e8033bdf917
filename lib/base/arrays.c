/* Sorting and converting arrays in place. */
#include "base/arrays.h"

#include "base/memory.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static int compare_reals(const void *left, const void *right) {
    double a = *(const double *)left;
    double b = *(const double *)right;
    return isnan(a) || isnan(b) ? (isnan(a) != 0) - (isnan(b) != 0) : (a > b) - (a < b);
}

void lw_sort_reals(double *values, size_t count) {
    if (count > 1) {
        qsort(values, count, sizeof *values, compare_reals);
    }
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

void lw_sort_unique_ids(lw_list *list) {
    size_t *ids = list->items;
    size_t count = 0;
    lw_sort_ids(ids, list->count);
    for (size_t i = 0; i < list->count; i++) {
        if (count == 0 || ids[count - 1] != ids[i]) {
            ids[count++] = ids[i];
        }
    }
    list->count = count;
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

lw_status lw_array_set_strings(lw_array *array, const char *const *strings, size_t count,
                               lw_error *error) {
    size_t elements = lw_array_count(array);
    size_t bytes = elements * sizeof *strings;
    for (size_t i = 0; i < count; i++) {
        bytes += strlen(strings[i]) + 1;
    }
    LW_TRY(lw_require_memory(bytes, "a tensor", error));
    char **pointers = malloc(bytes + 1);
    if (pointers == NULL) {
        return LW_NO_MEMORY(error);
    }
    char *next = (char *)(pointers + elements);
    for (size_t i = 0; i < count; i++) {
        for (size_t place = i; place < elements; place += count) {
            pointers[place] = next;
        }
        next = stpcpy(next, strings[i]) + 1;
    }
    array->data = (void *)pointers;
    return LW_OK;
}

bool lw_has_id(const lw_list *ids, size_t id) {
    return ids->count > 0 && bsearch(&id, ids->items, ids->count, sizeof id, compare_ids) != NULL;
}

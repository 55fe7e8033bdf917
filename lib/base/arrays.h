/* Sorting and converting arrays in place. */
#ifndef LW_BASE_ARRAYS_H
#define LW_BASE_ARRAYS_H

#include <layerwalk/array.h>
#include <layerwalk/list.h>

/* With NaN last. */
void lw_sort_reals(double *values, size_t count);
void lw_sort_ids(size_t *ids, size_t count);
/* Sorts a list of size_t, and drops its repeats. */
void lw_sort_unique_ids(lw_list *list);

/* Replaces an owned array by its elements in another type. It has no data if that fails. */
LW_MUST_USE lw_status lw_retype(lw_array *array, lw_dtype dtype, lw_error *error);

#endif

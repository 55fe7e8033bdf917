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

/* Gives an array of LW_STRING data of its own, which is a `const char *` for each element. The
 * `count` strings are repeated until it is full. */
LW_MUST_USE lw_status lw_array_set_strings(lw_array *array, const char *const *strings,
                                           size_t count, lw_error *error);
/* Whether a sorted list has it. */
bool lw_has_id(const lw_list *ids, size_t id);

#endif

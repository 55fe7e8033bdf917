/* Sorting and converting arrays in place. */
#ifndef LW_REPLAY_ARRAYS_H
#define LW_REPLAY_ARRAYS_H

#include <layerwalk/array.h>

/* With NaN last. */
void lw_sort_reals(double *values, size_t count);
void lw_sort_ids(size_t *ids, size_t count);

/* Replaces an owned array by its elements in another type. It has no data if that fails. */
LW_MUST_USE lw_status lw_retype(lw_array *array, lw_dtype dtype, lw_error *error);

#endif

/* Bringing results that may come in any order into one. */
#ifndef LW_DIFF_ORDER_H
#define LW_DIFF_ORDER_H

#include <layerwalk/array.h>

/* Sorts each line along the axis, with NaN last. A negative axis counts from the end. */
LW_MUST_USE lw_status lw_sort_along(lw_array *array, int64_t axis, lw_error *error);

#endif

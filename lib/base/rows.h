/* Arrays that share their start along one axis, as a decoder's cache does from step to step. Seen
 * from that axis, an array is a list of rows: one for each index of the axes before it. */
#ifndef LW_BASE_ROWS_H
#define LW_BASE_ROWS_H

#include <layerwalk/array.h>

/* The only axis on which `grown` is longer than `base`. -1 unless the two are otherwise of one type
 * and shape, and have elements of whole bytes. */
int lw_grown_axis(const lw_array *base, const lw_array *grown);

/* How many of the first indices along that axis hold the same bytes in both. */
int64_t lw_shared_length(const lw_array *base, const lw_array *grown, int axis);

/* Allocates `part`, and copies into it the indices from `begin` up to `end` along an axis. */
LW_MUST_USE lw_status lw_array_part(const lw_array *array, int axis, int64_t begin, int64_t end,
                                    lw_array *part, lw_error *error);

/* How many elements one index along the axis has in a row. */
size_t lw_axis_stride(const lw_shape *shape, int axis);

#endif

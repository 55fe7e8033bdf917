/* Windows that slide over one to three spatial axes, for convolution and pooling. */
#ifndef LW_OPS_SUPPORT_WINDOW_H
#define LW_OPS_SUPPORT_WINDOW_H

#include "ops/op.h"

enum {
    LW_MAX_SPATIAL = 3,
};

/* The fields of a descriptor that place its windows. */
typedef struct lw_window_fields {
    lw_ints size;
    lw_ints *strides;
    lw_ints *dilations;
    lw_ints *pads;
    lw_padding *padding;
    lw_rounding rounding;
    lw_layout layout;
    bool is_pool;
} lw_window_fields;

/* Checks the fields and the input's rank, and fills in the defaults. */
LW_MUST_USE lw_status lw_window_check(lw_call *call, const lw_window_fields *fields);
/* The distance that a window covers on a spatial axis. */
int64_t lw_window_extent(const lw_window_fields *fields, size_t axis);
/* Makes automatic padding explicit, given the total that each spatial axis needs. */
LW_MUST_USE lw_status lw_window_set_pads(lw_call *call, const lw_window_fields *fields,
                                         const int64_t *totals);
/* Checks the fields, makes the padding explicit if it can, and gives the first output the input's
 * shape with a cell for each window. */
LW_MUST_USE lw_status lw_window_infer(lw_call *call, const lw_window_fields *fields);

/* Consecutive windows of one row, for which one cell of the window (a tap) lies inside the plane.
 * Window `window + i` has that tap on element `cell + i * step` of the plane. */
typedef struct lw_span {
    size_t tap;
    size_t window;
    size_t cell;
    size_t count;
} lw_span;

/* Every pair of a window and a tap that is not in the padding, with each window's taps in order. */
typedef struct lw_spans {
    const lw_span *items;
    size_t count;
    size_t step;
    size_t taps; /* In a whole window. */
} lw_spans;

/* `plane` is the shape of what the windows slide over, and `windows` has a cell for each of them.
 * The fields must be checked, with explicit padding. */
LW_MUST_USE lw_status lw_window_spans(lw_call *call, const lw_window_fields *fields,
                                      const lw_shape *plane, const lw_shape *windows,
                                      lw_spans *spans);

#endif

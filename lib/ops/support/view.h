/* How kernels get at elements: evenly spaced runs of them, and strided views of whole arrays. */
#ifndef LW_OPS_SUPPORT_VIEW_H
#define LW_OPS_SUPPORT_VIEW_H

#include "ops/op.h"

#include <math.h>

enum {
    LW_BLOCK = 512, /* The most elements that a kernel holds on its stack in one buffer. */
};

static inline size_t lw_smaller(size_t a, size_t b) {
    return a < b ? a : b;
}

/* Unlike fmax() and fmin(), these give NaN if either side is NaN. */
static inline double lw_max(double a, double b) {
    return a > b || isnan(a) ? a : b;
}

static inline double lw_min(double a, double b) {
    return a < b || isnan(a) ? a : b;
}

/* 0 between equal numbers and between NaNs; otherwise infinite unless both are finite. */
static inline double lw_distance(double a, double b) {
    if (a == b || (isnan(a) && isnan(b))) {
        return 0;
    }
    return isfinite(a) && isfinite(b) ? fabs(a - b) : INFINITY;
}

/* Integers travel as int64_t, in which uint64 is a bit pattern. */
static inline bool lw_int_less(int64_t a, int64_t b, lw_dtype dtype) {
    return dtype == LW_UINT64 ? (uint64_t)a < (uint64_t)b : a < b;
}

/* `count` flat indices: `start`, `start + step` and so on. The step may be zero or negative. */
typedef struct lw_line {
    int64_t start;
    int64_t step;
    size_t count;
} lw_line;

static inline size_t lw_line_at(lw_line line, size_t index) {
    return (size_t)(line.start + (int64_t)index * line.step);
}

/* The places along an ascending line whose elements lie in a range. */
lw_range lw_line_within(lw_line line, lw_range range);

static inline bool lw_line_meets(lw_line line, lw_range range) {
    lw_range within = lw_line_within(line, range);
    return within.first < within.end;
}

void lw_line_read(const lw_array *array, lw_line line, double *values);
void lw_line_read_ints(const lw_array *array, lw_line line, int64_t *values);
void lw_line_write(lw_array *array, lw_line line, const double *values);
/* Copies a line of `source` to consecutive elements of `target`. */
void lw_line_copy(lw_array *target, size_t target_start, const lw_array *source, lw_line line);

void lw_array_fill(lw_array *array, double value);
/* The largest finite magnitude; 0 without an array. */
double lw_array_peak(const lw_array *array);

/* A shape as [outer, size, inner] around a range of its axes. */
typedef struct lw_around {
    size_t outer;
    size_t size;
    size_t inner;
} lw_around;

lw_around lw_around_axes(const lw_shape *shape, int64_t first_axis, int64_t end_axis);
/* Line `index`, of `outer * inner`, that runs along the range. */
lw_line lw_around_line(lw_around around, size_t index);
/* Around the spatial axes, so that line `sample * channels + channel` is one channel's plane. */
lw_around lw_around_planes(const lw_shape *shape, lw_layout layout);

/* Maps the indices of some shape to flat indices of an array. */
typedef struct lw_view {
    int64_t start;
    int64_t strides[LW_MAX_RANK];
} lw_view;

lw_view lw_view_dense(const lw_shape *shape);
/* An array of shape `from`, seen with the shape that it broadcasts to. */
lw_view lw_view_broadcast(const lw_shape *from, const lw_shape *to);
/* An array of shape `from`, seen with the `shape` in which its axis `order[i]` is axis i. */
lw_view lw_view_permuted(const lw_shape *from, const int64_t *order, lw_shape *shape);
/* The flat index that a view gives element `index` of `shape`; too slow for inner loops. */
int64_t lw_view_locate(const lw_view *view, const lw_shape *shape, size_t index);

/* Steps through a shape in order, by runs of at most LW_BLOCK elements that are a line in each of
 * several views: `for (lw_runs runs = lw_runs_open(...); lw_runs_next(&runs);)` */
typedef struct lw_runs {
    size_t start; /* The run's flat index in the shape. */
    size_t count;
    lw_shape shape;
    int64_t index[LW_MAX_RANK];
    size_t total;
    lw_view *views;
    size_t view_count;
} lw_runs;

/* The views are used up. */
lw_runs lw_runs_open(const lw_shape *shape, lw_view *views, size_t view_count);
/* Narrows runs that were just opened to those in a range. */
lw_runs lw_runs_within(lw_runs runs, lw_range range);
/* Over the call's focus in the first output, with a broadcast view of each input. */
LW_MUST_USE lw_status lw_runs_broadcast(lw_call *call, lw_runs *runs);
bool lw_runs_next(lw_runs *runs);
lw_line lw_runs_line(const lw_runs *runs, size_t view);
/* Into how many shares the work of writing an array is best cut. */
size_t lw_share_count(const lw_call *call, const lw_array *written);
/* A whole element-wise kernel: calls `compute` for each of lw_runs_broadcast()'s runs, from
 * several threads if the output is large. */
LW_MUST_USE lw_status lw_for_each_run(lw_call *call, void (*compute)(lw_call *, const lw_runs *));

/* Fills `target`, in order, with what a view of `shape` shows of `source`. */
void lw_view_copy(lw_array *target, const lw_shape *shape, const lw_array *source, lw_view view);
/* Fills `target` with `source`, whose axis `order[i]` becomes axis i. */
void lw_permute(lw_array *target, const lw_array *source, const int64_t *order);

/* Gives `array` zeroed, aligned data that lasts for the call. */
LW_MUST_USE lw_status lw_scratch_array(lw_call *call, lw_array *array);
/* `source` as aligned, read-only elements of `dtype`, permuted unless `order` is NULL. It is copied
 * only if it has to be. */
LW_MUST_USE lw_status lw_arrange(lw_call *call, const lw_array *source, lw_dtype dtype,
                                 const int64_t *order, lw_array *result);

/* Fills `target` so that index i of an axis takes index `maps[axis][i]` of the same axis of
 * `source`. Where any of those is negative, it takes `filler`. */
void lw_copy_mapped(lw_array *target, const lw_array *source, int64_t *const *maps, double filler);

#endif

/* The geometry of sliding windows. */
#include "ops/support/window.h"

#include "ops/support/rule.h"

enum {
    MOST_SPANS = 1 << 26,
};

/* No tensor has a longer axis, and adding pads to this cannot overflow. */
static const int64_t longest_axis = INT64_C(1) << 55;

lw_status lw_window_check(lw_call *call, const lw_window_fields *fields) {
    size_t count = fields->size.count;
    if (count < 1 || count > LW_MAX_SPATIAL) {
        return LW_REJECT(call, "the window has %zu axes, and must have 1 to %d", count,
                         LW_MAX_SPATIAL);
    }
    LW_TRY(lw_require_rank(call, "input", call->inputs[0], (int)count + 2, (int)count + 2));
    LW_TRY(lw_default_list(call, "strides", fields->strides, count, 1));
    LW_TRY(lw_default_list(call, "dilations", fields->dilations, count, 1));
    LW_TRY(lw_default_list(call, "pads", fields->pads, 2 * count, 0));
    LW_TRY(lw_require_range(call, "the window's size", fields->size, 1));
    LW_TRY(lw_require_range(call, "strides", *fields->strides, 1));
    LW_TRY(lw_require_range(call, "dilations", *fields->dilations, 1));
    return lw_require_range(call, "pads", *fields->pads, -INT32_MAX);
}

int64_t lw_window_extent(const lw_window_fields *fields, size_t axis) {
    return (fields->size.values[axis] - 1) * fields->dilations->values[axis] + 1;
}

lw_status lw_window_set_pads(lw_call *call, const lw_window_fields *fields, const int64_t *totals) {
    size_t count = fields->size.count;
    int64_t *pads = NULL;
    LW_SCRATCH(call, pads, 2 * count);
    for (size_t i = 0; i < count; i++) {
        /* A negative total lengthens the end, whichever side takes the odd cell. */
        int64_t total = totals[i] > 0 ? totals[i] : 0;
        pads[i] = *fields->padding == LW_PADDING_SAME_UPPER ? total / 2 : total - total / 2;
        pads[count + i] = totals[i] - pads[i];
    }
    *fields->pads = (lw_ints){pads, 2 * count};
    *fields->padding = LW_PADDING_EXPLICIT;
    return lw_require_range(call, "pads", *fields->pads, -INT32_MAX);
}

/* With a stride of 1 the pads do not depend on the size. */
static lw_status make_explicit(lw_call *call, const lw_window_fields *fields,
                               const int64_t *sizes) {
    int64_t totals[LW_MAX_SPATIAL] = {0};
    for (size_t i = 0; i < fields->size.count; i++) {
        int64_t stride = fields->strides->values[i];
        if (sizes[i] < 0 && stride > 1) {
            return LW_OK;
        }
        int64_t left_for_last = sizes[i] > 0 ? (sizes[i] - 1) % stride + 1 : stride;
        int64_t total = lw_window_extent(fields, i) - left_for_last;
        totals[i] = total > 0 ? total : 0;
    }
    return lw_window_set_pads(call, fields, totals);
}

static lw_status count_windows(lw_call *call, const lw_window_fields *fields, size_t axis,
                               int64_t *size) {
    int64_t stride = fields->strides->values[axis];
    int64_t before = fields->pads->values[axis];
    int64_t pads = before + fields->pads->values[fields->size.count + axis];
    int64_t extent = lw_window_extent(fields, axis);
    bool automatic = *fields->padding != LW_PADDING_EXPLICIT;
    if (stride == 1 && (automatic || (pads == extent - 1 && fields->rounding == LW_ROUND_FLOOR))) {
        return LW_OK;
    }
    if (*size < 0 || *size > longest_axis) {
        *size = LW_DIM_UNKNOWN;
        return LW_OK;
    }
    if (automatic) {
        *size = (*size + stride - 1) / stride;
        return LW_OK;
    }
    bool overhangs = fields->rounding == LW_ROUND_CEIL;
    int64_t room = *size + pads - extent + (overhangs ? stride - 1 : 0);
    /* ONNX's own shape rule and the runtimes round towards zero, so one window is left. */
    room = fields->is_pool && !overhangs && *size > 0 && room < 0 && room > -stride ? 0 : room;
    if (room < 0) {
        return LW_REJECT(call, "a window of %" PRId64 " does not fit a padded size of %" PRId64,
                         extent, *size + pads);
    }
    int64_t last = room / stride;
    bool starts_in_padding = overhangs && last * stride >= *size + before;
    *size = starts_in_padding ? last : last + 1;
    return LW_OK;
}

lw_status lw_window_infer(lw_call *call, const lw_window_fields *fields) {
    LW_TRY(lw_window_check(call, fields));
    LW_TRY(lw_require_range(call, "pads", *fields->pads, 0));
    lw_shape *shape = &call->outputs[0].shape;
    *shape = lw_shape_or_open(&call->inputs[0]->shape, (int)fields->size.count + 2);
    int64_t *sizes = shape->dims + lw_first_spatial_axis(fields->layout);
    if (*fields->padding != LW_PADDING_EXPLICIT) {
        LW_TRY(make_explicit(call, fields, sizes));
    }
    for (size_t axis = 0; axis < fields->size.count; axis++) {
        LW_TRY(count_windows(call, fields, axis, &sizes[axis]));
    }
    return LW_OK;
}

typedef struct window_axis {
    int64_t cells;
    int64_t windows;
    int64_t taps;
    int64_t stride;
    int64_t dilation;
    int64_t before;
} window_axis;

/* Where a window has one of its taps; outside [0, cells) is padding. */
static int64_t cell_of(const window_axis *axis, int64_t window, int64_t tap) {
    return window * axis->stride + tap * axis->dilation - axis->before;
}

/* The first window that has this tap at `cell` or beyond. */
static int64_t first_window_from(const window_axis *axis, int64_t tap, int64_t cell) {
    int64_t distance = cell - cell_of(axis, 0, tap);
    int64_t window = distance > 0 ? (distance + axis->stride - 1) / axis->stride : 0;
    return window < axis->windows ? window : axis->windows;
}

/* Tap by tap. The taps of one row overlap, and a processor stalls on sums that it has just stored.
 */
static size_t list_spans(const window_axis axes[LW_MAX_SPATIAL], size_t taps, lw_span *spans) {
    const window_axis *depth = &axes[0];
    const window_axis *height = &axes[1];
    const window_axis *width = &axes[2];
    size_t count = 0;
    for (int64_t tap = 0; tap < (int64_t)taps; tap++) {
        int64_t first = first_window_from(width, tap % width->taps, 0);
        int64_t end = first_window_from(width, tap % width->taps, width->cells);
        for (int64_t row = 0; first < end && row < depth->windows * height->windows; row++) {
            int64_t z = cell_of(depth, row / height->windows, tap / width->taps / height->taps);
            int64_t y = cell_of(height, row % height->windows, tap / width->taps % height->taps);
            if (z < 0 || z >= depth->cells || y < 0 || y >= height->cells) {
                continue;
            }
            int64_t x = cell_of(width, first, tap % width->taps);
            spans[count++] = (lw_span){
                .tap = (size_t)tap,
                .window = (size_t)(row * width->windows + first),
                .cell = (size_t)((z * height->cells + y) * width->cells + x),
                .count = (size_t)(end - first),
            };
        }
    }
    return count;
}

lw_status lw_window_spans(lw_call *call, const lw_window_fields *fields, const lw_shape *plane,
                          const lw_shape *windows, lw_spans *spans) {
    window_axis axes[LW_MAX_SPATIAL] = {{1, 1, 1, 1, 1, 0}, {1, 1, 1, 1, 1, 0}, {1, 1, 1, 1, 1, 0}};
    size_t first = (size_t)lw_first_spatial_axis(fields->layout);
    int64_t taps = 1;
    for (size_t i = 0; i < fields->size.count; i++) {
        axes[LW_MAX_SPATIAL - fields->size.count + i] = (window_axis){
            .cells = plane->dims[first + i],
            .windows = windows->dims[first + i],
            .taps = fields->size.values[i],
            .stride = fields->strides->values[i],
            .dilation = fields->dilations->values[i],
            .before = fields->pads->values[i],
        };
        taps = lw_dim_multiply(taps, fields->size.values[i]);
    }
    int64_t most = lw_dim_multiply(taps, axes[0].windows * axes[1].windows);
    if (taps < 0 || most < 0 || most > MOST_SPANS || lw_shape_count(plane) < 0) {
        return LW_FAIL(call->error, LW_ERROR_LIMIT,
                       "the window's cells times the rows of windows exceed %d", MOST_SPANS);
    }
    lw_span *items = NULL;
    LW_SCRATCH(call, items, (size_t)most);
    size_t count = list_spans(axes, (size_t)taps, items);
    *spans = (lw_spans){items, count, (size_t)axes[2].stride, (size_t)taps};
    return LW_OK;
}

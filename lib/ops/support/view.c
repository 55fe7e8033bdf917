/* Reading, writing and copying along lines and views. */
#include "ops/support/view.h"

#include "ops/support/rule.h"

#include <string.h>

static size_t count_before(lw_line line, size_t index) {
    size_t start = (size_t)line.start;
    size_t step = line.step > 0 ? (size_t)line.step : 1;
    return index > start ? lw_smaller((index - start + step - 1) / step, line.count) : 0;
}

lw_range lw_line_within(lw_line line, lw_range range) {
    return (lw_range){count_before(line, range.first), count_before(line, range.end)};
}

void lw_line_read(const lw_array *array, lw_line line, double *values) {
    if (line.step == 1) {
        lw_array_read(array, (size_t)line.start, line.count, values);
        return;
    }
    if (line.step == 0 && line.count > 0) {
        double value = lw_array_get(array, (size_t)line.start);
        for (size_t i = 0; i < line.count; i++) {
            values[i] = value;
        }
        return;
    }
    if (array->dtype == LW_FLOAT32) {
        for (size_t i = 0; i < line.count; i++) {
            float single = 0;
            memcpy(&single, (const uint8_t *)array->data + lw_line_at(line, i) * sizeof single,
                   sizeof single);
            values[i] = single;
        }
        return;
    }
    for (size_t i = 0; i < line.count; i++) {
        values[i] = lw_array_get(array, lw_line_at(line, i));
    }
}

void lw_line_read_ints(const lw_array *array, lw_line line, int64_t *values) {
    if (line.step == 1) {
        lw_array_read_ints(array, (size_t)line.start, line.count, values);
        return;
    }
    for (size_t i = 0; i < line.count; i++) {
        values[i] = lw_array_get_int(array, lw_line_at(line, i));
    }
}

void lw_line_write(lw_array *array, lw_line line, const double *values) {
    if (line.step == 1) {
        lw_array_write(array, (size_t)line.start, line.count, values);
        return;
    }
    for (size_t i = 0; i < line.count; i++) {
        lw_array_set(array, lw_line_at(line, i), values[i]);
    }
}

/* With a constant `size`, each copy is one move. */
static inline void copy_elements(uint8_t *to, const uint8_t *from, lw_line line, size_t size) {
    for (size_t i = 0; i < line.count; i++) {
        memcpy(to + i * size, from + lw_line_at(line, i) * size, size);
    }
}

void lw_line_copy(lw_array *target, size_t target_start, const lw_array *source, lw_line line) {
    if (line.step == 1) {
        lw_array_copy(target, target_start, source, (size_t)line.start, line.count);
        return;
    }
    size_t size = (size_t)lw_dtype_describe(source->dtype)->bits / 8;
    if (target->dtype != source->dtype || size == 0) {
        for (size_t i = 0; i < line.count; i++) {
            lw_array_copy(target, target_start + i, source, lw_line_at(line, i), 1);
        }
        return;
    }
    uint8_t *to = (uint8_t *)target->data + target_start * size;
    if (size == sizeof(float)) {
        copy_elements(to, source->data, line, sizeof(float));
    } else {
        copy_elements(to, source->data, line, size);
    }
}

double lw_array_peak(const lw_array *array) {
    double peak = 0;
    for (size_t start = 0; array != NULL && start < lw_array_count(array); start += LW_BLOCK) {
        double values[LW_BLOCK];
        size_t count = lw_smaller(lw_array_count(array) - start, LW_BLOCK);
        lw_array_read(array, start, count, values);
        for (size_t i = 0; i < count; i++) {
            peak = fabs(values[i]) > peak && isfinite(values[i]) ? fabs(values[i]) : peak;
        }
    }
    return peak;
}

void lw_array_fill(lw_array *array, double value) {
    double block[LW_BLOCK];
    for (size_t i = 0; i < LW_BLOCK; i++) {
        block[i] = value;
    }
    size_t total = lw_array_count(array);
    for (size_t start = 0; start < total; start += LW_BLOCK) {
        lw_array_write(array, start, lw_smaller(total - start, LW_BLOCK), block);
    }
}

lw_around lw_around_axes(const lw_shape *shape, int64_t first_axis, int64_t end_axis) {
    return (lw_around){
        .outer = (size_t)lw_dim_product(shape, 0, (int)first_axis),
        .size = (size_t)lw_dim_product(shape, (int)first_axis, (int)end_axis),
        .inner = (size_t)lw_dim_product(shape, (int)end_axis, shape->rank),
    };
}

lw_line lw_around_line(lw_around around, size_t index) {
    size_t start = index / around.inner * around.size * around.inner + index % around.inner;
    return (lw_line){(int64_t)start, (int64_t)around.inner, around.size};
}

lw_around lw_around_planes(const lw_shape *shape, lw_layout layout) {
    int first = lw_first_spatial_axis(layout);
    return lw_around_axes(shape, first, first + shape->rank - 2);
}

lw_view lw_view_dense(const lw_shape *shape) {
    lw_view view = {0};
    int64_t stride = 1;
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        view.strides[axis] = stride;
        stride *= shape->dims[axis];
    }
    return view;
}

lw_view lw_view_broadcast(const lw_shape *from, const lw_shape *to) {
    lw_view dense = lw_view_dense(from);
    lw_view view = {0};
    for (int axis = 0; axis < from->rank; axis++) {
        view.strides[to->rank - from->rank + axis] = from->dims[axis] > 1 ? dense.strides[axis] : 0;
    }
    return view;
}

lw_view lw_view_permuted(const lw_shape *from, const int64_t *order, lw_shape *shape) {
    lw_view dense = lw_view_dense(from);
    lw_view view = {0};
    *shape = (lw_shape){.rank = from->rank};
    for (int axis = 0; axis < from->rank; axis++) {
        shape->dims[axis] = from->dims[order[axis]];
        view.strides[axis] = dense.strides[order[axis]];
    }
    return view;
}

int64_t lw_view_locate(const lw_view *view, const lw_shape *shape, size_t index) {
    int64_t place = view->start;
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        place += (int64_t)(index % (size_t)shape->dims[axis]) * view->strides[axis];
        index /= (size_t)shape->dims[axis];
    }
    return place;
}

/* Axes that follow on from each other in every view are merged, so that runs are long. */
lw_runs lw_runs_open(const lw_shape *shape, lw_view *views, size_t view_count) {
    lw_runs runs = {.views = views, .view_count = view_count};
    runs.total = lw_array_count(&(lw_array){.shape = *shape});
    int rank = 0;
    for (int axis = 0; runs.total > 0 && axis < shape->rank; axis++) {
        int64_t size = shape->dims[axis];
        if (size == 1) {
            continue;
        }
        bool merges = rank > 0;
        for (size_t i = 0; merges && i < view_count; i++) {
            merges = views[i].strides[rank - 1] == views[i].strides[axis] * size;
        }
        if (!merges) {
            runs.shape.dims[rank++] = 1;
        }
        runs.shape.dims[rank - 1] *= size;
        for (size_t i = 0; i < view_count; i++) {
            views[i].strides[rank - 1] = views[i].strides[axis];
        }
    }
    runs.shape.rank = rank;
    if (rank == 0) {
        runs.shape = LW_SHAPE(1);
    }
    return runs;
}

lw_status lw_runs_broadcast(lw_call *call, lw_runs *runs) {
    lw_view *views = NULL;
    LW_SCRATCH(call, views, call->input_count);
    for (size_t i = 0; i < call->input_count; i++) {
        views[i] = lw_view_broadcast(&call->inputs[i]->shape, &call->outputs[0].shape);
    }
    *runs = lw_runs_within(lw_runs_open(&call->outputs[0].shape, views, call->input_count),
                           lw_take_focus(call));
    return LW_OK;
}

static void advance(lw_runs *runs, int axis, int64_t distance) {
    runs->index[axis] += distance;
    for (size_t i = 0; i < runs->view_count; i++) {
        runs->views[i].start += distance * runs->views[i].strides[axis];
    }
}

lw_runs lw_runs_within(lw_runs runs, lw_range range) {
    runs.start = range.first;
    runs.total = range.end;
    size_t rest = range.first;
    for (int axis = runs.shape.rank - 1; rest > 0 && runs.shape.dims[axis] > 0; axis--) {
        advance(&runs, axis, (int64_t)(rest % (size_t)runs.shape.dims[axis]));
        rest /= (size_t)runs.shape.dims[axis];
    }
    return runs;
}

bool lw_runs_next(lw_runs *runs) {
    runs->start += runs->count;
    if (runs->start >= runs->total) {
        return false;
    }
    int last = runs->shape.rank - 1;
    advance(runs, last, (int64_t)runs->count);
    for (int axis = last; axis > 0 && runs->index[axis] == runs->shape.dims[axis]; axis--) {
        advance(runs, axis, -runs->index[axis]);
        advance(runs, axis - 1, 1);
    }
    runs->count = lw_smaller((size_t)(runs->shape.dims[last] - runs->index[last]), LW_BLOCK);
    runs->count = lw_smaller(runs->count, runs->total - runs->start);
    return true;
}

lw_line lw_runs_line(const lw_runs *runs, size_t view) {
    const lw_view *chosen = &runs->views[view];
    return (lw_line){chosen->start, chosen->strides[runs->shape.rank - 1], runs->count};
}

size_t lw_share_count(const lw_call *call, const lw_array *written) {
    const size_t fewest_elements = (size_t)1 << 14;
    /* Two threads must not write packed elements that share a byte. */
    bool packed = lw_dtype_describe(written->dtype)->bits < 8;
    return lw_engine_shares(call->engine, packed ? 1 : lw_array_count(written) / fewest_elements);
}

typedef struct elementwise {
    lw_call *call;
    void (*compute)(lw_call *, const lw_runs *);
    lw_runs *runs; /* For each share. */
} elementwise;

static void compute_share(void *context, lw_share share) {
    elementwise *self = context;
    lw_runs runs = self->runs[share.number];
    while (lw_runs_next(&runs) && runs.start < share.end) {
        if (runs.start >= share.first) {
            self->compute(self->call, &runs);
        }
    }
}

lw_status lw_for_each_run(lw_call *call, void (*compute)(lw_call *, const lw_runs *)) {
    elementwise self = {.call = call, .compute = compute};
    size_t shares = call->focus.end > 0 ? 1 : lw_share_count(call, &call->outputs[0]);
    LW_SCRATCH(call, self.runs, shares);
    for (size_t i = 0; i < shares; i++) {
        LW_TRY(lw_runs_broadcast(call, &self.runs[i]));
    }
    lw_crew_share(&call->engine->crew, shares, lw_array_count(&call->outputs[0]), compute_share,
                  &self);
    return LW_OK;
}

void lw_view_copy(lw_array *target, const lw_shape *shape, const lw_array *source, lw_view view) {
    for (lw_runs runs = lw_runs_open(shape, &view, 1); lw_runs_next(&runs);) {
        lw_line_copy(target, runs.start, source, lw_runs_line(&runs, 0));
    }
}

void lw_permute(lw_array *target, const lw_array *source, const int64_t *order) {
    lw_shape shape;
    lw_view view = lw_view_permuted(&source->shape, order, &shape);
    lw_view_copy(target, &shape, source, view);
}

lw_status lw_scratch_array(lw_call *call, lw_array *array) {
    if (lw_shape_count(&array->shape) < 0) {
        return LW_FAIL(call->error, LW_ERROR_LIMIT, "an intermediate result is too large");
    }
    uint8_t *bytes = NULL;
    LW_SCRATCH(call, bytes, lw_array_bytes(array));
    array->data = bytes;
    return LW_OK;
}

/* The context is the target, then the source. */
static void copy_share(void *context, lw_share share) {
    lw_array *arrays = context;
    lw_array_copy(&arrays[0], share.first, &arrays[1], share.first, share.end - share.first);
}

lw_status lw_arrange(lw_call *call, const lw_array *source, lw_dtype dtype, const int64_t *order,
                     lw_array *result) {
    *result = (lw_array){dtype, source->shape, source->data};
    bool moves = false;
    for (int axis = 0; order != NULL && axis < source->shape.rank; axis++) {
        result->shape.dims[axis] = source->shape.dims[order[axis]];
        moves = moves || order[axis] != axis;
    }
    size_t alignment = ((size_t)lw_dtype_describe(dtype)->bits + 7) / 8;
    if (!moves && dtype == source->dtype && (uintptr_t)source->data % alignment == 0) {
        return LW_OK;
    }
    size_t bytes = lw_array_bytes(result);
    LW_TRY(lw_require_scratch(call, bytes, 1));
    result->data = lw_dtype_describe(dtype)->bits < 8 ? lw_arena_alloc(call->scratch, bytes, 1)
                                                      : lw_arena_reserve(call->scratch, bytes);
    if (result->data == NULL) {
        return LW_NO_MEMORY(call->error);
    }
    if (moves) {
        lw_permute(result, source, order);
    } else {
        lw_crew_share(&call->engine->crew, lw_share_count(call, result), lw_array_count(source),
                      copy_share, (lw_array[]){*result, *source});
    }
    return LW_OK;
}

/* `from` is where the source's row starts, or negative if the whole row is filler. */
static void copy_mapped_row(lw_array *target, size_t to, const lw_array *source, int64_t from,
                            const int64_t *map, double filler) {
    size_t width = (size_t)target->shape.dims[target->shape.rank - 1];
    for (size_t i = 0, count = 1; i < width; i += count, count = 1) {
        if (from < 0 || map[i] < 0) {
            lw_array_set(target, to + i, filler);
            continue;
        }
        while (i + count < width && map[i + count] == map[i] + (int64_t)count) {
            count++;
        }
        lw_array_copy(target, to + i, source, (size_t)(from + map[i]), count);
    }
}

void lw_copy_mapped(lw_array *target, const lw_array *source, int64_t *const *maps, double filler) {
    const lw_shape *shape = &target->shape;
    if (shape->rank == 0) {
        lw_array_copy(target, 0, source, 0, 1);
        return;
    }
    int last = shape->rank - 1;
    lw_view dense = lw_view_dense(&source->shape);
    int64_t index[LW_MAX_RANK] = {0};
    size_t total = lw_array_count(target);
    for (size_t to = 0; to < total; to += (size_t)shape->dims[last]) {
        int64_t from = 0;
        for (int axis = 0; from >= 0 && axis < last; axis++) {
            int64_t mapped = maps[axis][index[axis]];
            from = mapped < 0 ? -1 : from + mapped * dense.strides[axis];
        }
        copy_mapped_row(target, to, source, from, maps[last], filler);
        for (int axis = last - 1; axis >= 0 && ++index[axis] == shape->dims[axis]; axis--) {
            index[axis] = 0;
        }
    }
}

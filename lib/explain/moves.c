/* Layouts and reversals are strided views, and shifts go along one axis. */
#include "explain/moves.h"

#include <inttypes.h>
#include <stdlib.h>

/* What a shift puts in the place that it leaves. */
typedef enum filling {
    FILL_ZERO,
    FILL_WRAPPED,
    FILL_UNMOVED,
    FILLING_COUNT,
} filling;

static const char *keep(lw_moves *self, const char *text) {
    self->failed |= text == NULL;
    return text != NULL ? text : "";
}

static void read_view(const lw_hypothesis *self, const lw_array *right, lw_range part,
                      double *values) {
    lw_view view = self->view;
    for (lw_runs runs = lw_runs_within(lw_runs_open(&self->shape, &view, 1), part);
         lw_runs_next(&runs);) {
        lw_line_read(right, lw_runs_line(&runs, 0), values + (runs.start - part.first));
    }
}

/* Two views that agree at some scattered places are taken to be one. */
static bool move_alike(const lw_view *a, const lw_shape *a_shape, const lw_hypothesis *b) {
    const size_t probes = 16;
    const size_t prime = 1000003;
    size_t count = (size_t)lw_shape_count(a_shape);
    bool alike = true;
    for (size_t i = 0; alike && i < probes; i++) {
        size_t index = count <= probes ? i % count : i * prime % count;
        alike = lw_view_locate(a, a_shape, index) == lw_view_locate(&b->view, &b->shape, index);
    }
    return alike;
}

static void add_view(lw_moves *self, lw_explanation words, lw_shape shape, lw_view view) {
    lw_hypothesis move = {words, .edit = read_view, .shape = shape, .view = view};
    lw_view unmoved = lw_view_dense(&shape);
    bool is_new = lw_shape_count(&shape) > 0 && !move_alike(&unmoved, &shape, &move);
    for (size_t i = 0; is_new && i < self->count; i++) {
        is_new = !move_alike(&view, &shape, &self->items[i]);
    }
    if (is_new && self->count < LW_MOST_MOVES) {
        self->items[self->count++] = move;
    }
}

/* Either the array is transposed, or it is taken to be and is transposed back. */
static void add_order(lw_moves *self, const lw_shape *shape, const int64_t *order,
                      const char *name) {
    lw_text axes = {0};
    lw_text_ints(&axes, (lw_ints){order, (size_t)shape->rank});
    lw_explanation words = {LW_MISTAKE_TRANSPOSED, .with = name};
    words.acts_as = keep(self, axes.failed ? NULL : lw_arena_string(self->arena, axes.data));
    lw_text_free(&axes);
    lw_shape permuted;
    lw_view view = lw_view_permuted(shape, order, &permuted);
    add_view(self, words, permuted, view);
    lw_view taken = lw_view_dense(&permuted);
    for (int axis = 0; axis < shape->rank; axis++) {
        view.strides[order[axis]] = taken.strides[axis];
    }
    words.mistake = LW_MISTAKE_MISREAD_LAYOUT;
    add_view(self, words, *shape, view);
}

/* The order that takes one axis to another place. */
static void move_axis(int rank, int from, int to, int64_t *order) {
    for (int axis = 0, next = 0; axis < rank; axis++) {
        next += next == from;
        order[axis] = axis == to ? from : next++;
    }
}

void lw_add_layouts(lw_moves *self, const lw_shape *shape) {
    int last = shape->rank - 1;
    bool is_image = shape->rank == 4;
    const struct {
        int from, to;
        const char *name;
    } moves[] = {
        {1, last, is_image ? "NHWC" : NULL},
        {last, 1, is_image ? "NCHW" : NULL},
        {last, last - 1, NULL},
        {0, 1, NULL},
        {1, 2, NULL},
        {0, last, NULL},
        {last, 0, NULL},
    };
    for (size_t i = 0; shape->rank >= 2 && i < LW_COUNT(moves); i++) {
        int64_t order[LW_MAX_RANK];
        if (moves[i].to <= last) {
            move_axis(shape->rank, moves[i].from, moves[i].to, order);
            add_order(self, shape, order, moves[i].name);
        }
    }
    if (is_image) {
        add_order(self, shape, (const int64_t[]){2, 3, 1, 0}, NULL);
    }
}

void lw_add_blocked_layouts(lw_moves *self, const lw_shape *shape) {
    for (int64_t block = 4; shape->rank > 2 && block <= 16 && shape->dims[1] % block == 0;
         block *= 2) {
        lw_around around = lw_around_axes(shape, 1, 2);
        lw_shape split =
            LW_SHAPE((int64_t)(around.outer * around.size) / block, block, (int64_t)around.inner);
        lw_explanation words = {.mistake = LW_MISTAKE_BLOCKED};
        words.acts_as = keep(self, lw_arena_format(self->arena, "%" PRId64, block));
        lw_shape blocked;
        lw_view view = lw_view_permuted(&split, (const int64_t[]){0, 2, 1}, &blocked);
        add_view(self, words, blocked, view);
        view = (lw_view){0, {block * (int64_t)around.inner, 1, block}};
        add_view(self, words, split, view);
    }
}

static lw_view reverse_axes(const lw_shape *shape, int first, int end) {
    lw_view view = lw_view_dense(shape);
    for (int axis = first; axis < end; axis++) {
        view.start += (shape->dims[axis] - 1) * view.strides[axis];
        view.strides[axis] = -view.strides[axis];
    }
    return view;
}

void lw_add_reversals(lw_moves *self, const lw_shape *shape, int channels) {
    const int64_t colours = 3;
    if (channels >= 0) {
        lw_mistake mistake = shape->dims[channels] == colours && shape->rank >= 3
                                 ? LW_MISTAKE_COLOURS_REVERSED
                                 : LW_MISTAKE_CHANNELS_REVERSED;
        add_view(self, (lw_explanation){.mistake = mistake}, *shape,
                 reverse_axes(shape, channels, channels + 1));
    }
    for (int axis = 0; axis < shape->rank; axis++) {
        lw_explanation words = {.mistake = LW_MISTAKE_AXIS_REVERSED};
        words.acts_as = keep(self, lw_arena_format(self->arena, "%d", axis));
        add_view(self, words, *shape, reverse_axes(shape, axis, axis + 1));
    }
}

void lw_add_first_for_all(lw_moves *self, const lw_shape *shape) {
    add_view(self, (lw_explanation){.mistake = LW_MISTAKE_FIRST_FOR_ALL}, *shape, (lw_view){0});
}

void lw_add_turned_kernels(lw_moves *self, const lw_shape *shape, int first, int end) {
    add_view(self, (lw_explanation){.mistake = LW_MISTAKE_KERNEL_FLIPPED}, *shape,
             reverse_axes(shape, first, end));
    if (end - first == 2) {
        int64_t order[LW_MAX_RANK];
        move_axis(shape->rank, first, first + 1, order);
        lw_shape turned;
        lw_view view = lw_view_permuted(shape, order, &turned);
        add_view(self, (lw_explanation){.mistake = LW_MISTAKE_KERNEL_TRANSPOSED}, turned, view);
    }
}

/* The numbers are the distance and the filling. */
static void shift(const lw_hypothesis *self, const lw_array *right, lw_range part, double *values) {
    int64_t span = (int64_t)(self->around.size * self->around.inner);
    int64_t distance = (int64_t)self->numbers[0] * (int64_t)self->around.inner;
    for (size_t index = part.first; index < part.end; index++) {
        int64_t from = (int64_t)index % span - distance;
        int64_t source = (int64_t)index - distance;
        bool is_left = from < 0 || from >= span;
        if (is_left) {
            source = self->numbers[1] == FILL_WRAPPED ? source + (from < 0 ? span : -span)
                                                      : (int64_t)index;
        }
        bool is_zero = is_left && self->numbers[1] == FILL_ZERO;
        values[index - part.first] = is_zero ? 0 : lw_array_get(right, (size_t)source);
    }
}

static void add_shifts(lw_moves *self, lw_explanation words, lw_around around, int64_t distance) {
    for (int i = 0;
         (int64_t)around.size > distance && i < 2 * FILLING_COUNT && self->count < LW_MOST_MOVES;
         i++) {
        int64_t signed_distance = i < FILLING_COUNT ? distance : -distance;
        words.acts_as = keep(self, lw_arena_format(self->arena, "%+" PRId64, signed_distance));
        self->items[self->count++] = (lw_hypothesis){
            words, .edit = shift, .numbers = {(double)signed_distance, i % FILLING_COUNT},
            .around = around};
    }
}

void lw_add_shifts(lw_moves *self, const lw_shape *shape, int axis) {
    lw_explanation words = {.mistake = LW_MISTAKE_SHIFT};
    words.with = keep(self, lw_arena_format(self->arena, "%d", axis));
    add_shifts(self, words, lw_around_axes(shape, axis, axis + 1), 1);
}

void lw_add_flat_shifts(lw_moves *self, const lw_shape *shape, int64_t distance) {
    add_shifts(self, (lw_explanation){.mistake = LW_MISTAKE_FLAT_SHIFT},
               lw_around_axes(shape, 0, shape->rank), distance);
}

int lw_find_channels(const lw_layer *layer, const lw_shape *shape) {
    const lw_field *field =
        layer != NULL ? lw_kind_find_field(layer->descriptor.kind, "layout") : NULL;
    int last = shape->rank - 1;
    if (field != NULL && shape->rank >= 3) {
        return lw_field_get(&layer->descriptor, field).integer == LW_CHANNELS_LAST ? last : 1;
    }
    /* An image is about as high as it is wide. */
    bool is_first = shape->rank >= 4 && llabs(shape->dims[last] - shape->dims[2]) <=
                                            llabs(shape->dims[1] - shape->dims[2]);
    return is_first ? 1 : last;
}

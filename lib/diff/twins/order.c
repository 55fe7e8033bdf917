/* Axes of size 1 say nothing about a layout, so only the others are matched up. */
#include "diff/twins/order.h"

#include "ops/support/view.h"

typedef struct search {
    const lw_shape *from;
    const lw_shape *to;
    int64_t chosen[LW_MAX_RANK]; /* A source axis for each of the target's long axes. */
    lw_orders found;
} search;

lw_order lw_order_unchanged(void) {
    lw_order order = {.keeps_sizes = true};
    for (int axis = 0; axis < LW_MAX_RANK; axis++) {
        order.axes[axis] = axis;
    }
    return order;
}

bool lw_order_moves(const lw_order *order, const lw_shape *source) {
    int64_t last = -1;
    for (int i = 0; i < source->rank; i++) {
        if (source->dims[order->axes[i]] != 1) {
            if (order->axes[i] < last) {
                return true;
            }
            last = order->axes[i];
        }
    }
    return false;
}

/* The short axes fill the places where the target has them, or else the last ones. */
static void record(search *self, int count) {
    lw_order order = lw_order_unchanged();
    int next_long = 0;
    int next_short = 0;
    for (int i = 0; i < self->from->rank; i++) {
        while (next_short < self->from->rank && self->from->dims[next_short] != 1) {
            next_short++;
        }
        bool is_short =
            self->from->rank == self->to->rank ? self->to->dims[i] == 1 : next_long == count;
        order.axes[i] = is_short ? next_short++ : self->chosen[next_long++];
    }
    if (!lw_order_moves(&order, self->from)) {
        self->found.items[0].keeps_sizes = true;
    } else if (self->found.count < LW_MOST_ORDERS) {
        self->found.items[self->found.count++] = order;
    }
}

static void extend(search *self, int target, int count, unsigned used) {
    while (target < self->to->rank && self->to->dims[target] == 1) {
        target++;
    }
    if (target == self->to->rank) {
        record(self, count);
        return;
    }
    for (int axis = 0; axis < self->from->rank && self->found.count < LW_MOST_ORDERS; axis++) {
        if ((used >> axis & 1) == 0 && self->from->dims[axis] == self->to->dims[target]) {
            self->chosen[count] = axis;
            extend(self, target + 1, count + 1, used | 1U << axis);
        }
    }
}

lw_orders lw_find_orders(const lw_shape *from, const lw_shape *to) {
    search self = {.from = from, .to = to};
    if (lw_shape_count(from) > 0 && lw_shape_count(from) == lw_shape_count(to)) {
        self.found.items[0] = lw_order_unchanged();
        self.found.items[0].keeps_sizes = false;
        self.found.count = 1;
        extend(&self, 0, 0, 0);
    }
    return self.found;
}

size_t lw_order_locate(const lw_order *order, const lw_shape *source, size_t index) {
    size_t coordinates[LW_MAX_RANK];
    for (int axis = source->rank - 1; axis >= 0; axis--) {
        coordinates[axis] = index % (size_t)source->dims[axis];
        index /= (size_t)source->dims[axis];
    }
    size_t place = 0;
    for (int i = 0; i < source->rank; i++) {
        place = place * (size_t)source->dims[order->axes[i]] + coordinates[order->axes[i]];
    }
    return place;
}

lw_status lw_reorder(lw_array *array, const lw_order *order, const lw_shape *to, lw_error *error) {
    if (lw_order_moves(order, &array->shape)) {
        lw_array moved = *array;
        LW_TRY(lw_array_allocate(&moved, error));
        lw_permute(&moved, array, order->axes);
        lw_array_free(array);
        *array = moved;
    }
    array->shape = *to;
    return LW_OK;
}

lw_status lw_reorder_back(lw_array *array, const lw_order *order, const lw_shape *from,
                          lw_error *error) {
    lw_order back = lw_order_unchanged();
    array->shape.rank = from->rank;
    for (int i = 0; i < from->rank; i++) {
        array->shape.dims[i] = from->dims[order->axes[i]];
        back.axes[order->axes[i]] = i;
    }
    return lw_reorder(array, &back, from, error);
}

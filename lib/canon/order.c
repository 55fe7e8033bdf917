/* Axes of size 1 say nothing about a layout, so only the others are matched up. */
#include "canon/order.h"

#include "ops/support/view.h"

lw_axis_order lw_order_then(lw_axis_order a, lw_axis_order b) {
    lw_axis_order both = {.rank = (int8_t)(a.rank > b.rank ? a.rank : b.rank)};
    bool changes = false;
    for (int axis = 0; axis < both.rank; axis++) {
        both.of[axis] = (int8_t)lw_order_axis(a, lw_order_axis(b, axis));
        changes |= both.of[axis] != axis;
    }
    return changes ? both : (lw_axis_order){0};
}

bool lw_orders_agree(lw_axis_order a, lw_axis_order b) {
    return lw_order_then(a, lw_order_inverse(b)).rank == 0;
}

lw_axis_order lw_order_inverse(lw_axis_order order) {
    lw_axis_order inverse = {.rank = order.rank};
    for (int axis = 0; axis < order.rank; axis++) {
        inverse.of[order.of[axis]] = (int8_t)axis;
    }
    return inverse;
}

bool lw_moves_no_element(lw_axis_order order, const lw_shape *shape) {
    int previous = -1;
    for (int axis = 0; axis < order.rank; axis++) {
        if (shape->rank != order.rank || (shape->dims[axis] != 1 && order.of[axis] < previous)) {
            return false;
        }
        previous = shape->dims[axis] != 1 ? order.of[axis] : previous;
    }
    return true;
}

bool lw_order_of_permute(const lw_layer *layer, lw_axis_order *order) {
    const lw_permute_descriptor *permute = lw_as_permute(&layer->descriptor);
    if (permute == NULL || permute->order.count == 0 || permute->order.count > LW_MAX_RANK) {
        return false;
    }
    *order = (lw_axis_order){.rank = (int8_t)permute->order.count};
    unsigned seen = 0;
    for (int axis = 0; axis < order->rank; axis++) {
        int64_t source = permute->order.values[axis];
        seen |= source >= 0 && source < order->rank ? 1U << source : 0;
        order->of[axis] = (int8_t)source;
    }
    return seen + 1 == 1U << order->rank;
}

lw_axis_order lw_order_to_channels_first(int rank) {
    if (rank < 3) {
        return (lw_axis_order){0};
    }
    lw_axis_order order = {(int8_t)rank, {0, (int8_t)(rank - 1)}};
    for (int axis = 2; axis < rank; axis++) {
        order.of[axis] = (int8_t)(axis - 1);
    }
    return order;
}

lw_shape lw_ordered_shape(lw_axis_order order, const lw_shape *source) {
    lw_shape shape = *source;
    for (int axis = 0; axis < shape.rank && shape.rank == order.rank; axis++) {
        shape.dims[axis] = source->dims[order.of[axis]];
    }
    return shape;
}

static lw_shape without_ones(lw_shape shape) {
    lw_shape squeezed = {0};
    for (int axis = 0; axis < shape.rank; axis++) {
        if (shape.dims[axis] != 1) {
            squeezed.dims[squeezed.rank++] = shape.dims[axis];
        }
    }
    return squeezed;
}

bool lw_order_fits(lw_axis_order order, const lw_shape *from, const lw_shape *to) {
    lw_shape ordered = without_ones(lw_ordered_shape(order, from));
    lw_shape wanted = without_ones(*to);
    return (order.rank == 0 || order.rank == from->rank) && lw_shape_equal(&ordered, &wanted);
}

typedef struct search {
    const lw_shape *from;
    const lw_shape *to;
    int8_t chosen[LW_MAX_RANK]; /* A source axis for each of the target's long axes. */
    lw_orders found;
} search;

/* The short axes fill the places where the target has them, or else the last ones. */
static void add_chosen(search *self, int count) {
    lw_axis_order order = {.rank = (int8_t)self->from->rank};
    int next_long = 0;
    int8_t next_short = 0;
    for (int i = 0; i < order.rank; i++) {
        while (next_short < order.rank && self->from->dims[next_short] != 1) {
            next_short++;
        }
        bool is_short = order.rank == self->to->rank ? self->to->dims[i] == 1 : next_long == count;
        if (is_short) {
            order.of[i] = next_short++;
        } else {
            order.of[i] = self->chosen[next_long++];
        }
    }
    lw_shape ordered = lw_ordered_shape(order, self->from);
    if (!lw_moves_no_element(order, &ordered)) {
        self->found.items[self->found.count++] = order;
    }
}

static void choose_axes(search *self, int target, int count, unsigned used) {
    while (target < self->to->rank && self->to->dims[target] == 1) {
        target++;
    }
    if (target == self->to->rank) {
        add_chosen(self, count);
        return;
    }
    for (int axis = 0; axis < self->from->rank && self->found.count < LW_MOST_ORDERS; axis++) {
        if ((used >> axis & 1) == 0 && self->from->dims[axis] == self->to->dims[target]) {
            self->chosen[count] = (int8_t)axis;
            choose_axes(self, target + 1, count + 1, used | 1U << axis);
        }
    }
}

lw_orders lw_find_orders(const lw_shape *from, const lw_shape *to) {
    search self = {.from = from, .to = to};
    self.found.count = lw_shape_count(from) == lw_shape_count(to);
    if (self.found.count > 0 && lw_shape_count(from) > 0) {
        choose_axes(&self, 0, 0, 0);
    }
    return self.found;
}

size_t lw_order_locate(lw_axis_order order, const lw_shape *source, size_t index) {
    if (order.rank != source->rank) {
        return index;
    }
    size_t coordinates[LW_MAX_RANK];
    for (int axis = source->rank - 1; axis >= 0; axis--) {
        coordinates[axis] = index % (size_t)source->dims[axis];
        index /= (size_t)source->dims[axis];
    }
    size_t place = 0;
    for (int i = 0; i < source->rank; i++) {
        place = place * (size_t)source->dims[order.of[i]] + coordinates[order.of[i]];
    }
    return place;
}

lw_status lw_reorder(lw_array *array, lw_axis_order order, const lw_shape *to, lw_error *error) {
    lw_shape ordered = lw_ordered_shape(order, &array->shape);
    if (order.rank == array->shape.rank && !lw_moves_no_element(order, &ordered)) {
        int64_t axes[LW_MAX_RANK];
        for (int axis = 0; axis < order.rank; axis++) {
            axes[axis] = lw_order_axis(order, axis);
        }
        lw_array moved = *array;
        LW_TRY(lw_array_allocate(&moved, error));
        lw_permute(&moved, array, axes);
        lw_array_free(array);
        *array = moved;
    }
    array->shape = *to;
    return LW_OK;
}

/* Orders of axes: how they combine, and which can turn one shape into another. */
#ifndef LW_CANON_ORDER_H
#define LW_CANON_ORDER_H

#include "graph/network.h"

enum {
    LW_MOST_ORDERS = 24,
};

/* Axis i of the result is axis of[i] of the source. Rank 0 leaves any source as it is. */
typedef struct lw_axis_order {
    int8_t rank;
    int8_t of[LW_MAX_RANK];
} lw_axis_order;

typedef struct lw_orders {
    lw_axis_order items[LW_MOST_ORDERS];
    size_t count;
} lw_orders;

static inline int lw_order_axis(lw_axis_order order, int axis) {
    return axis < order.rank ? order.of[axis] : axis;
}

/* First `a`, then `b`. An order that changes nothing comes out with rank 0. */
lw_axis_order lw_order_then(lw_axis_order a, lw_axis_order b);
lw_axis_order lw_order_inverse(lw_axis_order order);
bool lw_orders_agree(lw_axis_order a, lw_axis_order b);
/* From channels last to channels first. */
lw_axis_order lw_order_to_channels_first(int rank);
/* False if the layer is no permute, or one whose order is not known. */
bool lw_order_of_permute(const lw_layer *layer, lw_axis_order *order);

/* An order of another rank leaves the shape as it is. */
lw_shape lw_ordered_shape(lw_axis_order order, const lw_shape *source);
/* Whether the order moves only axes of size 1, and so no element. `shape` is of its result. */
bool lw_moves_no_element(lw_axis_order order, const lw_shape *shape);
/* Whether the order makes one shape the other, but for axes of size 1. */
bool lw_order_fits(lw_axis_order order, const lw_shape *from, const lw_shape *to);

/* None unless the shapes have equally many elements. The first leaves the elements as they lie,
 * whether or not that fits. Each of the others fits, and moves them in another way. */
lw_orders lw_find_orders(const lw_shape *from, const lw_shape *to);

/* Where an element of the source lies in the result. */
size_t lw_order_locate(lw_axis_order order, const lw_shape *source, size_t index);
/* Replaces an owned array by its reordered elements, in the shape `to`. */
LW_MUST_USE lw_status lw_reorder(lw_array *array, lw_axis_order order, const lw_shape *to,
                                 lw_error *error);

#endif

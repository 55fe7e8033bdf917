/* Orders of axes, and how they combine. */
#ifndef LW_CANON_AXIS_ORDER_H
#define LW_CANON_AXIS_ORDER_H

#include "graph/network.h"

/* An order of axes: axis i is axis of[i] of the source. Rank 0 leaves any source as it is. */
typedef struct lw_axis_order {
    int8_t rank;
    int8_t of[LW_MAX_RANK];
} lw_axis_order;

static inline int lw_order_axis(lw_axis_order order, int axis) {
    return axis < order.rank ? order.of[axis] : axis;
}

/* First `a`, then `b`. An order that changes nothing comes out with rank 0. */
lw_axis_order lw_order_then(lw_axis_order a, lw_axis_order b);
lw_axis_order lw_order_inverse(lw_axis_order order);
bool lw_orders_agree(lw_axis_order a, lw_axis_order b);
/* Whether the order moves only axes of size 1, and so no element. `shape` is of its result. */
bool lw_moves_no_element(lw_axis_order order, const lw_shape *shape);
/* False if the layer is no permute, or one whose order is not known. */
bool lw_order_of_permute(const lw_layer *layer, lw_axis_order *order);

#endif

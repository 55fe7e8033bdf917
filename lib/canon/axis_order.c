/* Orders of axes, and how they combine. */
#include "canon/axis_order.h"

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

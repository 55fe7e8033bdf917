/* A caller sees only the declared shapes and the format. So nothing inside a network, such as a
 * transpose at its start, can excuse another layout. */
#include "canon/boundary.h"

#include "canon/normalise.h"
#include "ops/infer.h"

#include <string.h>

unsigned lw_layouts_in(const lw_network *network) {
    unsigned layouts = 0;
    for (size_t id = 0; id < network->layers.count; id++) {
        const lw_descriptor *descriptor = &lw_network_layer(network, id)->descriptor;
        lw_family family = lw_kind_describe(descriptor->kind)->family;
        const lw_field *field = family == LW_FAMILY_CONVOLUTION || family == LW_FAMILY_POOLING
                                    ? lw_kind_find_field(descriptor->kind, "layout")
                                    : NULL;
        layouts |= field != NULL ? 1U << lw_field_get(descriptor, field).integer : 0;
    }
    return layouts;
}

bool lw_layouts_differ(const lw_network *a, const lw_network *b) {
    unsigned layouts[] = {lw_layouts_in(a), lw_layouts_in(b)};
    return layouts[0] != 0 && layouts[1] != 0 && layouts[0] != layouts[1];
}

/* The axes that have one size in both shapes, or one name. */
static int count_alike(const lw_network *const networks[2], lw_shape a, const lw_shape *b) {
    int count = 0;
    for (int axis = 0; axis < a.rank && axis < b->rank; axis++) {
        const char *names[] = {lw_network_dim_name(networks[0], a.dims[axis]),
                               lw_network_dim_name(networks[1], b->dims[axis])};
        count += (a.dims[axis] >= 0 && a.dims[axis] == b->dims[axis]) ||
                 (names[0] != NULL && names[1] != NULL && strcmp(names[0], names[1]) == 0);
    }
    return count;
}

bool lw_declares_order(const lw_network *const networks[2], const lw_tensor *from,
                       const lw_tensor *to, lw_axis_order order) {
    const lw_shape *own = from->declared != NULL ? from->declared : &from->array.shape;
    const lw_shape *other = to->declared != NULL ? to->declared : &to->array.shape;
    return (own->rank >= 0 && other->rank >= 0 && own->rank != other->rank) ||
           count_alike(networks, lw_ordered_shape(order, own), other) >
               count_alike(networks, *own, other);
}

/* The wanted shape, with 1 for what is open unless one open size takes all that is left. */
static lw_shape settle(const lw_shape *wanted, int64_t count) {
    lw_shape shape = *wanted;
    int open = -1;
    for (int axis = shape.rank - 1; axis >= 0; axis--) {
        open = shape.dims[axis] < 0 ? axis : open;
        shape.dims[axis] = shape.dims[axis] < 0 ? 1 : shape.dims[axis];
    }
    if (open >= 0 && lw_shape_count(&shape) > 0) {
        shape.dims[open] = count / lw_shape_count(&shape);
    }
    return shape;
}

lw_shape lw_boundary_shape(lw_axis_order order, const lw_shape *from, const lw_shape *to) {
    lw_shape ordered = lw_ordered_shape(order, from);
    return lw_shape_allows(to, &ordered) ? ordered : settle(to, lw_shape_count(from));
}

lw_orders lw_boundary_orders(const lw_shape *from, const lw_shape *to, bool layouts_differ) {
    lw_orders orders = {0};
    lw_shape settled = lw_boundary_shape((lw_axis_order){0}, from, to);
    bool fits_as_it_is = lw_order_fits((lw_axis_order){0}, from, &settled);
    lw_axis_order to_first = lw_order_to_channels_first(from->rank);
    lw_axis_order moves[] = {to_first, lw_order_inverse(to_first)};
    orders.count = lw_shape_allows(to, from);
    for (size_t i = 0; (layouts_differ || !lw_shape_allows(to, from)) && to_first.rank > 0 && i < 2;
         i++) {
        lw_shape ordered = lw_ordered_shape(moves[i], from);
        if (lw_shape_allows(to, &ordered)) {
            orders.items[orders.count++] = moves[i];
        }
    }
    lw_orders others = lw_find_orders(from, &settled);
    if (orders.count == 0 && others.count > 0) {
        /* Of those that fit, the first keeps axes of equal size in their order. */
        orders.items[orders.count++] = others.items[others.count > 1 && !fits_as_it_is];
    }
    return orders;
}

lw_axis_order lw_order_by_use(const lw_tensor *from, const lw_tensor *to) {
    return lw_order_then(lw_frame_for_users(from), lw_order_inverse(lw_frame_for_users(to)));
}

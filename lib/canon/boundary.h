/* The layouts in which two files of one network may take an input or give an output. */
#ifndef LW_CANON_BOUNDARY_H
#define LW_CANON_BOUNDARY_H

#include "canon/order.h"

/* A bit for each layout that some convolution or pool has. */
unsigned lw_layouts_in(const lw_network *network);
/* Whether the layers of one have their channels first, and those of the other last. */
bool lw_layouts_differ(const lw_network *a, const lw_network *b);

/* The orders from one shape to another that a caller could be expected to know of, the likeliest
 * first: those that the shapes call for, or that move the channels where `layouts_differ`. `to` may
 * have open sizes. If the counts agree and no order fits, it gives the one that moves nothing. */
lw_orders lw_boundary_orders(const lw_shape *from, const lw_shape *to, bool layouts_differ);

/* Whether the shapes that two files declare for an output tell a caller of an order from one to the
 * other: they are more alike in it than as they stand. */
bool lw_declares_order(const lw_network *const networks[2], const lw_tensor *from,
                       const lw_tensor *to, lw_axis_order order);

/* The shape that an array of shape `from` has in an order, as far as `to` leaves that open. */
lw_shape lw_boundary_shape(lw_axis_order order, const lw_shape *from, const lw_shape *to);

/* The order from one input to another in which the first layers to care about layout see the same.
 */
lw_axis_order lw_order_by_use(const lw_tensor *from, const lw_tensor *to);

#endif

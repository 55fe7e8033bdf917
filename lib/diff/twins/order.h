/* The ways in which one tensor can be another with its axes reordered. */
#ifndef LW_DIFF_TWINS_ORDER_H
#define LW_DIFF_TWINS_ORDER_H

#include <layerwalk/array.h>

enum {
    LW_MOST_ORDERS = 24,
};

/* Axis i of the result is axis `axes[i]` of the source; then it is reshaped. */
typedef struct lw_order {
    int64_t axes[LW_MAX_RANK];
    bool keeps_sizes; /* The reshaping only adds or drops axes of size 1. */
} lw_order;

typedef struct lw_orders {
    lw_order items[LW_MOST_ORDERS];
    size_t count;
} lw_orders;

lw_order lw_order_unchanged(void);
/* Whether it moves any element of an array of this shape. */
bool lw_order_moves(const lw_order *order, const lw_shape *source);

/* None unless the shapes have equally many elements. The first leaves the elements as they lie. */
lw_orders lw_find_orders(const lw_shape *from, const lw_shape *to);

/* Where an element of the source lies in the result. */
size_t lw_order_locate(const lw_order *order, const lw_shape *source, size_t index);

/* Replaces an owned array by its reordered elements, in the shape `to`. */
LW_MUST_USE lw_status lw_reorder(lw_array *array, const lw_order *order, const lw_shape *to,
                                 lw_error *error);
/* Undoes that, for a source of the shape `from`. */
LW_MUST_USE lw_status lw_reorder_back(lw_array *array, const lw_order *order, const lw_shape *from,
                                      lw_error *error);

#endif

/* A constant as a layer uses it: a view of the stored elements, which are not copied. */
#ifndef LW_CANON_WEIGHT_H
#define LW_CANON_WEIGHT_H

#include "canon/axis_order.h"

#include <layerwalk/changes.h>

typedef struct lw_weight {
    const char *name;
    const lw_tensor *tensor; /* NULL if it was worked out. */
    lw_array array;          /* Without data if that is missing. */
    const lw_quantisation *codes;
    lw_dtype stored_as;  /* Before any cast. */
    lw_shape shape;      /* The array's elements are first given this shape, */
    lw_axis_order order; /* then this order, */
    /* and then a factor, by their index along an axis of the result. */
    const double *factors;
    int factor_axis;
    /* If a converter had to compute it, its rounding may be this far off, beside a few ulps. */
    bool is_computed;
    double slack;
} lw_weight;

lw_weight lw_weight_of(const lw_tensor *tensor, const lw_array *array);
/* With the order applied. */
lw_shape lw_weight_shape(const lw_weight *weight);
bool lw_weight_is_readable(const lw_weight *weight);
/* Real numbers, by flat index in that shape. */
void lw_weight_read(const lw_weight *weight, size_t start, size_t count, double *values);

/* A rough hash is the same after rounding, more often than not. */
uint64_t lw_weight_hash(const lw_weight *weight, bool rough);

/* For two readable weights of one shape. Fills in the figures of `difference`. */
void lw_weights_measure(const lw_weight *a, const lw_weight *b, const lw_changes_options *options,
                        lw_difference *difference);

/* How far from 1 the factors are, if b is a with a factor for each index of axis 0. Else infinity.
 */
double lw_weights_channel_drift(const lw_weight *a, const lw_weight *b);
double lw_weight_largest(const lw_weight *weight);

bool lw_quantisation_equal(const lw_quantisation *a, const lw_quantisation *b);

#endif

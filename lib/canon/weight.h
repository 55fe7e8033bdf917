/* A constant as a layer uses it: a view of the stored elements, which are not copied. */
#ifndef LW_CANON_WEIGHT_H
#define LW_CANON_WEIGHT_H

#include "canon/order.h"

typedef struct lw_weight {
    const char *name;
    const lw_tensor *tensor; /* NULL if it was worked out. */
    const lw_layer *maker;   /* Then the last layer that did more than rearrange it, if any. */
    lw_array array;          /* Without data if that is missing. */
    const lw_quantisation *codes;
    lw_dtype stored_as;  /* Before any cast. */
    lw_shape shape;      /* The array's elements are first given this shape, */
    lw_axis_order order; /* then this order, */
    /* and then a factor, by their index along an axis of the result. */
    const double *factors;
    int factor_axis;
    double lowest; /* If it is negative, any element below it is read as this. */

    /* How far it can be from the numbers that were meant: */
    bool is_computed;    /* A converter would round in working it out. */
    double largest_term; /* Of those that were summed into it. */
    double step;         /* The largest that its file states between two codes; 0 for none. */
    bool has_rounded_factors;
} lw_weight;

lw_weight lw_weight_of(const lw_tensor *tensor, const lw_array *array);
/* With the order applied. */
lw_shape lw_weight_shape(const lw_weight *weight);
bool lw_weight_is_readable(const lw_weight *weight);
/* Real numbers, by flat index in that shape. */
void lw_weight_read(const lw_weight *weight, size_t start, size_t count, double *values);
/* NaN unless the weight, which may be NULL, is one number that can be read. */
double lw_weight_number(const lw_weight *weight);
/* The largest finite magnitude; 0 for a weight that cannot be read. */
double lw_weight_largest(const lw_weight *weight);

/* A rough hash is the same after rounding, more often than not. */
uint64_t lw_weight_hash(const lw_weight *weight, bool rough);

bool lw_quantisation_equal(const lw_quantisation *a, const lw_quantisation *b);

#endif

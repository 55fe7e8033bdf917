/* Float16's range without its rounding: an interpreter computes in wide floats, and in some layers
 * what is too large becomes infinite. */
#ifndef LW_BACKENDS_REFERENCE_RANGE_H
#define LW_BACKENDS_REFERENCE_RANGE_H

#include "backends/reference/interpreter.h"

/* A layer that had to hold a magnitude too large for float16. */
typedef struct lw_excess {
    const lw_layer *layer;
    double peak;
} lw_excess;

typedef struct lw_half_range {
    bool everywhere; /* It applies to every float, and not only to tensors declared as float16. */
    size_t held;     /* How many of the first `excesses` overflow. The others are only listed. */
    /* In the order in which they were met, over all runs. It has a zeroed place for each layer. */
    lw_excess *excesses;
    size_t excess_count;
    size_t *place_of; /* By layer id, from zeros: 1 + its place among them. */
} lw_half_range;

/* It borrows `range`. */
lw_interference lw_half_range_interference(lw_half_range *range);

#endif

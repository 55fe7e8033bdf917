/* The real numbers that a quantised tensor can stand for, however its format states them. */
#ifndef LW_CANON_STEPS_H
#define LW_CANON_STEPS_H

#include "graph/network.h"

/* {0} for a tensor that is not quantised, or has a scale for each channel. */
typedef struct lw_steps {
    double scale;
    double zero_point;
    double lowest; /* As real numbers. */
    double highest;
    bool holds_codes; /* Otherwise it holds real numbers that were rounded to the steps. */
} lw_steps;

lw_steps lw_steps_of(const lw_tensor *tensor);
/* Whether it only moves or selects the elements of its first input. */
bool lw_passes_codes_on(const lw_layer *layer);

/* Whether two tensors have one integer type, and only one says what its numbers stand for. */
static inline bool lw_shares_codes(const lw_steps *own, lw_dtype own_type, const lw_steps *other,
                                   lw_dtype other_type) {
    return own_type == other_type && own->holds_codes != other->holds_codes;
}

/* These replace an owned array, and leave it alone unless the steps are those of codes. */
LW_MUST_USE lw_status lw_decode(lw_array *array, const lw_steps *steps, lw_error *error);
LW_MUST_USE lw_status lw_encode(lw_array *array, const lw_steps *steps, lw_dtype codes,
                                lw_error *error);

/* How far a quantised value is from a real number, beyond what rounding and saturation explain. */
double lw_steps_excess(const lw_steps *steps, double real, double quantised);

#endif

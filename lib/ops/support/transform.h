/* The discrete Fourier transform of one signal, in float64 and in N log N steps for any length. */
#ifndef LW_OPS_SUPPORT_TRANSFORM_H
#define LW_OPS_SUPPORT_TRANSFORM_H

#include "ops/op.h"

#include <complex.h>

typedef struct lw_transform {
    size_t length;
    double complex *source;
    double complex *result;

    /* If the length has only small factors. */
    double complex *roots; /* Of unity, in the transform's direction. */

    /* Otherwise. */
    struct lw_transform *padded; /* Forwards, and of a power of two. */
    double complex *chirp;
    double complex *chirp_spectrum;
} lw_transform;

/* Its memory lasts for the call. `length` is not 0. */
LW_MUST_USE lw_status lw_transform_open(lw_call *call, size_t length, bool inverse,
                                        lw_transform *self);
/* From `source` to `result`. An inverse is not divided by the length. */
void lw_transform_apply(const lw_transform *self);

#endif

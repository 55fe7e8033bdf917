/* Simulated rounding. A trial computes layers with their numbers disturbed a little, as the honest
 * kernels of some runtime might. That shows, element by element, how far rounding can move a
 * result: far where terms cancel or a tie is near, and little where a function saturates. */
#ifndef LW_OPS_ROUNDING_TRIAL_H
#define LW_OPS_ROUNDING_TRIAL_H

#include "ops/op.h"

#include <stdatomic.h>
#include <string.h>

struct lw_trial {
    /* From 1. Each even trial mirrors the one before, so that one of the two crosses any tie that
     * lies within reach. */
    unsigned number;
    lw_numerics numerics;      /* Of the run that is simulated. */
    atomic_size_t longest_sum; /* Kernels raise it to the terms of each running sum. */
    /* What the run recorded for one tensor. Where a kind leaves a choice, its kernel follows that.
     */
    const lw_tensor *target;
    const lw_array *recorded;
    /* Whether a layer is computed in the trial, and not taken from what the run recorded. */
    bool (*computes)(const void *context, const lw_layer *layer);
    const void *context;
};

/* The most by which numbers are disturbed. */
typedef struct lw_disturbance {
    double relative;
    double underflow; /* Added to magnitudes that are not zero. */
    double absolute;
    double flush; /* Smaller magnitudes may become 0. */
} lw_disturbance;

/* The number of a trial, with a trial and its mirror counted as one; from 0. */
static inline unsigned lw_trial_round(const lw_trial *trial) {
    return (trial->number - 1) / 2;
}

/* In [-1, 1]. It depends on the value and not on its place, so that equal values stay equal, as
 * they do under real rounding, and an exact tie is still a tie. */
static inline double lw_trial_draw(unsigned number, double value) {
    uint64_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    uint32_t hash = (uint32_t)(bits >> 32) * 0x85ebca6bU + (uint32_t)(bits ^ (bits >> 16));
    hash += (number + 1) / 2 * 0x9e3779b9U;
    hash = (hash ^ (hash >> 16)) * 0x7feb352dU;
    hash = (hash ^ (hash >> 15)) * 0x846ca68bU;
    return (int32_t)(hash ^ (hash >> 16)) * (number % 2 == 1 ? 0x1p-31 : -0x1p-31);
}

/* The least magnitude of a float type that is not subnormal. */
static inline double lw_least_normal(lw_dtype dtype) {
    return lw_dtype_describe(dtype)->smallest / lw_dtype_describe(dtype)->epsilon;
}

/* Whether the run may hold the real numbers behind a quantised layer in 16 bits. */
static inline bool lw_trial_is_narrow(const lw_trial *trial) {
    return lw_dtype_describe(trial->numerics.storage)->bits == 16;
}

/* disturb.c */

/* Points a layer's operands at disturbed copies in `scratch`. The layer computes in `precision`. */
LW_MUST_USE lw_status lw_disturb_operands(const lw_trial *trial, const lw_layer *layer,
                                          const lw_array **operands, lw_dtype precision,
                                          lw_disturbance size, lw_arena *scratch, lw_error *error);
/* Disturbs one of a call's float results. */
void lw_disturb_result(const lw_trial *trial, const lw_call *call, lw_array *result,
                       lw_dtype precision, lw_disturbance size);

/* For a kernel of codes: disturbs the real numbers that a step of it gave, if runtimes approximate
 * that step. `trial` may be NULL. */
void lw_disturb_inner_step(const lw_trial *trial, const lw_descriptor *step, lw_array *reals);

/* algorithms.c: the errors of runtimes' algorithms, which disturbing each term does not show. */

void lw_disturb_by_algorithm(const lw_trial *trial, const lw_call *call, lw_array *result);

#endif

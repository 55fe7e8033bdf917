/* Simulated rounding. Running layers again with their numbers disturbed a little shows, element by
 * element, how much honest rounding can move the result: much where terms cancel or a tie is near,
 * and little where a function saturates. */
#ifndef LW_REPLAY_NOISE_H
#define LW_REPLAY_NOISE_H

#include "backends/reference/interpreter.h"

#include <layerwalk/diff.h>

typedef struct lw_noise {
    const lw_diff_options *options;
    lw_dtype precision; /* That the run imposed on every layer, if any. */
    bool uses_winograd; /* The runtime computes small convolutions on tiles of up to 8 cells. */
    bool floors_means;  /* It rounds the mean of a window of codes down. */
    /* 0 disturbs nothing. Each even trial mirrors the one before, so that one of the two crosses
     * any tie that lies within reach. */
    unsigned trial;
    uint64_t decisions; /* A hash of what layers that step have given since it was set to 0. */
} lw_noise;

/* Whether the run may hold the real numbers behind a quantised layer in 16 bits. */
bool lw_noise_is_narrow(const lw_noise *noise);

/* For an interpreter that computes in float32 or float64. It borrows `noise`. */
lw_interference lw_noise_interference(lw_noise *noise);

/* In [-1, 1). It depends on the value and not on its place, so that equal values stay equal, as
 * they do under real rounding, and an exact tie is still a tie. */
double lw_noise_draw(double value, unsigned trial);

/* algorithms.c. Each leaves alone a layer that has no such algorithm. */

/* Whether it is a pool that averages. */
bool lw_takes_means(const lw_descriptor *descriptor);
/* A relative error, and an absolute one. */
double lw_summation_error(const lw_layer *layer, const lw_array *input, const lw_array *output);
double lw_chirp_error(const lw_call *call, const lw_array *output);
void lw_disturb_as_running_sum(const lw_call *call, lw_array *output, unsigned trial);
void lw_disturb_as_winograd(const lw_call *call, lw_array *output, unsigned trial);

#endif

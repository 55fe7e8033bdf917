/* Runs a trial of simulated rounding under a run's declared numerics. This sets the size of each
 * layer's disturbance; ops/rounding knows where a layer takes it. */
#ifndef LW_REPLAY_NOISE_H
#define LW_REPLAY_NOISE_H

#include "backends/reference/interpreter.h"
#include "ops/rounding/trial.h"

#include <layerwalk/diff.h>

typedef struct lw_noise {
    /* Number 0 disturbs nothing. Its storage type is the coarsest that the values are known to have
     * passed through, apart from the model's own. */
    lw_trial trial;
    bool ignores_model_types;       /* The run declared a storage type in their place. */
    bool casts_keep_range;          /* What is too large for a narrow float passes a cast to it. */
    const lw_diff_options *options; /* Trials use up the tolerances of these, unless NULL. */
    uint64_t decisions; /* A hash of what layers that step have given since it was set to 0. */
} lw_noise;

/* The type in which the run kept a tensor. */
lw_dtype lw_noise_storage(const lw_noise *noise, const lw_tensor *tensor);
/* The magnitude under which the run may take a number of this type for 0. */
double lw_noise_flush(const lw_noise *noise, lw_dtype storage);

/* For an interpreter that computes in float32 or float64. It borrows `noise`. */
lw_interference lw_noise_interference(lw_noise *noise);

#endif

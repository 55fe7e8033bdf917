/* Finding the optimiser passes at fault, by turning passes off. */
#ifndef LW_JOBS_FIND_PASS_H
#define LW_JOBS_FIND_PASS_H

#include "jobs/trial.h"

/* Sets `passes` and `workaround` in each culprit that an optimiser causes, and says in `detail`
 * where a kernel does. `options` are those that gave the diff. */
LW_MUST_USE lw_status lw_find_passes(lw_defendant sides[2], const lw_diff_options *options,
                                     lw_diff *diff, lw_error *error);

/* Adds to the error of a run that was never prepared the passes without which it would be. */
void lw_explain_failure(lw_defendant *side, lw_error *error);

#endif

/* Looking for the options that rid a runtime of a fault, by running it again. */
#ifndef LW_JOBS_COMPARE_CURES_H
#define LW_JOBS_COMPARE_CURES_H

#include "jobs/trial.h"

/* Gives each culprit that may be a runtime's its cures and the passes at fault, or says why it has
 * none. `options` are those that gave the diff. */
LW_MUST_USE lw_status lw_find_cures(lw_defendant sides[2], const lw_diff_options *options,
                                    lw_diff *diff, lw_error *error);

/* Adds to the error of a side that failed to load or to run the options with which it does. */
void lw_cure_failure(lw_defendant *side, lw_error *error);

#endif

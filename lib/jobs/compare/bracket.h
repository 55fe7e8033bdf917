/* Narrowing down a fault that goes away when every tensor is exposed. */
#ifndef LW_JOBS_COMPARE_BRACKET_H
#define LW_JOBS_COMPARE_BRACKET_H

#include "jobs/trial.h"

/* Replaces each such culprit by the fewest layers that can be seen to make the fault. */
LW_MUST_USE lw_status lw_bracket_hidden_faults(lw_defendant sides[2],
                                               const lw_diff_options *options, lw_diff *diff,
                                               lw_error *error);

#endif

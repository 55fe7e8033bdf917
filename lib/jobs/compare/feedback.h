/* Which outputs of a model become which inputs of its next step. */
#ifndef LW_JOBS_COMPARE_FEEDBACK_H
#define LW_JOBS_COMPARE_FEEDBACK_H

#include "jobs/compare/steps.h"

/* Sets `feedback` and `logits`: from pairs of an output and an input, and by the usual names. Fails
 * if the model cannot be stepped with those. */
LW_MUST_USE lw_status lw_find_feedback(lw_steps_feed *steps, lw_attributes pairs, lw_error *error);

#endif

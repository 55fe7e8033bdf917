/* The limits that a user sets. */
#ifndef LW_REPLAY_TOLERANCES_H
#define LW_REPLAY_TOLERANCES_H

#include "trace/recording.h"

#include <layerwalk/diff.h>

/* The one for a tensor or for the layer that computes it. NULL if the built-in limits apply. */
const lw_tolerance *lw_find_tolerance(const lw_diff_options *options, const lw_tensor *tensor);
const lw_tolerance *lw_find_recorded_tolerance(const lw_diff_options *options,
                                               const lw_recorded_tensor *tensor);
/* Fails for a negative number, and for NaN, which no error would exceed. */
LW_MUST_USE lw_status lw_check_limits(double absolute, double relative, lw_error *error);
/* Also fails if one names nothing in either run. `b` may be NULL. */
LW_MUST_USE lw_status lw_check_tolerances(const lw_diff_options *options, const lw_recording *a,
                                          const lw_recording *b, lw_error *error);

#endif

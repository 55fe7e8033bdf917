/* A second opinion on a verdict, since the reference can itself be wrong. */
#ifndef LAYERWALK_WITNESS_H
#define LAYERWALK_WITNESS_H

#include <layerwalk/diff.h>

LW_BEGIN_DECLS

/* Adds to the `detail` of each culprit that replay found whether `witness`, a run of the same model
 * and inputs on another runtime, has the blamed values too. `runs` and `options` are those that
 * gave the diff; the second run is NULL after an audit. The verdict stays as it is. Fails if the
 * witness is of another model, or is not independent of the reference and of a blamed run. */
LW_API LW_MUST_USE lw_status lw_consult_witness(const lw_recording *const runs[2],
                                                const lw_recording *witness,
                                                const lw_diff_options *options, lw_diff *diff,
                                                lw_error *error);

LW_END_DECLS

#endif

/* Running a specimen on the backend, and judging what comes back. */
#ifndef LW_JOBS_EXERCISE_ATTEMPT_H
#define LW_JOBS_EXERCISE_ATTEMPT_H

#include "jobs/exercise/specimen.h"

/* Start from {0}. */
typedef struct lw_attempt {
    lw_case_result result;
    bool has_hung;
    lw_diff *diff;   /* Of a wrong result. The holder frees it. */
    lw_error reason; /* Of a case that was refused, crashed or went unjudged. */
} lw_attempt;

static inline bool lw_fails_alike(const lw_attempt *a, const lw_attempt *b) {
    return a->result == b->result && a->has_hung == b->has_hung;
}

/* attempt.c. Both replace what the attempt held. */

typedef enum lw_patience {
    LW_WAIT_BRIEFLY, /* Far longer than other cases took, so that a hang is only suspected. */
    LW_WAIT_IN_FULL,
} lw_patience;

/* One untouched run, which is cheap. */
LW_MUST_USE lw_status lw_attempt_outputs(lw_workshop *workshop, const lw_specimen *specimen,
                                         lw_patience patience, lw_attempt *attempt);
/* All that `compare` does: the layer, the mistake, the pass and the cure. */
LW_MUST_USE lw_status lw_attempt_traced(lw_workshop *workshop, const lw_specimen *specimen,
                                        lw_attempt *attempt);

/* shrink.c: takes from the sketch all without which its case still fails as it did at `first`. The
 * specimen is the sketch's, before and after. */
LW_MUST_USE lw_status lw_shrink(lw_workshop *workshop, const lw_attempt *first, lw_arena *arena,
                                lw_sketch *sketch, lw_specimen *specimen);

#endif

/* The result of an exercise while it grows: the counts, and each fault once. */
#ifndef LW_JOBS_EXERCISE_LEDGER_H
#define LW_JOBS_EXERCISE_LEDGER_H

#include "base/map.h"
#include "jobs/exercise/attempt.h"

typedef struct lw_ledger {
    lw_exercise_result result;               /* First, so that a result leads to its ledger. */
    lw_exercise_row rows[LW_KIND_COUNT + 1]; /* By kind, and then the chains. */
    lw_list faults;                          /* lw_exercise_fault */
    lw_list sightings;                       /* Private to faults.c. */
    lw_arena arena;
} lw_ledger;

/* faults.c. Both are for a case that has been cut down. */

/* Adds the case to an earlier fault, if one of that fault's was just like it. */
LW_MUST_USE lw_status lw_count_known_fault(lw_ledger *ledger, const lw_specimen *specimen,
                                           const lw_attempt *attempt, bool *is_known,
                                           lw_error *error);
/* Adds it to an earlier fault with the same cause, or else as a new one. It takes the attempt's
 * diff. The attempt becomes right if a traced run clears the case. */
LW_MUST_USE lw_status lw_file_fault(lw_ledger *ledger, lw_workshop *workshop,
                                    const lw_specimen *specimen, size_t number, bool repeats,
                                    lw_attempt *attempt);

/* deliver.c */

LW_MUST_USE lw_status lw_prepare_folder(const lw_exercise_options *options, lw_error *error);
/* Writes the fault's folder, whole or not at all. */
LW_MUST_USE lw_status lw_deliver_fault(const lw_workshop *workshop, const lw_specimen *specimen,
                                       const lw_exercise_fault *fault);

#endif

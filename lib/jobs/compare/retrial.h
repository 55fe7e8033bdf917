/* Whether a fault is still there when one side runs its sample again, with other options. */
#ifndef LW_JOBS_COMPARE_RETRIAL_H
#define LW_JOBS_COMPARE_RETRIAL_H

#include "jobs/trial.h"

#include <layerwalk/list.h>

/* Start from {.sides, .options, .diff, .error}, and free `trials`. */
typedef struct lw_retrial {
    lw_defendant *sides;
    const lw_diff_options *options;
    const lw_diff *diff; /* NULL if the fault is a failure to run. */
    lw_list trials;      /* So far. Culprits that have one cause ask for the same ones. */
    lw_error *error;

    /* The fault at hand. */
    lw_side side;
    size_t culprit;
} lw_retrial;

typedef enum lw_fate {
    LW_FATE_CURED,
    LW_FATE_WRONG,
    LW_FATE_DIFFERS, /* Something is left, which may not be this side's fault. */
    LW_FATE_FAILS,
    LW_FATE_VARIES, /* From one run to the next. */
} lw_fate;

typedef struct lw_sighting {
    lw_fate fate;
    double error; /* The relative L2 error of the culprit's tensor. */
} lw_sighting;

bool lw_may_be_on(const lw_culprit *culprit, lw_side side);

/* One run, which proves nothing. `backend` is NULL if memory ran out. */
LW_MUST_USE lw_status lw_retry_once(lw_retrial *self, const char *backend, lw_sighting *seen);
/* As many runs as must agree for something to be stated. */
LW_MUST_USE lw_status lw_retry(lw_retrial *self, const char *backend, lw_sighting *seen);
/* Whether the side's own options give the same fault again, with the same error. */
LW_MUST_USE lw_status lw_fault_repeats(lw_retrial *self, bool *repeats);

/* find_pass.c: the fewest passes without which the fault is gone; none if no passes do that. */
LW_MUST_USE lw_status lw_find_passes(lw_retrial *self, lw_names *passes);

/* tally.c: for a fault that replay found. */

typedef struct lw_tally {
    size_t runs; /* 0 if the backend fails. */
    size_t wrong;
    double error; /* The largest of any run. */
} lw_tally;

/* Runs the culprit's sample until the fault has shown a few times, or seems not to. */
lw_tally lw_count_faults(lw_retrial *self);
/* Whether a backend is right in so many runs that the fault would have shown, by its `usual` rate.
 */
bool lw_cures_rare_fault(lw_retrial *self, const char *backend, lw_tally usual, lw_tally *tally);

#endif

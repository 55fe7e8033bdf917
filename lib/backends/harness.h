/* What lasts over many short runs of one backend: its runner, and a scratch folder. A run uses it
 * if its limits name it. */
#ifndef LW_BACKENDS_HARNESS_H
#define LW_BACKENDS_HARNESS_H

#include "backends/runner/host/process.h"

#include <layerwalk/backend.h>

typedef enum lw_failure {
    LW_FAILURE_NONE,    /* If the run failed, that was not the backend's doing. */
    LW_FAILURE_REFUSAL, /* It said that it cannot run the model. */
    LW_FAILURE_CRASH,
    LW_FAILURE_HANG,
} lw_failure;

typedef struct lw_harness {
    const lw_own_backend *own; /* If it is set, it stands for every backend but the reference. */
    bool outputs_only;         /* A runner may leave out all but the untouched run. */
    lw_failure failure;        /* Of the last run. */

    const char *folder;
    lw_sweeper *sweeper;
    lw_child child;
    bool has_child; /* It waits for the next request. */
    lw_arena arena;
} lw_harness;

/* Makes the folder. Close the harness even if this fails. */
LW_MUST_USE lw_status lw_harness_open(lw_harness *harness, lw_error *error);
/* Ends the runner, so that the next run has a fresh one. */
void lw_harness_dismiss_runner(lw_harness *harness);
void lw_harness_close(lw_harness *harness);

#endif

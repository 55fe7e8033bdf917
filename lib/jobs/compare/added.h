/* What becomes of a sample that `compare` added, if a model or a runtime cannot run it. */
#ifndef LW_JOBS_COMPARE_ADDED_H
#define LW_JOBS_COMPARE_ADDED_H

#include "jobs/trial.h"

/* Start from {.sides}, and close it whatever happens. */
typedef struct lw_added {
    lw_defendant
        *sides;     /* Both. A sample is dropped, with those after it, from both their feeds. */
    lw_text reason; /* Why one was; empty if none was. */
    /* Where only one model can run the sample: the other's layer that cannot, and more of it. */
    const lw_layer *layer;
    lw_side side;
    size_t sample;
    const lw_tensor *input; /* Of that model, with a new size. */
    lw_shape shape;
    lw_arena arena;
} lw_added;

/* Before any run: drops what the shapes alone show that a side cannot take. */
LW_MUST_USE lw_status lw_added_screen(lw_added *added, lw_error *error);

/* After a side's run has failed with `error`. Gives LW_OK if a sample was dropped, so that the run
 * is worth making again; otherwise the error, with what has been learnt of it. */
LW_MUST_USE lw_status lw_added_recover(lw_added *added, lw_side side, lw_error *error);

/* Adds the finding or the note for a sample that was dropped. */
LW_MUST_USE lw_status lw_added_report(const lw_added *added, lw_diff *diff, lw_error *error);

void lw_added_close(lw_added *added);

#endif

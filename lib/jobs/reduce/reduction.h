/* The state of one reduction: a changing choice of layers, and the values around it. */
#ifndef LW_JOBS_REDUCE_REDUCTION_H
#define LW_JOBS_REDUCE_REDUCTION_H

#include "replay/replay.h"

#include <layerwalk/export.h>
#include <layerwalk/reduce.h>

typedef struct lw_reducer {
    const lw_network *network;
    const lw_recording *run;
    const lw_culprit *culprit;
    lw_diff_options options;
    const char *backend; /* With its options; NULL if the run cannot be repeated. */
    const char *folder;  /* Where the files are put together. */
    lw_replayer *replayer;
    bool *chosen;     /* By layer id. */
    lw_array *values; /* Two for each tensor id, once needed: as an output, then as an input. */

    /* What the choice amounts to. */
    lw_list layers;  /* const lw_layer * */
    lw_list inputs;  /* lw_value */
    lw_list outputs; /* lw_value */

    lw_arena arena;
    lw_error *error;
} lw_reducer;

/* part.c: fills the three lists from `chosen`. Sets `complete` unless a value cannot be had. */
LW_MUST_USE lw_status lw_reducer_outline(lw_reducer *reducer, bool *complete);

/* search.c: chooses and outlines the fewest layers that show the fault. Fails if none do. */
LW_MUST_USE lw_status lw_reducer_search(lw_reducer *reducer);

/* trial.c */

/* Writes the outlined part as the folder's model, and runs it on the backend. */
LW_MUST_USE lw_status lw_reducer_try(lw_reducer *reducer, bool *shows_fault);
/* Writes the model, its test data and its README. */
LW_MUST_USE lw_status lw_reducer_deliver(lw_reducer *reducer);

#endif

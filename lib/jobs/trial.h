/* Trial runs: one side of a comparison again, on one sample, with other options. */
#ifndef LW_JOBS_TRIAL_H
#define LW_JOBS_TRIAL_H

#include "base/arena.h"

#include <layerwalk/backend.h>
#include <layerwalk/diff.h>

/* One side of a comparison, and all that is needed to run it again. */
typedef struct lw_defendant {
    const lw_network *network;
    const char *backend;
    lw_feed feed;
    lw_run_limits limits;
    lw_recording *recording; /* NULL if the run failed. */
    lw_optimiser optimiser;  /* Without a `setting` if the backend has no passes to turn off. */
    bool was_prepared;
    size_t last_fetched; /* The index of the sample that its run last asked for. */
    lw_arena arena;
} lw_defendant;

/* Fills `optimiser` and `was_prepared` during the defendant's run. */
lw_bound_visitor lw_defendant_visitor(lw_defendant *defendant);

/* The defendant's backend with one option set, as in "threads=1". NULL when out of memory. */
const char *lw_backend_with(lw_defendant *defendant, const char *option);
/* The same with these passes off too, or with all optimisation off if there are none. */
const char *lw_backend_without(lw_defendant *defendant, lw_names passes);

/* The options for judging runs of `network` alone, which may be a part or a twin of what `given`
 * was for: a tolerance that names nothing in it is left out. They point into the arena. */
LW_MUST_USE lw_status lw_trial_options(const lw_diff_options *given, const lw_network *network,
                                       lw_arena *arena, lw_diff_options *options, lw_error *error);

typedef struct lw_repetition {
    size_t sample; /* Its number, which the first run keeps. */
    size_t count;
} lw_repetition;

/* Runs one sample so many times, records it in `trace`, and gives a recording for the caller to
 * free. `only` is as in lw_recorder. If `trace` is NULL, it only sees whether the run succeeds. */
LW_MUST_USE lw_status lw_trial_run(const lw_defendant *defendant, const char *backend,
                                   lw_repetition repetition, lw_names only, lw_trace *trace,
                                   lw_recording **recording, lw_error *error);

#endif

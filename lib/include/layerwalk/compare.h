/* The whole job of comparing two backends: trace on each, and diff. */
#ifndef LAYERWALK_COMPARE_H
#define LAYERWALK_COMPARE_H

#include <layerwalk/backend.h>
#include <layerwalk/diff.h>

LW_BEGIN_DECLS

typedef struct lw_compare_options {
    /* The second may be NULL, for the same network on both sides. */
    const lw_network *networks[2];
    /* NULL is `reference` on side a, and the format's own runtime on side b. */
    const char *backends[2];
    /* For the network of `feed_side`. The other gets the same inputs in its own layout and type. */
    const lw_feed *feed;
    lw_side feed_side;
    lw_tensor_pairs pairs;
    lw_trace *trace; /* Gets both runs. If it is NULL, they are not kept. */
    const lw_tolerance *tolerances;
    size_t tolerance_count;
    lw_run_limits limits;
    lw_bound_visitor observer; /* Optional: also taken through both runs. */
    lw_progress progress; /* Optional: told how judging goes, each time that runs are judged. */
    bool allow_unjudged;  /* As for lw_diff_runs(), */
    bool no_explain;      /* and so are these. */
    lw_pass_marks marks;
    /* Unless it is 0, runs the models in a loop, with a sample for each step. Both get side a's
     * outputs as inputs of the next step: `present` as `past`, the best token, and what `feedback`
     * names. The feed is for side a, and has one sample, or one for each step. */
    size_t step_count;
    lw_attributes feedback; /* Each an output's name, and an input's. */
} lw_compare_options;

/* Where a runtime is wrong, or fails to load the model, it is run again with passes turned off, to
 * find the one at fault; those runs are not kept. A sample that the feed added is dropped if a
 * model cannot run it, which is a finding if the other model can. The caller frees the result with
 * lw_diff_free(). */
LW_API LW_MUST_USE lw_status lw_compare(const lw_compare_options *options, lw_diff **diff,
                                        lw_error *error);

LW_END_DECLS

#endif

/* Running a model in a loop: a feed in which each sample is made from the outputs of the last. */
#ifndef LW_JOBS_COMPARE_STEPS_H
#define LW_JOBS_COMPARE_STEPS_H

#include "jobs/inputs/decoder.h"
#include "jobs/trial.h"

#include <layerwalk/compare.h>

typedef struct lw_steps_feed {
    lw_feed feed;
    const lw_feed *source; /* Gives the first step, and in later ones what is not fed back. */
    const lw_network *network;
    const lw_defendant *leader; /* The side whose outputs both get. Set it before any step runs. */
    lw_decoder decoder;
    const lw_tensor **feedback; /* For each input: the output that it gets, or NULL. */
    const lw_tensor *logits;    /* NULL unless the next tokens are chosen from them. */
    lw_list steps;              /* lw_array *: the inputs of each step that is known so far. */
    lw_array *given;            /* Room for a sample of the source. */
    lw_array *served;           /* The inputs that the feed gave last. */
    lw_arena arena;
} lw_steps_feed;

/* For side a's network, from the options' feed. It must not move. Close it even if this fails. */
LW_MUST_USE lw_status lw_steps_open(lw_steps_feed *steps, const lw_compare_options *options,
                                    lw_error *error);
void lw_steps_close(lw_steps_feed *steps);

/* Takes each step's outputs from the leader's run. Without it, the feed runs the leader itself. */
lw_bound_visitor lw_steps_visitor(lw_steps_feed *steps);

/* Fills in `diff->steps` from the two sides' recordings. */
LW_MUST_USE lw_status lw_steps_report(const lw_steps_feed *steps, const lw_defendant sides[2],
                                      lw_diff *diff, lw_error *error);

#endif

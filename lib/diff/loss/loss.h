/* What is lost between runs that are meant to differ by rounding.
 *
 * The outputs are scored over all samples, and held to the user's marks. Without a mark, an output
 * of quantised twins must keep each of its parts. If it does not, the layer whose own error does
 * the harm is found by experiment, and then the rounding in it that makes that error. */
#ifndef LW_DIFF_LOSS_LOSS_H
#define LW_DIFF_LOSS_LOSS_H

#include "diff/loss/parts.h"
#include "diff/pairing/twins.h"

/* cuts.c */

/* For a tensor of the party's model that has this shape in the layout of side a. `tensor` may be
 * NULL. Free the cuts even if this fails. */
LW_MUST_USE lw_status lw_find_cuts(const lw_inquiry *inquiry, const lw_party *party,
                                   const lw_tensor *tensor, const lw_shape *shape, lw_cuts *cuts);
/* The same for a link's tensors. */
LW_MUST_USE lw_status lw_find_link_cuts(const lw_twins *twins, const lw_link *link,
                                        const lw_shape *shape, lw_cuts *cuts);
/* Whether the layer gives the elements of its first input, at most rounded or in another order. */
bool lw_only_rearranges(const lw_layer *layer);

/* scores.c */

/* Adds the sample's outputs to their scores. */
LW_MUST_USE lw_status lw_score_sample(lw_inquiry *inquiry);
/* After the last sample: publishes the scores, and makes a culprit of each mark that is missed. */
LW_MUST_USE lw_status lw_check_marks(lw_inquiry *inquiry);
/* Whether the user has set a mark that applies to the output. */
bool lw_has_mark(const lw_inquiry *inquiry, const char *output);

/* outputs.c */

/* A tensor that a caller sees, and the part of it that is destroyed. */
typedef struct lw_victim {
    lw_link *link;
    lw_tensor_part part;
} lw_victim;

/* Whether an output is the keys or the values of an attention, for the next step to take in. */
LW_MUST_USE lw_status lw_find_if_cache(const lw_tensor *output, bool *is_cache, lw_error *error);
/* Judges an output of twins that are meant to differ. */
LW_MUST_USE lw_status lw_check_twin_output(lw_inquiry *inquiry, const lw_pair *pair);
/* A runtime's fault, however slight, must not hide what quantisation itself destroys. */
LW_MUST_USE lw_status lw_check_loss_beside_faults(lw_inquiry *inquiry);

/* trial.c */

/* Clips the float layers' result, on the guest's values, to all that the guest's codes hold or that
 * the float twin itself had. What lies beyond is inherited, and to cut it off is no loss. */
void lw_clip_inherited(const lw_twins *twins, const lw_link *link, lw_array *real);

/* A link's layers on the guest's values: as real numbers, and as the guest rounded them. */
typedef struct lw_loss_trial {
    lw_twins *twins;
    lw_link *link;
    lw_stretch stretch;
    lw_array results[2]; /* By side, in the layout of side a. */
    bool has_results;    /* They are floats of one shape. */
    lw_cuts cuts;
} lw_loss_trial;

/* The link's sources stay lent until the trial is closed. Close it even if this fails. */
LW_MUST_USE lw_status lw_loss_trial_open(lw_twins *twins, lw_link *link, lw_loss_trial *trial);
void lw_loss_trial_close(lw_loss_trial *trial);
/* The worst part of `actual`, against the real numbers. */
LW_MUST_USE lw_status lw_loss_trial_measure(const lw_loss_trial *trial, const lw_array *actual,
                                            lw_tensor_part *worst);
/* What the host's layers make of the loans as they are now, in the layout of side a. It has no data
 * if they cannot be computed. */
LW_MUST_USE lw_status lw_loss_trial_compute(const lw_loss_trial *trial, lw_array *result);

/* source.c */

/* Blames the layers whose own error destroys the victim, if any alone do. It is also blamed if a
 * fault that a runtime has been blamed for does. */
LW_MUST_USE lw_status lw_blame_loss(lw_twins *twins, const lw_victim *victim, bool *is_blamed);
/* For an output that cannot be judged: blames the layers before it that lost much of their own
 * result, if any did. */
LW_MUST_USE lw_status lw_blame_lossy_layers(lw_twins *twins, const lw_link *output);
/* Blames layers that lost much of their own result, if no simulated rounding shows why. */
LW_MUST_USE lw_status lw_blame_unexplained_loss(lw_twins *twins);

/* reasons.c */

/* Sets the loss's reason, and the facts about its subject. */
LW_MUST_USE lw_status lw_find_reason(lw_loss_trial *trial, lw_loss *loss);

#endif

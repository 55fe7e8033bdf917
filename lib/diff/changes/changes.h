/* Whether the models of two runs differ, and where.
 *
 * Each link between the twins is weighed: by the comparer where their graphs line up, and by an
 * experiment where they do not, or where a difference may be only a spelling. Differences that make
 * up for one another are cleared. The rest become findings. */
#ifndef LW_DIFF_CHANGES_CHANGES_H
#define LW_DIFF_CHANGES_CHANGES_H

#include "diff/pairing/twins.h"

/* survey.c */

/* Sets the inquiry's `twins` if its runs are of two files, or if the user pairs their tensors. */
LW_MUST_USE lw_status lw_twins_open(lw_inquiry *inquiry);
void lw_twins_close(lw_twins *twins);
/* False for a weight that is only the other rounded, as the twins' weights provably are. */
bool lw_counts(const lw_twins *self, const lw_node_difference *difference);

/* The opposite, for one of a node's or a link's differences. It also allows for a norm whose own
 * numbers were quantised before the canonical form folded it in. */
bool lw_is_rounding(const lw_twins *self, const lw_list *all, const lw_node_difference *difference);

/* experiment.c */

typedef struct lw_hearing {
    lw_standing standing; /* Open if a side could not be computed. */
    lw_measure measure;   /* With side a as expected. */
    bool is_hidden;       /* Only made-up values tell the two apart. */
    bool is_misshapen;    /* An earlier difference gave its sources other sizes. */
    /* Between quantised twins: */
    bool has_rounding; /* Something in the stretch is quantised. */
    bool is_off;       /* Some element is more than a few steps off. */
    double sqnr;
    double saturated;
} lw_hearing;

/* Computes both twins from the same values of the link's sources, and judges the results. */
LW_MUST_USE lw_status lw_try_link(lw_twins *self, lw_link *link, bool makes_up_values,
                                  lw_hearing *hearing);
/* Hands the inquiry's hooks the case at `place`, as a fault of a's layers that b's result shows. */
LW_MUST_USE lw_status lw_present_link(lw_twins *self, lw_link *link, size_t place);
/* NULL if the built-in limits apply to the link. */
const lw_tolerance *lw_tolerance_of(const lw_twins *self, const lw_link *link);

/* masks.c */

/* Gives two comparable arrays of a link minus infinity where one has it and the other has a mask's
 * number. Tells whether that goes for a whole row. */
bool lw_equate_masks(const lw_link *link, lw_array arrays[2]);
/* A fused attention gives zeros for a row that is fully masked. Gives the other side's result those
 * too, if its softmax has as many such rows. The stretch's sources must be lent. */
LW_MUST_USE lw_status lw_equate_masked_rows(lw_twins *self, const lw_stretch *stretch,
                                            lw_array results[2]);
/* Sets the pair's `is_mask`, and notes rows that are fully masked. The pair may be NULL. */
LW_MUST_USE lw_status lw_weigh_masks(lw_twins *self, const lw_link *link, lw_pair *pair);
/* Notes such rows also where one twin has an attention in one layer, and the other spells it out.
 */
LW_MUST_USE lw_status lw_weigh_fused_masks(lw_twins *self);

/* outright.c */

/* Whether any of an aligned link's differences counts. */
bool lw_has_differences(const lw_twins *self, const lw_link *link);
bool lw_misreads_codes(const lw_node *node);
/* Whether the link differs by what the comparer found, though its results may not show that. */
LW_MUST_USE lw_status lw_differs_outright(lw_twins *self, const lw_link *link,
                                          const lw_hearing *hearing, bool *differs);
/* Sets the link's `has_lone_arithmetic`. */
LW_MUST_USE lw_status lw_find_lone_arithmetic(lw_twins *self, lw_link *link);

/* weigh.c */

/* Judges the links on the sample, and makes culprits of the differences. */
LW_MUST_USE lw_status lw_blame_twins(lw_twins *self);

/* compensation.c: drops the links whose differences later layers take back. */
LW_MUST_USE lw_status lw_clear_compensated(lw_twins *self);

/* suspects.c */

/* The layers that make a link differ, and how. */
typedef struct lw_suspects {
    lw_list layers[2];         /* size_t: ids, in order. */
    lw_list extras[2];         /* const lw_node *: those that the other side lacks. */
    lw_list differences;       /* lw_node_difference */
    lw_text connections;       /* Sentences on operands that are others, */
    const lw_link *crossed[2]; /* and the first such, by side. */
} lw_suspects;

/* Free them even if this fails. */
LW_MUST_USE lw_status lw_find_suspects(lw_twins *self, const lw_link *link, lw_suspects *suspects);
void lw_suspects_free(lw_suspects *suspects);

/* sentences.c */
void lw_describe_suspects(lw_text *text, const lw_twins *twins, const lw_link *link,
                          const lw_suspects *suspects);

/* findings.c: makes culprits of the links that have been found to differ since the last call. */
LW_MUST_USE lw_status lw_accuse_models(lw_twins *self);

#endif

/* What is done with a diff's culprits: each is explained as it is found, those with one cause
 * become one finding, and the findings are put in the order of their effect. */
#ifndef LW_EXPLAIN_EXPLAINER_H
#define LW_EXPLAIN_EXPLAINER_H

#include "diff/inquiry.h"

/* What a culprit added to its tensor. */
typedef struct lw_own_error {
    size_t place; /* Of the case, or of the one that it has been merged into. */
    lw_side side;
    const lw_tensor *tensor;
    size_t sample;
    /* Their difference alone would lose the smaller of the two beside a huge one. */
    lw_array right;
    lw_array wrong;
} lw_own_error;

typedef struct lw_explainer {
    lw_inquiry_hooks hooks; /* First, so that the hooks lead to their explainer. */
    lw_list precedents;     /* lw_finding: the row and the numbers of each cause so far. */
    lw_map causes;          /* The keys of the explained culprits. */
    double shared_work;     /* What is left of it, once it has been worked out. */
    bool has_shared_work;
    size_t search_count; /* Of culprits for which the whole table was tried. */
    bool has_doubted[2]; /* By side. One layer tells how a run adds. */
    lw_list errors;      /* lw_own_error */
    size_t error_elements;
} lw_explainer;

/* group.c */
LW_MUST_USE lw_status lw_group_cases(lw_explainer *self, lw_inquiry *inquiry);

/* effect.c */

/* Once a new case has been explained. */
LW_MUST_USE lw_status lw_keep_error(lw_explainer *self, const lw_fault *fault, lw_error *error);
LW_MUST_USE lw_status lw_measure_effects(const lw_explainer *self, lw_inquiry *inquiry);

/* inputs.c: appends how the second of two inputs follows from the first, if it does. */
LW_MUST_USE lw_status lw_relate_inputs(const lw_array inputs[2], lw_text *text, lw_error *error);

#endif

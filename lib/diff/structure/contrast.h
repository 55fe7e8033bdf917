/* Comparing two paired nodes in full. */
#ifndef LW_DIFF_STRUCTURE_CONTRAST_H
#define LW_DIFF_STRUCTURE_CONTRAST_H

#include "diff/structure/outline.h"

/* A failed allocation is remembered in `failed`. */
typedef struct lw_contrast {
    const lw_outline *sides;
    const lw_changes_options *options;
    lw_changes *totals;
    lw_arena *arena;     /* Holds the text of the differences. */
    lw_list differences; /* lw_difference: those of the pair at hand. */
    /* By id of a constant in a: the one in b that it was last compared with. */
    const lw_tensor **compared_with;
    double drift; /* Of the factors by which the weights of the pair at hand differ. */
    lw_text field;
    lw_text values[2];
    /* Some earlier node differs. Until one does, nothing is put down to a difference further back.
     */
    bool has_found_any;
    bool failed;
} lw_contrast;

/* Appends how a node of side a differs from its partner. What only follows from a difference
 * further back, such as another shape, is left out. */
void lw_contrast_pair(lw_contrast *self, const lw_node *a);

/* Appends a difference from what `field` and `values` hold, and clears those. */
lw_difference *lw_contrast_note(lw_contrast *self, const char *field);

#endif

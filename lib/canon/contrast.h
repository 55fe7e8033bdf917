/* Comparing two paired nodes in full. */
#ifndef LW_CANON_CONTRAST_H
#define LW_CANON_CONTRAST_H

#include "canon/outline.h"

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
    const lw_weight *out_of_reach; /* One whose values exist, and could not be compared. */
    /* Some earlier node differs. Until one does, nothing is put down to an earlier difference. */
    bool has_found_any;
    bool failed;
} lw_contrast;

/* Appends how a node of side a differs from its partner. What only follows from a difference
 * further back, such as another shape, is left out. */
void lw_contrast_pair(lw_contrast *self, const lw_node *a);

/* The part of that which is about operands. */
void lw_contrast_operands(lw_contrast *self, const lw_node *a, const lw_node *b);

/* Appends a difference from what `field` and `values` hold, and clears those. */
lw_difference *lw_contrast_note(lw_contrast *self, const char *field);
/* The same, after wording the two values. */
void lw_note_words(lw_contrast *self, const char *field, const char *a, const char *b);
void lw_note_counts(lw_contrast *self, const char *field, size_t a, size_t b);
void lw_note_shapes(lw_contrast *self, const char *field, const lw_shape *a, const lw_shape *b);
void lw_note_orders(lw_contrast *self, const char *field, lw_axis_order a, lw_axis_order b);
void lw_note_codes(lw_contrast *self, const char *field, const lw_quantisation *a,
                   const lw_quantisation *b);
void lw_note_codings(lw_contrast *self, lw_coding a, lw_coding b);

#endif

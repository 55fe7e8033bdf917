/* The comparer: how two nodes differ, as typed differences. Both `diff` and `compare` ask it. */
#ifndef LW_CANON_COMPARER_H
#define LW_CANON_COMPARER_H

#include "canon/gap.h"
#include "canon/outline.h"

#include <layerwalk/changes.h>

typedef enum lw_difference_type {
    LW_DIFFERS_IN_KIND,
    LW_DIFFERS_IN_FIELD,
    LW_DIFFERS_IN_EPSILON,
    LW_DIFFERS_IN_WEIGHT,
    LW_DIFFERS_BY_ROUNDING, /* One weight is the other, rounded. */
    LW_DIFFERS_IN_NUMBERS,  /* A weight that the other side packs with others. One side names it. */
    LW_DIFFERS_IN_CONNECTION,
    LW_DIFFERS_IN_AXIS_ORDER,
    LW_DIFFERS_IN_FORM, /* Any type, shape, count or place. */
} lw_difference_type;

typedef struct lw_node_difference {
    lw_difference_type type;
    lw_difference worded;
    const lw_layer *layers[2];
    /* For a weight: */
    lw_gap gap;
    const lw_layer *makers[2]; /* See lw_weight. */
    bool is_real;              /* It is no list of sizes or indices. */
    bool is_bias;
    bool is_table;
    bool is_matrix; /* Of a convolution or a product. */
    bool has_rounded_factors;
    /* For an epsilon that one side does not state, and has folded into its weights. */
    bool is_implied[2];
} lw_node_difference;

/* Set `sides`, `limits` and `arena`. A failed allocation is remembered in `failed`. */
typedef struct lw_comparer {
    const lw_outline *sides;
    lw_weight_limits limits;
    lw_arena *arena;               /* Holds the text of the differences. */
    lw_list differences;           /* lw_node_difference. The caller takes them away. */
    lw_changes totals;             /* Only its counts. */
    const lw_weight *out_of_reach; /* One whose values exist, and could not be compared. */
    /* Some earlier node differs. Until one does, nothing is put down to an earlier difference. */
    bool has_found_any;
    bool failed;

    /* By id of a constant in a: the one in b that it was last compared with. */
    const lw_tensor **compared_with;
    const lw_node *nodes[2];
    double drift;       /* Of the factors by which the weights of those differ. */
    bool explains_bias; /* Another epsilon does. */
    lw_text field;
    lw_text values[2];
} lw_comparer;

/* Appends how a node of side a differs from one of side b. What only follows from a difference
 * further back, such as another shape, is left out. */
void lw_compare_nodes(lw_comparer *self, const lw_node *a, const lw_node *b);
/* The same for the fields and the weights of two layers as their files have them. */
void lw_compare_layers(lw_comparer *self, const lw_layer *a, const lw_layer *b);
/* For nodes of each side that have no partners, such as a fused block and its parts. Appends the
 * first matrix or table of which the other side has some numbers, but not all. Unless the
 * weights `are_exact`, only tables of one shape are compared. */
void lw_compare_packed(lw_comparer *self, const lw_list nodes[2], bool are_exact);
void lw_comparer_close(lw_comparer *self);

/* Whether the layer is a softmax or an attention, or one soon follows. It may be NULL. */
bool lw_feeds_softmax(const lw_layer *layer);

/* The parts of the comparer, for the nodes at hand. */

void lw_compare_operands(lw_comparer *self);
void lw_compare_weights(lw_comparer *self, size_t index, const lw_weight *a, const lw_weight *b);

/* Starts a difference's field with what an operand is to its node. */
lw_comparer *lw_about_operand(lw_comparer *self, size_t index);
/* Appends a difference from what `field` and `values` hold, and clears those. NULL if it fails. */
lw_node_difference *lw_note(lw_comparer *self, lw_difference_type type, const char *field);
/* The same, after wording the two values. */
void lw_note_words(lw_comparer *self, lw_difference_type type, const char *field, const char *a,
                   const char *b);
void lw_note_counts(lw_comparer *self, const char *field, size_t a, size_t b);
void lw_note_shapes(lw_comparer *self, const char *field, const lw_shape *a, const lw_shape *b);
void lw_note_orders(lw_comparer *self, const char *field, lw_axis_order a, lw_axis_order b);
void lw_note_codes(lw_comparer *self, const char *field, const lw_quantisation *a,
                   const lw_quantisation *b);
void lw_note_codings(lw_comparer *self, lw_coding a, lw_coding b);

#endif

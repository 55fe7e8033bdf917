/* Saying how two twins differ between the same pairs. */
#ifndef LW_DIFF_TWINS_EXPLAIN_H
#define LW_DIFF_TWINS_EXPLAIN_H

#include "diff/twins/twins.h"

/* One side's layers between two pairs. */
typedef struct lw_stretch {
    const lw_layer **layers;
    bool *is_accounted; /* It is part of an anchor, or changes no value. */
    bool *is_named;     /* It has a part in a difference. */
    size_t count;
    lw_replayer *replayer;
} lw_stretch;

/* What sort of differences an explanation has. */
typedef struct lw_differences {
    /* All that differs is what a converter does to a batch norm: TensorFlow raises an epsilon of
     * 1e-5 to 1.001e-5, which scales a channel without variance by up to 0.05%. */
    bool is_nudge;
    size_t in_anchors; /* How many have other weights or another bias. */
    size_t in_others;  /* How many other layers have a counterpart with other weights or fields. */
    bool in_fields;    /* Of those others. */
    bool has_stray;    /* See lw_is_stray() and lw_has_other_epsilon(). */
    /* One side has an activation that no range of codes stands in for, and the other has nothing.
     */
    bool has_lone_activation;
    bool ends_in_extra;  /* No anchor follows the last of the `extras`, which is no bias. */
    bool is_shifted;     /* Convolutions have other pads before an axis. */
    size_t extras;       /* Layers that only one side has, but for those that only clamp. */
    bool has_other_pool; /* Of another type. */
} lw_differences;

typedef struct lw_explainer {
    const lw_twins *twins;
    lw_stretch sides[2];
    lw_text *text;
    lw_differences findings;
    lw_arena arena;
    lw_error *error;
} lw_explainer;

/* Appends a sentence for each difference, and narrows each side's list of layer ids to those that
 * have a part in one. Both sides have their models. */
LW_MUST_USE lw_status lw_explain_twins(lw_twins *twins, lw_list layers[2], lw_text *text,
                                       lw_differences *findings);

/* anchors.c: compares two anchors, each with the pads before it and the scales and biases after it.
 */
LW_MUST_USE lw_status lw_explain_anchors(lw_explainer *self, const size_t places[2]);

/* leftovers.c: compares the weights of the anchors that are not accounted for, as bags of numbers.
 */
LW_MUST_USE lw_status lw_explain_leftovers(lw_explainer *self);

/* weights.c */

/* A tensor that follows from weights alone, as float64 in the arena; no data for any other. */
LW_MUST_USE lw_status lw_explainer_weight(lw_explainer *self, lw_side side, const lw_tensor *tensor,
                                          lw_array *weight);
/* The name of the weight that such a tensor is made from. */
const char *lw_weight_name(const lw_tensor *tensor);
/* Whether two weights differ by more than storing them can explain. `peak` is the largest near. */
bool lw_weights_differ(const lw_explainer *self, double a, double b, double peak);

/* explain.c */

LW_MUST_USE lw_status lw_open_stretches(lw_explainer *self, const lw_list layers[2]);
/* These go through the places of the anchors of both stretches in step, and are false at the end.
 * Stretches with different numbers of anchors have none. */
bool lw_first_anchors(const lw_explainer *self, size_t places[2]);
bool lw_next_anchors(const lw_explainer *self, size_t places[2]);
bool lw_layer_only_moves(const lw_layer *layer);
/* Appends a sentence if both are of a kind that has the field, and it differs. */
void lw_explain_field(lw_explainer *self, const lw_descriptor *a, const lw_descriptor *b,
                      const char *name);

#endif

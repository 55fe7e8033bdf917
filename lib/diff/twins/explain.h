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

typedef struct lw_explainer {
    const lw_twins *twins;
    lw_stretch sides[2];
    lw_text *text;
    bool has_nudge; /* See lw_explain_twins(). */
    lw_arena arena;
    lw_error *error;
} lw_explainer;

/* Appends a sentence for each difference, and narrows each side's list of layer ids to those that
 * have a part in one. Both sides have their models.
 *
 * Sets `is_nudge` if all that differs is what a converter does to a batch norm: TensorFlow raises
 * an epsilon of 1e-5 to 1.001e-5, which scales a channel without variance by up to 0.05%. */
LW_MUST_USE lw_status lw_explain_twins(lw_twins *twins, lw_list layers[2], lw_text *text,
                                       bool *is_nudge);

/* How far the weights of a quantised stretch are from the other's: the relative L2 distance
 * beyond a step of 8 bits and a factor for each channel. Between floats, the furthest row's, as a
 * share of the largest weight. It is 0 unless each has one anchor. */
LW_MUST_USE lw_status lw_weight_distance(lw_twins *twins, const lw_list layers[2],
                                         double *distance);
/* distance.c: the same, of those two anchors. */
LW_MUST_USE lw_status lw_measure_anchors(lw_explainer *self, const size_t places[2],
                                         double *distance);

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

bool lw_layer_only_moves(const lw_layer *layer);
/* Appends a sentence if both are of a kind that has the field, and it differs. */
void lw_explain_field(lw_explainer *self, const lw_descriptor *a, const lw_descriptor *b,
                      const char *name);

#endif

/* The rewrites that bring the files of one network, from different converters, to one outline. Each
 * keeps what is computed, so two outlines that agree are of networks that do.
 *
 * They work on a draft, which is a layer's node before it is added. */
#ifndef LW_CANON_NORMALISE_H
#define LW_CANON_NORMALISE_H

#include "canon/outline.h"

/* Adds what nodes the layer needs, which may be none, and defines its results. */
LW_MUST_USE lw_status lw_add_normalised(lw_outline *self, lw_node *draft);

/* codes.c */

/* If the layer quantises or dequantises with one constant scale, defines its result. */
LW_MUST_USE lw_status lw_take_in_codes(lw_outline *self, lw_node *draft, bool *taken);
/* Whether a node gives its result the coding of its first operand, or none. */
bool lw_keeps_coding(const lw_node *node);

/* real.c, for outlines without rounding. */

/* If the layer only rounds, or turns codes into numbers, defines its results. */
LW_MUST_USE lw_status lw_skip_rounding(lw_outline *self, lw_node *draft, bool *skipped);
/* Restates a layer on codes as the layer on real numbers that it stands for. */
LW_MUST_USE lw_status lw_restate_on_reals(lw_outline *self, lw_node *draft);
/* Whether the draft may take a tensor as floats. */
bool lw_holds_reals(const lw_node *draft, const lw_tensor *tensor);

/* packed_table.c, for the same outlines. */

/* Restates a packed gather as a gather, if its blocks are whole and lie along the last axis. */
LW_MUST_USE lw_status lw_restate_packed_gather(lw_outline *self, lw_node *draft);

/* constants.c */

LW_MUST_USE lw_status lw_define_weight(lw_outline *self, const lw_tensor *tensor, lw_weight weight);
LW_MUST_USE lw_status lw_set_weight(lw_outline *self, lw_operand *operand, lw_weight weight);
/* Defines the layer's results as weights, if they do not depend on the values of the inputs. */
LW_MUST_USE lw_status lw_fold_constants(lw_outline *self, lw_node *draft, bool *folded);

/* frames.c */

/* The order in which the first layer to care about layout takes this tensor's axes. */
lw_axis_order lw_frame_for_users(const lw_tensor *tensor);
/* Restates the draft with its channels first, or else in the axes of the node that feeds it. */
LW_MUST_USE lw_status lw_reframe(lw_outline *self, lw_node *draft);
/* A shape of the file's, in the node's frame. */
lw_shape lw_shape_in_frame(const lw_node *node, const lw_tensor *tensor);

/* idioms.c */

/* Whether it is a weight of that one number. */
bool lw_is_number(const lw_operand *operand, double number);
/* If the draft ends a run of nodes that together are one layer, makes it that layer. */
LW_MUST_USE lw_status lw_recognise_idiom(lw_outline *self, lw_node *draft);

/* linear.c */

/* Gives a convolution or a product with a weight one form: weights by output, a bias, and any pad
 * before it taken in. */
LW_MUST_USE lw_status lw_normalise_linear(lw_outline *self, lw_node *draft);

/* affine.c */

/* Gives a draft whose weights are in that form a flat bias, of zeros if it has none. */
LW_MUST_USE lw_status lw_give_bias(lw_outline *self, lw_node *draft);
/* If the draft scales and shifts each channel, folds that into the node before it and sets
 * `folded`, or else restates it as a scale_bias. */
LW_MUST_USE lw_status lw_fold_affine(lw_outline *self, lw_node *draft, bool *folded);

/* synonyms.c */

/* Picks one of the descriptors that mean the same, and resets fields that have no effect. */
LW_MUST_USE lw_status lw_pick_synonym(lw_outline *self, lw_node *draft);

#endif

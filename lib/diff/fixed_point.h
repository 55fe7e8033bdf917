/* What honest integer kernels do that the reference's real-number arithmetic does not. */
#ifndef LW_DIFF_FIXED_POINT_H
#define LW_DIFF_FIXED_POINT_H

#include "graph/network.h"

/* How far, in steps, a result may be off before it is rounded: absolute + relative * its size. */
typedef struct lw_slack {
    double absolute;
    double relative;
} lw_slack;

/* For a quantised result. With 8 bits it stays under half a step, so that a result can only go to
 * one of the two codes around it, and one that is a code already cannot move. */
lw_slack lw_slack_of(const lw_tensor *result);

/* Fills `rounded` with a hybrid layer's float input as a runtime sees it, which quantises each row
 * to 8 bits: over a range that is symmetric about 0, or over the least one that holds 0. */
void lw_round_hybrid_input(const lw_layer *layer, const lw_array *input, bool symmetric,
                           lw_array *rounded);

#endif

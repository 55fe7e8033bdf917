/* What honest integer kernels do that the reference's real-number arithmetic does not. */
#ifndef LW_REPLAY_FIXED_POINT_H
#define LW_REPLAY_FIXED_POINT_H

#include "graph/network.h"

/* How far, in steps, a result may be off before it is rounded: absolute + relative * its size. */
typedef struct lw_slack {
    double absolute;
    double relative;
} lw_slack;

/* For a quantised result. With 8 bits it stays under half a step, so that a result can only go to
 * one of the two codes around it, and one that is a code already cannot move. */
lw_slack lw_slack_of(const lw_tensor *result);

/* A runtime that fuses a convolution or a product of dequantised operands rounds a float bias to
 * the unit of its integer sums. This is that unit; 0 for any other layer or input. */
double lw_unit_of_bias(const lw_layer *layer, size_t input);

/* How a runtime quantises a hybrid layer's float input to 8 bits, a row at a time. The rows of a
 * convolution are its samples, unless it is taken as a matrix product. */
typedef enum lw_hybrid_scheme {
    LW_HYBRID_SYMMETRIC,  /* Over a range that is symmetric about 0. */
    LW_HYBRID_ASYMMETRIC, /* Over the least range that holds 0. */
    LW_HYBRID_BY_PIXEL,   /* The same, along the last axis alone. */
    LW_HYBRID_BY_GROUP,   /* Symmetric, over each 32 elements along the last axis, as OpenVINO does.
                           */
    LW_HYBRID_SCHEME_COUNT,
} lw_hybrid_scheme;

/* Fills `rounded` with the input as the runtime sees it. */
void lw_round_hybrid_input(const lw_layer *layer, const lw_array *input, lw_hybrid_scheme scheme,
                           lw_array *rounded);

#endif

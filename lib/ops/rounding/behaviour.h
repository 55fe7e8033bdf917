/* How a layer treats rounding error, as far as judging it needs to know. */
#ifndef LW_OPS_ROUNDING_BEHAVIOUR_H
#define LW_OPS_ROUNDING_BEHAVIOUR_H

#include "graph/network.h"

typedef struct lw_behaviour {
    bool rounds; /* Its arithmetic is inexact. Otherwise it moves, selects or counts. */
    bool sums;   /* Each result gathers many terms, which can cancel. */
    bool steps;  /* Its result jumps, so a tiny change to an input can tip it. */
    /* Runtimes approximate it to an absolute accuracy, which is poor for tiny results. */
    bool is_approximated;
    bool selects; /* It chooses by comparing, for which a NaN has no agreed order. */
} lw_behaviour;

lw_behaviour lw_behaviour_of(const lw_layer *layer);
/* Whether it picks among alternatives, so that a tie can change its result entirely. */
bool lw_chooses(const lw_layer *layer);
/* Whether it is a cache that evicts, whose rows past its last key may hold anything. */
bool lw_has_spare_rows(const lw_tensor *tensor);
/* Whether it has a fused ReLU or clip, which compares as it would in a layer of its own. */
bool lw_clips_result(const lw_layer *layer);
/* Whether a cast to integers is right for each number that they can hold. No format defines more.
 */
bool lw_casts_what_fits(const lw_array *operand, const lw_array *result);
/* Whether it is made of matrix products, as a convolution or an attention is. */
bool lw_multiplies(lw_kind kind);
/* How often it rounds data to a grid, one result after another: 0, 1, or SIZE_MAX for at each step
 * of a sequence. */
size_t lw_roundings_in(const lw_layer *layer);
/* As in lw_behaviour, for a step inside another kind's kernel. */
bool lw_is_approximated(const lw_descriptor *descriptor);
/* Whether its kernels keep constants or coordinates in float32, even for tensors of float64. */
bool lw_has_single_constants(const lw_descriptor *descriptor);
/* Whether integer kernels look it up in a table. */
bool lw_is_tabulated(const lw_descriptor *descriptor);

/* Whether arithmetic in this type rounds. Smaller floats are codes, compared as integers are. */
bool lw_is_precision(lw_dtype dtype);
/* The one that rounds more. A type that is no precision is ignored. */
lw_dtype lw_coarser(lw_dtype a, lw_dtype b);

#endif

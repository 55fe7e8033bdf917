/* Whether overflowing float16 matters. A mask may well reach minus infinity, and a runtime that
 * computes in float32 may hide an overflow that ruins the model elsewhere. So the model is run with
 * and without float16's range, and nothing else changed. */
#ifndef LW_REPLAY_OVERFLOW_H
#define LW_REPLAY_OVERFLOW_H

#include "replay/limits.h"
#include "replay/region.h"

typedef struct lw_overflow {
    const lw_layer *first; /* NULL if nothing overflows, or the reference cannot run the model. */
    /* The first layer whose overflow changes an output, or NULL; the largest magnitude that it had
     * to hold; that output; and how it changes. */
    const lw_layer *harmful;
    double peak;
    const lw_tensor *output;
    lw_measure measure;
} lw_overflow;

/* On the inputs of the sample that `value` is of. Float16 holds the tensors that the model declares
 * so, or every float if `everywhere`. Only the network and the recordings of `region` are used. */
LW_MUST_USE lw_status lw_find_overflow(const lw_region *region, const lw_recorded_value *value,
                                       bool everywhere, lw_overflow *overflow, lw_error *error);

#endif

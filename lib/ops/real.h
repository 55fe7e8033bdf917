/* Layers whose tensors carry quantisation parameters. Such a layer means its kind's arithmetic on
 * the real numbers that the codes stand for, rounded once to the parameters of each output. Rules
 * and kernels see only those real numbers. */
#ifndef LW_OPS_REAL_H
#define LW_OPS_REAL_H

#include "ops/op.h"

static inline bool lw_is_quantised(const lw_tensor *tensor) {
    return tensor != NULL && tensor->quantisation.scales.count > 0;
}

/* False if it has no such tensors, or only moves or reads their codes as they are. */
bool lw_layer_takes_reals(const lw_layer *layer);
/* Whether it multiplies a float input by quantised weights. */
bool lw_layer_is_hybrid(const lw_layer *layer);

/* A kind's rule, for a call on any tensors. */
LW_MUST_USE lw_status lw_call_infer(lw_call *call);
/* Calls `compute`, which applies rule and kernel, on real numbers, and turns the results to codes.
 */
LW_MUST_USE lw_status lw_call_on_reals(lw_call *call, lw_status (*compute)(lw_call *call));

#endif

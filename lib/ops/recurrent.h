/* The recurrent kernel, for the kinds that are built on it. */
#ifndef LW_OPS_RECURRENT_H
#define LW_OPS_RECURRENT_H

#include "ops/op.h"

typedef void lw_rounder(const lw_call *call, double *values, size_t count);

/* Runs a call of the kind `recurrent`. Unless `round_operand` is NULL, it gets a copy of the whole
 * input, and of each sample's state at each step, before that is multiplied. */
LW_MUST_USE lw_status lw_run_recurrent(lw_call *call, lw_rounder *round_operand);

#endif

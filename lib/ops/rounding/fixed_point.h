/* What honest integer kernels do that the reference's real-number arithmetic does not. */
#ifndef LW_OPS_ROUNDING_FIXED_POINT_H
#define LW_OPS_ROUNDING_FIXED_POINT_H

#include "ops/rounding/trial.h"

/* Shifts results, in steps, before they are rounded to the codes of `tensor`. With 8 bits the shift
 * stays under half a step, so that a result can only go to one of the two codes around it, and one
 * that is a code already cannot move. */
void lw_shift_before_rounding(const lw_trial *trial, const lw_tensor *tensor, double *steps,
                              size_t count);

/* A runtime that fuses a convolution or a product of dequantised operands rounds a float bias to
 * the unit of its integer sums. This is that unit; 0 for any other layer. */
double lw_unit_of_bias(const lw_layer *layer, const lw_array *const *operands);

/* A runtime may compute on the codes behind a dequantised operand, and take off their zero point
 * later. Its error is then in proportion to the whole range, also where the element is 0. */
double lw_error_of_codes(const lw_tensor *tensor, const lw_array *operand);

/* The step that an operand was rounded to, if the run may have skipped that rounding; else 0. */
double lw_skipped_step(const lw_trial *trial, const lw_layer *layer, size_t input);

/* Fills `rounded` with a hybrid layer's float input, as a runtime that quantises it sees it. */
void lw_round_hybrid_input(const lw_trial *trial, const lw_layer *layer, const lw_array *input,
                           lw_array *rounded);

#endif

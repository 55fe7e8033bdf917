/* What the kinds that work on quantised codes share. As in runtimes, the arithmetic on scales is
 * float32, since its rounding decides what is a tie. A zero point may be NULL, for 0. */
#ifndef LW_OPS_SUPPORT_CODES_H
#define LW_OPS_SUPPORT_CODES_H

#include "ops/op.h"

/* Requires integers narrow enough that float64 sums their products exactly. */
LW_MUST_USE lw_status lw_require_codes(lw_call *call, const char *what, const lw_array *array);

/* codes - zero_point as float64; the zero point is broadcast. */
LW_MUST_USE lw_status lw_centre_codes(lw_call *call, const lw_array *codes,
                                      const lw_array *zero_point, lw_array *result);

/* Rounds `steps` to nearest even, adds the one zero point, and keeps within the type of `codes`. */
void lw_store_codes(const lw_engine *engine, lw_array *codes, const lw_array *steps,
                    const lw_array *zero_point);

/* Quantises `input` to uint8 over the least range that holds 0 and all of its elements. The three
 * results have their data already. */
LW_MUST_USE lw_status lw_quantise_by_range(lw_call *call, const lw_array *input, lw_array *codes,
                                           lw_array *scale, lw_array *zero_point);

#endif

/* The table's limits for weights, as the comparer takes them. */
#ifndef LW_DIFF_CHANGES_WEIGHT_LIMITS_H
#define LW_DIFF_CHANGES_WEIGHT_LIMITS_H

#include "canon/gap.h"
#include "replay/limits.h"

static inline lw_weight_limits lw_usual_weight_limits(void) {
    return (lw_weight_limits){
        .absolute = lw_folding_underflow,
        .relative = lw_limits_of(LW_FLOAT32)->close,
        .folding = lw_folding_error,
        .underflow = lw_folding_underflow,
        .nudge = lw_epsilon_nudge,
        .nudged_bias = lw_nudged_bias,
        .other_epsilon = lw_other_epsilon,
        .proof = LW_PROOF_OF_ROUNDING,
        .off_grid = lw_off_grid,
        .finest_grid = lw_finest_grid,
        .coarsest_grid = lw_coarsest_grid,
        .clipping = lw_clipped_share,
        .mask = lw_faintest_mask,
        .vanishing = lw_vanishing_weight,
        .in_part = lw_part_of_weight,
    };
}

#endif

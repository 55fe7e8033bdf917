/* The hypotheses. Where several reproduce a fault, the first is its explanation: so those that
 * leave no freedom come before those with a fitted number, and those that name a cause before a
 * symptom. */
#include "explain/search.h"

const lw_row lw_hypotheses[] = {
    {.for_stage = lw_propose_saturated_pairs, .traits = LW_ROW_OF_RUNS},
    {.for_stage = lw_propose_skipped},
    {.for_stage = lw_propose_dropped},
    {.for_stage = lw_propose_activations},
    {.for_stage = lw_propose_lists},
    {.for_stage = lw_propose_usual_numbers},
    {.for_stage = lw_propose_choices},
    {.for_stage = lw_propose_integers},
    {.for_stage = lw_propose_swapped},
    {.for_stage = lw_propose_first_for_all},
    {.for_stage = lw_propose_zero_points},
    {.for_stage = lw_propose_roundings, .traits = LW_ROW_OF_RUNS},
    {.for_stage = lw_propose_integer_types, .traits = LW_ROW_OF_RUNS},
    {.for_stage = lw_propose_other_overflow, .traits = LW_ROW_OF_RUNS},
    {.for_stage = lw_propose_floats_as_integers, .traits = LW_ROW_OF_RUNS},
    {.for_stage = lw_propose_fixed_point, .traits = LW_ROW_OF_RUNS},
    {.for_region = lw_propose_moved_result},
    {.for_region = lw_propose_flushing, .traits = LW_ROW_OF_RUNS},
    {.for_region = lw_propose_tails, .traits = LW_ROW_SYMPTOM},
    {.for_region = lw_propose_shifted_result, .traits = LW_ROW_SYMPTOM},
    {.for_stage = lw_propose_constants},
    {.for_region = lw_propose_gain_or_offset, .traits = LW_ROW_SYMPTOM},
    {.for_stage = lw_propose_fitted_fields},
    {.for_region = lw_propose_region_functions},
    {.for_region = lw_propose_narrow_products, .traits = LW_ROW_OF_RUNS},
    {.for_region = lw_propose_narrow_sums, .traits = LW_ROW_OF_RUNS},
    {.for_region = lw_propose_narrow_storage, .traits = LW_ROW_OF_RUNS | LW_ROW_LAST_RESORT},
    {.for_stage = lw_propose_turned_kernels},
    {.for_stage = lw_propose_moved_operands},
    {.for_stage = lw_propose_shifted_input, .traits = LW_ROW_LAST_RESORT},
    {.for_stage = lw_propose_two_choices, .traits = LW_ROW_LAST_RESORT},
    {.for_region = lw_propose_gain_and_offset, .traits = LW_ROW_LAST_RESORT | LW_ROW_SYMPTOM},
    {.for_region = lw_propose_other_tensor,
     .traits = LW_ROW_OF_RUNS | LW_ROW_LAST_RESORT | LW_ROW_SYMPTOM},
};

const size_t lw_row_count = LW_COUNT(lw_hypotheses);

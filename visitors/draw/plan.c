/* Making a plan, step by step. */
#include "plan.h"

#include <stdlib.h>

enum {
    LARGE = 100,                /* Layers. */
    PATIENCE_FOR_A_LAYER = 200, /* So the search for repeats takes linear time. */
    LEAST_PATIENCE = 4000000,
};

lw_status lw_plan_open(lw_plan *plan, const lw_network *network, const lw_draw_options *options,
                       lw_error *error) {
    *plan = (lw_plan){
        .network = network,
        .options = *options,
        .layers = calloc(lw_network_layer_count(network) + 1, sizeof *plan->layers),
        .tensors = calloc(lw_network_tensor_count(network) + 1, sizeof *plan->tensors),
    };
    if (plan->layers == NULL || plan->tensors == NULL) {
        return LW_NO_MEMORY(error);
    }
    LW_TRY(lw_plan_part(plan, error));
    LW_TRY(lw_plan_marks(plan, error));
    plan->folds =
        !options->is_overview && (options->folding == LW_FOLD_ALWAYS ||
                                  (options->folding == LW_FOLD_LARGE && plan->layer_count > LARGE));
    plan->patience = LEAST_PATIENCE + PATIENCE_FOR_A_LAYER * plan->layer_count;
    if (plan->folds) {
        LW_TRY(lw_plan_tuck(plan, error));
        LW_TRY(lw_plan_signatures(plan, error));
    }
    if (!options->is_overview) {
        lw_plan_custom(plan);
    }
    lw_plan_values(plan);
    return LW_OK;
}

void lw_plan_close(lw_plan *plan) {
    free(plan->layers);
    free(plan->tensors);
    free(plan->next_absent);
}

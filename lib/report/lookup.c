/* Questions about a diff that several pictures and pages ask. */
#include "report/lookup.h"

#include <math.h>
#include <string.h>

double lw_comparison_error(const lw_comparison *comparison) {
    const lw_measure *measure = &comparison->measure;
    if (measure->shapes_differ || measure->types_differ ||
        measure->nan_count + measure->infinity_count > 0) {
        return INFINITY;
    }
    return comparison->outcome == LW_OUTCOME_NOT_COMPARABLE ? NAN : measure->relative_l2;
}

bool lw_diff_has_two_models(const lw_diff *diff) {
    return diff->side_count == 2 && strcmp(diff->sides[LW_SIDE_A].run.model_hash,
                                           diff->sides[LW_SIDE_B].run.model_hash) != 0;
}

/* Two files may use one name for different layers, so the kinds must agree too. */
const lw_layer *lw_find_blamed(const lw_network *network, const lw_diff *diff, lw_side side,
                               const lw_culprit *culprit, size_t index) {
    const lw_blamed_layer *blamed = &culprit->layers[index];
    const lw_layer *layer = lw_network_find_layer(network, blamed->name);
    if (layer == NULL || !lw_diff_has_two_models(diff)) {
        return layer;
    }
    if (blamed->side <= LW_SIDE_B) {
        return blamed->side == side ? layer : NULL;
    }
    return strcmp(lw_layer_source_op(layer), blamed->source_op) == 0 ? layer : NULL;
}

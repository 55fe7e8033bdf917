/* Results that are sets: their order is free, or a little rounding upstream can change it. */
#ifndef LW_OPS_ROUNDING_SETS_H
#define LW_OPS_ROUNDING_SETS_H

#include "graph/network.h"

/* Whether a layer may give its results in any order. */
bool lw_is_unordered(const lw_layer *layer);
/* Sorts a result of such a layer, so that equal sets are equal arrays. Leaves any other alone. */
LW_MUST_USE lw_status lw_settle_order(const lw_layer *layer, lw_array *result, lw_error *error);

/* How far two results of detection_output, of one shape, are apart as sets. Each row of either has
 * a distance to the nearest row of its sample and class in the other, or its own score if that is
 * less. Their square roots are summed, so that a few lost rows cannot hide a shift of all. */
double lw_detections_distance(const lw_array *a, const lw_array *b);

#endif

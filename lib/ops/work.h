/* Sizes for cost figures, in which a named batch dimension is 1 and another open one gives NaN. */
#ifndef LW_OPS_WORK_H
#define LW_OPS_WORK_H

#include "graph/network.h"

bool lw_is_batch(const lw_network *network, int64_t dim);
double lw_count_of(const lw_network *network, const lw_tensor *tensor);
double lw_multiply_adds(const lw_network *network, const lw_layer *layer);

#endif

/* What a network costs to store and to run, worked out from its shapes. No weight is read. */
#ifndef LAYERWALK_COST_H
#define LAYERWALK_COST_H

#include <layerwalk/network.h>

LW_BEGIN_DECLS

/* A figure that depends on an open dimension is NaN, except that a named batch dimension counts
 * as 1. Each layer counts once, in a loop's body or in either branch as anywhere else. */
typedef struct lw_cost {
    size_t layers;
    /* Of the constants that are inputs, each counted for its first user. */
    double parameters;
    double parameter_bytes;
    /* Of convolutions, matrix products, attention and recurrent cells. Biases are not counted. */
    double multiply_adds;
    double output_bytes;
} lw_cost;

typedef struct lw_network_cost {
    lw_cost total;
    lw_cost by_kind[LW_KIND_COUNT];
    /* The most that inputs and results hold at once, if each is freed after its last use. */
    double peak_activation_bytes;
    bool assumes_batch_of_one;
} lw_network_cost;

LW_API lw_cost lw_layer_cost(const lw_network *network, const lw_layer *layer);
LW_API LW_MUST_USE lw_status lw_network_get_cost(const lw_network *network, lw_network_cost *cost,
                                                 lw_error *error);

LW_END_DECLS

#endif

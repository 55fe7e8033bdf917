/* The pass that infers types and shapes and normalises descriptors. */
#ifndef LW_OPS_INFER_H
#define LW_OPS_INFER_H

#include "graph/network.h"

/* Writes what it finds into a sealed network. Unless `tolerant`, a layer that does not fit its
 * inputs is an error; otherwise the layer keeps its problem. */
LW_MUST_USE lw_status lw_network_infer(lw_network *network, bool tolerant, lw_error *error);

/* Whether the main graph's layers fit together with these shapes, one for each of its inputs. The
 * first layer that does not is `misfit`, and the error names it. The network is not changed. */
LW_MUST_USE lw_status lw_network_try_shapes(const lw_network *network, const lw_shape *shapes,
                                            const lw_layer **misfit, lw_error *error);

/* Whether `actual` is one of the shapes that `declared` allows. */
bool lw_shape_allows(const lw_shape *declared, const lw_shape *actual);
/* Marks an error about an input's shape as one that open sizes may cure, if they may. */
lw_status lw_blame_sizes(const lw_network *network, lw_error *error);

#endif

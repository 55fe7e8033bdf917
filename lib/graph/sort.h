/* Ordering a graph's layers. */
#ifndef LW_GRAPH_SORT_H
#define LW_GRAPH_SORT_H

#include "graph/network.h"

/* Puts each layer after those that feed it or its sub-graphs, and leaves a sorted graph as it is.
 * Fails on a cycle. Overwrites the layers' ids. */
LW_MUST_USE lw_status lw_graph_sort(lw_graph *graph, lw_error *error);

#endif

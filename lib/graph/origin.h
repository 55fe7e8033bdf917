/* Where layers come from in the program that made the model, and what that lets us call them. */
#ifndef LW_GRAPH_ORIGIN_H
#define LW_GRAPH_ORIGIN_H

#include "graph/network.h"

/* Sets the file, line and code from a Python stack trace, as PyTorch keeps one with each node. They
 * are those of the innermost frame that is the model's own: not PyTorch's, and not a wrapper's that
 * only passes its arguments on. If there is none, the origin is left as it is. */
LW_MUST_USE lw_status lw_origin_from_stack(lw_origin *origin, lw_bytes stack, lw_arena *arena,
                                           lw_error *error);

/* Replaces the strings by copies in the arena, and NULL by "". The file loses its folders. */
LW_MUST_USE lw_status lw_origin_own(lw_origin *origin, lw_arena *arena, lw_error *error);

/* Gives each layer its label and its path, once the names are final. */
LW_MUST_USE lw_status lw_network_label_layers(lw_network *network, lw_error *error);

/* lw_layer_matches() for a layer of which only these are known. */
bool lw_names_match(const char *pattern, const char *name, const char *label, const char *module);

#endif

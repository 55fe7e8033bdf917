/* Which tensor of the source graph each tensor of the optimised graph holds. One that cannot be
 * told with certainty stays unknown, because a wrong identity would be a false alarm. */
#ifndef LW_BACKENDS_ONNXRUNTIME_IDENTIFY_H
#define LW_BACKENDS_ONNXRUNTIME_IDENTIFY_H

#include "backends/onnxruntime/graph.h"

/* Sets `own` and `holder` in the source's tensors, and describes the executed ones. */
LW_MUST_USE lw_status ort_identify(ort_graph *source, ort_graph *executed);

/* The steps of that. */

/* Replaces an If in the source by one of its branches, where the optimiser did so. */
LW_MUST_USE lw_status ort_inline_branches(ort_graph *source, const ort_graph *executed);
/* An executed name, with only the last of the prefixes that inlining gave it. */
const char *ort_innermost_name(const char *name);

/* Gives a meaning to every source tensor, and to the executed graph's inputs and weights. */
LW_MUST_USE lw_status ort_find_roots(ort_graph *source, ort_graph *executed);
/* The source tensor that an executed name stands for, or NULL. */
ort_tensor *ort_source_named(const ort_graph *source, const char *name);

/* What the first output of an executed node holds, going by what its inputs hold. */
ort_meaning ort_match(const ort_node *executed);
/* The same for any output of a node that does on codes what the source's node of its name does
 * between DequantizeLinear and QuantizeLinear. */
ort_meaning ort_match_on_codes(const ort_node *executed, const ort_node *namesake, size_t output);
/* The same for a convolution or a blocked operator, which may have absorbed the layers after it.
 * Sets the channels of its output. */
LW_MUST_USE lw_status ort_match_fused(ort_graph *source, const ort_node *executed,
                                      ort_meaning *meaning);

/* What `node` gives if its `input` is replaced by the same elements in the order of `held`. */
ort_meaning ort_apply(const ort_node *node, const ort_tensor *input, ort_meaning held);
/* The one node that uses a root, not counting its twins and those that read only its shape. */
const ort_node *ort_sole_user(const ort_tensor *root);

#endif

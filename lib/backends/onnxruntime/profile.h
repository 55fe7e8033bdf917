/* What the runtime's profiler saw of the untouched run: each node's time, size and provider. */
#ifndef LW_BACKENDS_ONNXRUNTIME_PROFILE_H
#define LW_BACKENDS_ONNXRUNTIME_PROFILE_H

#include "backends/onnxruntime/graph.h"

#include <layerwalk/text.h>

enum {
    /* The profiler keeps every event in memory, so it is stopped after so many samples. */
    ORT_PROFILED_SAMPLES = 16,
};

typedef struct ort_profile {
    lw_arena arena;
    lw_list events;  /* Those of the main graph's nodes, in order. */
    lw_map sizes[2]; /* A size_t for each node's name, and for each operator. */
    size_t largest;  /* Result of any node. */
    double growth;   /* How much larger than any profiled inputs the largest are. */
    bool left_cpu;   /* Some node ran on another provider. */
    size_t count_on_cpu;
    lw_text ops_on_cpu; /* The first few. */
} ort_profile;

LW_MUST_USE lw_status ort_profile_read(ort_profile *profile, const char *path, lw_error *error);
void ort_profile_free(ort_profile *profile);

/* The bytes to expect in a node's results. For a node that was not seen, it errs on the large side.
 */
double ort_profile_bytes(const ort_profile *profile, const ort_node *node);
/* Sets `seconds` in the nodes of the graph that was profiled, as the runtime saved it. */
LW_MUST_USE lw_status ort_profile_time_nodes(const ort_profile *profile, ort_graph *executed);

#endif

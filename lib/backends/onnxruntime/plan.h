/* What a traced session exposes, and how each exposed tensor becomes the model's. */
#ifndef LW_BACKENDS_ONNXRUNTIME_PLAN_H
#define LW_BACKENDS_ONNXRUNTIME_PLAN_H

#include "backends/onnxruntime/graph.h"
#include "backends/runner/message.h"

#include <layerwalk/list.h>

typedef struct ort_delivery {
    const char *tensor; /* In the model. */
    size_t result;      /* Its place in `exposed`. */
    bool is_last_use;
    bool blocked;
    int64_t channels;
    ort_order order; /* Applied after unblocking. */
    bool requantised;
    double scale;
    int64_t zero_point;
} ort_delivery;

typedef struct ort_plan {
    lw_arena arena;
    lw_list exposed;    /* const char *: the model's outputs, then the executed tensors needed. */
    lw_list deliveries; /* ort_delivery, in the order in which they were asked for. */
    size_t output_count;
    bool has_blocks;
    lw_text suffix; /* Appended to the model's file, it makes outputs of the exposed tensors. */
} ort_plan;

/* `executed` has been through ort_identify(), or is NULL to expose the source graph itself. The
 * plan borrows the names of `outputs` and `wanted`, and nothing from the graphs. */
LW_MUST_USE lw_status ort_plan_make(ort_plan *plan, const ort_graph *source,
                                    const ort_graph *executed, lw_strings outputs,
                                    lw_strings wanted);
void ort_plan_free(ort_plan *plan);

#endif

/* How one executed graph is traced: in which pieces it runs, what each exposes, and how an exposed
 * tensor becomes the model's. A body has a plan of its own. */
#ifndef LW_BACKENDS_ONNXRUNTIME_PLAN_H
#define LW_BACKENDS_ONNXRUNTIME_PLAN_H

#include "backends/onnxruntime/graph.h"

typedef struct ort_plan ort_plan;

typedef struct ort_delivery {
    const char *tensor; /* Its key in the model. */
    ort_tensor *held;
    const double *seconds; /* Those of the node, if this is the first that it delivers. */
    ort_order order;       /* Applied after unblocking. */
    bool is_shifted;       /* It holds the model's int8 codes plus 128. */
    bool requantised;
    double scale;
    int64_t zero_point;
} ort_delivery;

/* What is done once `node` has run: its bodies are traced if it has plans, or else a tensor is
 * sent.
 */
typedef struct ort_step {
    const ort_node *node;
    ort_plan *bodies[2]; /* Then and else, or the one of a loop. */
    ort_delivery delivery;
} ort_step;

/* A stretch of the executed graph's nodes, which runs as a model of its own. */
typedef struct ort_piece {
    size_t first;
    size_t end;
    lw_list inputs;  /* ort_tensor * */
    lw_list weights; /* ort_tensor * */
    lw_list outputs; /* ort_tensor * */
    lw_list steps;   /* ort_step, in the order of the model. */
    void *session;
    bool has_run; /* Its results are there already. */
} ort_piece;

struct ort_plan {
    ort_graph *source;
    ort_graph *executed;
    lw_list steps;  /* ort_step */
    lw_list pieces; /* ort_piece */
    bool failed;    /* A body that could not be run is not tried again. */
};

#endif

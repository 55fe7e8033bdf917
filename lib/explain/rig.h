/* A culprit's layers, set up to be computed many times over, each time under another hypothesis and
 * for a few elements only. Layers that a hypothesis does not reach keep their first results. */
#ifndef LW_EXPLAIN_RIG_H
#define LW_EXPLAIN_RIG_H

#include "explain/hypothesis.h"
#include "replay/replay.h"

/* One of the layers that handle data. */
typedef struct lw_stage {
    const lw_layer *stated;
    lw_layer layer;            /* The same, with the fields that it had at run time. */
    const lw_array **operands; /* Those of the right computation, */
    lw_array *results;         /* and its results, of which only the types and shapes hold. */
    lw_array *tried;           /* Its results under the hypothesis at hand, if that reaches it. */
    bool is_reached;
    bool takes_focus; /* All layers between it and the culprit's tensor are element-wise. */
} lw_stage;

typedef struct lw_rig {
    lw_replayer *replayer; /* Its last replay found the fault. */
    /* In order. None if the layers are too many. */
    lw_stage *stages;
    size_t stage_count;
    /* Some layer has a sub-graph. The stages are then those that ran, as they first did, and each
     * hypothesis computes all layers whole. */
    bool is_nested;
    lw_list data_layers;             /* const lw_layer * */
    const lw_hypothesis *hypothesis; /* The substitute's. */
    lw_list known;                   /* const lw_value * */
    double work; /* So far, in units of about one element that is read and written. */
    lw_arena arena;
} lw_rig;

/* Close it even if this fails. */
LW_MUST_USE lw_status lw_rig_open(lw_rig *self, lw_replayer *replayer, lw_error *error);
void lw_rig_close(lw_rig *self);

/* The right value of an operand of some stage. */
const lw_array *lw_rig_value(const lw_rig *self, const lw_tensor *tensor);
/* NULL if no stage computes the tensor. */
const lw_stage *lw_rig_producer(const lw_rig *self, const lw_tensor *tensor);

/* For the replayer, to compute the layers under a hypothesis, which it borrows. */
lw_substitute lw_rig_substitute(lw_rig *self, const lw_hypothesis *hypothesis);

/* Reads a part of the culprit's tensor under a hypothesis. False if that cannot be computed, or
 * does not give the recorded type and shape. */
bool lw_rig_preview(lw_rig *self, const lw_hypothesis *hypothesis, lw_range part, double *values);

#endif

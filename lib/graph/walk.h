/* What a walk and a run share in their dealings with a visitor. */
#ifndef LW_GRAPH_WALK_H
#define LW_GRAPH_WALK_H

#include <layerwalk/caller.h>
#include <layerwalk/run.h>

typedef struct lw_visit {
    const lw_visitor *visitor;
    void *self;
    lw_error *error; /* Never NULL. */
    lw_caller caller;
} lw_visit;

/* Each calls the visitor's callback of that name, if it has one. LW_SKIP is returned as LW_OK. */
LW_MUST_USE lw_status lw_visit_begin(const lw_visit *visit, const lw_network *network);
LW_MUST_USE lw_status lw_visit_optimiser_known(const lw_visit *visit, const lw_run_info *info);
LW_MUST_USE lw_status lw_visit_prepared(const lw_visit *visit, const lw_run_info *info);
LW_MUST_USE lw_status lw_visit_begin_sample(const lw_visit *visit, const lw_sample *sample);
LW_MUST_USE lw_status lw_visit_before_layer(const lw_visit *visit, const lw_layer *layer,
                                            const lw_step *step);
LW_MUST_USE lw_status lw_visit_layer(const lw_visit *visit, const lw_layer *layer,
                                     const lw_step *step);
LW_MUST_USE lw_status lw_visit_graph_inputs(const lw_visit *visit, const lw_graph *graph,
                                            const lw_step *step);
LW_MUST_USE lw_status lw_visit_end_sample(const lw_visit *visit, const lw_sample *sample);

/* Calls `end`, and returns what the whole visit should: the first error, or LW_OK. */
LW_MUST_USE lw_status lw_visit_end(const lw_visit *visit, lw_status outcome);

#endif

/* The layer visitor. lw_walk() takes one through a network; a backend takes the same visitor
 * through it while it runs, and the layers then carry values (see run.h). */
#ifndef LAYERWALK_VISITOR_H
#define LAYERWALK_VISITOR_H

#include <layerwalk/network.h>

LW_BEGIN_DECLS

typedef struct lw_run_info lw_run_info;
typedef struct lw_sample lw_sample;
typedef struct lw_step lw_step;

/* Every callback is optional. Each returns LW_OK, LW_STOP to end early, or an error that it has
 * described in `error`, which is never NULL. */
typedef struct lw_visitor {
    lw_status (*begin)(void *self, const lw_network *network, lw_error *error);

    /* In a walk, a layer's sub-graphs follow it, unless this returns LW_SKIP. In a run it is called
     * once the layer has its values, and so after the layers inside it. */
    lw_status (*layer)(void *self, const lw_layer *layer, lw_error *error);

    /* Always called, even if `begin` failed. `outcome` is LW_OK, LW_STOP or the error. An error
     * that `end` returns is reported unless there already is one. */
    lw_status (*end)(void *self, lw_status outcome, lw_error *error);

    /* In a walk only, around each sub-graph. LW_SKIP from `enter_graph` passes over that one. */
    lw_status (*enter_graph)(void *self, const lw_graph *graph, lw_error *error);
    lw_status (*leave_graph)(void *self, const lw_graph *graph, lw_error *error);

    /* In a run only. `prepared` follows `begin`, once the backend has loaded the model. `info`
     * stays valid until `end` returns, and the backend adds to it as it learns more. */
    lw_status (*prepared)(void *self, const lw_run_info *info, lw_error *error);
    lw_status (*begin_sample)(void *self, const lw_sample *sample, lw_error *error);
    lw_status (*before_layer)(void *self, const lw_layer *layer, lw_error *error);
    /* Each time a sub-graph starts, with the values of its inputs as the step's outputs. */
    lw_status (*graph_inputs)(void *self, const lw_graph *graph, const lw_step *step,
                              lw_error *error);
    lw_status (*end_sample)(void *self, const lw_sample *sample, lw_error *error);
    /* Before `prepared`, and also if the model then fails to load, where a backend has passes that
     * can be turned off. Only `backend` and `optimiser` are set in `info`. */
    lw_status (*optimiser_known)(void *self, const lw_run_info *info, lw_error *error);
    /* After `begin`: whether a tensor's values are of use; if this is NULL, all are. A backend may
     * give the others all the same. */
    bool (*wants)(void *self, const lw_tensor *tensor);
} lw_visitor;

/* The `wants` of a visitor that reads no layer's values. */
LW_API bool lw_wants_nothing(void *self, const lw_tensor *tensor);

/* Visits each layer after those that feed it. Returns LW_OK also if the visitor stopped. */
LW_API LW_MUST_USE lw_status lw_walk(const lw_network *network, const lw_visitor *visitor,
                                     void *self, lw_error *error);

typedef struct lw_bound_visitor {
    const lw_visitor *visitor;
    void *self;
} lw_bound_visitor;

typedef struct lw_visitor_stack {
    const lw_bound_visitor *visitors;
    size_t count;
} lw_visitor_stack;

/* Forwards every callback to each visitor of an lw_visitor_stack, which is its `self`, in order.
 * One that stops or fails ends the visit for all; sub-graphs are skipped only if all ask for it.
 * A tensor is wanted if some visitor's `wants` says so, or if one has none but has a `layer`. */
LW_API const lw_visitor *lw_stack_visitor(void);

LW_END_DECLS

#endif

/* A visitor that forwards to several others. */
#include <layerwalk/visitor.h>

#define FORWARD(callback, type)                                                                    \
    static lw_status forward_##callback(void *self, const type *argument, lw_error *error) {       \
        const lw_visitor_stack *stack = self;                                                      \
        size_t skips = 0;                                                                          \
        for (size_t i = 0; i < stack->count; i++) {                                                \
            const lw_bound_visitor *bound = &stack->visitors[i];                                   \
            lw_status status = bound->visitor->callback != NULL                                    \
                                   ? bound->visitor->callback(bound->self, argument, error)        \
                                   : LW_OK;                                                        \
            if (status != LW_OK && status != LW_SKIP) {                                            \
                return status;                                                                     \
            }                                                                                      \
            skips += status == LW_SKIP;                                                            \
        }                                                                                          \
        return skips == stack->count ? LW_SKIP : LW_OK;                                            \
    }

FORWARD(begin, lw_network)
FORWARD(layer, lw_layer)
FORWARD(enter_graph, lw_graph)
FORWARD(leave_graph, lw_graph)
FORWARD(prepared, lw_run_info)
FORWARD(begin_sample, lw_sample)
FORWARD(before_layer, lw_layer)
FORWARD(end_sample, lw_sample)
FORWARD(optimiser_known, lw_run_info)

static bool any_wants(void *self, const lw_tensor *tensor) {
    const lw_visitor_stack *stack = self;
    for (size_t i = 0; i < stack->count; i++) {
        const lw_bound_visitor *bound = &stack->visitors[i];
        if (bound->visitor->wants != NULL ? bound->visitor->wants(bound->self, tensor)
                                          : bound->visitor->layer != NULL) {
            return true;
        }
    }
    return false;
}

static lw_status forward_graph_inputs(void *self, const lw_graph *graph, const lw_step *step,
                                      lw_error *error) {
    const lw_visitor_stack *stack = self;
    for (size_t i = 0; i < stack->count; i++) {
        const lw_bound_visitor *bound = &stack->visitors[i];
        if (bound->visitor->graph_inputs != NULL) {
            LW_TRY(bound->visitor->graph_inputs(bound->self, graph, step, error));
        }
    }
    return LW_OK;
}

/* Every visitor is ended, and each learns of a failure of those before it. */
static lw_status forward_end(void *self, lw_status outcome, lw_error *error) {
    const lw_visitor_stack *stack = self;
    for (size_t i = 0; i < stack->count; i++) {
        const lw_bound_visitor *bound = &stack->visitors[i];
        if (bound->visitor->end == NULL) {
            continue;
        }
        lw_error own = *error;
        lw_status status = bound->visitor->end(bound->self, outcome, &own);
        if (status > LW_STOP && outcome <= LW_STOP) {
            outcome = status;
            *error = own;
        }
    }
    return outcome;
}

const lw_visitor *lw_stack_visitor(void) {
    static const lw_visitor visitor = {
        .begin = forward_begin,
        .layer = forward_layer,
        .end = forward_end,
        .enter_graph = forward_enter_graph,
        .leave_graph = forward_leave_graph,
        .prepared = forward_prepared,
        .begin_sample = forward_begin_sample,
        .before_layer = forward_before_layer,
        .graph_inputs = forward_graph_inputs,
        .end_sample = forward_end_sample,
        .optimiser_known = forward_optimiser_known,
        .wants = any_wants,
    };
    return &visitor;
}

bool lw_wants_nothing(void *self, const lw_tensor *tensor) {
    (void)self;
    (void)tensor;
    return false;
}

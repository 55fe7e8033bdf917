/* A run of the interpreter that keeps nothing but the layer at which it stops. */
#include "jobs/inputs/rehearse.h"

#include "backends/reference/interpreter.h"

typedef struct position {
    const lw_network *network;
    const lw_layer *running; /* The innermost layer that has started and not finished. */
} position;

static lw_status start_layer(void *context, const lw_layer *layer, lw_error *error) {
    (void)error;
    position *self = context;
    self->running = lw_network_layer(self->network, layer->id);
    return LW_OK;
}

static lw_status finish_layer(void *context, const lw_layer *layer, lw_error *error) {
    (void)error;
    ((position *)context)->running = lw_graph_owner(layer->graph);
    return LW_OK;
}

lw_status lw_rehearse(const lw_network *network, const lw_array *arrays, const lw_layer **failed,
                      lw_error *error) {
    static const lw_visitor visitor = {.before_layer = start_layer, .layer = finish_layer};
    position reached = {network, NULL};
    lw_visit visit = {&visitor, &reached, .error = error};
    lw_interpreter interpreter;
    lw_status status = lw_interpreter_open(&interpreter, network, error);
    interpreter.visit = &visit;
    if (status == LW_OK) {
        status = lw_interpreter_run_main(&interpreter, arrays);
    }
    lw_interpreter_close(&interpreter);
    *failed = reached.running;
    return status;
}

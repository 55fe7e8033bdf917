/* Following a plan: each piece runs, its tensors are sent, and those that are done with go. */
#include "backends/onnxruntime/tracer.h"

static void release_if_last(ort_tracer *tracer, const lw_list *tensors, size_t piece) {
    for (size_t i = 0; i < tensors->count; i++) {
        ort_tensor *tensor = ort_tensor_at(tensors, i);
        if (tensor->last_piece == piece && !tensor->is_output) {
            ort_value_hold(&tracer->runtime, &tensor->value, NULL);
        }
    }
}

lw_status ort_execute(ort_tracer *tracer, ort_plan *plan) {
    bool is_last_use =
        plan->executed->owner == NULL && tracer->sample + 1 == tracer->server->sample_count;
    for (size_t index = 0; index < plan->pieces.count; index++) {
        ort_piece *piece = (ort_piece *)plan->pieces.items + index;
        LW_TRY(ort_run_piece(tracer, plan->executed, piece));
        piece->has_run = false;
        if (is_last_use) {
            ort_close(&tracer->runtime, &piece->session);
        }
        const ort_step *steps = piece->steps.items;
        for (size_t i = 0; i < piece->steps.count; i++) {
            LW_TRY(steps[i].bodies[0] != NULL ? ort_trace_bodies(tracer, &steps[i])
                                              : ort_deliver(tracer, &steps[i].delivery));
        }
        release_if_last(tracer, &piece->inputs, index);
        release_if_last(tracer, &piece->outputs, index);
    }
    return LW_OK;
}

void ort_forget_values(ort_tracer *tracer, const ort_graph *executed) {
    for (size_t i = 0; i < executed->all_tensors.count; i++) {
        ort_value_hold(&tracer->runtime, &ort_tensor_at(&executed->all_tensors, i)->value, NULL);
    }
}

lw_status ort_take_sample(ort_tracer *tracer, size_t sample) {
    lw_server *server = tracer->server;
    tracer->sample = sample;
    ort_forget_values(tracer, &tracer->executed);
    LW_TRY(lw_server_fetch(server, sample));
    for (size_t i = 0; i < server->inputs.count; i++) {
        ort_tensor *input = lw_map_get(&tracer->executed.tensors, server->inputs.values[i]);
        if (input != NULL) {
            LW_TRY(ort_value_make(&tracer->runtime, &input->value, &server->sample[i]));
        }
    }
    return LW_OK;
}

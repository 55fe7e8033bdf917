/* The twin itself on the reference, which shows whether its simulation can be trusted. */
#include "jobs/advise/study.h"

static lw_status feed(lw_study *self, lw_interpreter *twin, lw_array *inputs) {
    const lw_graph *graph = self->options->network->main;
    for (size_t i = 0; i < graph->inputs.count; i++) {
        const lw_tensor *own = self->scheme.tensors[lw_graph_input(graph, i)->id].in_twin;
        LW_TRY(own != NULL ? LW_OK : LW_SKIP);
        lw_steps steps = lw_steps_of(own);
        LW_TRY(lw_array_convert(&self->inputs[i], self->inputs[i].dtype, &inputs[i], twin->error));
        if (inputs[i].dtype != own->array.dtype) {
            LW_TRY(lw_encode(&inputs[i], &steps, own->array.dtype, twin->error));
        }
        LW_TRY(inputs[i].dtype == own->array.dtype ? lw_interpreter_set(twin, own, &inputs[i])
                                                   : LW_SKIP);
    }
    return LW_OK;
}

static lw_status measure(lw_study *self, lw_interpreter *twin, lw_array *inputs, double *errors) {
    LW_TRY(feed(self, twin, inputs));
    LW_TRY(lw_interpreter_run_graph(twin, twin->network->main));
    for (size_t i = 0; i < self->output_count; i++) {
        const lw_tensor *own = self->scheme.tensors[self->outputs[i]->id].in_twin;
        LW_TRY(own != NULL ? LW_OK : LW_SKIP);
        const lw_array *given = lw_interpreter_get(twin, own);
        lw_steps steps = lw_steps_of(own);
        lw_array value;
        LW_TRY(lw_array_convert(given, given->dtype, &value, twin->error));
        lw_status status = lw_decode(&value, &steps, twin->error);
        errors[i] += lw_squared_error(lw_interpreter_get(&self->exact, self->outputs[i]), &value);
        lw_array_free(&value);
        LW_TRY(status);
    }
    return LW_OK;
}

lw_status lw_measure_twin(lw_study *self, double *errors) {
    size_t count = self->options->network->main->inputs.count;
    lw_array *inputs = lw_arena_alloc(self->arena, count, sizeof *inputs);
    LW_TRY(inputs != NULL ? LW_OK : LW_NO_MEMORY(self->error));
    lw_interpreter twin;
    lw_error failure;
    lw_status status = lw_interpreter_open(&twin, self->options->quantised, &failure);
    status = status == LW_OK ? measure(self, &twin, inputs, errors) : status;
    lw_interpreter_close(&twin);
    for (size_t i = 0; i < count; i++) {
        lw_array_free(&inputs[i]);
    }
    if (status == LW_ERROR_MEMORY) {
        return LW_NO_MEMORY(self->error);
    }
    return status == LW_OK ? LW_OK : LW_SKIP;
}

/* A backend in the caller's own process, which gives outputs and nothing else. */
#include "backends/harness.h"
#include "backends/session.h"

typedef struct ports {
    size_t input_count;
    size_t output_count;
    lw_value *values; /* The inputs, then the outputs. */
    lw_array *arrays; /* The same. */
} ports;

static lw_status call(lw_session *session, const ports *all) {
    lw_harness *harness = session->harness;
    lw_error *error = session->visit.error;
    lw_array *outputs = all->arrays + all->input_count;
    lw_error_set(error, LW_OK, "it gave no reason");
    lw_status status =
        harness->own->run(harness->own->self, session->network, all->arrays, outputs, error);
    for (size_t i = 0; status == LW_OK && i < all->output_count; i++) {
        bool is_whole = lw_dtype_is_numeric(outputs[i].dtype) &&
                        lw_shape_count(&outputs[i].shape) >= 0 && outputs[i].data != NULL;
        status = is_whole ? LW_OK : LW_FAIL(error, LW_ERROR_BACKEND, "output %zu is missing", i);
    }
    if (status == LW_OK) {
        return LW_OK;
    }
    harness->failure = status == LW_ERROR_UNSUPPORTED ? LW_FAILURE_REFUSAL : LW_FAILURE_CRASH;
    error->status = LW_ERROR_BACKEND;
    lw_error_prefix(error, "%s", session->info.backend);
    return LW_ERROR_BACKEND;
}

static lw_status run_sample(lw_session *session, size_t index, const ports *all) {
    const lw_graph *graph = lw_network_graph(session->network);
    lw_sample sample = {index, all->values, all->input_count, NULL, 0};
    LW_TRY(lw_session_sample(session, index, all->values));
    LW_TRY(lw_visit_begin_sample(&session->visit, &sample));
    for (size_t i = 0; i < all->input_count; i++) {
        all->arrays[i] = all->values[i].array;
    }
    LW_TRY(call(session, all));
    for (size_t i = 0; i < all->output_count; i++) {
        size_t place = all->input_count + i;
        all->values[place] =
            (lw_value){.tensor = lw_graph_output(graph, i), .array = all->arrays[place]};
    }
    sample.outputs = all->values + all->input_count;
    sample.output_count = all->output_count;
    return lw_visit_end_sample(&session->visit, &sample);
}

lw_status lw_own_run(lw_session *session) {
    const lw_graph *graph = lw_network_graph(session->network);
    ports all = {lw_graph_input_count(graph), lw_graph_output_count(graph), NULL, NULL};
    size_t count = all.input_count + all.output_count;
    all.values = lw_arena_alloc(&session->arena, count, sizeof *all.values);
    all.arrays = lw_arena_alloc(&session->arena, count, sizeof *all.arrays);
    if (all.values == NULL || all.arrays == NULL) {
        return LW_NO_MEMORY(session->visit.error);
    }
    session->info.version = "";
    session->info.method = "outputs only";
    session->info.numerics = session->harness->own->numerics;
    session->info.fidelity = LW_FIDELITY_UNKNOWN;
    lw_status status = lw_visit_prepared(&session->visit, &session->info);
    for (size_t index = 0; status == LW_OK && index < session->feed->sample_count; index++) {
        status = run_sample(session, index, &all);
        for (size_t i = all.input_count; i < count; i++) {
            lw_array_free(&all.arrays[i]);
            all.arrays[i] = (lw_array){0};
        }
    }
    return status;
}

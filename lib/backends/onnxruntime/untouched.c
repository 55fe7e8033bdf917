/* The untouched run, and how the traced outputs compare with it. */
#include "backends/onnxruntime/tracer.h"

static lw_status keep_outputs(ort_tracer *tracer, size_t sample, void **results) {
    for (size_t i = 0; i < tracer->outputs.count; i++) {
        lw_array array;
        LW_TRY(ort_view(&tracer->runtime, results[i], &array));
        if (array.dtype == LW_DTYPE_UNKNOWN && sample == 0) {
            LW_TRY(lw_server_note(tracer->server,
                                  "output \"%s\" is not a tensor of numbers, and is left out",
                                  tracer->outputs.values[i]));
        }
        LW_TRY(lw_kept_put(&tracer->untouched, &array));
    }
    return LW_OK;
}

static lw_status run_sample(ort_tracer *tracer, void *session, size_t sample, void **results) {
    lw_server *server = tracer->server;
    LW_TRY(lw_server_fetch(server, sample));
    lw_status status = ort_run(&tracer->runtime, session, server->inputs, server->sample,
                               tracer->outputs, results);
    if (status == LW_OK) {
        status = keep_outputs(tracer, sample, results);
    } else {
        lw_error_prefix(tracer->error, "the model fails on sample %zu", sample);
    }
    ort_release(&tracer->runtime, results, tracer->outputs.count);
    return status;
}

/* With another provider, the CPU silently takes whatever that one cannot run. */
static lw_status report_fallback(ort_tracer *tracer) {
    const ort_profile *profile = &tracer->profile;
    const char *provider = tracer->settings.provider;
    if (provider == NULL || profile->count_on_cpu == 0) {
        return LW_OK;
    }
    const char *note = lw_arena_format(
        &tracer->server->arena, "%s left %s%zu node%s to the CPU, such as %s", provider,
        profile->left_cpu ? "" : "all ", profile->count_on_cpu,
        profile->count_on_cpu == 1 ? "" : "s", lw_text_string(&profile->ops_on_cpu));
    if (note == NULL) {
        return LW_NO_MEMORY(tracer->error);
    }
    return profile->left_cpu ? lw_server_note(tracer->server, "%s", note)
                             : LW_FAIL(tracer->error, LW_ERROR_UNSUPPORTED, "%s", note);
}

static lw_status end_profile(ort_tracer *tracer, void *session) {
    ort_runtime *runtime = &tracer->runtime;
    char *path = NULL;
    LW_TRY(ORT_CALL(runtime, end_profile, session, runtime->allocator, &path));
    lw_status status = ort_profile_read(&tracer->profile, path, tracer->error);
    LW_TRY(ORT_CALL(runtime, give_back, runtime->allocator, path));
    LW_TRY(status);
    return report_fallback(tracer);
}

/* It gives the layers' times and sizes, and tells what a provider left to the CPU. */
static bool needs_profile(const ort_tracer *tracer) {
    return !tracer->server->outputs_only || tracer->settings.provider != NULL;
}

static lw_status run_samples(ort_tracer *tracer, void *session, void **results) {
    lw_server *server = tracer->server;
    size_t profiled =
        server->sample_count < ORT_PROFILED_SAMPLES ? server->sample_count : ORT_PROFILED_SAMPLES;
    double largest = 1;
    double largest_profiled = 1;
    for (size_t sample = 0; sample < server->sample_count; sample++) {
        LW_TRY(run_sample(tracer, session, sample, results));
        double bytes = 0;
        for (size_t i = 0; i < server->inputs.count; i++) {
            bytes += (double)lw_array_bytes(&server->sample[i]);
        }
        largest = bytes > largest ? bytes : largest;
        if (sample + 1 == profiled && needs_profile(tracer)) {
            largest_profiled = largest;
            LW_TRY(end_profile(tracer, session));
        }
    }
    tracer->profile.growth = largest / largest_profiled;
    return LW_OK;
}

lw_status ort_run_untouched(ort_tracer *tracer) {
    lw_server *server = tracer->server;
    void **results = lw_arena_alloc(&server->arena, tracer->outputs.count, sizeof *results);
    ort_settings settings = tracer->settings;
    const char *profile = lw_arena_format(&server->arena, "%s/profile", server->scratch);
    if (results == NULL || profile == NULL) {
        return LW_NO_MEMORY(tracer->error);
    }
    settings.profile_to = needs_profile(tracer) ? profile : NULL;
    LW_TRY(lw_kept_open(&tracer->untouched, server));
    void *session = NULL;
    lw_status status = ort_open(&tracer->runtime, &settings, &session);
    if (status != LW_OK) {
        lw_error_prefix(tracer->error, "the model does not load");
        return status;
    }
    status = run_samples(tracer, session, results);
    ort_close(&tracer->runtime, &session);
    LW_TRY(status);
    return lw_kept_rewind(&tracer->untouched);
}

static lw_status send_output(ort_tracer *tracer, const char *name, const lw_array *kept,
                             lw_fidelity *fidelity) {
    const ort_tensor *traced = lw_map_get(&tracer->executed.tensors, name);
    bool same =
        traced != NULL && traced->value != NULL && lw_same_bits(kept, &traced->value->array);
    *fidelity = same && *fidelity != LW_FIDELITY_CHANGED ? LW_FIDELITY_EXACT : LW_FIDELITY_CHANGED;
    return lw_server_send(tracer->server, lw_message_for_array("output", name, kept), kept);
}

lw_status ort_send_untouched(ort_tracer *tracer, lw_fidelity *fidelity) {
    *fidelity = tracer->sample_changed ? LW_FIDELITY_CHANGED : LW_FIDELITY_UNKNOWN;
    tracer->sample_changed = false;
    for (size_t i = 0; i < tracer->outputs.count; i++) {
        lw_array kept;
        LW_TRY(lw_kept_take(&tracer->untouched, &kept));
        lw_status status = kept.dtype != LW_DTYPE_UNKNOWN
                               ? send_output(tracer, tracer->outputs.values[i], &kept, fidelity)
                               : LW_OK;
        lw_array_free(&kept);
        LW_TRY(status);
    }
    return LW_OK;
}

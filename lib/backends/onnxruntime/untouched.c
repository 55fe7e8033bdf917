/* The untouched run. Its outputs wait in a file, so that its session can close before the traced
 * one opens. */
#include "backends/onnxruntime/tracer.h"

#include <errno.h>
#include <string.h>

static lw_status file_failed(ort_tracer *tracer) {
    return LW_FAIL(tracer->error, LW_ERROR_IO, "cannot keep the outputs in %s: %s",
                   tracer->server->scratch, strerror(errno));
}

static lw_status note_unreadable(ort_tracer *tracer, const char *output) {
    const char *note =
        lw_arena_format(&tracer->server->arena,
                        "output \"%s\" is not a tensor of numbers, and is left out", output);
    return note != NULL ? lw_server_note(tracer->server, note) : LW_NO_MEMORY(tracer->error);
}

static lw_status keep_outputs(ort_tracer *tracer, size_t sample, void **results) {
    for (size_t i = 0; i < tracer->outputs.count; i++) {
        lw_array array;
        LW_TRY(ort_view(&tracer->runtime, results[i], &array));
        if (array.dtype == LW_DTYPE_UNKNOWN && sample == 0) {
            LW_TRY(note_unreadable(tracer, tracer->outputs.values[i]));
        }
        size_t bytes = lw_array_bytes(&array);
        if (fwrite(&array, sizeof array, 1, tracer->untouched) != 1 ||
            (bytes > 0 && fwrite(array.data, bytes, 1, tracer->untouched) != 1)) {
            return file_failed(tracer);
        }
    }
    return LW_OK;
}

static lw_status run_sample(ort_tracer *tracer, void *session, size_t sample, void **results) {
    lw_server *server = tracer->server;
    LW_TRY(lw_server_fetch(server, sample, tracer->inputs));
    lw_status status = ort_run(&tracer->runtime, session, server->inputs, tracer->inputs,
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
    return profile->left_cpu ? lw_server_note(tracer->server, note)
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
            bytes += (double)lw_array_bytes(&tracer->inputs[i]);
        }
        largest = bytes > largest ? bytes : largest;
        if (sample + 1 == profiled) {
            largest_profiled = largest;
            LW_TRY(end_profile(tracer, session));
        }
    }
    tracer->profile.growth = largest / largest_profiled;
    return LW_OK;
}

lw_status ort_run_untouched(ort_tracer *tracer) {
    lw_server *server = tracer->server;
    const char *path = lw_arena_format(&server->arena, "%s/outputs", server->scratch);
    void **results = lw_arena_alloc(&server->arena, tracer->outputs.count, sizeof *results);
    ort_settings settings = tracer->settings;
    settings.profile_to = lw_arena_format(&server->arena, "%s/profile", server->scratch);
    if (path == NULL || results == NULL || settings.profile_to == NULL) {
        return LW_NO_MEMORY(tracer->error);
    }
    tracer->untouched = fopen(path, "w+b");
    if (tracer->untouched == NULL) {
        return file_failed(tracer);
    }
    void *session = NULL;
    lw_status status = ort_open(&tracer->runtime, &settings, &session);
    if (status != LW_OK) {
        lw_error_prefix(tracer->error, "the model does not load");
        return status;
    }
    status = run_samples(tracer, session, results);
    ort_close(&tracer->runtime, &session);
    LW_TRY(status);
    return fseek(tracer->untouched, 0, SEEK_SET) == 0 ? LW_OK : file_failed(tracer);
}

static lw_status send_output(ort_tracer *tracer, size_t index, lw_array *kept, bool *same) {
    const ort_tensor *traced = lw_map_get(&tracer->executed.tensors, tracer->outputs.values[index]);
    size_t bytes = lw_array_bytes(kept);
    if (fread(kept->data, 1, bytes, tracer->untouched) != bytes) {
        return file_failed(tracer);
    }
    *same &= traced != NULL && traced->value != NULL && ort_same_bits(kept, &traced->value->array);
    json_t *message = lw_message_for_array("output", tracer->outputs.values[index], kept);
    return lw_server_send(tracer->server, message, kept);
}

lw_status ort_send_untouched(ort_tracer *tracer, const char **fidelity) {
    bool same = !tracer->sample_changed;
    tracer->sample_changed = false;
    *fidelity = same ? "unknown" : "changed";
    for (size_t i = 0; i < tracer->outputs.count; i++) {
        lw_array kept;
        if (fread(&kept, sizeof kept, 1, tracer->untouched) != 1) {
            return file_failed(tracer);
        }
        if (kept.dtype == LW_DTYPE_UNKNOWN) {
            continue;
        }
        LW_TRY(lw_array_allocate(&kept, tracer->error));
        lw_status status = send_output(tracer, i, &kept, &same);
        lw_array_free(&kept);
        LW_TRY(status);
        *fidelity = same ? "exact" : "changed";
    }
    tracer->changed |= !same;
    return LW_OK;
}

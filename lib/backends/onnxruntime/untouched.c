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

static lw_status run_sample(ort_tracer *tracer, size_t sample, void **results) {
    lw_server *server = tracer->server;
    LW_TRY(lw_server_fetch(server, sample, tracer->inputs));
    lw_status status =
        ort_run(&tracer->runtime, server->inputs, tracer->inputs, tracer->outputs, results);
    if (status == LW_OK) {
        status = keep_outputs(tracer, sample, results);
    } else {
        lw_error_prefix(tracer->error, "the model fails on sample %zu", sample);
    }
    ort_release(&tracer->runtime, results, tracer->outputs.count);
    return status;
}

lw_status ort_run_untouched(ort_tracer *tracer) {
    lw_server *server = tracer->server;
    const char *path = lw_arena_format(&server->arena, "%s/outputs", server->scratch);
    void **results = lw_arena_alloc(&server->arena, tracer->outputs.count, sizeof *results);
    if (path == NULL || results == NULL) {
        return LW_NO_MEMORY(tracer->error);
    }
    tracer->untouched = fopen(path, "w+b");
    if (tracer->untouched == NULL) {
        return file_failed(tracer);
    }
    lw_status status = ort_open(&tracer->runtime, &tracer->settings);
    if (status != LW_OK) {
        lw_error_prefix(tracer->error, "the model does not load");
        return status;
    }
    for (size_t sample = 0; sample < server->sample_count; sample++) {
        LW_TRY(run_sample(tracer, sample, results));
    }
    ort_close(&tracer->runtime);
    return fseek(tracer->untouched, 0, SEEK_SET) == 0 ? LW_OK : file_failed(tracer);
}

static bool same_bits(const lw_array *a, const lw_array *b) {
    size_t bytes = lw_array_bytes(a);
    return a->dtype == b->dtype && lw_shape_equal(&a->shape, &b->shape) &&
           (bytes == 0 || memcmp(a->data, b->data, bytes) == 0);
}

static lw_status send_output(ort_tracer *tracer, size_t index, lw_array *kept, bool *same) {
    lw_array traced;
    LW_TRY(ort_view(&tracer->runtime, tracer->results[index], &traced));
    size_t bytes = lw_array_bytes(kept);
    if (fread(kept->data, 1, bytes, tracer->untouched) != bytes) {
        return file_failed(tracer);
    }
    *same &= same_bits(kept, &traced);
    json_t *message = lw_message_for_array("output", tracer->outputs.values[index], kept);
    return lw_server_send(tracer->server, message, kept);
}

lw_status ort_send_untouched(ort_tracer *tracer, const char **fidelity) {
    bool same = true;
    *fidelity = "unknown";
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

/* The untouched run. Its outputs wait in a file, so that its model is gone before another loads. */
#include "backends/openvino/tracer.h"

#include <errno.h>
#include <string.h>

static lw_status file_failed(const vino_tracer *tracer) {
    return LW_FAIL(tracer->error, LW_ERROR_IO, "cannot keep the outputs in %s: %s",
                   tracer->server->scratch, strerror(errno));
}

static lw_status keep_outputs(vino_tracer *tracer, const vino_session *session) {
    lw_strings outputs = tracer->server->outputs;
    for (size_t i = 0; i < outputs.count; i++) {
        lw_array array;
        LW_TRY(vino_result(&tracer->runtime, session, i, outputs.count, outputs.values[i], &array));
        size_t bytes = lw_array_bytes(&array);
        if (fwrite(&array, sizeof array, 1, tracer->untouched) != 1 ||
            (bytes > 0 && fwrite(array.data, bytes, 1, tracer->untouched) != 1)) {
            return file_failed(tracer);
        }
    }
    return LW_OK;
}

static void note_shapes(vino_tracer *tracer, size_t *most_bytes) {
    lw_strings inputs = tracer->server->inputs;
    size_t bytes = 0;
    for (size_t i = 0; i < inputs.count; i++) {
        bytes += lw_array_bytes(&tracer->inputs[i]);
    }
    for (size_t i = 0; bytes >= *most_bytes && i < inputs.count; i++) {
        tracer->largest[i] = (lw_named_shape){inputs.values[i], tracer->inputs[i].shape};
    }
    *most_bytes = bytes > *most_bytes ? bytes : *most_bytes;
}

/* A device that lacks the precision that was asked for takes another without a word. */
static lw_status ask_precision(vino_tracer *tracer, const vino_session *session) {
    char *value = NULL;
    if (tracer->runtime.api.compiled_model_get_property(session->compiled,
                                                        "INFERENCE_PRECISION_HINT", &value) != 0) {
        return LW_OK;
    }
    tracer->precision = lw_arena_string(&tracer->server->arena, value);
    tracer->runtime.api.free(value);
    return tracer->precision != NULL ? LW_OK : LW_NO_MEMORY(tracer->error);
}

static lw_status run_samples(vino_tracer *tracer, vino_session *session) {
    lw_status status = tracer->read(tracer, NULL, &session->model);
    status = status == LW_OK ? vino_compile(&tracer->runtime, session) : status;
    if (status != LW_OK) {
        lw_error_prefix(tracer->error, "the model does not load");
        return status;
    }
    LW_TRY(ask_precision(tracer, session));
    size_t most_bytes = 0;
    for (size_t sample = 0; sample < tracer->server->sample_count; sample++) {
        LW_TRY(lw_server_fetch(tracer->server, sample, tracer->inputs));
        note_shapes(tracer, &most_bytes);
        status = vino_feed(tracer, session, NULL);
        if (status != LW_OK) {
            lw_error_prefix(tracer->error, "the model fails on sample %zu", sample);
            return status;
        }
        LW_TRY(keep_outputs(tracer, session));
    }
    return LW_OK;
}

lw_status vino_run_untouched(vino_tracer *tracer) {
    const char *path =
        lw_arena_format(&tracer->server->arena, "%s/outputs", tracer->server->scratch);
    if (path == NULL) {
        return LW_NO_MEMORY(tracer->error);
    }
    tracer->untouched = fopen(path, "w+be");
    if (tracer->untouched == NULL) {
        return file_failed(tracer);
    }
    vino_session session = {0};
    lw_status status = run_samples(tracer, &session);
    vino_close(&tracer->runtime, &session);
    LW_TRY(status);
    return fseek(tracer->untouched, 0, SEEK_SET) == 0 ? LW_OK : file_failed(tracer);
}

/* A model may list an output twice. */
static bool is_repeat(lw_strings names, size_t index) {
    for (size_t i = 0; i < index; i++) {
        if (strcmp(names.values[i], names.values[index]) == 0) {
            return true;
        }
    }
    return false;
}

static lw_status send_output(vino_tracer *tracer, size_t index, lw_array *kept, bool *same) {
    const char *name = tracer->server->outputs.values[index];
    size_t bytes = lw_array_bytes(kept);
    if (fread(kept->data, 1, bytes, tracer->untouched) != bytes) {
        return file_failed(tracer);
    }
    const lw_tensor *tensor = lw_network_find_tensor(tracer->network, name);
    if (tensor != NULL && tensor->producer != NULL && !tracer->tensors[tensor->id].is_fixed) {
        const lw_array *traced = &tracer->tensors[tensor->id].held;
        *same = *same && traced->data != NULL && traced->dtype == kept->dtype &&
                lw_shape_equal(&traced->shape, &kept->shape) &&
                memcmp(traced->data, kept->data, bytes) == 0;
    }
    return tensor == NULL || is_repeat(tracer->server->outputs, index)
               ? LW_OK
               : vino_send(tracer, "output", tensor, kept);
}

lw_status vino_send_untouched(vino_tracer *tracer, const char **fidelity) {
    bool same = true;
    *fidelity = "unknown";
    for (size_t i = 0; i < tracer->server->outputs.count; i++) {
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
        if (!tracer->gave_up) {
            *fidelity = same ? "exact" : "changed";
            tracer->changed |= !same;
        }
    }
    return LW_OK;
}

/* The untouched run, and how the traced outputs compare with it. */
#include "backends/openvino/tracer.h"

#include "formats/openvino/document.h"
#include "ops/real.h"

#include <string.h>

static lw_status keep_outputs(vino_tracer *tracer, const vino_session *session) {
    lw_strings outputs = tracer->server->outputs;
    for (size_t i = 0; i < outputs.count; i++) {
        lw_array array;
        LW_TRY(vino_result(&tracer->runtime, session, i, outputs.count, outputs.values[i], &array));
        LW_TRY(lw_kept_put(&tracer->untouched, &array));
    }
    return LW_OK;
}

static void note_shapes(vino_tracer *tracer, size_t *most_bytes) {
    lw_strings inputs = tracer->server->inputs;
    size_t bytes = 0;
    for (size_t i = 0; i < inputs.count; i++) {
        bytes += lw_array_bytes(&tracer->server->sample[i]);
    }
    for (size_t i = 0; bytes >= *most_bytes && i < inputs.count; i++) {
        tracer->largest[i] = (lw_named_shape){inputs.values[i], tracer->server->sample[i].shape};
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
        LW_TRY(lw_server_fetch(tracer->server, sample));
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
    LW_TRY(lw_kept_open(&tracer->untouched, tracer->server));
    vino_session session = {0};
    lw_status status = run_samples(tracer, &session);
    vino_close(&tracer->runtime, &session);
    LW_TRY(status);
    return lw_kept_rewind(&tracer->untouched);
}

static bool is_quantised(const lw_network *network) {
    bool found = false;
    for (size_t id = 0; id < network->layers.count; id++) {
        const lw_layer *layer = lw_network_layer(network, id);
        found |= lw_kind_describe(layer->descriptor.kind)->family == LW_FAMILY_QUANTISATION ||
                 (layer->output_count > 0 && lw_is_quantised(layer->outputs[0]));
    }
    return found;
}

/* Runs the samples again until one gives other outputs than those that were kept. */
static lw_status repeat_samples(vino_tracer *tracer, vino_session *session, bool *same) {
    lw_strings outputs = tracer->server->outputs;
    LW_TRY(tracer->read(tracer, NULL, &session->model));
    LW_TRY(vino_compile(&tracer->runtime, session));
    for (size_t sample = 0; *same && sample < tracer->server->sample_count; sample++) {
        LW_TRY(lw_server_fetch(tracer->server, sample));
        LW_TRY(vino_feed(tracer, session, NULL));
        for (size_t i = 0; *same && i < outputs.count; i++) {
            lw_array again;
            lw_array kept;
            LW_TRY(vino_result(&tracer->runtime, session, i, outputs.count, outputs.values[i],
                               &again));
            LW_TRY(lw_kept_take(&tracer->untouched, &kept));
            *same = lw_same_bits(&again, &kept);
            lw_array_free(&kept);
        }
    }
    return LW_OK;
}

lw_status vino_settle_precision(vino_tracer *tracer) {
    const char *asked = tracer->runtime.precision;
    const char *single = lw_ir_dtype_name(LW_FLOAT32);
    if (tracer->precision == NULL || strcmp(tracer->precision, single) == 0 ||
        !is_quantised(tracer->network)) {
        return LW_OK;
    }
    vino_session session = {0};
    bool same = true;
    tracer->runtime.precision = single;
    same = repeat_samples(tracer, &session, &same) == LW_OK && same;
    vino_close(&tracer->runtime, &session);
    tracer->runtime.precision = same ? single : asked;
    tracer->precision = same ? single : tracer->precision;
    return lw_kept_rewind(&tracer->untouched);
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

static lw_status send_output(vino_tracer *tracer, size_t index, const lw_array *kept,
                             lw_fidelity *fidelity) {
    const lw_tensor *tensor =
        lw_network_find_tensor(tracer->network, tracer->server->outputs.values[index]);
    bool same = *fidelity != LW_FIDELITY_CHANGED;
    if (!tracer->gave_up && tensor != NULL && tensor->producer != NULL &&
        !tracer->tensors[tensor->id].is_fixed) {
        const lw_array *traced = &tracer->tensors[tensor->id].held;
        same = same && traced->data != NULL && lw_same_bits(traced, kept);
    }
    if (!tracer->gave_up) {
        *fidelity = same ? LW_FIDELITY_EXACT : LW_FIDELITY_CHANGED;
    }
    return tensor == NULL || is_repeat(tracer->server->outputs, index)
               ? LW_OK
               : vino_send(tracer, "output", tensor, kept);
}

lw_status vino_send_untouched(vino_tracer *tracer, lw_fidelity *fidelity) {
    *fidelity = LW_FIDELITY_UNKNOWN;
    for (size_t i = 0; i < tracer->server->outputs.count; i++) {
        lw_array kept;
        LW_TRY(lw_kept_take(&tracer->untouched, &kept));
        lw_status status =
            kept.dtype != LW_DTYPE_UNKNOWN ? send_output(tracer, i, &kept, fidelity) : LW_OK;
        lw_array_free(&kept);
        LW_TRY(status);
    }
    return LW_OK;
}

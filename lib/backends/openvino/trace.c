/* The traced run of one sample, piece by piece. */
#include "backends/openvino/tracer.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

lw_status vino_write_scratch(vino_tracer *tracer, const char *name, lw_bytes bytes,
                             const char **path) {
    *path = lw_arena_format(&tracer->server->arena, "%s/%s", tracer->server->scratch, name);
    if (*path == NULL) {
        return LW_NO_MEMORY(tracer->error);
    }
    FILE *file = fopen(*path, "wbe");
    bool written = file != NULL && fwrite(bytes.data, 1, bytes.size, file) == bytes.size;
    if (file == NULL || fclose(file) != 0 || !written) {
        return LW_FAIL(tracer->error, LW_ERROR_IO, "cannot write %s: %s", *path, strerror(errno));
    }
    return LW_OK;
}

lw_status vino_feed(vino_tracer *tracer, vino_session *session, const vino_piece *piece) {
    lw_strings names = tracer->server->inputs;
    size_t count = names.count + (piece != NULL ? piece->inputs.count : 0);
    vino_input *inputs = calloc(count + 1, sizeof *inputs);
    if (inputs == NULL) {
        return LW_NO_MEMORY(tracer->error);
    }
    for (size_t i = 0; i < names.count; i++) {
        inputs[i] = (vino_input){names.values[i], &tracer->server->sample[i]};
    }
    for (size_t i = 0; piece != NULL && i < piece->inputs.count; i++) {
        const lw_tensor *tensor = vino_tensor_at(&piece->inputs, i);
        inputs[names.count + i] = (vino_input){tensor->name, &tracer->tensors[tensor->id].held};
    }
    lw_status status = vino_infer(&tracer->runtime, session, inputs, count);
    free(inputs);
    return status;
}

/* IR version 10 gives int32 for the other integers. A quantised tensor that comes back as real
 * numbers is not the model's, and is left out. */
lw_status vino_send(vino_tracer *tracer, const char *type, const lw_tensor *tensor,
                    const lw_array *array) {
    lw_dtype declared =
        tensor->array.dtype != LW_DTYPE_UNKNOWN ? tensor->array.dtype : array->dtype;
    if (array->dtype == LW_DTYPE_UNKNOWN ||
        lw_dtype_is_float(declared) != lw_dtype_is_float(array->dtype)) {
        return LW_OK;
    }
    lw_array widened = {0};
    if (array->dtype == LW_INT32 && declared == LW_INT64 && tracer->read == vino_read_ir) {
        LW_TRY(lw_array_convert(array, declared, &widened, tracer->error));
        array = &widened;
    }
    lw_status status =
        lw_server_send(tracer->server, lw_message_for_array(type, tensor->key, array), array);
    lw_array_free(&widened);
    return status;
}

static lw_status deliver(vino_tracer *tracer, const vino_piece *piece, size_t index) {
    const lw_tensor *tensor = vino_tensor_at(&piece->outputs, index);
    vino_tensor *known = &tracer->tensors[tensor->id];
    lw_array array;
    LW_TRY(vino_result(&tracer->runtime, &tracer->session, index, piece->outputs.count,
                       tensor->name, &array));
    lw_array_free(&known->held);
    if (known->last_use >= piece->end && array.dtype != LW_DTYPE_UNKNOWN) {
        LW_TRY(lw_array_convert(&array, array.dtype, &known->held, tracer->error));
    }
    return known->is_wanted ? vino_send(tracer, "value", tensor, &array) : LW_OK;
}

static lw_status run_piece(vino_tracer *tracer, const vino_piece *piece) {
    for (size_t i = 0; i < piece->inputs.count; i++) {
        const lw_tensor *tensor = vino_tensor_at(&piece->inputs, i);
        if (tracer->tensors[tensor->id].held.data == NULL) {
            return LW_FAIL(tracer->error, LW_ERROR_BACKEND, "it cannot be cut at \"%s\"",
                           tensor->name);
        }
    }
    if (tracer->session.compiled == NULL) {
        LW_TRY(tracer->read(tracer, piece, &tracer->session.model));
        LW_TRY(vino_compile(&tracer->runtime, &tracer->session));
    }
    LW_TRY(vino_feed(tracer, &tracer->session, piece));
    for (size_t i = 0; i < piece->outputs.count; i++) {
        LW_TRY(deliver(tracer, piece, i));
    }
    return LW_OK;
}

static void release_inputs(vino_tracer *tracer, const vino_piece *piece) {
    for (size_t i = 0; i < piece->inputs.count; i++) {
        vino_tensor *known = &tracer->tensors[vino_tensor_at(&piece->inputs, i)->id];
        if (known->last_use < piece->end) {
            lw_array_free(&known->held);
        }
    }
}

static lw_status give_up(vino_tracer *tracer) {
    tracer->gave_up = true;
    return lw_server_note(tracer->server,
                          "tensors are missing, because OpenVINO fails on the model once they "
                          "are exposed: %s",
                          tracer->error->message);
}

lw_status vino_trace_sample(vino_tracer *tracer, size_t sample) {
    lw_server *server = tracer->server;
    const vino_piece *pieces = tracer->pieces.items;
    lw_fidelity fidelity = LW_FIDELITY_UNKNOWN;
    LW_TRY(lw_server_fetch(server, sample));
    LW_TRY(lw_server_begin_sample(server, sample));
    for (size_t i = 0; !tracer->gave_up && i < tracer->pieces.count; i++) {
        lw_status status = pieces[i].outputs.count > 0 ? run_piece(tracer, &pieces[i]) : LW_OK;
        LW_TRY(status == LW_ERROR_BACKEND ? give_up(tracer) : status);
        release_inputs(tracer, &pieces[i]);
        if (tracer->pieces.count > 1) {
            vino_close(&tracer->runtime, &tracer->session);
        }
    }
    LW_TRY(vino_send_untouched(tracer, &fidelity));
    return lw_server_end_sample(server, fidelity);
}

/* layerwalk-runner-openvino: its options, and the course of a run. */
#include "backends/openvino/tracer.h"
#include "formats/openvino/document.h"

#include <stdlib.h>
#include <string.h>

enum {
    OPTION_DEVICE,
    OPTION_PRECISION,
    OPTION_THREADS,
    OPTION_LIB,
    OPTION_COUNT,
};

static const struct format {
    const char *name;
    vino_editor *read;
} formats[] = {
    {"openvino", vino_read_ir},
    {"onnx", vino_read_onnx},
    {"tflite", vino_read_tflite},
};

static lw_status read_settings(const lw_attribute *options, vino_runtime *runtime) {
    const char *precision = options[OPTION_PRECISION].value;
    int threads = 0;
    LW_TRY(lw_parse_threads(options[OPTION_THREADS].value, &threads, runtime->error));
    runtime->threads = threads > 0 ? options[OPTION_THREADS].value : NULL;
    runtime->device = options[OPTION_DEVICE].value;
    if (strcmp(precision, "auto") == 0) {
        return LW_OK;
    }
    lw_dtype dtype = lw_ir_dtype(precision);
    if (dtype != LW_FLOAT32 && dtype != LW_FLOAT16 && dtype != LW_BFLOAT16) {
        return LW_FAIL(runtime->error, LW_ERROR_INVALID,
                       "precision is \"%s\"; it can be auto, f32, fp16 or bf16", precision);
    }
    runtime->precision = lw_ir_dtype_name(dtype);
    return LW_OK;
}

static lw_status send_prepared(vino_tracer *tracer, lw_attribute *options) {
    lw_dtype precision = lw_ir_dtype(tracer->precision != NULL ? tracer->precision : "");
    options[OPTION_LIB].value = tracer->runtime.api.path;
    if (precision != LW_DTYPE_UNKNOWN) {
        options[OPTION_PRECISION].value = precision == LW_FLOAT16 ? "fp16" : tracer->precision;
    }
    const char *method = tracer->pieces.count > 1
                             ? "tensors made outputs of the model, cut into pieces"
                             : "tensors made outputs of the model";
    return lw_server_prepared(tracer->server, tracer->runtime.api.version,
                              (lw_attributes){options, OPTION_COUNT}, method,
                              (lw_numerics){.storage = precision, .skipped_roundings = true});
}

static lw_status note_other_precision(const vino_tracer *tracer, const char *asked) {
    if (asked == NULL || tracer->precision == NULL || strcmp(asked, tracer->precision) == 0) {
        return LW_OK;
    }
    return lw_server_note(tracer->server, "%s computed in %s, and not in %s",
                          tracer->runtime.device, tracer->precision, asked);
}

/* With the sizes of the largest sample, which tell those of the tensors. */
static lw_status load_network(vino_tracer *tracer) {
    const lw_server *server = tracer->server;
    lw_load_options options = {
        .shapes = tracer->largest,
        .shape_count = server->sample_count > 0 ? server->inputs.count : 0,
        .weights = tracer->read == vino_read_ir && server->weights.count > 0
                       ? server->weights.values[0]
                       : NULL,
    };
    return lw_network_load(server->model, &options, &tracer->network, tracer->error);
}

static lw_status require_weights(const vino_tracer *tracer) {
    lw_network *network = NULL;
    if (tracer->read != vino_read_ir || tracer->server->weights.count > 0) {
        return LW_OK;
    }
    lw_status status = lw_network_load(tracer->server->model, NULL, &network, tracer->error);
    for (size_t id = 0; status == LW_OK && id < lw_network_tensor_count(network); id++) {
        const char *missing = lw_tensor_missing(lw_network_tensor(network, id));
        status = missing != NULL ? LW_FAIL(tracer->error, LW_ERROR_INVALID,
                                           "the weights are missing: %s", missing)
                                 : LW_OK;
    }
    lw_network_free(network);
    return status;
}

static lw_status offer_cures(lw_server *server, const lw_attribute *options) {
    lw_remedy one_thread = {"threads=1", "set INFERENCE_NUM_THREADS to 1", false};
    lw_remedy wide = {"precision=f32", "set INFERENCE_PRECISION_HINT to f32", false};
    LW_TRY(strcmp(options[OPTION_THREADS].value, "1") == 0 ? LW_OK
                                                           : lw_server_cure(server, one_thread));
    return strcmp(options[OPTION_PRECISION].value, "f32") == 0 ? LW_OK
                                                               : lw_server_cure(server, wide);
}

static lw_status send_outputs(vino_tracer *tracer, size_t sample) {
    lw_fidelity fidelity = LW_FIDELITY_UNKNOWN;
    tracer->gave_up = true;
    LW_TRY(lw_server_begin_sample(tracer->server, sample));
    LW_TRY(vino_send_untouched(tracer, &fidelity));
    return lw_server_end_sample(tracer->server, fidelity);
}

static lw_status trace(vino_tracer *tracer) {
    lw_attribute options[OPTION_COUNT] = {
        [OPTION_DEVICE] = {"device", "CPU"},
        [OPTION_PRECISION] = {"precision", "auto"},
        [OPTION_THREADS] = {"threads", "0"},
        [OPTION_LIB] = {"lib", NULL},
    };
    LW_TRY(lw_options_merge(tracer->server->options, options, OPTION_COUNT, tracer->error));
    LW_TRY(read_settings(options, &tracer->runtime));
    LW_TRY(require_weights(tracer));
    LW_TRY(tracer->runtime.core != NULL ? LW_OK
                                        : vino_start(&tracer->runtime, options[OPTION_LIB].value));
    LW_TRY(offer_cures(tracer->server, options));
    LW_TRY(vino_run_untouched(tracer));
    LW_TRY(load_network(tracer));
    const char *asked = tracer->runtime.precision;
    LW_TRY(vino_settle_precision(tracer));
    LW_TRY(tracer->server->outputs_only ? LW_OK : vino_cut_into_pieces(tracer));
    LW_TRY(send_prepared(tracer, options));
    for (size_t sample = 0; sample < tracer->server->sample_count; sample++) {
        LW_TRY(tracer->server->outputs_only ? send_outputs(tracer, sample)
                                            : vino_trace_sample(tracer, sample));
    }
    return note_other_precision(tracer, asked);
}

/* Starting OpenVINO takes longer than a small model does, so it is kept for further requests. */
static lw_status run(lw_server *server) {
    vino_runtime *kept = server->state;
    kept->error = server->error;
    kept->precision = NULL;
    vino_tracer tracer = {
        .server = server,
        .error = server->error,
        .runtime = *kept,
        .largest = lw_arena_alloc(&server->arena, server->inputs.count, sizeof(lw_named_shape)),
    };
    for (size_t i = 0; i < LW_COUNT(formats); i++) {
        tracer.read = strcmp(server->format, formats[i].name) == 0 ? formats[i].read : tracer.read;
    }
    if (tracer.read == NULL) {
        return LW_FAIL(server->error, LW_ERROR_UNSUPPORTED,
                       "it runs IR, ONNX and TFLite models, and the format of this one is %s",
                       server->format);
    }
    if (tracer.largest == NULL) {
        return LW_NO_MEMORY(server->error);
    }
    server->can_carry_state = true;
    tracer.runtime.carries_state = server->carries_state;
    lw_status status = trace(&tracer);
    vino_close(&tracer.runtime, &tracer.session);
    *kept = tracer.runtime;
    vino_free_pieces(&tracer);
    lw_network_free(tracer.network);
    lw_kept_close(&tracer.untouched);
    return status;
}

static lw_status probe(lw_server *server) {
    vino_api api;
    LW_TRY(vino_api_load(NULL, &api, server->error));
    return lw_server_found(server, api.version, api.path);
}

int main(void) {
    vino_runtime kept = {0};
#ifdef LW_SANITISED
    /* Otherwise OpenVINO's thread pool loads its parts in a way that ASan refuses. */
    setenv("TBB_ENABLE_SANITIZERS", "1", 1);
#endif
    int status = lw_serve(&(lw_service){probe, run, &kept});
    vino_stop(&kept);
    return status;
}

/* layerwalk-runner-onnxruntime: its options, and the course of a run. */
#include "backends/onnxruntime/tracer.h"
#include "formats/onnx/ort_format.h"

#include <malloc.h>
#include <string.h>

enum {
    OPTION_OPT,
    OPTION_DISABLE,
    OPTION_THREADS,
    OPTION_PROVIDER,
    OPTION_LIB,
    OPTION_SATURATION, /* Last, since a run lists it only if it is set. */
    OPTION_COUNT,
};

static const struct level {
    const char *name;
    ort_level level;
} levels[] = {
    {"none", ORT_LEVEL_NONE},
    {"basic", ORT_LEVEL_BASIC},
    {"extended", ORT_LEVEL_EXTENDED},
    {"all", ORT_LEVEL_ALL},
};

static lw_status read_settings(const lw_attribute *options, ort_settings *settings,
                               lw_error *error) {
    LW_TRY(lw_parse_threads(options[OPTION_THREADS].value, &settings->threads, error));
    const char *saturation = options[OPTION_SATURATION].value;
    settings->avoids_saturation = strcmp(saturation, "1") == 0;
    if (saturation[0] != '\0' && !settings->avoids_saturation && strcmp(saturation, "0") != 0) {
        return LW_FAIL(error, LW_ERROR_INVALID, "x64quantprecision is \"%s\"; it can be 0 or 1",
                       saturation);
    }
    for (size_t i = 0; i < LW_COUNT(levels); i++) {
        if (strcmp(levels[i].name, options[OPTION_OPT].value) == 0) {
            settings->level = levels[i].level;
            return LW_OK;
        }
    }
    return LW_FAIL(error, LW_ERROR_INVALID, "opt is \"%s\"; it can be none, basic, extended or all",
                   options[OPTION_OPT].value);
}

/* A model may list an output twice. */
static lw_strings without_repeats(lw_strings names) {
    size_t count = 0;
    for (size_t i = 0; i < names.count; i++) {
        size_t first = 0;
        while (first < count && strcmp(names.values[first], names.values[i]) != 0) {
            first++;
        }
        if (first == count) {
            names.values[count++] = names.values[i];
        }
    }
    return (lw_strings){names.values, count};
}

static lw_status send_sample(ort_tracer *tracer, size_t sample) {
    lw_server *server = tracer->server;
    lw_fidelity fidelity = LW_FIDELITY_UNKNOWN;
    if (sample > 0) {
        LW_TRY(ort_take_sample(tracer, sample));
    }
    LW_TRY(lw_server_begin_sample(server, sample));
    LW_TRY(ort_execute(tracer, *(ort_plan **)tracer->plans.items));
    LW_TRY(ort_send_untouched(tracer, &fidelity));
    return lw_server_end_sample(server, fidelity);
}

static lw_status send_outputs(ort_tracer *tracer, size_t sample) {
    lw_fidelity unused = LW_FIDELITY_UNKNOWN;
    LW_TRY(lw_server_begin_sample(tracer->server, sample));
    LW_TRY(ort_send_untouched(tracer, &unused));
    return lw_server_end_sample(tracer->server, LW_FIDELITY_UNKNOWN);
}

static lw_status offer_cures(lw_server *server, const ort_settings *settings) {
    lw_remedy wide_sums = {"x64quantprecision=1",
                           "set the session config entry " ORT_SATURATION_ENTRY " to \"1\"", true};
    lw_remedy one_thread = {"threads=1", "set intra_op_num_threads to 1", false};
    LW_TRY(settings->avoids_saturation ? LW_OK : lw_server_cure(server, wide_sums));
    return settings->threads == 1 ? LW_OK : lw_server_cure(server, one_thread);
}

static lw_status trace(ort_tracer *tracer) {
    lw_server *server = tracer->server;
    lw_attribute options[OPTION_COUNT] = {
        [OPTION_OPT] = {"opt", "all"},
        [OPTION_DISABLE] = {"disable", ""},
        [OPTION_THREADS] = {"threads", "0"},
        [OPTION_PROVIDER] = {"provider", "cpu"},
        [OPTION_SATURATION] = {"x64quantprecision", ""},
        [OPTION_LIB] = {"lib", NULL},
    };
    LW_TRY(lw_options_merge(server->options, options, OPTION_COUNT, tracer->error));
    LW_TRY(read_settings(options, &tracer->settings, tracer->error));
    LW_TRY(ort_start(&tracer->runtime, options[OPTION_LIB].value, tracer->settings.threads,
                     tracer->error));
    options[OPTION_LIB].value = tracer->runtime.api.path;
    const char *provider = NULL;
    LW_TRY(ort_find_provider(&tracer->runtime, options[OPTION_PROVIDER].value, &server->arena,
                             &provider));
    tracer->settings.provider = strcmp(provider, "CPUExecutionProvider") != 0 ? provider : NULL;
    const char *disabled = options[OPTION_DISABLE].value;
    LW_TRY(server->outputs_only && disabled[0] == '\0' ? LW_OK
                                                       : ort_announce_passes(tracer, disabled));
    LW_TRY(offer_cures(server, &tracer->settings));
    LW_TRY(ort_run_untouched(tracer));
    LW_TRY(server->outputs_only ? LW_OK : ort_prepare(tracer));
    /* These providers multiply in TF32 by default, on a GPU that has it. */
    bool tf32 = strcmp(provider, "CUDAExecutionProvider") == 0 ||
                strcmp(provider, "TensorrtExecutionProvider") == 0;
    size_t count = tracer->settings.avoids_saturation ? OPTION_COUNT : OPTION_SATURATION;
    LW_TRY(lw_server_prepared(server, tracer->runtime.api.version, (lw_attributes){options, count},
                              tracer->method, (lw_numerics){.tf32 = tf32}));
    for (size_t sample = 0; sample < server->sample_count; sample++) {
        LW_TRY(server->outputs_only ? send_outputs(tracer, sample) : send_sample(tracer, sample));
    }
    return LW_OK;
}

static bool is_ort_format(const char *path) {
    lw_bytes file = {0};
    bool is = lw_file_map(path, &file, NULL) == LW_OK && lw_is_ort_format(file);
    lw_file_unmap(&file);
    return is;
}

static lw_status run(lw_server *server) {
    server->takes_strings = true;
    if (strcmp(server->format, "onnx") != 0) {
        return LW_FAIL(server->error, LW_ERROR_UNSUPPORTED,
                       "it runs ONNX models, and the format of this one is %s", server->format);
    }
    ort_tracer tracer = {
        .server = server,
        .error = server->error,
        .settings = {.path = server->model,
                     .is_ort_format = is_ort_format(server->model),
                     .never_spins = server->stays},
        .method = "outputs only",
        .outputs = without_repeats(server->outputs),
    };
    lw_status status = trace(&tracer);
    ort_unprepare(&tracer);
    ort_stop(&tracer.runtime);
    ort_profile_free(&tracer.profile);
    lw_kept_close(&tracer.untouched);
    return status;
}

static lw_status probe(lw_server *server) {
    ort_api api;
    LW_TRY(ort_api_load(NULL, &api, server->error));
    return lw_server_found(server, api.version, api.path);
}

/* Each session and each piece needs as much memory as the last one gave back, and fresh pages cost
 * a fifth of a trace's time. An arena for each thread would use up a limit on address space. */
static void keep_freed_memory(void) {
#ifdef __GLIBC__
    mallopt(M_MMAP_MAX, 0);
    mallopt(M_TRIM_THRESHOLD, -1);
    mallopt(M_ARENA_MAX, 2);
#endif
}

int main(void) {
    static const lw_service service = {probe, run, NULL};
    keep_freed_memory();
    return lw_serve(&service);
}

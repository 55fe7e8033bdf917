/* One run of the ONNX Runtime runner: its state and its stages. */
#ifndef LW_BACKENDS_ONNXRUNTIME_TRACER_H
#define LW_BACKENDS_ONNXRUNTIME_TRACER_H

#include "backends/onnxruntime/plan.h"
#include "backends/onnxruntime/runtime.h"
#include "backends/runner/serve.h"

typedef struct ort_tracer {
    lw_server *server;
    lw_error *error;
    ort_runtime runtime;
    ort_settings settings; /* Of the untouched session. */
    lw_strings outputs;    /* The model's, each once. */
    lw_array *inputs;
    FILE *untouched; /* The untouched outputs of each sample in turn. */

    const char *method;
    ort_plan plan;
    int64_t block;  /* Channels in a block. */
    void **results; /* Of the traced session, for each exposed tensor. */
    bool changed;   /* Some sample's outputs were not those of the untouched run. */
} ort_tracer;

/* Tells the host which passes can be turned off, and turns off those in the option `disable`. */
LW_MUST_USE lw_status ort_announce_passes(ort_tracer *tracer, const char *option);

/* Runs every sample as the runtime's users would, and keeps the outputs. */
LW_MUST_USE lw_status ort_run_untouched(ort_tracer *tracer);
/* Sends the next sample's kept outputs, and says how those in `results` compare with them. */
LW_MUST_USE lw_status ort_send_untouched(ort_tracer *tracer, const char **fidelity);

/* Opens the traced session, and leaves the first sample's results in `results`. */
LW_MUST_USE lw_status ort_prepare(ort_tracer *tracer);
LW_MUST_USE lw_status ort_run_traced(ort_tracer *tracer, size_t sample);

/* Sends the values of `results`. */
LW_MUST_USE lw_status ort_send_values(ort_tracer *tracer);

#endif

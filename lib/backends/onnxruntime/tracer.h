/* One run of the ONNX Runtime runner: its state and its stages. */
#ifndef LW_BACKENDS_ONNXRUNTIME_TRACER_H
#define LW_BACKENDS_ONNXRUNTIME_TRACER_H

#include "backends/onnxruntime/plan.h"
#include "backends/onnxruntime/profile.h"
#include "backends/onnxruntime/value.h"
#include "backends/runner/child/kept.h"

#include <layerwalk/network.h>

typedef struct ort_tracer {
    lw_server *server;
    lw_error *error;
    ort_runtime runtime;
    ort_settings settings; /* Of the untouched session. */
    lw_strings outputs;    /* The model's, each once. */
    lw_kept untouched;     /* Those of each sample in turn. */
    ort_profile profile;

    const char *method;
    ort_graph source;
    ort_graph executed;
    bool is_optimised; /* If not, `executed` is the source graph again. */
    ort_settings traced_settings;
    lw_list plans; /* ort_plan *, that of the main graph first. */
    bool has_blocks;
    int64_t block; /* Channels in a block. */
    size_t untraced_bodies;

    size_t sample;
    int64_t iteration[LW_MAX_NESTING + 1];
    size_t loop_depth;
    bool sample_changed; /* Tracing gave other results than the untouched run or a control node. */
} ort_tracer;

/* Tells the host which passes can be turned off, and turns off those in the option `disable`. */
LW_MUST_USE lw_status ort_announce_passes(ort_tracer *tracer, const char *option);

/* Runs every sample as the runtime's users would, and keeps the outputs and the profile. */
LW_MUST_USE lw_status ort_run_untouched(ort_tracer *tracer);
/* Sends the next sample's kept outputs, and says how the traced ones compare with them. */
LW_MUST_USE lw_status ort_send_untouched(ort_tracer *tracer, lw_fidelity *fidelity);

/* Makes the plans, takes the first sample and runs the first piece. */
LW_MUST_USE lw_status ort_prepare(ort_tracer *tracer);
/* Frees the plans and the graphs. */
void ort_unprepare(ort_tracer *tracer);

/* Sets `is_folded` in the source graph, whose external weights are in `folder`. */
LW_MUST_USE lw_status ort_learn_conditions(ort_tracer *tracer, const char *folder);
/* Plans a pair of graphs, and the bodies in them. */
LW_MUST_USE lw_status ort_plan_graph(ort_tracer *tracer, ort_graph *source, ort_graph *executed,
                                     ort_plan **plan);
LW_MUST_USE lw_status ort_cut_into_pieces(ort_tracer *tracer, ort_plan *plan);
/* Tells the user that the values inside a source node are missing, and why. */
LW_MUST_USE lw_status ort_note_untraced(ort_tracer *tracer, const ort_node *node,
                                        const char *reason);

/* Gives the main graph's inputs their values. */
LW_MUST_USE lw_status ort_take_sample(ort_tracer *tracer, size_t sample);
/* Runs a graph whose inputs have values, and sends its tensors. Its outputs keep theirs. */
LW_MUST_USE lw_status ort_execute(ort_tracer *tracer, ort_plan *plan);
void ort_forget_values(ort_tracer *tracer, const ort_graph *executed);

/* The steps of that. */
LW_MUST_USE lw_status ort_run_piece(ort_tracer *tracer, const ort_graph *graph, ort_piece *piece);
LW_MUST_USE lw_status ort_trace_bodies(ort_tracer *tracer, const ort_step *step);
LW_MUST_USE lw_status ort_deliver(ort_tracer *tracer, const ort_delivery *delivery);

#endif

/* Tracing a model on two backends, diffing the runs, and looking for the passes at fault. */
#include "jobs/bracket.h"
#include "jobs/find_pass.h"
#include "jobs/inputs/relay.h"

#include <layerwalk/compare.h>
#include <layerwalk/record.h>

#include <string.h>

/* Each format's own runtime. */
static const lw_attribute runtimes[] = {
    {"armnn", "armnn"},       {"mnn", "mnn"},       {"onnx", "onnxruntime"},
    {"openvino", "openvino"}, {"paddle", "paddle"}, {"tflite", "litert"},
};

typedef struct job {
    lw_compare_options options;
    lw_relay relay;
    lw_trace *temporary;
    lw_defendant sides[2];
} job;

static lw_status fill_defaults(lw_compare_options *options, lw_error *error) {
    if (options->networks[LW_SIDE_B] == NULL) {
        options->networks[LW_SIDE_B] = options->networks[LW_SIDE_A];
    }
    if (options->backends[LW_SIDE_A] == NULL) {
        options->backends[LW_SIDE_A] = "reference";
    }
    for (size_t i = 0; options->backends[LW_SIDE_B] == NULL && i < LW_COUNT(runtimes); i++) {
        if (strcmp(runtimes[i].name, lw_network_format(options->networks[LW_SIDE_B])) == 0) {
            options->backends[LW_SIDE_B] = runtimes[i].value;
        }
    }
    if (options->backends[LW_SIDE_B] == NULL) {
        return LW_FAIL(error, LW_ERROR_INVALID,
                       "the network has no runtime of its own; name a backend");
    }
    return LW_OK;
}

static lw_status record_side(job *self, lw_side which, lw_error *error) {
    const lw_compare_options *options = &self->options;
    lw_defendant *side = &self->sides[which];
    *side = (lw_defendant){
        .network = options->networks[which],
        .backend = options->backends[which],
        .feed = which == options->feed_side ? options->feed : &self->relay.feed,
        .limits = options->limits,
    };
    lw_recorder recorder = {.trace = options->trace};
    lw_bound_visitor visitors[] = {
        {lw_record_visitor(), &recorder}, lw_defendant_visitor(side), options->observer};
    lw_visitor_stack stack = {visitors, options->observer.visitor != NULL ? 3 : 2};
    lw_status status = lw_run_within(side->network, side->backend, side->limits, side->feed,
                                     lw_stack_visitor(), &stack, error);
    if (status == LW_ERROR_BACKEND && !side->was_prepared) {
        lw_explain_failure(side, error);
    }
    LW_TRY(status);
    return lw_trace_load(options->trace, recorder.summary->name, &side->recording, error);
}

static lw_status compare(job *self, lw_diff **diff, lw_error *error) {
    lw_compare_options *options = &self->options;
    LW_TRY(fill_defaults(options, error));
    LW_TRY(lw_relay_open(&self->relay, options, error));
    if (options->trace == NULL) {
        LW_TRY(lw_trace_open(NULL, LW_TRACE_APPEND, &self->temporary, error));
        options->trace = self->temporary;
    }
    LW_TRY(record_side(self, LW_SIDE_A, error));
    LW_TRY(record_side(self, LW_SIDE_B, error));
    lw_diff_options diffing = {
        .networks = {options->networks[LW_SIDE_A], options->networks[LW_SIDE_B]},
        .pairs = options->pairs,
        .tolerances = options->tolerances,
        .tolerance_count = options->tolerance_count,
    };
    LW_TRY(lw_diff_runs(self->sides[LW_SIDE_A].recording, self->sides[LW_SIDE_B].recording,
                        &diffing, diff, error));
    LW_TRY(lw_find_passes(self->sides, &diffing, *diff, error));
    return lw_bracket_hidden_faults(self->sides, &diffing, *diff, error);
}

lw_status lw_compare(const lw_compare_options *options, lw_diff **diff, lw_error *error) {
    *diff = NULL;
    job self = {.options = *options};
    lw_status status = compare(&self, diff, error);
    if (status != LW_OK) {
        lw_diff_free(*diff);
        *diff = NULL;
    }
    for (size_t i = 0; i < LW_COUNT(self.sides); i++) {
        lw_recording_free(self.sides[i].recording);
        lw_arena_free(&self.sides[i].arena);
    }
    lw_trace_close(self.temporary);
    lw_relay_close(&self.relay);
    return status;
}

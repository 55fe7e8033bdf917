/* layerwalk compare */
#include "jobs/commands/commands.h"
#include "jobs/commands/inputs.h"
#include "jobs/commands/progress.h"
#include "jobs/commands/traces.h"
#include "jobs/commands/verdict.h"

#include <layerwalk/compare.h>

#include <string.h>

static const lw_command_option backend_option = {
    .name = "backend",
    .letter = 'b',
    .value = "BACKEND",
    .help = "Side a, then side b. Given once, it is side b, against reference.",
    .repeats = true,
};
static const lw_command_option output_option = {
    .name = "output",
    .letter = 'o',
    .value = "FILE.db",
    .help = "Keep both runs in this trace.",
};
static const lw_command_option steps_option = {
    .name = "steps",
    .value = "N",
    .help = "Run in a loop, in which side a's cache and best token feed both sides.",
};
static const lw_command_option feedback_option = {
    .name = "feedback",
    .value = "OUTPUT=INPUT",
    .help = "With --steps, give this output to this input in the next step.",
    .repeats = true,
};

typedef struct comparison {
    lw_fed_model subject;
    lw_judging judging;
    lw_network *first;
    lw_network *second;
    lw_trace *trace;
    lw_list feedback; /* lw_attribute, each with a name of its own. */
} comparison;

static lw_status open_output(const char *address, comparison *self, lw_error *error) {
    const char *run_name = NULL;
    LW_TRY(lw_open_trace(address, &self->trace, &run_name, error));
    if (run_name != NULL) {
        return LW_FAIL(error, LW_ERROR_INVALID,
                       "compare names its two runs itself; give -o without @%s", run_name);
    }
    return LW_OK;
}

static lw_status read_steps(const lw_request *request, comparison *self, lw_error *error) {
    int64_t steps = 0;
    LW_TRY(lw_request_integer(request, &steps_option, 1, &steps, error));
    self->subject.step_count = (size_t)steps;
    lw_ports outputs = {.graph = lw_network_graph(self->first), .are_outputs = true};
    for (size_t i = 0; i < lw_request_count(request, &feedback_option); i++) {
        const char *given = lw_request_value(request, &feedback_option, i);
        const char *equals = lw_equals_after_port(outputs, given);
        equals = equals != NULL ? equals : strchr(given, '=');
        if (equals == NULL) {
            return LW_FAIL(error, LW_ERROR_INVALID, "--feedback is \"%s\"; it must look like %s",
                           given, feedback_option.value);
        }
        LW_TRY(lw_push_pair(&self->feedback, strndup(given, (size_t)(equals - given)), equals + 1,
                            error));
    }
    return LW_OK;
}

/* More for a network whose inputs have fixed sizes, the batch aside, and most if they are codes. */
static int strictness(const lw_network *network) {
    const lw_graph *graph = lw_network_graph(network);
    int strictest = 0;
    for (size_t i = 0; i < lw_graph_input_count(graph); i++) {
        const lw_tensor *input = lw_graph_input(graph, i);
        lw_shape sample = *lw_tensor_shape(input);
        sample.dims[0] = sample.rank > 1 ? 1 : sample.dims[0];
        int own = lw_tensor_quantisation(input) != NULL         ? 3
                  : lw_shape_count(lw_tensor_shape(input)) >= 0 ? 2
                                                                : lw_shape_count(&sample) >= 0;
        strictest = own > strictest ? own : strictest;
    }
    return strictest;
}

/* Inputs that the user describes, and those of a loop, are the first model's. Others are made to
 * suit the stricter. */
static lw_side choose_fed_side(const lw_request *request, const comparison *self) {
    size_t described =
        lw_request_count(request, &lw_input_option) + lw_request_count(request, &lw_inputs_option) +
        lw_request_count(request, &lw_value_option) + lw_request_count(request, &lw_shape_option);
    bool second = self->second != NULL && described == 0 && self->subject.step_count == 0 &&
                  strictness(self->second) > strictness(self->first);
    return second ? LW_SIDE_B : LW_SIDE_A;
}

/* Whether one model is only set against the reference's simulation of other numerics. That has no
 * wrong computation for an added sample to find. */
static bool only_simulates(const lw_request *request) {
    size_t count = lw_request_count(request, &backend_option);
    size_t simulations = 0;
    size_t plain = 0;
    for (size_t i = 0; i < count; i++) {
        const char *backend = lw_request_value(request, &backend_option, i);
        simulations += lw_name_matches("reference:*precision=*", backend);
        plain += strcmp(backend, "reference") == 0;
    }
    return request->operand_count == 1 && simulations > 0 && simulations + plain == count;
}

static lw_status reopen_runs(comparison *self, lw_error *error) {
    lw_judging *judging = &self->judging;
    judging->options.networks[LW_SIDE_A] = self->first;
    judging->options.networks[LW_SIDE_B] = self->second;
    for (size_t side = 0; side < LW_COUNT(judging->recordings); side++) {
        LW_TRY(lw_trace_load(self->trace, judging->diff->sides[side].run.name,
                             &judging->recordings[side], error));
    }
    return LW_OK;
}

static lw_status compare(const lw_request *request, comparison *self, bool *differ,
                         lw_error *error) {
    size_t backends = lw_request_count(request, &backend_option);
    const char *output = lw_request_value(request, &output_option, 0);
    bool wants_page = lw_request_count(request, &lw_html_option) > 0;
    if (backends > 2) {
        return LW_FAIL(error, LW_ERROR_INVALID, "compare takes at most two backends");
    }
    lw_run_limits limits = {0};
    LW_TRY(lw_read_limits(request, &limits, error));
    LW_TRY(lw_read_judging(request, &self->judging, error));
    LW_TRY(lw_load_unsized(request, request->operands[0], 0, &self->first, error));
    if (request->operand_count == 2) {
        LW_TRY(lw_load_unsized(request, request->operands[1], 1, &self->second, error));
    }
    LW_TRY(read_steps(request, self, error));
    lw_side fed = choose_fed_side(request, self);
    self->subject.adds_samples = !only_simulates(request);
    self->subject.other = fed == LW_SIDE_A ? self->second : self->first;
    LW_TRY(lw_open_inputs(request, fed == LW_SIDE_A ? self->first : self->second, &self->subject,
                          error));
    if (output != NULL) {
        LW_TRY(open_output(output, self, error));
    } else if (wants_page) {
        LW_TRY(lw_trace_open(NULL, LW_TRACE_APPEND, &self->trace, error));
    }
    size_t steps = self->subject.step_count;
    lw_task_progress progress = {
        request,
        .sample_count = steps > 0 ? steps : lw_inputs_feed(self->subject.inputs)->sample_count};
    lw_compare_options options = {
        .networks = {self->first, self->second},
        .feed_side = fed,
        .backends = {backends == 2 ? lw_request_value(request, &backend_option, 0) : NULL,
                     backends > 0 ? lw_request_value(request, &backend_option, backends - 1)
                                  : NULL},
        .feed = lw_inputs_feed(self->subject.inputs),
        .trace = self->trace,
        .limits = limits,
        .observer = lw_progress_visitor(&progress),
        .progress = lw_judging_progress(&progress),
        .pairs = self->judging.options.pairs,
        .tolerances = self->judging.options.tolerances,
        .tolerance_count = self->judging.options.tolerance_count,
        .allow_unjudged = self->judging.options.allow_unjudged,
        .no_explain = self->judging.options.no_explain,
        .marks = self->judging.options.marks,
        .step_count = steps,
        .feedback = {self->feedback.items, self->feedback.count},
    };
    LW_TRY(lw_compare(&options, &self->judging.diff, error));
    if (output != NULL) {
        const lw_diff *diff = self->judging.diff;
        lw_remark(request, "kept the runs as %s@%s and %s@%s", output,
                  diff->sides[LW_SIDE_A].run.name, output, diff->sides[LW_SIDE_B].run.name);
    }
    LW_TRY(wants_page ? reopen_runs(self, error) : LW_OK);
    return lw_give_verdict(request, &self->judging, differ, error);
}

static lw_status run(const lw_request *request, bool *differ, lw_error *error) {
    comparison self = {0};
    lw_status status = compare(request, &self, differ, error);
    lw_close_judging(&self.judging);
    lw_trace_close(self.trace);
    lw_close_fed_model(&self.subject);
    lw_free_pairs(&self.feedback);
    lw_network_free(self.second);
    lw_network_free(self.first);
    return status;
}

const lw_command lw_compare_command = {
    .name = "compare",
    .operands = "MODEL [MODEL]",
    .fewest_operands = 1,
    .most_operands = 2,
    .summary = "Run a model on two backends, and name the layers that are wrong.",
    .examples =
        "  layerwalk compare model.onnx\n"
        "  layerwalk compare model.onnx model.tflite\n"
        "  layerwalk compare model.onnx -b reference:precision=fp16 --inputs cat.npz\n"
        "  layerwalk compare model.onnx -b onnxruntime:opt=none -b onnxruntime -o runs.db\n",
    .options =
        (const lw_command_option *const[]){&backend_option, &output_option, &lw_memory_option,
                                           &lw_timeout_option, &lw_pairs_option, &steps_option,
                                           &feedback_option, LW_INPUT_OPTIONS, LW_VERDICT_OPTIONS,
                                           LW_MARK_OPTIONS, NULL},
    .run = run,
};

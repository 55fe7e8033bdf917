/* layerwalk trace */
#include "jobs/commands/commands.h"
#include "jobs/commands/inputs.h"
#include "jobs/commands/progress.h"
#include "jobs/commands/traces.h"

#include <layerwalk/verbose.h>

static const lw_command_option backend_option = {
    .name = "backend",
    .letter = 'b',
    .value = "BACKEND",
    .help = "Where to run it, with options after a colon (default: reference).",
};
static const lw_command_option verbose_option = {
    .name = "verbose",
    .letter = 'v',
    .help = "Print each layer with its statistics and first values.",
};

static lw_status record(const lw_request *request, lw_fed_model *subject, lw_new_run *recording,
                        lw_error *error) {
    const char *backend = lw_request_value(request, &backend_option, 0);
    lw_run_limits limits = {0};
    LW_TRY(lw_read_limits(request, &limits, error));
    LW_TRY(lw_open_fed_model(request, request->operands[0], subject, error));
    LW_TRY(lw_open_new_run(request, subject->network, recording, error));
    const lw_feed *feed = lw_inputs_feed(subject->inputs);
    lw_task_progress progress = {request, .sample_count = feed->sample_count};
    lw_bound_visitor visitors[] = {{lw_record_visitor(), &recording->recorder},
                                   lw_progress_visitor(&progress)};
    lw_verbose verbose = {.stream = request->console.text};
    if (lw_request_count(request, &verbose_option) > 0) {
        visitors[1] = (lw_bound_visitor){lw_verbose_visitor(), &verbose};
    }
    lw_visitor_stack stack = {visitors, LW_COUNT(visitors)};
    LW_TRY(lw_run_within(subject->network, backend != NULL ? backend : "reference", limits, feed,
                         lw_stack_visitor(), &stack, error));
    return lw_report_new_run(request, recording, error);
}

static lw_status run(const lw_request *request, bool *differ, lw_error *error) {
    (void)differ;
    lw_fed_model subject = {0};
    lw_new_run recording = {0};
    lw_status status = record(request, &subject, &recording, error);
    lw_close_new_run(&recording);
    lw_close_fed_model(&subject);
    return status;
}

const lw_command lw_trace_command = {
    .name = "trace",
    .operands = "MODEL",
    .fewest_operands = 1,
    .most_operands = 1,
    .summary = "Run a model and record every layer's values.",
    .examples =
        "  layerwalk trace model.onnx -o good.db\n"
        "  layerwalk trace model.onnx -b onnxruntime:threads=1 --inputs cat.npz -o runs.db@cat\n",
    .options = (const lw_command_option *const[]){&backend_option, &verbose_option,
                                                  LW_RECORDING_OPTIONS, &lw_memory_option,
                                                  &lw_timeout_option, LW_INPUT_OPTIONS, NULL},
    .run = run,
};

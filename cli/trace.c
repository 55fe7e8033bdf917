/* layerwalk trace */
#include "commands.h"
#include "inputs.h"
#include "progress.h"
#include "traces.h"

#include <layerwalk/verbose.h>

static const cli_option backend_option = {
    .name = "backend",
    .letter = 'b',
    .value = "BACKEND",
    .help = "Where to run it, with options after a colon (default: reference).",
};
static const cli_option verbose_option = {
    .name = "verbose",
    .letter = 'v',
    .help = "Print each layer with its statistics and first values.",
};

static lw_status record(const cli_arguments *arguments, cli_subject *subject,
                        cli_recording *recording, lw_error *error) {
    const char *backend = cli_value(arguments, &backend_option, 0);
    lw_run_limits limits = {0};
    LW_TRY(cli_read_limits(arguments, &limits, error));
    LW_TRY(cli_open_subject(arguments, arguments->operands[0], subject, error));
    LW_TRY(cli_open_recording(arguments, subject->network, recording, error));
    const lw_feed *feed = lw_inputs_feed(subject->inputs);
    cli_progress progress = {.sample_count = feed->sample_count};
    lw_bound_visitor visitors[] = {{lw_record_visitor(), &recording->recorder},
                                   cli_progress_visitor(&progress)};
    lw_verbose verbose = {.stream = stdout};
    if (cli_count(arguments, &verbose_option) > 0) {
        visitors[1] = (lw_bound_visitor){lw_verbose_visitor(), &verbose};
    }
    lw_visitor_stack stack = {visitors, LW_COUNT(visitors)};
    LW_TRY(lw_run_within(subject->network, backend != NULL ? backend : "reference", limits, feed,
                         lw_stack_visitor(), &stack, error));
    return cli_report_recording(recording, error);
}

static lw_status run(const cli_arguments *arguments, bool *differ, lw_error *error) {
    (void)differ;
    cli_subject subject = {0};
    cli_recording recording = {0};
    lw_status status = record(arguments, &subject, &recording, error);
    cli_close_recording(&recording);
    cli_close_subject(&subject);
    return status;
}

const cli_command cli_trace_command = {
    .name = "trace",
    .operands = "MODEL",
    .fewest_operands = 1,
    .most_operands = 1,
    .summary = "Run a model and record every layer's values.",
    .examples =
        "  layerwalk trace model.onnx -o good.db\n"
        "  layerwalk trace model.onnx -b onnxruntime:threads=1 --inputs cat.npz -o runs.db@cat\n",
    .options = (const cli_option *const[]){&backend_option, &verbose_option, CLI_RECORDING_OPTIONS,
                                           &cli_memory_option, &cli_timeout_option,
                                           CLI_INPUT_OPTIONS, NULL},
    .run = run,
};

/* layerwalk trace */
#include "commands.h"
#include "inputs.h"
#include "traces.h"

#include <layerwalk/record.h>

static const cli_option backend_option = {
    .name = "backend",
    .letter = 'b',
    .value = "BACKEND",
    .help = "Where to run it, with options after a colon (default: reference).",
};
static const cli_option output_option = {
    .name = "output",
    .letter = 'o',
    .value = "TRACE",
    .help = "The file to add the run to: FILE.db, or FILE.db@NAME to name the run.",
    .required = true,
};

static lw_status record(const cli_arguments *arguments, cli_subject *subject, lw_recorder *recorder,
                        lw_error *error) {
    const char *backend = cli_value(arguments, &backend_option, 0);
    const char *address = cli_value(arguments, &output_option, 0);
    LW_TRY(cli_open_subject(arguments, arguments->operands[0], subject, error));
    LW_TRY(cli_protect_model(subject->network, address, error));
    LW_TRY(cli_open_trace(address, &recorder->trace, &recorder->run_name, error));
    LW_TRY(lw_run(subject->network, backend != NULL ? backend : "reference",
                  lw_inputs_feed(subject->inputs), lw_record_visitor(), recorder, error));
    return cli_report_run(recorder->trace, address, recorder->summary, error);
}

static lw_status run(const cli_arguments *arguments, bool *differ, lw_error *error) {
    (void)differ;
    cli_subject subject = {0};
    lw_recorder recorder = {0};
    lw_status status = record(arguments, &subject, &recorder, error);
    lw_trace_close(recorder.trace);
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
    .options =
        (const cli_option *const[]){&backend_option, &output_option, CLI_INPUT_OPTIONS, NULL},
    .run = run,
};

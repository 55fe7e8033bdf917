/* layerwalk runs */
#include "commands.h"

#include <layerwalk/report.h>

static lw_status run(const cli_arguments *arguments, bool *differ, lw_error *error) {
    (void)differ;
    lw_trace *trace = NULL;
    LW_TRY(lw_trace_open(arguments->operands[0], LW_TRACE_READ, &trace, error));
    const lw_run_summary *runs = NULL;
    size_t count = 0;
    lw_status status = lw_trace_runs(trace, &runs, &count, error);
    if (status == LW_OK) {
        status = cli_count(arguments, &cli_json_option) > 0
                     ? lw_report_runs_json(runs, count, stdout, error)
                     : lw_report_runs(runs, count, stdout, error);
    }
    lw_trace_close(trace);
    return status;
}

const cli_command cli_runs_command = {
    .name = "runs",
    .operands = "FILE.db",
    .fewest_operands = 1,
    .most_operands = 1,
    .summary = "List the runs in a trace.",
    .examples = "  layerwalk runs runs.db\n",
    .options = (const cli_option *const[]){&cli_json_option, NULL},
    .run = run,
};

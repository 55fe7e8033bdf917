/* layerwalk merge */
#include "commands.h"

#include <layerwalk/report.h>

static const cli_option output_option = {
    .name = "output",
    .letter = 'o',
    .value = "FILE.db",
    .help = "The trace to add the runs to.",
    .required = true,
};

static lw_status merge(const cli_arguments *arguments, lw_trace *trace, lw_error *error) {
    const lw_run_summary *runs = NULL;
    size_t count = 0;
    LW_TRY(lw_trace_merge(trace, (const char *const *)arguments->operands, arguments->operand_count,
                          error));
    LW_TRY(lw_trace_runs(trace, &runs, &count, error));
    return lw_report_runs(runs, count, stdout, error);
}

static lw_status run(const cli_arguments *arguments, bool *differ, lw_error *error) {
    (void)differ;
    lw_trace *trace = NULL;
    LW_TRY(lw_trace_open(cli_value(arguments, &output_option, 0), LW_TRACE_APPEND, &trace, error));
    lw_status status = merge(arguments, trace, error);
    lw_trace_close(trace);
    return status;
}

const cli_command cli_merge_command = {
    .name = "merge",
    .operands = "FILE.db...",
    .fewest_operands = 1,
    .most_operands = SIZE_MAX,
    .summary = "Gather traces into one, and join the shards of a run.",
    .examples = "  layerwalk merge shard-*.db -o all.db\n",
    .options = (const cli_option *const[]){&output_option, NULL},
    .run = run,
};

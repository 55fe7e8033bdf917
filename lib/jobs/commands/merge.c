/* layerwalk merge */
#include "jobs/commands/commands.h"
#include "jobs/commands/traces.h"

static const lw_command_option output_option = {
    .name = "output",
    .letter = 'o',
    .value = "FILE.db",
    .help = "The trace to add the runs to.",
    .required = true,
};

static lw_status run(const lw_request *request, bool *differ, lw_error *error) {
    (void)differ;
    lw_trace *trace = NULL;
    LW_TRY(lw_trace_open(lw_request_value(request, &output_option, 0), LW_TRACE_APPEND, &trace,
                         error));
    lw_status status = lw_trace_merge(trace, request->operands, request->operand_count, error);
    status = status == LW_OK ? lw_list_runs(trace, &request->console, error) : status;
    lw_trace_close(trace);
    return status;
}

const lw_command lw_merge_command = {
    .name = "merge",
    .operands = "FILE.db...",
    .fewest_operands = 1,
    .most_operands = SIZE_MAX,
    .summary = "Gather traces into one, and join the shards of a run.",
    .examples = "  layerwalk merge shard-*.db -o all.db\n",
    .options = (const lw_command_option *const[]){&output_option, NULL},
    .run = run,
};

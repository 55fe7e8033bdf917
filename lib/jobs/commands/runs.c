/* layerwalk runs */
#include "jobs/commands/commands.h"
#include "jobs/commands/traces.h"

static lw_status run(const lw_request *request, bool *differ, lw_error *error) {
    (void)differ;
    lw_trace *trace = NULL;
    LW_TRY(lw_trace_open(request->operands[0], LW_TRACE_READ, &trace, error));
    lw_status status = lw_list_runs(trace, &request->console, error);
    lw_trace_close(trace);
    return status;
}

const lw_command lw_runs_command = {
    .name = "runs",
    .operands = "FILE.db",
    .fewest_operands = 1,
    .most_operands = 1,
    .summary = "List the runs in a trace.",
    .examples = "  layerwalk runs runs.db\n",
    .options = (const lw_command_option *const[]){&lw_json_option, NULL},
    .run = run,
};

/* `layerwalk backends`: the backends on this machine, and how to get those that are missing. */
#include "jobs/commands/commands.h"
#include "report/commands.h"

#include <layerwalk/backend.h>

#include <stdlib.h>

static lw_status run(const lw_request *request, bool *differ, lw_error *error) {
    (void)differ;
    lw_backend_status *backends = NULL;
    size_t count = 0;
    LW_TRY(lw_backends_probe_for(request->caller, &backends, &count, error));
    const lw_console *console = &request->console;
    lw_status status = console->json != NULL
                           ? lw_report_backends_json(backends, count, console->json, error)
                           : LW_OK;
    if (status == LW_OK && console->text != NULL) {
        status = lw_report_backends(backends, count, console->text, error);
    }
    free(backends);
    return status;
}

const lw_command lw_backends_command = {
    .name = "backends",
    .operands = "",
    .summary = "List the backends, their versions, and how to install missing ones.",
    .examples = "  layerwalk backends\n",
    .options = (const lw_command_option *const[]){&lw_json_option, NULL},
    .run = run,
};

/* What the commands that write traces share. */
#ifndef LW_CLI_TRACES_H
#define LW_CLI_TRACES_H

#include "cli.h"

#include <layerwalk/trace.h>

/* Opens "FILE.db" or "FILE.db@RUN" for a new run. `run_name` points into `address`, or is NULL. */
lw_status cli_open_trace(const char *address, lw_trace **trace, const char **run_name,
                         lw_error *error);

/* Tells the user what was recorded, and what the backend had to say of it. */
lw_status cli_report_run(lw_trace *trace, const char *address, const lw_run_summary *run,
                         lw_error *error);

#endif

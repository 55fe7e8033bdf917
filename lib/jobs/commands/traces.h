/* What the commands that write traces share. */
#ifndef LW_JOBS_COMMANDS_TRACES_H
#define LW_JOBS_COMMANDS_TRACES_H

#include "jobs/commands/request.h"

#include <layerwalk/backend.h>
#include <layerwalk/record.h>

extern const lw_command_option lw_trace_output_option;
extern const lw_command_option lw_only_option;
extern const lw_command_option lw_stats_only_option;
extern const lw_command_option lw_memory_option;
extern const lw_command_option lw_timeout_option;

#define LW_RECORDING_OPTIONS &lw_trace_output_option, &lw_only_option, &lw_stats_only_option

/* Start from {0}, and close it whatever happens. */
typedef struct lw_new_run {
    lw_recorder recorder;
    const char *address;
    lw_list patterns; /* const char * */
} lw_new_run;

/* Opens "FILE.db" or "FILE.db@RUN" for a new run. `run_name` points into `address`, or is NULL. */
lw_status lw_open_trace(const char *address, lw_trace **trace, const char **run_name,
                        lw_error *error);

/* Reads --memory and --timeout. */
lw_status lw_read_limits(const lw_request *request, lw_run_limits *limits, lw_error *error);
/* Leaves `seconds` alone if the option was not given. */
lw_status lw_read_timeout(const lw_request *request, const lw_command_option *option,
                          double *seconds, lw_error *error);

/* Sets the recorder up by LW_RECORDING_OPTIONS. */
lw_status lw_open_new_run(const lw_request *request, const lw_network *network,
                          lw_new_run *recording, lw_error *error);
/* Tells the user what was recorded, and what the backend had to say of it. */
lw_status lw_report_new_run(const lw_request *request, const lw_new_run *recording,
                            lw_error *error);
void lw_close_new_run(lw_new_run *recording);

lw_status lw_list_runs(lw_trace *trace, const lw_console *console, lw_error *error);

#endif

/* What the commands that write traces share. */
#ifndef LW_CLI_TRACES_H
#define LW_CLI_TRACES_H

#include "cli.h"

#include <layerwalk/backend.h>
#include <layerwalk/record.h>

extern const cli_option cli_trace_output_option;
extern const cli_option cli_only_option;
extern const cli_option cli_stats_only_option;
extern const cli_option cli_memory_option;
extern const cli_option cli_timeout_option;

#define CLI_RECORDING_OPTIONS &cli_trace_output_option, &cli_only_option, &cli_stats_only_option

/* Start from {0}, and close it whatever happens. */
typedef struct cli_recording {
    lw_recorder recorder;
    const char *address;
    lw_list patterns; /* const char * */
} cli_recording;

/* Opens "FILE.db" or "FILE.db@RUN" for a new run. `run_name` points into `address`, or is NULL. */
lw_status cli_open_trace(const char *address, lw_trace **trace, const char **run_name,
                         lw_error *error);

/* Reads --memory and --timeout. */
lw_status cli_read_limits(const cli_arguments *arguments, lw_run_limits *limits, lw_error *error);

/* Sets the recorder up by CLI_RECORDING_OPTIONS. */
lw_status cli_open_recording(const cli_arguments *arguments, const lw_network *network,
                             cli_recording *recording, lw_error *error);
/* Tells the user what was recorded, and what the backend had to say of it. */
lw_status cli_report_recording(const cli_recording *recording, lw_error *error);
void cli_close_recording(cli_recording *recording);

#endif

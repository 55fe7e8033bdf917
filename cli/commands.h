/* The commands, each defined in the file of its name. */
#ifndef LW_CLI_COMMANDS_H
#define LW_CLI_COMMANDS_H

#include "cli.h"

extern const cli_command cli_backends_command;
extern const cli_command cli_show_command;
extern const cli_command cli_draw_command;
extern const cli_command cli_snapshot_command;
extern const cli_command cli_check_command;
extern const cli_command cli_trace_command;
extern const cli_command cli_diff_command;
extern const cli_command cli_compare_command;
extern const cli_command cli_audit_command;
extern const cli_command cli_advise_command;
extern const cli_command cli_runs_command;
extern const cli_command cli_dump_command;
extern const cli_command cli_reduce_command;
extern const cli_command cli_import_command;
extern const cli_command cli_export_command;
extern const cli_command cli_merge_command;
extern const cli_command cli_operators_command;
extern const cli_command cli_schema_command;
extern const cli_command cli_manual_command;
extern const cli_command cli_completions_command;

extern const char cli_purpose[];

/* Ends in NULL. */
extern const cli_command *const cli_commands[];

#endif

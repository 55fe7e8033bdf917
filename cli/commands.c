/* The table of commands, in the order of the help. */
#include "commands.h"

/* clang-format off */
const cli_command *const cli_commands[] = {
    &cli_show_command,
    &cli_draw_command,
    &cli_snapshot_command,
    &cli_check_command,
    &cli_trace_command,
    &cli_diff_command,
    &cli_compare_command,
    &cli_audit_command,
    &cli_reduce_command,
    &cli_import_command,
    &cli_dump_command,
    &cli_export_command,
    &cli_merge_command,
    &cli_runs_command,
    &cli_backends_command,
    &cli_operators_command,
    &cli_schema_command,
    /* The end. */
    NULL,
};

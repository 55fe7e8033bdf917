/* The table of commands, in the order of the help. */
#include "commands.h"

const char cli_purpose[] =
    "Draw a neural network, pin its layers in tests, and find the layer that a backend gets wrong.";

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
    &cli_advise_command,
    &cli_reduce_command,
    &cli_import_command,
    &cli_dump_command,
    &cli_export_command,
    &cli_merge_command,
    &cli_runs_command,
    &cli_backends_command,
    &cli_operators_command,
    &cli_schema_command,
    &cli_manual_command,
    &cli_completions_command,
    /* The end. */
    NULL,
};

/* The table of commands, in the order of the help. */
#include "jobs/commands/commands.h"

/* clang-format off */
static const lw_command *const commands[] = {
    &lw_show_command,
    &lw_draw_command,
    &lw_snapshot_command,
    &lw_check_command,
    &lw_trace_command,
    &lw_diff_command,
    &lw_compare_command,
    &lw_audit_command,
    &lw_advise_command,
    &lw_reduce_command,
    &lw_exercise_command,
    &lw_import_command,
    &lw_dump_command,
    &lw_export_command,
    &lw_merge_command,
    &lw_runs_command,
    &lw_backends_command,
    &lw_operators_command,
    &lw_schema_command,
};
/* clang-format on */

const lw_command *lw_command_at(size_t index) {
    return index < LW_COUNT(commands) ? commands[index] : NULL;
}

/* The commands, each defined in the file of its name. */
#ifndef LW_JOBS_COMMANDS_COMMANDS_H
#define LW_JOBS_COMMANDS_COMMANDS_H

#include "jobs/commands/request.h"

extern const lw_command lw_backends_command;
extern const lw_command lw_show_command;
extern const lw_command lw_draw_command;
extern const lw_command lw_snapshot_command;
extern const lw_command lw_check_command;
extern const lw_command lw_trace_command;
extern const lw_command lw_diff_command;
extern const lw_command lw_compare_command;
extern const lw_command lw_audit_command;
extern const lw_command lw_advise_command;
extern const lw_command lw_runs_command;
extern const lw_command lw_dump_command;
extern const lw_command lw_reduce_command;
extern const lw_command lw_exercise_command;
extern const lw_command lw_import_command;
extern const lw_command lw_export_command;
extern const lw_command lw_merge_command;
extern const lw_command lw_operators_command;
extern const lw_command lw_schema_command;

#endif

/* What diff, compare and audit share: their limits, and how the verdict is given. */
#ifndef LW_JOBS_COMMANDS_VERDICT_H
#define LW_JOBS_COMMANDS_VERDICT_H

#include "jobs/commands/progress.h"
#include "jobs/commands/request.h"

#include <layerwalk/diff.h>

extern const lw_command_option lw_html_option;
extern const lw_command_option lw_all_option;
extern const lw_command_option lw_atol_option;
extern const lw_command_option lw_rtol_option;
extern const lw_command_option lw_tolerance_option;
extern const lw_command_option lw_allow_unjudged_option;
extern const lw_command_option lw_no_explain_option;
extern const lw_command_option lw_model_option;
extern const lw_command_option lw_pairs_option;
extern const lw_command_option lw_witness_option;
extern const lw_command_option lw_min_sqnr_option;
extern const lw_command_option lw_min_top1_option;
extern const lw_command_option lw_min_top5_option;
extern const lw_command_option lw_max_kl_option;

#define LW_MARK_OPTIONS                                                                            \
    &lw_min_sqnr_option, &lw_min_top1_option, &lw_min_top5_option, &lw_max_kl_option

#define LW_VERDICT_OPTIONS                                                                         \
    &lw_json_option, &lw_html_option, &lw_junit_option, &lw_all_option, &lw_atol_option,           \
        &lw_rtol_option, &lw_tolerance_option, &lw_allow_unjudged_option, &lw_no_explain_option

/* Start from {0}, and close it whatever happens. */
typedef struct lw_judging {
    lw_diff_options options;
    lw_list tolerances; /* lw_tolerance */
    lw_list marks;      /* lw_pass_mark */
    lw_list models;     /* const char * */
    lw_recording *recordings[2];
    lw_diff *diff;
    lw_task_progress progress;
} lw_judging;

/* Leaves a limit alone if --atol or --rtol does not give it. */
lw_status lw_read_tolerance(const lw_request *request, double *absolute, double *relative,
                            lw_error *error);
/* Fills `options` from the request. */
lw_status lw_read_judging(const lw_request *request, lw_judging *judging, lw_error *error);
/* Opens the one or two traces that the operands name, and audits or diffs them. */
lw_status lw_judge_traces(const lw_request *request, lw_judging *judging, lw_error *error);
/* For --html, `judging` must have its recordings. */
lw_status lw_give_verdict(const lw_request *request, lw_judging *judging, bool *differ,
                          lw_error *error);
void lw_close_judging(lw_judging *judging);

/* The whole of `diff` and of `audit`. */
lw_status lw_run_on_traces(const lw_request *request, bool *differ, lw_error *error);

#endif

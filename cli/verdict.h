/* What diff, compare and audit share: their limits, and how the verdict is given. */
#ifndef LW_CLI_VERDICT_H
#define LW_CLI_VERDICT_H

#include "cli.h"
#include "progress.h"

#include <layerwalk/diff.h>

extern const cli_option cli_html_option;
extern const cli_option cli_all_option;
extern const cli_option cli_atol_option;
extern const cli_option cli_rtol_option;
extern const cli_option cli_tolerance_option;
extern const cli_option cli_allow_unjudged_option;
extern const cli_option cli_no_explain_option;
extern const cli_option cli_model_option;
extern const cli_option cli_pairs_option;
extern const cli_option cli_witness_option;
extern const cli_option cli_min_sqnr_option;
extern const cli_option cli_min_top1_option;
extern const cli_option cli_min_top5_option;
extern const cli_option cli_max_kl_option;

#define CLI_MARK_OPTIONS                                                                           \
    &cli_min_sqnr_option, &cli_min_top1_option, &cli_min_top5_option, &cli_max_kl_option

#define CLI_VERDICT_OPTIONS                                                                        \
    &cli_json_option, &cli_html_option, &cli_junit_option, &cli_all_option, &cli_atol_option,      \
        &cli_rtol_option, &cli_tolerance_option, &cli_allow_unjudged_option,                       \
        &cli_no_explain_option

/* Start from {0}, and close it whatever happens. */
typedef struct cli_judging {
    lw_diff_options options;
    lw_list tolerances; /* lw_tolerance */
    lw_list marks;      /* lw_pass_mark */
    lw_list models;     /* const char * */
    lw_recording *recordings[2];
    lw_diff *diff;
    cli_progress progress;
} cli_judging;

/* Leaves a limit alone if --atol or --rtol does not give it. */
lw_status cli_read_tolerance(const cli_arguments *arguments, double *absolute, double *relative,
                             lw_error *error);
/* Fills `options` from the arguments. */
lw_status cli_read_judging(const cli_arguments *arguments, cli_judging *judging, lw_error *error);
/* Opens the one or two traces that the operands name, and audits or diffs them. */
lw_status cli_judge_traces(const cli_arguments *arguments, cli_judging *judging, lw_error *error);
/* For --html, `judging` must have its recordings. */
lw_status cli_give_verdict(const cli_arguments *arguments, const cli_judging *judging, bool *differ,
                           lw_error *error);
void cli_close_judging(cli_judging *judging);

/* The whole of `diff` and of `audit`. */
lw_status cli_run_on_traces(const cli_arguments *arguments, bool *differ, lw_error *error);

#endif

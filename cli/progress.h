/* A progress bar for a run or for judging, drawn on standard error if that is a terminal. */
#ifndef LW_CLI_PROGRESS_H
#define LW_CLI_PROGRESS_H

#include <layerwalk/diff.h>

/* Start from {.sample_count}. It can serve several runs in turn. */
typedef struct cli_progress {
    size_t sample_count;
    size_t layer_count;
    const char *backend;
    const char *task;  /* What the bar of cli_judging_progress() is for, if not for judging. */
    double last_drawn; /* In seconds. */
    bool is_drawn;
} cli_progress;

lw_bound_visitor cli_progress_visitor(cli_progress *progress);
lw_progress cli_judging_progress(cli_progress *progress);

#endif

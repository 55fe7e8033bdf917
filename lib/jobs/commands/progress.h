/* Tells a request's console how a run, or the judging, is getting on. */
#ifndef LW_JOBS_COMMANDS_PROGRESS_H
#define LW_JOBS_COMMANDS_PROGRESS_H

#include <layerwalk/command.h>
#include <layerwalk/diff.h>

/* Start from {request}, with the `sample_count` of a run. It can serve several runs in turn. */
typedef struct lw_task_progress {
    const lw_request *request;
    size_t sample_count;
    const char *task; /* What lw_judging_progress() is for, if not for judging. */
    size_t layer_count;
    const char *backend;
} lw_task_progress;

lw_bound_visitor lw_progress_visitor(lw_task_progress *progress);
lw_progress lw_judging_progress(lw_task_progress *progress);

#endif

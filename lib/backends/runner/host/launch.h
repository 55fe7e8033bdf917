/* The words and the environment with which a runner is started. */
#ifndef LW_BACKENDS_RUNNER_HOST_LAUNCH_H
#define LW_BACKENDS_RUNNER_HOST_LAUNCH_H

#include "base/arena.h"

#include <layerwalk/error.h>

typedef struct lw_launch {
    char *arguments[4]; /* Both end in NULL. */
    char **environment;
    lw_arena arena;
} lw_launch;

/* `python` may be NULL, as in lw_caller. Free the arena even if this fails. */
LW_MUST_USE lw_status lw_launch_plan(lw_launch *launch, const char *program, const char *python,
                                     lw_error *error);

#endif

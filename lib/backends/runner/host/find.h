/* Finding the runners on this machine. */
#ifndef LW_BACKENDS_RUNNER_HOST_FIND_H
#define LW_BACKENDS_RUNNER_HOST_FIND_H

#include "base/arena.h"

#include <layerwalk/list.h>

typedef struct lw_runner {
    const char *name;
    const char *program;
} lw_runner;

/* Appends an lw_runner for each name, in the order of the search. The strings go to the arena. */
LW_MUST_USE lw_status lw_runners_find(lw_arena *arena, lw_list *runners, lw_error *error);

/* The program that runs a backend. If there is none, the error lists the backends. */
LW_MUST_USE lw_status lw_runner_find(lw_arena *arena, const char *name, const char **program,
                                     lw_error *error);

#endif

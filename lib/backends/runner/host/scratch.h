/* The temporary folder that a runner is lent for one run. */
#ifndef LW_BACKENDS_RUNNER_HOST_SCRATCH_H
#define LW_BACKENDS_RUNNER_HOST_SCRATCH_H

#include "base/arena.h"

/* Makes it under $TMPDIR, or /tmp. The path goes to the arena. */
LW_MUST_USE lw_status lw_scratch_make(lw_arena *arena, const char **folder, lw_error *error);
/* Removes it with all that it holds, following no links. */
void lw_scratch_remove(const char *folder);

#endif

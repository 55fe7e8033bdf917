/* One call of lw_run(), as a backend sees it. */
#ifndef LW_BACKENDS_SESSION_H
#define LW_BACKENDS_SESSION_H

#include "base/arena.h"
#include "graph/walk.h"

#include <layerwalk/backend.h>

typedef struct lw_session {
    const lw_network *network;
    lw_attributes options; /* As the user gave them. */
    const lw_feed *feed;
    size_t memory;
    double timeout;
    struct lw_harness *harness; /* May be NULL. */
    lw_visit visit;   /* `begin` and `end` are called for the backend; the rest is its job. */
    lw_run_info info; /* With `backend` filled in. */
    lw_arena arena;   /* Lasts until the visitor has ended, so `info` may point into it. */
} lw_session;

/* Gets a sample from the feed and checks it against the model. `inputs` has a place for each input
 * of the main graph. */
LW_MUST_USE lw_status lw_session_sample(lw_session *session, size_t index, lw_value *inputs);

LW_MUST_USE lw_status lw_reference_run(lw_session *session);
/* The harness's own backend. */
LW_MUST_USE lw_status lw_own_run(lw_session *session);
/* Any other backend, through its runner. */
LW_MUST_USE lw_status lw_runner_run(lw_session *session);

#endif

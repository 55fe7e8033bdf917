/* The host's side of a run on a runner: its state, and the messages that belong to a sample. */
#ifndef LW_BACKENDS_RUNNER_HOST_HOST_H
#define LW_BACKENDS_RUNNER_HOST_HOST_H

#include "backends/runner/host/process.h"
#include "backends/session.h"
#include "base/map.h"

#include <layerwalk/list.h>

/* As bits, so that a message can be allowed in several. */
typedef enum lw_host_phase {
    LW_HOST_PREPARING = 1,
    LW_HOST_BETWEEN_SAMPLES = 2,
    LW_HOST_IN_SAMPLE = 4,
    LW_HOST_ENDED = 8,
} lw_host_phase;

typedef struct lw_host {
    lw_session *session;
    lw_error *error;
    lw_child child;
    lw_host_phase phase;
    bool failed_here; /* The status is the visitor's or the feed's, and not the runner's fault. */
    lw_list notes;    /* const char * */
    lw_list nodes;    /* lw_executed_node */

    lw_value *inputs;
    size_t loaded; /* The sample that `inputs` holds, or SIZE_MAX. */

    size_t sample;
    lw_arena sample_arena;
    lw_map seen;     /* The tensors that have come in this sample, with their iterations. */
    lw_list outputs; /* lw_value, with data that the host owns. */

    /* The layer whose outputs are arriving, or else the sub-graph whose inputs are. */
    const lw_layer *layer;
    const lw_graph *graph;
    lw_step step;
    lw_list values; /* lw_value, with data that the host owns. */
} lw_host;

/* NULL when out of memory. */
json_t *lw_host_request(const lw_session *session, const char *scratch);

/* Passes on a status that the visitor or the feed gave. */
LW_MUST_USE lw_status lw_host_own(lw_host *host, lw_status status);

LW_MUST_USE lw_status lw_host_fetch(lw_host *host, const json_t *message);
LW_MUST_USE lw_status lw_host_begin_sample(lw_host *host, const json_t *message);
LW_MUST_USE lw_status lw_host_value(lw_host *host, const json_t *message);
LW_MUST_USE lw_status lw_host_output(lw_host *host, const json_t *message);
LW_MUST_USE lw_status lw_host_end_sample(lw_host *host, const json_t *message);
void lw_host_release_sample(lw_host *host);

#endif

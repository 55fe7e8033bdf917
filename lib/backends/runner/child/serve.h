/* The runner's side of the protocol, for the runners that are written in C. */
#ifndef LW_BACKENDS_RUNNER_CHILD_SERVE_H
#define LW_BACKENDS_RUNNER_CHILD_SERVE_H

#include "backends/options.h"
#include "backends/runner/message.h"

#include <stdio.h>

/* A sub-graph, and what the host calls those of its tensors that it wants. */
typedef struct lw_wanted_graph {
    size_t parent;      /* Its place among the others, or SIZE_MAX for the main graph. */
    const char *result; /* The first of the layer that holds it, by its name in the file. */
    const char *role;
    lw_strings names;
    lw_strings keys;
} lw_wanted_graph;

/* The host, and what it asked for. */
typedef struct lw_server {
    FILE *incoming;
    int outgoing;
    lw_arena arena;
    lw_error *error;
    bool takes_strings; /* A runner sets it before it fetches a sample. */

    const char *model;
    lw_strings weights;
    const char *format;
    const char *scratch;
    lw_attributes options;
    size_t sample_count;
    lw_strings inputs;
    lw_strings outputs;
    lw_strings tensors;
    lw_wanted_graph *graphs;
    size_t graph_count;
    size_t memory;
    bool outputs_only;    /* The runner may leave out all but the untouched run. */
    bool stays;           /* Further requests may follow. */
    void *state;          /* The service's. */
    bool carries_state;   /* The host asks for it, */
    bool can_carry_state; /* and a runner that will sets this before it is prepared. */

    lw_array *sample; /* For each input, as last fetched. */
    bool changed;     /* Tracing has changed the outputs of some sample. */
} lw_server;

typedef struct lw_service {
    lw_status (*probe)(lw_server *server); /* Sends `found`. */
    lw_status (*run)(lw_server *server);   /* Sends all between `hello` and `end`. */
    void *state;                           /* What it keeps from one request to the next. */
} lw_service;

/* A runner's main(): answers each request, and returns the exit status. */
int lw_serve(const lw_service *service);

/* Releases `message`. `payload` may be NULL. */
LW_MUST_USE lw_status lw_server_send(lw_server *server, json_t *message, const lw_array *payload);
/* Replaces the arrays in `sample`. */
LW_MUST_USE lw_status lw_server_fetch(lw_server *server, size_t sample);

/* Each sends the message of its name. */
LW_MUST_USE lw_status lw_server_found(lw_server *server, const char *version, const char *detail);
LW_MUST_USE lw_status lw_server_note(lw_server *server, const char *format, ...) LW_PRINTF(2);
LW_MUST_USE lw_status lw_server_cure(lw_server *server, lw_remedy remedy);
LW_MUST_USE lw_status lw_server_prepared(lw_server *server, const char *version,
                                         lw_attributes options, const char *method,
                                         lw_numerics numerics);
LW_MUST_USE lw_status lw_server_begin_sample(lw_server *server, size_t sample);
LW_MUST_USE lw_status lw_server_end_sample(lw_server *server, lw_fidelity fidelity);

#endif

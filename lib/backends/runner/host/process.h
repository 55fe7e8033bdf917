/* A runner as a child process: a socket for messages, and the tail of what it prints. */
#ifndef LW_BACKENDS_RUNNER_HOST_PROCESS_H
#define LW_BACKENDS_RUNNER_HOST_PROCESS_H

#include "backends/runner/message.h"
#include "base/sweeper.h"

#include <layerwalk/caller.h>

#include <sys/types.h>

typedef struct lw_child {
    pid_t process; /* 0 once it has been waited for. */
    lw_sweeper *sweeper;
    int wait_status;
    int socket;
    int log;          /* Its standard output and error; -1 once they are closed. */
    lw_text received; /* Read from the socket, and consumed up to `taken`. */
    size_t taken;
    bool ended; /* Nothing more will come from the socket. */
    double timeout;
    bool timed_out;   /* It has ended because it was silent for that long. */
    bool can_stay;    /* It has said that it takes further requests. */
    bool has_refused; /* It has sent `error`. */
    char tail[1024];
    size_t tail_length;
    bool tail_is_cut;
    lw_caller caller;
    lw_error *error;
} lw_child;

/* Starts the program, sends it `request`, which it releases, and checks its greeting. Call
 * lw_child_stop() whether or not this succeeds. */
LW_MUST_USE lw_status lw_child_start(lw_child *child, const char *program, json_t *request,
                                     double timeout, lw_caller caller, lw_error *error);

/* Sends a further request, which it releases, to a runner that has stayed. */
LW_MUST_USE lw_status lw_child_resume(lw_child *child, json_t *request, lw_error *error);

/* Releases `message`. `payload` may be NULL. A runner that has gone is not an error until the next
 * message is due, since it may have left one that says why. */
LW_MUST_USE lw_status lw_child_send(lw_child *child, json_t *message, const lw_array *payload);

/* The caller releases the message. An `error` message, or the end of the stream, is a failure. */
LW_MUST_USE lw_status lw_child_receive(lw_child *child, json_t **message);
/* Allocates the array's data and fills it. The caller frees it, also after a failure. */
LW_MUST_USE lw_status lw_child_receive_payload(lw_child *child, lw_array *array);

/* After `end`: lets it exit, and fails if it does so badly. */
LW_MUST_USE lw_status lw_child_finish(lw_child *child);

/* Makes a failure of the runner's into LW_ERROR_BACKEND, with what it last printed. */
LW_MUST_USE lw_status lw_child_blame(lw_child *child, lw_status status);

/* Lets a runner that has stayed exit, and then stops it. */
void lw_child_dismiss(lw_child *child);

/* Kills it if it still runs, waits for it, and releases everything. */
void lw_child_stop(lw_child *child);

#endif

/* Starting a runner, and talking to it without ever blocking on one of its streams alone. */
#include "backends/runner/host/process.h"

#include "backends/clock.h"
#include "backends/runner/host/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    LONGEST_LINE = 64 << 20,
    CHUNK = 16384,
    /* A process that the runner started can hold the socket open after the runner has died. */
    CHECK_MILLISECONDS = 200,
    EXIT_SECONDS = 5,
};

/* `socket` and `log` must be above the descriptors that they are given to. Returns an errno. */
static int spawn(pid_t *process, const lw_launch *launch, int socket, int log) {
    posix_spawn_file_actions_t actions;
    int failure = posix_spawn_file_actions_init(&actions);
    if (failure != 0) {
        return failure;
    }
    bool planned =
        posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0) == 0 &&
        posix_spawn_file_actions_adddup2(&actions, log, STDOUT_FILENO) == 0 &&
        posix_spawn_file_actions_adddup2(&actions, log, STDERR_FILENO) == 0 &&
        posix_spawn_file_actions_adddup2(&actions, socket, LW_PROTOCOL_DESCRIPTOR) == 0;
    failure = planned ? posix_spawnp(process, launch->arguments[0], &actions, NULL,
                                     launch->arguments, launch->environment)
                      : ENOMEM;
    posix_spawn_file_actions_destroy(&actions);
    return failure;
}

static void close_descriptor(int *descriptor) {
    if (*descriptor >= 0) {
        close(*descriptor);
    }
    *descriptor = -1;
}

static int move_up(int descriptor) {
    int moved = fcntl(descriptor, F_DUPFD_CLOEXEC, LW_PROTOCOL_DESCRIPTOR + 1);
    close(descriptor);
    return moved;
}

static lw_status connect_and_spawn(lw_child *child, const lw_launch *launch) {
    int sockets[2] = {-1, -1};
    int logs[2] = {-1, -1};
    bool opened = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) == 0 &&
                  pipe2(logs, O_CLOEXEC) == 0 && fcntl(logs[0], F_SETFL, O_NONBLOCK) == 0 &&
                  (sockets[1] = move_up(sockets[1])) >= 0 && (logs[1] = move_up(logs[1])) >= 0;
    int failure = opened ? spawn(&child->process, launch, sockets[1], logs[1]) : errno;
    child->socket = sockets[0];
    child->log = logs[0];
    close_descriptor(&sockets[1]);
    close_descriptor(&logs[1]);
    if (failure != 0) {
        child->process = 0;
        return LW_FAIL(child->error, LW_ERROR_BACKEND, "cannot start %s: %s", launch->arguments[0],
                       strerror(failure));
    }
    child->sweeper = lw_sweeper_for_process(child->process);
    return LW_OK;
}

/* Reads as much as a pipe holds, so that a runner which prints without end cannot hold us here. */
static void read_log(lw_child *child) {
    char joined[sizeof child->tail + CHUNK];
    for (int round = 0; round < 8 && child->log >= 0; round++) {
        memcpy(joined, child->tail, child->tail_length);
        ssize_t count = read(child->log, joined + child->tail_length, CHUNK);
        if (count == 0) {
            close_descriptor(&child->log);
        }
        if (count <= 0) {
            return;
        }
        size_t length = child->tail_length + (size_t)count;
        child->tail_length = length < sizeof child->tail ? length : sizeof child->tail;
        child->tail_is_cut = child->tail_is_cut || length > sizeof child->tail;
        memcpy(child->tail, joined + length - child->tail_length, child->tail_length);
    }
}

static void reap(lw_child *child, int options) {
    if (child->process == 0) {
        return;
    }
    pid_t result = 0;
    do {
        result = waitpid(child->process, &child->wait_status, options);
    } while (result < 0 && errno == EINTR);
    /* It fails if the program ignores SIGCHLD, and then the runner has gone too. */
    if (result != 0) {
        lw_sweeper_dismiss(child->sweeper);
        child->sweeper = NULL;
        child->process = 0;
    }
}

/* Returns the socket's events, which may be none. */
static int wait_for(lw_child *child, short events, int milliseconds) {
    struct pollfd watched[] = {{events != 0 ? child->socket : -1, events, 0},
                               {child->log, POLLIN, 0}};
    poll(watched, LW_COUNT(watched), milliseconds);
    if (watched[1].revents != 0) {
        read_log(child);
    }
    if (watched[0].revents == 0) {
        reap(child, WNOHANG);
    }
    return watched[0].revents;
}

static void check_patience(lw_child *child, double since) {
    child->ended |= lw_heed_stop(child->caller, NULL) != LW_OK;
    if (!child->ended && lw_now() - since > child->timeout) {
        child->timed_out = child->ended = true;
    }
}

/* At least one byte, or 0 at the end of the stream. */
static size_t read_some(lw_child *child, void *bytes, size_t capacity) {
    for (double since = lw_now(); !child->ended;) {
        ssize_t count = recv(child->socket, bytes, capacity, MSG_DONTWAIT);
        if (count > 0) {
            return (size_t)count;
        }
        child->ended = count == 0 || (errno != EAGAIN && errno != EINTR) || child->process == 0;
        check_patience(child, since);
        if (!child->ended) {
            wait_for(child, POLLIN, CHECK_MILLISECONDS);
        }
    }
    return 0;
}

static lw_status read_ahead(lw_child *child) {
    lw_text *received = &child->received;
    if (child->taken > 0) {
        received->length -= child->taken;
        memmove(received->data, received->data + child->taken, received->length);
        child->taken = 0;
    }
    if (received->length > LONGEST_LINE) {
        return LW_FAIL(child->error, LW_ERROR_FORMAT,
                       "it sent over %d MiB in one line, or while it should have been reading",
                       LONGEST_LINE >> 20);
    }
    char chunk[CHUNK];
    size_t count = read_some(child, chunk, sizeof chunk);
    lw_text_append_bytes(received, chunk, count);
    return lw_text_status(received, child->error);
}

static lw_status write_all(lw_child *child, const char *bytes, size_t count) {
    for (double since = lw_now(); count > 0 && !child->ended && child->process != 0;) {
        ssize_t sent = send(child->socket, bytes, count, MSG_DONTWAIT | MSG_NOSIGNAL);
        if (sent >= 0) {
            bytes += sent;
            count -= (size_t)sent;
            since = lw_now();
        } else if (errno != EAGAIN && errno != EINTR) {
            break;
        } else if (wait_for(child, POLLIN | POLLOUT, CHECK_MILLISECONDS) & POLLIN) {
            LW_TRY(read_ahead(child));
        } else {
            check_patience(child, since);
        }
    }
    return LW_OK;
}

lw_status lw_child_send(lw_child *child, json_t *message, const lw_array *payload) {
    lw_text line = {0};
    lw_status status = lw_message_format(message, &line, child->error);
    if (status == LW_OK) {
        status = write_all(child, line.data, line.length);
    }
    if (status == LW_OK && payload != NULL) {
        status = write_all(child, payload->data, lw_array_bytes(payload));
    }
    lw_text_free(&line);
    return status;
}

/* Fails if it crashed or exited with a failure. One that lingers is left to lw_child_stop(). */
static lw_status await_exit(lw_child *child, const char *when) {
    double deadline = lw_now() + EXIT_SECONDS;
    while (child->process != 0 && lw_now() < deadline) {
        wait_for(child, 0, 1);
    }
    int status = child->wait_status;
    if (WIFSIGNALED(status)) {
        return LW_FAIL(child->error, LW_ERROR_BACKEND,
                       "the runner was killed by signal %d (%s) %s%s", WTERMSIG(status),
                       strsignal(WTERMSIG(status)), when,
                       WTERMSIG(status) == SIGKILL ? "; it may have run out of memory" : "");
    }
    if (WEXITSTATUS(status) != 0) {
        return LW_FAIL(child->error, LW_ERROR_BACKEND, "the runner exited with status %d %s",
                       WEXITSTATUS(status), when);
    }
    return LW_OK;
}

static lw_status ended_early(lw_child *child) {
    LW_TRY(lw_heed_stop(child->caller, child->error));
    if (child->timed_out) {
        return LW_FAIL(
            child->error, LW_ERROR_BACKEND,
            "the runner sent nothing for %g s, and was stopped; --timeout allows it longer",
            child->timeout);
    }
    LW_TRY(await_exit(child, "before it had finished"));
    return LW_FAIL(child->error, LW_ERROR_BACKEND, "the runner stopped before it had finished");
}

static lw_status next_message(lw_child *child, json_t **message) {
    for (size_t searched = 0;;) {
        const char *start = lw_text_string(&child->received) + child->taken;
        size_t length = child->received.length - child->taken;
        const char *end = memchr(start + searched, '\n', length - searched);
        if (end != NULL) {
            child->taken += (size_t)(end - start) + 1;
            return lw_message_parse(start, (size_t)(end - start), message, child->error);
        }
        if (child->ended) {
            return ended_early(child);
        }
        searched = length;
        LW_TRY(read_ahead(child));
    }
}

lw_status lw_child_receive(lw_child *child, json_t **message) {
    *message = NULL;
    LW_TRY(next_message(child, message));
    if (!lw_message_is(*message, "error")) {
        return LW_OK;
    }
    child->has_refused = true;
    lw_arena arena = {0};
    const char *text = NULL;
    lw_status status =
        lw_message_string((lw_message_reader){*message, &arena, child->error}, "message", &text);
    if (status == LW_OK) {
        status = LW_FAIL(child->error, LW_ERROR_BACKEND, "%s", text);
    }
    lw_arena_free(&arena);
    json_decref(*message);
    *message = NULL;
    return status;
}

lw_status lw_child_receive_payload(lw_child *child, lw_array *array) {
    LW_TRY(lw_array_allocate(array, child->error));
    size_t bytes = lw_array_bytes(array);
    size_t waiting = child->received.length - child->taken;
    size_t done = waiting < bytes ? waiting : bytes;
    memcpy(array->data, lw_text_string(&child->received) + child->taken, done);
    child->taken += done;
    while (done < bytes && !child->ended) {
        done += read_some(child, (char *)array->data + done, bytes - done);
    }
    return done == bytes ? LW_OK : ended_early(child);
}

static lw_status check_greeting(const json_t *message, lw_error *error) {
    size_t version = 0;
    if (!lw_message_is(message, "hello")) {
        return LW_FAIL(error, LW_ERROR_FORMAT, "its first message is \"%s\", not \"hello\"",
                       lw_message_type(message));
    }
    LW_TRY(lw_message_count((lw_message_reader){message, NULL, error}, "protocol", &version));
    if (version != LW_PROTOCOL_VERSION) {
        return LW_FAIL(error, LW_ERROR_BACKEND,
                       "the runner speaks version %zu of the protocol, and Layerwalk version %d",
                       version, LW_PROTOCOL_VERSION);
    }
    return LW_OK;
}

lw_status lw_child_start(lw_child *child, const char *program, json_t *request, double timeout,
                         lw_caller caller, lw_error *error) {
    *child =
        (lw_child){.timeout = timeout, .socket = -1, .log = -1, .caller = caller, .error = error};
    lw_launch launch;
    lw_status status = lw_launch_plan(&launch, program, caller.python, error);
    status = status == LW_OK ? connect_and_spawn(child, &launch) : status;
    lw_arena_free(&launch.arena);
    if (status != LW_OK) {
        json_decref(request);
        return status;
    }
    LW_TRY(lw_child_send(child, request, NULL));
    json_t *greeting = NULL;
    LW_TRY(lw_child_receive(child, &greeting));
    status = check_greeting(greeting, error);
    child->can_stay = json_is_true(json_object_get(greeting, "stays"));
    json_decref(greeting);
    return status;
}

lw_status lw_child_resume(lw_child *child, json_t *request, lw_error *error) {
    read_log(child);
    child->tail_length = 0;
    child->tail_is_cut = false;
    child->has_refused = false;
    child->error = error;
    return lw_child_send(child, request, NULL);
}

lw_status lw_child_finish(lw_child *child) {
    return await_exit(child, "after it had finished");
}

lw_status lw_child_blame(lw_child *child, lw_status status) {
    if (status == LW_OK || status == LW_ERROR_MEMORY || status == LW_ERROR_STOPPED) {
        return status;
    }
    if (status == LW_ERROR_FORMAT) {
        lw_error_prefix(child->error, "the runner broke the protocol");
    }
    read_log(child);
    const char *start = child->tail;
    const char *end = start + child->tail_length;
    while (end > start && end[-1] == '\n') {
        end--;
    }
    const char *second_line = memchr(start, '\n', (size_t)(end - start));
    if (child->tail_is_cut && second_line != NULL) {
        start = second_line + 1;
    }
    lw_error cause = *child->error;
    return LW_FAIL(child->error, LW_ERROR_BACKEND, "%s%s%.*s", cause.message,
                   end > start ? "\nIts last output was:\n" : "", (int)(end - start), start);
}

void lw_child_dismiss(lw_child *child) {
    shutdown(child->socket, SHUT_WR);
    child->error = NULL;
    await_exit(child, "");
    lw_child_stop(child);
}

void lw_child_stop(lw_child *child) {
    if (child->process != 0) {
        kill(child->process, SIGKILL);
        reap(child, 0);
    }
    close_descriptor(&child->socket);
    close_descriptor(&child->log);
    lw_text_free(&child->received);
}

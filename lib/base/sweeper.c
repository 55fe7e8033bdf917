/* A sweeper is a shell that acts when its input ends, which is when this process does. */
#include "base/sweeper.h"

#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

struct lw_sweeper {
    pid_t process;
    int socket;
};

/* In a session of its own, it is spared the signals that go to a whole job. */
static bool spawn(pid_t *process, char *const *arguments, int socket) {
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    if (posix_spawn_file_actions_init(&actions) != 0) {
        return false;
    }
    bool started = posix_spawnattr_init(&attributes) == 0;
    if (started) {
        started = posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID) == 0 &&
                  posix_spawn_file_actions_adddup2(&actions, socket, STDIN_FILENO) == 0 &&
                  posix_spawn(process, "/bin/sh", &actions, &attributes, arguments,
                              (char *[]){NULL}) == 0;
        posix_spawnattr_destroy(&attributes);
    }
    posix_spawn_file_actions_destroy(&actions);
    return started;
}

static lw_sweeper *start(const char *script, const char *argument) {
    char *arguments[] = {"sh", "-c", (char *)script, "layerwalk-sweeper", (char *)argument, NULL};
    lw_sweeper *sweeper = malloc(sizeof *sweeper);
    int sockets[2];
    if (sweeper == NULL || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) != 0) {
        free(sweeper);
        return NULL;
    }
    sweeper->socket = sockets[0];
    if (!spawn(&sweeper->process, arguments, sockets[1])) {
        close(sockets[0]);
        free(sweeper);
        sweeper = NULL;
    }
    close(sockets[1]);
    return sweeper;
}

/* A runner that is being killed can still add a file to a folder, so there is a second try. */
lw_sweeper *lw_sweeper_for_path(const char *own_file_or_folder) {
    return start("read -r _ || rm -rf -- \"$1\" 2>&- || { sleep 1; rm -rf -- \"$1\"; }",
                 own_file_or_folder);
}

lw_sweeper *lw_sweeper_for_process(pid_t child) {
    char number[24];
    snprintf(number, sizeof number, "%d", (int)child);
    return start("read -r _ || kill -s KILL \"$1\" 2>&-", number);
}

void lw_sweeper_dismiss(lw_sweeper *sweeper) {
    if (sweeper == NULL) {
        return;
    }
    kill(sweeper->process, SIGKILL);
    while (waitpid(sweeper->process, NULL, 0) < 0 && errno == EINTR) {
    }
    close(sweeper->socket);
    free(sweeper);
}

/* The search for a runtime's library. This is part of a runner's process. */
#include "backends/runner/child/library.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static lw_status load(const lw_library *library, const char *path, void *api, lw_error *error) {
    void *handle = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (handle == NULL) {
        return LW_FAIL(error, LW_ERROR_BACKEND, "%s", dlerror());
    }
    return library->adopt(handle, path, api, error);
}

/* A bare name is a file here if there is one, as it would be for any other option. */
static lw_status load_named(const lw_library *library, const char *origin, const char *name,
                            void *api, lw_error *error) {
    if (name[0] == '\0') {
        return LW_FAIL(error, LW_ERROR_INVALID, "%s is empty", origin);
    }
    char path[PATH_MAX];
    bool is_here = strchr(name, '/') == NULL && realpath(name, path) != NULL;
    lw_status status = load(library, is_here ? path : name, api, error);
    if (status != LW_OK) {
        lw_error_prefix(error, "cannot load the library that %s names", origin);
    }
    return status;
}

/* Python imports from its working directory, so it is started in the root. */
static bool start_python(const lw_library *library, const char *python, int output,
                         pid_t *process) {
    char *arguments[] = {(char *)python,
                         "-c",
                         "import glob, importlib.util, os, sys\n"
                         "package = importlib.util.find_spec(sys.argv[1])\n"
                         "for folder in package and package.submodule_search_locations or []:\n"
                         "    for path in glob.glob(glob.escape(folder) + '/' + sys.argv[2]):\n"
                         "        sys.stdout.buffer.write(b'\\0' + os.fsencode(path))\n",
                         (char *)library->package,
                         (char *)library->pattern,
                         NULL};
    posix_spawn_file_actions_t actions;
    if (posix_spawn_file_actions_init(&actions) != 0) {
        return false;
    }
    bool started = posix_spawn_file_actions_addchdir_np(&actions, "/") == 0 &&
                   posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO) == 0 &&
                   posix_spawnp(process, arguments[0], &actions, NULL, arguments, environ) == 0;
    posix_spawn_file_actions_destroy(&actions);
    return started;
}

/* The last path that Python prints; whatever it prints at start-up comes before the first NUL. */
static char *ask_python(const lw_library *library, const char *python) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) {
        return NULL;
    }
    pid_t process = 0;
    bool started = start_python(library, python, ends[1], &process);
    close(ends[1]);
    FILE *answer = fdopen(ends[0], "r");
    char *piece = NULL;
    char *path = NULL;
    size_t capacity = 0;
    for (int i = 0; answer != NULL && getdelim(&piece, &capacity, '\0', answer) > 0; i++) {
        free(path);
        path = i > 0 ? strdup(piece) : NULL;
    }
    free(piece);
    if (answer != NULL) {
        fclose(answer);
    }
    if (started) {
        waitpid(process, NULL, 0);
    }
    return path;
}

lw_status lw_library_load(const lw_library *library, const char *wanted, void *api,
                          lw_error *error) {
    if (wanted != NULL) {
        return load_named(library, "the option lib", wanted, api, error);
    }
    const char *variable = getenv(library->variable);
    if (variable != NULL && variable[0] != '\0') {
        return load_named(library, library->variable, variable, api, error);
    }
    /* The runtime of an interpreter that is named comes before the system's. */
    const char *named = getenv("LAYERWALK_PYTHON");
    bool is_named = named != NULL && named[0] != '\0';
    const char *python = is_named ? named : "python3";
    char *path = is_named ? ask_python(library, python) : NULL;
    const char *plainest = "";
    for (const char *const *soname = library->sonames; path == NULL && *soname != NULL; soname++) {
        plainest = *soname;
        if (load(library, plainest, api, NULL) == LW_OK) {
            return LW_OK;
        }
    }
    path = is_named ? path : ask_python(library, python);
    if (path == NULL) {
        return LW_FAIL(
            error, LW_ERROR_BACKEND,
            "%s was not found, on the library path or in %s.\nInstall it with "
            "`%s -m pip install %s`, or give the path of %s\nin the option lib or in %s.",
            library->title, is_named ? python : "the python3 on PATH", python, library->package,
            plainest, library->variable);
    }
    lw_status status = load_named(library, "python3", path, api, error);
    free(path);
    return status;
}

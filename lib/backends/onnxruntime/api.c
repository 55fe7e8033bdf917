/* Finding ONNX Runtime's library, and taking the functions from its table. */
#include "backends/onnxruntime/api.h"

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

typedef void (*any_function)(void);

typedef struct entry_point {
    const any_function *(*table)(uint32_t version);
    const char *(*version)(void);
} entry_point;

static void take_functions(const any_function *table, ort_api *api) {
/* NOLINTNEXTLINE(bugprone-macro-parentheses): the arguments are parts of a type. */
#define TAKE(place, result, name, parameters) api->name = (result(*) parameters)table[place];
    ORT_FUNCTIONS(TAKE)
#undef TAKE
}

static lw_status load(const char *path, ort_api *api, lw_error *error) {
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (library == NULL) {
        return LW_FAIL(error, LW_ERROR_BACKEND, "%s", dlerror());
    }
    void *symbol = dlsym(library, "OrtGetApiBase");
    Dl_info found;
    if (symbol == NULL || dladdr(symbol, &found) == 0) {
        return LW_FAIL(error, LW_ERROR_BACKEND, "%s is not ONNX Runtime", path);
    }
    const entry_point *(*enter)(void) = NULL;
    memcpy(&enter, &symbol, sizeof enter);
    api->library = library;
    api->path = found.dli_fname;
    api->version = enter()->version();
    const any_function *table = enter()->table(ORT_INTERFACE_VERSION);
    if (table == NULL) {
        return LW_FAIL(error, LW_ERROR_BACKEND, "%s is version %s, and 1.%d or later is needed",
                       api->path, api->version, ORT_INTERFACE_VERSION);
    }
    take_functions(table, api);
    return LW_OK;
}

/* A bare name is a file here if there is one, as it would be for any other option. */
static lw_status load_named(const char *origin, const char *name, ort_api *api, lw_error *error) {
    if (name[0] == '\0') {
        return LW_FAIL(error, LW_ERROR_INVALID, "%s is empty", origin);
    }
    char path[PATH_MAX];
    bool is_here = strchr(name, '/') == NULL && realpath(name, path) != NULL;
    lw_status status = load(is_here ? path : name, api, error);
    if (status != LW_OK) {
        lw_error_prefix(error, "cannot load the library that %s names", origin);
    }
    return status;
}

/* Python imports from its working directory, so it is started in the root. */
static bool start_python(int output, pid_t *process) {
    char *arguments[] = {
        "python3", "-c",
        "import glob, importlib.util, os, sys\n"
        "package = importlib.util.find_spec('onnxruntime')\n"
        "for folder in package and package.submodule_search_locations or []:\n"
        "    for path in glob.glob(glob.escape(folder) + '/capi/libonnxruntime.so*'):\n"
        "        sys.stdout.buffer.write(b'\\0' + os.fsencode(path))\n",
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
static char *ask_python(void) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) {
        return NULL;
    }
    pid_t process = 0;
    bool started = start_python(ends[1], &process);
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

lw_status ort_api_load(const char *wanted, ort_api *api, lw_error *error) {
    /* Some builds report to their maker unless this is set before they are loaded. */
    if (setenv("ORT_DISABLE_TELEMETRY", "1", 1) != 0) {
        return LW_NO_MEMORY(error);
    }
    if (wanted != NULL) {
        return load_named("the option lib", wanted, api, error);
    }
    const char *variable = getenv("LAYERWALK_ONNXRUNTIME_LIB");
    if (variable != NULL && variable[0] != '\0') {
        return load_named("LAYERWALK_ONNXRUNTIME_LIB", variable, api, error);
    }
    if (load("libonnxruntime.so.1", api, NULL) == LW_OK ||
        load("libonnxruntime.so", api, NULL) == LW_OK) {
        return LW_OK;
    }
    char *path = ask_python();
    if (path == NULL) {
        return LW_FAIL(error, LW_ERROR_BACKEND,
                       "ONNX Runtime 1.%d or later was not found, on the library path or in the "
                       "python3 on PATH.\nInstall it with `python3 -m pip install onnxruntime`, or "
                       "give the path of libonnxruntime.so\nin the option lib or in "
                       "LAYERWALK_ONNXRUNTIME_LIB.",
                       ORT_INTERFACE_VERSION);
    }
    lw_status status = load_named("python3", path, api, error);
    free(path);
    return status;
}

/* Finding ONNX Runtime's library, and taking the functions from its table. */
#include "backends/onnxruntime/api.h"

#include "backends/runner/child/library.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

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

static lw_status adopt(void *library, const char *path, void *functions, lw_error *error) {
    ort_api *api = functions;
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

static const char *const sonames[] = {"libonnxruntime.so.1", "libonnxruntime.so", NULL};

static const lw_library onnxruntime = {
    .title = "ONNX Runtime 1.17 or later",
    .variable = "LAYERWALK_ONNXRUNTIME_LIB",
    .sonames = sonames,
    .package = "onnxruntime",
    .pattern = "capi/libonnxruntime.so*",
    .adopt = adopt,
};

lw_status ort_api_load(const char *wanted, ort_api *api, lw_error *error) {
    /* Some builds report to their maker unless this is set before they are loaded. */
    if (setenv("ORT_DISABLE_TELEMETRY", "1", 1) != 0) {
        return LW_NO_MEMORY(error);
    }
    return lw_library_load(&onnxruntime, wanted, api, error);
}

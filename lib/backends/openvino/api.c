/* Finding OpenVINO's C library, and taking the functions from it. */
#include "backends/openvino/api.h"

#include "backends/runner/child/library.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

static const struct function {
    const char *symbol;
    size_t offset;
} functions[] = {
#define ROW(result, name, parameters) {"ov_" #name, offsetof(vino_api, name)},
    VINO_FUNCTIONS(ROW)
#undef ROW
};

static lw_status adopt(void *library, const char *path, void *table, lw_error *error) {
    vino_api *api = table;
    for (size_t i = 0; i < LW_COUNT(functions); i++) {
        void *symbol = dlsym(library, functions[i].symbol);
        Dl_info found;
        if (symbol == NULL || dladdr(symbol, &found) == 0) {
            return LW_FAIL(error, LW_ERROR_BACKEND,
                           "%s is not OpenVINO's C library, or is too old: it lacks %s", path,
                           functions[i].symbol);
        }
        memcpy((char *)api + functions[i].offset, &symbol, sizeof symbol);
        api->path = found.dli_fname;
    }
    vino_version version = {0};
    if (api->get_openvino_version(&version) != 0) {
        return LW_FAIL(error, LW_ERROR_BACKEND, "%s does not tell its version", path);
    }
    snprintf(api->version, sizeof api->version, "%.*s", (int)strcspn(version.build, "-"),
             version.build);
    api->version_free(&version);
    return LW_OK;
}

static const char *const sonames[] = {"libopenvino_c.so", NULL};

static const lw_library openvino = {
    .title = "OpenVINO",
    .variable = "LAYERWALK_OPENVINO_LIB",
    .sonames = sonames,
    .package = "openvino",
    .pattern = "libs/libopenvino_c.so*",
    .adopt = adopt,
};

lw_status vino_api_load(const char *wanted, vino_api *api, lw_error *error) {
    return lw_library_load(&openvino, wanted, api, error);
}

/* Choosing an execution provider, and adding it to a session. */
#include "backends/onnxruntime/runtime.h"

#include <ctype.h>
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

/* Of "CUDA" in "CUDAExecutionProvider". */
static int short_length(const char *name) {
    const char *suffix = strstr(name, "ExecutionProvider");
    return (int)(suffix != NULL ? (size_t)(suffix - name) : strlen(name));
}

lw_status ort_find_provider(const ort_runtime *runtime, const char *wanted, lw_arena *arena,
                            const char **provider) {
    char **names = NULL;
    int count = 0;
    LW_TRY(ORT_CALL(runtime, list_providers, &names, &count));
    lw_text known = {0};
    *provider = NULL;
    for (int i = 0; i < count; i++) {
        int length = short_length(names[i]);
        lw_text_format(&known, "%s%.*s", i > 0 ? ", " : "", length, names[i]);
        if (strcasecmp(wanted, names[i]) == 0 ||
            (strncasecmp(wanted, names[i], (size_t)length) == 0 && wanted[length] == '\0')) {
            *provider = lw_arena_string(arena, names[i]);
            known.failed |= *provider == NULL;
        }
    }
    lw_status status = ORT_CALL(runtime, free_providers, names, count);
    if (status == LW_OK) {
        status = lw_text_status(&known, runtime->error);
    }
    if (status == LW_OK && *provider == NULL) {
        status = LW_FAIL(runtime->error, LW_ERROR_INVALID, "%s has no provider \"%s\"; it has %s",
                         runtime->api.path, wanted, lw_text_string(&known));
    }
    lw_text_free(&known);
    return status;
}

/* The older providers each have a function that the library exports. Its second argument is the
 * device or some flags, where 0 is the default, or for OpenVINO a text. */
lw_status ort_add_provider(const ort_runtime *runtime, void *settings, const char *provider) {
    char name[128];
    int length = short_length(provider);
    snprintf(name, sizeof name, "OrtSessionOptionsAppendExecutionProvider_%.*s", length, provider);
    void *symbol = strstr(provider, "OpenVINO") == NULL ? dlsym(runtime->api.library, name) : NULL;
    if (symbol != NULL) {
        void *(*add)(void *settings, int device) = NULL;
        memcpy(&add, &symbol, sizeof add);
        return ort_check(runtime, add(settings, 0));
    }
    if (ORT_CALL(runtime, add_provider, settings, provider, NULL, NULL, 0) == LW_OK) {
        return LW_OK;
    }
    /* Some versions know only short names, most of them in capitals. */
    snprintf(name, sizeof name, "%.*s", length, provider);
    for (char *letter = name; strcmp(name, "OpenVINO") != 0 && *letter != '\0'; letter++) {
        *letter = (char)toupper((unsigned char)*letter);
    }
    void *status = runtime->api.add_provider(settings, name, NULL, NULL, 0);
    if (status != NULL) {
        runtime->api.free_status(status);
    }
    return status == NULL ? LW_OK : LW_ERROR_BACKEND;
}

/* A model is known by its hash, wherever it lies. */
#include "diff/locate.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

lw_status lw_load_model_of(const lw_recording *run, const char *path, lw_network **network,
                           lw_error *error) {
    lw_hash_text hash;
    LW_TRY(lw_network_load(path, NULL, network, error));
    lw_status status = lw_network_hash(*network, &hash, error);
    if (status != LW_OK || strcmp(hash.digits, run->summary.model_hash) != 0) {
        lw_network_free(*network);
        *network = NULL;
    }
    return status;
}

static lw_status look_beside_trace(const lw_recording *run, lw_network **network, lw_error *error) {
    const char *model = run->summary.model_path;
    const char *trace = run->trace->path;
    const char *name = strrchr(model, '/') != NULL ? strrchr(model, '/') + 1 : model;
    int folder_length = strrchr(trace, '/') != NULL ? (int)(strrchr(trace, '/') - trace) + 1 : 0;
    char *path = NULL;
    if (asprintf(&path, "%.*s%s", folder_length, trace, name) < 0) {
        return LW_NO_MEMORY(error);
    }
    lw_status status = lw_load_model_of(run, path, network, NULL);
    free(path);
    return status == LW_ERROR_MEMORY ? LW_NO_MEMORY(error) : LW_OK;
}

lw_status lw_locate_model(const lw_recording *run, lw_names paths, lw_network **network,
                          lw_error *error) {
    const char *recorded = run->summary.model_path;
    *network = NULL;
    for (size_t i = 0; *network == NULL && i < paths.count; i++) {
        LW_TRY(lw_load_model_of(run, paths.values[i], network, error));
    }
    lw_error why = {0};
    if (recorded[0] == '\0') {
        lw_error_set(&why, LW_ERROR_IO, "the network came from no file");
    } else if (*network == NULL && lw_load_model_of(run, recorded, network, &why) == LW_OK) {
        lw_error_set(&why, LW_ERROR_IO, "%s has changed since the run", recorded);
    }
    LW_TRY(*network == NULL ? look_beside_trace(run, network, error) : LW_OK);
    return *network != NULL
               ? LW_OK
               : LW_FAIL(error, LW_ERROR_IO, "replay needs the model; give it with --model: %s",
                         why.message);
}

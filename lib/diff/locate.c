/* A model is known by its hash, wherever it lies. */
#include "diff/locate.h"

#include "ops/infer.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The file of the same name as `file` in the folder of `neighbour`. The caller frees it. */
static char *namesake_beside(const char *neighbour, const char *file) {
    const char *name = strrchr(file, '/') != NULL ? strrchr(file, '/') + 1 : file;
    const char *slash = strrchr(neighbour, '/');
    char *path = NULL;
    int length = asprintf(&path, "%.*s%s", slash != NULL ? (int)(slash - neighbour) + 1 : 0,
                          neighbour, name);
    return length >= 0 ? path : NULL;
}

static bool had_other_sizes(const lw_recording *run, const lw_network *network) {
    bool differs = false;
    for (size_t i = 0; network->has_usual_sizes && i < run->values.count; i++) {
        const lw_recorded_value *value = lw_recording_value(run, i);
        const lw_tensor *input = value->role == LW_VALUE_INPUT
                                     ? lw_map_get(&network->main->tensors, value->tensor)
                                     : NULL;
        differs =
            differs || (input != NULL && !lw_shape_allows(&input->array.shape, &value->shape));
    }
    return differs;
}

static lw_status load_if_same(const lw_recording *run, const char *path, const char *weights,
                              lw_network **network, lw_error *error) {
    lw_hash_text hash;
    lw_load_options options = {.weights = weights};
    LW_TRY(lw_network_load(path, &options, network, error));
    if (had_other_sizes(run, *network)) {
        lw_network_free(*network);
        options.open_sizes = true;
        LW_TRY(lw_network_load(path, &options, network, error));
    }
    lw_status status = lw_network_hash(*network, &hash, error);
    if (status != LW_OK || strcmp(hash.digits, run->summary.model_hash) != 0) {
        lw_network_free(*network);
        *network = NULL;
    }
    return status;
}

lw_status lw_load_model_of(const lw_recording *run, const char *path, lw_network **network,
                           lw_error *error) {
    const char *weights = run->summary.weights_path;
    if (weights[0] != '\0') {
        char *moved = namesake_beside(path, weights);
        const char *places[] = {weights, moved};
        bool found = false;
        for (size_t i = 0; !found && i < LW_COUNT(places); i++) {
            found = load_if_same(run, path, places[i], network, NULL) == LW_OK && *network != NULL;
        }
        free(moved);
        if (found) {
            return LW_OK;
        }
    }
    return load_if_same(run, path, NULL, network, error);
}

static lw_status look_beside_trace(const lw_recording *run, lw_network **network, lw_error *error) {
    char *path = namesake_beside(run->trace->path, run->summary.model_path);
    lw_status status = path != NULL ? lw_load_model_of(run, path, network, NULL) : LW_ERROR_MEMORY;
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

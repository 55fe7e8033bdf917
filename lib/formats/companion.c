/* Finding the file that holds a model's weights. */
#include "formats/format.h"

#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool is_below(const char *folder, const char *path) {
    size_t length = strlen(folder);
    return strncmp(path, folder, length) == 0 && (path[length] == '/' || length == 1);
}

/* Hugging Face's cache has a model in CACHE/REPOSITORY/snapshots, as links that the client makes.
 * They lead to CACHE/REPOSITORY/blobs, and perhaps on to CACHE/blobs, which the client has marked.
 */
static bool is_in_cache_of(const char *folder, const char *target) {
    for (const char *next = folder; (next = strstr(next, "/snapshots/")) != NULL; next++) {
        const char *repository = next;
        while (repository > folder && repository[-1] != '/') {
            repository--;
        }
        char own[PATH_MAX + 32];
        char shared[PATH_MAX + 32];
        char marker[PATH_MAX + 64];
        snprintf(own, sizeof own, "%.*s/blobs", (int)(next - folder), folder);
        snprintf(shared, sizeof shared, "%.*sblobs", (int)(repository - folder), folder);
        snprintf(marker, sizeof marker, "%s/.huggingface-shared-blobs", shared);
        if (access(marker, F_OK) == 0 && (is_below(own, target) || is_below(shared, target))) {
            return true;
        }
    }
    return false;
}

static bool is_in_folder_of(const char *model, const char *target) {
    char given[PATH_MAX];
    char real[PATH_MAX];
    snprintf(given, sizeof given, "%s", model);
    return (realpath(dirname(given), real) != NULL &&
            (is_below(real, target) || is_in_cache_of(real, target))) ||
           (realpath(model, real) != NULL && is_below(dirname(real), target));
}

lw_status lw_map_companion(lw_builder *builder, const char *path, lw_bytes *bytes,
                           lw_error *error) {
    char target[PATH_MAX];
    if (lw_map_get(&builder->files, path) == NULL) {
        if (realpath(path, target) == NULL) {
            return LW_FAIL(error, LW_ERROR_IO, "%s", strerror(errno));
        }
        if (!is_in_folder_of(lw_network_file(builder->network, 0), target)) {
            return LW_FAIL(error, LW_ERROR_FORMAT,
                           "a link leads to %s, outside the model's folder; if that is meant, copy "
                           "the file to %s",
                           target, path);
        }
    }
    return lw_builder_map_file(builder, path, bytes, error);
}

static const char *path_beside(lw_arena *arena, const char *model, const char *candidate) {
    const char *slash = strrchr(model, '/');
    const char *name = slash != NULL ? slash + 1 : model;
    const char *end = name;
    if (candidate[0] == '.') {
        end = strrchr(name, '.') != NULL ? strrchr(name, '.') : name + strlen(name);
    }
    return lw_arena_format(arena, "%.*s%s", (int)(end - model), model, candidate);
}

static lw_status map_weights(lw_builder *builder, const char *path, bool is_users,
                             lw_bytes *weights, lw_error *error) {
    lw_status status =
        (is_users ? lw_builder_map_file : lw_map_companion)(builder, path, weights, error);
    const char *pointer = status == LW_OK ? lw_explain_pointer(*weights) : NULL;
    if (pointer != NULL) {
        status = LW_FAIL(error, LW_ERROR_FORMAT, "it is %s", pointer);
    }
    if (status != LW_OK) {
        lw_error_prefix(error, "%s", path);
    }
    return status;
}

lw_status lw_map_weights(lw_builder *builder, const lw_model_file *file, lw_names candidates,
                         lw_bytes *weights, const char **missing, lw_error *error) {
    lw_arena *arena = &builder->network->arena;
    *weights = (lw_bytes){0};
    *missing = NULL;
    if (file->weights != NULL) {
        return map_weights(builder, file->weights, true, weights, error);
    }
    for (size_t i = 0; i < candidates.count; i++) {
        const char *path = path_beside(arena, file->path, candidates.values[i]);
        if (path == NULL) {
            return LW_NO_MEMORY(error);
        }
        if (access(path, F_OK) == 0) {
            *missing = NULL;
            return map_weights(builder, path, false, weights, error);
        }
        if (i == 0) {
            *missing =
                lw_arena_format(arena, "%s is absent; name the weights file with --weights", path);
        }
    }
    return *missing != NULL ? LW_OK : LW_NO_MEMORY(error);
}

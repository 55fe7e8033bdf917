/* Finding the file that holds a model's weights. */
#include "formats/format.h"

#include <string.h>
#include <unistd.h>

static const char *path_beside(lw_arena *arena, const char *model, const char *candidate) {
    const char *slash = strrchr(model, '/');
    const char *name = slash != NULL ? slash + 1 : model;
    const char *end = name;
    if (candidate[0] == '.') {
        end = strrchr(name, '.') != NULL ? strrchr(name, '.') : name + strlen(name);
    }
    return lw_arena_format(arena, "%.*s%s", (int)(end - model), model, candidate);
}

static lw_status map_weights(lw_builder *builder, const char *path, lw_bytes *weights,
                             lw_error *error) {
    lw_status status = lw_builder_map_file(builder, path, weights, error);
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
        return map_weights(builder, file->weights, weights, error);
    }
    for (size_t i = 0; i < candidates.count; i++) {
        const char *path = path_beside(arena, file->path, candidates.values[i]);
        if (path == NULL) {
            return LW_NO_MEMORY(error);
        }
        if (access(path, F_OK) == 0) {
            *missing = NULL;
            return map_weights(builder, path, weights, error);
        }
        if (i == 0) {
            *missing =
                lw_arena_format(arena, "%s is absent; name the weights file with --weights", path);
        }
    }
    return *missing != NULL ? LW_OK : LW_NO_MEMORY(error);
}

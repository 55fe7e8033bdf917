/* Outputs are {"lst": [[runner, [{"outputs": {name: {"values": array}}}, ...]], ...]}. Inputs are
 * [{name: array}, ...], or one such object. An array is {"array": base64}. */
#include "trace/polygraphy.h"

#include <layerwalk/text.h>

#include <jansson.h>
#include <resolv.h>
#include <stdlib.h>
#include <string.h>

typedef struct document {
    const char *path;
    const char *runner; /* "" if none is named. */
    int64_t iteration;  /* Negative if none is. */
    json_t *root;
    json_t *iterations; /* NULL if the root is the only one. */
} document;

/* Where the file's path ends, or NULL. */
static const char *end_of_path(const char *address) {
    const char *end = NULL;
    for (const char *next = address; (next = strcasestr(next, ".json")) != NULL;) {
        next += strlen(".json");
        end = *next == '\0' || *next == '@' || *next == '#' ? next : end;
    }
    return end;
}

bool lw_is_polygraphy_address(const char *address) {
    return end_of_path(address) != NULL && !lw_is_folder(address) && !lw_is_array_file(address);
}

static lw_status refuse_runners(const document *self, const json_t *runners, lw_error *error) {
    lw_text names = {0};
    for (size_t i = 0; i < json_array_size(runners); i++) {
        const char *name = json_string_value(json_array_get(json_array_get(runners, i), 0));
        lw_text_format(&names, "%s\"%s\"", i > 0 ? ", " : "", name != NULL ? name : "");
    }
    lw_error_set(error, LW_ERROR_INVALID,
                 "%s has the outputs of %s; name one by its start, as in %s@trt", self->path,
                 names.length > 0 ? lw_text_string(&names) : "no runner", self->path);
    lw_text_free(&names);
    return LW_ERROR_INVALID;
}

static lw_status choose_runner(document *self, const json_t *runners, lw_error *error) {
    size_t matches = 0;
    for (size_t i = 0; i < json_array_size(runners); i++) {
        const json_t *pair = json_array_get(runners, i);
        const char *name = json_string_value(json_array_get(pair, 0));
        if (name != NULL && strncmp(name, self->runner, strlen(self->runner)) == 0) {
            self->iterations = json_array_get(pair, 1);
            matches++;
        }
    }
    return matches == 1 && json_is_array(self->iterations) ? LW_OK
                                                           : refuse_runners(self, runners, error);
}

void lw_parsed_json_free(lw_parsed_json *json) {
    free(json->path);
    json_decref(json->root);
    *json = (lw_parsed_json){0};
}

/* Does nothing if `json` is of that file already. */
static lw_status parse(lw_parsed_json *json, const char *path, lw_error *error) {
    if (json->path != NULL && strcmp(json->path, path) == 0) {
        return LW_OK;
    }
    lw_parsed_json_free(json);
    lw_bytes file = {0};
    json_error_t cause = {0};
    lw_status status = lw_file_map(path, &file, error);
    if (status != LW_OK) {
        lw_error_prefix(error, "%s", path);
        return status;
    }
    json->root = file.size > 0 ? json_loadb((const char *)file.data, file.size, 0, &cause) : NULL;
    lw_file_unmap(&file);
    if (json->root == NULL) {
        return LW_FAIL(error, LW_ERROR_FORMAT, "%s is truncated, or is not JSON: %s", path,
                       cause.text);
    }
    json->path = strdup(path);
    return json->path != NULL ? LW_OK : LW_NO_MEMORY(error);
}

/* The document borrows from `json`, which the caller frees, also after a failure. */
static lw_status open_document(document *self, const char *address, lw_parsed_json *json,
                               lw_arena *arena, lw_error *error) {
    const char *end = end_of_path(address);
    const char *mark = strrchr(end, '#');
    *self = (document){.path = lw_arena_substring(arena, address, (size_t)(end - address))};
    if (mark == NULL || !lw_parse_int(mark + 1, &self->iteration)) {
        self->iteration = -1;
        mark = end + strlen(end);
    }
    end += *end == '@';
    self->runner = lw_arena_substring(arena, end, (size_t)(mark - end));
    LW_TRY(self->path != NULL && self->runner != NULL ? LW_OK : LW_NO_MEMORY(error));
    LW_TRY(parse(json, self->path, error));
    self->root = json->root;
    const json_t *runners = json_object_get(self->root, "lst");
    self->iterations = json_is_array(self->root) ? self->root : NULL;
    return json_is_array(runners) ? choose_runner(self, runners, error) : LW_OK;
}

static size_t count_iterations(const document *self) {
    return self->iterations != NULL ? json_array_size(self->iterations) : 1;
}

lw_status lw_polygraphy_samples(const char *address, lw_arena *arena, lw_list *samples,
                                lw_error *error) {
    document self;
    lw_parsed_json json = {0};
    lw_status status = open_document(&self, address, &json, arena, error);
    bool is_one = self.iteration >= 0 || count_iterations(&self) <= 1;
    for (size_t i = 0; status == LW_OK && i < (is_one ? 1 : count_iterations(&self)); i++) {
        const char *sample = is_one ? address : lw_arena_format(arena, "%s#%zu", address, i);
        status = sample != NULL ? lw_list_push(samples, &sample, sizeof sample, error)
                                : LW_NO_MEMORY(error);
    }
    lw_parsed_json_free(&json);
    return status;
}

static lw_status add_array(lw_bundle *bundle, const char *name, const json_t *value,
                           lw_error *error) {
    value = json_object_get(value, "values") != NULL ? json_object_get(value, "values") : value;
    const json_t *text = json_object_get(value, "array");
    if (json_object_get(value, "tensor") != NULL) {
        return LW_FAIL(error, LW_ERROR_UNSUPPORTED,
                       "\"%s\" is a pickled PyTorch tensor, which is never read; save numpy arrays",
                       name);
    }
    if (!json_is_string(text)) {
        return LW_FAIL(error, LW_ERROR_FORMAT, "\"%s\" is not an array as Polygraphy saves it",
                       name);
    }
    size_t room = json_string_length(text) / 4 * 3 + 1;
    uint8_t *bytes = lw_arena_reserve(&bundle->arena, room);
    lw_bundle_entry entry = {.name = lw_arena_string(&bundle->arena, name)};
    LW_TRY(bytes != NULL && entry.name != NULL ? LW_OK : LW_NO_MEMORY(error));
    int size = room <= INT32_MAX ? b64_pton(json_string_value(text), bytes, room) : -1;
    if (size <= 0) {
        return LW_FAIL(error, LW_ERROR_FORMAT, "array \"%s\" is damaged, or larger than 2 GB",
                       name);
    }
    entry.stem = entry.name;
    entry.npy = (lw_bytes){bytes, (size_t)size};
    return lw_list_push(&bundle->entries, &entry, sizeof entry, error);
}

static lw_status add_arrays(lw_bundle *bundle, const document *self, lw_error *error) {
    size_t count = count_iterations(self);
    size_t index = self->iteration > 0 ? (size_t)self->iteration : 0;
    if (index >= count || (self->iteration < 0 && count > 1)) {
        return LW_FAIL(error, LW_ERROR_INVALID, "it has %zu iterations, and one is needed here",
                       count);
    }
    json_t *arrays =
        self->iterations != NULL ? json_array_get(self->iterations, index) : self->root;
    arrays = json_object_get(arrays, "runner_name") != NULL ? json_object_get(arrays, "outputs")
                                                            : arrays;
    for (void *at = json_object_iter(arrays); at != NULL; at = json_object_iter_next(arrays, at)) {
        LW_TRY(add_array(bundle, json_object_iter_key(at), json_object_iter_value(at), error));
    }
    return LW_OK;
}

lw_status lw_polygraphy_list(lw_bundle *bundle, lw_error *error) {
    document self;
    LW_TRY(open_document(&self, bundle->path, &bundle->json, &bundle->arena, error));
    lw_status status = add_arrays(bundle, &self, error);
    if (status != LW_OK) {
        lw_error_prefix(error, "%s", bundle->path);
    }
    return status;
}

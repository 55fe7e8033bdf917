/* A file's name cannot hold every tensor's, so people replace the awkward characters. */
#include "jobs/import/names.h"

#include "trace/npy.h"

#include <stdlib.h>
#include <string.h>

/* With "_" for each character that is not safe in a file name, and none at the start. */
static char *file_spelling(lw_arena *arena, const char *name) {
    static const char unsafe[] = "/\\:*?\"<>| _";
    char *spelling = lw_arena_string(arena, name + strspn(name, unsafe));
    for (char *next = spelling; next != NULL && (next = strpbrk(next, unsafe)) != NULL; next++) {
        *next = '_';
    }
    return spelling;
}

/* A spelling that two tensors share leads to `self`, which is no tensor. */
static lw_status add_spelling(lw_array_names *self, const char *name, const lw_tensor *tensor,
                              lw_error *error) {
    const char *spelling = name != NULL ? file_spelling(&self->arena, name) : NULL;
    if (spelling == NULL) {
        return LW_NO_MEMORY(error);
    }
    const void *known = lw_map_get(&self->spellings, spelling);
    return lw_map_put(&self->spellings, spelling,
                      known == NULL || known == tensor ? (void *)tensor : self, error);
}

/* As ONNX's test data names its files. */
static lw_status add_port(lw_array_names *self, const char *port, size_t position,
                          const lw_tensor *tensor, lw_error *error) {
    LW_TRY(
        add_spelling(self, lw_arena_format(&self->arena, "%s_%zu", port, position), tensor, error));
    return add_spelling(self, lw_arena_format(&self->arena, "%s_%s", port, tensor->key), tensor,
                        error);
}

static lw_status list_spellings(lw_array_names *self, lw_text *printable, lw_error *error) {
    const lw_network *network = self->network;
    for (size_t id = 0; id < network->tensors.count; id++) {
        const lw_tensor *tensor = lw_network_tensor(network, id);
        lw_text_clear(printable);
        lw_npz_key(printable, tensor->key);
        LW_TRY(add_spelling(self, lw_text_string(printable), tensor, error));
    }
    for (size_t i = 0; i < lw_graph_input_count(network->main); i++) {
        LW_TRY(add_port(self, "input", i, lw_graph_input(network->main, i), error));
    }
    for (size_t i = 0; i < lw_graph_output_count(network->main); i++) {
        LW_TRY(add_port(self, "output", i, lw_graph_output(network->main, i), error));
    }
    return lw_text_status(printable, error);
}

static lw_status find_plain(lw_array_names *self, const char *name, const lw_tensor **tensor,
                            lw_error *error) {
    *tensor = lw_network_find_tensor(self->network, name);
    if (*tensor != NULL) {
        return LW_OK;
    }
    if (self->spellings.count == 0) {
        lw_text printable = {0};
        lw_status status = list_spellings(self, &printable, error);
        lw_text_free(&printable);
        LW_TRY(status);
    }
    const char *spelling = file_spelling(&self->arena, name);
    if (spelling == NULL) {
        return LW_NO_MEMORY(error);
    }
    const void *found = lw_map_get(&self->spellings, spelling);
    *tensor = found != self ? found : NULL;
    return LW_OK;
}

lw_status lw_array_names_find(lw_array_names *names, const char *name, const lw_tensor **tensor,
                              lw_ints *iteration, lw_error *error) {
    *iteration = (lw_ints){0};
    LW_TRY(find_plain(names, name, tensor, error));
    const char *at = strrchr(name, '@');
    if (*tensor != NULL || at == NULL || at[1] == '\0' ||
        at[1 + strspn(at + 1, "0123456789.")] != '\0') {
        return LW_OK;
    }
    const char *stem = lw_arena_substring(&names->arena, name, (size_t)(at - name));
    int64_t *indices = lw_arena_alloc(&names->arena, strlen(at), sizeof *indices);
    if (stem == NULL || indices == NULL) {
        return LW_NO_MEMORY(error);
    }
    for (char *next = (char *)at; *next != '\0';) {
        indices[iteration->count++] = strtoll(next + 1, &next, 10);
    }
    iteration->values = indices;
    return find_plain(names, stem, tensor, error);
}

void lw_array_names_free(lw_array_names *names) {
    lw_map_free(&names->spellings);
    lw_arena_free(&names->arena);
}

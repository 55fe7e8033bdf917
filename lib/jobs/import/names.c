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

static bool is_digit(char character) {
    return character >= '0' && character <= '9';
}

/* Whatever is not ASCII counts as a letter. */
static bool is_letter(char character) {
    return (character >= 'a' && character <= 'z') || (character >= 'A' && character <= 'Z') ||
           (unsigned char)character > 127;
}

/* The name's runs of letters and digits, with one "_" between them. */
static char *words_of(lw_arena *arena, const char *name) {
    char *words = lw_arena_alloc(arena, strlen(name) + 1, 1);
    size_t length = 0;
    bool follows_gap = false;
    for (const char *next = name; words != NULL && *next != '\0'; next++) {
        bool is_gap = !is_letter(*next) && !is_digit(*next);
        if (!is_gap && follows_gap && length > 0) {
            words[length++] = '_';
        }
        if (!is_gap) {
            words[length++] = *next;
        }
        follows_gap = is_gap;
    }
    return words;
}

/* A spelling that two tensors share leads to `self`, which is no tensor. */
static lw_status add_to(lw_array_names *self, lw_map *map, const char *spelling,
                        const lw_tensor *tensor, lw_error *error) {
    if (spelling == NULL) {
        return LW_NO_MEMORY(error);
    }
    const void *known = lw_map_get(map, spelling);
    return lw_map_put(map, spelling, known == NULL || known == tensor ? (void *)tensor : self,
                      error);
}

static lw_status add_spelling(lw_array_names *self, const char *name, const lw_tensor *tensor,
                              lw_error *error) {
    if (name == NULL) {
        return LW_NO_MEMORY(error);
    }
    LW_TRY(add_to(self, &self->spellings, file_spelling(&self->arena, name), tensor, error));
    return add_to(self, &self->words, words_of(&self->arena, name), tensor, error);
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
    const char *words = words_of(&self->arena, name);
    if (spelling == NULL || words == NULL) {
        return LW_NO_MEMORY(error);
    }
    const void *found = lw_map_get(&self->spellings, spelling);
    found = found != NULL ? found : lw_map_get(&self->words, words);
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

/* What the words lead to, as they are or else without a running number. */
static const void *find_words(const lw_array_names *self, const char *words) {
    const void *found = lw_map_get(&self->words, words);
    const char *rest = words + strspn(words, "0123456789");
    return found == NULL && *rest == '_' ? lw_map_get(&self->words, rest + 1) : found;
}

/* RKNN's runtime writes NUMBER_OPERATOR_NAME_shape_SIZES_TYPE. NULL for other words. */
static const void *find_between(const lw_array_names *self, char *words) {
    size_t digits = strspn(words, "0123456789");
    char *start = digits > 0 && words[digits] == '_' ? strchr(words + digits + 1, '_') : NULL;
    char *end = NULL;
    for (char *next = start; next != NULL && (next = strstr(next + 1, "_shape_")) != NULL;) {
        end = next;
    }
    if (end == NULL) {
        return NULL;
    }
    *end = '\0';
    const void *found = lw_map_get(&self->words, start + 1);
    *end = '_';
    return found;
}

/* Drops words from the end until the rest is known. */
static lw_status find_start(lw_array_names *self, const char *name, const void **found,
                            const char **suffix, lw_error *error) {
    char *words = words_of(&self->arena, name);
    char *letters = lw_arena_alloc(&self->arena, strlen(name) + 2, 1);
    if (words == NULL || letters == NULL) {
        return LW_NO_MEMORY(error);
    }
    const char *end = words + strlen(words);
    *found = find_words(self, words);
    *found = *found != NULL ? *found : find_between(self, words);
    while (*found == NULL && strrchr(words, '_') != NULL) {
        *strrchr(words, '_') = '\0';
        *found = find_words(self, words);
        letters[0] = '_';
    }
    size_t length = strlen(letters);
    for (const char *next = words + strlen(words); next < end; next++) {
        if (is_letter(*next)) {
            letters[length++] = *next;
        }
    }
    *suffix = letters;
    return LW_OK;
}

lw_status lw_array_names_find_part(lw_array_names *names, const char *name,
                                   const lw_tensor **tensor, const char **suffix, lw_error *error) {
    *suffix = "";
    LW_TRY(find_plain(names, name, tensor, error));
    const void *found = *tensor;
    for (const char *rest = name; found == NULL && rest != NULL; rest = strchr(rest + 1, '/')) {
        if (*rest == '\0') {
            break;
        }
        LW_TRY(find_start(names, rest, &found, suffix, error));
    }
    *tensor = found != names ? found : NULL;
    return LW_OK;
}

void lw_array_names_free(lw_array_names *names) {
    lw_map_free(&names->words);
    lw_map_free(&names->spellings);
    lw_arena_free(&names->arena);
}

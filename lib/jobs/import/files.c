/* Finding the samples and the files of a dump, and loading them. */
#include "jobs/import/saved.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static bool find_form(const char *path, lw_saved_form *form) {
    if (lw_is_array_file(path)) {
        *form = LW_SAVED_TYPED;
    } else if (lw_is_raw_file(path)) {
        *form = LW_SAVED_RAW;
    } else if (lw_has_extension(path, ".txt") || lw_has_extension(path, ".tensor")) {
        *form = LW_SAVED_TEXT;
    } else {
        return false;
    }
    return true;
}

/* Appends the path of each file that may hold an array. A link to a folder could lead in a circle,
 * and is not followed. */
static lw_status list_files(const char *folder, lw_arena *arena, lw_list *files, lw_error *error) {
    lw_list entries = {0};
    lw_status status = lw_list_folder(folder, arena, &entries, error);
    for (size_t i = 0; status == LW_OK && i < entries.count; i++) {
        const char *path = ((const char **)entries.items)[i];
        struct stat about;
        lw_saved_form form = LW_SAVED_TYPED;
        if (lstat(path, &about) == 0 && S_ISDIR(about.st_mode)) {
            status = list_files(path, arena, files, error);
        } else if (find_form(path, &form)) {
            status = lw_list_push(files, &path, sizeof path, error);
        }
    }
    lw_list_free(&entries);
    return status;
}

/* The file's path within the folder, without its extension; NULL if there is no memory. */
static const char *stem_within(const char *folder, const char *path, lw_arena *arena) {
    const char *start = path + strlen(folder);
    start += strspn(start, "/");
    return lw_arena_substring(arena, start, (size_t)(strrchr(start, '.') - start));
}

/* Some tools take each "/" in a tensor's name for a folder. So a folder is one sample, whatever
 * folders it holds, if the path of a file from there spells a tensor's name. */
static lw_status is_one_sample(const char *folder, lw_array_names *names, bool *is_one,
                               lw_error *error) {
    lw_arena arena = {0};
    lw_list files = {0};
    lw_status status = list_files(folder, &arena, &files, error);
    for (size_t i = 0; status == LW_OK && !*is_one && i < files.count; i++) {
        const char *path = ((const char **)files.items)[i];
        const char *stem = stem_within(folder, path, &arena);
        const lw_tensor *tensor = NULL;
        lw_ints iteration;
        status = stem != NULL ? lw_array_names_find(names, stem, &tensor, &iteration, error)
                              : LW_NO_MEMORY(error);
        /* The sample "input/" with a file "0" would spell the model's first input. */
        *is_one = tensor != NULL && (strchr(stem, '/') == NULL || strchr(tensor->key, '/') != NULL);
    }
    lw_list_free(&files);
    lw_arena_free(&arena);
    return status;
}

lw_status lw_list_dump_samples(const char *path, lw_array_names *names, lw_arena *arena,
                               lw_list *samples, lw_error *error) {
    bool is_one = false;
    LW_TRY(lw_is_folder(path) ? is_one_sample(path, names, &is_one, error) : LW_OK);
    return is_one ? lw_list_push(samples, &path, sizeof path, error)
                  : lw_list_samples(path, arena, samples, error);
}

lw_status lw_list_array_files(const char *folder, lw_arena *arena, lw_list *files,
                              lw_error *error) {
    lw_list all = {0};
    lw_status status = lw_list_folder(folder, arena, &all, error);
    for (size_t i = 0; status == LW_OK && i < all.count; i++) {
        const char *path = ((const char **)all.items)[i];
        bool is_array = lw_is_array_file(path) || lw_is_raw_file(path);
        status = is_array ? lw_list_push(files, &path, sizeof path, error) : LW_OK;
    }
    lw_list_free(&all);
    return status;
}

/* A .pb file may hold a name of its own. */
static lw_status read_inner_name(lw_saved_set *set, lw_bundle_entry *entry) {
    lw_bundle bundle;
    lw_status status = lw_bundle_open(&bundle, entry->path, set->error);
    const lw_bundle_entry *only = bundle.entries.items;
    if (status == LW_OK && bundle.entries.count == 1 && only->name != only->stem) {
        entry->name = lw_arena_string(&set->arena, only->name);
    }
    lw_bundle_close(&bundle);
    return status;
}

static lw_status add_file(lw_saved_set *set, const char *folder, const char *path) {
    const char *stem = stem_within(folder, path, &set->arena);
    lw_saved saved = {.entry = {.name = stem, .stem = stem, .path = path}};
    find_form(path, &saved.form);
    LW_TRY(lw_has_extension(path, ".pb") ? read_inner_name(set, &saved.entry) : LW_OK);
    if (stem == NULL || saved.entry.name == NULL) {
        return LW_NO_MEMORY(set->error);
    }
    return lw_list_push(&set->arrays, &saved, sizeof saved, set->error);
}

static lw_status add_folder(lw_saved_set *set, const char *folder) {
    lw_list files = {0};
    lw_status status = list_files(folder, &set->arena, &files, set->error);
    for (size_t i = 0; status == LW_OK && i < files.count; i++) {
        status = add_file(set, folder, ((const char **)files.items)[i]);
    }
    lw_list_free(&files);
    return status;
}

static lw_status add_arrays(lw_saved_set *set, const char *path, lw_bundle *bundle) {
    if (lw_is_folder(path)) {
        return add_folder(set, path);
    }
    if (lw_is_raw_file(path)) {
        const char *slash = strrchr(path, '/');
        const char *folder =
            lw_arena_substring(&set->arena, path, slash != NULL ? (size_t)(slash - path) : 0);
        return folder != NULL ? add_file(set, folder, path) : LW_NO_MEMORY(set->error);
    }
    LW_TRY(lw_bundle_reopen(bundle, path, set->error));
    for (size_t i = 0; i < bundle->entries.count; i++) {
        lw_saved saved = {((const lw_bundle_entry *)bundle->entries.items)[i], .bundle = bundle};
        LW_TRY(lw_list_push(&set->arrays, &saved, sizeof saved, set->error));
    }
    return LW_OK;
}

/* A model's only input needs no name. */
static lw_status add_inputs(lw_saved_set *set, const char *path) {
    size_t first = set->arrays.count;
    LW_TRY(add_arrays(set, path, &set->bundles[1]));
    if (set->arrays.count == first + 1 && lw_graph_input_count(set->network->main) == 1) {
        lw_saved_at(set, first)->entry.name = lw_graph_input(set->network->main, 0)->key;
    }
    return LW_OK;
}

lw_status lw_saved_set_open(lw_saved_set *set, const char *path, const char *inputs) {
    set->path = path;
    set->shapes = lw_arena_alloc(&set->arena, set->network->tensors.count + 1, sizeof(lw_shape));
    if (set->shapes == NULL) {
        return LW_NO_MEMORY(set->error);
    }
    for (size_t id = 0; id < set->network->tensors.count; id++) {
        set->shapes[id] = lw_network_tensor(set->network, id)->array.shape;
    }
    LW_TRY(add_arrays(set, path, &set->bundles[0]));
    return inputs != NULL ? add_inputs(set, inputs) : LW_OK;
}

void lw_saved_set_close(lw_saved_set *set) {
    for (size_t i = 0; i < set->arrays.count; i++) {
        lw_saved_unload(lw_saved_at(set, i));
    }
    lw_list_free(&set->arrays);
    lw_arena_free(&set->arena);
}

static lw_status parse_numbers(char *text, lw_list *numbers, lw_error *error) {
    static const char gaps[] = " \t\r\n,;[]";
    char *rest = NULL;
    for (char *word = strtok_r(text, gaps, &rest); word != NULL;
         word = strtok_r(NULL, gaps, &rest)) {
        double number = 0;
        if (!lw_parse_double(word, &number)) {
            return LW_FAIL(error, LW_ERROR_FORMAT, "\"%.40s\" is not a number", word);
        }
        LW_TRY(lw_list_push(numbers, &number, sizeof number, error));
    }
    return numbers->count > 0 ? LW_OK : LW_FAIL(error, LW_ERROR_FORMAT, "it holds no number");
}

static lw_status decode_text(lw_bytes file, lw_array *array, lw_error *error) {
    file = lw_without_byte_order_mark(file);
    if (file.size == 0 || memchr(file.data, '\0', file.size) != NULL) {
        return LW_FAIL(error, LW_ERROR_FORMAT, "it is empty, or not text in ASCII or UTF-8");
    }
    char *text = strndup((const char *)file.data, file.size);
    lw_list numbers = {0};
    lw_status status = text != NULL ? parse_numbers(text, &numbers, error) : LW_NO_MEMORY(error);
    if (status == LW_OK) {
        lw_array parsed = {LW_FLOAT64, LW_SHAPE((int64_t)numbers.count), numbers.items};
        status = lw_array_convert(&parsed, LW_FLOAT64, array, error);
    }
    lw_list_free(&numbers);
    free(text);
    return status;
}

lw_status lw_saved_load(const lw_saved_set *set, lw_saved *saved) {
    if (saved->stored.data != NULL || saved->bytes.size > 0) {
        return LW_OK;
    }
    if (saved->form == LW_SAVED_TYPED) {
        return lw_bundle_read(saved->bundle, &saved->entry, &saved->stored, set->error);
    }
    lw_status status = lw_file_map(saved->entry.path, &saved->bytes, set->error);
    if (status == LW_OK && saved->form == LW_SAVED_TEXT) {
        status = decode_text(saved->bytes, &saved->stored, set->error);
        lw_file_unmap(&saved->bytes);
    }
    if (status != LW_OK) {
        lw_error_prefix(set->error, "%s", saved->entry.path);
    }
    return status;
}

void lw_saved_unload(lw_saved *saved) {
    lw_array_free(&saved->stored);
    lw_file_unmap(&saved->bytes);
}

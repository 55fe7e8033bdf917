/* Giving saved arrays their tensors: by the map, by their names, or by part of their names. */
#include "jobs/import/saved.h"

#include <stdlib.h>
#include <string.h>

static void leave(lw_saved *saved, lw_placing reason) {
    saved->tensor = NULL;
    saved->placing = reason;
}

/* A row names a file by its path within the sample, with or without its extension. */
static lw_status list_files(const lw_saved_set *set, lw_map *files) {
    for (size_t i = 0; i < set->arrays.count; i++) {
        lw_saved *saved = lw_saved_at(set, i);
        const lw_bundle_entry *entry = &saved->entry;
        LW_TRY(lw_map_put(files, entry->stem, saved, set->error));
        if (entry->path != NULL && strrchr(entry->path, '.') != NULL) {
            const char *end = strrchr(entry->path, '.');
            size_t length = strlen(entry->stem);
            const char *file = (size_t)(end - entry->path) >= length ? end - length : entry->path;
            LW_TRY(lw_map_put(files, file, saved, set->error));
        }
    }
    return LW_OK;
}

static lw_status apply_rows(const lw_saved_set *set, const lw_map *files, const lw_list *rows) {
    for (size_t i = 0; i < rows->count; i++) {
        const lw_map_row *row = (const lw_map_row *)rows->items + i;
        lw_saved *saved = lw_map_get(files, row->file);
        if (saved == NULL) {
            return LW_FAIL(set->error, LW_ERROR_INVALID, "the map lists \"%s\", which is not in %s",
                           row->file, set->path);
        }
        if (saved->stated.file != NULL) {
            return LW_FAIL(set->error, LW_ERROR_INVALID, "the map lists \"%s\" twice", row->file);
        }
        saved->stated = *row;
    }
    return LW_OK;
}

static lw_status apply_map(const lw_saved_set *set, const lw_list *rows) {
    lw_map files = {0};
    lw_status status = rows->count > 0 ? list_files(set, &files) : LW_OK;
    status = status == LW_OK ? apply_rows(set, &files, rows) : status;
    lw_map_free(&files);
    return status;
}

static lw_status find_tensor(lw_saved *saved, lw_array_names *names, lw_error *error) {
    saved->suffix = "";
    saved->tensor = saved->stated.tensor;
    saved->placing = LW_PLACED_BY_MAP;
    if (saved->tensor == NULL) {
        saved->placing = LW_PLACED_BY_NAME;
        LW_TRY(lw_array_names_find(names, saved->entry.name, &saved->tensor, &saved->iteration,
                                   error));
    }
    if (saved->tensor == NULL) {
        saved->placing = LW_PLACED_BY_PART_OF_NAME;
        saved->iteration = (lw_ints){0};
        LW_TRY(lw_array_names_find_part(names, saved->entry.name, &saved->tensor, &saved->suffix,
                                        error));
    }
    if (saved->tensor == NULL) {
        saved->placing = LW_LEFT_UNNAMED;
    }
    return LW_OK;
}

static bool is_result(const lw_saved *saved) {
    return saved->tensor != NULL && saved->tensor->producer != NULL;
}

static int compare_strings(const void *left, const void *right) {
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

/* A tool gives all its files one suffix. A file with another, such as "conv_weights" among plain
 * names, holds something other than the tensor. */
static lw_status leave_odd_suffixes(lw_saved_set *set) {
    const char **suffixes = lw_arena_alloc(&set->arena, set->arrays.count + 1, sizeof *suffixes);
    if (suffixes == NULL) {
        return LW_NO_MEMORY(set->error);
    }
    size_t count = 0;
    for (size_t i = 0; i < set->arrays.count; i++) {
        if (is_result(lw_saved_at(set, i))) {
            suffixes[count++] = lw_saved_at(set, i)->suffix;
        }
    }
    qsort(suffixes, count, sizeof *suffixes, compare_strings);
    const char *usual = "";
    for (size_t i = 0, run = 0, longest = 0; i < count; i++) {
        run = i > 0 && strcmp(suffixes[i], suffixes[i - 1]) == 0 ? run + 1 : 1;
        if (run > longest) {
            longest = run;
            usual = suffixes[i];
        }
    }
    for (size_t i = 0; i < set->arrays.count; i++) {
        lw_saved *saved = lw_saved_at(set, i);
        if (saved->suffix[0] != '\0' && strcmp(saved->suffix, usual) != 0) {
            leave(saved, LW_LEFT_UNNAMED);
        }
    }
    return LW_OK;
}

/* The lower the better. A file that states its type goes before one that does not, even from a
 * folder of its own, as RKNN's npy/ beside its text. */
static int claim_of(const lw_saved *saved) {
    bool has_whole_name = saved->placing == LW_PLACED_BY_PART_OF_NAME && saved->suffix[0] == '\0';
    lw_placing placing = has_whole_name ? LW_PLACED_BY_NAME : saved->placing;
    return 4 * (int)placing + 2 * (saved->form != LW_SAVED_TYPED) + has_whole_name + 1;
}

/* Arrays with equal claims all stay, and are an error. */
static lw_status leave_lesser_claims(lw_saved_set *set) {
    int *best = lw_arena_alloc(&set->arena, set->network->tensors.count + 1, sizeof *best);
    if (best == NULL) {
        return LW_NO_MEMORY(set->error);
    }
    for (size_t i = 0; i < set->arrays.count; i++) {
        const lw_saved *saved = lw_saved_at(set, i);
        int *known = saved->tensor != NULL ? &best[saved->tensor->id] : NULL;
        if (known != NULL && (*known == 0 || claim_of(saved) < *known)) {
            *known = claim_of(saved);
        }
    }
    for (size_t i = 0; i < set->arrays.count; i++) {
        lw_saved *saved = lw_saved_at(set, i);
        if (saved->tensor != NULL && claim_of(saved) > best[saved->tensor->id]) {
            leave(saved, LW_LEFT_SECOND);
        }
    }
    return LW_OK;
}

/* Tools leave logs and lists among their arrays. */
static lw_status leave_prose(const lw_saved_set *set) {
    for (size_t i = 0; i < set->arrays.count; i++) {
        lw_saved *saved = lw_saved_at(set, i);
        if (saved->form != LW_SAVED_TEXT || saved->tensor != NULL) {
            continue;
        }
        lw_status status = lw_saved_load(set, saved);
        lw_saved_unload(saved);
        if (status == LW_ERROR_FORMAT) {
            leave(saved, LW_LEFT_NOT_NUMBERS);
        } else {
            LW_TRY(status);
        }
    }
    return LW_OK;
}

lw_status lw_place_by_names(lw_saved_set *set, lw_array_names *names, const lw_list *rows) {
    LW_TRY(apply_map(set, rows));
    for (size_t i = 0; i < set->arrays.count; i++) {
        LW_TRY(find_tensor(lw_saved_at(set, i), names, set->error));
    }
    LW_TRY(leave_odd_suffixes(set));
    LW_TRY(leave_lesser_claims(set));
    return leave_prose(set);
}

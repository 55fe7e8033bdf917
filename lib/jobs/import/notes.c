/* What an import says of the arrays that it placed and left. */
#include "jobs/import/saved.h"

static const char *const phrases[LW_PLACING_COUNT] = {
    [LW_PLACED_BY_MAP] = "by the map",
    [LW_PLACED_BY_NAME] = "by name",
    [LW_PLACED_BY_PART_OF_NAME] = "by part of the name",
    [LW_PLACED_BY_VALUES] = "by values",
    [LW_LEFT_UNNAMED] = "named after no tensor of the model",
    [LW_LEFT_SECOND] = "left for a better match of the same tensor",
    [LW_LEFT_NOT_NUMBERS] = "left as text that is not numbers",
};

lw_status lw_import_note(lw_import_notes *notes, lw_error *error, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *sentence = lw_arena_format_list(&notes->arena, format, arguments);
    va_end(arguments);
    return sentence != NULL ? lw_list_push(&notes->sentences, &sentence, sizeof sentence, error)
                            : LW_NO_MEMORY(error);
}

/* `example` is the first of them. */
static size_t count_of(const lw_saved_set *set, lw_placing placing, const lw_saved **example) {
    size_t count = 0;
    for (size_t i = set->arrays.count; i-- > 0;) {
        if (lw_saved_at(set, i)->placing == placing) {
            *example = lw_saved_at(set, i);
            count++;
        }
    }
    return count;
}

static bool has_bare_elements(const lw_saved_set *set) {
    for (size_t i = 0; i < set->arrays.count; i++) {
        if (lw_saved_at(set, i)->tensor != NULL && lw_saved_at(set, i)->form != LW_SAVED_TYPED) {
            return true;
        }
    }
    return false;
}

lw_status lw_note_placed(lw_import_notes *notes, const lw_saved_set *set) {
    lw_text ways = {0};
    bool is_notable = has_bare_elements(set);
    for (lw_placing way = 0; way < LW_LEFT_UNNAMED; way++) {
        const lw_saved *example = NULL;
        size_t count = count_of(set, way, &example);
        if (example == NULL) {
            continue;
        }
        lw_text_format(&ways, "%s%zu %s", ways.length > 0 ? "; " : "", count, phrases[way]);
        if (way != LW_PLACED_BY_NAME) {
            is_notable = true;
            lw_text_format(&ways, ", such as \"%s\" at tensor \"%s\"", example->entry.stem,
                           example->tensor->key);
        }
    }
    lw_status status = lw_text_status(&ways, set->error);
    if (status == LW_OK && is_notable) {
        status = lw_import_note(notes, set->error, "arrays placed from %s: %s", set->path,
                                lw_text_string(&ways));
    }
    lw_text_free(&ways);
    return status;
}

lw_status lw_note_left(lw_import_notes *notes, const lw_saved_set *set, size_t *count) {
    for (lw_placing reason = LW_LEFT_UNNAMED; reason < LW_PLACING_COUNT; reason++) {
        const lw_saved *example = NULL;
        size_t left = count_of(set, reason, &example);
        if (example == NULL) {
            continue;
        }
        bool is_prose = reason == LW_LEFT_NOT_NUMBERS;
        *count += is_prose ? 0 : left;
        LW_TRY(lw_import_note(notes, set->error, "%zu %s%s in %s %s, such as \"%s\"", left,
                              is_prose ? "file" : "array", left == 1 ? "" : "s", set->path,
                              phrases[reason], example->entry.name));
    }
    return LW_OK;
}

static bool has_images(const lw_saved_set *set) {
    for (size_t i = 0; i < set->arrays.count; i++) {
        const lw_saved *saved = lw_saved_at(set, i);
        if (saved->tensor != NULL && saved->stated.layout == NULL &&
            set->shapes[saved->tensor->id].rank == 4) {
            return true;
        }
    }
    return false;
}

lw_status lw_note_conventions(lw_import_notes *notes, const lw_saved_set *set,
                              const lw_memory_layout *rival) {
    const lw_conventions *found = &set->conventions;
    if (has_images(set) && (found->layout != set->model_layout || has_bare_elements(set))) {
        bool differs = found->input_layout != found->layout;
        LW_TRY(lw_import_note(notes, set->error, "the layout is %s%s%s", found->layout->name,
                              differs ? ", and that of the inputs " : "",
                              differs ? found->input_layout->name : ""));
    }
    if (rival != NULL) {
        LW_TRY(lw_import_note(notes, set->error,
                              "one more tensor would agree in layout %s, which does not tell a "
                              "layout from a fault; if it is the device's, give --layout %s",
                              rival->name, rival->name));
    }
    if (found->half == LW_BFLOAT16 && set->numerics.storage != LW_BFLOAT16) {
        LW_TRY(lw_import_note(notes, set->error, "raw floats of two bytes are bfloat16"));
    }
    return LW_OK;
}

/* The words for a run's numerics. */
#include <layerwalk/list.h>
#include <layerwalk/numerics.h>

#include <stddef.h>
#include <stdlib.h>
#include <string.h>

static const char accumulate[] = "accumulate-";

static const struct flag {
    const char *word;
    size_t offset;
} flags[] = {
    {"tf32", offsetof(lw_numerics, tf32)},
    {"flush-to-zero", offsetof(lw_numerics, flush_to_zero)},
    {"fast-convolution", offsetof(lw_numerics, fast_convolution)},
    {"skipped-roundings", offsetof(lw_numerics, skipped_roundings)},
    {"floored-means", offsetof(lw_numerics, floored_means)},
    {"int8", offsetof(lw_numerics, int8)},
};

static bool *flag_in(lw_numerics *numerics, const struct flag *flag) {
    return (bool *)((char *)numerics + flag->offset);
}

/* Returns false for an unknown word, and for a second type where there can be only one. */
static bool read_word(const char *word, lw_numerics *numerics) {
    word = strcmp(word, "ftz") == 0 ? "flush-to-zero" : word;
    for (size_t i = 0; i < LW_COUNT(flags); i++) {
        if (strcmp(word, flags[i].word) == 0) {
            *flag_in(numerics, &flags[i]) = true;
            return true;
        }
    }
    lw_dtype *type = &numerics->storage;
    if (strncmp(word, accumulate, strlen(accumulate)) == 0) {
        type = &numerics->accumulation;
        word += strlen(accumulate);
    }
    return *type == LW_DTYPE_UNKNOWN && lw_parse_precision(word, type, NULL) == LW_OK;
}

lw_status lw_parse_numerics(const char *words, lw_numerics *numerics, lw_error *error) {
    *numerics = (lw_numerics){0};
    char *copy = strdup(words);
    if (copy == NULL) {
        return LW_NO_MEMORY(error);
    }
    bool is_known = true;
    for (char *rest = copy; is_known && rest != NULL;) {
        is_known = read_word(strsep(&rest, "+"), numerics);
    }
    free(copy);
    if (is_known) {
        return LW_OK;
    }
    return LW_FAIL(error, LW_ERROR_INVALID,
                   "precision is \"%s\"; it can be f64, f32, fp16, bf16 or model, and any of tf32, "
                   "accumulate-fp16, accumulate-bf16, flush-to-zero, fast-convolution, "
                   "skipped-roundings, floored-means and int8, joined by +",
                   words);
}

void lw_text_numerics(lw_text *text, lw_numerics numerics) {
    const char *separator = "";
    if (numerics.storage != LW_DTYPE_UNKNOWN) {
        lw_text_append(text, lw_dtype_name(numerics.storage));
        separator = "+";
    }
    if (numerics.accumulation != LW_DTYPE_UNKNOWN) {
        lw_text_format(text, "%s%s%s", separator, accumulate, lw_dtype_name(numerics.accumulation));
        separator = "+";
    }
    for (size_t i = 0; i < LW_COUNT(flags); i++) {
        if (*flag_in(&numerics, &flags[i])) {
            lw_text_format(text, "%s%s", separator, flags[i].word);
            separator = "+";
        }
    }
}

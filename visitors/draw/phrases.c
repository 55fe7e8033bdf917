/* Shortening names, and spelling shapes. */
#include "phrases.h"

#include <layerwalk/wording.h>

#include <inttypes.h>
#include <string.h>

char *lw_take_text(lw_text *text, size_t most) {
    lw_make_printable(text);
    lw_shorten(text, most);
    char *copy = text->failed ? NULL : strdup(lw_text_string(text));
    lw_text_clear(text);
    return copy;
}

static bool is_in_word(char byte) {
    return (byte & 0x80) != 0 || (byte >= '0' && byte <= '9') ||
           ((byte | 0x20) >= 'a' && (byte | 0x20) <= 'z');
}

/* The start of a whole word, as in "a_word" or "aWord". `tail` is not the start of its string. */
static const char *next_word(const char *tail) {
    while (*tail != '\0' && is_in_word(tail[-1]) &&
           !(tail[-1] >= 'a' && *tail >= 'A' && *tail <= 'Z')) {
        tail++;
    }
    return tail;
}

void lw_text_tail(lw_text *text, const char *name, size_t most) {
    lw_text printable = {0};
    lw_text_printable(&printable, name);
    const char *tail = lw_text_string(&printable);
    size_t count = lw_character_count(tail);
    for (size_t surplus = count > most ? count - most + 1 : 0; surplus > 0;) {
        surplus -= ((unsigned char)*++tail & 0xc0) != 0x80;
    }
    if (count > most) {
        const char *slash = strchr(tail, '/');
        const char *whole = slash != NULL && strlen(slash) > most / 2 ? slash : next_word(tail);
        tail = strlen(whole) > most / 2 ? whole : tail;
    }
    lw_text_format(text, "%s%s", count > most ? "…" : "", tail);
    text->failed |= printable.failed;
    lw_text_free(&printable);
}

void lw_text_sizes(lw_text *text, const lw_network *network, const lw_shape *shape) {
    lw_text_append(text, shape->rank == 0 ? "scalar" : "");
    for (int i = 0; i < shape->rank; i++) {
        const char *name = lw_network_dim_name(network, shape->dims[i]);
        lw_text_append(text, i > 0 ? "×" : "");
        if (shape->dims[i] >= 0) {
            lw_text_format(text, "%" PRId64, shape->dims[i]);
        } else {
            lw_text_tail(text, name != NULL ? name : "?", LW_LONGEST_NAME / 2);
        }
    }
}

void lw_text_type(lw_text *text, const lw_network *network, const lw_tensor *tensor) {
    if (lw_tensor_dtype(tensor) != LW_DTYPE_UNKNOWN) {
        lw_text_append(text, lw_dtype_name(lw_tensor_dtype(tensor)));
        lw_text_append(text, lw_tensor_shape(tensor)->rank != LW_RANK_UNKNOWN ? " " : "");
    }
    lw_text_sizes(text, network, lw_tensor_shape(tensor));
}

/* Where the first word in which two names differ begins. */
static size_t common_start(const char *a, const char *b) {
    size_t length = 0;
    while (a[length] != '\0' && a[length] == b[length]) {
        length++;
    }
    while (length > 0 && is_in_word(a[length - 1])) {
        length--;
    }
    return length;
}

static size_t word_length(const char *word) {
    size_t length = 0;
    while (is_in_word(word[length])) {
        length++;
    }
    return length;
}

bool lw_text_range(lw_text *text, const char *first, const char *last, bool with_rest) {
    size_t start = common_start(first, last);
    size_t lengths[] = {word_length(first + start), word_length(last + start)};
    const char *rest = first + start + lengths[0];
    if (lengths[0] == 0 || lengths[1] == 0 || strcmp(rest, last + start + lengths[1]) != 0) {
        return false;
    }
    rest = with_rest ? rest : "";
    bool is_bare = start == 0 && rest[0] == '\0';
    lw_text_format(text, is_bare ? "%.*s%.*s … %.*s%s" : "%.*s{%.*s…%.*s}%s", (int)start, first,
                   (int)lengths[0], first + start, (int)lengths[1], last + start, rest);
    return true;
}

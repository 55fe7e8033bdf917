/* Names, shapes and values as a specification's text. */
#include "spelling.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

static const char spaces[] = " \t\r\n";
static const char unknown_rank[] = "unknown";

/* Bytes among `special` are escaped too, and so is the first if `escape_first`. */
static void spell_escaped(lw_text *text, const char *name, const char *special, bool escape_first) {
    lw_text escaped = {0};
    for (const char *next = name; *next != '\0'; next++) {
        bool looks_escaped = next[0] == '\\' && next[1] == 'x';
        bool would_be_trimmed = next[0] == ' ' && (next == name || next[1] == '\0');
        if (looks_escaped || would_be_trimmed || strchr(special, *next) != NULL ||
            (escape_first && next == name)) {
            lw_text_format(&escaped, "\\x%02x", (unsigned char)*next);
        } else {
            lw_text_append_bytes(&escaped, next, 1);
        }
    }
    lw_text_printable(text, lw_text_string(&escaped));
    text->failed |= escaped.failed;
    lw_text_free(&escaped);
}

void lw_spell_name(lw_text *text, const char *name) {
    spell_escaped(text, name, "", false);
}

bool lw_starts_like_size(const char *word) {
    return strspn(word, "0123456789+-?*.") > 0;
}

void lw_spell_shape(lw_text *text, const lw_network *network, const lw_shape *shape,
                    const char *open) {
    lw_text_append(text, shape->rank == LW_RANK_UNKNOWN ? unknown_rank : "");
    for (int i = 0; i < shape->rank; i++) {
        const char *name = lw_network_dim_name(network, shape->dims[i]);
        lw_text_append(text, i > 0 ? " " : "");
        if (shape->dims[i] >= 0) {
            lw_text_format(text, "%" PRId64, shape->dims[i]);
        } else if (name == NULL || name[0] == '\0') {
            lw_text_append(text, open);
        } else {
            bool misleads = lw_starts_like_size(name) || strcmp(name, unknown_rank) == 0 ||
                            strcmp(name, "all") == 0 || strcmp(name, "any") == 0;
            spell_escaped(text, name, " ,[]|", misleads);
        }
    }
}

void lw_spell_field(lw_text *text, const lw_descriptor *descriptor, const lw_field *field) {
    if (field->type == LW_FIELD_TEXT) {
        lw_spell_name(text, lw_field_get(descriptor, field).text);
        return;
    }
    lw_text shown = {0};
    lw_text_field(&shown, descriptor, field);
    for (const char *next = lw_text_string(&shown); *next != '\0'; next++) {
        lw_text_append_bytes(text, next, strchr("[],", *next) == NULL);
    }
    text->failed |= shown.failed;
    lw_text_free(&shown);
}

void lw_spell_hash(lw_text *text, const lw_tensor *tensor) {
    const lw_array *array = lw_tensor_constant(tensor);
    uint64_t fingerprint = lw_tensor_fingerprint(tensor);
    if (lw_tensor_get_role(tensor) != LW_TENSOR_CONSTANT) {
        lw_text_append(text, "none");
    } else if (array == NULL && fingerprint > LW_FINGERPRINT_STRIPPED) {
        lw_text_format(text, "%016" PRIx64, fingerprint);
    } else if (array == NULL) {
        lw_text_append(text, "missing");
    } else {
        lw_text_format(text, "%016" PRIx64, XXH3_64bits(array->data, lw_array_bytes(array)));
    }
}

void lw_spell_quantisation_hash(lw_text *text, const lw_tensor *tensor) {
    const lw_quantisation *codes = lw_tensor_quantisation(tensor);
    if (codes == NULL) {
        lw_text_append(text, "none");
        return;
    }
    uint64_t hash = XXH3_64bits(codes->scales.values, codes->scales.count * sizeof(double));
    hash = XXH3_64bits_withSeed(codes->zero_points.values,
                                codes->zero_points.count * sizeof(int64_t), hash);
    lw_text_format(text, "%016" PRIx64, hash);
}

char *lw_trim(char *spelt) {
    spelt += strspn(spelt, spaces);
    size_t length = strlen(spelt);
    while (length > 0 && strchr(spaces, spelt[length - 1]) != NULL) {
        spelt[--length] = '\0';
    }
    return spelt;
}

/* The byte that a \xNN at `next` stands for, or 0. */
static int escaped_byte(const char *next) {
    if (next[0] != '\\' || next[1] != 'x' || next[2] == '\0') {
        return 0;
    }
    char digits[] = {next[2], next[3], '\0'};
    return strspn(digits, "0123456789abcdefABCDEF") == 2 ? (int)strtol(digits, NULL, 16) : 0;
}

char *lw_read_name(char *spelt) {
    char *name = lw_trim(spelt);
    char *end = name;
    for (const char *next = name; *next != '\0'; end++) {
        int byte = escaped_byte(next);
        *end = (char)(byte != 0 ? byte : *next);
        next += byte != 0 ? 4 : 1;
    }
    *end = '\0';
    return name;
}

/* Names, shapes and the values of fields, to and from a specification's text. */
#include "spelling.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static const char spaces[] = " \t\r\n";
static const char separators[] = " \t\r\n,";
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

static bool starts_like_size(const char *word) {
    return strspn(word, "0123456789+-?*") > 0;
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
            bool misleads = starts_like_size(name) || strcmp(name, unknown_rank) == 0;
            spell_escaped(text, name, " ,[]", misleads);
        }
    }
}

static bool is_list(const lw_field *field) {
    return field->type == LW_FIELD_INTS || field->type == LW_FIELD_FLOATS ||
           field->type == LW_FIELD_CHOICES;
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

static char *trim(char *spelt) {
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
    char *name = trim(spelt);
    char *end = name;
    for (const char *next = name; *next != '\0'; end++) {
        int byte = escaped_byte(next);
        *end = (char)(byte != 0 ? byte : *next);
        next += byte != 0 ? 4 : 1;
    }
    *end = '\0';
    return name;
}

static char *without_brackets(char *spelt) {
    char *list = trim(spelt);
    size_t length = strlen(list);
    if (list[0] != '[' || list[length - 1] != ']') {
        return list;
    }
    list[length - 1] = '\0';
    return list + 1;
}

lw_status lw_read_flag(char *spelt, bool *flag, lw_error *error) {
    const char *word = trim(spelt);
    *flag = strcmp(word, "true") == 0 || strcmp(word, "1") == 0;
    if (!*flag && strcmp(word, "false") != 0 && strcmp(word, "0") != 0) {
        return LW_FAIL(error, LW_ERROR_FORMAT, "\"%s\" is neither true nor false", word);
    }
    return LW_OK;
}

lw_status lw_read_dtype(char *spelt, lw_dtype *dtype, lw_error *error) {
    const char *word = trim(spelt);
    *dtype = lw_dtype_from_name(word);
    if (strcmp(lw_dtype_name(*dtype), word) != 0) {
        return LW_FAIL(error, LW_ERROR_FORMAT, "\"%s\" is not an element type, such as float32",
                       word);
    }
    return LW_OK;
}

static lw_status read_dim(char *word, int64_t *dim, const char **name, lw_error *error) {
    *dim = strcmp(word, "*") == 0 ? LW_DIM_ANY : LW_DIM_UNKNOWN;
    if (!starts_like_size(word) && strpbrk(word, "[]") == NULL) {
        *name = lw_read_name(word);
    } else if (*dim != LW_DIM_ANY && strcmp(word, "?") != 0 &&
               (!lw_parse_int(word, dim) || *dim < 0)) {
        return LW_FAIL(error, LW_ERROR_FORMAT,
                       "\"%s\" is not a dimension; write sizes, names, ? or * with spaces between",
                       word);
    }
    return LW_OK;
}

lw_status lw_read_shape(char *spelt, lw_shape_pattern *pattern, lw_error *error) {
    lw_shape *shape = &pattern->shape;
    if (strcmp(trim(spelt), unknown_rank) == 0) {
        shape->rank = LW_RANK_UNKNOWN;
        return LW_OK;
    }
    char *rest = NULL;
    for (char *word = strtok_r(without_brackets(spelt), separators, &rest); word != NULL;
         word = strtok_r(NULL, separators, &rest)) {
        if (shape->rank == LW_MAX_RANK) {
            return LW_FAIL(error, LW_ERROR_LIMIT, "more than %d dimensions", LW_MAX_RANK);
        }
        LW_TRY(read_dim(word, &shape->dims[shape->rank], &pattern->names[shape->rank], error));
        shape->rank++;
    }
    return LW_OK;
}

static lw_status read_choice(const char *word, const lw_field *field, int64_t *choice,
                             lw_error *error) {
    for (*choice = 0; field->words[*choice] != NULL; ++*choice) {
        if (strcmp(field->words[*choice], word) == 0) {
            return LW_OK;
        }
    }
    lw_error_set(error, LW_ERROR_FORMAT, "\"%s\" is not one of", word);
    for (size_t i = 0; error != NULL && field->words[i] != NULL; i++) {
        lw_error_set(error, LW_ERROR_FORMAT, "%s%s %s", error->message, i > 0 ? "," : "",
                     field->words[i]);
    }
    return LW_ERROR_FORMAT;
}

/* A number or a choice, alone or from a list. */
static lw_status read_element(const char *word, const lw_field *field, lw_field_value *value,
                              lw_error *error) {
    if (field->words != NULL) {
        return read_choice(word, field, &value->integer, error);
    }
    bool is_real = field->type == LW_FIELD_FLOAT || field->type == LW_FIELD_FLOATS;
    if (is_real ? !lw_parse_double(word, &value->real) : !lw_parse_int(word, &value->integer)) {
        return LW_FAIL(error, LW_ERROR_FORMAT, "\"%s\" is not a %snumber", word,
                       is_real ? "" : "whole ");
    }
    return LW_OK;
}

static lw_status read_list(char *spelt, const lw_field *field, lw_list *elements,
                           lw_field_value *value, lw_error *error) {
    char *rest = NULL;
    for (char *word = strtok_r(without_brackets(spelt), separators, &rest); word != NULL;
         word = strtok_r(NULL, separators, &rest)) {
        LW_TRY(read_element(word, field, value, error));
        LW_TRY(field->type == LW_FIELD_FLOATS
                   ? lw_list_push(elements, &value->real, sizeof value->real, error)
                   : lw_list_push(elements, &value->integer, sizeof value->integer, error));
    }
    value->ints = (lw_ints){elements->items, elements->count};
    value->floats = (lw_floats){elements->items, elements->count};
    return LW_OK;
}

lw_status lw_read_field(char *spelt, lw_descriptor *descriptor, const lw_field *field,
                        lw_list *elements, lw_error *error) {
    lw_field_value value = {0};
    bool flag = false;
    lw_dtype dtype = LW_DTYPE_UNKNOWN;
    if (field->type == LW_FIELD_ATTRIBUTES) {
        return LW_FAIL(error, LW_ERROR_FORMAT, "state each as <attribute name=\"\" value=\"\"/>");
    }
    if (field->type == LW_FIELD_TEXT) {
        value.text = lw_read_name(spelt);
    } else if (strcmp(trim(spelt), "runtime") == 0) {
        ptrdiff_t index = field - lw_kind_describe(descriptor->kind)->fields;
        descriptor->runtime_fields |= UINT32_C(1) << index;
    } else if (is_list(field)) {
        LW_TRY(read_list(spelt, field, elements, &value, error));
    } else if (field->type == LW_FIELD_BOOL) {
        LW_TRY(lw_read_flag(spelt, &flag, error));
        value.integer = flag;
    } else if (field->type == LW_FIELD_DTYPE) {
        LW_TRY(lw_read_dtype(spelt, &dtype, error));
        value.integer = dtype;
    } else {
        LW_TRY(read_element(trim(spelt), field, &value, error));
    }
    lw_field_set(descriptor, field, value);
    return LW_OK;
}

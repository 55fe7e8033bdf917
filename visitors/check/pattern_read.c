/* Reading a pattern: "2 2", "[3 3]|[5 5]", "all ..7", "8n", "1e-5 +- 1%", "int8|uint8", "batch 3 *
 * *". */
#include "pattern.h"
#include "spelling.h"

#include <layerwalk/nearest.h>

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char spaces[] = " \t\r\n";
static const char separators[] = " \t\r\n,";

lw_grammar lw_field_grammar(const lw_field *field) {
    static const lw_grammar grammars[LW_FIELD_ATTRIBUTES + 1] = {
        [LW_FIELD_BOOL] = {.type = LW_VALUE_FLAG},
        [LW_FIELD_INT] = {.type = LW_VALUE_INTEGER},
        [LW_FIELD_FLOAT] = {.type = LW_VALUE_REAL},
        [LW_FIELD_INTS] = {.type = LW_VALUE_INTEGER, .is_list = true},
        [LW_FIELD_FLOATS] = {.type = LW_VALUE_REAL, .is_list = true},
        [LW_FIELD_DTYPE] = {.type = LW_VALUE_DTYPE},
        [LW_FIELD_CHOICE] = {.type = LW_VALUE_CHOICE},
        [LW_FIELD_CHOICES] = {.type = LW_VALUE_CHOICE, .is_list = true},
    };
    lw_grammar grammar = grammars[field->type];
    grammar.words = field->words;
    grammar.no_value = "runtime";
    return grammar;
}

const char *lw_grammar_word(const lw_grammar *grammar, int64_t value) {
    static const char *const flags[] = {"false", "true", NULL};
    switch (grammar->type) {
    case LW_VALUE_FLAG:
        return flags[value];
    case LW_VALUE_CHOICE:
        return grammar->words[value];
    case LW_VALUE_DTYPE:
        return value < LW_DTYPE_COUNT ? lw_dtype_name((lw_dtype)value) : NULL;
    case LW_VALUE_KIND:
        return value < LW_KIND_COUNT ? lw_kind_name((lw_kind)value) : NULL;
    case LW_VALUE_FAMILY:
        return value < LW_FAMILY_COUNT ? lw_family_name((lw_family)value) : NULL;
    default:
        return NULL;
    }
}

/* "relu" and "lstm" are not kinds, but choices that a kind's title shows. */
static lw_status refuse_title(const char *given, lw_error *error) {
    for (int kind = 0; kind < LW_KIND_COUNT; kind++) {
        const lw_kind_info *info = lw_kind_describe((lw_kind)kind);
        const char *const *words = strcmp(info->title, "{}") == 0 ? info->fields[0].words : NULL;
        for (; words != NULL && *words != NULL; words++) {
            if (strcmp(*words, given) == 0) {
                return LW_FAIL(error, LW_ERROR_FORMAT,
                               "there is no kind \"%s\"; did you mean kind=\"%s\" %s=\"%s\"?",
                               given, info->name, info->fields[0].name, given);
            }
        }
    }
    return LW_OK;
}

static lw_status read_word(const lw_grammar *grammar, lw_term *term, lw_error *error) {
    static const char *const nouns[] = {
        [LW_VALUE_FLAG] = "flag", [LW_VALUE_CHOICE] = "choice", [LW_VALUE_DTYPE] = "element type",
        [LW_VALUE_KIND] = "kind", [LW_VALUE_FAMILY] = "family",
    };
    const char *word = NULL;
    for (term->integer = 0; (word = lw_grammar_word(grammar, term->integer)) != NULL;
         term->integer++) {
        if (strcmp(word, term->spelt) == 0) {
            return LW_OK;
        }
    }
    if (grammar->type == LW_VALUE_FLAG && lw_parse_int(term->spelt, &term->integer) &&
        (term->integer == 0 || term->integer == 1)) {
        return LW_OK;
    }
    LW_TRY(grammar->type == LW_VALUE_KIND ? refuse_title(term->spelt, error) : LW_OK);
    lw_nearest_name nearest = {.given = term->spelt};
    lw_text all = {0};
    for (int64_t i = 0; (word = lw_grammar_word(grammar, i)) != NULL; i++) {
        lw_offer_name(&nearest, word);
        lw_text_format(&all, "%s%s", i > 0 ? ", " : " It is one of ", word);
    }
    lw_error_set(error, LW_ERROR_FORMAT, "there is no %s \"%s\"; did you mean \"%s\"?%s",
                 nouns[grammar->type], term->spelt, nearest.name,
                 grammar->type != LW_VALUE_KIND ? lw_text_string(&all) : "");
    lw_text_free(&all);
    return LW_ERROR_FORMAT;
}

/* The first `length` bytes of `start`. */
static bool read_number(const char *start, size_t length, bool has_unit, double *number) {
    static const struct {
        const char *name;
        double size;
    } units[] = {{"KiB", 0x1p10}, {"MiB", 0x1p20}, {"GiB", 0x1p30}, {"kB", 1e3},
                 {"KB", 1e3},     {"MB", 1e6},     {"GB", 1e9},     {"B", 1},
                 {"k", 1e3},      {"M", 1e6},      {"G", 1e9},      {"T", 1e12}};
    double size = 1;
    for (size_t i = 0; has_unit && i < LW_COUNT(units); i++) {
        size_t unit = strlen(units[i].name);
        if (length > unit && strncmp(start + length - unit, units[i].name, unit) == 0) {
            length -= unit;
            size = units[i].size;
            break;
        }
    }
    char digits[80] = {0};
    if (length >= sizeof digits || !lw_parse_double(memcpy(digits, start, length), number)) {
        return false;
    }
    *number *= size;
    return true;
}

static bool read_range(const char *word, const char *dots, bool has_unit, lw_term *term) {
    const char *high = dots + 2;
    term->low = -INFINITY;
    term->high = INFINITY;
    return (dots > word || *high != '\0') && *high != '.' &&
           (dots == word || read_number(word, (size_t)(dots - word), has_unit, &term->low)) &&
           (*high == '\0' || read_number(high, strlen(high), has_unit, &term->high)) &&
           term->low <= term->high;
}

/* Both spellings of the sign are two bytes long. */
static const char *find_tolerance(const char *word) {
    const char *sign = strstr(word, "+-");
    return sign != NULL ? sign : strstr(word, "±");
}

static bool read_tolerance(const char *word, const char *sign, bool has_unit, lw_term *term) {
    const char *after = sign + 2;
    size_t length = strlen(after);
    bool is_relative = length > 0 && after[length - 1] == '%';
    double centre = 0;
    double width = 0;
    if (!read_number(word, (size_t)(sign - word), has_unit, &centre) ||
        !read_number(after, length - is_relative, has_unit && !is_relative, &width)) {
        return false;
    }
    width *= is_relative ? fabs(centre) / 100 : 1;
    term->low = centre - width;
    term->high = centre + width;
    return term->low <= term->high;
}

/* "8n" */
static bool read_multiple(const char *word, lw_term *term) {
    char digits[20];
    size_t length = strlen(word) - 1;
    snprintf(digits, sizeof digits, "%.*s", (int)length, word);
    if (word[length] != 'n' || length >= sizeof digits || !lw_parse_int(digits, &term->integer) ||
        term->integer < 1) {
        return false;
    }
    term->form = LW_TERM_MULTIPLE;
    return true;
}

static lw_status read_numeric(lw_value_type type, lw_term *term, lw_error *error) {
    const char *word = term->spelt;
    const char *dots = strstr(word, "..");
    const char *sign = find_tolerance(word);
    bool has_unit = type == LW_VALUE_QUANTITY;
    if (dots != NULL || sign != NULL) {
        term->form = LW_TERM_RANGE;
        if (dots != NULL ? read_range(word, dots, has_unit, term)
                         : read_tolerance(word, sign, has_unit, term)) {
            return LW_OK;
        }
        return LW_FAIL(error, LW_ERROR_FORMAT,
                       "\"%s\" is not a range, such as 1..7, ..7, 0.5+-0.01 or 0.5+-2%%", word);
    }
    if (word[0] != '\0' && read_multiple(word, term)) {
        return LW_OK;
    }
    bool is_whole = type == LW_VALUE_INTEGER || type == LW_VALUE_DIMENSION;
    if (type != LW_VALUE_REAL && lw_parse_int(word, &term->integer) &&
        (type != LW_VALUE_DIMENSION || term->integer >= 0)) {
        return LW_OK;
    }
    term->form = LW_TERM_REAL;
    if (!is_whole && read_number(word, strlen(word), has_unit, &term->low)) {
        return LW_OK;
    }
    return LW_FAIL(error, LW_ERROR_FORMAT, "\"%s\" is not a %s", word,
                   type == LW_VALUE_DIMENSION
                       ? "dimension; write sizes, names, ? or * with spaces between"
                   : is_whole ? "whole number"
                              : "number");
}

static lw_status read_term(char *word, const lw_grammar *grammar, lw_term *term, lw_error *error) {
    bool is_dimension = grammar->type == LW_VALUE_DIMENSION;
    term->spelt = word;
    if (strcmp(word, "*") == 0) {
        term->form = LW_TERM_ANY;
    } else if (is_dimension && strcmp(word, "?") == 0) {
        term->form = LW_TERM_OPEN_UNNAMED;
    } else if (is_dimension && *word != '\0' && !lw_starts_like_size(word) &&
               strpbrk(word, "[]") == NULL) {
        term->form = LW_TERM_NAME;
        term->spelt = lw_read_name(word);
    } else if (lw_grammar_word(grammar, 0) != NULL) {
        return read_word(grammar, term, error);
    } else {
        return read_numeric(grammar->type, term, error);
    }
    return LW_OK;
}

/* Whether spaces between the two places are only for the eye. In a list, "1 ..7" is two terms. */
static bool joins(const char *start, const char *end, const char *next, bool is_one_term) {
    const char *last_two = end - start >= 2 ? end - 2 : "  ";
    bool at_sign = end[-1] == '|' || *next == '|' || *next == '%' ||
                   strncmp(last_two, "+-", 2) == 0 || strncmp(next, "+-", 2) == 0 ||
                   strncmp(last_two, "±", 2) == 0 || strncmp(next, "±", 2) == 0;
    bool at_dots = strncmp(last_two, "..", 2) == 0 || strncmp(next, "..", 2) == 0;
    bool at_unit = end[-1] >= '0' && end[-1] <= '9' && strchr("kKMGTB", *next) != NULL;
    return at_sign || (is_one_term && (at_dots || at_unit));
}

/* `text` is trimmed. */
static void squeeze(char *text, bool is_one_term) {
    char *end = text;
    for (const char *next = text; *next != '\0';) {
        size_t gap = strspn(next, spaces);
        if (gap == 0) {
            *end++ = *next++;
        } else if (next += gap, !joins(text, end, next, is_one_term)) {
            *end++ = ' ';
        }
    }
    *end = '\0';
}

static char *take_quantifier(char *text, lw_pattern *pattern) {
    size_t length = strlen(text);
    if (length > 4 && strchr(spaces, text[3]) != NULL &&
        (strncmp(text, "all", 3) == 0 || strncmp(text, "any", 3) == 0)) {
        pattern->quantifier = text[1] == 'l' ? LW_FOR_ALL : LW_FOR_ANY;
        return lw_trim(text + 3);
    }
    if (text[0] == '[' && text[length - 1] == ']') {
        text[length - 1] = '\0';
        return lw_trim(text + 1);
    }
    return text;
}

/* "[3 3]|[5 5]", without its outermost brackets. */
static lw_status read_lists(char *text, const lw_grammar *grammar, lw_pattern *pattern,
                            lw_error *error) {
    static const char between[] = "]|[";
    pattern->quantifier = LW_ONE_OF_LISTS;
    for (char *list = text, *end = text; end != NULL;
         list = end != NULL ? end + strlen(between) : NULL) {
        end = strstr(list, between);
        if (end != NULL) {
            *end = '\0';
        }
        size_t first = pattern->count;
        char *rest = NULL;
        bool has_choice = strchr(list, '|') != NULL;
        for (char *word = strtok_r(list, separators, &rest); word != NULL && !has_choice;
             word = strtok_r(NULL, separators, &rest)) {
            LW_TRY(read_term(word, grammar, &pattern->terms[pattern->count++], error));
        }
        if (pattern->count == first) {
            return LW_FAIL(error, LW_ERROR_FORMAT,
                           "each of several lists needs values, and no | of its own");
        }
        pattern->terms[pattern->count - 1].has_alternative = end != NULL;
    }
    return LW_OK;
}

static lw_status read_terms(char *text, const lw_grammar *grammar, lw_pattern *pattern,
                            lw_error *error) {
    if (grammar->no_value != NULL && strcmp(text, grammar->no_value) == 0) {
        pattern->quantifier = LW_NO_VALUE;
        return LW_OK;
    }
    text = grammar->is_list ? take_quantifier(text, pattern) : text;
    bool is_one_term = !grammar->is_list || pattern->quantifier != LW_IN_TURN;
    squeeze(text, is_one_term);
    if (!is_one_term && strstr(text, "]|[") != NULL) {
        return read_lists(text, grammar, pattern, error);
    }
    size_t elements = 0;
    char *rest = NULL;
    for (char *word = strtok_r(text, separators, &rest); word != NULL;
         word = strtok_r(NULL, separators, &rest), elements++) {
        while (word != NULL) {
            lw_term *term = &pattern->terms[pattern->count++];
            LW_TRY(read_term(strsep(&word, "|"), grammar, term, error));
            term->has_alternative = word != NULL;
        }
    }
    if (is_one_term && elements != 1) {
        return LW_FAIL(error, LW_ERROR_FORMAT, "it takes one value, and has %zu%s", elements,
                       elements > 1 ? "; write a|b for either" : "");
    }
    /* It would be about lists of one element alone, and a <none> would pass over all others. */
    const lw_term *first = pattern->terms;
    if (!is_one_term && elements == 1 &&
        (first->form == LW_TERM_RANGE || first->form == LW_TERM_MULTIPLE ||
         first->has_alternative) &&
        grammar->type != LW_VALUE_NUMBER) {
        return LW_FAIL(error, LW_ERROR_FORMAT,
                       "it is a list; write \"all\" or \"any\" before a lone range or choice");
    }
    return LW_OK;
}

lw_status lw_pattern_read(const char *spelt, const lw_grammar *grammar, lw_pattern **pattern,
                          lw_error *error) {
    size_t length = 0;
    size_t most_terms = 1;
    for (; spelt[length] != '\0'; length++) {
        most_terms += spelt[length] == '|' || strchr(separators, spelt[length]) != NULL;
    }
    *pattern = calloc(1, sizeof **pattern + most_terms * sizeof(lw_term) + length + 1);
    if (*pattern == NULL) {
        return LW_NO_MEMORY(error);
    }
    (*pattern)->is_list = grammar->is_list;
    char *text = memcpy((*pattern)->terms + most_terms, spelt, length + 1);
    lw_status status = read_terms(lw_trim(text), grammar, *pattern, error);
    if (status != LW_OK) {
        free(*pattern);
        *pattern = NULL;
    }
    return status;
}

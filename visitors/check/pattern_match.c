/* Holding values against a pattern, and wording both. */
#include "pattern.h"
#include "spelling.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_SHOWN = 4096, /* Elements of a list. */
};

static const char lists_advice[] = "for one of several lists, put each in brackets";

lw_values lw_values_of_ints(const int64_t *values, size_t count) {
    return (lw_values){.array = {LW_INT64, LW_SHAPE((int64_t)count), (void *)values}};
}

lw_values lw_values_of_reals(const double *values, size_t count) {
    return (lw_values){.array = {LW_FLOAT64, LW_SHAPE((int64_t)count), (void *)values}};
}

static bool is_whole(const lw_array *array) {
    return lw_dtype_is_integer(array->dtype) && array->dtype != LW_UINT64;
}

static bool dimension_matches(const lw_term *term, const lw_network *network, int64_t dim) {
    const char *name = network != NULL ? lw_network_dim_name(network, dim) : NULL;
    name = name != NULL ? name : "";
    return term->form == LW_TERM_ANY || (term->form == LW_TERM_OPEN_UNNAMED && name[0] == '\0') ||
           (term->form == LW_TERM_NAME && strcmp(name, term->spelt) == 0);
}

static bool term_matches(const lw_term *term, const lw_values *values, size_t index) {
    const lw_array *array = &values->array;
    double real = lw_array_get(array, index);
    if (values->are_dimensions && real < 0) {
        return dimension_matches(term, values->network, lw_array_get_int(array, index));
    }
    switch (term->form) {
    case LW_TERM_INTEGER:
        return is_whole(array) ? lw_array_get_int(array, index) == term->integer
                               : real == (double)term->integer;
    case LW_TERM_REAL:
        return is_whole(array) ? real == term->low : lw_number_equal(real, term->low);
    case LW_TERM_RANGE:
        return (real >= term->low && real <= term->high) ||
               (!is_whole(array) &&
                (lw_number_equal(real, term->low) || lw_number_equal(real, term->high)));
    case LW_TERM_MULTIPLE:
        return is_whole(array) ? lw_array_get_int(array, index) % term->integer == 0
                               : fmod(real, (double)term->integer) == 0;
    default:
        return term->form == LW_TERM_ANY;
    }
}

/* Moves `next` past the element's alternatives. */
static bool element_matches(const lw_pattern *pattern, size_t *next, const lw_values *values,
                            size_t index) {
    bool matches = false;
    do {
        matches = matches || term_matches(&pattern->terms[*next], values, index);
    } while (pattern->terms[(*next)++].has_alternative);
    return matches;
}

static bool is_open(const lw_values *values, size_t index) {
    return values->are_dimensions && lw_array_get(&values->array, index) < 0;
}

static size_t list_length(const lw_pattern *pattern, size_t first) {
    size_t end = first + 1;
    while (end < pattern->count && !pattern->terms[end - 1].has_alternative) {
        end++;
    }
    return end - first;
}

static bool matches_a_list(const lw_pattern *pattern, const lw_values *values, bool hopes) {
    for (size_t first = 0; first < pattern->count; first += list_length(pattern, first)) {
        bool holds = list_length(pattern, first) == lw_array_count(&values->array);
        for (size_t i = 0; holds && i < lw_array_count(&values->array); i++) {
            holds = term_matches(&pattern->terms[first + i], values, i) ||
                    (hopes && is_open(values, i));
        }
        if (holds) {
            return true;
        }
    }
    return false;
}

/* Whether the values fit only if "3 3|5 5" is read as "[3 3]|[5 5]", and not as three elements. */
static bool fits_as_lists(const lw_pattern *pattern, const lw_values *values) {
    size_t count = lw_array_count(&values->array);
    bool may_be_lists = pattern->quantifier == LW_IN_TURN && count > 1 && pattern->count > count;
    for (size_t first = 0; may_be_lists && first < pattern->count; first += count) {
        may_be_lists = list_length(pattern, first) == count;
    }
    return may_be_lists && !values->is_unknown &&
           matches_a_list(pattern, values, !values->are_field);
}

/* With `hopes`, an open dimension is taken to turn out as the pattern wants. */
static bool matches(const lw_pattern *pattern, const lw_values *values, bool hopes) {
    if (values->is_unknown || pattern->quantifier == LW_NO_VALUE) {
        return values->is_unknown && (hopes || pattern->quantifier == LW_NO_VALUE);
    }
    if (pattern->quantifier == LW_ONE_OF_LISTS) {
        return matches_a_list(pattern, values, hopes);
    }
    /* A shape's rank may be just what is asserted, so there the other reading is only a doubt. */
    if ((values->are_field || hopes) && fits_as_lists(pattern, values)) {
        return true;
    }
    size_t count = lw_array_count(&values->array);
    size_t next = 0;
    for (size_t i = 0; i < count; i++) {
        next = pattern->quantifier == LW_IN_TURN ? next : 0;
        if (next == pattern->count) {
            return false;
        }
        bool holds = element_matches(pattern, &next, values, i) || (hopes && is_open(values, i));
        if (holds == (pattern->quantifier == LW_FOR_ANY)) {
            return holds;
        }
    }
    return pattern->quantifier != LW_FOR_ANY && next == pattern->count;
}

bool lw_glob_matches(const char *globs, const char *name) {
    bool holds = lw_name_matches(globs, name);
    char *copy = !holds && strchr(globs, '|') != NULL ? strdup(globs) : NULL;
    for (char *rest = copy; !holds && rest != NULL;) {
        holds = lw_name_matches(lw_trim(strsep(&rest, "|")), name);
    }
    free(copy);
    return holds;
}

bool lw_pattern_matches(const lw_pattern *pattern, const lw_values *values) {
    return matches(pattern, values, false);
}

bool lw_pattern_allows(const lw_pattern *pattern, int64_t value) {
    lw_values values = lw_values_of_ints(&value, 1);
    return pattern == NULL || matches(pattern, &values, false);
}

bool lw_pattern_is_lone_value_of(const lw_pattern *pattern, const lw_values *values) {
    size_t count = lw_array_count(&values->array);
    bool is_lone = pattern->quantifier == LW_IN_TURN && pattern->count > 0 && count > 1;
    for (size_t i = 0; is_lone && i < count; i++) {
        size_t next = 0;
        if (element_matches(pattern, &next, values, i)) {
            return next == pattern->count;
        }
    }
    return false;
}

void lw_text_pattern(lw_text *text, const lw_pattern *pattern, const char *no_value) {
    static const char *const words[] = {
        [LW_IN_TURN] = "", [LW_FOR_ALL] = "all ", [LW_FOR_ANY] = "any "};
    bool has_lists = pattern->quantifier == LW_ONE_OF_LISTS;
    bool bracketed = has_lists || (pattern->is_list && pattern->quantifier == LW_IN_TURN);
    const char *otherwise = has_lists ? "] or [" : " or ";
    lw_text_append(text, pattern->quantifier == LW_NO_VALUE ? no_value
                         : bracketed                        ? "["
                                                            : words[pattern->quantifier]);
    for (size_t i = 0; i < pattern->count; i++) {
        lw_text_append(text, i == 0                                  ? ""
                             : pattern->terms[i - 1].has_alternative ? otherwise
                                                                     : ", ");
        lw_text_append(text, pattern->terms[i].spelt);
    }
    lw_text_append(text, bracketed ? "]" : "");
}

void lw_text_values(lw_text *text, const lw_values *values, bool bracketed) {
    size_t count = lw_array_count(&values->array);
    lw_text_append(text, bracketed ? "[" : "");
    for (size_t i = 0; i < count && i < MOST_SHOWN; i++) {
        lw_text_append(text, i == 0 ? "" : bracketed ? ", " : " ");
        if (is_whole(&values->array)) {
            lw_text_format(text, "%" PRId64, lw_array_get_int(&values->array, i));
        } else {
            lw_text_number(text, lw_array_get(&values->array, i));
        }
    }
    lw_text_append(text, count > MOST_SHOWN ? "…" : "");
    lw_text_append(text, bracketed ? "]" : "");
}

void lw_judge_values(lw_judge *judge, const char *field, const lw_pattern *pattern,
                     const lw_values *values) {
    bool holds = matches(pattern, values, false);
    if (!holds) {
        lw_text_append(&judge->field, field);
        lw_text_pattern(&judge->expected, pattern, values->are_dimensions ? "?" : "runtime");
    }
    if (!holds && fits_as_lists(pattern, values)) {
        lw_text_format(&judge->expected, " (%s)", lists_advice);
        judge->advice = lists_advice;
    }
    if (!holds && judge->actual.length == 0 && values->is_unknown) {
        lw_text_append(&judge->actual, "unknown");
    } else if (!holds && judge->actual.length == 0) {
        lw_text_values(&judge->actual, values, pattern->is_list);
    }
    lw_judge_doubtful(judge, holds, holds || !matches(pattern, values, true));
}

void lw_judge_count(lw_judge *judge, const char *field, const lw_pattern *pattern, size_t count) {
    int64_t number = (int64_t)count;
    lw_values values = lw_values_of_ints(&number, 1);
    lw_judge_values(judge, field, pattern, &values);
}

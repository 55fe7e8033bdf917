/* Patterns: what a value, or a list of values, is allowed to be. */
#ifndef LW_VISITORS_CHECK_PATTERN_H
#define LW_VISITORS_CHECK_PATTERN_H

#include "findings.h"

typedef enum lw_term_form {
    LW_TERM_INTEGER,  /* Also a flag, a choice, a type or a kind. */
    LW_TERM_REAL,     /* In `low`. */
    LW_TERM_RANGE,    /* With both of its ends. */
    LW_TERM_MULTIPLE, /* Of `integer`. */
    LW_TERM_ANY,
    LW_TERM_OPEN_UNNAMED, /* A dimension that has neither size nor name. */
    LW_TERM_NAME,         /* A dimension whose name is `spelt`. */
} lw_term_form;

typedef struct lw_term {
    lw_term_form form;
    bool has_alternative; /* The next term is for the same element. */
    int64_t integer;
    double low;
    double high;
    const char *spelt;
} lw_term;

typedef enum lw_quantifier {
    LW_IN_TURN, /* There is a term for each element. */
    LW_FOR_ALL, /* The one term holds for all elements, of which there are some. */
    LW_FOR_ANY,
    LW_ONE_OF_LISTS, /* Each list but the last ends with a term that has an alternative. */
    LW_NO_VALUE,     /* "runtime" for a field, and "unknown" for a shape. */
} lw_quantifier;

typedef struct lw_pattern {
    lw_quantifier quantifier;
    bool is_list;
    size_t count;
    lw_term terms[];
} lw_pattern;

typedef enum lw_value_type {
    LW_VALUE_INTEGER,
    LW_VALUE_REAL,
    LW_VALUE_NUMBER,   /* Either of those. */
    LW_VALUE_QUANTITY, /* It may have a unit, such as M or MiB. */
    LW_VALUE_DIMENSION,
    LW_VALUE_FLAG,
    LW_VALUE_CHOICE,
    LW_VALUE_DTYPE,
    LW_VALUE_KIND,
    LW_VALUE_FAMILY,
} lw_value_type;

typedef struct lw_grammar {
    lw_value_type type;
    bool is_list;
    const char *const *words; /* Of a choice. */
    const char *no_value;     /* The word for LW_NO_VALUE, if there is one. */
} lw_grammar;

/* For any field but text and attributes. */
lw_grammar lw_field_grammar(const lw_field *field);
/* The word for a value of a type that has words; NULL past the last, and for other types. */
const char *lw_grammar_word(const lw_grammar *grammar, int64_t value);

/* The pattern is one block, which the caller frees, and does not point into `spelt`. */
LW_MUST_USE lw_status lw_pattern_read(const char *spelt, const lw_grammar *grammar,
                                      lw_pattern **pattern, lw_error *error);

/* What is held against a pattern: elements of any numeric type. */
typedef struct lw_values {
    lw_array array;
    const lw_network *network; /* Names the dimensions. */
    bool are_dimensions;
    bool is_unknown; /* Before a run. */
    bool are_field;  /* A layer's field, whose length no specification is about. */
} lw_values;

lw_values lw_values_of_ints(const int64_t *values, size_t count);
lw_values lw_values_of_reals(const double *values, size_t count);

/* A glob, or any of several with | between them. */
bool lw_glob_matches(const char *globs, const char *name);

/* A NULL pattern allows anything. */
bool lw_pattern_allows(const lw_pattern *pattern, int64_t value);
bool lw_pattern_matches(const lw_pattern *pattern, const lw_values *values);
/* Whether the pattern lists one value, which fits an element of a longer list. */
bool lw_pattern_is_lone_value_of(const lw_pattern *pattern, const lw_values *values);
void lw_text_pattern(lw_text *text, const lw_pattern *pattern, const char *no_value);
/* With spaces between, or as "[1, 2]". */
void lw_text_values(lw_text *text, const lw_values *values, bool bracketed);

/* Verdicts on `field`, after whatever `judge->field` holds. The caller may have worded
 * `judge->actual` already. */
void lw_judge_values(lw_judge *judge, const char *field, const lw_pattern *pattern,
                     const lw_values *values);
void lw_judge_count(lw_judge *judge, const char *field, const lw_pattern *pattern, size_t count);

#endif

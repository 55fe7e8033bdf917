/* The pieces of JSON that reports share. Each gives a new reference, or NULL if memory ran out,
 * which the functions that take values pass on. */
#ifndef LW_REPORT_JSON_H
#define LW_REPORT_JSON_H

#include <layerwalk/report.h>

#include <jansson.h>

/* null for NULL. */
json_t *lw_json_name(const char *name);
json_t *lw_json_names(const char *const *names, size_t count);
/* NaN and the infinities, which JSON lacks, as "nan", "inf" and "-inf". */
json_t *lw_json_number(double value);
/* The same, where NaN means that there is no figure. */
json_t *lw_json_number_or_null(double value);
json_t *lw_json_count(size_t count);
json_t *lw_json_ints(const int64_t *values, size_t count);
json_t *lw_json_run(const lw_run_summary *run);
json_t *lw_json_culprit(const lw_culprit *culprit);

typedef struct lw_json_member {
    const char *key;
    json_t *value;
} lw_json_member;

/* Takes over the values. */
json_t *lw_json_object(const lw_json_member *members, size_t count);

/* Appends an item that it takes over. If either is NULL, both are released and NULL is returned. */
json_t *lw_json_push(json_t *list, json_t *item);

/* Prints a document, and releases it. */
LW_MUST_USE lw_status lw_json_print(json_t *document, FILE *stream, lw_error *error);

#endif

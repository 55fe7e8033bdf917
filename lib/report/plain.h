/* What the reports in plain text share. */
#ifndef LW_REPORT_PLAIN_H
#define LW_REPORT_PLAIN_H

#include <layerwalk/text.h>

#include <stdio.h>

static inline const char *lw_plural(size_t count) {
    return count == 1 ? "" : "s";
}

/* A name made printable, and unless `in_full` cut short if it would not fit a line. */
void lw_text_short_name(lw_text *text, const char *name, bool in_full);

/* Prints the text unless it has failed, and frees it. */
LW_MUST_USE lw_status lw_print_report(lw_text *text, FILE *stream, lw_error *error);

#endif

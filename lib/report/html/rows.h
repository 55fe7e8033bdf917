/* A row for each compared tensor: its worst value among samples and iterations, with a summary. */
#ifndef LW_REPORT_HTML_ROWS_H
#define LW_REPORT_HTML_ROWS_H

#include "report/html/page.h"

#include <layerwalk/diff.h>

typedef struct lw_evidence {
    const lw_diff *diff;
    const lw_recording *runs[2];
    const lw_network *networks[2]; /* NULL where the model is gone. */
} lw_evidence;

/* The caller releases the list. */
LW_MUST_USE lw_status lw_page_rows(const lw_page *page, const lw_evidence *evidence, json_t **rows,
                                   lw_error *error);

#endif

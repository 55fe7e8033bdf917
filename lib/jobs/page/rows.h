/* A row for each compared tensor: its worst value among samples and iterations, with a summary. */
#ifndef LW_JOBS_PAGE_ROWS_H
#define LW_JOBS_PAGE_ROWS_H

#include "report/html/evidence.h"

typedef struct lw_tabulator lw_tabulator;

/* Gives rows to evidence that has its diff and its models. They are served from `runs` until the
 * caller frees the tabulator, which it must even if this fails. */
LW_MUST_USE lw_status lw_tabulate(lw_evidence *evidence, const lw_recording *const runs[2],
                                  lw_tabulator **tabulator, lw_error *error);
void lw_tabulator_free(lw_tabulator *tabulator);

#endif

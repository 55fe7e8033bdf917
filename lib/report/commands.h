/* Reports that only commands and jobs give. The caller checks the stream for errors. */
#ifndef LW_REPORT_COMMANDS_H
#define LW_REPORT_COMMANDS_H

#include <layerwalk/backend.h>
#include <layerwalk/expect.h>
#include <layerwalk/reduce.h>

#include <stdio.h>

/* backends.c */

LW_MUST_USE lw_status lw_report_backends(const lw_backend_status *backends, size_t count,
                                         FILE *stream, lw_error *error);
LW_MUST_USE lw_status lw_report_backends_json(const lw_backend_status *backends, size_t count,
                                              FILE *stream, lw_error *error);

/* check.c. `path` is the specification's. */

LW_MUST_USE lw_status lw_report_mismatches(const lw_findings *findings, const char *path,
                                           FILE *stream, lw_error *error);
/* The mismatches, and then the verdict. `missing` counts the weights that have no values. */
LW_MUST_USE lw_status lw_report_check(const lw_findings *findings, const char *path, size_t missing,
                                      FILE *stream, lw_error *error);

/* reduction.c */

/* `side` is the one that was reduced, into `folder`. */
LW_MUST_USE lw_status lw_report_reduction(const lw_reduction_result *result,
                                          const lw_diff_side *side, const char *folder,
                                          FILE *stream, lw_error *error);
LW_MUST_USE lw_status lw_report_reduction_json(const lw_reduction_result *result, FILE *stream,
                                               lw_error *error);
/* For the folder. `diff` is that of the small model on `backend`, or NULL if it was not run. */
LW_MUST_USE lw_status lw_write_reduction_readme(const lw_culprit *culprit, const char *backend,
                                                const lw_diff *diff, FILE *stream, lw_error *error);

#endif

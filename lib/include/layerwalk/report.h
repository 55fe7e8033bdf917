/* Results as people and scripts read them. The caller checks the stream for errors. */
#ifndef LAYERWALK_REPORT_H
#define LAYERWALK_REPORT_H

#include <layerwalk/advice.h>
#include <layerwalk/diff.h>
#include <layerwalk/draw.h>
#include <layerwalk/exercise.h>

#include <stdio.h>

LW_BEGIN_DECLS

LW_API LW_MUST_USE lw_status lw_report_runs(const lw_run_summary *runs, size_t count, FILE *stream,
                                            lw_error *error);
LW_API LW_MUST_USE lw_status lw_report_runs_json(const lw_run_summary *runs, size_t count,
                                                 FILE *stream, lw_error *error);

/* The verdict on one screen; or, `in_full`, with every culprit and every tensor. */
LW_API LW_MUST_USE lw_status lw_report_diff(const lw_diff *diff, bool in_full, FILE *stream,
                                            lw_error *error);
LW_API LW_MUST_USE lw_status lw_report_diff_json(const lw_diff *diff, FILE *stream,
                                                 lw_error *error);

LW_API LW_MUST_USE lw_status lw_report_diff_junit(const lw_diff *diff, FILE *stream,
                                                  lw_error *error);

/* One HTML file that needs no other. It holds summaries, and no tensor or weight.
 *
 * `a` and `b` are the runs that gave the diff; `b` is NULL for an audit. `options`, which may be
 * NULL, says where the models are. Without them, the graph that a trace holds is drawn. */
LW_API LW_MUST_USE lw_status lw_report_diff_html(const lw_diff *diff, const lw_recording *a,
                                                 const lw_recording *b,
                                                 const lw_diff_options *options, FILE *stream,
                                                 lw_error *error);
/* The same page for a model alone. `options` may be NULL, and its format is ignored. */
LW_API LW_MUST_USE lw_status lw_report_model_html(const lw_network *network,
                                                  const lw_draw_options *options, FILE *stream,
                                                  lw_error *error);

/* The top of the ranking, or `in_full` all of it; the steps; and the list to paste. */
LW_API LW_MUST_USE lw_status lw_report_advice(const lw_advice *advice, bool in_full, FILE *stream,
                                              lw_error *error);
LW_API LW_MUST_USE lw_status lw_report_advice_json(const lw_advice *advice, FILE *stream,
                                                   lw_error *error);
LW_API LW_MUST_USE lw_status lw_report_advice_html(const lw_advice *advice, FILE *stream,
                                                   lw_error *error);

/* Each fault, and then the table by kind. */
LW_API LW_MUST_USE lw_status lw_report_exercise(const lw_exercise_result *result, FILE *stream,
                                                lw_error *error);
LW_API LW_MUST_USE lw_status lw_report_exercise_json(const lw_exercise_result *result, FILE *stream,
                                                     lw_error *error);
LW_API LW_MUST_USE lw_status lw_report_exercise_junit(const lw_exercise_result *result,
                                                      FILE *stream, lw_error *error);

LW_END_DECLS

#endif

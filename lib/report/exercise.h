/* A fault that an exercise found, in words. */
#ifndef LW_REPORT_EXERCISE_H
#define LW_REPORT_EXERCISE_H

#include <layerwalk/exercise.h>

#include <stdio.h>

/* Printable lines: a headline, and the evidence. */
void lw_text_fault(lw_text *text, const lw_exercise_fault *fault);
/* `backend` is as -b takes it, or NULL for one in the caller's own process. */
LW_MUST_USE lw_status lw_write_fault_readme(const lw_exercise_fault *fault, const char *backend,
                                            FILE *stream, lw_error *error);

/* The words that reports use: "refused", "hang". */
const char *lw_case_result_name(lw_case_result result);
const char *lw_symptom_name(lw_symptom symptom);

#endif

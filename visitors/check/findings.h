/* Comparing what is expected with what is there, and keeping the mismatches. */
#ifndef LW_VISITORS_CHECK_FINDINGS_H
#define LW_VISITORS_CHECK_FINDINGS_H

#include <layerwalk/expect.h>

/* A layer that was looked at. Its mismatches run up to the next subject's first. */
typedef struct lw_subject {
    char *name;
    size_t first_mismatch;
} lw_subject;

/* A failure to keep a mismatch is remembered, and lw_judge_finish() reports it. */
typedef struct lw_judge {
    lw_findings *findings;
    const char *kind;
    int line;
    /* Callers fill these in, and each verdict clears them. */
    lw_text field;
    lw_text expected;
    lw_text actual;
    bool failed;
} lw_judge;

/* Later verdicts concern the layer of this name; `layer` is NULL if the network has none. */
void lw_judge_subject(lw_judge *judge, const char *name, const lw_layer *layer);
void lw_judge_verdict(lw_judge *judge, bool holds);
LW_MUST_USE lw_status lw_judge_finish(lw_judge *judge, lw_error *error);

/* Each of these gives a verdict, on `field` after whatever `judge->field` already holds. */
bool lw_judge_word(lw_judge *judge, const char *field, const char *expected, const char *actual);
/* As a word, but shown in quotes. NULL is shown as absent. */
bool lw_judge_name(lw_judge *judge, const char *field, const char *expected, const char *actual);
bool lw_judge_presence(lw_judge *judge, const char *field, bool expected, bool actual);

/* Compares the kinds and, if they agree, each field that has its bit in `stated`. */
bool lw_judge_descriptor(lw_judge *judge, const lw_descriptor *expected, uint32_t stated,
                         const lw_descriptor *actual);

#endif

/* Comparing what is expected with what is there, and keeping the mismatches. */
#ifndef LW_VISITORS_CHECK_FINDINGS_H
#define LW_VISITORS_CHECK_FINDINGS_H

#include <layerwalk/expect.h>

/* A layer or a rule that was looked at. Its mismatches run up to the next subject's first. */
typedef struct lw_subject {
    char *name;
    size_t first_mismatch;
} lw_subject;

/* A failure to keep a mismatch is remembered, and lw_judge_finish() reports it. */
typedef struct lw_judge {
    lw_findings *findings;
    const lw_layer *layer; /* NULL if the verdicts are about the subject itself. */
    bool is_in_rule;       /* The subject is a rule, */
    bool has_title;        /* and its writer gave it that name. */
    int line;
    /* Callers fill these in, and each verdict clears them. */
    lw_text field;
    lw_text expected;
    lw_text actual;
    const lw_tensor *missing;
    bool failed;
    bool is_quiet;      /* Verdicts are counted below, and nothing is kept. */
    const char *advice; /* If a doubt is about what the writer meant: how to say it. */
    size_t misses;
    size_t doubts; /* Those misses that are due only to what is not known before a run. */
} lw_judge;

/* Later verdicts concern the layer of this name; `layer` is NULL if the network has none. */
void lw_judge_subject(lw_judge *judge, const char *name, const lw_layer *layer);
/* Within a rule, which stays the subject. `layer` may be NULL. */
void lw_judge_about(lw_judge *judge, const lw_layer *layer);
void lw_judge_verdict(lw_judge *judge, bool holds);
/* The same, where `is_known` tells whether the actual value is known before a run. */
void lw_judge_doubtful(lw_judge *judge, bool holds, bool is_known);
LW_MUST_USE lw_status lw_judge_finish(lw_judge *judge, lw_error *error);

typedef enum lw_answer {
    LW_ANSWER_NO,
    LW_ANSWER_UNKNOWN, /* Before a run. */
    LW_ANSWER_YES,
} lw_answer;

/* Between these two, verdicts only go into the answer. They nest. */
typedef struct lw_question {
    bool was_quiet;
    size_t misses;
    size_t doubts;
} lw_question;

lw_question lw_ask(lw_judge *judge);
lw_answer lw_hear(lw_judge *judge, lw_question question);

/* Each of these gives a verdict, on `field` after whatever `judge->field` already holds. */
bool lw_judge_word(lw_judge *judge, const char *field, const char *expected, const char *actual);
/* As a word, but shown in quotes. NULL is shown as absent. */
bool lw_judge_name(lw_judge *judge, const char *field, const char *expected, const char *actual);
void lw_judge_number(lw_judge *judge, const char *field, int64_t expected, int64_t actual);
bool lw_judge_presence(lw_judge *judge, const char *field, bool expected, bool actual);

/* Makes it the subject, which must be present. If it is not, the mismatch suggests a name from
 * `network`, unless that is NULL. */
void lw_judge_layer(lw_judge *judge, const char *name, const lw_layer *layer,
                    const lw_network *network);

/* Compares the kinds and, if they agree, each field that has its bit in `stated`. */
void lw_judge_descriptor(lw_judge *judge, const lw_descriptor *expected, uint32_t stated,
                         const lw_descriptor *actual);

/* Words how a comparison ended, frees its findings, and tells whether all held. */
bool lw_findings_conclude(lw_findings *findings, lw_status status, const lw_error *error,
                          lw_text *report);

#endif

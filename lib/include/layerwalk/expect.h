/* Expectations of layers, and what a check found, as data that any test framework can report. */
#ifndef LAYERWALK_EXPECT_H
#define LAYERWALK_EXPECT_H

#include <layerwalk/claims.h>
#include <layerwalk/list.h>
#include <layerwalk/visitor.h>

LW_BEGIN_DECLS

/* Its text is printable, and belongs to the findings. */
typedef struct lw_mismatch {
    const char *layer; /* "" for the network's own inputs, outputs and totals. */
    const char *kind;  /* The layer's actual kind; "" if there is no such layer. */
    const char *field; /* A field of the descriptor, or a phrase such as "input 1 shape". */
    const char *expected;
    const char *actual;
    const char *rule;  /* The title of the rule that it breaks, or "". */
    const char *meant; /* For an absent layer, one whose name is nearly the same; else NULL. */
    int line;          /* In the specification; 0 if there is none. */
    /* The network's weight whose values were to be compared, if they are missing; else NULL. */
    const lw_tensor *missing;
} lw_mismatch;

/* Start from {0}, and release with lw_findings_free(). */
typedef struct lw_findings {
    size_t compared;    /* How many statements were compared, whether or not they held. */
    lw_list subjects;   /* Private: the layers that were looked at. */
    lw_list mismatches; /* Private: see lw_findings_mismatch(). */
} lw_findings;

LW_API size_t lw_findings_count(const lw_findings *findings);
/* NULL if the index is out of range. */
LW_API const lw_mismatch *lw_findings_mismatch(const lw_findings *findings, size_t index);
LW_API void lw_findings_free(lw_findings *findings);

/* "stem (conv): strides is [1, 1], expected [2, 2]". Long values are cut to where they differ. */
LW_API void lw_text_mismatch(lw_text *text, const lw_mismatch *mismatch);

/* A line for each mismatch, with no newline after the last. */
LW_API void lw_text_findings(lw_text *text, const lw_findings *findings);

/* Compares the layer of this name with claims, and adds to `findings`, which the caller frees
 * either way. An absent layer is a mismatch. It fails only if a claim makes no sense, or there is
 * none. */
LW_API LW_MUST_USE lw_status lw_expect_layer(const lw_network *network, const char *name,
                                             lw_claims claims, lw_findings *findings,
                                             lw_error *error);
/* The same for a layer in hand, as in a visitor's callback. */
LW_API LW_MUST_USE lw_status lw_expect_visited(const lw_layer *layer, lw_claims claims,
                                               lw_findings *findings, lw_error *error);

/* The same two for an assertion macro: whether all held. If not, `report` gets every mismatch, or
 * the error. */
LW_API LW_MUST_USE bool lw_layer_holds(const lw_network *network, const char *name,
                                       lw_claims claims, lw_text *report);
LW_API LW_MUST_USE bool lw_visited_holds(const lw_layer *layer, lw_claims claims, lw_text *report);

/* For programs that learn which fields to state only as they run. */
typedef struct lw_expected_layer {
    const char *name;
    lw_descriptor descriptor;
    /* The fields that are stated, with spaces between. NULL states all; "" only the kind. */
    const char *fields;
} lw_expected_layer;

typedef struct lw_expectations {
    const lw_expected_layer *layers;
    size_t count;
    lw_findings findings; /* The caller frees them, however the walk ended. */
} lw_expectations;

/* Compares layers with the lw_expectations that are its `self`, and adds to their findings. An
 * absent layer is a mismatch. The walk fails only if there are no expectations, or one makes no
 * sense, such as by naming a field that its kind lacks. */
LW_API const lw_visitor *lw_expect_visitor(void);

LW_END_DECLS

#endif

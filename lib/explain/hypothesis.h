/* A hypothesis is one way in which a runtime may get a culprit's layers wrong. Each row of the
 * table proposes some, and the search keeps those that reproduce the recorded values. */
#ifndef LW_EXPLAIN_HYPOTHESIS_H
#define LW_EXPLAIN_HYPOTHESIS_H

#include "ops/rounding/quirks.h"
#include "ops/support/view.h"

#include <layerwalk/explanation.h>

typedef struct lw_hypothesis lw_hypothesis;

/* One call of a layer under a hypothesis. It may change all but the arrays' elements. */
typedef struct lw_attempt {
    const lw_hypothesis *hypothesis;
    lw_layer *layer; /* A copy, with a list of inputs of its own. */
    const lw_array **operands;
    const lw_array *source; /* The value of the hypothesis's `source`. */
    lw_engine *engine;
    lw_quirks *quirks; /* Those that the engine will have. */
    lw_arena *scratch;
    lw_error *error;
} lw_attempt;

/* Gives some of the elements that an array has under a hypothesis. */
typedef void lw_edit(const lw_hypothesis *self, const lw_array *right, lw_range part,
                     double *values);

/* What is not set is as the model states it. */
struct lw_hypothesis {
    lw_explanation words;

    /* Where it applies: in one layer, in all that suit it, or else to the region's result. */
    const lw_layer *layer;
    bool (*suits)(const lw_layer *layer);

    /* What it does there, in this order. */
    const lw_descriptor *descriptor;
    const lw_tensor *source; /* Becomes the only operand. */
    lw_status (*prepare)(lw_attempt *attempt);
    lw_edit *edit;
    uint32_t edited_operands; /* Bit i: operand i. */
    lw_dtype working_type;    /* Integer operands become this, and the result goes back. */
    lw_numerics numerics;     /* Its `storage` is only declared, and not computed. */
    lw_quirks quirks;
    bool edits_result;
    const lw_shape *result_shape;

    /* For `prepare` and `edit`. */
    const lw_field *field;
    size_t operands[2];
    double numbers[2];
    lw_dtype dtype;
    lw_shape shape;
    lw_view view;
    lw_around around;
};

/* attempt.c */

bool lw_applies_to(const lw_hypothesis *self, const lw_layer *layer);
static inline bool lw_is_of_result(const lw_hypothesis *self) {
    return self->layer == NULL && self->suits == NULL;
}

/* Whether each element of its result comes from the same place in its operands. */
bool lw_is_elementwise(const lw_layer *layer);

/* As lw_call_execute(), under the attempt's hypothesis. `result_count` is that of the right result,
 * and matters only if the engine has a focus. */
LW_MUST_USE lw_status lw_attempt_layer(lw_attempt attempt, const lw_layer *layer,
                                       size_t result_count, lw_call *call);
/* Replaces an owned array by what the hypothesis's edit makes of it. */
LW_MUST_USE lw_status lw_edit_whole(const lw_hypothesis *self, lw_array *array, lw_error *error);

/* For `prepare`: points an input at a copy of its tensor, which may be changed. */
LW_MUST_USE lw_status lw_copy_tensor(lw_attempt *attempt, lw_tensor **tensor);

#endif

/* What is known of a tensor before a run, and how small values follow from it. */
#ifndef LW_OPS_FOLD_H
#define LW_OPS_FOLD_H

#include "ops/op.h"

typedef struct lw_facts {
    lw_array array; /* With data if the elements are known. */
    bool symbolic;  /* Some of those elements are symbols for open dimensions. */
} lw_facts;

/* Fills the call's run-time fields as far as `facts`, indexed by tensor id, allows. */
LW_MUST_USE lw_status lw_fold_fields(lw_call *call, const lw_facts *facts);

/* After the rule: if the layer is small and its inputs are known, runs its kernel and keeps the
 * results in `arena`. A kernel that fails just leaves them unknown. */
LW_MUST_USE lw_status lw_fold_outputs(lw_call *call, lw_facts *facts, lw_arena *arena);

#endif

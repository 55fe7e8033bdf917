/* Opaque layers: nothing is known of their results beyond what the file declares. */
#include "ops/op.h"

static lw_status infer_opaque(lw_call *call) {
    (void)call;
    return LW_OK;
}

const lw_op lw_op_opaque = {infer_opaque, NULL, 0};

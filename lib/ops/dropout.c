/* Dropout. The reference backend runs it as at inference, where nothing is dropped. */
#include "ops/support/rule.h"
#include "ops/support/view.h"

static lw_status infer_dropout(lw_call *call) {
    lw_dtype mask = call->descriptor.as.dropout.typed_mask ? call->inputs[0]->dtype : LW_BOOL;
    call->outputs[1] = (lw_array){mask, call->inputs[0]->shape, NULL};
    return lw_infer_same(call);
}

static lw_status run_dropout(lw_call *call) {
    const lw_dropout_descriptor *dropout = &call->descriptor.as.dropout;
    if (dropout->training && dropout->ratio != 0) {
        return LW_FAIL(call->error, LW_ERROR_UNSUPPORTED,
                       "training is true, and the reference backend only does inference");
    }
    if (call->output_count > 1) {
        lw_array_fill(&call->outputs[1], 1);
    }
    return lw_run_copy(call);
}

const lw_op lw_op_dropout = {infer_dropout, run_dropout, LW_OP_EXACT};

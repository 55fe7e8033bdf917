/* Calling a rule or a kernel from inside another. */
#include "ops/support/nested.h"

#include "ops/support/rule.h"
#include "ops/support/view.h"

static lw_status infer_inner(lw_call *call, const lw_descriptor *descriptor, lw_operands operands,
                             lw_call *inner) {
    *inner = *call;
    inner->descriptor = *descriptor;
    inner->input_count = operands.count;
    inner->output_count = 1;
    inner->focus = operands.keeps_focus ? call->focus : (lw_range){0};
    LW_SCRATCH(call, inner->inputs, operands.count + LW_CALL_SLOTS);
    LW_SCRATCH(call, inner->outputs, LW_CALL_SLOTS);
    for (size_t i = 0; i < operands.count; i++) {
        inner->inputs[i] = operands.values[i];
    }
    inner->outputs[0].shape.rank = LW_RANK_UNKNOWN;
    return lw_op_of(descriptor->kind)->infer(inner);
}

lw_status lw_nested_infer(lw_call *call, lw_descriptor *descriptor, lw_operands operands,
                          lw_array *result) {
    lw_call inner;
    LW_TRY(infer_inner(call, descriptor, operands, &inner));
    *descriptor = inner.descriptor;
    *result = inner.outputs[0];
    return LW_OK;
}

lw_status lw_nested_run(lw_call *call, lw_descriptor descriptor, lw_operands operands,
                        lw_array *result) {
    lw_call inner;
    LW_TRY(infer_inner(call, &descriptor, operands, &inner));
    if (result->data == NULL) {
        *result = inner.outputs[0];
        LW_TRY(lw_scratch_array(call, result));
    }
    LW_TRY(lw_require_shape(call, "an intermediate result", &inner.outputs[0], result->shape));
    inner.outputs[0] = *result;
    return lw_call_run(&inner);
}

lw_status lw_working_copy(lw_call *call, const lw_array *source, lw_dtype dtype, lw_array *result) {
    *result = (lw_array){dtype, source->shape, NULL};
    if (source->data != NULL) {
        LW_TRY(lw_scratch_array(call, result));
        lw_array_copy(result, 0, source, 0, lw_array_count(source));
    }
    return LW_OK;
}

lw_status lw_apply(lw_call *call, lw_array *target, lw_arithmetic_operation operation,
                   const lw_array *operand) {
    if (operand == NULL) {
        return LW_OK;
    }
    lw_descriptor arithmetic = lw_descriptor_default(LW_KIND_ARITHMETIC);
    arithmetic.as.arithmetic.operation = operation;
    lw_array real;
    LW_TRY(lw_arrange(call, operand, LW_FLOAT64, NULL, &real));
    if (lw_array_count(&real) == 1) {
        real.shape.rank = 0;
    }
    return lw_nested_run(call, arithmetic, LW_OPERANDS(target, &real), target);
}

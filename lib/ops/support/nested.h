/* One kind's rule and kernel as a step of another's, so that a fused layer repeats no formula. */
#ifndef LW_OPS_SUPPORT_NESTED_H
#define LW_OPS_SUPPORT_NESTED_H

#include "ops/op.h"

/* Any of them may be NULL, if the kind allows it. */
typedef struct lw_operands {
    const lw_array *const *values;
    size_t count;
    bool keeps_focus; /* Each element of the result goes only into that of the call's output. */
} lw_operands;

#define LW_OPERANDS(...)                                                                           \
    ((lw_operands){(const lw_array *[]){__VA_ARGS__},                                              \
                   LW_COUNT(((const lw_array *[]){__VA_ARGS__})), false})

/* Applies the rule, which normalises `descriptor`, and gives the first output without data. */
LW_MUST_USE lw_status lw_nested_infer(lw_call *call, lw_descriptor *descriptor,
                                      lw_operands operands, lw_array *result);

/* Applies rule and kernel. If `result` has data, it must have the right shape, and it keeps its
 * type. Otherwise it becomes an array that lasts for the call. */
LW_MUST_USE lw_status lw_nested_run(lw_call *call, lw_descriptor descriptor, lw_operands operands,
                                    lw_array *result);

/* A copy that lasts for the call and may be changed. It has no data if `source` has none. */
LW_MUST_USE lw_status lw_working_copy(lw_call *call, const lw_array *source, lw_dtype dtype,
                                      lw_array *result);

/* target = target (operation) operand, which is broadcast; nothing if the operand is NULL. The
 * target is a float, and the result is rounded to its type. */
LW_MUST_USE lw_status lw_apply(lw_call *call, lw_array *target, lw_arithmetic_operation operation,
                               const lw_array *operand);

#endif

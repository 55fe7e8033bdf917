/* Converting between element types. */
#include "ops/support/rule.h"
#include "ops/support/view.h"

static lw_status infer_cast(lw_call *call) {
    lw_cast_descriptor *cast = &call->descriptor.as.cast;
    if (cast->to == LW_DTYPE_UNKNOWN && call->inputs[1] != NULL) {
        cast->to = call->inputs[1]->dtype;
    } else if (cast->to == LW_DTYPE_UNKNOWN) {
        return LW_REJECT(call, "to names no type");
    }
    call->outputs[0] = (lw_array){cast->to, call->inputs[0]->shape, NULL};
    return LW_OK;
}

static double round_to_power_of_two(double value, lw_exponent_rounding rounding) {
    if (!isfinite(value) || value == 0) {
        return fabs(value);
    }
    int exponent = 0;
    double fraction = frexp(fabs(value), &exponent); /* From 0.5 up to 1. */
    bool up = rounding == LW_EXPONENT_UP ? fraction > 0.5
                                         : rounding == LW_EXPONENT_NEAREST && fraction >= 0.75;
    return ldexp(up ? 1 : 0.5, exponent);
}

static lw_status run_cast(lw_call *call) {
    const lw_cast_descriptor *cast = &call->descriptor.as.cast;
    const lw_dtype_info *type = lw_dtype_describe(cast->to);
    if (!type->is_float || type->bits != 8) {
        return lw_run_copy(call);
    }
    size_t total = lw_array_count(call->inputs[0]);
    for (size_t i = 0; i < total; i++) {
        double value = lw_array_get(call->inputs[0], i);
        if (cast->to == LW_FLOAT8_E8M0) {
            value = round_to_power_of_two(value, cast->rounding);
        }
        if (cast->saturate) {
            value = lw_min(lw_max(value, type->lowest), type->highest);
        }
        lw_array_set(&call->outputs[0], i, value);
    }
    return LW_OK;
}

const lw_op lw_op_cast = {infer_cast, run_cast, LW_OP_FOLDS_SYMBOLS};

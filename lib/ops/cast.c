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

/* The input's type as the model has it, which the engine may keep in another precision. */
static lw_dtype declared_dtype(const lw_call *call) {
    lw_dtype declared = lw_tensor_dtype(call->layer->inputs[0]);
    return declared != LW_DTYPE_UNKNOWN ? declared : call->inputs[0]->dtype;
}

static lw_status infer_bit_cast(lw_call *call) {
    lw_dtype from = declared_dtype(call);
    lw_dtype to = call->descriptor.as.bit_cast.to;
    if (from != LW_DTYPE_UNKNOWN && lw_dtype_describe(from)->bits != lw_dtype_describe(to)->bits) {
        return LW_REJECT(call, "%s and %s differ in width", lw_dtype_name(from), lw_dtype_name(to));
    }
    call->outputs[0] = (lw_array){to, call->inputs[0]->shape, NULL};
    return LW_OK;
}

static lw_status run_bit_cast(lw_call *call) {
    lw_array bits;
    LW_TRY(lw_arrange(call, call->inputs[0], declared_dtype(call), NULL, &bits));
    bits.dtype = call->descriptor.as.bit_cast.to;
    lw_array_copy(&call->outputs[0], 0, &bits, 0, lw_array_count(&bits));
    return LW_OK;
}

const lw_op lw_op_bit_cast = {infer_bit_cast, run_bit_cast, LW_OP_EXACT};

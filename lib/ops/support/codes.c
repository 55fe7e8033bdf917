/* From codes to real numbers and back. */
#include "ops/support/codes.h"

#include "ops/rounding/quirks.h"
#include "ops/support/nested.h"
#include "ops/support/rule.h"
#include "ops/support/view.h"

lw_status lw_require_codes(lw_call *call, const char *what, const lw_array *array) {
    LW_TRY(lw_require_integer(call, what, array));
    if (lw_dtype_describe(array->dtype)->bits > 16) {
        return LW_REJECT(call, "%s is %s, and must have at most 16 bits", what,
                         lw_dtype_name(array->dtype));
    }
    return LW_OK;
}

lw_status lw_centre_codes(lw_call *call, const lw_array *codes, const lw_array *zero_point,
                          lw_array *result) {
    LW_TRY(lw_working_copy(call, codes, LW_FLOAT64, result));
    return lw_apply(call, result, LW_ARITHMETIC_SUBTRACT, zero_point);
}

void lw_store_codes(const lw_engine *engine, lw_array *codes, const lw_array *steps,
                    const lw_array *zero_point) {
    const lw_dtype_info *type = lw_dtype_describe(codes->dtype);
    double zero = zero_point != NULL ? lw_array_get(zero_point, 0) : 0;
    size_t total = lw_array_count(codes);
    for (size_t start = 0; start < total; start += LW_BLOCK) {
        double values[LW_BLOCK];
        size_t count = lw_smaller(total - start, LW_BLOCK);
        lw_array_read(steps, start, count, values);
        lw_round_by_quirks(engine, values, count, zero, codes->dtype);
        for (size_t i = 0; i < count; i++) {
            double code = (type->is_integer ? nearbyint(values[i]) : values[i]) + zero;
            values[i] = lw_min(lw_max(code, type->lowest), type->highest);
        }
        lw_array_write(codes, start, count, values);
    }
}

lw_status lw_quantise_by_range(lw_call *call, const lw_array *input, lw_array *codes,
                               lw_array *scale, lw_array *zero_point) {
    lw_array steps;
    LW_TRY(lw_working_copy(call, input, LW_FLOAT32, &steps));
    const float *values = steps.data;
    size_t count = lw_array_count(input);
    float lowest = 0;
    float highest = 0;
    for (size_t i = 0; i < count; i++) {
        lowest = values[i] < lowest ? values[i] : lowest;
        highest = values[i] > highest ? values[i] : highest;
    }
    float step = highest > lowest ? (highest - lowest) / UINT8_MAX : 1;
    lw_array_set(scale, 0, step);
    lw_array_set(zero_point, 0, lw_min(nearbyintf(-lowest / step), UINT8_MAX));
    LW_TRY(lw_apply(call, &steps, LW_ARITHMETIC_DIVIDE, scale));
    lw_store_codes(call->engine, codes, &steps, zero_point);
    return LW_OK;
}

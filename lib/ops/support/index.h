/* Indices that come from a tensor, and so must be checked. */
#ifndef LW_OPS_SUPPORT_INDEX_H
#define LW_OPS_SUPPORT_INDEX_H

#include "ops/support/rule.h"

/* Element `place` of `indices`, for an axis of `size`. A negative one counts from the end. */
static inline lw_status lw_read_index(lw_call *call, const lw_array *indices, size_t place,
                                      int64_t size, int64_t *index) {
    *index = lw_array_get_int(indices, place);
    if (*index < -size || *index >= size) {
        return LW_REJECT(call, "indices has %" PRId64 " for an axis of size %" PRId64, *index,
                         size);
    }
    *index += *index < 0 ? size : 0;
    return LW_OK;
}

/* Requires two inputs to have one type, as far as their types are known. */
static inline lw_status lw_require_like(lw_call *call, const char *what, const lw_array *array,
                                        const lw_array *model) {
    if (array->dtype == model->dtype || array->dtype == LW_DTYPE_UNKNOWN ||
        model->dtype == LW_DTYPE_UNKNOWN ||
        (lw_dtype_is_float(array->dtype) && lw_dtype_is_float(model->dtype))) {
        return LW_OK;
    }
    return LW_REJECT(call, "%s is %s, and must be %s", what, lw_dtype_name(array->dtype),
                     lw_dtype_name(model->dtype));
}

#endif

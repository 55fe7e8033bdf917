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

#endif

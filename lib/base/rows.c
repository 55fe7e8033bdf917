/* Comparing and cutting arrays along one axis. */
#include "base/rows.h"

#include <string.h>

int lw_grown_axis(const lw_array *base, const lw_array *grown) {
    if (base->dtype != grown->dtype || base->shape.rank != grown->shape.rank ||
        !lw_dtype_is_numeric(base->dtype) || lw_dtype_describe(base->dtype)->bits % 8 != 0 ||
        lw_array_count(base) == 0) {
        return -1;
    }
    int found = -1;
    for (int axis = 0; axis < base->shape.rank; axis++) {
        if (base->shape.dims[axis] == grown->shape.dims[axis]) {
            continue;
        }
        if (found >= 0 || base->shape.dims[axis] > grown->shape.dims[axis]) {
            return -1;
        }
        found = axis;
    }
    return found;
}

size_t lw_axis_stride(const lw_shape *shape, int axis) {
    size_t stride = 1;
    for (int inner = axis + 1; inner < shape->rank; inner++) {
        stride *= (size_t)shape->dims[inner];
    }
    return stride;
}

static size_t stride_in_bytes(const lw_array *array, int axis) {
    return lw_axis_stride(&array->shape, axis) * (size_t)lw_dtype_describe(array->dtype)->bits / 8;
}

static size_t count_rows(const lw_shape *shape, int axis) {
    size_t rows = 1;
    for (int outer = 0; outer < axis; outer++) {
        rows *= (size_t)shape->dims[outer];
    }
    return rows;
}

int64_t lw_shared_length(const lw_array *base, const lw_array *grown, int axis) {
    size_t stride = stride_in_bytes(base, axis);
    size_t length = (size_t)base->shape.dims[axis];
    for (size_t row = 0; row < count_rows(&base->shape, axis); row++) {
        const char *a = (const char *)base->data + row * (size_t)base->shape.dims[axis] * stride;
        const char *b = (const char *)grown->data + row * (size_t)grown->shape.dims[axis] * stride;
        if (memcmp(a, b, length * stride) != 0) {
            size_t same = 0;
            while (a[same] == b[same]) {
                same++;
            }
            length = same / stride;
        }
    }
    return (int64_t)length;
}

lw_status lw_array_part(const lw_array *array, int axis, int64_t begin, int64_t end, lw_array *part,
                        lw_error *error) {
    *part = (lw_array){array->dtype, array->shape, NULL};
    part->shape.dims[axis] = end - begin;
    LW_TRY(lw_array_allocate(part, error));
    size_t stride = stride_in_bytes(array, axis);
    size_t length = (size_t)(end - begin) * stride;
    for (size_t row = 0; length > 0 && row < count_rows(&array->shape, axis); row++) {
        size_t start = (row * (size_t)array->shape.dims[axis] + (size_t)begin) * stride;
        memcpy((char *)part->data + row * length, (const char *)array->data + start, length);
    }
    return LW_OK;
}

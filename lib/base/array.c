/* Sizes of shapes and arrays, and their memory. */
#include "base/memory.h"

#include <layerwalk/array.h>

#include <stdlib.h>
#include <string.h>

/* More elements than this fit no memory, and fewer can be counted in bits without overflow. */
static const int64_t count_limit = INT64_C(1) << 55;

int64_t lw_shape_count(const lw_shape *shape) {
    if (shape->rank < 0) {
        return -1;
    }
    /* Zeros are left out of the product, so that every partial product of a counted shape fits. */
    int64_t count = 1;
    bool empty = false;
    for (int axis = 0; axis < shape->rank; axis++) {
        int64_t size = shape->dims[axis];
        if (size == 0) {
            empty = true;
        } else if (size < 0 || __builtin_mul_overflow(count, size, &count) || count > count_limit) {
            return -1;
        }
    }
    return empty ? 0 : count;
}

bool lw_shape_equal(const lw_shape *a, const lw_shape *b) {
    return a->rank == b->rank &&
           (a->rank <= 0 || memcmp(a->dims, b->dims, (size_t)a->rank * sizeof *a->dims) == 0);
}

size_t lw_array_count(const lw_array *array) {
    int64_t count = lw_shape_count(&array->shape);
    return count > 0 ? (size_t)count : 0;
}

size_t lw_array_bytes(const lw_array *array) {
    return (lw_array_count(array) * (size_t)lw_dtype_describe(array->dtype)->bits + 7) / 8;
}

lw_status lw_array_allocate(lw_array *array, lw_error *error) {
    array->data = NULL;
    if (!lw_dtype_is_numeric(array->dtype)) {
        return LW_FAIL(error, LW_ERROR_UNSUPPORTED, "tensors of type %s cannot be computed with",
                       lw_dtype_name(array->dtype));
    }
    if (lw_shape_count(&array->shape) < 0) {
        return LW_FAIL(error, LW_ERROR_LIMIT, "a tensor's size is unknown, negative or too large");
    }
    size_t bytes = lw_array_bytes(array);
    LW_TRY(lw_require_memory(bytes, "a tensor", error));
    /* Packed elements share bytes, and the spare bits of the last one must be zero. */
    bool packed = lw_dtype_describe(array->dtype)->bits < 8;
    array->data =
        packed || bytes == 0 ? calloc(bytes + 1, 1) : lw_prefer_huge_pages(malloc(bytes), bytes);
    return array->data != NULL ? LW_OK : LW_NO_MEMORY(error);
}

void lw_array_free(lw_array *array) {
    free(array->data);
    array->data = NULL;
}

lw_status lw_array_convert(const lw_array *source, lw_dtype dtype, lw_array *result,
                           lw_error *error) {
    *result = (lw_array){.dtype = dtype, .shape = source->shape};
    LW_TRY(lw_array_allocate(result, error));
    lw_array_copy(result, 0, source, 0, lw_array_count(source));
    return LW_OK;
}

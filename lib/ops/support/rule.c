/* Checks and arithmetic on types, shapes and fields that may be partly unknown. */
#include "ops/support/rule.h"

lw_status lw_require_inputs(lw_call *call, size_t first) {
    for (size_t i = first; i < call->input_count; i++) {
        if (call->inputs[i] == NULL) {
            return LW_REJECT(call, "input %zu is missing", i);
        }
    }
    return LW_OK;
}

static lw_status require_type(lw_call *call, const char *what, const lw_array *array, bool fits,
                              const char *expected) {
    if (fits || array->dtype == LW_DTYPE_UNKNOWN) {
        return LW_OK;
    }
    return LW_REJECT(call, "%s is %s, and must be %s", what, lw_dtype_name(array->dtype), expected);
}

lw_status lw_require_float(lw_call *call, const char *what, const lw_array *array) {
    return require_type(call, what, array, lw_dtype_is_float(array->dtype), "a float");
}

lw_status lw_require_integer(lw_call *call, const char *what, const lw_array *array) {
    return require_type(call, what, array, lw_dtype_is_integer(array->dtype), "an integer");
}

lw_status lw_require_bool(lw_call *call, const char *what, const lw_array *array) {
    return require_type(call, what, array, array->dtype == LW_BOOL, "bool");
}

lw_status lw_require_like(lw_call *call, const char *what, const lw_array *array,
                          const lw_array *model) {
    if (array->dtype == model->dtype || array->dtype == LW_DTYPE_UNKNOWN ||
        model->dtype == LW_DTYPE_UNKNOWN ||
        (lw_dtype_is_float(array->dtype) && lw_dtype_is_float(model->dtype))) {
        return LW_OK;
    }
    return LW_REJECT(call, "%s is %s, and must be %s", what, lw_dtype_name(array->dtype),
                     lw_dtype_name(model->dtype));
}

lw_status lw_common_dtype(lw_call *call, size_t first, lw_dtype *dtype) {
    *dtype = LW_DTYPE_UNKNOWN;
    for (size_t i = first; i < call->input_count; i++) {
        lw_dtype next = call->inputs[i] != NULL ? call->inputs[i]->dtype : LW_DTYPE_UNKNOWN;
        if (next == LW_DTYPE_UNKNOWN || next == *dtype) {
            continue;
        }
        if (*dtype != LW_DTYPE_UNKNOWN && !(lw_dtype_is_float(*dtype) && lw_dtype_is_float(next))) {
            return LW_REJECT(call, "its inputs mix %s and %s", lw_dtype_name(*dtype),
                             lw_dtype_name(next));
        }
        *dtype = next > *dtype ? next : *dtype;
    }
    return LW_OK;
}

lw_status lw_require_rank(lw_call *call, const char *what, const lw_array *array, int lowest,
                          int highest) {
    int rank = array != NULL ? array->shape.rank : LW_RANK_UNKNOWN;
    if (rank < 0 || (rank >= lowest && rank <= highest)) {
        return LW_OK;
    }
    if (lowest == highest) {
        return LW_REJECT(call, "%s has rank %d, and must have rank %d", what, rank, lowest);
    }
    return LW_REJECT(call, "%s has rank %d, and must have rank %d to %d", what, rank, lowest,
                     highest);
}

lw_status lw_require_shape(lw_call *call, const char *what, const lw_array *array,
                           lw_shape expected) {
    if (array == NULL || expected.rank < 0) {
        return LW_OK;
    }
    LW_TRY(lw_require_rank(call, what, array, expected.rank, expected.rank));
    for (int axis = 0; axis < array->shape.rank; axis++) {
        int64_t size = array->shape.dims[axis];
        if (size >= 0 && expected.dims[axis] >= 0 && size != expected.dims[axis]) {
            return LW_REJECT(call, "%s has size %" PRId64 " on axis %d, and must have %" PRId64,
                             what, size, axis, expected.dims[axis]);
        }
    }
    return LW_OK;
}

lw_status lw_require_count(lw_call *call, const char *what, const lw_array *array, int64_t count) {
    int64_t actual = array != NULL ? lw_shape_count(&array->shape) : -1;
    if (actual < 0 || count < 0 || actual == count) {
        return LW_OK;
    }
    return LW_REJECT(call, "%s has %" PRId64 " elements, and must have %" PRId64, what, actual,
                     count);
}

lw_shape lw_shape_or_open(const lw_shape *shape, int rank) {
    if (shape->rank >= 0) {
        return *shape;
    }
    lw_shape open = {.rank = rank};
    for (int axis = 0; axis < rank; axis++) {
        open.dims[axis] = LW_DIM_UNKNOWN;
    }
    return open;
}

void lw_keep_shared_sizes(lw_shape *shape, const lw_shape *other) {
    if (shape->rank != other->rank) {
        shape->rank = LW_RANK_UNKNOWN;
    }
    for (int axis = 0; axis < shape->rank; axis++) {
        if (shape->dims[axis] != other->dims[axis]) {
            shape->dims[axis] = LW_DIM_UNKNOWN;
        }
    }
}

lw_status lw_set_rank(lw_call *call, lw_shape *shape, size_t rank) {
    if (rank > LW_MAX_RANK) {
        return LW_FAIL(call->error, LW_ERROR_LIMIT, "the result has %zu axes; the limit is %d",
                       rank, LW_MAX_RANK);
    }
    *shape = lw_shape_or_open(&(lw_shape){.rank = LW_RANK_UNKNOWN}, (int)rank);
    return LW_OK;
}

static int64_t dim_from_end(const lw_shape *shape, int distance) {
    return distance <= shape->rank ? shape->dims[shape->rank - distance] : 1;
}

lw_status lw_broadcast(lw_call *call, lw_shape *shape, const lw_shape *other) {
    if (shape->rank < 0 || other->rank < 0) {
        shape->rank = LW_RANK_UNKNOWN;
        return LW_OK;
    }
    lw_shape result = {.rank = shape->rank > other->rank ? shape->rank : other->rank};
    for (int distance = 1; distance <= result.rank; distance++) {
        int64_t a = dim_from_end(shape, distance);
        int64_t b = dim_from_end(other, distance);
        int64_t *size = &result.dims[result.rank - distance];
        if (a == b || a == 1 || b == 1) {
            *size = a == 1 ? b : a;
        } else if (a >= 0 && b >= 0) {
            return LW_REJECT(call, "sizes %" PRId64 " and %" PRId64 " on axis %d do not broadcast",
                             a, b, result.rank - distance);
        } else if (a < 0 && b < 0) {
            *size = LW_DIM_UNKNOWN; /* Either may turn out to be 1. */
        } else {
            *size = a >= 0 ? a : b;
        }
    }
    *shape = result;
    return LW_OK;
}

lw_status lw_require_broadcast(lw_call *call, const char *what, const lw_array *operand,
                               const lw_shape *shape) {
    if (operand == NULL) {
        return LW_OK;
    }
    lw_array broadcast = {.shape = *shape};
    LW_TRY(lw_broadcast(call, &broadcast.shape, &operand->shape));
    return lw_require_shape(call, what, &broadcast, *shape);
}

lw_status lw_broadcast_inputs(lw_call *call) {
    LW_TRY(lw_require_inputs(call, 0));
    call->outputs[0].shape = (lw_shape){0};
    for (size_t i = 0; i < call->input_count; i++) {
        LW_TRY(lw_broadcast(call, &call->outputs[0].shape, &call->inputs[i]->shape));
    }
    return LW_OK;
}

lw_status lw_align_second_input(lw_call *call, int64_t axis) {
    if (axis < 0 || call->inputs[1] == NULL || call->inputs[1]->shape.rank < 0) {
        return LW_OK;
    }
    lw_array *aligned = NULL;
    LW_SCRATCH(call, aligned, 1);
    *aligned = *call->inputs[1];
    while (aligned->shape.rank <
           call->inputs[0]->shape.rank - (axis < LW_MAX_RANK ? axis : LW_MAX_RANK)) {
        aligned->shape.dims[aligned->shape.rank++] = 1;
    }
    call->inputs[1] = aligned;
    return LW_OK;
}

lw_status lw_shape_from_list(lw_call *call, const char *what, lw_ints list, lw_shape *shape) {
    LW_TRY(lw_set_rank(call, shape, list.count));
    for (size_t i = 0; i < list.count; i++) {
        if (list.values[i] < 0 && !lw_is_open(call, list.values[i])) {
            return LW_REJECT(call, "%s has the negative size %" PRId64, what, list.values[i]);
        }
        shape->dims[i] = lw_dim_from_element(list.values[i]);
    }
    return LW_OK;
}

int64_t lw_dim_add(int64_t a, int64_t b) {
    if (a == 0 || b == 0) {
        return a == 0 ? b : a;
    }
    return a < 0 || b < 0 || a > INT64_MAX - b ? LW_DIM_UNKNOWN : a + b;
}

int64_t lw_dim_multiply(int64_t a, int64_t b) {
    if (a == 0 || b == 0) {
        return 0;
    }
    if (a == 1 || b == 1) {
        return a == 1 ? b : a;
    }
    return a < 0 || b < 0 || a > INT64_MAX / b ? LW_DIM_UNKNOWN : a * b;
}

int64_t lw_dim_product(const lw_shape *shape, int first_axis, int end_axis) {
    int64_t product = 1;
    for (int axis = first_axis; axis < end_axis; axis++) {
        product = lw_dim_multiply(product, shape->dims[axis]);
    }
    return product;
}

lw_status lw_divide_dim(lw_call *call, const char *what, int64_t *dim, int64_t divisor) {
    if (*dim >= 0 && *dim % divisor != 0) {
        return LW_REJECT(call, "%s does not divide the input: %" PRId64 " by %" PRId64, what, *dim,
                         divisor);
    }
    *dim = *dim >= 0 ? *dim / divisor : LW_DIM_UNKNOWN;
    return LW_OK;
}

lw_status lw_merge_dim(lw_call *call, const char *what, int64_t *dim, int64_t other) {
    if (*dim >= 0 && other >= 0 && *dim != other) {
        return LW_REJECT(call, "%s differ: %" PRId64 " and %" PRId64, what, *dim, other);
    }
    if (other >= 0 || *dim == LW_DIM_UNKNOWN) {
        *dim = other;
    }
    return LW_OK;
}

lw_status lw_resolve_axis(lw_call *call, const char *what, int64_t *axis, int rank) {
    if (*axis < -rank || *axis >= rank) {
        return LW_REJECT(call, "%s: there is no axis %" PRId64 " at rank %d", what, *axis, rank);
    }
    *axis += *axis < 0 ? rank : 0;
    return LW_OK;
}

lw_status lw_resolve_axes(lw_call *call, const char *what, lw_ints *axes, int rank) {
    int64_t *resolved = NULL;
    LW_SCRATCH(call, resolved, axes->count);
    unsigned seen = 0;
    for (size_t i = 0; i < axes->count; i++) {
        resolved[i] = axes->values[i];
        LW_TRY(lw_resolve_axis(call, what, &resolved[i], rank));
        if (lw_has_bit(seen, (size_t)resolved[i])) {
            return LW_REJECT(call, "%s has axis %" PRId64 " twice", what, resolved[i]);
        }
        seen |= 1U << resolved[i];
    }
    axes->values = resolved;
    return LW_OK;
}

lw_status lw_list_axes(lw_call *call, unsigned set, lw_ints *axes) {
    int64_t *values = NULL;
    LW_SCRATCH(call, values, LW_MAX_RANK);
    *axes = (lw_ints){values, 0};
    for (int axis = 0; axis < LW_MAX_RANK; axis++) {
        if (lw_has_bit(set, axis)) {
            values[axes->count++] = axis;
        }
    }
    return LW_OK;
}

lw_status lw_resolve_axis_set(lw_call *call, const char *what, lw_ints *axes, int rank,
                              unsigned *set) {
    *set = 0;
    for (size_t i = 0; i < axes->count; i++) {
        int64_t axis = axes->values[i];
        LW_TRY(lw_resolve_axis(call, what, &axis, rank));
        *set |= 1U << axis;
    }
    return lw_list_axes(call, *set, axes);
}

lw_status lw_require_length(lw_call *call, const char *what, size_t length, size_t expected) {
    if (length == expected) {
        return LW_OK;
    }
    return LW_REJECT(call, "%s has %zu values, and must have %zu", what, length, expected);
}

lw_status lw_default_list(lw_call *call, const char *what, lw_ints *list, size_t count,
                          int64_t usual) {
    if (list->count > 0) {
        return lw_require_length(call, what, list->count, count);
    }
    int64_t *values = NULL;
    LW_SCRATCH(call, values, count);
    for (size_t i = 0; i < count; i++) {
        values[i] = usual;
    }
    *list = (lw_ints){values, count};
    return LW_OK;
}

lw_status lw_require_range(lw_call *call, const char *what, lw_ints list, int64_t lowest) {
    for (size_t i = 0; i < list.count; i++) {
        if (list.values[i] < lowest || list.values[i] > INT32_MAX) {
            return LW_REJECT(call, "%s has %" PRId64 ", and must be from %" PRId64 " to %d", what,
                             list.values[i], lowest, INT32_MAX);
        }
    }
    return LW_OK;
}

lw_status lw_infer_same(lw_call *call) {
    call->outputs[0] = (lw_array){call->inputs[0]->dtype, call->inputs[0]->shape, NULL};
    return LW_OK;
}

lw_status lw_run_copy(lw_call *call) {
    lw_range focus = lw_take_focus(call);
    lw_array_copy(&call->outputs[0], focus.first, call->inputs[0], focus.first,
                  focus.end - focus.first);
    return LW_OK;
}

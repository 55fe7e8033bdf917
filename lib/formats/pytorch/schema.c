/* The small parts of a program's JSON: unions, references to values, and types. */
#include "formats/pytorch/reader.h"

#include <string.h>

enum {
    STRIDED_LAYOUT = 7,
};

const char *lw_torch_string(const json_t *object, const char *key) {
    const char *string = json_string_value(json_object_get(object, key));
    return string != NULL ? string : "";
}

const char *lw_torch_open_union(const json_t *object, const json_t **content) {
    void *member = json_object_size(object) == 1 ? json_object_iter((json_t *)object) : NULL;
    *content = member != NULL ? json_object_iter_value(member) : NULL;
    return member != NULL ? json_object_iter_key(member) : "";
}

const char *lw_torch_reference(const json_t *item) {
    const json_t *content = NULL;
    const char *tag = lw_torch_open_union(item, &content);
    if (lw_is_listed(tag, "name as_name")) {
        return json_string_value(content);
    }
    bool wraps =
        lw_is_listed(tag, "as_tensor as_optional_tensor as_sym_int as_sym_float as_sym_bool");
    return wraps ? lw_torch_reference(content) : NULL;
}

static lw_dtype dtype_of(int64_t code) {
    static const lw_dtype dtypes[] = {
        [1] = LW_UINT8,
        [2] = LW_INT8,
        [3] = LW_INT16,
        [4] = LW_INT32,
        [5] = LW_INT64,
        [6] = LW_FLOAT16,
        [7] = LW_FLOAT32,
        [8] = LW_FLOAT64,
        [10] = LW_COMPLEX64,
        [11] = LW_COMPLEX128,
        [12] = LW_BOOL,
        [13] = LW_BFLOAT16,
        [28] = LW_UINT16,
        [29] = LW_FLOAT8_E4M3FN,
        [30] = LW_FLOAT8_E5M2,
        [31] = LW_FLOAT8_E4M3FNUZ,
        [32] = LW_FLOAT8_E5M2FNUZ,
        [33] = LW_FLOAT8_E8M0,
        [34] = LW_UINT32,
        [35] = LW_UINT64,
    };
    return (uint64_t)code < LW_COUNT(dtypes) ? dtypes[code] : LW_DTYPE_UNKNOWN;
}

/* The number, or else what it was in the sample; -1 if that is not known either. */
static int64_t sample_of(const json_t *size) {
    const json_t *hint = json_object_get(json_object_get(size, "as_expr"), "hint");
    const json_t *number = json_object_get(hint != NULL ? hint : size, "as_int");
    return json_is_integer(number) && json_integer_value(number) >= 0 ? json_integer_value(number)
                                                                      : -1;
}

/* An open size is an expression of SymPy. It has a name if that is "Symbol('s77', ...)". */
static lw_status read_dim(lw_torch_reader *reader, const json_t *size, int64_t *dim) {
    static const char opening[] = "Symbol('";
    const json_t *open = json_object_get(size, "as_expr");
    const char *expression = lw_torch_string(open, "expr_str");
    *dim = open != NULL ? LW_DIM_UNKNOWN : sample_of(size);
    if (strncmp(expression, opening, strlen(opening)) != 0) {
        return LW_OK;
    }
    const char *start = expression + strlen(opening);
    const char *name = lw_arena_substring(&reader->scratch, start, strcspn(start, "'"));
    return name != NULL ? lw_builder_dim(reader->builder, name, dim, reader->error)
                        : LW_NO_MEMORY(reader->error);
}

lw_status lw_torch_read_type(lw_torch_reader *reader, const json_t *meta, lw_torch_type *type) {
    const json_t *sizes = json_object_get(meta, "sizes");
    const json_t *strides = json_object_get(meta, "strides");
    size_t rank = json_array_size(sizes);
    if (rank > LW_MAX_RANK) {
        return LW_FAIL(reader->error, LW_ERROR_LIMIT, "a tensor has %zu axes; the limit is %d",
                       rank, LW_MAX_RANK);
    }
    int64_t *numbers = NULL;
    LW_TORCH_ALLOCATE(reader, numbers, 2 * rank);
    bool is_strided = json_integer_value(json_object_get(meta, "layout")) == STRIDED_LAYOUT;
    int64_t code = json_integer_value(json_object_get(meta, "dtype"));
    *type = (lw_torch_type){
        .dtype = is_strided ? dtype_of(code) : LW_DTYPE_UNKNOWN,
        .shape.rank = (int)rank,
        .sample_sizes = numbers,
        .strides = numbers + rank,
        .offset = sample_of(json_object_get(meta, "storage_offset")),
    };
    for (size_t axis = 0; axis < rank; axis++) {
        numbers[axis] = sample_of(json_array_get(sizes, axis));
        numbers[rank + axis] = sample_of(json_array_get(strides, axis));
        LW_TRY(read_dim(reader, json_array_get(sizes, axis), &type->shape.dims[axis]));
    }
    return LW_OK;
}

lw_status lw_torch_find_type(lw_torch_reader *reader, const json_t *graph, const char *key,
                             lw_torch_type *type) {
    static const struct {
        const char *table;
        lw_dtype dtype;
    } numbers[] = {{"sym_int_values", LW_INT64},
                   {"sym_float_values", LW_FLOAT64},
                   {"sym_bool_values", LW_BOOL}};
    const json_t *meta = json_object_get(json_object_get(graph, "tensor_values"), key);
    if (meta != NULL) {
        return lw_torch_read_type(reader, meta, type);
    }
    *type = (lw_torch_type){.shape.rank = LW_RANK_UNKNOWN};
    for (size_t i = 0; i < LW_COUNT(numbers); i++) {
        if (json_object_get(json_object_get(graph, numbers[i].table), key) != NULL) {
            *type = (lw_torch_type){.dtype = numbers[i].dtype, .is_number = true};
        }
    }
    return LW_OK;
}

bool lw_torch_is_contiguous(const lw_torch_type *type) {
    uint64_t expected = 1;
    for (int axis = type->shape.rank - 1; axis >= 0; axis--) {
        if (type->sample_sizes[axis] != 1 && (uint64_t)type->strides[axis] != expected) {
            return false;
        }
        expected *= (uint64_t)type->sample_sizes[axis];
    }
    return true;
}

bool lw_torch_lie_alike(const lw_torch_type *a, const lw_torch_type *b) {
    bool alike = lw_shape_equal(&a->shape, &b->shape);
    for (int axis = 0; alike && axis < a->shape.rank; axis++) {
        alike = a->shape.dims[axis] == 1 || a->strides[axis] == b->strides[axis];
    }
    return alike;
}

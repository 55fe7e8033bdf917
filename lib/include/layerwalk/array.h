/* Element types, shapes and dense row-major arrays. */
#ifndef LAYERWALK_ARRAY_H
#define LAYERWALK_ARRAY_H

#include <layerwalk/error.h>

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

LW_BEGIN_DECLS

/* Files store these by name, never by number. */
typedef enum lw_dtype {
    LW_DTYPE_UNKNOWN,
    LW_BOOL,
    LW_INT2,
    LW_UINT2,
    LW_INT4,
    LW_UINT4,
    LW_INT8,
    LW_UINT8,
    LW_INT16,
    LW_UINT16,
    LW_INT32,
    LW_UINT32,
    LW_INT64,
    LW_UINT64,
    LW_FLOAT4_E2M1,
    LW_FLOAT8_E4M3FN,
    LW_FLOAT8_E4M3FNUZ,
    LW_FLOAT8_E5M2,
    LW_FLOAT8_E5M2FNUZ,
    LW_FLOAT8_E8M0,
    LW_FLOAT16,
    LW_BFLOAT16,
    LW_FLOAT32,
    LW_FLOAT64,
    /* Tensors of the remaining types load and draw, but hold no numbers that Layerwalk reads. */
    LW_COMPLEX64,
    LW_COMPLEX128,
    LW_STRING,
    LW_DTYPE_COUNT,
} lw_dtype;

typedef struct lw_dtype_info {
    const char *name; /* As numpy and ml_dtypes spell it: "float32". */
    int bits;        /* Per element; elements under 8 bits are packed, the first in the low bits. */
    bool is_integer; /* Includes bool. */
    bool is_float;
    bool is_signed;
    double lowest; /* The finite range. */
    double highest;
    double epsilon;  /* Floats: the gap between 1 and the next value. */
    double smallest; /* Floats: the least positive value. */
} lw_dtype_info;

/* Never NULL: a value outside the enum is described as unknown. */
LW_API const lw_dtype_info *lw_dtype_describe(lw_dtype dtype);
LW_API const char *lw_dtype_name(lw_dtype dtype);
LW_API bool lw_dtype_is_float(lw_dtype dtype);
LW_API bool lw_dtype_is_integer(lw_dtype dtype);
LW_API bool lw_dtype_is_numeric(lw_dtype dtype);
/* LW_DTYPE_UNKNOWN if no type has this name. */
LW_API lw_dtype lw_dtype_from_name(const char *name);
/* Between element types and ONNX's numbers for them, where 0 is unknown. */
LW_API lw_dtype lw_dtype_from_onnx(int64_t number);
LW_API int lw_dtype_to_onnx(lw_dtype dtype);
/* `dtype` if numpy has it, else a type that holds all its values. */
LW_API lw_dtype lw_dtype_for_numpy(lw_dtype dtype);
/* From "f64", "f32", "fp16" or "bf16"; "model" gives LW_DTYPE_UNKNOWN. */
LW_API LW_MUST_USE lw_status lw_parse_precision(const char *name, lw_dtype *dtype, lw_error *error);
/* What `value` becomes when it is stored as `dtype`. */
LW_API double lw_dtype_round(lw_dtype dtype, double value);

enum {
    LW_MAX_RANK = 12,
    LW_RANK_UNKNOWN = -1,
    LW_DIM_UNKNOWN = -1,
};

/* A negative dimension is not known before a run. It is LW_DIM_UNKNOWN or stands for a name such as
 * "batch", which lw_network_dim_name() gives; copying the number carries the name along. */
typedef struct lw_shape {
    int rank;
    int64_t dims[LW_MAX_RANK];
} lw_shape;

#define LW_SHAPE(...) ((lw_shape){(int)LW_COUNT(((int64_t[]){__VA_ARGS__})), {__VA_ARGS__}})

/* The number of elements, or -1 if it is unknown or too large for any memory. */
LW_API int64_t lw_shape_count(const lw_shape *shape);
LW_API bool lw_shape_equal(const lw_shape *a, const lw_shape *b);

/* `data` is little-endian and need not be aligned. It is NULL where only the type and the shape are
 * known. Whoever hands out an array says who owns its data. */
typedef struct lw_array {
    lw_dtype dtype;
    lw_shape shape;
    void *data;
} lw_array;

/* Both are 0 if the shape is not known. */
LW_API size_t lw_array_count(const lw_array *array);
LW_API size_t lw_array_bytes(const lw_array *array);

/* Gives `array` uninitialised data for its type and shape, which lw_array_free() releases. Fails if
 * the type is not numeric, the shape is unknown, or the machine has less memory than that. */
LW_API LW_MUST_USE lw_status lw_array_allocate(lw_array *array, lw_error *error);
LW_API void lw_array_free(lw_array *array);

/* Allocates `result` and fills it with the elements of `source` as `dtype`. */
LW_API LW_MUST_USE lw_status lw_array_convert(const lw_array *source, lw_dtype dtype,
                                              lw_array *result, lw_error *error);

/* Runs of elements of any numeric type, by flat index; the caller keeps within bounds.
 *
 * Storing a double rounds to nearest even in a float type. In an integer type it truncates, then
 * wraps, with NaN as 0 and the 64-bit limits saturating. Integers wrap; uint64 travels through
 * int64_t as its bit pattern. */
LW_API void lw_array_read(const lw_array *array, size_t start, size_t count, double *values);
LW_API void lw_array_write(lw_array *array, size_t start, size_t count, const double *values);
LW_API void lw_array_read_ints(const lw_array *array, size_t start, size_t count, int64_t *values);
LW_API void lw_array_write_ints(lw_array *array, size_t start, size_t count, const int64_t *values);
LW_API double lw_array_get(const lw_array *array, size_t index);
LW_API void lw_array_set(lw_array *array, size_t index, double value);
LW_API int64_t lw_array_get_int(const lw_array *array, size_t index);
LW_API void lw_array_set_int(lw_array *array, size_t index, int64_t value);

/* Copies a run of elements: bit for bit between equal types, by value otherwise. */
LW_API void lw_array_copy(lw_array *target, size_t target_start, const lw_array *source,
                          size_t source_start, size_t count);

/* Borrowed lists of numbers. */
typedef struct lw_ints {
    const int64_t *values;
    size_t count;
} lw_ints;

typedef struct lw_floats {
    const double *values;
    size_t count;
} lw_floats;

#define LW_INTS(...) ((lw_ints){(int64_t[]){__VA_ARGS__}, LW_COUNT(((int64_t[]){__VA_ARGS__}))})
#define LW_FLOATS(...) ((lw_floats){(double[]){__VA_ARGS__}, LW_COUNT(((double[]){__VA_ARGS__}))})

/* real = scale * (stored - zero_point), for the whole tensor or for each index along `axis`. No
 * scales means that the tensor is not quantised. */
typedef struct lw_quantisation {
    lw_floats scales;
    lw_ints zero_points;
    int axis;
} lw_quantisation;

LW_END_DECLS

#ifdef __cplusplus
#include <layerwalk/cxx.h>
#endif

#endif

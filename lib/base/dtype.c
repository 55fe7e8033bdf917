/* The table of element types. */
#include <layerwalk/array.h>

#include <float.h>
#include <string.h>

#define INTEGER(name, bits, lowest, highest)                                                       \
    { name, bits, true, false, (lowest) < 0, (double)(lowest), (double)(highest), 0, 0 }
#define REAL(name, bits, highest, epsilon, smallest)                                               \
    { name, bits, false, true, true, -(highest), highest, epsilon, smallest }

static const lw_dtype_info dtypes[LW_DTYPE_COUNT] = {
    [LW_DTYPE_UNKNOWN] = {.name = "unknown"},
    [LW_BOOL] = INTEGER("bool", 8, 0, 1),
    [LW_INT2] = INTEGER("int2", 2, -2, 1),
    [LW_UINT2] = INTEGER("uint2", 2, 0, 3),
    [LW_INT4] = INTEGER("int4", 4, -8, 7),
    [LW_UINT4] = INTEGER("uint4", 4, 0, 15),
    [LW_INT8] = INTEGER("int8", 8, INT8_MIN, INT8_MAX),
    [LW_UINT8] = INTEGER("uint8", 8, 0, UINT8_MAX),
    [LW_INT16] = INTEGER("int16", 16, INT16_MIN, INT16_MAX),
    [LW_UINT16] = INTEGER("uint16", 16, 0, UINT16_MAX),
    [LW_INT32] = INTEGER("int32", 32, INT32_MIN, INT32_MAX),
    [LW_UINT32] = INTEGER("uint32", 32, 0, UINT32_MAX),
    [LW_INT64] = INTEGER("int64", 64, INT64_MIN, INT64_MAX),
    [LW_UINT64] = INTEGER("uint64", 64, 0, UINT64_MAX),
    [LW_FLOAT4_E2M1] = REAL("float4_e2m1fn", 4, 6, 0x1p-1, 0x1p-1),
    [LW_FLOAT8_E4M3FN] = REAL("float8_e4m3fn", 8, 448, 0x1p-3, 0x1p-9),
    [LW_FLOAT8_E4M3FNUZ] = REAL("float8_e4m3fnuz", 8, 240, 0x1p-3, 0x1p-10),
    [LW_FLOAT8_E5M2] = REAL("float8_e5m2", 8, 57344, 0x1p-2, 0x1p-16),
    [LW_FLOAT8_E5M2FNUZ] = REAL("float8_e5m2fnuz", 8, 57344, 0x1p-2, 0x1p-17),
    [LW_FLOAT8_E8M0] = {"float8_e8m0fnu", 8, false, true, false, 0x1p-127, 0x1p127, 1, 0x1p-127},
    [LW_FLOAT16] = REAL("float16", 16, 65504, 0x1p-10, 0x1p-24),
    [LW_BFLOAT16] = REAL("bfloat16", 16, 0x1.fep127, 0x1p-7, 0x1p-133),
    [LW_FLOAT32] = REAL("float32", 32, FLT_MAX, FLT_EPSILON, FLT_TRUE_MIN),
    [LW_FLOAT64] = REAL("float64", 64, DBL_MAX, DBL_EPSILON, DBL_TRUE_MIN),
    [LW_COMPLEX64] = {.name = "complex64", .bits = 64},
    [LW_COMPLEX128] = {.name = "complex128", .bits = 128},
    [LW_STRING] = {.name = "string"},
};

const lw_dtype_info *lw_dtype_describe(lw_dtype dtype) {
    return &dtypes[(unsigned)dtype < LW_DTYPE_COUNT ? dtype : LW_DTYPE_UNKNOWN];
}

const char *lw_dtype_name(lw_dtype dtype) {
    return lw_dtype_describe(dtype)->name;
}

bool lw_dtype_is_float(lw_dtype dtype) {
    return lw_dtype_describe(dtype)->is_float;
}

bool lw_dtype_is_integer(lw_dtype dtype) {
    return lw_dtype_describe(dtype)->is_integer;
}

bool lw_dtype_is_numeric(lw_dtype dtype) {
    return lw_dtype_is_float(dtype) || lw_dtype_is_integer(dtype);
}

lw_dtype lw_dtype_from_name(const char *name) {
    for (int dtype = 0; dtype < LW_DTYPE_COUNT; dtype++) {
        if (strcmp(dtypes[dtype].name, name) == 0) {
            return (lw_dtype)dtype;
        }
    }
    return LW_DTYPE_UNKNOWN;
}

static const struct precision {
    const char *name;
    lw_dtype dtype;
} precisions[] = {
    {"model", LW_DTYPE_UNKNOWN}, {"f64", LW_FLOAT64},  {"f32", LW_FLOAT32},  {"fp16", LW_FLOAT16},
    {"bf16", LW_BFLOAT16},       {"fp64", LW_FLOAT64}, {"fp32", LW_FLOAT32}, {"f16", LW_FLOAT16},
};

lw_status lw_parse_precision(const char *name, lw_dtype *dtype, lw_error *error) {
    for (size_t i = 0; i < LW_COUNT(precisions); i++) {
        *dtype = precisions[i].dtype;
        if (strcmp(precisions[i].name, name) == 0 ||
            (i > 0 && *dtype == lw_dtype_from_name(name))) {
            return LW_OK;
        }
    }
    return LW_FAIL(error, LW_ERROR_INVALID,
                   "precision is \"%s\"; it can be f64, f32, fp16, bf16 or model", name);
}

double lw_dtype_round(lw_dtype dtype, double value) {
    uint64_t storage = 0;
    lw_array scalar = {.dtype = dtype, .data = &storage};
    lw_array_set(&scalar, 0, value);
    return lw_array_get(&scalar, 0);
}

/* How an IR file spells element types and sizes. */
#include "formats/openvino/document.h"

#include <layerwalk/text.h>

#include <string.h>
#include <strings.h>

static const struct {
    const char *element;
    const char *precision;
} spellings[LW_DTYPE_COUNT] = {
    [LW_BOOL] = {"boolean", "BOOL"},
    [LW_INT4] = {"i4", "I4"},
    [LW_UINT4] = {"u4", "U4"},
    [LW_INT8] = {"i8", "I8"},
    [LW_UINT8] = {"u8", "U8"},
    [LW_INT16] = {"i16", "I16"},
    [LW_UINT16] = {"u16", "U16"},
    [LW_INT32] = {"i32", "I32"},
    [LW_UINT32] = {"u32", "U32"},
    [LW_INT64] = {"i64", "I64"},
    [LW_UINT64] = {"u64", "U64"},
    [LW_FLOAT4_E2M1] = {"f4e2m1", "F4E2M1"},
    [LW_FLOAT8_E4M3FN] = {"f8e4m3", "F8E4M3"},
    [LW_FLOAT8_E5M2] = {"f8e5m2", "F8E5M2"},
    [LW_FLOAT8_E8M0] = {"f8e8m0", "F8E8M0"},
    [LW_FLOAT16] = {"f16", "FP16"},
    [LW_BFLOAT16] = {"bf16", "BF16"},
    [LW_FLOAT32] = {"f32", "FP32"},
    [LW_FLOAT64] = {"f64", "FP64"},
    [LW_STRING] = {"string", "STRING"},
};

lw_dtype lw_ir_dtype(const char *name) {
    for (size_t i = 0; i < LW_DTYPE_COUNT; i++) {
        if (spellings[i].element != NULL && (strcasecmp(name, spellings[i].element) == 0 ||
                                             strcasecmp(name, spellings[i].precision) == 0)) {
            return (lw_dtype)i;
        }
    }
    return LW_DTYPE_UNKNOWN;
}

const char *lw_ir_dtype_name(lw_dtype dtype) {
    return spellings[dtype].element;
}

const char *lw_ir_precision_name(lw_dtype dtype) {
    return spellings[dtype].precision;
}

bool lw_ir_parse_dim(const char *text, int64_t *dim) {
    if (lw_parse_int(text, dim)) {
        return *dim >= LW_DIM_UNKNOWN;
    }
    *dim = LW_DIM_UNKNOWN;
    return strchr(text, '?') != NULL || strstr(text, "..") != NULL;
}

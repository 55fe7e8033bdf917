/* When ONNX gained its operators and its types. Nothing older than opset 7 is written. */
#include "scribe.h"

#include <string.h>

/* Those that are not here took, by opset 7, every type that they ever did. */
static const struct arrival {
    const char *type;
    int since;
    int wide_integers; /* Of 32 and 64 bits; 0 if no later. */
    int narrow_integers;
    int truth_values;
} arrivals[] = {
    {"Acosh", 9, 0, 0, 0},
    {"Add", 7, 7, 14, 0},
    {"AffineGrid", 20, 0, 0, 0},
    {"Asinh", 9, 0, 0, 0},
    {"Atanh", 9, 0, 0, 0},
    {"Attention", 23, 0, 0, 0},
    {"Bernoulli", 15, 0, 0, 0},
    {"BitCast", 26, 0, 0, 0},
    {"BitShift", 11, 0, 0, 0},
    {"BitwiseAnd", 18, 0, 0, 0},
    {"BitwiseNot", 18, 0, 0, 0},
    {"BitwiseOr", 18, 0, 0, 0},
    {"BitwiseXor", 18, 0, 0, 0},
    {"BlackmanWindow", 17, 0, 0, 0},
    {"Celu", 12, 0, 0, 0},
    {"CenterCropPad", 18, 0, 0, 0},
    {"Clip", 7, 12, 12, 0},
    {"Col2Im", 18, 0, 0, 0},
    {"Compress", 9, 0, 0, 0},
    {"ConstantOfShape", 9, 0, 0, 0},
    {"ConvInteger", 10, 0, 0, 0},
    {"Cosh", 9, 0, 0, 0},
    {"CumProd", 26, 0, 0, 0},
    {"CumSum", 11, 0, 0, 0},
    {"DFT", 17, 0, 0, 0},
    {"DeformConv", 19, 0, 0, 0},
    {"DequantizeLinear", 10, 0, 0, 0},
    {"Det", 11, 0, 0, 0},
    {"Div", 7, 7, 14, 0},
    {"DynamicQuantizeLinear", 11, 0, 0, 0},
    {"Einsum", 12, 0, 0, 0},
    {"Erf", 9, 0, 0, 0},
    {"Expand", 8, 0, 0, 0},
    {"EyeLike", 9, 0, 0, 0},
    {"Flatten", 7, 9, 9, 9},
    {"GatherElements", 11, 0, 0, 0},
    {"GatherND", 11, 0, 0, 0},
    {"Gemm", 7, 9, 9, 0},
    {"Greater", 7, 9, 9, 0},
    {"GridSample", 16, 0, 0, 0},
    {"HammingWindow", 17, 0, 0, 0},
    {"HannWindow", 17, 0, 0, 0},
    {"IsInf", 10, 0, 0, 0},
    {"IsNaN", 9, 0, 0, 0},
    {"Less", 7, 9, 9, 0},
    {"MatMul", 7, 9, 9, 0},
    {"MatMulInteger", 10, 0, 0, 0},
    {"Max", 7, 12, 12, 0},
    {"MaxPool", 7, 12, 12, 0},
    {"MaxUnpool", 9, 0, 0, 0},
    {"MelWeightMatrix", 17, 0, 0, 0},
    {"Min", 7, 12, 12, 0},
    {"Mod", 10, 0, 0, 0},
    {"Mul", 7, 7, 14, 0},
    {"NonMaxSuppression", 10, 0, 0, 0},
    {"NonZero", 9, 0, 0, 0},
    {"PRelu", 7, 9, 9, 0},
    {"Pad", 7, 11, 11, 13},
    {"Pow", 7, 12, 12, 0},
    {"QLinearConv", 10, 0, 0, 0},
    {"QLinearMatMul", 10, 0, 0, 0},
    {"QuantizeLinear", 10, 0, 0, 0},
    {"Range", 11, 0, 0, 0},
    {"ReduceMax", 7, 7, 12, 20},
    {"ReduceMin", 7, 7, 12, 20},
    {"Relu", 7, 14, 14, 0},
    {"Resize", 10, 0, 0, 0},
    {"ReverseSequence", 10, 0, 0, 0},
    {"RoiAlign", 10, 0, 0, 0},
    {"RotaryEmbedding", 23, 0, 0, 0},
    {"Round", 11, 0, 0, 0},
    {"STFT", 17, 0, 0, 0},
    {"Scan", 9, 0, 0, 0},
    {"ScatterElements", 11, 0, 0, 0},
    {"ScatterND", 11, 0, 0, 0},
    {"Shrink", 9, 0, 0, 0},
    {"Sign", 9, 0, 0, 0},
    {"Sinh", 9, 0, 0, 0},
    {"Sub", 7, 7, 14, 0},
    {"TensorScatter", 24, 0, 0, 0},
    {"ThresholdedRelu", 10, 0, 0, 0},
    {"TopK", 7, 11, 11, 0},
    {"Trilu", 14, 0, 0, 0},
    {"Unique", 11, 0, 0, 0},
    {"Where", 9, 0, 0, 0},
};

int lw_operator_opset(const char *type, lw_dtype dtype) {
    const lw_dtype_info *info = lw_dtype_describe(dtype);
    for (const struct arrival *row = arrivals; row < arrivals + LW_COUNT(arrivals); row++) {
        if (strcmp(row->type, type) == 0) {
            int integers = info->bits >= 32 ? row->wide_integers : row->narrow_integers;
            int typed = dtype == LW_BOOL ? row->truth_values : info->is_integer ? integers : 0;
            return typed > row->since ? typed : row->since;
        }
    }
    return LW_LOWEST_OPSET;
}

int lw_dtype_opset(lw_dtype dtype) {
    static const int since[LW_DTYPE_COUNT] = {
        [LW_BFLOAT16] = 13,    [LW_FLOAT8_E4M3FN] = 19,   [LW_FLOAT8_E4M3FNUZ] = 19,
        [LW_FLOAT8_E5M2] = 19, [LW_FLOAT8_E5M2FNUZ] = 19, [LW_INT4] = 21,
        [LW_UINT4] = 21,       [LW_FLOAT4_E2M1] = 23,     [LW_FLOAT8_E8M0] = 24,
        [LW_INT2] = 25,        [LW_UINT2] = 25,
    };
    return since[dtype] != 0 ? since[dtype] : LW_LOWEST_OPSET;
}

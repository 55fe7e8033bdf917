/* The limits of each precision. */
#include "replay/limits.h"

/* The unit roundoffs are 2^-53, 2^-24, 2^-11 and 2^-8. The wide types also accumulate in
 * themselves, and so are given more units than the narrow ones, which accumulate in float32. Noise
 * is at least four units, so that a trial outdoes real rounding. A quick exponential stops at
 * exp(-87), which is a little above the least normal number. The figures for use without replay lie
 * above what healthy runs of public models show, and below the faults that users care about. */
static const lw_precision_limits table[] = {
    /* own, close, noise, absolute, growth floor and factor, drift and its ceiling */
    [LW_FLOAT64] = {0x1p-44, 0x1p-42, 0x1p-46, 0x1p-1022, 1e-9, 20, 1e-8, 1e-2},
    [LW_FLOAT32] = {0x1p-17, 0x1p-15, 0x1p-19, 0x1p-125, 2e-4, 20, 5e-4, 1e-2},
    [LW_FLOAT16] = {0x1p-10, 0x1p-9, 0x1p-9, 0x1p-24, 1e-2, 10, 3e-2, 1e-1},
    [LW_BFLOAT16] = {0x1p-7, 0x1p-7, 0x1p-6, 0x1p-125, 5e-2, 10, 1e-1, 3e-1},
};

const lw_precision_limits *lw_limits_of(lw_dtype precision) {
    return &table[lw_is_precision(precision) ? precision : LW_FLOAT32];
}

/* TF32 has the fraction of float16. */
lw_dtype lw_coarsest_of(lw_numerics numerics) {
    lw_dtype products = numerics.tf32 ? LW_FLOAT16 : LW_DTYPE_UNKNOWN;
    return lw_coarser(numerics.storage, lw_coarser(numerics.accumulation, products));
}

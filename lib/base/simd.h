/* Marks a hot loop that is compiled a second time for processors with wider vectors. Both versions
 * round alike, since contraction is off. */
#ifndef LW_BASE_SIMD_H
#define LW_BASE_SIMD_H

#if defined(__x86_64__) && defined(__gnu_linux__) && !defined(__clang__)
#define LW_VECTORISED __attribute__((target_clones("avx2", "default")))
#else
#define LW_VECTORISED
#endif

#include <stdint.h>

/* Four doubles, and the result of comparing two such vectors: all bits set where it holds. */
enum {
    LW_LANES = 4,
};
typedef double lw_lanes __attribute__((vector_size(LW_LANES * sizeof(double)), aligned(8)));
typedef int64_t lw_lane_mask __attribute__((vector_size(LW_LANES * sizeof(double)), aligned(8)));

/* Macros, because passing a vector to a function depends on the instruction set. */
#define LW_LANES_ABS(lanes) ((lw_lanes)((lw_lane_mask)(lanes)&INT64_MAX))
#define LW_LANES_SUM(lanes) ((lanes)[0] + (lanes)[1] + (lanes)[2] + (lanes)[3])

#endif

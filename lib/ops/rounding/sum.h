/* Sums of many terms. They are as good as exact, unless the engine is to accumulate in a stated
 * type, or is in a trial: there they are off by what a running sum can lose. */
#ifndef LW_OPS_ROUNDING_SUM_H
#define LW_OPS_ROUNDING_SUM_H

#include "ops/support/product.h"

enum {
    LW_SUM_LANES = 16,
};

typedef struct lw_sum {
    double exact;
    lw_trial *trial;
    lw_dtype type; /* Of the running sum; unknown if none is kept. */
    /* A runtime keeps a partial sum in each lane of a vector, and trials try several widths. */
    size_t width;
    float lanes[LW_SUM_LANES];
    size_t count;
    double squares; /* Of the partial sums. */
} lw_sum;

lw_sum lw_sum_begin(const lw_engine *engine);
void lw_sum_run_on(lw_sum *sum, double term);
double lw_sum_end(const lw_sum *sum);

static inline void lw_sum_add(lw_sum *sum, double term) {
    sum->exact += term;
    if (sum->type != LW_DTYPE_UNKNOWN) {
        lw_sum_run_on(sum, term);
    }
}

typedef struct lw_moments {
    double mean;
    double variance;
} lw_moments;

/* The mean is taken to be 0 unless `centred`. */
lw_moments lw_moments_of(const lw_engine *engine, const double *values, size_t count, bool centred);

/* For float32 products. */

/* Whether the engine's numerics ask for lw_multiply_narrowly(). */
bool lw_multiplies_narrowly(const lw_engine *engine);
/* With factors in TF32, or with each partial sum rounded to 16 bits, or both. */
LW_MUST_USE lw_status lw_multiply_narrowly(lw_call *call, const lw_product *product, float *result);
/* Moves each element by what a running sum of its terms can lose. */
LW_MUST_USE lw_status lw_disturb_product(lw_call *call, const lw_product *product, float *result);

#endif

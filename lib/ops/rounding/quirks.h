/* Arithmetic that some runtimes do in place of what the model states. Kernels follow it
 * only while a hypothesis is tried. */
#ifndef LW_OPS_ROUNDING_QUIRKS_H
#define LW_OPS_ROUNDING_QUIRKS_H

#include "ops/support/product.h"

#include <math.h>

/* x86 without VNNI multiplies unsigned by signed bytes, and adds each two neighbouring products in
 * 16 bits, with saturation. */
typedef struct lw_pairing_rule {
    double input_step; /* An input x has the unsigned code x / input_step + input_zero. */
    double input_zero;
    bool weights_come_first; /* In the product, as in a convolution's. */
    /* A convolution's terms go by channel and then by tap, but its neighbours are channels. */
    size_t taps;
    bool spans_taps; /* The last of an odd number of channels has the next tap's first beside it. */
} lw_pairing_rule;

/* The floats of fewer bits to which the factors of products are rounded. */
typedef enum lw_factor_type {
    LW_FACTORS_AS_THEY_ARE,
    LW_FACTORS_TF32, /* With halves away from zero, as the instruction that converts to it rounds.
                      */
    LW_FACTORS_TF32_TO_EVEN,
    LW_FACTORS_TF32_CUT,
    LW_FACTORS_FLOAT16,
    LW_FACTORS_BFLOAT16,
} lw_factor_type;

struct lw_quirks {
    lw_factor_type factors;
    double (*round)(double steps); /* How a number of steps becomes whole; NULL for as stated. */
    bool codes_wrap;               /* Where they should saturate. */
    const lw_pairing_rule *saturated_pairs;
    /* The bits of fraction of a resize's step, and of what a layer's codes stand for; 0 for all. */
    int ratio_bits;
    int operand_bits;
    bool rounds_terms; /* A narrow sum takes products that are rounded too, and not fused. */
};

static inline double lw_fixed_point(double value, int bits) {
    return bits > 0 ? ldexp(round(ldexp(value, bits)), -bits) : value;
}

/* By the engine's quirks, or else by its numerics. */
lw_factor_type lw_factors_of(const lw_engine *engine);
void lw_round_factors(lw_factor_type type, float *values, size_t count);

/* Rounds and wraps numbers of steps as the engine's quirks do, if it has any. */
void lw_round_by_quirks(const lw_engine *engine, double *steps, size_t count, double zero_point,
                        lw_dtype codes);

/* Takes off a product of floats what its saturated pairs lose. Fails unless the weights are signed
 * bytes times a step. */
LW_MUST_USE lw_status lw_saturate_pairs(lw_call *call, const lw_product *product, lw_array *result,
                                        size_t start);

#endif

/* The float types of 16 bits and fewer, to and from double. */
#ifndef LW_BASE_MINIFLOAT_H
#define LW_BASE_MINIFLOAT_H

#include <layerwalk/array.h>

double lw_minifloat_decode(lw_dtype dtype, uint32_t code);

/* Rounds to nearest even. What is too large becomes infinity if the type has it, else NaN if it has
 * that, else its largest value. */
uint32_t lw_minifloat_encode(lw_dtype dtype, double value);

/* The same for many elements of float16 or bfloat16, at any alignment. */
void lw_halves_decode(lw_dtype dtype, const uint8_t *restrict bytes, size_t count,
                      double *restrict values);
void lw_halves_encode(lw_dtype dtype, uint8_t *restrict bytes, size_t count,
                      const double *restrict values);

#endif

/* The float types of 16 bits and fewer, to and from double. */
#ifndef LW_BASE_MINIFLOAT_H
#define LW_BASE_MINIFLOAT_H

#include <layerwalk/array.h>

double lw_minifloat_decode(lw_dtype dtype, uint32_t code);

/* Rounds to nearest even. What is too large becomes infinity if the type has it, else NaN if it has
 * that, else its largest value. */
uint32_t lw_minifloat_encode(lw_dtype dtype, double value);

#endif

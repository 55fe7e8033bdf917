/* Seeded random numbers that are the same on every machine. */
#ifndef LW_BASE_RANDOM_H
#define LW_BASE_RANDOM_H

#include <stdint.h>

typedef struct lw_random {
    uint64_t seed;
    uint64_t counter;
} lw_random;

/* Each name gives a separate stream, so that one tensor's values do not depend on the others. */
lw_random lw_random_stream(uint64_t seed, const char *name);
uint64_t lw_random_bits(lw_random *random);
/* In [0, 1). */
double lw_random_uniform(lw_random *random);
/* Mean 0, deviation 1. */
double lw_random_normal(lw_random *random);

#endif

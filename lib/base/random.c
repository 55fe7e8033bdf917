/* A counter-based generator: each draw is the hash of its position in the stream. */
#include "base/random.h"

#include <math.h>
#include <string.h>
#include <xxhash.h>

lw_random lw_random_stream(uint64_t seed, const char *name) {
    return (lw_random){.seed = XXH3_64bits_withSeed(name, strlen(name), seed)};
}

uint64_t lw_random_bits(lw_random *random) {
    random->counter++;
    return XXH3_64bits(random, sizeof *random);
}

double lw_random_uniform(lw_random *random) {
    return (double)(lw_random_bits(random) >> 11) * 0x1p-53;
}

double lw_random_normal(lw_random *random) {
    /* The Box-Muller transform. */
    double radius = sqrt(-2 * log(1 - lw_random_uniform(random)));
    return radius * cos(2 * M_PI * lw_random_uniform(random));
}

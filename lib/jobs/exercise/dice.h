/* Small random choices. */
#ifndef LW_JOBS_EXERCISE_DICE_H
#define LW_JOBS_EXERCISE_DICE_H

#include "base/random.h"

#include <layerwalk/array.h>

/* From `lowest` to `highest`, both included. */
static inline int64_t lw_between(lw_random *random, int64_t lowest, int64_t highest) {
    uint64_t span = highest > lowest ? (uint64_t)(highest - lowest) + 1 : 1;
    return lowest + (int64_t)(lw_random_bits(random) % span);
}

static inline bool lw_one_in(lw_random *random, int64_t odds) {
    return lw_between(random, 1, odds) == 1;
}

/* An element of an array. One that is listed twice comes twice as often. */
#define LW_PICK(random, choices) ((choices)[lw_random_bits(random) % LW_COUNT(choices)])

#endif

/* How weights were stored, as far as their numbers tell. A reader or a converter may have widened
 * them to float32 since, as MNN does with all that it packs. */
#ifndef LW_DIFF_TWINS_STORAGE_H
#define LW_DIFF_TWINS_STORAGE_H

#include "graph/network.h"

/* The shares of a network's convolutions and products whose float32 weights are so. */
typedef struct lw_storage {
    double halves; /* Each is a float16. */
    double codes;  /* They lie on steps, of which 8 bits can count a row's or a block's. */
} lw_storage;

lw_storage lw_guess_storage(const lw_network *network);

/* The greatest common divisor of a row's differences: 0 if it has none, and NaN if 8 bits could not
 * hold the row. */
double lw_find_step(const double *row, size_t width);

#endif

/* Putting elements in order. */
#ifndef LW_OPS_SUPPORT_RANK_H
#define LW_OPS_SUPPORT_RANK_H

#include "ops/op.h"

/* Something to sort, with `width` keys of which the first counts most. */
typedef struct lw_ranked {
    const uint64_t *keys;
    size_t width;
    size_t index;
} lw_ranked;

/* A key that ascends with the element. The two zeros are equal, and NaN is above all else. */
uint64_t lw_rank_key(const lw_array *array, size_t index);
int lw_compare_keys(const lw_ranked *a, const lw_ranked *b);
/* By keys, and then by index. */
void lw_sort_ranked(lw_ranked *items, size_t count);

#endif

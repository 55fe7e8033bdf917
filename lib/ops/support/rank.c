/* Elements of every type as unsigned keys, and sorting by those. */
#include "ops/support/rank.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

uint64_t lw_rank_key(const lw_array *array, size_t index) {
    const uint64_t sign = UINT64_C(1) << 63;
    if (lw_dtype_is_integer(array->dtype)) {
        uint64_t bits = (uint64_t)lw_array_get_int(array, index);
        return array->dtype == LW_UINT64 ? bits : bits ^ sign;
    }
    double value = lw_array_get(array, index);
    if (isnan(value)) {
        return UINT64_MAX;
    }
    uint64_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    return value < 0 ? ~bits : bits | sign;
}

int lw_compare_keys(const lw_ranked *a, const lw_ranked *b) {
    for (size_t i = 0; i < a->width; i++) {
        if (a->keys[i] != b->keys[i]) {
            return a->keys[i] < b->keys[i] ? -1 : 1;
        }
    }
    return 0;
}

static int compare_ranked(const void *left, const void *right) {
    const lw_ranked *a = left;
    const lw_ranked *b = right;
    int order = lw_compare_keys(a, b);
    return order != 0 ? order : (a->index > b->index) - (a->index < b->index);
}

void lw_sort_ranked(lw_ranked *items, size_t count) {
    qsort(items, count, sizeof *items, compare_ranked);
}

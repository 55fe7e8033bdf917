/* What trials from a model's inputs gave the layers that compute its outputs. A decoder has two
 * outputs in each block, and a trial for the last passes all the others. With this they need only
 * their own layer computed, and judging them all is linear in the model's depth. */
#ifndef LW_REPLAY_MEMO_H
#define LW_REPLAY_MEMO_H

#include "replay/limits.h"

#include <layerwalk/list.h>
#include <layerwalk/network.h>

/* Trials give the same numbers as long as these stay the same. */
typedef struct lw_memo_key {
    size_t sample;
    lw_dtype storage;
    lw_dtype precision;
} lw_memo_key;

/* Start from {0}. */
typedef struct lw_memo {
    lw_memo_key key;
    size_t *places; /* By tensor id: 1 + its place in `entries`, or 0. */
    lw_list entries;
    size_t bytes;
} lw_memo;

/* Forgets all that was kept under another key. */
LW_MUST_USE lw_status lw_memo_open(lw_memo *memo, const lw_network *network, lw_memo_key key,
                                   lw_error *error);
/* Keeps a copy, unless it has one or is full. */
LW_MUST_USE lw_status lw_memo_keep(lw_memo *memo, unsigned trial, const lw_tensor *tensor,
                                   const lw_array *array, lw_error *error);
/* NULL if it was not kept. */
const lw_array *lw_memo_find(const lw_memo *memo, unsigned trial, const lw_tensor *tensor);
void lw_memo_free(lw_memo *memo);

#endif

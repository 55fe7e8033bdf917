/* The outputs of the untouched run, which wait in a file, so that its model can be unloaded before
 * the traced one loads. They are taken in the order in which they were put. */
#ifndef LW_BACKENDS_RUNNER_CHILD_KEPT_H
#define LW_BACKENDS_RUNNER_CHILD_KEPT_H

#include "backends/runner/child/serve.h"

/* Start from {0}. */
typedef struct lw_kept {
    lw_server *server;
    FILE *file;
} lw_kept;

LW_MUST_USE lw_status lw_kept_open(lw_kept *self, lw_server *server);
/* An array of unknown type only holds a place. */
LW_MUST_USE lw_status lw_kept_put(lw_kept *self, const lw_array *array);
/* Between the last put and the first take. */
LW_MUST_USE lw_status lw_kept_rewind(lw_kept *self);
/* On success the caller frees the array. */
LW_MUST_USE lw_status lw_kept_take(lw_kept *self, lw_array *array);
void lw_kept_close(lw_kept *self);

/* Whether two arrays are the same, bit for bit. */
bool lw_same_bits(const lw_array *a, const lw_array *b);

#endif

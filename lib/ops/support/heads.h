/* Sequences that are split among attention heads. A tensor holds them as [batch, heads, length,
 * size] or as [batch, length, heads * size]; kernels work on the former, in float64. */
#ifndef LW_OPS_SUPPORT_HEADS_H
#define LW_OPS_SUPPORT_HEADS_H

#include "ops/op.h"

/* The axes. */
enum {
    LW_BATCH,
    LW_HEAD,
    LW_TOKEN,
    LW_FEATURE,
    LW_HEADS_RANK,
};

/* The four sizes of a float tensor in either form. `heads` may be 0 for the form that tells it. */
LW_MUST_USE lw_status lw_heads_shape(lw_call *call, const char *what, const lw_array *array,
                                     int64_t heads, lw_shape *shape);
/* The same sizes in the form of rank 3. */
lw_shape lw_heads_merged(const lw_shape *shape);
/* Requires the queries' heads to be a multiple of the keys'. */
LW_MUST_USE lw_status lw_require_head_groups(lw_call *call, int64_t heads, int64_t key_heads);

/* Makes a working copy. A source of rank 3 may be wider than the heads, which then start at
 * `column`; `bias`, unless it is NULL, is added to such a source from its element `bias_start`. */
typedef struct lw_heads_source {
    const lw_array *array;
    int64_t column;
    const lw_array *bias;
    int64_t bias_start;
} lw_heads_source;

LW_MUST_USE lw_status lw_heads_read(lw_call *call, lw_heads_source source, lw_shape shape,
                                    lw_array *heads);
/* Stores a working copy in a tensor of either form, if that has data. */
void lw_heads_write(lw_array *target, const lw_array *heads);
/* Puts the tokens of `past`, unless it is NULL, in front of those of a working copy. */
LW_MUST_USE lw_status lw_heads_prepend(lw_call *call, const lw_array *past, lw_array *heads);

/* One token's features in a working copy. */
static inline double *lw_heads_at(const lw_array *heads, int64_t sample, int64_t head,
                                  int64_t token) {
    const int64_t *dims = heads->shape.dims;
    return (double *)heads->data +
           ((sample * dims[LW_HEAD] + head) * dims[LW_TOKEN] + token) * dims[LW_FEATURE];
}

/* Turns pairs of each token's leading features by angles that follow from its position. */
typedef struct lw_rotation {
    const lw_array *cos; /* A row for each position, and a column for each pair. */
    const lw_array *sin;
    const int64_t *positions; /* [batch, length] */
    int64_t pairs;
    bool interleaved; /* A pair is two neighbours, and not one feature from each half. */
} lw_rotation;

/* Fails if the tables lack a position or a pair, or the heads have too few features. */
LW_MUST_USE lw_status lw_heads_rotate(lw_call *call, const lw_rotation *rotation, lw_array *heads);

#endif

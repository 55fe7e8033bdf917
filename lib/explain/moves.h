/* The ways in which an array's elements end up in other places. */
#ifndef LW_EXPLAIN_MOVES_H
#define LW_EXPLAIN_MOVES_H

#include "explain/hypothesis.h"

enum {
    LW_MOST_MOVES = 32,
};

/* Each is a hypothesis that has its words, but for their subject, and its edit. Its `shape` is the
 * one in which the moved elements lie. */
typedef struct lw_moves {
    lw_hypothesis items[LW_MOST_MOVES];
    size_t count;
    lw_arena *arena; /* For the words. */
    bool failed;
} lw_moves;

/* These append those that move some element, and in another way than the earlier ones. */

void lw_add_layouts(lw_moves *self, const lw_shape *shape);
/* For an array with its channels first. */
void lw_add_blocked_layouts(lw_moves *self, const lw_shape *shape);
/* `channels` is the axis that has them, or negative. */
void lw_add_reversals(lw_moves *self, const lw_shape *shape, int channels);
void lw_add_first_for_all(lw_moves *self, const lw_shape *shape);
/* A kernel's spatial axes are those from `first` up to `end`. */
void lw_add_turned_kernels(lw_moves *self, const lw_shape *shape, int first, int end);

/* By one place along an axis, either way, with each filling of the place that is left. */
void lw_add_shifts(lw_moves *self, const lw_shape *shape, int axis);
/* The same in memory, by `distance` elements. */
void lw_add_flat_shifts(lw_moves *self, const lw_shape *shape, int64_t distance);

/* The axis of the channels by the layer's own layout, or else by the usual ones. */
int lw_find_channels(const lw_layer *layer, const lw_shape *shape);

#endif

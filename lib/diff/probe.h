/* A run's inputs can hide a difference between two models: a ReLU leaves a channel off, or no value
 * reaches the 6 of a ReLU6. So where a stretch of layers is written differently in the two, both
 * are computed from made-up values, small and large, in place of the recorded ones. */
#ifndef LW_DIFF_PROBE_H
#define LW_DIFF_PROBE_H

#include "diff/inquiry.h"

/* Ends the detail of a difference that the recorded values do not show. */
#define LW_HIDDEN_BY_INPUTS "These inputs hide it."

/* Whether weights differ in so few elements, and by so much, that nothing else can make up for it.
 * That needs no probe, which would not read every row of a table of embeddings. */
static inline bool lw_is_stray(size_t different, size_t count, double largest, double peak) {
    return different > 0 && different <= count / 8 && largest > peak / 50;
}

/* Whether one's epsilon is over twice the other's, be it a field or the one small number that both
 * add. No converter does that in float32, and large variances hide it from a probe too. */
bool lw_has_other_epsilon(const lw_layer *a, const lw_layer *b);

typedef struct lw_probe {
    const lw_inquiry *inquiry;
    const lw_recording *run;
    bool *is_source; /* By tensor id: where stretches begin. The caller sets it. */
    /* The run with made-up sources, and with the value that its own model makes of them. */
    lw_recording view;
    lw_replayer *replayer;
    const struct lw_probe_shape *shape;
    const lw_recorded_value *target;
    lw_array result;
} lw_probe;

/* Of one side, which has its model. Close it even if this fails, and do not move it. */
LW_MUST_USE lw_status lw_probe_open(lw_probe *self, lw_inquiry *inquiry, lw_side side);
void lw_probe_close(lw_probe *self);

/* Whether the other model computes something else for one of the run's values. `other` replays that
 * model on `view`, starts from the same sources, and knows the value as `counterpart`.
 * `of_weights` says that the two differ in a convolution or a product. */
LW_MUST_USE lw_status lw_probe_value(lw_probe *self, const lw_recorded_value *value,
                                     lw_replayer *other, const lw_recorded_value *counterpart,
                                     bool of_weights, bool *differs);

#endif

/* Reading an image between its cells. */
#ifndef LW_OPS_SUPPORT_INTERPOLATE_H
#define LW_OPS_SUPPORT_INTERPOLATE_H

#include "ops/support/window.h"

enum {
    LW_MOST_TAPS = 4 * 4 * 4, /* Cubic, on three axes. */
};

/* Keys's filter, with the coefficient `a`. */
double lw_cubic_weight(double a, double distance);

/* A point as a weighted sum of cells, each a flat index within one plane. */
typedef struct lw_taps {
    size_t count;
    size_t cells[LW_MOST_TAPS];
    double weights[LW_MOST_TAPS];
} lw_taps;

/* `point` counts cells along each spatial axis of the channels-first `image`, which has at most
 * LW_MAX_SPATIAL of them. A constant outside is 0. */
void lw_find_taps(const lw_shape *image, const double *point, lw_resize_method method,
                  lw_pad_mode outside, lw_taps *taps);
/* `plane` counts the channels of all samples. */
double lw_sum_taps(const lw_taps *taps, const lw_array *image, size_t plane, size_t plane_size);

#endif

/* How far the weights of a quantised anchor are from those of its twin. */
#ifndef LW_DIFF_TWINS_DISTANCE_H
#define LW_DIFF_TWINS_DISTANCE_H

#include "diff/twins/explain.h"

typedef enum lw_closeness {
    LW_CLOSENESS_UNKNOWN,
    LW_CLOSENESS_ROUNDED, /* Three channels in four have the other's numbers, rounded. */
    LW_CLOSENESS_TUNED,
} lw_closeness;

typedef struct lw_likeness {
    lw_closeness closeness;
    bool strays; /* Some number is clearly further off than rounding or clipping takes it. */
} lw_likeness;

/* {0} unless the anchors can be compared. */
typedef struct lw_distance {
    double relative; /* The L2 distance beyond a step of 8 bits and a factor for each channel. */
    lw_likeness weights;
    lw_likeness bias;
} lw_distance;

/* Of the anchors between a pair and those before it. */
LW_MUST_USE lw_status lw_measure_distance(lw_twins *twins, lw_spot *host, lw_distance *distance);

#endif

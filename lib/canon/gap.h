/* How two weights differ, and whether one is only the other rounded. */
#ifndef LW_CANON_GAP_H
#define LW_CANON_GAP_H

#include "canon/weight.h"

/* The caller takes these from the table of limits. */
typedef struct lw_weight_limits {
    /* Any real weight may be off by absolute + relative * |a|. */
    double absolute;
    double relative;
    double folding;   /* The relative error of working a weight out in float32. */
    double underflow; /* Below this, float32 loses digits in doing so. */
    /* Converters raise a batch norm's epsilon by this share, which scales a channel by up to half
     * of that, and moves its bias `nudged_bias` times as much. */
    double nudge;
    double nudged_bias;
    double other_epsilon; /* The factor from which two epsilons are different numbers. */
    size_t proof;         /* Numbers that must be rounded for that to be no chance. */
    double off_grid;      /* How far a number may be from a grid, as a share of its row's range. */
    double finest_grid;   /* A step, as such a share. */
    double coarsest_grid; /* A step, as a share of the largest weight. */
    double clipping;      /* The share of a row's largest weight that a quantiser may cut off. */
    double mask;          /* Before a softmax, all numbers below this do the same. */
    double vanishing;     /* Quantisers and float16 converters keep nothing below this. */
    double in_part;       /* Up to this share of its elements, a weight is changed only in part. */
} lw_weight_limits;

typedef enum lw_weight_rounding {
    LW_WEIGHT_NOT_ROUNDED,
    LW_WEIGHT_NUDGED, /* As by `nudge`. */
    LW_WEIGHT_NARROWED,
    LW_WEIGHT_QUANTISED,
} lw_weight_rounding;

typedef struct lw_gap {
    size_t count;
    size_t differing; /* Beyond the limits and any rounding. */
    double max_error;
    double relative_l2;
    double peak;
    double first[2]; /* The first element of each. */

    /* A row is the weights of one channel. */
    size_t rows;
    size_t unmoved_rows;  /* The factor that suits them best is exactly 1. */
    size_t rescaled_rows; /* They differ only by that factor. */
    double least_drift;   /* The least and the most by which a row's factor is not 1. */
    double most_drift;
    bool is_only_rescaled; /* No other row differs. */
    bool is_one_factor;    /* The elements that differ all do so by the same one. */

    bool is_proven;              /* The file states the rounding, or many numbers show it. */
    lw_weight_rounding rounding; /* What was allowed for. */
    int rounded_side;
    lw_dtype narrow_type;
    bool has_one_step;       /* The file states one for all rows. */
    size_t coarse_rows;      /* Their step is beyond the `coarsest_grid` of their own weights. */
    size_t overflowing;      /* Elements of a bias that its codes cannot hold. */
    double steps_off;        /* The largest error, in steps of the codes, */
    double fitted_steps_off; /* and the same once each row has its factor. */
} lw_gap;

/* For two readable weights of one shape, by `absolute`, `relative` and `folding` alone. */
lw_gap lw_measure_gap(const lw_weight *a, const lw_weight *b, const lw_weight_limits *limits);

/* How one weight has been rounded, by its type or its numbers. Sets only what a gap has of that. */
lw_gap lw_guess_rounding(const lw_weight *weight, const lw_weight_limits *limits);

/* Measures a gap again with rounding allowed for. Each of the `rows` gets the factor from a to b
 * that fits it best in `factors`, or NaN. */
LW_MUST_USE lw_status lw_allow_for_rounding(const lw_weight *a, const lw_weight *b,
                                            const lw_weight_limits *limits, size_t rows,
                                            double *factors, lw_gap *gap);

#endif

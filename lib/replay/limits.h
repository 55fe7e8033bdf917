/* How far healthy results may be from the right ones, by the precision that they were computed in.
 * docs/diffing.md gives the reasons for the figures. */
#ifndef LW_REPLAY_LIMITS_H
#define LW_REPLAY_LIMITS_H

#include <layerwalk/diff.h>

/* An element may be off by absolute + relative * |expected| + spread * a typical magnitude of its
 * neighbours + its own allowance. */
typedef struct lw_limit {
    double absolute;
    double relative;
    double spread;
    const double *allowance; /* By flat index; may be NULL. */
} lw_limit;

typedef struct lw_precision_limits {
    double own;      /* What a layer may add, before its conditioning is looked at. */
    double close;    /* Runs that are nearer than this need no explaining. */
    double noise;    /* The size of the disturbance that measures conditioning. */
    double absolute; /* What underflow may lose. */
    /* Without replay: a layer is suspect if its error is above the floor and grew by the factor. */
    double growth_floor;
    double growth_factor;
    double drift;         /* Without replay: the relative L2 error that outputs may have. */
    double drift_ceiling; /* What no conditioning excuses. */
} lw_precision_limits;

/* Those of float32 for any type that is not a float of 16 bits or more. */
const lw_precision_limits *lw_limits_of(lw_dtype precision);

/* Whether arithmetic in this type rounds. Smaller floats are codes, compared as integers are. */
bool lw_is_precision(lw_dtype dtype);
/* The one that rounds more. A type that is no precision is ignored. */
lw_dtype lw_coarser(lw_dtype a, lw_dtype b);

/* NULL if the built-in limits apply. */
const lw_tolerance *lw_find_tolerance(const lw_diff_options *options, const char *layer,
                                      const char *tensor);
/* Fails for a negative number, and for NaN, which no error would exceed. */
LW_MUST_USE lw_status lw_check_limits(double absolute, double relative, lw_error *error);
/* Also fails if one names nothing in either run. `b` may be NULL. */
LW_MUST_USE lw_status lw_check_tolerances(const lw_diff_options *options, const lw_recording *a,
                                          const lw_recording *b, lw_error *error);

#endif

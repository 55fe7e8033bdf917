/* Fitting a straight line to points, by least squares. */
#ifndef LW_EXPLAIN_LINE_H
#define LW_EXPLAIN_LINE_H

#include <stdbool.h>

/* Start from {0}. */
typedef struct lw_scatter {
    double count;
    double means[2];
    double variance; /* Of x; like the next, not yet divided by the count. */
    double covariance;
} lw_scatter;

typedef struct lw_straight_line {
    double gain;
    double offset;
} lw_straight_line;

/* Passes over a point that is not finite. */
void lw_scatter_add(lw_scatter *self, double x, double y);
/* Without a gain it has 1, and without an offset 0. NaN if the points do not settle it. */
lw_straight_line lw_fit_line(const lw_scatter *self, bool has_gain, bool has_offset);

/* To so many significant digits. */
double lw_round_to_digits(double number, int digits);

#endif

/* Means and moments are updated point by point, so that a large mean cancels nothing. */
#include "explain/line.h"

#include <math.h>

void lw_scatter_add(lw_scatter *self, double x, double y) {
    if (!isfinite(x) || !isfinite(y)) {
        return;
    }
    double from_old_mean = x - self->means[0];
    self->count++;
    self->means[0] += from_old_mean / self->count;
    self->means[1] += (y - self->means[1]) / self->count;
    self->variance += from_old_mean * (x - self->means[0]);
    self->covariance += from_old_mean * (y - self->means[1]);
}

lw_straight_line lw_fit_line(const lw_scatter *self, bool has_gain, bool has_offset) {
    double x = self->means[0];
    double y = self->means[1];
    if (!has_offset) {
        double gain =
            (self->covariance + self->count * x * y) / (self->variance + self->count * x * x);
        return (lw_straight_line){gain, 0};
    }
    double gain = has_gain ? self->covariance / self->variance : 1;
    return (lw_straight_line){gain, y - gain * x};
}

double lw_round_to_digits(double number, int digits) {
    if (number == 0) {
        return 0;
    }
    double unit = pow(10, floor(log10(fabs(number))) + 1 - digits);
    return round(number / unit) * unit;
}

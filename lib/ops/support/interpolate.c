/* Nearest, linear and cubic filters, applied along one axis after another. */
#include "ops/support/interpolate.h"

#include <math.h>

double lw_cubic_weight(double a, double distance) {
    double x = fabs(distance);
    if (x < 1) {
        return ((a + 2) * x - (a + 3)) * x * x + 1;
    }
    return x < 2 ? a * (x - 1) * (x - 2) * (x - 2) : 0;
}

/* The cell that stands for a whole `position`, or -1 if there is none. */
static double bring_inside(double position, double size, lw_pad_mode outside) {
    if (position >= 0 && position < size) {
        return position;
    }
    if (outside == LW_PAD_CONSTANT || size == 0) {
        return -1;
    }
    if (outside == LW_PAD_EDGE || size == 1 || !isfinite(position)) {
        return position > 0 ? size - 1 : 0;
    }
    double mirror = outside == LW_PAD_REFLECT ? 2 * size - 2 : 2 * size - 1;
    double period = outside == LW_PAD_WRAP ? size : mirror + (outside == LW_PAD_SYMMETRIC);
    double phase = fmod(fmod(position, period) + period, period);
    return phase < size ? phase : mirror - phase;
}

static void add_axis(lw_taps *taps, double point, int64_t size, lw_resize_method method,
                     lw_pad_mode outside) {
    bool is_single = method == LW_RESIZE_NEAREST || !isfinite(point);
    int reach = method == LW_RESIZE_CUBIC ? 2 : 1;
    double first = is_single ? nearbyint(point) : floor(point) + 1 - reach;
    const lw_taps earlier = *taps;
    taps->count = 0;
    for (int i = 0; i < (is_single ? 1 : 2 * reach); i++) {
        double distance = is_single ? 0 : first + i - point;
        double weight =
            method == LW_RESIZE_CUBIC ? lw_cubic_weight(-0.75, distance) : 1 - fabs(distance);
        double cell = bring_inside(first + i, (double)size, outside);
        for (size_t j = 0; cell >= 0 && j < earlier.count; j++) {
            taps->cells[taps->count] = earlier.cells[j] * (size_t)size + (size_t)cell;
            taps->weights[taps->count++] = earlier.weights[j] * weight;
        }
    }
}

void lw_find_taps(const lw_shape *image, const double *point, lw_resize_method method,
                  lw_pad_mode outside, lw_taps *taps) {
    *taps = (lw_taps){.count = 1, .weights = {1}};
    for (int axis = 2; axis < image->rank; axis++) {
        add_axis(taps, point[axis - 2], image->dims[axis], method, outside);
    }
}

double lw_sum_taps(const lw_taps *taps, const lw_array *image, size_t plane, size_t plane_size) {
    double sum = 0;
    for (size_t i = 0; i < taps->count; i++) {
        sum += taps->weights[i] * lw_array_get(image, plane * plane_size + taps->cells[i]);
    }
    return sum;
}

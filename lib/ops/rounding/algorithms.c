/* The errors of the algorithms that runtimes use, which disturbing each term does not show. */
#include "ops/rounding/trial.h"

#include <float.h>
#include <math.h>

enum {
    WINOGRAD_CELLS = 8,
};

/* What a sliding sum loses over some tens of channels, in epsilons of its largest value. */
static const double sliding_units = 2;

/* 0 unless the call is a Fourier transform. */
static int64_t transform_length(const lw_call *call) {
    const lw_fourier_descriptor *whole = lw_as_fourier(&call->descriptor);
    const lw_short_fourier_descriptor *framed = lw_as_short_fourier(&call->descriptor);
    if (whole != NULL) {
        return whole->length > 0 ? whole->length : call->inputs[0]->shape.dims[whole->axis];
    }
    if (framed == NULL || framed->length > 0) {
        return framed != NULL ? framed->length : 0;
    }
    return call->inputs[1] != NULL ? lw_shape_count(&call->inputs[1]->shape)
                                   : call->inputs[0]->shape.dims[1];
}

static double root_mean_square(const lw_array *array) {
    size_t count = lw_array_count(array);
    double squares = 0;
    for (size_t i = 0; i < count; i++) {
        squares += pow(lw_array_get(array, i), 2);
    }
    return count > 0 ? sqrt(squares / (double)count) : 0;
}

/* Runtimes transform a length that is not a power of two by way of a chirp. Its angles grow with
 * the length, and rounding them disturbs every bin in proportion to the whole spectrum. */
static void disturb_as_chirp(const lw_call *call, lw_array *output, unsigned number) {
    int64_t length = transform_length(call);
    if ((length & (length - 1)) == 0) {
        return;
    }
    double epsilon = fmin(lw_dtype_describe(output->dtype)->epsilon, FLT_EPSILON);
    double error = M_PI * (double)length * epsilon * root_mean_square(output);
    for (size_t i = 0, count = isfinite(error) ? lw_array_count(output) : 0; i < count; i++) {
        double value = lw_array_get(output, i);
        lw_array_set(output, i, value + lw_trial_draw(number, value) * error);
    }
}

static bool suits_winograd(const lw_conv_descriptor *conv) {
    bool suits = conv != NULL && conv->groups == 1 && conv->kernel.count == 2;
    for (size_t axis = 0; suits && axis < 2; axis++) {
        suits = conv->kernel.values[axis] == conv->kernel.values[0] &&
                conv->strides.values[axis] == 1 && conv->dilations.values[axis] == 1;
    }
    return suits && conv->kernel.values[0] > 1 && conv->kernel.values[0] < WINOGRAD_CELLS;
}

/* Winograd's method evaluates a tile's polynomials at points up to 3. Along each axis, rounding
 * errors are tripled for each cell that a result lies into its tile, and for each that the kernel
 * is wider than 3. The other points add a few units. */
static double winograd_growth(size_t place, int64_t kernel) {
    size_t tile = (size_t)(WINOGRAD_CELLS + 1 - kernel);
    return 4 + pow(3, (double)(place % tile) + (double)(kernel - 3));
}

/* Smaller tiles use points up to 2, and so reach 2^6 at most. The layer may be a twin's, and so in
 * another layout than the runtime has. */
static void disturb_as_winograd(const lw_call *call, lw_array *output, unsigned number) {
    const lw_conv_descriptor *conv = lw_as_conv(&call->descriptor);
    if (!suits_winograd(conv) || lw_array_count(output) == 0) {
        return;
    }
    const lw_array *weights = call->inputs[1];
    bool channels_last = conv->layout == LW_CHANNELS_LAST;
    const int64_t *dims = output->shape.dims;
    size_t channels = (size_t)dims[channels_last ? 3 : 1];
    double terms = (double)lw_array_count(weights) / (double)channels;
    double size = sqrt(terms) * root_mean_square(call->inputs[0]) * root_mean_square(weights);
    int64_t kernel = conv->kernel.values[0];
    size_t height = (size_t)dims[channels_last ? 1 : 2];
    size_t width = (size_t)dims[channels_last ? 2 : 3];
    size_t count = isfinite(size) ? lw_array_count(output) : 0;
    for (size_t i = 0; i < count; i++) {
        size_t cell = channels_last ? i / channels : i;
        double growth = 0x1p6 + winograd_growth(cell / width % height, kernel) *
                                    winograd_growth(cell % width, kernel);
        double value = lw_array_get(output, i);
        lw_array_set(output, i,
                     value +
                         lw_trial_draw(number, value + (double)i) * growth * FLT_EPSILON * size);
    }
}

/* Runtimes slide one sum of squares along the channels, adding the square that comes in and taking
 * off the one that leaves. The sum keeps the rounding of the largest that it has held. */
static void disturb_as_sliding_sum(const lw_call *call, lw_array *output, unsigned number) {
    const lw_local_response_norm_descriptor *norm = lw_as_local_response_norm(&call->descriptor);
    if (norm == NULL || norm->channel_type != LW_ACROSS_CHANNELS || norm->beta == 0) {
        return;
    }
    const lw_array *input = call->inputs[0];
    double largest_sum = 0;
    for (size_t i = 0, count = lw_array_count(input); i < count; i++) {
        largest_sum = fmax(largest_sum, fabs(norm->alpha) * pow(lw_array_get(input, i), 2));
    }
    double lost = sliding_units * FLT_EPSILON * largest_sum;
    for (size_t i = 0, count = lw_array_count(output); i < count; i++) {
        double value = lw_array_get(output, i);
        double base = pow(lw_array_get(input, i) / value, 1 / norm->beta);
        double relative = norm->beta * lost / base;
        lw_array_set(output, i,
                     isfinite(relative) ? value * (1 + lw_trial_draw(number, value) * relative)
                                        : value);
    }
}

void lw_disturb_by_algorithm(const lw_trial *trial, const lw_call *call, lw_array *result) {
    disturb_as_chirp(call, result, trial->number);
    disturb_as_sliding_sum(call, result, trial->number);
    if (trial->numerics.fast_convolution) {
        disturb_as_winograd(call, result, trial->number);
    }
}

/* The errors of the algorithms that runtimes use, which disturbing each term does not show. */
#include "replay/noise.h"

#include <float.h>
#include <math.h>

enum {
    WINOGRAD_CELLS = 8,
};

/* Disturbed terms average out, but the error of adding many like terms in a row does not. */
double lw_summation_error(const lw_layer *layer, const lw_array *input, const lw_array *output) {
    lw_family family = lw_kind_describe(layer->descriptor.kind)->family;
    if (input == NULL || lw_array_count(output) == 0 ||
        (family != LW_FAMILY_REDUCTION && family != LW_FAMILY_POOLING)) {
        return 0;
    }
    double terms = (double)lw_array_count(input) / (double)lw_array_count(output);
    return fmin(terms, 0x1p16) * lw_dtype_describe(output->dtype)->epsilon / 16;
}

bool lw_takes_means(const lw_descriptor *descriptor) {
    const lw_pool_descriptor *pool = lw_as_pool(descriptor);
    const lw_global_pool_descriptor *global = lw_as_global_pool(descriptor);
    return (pool != NULL && pool->type == LW_POOL_AVERAGE) ||
           (global != NULL && global->type == LW_POOL_AVERAGE);
}

/* The axes that the call adds up whole, as bits; none if it does anything else. */
static unsigned summed_axes(const lw_call *call, const lw_shape *output) {
    const lw_reduce_descriptor *reduce = lw_as_reduce(&call->descriptor);
    unsigned axes = 0;
    if (reduce != NULL &&
        (reduce->operation == LW_REDUCE_SUM || reduce->operation == LW_REDUCE_MEAN)) {
        for (size_t i = 0; i < reduce->axes.count; i++) {
            axes |= 1U << reduce->axes.values[i];
        }
    }
    if (!lw_takes_means(&call->descriptor) || output->rank != call->inputs[0]->shape.rank) {
        return axes;
    }
    for (int axis = 0; axis < output->rank; axis++) {
        if (output->dims[axis] != call->inputs[0]->shape.dims[axis]) {
            if (output->dims[axis] != 1) {
                return 0;
            }
            axes |= 1U << axis;
        }
    }
    return axes;
}

static size_t place_of_term(const lw_shape *input, unsigned axes, size_t result, size_t term) {
    size_t place = 0;
    size_t stride = 1;
    for (int axis = input->rank - 1; axis >= 0; axis--) {
        size_t size = (size_t)input->dims[axis];
        size_t *rest = (axes >> axis & 1) != 0 ? &term : &result;
        place += *rest % size * stride;
        *rest /= size;
        stride *= size;
    }
    return place;
}

/* Each partial sum is rounded. Where neighbours are alike, as in a picture, those grow far beyond
 * both the terms and a total that cancels. */
void lw_disturb_as_running_sum(const lw_call *call, lw_array *output, unsigned trial) {
    unsigned axes = summed_axes(call, &output->shape);
    size_t count = lw_array_count(output);
    if (axes == 0 || count == 0) {
        return;
    }
    const lw_array *input = call->inputs[0];
    const lw_reduce_descriptor *reduce = lw_as_reduce(&call->descriptor);
    size_t terms = lw_array_count(input) / count;
    double share = reduce != NULL && reduce->operation == LW_REDUCE_SUM ? 1 : 1 / (double)terms;
    double epsilon = fmin(lw_dtype_describe(output->dtype)->epsilon, FLT_EPSILON);
    for (size_t i = 0; i < count; i++) {
        double sum = 0;
        double squares = 0;
        for (size_t term = 0; term < terms; term++) {
            sum += lw_array_get(input, place_of_term(&input->shape, axes, i, term));
            squares += sum * sum;
        }
        double error = epsilon * sqrt(squares) * share;
        double value = lw_array_get(output, i);
        if (isfinite(error)) {
            lw_array_set(output, i, value + lw_noise_draw(value + (double)i, trial) * error);
        }
    }
}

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
double lw_chirp_error(const lw_call *call, const lw_array *output) {
    int64_t length = transform_length(call);
    if ((length & (length - 1)) == 0) {
        return 0;
    }
    double epsilon = fmin(lw_dtype_describe(output->dtype)->epsilon, FLT_EPSILON);
    return M_PI * (double)length * epsilon * root_mean_square(output);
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
void lw_disturb_as_winograd(const lw_call *call, lw_array *output, unsigned trial) {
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
                     value + lw_noise_draw(value + (double)i, trial) * growth * FLT_EPSILON * size);
    }
}

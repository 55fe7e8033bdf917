/* A picture as an input: decoded, resized to the input's shape, and normalised. */
#include "base/picture.h"
#include "jobs/inputs/inputs.h"

#include <math.h>

typedef struct geometry {
    int channel_axis;
    int row_axis; /* The column axis follows it. */
    int channels;
} geometry;

static bool can_be_channels(int64_t size) {
    return size == 1 || size == 3 || size == 4;
}

static lw_status find_geometry(const lw_shape *shape, geometry *found, lw_error *error) {
    bool fits = shape->rank == 3 || (shape->rank == 4 && shape->dims[0] <= 1);
    int first = shape->rank - 3;
    if (fits && can_be_channels(shape->dims[first])) {
        *found = (geometry){first, first + 1, (int)shape->dims[first]};
    } else if (fits && can_be_channels(shape->dims[first + 2])) {
        *found = (geometry){first + 2, first, (int)shape->dims[first + 2]};
    } else {
        return LW_FAIL(
            error, LW_ERROR_INVALID,
            "a picture needs an input of one NCHW or NHWC image with 1, 3 or 4 channels");
    }
    return LW_OK;
}

static double per_channel(lw_floats values, int channel, double fallback) {
    return values.count > 0 ? values.values[values.count > 1 ? channel : 0] : fallback;
}

/* The scale and zero point by which the elements become codes, or NULL if they are taken as they
 * are. Unsigned bytes are what a picture holds, so they are its pixels unless the user says more.
 */
static const lw_quantisation *steps_of(const lw_tensor *input, const lw_image_options *options) {
    const lw_quantisation *steps = lw_tensor_quantisation(input);
    bool takes_pixels =
        input->array.dtype == LW_UINT8 && options->mean.count + options->scale.count == 0;
    return steps != NULL && steps->scales.count == 1 && !takes_pixels ? steps : NULL;
}

static double usual_scale(const lw_tensor *input, bool takes_reals, double white) {
    if (takes_reals) {
        return 1 / white;
    }
    return lw_dtype_describe(input->array.dtype)->bits <= 8 ? UINT8_MAX / white : 1;
}

static void normalise(const lw_image_options *options, geometry layout, const lw_picture *picture,
                      lw_input *input) {
    const uint16_t *pixels = picture->pixels.data;
    const lw_dtype_info *type = lw_dtype_describe(input->tensor->array.dtype);
    const lw_quantisation *steps = steps_of(input->tensor, options);
    double fallback = usual_scale(input->tensor, type->is_float || steps != NULL, picture->white);
    double *elements = input->array.data;
    size_t channels = (size_t)layout.channels;
    size_t area = lw_array_count(&input->array) / channels;
    for (int channel = 0; channel < layout.channels; channel++) {
        size_t source =
            options->bgr && channels >= 3 && channel < 3 ? 2 - (size_t)channel : (size_t)channel;
        double mean = per_channel(options->mean, channel, 0);
        double scale = per_channel(options->scale, channel, fallback);
        for (size_t i = 0; i < area; i++) {
            size_t place = layout.channel_axis < layout.row_axis ? (size_t)channel * area + i
                                                                 : i * channels + (size_t)channel;
            double value = (pixels[i * channels + source] - mean) * scale;
            if (steps != NULL) {
                value =
                    round(value / steps->scales.values[0]) + (double)steps->zero_points.values[0];
                value = fmin(fmax(value, type->lowest), type->highest);
            }
            elements[place] = type->is_float ? value : rint(value);
        }
    }
}

lw_status lw_input_read_image(lw_input *input, const lw_image_options *options, lw_bytes file,
                              lw_error *error) {
    geometry layout;
    LW_TRY(find_geometry(&input->shape, &layout, error));
    size_t channels = (size_t)layout.channels;
    if ((options->mean.count > 1 && options->mean.count != channels) ||
        (options->scale.count > 1 && options->scale.count != channels)) {
        return LW_FAIL(error, LW_ERROR_INVALID,
                       "the mean and the scale need one number, or one for each of %zu channels",
                       channels);
    }
    input->array = (lw_array){LW_FLOAT64, input->shape, NULL};
    lw_shape *shape = &input->array.shape;
    int64_t *sides = &shape->dims[layout.row_axis];
    lw_picture picture;
    LW_TRY(lw_picture_decode(
        file, (lw_picture_request){sides[0], sides[1], layout.channels, .upright = true}, &picture,
        error));
    shape->dims[0] = shape->rank == 4 ? 1 : shape->dims[0];
    sides[0] = picture.pixels.shape.dims[0];
    sides[1] = picture.pixels.shape.dims[1];
    lw_status status = lw_array_allocate(&input->array, error);
    if (status == LW_OK) {
        normalise(options, layout, &picture, input);
    }
    lw_array_free(&picture.pixels);
    return status;
}

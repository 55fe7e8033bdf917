/* A PNG or JPEG picture as an input: decoded, resized to the input's shape, and normalised. */
#include "jobs/inputs/inputs.h"

#include <limits.h>
#include <math.h>
#include <stb_image.h>
#include <stb_image_resize.h>
#include <string.h>

enum {
    LONGEST_SIDE = 1 << 15,
};

typedef struct geometry {
    int channel_axis;
    int row_axis; /* The column axis follows it. */
    int channels;
} geometry;

bool lw_is_image(lw_bytes file) {
    return file.size > 4 &&
           (memcmp(file.data, "\x89PNG", 4) == 0 || memcmp(file.data, "\xff\xd8\xff", 3) == 0);
}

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

static void normalise(const lw_image_options *options, geometry layout, const uint8_t *pixels,
                      double usual_scale, lw_array *array) {
    size_t channels = (size_t)layout.channels;
    size_t area = lw_array_count(array) / channels;
    for (int channel = 0; channel < layout.channels; channel++) {
        size_t source =
            options->bgr && channels >= 3 && channel < 3 ? 2 - (size_t)channel : (size_t)channel;
        double mean = per_channel(options->mean, channel, 0);
        double scale = per_channel(options->scale, channel, usual_scale);
        for (size_t i = 0; i < area; i++) {
            size_t place = layout.channel_axis < layout.row_axis ? (size_t)channel * area + i
                                                                 : i * channels + (size_t)channel;
            lw_array_set(array, place, (pixels[i * channels + source] - mean) * scale);
        }
    }
}

static lw_status fill(const lw_image_options *options, geometry layout, const uint8_t *decoded,
                      const int size[2], lw_input *input, lw_error *error) {
    lw_shape shape = input->shape;
    int64_t *sides = &shape.dims[layout.row_axis];
    shape.dims[0] = shape.rank == 4 ? 1 : shape.dims[0];
    sides[0] = sides[0] >= 0 ? sides[0] : size[0];
    sides[1] = sides[1] >= 0 ? sides[1] : size[1];
    if (sides[0] == 0 || sides[1] == 0 || sides[0] > LONGEST_SIDE || sides[1] > LONGEST_SIDE) {
        return LW_FAIL(error, LW_ERROR_LIMIT, "a picture's sides must be from 1 to %d",
                       LONGEST_SIDE);
    }
    input->array = (lw_array){LW_FLOAT64, shape, NULL};
    LW_TRY(lw_array_allocate(&input->array, error));
    lw_array resized = {LW_UINT8, shape, NULL};
    if (sides[0] != size[0] || sides[1] != size[1]) {
        LW_TRY(lw_array_allocate(&resized, error));
        if (!stbir_resize_uint8(decoded, size[1], size[0], 0, resized.data, (int)sides[1],
                                (int)sides[0], 0, layout.channels)) {
            lw_array_free(&resized);
            return LW_NO_MEMORY(error);
        }
    }
    bool is_float = lw_dtype_is_float(input->tensor->array.dtype);
    normalise(options, layout, resized.data != NULL ? resized.data : decoded,
              is_float ? 1.0 / 255 : 1, &input->array);
    lw_array_free(&resized);
    for (size_t i = 0; !is_float && i < lw_array_count(&input->array); i++) {
        lw_array_set(&input->array, i, rint(lw_array_get(&input->array, i)));
    }
    return LW_OK;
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
    int size[2] = {0};
    int stored_channels = 0;
    uint8_t *decoded =
        stbi_load_from_memory(file.data, file.size < INT_MAX ? (int)file.size : INT_MAX, &size[1],
                              &size[0], &stored_channels, layout.channels);
    if (decoded == NULL) {
        return LW_FAIL(error, LW_ERROR_FORMAT, "the picture is truncated or cannot be decoded: %s",
                       stbi_failure_reason());
    }
    lw_status status = fill(options, layout, decoded, size, input, error);
    stbi_image_free(decoded);
    return status;
}

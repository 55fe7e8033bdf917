/* Pooling over regions of interest. Their geometry is worked out in float32, since it is rounded to
 * whole numbers of cells and samples. */
#include "ops/support/index.h"
#include "ops/support/interpolate.h"
#include "ops/support/view.h"

enum {
    MOST_SAMPLES = 1 << 24, /* In one region. */
};

static lw_status infer_regions(lw_call *call, lw_ints size, int64_t columns) {
    const lw_array *input = call->inputs[0];
    LW_TRY(lw_require_float(call, "input", input));
    LW_TRY(lw_require_rank(call, "input", input, 4, 4));
    LW_TRY(lw_require_shape(call, "regions", call->inputs[1], LW_SHAPE(LW_DIM_UNKNOWN, columns)));
    int64_t count = lw_shape_or_open(&call->inputs[1]->shape, 2).dims[0];
    LW_TRY(lw_require_count(call, "indices", call->inputs[2], count));
    call->outputs[0].dtype = input->dtype;
    if (!LW_IS_KNOWN(call, size)) {
        return LW_OK;
    }
    LW_TRY(lw_require_length(call, "size", size.count, 2));
    LW_TRY(lw_require_range(call, "size", size, 1));
    int64_t channels = lw_shape_or_open(&input->shape, 4).dims[1];
    call->outputs[0].shape = LW_SHAPE(count, channels, size.values[0], size.values[1]);
    return LW_OK;
}

static lw_status infer_roi_align(lw_call *call) {
    const lw_roi_align_descriptor *align = &call->descriptor.as.roi_align;
    if (align->type != LW_POOL_AVERAGE && align->type != LW_POOL_MAX) {
        return LW_REJECT(call, "type must be average or max");
    }
    LW_TRY(lw_require_range(call, "sampling_ratio", LW_INTS(align->sampling_ratio), 0));
    return infer_regions(call, align->size, 4);
}

/* A region along one axis. */
typedef struct side {
    float start;
    float bin;
    double samples; /* In a bin. */
    int64_t cells;  /* Of the image. */
} side;

static side side_of(const lw_call *call, size_t region, size_t axis) {
    const lw_roi_align_descriptor *align = &call->descriptor.as.roi_align;
    float scale = (float)align->spatial_scale;
    float shift = align->half_pixel ? 0.5F : 0;
    float start = (float)lw_array_get(call->inputs[1], 4 * region + 1 - axis) * scale - shift;
    float end = (float)lw_array_get(call->inputs[1], 4 * region + 3 - axis) * scale - shift;
    float length = align->half_pixel ? end - start : fmaxf(end - start, 1);
    float bin = length / (float)align->size.values[axis];
    double samples = align->sampling_ratio > 0 ? (double)align->sampling_ratio : ceilf(bin);
    return (side){start, bin, samples > 0 ? samples : 0, call->inputs[0]->shape.dims[2 + axis]};
}

/* A sample more than a cell outside the image has no taps. */
static void find_sample(const lw_call *call, const side *sides, const size_t *bin,
                        const size_t *sample, lw_taps *taps) {
    double point[2];
    for (size_t axis = 0; axis < 2; axis++) {
        const side *self = &sides[axis];
        point[axis] = self->start + (float)bin[axis] * self->bin +
                      ((float)sample[axis] + 0.5F) * self->bin / (float)self->samples;
        if (!(point[axis] >= -1 && point[axis] <= (double)self->cells)) {
            taps->count = 0;
            return;
        }
        point[axis] = fmin(fmax(point[axis], 0), (double)self->cells - 1);
    }
    lw_find_taps(&call->inputs[0]->shape, point, LW_RESIZE_LINEAR, LW_PAD_EDGE, taps);
}

static double largest_term(const lw_taps *taps, const lw_array *image, size_t first_cell) {
    double largest = taps->count > 0 ? -INFINITY : 0;
    for (size_t i = 0; i < taps->count; i++) {
        double cell = lw_array_get(image, first_cell + taps->cells[i]);
        largest = lw_max(largest, taps->weights[i] * cell);
    }
    return largest;
}

/* Gives a result for each channel of the sample `image`. */
static void align_bin(const lw_call *call, const side *sides, const size_t *bin, size_t image,
                      double *results) {
    const lw_array *input = call->inputs[0];
    lw_around channels = lw_around_axes(&input->shape, 1, 2);
    bool is_max = call->descriptor.as.roi_align.type == LW_POOL_MAX;
    size_t across = (size_t)sides[1].samples;
    size_t count = (size_t)sides[0].samples * across;
    for (size_t channel = 0; channel < channels.size; channel++) {
        results[channel] = is_max && count > 0 ? -INFINITY : 0;
    }
    for (size_t i = 0; i < count; i++) {
        lw_taps taps;
        find_sample(call, sides, bin, (size_t[]){i / across, i % across}, &taps);
        for (size_t channel = 0; channel < channels.size; channel++) {
            size_t plane = image * channels.size + channel;
            double *result = &results[channel];
            if (is_max) {
                *result = lw_max(*result, largest_term(&taps, input, plane * channels.inner));
            } else {
                *result += lw_sum_taps(&taps, input, plane, channels.inner) / (double)count;
            }
        }
    }
}

static lw_status run_roi_align(lw_call *call) {
    lw_around channels = lw_around_axes(&call->outputs[0].shape, 1, 2);
    size_t across = (size_t)call->outputs[0].shape.dims[3];
    double *results = NULL;
    LW_SCRATCH(call, results, channels.size);
    for (size_t region = 0; region < channels.outer; region++) {
        int64_t image = 0;
        LW_TRY(
            lw_read_index(call, call->inputs[2], region, call->inputs[0]->shape.dims[0], &image));
        side sides[] = {side_of(call, region, 0), side_of(call, region, 1)};
        double samples = fmax(sides[0].samples, 1) * fmax(sides[1].samples, 1);
        if (samples * (double)channels.inner > MOST_SAMPLES) {
            return LW_FAIL(call->error, LW_ERROR_LIMIT, "region %zu has more than %d samples",
                           region, MOST_SAMPLES);
        }
        for (size_t bin = 0; bin < channels.inner; bin++) {
            align_bin(call, sides, (size_t[]){bin / across, bin % across}, (size_t)image, results);
            lw_line line = lw_around_line(channels, region * channels.inner + bin);
            lw_line_write(&call->outputs[0], line, results);
        }
    }
    return LW_OK;
}

const lw_op lw_op_roi_align = {infer_roi_align, run_roi_align, 0};

static lw_status infer_roi_pool(lw_call *call) {
    return infer_regions(call, call->descriptor.as.roi_pool.size, 5);
}

static lw_range cells_of_bin(const lw_call *call, size_t region, size_t axis, size_t bin) {
    const lw_roi_pool_descriptor *pool = &call->descriptor.as.roi_pool;
    float scale = (float)pool->spatial_scale;
    float start = roundf((float)lw_array_get(call->inputs[1], 5 * region + 2 - axis) * scale);
    float last = roundf((float)lw_array_get(call->inputs[1], 5 * region + 4 - axis) * scale);
    float length = fmaxf(last - start + 1, 1) / (float)pool->size.values[axis];
    double cells = (double)call->inputs[0]->shape.dims[2 + axis];
    return (lw_range){(size_t)fmin(fmax(start + floorf((float)bin * length), 0), cells),
                      (size_t)fmin(fmax(start + ceilf((float)(bin + 1) * length), 0), cells)};
}

/* An empty bin gives 0. */
static double largest_cell(const lw_array *input, size_t plane, lw_range rows, lw_range columns) {
    lw_around image = lw_around_axes(&input->shape, 2, 3);
    double largest = rows.first < rows.end && columns.first < columns.end ? -INFINITY : 0;
    for (size_t row = rows.first; row < rows.end; row++) {
        for (size_t column = columns.first; column < columns.end; column++) {
            size_t cell = (plane * image.size + row) * image.inner + column;
            largest = lw_max(largest, lw_array_get(input, cell));
        }
    }
    return largest;
}

static lw_status run_roi_pool(lw_call *call) {
    const lw_array *input = call->inputs[0];
    lw_around channels = lw_around_axes(&call->outputs[0].shape, 1, 2);
    size_t across = (size_t)call->outputs[0].shape.dims[3];
    for (size_t plane = 0; plane < channels.outer * channels.size; plane++) {
        size_t region = plane / channels.size;
        int64_t image = 0;
        LW_TRY(lw_read_index(call, call->inputs[1], 5 * region, input->shape.dims[0], &image));
        for (size_t bin = 0; bin < channels.inner; bin++) {
            double largest =
                largest_cell(input, (size_t)image * channels.size + plane % channels.size,
                             cells_of_bin(call, region, 0, bin / across),
                             cells_of_bin(call, region, 1, bin % across));
            lw_array_set(&call->outputs[0], plane * channels.inner + bin, largest);
        }
    }
    return LW_OK;
}

const lw_op lw_op_roi_pool = {infer_roi_pool, run_roi_pool, LW_OP_EXACT};

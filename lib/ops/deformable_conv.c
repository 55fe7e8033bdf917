/* Deformable convolution: the moved cells of each window are sampled, then multiplied as usual. */
#include "ops/support/interpolate.h"
#include "ops/support/product.h"
#include "ops/support/rule.h"
#include "ops/support/view.h"

static lw_status check_channels(lw_call *call, int64_t channels, lw_shape weights) {
    const lw_deformable_conv_descriptor *conv = &call->descriptor.as.deformable_conv;
    LW_TRY(lw_require_range(call, "groups", LW_INTS(conv->groups), 1));
    LW_TRY(lw_require_range(call, "offset_groups", LW_INTS(conv->offset_groups), 1));
    if (channels > 0 && (channels % conv->groups != 0 || channels % conv->offset_groups != 0)) {
        return LW_REJECT(call, "its groups do not divide %" PRId64 " input channels", channels);
    }
    if (weights.dims[0] > 0 && weights.dims[0] % conv->groups != 0) {
        return LW_REJECT(call, "groups does not divide %" PRId64 " filters", weights.dims[0]);
    }
    weights.dims[1] = channels >= 0 ? channels / conv->groups : LW_DIM_UNKNOWN;
    for (size_t i = 0; i < conv->kernel.count; i++) {
        weights.dims[2 + i] = conv->kernel.values[i];
    }
    LW_TRY(lw_require_shape(call, "weights", call->inputs[1], weights));
    LW_TRY(lw_require_count(call, "bias", call->inputs[3], weights.dims[0]));
    lw_shape each = call->outputs[0].shape;
    each.dims[1] = lw_dim_multiply(conv->offset_groups, lw_dim_product(&weights, 2, weights.rank));
    LW_TRY(lw_require_shape(call, "mask", call->inputs[4], each));
    each.dims[1] = lw_dim_multiply(each.dims[1], weights.rank - 2);
    return lw_require_shape(call, "offsets", call->inputs[2], each);
}

static lw_status infer_deformable_conv(lw_call *call) {
    lw_deformable_conv_descriptor *conv = &call->descriptor.as.deformable_conv;
    const lw_shape *weights = &call->inputs[1]->shape;
    lw_shape *result = &call->outputs[0].shape;
    LW_TRY(lw_require_float(call, "input", call->inputs[0]));
    LW_TRY(lw_require_rank(call, "weights", call->inputs[1], 3, 2 + LW_MAX_SPATIAL));
    call->outputs[0].dtype = call->inputs[0]->dtype;
    if (conv->kernel.count == 0 && lw_shape_count(weights) >= 0) {
        conv->kernel = (lw_ints){weights->dims + 2, (size_t)weights->rank - 2};
    }
    if (conv->kernel.count == 0 || call->descriptor.runtime_fields != 0) {
        return LW_OK;
    }
    lw_padding padding = LW_PADDING_EXPLICIT;
    lw_window_fields window = {conv->kernel, &conv->strides, &conv->dilations,  &conv->pads,
                               &padding,     LW_ROUND_FLOOR, LW_CHANNELS_FIRST, false};
    LW_TRY(lw_window_infer(call, &window));
    LW_TRY(lw_require_rank(call, "weights", call->inputs[1], result->rank, result->rank));
    lw_shape filters = lw_shape_or_open(weights, result->rank);
    int64_t channels = result->dims[1];
    result->dims[1] = filters.dims[0];
    return check_channels(call, channels, filters);
}

/* `moved` counts the taps of all offset groups of all samples. */
static void locate(const lw_call *call, size_t moved, size_t window, size_t windows,
                   lw_taps *taps) {
    const lw_deformable_conv_descriptor *conv = &call->descriptor.as.deformable_conv;
    size_t spatial = conv->kernel.count;
    double point[LW_MAX_SPATIAL] = {0};
    int64_t tap = (int64_t)moved;
    int64_t place = (int64_t)window;
    for (size_t axis = spatial; axis-- > 0;) {
        int64_t size = call->outputs[0].shape.dims[2 + axis];
        int64_t cell = place % size * conv->strides.values[axis] - conv->pads.values[axis] +
                       tap % conv->kernel.values[axis] * conv->dilations.values[axis];
        size_t offset = (moved * spatial + axis) * windows + window;
        point[axis] = (double)cell + lw_array_get(call->inputs[2], offset);
        place /= size;
        tap /= conv->kernel.values[axis];
    }
    lw_find_taps(&call->inputs[0]->shape, point, LW_RESIZE_LINEAR, LW_PAD_CONSTANT, taps);
}

/* Fills `columns`, which is [channels, taps, windows], for one sample. */
static void sample_windows(const lw_call *call, size_t sample, lw_array *columns) {
    size_t groups = (size_t)call->descriptor.as.deformable_conv.offset_groups;
    lw_around sizes = lw_around_axes(&columns->shape, 1, 2);
    size_t plane_size = lw_around_axes(&call->inputs[0]->shape, 1, 2).inner;
    size_t in_group = sizes.outer / groups;
    const lw_array *mask = call->inputs[4];
    for (size_t i = 0; in_group > 0 && i < groups * sizes.size * sizes.inner; i++) {
        size_t window = i % sizes.inner;
        size_t tap = i / sizes.inner % sizes.size;
        size_t group = i / sizes.inner / sizes.size;
        size_t moved = (sample * groups + group) * sizes.size + tap;
        double factor = mask != NULL ? lw_array_get(mask, moved * sizes.inner + window) : 1;
        lw_taps taps;
        locate(call, moved, window, sizes.inner, &taps);
        for (size_t channel = group * in_group; channel < (group + 1) * in_group; channel++) {
            size_t plane = sample * sizes.outer + channel;
            lw_array_set(columns, (channel * sizes.size + tap) * sizes.inner + window,
                         factor * lw_sum_taps(&taps, call->inputs[0], plane, plane_size));
        }
    }
}

static lw_status run_deformable_conv(lw_call *call) {
    size_t groups = (size_t)call->descriptor.as.deformable_conv.groups;
    lw_array *output = &call->outputs[0];
    lw_around results = lw_around_axes(&output->shape, 1, 2);
    lw_around filters = lw_around_axes(&call->inputs[1]->shape, 1, 2);
    lw_dtype dtype = lw_product_dtype(output->dtype);
    int64_t channels = call->inputs[0]->shape.dims[1];
    lw_array weights;
    lw_array columns = {dtype, LW_SHAPE(channels, (int64_t)filters.inner, (int64_t)results.inner),
                        NULL};
    lw_array sums = {dtype, LW_SHAPE((int64_t)results.size, (int64_t)results.inner), NULL};
    LW_TRY(lw_arrange(call, call->inputs[1], dtype, NULL, &weights));
    LW_TRY(lw_scratch_array(call, &columns));
    LW_TRY(lw_scratch_array(call, &sums));
    lw_product product = {{.array = &weights},
                          {.array = &columns},
                          results.size / groups,
                          filters.size * filters.inner,
                          results.inner};
    for (size_t sample = 0; sample < results.outer; sample++) {
        sample_windows(call, sample, &columns);
        for (size_t group = 0; group < groups; group++) {
            product.a.start = group * product.rows * product.depth;
            product.b.start = group * product.depth * product.columns;
            LW_TRY(lw_multiply(call, &product, &sums, group * product.rows * product.columns));
        }
        for (size_t i = 0; i < results.size * results.inner; i++) {
            const lw_array *bias = call->inputs[3];
            double added = bias != NULL ? lw_array_get(bias, i / results.inner) : 0;
            lw_array_set(output, sample * results.size * results.inner + i,
                         lw_array_get(&sums, i) + added);
        }
    }
    return LW_OK;
}

const lw_op lw_op_deformable_conv = {infer_deformable_conv, run_deformable_conv, 0};

/* Sampling an image at a grid of points, and making such a grid. */
#include "ops/support/interpolate.h"
#include "ops/support/rule.h"
#include "ops/support/view.h"

static lw_status infer_grid_sample(lw_call *call) {
    const lw_array *input = call->inputs[0];
    const lw_array *grid = call->inputs[1];
    lw_shape *result = &call->outputs[0].shape;
    call->outputs[0].dtype = input->dtype;
    LW_TRY(lw_require_float(call, "grid", grid));
    LW_TRY(lw_require_rank(call, "input", input, 3, 2 + LW_MAX_SPATIAL));
    int rank = input->shape.rank;
    if (rank < 0) {
        return LW_OK;
    }
    LW_TRY(lw_require_rank(call, "grid", grid, rank, rank));
    lw_shape points = lw_shape_or_open(&grid->shape, rank);
    *result = input->shape;
    for (int axis = 2; axis < rank; axis++) {
        result->dims[axis] = points.dims[axis - 1];
    }
    points.dims[0] = input->shape.dims[0];
    points.dims[rank - 1] = rank - 2;
    return lw_require_shape(call, "grid", grid, points);
}

/* In the grid's own precision, since that decides which cell is the nearest. */
static double to_cells(double coordinate, int64_t size, bool align_corners, lw_dtype grid) {
    lw_dtype dtype = grid == LW_FLOAT64 ? LW_FLOAT64 : LW_FLOAT32;
    double span = (double)(align_corners ? size - 1 : size);
    double doubled = lw_dtype_round(dtype, lw_dtype_round(dtype, coordinate + 1) * span);
    return (align_corners ? doubled : lw_dtype_round(dtype, doubled - 1)) / 2;
}

static lw_status run_grid_sample(lw_call *call) {
    const lw_grid_sample_descriptor *sample = &call->descriptor.as.grid_sample;
    const lw_array *input = call->inputs[0];
    const lw_array *grid = call->inputs[1];
    size_t spatial = (size_t)input->shape.rank - 2;
    size_t plane_size = lw_around_axes(&input->shape, 1, 2).inner;
    lw_around channels = lw_around_axes(&call->outputs[0].shape, 1, 2);
    for (size_t i = 0; i < channels.outer * channels.inner; i++) {
        double point[LW_MAX_SPATIAL] = {0};
        for (size_t axis = 0; axis < spatial; axis++) {
            point[axis] = to_cells(lw_array_get(grid, (i + 1) * spatial - 1 - axis),
                                   input->shape.dims[2 + axis], sample->align_corners, grid->dtype);
        }
        lw_taps taps;
        lw_find_taps(&input->shape, point, sample->method, sample->outside, &taps);
        for (size_t channel = 0; channel < channels.size; channel++) {
            size_t plane = i / channels.inner * channels.size + channel;
            lw_array_set(&call->outputs[0], plane * channels.inner + i % channels.inner,
                         lw_sum_taps(&taps, input, plane, plane_size));
        }
    }
    return LW_OK;
}

const lw_op lw_op_grid_sample = {infer_grid_sample, run_grid_sample, 0};

static lw_status infer_affine_grid(lw_call *call) {
    lw_shape *result = &call->outputs[0].shape;
    call->outputs[0].dtype = call->inputs[0]->dtype;
    LW_TRY(lw_require_float(call, "transforms", call->inputs[0]));
    if (!LW_IS_KNOWN(call, shape)) {
        return LW_OK;
    }
    LW_TRY(lw_shape_from_list(call, "shape", call->descriptor.as.affine_grid.shape, result));
    LW_TRY(lw_require_rank(call, "shape", &call->outputs[0], 3, 2 + LW_MAX_SPATIAL));
    int spatial = result->rank - 2;
    for (int axis = 1; axis <= spatial; axis++) {
        result->dims[axis] = result->dims[axis + 1];
    }
    result->dims[spatial + 1] = spatial;
    return lw_require_shape(call, "transforms", call->inputs[0],
                            LW_SHAPE(result->dims[0], spatial, spatial + 1));
}

static double evenly_spaced(size_t index, size_t size, bool align_corners) {
    if (align_corners) {
        return size > 1 ? 2 * (double)index / (double)(size - 1) - 1 : -1;
    }
    return (2 * (double)index + 1) / (double)size - 1;
}

static lw_status run_affine_grid(lw_call *call) {
    lw_array *output = &call->outputs[0];
    lw_around points = lw_around_axes(&output->shape, 1, output->shape.rank - 1);
    size_t spatial = points.inner;
    bool align_corners = call->descriptor.as.affine_grid.align_corners;
    for (size_t i = 0; i < points.outer * points.size * spatial; i++) {
        size_t row = (i / spatial / points.size * spatial + i % spatial) * (spatial + 1);
        double sum = lw_array_get(call->inputs[0], row + spatial);
        size_t rest = i / spatial;
        for (size_t column = 0; column < spatial; column++) {
            size_t size = (size_t)output->shape.dims[spatial - column];
            sum += lw_array_get(call->inputs[0], row + column) *
                   evenly_spaced(rest % size, size, align_corners);
            rest /= size;
        }
        lw_array_set(output, i, sum);
    }
    return LW_OK;
}

const lw_op lw_op_affine_grid = {infer_affine_grid, run_affine_grid, LW_OP_FIELDS_TAKE_SYMBOLS};

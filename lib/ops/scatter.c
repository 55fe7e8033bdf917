/* Scatters, and the gathers that read the same places. */
#include "ops/support/index.h"
#include "ops/support/view.h"

static int64_t combine_integers(lw_combination how, int64_t a, int64_t b, lw_dtype dtype) {
    switch (how) {
    case LW_COMBINE_ADD:
        return (int64_t)((uint64_t)a + (uint64_t)b);
    case LW_COMBINE_MULTIPLY:
        return (int64_t)((uint64_t)a * (uint64_t)b);
    default:
        return lw_int_less(a, b, dtype) == (how == LW_COMBINE_MIN) ? a : b;
    }
}

static double combine_floats(lw_combination how, double a, double b) {
    switch (how) {
    case LW_COMBINE_ADD:
        return a + b;
    case LW_COMBINE_MULTIPLY:
        return a * b;
    default:
        return how == LW_COMBINE_MIN ? lw_min(a, b) : lw_max(a, b);
    }
}

/* What an element has been given, for a mean. */
typedef struct tally {
    long double sum;
    int64_t count;
} tally;

typedef struct scattering {
    lw_combination how;
    tally *tallies; /* For a mean: one for each element of the output. */
} scattering;

static long double exact_element(const lw_array *array, size_t place) {
    bool is_signed_integer = lw_dtype_is_integer(array->dtype) && array->dtype != LW_UINT64;
    return is_signed_integer ? (long double)lw_array_get_int(array, place)
                             : lw_array_get(array, place);
}

static lw_status begin_scatter(lw_call *call, scattering *self) {
    if (self->how == LW_COMBINE_MEAN) {
        LW_SCRATCH(call, self->tallies, lw_array_count(&call->outputs[0]));
    }
    return lw_run_copy(call);
}

/* The input's element counts once. A mean of integers rounds down. */
static void update_mean(lw_call *call, tally *given, size_t place, size_t source) {
    given->sum += exact_element(call->inputs[2], source);
    given->count++;
    long double mean = (given->sum + exact_element(call->inputs[0], place)) / (given->count + 1);
    lw_dtype dtype = call->outputs[0].dtype;
    if (lw_dtype_is_integer(dtype) && dtype != LW_UINT64) {
        lw_array_set_int(&call->outputs[0], place, (int64_t)floorl(mean));
    } else {
        lw_array_set(&call->outputs[0], place, (double)mean);
    }
}

/* Brings `count` updates, from `first` on, to the output's elements from `place` on. */
static void update(lw_call *call, const scattering *self, size_t place, size_t first,
                   size_t count) {
    lw_array *output = &call->outputs[0];
    const lw_array *updates = call->inputs[2];
    lw_combination how = self->how;
    if (how == LW_COMBINE_REPLACE) {
        lw_array_copy(output, place, updates, first, count);
        return;
    }
    for (size_t i = 0; i < count; i++) {
        if (self->tallies != NULL) {
            update_mean(call, &self->tallies[place + i], place + i, first + i);
        } else if (lw_dtype_is_integer(output->dtype)) {
            int64_t old = lw_array_get_int(output, place + i);
            int64_t given = lw_array_get_int(updates, first + i);
            lw_array_set_int(output, place + i, combine_integers(how, old, given, output->dtype));
        } else {
            double old = lw_array_get(output, place + i);
            double given = lw_array_get(updates, first + i);
            lw_array_set(output, place + i, combine_floats(how, old, given));
        }
    }
}

/* Single elements. */

static lw_status check_elements(lw_call *call, int64_t *axis) {
    const lw_shape *input = &call->inputs[0]->shape;
    const lw_shape *indices = &call->inputs[1]->shape;
    LW_TRY(lw_require_integer(call, "indices", call->inputs[1]));
    if (input->rank < 0 || !LW_IS_KNOWN(call, axis)) {
        return LW_OK;
    }
    LW_TRY(lw_resolve_axis(call, "axis", axis, input->rank));
    LW_TRY(lw_require_rank(call, "indices", call->inputs[1], input->rank, input->rank));
    for (int i = 0; i < indices->rank; i++) {
        if (i != *axis && input->dims[i] >= 0 && indices->dims[i] > input->dims[i]) {
            return LW_REJECT(call, "indices is larger than the input on axis %d", i);
        }
    }
    return LW_OK;
}

/* Gathers if `how` is NULL. */
static lw_status move_elements(lw_call *call, int64_t axis, const scattering *how) {
    const lw_array *input = call->inputs[0];
    const lw_array *indices = call->inputs[1];
    lw_view view = lw_view_dense(&input->shape);
    int64_t stride = view.strides[axis];
    view.strides[axis] = 0;
    for (lw_runs runs = lw_runs_open(&indices->shape, &view, 1); lw_runs_next(&runs);) {
        lw_line line = lw_runs_line(&runs, 0);
        for (size_t i = 0; i < runs.count; i++) {
            int64_t index = 0;
            LW_TRY(lw_read_index(call, indices, runs.start + i, input->shape.dims[axis], &index));
            size_t place = (size_t)(line.start + (int64_t)i * line.step + index * stride);
            if (how != NULL) {
                update(call, how, place, runs.start + i, 1);
            } else {
                lw_array_copy(&call->outputs[0], runs.start + i, input, place, 1);
            }
        }
    }
    return LW_OK;
}

static lw_status infer_gather_elements(lw_call *call) {
    call->outputs[0] = (lw_array){call->inputs[0]->dtype, call->inputs[1]->shape, NULL};
    return check_elements(call, &call->descriptor.as.gather_elements.axis);
}

static lw_status run_gather_elements(lw_call *call) {
    return move_elements(call, call->descriptor.as.gather_elements.axis, NULL);
}

const lw_op lw_op_gather_elements = {infer_gather_elements, run_gather_elements,
                                     LW_OP_FOLDS | LW_OP_EXACT};

static lw_status infer_scatter_elements(lw_call *call) {
    LW_TRY(check_elements(call, &call->descriptor.as.scatter_elements.axis));
    LW_TRY(lw_require_like(call, "updates", call->inputs[2], call->inputs[0]));
    LW_TRY(lw_require_shape(call, "updates", call->inputs[2], call->inputs[1]->shape));
    return lw_infer_same(call);
}

static lw_status run_scatter_elements(lw_call *call) {
    scattering self = {.how = call->descriptor.as.scatter_elements.combination};
    LW_TRY(begin_scatter(call, &self));
    return move_elements(call, call->descriptor.as.scatter_elements.axis, &self);
}

const lw_op lw_op_scatter_elements = {infer_scatter_elements, run_scatter_elements, LW_OP_FOLDS};

/* Slices. */

/* The shape of all the slices that the indices name. */
static lw_status shape_of_slices(lw_call *call, int64_t batch_axes, lw_shape *result) {
    const lw_shape *input = &call->inputs[0]->shape;
    const lw_shape *indices = &call->inputs[1]->shape;
    result->rank = LW_RANK_UNKNOWN;
    LW_TRY(lw_require_integer(call, "indices", call->inputs[1]));
    if (batch_axes < 0 || batch_axes >= LW_MAX_RANK) {
        return LW_REJECT(call, "batch_axes is %" PRId64, batch_axes);
    }
    LW_TRY(lw_require_rank(call, "indices", call->inputs[1], (int)batch_axes + 1, LW_MAX_RANK));
    if (input->rank < 0 || indices->rank < 0 || indices->dims[indices->rank - 1] < 0) {
        return LW_OK;
    }
    int rows = indices->rank - 1;
    if (indices->dims[rows] > input->rank - batch_axes) {
        return LW_REJECT(call, "indices has rows of %" PRId64 " for an input of rank %d",
                         indices->dims[rows], input->rank);
    }
    int taken = (int)(batch_axes + indices->dims[rows]);
    LW_TRY(lw_set_rank(call, result, (size_t)(rows + input->rank - taken)));
    for (int axis = 0; axis < result->rank; axis++) {
        result->dims[axis] = axis < rows ? indices->dims[axis] : input->dims[axis - rows + taken];
        if (axis < batch_axes) {
            LW_TRY(lw_merge_dim(call, "the batch sizes", &result->dims[axis], input->dims[axis]));
        }
    }
    return LW_OK;
}

/* Gathers if `how` is NULL. */
static lw_status move_slices(lw_call *call, int batch_axes, const scattering *how) {
    const lw_array *input = call->inputs[0];
    const lw_array *indices = call->inputs[1];
    lw_around rows = lw_around_axes(&indices->shape, batch_axes, indices->shape.rank - 1);
    size_t width = lw_around_axes(&input->shape, 0, batch_axes + (int64_t)rows.inner).inner;
    for (size_t row = 0; row < rows.outer * rows.size; row++) {
        size_t slice = row / rows.size;
        for (size_t i = 0; i < rows.inner; i++) {
            int64_t size = input->shape.dims[(size_t)batch_axes + i];
            int64_t index = 0;
            LW_TRY(lw_read_index(call, indices, row * rows.inner + i, size, &index));
            slice = slice * (size_t)size + (size_t)index;
        }
        if (how != NULL) {
            update(call, how, slice * width, row * width, width);
        } else {
            lw_array_copy(&call->outputs[0], row * width, input, slice * width, width);
        }
    }
    return LW_OK;
}

static lw_status infer_gather_nd(lw_call *call) {
    call->outputs[0].dtype = call->inputs[0]->dtype;
    if (!LW_IS_KNOWN(call, batch_axes)) {
        return LW_OK;
    }
    return shape_of_slices(call, call->descriptor.as.gather_nd.batch_axes, &call->outputs[0].shape);
}

static lw_status run_gather_nd(lw_call *call) {
    return move_slices(call, (int)call->descriptor.as.gather_nd.batch_axes, NULL);
}

const lw_op lw_op_gather_nd = {infer_gather_nd, run_gather_nd, LW_OP_FOLDS | LW_OP_EXACT};

static lw_status infer_scatter_nd(lw_call *call) {
    lw_shape slices = {0};
    LW_TRY(shape_of_slices(call, 0, &slices));
    LW_TRY(lw_require_like(call, "updates", call->inputs[2], call->inputs[0]));
    LW_TRY(lw_require_shape(call, "updates", call->inputs[2], slices));
    return lw_infer_same(call);
}

static lw_status run_scatter_nd(lw_call *call) {
    scattering self = {.how = call->descriptor.as.scatter_nd.combination};
    LW_TRY(begin_scatter(call, &self));
    return move_slices(call, 0, &self);
}

const lw_op lw_op_scatter_nd = {infer_scatter_nd, run_scatter_nd, LW_OP_FOLDS};

/* Consecutive steps. */

static lw_status infer_scatter_steps(lw_call *call) {
    int64_t *axis = &call->descriptor.as.scatter_steps.axis;
    lw_shape shape = call->inputs[0]->shape;
    LW_TRY(lw_infer_same(call));
    LW_TRY(lw_require_like(call, "updates", call->inputs[1], call->inputs[0]));
    if (shape.rank < 0 || !LW_IS_KNOWN(call, axis)) {
        return LW_OK;
    }
    LW_TRY(lw_resolve_axis(call, "axis", axis, shape.rank));
    if (*axis == 0) {
        return LW_REJECT(call, "axis is 0, which is that of the samples");
    }
    shape.dims[*axis] = LW_DIM_UNKNOWN;
    LW_TRY(lw_require_shape(call, "updates", call->inputs[1], shape));
    return lw_require_count(call, "indices", call->inputs[2], shape.dims[0]);
}

static lw_status run_scatter_steps(lw_call *call) {
    const lw_scatter_steps_descriptor *scatter = &call->descriptor.as.scatter_steps;
    const lw_array *updates = call->inputs[1];
    lw_around steps = lw_around_axes(&updates->shape, scatter->axis, scatter->axis + 1);
    int64_t room = call->inputs[0]->shape.dims[scatter->axis];
    size_t rows_in_sample = steps.outer / (size_t)updates->shape.dims[0];
    LW_TRY(lw_run_copy(call));
    for (size_t row = 0; row < steps.outer; row++) {
        const lw_array *indices = call->inputs[2];
        int64_t first = indices != NULL ? lw_array_get_int(indices, row / rows_in_sample) : 0;
        if (first < 0 || (scatter->circular ? 0 : first) > room - (int64_t)steps.size) {
            return LW_REJECT(call, "%zu steps from %" PRId64 " do not fit into %" PRId64,
                             steps.size, first, room);
        }
        for (size_t step = 0; step < steps.size; step++) {
            size_t place = row * (size_t)room + ((size_t)first + step) % (size_t)room;
            lw_array_copy(&call->outputs[0], place * steps.inner, updates,
                          (row * steps.size + step) * steps.inner, steps.inner);
        }
    }
    return LW_OK;
}

const lw_op lw_op_scatter_steps = {infer_scatter_steps, run_scatter_steps, LW_OP_EXACT};

/* Kinds that put windows back into an image. */
#include "ops/support/index.h"
#include "ops/support/view.h"

static lw_status check_placing(lw_call *call, lw_ints size, lw_ints *strides, lw_ints *pads) {
    LW_TRY(lw_default_list(call, "strides", strides, size.count, 1));
    LW_TRY(lw_default_list(call, "pads", pads, 2 * size.count, 0));
    LW_TRY(lw_require_range(call, "the window's size", size, 1));
    LW_TRY(lw_require_range(call, "strides", *strides, 1));
    return lw_require_range(call, "pads", *pads, 0);
}

static int64_t windows_along(const lw_columns_to_image_descriptor *fold, size_t axis) {
    int64_t pads = fold->pads.values[axis] + fold->pads.values[fold->sizes.count + axis];
    int64_t extent = (fold->kernel.values[axis] - 1) * fold->dilations.values[axis] + 1;
    int64_t room = fold->sizes.values[axis] + pads - extent;
    return room < 0 ? 0 : room / fold->strides.values[axis] + 1;
}

static lw_status infer_columns_to_image(lw_call *call) {
    lw_columns_to_image_descriptor *fold = &call->descriptor.as.columns_to_image;
    lw_shape *result = &call->outputs[0].shape;
    call->outputs[0].dtype = call->inputs[0]->dtype;
    LW_TRY(lw_require_rank(call, "input", call->inputs[0], 3, 3));
    if (call->descriptor.runtime_fields != 0) {
        return LW_OK;
    }
    LW_TRY(lw_set_rank(call, result, 2 + fold->sizes.count));
    LW_TRY(lw_require_range(call, "sizes", fold->sizes, 1));
    LW_TRY(lw_require_length(call, "kernel", fold->kernel.count, fold->sizes.count));
    LW_TRY(check_placing(call, fold->kernel, &fold->strides, &fold->pads));
    LW_TRY(lw_default_list(call, "dilations", &fold->dilations, fold->sizes.count, 1));
    LW_TRY(lw_require_range(call, "dilations", fold->dilations, 1));
    int64_t taps = 1;
    int64_t windows = 1;
    for (size_t axis = 0; axis < fold->sizes.count; axis++) {
        result->dims[2 + axis] = fold->sizes.values[axis];
        taps = lw_dim_multiply(taps, fold->kernel.values[axis]);
        windows = lw_dim_multiply(windows, windows_along(fold, axis));
    }
    lw_shape input = lw_shape_or_open(&call->inputs[0]->shape, 3);
    if (taps < 0 || windows < 0 || (input.dims[1] > 0 && input.dims[1] % taps != 0)) {
        return LW_REJECT(call, "the input does not hold whole windows of this kernel");
    }
    result->dims[0] = input.dims[0];
    result->dims[1] = input.dims[1] >= 0 ? input.dims[1] / taps : LW_DIM_UNKNOWN;
    input.dims[2] = windows;
    return lw_require_shape(call, "input", call->inputs[0], input);
}

/* The output's element to which a row's window adds; -1 in the padding. */
static int64_t place_in_image(const lw_columns_to_image_descriptor *fold, int64_t row,
                              int64_t window) {
    int64_t place = 0;
    int64_t stride = 1;
    for (size_t axis = fold->sizes.count; axis-- > 0;) {
        int64_t windows = windows_along(fold, axis);
        int64_t cell = windows == 0
                           ? -1
                           : window % windows * fold->strides.values[axis] +
                                 row % fold->kernel.values[axis] * fold->dilations.values[axis] -
                                 fold->pads.values[axis];
        if (cell < 0 || cell >= fold->sizes.values[axis]) {
            return -1;
        }
        place += cell * stride;
        stride *= fold->sizes.values[axis];
        window /= windows;
        row /= fold->kernel.values[axis];
    }
    return row * stride + place;
}

static lw_status run_columns_to_image(lw_call *call) {
    const lw_array *input = call->inputs[0];
    lw_array *output = &call->outputs[0];
    bool integers = lw_dtype_is_integer(output->dtype);
    lw_array sums = {integers ? LW_INT64 : LW_FLOAT64, output->shape, NULL};
    LW_TRY(lw_scratch_array(call, &sums));
    int64_t windows = input->shape.dims[2];
    int64_t count = lw_shape_count(&input->shape);
    for (int64_t i = 0; i < count; i++) {
        int64_t place =
            place_in_image(&call->descriptor.as.columns_to_image, i / windows, i % windows);
        if (place >= 0 && integers) {
            ((uint64_t *)sums.data)[place] += (uint64_t)lw_array_get_int(input, (size_t)i);
        } else if (place >= 0) {
            ((double *)sums.data)[place] += lw_array_get(input, (size_t)i);
        }
    }
    lw_array_copy(output, 0, &sums, 0, lw_array_count(&sums));
    return LW_OK;
}

const lw_op lw_op_columns_to_image = {infer_columns_to_image, run_columns_to_image, 0};

static lw_status infer_unpool(lw_call *call) {
    lw_unpool_descriptor *unpool = &call->descriptor.as.unpool;
    const lw_array *input = call->inputs[0];
    lw_shape *result = &call->outputs[0].shape;
    call->outputs[0].dtype = input->dtype;
    LW_TRY(lw_require_integer(call, "indices", call->inputs[1]));
    LW_TRY(lw_require_shape(call, "indices", call->inputs[1], input->shape));
    if (call->descriptor.runtime_fields != 0) {
        return LW_OK;
    }
    LW_TRY(check_placing(call, unpool->size, &unpool->strides, &unpool->pads));
    if (unpool->shape.count > 0) {
        return lw_shape_from_list(call, "shape", unpool->shape, result);
    }
    LW_TRY(lw_set_rank(call, result, 2 + unpool->size.count));
    LW_TRY(lw_require_rank(call, "input", input, result->rank, result->rank));
    *result = lw_shape_or_open(&input->shape, result->rank);
    for (size_t axis = 0; axis < unpool->size.count; axis++) {
        int64_t *size = &result->dims[2 + axis];
        int64_t pads = unpool->pads.values[axis] + unpool->pads.values[unpool->size.count + axis];
        int64_t last = *size > 0 ? lw_dim_multiply(*size - 1, unpool->strides.values[axis]) : -1;
        int64_t covered = lw_dim_add(last, unpool->size.values[axis]);
        *size = covered >= pads ? covered - pads : LW_DIM_UNKNOWN;
    }
    return LW_OK;
}

static lw_status run_unpool(lw_call *call) {
    lw_array *output = &call->outputs[0];
    size_t count = lw_array_count(call->inputs[0]);
    int64_t cells = lw_shape_count(&output->shape);
    lw_array_fill(output, 0);
    for (size_t i = 0; i < count; i++) {
        int64_t place = 0;
        LW_TRY(lw_read_index(call, call->inputs[1], i, cells, &place));
        lw_array_copy(output, (size_t)place, call->inputs[0], i, 1);
    }
    return LW_OK;
}

const lw_op lw_op_unpool = {infer_unpool, run_unpool, LW_OP_EXACT};

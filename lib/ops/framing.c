/* Kinds that keep, drop or regroup elements by their place alone. */
#include "ops/support/rule.h"
#include "ops/support/view.h"

static lw_status infer_triangle(lw_call *call) {
    LW_TRY(lw_require_rank(call, "input", call->inputs[0], 2, LW_MAX_RANK));
    return lw_infer_same(call);
}

static lw_status run_triangle(lw_call *call) {
    const lw_triangle_descriptor *triangle = &call->descriptor.as.triangle;
    lw_array *output = &call->outputs[0];
    int rank = output->shape.rank;
    lw_around rows = lw_around_axes(&output->shape, rank - 2, rank - 1);
    LW_TRY(lw_run_copy(call));
    for (size_t row = 0; row < rows.outer * rows.size; row++) {
        for (size_t column = 0; column < rows.inner; column++) {
            int64_t diagonal = (int64_t)column - (int64_t)(row % rows.size);
            if (triangle->upper ? diagonal < triangle->diagonal : diagonal > triangle->diagonal) {
                lw_array_set(output, row * rows.inner + column, 0);
            }
        }
    }
    return LW_OK;
}

const lw_op lw_op_triangle = {infer_triangle, run_triangle, LW_OP_EXACT};

static lw_status infer_eye(lw_call *call) {
    lw_dtype *dtype = &call->descriptor.as.eye.dtype;
    *dtype = *dtype != LW_DTYPE_UNKNOWN ? *dtype : call->inputs[0]->dtype;
    call->outputs[0] = (lw_array){*dtype, lw_shape_or_open(&call->inputs[0]->shape, 2), NULL};
    return lw_require_rank(call, "input", call->inputs[0], 2, 2);
}

static lw_status run_eye(lw_call *call) {
    lw_array *output = &call->outputs[0];
    int64_t columns = output->shape.dims[1];
    for (int64_t i = 0; i < output->shape.dims[0] * columns; i++) {
        bool is_on = i % columns - i / columns == call->descriptor.as.eye.diagonal;
        lw_array_set(output, (size_t)i, is_on);
    }
    return LW_OK;
}

const lw_op lw_op_eye = {infer_eye, run_eye, LW_OP_EXACT};

static lw_status infer_centre_crop(lw_call *call) {
    lw_centre_crop_descriptor *crop = &call->descriptor.as.centre_crop;
    lw_shape *shape = &call->outputs[0].shape;
    LW_TRY(lw_infer_same(call));
    if (shape->rank < 0) {
        return LW_OK;
    }
    if (call->descriptor.runtime_fields != 0) {
        return lw_set_rank(call, shape, (size_t)shape->rank);
    }
    if (crop->axes.count == 0) {
        LW_TRY(lw_list_axes(call, (1U << shape->rank) - 1, &crop->axes));
    }
    LW_TRY(lw_resolve_axes(call, "axes", &crop->axes, shape->rank));
    LW_TRY(lw_require_length(call, "sizes", crop->sizes.count, crop->axes.count));
    LW_TRY(lw_require_range(call, "sizes", crop->sizes, 0));
    for (size_t i = 0; i < crop->axes.count; i++) {
        shape->dims[crop->axes.values[i]] = crop->sizes.values[i];
    }
    return LW_OK;
}

static lw_status run_centre_crop(lw_call *call) {
    const lw_shape *shape = &call->outputs[0].shape;
    int64_t *maps[LW_MAX_RANK] = {0};
    for (int axis = 0; axis < shape->rank; axis++) {
        int64_t size = call->inputs[0]->shape.dims[axis];
        int64_t shift = (size - shape->dims[axis]) / 2;
        LW_SCRATCH(call, maps[axis], (size_t)shape->dims[axis]);
        for (int64_t i = 0; i < shape->dims[axis]; i++) {
            maps[axis][i] = i + shift < size ? i + shift : -1;
        }
    }
    lw_copy_mapped(&call->outputs[0], call->inputs[0], maps, 0);
    return LW_OK;
}

const lw_op lw_op_centre_crop = {infer_centre_crop, run_centre_crop, LW_OP_EXACT};

/* Space to batch, and back. */

typedef struct blocks {
    lw_ints shape;
    lw_ints *margins; /* Pads or crops. */
    int first_axis;
    bool to_batch;
} blocks;

static blocks blocks_of(lw_call *call) {
    lw_space_to_batch_descriptor *split = &call->descriptor.as.space_to_batch;
    lw_batch_to_space_descriptor *join = &call->descriptor.as.batch_to_space;
    if (call->descriptor.kind == LW_KIND_SPACE_TO_BATCH) {
        return (blocks){split->block_shape, &split->pads, lw_first_spatial_axis(split->layout),
                        true};
    }
    return (blocks){join->block_shape, &join->crops, lw_first_spatial_axis(join->layout), false};
}

static lw_status regroup_axis(lw_call *call, const blocks *self, size_t spatial) {
    int64_t *batch = &call->outputs[0].shape.dims[0];
    int64_t *size = batch + self->first_axis + spatial;
    int64_t block = self->shape.values[spatial];
    const int64_t *margins = self->margins->values;
    int64_t margin = margins[spatial] + margins[self->shape.count + spatial];
    if (self->to_batch) {
        *batch = lw_dim_multiply(*batch, block);
        *size = lw_dim_add(*size, margin);
        return lw_divide_dim(call, "block_shape", size, block);
    }
    *size = lw_dim_multiply(*size, block);
    if (*size >= 0 && *size < margin) {
        return LW_REJECT(call, "crops cuts %" PRId64 " cells from %" PRId64, margin, *size);
    }
    *size = *size >= 0 ? *size - margin : LW_DIM_UNKNOWN;
    return lw_divide_dim(call, "block_shape", batch, block);
}

static lw_status infer_batch_blocks(lw_call *call) {
    blocks self = blocks_of(call);
    const char *margins = self.to_batch ? "pads" : "crops";
    call->outputs[0].dtype = call->inputs[0]->dtype;
    if (call->descriptor.runtime_fields != 0) {
        int rank = call->inputs[0]->shape.rank;
        return rank >= 0 ? lw_set_rank(call, &call->outputs[0].shape, (size_t)rank) : LW_OK;
    }
    LW_TRY(lw_require_range(call, "block_shape", self.shape, 1));
    LW_TRY(lw_default_list(call, margins, self.margins, 2 * self.shape.count, 0));
    LW_TRY(lw_require_range(call, margins, *self.margins, 0));
    int lowest = self.first_axis + (int)lw_smaller(self.shape.count, LW_MAX_RANK);
    LW_TRY(lw_require_rank(call, "input", call->inputs[0], lowest, LW_MAX_RANK));
    LW_TRY(lw_infer_same(call));
    for (size_t i = 0; call->inputs[0]->shape.rank >= 0 && i < self.shape.count; i++) {
        LW_TRY(regroup_axis(call, &self, i));
    }
    return LW_OK;
}

/* Where an element of the side with more samples lies on the other side; -1 in the margins. */
static int64_t place_in_space(const blocks *self, const lw_shape *batched, const lw_shape *spaced,
                              int64_t element) {
    int64_t index[LW_MAX_RANK] = {0};
    for (int axis = batched->rank - 1; axis >= 0; axis--) {
        index[axis] = element % batched->dims[axis];
        element /= batched->dims[axis];
    }
    int64_t in_block = index[0] / spaced->dims[0];
    index[0] %= spaced->dims[0];
    for (size_t i = self->shape.count; i-- > 0; in_block /= self->shape.values[i]) {
        int64_t *cell = &index[(size_t)self->first_axis + i];
        int64_t block = self->shape.values[i];
        *cell = *cell * block + in_block % block - self->margins->values[i];
    }
    int64_t place = 0;
    for (int axis = 0; axis < spaced->rank; axis++) {
        if (index[axis] < 0 || index[axis] >= spaced->dims[axis]) {
            return -1;
        }
        place = place * spaced->dims[axis] + index[axis];
    }
    return place;
}

static lw_status run_batch_blocks(lw_call *call) {
    blocks self = blocks_of(call);
    const lw_array *input = call->inputs[0];
    lw_array *output = &call->outputs[0];
    const lw_shape *batched = self.to_batch ? &output->shape : &input->shape;
    const lw_shape *spaced = self.to_batch ? &input->shape : &output->shape;
    int64_t count = lw_shape_count(batched);
    for (int64_t i = 0; i < count; i++) {
        int64_t place = place_in_space(&self, batched, spaced, i);
        if (place >= 0) {
            lw_array_copy(output, (size_t)(self.to_batch ? i : place), input,
                          (size_t)(self.to_batch ? place : i), 1);
        } else if (self.to_batch) {
            lw_array_set(output, (size_t)i, 0);
        }
    }
    return LW_OK;
}

const lw_op lw_op_space_to_batch = {infer_batch_blocks, run_batch_blocks, LW_OP_EXACT};
const lw_op lw_op_batch_to_space = {infer_batch_blocks, run_batch_blocks, LW_OP_EXACT};

/* Kinds that reorder or repeat all of their input's elements. */
#include "ops/support/rule.h"
#include "ops/support/view.h"

static lw_status infer_permute(lw_call *call) {
    lw_ints *order = &call->descriptor.as.permute.order;
    lw_shape input = call->inputs[0]->shape;
    lw_shape *result = &call->outputs[0].shape;
    call->outputs[0].dtype = call->inputs[0]->dtype;
    if (input.rank < 0 && order->count == 0) {
        return LW_OK;
    }
    LW_TRY(lw_set_rank(call, result, input.rank >= 0 ? (size_t)input.rank : order->count));
    if (!LW_IS_KNOWN(call, order)) {
        return LW_OK;
    }
    input = lw_shape_or_open(&input, result->rank);
    if (order->count == 0) {
        int64_t *reversed = NULL;
        LW_SCRATCH(call, reversed, (size_t)input.rank);
        for (int axis = 0; axis < input.rank; axis++) {
            reversed[axis] = input.rank - 1 - axis;
        }
        *order = (lw_ints){reversed, (size_t)input.rank};
    }
    LW_TRY(lw_require_length(call, "order", order->count, (size_t)input.rank));
    LW_TRY(lw_resolve_axes(call, "order", order, input.rank));
    for (int axis = 0; axis < input.rank; axis++) {
        result->dims[axis] = input.dims[order->values[axis]];
    }
    return LW_OK;
}

static lw_status run_permute(lw_call *call) {
    lw_permute(&call->outputs[0], call->inputs[0], call->descriptor.as.permute.order.values);
    return LW_OK;
}

const lw_op lw_op_permute = {infer_permute, run_permute, LW_OP_FOLDS_SYMBOLS | LW_OP_EXACT};

static lw_status infer_expand(lw_call *call) {
    lw_array *output = &call->outputs[0];
    output->dtype = call->inputs[0]->dtype;
    if (!LW_IS_KNOWN(call, shape)) {
        return LW_OK;
    }
    LW_TRY(lw_shape_from_list(call, "shape", call->descriptor.as.expand.shape, &output->shape));
    return lw_broadcast(call, &output->shape, &call->inputs[0]->shape);
}

static lw_status run_expand(lw_call *call) {
    lw_array *output = &call->outputs[0];
    lw_view view = lw_view_broadcast(&call->inputs[0]->shape, &output->shape);
    lw_view_copy(output, &output->shape, call->inputs[0], view);
    return LW_OK;
}

const lw_op lw_op_expand = {infer_expand, run_expand,
                            LW_OP_FOLDS_SYMBOLS | LW_OP_FIELDS_TAKE_SYMBOLS | LW_OP_EXACT};

static lw_status infer_tile(lw_call *call) {
    const lw_array *input = call->inputs[0];
    lw_array *output = &call->outputs[0];
    output->dtype = input->dtype;
    if (!LW_IS_KNOWN(call, repeats)) {
        return input->shape.rank < 0 ? LW_OK : lw_set_rank(call, &output->shape, input->shape.rank);
    }
    LW_TRY(lw_shape_from_list(call, "repeats", call->descriptor.as.tile.repeats, &output->shape));
    lw_shape sizes = lw_shape_or_open(&input->shape, output->shape.rank);
    LW_TRY(lw_require_length(call, "repeats", (size_t)output->shape.rank, (size_t)sizes.rank));
    for (int axis = 0; axis < sizes.rank; axis++) {
        output->shape.dims[axis] = lw_dim_multiply(output->shape.dims[axis], sizes.dims[axis]);
    }
    return LW_OK;
}

static lw_status run_tile(lw_call *call) {
    const lw_shape *shape = &call->outputs[0].shape;
    int64_t *maps[LW_MAX_RANK] = {0};
    for (int axis = 0; axis < shape->rank; axis++) {
        LW_SCRATCH(call, maps[axis], (size_t)shape->dims[axis]);
        for (int64_t i = 0; i < shape->dims[axis]; i++) {
            maps[axis][i] = i % call->inputs[0]->shape.dims[axis];
        }
    }
    lw_copy_mapped(&call->outputs[0], call->inputs[0], maps, 0);
    return LW_OK;
}

const lw_op lw_op_tile = {infer_tile, run_tile,
                          LW_OP_FOLDS_SYMBOLS | LW_OP_FIELDS_TAKE_SYMBOLS | LW_OP_EXACT};

/* Depth to space, and back. */

typedef struct blocks {
    int64_t size;
    lw_block_order order;
    lw_layout layout;
    bool to_space;
} blocks;

static blocks blocks_of(const lw_call *call) {
    const lw_depth_to_space_descriptor *spread = lw_as_depth_to_space(&call->descriptor);
    const lw_space_to_depth_descriptor *gather = &call->descriptor.as.space_to_depth;
    return spread != NULL ? (blocks){spread->block_size, spread->order, spread->layout, true}
                          : (blocks){gather->block_size, gather->order, gather->layout, false};
}

static lw_status infer_blocks(lw_call *call) {
    blocks self = blocks_of(call);
    lw_shape *shape = &call->outputs[0].shape;
    LW_TRY(lw_require_rank(call, "input", call->inputs[0], 3, 5));
    LW_TRY(lw_require_range(call, "block_size", LW_INTS(self.size), 1));
    LW_TRY(lw_infer_same(call));
    for (int i = 0; i < shape->rank - 2; i++) {
        int64_t *channels = &shape->dims[lw_channel_axis(self.layout, shape->rank)];
        int64_t *size = &shape->dims[lw_first_spatial_axis(self.layout) + i];
        int64_t *grows = self.to_space ? size : channels;
        LW_TRY(lw_divide_dim(call, "block_size", self.to_space ? channels : size, self.size));
        *grows = lw_dim_multiply(*grows, self.size);
    }
    return LW_OK;
}

/* Both sides have the same parts of axes: the batch, the shallow channel, and for each spatial axis
 * the block and the place in it. This lists them in the order in which one side stores them. */
enum {
    PART_BATCH,
    PART_CHANNEL,
    PART_BLOCK, /* Of the first spatial axis; each further one is 2 later. */
    PART_PLACE,
};

static void list_parts(const blocks *self, int spatial, bool deep, int64_t *parts) {
    int count = 0;
    parts[count++] = PART_BATCH;
    for (int half = 0; half < 2; half++) {
        bool is_channels = (half == 0) == (self->layout == LW_CHANNELS_FIRST);
        if (is_channels && self->order == LW_BLOCKS_LAST) {
            parts[count++] = PART_CHANNEL;
        }
        for (int axis = 0; axis < spatial; axis++) {
            if (!is_channels) {
                parts[count++] = PART_BLOCK + 2 * axis;
            }
            if (is_channels == deep) {
                parts[count++] = PART_PLACE + 2 * axis;
            }
        }
        if (is_channels && self->order == LW_BLOCKS_FIRST) {
            parts[count++] = PART_CHANNEL;
        }
    }
}

static lw_status run_blocks(lw_call *call) {
    blocks self = blocks_of(call);
    const lw_shape *deep = self.to_space ? &call->inputs[0]->shape : &call->outputs[0].shape;
    const lw_shape *wide = self.to_space ? &call->outputs[0].shape : &call->inputs[0]->shape;
    int spatial = deep->rank - 2;
    int64_t sizes[LW_MAX_RANK] = {deep->dims[0],
                                  wide->dims[lw_channel_axis(self.layout, wide->rank)]};
    for (int axis = 0; axis < spatial; axis++) {
        sizes[PART_BLOCK + 2 * axis] = deep->dims[lw_first_spatial_axis(self.layout) + axis];
        sizes[PART_PLACE + 2 * axis] = self.size;
    }
    int64_t input_parts[LW_MAX_RANK] = {0};
    int64_t output_parts[LW_MAX_RANK] = {0};
    list_parts(&self, spatial, self.to_space, input_parts);
    list_parts(&self, spatial, !self.to_space, output_parts);

    lw_array input = {call->inputs[0]->dtype, {.rank = 2 + 2 * spatial}, call->inputs[0]->data};
    int64_t axis_of_part[LW_MAX_RANK] = {0};
    int64_t order[LW_MAX_RANK] = {0};
    for (int axis = 0; axis < input.shape.rank; axis++) {
        input.shape.dims[axis] = sizes[input_parts[axis]];
        axis_of_part[input_parts[axis]] = axis;
    }
    for (int axis = 0; axis < input.shape.rank; axis++) {
        order[axis] = axis_of_part[output_parts[axis]];
    }
    lw_permute(&call->outputs[0], &input, order);
    return LW_OK;
}

const lw_op lw_op_depth_to_space = {infer_blocks, run_blocks, LW_OP_EXACT};
const lw_op lw_op_space_to_depth = {infer_blocks, run_blocks, LW_OP_EXACT};

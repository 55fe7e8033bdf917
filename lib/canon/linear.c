/* One form for convolutions and products with a weight. */
#include "canon/normalise.h"

#include <string.h>

/* To oihw, or for a transposed convolution iohw. False if that is no mere order of axes. */
static bool reorder_kernel(lw_weight *weight, lw_weight_layout layout, bool transposed) {
    lw_shape *shape = &weight->shape;
    if (layout == (transposed ? LW_WEIGHTS_GIOHW : LW_WEIGHTS_GOIHW) && shape->rank > 3) {
        shape->dims[1] *= shape->dims[0];
        shape->rank--;
        memmove(shape->dims, shape->dims + 1, (size_t)shape->rank * sizeof *shape->dims);
        return true;
    }
    int last = shape->rank - 1;
    const int places[][3] = {
        /* Of o, i and the first spatial axis. */
        [LW_WEIGHTS_OIHW] = {0, 1, 2},           [LW_WEIGHTS_IOHW] = {1, 0, 2},
        [LW_WEIGHTS_OHWI] = {0, last, 1},        [LW_WEIGHTS_IHWO] = {last, 0, 1},
        [LW_WEIGHTS_HWIO] = {last, last - 1, 0}, [LW_WEIGHTS_HWOI] = {last - 1, last, 0},
    };
    if (layout >= LW_COUNT(places) || shape->rank < 3) {
        return false;
    }
    lw_axis_order order = {
        (int8_t)shape->rank,
        {(int8_t)places[layout][transposed], (int8_t)places[layout][!transposed]}};
    for (int axis = 2; axis < shape->rank; axis++) {
        order.of[axis] = (int8_t)(places[layout][2] + axis - 2);
    }
    weight->order = lw_order_then(order, (lw_axis_order){0});
    return true;
}

/* A pad of zeros on the spatial axes is the convolution's own. */
static lw_status take_in_pad(lw_outline *self, lw_node *draft) {
    lw_conv_descriptor *conv = &draft->descriptor.as.conv;
    const lw_node *source = draft->operands[0].node;
    const lw_pad_descriptor *pad =
        source != NULL && source->role == LW_NODE_LAYER ? lw_as_pad(&source->descriptor) : NULL;
    size_t spatial = conv->pads.count / 2;
    bool reads_codes = pad != NULL && lw_is_raw(source->operands[0].tensor);
    if (pad == NULL || source->descriptor.runtime_fields != 0 || pad->mode != LW_PAD_CONSTANT ||
        pad->value != 0 || pad->axes.count != 0 || pad->pads.count != 2 * (spatial + 2) ||
        conv->padding != LW_PADDING_EXPLICIT || !lw_keeps_coding(source) || reads_codes) {
        return LW_OK;
    }
    int64_t *pads = lw_arena_copy(&self->arena, conv->pads.values, conv->pads.count, sizeof *pads);
    if (pads == NULL) {
        return LW_NO_MEMORY(self->error);
    }
    for (size_t i = 0; i < pad->pads.count; i++) {
        size_t half = i / (spatial + 2);
        size_t axis = i % (spatial + 2);
        size_t own = (size_t)lw_order_axis(draft->operands[0].order, (int)axis);
        int64_t cells = pad->pads.values[half * (spatial + 2) + own];
        if (cells < 0 || (axis < 2 && cells != 0)) {
            return LW_OK;
        }
        if (axis >= 2) {
            pads[half * spatial + axis - 2] += cells;
        }
    }
    conv->pads.values = pads;
    lw_axis_order order = lw_order_then(source->operands[0].order, draft->operands[0].order);
    draft->operands[0] = source->operands[0];
    draft->operands[0].order = order;
    return LW_OK;
}

/* A product that takes its input as rows needs no reshape before it. */
static void take_in_reshape(lw_node *draft) {
    lw_dense_descriptor *dense = &draft->descriptor.as.dense;
    lw_operand *input = &draft->operands[0];
    if (dense->rows == LW_ROWS_LAST_AXIS || dense->transpose_input || input->node == NULL ||
        !lw_moves_no_element(input->order, &input->tensor->array.shape)) {
        return;
    }
    const lw_node *source = input->node;
    if (dense->rows == LW_ROWS_FLATTENED) {
        input->order = (lw_axis_order){0};
    }
    if (input->order.rank == 0 && source->role == LW_NODE_LAYER &&
        source->descriptor.kind == LW_KIND_RESHAPE && source->layer->problem == NULL &&
        lw_keeps_coding(source)) {
        *input = source->operands[0];
        dense->rows = LW_ROWS_FLATTENED;
    }
}

static void restate_matmul(lw_node *draft) {
    const lw_matmul_descriptor matmul = draft->descriptor.as.matmul;
    int rank = draft->layer->inputs[0]->array.shape.rank;
    if (draft->operands[1].weight->shape.rank != 2 || rank < 2 || matmul.transpose_a ||
        matmul.rows_first_a || matmul.rows_first_b) {
        return;
    }
    draft->descriptor = lw_descriptor_default(LW_KIND_DENSE);
    draft->descriptor.as.dense.transpose_weights = matmul.transpose_b;
    draft->descriptor.as.dense.alpha = matmul.alpha;
    draft->descriptor.as.dense.rows = rank == 2 ? LW_ROWS_MATRIX : LW_ROWS_LAST_AXIS;
}

lw_status lw_normalise_linear(lw_outline *self, lw_node *draft) {
    lw_descriptor *descriptor = &draft->descriptor;
    if (descriptor->kind == LW_KIND_CONV && descriptor->as.conv.layout == LW_CHANNELS_FIRST) {
        LW_TRY(take_in_pad(self, draft));
    }
    if (draft->input_count < 2 || draft->operands[1].weight == NULL) {
        return LW_OK;
    }
    if (descriptor->kind == LW_KIND_MATMUL) {
        restate_matmul(draft);
    }
    lw_weight weight = *draft->operands[1].weight;
    if (descriptor->kind == LW_KIND_CONV &&
        reorder_kernel(&weight, descriptor->as.conv.weight_layout, false)) {
        descriptor->as.conv.weight_layout = LW_WEIGHTS_OIHW;
    } else if (descriptor->kind == LW_KIND_CONV_TRANSPOSE &&
               reorder_kernel(&weight, descriptor->as.conv_transpose.weight_layout, true)) {
        descriptor->as.conv_transpose.weight_layout = LW_WEIGHTS_IOHW;
    } else if (descriptor->kind == LW_KIND_DENSE && weight.shape.rank == 2) {
        weight.order = (lw_axis_order){descriptor->as.dense.transpose_weights ? 0 : 2, {1, 0}};
        descriptor->as.dense.transpose_weights = true;
        take_in_reshape(draft);
    } else {
        return LW_OK;
    }
    LW_TRY(lw_set_weight(self, &draft->operands[1], weight));
    return lw_give_bias(self, draft);
}

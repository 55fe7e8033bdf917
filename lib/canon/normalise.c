/* Taking one layer through the rewrites: it may vanish, be folded into the node before it, or
 * become one node or two. */
#include "canon/normalise.h"

#include <math.h>

static bool keeps_codes(const lw_node *draft) {
    const lw_tensor *input = draft->layer->inputs[0];
    const lw_tensor *output = draft->layer->outputs[0];
    if (draft->is_real && draft->descriptor.kind != LW_KIND_CAST) {
        return true;
    }
    return input->array.dtype == output->array.dtype &&
           lw_quantisation_equal(lw_tensor_quantisation(input), lw_tensor_quantisation(output));
}

static bool is_used(const lw_tensor *tensor) {
    return tensor != NULL && (tensor->user_count > 0 || tensor->is_output);
}

/* Whether a layer's result is known to have its input's shape. */
static bool keeps_shape(const lw_layer *layer) {
    const lw_shape *shape = &layer->inputs[0]->array.shape;
    bool keeps = shape->rank >= 0 && lw_shape_equal(shape, &layer->outputs[0]->array.shape);
    for (int axis = 0; keeps && axis < shape->rank; axis++) {
        keeps = shape->dims[axis] != LW_DIM_UNKNOWN;
    }
    return keeps;
}

static bool slices_forwards(const lw_descriptor *descriptor) {
    const lw_strided_slice_descriptor *slice = &descriptor->as.strided_slice;
    bool forwards = descriptor->runtime_fields == 0;
    for (size_t i = 0; i < slice->steps.count; i++) {
        forwards = forwards && slice->steps.values[i] > 0;
    }
    return forwards;
}

/* x + 0 and x * 1, which exporters keep or drop as they please. */
static bool has_neutral_operand(const lw_node *draft) {
    const lw_arithmetic_descriptor *arithmetic = &draft->descriptor.as.arithmetic;
    lw_arithmetic_operation operation = arithmetic->operation;
    bool adds = operation == LW_ARITHMETIC_ADD || operation == LW_ARITHMETIC_SUBTRACT;
    bool scales = operation == LW_ARITHMETIC_MULTIPLY || operation == LW_ARITHMETIC_DIVIDE;
    const lw_weight *weight = draft->input_count == 2 ? draft->operands[1].weight : NULL;
    double value = weight != NULL && weight->shape.rank == 0 ? lw_weight_number(weight) : NAN;
    return arithmetic->activation == LW_ACTIVATION_NONE && draft->descriptor.runtime_fields == 0 &&
           ((adds && value == 0) || (scales && value == 1));
}

static bool changes_nothing(const lw_node *draft) {
    const lw_layer *layer = draft->layer;
    const lw_descriptor *descriptor = &draft->descriptor;
    const lw_activation_descriptor *activation = &descriptor->as.activation;
    switch (descriptor->kind) {
    case LW_KIND_COPY:
        return true;
    case LW_KIND_CAST:
        return layer->outputs[0]->array.dtype != LW_DTYPE_UNKNOWN;
    case LW_KIND_DROPOUT:
        return !layer->is_random && !is_used(lw_layer_output(layer, 1));
    case LW_KIND_CONCAT:
        return draft->input_count == 1;
    case LW_KIND_ARITHMETIC:
        return has_neutral_operand(draft);
    case LW_KIND_EXPAND:
    case LW_KIND_TILE:
        return keeps_shape(layer);
    case LW_KIND_STRIDED_SLICE:
        return keeps_shape(layer) && slices_forwards(descriptor);
    case LW_KIND_ACTIVATION:
        return descriptor->runtime_fields == 0 &&
               (activation->function == LW_ACTIVATION_NONE ||
                (activation->function == LW_ACTIVATION_AFFINE && activation->alpha == 1 &&
                 activation->beta == 0));
    default:
        return false;
    }
}

/* Sizes with -1 for the one that is open. False if more are. */
static bool as_sizes(lw_shape *shape) {
    int open = 0;
    for (int axis = 0; axis < shape->rank; axis++) {
        open += shape->dims[axis] < 0;
        shape->dims[axis] = shape->dims[axis] < 0 ? -1 : shape->dims[axis];
    }
    return shape->rank >= 0 && open <= 1;
}

static bool is_reshape(const lw_node *node) {
    lw_kind kind = node->descriptor.kind;
    return node->role == LW_NODE_LAYER && (kind == LW_KIND_RESHAPE || kind == LW_KIND_FLATTEN ||
                                           kind == LW_KIND_SQUEEZE || kind == LW_KIND_UNSQUEEZE);
}

/* Of a node's own result. */
static lw_shape result_shape(const lw_operand *operand) {
    const lw_node *node = operand->node;
    const lw_tensor *tensor =
        node->role == LW_NODE_LAYER ? lw_layer_output(node->layer, operand->output) : node->tensor;
    return lw_shape_in_frame(node, tensor);
}

/* A permute of only the last axes can as well follow a reshape that leaves those whole. Gives that
 * permute for the result's axes, or none. */
static lw_axis_order carry_order(const lw_operand *input, const lw_shape *result) {
    const lw_shape *given = &input->tensor->array.shape;
    int first = 0;
    while (first < input->order.rank && input->order.of[first] == first) {
        first++;
    }
    int shift = result->rank - given->rank;
    if (input->order.rank == 0 || input->order.rank != given->rank || first + shift < 0) {
        return (lw_axis_order){0};
    }
    lw_axis_order carried = {.rank = (int8_t)result->rank};
    for (int axis = 0; axis < result->rank; axis++) {
        bool is_moved = axis >= first + shift;
        if (is_moved &&
            (result->dims[axis] < 0 || result->dims[axis] != given->dims[axis - shift])) {
            return (lw_axis_order){0};
        }
        carried.of[axis] = (int8_t)(is_moved ? input->order.of[axis - shift] + shift : axis);
    }
    return carried;
}

/* Restates the draft as one reshape of what the first of a run of them was given. Sets `vanishes`
 * if that has the shape already. */
static lw_status join_reshapes(lw_outline *self, lw_node *draft, bool *vanishes) {
    const lw_tensor *output = draft->layer->outputs[0];
    lw_operand *input = &draft->operands[0];
    lw_shape shape = output->array.shape;
    if (!as_sizes(&shape) || lw_shape_count(&shape) == 0) {
        return LW_OK;
    }
    draft->frame = lw_frame_for_users(output);
    shape = lw_shape_in_frame(draft, output);
    draft->frame = lw_moves_no_element(draft->frame, &shape) ? draft->frame : (lw_axis_order){0};
    if (lw_moves_no_element(input->order, &input->tensor->array.shape)) {
        input->order = (lw_axis_order){0};
    }
    lw_axis_order carried = carry_order(input, &output->array.shape);
    if (draft->frame.rank == 0 && carried.rank > 0) {
        draft->frame = lw_order_inverse(carried);
        input->order = (lw_axis_order){0};
    }
    shape = lw_shape_in_frame(draft, output);
    as_sizes(&shape);
    if (input->order.rank == 0 && is_reshape(input->node) && lw_keeps_coding(input->node)) {
        bool is_shared = input->is_shared;
        *input = input->node->operands[0];
        input->is_shared |= is_shared;
    }
    lw_shape given = result_shape(input);
    *vanishes = input->order.rank == 0 && as_sizes(&given) && lw_shape_equal(&given, &shape);
    int64_t *sizes = lw_arena_copy(&self->arena, shape.dims, (size_t)shape.rank, sizeof *sizes);
    draft->descriptor = lw_descriptor_default(LW_KIND_RESHAPE);
    draft->descriptor.as.reshape.shape = (lw_ints){sizes, (size_t)shape.rank};
    draft->input_count = draft->operand_count = 1;
    return sizes != NULL ? LW_OK : LW_NO_MEMORY(self->error);
}

/* Takes a fused activation out of the draft. Its function is none if there was none. */
static lw_descriptor take_activation(lw_node *draft) {
    static const char *const names[] = {"activation", "activation_alpha", "activation_beta"};
    lw_descriptor taken = lw_descriptor_default(LW_KIND_ACTIVATION);
    const lw_field *fields[LW_COUNT(names)];
    for (size_t i = 0; i < LW_COUNT(names); i++) {
        fields[i] = lw_kind_find_field(draft->descriptor.kind, names[i]);
        if (fields[i] == NULL || draft->descriptor.runtime_fields != 0 ||
            draft->layer->output_count != 1) {
            return taken;
        }
    }
    for (size_t i = 0; i < LW_COUNT(names); i++) {
        lw_field_set(&taken, &lw_kind_describe(LW_KIND_ACTIVATION)->fields[i],
                     lw_field_get(&draft->descriptor, fields[i]));
        lw_field_set(&draft->descriptor, fields[i], (lw_field_value){0});
    }
    return taken;
}

static lw_status add_activation(lw_outline *self, const lw_node *draft, lw_descriptor descriptor,
                                lw_operand *result) {
    lw_node node = *draft;
    result->tensor = draft->layer->outputs[0];
    node.descriptor = descriptor;
    node.last = draft->layer;
    node.operands = lw_arena_copy(&self->arena, result, 1, sizeof *result);
    node.input_count = node.operand_count = 1;
    LW_TRY(node.operands != NULL ? lw_pick_synonym(self, &node) : LW_NO_MEMORY(self->error));
    return lw_outline_add(self, &node, result);
}

/* Sets `result` to what the layer gives, in the draft's frame. */
static lw_status add_nodes(lw_outline *self, lw_node *draft, lw_operand *result) {
    bool vanishes = false;
    if (is_reshape(draft) && draft->operands[0].node != NULL && keeps_codes(draft)) {
        LW_TRY(join_reshapes(self, draft, &vanishes));
    } else {
        LW_TRY(lw_reframe(self, draft));
    }
    lw_descriptor activation = take_activation(draft);
    bool is_activated = activation.as.activation.function != LW_ACTIVATION_NONE;
    draft->last = is_activated ? NULL : draft->layer;
    LW_TRY(lw_pick_synonym(self, draft));
    LW_TRY(lw_recognise_idiom(self, draft));
    LW_TRY(lw_normalise_linear(self, draft));
    if (!vanishes) {
        LW_TRY(lw_fold_affine(self, draft, &vanishes));
    }
    if (vanishes) {
        *result = draft->operands[0];
    } else {
        LW_TRY(lw_outline_add(self, draft, result));
    }
    return is_activated ? add_activation(self, draft, activation, result) : LW_OK;
}

lw_status lw_add_normalised(lw_outline *self, lw_node *draft) {
    const lw_layer *layer = draft->layer;
    bool folded = false;
    LW_TRY(lw_fold_constants(self, draft, &folded));
    if (!folded) {
        LW_TRY((draft->is_real ? lw_skip_rounding : lw_take_in_codes)(self, draft, &folded));
    }
    if (folded) {
        return LW_OK;
    }
    LW_TRY(draft->is_real ? lw_restate_packed_gather(self, draft) : LW_OK);
    LW_TRY(draft->is_real ? lw_restate_on_reals(self, draft) : LW_OK);
    lw_axis_order order = {0};
    lw_operand result = draft->input_count > 0 ? draft->operands[0] : (lw_operand){0};
    if (result.node != NULL && keeps_codes(draft) &&
        (changes_nothing(draft) || lw_order_of_permute(layer, &order))) {
        result.order = lw_order_then(result.order, order);
        lw_outline_define(self, layer->outputs[0], result);
        return LW_OK;
    }
    LW_TRY(add_nodes(self, draft, &result));
    result.order = lw_order_inverse(draft->frame);
    for (size_t i = 0; i < layer->output_count; i++, result.output++) {
        lw_outline_define(self, layer->outputs[i], result);
    }
    return LW_OK;
}

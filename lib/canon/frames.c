/* Seeing through layout. A layer that knows where its channels are is restated with them first. One
 * that treats all axes alike is restated in the axes of the node that feeds it. Permutes between
 * such layers then cancel, and any that do not are left on the operands. */
#include "canon/normalise.h"

#include <string.h>

enum {
    FARTHEST_USER = 32,
};

lw_shape lw_shape_in_frame(const lw_node *node, const lw_tensor *tensor) {
    return lw_ordered_shape(node->frame, &tensor->array.shape);
}

static bool has_one_result(const lw_layer *layer) {
    return layer->output_count == 1 || (layer->output_count == 2 && layer->outputs[1] == NULL);
}

/* Whether the layout alone tells what the fields and the weights mean, and if so, the frame. */
static bool knows_channels(const lw_layer *layer, const lw_descriptor *descriptor,
                           lw_axis_order *frame) {
    static const bool kinds[LW_KIND_COUNT] = {
        [LW_KIND_CONV] = true,           [LW_KIND_CONV_TRANSPOSE] = true,
        [LW_KIND_QUANTISED_CONV] = true, [LW_KIND_POOL] = true,
        [LW_KIND_GLOBAL_POOL] = true,    [LW_KIND_GLOBAL_MOMENTS] = true,
        [LW_KIND_BATCH_NORM] = true,     [LW_KIND_INSTANCE_NORM] = true,
        [LW_KIND_GROUP_NORM] = true,     [LW_KIND_LOCAL_RESPONSE_NORM] = true,
        [LW_KIND_SCALE_BIAS] = true,     [LW_KIND_DEPTH_TO_SPACE] = true,
        [LW_KIND_SPACE_TO_DEPTH] = true, [LW_KIND_SPACE_TO_BATCH] = true,
        [LW_KIND_BATCH_TO_SPACE] = true,
    };
    const lw_batch_norm_descriptor *norm = lw_as_batch_norm(descriptor);
    if (!kinds[descriptor->kind] || !has_one_result(layer) || (norm != NULL && norm->per_cell) ||
        layer->inputs[0]->array.shape.rank < 2) {
        return false;
    }
    const lw_field *layout = lw_kind_find_field(descriptor->kind, "layout");
    bool is_last = lw_field_get(descriptor, layout).integer == LW_CHANNELS_LAST;
    *frame = lw_order_to_channels_first(is_last ? layer->inputs[0]->array.shape.rank : 0);
    return true;
}

static bool is_elementwise(lw_kind kind) {
    return kind == LW_KIND_ACTIVATION || kind == LW_KIND_PRELU || kind == LW_KIND_ARITHMETIC ||
           kind == LW_KIND_UNARY || kind == LW_KIND_COMPARE || kind == LW_KIND_LOGIC ||
           kind == LW_KIND_WHERE || kind == LW_KIND_CAST || kind == LW_KIND_COPY ||
           kind == LW_KIND_FAKE_QUANTISE || kind == LW_KIND_BIASED_ACTIVATION;
}

static bool are_axes(lw_ints axes, int rank) {
    bool valid = axes.count > 0 && axes.count <= LW_MAX_RANK;
    for (size_t i = 0; i < axes.count; i++) {
        valid = valid && axes.values[i] >= 0 && axes.values[i] < rank;
    }
    return valid;
}

static bool is_plain_slice(const lw_strided_slice_descriptor *slice, int rank) {
    return are_axes(slice->axes, rank) && slice->begin.count == slice->axes.count &&
           slice->end.count == slice->axes.count && slice->steps.count == slice->axes.count &&
           (slice->begin_mask | slice->end_mask | slice->ellipsis_mask | slice->new_axis_mask |
            slice->shrink_axis_mask) == 0;
}

/* Whether the fields name every axis that is special, so that renumbering those is enough. */
static bool treats_axes_alike(const lw_descriptor *descriptor, int rank) {
    if (descriptor->runtime_fields != 0 || rank < 1) {
        return false;
    }
    const lw_resize_descriptor *resize = &descriptor->as.resize;
    switch (descriptor->kind) {
    case LW_KIND_CONCAT:
        return are_axes((lw_ints){&descriptor->as.concat.axis, 1}, rank);
    case LW_KIND_SPLIT:
        return are_axes((lw_ints){&descriptor->as.split.axis, 1}, rank);
    case LW_KIND_SOFTMAX:
        return are_axes((lw_ints){&descriptor->as.softmax.axis, 1}, rank) &&
               (!descriptor->as.softmax.flatten || descriptor->as.softmax.axis == rank - 1);
    case LW_KIND_REDUCE:
        return descriptor->as.reduce.keep_dims && are_axes(descriptor->as.reduce.axes, rank);
    case LW_KIND_LP_NORM:
        return are_axes(descriptor->as.lp_norm.axes, rank);
    case LW_KIND_PAD:
        return descriptor->as.pad.axes.count == 0 &&
               descriptor->as.pad.pads.count == 2 * (size_t)rank;
    case LW_KIND_STRIDED_SLICE:
        return is_plain_slice(&descriptor->as.strided_slice, rank);
    case LW_KIND_RESIZE:
        return are_axes(resize->axes, rank) && resize->region.count == 0 &&
               resize->sizes.count + resize->scales.count == resize->axes.count;
    default:
        return is_elementwise(descriptor->kind);
    }
}

/* It moves elements along their axes, or rounds them. */
static bool keeps_axes(const lw_layer *layer, int rank) {
    lw_kind kind = layer->descriptor.kind;
    bool moves = kind == LW_KIND_REVERSE || kind == LW_KIND_GATHER || kind == LW_KIND_TILE;
    return kind == LW_KIND_QUANTISE || kind == LW_KIND_DEQUANTISE ||
           kind == LW_KIND_DYNAMIC_QUANTISE ||
           (moves && layer->outputs[0]->array.shape.rank == rank);
}

lw_axis_order lw_frame_for_users(const lw_tensor *tensor) {
    int rank = tensor->array.shape.rank;
    lw_axis_order taken = {0};
    for (int step = 0; step < FARTHEST_USER && tensor != NULL; step++) {
        const lw_layer *next = NULL;
        lw_axis_order order;
        for (size_t i = 0; i < tensor->user_count; i++) {
            const lw_layer *user = tensor->users[i];
            if (user->inputs[0] == tensor && knows_channels(user, &user->descriptor, &order)) {
                return tensor->array.shape.rank == rank ? lw_order_then(taken, order)
                                                        : (lw_axis_order){0};
            }
            if (next == NULL &&
                ((lw_order_of_permute(user, &order) && order.rank == rank) ||
                 treats_axes_alike(&user->descriptor, rank) || keeps_axes(user, rank))) {
                next = user;
            }
        }
        if (next != NULL && lw_order_of_permute(next, &order)) {
            taken = lw_order_then(taken, order);
        }
        tensor = next != NULL && next->output_count > 0 ? next->outputs[0] : NULL;
    }
    return (lw_axis_order){0};
}

/* Gives a broadcast weight the result's rank, and puts it in the frame. */
static lw_status reframe_weight(lw_outline *self, lw_node *draft, size_t index, int rank,
                                int64_t first_axis) {
    lw_weight weight = *draft->operands[index].weight;
    int start = first_axis >= 0 && index > 0 ? (int)first_axis : rank - weight.shape.rank;
    lw_shape whole = {.rank = rank};
    for (int axis = 0; axis < rank; axis++) {
        bool is_own = axis >= start && axis - start < weight.shape.rank;
        whole.dims[axis] = is_own ? weight.shape.dims[axis - start] : 1;
    }
    weight.shape = whole;
    weight.order = draft->frame;
    return lw_set_weight(self, &draft->operands[index], weight);
}

/* Takes item i of a list to where `places` says; `stride` items lie between the list's halves. */
static void *rearranged(lw_outline *self, const void *items, size_t count, const int *places,
                        size_t stride) {
    int64_t *result = lw_arena_alloc(&self->arena, count, sizeof *result);
    for (size_t i = 0; result != NULL && i < count; i++) {
        memcpy(&result[i / stride * stride + (size_t)places[i % stride]],
               (const int64_t *)items + i, sizeof *result);
    }
    return result;
}

/* `axes` is renumbered and sorted, and each list with an item for each axis follows it. */
static lw_status renumber(lw_outline *self, lw_descriptor *descriptor, lw_axis_order frame,
                          int rank) {
    lw_axis_order inverse = lw_order_inverse(frame);
    const lw_kind_info *kind = lw_kind_describe(descriptor->kind);
    const lw_field *axis = lw_kind_find_field(descriptor->kind, "axis");
    const lw_field *axes = lw_kind_find_field(descriptor->kind, "axes");
    if (axis != NULL) {
        int64_t given = lw_field_get(descriptor, axis).integer;
        lw_field_set(descriptor, axis,
                     (lw_field_value){.integer = lw_order_axis(inverse, (int)given)});
    }
    if (axes == NULL) {
        return LW_OK;
    }
    lw_ints given = lw_field_get(descriptor, axes).ints;
    size_t count = given.count > 0 ? given.count : (size_t)rank;
    int64_t numbers[LW_MAX_RANK];
    int places[LW_MAX_RANK] = {0};
    for (size_t i = 0; i < count; i++) {
        numbers[i] = lw_order_axis(inverse, given.count > 0 ? (int)given.values[i] : (int)i);
        for (size_t j = 0; j < i; j++) {
            places[numbers[j] > numbers[i] ? j : i]++;
        }
    }
    for (size_t i = 0; i < kind->field_count; i++) {
        const lw_field *field = &kind->fields[i];
        lw_field_value value = lw_field_get(descriptor, field);
        size_t length = value.ints.count + value.floats.count;
        const void *items = field == axes                  ? numbers
                            : field->type == LW_FIELD_INTS ? (const void *)value.ints.values
                                                           : value.floats.values;
        void *moved = length > 0 ? rearranged(self, items, length, places, count) : NULL;
        if (length > 0 && moved == NULL) {
            return LW_NO_MEMORY(self->error);
        }
        value.ints.values = moved;
        value.floats.values = moved;
        lw_field_set(descriptor, field, value);
    }
    return LW_OK;
}

static lw_status follow_operand(lw_outline *self, lw_node *draft, int rank) {
    lw_descriptor *descriptor = &draft->descriptor;
    const lw_operand *first = NULL;
    for (size_t i = 0; i < draft->input_count; i++) {
        const lw_operand *operand = &draft->operands[i];
        int own = operand->tensor != NULL ? operand->tensor->array.shape.rank : rank;
        if (own < 0 || own > rank || (operand->node != NULL && own != rank)) {
            return LW_OK;
        }
        first = first == NULL && operand->node != NULL ? operand : first;
    }
    draft->frame = first != NULL ? lw_order_inverse(first->order) : (lw_axis_order){0};
    const lw_field *broadcast = lw_kind_find_field(descriptor->kind, "broadcast_axis");
    int64_t first_axis = broadcast != NULL ? lw_field_get(descriptor, broadcast).integer : -1;
    if (broadcast != NULL) {
        lw_field_set(descriptor, broadcast, (lw_field_value){.integer = -1});
    }
    for (size_t i = 0; i < draft->input_count; i++) {
        if (draft->operands[i].weight != NULL) {
            LW_TRY(reframe_weight(self, draft, i, rank, first_axis));
        } else if (draft->operands[i].node != NULL) {
            draft->operands[i].order = lw_order_then(draft->operands[i].order, draft->frame);
        }
    }
    if (descriptor->kind == LW_KIND_SOFTMAX) {
        descriptor->as.softmax.flatten = false;
    }
    return renumber(self, descriptor, draft->frame, rank);
}

static void name_resized_axes(lw_resize_descriptor *resize, int rank) {
    static const int64_t axes[LW_MAX_RANK] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11};
    size_t count = resize->sizes.count + resize->scales.count;
    if (resize->axes.count == 0 && rank > 0 && count == (size_t)rank) {
        resize->axes = (lw_ints){axes, count};
    } else if (resize->axes.count == 0 && rank > 2 && count + 2 == (size_t)rank) {
        resize->axes = (lw_ints){axes + (resize->layout == LW_CHANNELS_FIRST ? 2 : 1), count};
    }
}

lw_status lw_reframe(lw_outline *self, lw_node *draft) {
    lw_descriptor *descriptor = &draft->descriptor;
    int rank = draft->layer->outputs[0]->array.shape.rank;
    const lw_field *layout = lw_kind_find_field(descriptor->kind, "layout");
    lw_axis_order frame = {0};
    if (descriptor->kind == LW_KIND_RESIZE && descriptor->runtime_fields == 0) {
        name_resized_axes(&descriptor->as.resize, rank);
    }
    if (treats_axes_alike(descriptor, rank)) {
        LW_TRY(follow_operand(self, draft, rank));
    } else if (knows_channels(draft->layer, descriptor, &frame) &&
               draft->operands[0].node != NULL &&
               (descriptor->kind != LW_KIND_CONV || draft->input_count < 4 ||
                draft->operands[3].node != NULL)) {
        draft->frame = frame;
        draft->operands[0].order = lw_order_then(draft->operands[0].order, frame);
        if (descriptor->kind == LW_KIND_CONV && draft->input_count > 3) {
            draft->operands[3].order = lw_order_then(draft->operands[3].order, frame);
        }
    } else {
        return LW_OK;
    }
    if (layout != NULL) {
        lw_field_set(descriptor, layout, (lw_field_value){.integer = LW_CHANNELS_FIRST});
    }
    return LW_OK;
}

/* Operators whose attributes became inputs, and other small steps. */
#include "idioms.h"

#include <string.h>

lw_axes lw_axes_of(lw_ints list) {
    lw_axes axes = {0};
    for (; axes.count < list.count && axes.count < LW_COUNT(axes.values); axes.count++) {
        axes.values[axes.count] = list.values[axes.count];
    }
    return axes;
}

lw_axes lw_axis_range(int64_t first, int64_t end) {
    lw_axes axes = {0};
    for (int64_t axis = first; axis < end && axes.count < LW_COUNT(axes.values); axis++) {
        axes.values[axes.count++] = axis;
    }
    return axes;
}

bool lw_is_identity(lw_ints order) {
    bool same = true;
    for (size_t i = 0; i < order.count; i++) {
        same = same && order.values[i] == (int64_t)i;
    }
    return same;
}

bool lw_all_equal(lw_ints list, int64_t value) {
    bool same = true;
    for (size_t i = 0; i < list.count; i++) {
        same = same && list.values[i] == value;
    }
    return same;
}

void lw_set_axis(lw_scribe *self, const char *name, int64_t axis) {
    lw_need(self, axis < 0 ? 11 : 0);
    lw_set_int(self, name, axis);
}

void lw_set_axes(lw_scribe *self, const char *name, lw_ints axes) {
    for (size_t i = 0; i < axes.count; i++) {
        lw_need(self, axes.values[i] < 0 ? 11 : 0);
    }
    lw_set_ints(self, name, axes);
}

const char *lw_cast(lw_scribe *self, const char *x, lw_dtype from, lw_dtype to) {
    if (x[0] == '\0' || from == to || to == LW_DTYPE_UNKNOWN) {
        return x;
    }
    const char *result = LW_NODE(self, "Cast", x);
    lw_need(self, lw_dtype_opset(to));
    lw_set_int(self, "to", lw_dtype_to_onnx(to));
    return result;
}

const char *lw_transpose(lw_scribe *self, const char *x, lw_ints order) {
    if (x[0] == '\0' || lw_is_identity(order)) {
        return x;
    }
    const char *result = LW_NODE(self, "Transpose", x);
    lw_set_ints(self, "perm", order);
    return result;
}

const char *lw_reshape(lw_scribe *self, const char *x, lw_ints shape) {
    return x[0] != '\0' ? LW_NODE(self, "Reshape", x, lw_constant_ints(self, shape)) : x;
}

const char *lw_flat_operand(lw_scribe *self, size_t index) {
    const char *operand = lw_operand(self, index);
    return lw_input_shape(self, index)->rank > 1 ? lw_reshape(self, operand, LW_INTS(-1)) : operand;
}

const char *lw_reshape_like(lw_scribe *self, const char *x, const char *model) {
    return LW_NODE(self, "Reshape", x, LW_NODE(self, "Shape", model));
}

/* `since` is the opset in which the axes became an input. */
static const char *with_axes(lw_scribe *self, const char *type, int since, const char *x,
                             lw_ints axes) {
    if (self->opset >= since && axes.count > 0) {
        return LW_NODE(self, type, x, lw_constant_ints(self, axes));
    }
    const char *result = LW_NODE(self, type, x);
    lw_set_axes(self, "axes", axes);
    return result;
}

const char *lw_squeeze(lw_scribe *self, const char *x, lw_ints axes) {
    return x[0] != '\0' && axes.count > 0 ? with_axes(self, "Squeeze", 13, x, axes) : x;
}

const char *lw_unsqueeze(lw_scribe *self, const char *x, lw_ints axes) {
    return x[0] != '\0' && axes.count > 0 ? with_axes(self, "Unsqueeze", 13, x, axes) : x;
}

const char *lw_reduce_over(lw_scribe *self, const char *type, const char *x, lw_ints axes,
                           bool keep_dims) {
    const char *result = with_axes(self, type, strcmp(type, "ReduceSum") == 0 ? 13 : 18, x, axes);
    lw_set_int(self, "keepdims", keep_dims);
    return result;
}

const char *lw_concat(lw_scribe *self, lw_names parts, int64_t axis) {
    const char *result = lw_node(self, "Concat", parts);
    lw_set_axis(self, "axis", axis);
    return result;
}

const char *lw_gather(lw_scribe *self, const char *x, const char *indices, int64_t axis) {
    const char *result = LW_NODE(self, "Gather", x, indices);
    lw_set_axis(self, "axis", axis);
    return result;
}

const char *lw_slice(lw_scribe *self, const char *x, lw_ints begin, lw_ints end, lw_ints axes,
                     lw_ints steps) {
    if (begin.count == 0) {
        return x;
    }
    bool is_strided = !lw_all_equal(steps, 1);
    lw_need(self, is_strided ? 10 : 0);
    if (self->opset >= 10) {
        for (size_t i = 0; i < axes.count; i++) {
            lw_need(self, axes.values[i] < 0 ? 11 : 0);
        }
        return LW_NODE(self, "Slice", x, lw_constant_ints(self, begin), lw_constant_ints(self, end),
                       lw_constant_ints(self, axes),
                       is_strided ? lw_constant_ints(self, steps) : "");
    }
    const char *result = LW_NODE(self, "Slice", x);
    lw_set_ints(self, "starts", begin);
    lw_set_ints(self, "ends", end);
    lw_set_axes(self, "axes", axes);
    return result;
}

const char *lw_slice_axis(lw_scribe *self, const char *x, int64_t axis, int64_t begin,
                          int64_t end) {
    return lw_slice(self, x, LW_INTS(begin), LW_INTS(end), LW_INTS(axis), (lw_ints){0});
}

const char *lw_pad_zeros(lw_scribe *self, const char *x, lw_ints pads) {
    if (lw_all_equal(pads, 0)) {
        return x;
    }
    if (self->opset >= 11) {
        return LW_NODE(self, "Pad", x, lw_constant_ints(self, pads));
    }
    const char *result = LW_NODE(self, "Pad", x);
    lw_set_ints(self, "pads", pads);
    return result;
}

static const char *move_channels(lw_scribe *self, const char *x, lw_layout layout, bool forward) {
    int rank = layout == LW_CHANNELS_LAST ? lw_input_rank(self, 0) : 0;
    lw_axes order = lw_axis_range(0, rank);
    for (int axis = 1; axis < rank; axis++) {
        order.values[axis] = 1 + (forward ? axis + rank - 3 : axis) % (rank - 1);
    }
    return lw_transpose(self, x, lw_listed(&order));
}

const char *lw_to_channels_first(lw_scribe *self, const char *x, lw_layout layout) {
    return move_channels(self, x, layout, true);
}

const char *lw_from_channels_first(lw_scribe *self, const char *x, lw_layout layout) {
    return move_channels(self, x, layout, false);
}

const char *lw_along_channels(lw_scribe *self, const char *list, lw_layout layout) {
    lw_axes shape = {.values = {-1}, .count = 1};
    for (int axis = 2; layout == LW_CHANNELS_FIRST && axis < lw_input_rank(self, 0); axis++) {
        shape.values[shape.count++] = 1;
    }
    return lw_reshape(self, list, lw_listed(&shape));
}

const char *lw_times(lw_scribe *self, const char *x, double factor) {
    return factor != 1 && x[0] != '\0' ? LW_NODE(self, "Mul", x, lw_number(self, factor)) : x;
}

const char *lw_plus(lw_scribe *self, const char *x, double term) {
    return term != 0 ? LW_NODE(self, "Add", x, lw_number(self, term)) : x;
}

/* An integer type holds no infinity. */
static const char *bound(lw_scribe *self, double value) {
    const lw_dtype_info *type = lw_dtype_describe(self->now.dtype);
    bool is_beyond = type->is_integer && (value < type->lowest || value > type->highest);
    return is_beyond ? "" : lw_number(self, value);
}

const char *lw_clip(lw_scribe *self, const char *x, double lowest, double highest) {
    /* ONNX Runtime has no float64 kernel for the older forms. */
    lw_need(self, self->now.dtype == LW_FLOAT64 ? 12 : 0);
    if (self->opset >= 11) {
        return LW_NODE(self, "Clip", x, bound(self, lowest), bound(self, highest));
    }
    const char *result = LW_NODE(self, "Clip", x);
    lw_set_float(self, "min", lowest < highest ? lowest : highest);
    lw_set_float(self, "max", highest);
    return result;
}

const char *lw_aligned_operand(lw_scribe *self, int64_t broadcast_axis) {
    if (broadcast_axis < 0) {
        return lw_operand(self, 1);
    }
    lw_axes axes = lw_axis_range(lw_input_rank(self, 1), lw_input_rank(self, 0) - broadcast_axis);
    return lw_unsqueeze(self, lw_operand(self, 1), lw_listed(&axes));
}

const char *lw_equal(lw_scribe *self, const char *a, const char *b) {
    lw_dtype dtype = self->now.dtype;
    bool is_early = dtype == LW_BOOL || dtype == LW_INT32 || dtype == LW_INT64;
    lw_need(self, is_early ? 0 : dtype == LW_STRING ? 19 : 11);
    return LW_NODE(self, "Equal", a, b);
}

const char *lw_filled(lw_scribe *self, const char *shape, lw_dtype dtype, double value) {
    int64_t storage = 0;
    lw_array element = {dtype, LW_SHAPE(1), &storage};
    if (!lw_dtype_is_numeric(dtype)) {
        return lw_refuse(self, "an unknown type");
    }
    lw_array_set(&element, 0, value);
    const char *result = LW_NODE(self, "ConstantOfShape", shape);
    lw_need(self, lw_dtype_opset(dtype) > LW_LOWEST_OPSET ? 20 : 0);
    lw_set_tensor(self, "value", &element);
    return result;
}

void lw_set_window(lw_scribe *self, lw_ints size, lw_ints strides, lw_padding padding,
                   lw_ints pads) {
    lw_set_ints(self, "kernel_shape", size);
    lw_set_ints(self, "strides", strides);
    if (padding == LW_PADDING_EXPLICIT) {
        lw_set_ints(self, "pads", pads);
    } else {
        lw_set_string(self, "auto_pad",
                      padding == LW_PADDING_SAME_UPPER ? "SAME_UPPER" : "SAME_LOWER");
    }
}

/* Kinds that move, repeat, join or surround elements. */
#include "writers.h"

#include <layerwalk/source.h>

static void write_permute(lw_scribe *self, const lw_descriptor *descriptor) {
    const lw_permute_descriptor *permute = &descriptor->as.permute;
    const char *x = lw_input(self, 0);
    if (permute->order.count > 0 && !self->is_literal) {
        lw_give(self, 0, lw_transpose(self, x, permute->order));
        return;
    }
    lw_give(self, 0, LW_NODE(self, "Transpose", x));
    lw_set_ints(self, "perm", permute->order);
}

static void write_tile(lw_scribe *self, const lw_descriptor *descriptor) {
    (void)descriptor;
    const char *repeats = lw_field_list(self, "repeats", LW_INT64);
    lw_give(self, 0,
            repeats[0] != '\0' ? LW_NODE(self, "Tile", lw_input(self, 0), repeats)
                               : lw_input(self, 0));
}

static void write_concat(lw_scribe *self, const lw_descriptor *descriptor) {
    const lw_concat_descriptor *concat = &descriptor->as.concat;
    lw_give(self, 0, lw_concat(self, lw_inputs_from(self, 0), concat->axis));
}

static void write_split(lw_scribe *self, const lw_descriptor *descriptor) {
    const lw_split_descriptor *split = &descriptor->as.split;
    bool is_runtime = lw_runtime_field(self, "sizes") != NULL;
    bool is_equal = !is_runtime && split->sizes.count == 0;
    bool sizes_are_input = is_runtime || self->opset >= 13;
    lw_need(self, is_runtime ? 13 : 0);
    lw_final_node(
        self, "Split",
        LW_NAMES(lw_input(self, 0), sizes_are_input ? lw_field_list(self, "sizes", LW_INT64) : ""));
    lw_set_axis(self, "axis", split->axis);
    if (!sizes_are_input) {
        lw_set_ints(self, "split", split->sizes);
    }
    /* Only from opset 18 may the last of equal parts be shorter, and only a file of it asks that.
     */
    lw_need(self, is_equal && lw_network_get_source(self->network)->opset >= 18 ? 18 : 0);
    if (is_equal && self->opset >= 18) {
        lw_set_int(self, "num_outputs", (int64_t)lw_layer_output_count(self->now.layer));
    }
}

/* The pads of every axis, whichever the descriptor lists. */
static lw_axes all_pads(lw_scribe *self, const lw_pad_descriptor *pad) {
    if (pad->axes.count == 0) {
        return lw_axes_of(pad->pads);
    }
    size_t rank = (size_t)lw_input_rank(self, 0);
    lw_axes pads = {.count = 2 * rank};
    for (size_t i = 0; rank > 0 && i < pad->axes.count; i++) {
        size_t axis = (size_t)pad->axes.values[i];
        pads.values[axis] = pad->pads.values[i];
        pads.values[rank + axis] = pad->pads.values[pad->axes.count + i];
    }
    return pads;
}

static const char *mirror(lw_scribe *self, const char *x, const lw_axes *pads) {
    size_t rank = pads->count / 2;
    for (size_t axis = 0; axis < rank; axis++) {
        int64_t before = pads->values[axis];
        int64_t after = pads->values[rank + axis];
        int64_t size = lw_input_shape(self, 0)->dims[axis];
        if (size >= 0 && (before > size || after > size)) {
            return lw_refuse(self, "a mirrored pad that is longer than its axis");
        }
        if (before < 0 || after < 0) {
            return lw_refuse(self, "symmetric padding that cuts");
        }
        lw_ints axes = LW_INTS((int64_t)axis);
        if (before > 0) {
            const char *start =
                lw_slice(self, x, LW_INTS(before - 1), LW_INTS(INT64_MIN), axes, LW_INTS(-1));
            x = lw_concat(self, LW_NAMES(start, x), (int64_t)axis);
        }
        if (after > 0) {
            const char *end =
                lw_slice(self, x, LW_INTS(-1), LW_INTS(-1 - after), axes, LW_INTS(-1));
            x = lw_concat(self, LW_NAMES(x, end), (int64_t)axis);
        }
    }
    return x;
}

static void write_pad(lw_scribe *self, const lw_descriptor *descriptor) {
    const lw_pad_descriptor *pad = &descriptor->as.pad;
    static const char *const modes[] = {[LW_PAD_CONSTANT] = "constant",
                                        [LW_PAD_REFLECT] = "reflect",
                                        [LW_PAD_EDGE] = "edge",
                                        [LW_PAD_WRAP] = "wrap"};
    bool is_known =
        lw_runtime_field(self, "pads") == NULL && lw_runtime_field(self, "axes") == NULL;
    lw_axes pads = is_known ? all_pads(self, pad) : (lw_axes){0};
    const char *x = lw_input(self, 0);
    if (pad->mode == LW_PAD_SYMMETRIC) {
        lw_give(self, 0, mirror(self, x, &pads));
        return;
    }
    if (descriptor->runtime_fields == 0 && self->opset < 11) {
        x = LW_NODE(self, "Pad", x);
        lw_set_ints(self, "pads", lw_listed(&pads));
        lw_set_float(self, "value", pad->value);
    } else {
        const char *sizes = is_known ? lw_constant_ints(self, lw_listed(&pads))
                                     : lw_field_list(self, "pads", LW_INT64);
        const char *axes = is_known ? "" : lw_field_list(self, "axes", LW_INT64);
        lw_need(self, axes[0] != '\0' ? 18 : 11);
        x = LW_NODE(self, "Pad", x, sizes, lw_field_scalar(self, "value", self->now.dtype), axes);
    }
    lw_need(self, pad->mode == LW_PAD_WRAP ? 19 : 0);
    lw_set_string(self, "mode", modes[pad->mode]);
    lw_give(self, 0, x);
}

static void write_centre_crop(lw_scribe *self, const lw_descriptor *descriptor) {
    const lw_centre_crop_descriptor *crop = &descriptor->as.centre_crop;
    lw_final_node(self, "CenterCropPad",
                  LW_NAMES(lw_input(self, 0), lw_field_list(self, "sizes", LW_INT64)));
    lw_set_ints(self, "axes", crop->axes);
}

static void write_triangle(lw_scribe *self, const lw_descriptor *descriptor) {
    const lw_triangle_descriptor *triangle = &descriptor->as.triangle;
    lw_final_node(self, "Trilu",
                  LW_NAMES(lw_input(self, 0), lw_field_scalar(self, "diagonal", LW_INT64)));
    lw_set_int(self, "upper", triangle->upper);
}

static void write_reverse_sequence(lw_scribe *self, const lw_descriptor *descriptor) {
    const lw_reverse_sequence_descriptor *reverse = &descriptor->as.reverse_sequence;
    /* ONNX takes only the first two axes. */
    lw_axes order = {{reverse->batch_axis, reverse->time_axis}, 2};
    lw_axes back = lw_axis_range(0, lw_input_rank(self, 0));
    for (int64_t axis = 0; axis < (int64_t)back.count; axis++) {
        if (axis != reverse->batch_axis && axis != reverse->time_axis) {
            order.values[order.count++] = axis;
        }
    }
    for (size_t i = 0; i < back.count; i++) {
        back.values[order.values[i]] = (int64_t)i;
    }
    const char *x = lw_transpose(self, lw_input(self, 0), lw_listed(&order));
    x = LW_NODE(self, "ReverseSequence", x, lw_indices(self, 1));
    lw_set_int(self, "batch_axis", 0);
    lw_set_int(self, "time_axis", 1);
    lw_give(self, 0, lw_transpose(self, x, lw_listed(&back)));
}

static void write_stack(lw_scribe *self, const lw_descriptor *descriptor) {
    int64_t axis = descriptor->as.stack.axis;
    lw_names parts = lw_inputs_from(self, 0);
    for (size_t i = 0; i < parts.count; i++) {
        ((const char **)parts.values)[i] = lw_unsqueeze(self, parts.values[i], LW_INTS(axis));
    }
    lw_give(self, 0, lw_concat(self, parts, axis));
}

static void write_unstack(lw_scribe *self, const lw_descriptor *descriptor) {
    const char *x = lw_input(self, 0);
    for (size_t i = 0; i < lw_layer_output_count(self->now.layer); i++) {
        const char *index = lw_typed_number(self, LW_INT64, (double)i);
        if (lw_layer_output(self->now.layer, i) != NULL) {
            lw_give(self, i, lw_gather(self, x, index, descriptor->as.unstack.axis));
        }
    }
}

static void write_reverse(lw_scribe *self, const lw_descriptor *descriptor) {
    lw_ints axes = descriptor->as.reverse.axes;
    const char *x = lw_input(self, 0);
    for (size_t i = 0; i < axes.count; i++) {
        x = lw_slice(self, x, LW_INTS(-1), LW_INTS(INT64_MIN), LW_INTS(axes.values[i]),
                     LW_INTS(-1));
    }
    lw_give(self, 0, x);
}

const lw_writer_row lw_movement_writers[] = {
    {LW_KIND_PERMUTE, write_permute},   {LW_KIND_TILE, write_tile},
    {LW_KIND_CONCAT, write_concat},     {LW_KIND_SPLIT, write_split},
    {LW_KIND_PAD, write_pad},           {LW_KIND_CENTRE_CROP, write_centre_crop},
    {LW_KIND_TRIANGLE, write_triangle}, {LW_KIND_REVERSE_SEQUENCE, write_reverse_sequence},
    {LW_KIND_STACK, write_stack},       {LW_KIND_UNSTACK, write_unstack},
    {LW_KIND_REVERSE, write_reverse},   {0},
};

/* Convolutions, with their weights in ONNX's order. */
#include "writers.h"

/* As [o, i, kernel...], or [i, o, kernel...] for a transposed convolution. */
static const char *ordered_weights(lw_scribe *self, lw_weight_layout layout, bool transposed) {
    if (layout == (transposed ? LW_WEIGHTS_IOHW : LW_WEIGHTS_OIHW)) {
        return lw_operand(self, 1);
    }
    if (layout == LW_WEIGHTS_GOIHW || layout == LW_WEIGHTS_GIOHW) {
        const lw_shape *shape = lw_input_shape(self, 1);
        if (shape->rank < 2 || lw_shape_count(shape) < 0) {
            return lw_refuse(self, "grouped weights of an open shape");
        }
        lw_axes folded = lw_axes_of((lw_ints){shape->dims + 1, (size_t)shape->rank - 1});
        folded.values[0] *= shape->dims[0];
        return lw_reshape(self, lw_operand(self, 1), lw_listed(&folded));
    }
    const lw_field *field = lw_kind_find_field(LW_KIND_CONV, "weight_layout");
    int rank = lw_input_rank(self, 1);
    lw_axes order = {.count = (size_t)rank};
    int axis = 0;
    for (const char *letter = field->words[layout]; rank > 2 && *letter != '\0'; letter++) {
        if (*letter == 'o' || *letter == 'i') {
            order.values[(*letter == 'i') != transposed] = axis++;
        }
        for (int spatial = 2; *letter == 'h' && spatial < rank; spatial++) {
            order.values[spatial] = axis++;
        }
    }
    return lw_permuted_operand(self, 1, lw_listed(&order));
}

static void write_conv(lw_scribe *self, const lw_descriptor *descriptor) {
    const lw_conv_descriptor *conv = &descriptor->as.conv;
    const char *x = lw_to_channels_first(self, lw_input(self, 0), conv->layout);
    x = LW_NODE(self, "Conv", x, ordered_weights(self, conv->weight_layout, false),
                lw_flat_operand(self, 2));
    lw_set_window(self, conv->kernel, conv->strides, conv->padding, conv->pads);
    lw_set_ints(self, "dilations", conv->dilations);
    lw_set_int(self, "group", conv->groups);
    if (lw_has_input(self, 3)) {
        x = LW_NODE(self, "Add", x, lw_to_channels_first(self, lw_operand(self, 3), conv->layout));
    }
    lw_give(self, 0, lw_from_channels_first(self, LW_FUSED(self, x, conv), conv->layout));
}

/* Cuts the whole result down to sizes that are known only at run time, or widens it. */
static const char *fit_to_size(lw_scribe *self, const char *x, lw_padding padding) {
    lw_need(self, 11);
    const char *whole = lw_slice_axis(self, LW_NODE(self, "Shape", x), 0, 2, INT64_MAX);
    const char *cut = LW_NODE(self, "Sub", whole, lw_field_list(self, "output_size", LW_INT64));
    const char *two = lw_constant_ints(self, LW_INTS(2));
    const char *excess =
        LW_NODE(self, "Div", LW_NODE(self, "Add", cut, LW_NODE(self, "Abs", cut)), two);
    const char *half = LW_NODE(self, "Div", excess, two);
    const char *before =
        padding == LW_PADDING_SAME_UPPER ? half : LW_NODE(self, "Sub", excess, half);
    const char *none = lw_constant_ints(self, LW_INTS(0, 0));
    const char *cuts =
        lw_concat(self, LW_NAMES(none, before, none, LW_NODE(self, "Sub", cut, before)), 0);
    return LW_NODE(self, "Pad", x, LW_NODE(self, "Mul", cuts, lw_constant_ints(self, LW_INTS(-1))));
}

/* ONNX cuts cells off a transposed convolution but adds none, and adds fewer than a stride. */
static void write_conv_transpose(lw_scribe *self, const lw_descriptor *descriptor) {
    const lw_conv_transpose_descriptor *conv = &descriptor->as.conv_transpose;
    bool is_fitted = lw_runtime_field(self, "output_size") != NULL;
    lw_padding padding = is_fitted ? LW_PADDING_EXPLICIT : conv->padding;
    size_t count = padding == LW_PADDING_EXPLICIT && !is_fitted ? conv->pads.count / 2 : 0;
    if (count > conv->kernel.count || count > conv->output_padding.count) {
        lw_refuse(self, "pads, and weights of an open shape");
        return;
    }
    lw_axes cut = {.count = 2 * count};
    lw_axes added = {.count = 2 * (count + 2)};
    for (size_t i = 0; i < count; i++) {
        int64_t before = conv->pads.values[i];
        int64_t after = conv->pads.values[count + i] - conv->output_padding.values[i];
        cut.values[i] = before > 0 ? before : 0;
        cut.values[count + i] = after > 0 ? after : 0;
        added.values[2 + i] = cut.values[i] - before;
        added.values[count + 4 + i] = cut.values[count + i] - after;
    }
    bool grows = is_fitted || !lw_all_equal(lw_listed(&added), 0);
    const char *x = lw_to_channels_first(self, lw_input(self, 0), conv->layout);
    const char *bias = lw_flat_operand(self, 2);
    x = LW_NODE(self, "ConvTranspose", x, ordered_weights(self, conv->weight_layout, true),
                grows ? "" : bias);
    lw_set_window(self, conv->kernel, conv->strides, padding, lw_listed(&cut));
    lw_set_ints(self, "dilations", conv->dilations);
    lw_set_int(self, "group", conv->groups);
    if (is_fitted) {
        lw_set_ints(self, "output_padding", conv->output_padding);
        x = fit_to_size(self, x, conv->padding);
    } else if (padding != LW_PADDING_EXPLICIT) {
        /* Earlier opsets put the odd cell at the other end. */
        lw_need(self, 11);
        lw_set_ints(self, "output_padding", conv->output_padding);
        lw_set_ints(self, "output_shape", conv->output_size);
    }
    x = lw_pad_zeros(self, x, lw_listed(&added));
    if (grows && lw_has_input(self, 2)) {
        x = LW_NODE(self, "Add", x, lw_along_channels(self, bias, LW_CHANNELS_FIRST));
    }
    lw_give(self, 0, lw_from_channels_first(self, LW_FUSED(self, x, conv), conv->layout));
}

static void write_deformable_conv(lw_scribe *self, const lw_descriptor *descriptor) {
    const lw_deformable_conv_descriptor *conv = &descriptor->as.deformable_conv;
    lw_final_node(self, "DeformConv", lw_inputs_from(self, 0));
    lw_set_window(self, conv->kernel, conv->strides, LW_PADDING_EXPLICIT, conv->pads);
    lw_set_ints(self, "dilations", conv->dilations);
    lw_set_int(self, "group", conv->groups);
    lw_set_int(self, "offset_group", conv->offset_groups);
}

static void write_columns_to_image(lw_scribe *self, const lw_descriptor *descriptor) {
    const lw_columns_to_image_descriptor *fold = &descriptor->as.columns_to_image;
    lw_final_node(self, "Col2Im",
                  LW_NAMES(lw_input(self, 0), lw_field_list(self, "sizes", LW_INT64),
                           lw_field_list(self, "kernel", LW_INT64)));
    lw_set_ints(self, "strides", fold->strides);
    lw_set_ints(self, "dilations", fold->dilations);
    lw_set_ints(self, "pads", fold->pads);
}

const lw_writer_row lw_convolution_writers[] = {
    {LW_KIND_CONV, write_conv},
    {LW_KIND_CONV_TRANSPOSE, write_conv_transpose},
    {LW_KIND_DEFORMABLE_CONV, write_deformable_conv},
    {LW_KIND_COLUMNS_TO_IMAGE, write_columns_to_image},
    {0},
};

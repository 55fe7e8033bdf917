/* Conversions between real numbers and codes, and products of codes. */
#include "writers.h"

/* `codes` is their type. */
static void set_scaling(lw_scribe *self, int64_t axis, int64_t block_size, lw_dtype codes) {
    if (lw_input_shape(self, 1)->rank != 0) {
        lw_need(self, 13);
        lw_set_int(self, "axis", axis);
    }
    lw_set_new_int(self, 21, "block_size", block_size, 0);
    lw_need(self, lw_dtype_describe(codes)->bits == 16 ? 21 : 0);
    lw_need(self, lw_input_dtype(self, 1) != LW_FLOAT32 ? 19 : 0);
}

/* The layer's own scale counts, and not one that its tensor of codes may state. */
static void write_quantise(lw_scribe *self, const lw_descriptor *descriptor) {
    const lw_quantise_descriptor *quantise = &descriptor->as.quantise;
    const lw_tensor *output = lw_layer_output(self->now.layer, 0);
    lw_dtype codes = output != NULL ? lw_tensor_dtype(output) : LW_UINT8;
    if (lw_dtype_describe(codes)->bits >= 32) {
        lw_refuse(self, "a quantised result of 32 bits or more");
    }
    self->now.gives_codes = true;
    lw_final_node(self, "QuantizeLinear", lw_inputs_from(self, 0));
    set_scaling(self, quantise->axis, quantise->block_size, codes);
    lw_need(self,
            lw_input_dtype(self, 1) != self->now.dtype && self->now.dtype != LW_INT32 ? 23 : 0);
    if (!lw_has_input(self, 2)) {
        lw_set_new_int(self, 21, "output_dtype", lw_dtype_to_onnx(codes),
                       lw_dtype_to_onnx(LW_UINT8));
    }
    lw_set_new_int(self, 19, "saturate", quantise->saturate, true);
    lw_set_new_int(self, 23, "precision", lw_dtype_to_onnx(quantise->precision), 0);
}

static void write_dequantise(lw_scribe *self, const lw_descriptor *descriptor) {
    const lw_dequantise_descriptor *dequantise = &descriptor->as.dequantise;
    const lw_tensor *codes = lw_layer_input(self->now.layer, 0);
    lw_dtype to = lw_output_dtype(self, 0);
    const char *real = LW_NODE(self, "DequantizeLinear", lw_stored_input(self, 0),
                               lw_input(self, 1), lw_input(self, 2));
    set_scaling(self, dequantise->axis, dequantise->block_size, lw_tensor_dtype(codes));
    if (lw_tensor_quantisation(codes) != NULL) {
        real = lw_cast(self, real, lw_input_dtype(self, 1), to);
    } else {
        lw_set_new_int(self, 23, "output_dtype", lw_dtype_to_onnx(to),
                       lw_dtype_to_onnx(lw_input_dtype(self, 1)));
    }
    lw_give(self, 0, real);
}

static void write_dynamic_quantise(lw_scribe *self, const lw_descriptor *descriptor) {
    (void)descriptor;
    lw_final_node(self, "DynamicQuantizeLinear", lw_inputs_from(self, 0));
}

/* ONNX has products of codes with every scale and zero point, and with no scale. */
static void multiply_codes(lw_scribe *self, const char *scaled, const char *unscaled,
                           size_t most_inputs) {
    bool is_whole = lw_layer_data_input_count(self->now.layer) <= most_inputs;
    for (size_t i = 0; i < 8; i++) {
        is_whole = is_whole && lw_has_input(self, i);
    }
    if (is_whole) {
        lw_need(self, lw_input_dtype(self, 1) != LW_FLOAT32 ? 21 : 0);
        lw_final_node(self, scaled, lw_inputs_from(self, 0));
    } else if (lw_has_input(self, 1) || lw_has_input(self, 4) ||
               lw_layer_data_input_count(self->now.layer) > 6) {
        lw_refuse(self, "scales or a bias that ONNX's products of codes do not take");
    } else {
        lw_final_node(
            self, unscaled,
            LW_NAMES(lw_input(self, 0), lw_input(self, 3), lw_input(self, 2), lw_input(self, 5)));
    }
}

static void write_quantised_conv(lw_scribe *self, const lw_descriptor *descriptor) {
    const lw_quantised_conv_descriptor *conv = &descriptor->as.quantised_conv;
    if (conv->layout != LW_CHANNELS_FIRST) {
        lw_refuse(self, "codes with their channels last");
    }
    multiply_codes(self, "QLinearConv", "ConvInteger", 9);
    lw_set_window(self, conv->kernel, conv->strides, conv->padding, conv->pads);
    lw_set_ints(self, "dilations", conv->dilations);
    lw_set_int(self, "group", conv->groups);
}

static void write_quantised_matmul(lw_scribe *self, const lw_descriptor *descriptor) {
    const lw_quantised_matmul_descriptor *matmul = &descriptor->as.quantised_matmul;
    if (matmul->transpose_a || matmul->transpose_b || matmul->alpha != 1 || matmul->dynamic) {
        lw_refuse(self, "options that ONNX's products of codes lack");
    }
    multiply_codes(self, "QLinearMatMul", "MatMulInteger", 8);
}

static void write_fake_quantise(lw_scribe *self, const lw_descriptor *descriptor) {
    double steps = (double)(descriptor->as.fake_quantise.levels - 1);
    const char *x = lw_input(self, 0);
    const char *low = lw_operand(self, 1);
    const char *high = lw_operand(self, 2);
    const char *least = LW_NODE(self, "Min", low, high);
    const char *part =
        LW_NODE(self, "Div", LW_NODE(self, "Sub", x, low), LW_NODE(self, "Sub", high, low));
    part = LW_NODE(self, "Div", LW_NODE(self, "Round", lw_times(self, part, steps)),
                   lw_number(self, steps));
    const char *is_above = LW_NODE(self, "Greater", x, LW_NODE(self, "Max", low, high));
    const char *is_below =
        LW_NODE(self, "Or", LW_NODE(self, "Less", x, least), lw_equal(self, x, least));
    part = LW_NODE(self, "Where", is_above, lw_number(self, 1), part);
    part = LW_NODE(self, "Where", is_below, lw_number(self, 0), part);
    const char *start = lw_operand(self, 3);
    const char *range = LW_NODE(self, "Sub", lw_operand(self, 4), start);
    lw_give(self, 0, LW_NODE(self, "Add", start, LW_NODE(self, "Mul", part, range)));
}

const lw_writer_row lw_quantisation_writers[] = {
    {LW_KIND_QUANTISE, write_quantise},
    {LW_KIND_DEQUANTISE, write_dequantise},
    {LW_KIND_DYNAMIC_QUANTISE, write_dynamic_quantise},
    {LW_KIND_FAKE_QUANTISE, write_fake_quantise},
    {LW_KIND_QUANTISED_CONV, write_quantised_conv},
    {LW_KIND_QUANTISED_MATMUL, write_quantised_matmul},
    {0},
};

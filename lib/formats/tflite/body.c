/* Steps for the operators that become a `call`. */
#include "formats/tflite/operator.h"

const char *tflite_step(tflite_op *op, lw_descriptor descriptor, lw_names inputs) {
    return lw_draft_step(&op->draft, (lw_layer_spec){.descriptor = descriptor, .inputs = inputs});
}

const char *tflite_step_with(tflite_op *op, lw_descriptor descriptor, lw_names inputs,
                             const char *field, const char *tensor) {
    lw_field_input binding = {field, tensor};
    return lw_draft_step(&op->draft, (lw_layer_spec){.descriptor = descriptor,
                                                     .inputs = inputs,
                                                     .field_inputs = &binding,
                                                     .field_input_count = 1});
}

const char *tflite_combine(tflite_op *op, const char *a, lw_arithmetic_operation operation,
                           const char *b) {
    lw_descriptor arithmetic = lw_descriptor_default(LW_KIND_ARITHMETIC);
    arithmetic.as.arithmetic.operation = operation;
    return b != NULL ? tflite_step(op, arithmetic, LW_NAMES(a, b)) : a;
}

const char *tflite_activate(tflite_op *op, const char *input, lw_activation_descriptor activation) {
    lw_descriptor descriptor = lw_descriptor_default(LW_KIND_ACTIVATION);
    descriptor.as.activation = activation;
    return activation.function != LW_ACTIVATION_NONE ? tflite_step(op, descriptor, LW_NAMES(input))
                                                     : input;
}

const char *tflite_reshape(tflite_op *op, const char *input, lw_ints shape) {
    lw_descriptor reshape = lw_descriptor_default(LW_KIND_RESHAPE);
    reshape.as.reshape.shape = shape;
    return tflite_step(op, reshape, LW_NAMES(input));
}

const char *tflite_cast(tflite_op *op, const char *input, lw_dtype dtype) {
    lw_descriptor cast = lw_descriptor_default(LW_KIND_CAST);
    cast.as.cast.to = dtype;
    return tflite_step(op, cast, LW_NAMES(input));
}

const char *tflite_number(tflite_op *op, lw_dtype dtype, double value) {
    double storage = 0;
    lw_array number = {.dtype = lw_dtype_is_numeric(dtype) ? dtype : LW_FLOAT32, .data = &storage};
    lw_array_set(&number, 0, value);
    return lw_draft_add_constant(&op->draft, "number",
                                 (lw_tensor_spec){.dtype = number.dtype, .data = &storage});
}

const char *tflite_round_like(tflite_op *op, const char *result, lw_tensor_spec like) {
    like.name = result;
    like.shape.rank = LW_RANK_UNKNOWN;
    if (op->draft.status == LW_OK) {
        op->draft.status = lw_builder_declare(op->draft.builder, &like, op->draft.error);
    }
    return result;
}

void tflite_end_body(tflite_op *op, lw_names results) {
    for (size_t i = 0; i < results.count && i < op->draft.outputs.count; i++) {
        tflite_round_like(op, results.values[i], op->results[i]);
    }
    lw_draft_end_body(&op->draft, results);
}

lw_layer_spec tflite_begin_wrapper(tflite_op *op) {
    lw_layer_spec layer = lw_draft_spec(&op->draft);
    layer.outputs = (lw_names){0};
    lw_draft_begin_body(&op->draft);
    return layer;
}

void tflite_end_wrapper(tflite_op *op, lw_layer_spec layer, const char *field, const char *tensor) {
    /* The layer's bindings are still where the draft kept them. */
    op->draft.bindings[layer.field_input_count++] = (lw_field_input){field, tensor};
    tflite_end_body(op, LW_NAMES(lw_draft_step(&op->draft, layer)));
}

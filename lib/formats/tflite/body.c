/* The bodies of operators that become a `call`, whose results are rounded as the file states. */
#include "formats/tflite/operator.h"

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

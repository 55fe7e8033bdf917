/* Plain layers for bodies. */
#include "formats/openvino/convert/steps.h"

const char *lw_ir_step(lw_ir_node *node, lw_descriptor descriptor, lw_names inputs) {
    return lw_draft_step(&node->draft, (lw_layer_spec){.descriptor = descriptor, .inputs = inputs});
}

const char *lw_ir_bound_step(lw_ir_node *node, lw_descriptor descriptor, const char *input,
                             lw_field_input field) {
    lw_layer_spec spec = {.descriptor = descriptor,
                          .inputs = {&input, 1},
                          .field_inputs = &field,
                          .field_input_count = 1};
    return lw_draft_step(&node->draft, spec);
}

const char *lw_ir_step_name(lw_ir_node *node, const char *role) {
    const char *name =
        lw_arena_format(node->draft.scratch, "%s/%s", lw_ir_output_port(node, 0)->tensor, role);
    return lw_draft_try(&node->draft, name != NULL ? LW_OK : LW_NO_MEMORY(node->draft.error)) ? name
                                                                                              : "";
}

const char *lw_ir_wrap(lw_ir_node *node) {
    lw_layer_spec spec = lw_draft_spec(&node->draft);
    spec.name = NULL;
    spec.source_op = NULL;
    spec.outputs = (lw_names){0};
    lw_draft_begin_body(&node->draft);
    return lw_draft_step(&node->draft, spec);
}

void lw_ir_narrow_indices(lw_ir_node *node) {
    if (!node->draft.declined && lw_ir_output_port(node, 0)->dtype == LW_INT32) {
        const char *narrow = lw_ir_cast(node, lw_ir_wrap(node), LW_INT32);
        lw_draft_end_body(&node->draft, LW_NAMES(narrow));
    }
}

const char *lw_ir_list(lw_ir_node *node, const char *role, lw_ints values) {
    lw_tensor_spec spec = {
        .dtype = LW_INT64, .shape = LW_SHAPE((int64_t)values.count), .data = values.values};
    return lw_draft_add_constant(&node->draft, role, spec);
}

const char *lw_ir_scalar(lw_ir_node *node, const char *role, lw_dtype dtype, double value) {
    uint64_t bits = 0;
    lw_array scalar = {.dtype = lw_dtype_is_numeric(dtype) ? dtype : LW_FLOAT32, .data = &bits};
    lw_array_set(&scalar, 0, value);
    return lw_draft_add_constant(&node->draft, role,
                                 (lw_tensor_spec){.dtype = scalar.dtype, .data = &bits});
}

const char *lw_ir_arithmetic(lw_ir_node *node, lw_arithmetic_operation operation, const char *a,
                             const char *b) {
    lw_descriptor descriptor = lw_descriptor_default(LW_KIND_ARITHMETIC);
    descriptor.as.arithmetic.operation = operation;
    return lw_ir_step(node, descriptor, LW_NAMES(a, b));
}

const char *lw_ir_unary(lw_ir_node *node, lw_unary_function function, const char *input) {
    return lw_ir_step(node, LW_IR_LAYER(UNARY, unary, .function = function), LW_NAMES(input));
}

const char *lw_ir_cast(lw_ir_node *node, const char *input, lw_dtype dtype) {
    lw_descriptor descriptor = lw_descriptor_default(LW_KIND_CAST);
    descriptor.as.cast.to = dtype;
    return lw_ir_step(node, descriptor, LW_NAMES(input));
}

const char *lw_ir_concat(lw_ir_node *node, lw_names inputs, int64_t axis) {
    return lw_ir_step(node, LW_IR_LAYER(CONCAT, concat, .axis = axis), inputs);
}

const char *lw_ir_gather(lw_ir_node *node, const char *input, const char *indices, int64_t axis) {
    return lw_ir_step(node, LW_IR_LAYER(GATHER, gather, .axis = axis), LW_NAMES(input, indices));
}

const char *lw_ir_permute(lw_ir_node *node, const char *input, lw_ints order) {
    return lw_ir_step(node, LW_IR_LAYER(PERMUTE, permute, .order = order), LW_NAMES(input));
}

const char *lw_ir_slice(lw_ir_node *node, const char *input, int64_t axis, int64_t begin,
                        int64_t end) {
    lw_strided_slice_descriptor slice = {
        .begin = {&begin, 1}, .end = {&end, 1}, .axes = {&axis, 1}};
    return lw_ir_step(node,
                      (lw_descriptor){.kind = LW_KIND_STRIDED_SLICE, .as.strided_slice = slice},
                      LW_NAMES(input));
}

const char *lw_ir_squeeze(lw_ir_node *node, const char *input, lw_ints axes) {
    return lw_ir_step(node, LW_IR_LAYER(SQUEEZE, squeeze, .axes = axes), LW_NAMES(input));
}

const char *lw_ir_unsqueeze(lw_ir_node *node, const char *input, lw_ints axes) {
    return lw_ir_step(node, LW_IR_LAYER(UNSQUEEZE, unsqueeze, .axes = axes), LW_NAMES(input));
}

/* The plain layers of which converters build bodies. */
#include "formats/steps.h"

const char *lw_step_layer(lw_draft *draft, lw_descriptor descriptor, lw_names inputs) {
    return lw_draft_step(draft, (lw_layer_spec){.descriptor = descriptor, .inputs = inputs});
}

const char *lw_step_plain(lw_draft *draft, lw_kind kind, lw_names inputs) {
    return lw_step_layer(draft, lw_descriptor_default(kind), inputs);
}

const char *lw_step_bound(lw_draft *draft, lw_descriptor descriptor, const char *input,
                          lw_field_input field) {
    lw_layer_spec spec = {.descriptor = descriptor,
                          .inputs = {&input, 1},
                          .field_inputs = &field,
                          .field_input_count = 1};
    return lw_draft_step(draft, spec);
}

const char *lw_step_wrap(lw_draft *draft) {
    lw_layer_spec spec = lw_draft_spec(draft);
    spec.name = NULL;
    spec.source_op = NULL;
    spec.origin = (lw_origin){0};
    spec.outputs = (lw_names){0};
    lw_draft_begin_body(draft);
    return lw_draft_step(draft, spec);
}

const char *lw_step_number(lw_draft *draft, lw_dtype dtype, double value) {
    uint64_t bits = 0;
    lw_array number = {.dtype = lw_dtype_is_numeric(dtype) ? dtype : LW_FLOAT32, .data = &bits};
    lw_array_set(&number, 0, value);
    return lw_draft_add_constant(draft, "number",
                                 (lw_tensor_spec){.dtype = number.dtype, .data = &bits});
}

const char *lw_step_list(lw_draft *draft, const char *role, lw_ints values) {
    lw_tensor_spec spec = {
        .dtype = LW_INT64, .shape = LW_SHAPE((int64_t)values.count), .data = values.values};
    return lw_draft_add_constant(draft, role, spec);
}

const char *lw_step_shuffled_order(lw_draft *draft, int64_t channels, int64_t groups) {
    if (!lw_draft_require(draft, channels > 0 && channels <= UINT16_MAX && groups > 0 &&
                                     channels % groups == 0)) {
        return "";
    }
    int64_t *order = lw_draft_scratch(draft, (size_t)channels, sizeof *order);
    for (int64_t i = 0; order != NULL && i < channels; i++) {
        order[i] = i % groups * (channels / groups) + i / groups;
    }
    return lw_step_list(draft, "order", (lw_ints){order, order != NULL ? (size_t)channels : 0});
}

const char *lw_step_activate(lw_draft *draft, const char *input,
                             lw_activation_descriptor function) {
    lw_descriptor step = {.kind = LW_KIND_ACTIVATION, .as.activation = function};
    return function.function != LW_ACTIVATION_NONE ? lw_step_layer(draft, step, LW_NAMES(input))
                                                   : input;
}

const char *lw_step_arithmetic(lw_draft *draft, lw_arithmetic_operation operation, const char *a,
                               const char *b) {
    lw_descriptor step = lw_descriptor_default(LW_KIND_ARITHMETIC);
    step.as.arithmetic.operation = operation;
    return lw_step_layer(draft, step, LW_NAMES(a, b));
}

const char *lw_step_unary(lw_draft *draft, lw_unary_function function, const char *input) {
    return lw_step_layer(draft, LW_STEP_FIELDS(UNARY, unary, .function = function),
                         LW_NAMES(input));
}

const char *lw_step_compare(lw_draft *draft, lw_relation relation, const char *a, const char *b) {
    return lw_step_layer(draft, LW_STEP_FIELDS(COMPARE, compare, .relation = relation),
                         LW_NAMES(a, b));
}

const char *lw_step_where(lw_draft *draft, const char *condition, const char *a, const char *b) {
    return lw_step_plain(draft, LW_KIND_WHERE, LW_NAMES(condition, a, b));
}

const char *lw_step_cast(lw_draft *draft, const char *input, lw_dtype to) {
    lw_descriptor step = lw_descriptor_default(LW_KIND_CAST);
    step.as.cast.to = to;
    return lw_step_layer(draft, step, LW_NAMES(input));
}

const char *lw_step_sum(lw_draft *draft, const char *input, int64_t axis, bool keep_dims) {
    lw_descriptor step = LW_STEP_FIELDS(REDUCE, reduce, .operation = LW_REDUCE_SUM,
                                        .axes = {&axis, 1}, .keep_dims = keep_dims);
    return lw_step_layer(draft, step, LW_NAMES(input));
}

const char *lw_step_dense(lw_draft *draft, const char *input, const char *weights,
                          const char *bias) {
    lw_descriptor step = lw_descriptor_default(LW_KIND_DENSE);
    step.as.dense.transpose_weights = true;
    return lw_step_layer(draft, step, LW_NAMES(input, weights, bias));
}

const char *lw_step_concat(lw_draft *draft, lw_names parts, int64_t axis) {
    return parts.count == 1
               ? parts.values[0]
               : lw_step_layer(draft, LW_STEP_FIELDS(CONCAT, concat, .axis = axis), parts);
}

const char *lw_step_gather(lw_draft *draft, const char *input, const char *indices, int64_t axis) {
    return lw_step_layer(draft, LW_STEP_FIELDS(GATHER, gather, .axis = axis),
                         LW_NAMES(input, indices));
}

const char *lw_step_permute(lw_draft *draft, const char *input, lw_ints order) {
    return lw_step_layer(draft, LW_STEP_FIELDS(PERMUTE, permute, .order = order), LW_NAMES(input));
}

const char *lw_step_slice(lw_draft *draft, const char *input, int64_t axis, int64_t begin,
                          int64_t end) {
    lw_descriptor step = LW_STEP_FIELDS(STRIDED_SLICE, strided_slice, .begin = {&begin, 1},
                                        .end = {&end, 1}, .axes = {&axis, 1});
    return lw_step_layer(draft, step, LW_NAMES(input));
}

const char *lw_step_reshape(lw_draft *draft, const char *input, lw_ints shape) {
    return lw_step_layer(draft, LW_STEP_FIELDS(RESHAPE, reshape, .shape = shape), LW_NAMES(input));
}

const char *lw_step_squeeze(lw_draft *draft, const char *input, lw_ints axes) {
    return lw_step_layer(draft, LW_STEP_FIELDS(SQUEEZE, squeeze, .axes = axes), LW_NAMES(input));
}

const char *lw_step_unsqueeze(lw_draft *draft, const char *input, lw_ints axes) {
    return lw_step_layer(draft, LW_STEP_FIELDS(UNSQUEEZE, unsqueeze, .axes = axes),
                         LW_NAMES(input));
}

const char *lw_step_size_of(lw_draft *draft, const char *input, int64_t axis) {
    lw_descriptor step = lw_descriptor_default(LW_KIND_SHAPE);
    step.as.shape.first_axis = axis;
    step.as.shape.end_axis = axis + 1;
    return lw_step_layer(draft, step, LW_NAMES(input));
}

const char *lw_step_places_along(lw_draft *draft, const char *input, int64_t axis) {
    const char *zero = lw_step_number(draft, LW_INT64, 0);
    const char *one = lw_step_number(draft, LW_INT64, 1);
    const char *count = lw_step_gather(draft, lw_step_size_of(draft, input, axis), zero, 0);
    return lw_step_plain(draft, LW_KIND_RANGE, LW_NAMES(zero, count, one));
}

const char *lw_step_fill(lw_draft *draft, const char *like, lw_dtype dtype, double value) {
    return lw_step_layer(draft, LW_STEP_FIELDS(FILL, fill, .value = value, .dtype = dtype),
                         LW_NAMES(like));
}

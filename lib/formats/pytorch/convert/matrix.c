/* Matrix products and attention. */
#include "formats/pytorch/convert/tables.h"

#include <math.h>

enum {
    MOST_GROUPS = 1024, /* Of a grouped product; each takes a few steps. */
    HEADS_RANK = 4,     /* [batch, heads, length, size] */
};

static void convert_linear(lw_torch_op *op) {
    lw_dense_descriptor *dense = &op->draft.descriptor.as.dense;
    dense->transpose_weights = true;
    dense->rows = LW_ROWS_LAST_AXIS;
    lw_draft_require(&op->draft, lw_torch_shape_of(lw_torch_item_of(op, "weight")).rank == 2);
    const char *input = lw_torch_operand(op, LW_TORCH_SELF);
    const char *weights = lw_torch_operand(op, "weight");
    lw_draft_set_inputs(&op->draft, LW_NAMES(input, weights, lw_torch_optional(op, "bias")));
}

/* With a beta of 0, PyTorch does not read the addend, which may hold NaN. */
static void convert_added_product(lw_torch_op *op) {
    lw_dense_descriptor *dense = &op->draft.descriptor.as.dense;
    dense->alpha = lw_torch_real(op, "alpha", 1);
    dense->beta = lw_torch_real(op, "beta", 1);
    lw_torch_ignore(op, "self");
    const char *input = lw_torch_operand(op, "mat1");
    const char *weights = lw_torch_operand(op, "mat2");
    const char *bias = dense->beta != 0 ? lw_torch_operand(op, LW_TORCH_SELF) : NULL;
    lw_draft_set_inputs(&op->draft, LW_NAMES(input, weights, bias));
}

static void convert_product(lw_torch_op *op) {
    const char *a = lw_torch_operand(op, LW_TORCH_SELF);
    lw_draft_set_inputs(&op->draft, LW_NAMES(a, lw_torch_operand(op, "other mat2 vec tensor")));
}

/* The product stays out of a body, since it is often that of an attention. */
static void convert_added_products(lw_torch_op *op) {
    lw_draft *draft = &op->draft;
    double beta = lw_torch_real(op, "beta", 1);
    lw_torch_ignore(op, "self");
    lw_descriptor product = lw_descriptor_default(LW_KIND_MATMUL);
    product.as.matmul.alpha = lw_torch_real(op, "alpha", 1);
    const char *a = lw_torch_operand(op, "batch1");
    lw_torch_become(op, product, LW_NAMES(a, lw_torch_operand(op, "batch2")));
    if (beta == 0) {
        return;
    }
    lw_names factors = {draft->layer_inputs, draft->layer_input_count};
    const char *multiplied = lw_step_layer(draft, product, factors);
    lw_activation_descriptor scale = {beta != 1 ? LW_ACTIVATION_AFFINE : LW_ACTIVATION_NONE, beta,
                                      0};
    const char *addend = lw_step_activate(draft, lw_torch_operand(op, LW_TORCH_SELF), scale);
    lw_descriptor sum = lw_descriptor_default(LW_KIND_ARITHMETIC);
    sum.as.arithmetic.operation = LW_ARITHMETIC_ADD;
    lw_torch_become(op, sum, LW_NAMES(multiplied, addend));
}

static void convert_einsum(lw_torch_op *op) {
    lw_torch_ignore(op, "path");
    lw_torch_list operands = lw_torch_list_of(op, "tensors");
    op->draft.descriptor.as.einsum.equation = lw_torch_text(op, "equation", "");
    lw_draft_set_inputs(&op->draft, lw_torch_all_as(op, operands, op->result->dtype));
}

static void convert_outer_product(lw_torch_op *op) {
    const char *a = lw_torch_operand(op, LW_TORCH_SELF);
    lw_torch_become(op, LW_STEP_FIELDS(EINSUM, einsum, "i,j->ij"),
                    LW_NAMES(a, lw_torch_operand(op, "vec2")));
}

static const char *step_rows(lw_draft *draft, const char *input, const char *begin,
                             const char *end) {
    lw_field_input bounds[] = {{"begin", begin}, {"end", end}};
    lw_layer_spec spec = {.descriptor =
                              LW_STEP_FIELDS(STRIDED_SLICE, strided_slice, .axes = LW_INTS(0)),
                          .inputs = {&input, 1},
                          .field_inputs = bounds,
                          .field_input_count = LW_COUNT(bounds)};
    return lw_draft_step(draft, spec);
}

/* As in a mixture of experts: each run of rows has its own matrix, and `offs` has where they end.
 * Rows after the last run give zeros. */
static void convert_grouped_product(lw_torch_op *op) {
    lw_draft *draft = &op->draft;
    lw_shape stacked = lw_torch_shape_of(lw_torch_item_of(op, "weight mat2"));
    size_t groups = (size_t)stacked.dims[0];
    const char *parts[MOST_GROUPS + 1];
    if (!lw_draft_require(draft, lw_torch_input_shape(op).rank == 2 && stacked.rank == 3 &&
                                     groups > 0 && groups <= MOST_GROUPS)) {
        return;
    }
    lw_draft_begin_body(draft);
    const char *input = lw_torch_operand(op, LW_TORCH_SELF);
    const char *matrices = lw_torch_operand(op, "weight mat2");
    const char *ends = lw_torch_as(op, lw_torch_item_of(op, "offs"), LW_INT64);
    const char *begin = lw_step_list(draft, "begin", LW_INTS(0));
    for (size_t i = 0; i < groups; i++) {
        const char *end = lw_step_slice(draft, ends, 0, (int64_t)i, (int64_t)i + 1);
        const char *run = step_rows(draft, input, begin, end);
        const char *matrix =
            lw_step_gather(draft, matrices, lw_step_number(draft, LW_INT64, (double)i), 0);
        parts[i] = lw_step_plain(draft, LW_KIND_MATMUL, LW_NAMES(run, matrix));
        begin = end;
    }
    lw_torch_item sizes[] = {lw_torch_size(op, lw_torch_item_of(op, LW_TORCH_SELF), 0),
                             lw_torch_size(op, lw_torch_item_of(op, "weight mat2"), 2)};
    const char *shape = lw_torch_list_tensor(op, (lw_torch_list){sizes, LW_COUNT(sizes)});
    const char *zeros = lw_torch_step_shaped(draft, LW_KIND_EXPAND, lw_torch_number(op, 0), shape);
    parts[groups] = step_rows(draft, zeros, begin, lw_step_list(draft, "end", LW_INTS(INT64_MAX)));
    const char *joined = lw_step_concat(draft, (lw_names){parts, groups + 1}, 0);
    /* This changes nothing, but tells the shape rules the number of rows. */
    lw_torch_end_body(op, lw_torch_step_shaped(draft, LW_KIND_RESHAPE, joined, shape));
}

/* Whether the attention kind takes these shapes, which it does not broadcast as PyTorch does. */
static bool has_plain_heads(lw_torch_op *op) {
    lw_shape query = lw_torch_input_shape(op);
    lw_shape key = lw_torch_shape_of(lw_torch_item_of(op, "key"));
    lw_shape value = lw_torch_shape_of(lw_torch_item_of(op, "value"));
    lw_shape mask = lw_torch_shape_of(lw_torch_item_or(op, "attn_mask", 0));
    if (query.rank != HEADS_RANK || key.rank != HEADS_RANK || value.rank != HEADS_RANK) {
        return false;
    }
    return query.dims[0] == key.dims[0] && key.dims[0] == value.dims[0] &&
           key.dims[1] == value.dims[1] && (query.dims[1] != 1 || key.dims[1] == 1) &&
           (mask.rank == 0 || mask.dims[mask.rank - 1] != 1 || key.dims[2] == 1);
}

static const char *step_masked_scores(lw_torch_op *op, const char *scores) {
    lw_draft *draft = &op->draft;
    const char *seen = NULL;
    if (lw_torch_flag(op, "is_causal", false)) {
        const char *all = lw_step_fill(draft, scores, LW_BOOL, 1);
        seen =
            lw_step_layer(draft, LW_STEP_FIELDS(TRIANGLE, triangle, .upper = false), LW_NAMES(all));
    } else if (!lw_torch_has(op, "attn_mask")) {
        return scores;
    } else if (lw_torch_item_dtype(lw_torch_item_of(op, "attn_mask")) == LW_BOOL) {
        seen = lw_torch_tensor(op, "attn_mask");
    } else {
        return lw_step_arithmetic(draft, LW_ARITHMETIC_ADD, scores,
                                  lw_torch_operand(op, "attn_mask"));
    }
    return lw_step_where(draft, seen, scores, lw_torch_number(op, -INFINITY));
}

static void spell_out_attention(lw_torch_op *op) {
    lw_draft *draft = &op->draft;
    lw_shape shape = lw_torch_input_shape(op);
    int64_t size = shape.rank > 0 ? shape.dims[shape.rank - 1] : 0;
    lw_draft_require(draft, size > 0 && !lw_torch_flag(op, "enable_gqa", false));
    lw_descriptor product = lw_descriptor_default(LW_KIND_MATMUL);
    product.as.matmul.transpose_b = true;
    product.as.matmul.alpha = lw_torch_real(op, "scale", 1 / sqrt((double)size));
    lw_draft_begin_body(draft);
    const char *query = lw_torch_operand(op, LW_TORCH_SELF);
    const char *key = lw_torch_operand(op, "key");
    const char *value = lw_torch_operand(op, "value");
    const char *scores =
        step_masked_scores(op, lw_step_layer(draft, product, LW_NAMES(query, key)));
    const char *weights = lw_torch_step_safe_softmax(draft, scores, op->result->dtype, -1);
    lw_torch_end_body(op, lw_step_plain(draft, LW_KIND_MATMUL, LW_NAMES(weights, value)));
}

static void convert_attention(lw_torch_op *op) {
    lw_draft *draft = &op->draft;
    bool is_causal = lw_torch_flag(op, "is_causal", false);
    bool has_mask = lw_torch_has(op, "attn_mask");
    lw_draft_require(draft, lw_torch_real(op, "dropout_p", 0) == 0 && !(is_causal && has_mask));
    if (!has_plain_heads(op) || lw_torch_real(op, "scale", 1) == 0) {
        spell_out_attention(op);
        return;
    }
    lw_torch_ignore(op, "enable_gqa");
    draft->descriptor.as.attention.causal = is_causal;
    draft->descriptor.as.attention.scale = lw_torch_real(op, "scale", 0);
    const char *query = lw_torch_operand(op, LW_TORCH_SELF);
    const char *key = lw_torch_operand(op, "key");
    const char *value = lw_torch_operand(op, "value");
    const char *mask = has_mask ? lw_torch_tensor(op, "attn_mask") : NULL;
    lw_draft_set_inputs(draft, LW_NAMES(query, key, value, mask));
}

static const lw_torch_converter rows[] = {
    {{"aten.linear", LW_KIND_DENSE}, convert_linear, 0},
    {{"aten.addmm", LW_KIND_DENSE}, convert_added_product, 0},
    {{"aten.matmul", LW_KIND_MATMUL}, convert_product, 0},
    {{"aten.mm", LW_KIND_MATMUL}, convert_product, 0},
    {{"aten.bmm", LW_KIND_MATMUL}, convert_product, 0},
    {{"aten.mv", LW_KIND_MATMUL}, convert_product, 0},
    {{"aten.dot", LW_KIND_MATMUL}, convert_product, 0},
    {{"aten.baddbmm", LW_KIND_ARITHMETIC}, convert_added_products, 0},
    {{"aten._grouped_mm", LW_KIND_CALL}, convert_grouped_product, 0},
    {{"transformers.grouped_mm_fallback", LW_KIND_CALL}, convert_grouped_product, 0},
    {{"aten.einsum", LW_KIND_EINSUM}, convert_einsum, 0},
    {{"aten.outer", LW_KIND_EINSUM}, convert_outer_product, 0},
    {{"aten.scaled_dot_product_attention", LW_KIND_ATTENTION}, convert_attention, 0},
};

const lw_operator_table lw_torch_matrices = LW_OPERATOR_TABLE(rows);

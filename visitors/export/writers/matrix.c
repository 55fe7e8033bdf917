/* Matrix products and attention. */
#include "writers.h"

static const char *as_rows(lw_scribe *self, const lw_dense_descriptor *dense) {
    const lw_shape *weights = lw_input_shape(self, 1);
    int64_t features = weights->rank == 2 ? weights->dims[dense->transpose_weights] : -1;
    if (features < 0) {
        return lw_refuse(self, "weights of unknown size");
    }
    return lw_reshape(self, lw_input(self, 0), LW_INTS(-1, features));
}

/* Gemm takes only matrices. */
static const char *over_last_axis(lw_scribe *self, const lw_dense_descriptor *dense) {
    const char *weights =
        lw_permuted_operand(self, 1, dense->transpose_weights ? LW_INTS(1, 0) : (lw_ints){0});
    const char *product =
        lw_times(self, LW_NODE(self, "MatMul", lw_input(self, 0), weights), dense->alpha);
    const char *bias = lw_times(self, lw_operand(self, 2), dense->beta);
    return bias[0] != '\0' ? LW_NODE(self, "Add", product, bias) : product;
}

static void write_dense(lw_scribe *self, const lw_descriptor *descriptor) {
    const lw_dense_descriptor *dense = &descriptor->as.dense;
    if (dense->rows == LW_ROWS_LAST_AXIS) {
        lw_give(self, 0, LW_FUSED(self, over_last_axis(self, dense), dense));
        return;
    }
    const char *x = dense->rows == LW_ROWS_MATRIX ? lw_input(self, 0) : as_rows(self, dense);
    const char *bias = lw_operand(self, 2);
    lw_need(self, bias[0] == '\0' && lw_dtype_is_integer(self->now.dtype) ? 11 : 0);
    if (bias[0] == '\0' && self->opset < 11) {
        bias = lw_repeated(self, self->now.dtype, 1, 0);
    }
    const char *product = LW_NODE(self, "Gemm", x, lw_operand(self, 1), bias);
    lw_set_int(self, "transA", dense->transpose_input);
    lw_set_int(self, "transB", dense->transpose_weights);
    lw_set_float(self, "alpha", dense->alpha);
    lw_set_float(self, "beta", dense->beta);
    lw_give(self, 0, LW_FUSED(self, product, dense));
}

static const char *factor(lw_scribe *self, size_t input, bool rows_first, bool transposed) {
    int rank = rows_first || transposed ? lw_input_rank(self, input) : 0;
    lw_axes order = lw_axis_range(0, rank);
    for (int axis = 0; rows_first && axis < rank - 1; axis++) {
        order.values[axis] = (axis + 1) % (rank - 1);
    }
    if (transposed && rank > 1) {
        order.values[rank - 1] = order.values[rank - 2];
        order.values[rank - 2] = rank - 1;
    }
    return lw_permuted_operand(self, input, lw_listed(&order));
}

static void write_matmul(lw_scribe *self, const lw_descriptor *descriptor) {
    const lw_matmul_descriptor *matmul = &descriptor->as.matmul;
    const char *a = factor(self, 0, matmul->rows_first_a, matmul->transpose_a);
    const char *b = factor(self, 1, matmul->rows_first_b, matmul->transpose_b);
    lw_give(self, 0, lw_times(self, LW_NODE(self, "MatMul", a, b), matmul->alpha));
}

static void write_einsum(lw_scribe *self, const lw_descriptor *descriptor) {
    const lw_einsum_descriptor *einsum = &descriptor->as.einsum;
    lw_final_node(self, "Einsum", lw_inputs_from(self, 0));
    lw_set_string(self, "equation", einsum->equation);
}

static void write_determinant(lw_scribe *self, const lw_descriptor *descriptor) {
    (void)descriptor;
    lw_final_node(self, "Det", lw_inputs_from(self, 0));
}

static void write_attention(lw_scribe *self, const lw_descriptor *descriptor) {
    const lw_attention_descriptor *attention = &descriptor->as.attention;
    if (lw_has_input(self, 7) || lw_has_input(self, 8)) {
        lw_refuse(self, "a bias or a padding mask, which ONNX's Attention lacks");
    }
    lw_need(self, lw_has_input(self, 6) ? 24 : 0);
    lw_final_node(self, "Attention", lw_inputs_from(self, 0));
    if (lw_input_shape(self, 0)->rank != 4) {
        lw_set_int(self, "q_num_heads", attention->heads);
        lw_set_int(self, "kv_num_heads",
                   attention->key_heads > 0 ? attention->key_heads : attention->heads);
    }
    lw_set_int(self, "is_causal", attention->causal);
    lw_set_int(self, "qk_matmul_output_mode", attention->score_stage);
    lw_set_new_int(self, 25, "left_window_size", attention->left_window, -1);
    lw_set_new_int(self, 25, "right_window_size", attention->right_window, -1);
    lw_set_float(self, "softcap", attention->softcap);
    if (attention->scale != 0) {
        lw_set_float(self, "scale", attention->scale);
    }
}

const lw_writer_row lw_matrix_writers[] = {
    {LW_KIND_DENSE, write_dense},         {LW_KIND_MATMUL, write_matmul},
    {LW_KIND_EINSUM, write_einsum},       {LW_KIND_DETERMINANT, write_determinant},
    {LW_KIND_ATTENTION, write_attention}, {0},
};

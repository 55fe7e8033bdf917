/* Matrix products. */
#include "formats/paddle/convert/tables.h"

static void convert_matmul(lw_paddle_op *op) {
    lw_matmul_descriptor *matmul = &op->draft.descriptor.as.matmul;
    matmul->transpose_a = lw_paddle_int(op, "transpose_X|trans_x|transpose_x", 0) &&
                          lw_paddle_operand(op, 0)->shape.rank != 1;
    matmul->transpose_b = lw_paddle_int(op, "transpose_Y|trans_y|transpose_y", 0) &&
                          lw_paddle_operand(op, 1)->shape.rank != 1;
    matmul->alpha = lw_paddle_float(op, "alpha", 1);
}

/* Each operand is first made a matrix, whose rows are its leading axes. */
static void convert_mul(lw_paddle_op *op) {
    int64_t leading = lw_paddle_int(op, "x_num_col_dims", 1);
    bool is_plain = leading == lw_paddle_operand(op, 0)->shape.rank - 1;
    if (lw_paddle_operand(op, 1)->shape.rank != 2 || (!is_plain && leading != 1)) {
        lw_draft_decline(&op->draft);
    } else if (!is_plain) {
        lw_paddle_become(op, LW_KIND_DENSE, LW_NAMES(lw_paddle_name(op, 0), lw_paddle_name(op, 1)));
        op->draft.descriptor.as.dense.rows = LW_ROWS_FLATTENED;
    }
}

static void convert_linear(lw_paddle_op *op) {
    op->draft.descriptor.as.dense.rows = LW_ROWS_LAST_AXIS;
    op->draft.descriptor.as.dense.transpose_weights = lw_paddle_int(op, "transpose_weight", 0) != 0;
}

static void convert_einsum(lw_paddle_op *op) {
    op->draft.descriptor.as.einsum.equation = lw_paddle_text(op, "equation", "");
}

static const lw_paddle_converter rows[] = {
    LW_PADDLE_ROWS("matmul_v2", "matmul", MATMUL, convert_matmul, 0, "X Y", "Out"),
    LW_PADDLE_ROW("matmul", MATMUL, convert_matmul, 0, "X Y", "Out"),
    LW_PADDLE_ROWS("bmm", "bmm", MATMUL, NULL, 0, "X Y", "Out"),
    LW_PADDLE_ROW("mul", MATMUL, convert_mul, 0, "X Y", "Out"),
    LW_PADDLE_ROW("1.linear_v2", DENSE, convert_linear, 0, "input weight bias", "Out"),
    LW_PADDLE_ROWS("einsum", "einsum", EINSUM, convert_einsum, 0, "Operands", "Out"),
};

const lw_operator_table lw_paddle_matrices = LW_OPERATOR_TABLE(rows);

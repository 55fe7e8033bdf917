/* Determinants, by Gaussian elimination with partial pivoting. */
#include "ops/support/rule.h"
#include "ops/support/view.h"

static lw_status infer_determinant(lw_call *call) {
    lw_shape *shape = &call->outputs[0].shape;
    LW_TRY(lw_require_float(call, "input", call->inputs[0]));
    LW_TRY(lw_require_rank(call, "input", call->inputs[0], 2, LW_MAX_RANK));
    LW_TRY(lw_infer_same(call));
    if (shape->rank < 0) {
        return LW_OK;
    }
    shape->rank -= 2;
    return lw_merge_dim(call, "a matrix's sides", &shape->dims[shape->rank],
                        shape->dims[shape->rank + 1]);
}

/* Brings the row with the largest element in this column up to it. Gives whether that is a swap. */
static bool choose_pivot(double *matrix, size_t size, size_t column) {
    size_t best = column;
    for (size_t row = column + 1; row < size; row++) {
        best = fabs(matrix[row * size + column]) > fabs(matrix[best * size + column]) ? row : best;
    }
    for (size_t i = column; i < size; i++) {
        double held = matrix[column * size + i];
        matrix[column * size + i] = matrix[best * size + i];
        matrix[best * size + i] = held;
    }
    return best != column;
}

static double eliminate(double *matrix, size_t size) {
    double product = 1;
    for (size_t column = 0; column < size; column++) {
        bool swapped = choose_pivot(matrix, size, column);
        const double *top = matrix + column * size;
        product *= swapped ? -top[column] : top[column];
        for (size_t row = column + 1; top[column] != 0 && row < size; row++) {
            double factor = matrix[row * size + column] / top[column];
            for (size_t i = column; i < size; i++) {
                matrix[row * size + i] -= factor * top[i];
            }
        }
    }
    return product;
}

static lw_status run_determinant(lw_call *call) {
    const lw_array *input = call->inputs[0];
    lw_around rows = lw_around_axes(&input->shape, input->shape.rank - 2, input->shape.rank - 1);
    double *matrix = NULL;
    LW_SCRATCH(call, matrix, rows.size * rows.size);
    for (size_t i = 0; i < rows.outer; i++) {
        lw_array_read(input, i * rows.size * rows.size, rows.size * rows.size, matrix);
        lw_array_set(&call->outputs[0], i, eliminate(matrix, rows.size));
    }
    return LW_OK;
}

const lw_op lw_op_determinant = {infer_determinant, run_determinant, 0};

/* Matrix products: the dense layer, and the batched product of any rank. */
#include "ops/support/activate.h"
#include "ops/support/nested.h"
#include "ops/support/product.h"
#include "ops/support/rule.h"
#include "ops/support/view.h"

/* An operand as a stack of matrices, after any transposing. */
typedef struct stack {
    lw_shape batch;
    int64_t rows;
    int64_t columns;
} stack;

static stack stack_of(const lw_shape *shape, bool transposed, bool is_left) {
    if (shape->rank == 1) {
        return (stack){.rows = is_left ? 1 : shape->dims[0],
                       .columns = is_left ? shape->dims[0] : 1};
    }
    stack result = {.batch = *shape};
    result.batch.rank -= 2;
    result.rows = shape->dims[shape->rank - (transposed ? 1 : 2)];
    result.columns = shape->dims[shape->rank - (transposed ? 2 : 1)];
    return result;
}

/* Fills and gives the order that makes an input a stack of matrices. */
static const int64_t *order_axes(const lw_call *call, size_t input, int64_t *order) {
    const lw_matmul_descriptor *matmul = lw_as_matmul(&call->descriptor);
    bool rows_first = matmul != NULL && (input == 0 ? matmul->rows_first_a : matmul->rows_first_b);
    int rank = call->inputs[input]->shape.rank;
    for (int axis = 0; axis < rank; axis++) {
        order[axis] = rows_first && axis < rank - 1 ? (axis + 1) % (rank - 1) : axis;
    }
    return order;
}

static lw_shape ordered_shape(const lw_call *call, size_t input) {
    int64_t order[LW_MAX_RANK];
    order_axes(call, input, order);
    lw_shape shape = call->inputs[input]->shape;
    for (int axis = 0; axis < shape.rank; axis++) {
        shape.dims[axis] = call->inputs[input]->shape.dims[order[axis]];
    }
    return shape;
}

static lw_status infer_product(lw_call *call, const lw_shape *a, bool transpose_a,
                               const lw_shape *b, bool transpose_b) {
    stack left = stack_of(a, transpose_a, true);
    stack right = stack_of(b, transpose_b, false);
    LW_TRY(lw_merge_dim(call, "the inner sizes of the product", &left.columns, right.rows));
    lw_shape *shape = &call->outputs[0].shape;
    *shape = left.batch;
    LW_TRY(lw_broadcast(call, shape, &right.batch));
    if (a->rank > 1) {
        shape->dims[shape->rank++] = left.rows;
    }
    if (b->rank > 1) {
        shape->dims[shape->rank++] = right.columns;
    }
    return LW_OK;
}

/* Leaves out the rows that lie outside the focus. */
static lw_status multiply_within(lw_call *call, lw_product product, lw_range focus,
                                 lw_array *result, size_t start) {
    lw_range wanted =
        lw_line_within((lw_line){(int64_t)start, 1, product.rows * product.columns}, focus);
    if (wanted.first == wanted.end) {
        return LW_OK;
    }
    if (!product.a.transposed) {
        size_t skipped = wanted.first / product.columns;
        product.rows = (wanted.end - 1) / product.columns + 1 - skipped;
        product.a.start += skipped * product.depth;
        start += skipped * product.columns;
    }
    return lw_multiply(call, &product, result, start);
}

/* `result` has the output's shape and the product's type. */
static lw_status multiply_inputs(lw_call *call, bool transpose_a, bool transpose_b,
                                 lw_array *result) {
    int64_t order[LW_MAX_RANK];
    lw_array a;
    lw_array b;
    LW_TRY(lw_arrange(call, call->inputs[0], result->dtype, order_axes(call, 0, order), &a));
    LW_TRY(lw_arrange(call, call->inputs[1], result->dtype, order_axes(call, 1, order), &b));
    stack left = stack_of(&a.shape, transpose_a, true);
    stack right = stack_of(&b.shape, transpose_b, false);
    if (right.batch.rank == 0 && !transpose_a) {
        /* The whole stack meets the same matrix, so it is one tall matrix. */
        left.rows *= lw_shape_count(&left.batch);
        left.batch.rank = 0;
    }
    lw_shape batch = left.batch;
    LW_TRY(lw_broadcast(call, &batch, &right.batch));
    lw_view a_view = lw_view_broadcast(&left.batch, &batch);
    lw_view b_view = lw_view_broadcast(&right.batch, &batch);
    lw_product product = {{&a, 0, transpose_a},
                          {&b, 0, transpose_b},
                          (size_t)left.rows,
                          (size_t)left.columns,
                          (size_t)right.columns};
    lw_range focus = lw_take_focus(call);
    for (size_t i = 0; i < (size_t)lw_shape_count(&batch); i++) {
        size_t start = i * product.rows * product.columns;
        product.a.start = (size_t)(lw_view_locate(&a_view, &batch, i) * left.rows * left.columns);
        product.b.start = (size_t)(lw_view_locate(&b_view, &batch, i) * right.rows * right.columns);
        LW_TRY(multiply_within(call, product, focus, result, start));
    }
    return LW_OK;
}

/* The output itself if products are summed in its type, and else scratch memory like it. */
static lw_status open_sums(lw_call *call, lw_array *sums) {
    *sums = call->outputs[0];
    sums->dtype = lw_product_dtype(sums->dtype);
    return sums->dtype == call->outputs[0].dtype ? LW_OK : lw_scratch_array(call, sums);
}

static lw_status infer_matmul(lw_call *call) {
    const lw_matmul_descriptor *matmul = &call->descriptor.as.matmul;
    lw_shape a = ordered_shape(call, 0);
    lw_shape b = ordered_shape(call, 1);
    LW_TRY(lw_common_dtype(call, 0, &call->outputs[0].dtype));
    if (matmul->alpha != 1) {
        LW_TRY(lw_require_float(call, "a", call->inputs[0]));
    }
    LW_TRY(lw_require_rank(call, "a", call->inputs[0], 1, LW_MAX_RANK));
    LW_TRY(lw_require_rank(call, "b", call->inputs[1], 1, LW_MAX_RANK));
    if (a.rank < 0 || b.rank < 0) {
        return LW_OK;
    }
    return infer_product(call, &a, matmul->transpose_a, &b, matmul->transpose_b);
}

static lw_status run_matmul(lw_call *call) {
    const lw_matmul_descriptor *matmul = &call->descriptor.as.matmul;
    lw_array sums;
    LW_TRY(open_sums(call, &sums));
    LW_TRY(multiply_inputs(call, matmul->transpose_a, matmul->transpose_b, &sums));
    double alpha = matmul->alpha;
    if (alpha != 1) {
        lw_array factor = {.dtype = LW_FLOAT64, .data = &alpha};
        LW_TRY(lw_apply(call, &sums, LW_ARITHMETIC_MULTIPLY, &factor));
    }
    if (sums.data != call->outputs[0].data) {
        lw_array_copy(&call->outputs[0], 0, &sums, 0, lw_array_count(&sums));
    }
    return LW_OK;
}

const lw_op lw_op_matmul = {infer_matmul, run_matmul, 0};

static bool is_whole(double value) {
    return fabs(value) < 0x1p63 && value == trunc(value);
}

/* Makes the first input a matrix, for the kernel too. */
static lw_status find_rows(lw_call *call, lw_dense_descriptor *dense) {
    const lw_shape *shape = &call->inputs[0]->shape;
    lw_shape weights = lw_shape_or_open(&call->inputs[1]->shape, 2);
    int64_t features = weights.dims[dense->transpose_weights ? 1 : 0];
    if (dense->transpose_input) {
        return LW_REJECT(call, "transpose_input needs rows to be matrix");
    }
    int64_t last = shape->rank > 0 ? shape->dims[shape->rank - 1] : LW_DIM_UNKNOWN;
    bool keeps_rows = dense->rows == LW_ROWS_LAST_AXIS || (features >= 0 && last == features);
    lw_array *matrix = NULL;
    LW_SCRATCH(call, matrix, 1);
    *matrix = (lw_array){call->inputs[0]->dtype, LW_SHAPE(LW_DIM_UNKNOWN, features),
                         call->inputs[0]->data};
    int64_t count = lw_shape_count(shape);
    if (keeps_rows && shape->rank > 0) {
        matrix->shape = LW_SHAPE(lw_dim_product(shape, 0, shape->rank - 1), last);
        dense->rows = shape->rank == 2 ? LW_ROWS_MATRIX : dense->rows;
    } else if (count >= 0 && features >= 0) {
        if (keeps_rows || features == 0 || count % features != 0) {
            return LW_REJECT(call, "%" PRId64 " elements make no rows of %" PRId64, count,
                             features);
        }
        matrix->shape.dims[0] = count / features;
    }
    call->inputs[0] = matrix;
    return LW_OK;
}

static lw_status infer_matrices(lw_call *call) {
    const lw_dense_descriptor *dense = &call->descriptor.as.dense;
    const lw_array *bias = call->inputs[2];
    lw_array *output = &call->outputs[0];
    LW_TRY(lw_common_dtype(call, 0, &output->dtype));
    LW_TRY(lw_require_rank(call, "input", call->inputs[0], 2, 2));
    LW_TRY(lw_require_rank(call, "weights", call->inputs[1], 2, 2));
    LW_TRY(lw_require_rank(call, "bias", bias, 0, 2));
    lw_shape input = lw_shape_or_open(&call->inputs[0]->shape, 2);
    lw_shape weights = lw_shape_or_open(&call->inputs[1]->shape, 2);
    LW_TRY(infer_product(call, &input, dense->transpose_input, &weights, dense->transpose_weights));
    for (int axis = 0; bias != NULL && axis < bias->shape.rank; axis++) {
        int64_t size = bias->shape.dims[axis];
        if (size >= 0 && size != 1) {
            LW_TRY(lw_merge_dim(call, "the sizes of output and bias",
                                &output->shape.dims[2 - bias->shape.rank + axis], size));
        }
    }
    return LW_OK;
}

static lw_status infer_dense(lw_call *call) {
    lw_dense_descriptor *dense = &call->descriptor.as.dense;
    lw_shape given = call->inputs[0]->shape;
    if (dense->rows != LW_ROWS_MATRIX) {
        LW_TRY(lw_require_rank(call, "weights", call->inputs[1], 2, 2));
        LW_TRY(find_rows(call, dense));
    }
    LW_TRY(infer_matrices(call));
    if (dense->rows == LW_ROWS_LAST_AXIS) {
        if (given.rank > 0) {
            given.dims[given.rank - 1] = call->outputs[0].shape.dims[1];
        }
        call->outputs[0].shape = given;
    }
    return LW_OK;
}

static void finish_integers(lw_call *call, const lw_array *sums, const lw_runs *runs) {
    const lw_dense_descriptor *dense = &call->descriptor.as.dense;
    int64_t values[LW_BLOCK];
    int64_t biases[LW_BLOCK] = {0};
    lw_array_read_ints(sums, runs->start, runs->count, values);
    if (call->inputs[2] != NULL) {
        lw_line_read_ints(call->inputs[2], lw_runs_line(runs, 0), biases);
    }
    for (size_t i = 0; i < runs->count; i++) {
        values[i] = (int64_t)((uint64_t)(int64_t)dense->alpha * (uint64_t)values[i] +
                              (uint64_t)(int64_t)dense->beta * (uint64_t)biases[i]);
    }
    lw_array_write_ints(&call->outputs[0], runs->start, runs->count, values);
}

/* As in BLAS, a bias is not read if beta is 0. */
static void finish_floats(lw_call *call, const lw_array *sums, const lw_runs *runs) {
    const lw_dense_descriptor *dense = &call->descriptor.as.dense;
    double values[LW_BLOCK];
    double biases[LW_BLOCK] = {0};
    lw_array_read(sums, runs->start, runs->count, values);
    if (call->inputs[2] != NULL && dense->beta != 0) {
        lw_line_read(call->inputs[2], lw_runs_line(runs, 0), biases);
    }
    for (size_t i = 0; i < runs->count; i++) {
        values[i] = dense->alpha * values[i] + dense->beta * biases[i];
    }
    lw_activate(&LW_FUSED_ACTIVATION(dense), values, runs->count);
    lw_array_write(&call->outputs[0], runs->start, runs->count, values);
}

static lw_status run_dense(lw_call *call) {
    const lw_dense_descriptor *dense = &call->descriptor.as.dense;
    const lw_array *bias = call->inputs[2];
    lw_array sums;
    LW_TRY(open_sums(call, &sums));
    if (dense->rows == LW_ROWS_LAST_AXIS) {
        sums.shape = LW_SHAPE(call->inputs[0]->shape.dims[0], sums.shape.dims[sums.shape.rank - 1]);
    }
    LW_TRY(multiply_inputs(call, dense->transpose_input, dense->transpose_weights, &sums));
    bool exact = sums.dtype == LW_INT64 && is_whole(dense->alpha) && is_whole(dense->beta) &&
                 dense->activation == LW_ACTIVATION_NONE;
    lw_view view = bias != NULL ? lw_view_broadcast(&bias->shape, &sums.shape) : (lw_view){0};
    lw_runs runs = lw_runs_within(lw_runs_open(&sums.shape, &view, 1), lw_take_focus(call));
    while (lw_runs_next(&runs)) {
        if (exact) {
            finish_integers(call, &sums, &runs);
        } else {
            finish_floats(call, &sums, &runs);
        }
    }
    return LW_OK;
}

const lw_op lw_op_dense = {infer_dense, run_dense, 0};

/* The matrix product behind every kind that has one. */
#ifndef LW_OPS_SUPPORT_PRODUCT_H
#define LW_OPS_SUPPORT_PRODUCT_H

#include "ops/op.h"

/* A dense row-major matrix inside an aligned array; see lw_arrange(). */
typedef struct lw_matrix {
    const lw_array *array;
    size_t start;
    bool transposed;
} lw_matrix;

/* [rows, depth] times [depth, columns], after any transposing. */
typedef struct lw_product {
    lw_matrix a;
    lw_matrix b;
    size_t rows;
    size_t depth;
    size_t columns;
} lw_product;

/* The type in which a product for a result of `dtype` is summed: float32, float64 or int64. */
lw_dtype lw_product_dtype(lw_dtype dtype);

/* Writes the product to `result` from element `start` on. All three arrays have the same type, one
 * of lw_product_dtype()'s. Fails if OpenBLAS is needed and absent. */
LW_MUST_USE lw_status lw_multiply(lw_call *call, const lw_product *product, lw_array *result,
                                  size_t start);
/* The same for floats that are not empty, whatever the engine's numerics. */
LW_MUST_USE lw_status lw_multiply_floats(lw_call *call, const lw_product *product, lw_array *result,
                                         size_t start);

#endif

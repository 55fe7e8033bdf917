/* Orders of axes, and putting an executed tensor's elements back into the model's order. */
#ifndef LW_BACKENDS_ONNXRUNTIME_LAYOUT_H
#define LW_BACKENDS_ONNXRUNTIME_LAYOUT_H

#include <layerwalk/array.h>

/* As in Transpose: axis i of the result is axis `axes[i]` of the source. The order that moves
 * nothing always has rank 0, so that it fits a tensor of any rank. */
typedef struct ort_order {
    uint8_t rank;
    uint8_t axes[LW_MAX_RANK];
} ort_order;

#define ORT_TO_NHWC ((ort_order){4, {0, 2, 3, 1}})
#define ORT_TO_NCHW ((ort_order){4, {0, 3, 1, 2}})

/* False if `axes` is not a permutation. */
bool ort_order_from(const uint64_t *axes, size_t count, ort_order *order);
/* Transposing by `first` and then by `second`. */
ort_order ort_order_then(ort_order first, ort_order second);
/* What turns a tensor in the order `from` into the same in the order `to`. */
ort_order ort_order_between(ort_order from, ort_order to);
bool ort_order_equal(ort_order a, ort_order b);

/* Both allocate `result`, and give LW_SKIP if the array cannot have that layout. */
LW_MUST_USE lw_status ort_transpose(const lw_array *source, ort_order order, lw_array *result,
                                    lw_error *error);
/* From [N][C / block][H][W][block], keeping the first `channels`, or all if that is 0. */
LW_MUST_USE lw_status ort_unblock(const lw_array *source, int64_t block, int64_t channels,
                                  lw_array *result, lw_error *error);

#endif

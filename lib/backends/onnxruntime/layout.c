/* Transposing and unblocking. */
#include "backends/onnxruntime/layout.h"

#include "ops/support/view.h"

#include <string.h>

static uint8_t axis_at(ort_order order, uint8_t index) {
    return index < order.rank ? order.axes[index] : index;
}

static ort_order normalised(ort_order order) {
    for (uint8_t i = 0; i < order.rank; i++) {
        if (order.axes[i] != i) {
            return order;
        }
    }
    return (ort_order){0};
}

bool ort_order_from(const uint64_t *axes, size_t count, ort_order *order) {
    if (count == 0 || count > LW_MAX_RANK) {
        return false;
    }
    bool used[LW_MAX_RANK] = {false};
    ort_order result = {.rank = (uint8_t)count};
    for (size_t i = 0; i < count; i++) {
        if (axes[i] >= count || used[axes[i]]) {
            return false;
        }
        used[axes[i]] = true;
        result.axes[i] = (uint8_t)axes[i];
    }
    *order = normalised(result);
    return true;
}

ort_order ort_order_then(ort_order first, ort_order second) {
    ort_order result = {.rank = first.rank > second.rank ? first.rank : second.rank};
    for (uint8_t i = 0; i < result.rank; i++) {
        result.axes[i] = axis_at(first, axis_at(second, i));
    }
    return normalised(result);
}

ort_order ort_order_between(ort_order from, ort_order to) {
    ort_order back = {.rank = from.rank};
    for (uint8_t i = 0; i < from.rank; i++) {
        back.axes[from.axes[i]] = i;
    }
    return ort_order_then(back, to);
}

bool ort_order_equal(ort_order a, ort_order b) {
    return a.rank == b.rank && memcmp(a.axes, b.axes, a.rank) == 0;
}

lw_status ort_transpose(const lw_array *source, ort_order order, lw_array *result,
                        lw_error *error) {
    if (source->shape.rank != order.rank) {
        return LW_SKIP;
    }
    int64_t axes[LW_MAX_RANK] = {0};
    *result = (lw_array){.dtype = source->dtype, .shape.rank = order.rank};
    for (int axis = 0; axis < order.rank; axis++) {
        axes[axis] = order.axes[axis];
        result->shape.dims[axis] = source->shape.dims[axes[axis]];
    }
    LW_TRY(lw_array_allocate(result, error));
    lw_permute(result, source, axes);
    return LW_OK;
}

lw_status ort_unblock(const lw_array *source, int64_t block, int64_t channels, lw_array *result,
                      lw_error *error) {
    const int64_t *dims = source->shape.dims;
    if (source->dtype != LW_FLOAT32 || source->shape.rank != 4) {
        return LW_SKIP;
    }
    int64_t padded = dims[1];
    channels = channels == 0 ? padded : channels;
    if ((channels + block - 1) / block * block != padded) {
        return LW_SKIP;
    }
    *result = (lw_array){LW_FLOAT32, LW_SHAPE(dims[0], channels, dims[2], dims[3]), NULL};
    LW_TRY(lw_array_allocate(result, error));
    int64_t area = dims[2] * dims[3];
    uint32_t *target = result->data;
    for (int64_t image = 0; area > 0 && image < dims[0]; image++) {
        for (int64_t channel = 0; channel < channels; channel++) {
            int64_t lane = channel % block;
            const uint32_t *plane =
                (const uint32_t *)source->data + (image * padded + channel - lane) * area + lane;
            for (int64_t pixel = 0; pixel < area; pixel++) {
                *target++ = plane[pixel * block];
            }
        }
    }
    return LW_OK;
}

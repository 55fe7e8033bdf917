/* Transposing and unblocking. */
#include "backends/onnxruntime/layout.h"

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
    int rank = source->shape.rank;
    size_t size = (size_t)lw_dtype_describe(source->dtype)->bits / 8;
    if (rank != order.rank || size == 0) {
        return LW_SKIP;
    }
    size_t strides[LW_MAX_RANK] = {0};
    size_t stride = size;
    *result = (lw_array){.dtype = source->dtype, .shape.rank = rank};
    for (int axis = rank - 1; axis >= 0; axis--) {
        strides[axis] = stride;
        stride *= (size_t)source->shape.dims[axis];
        result->shape.dims[axis] = source->shape.dims[order.axes[axis]];
    }
    LW_TRY(lw_array_allocate(result, error));
    int64_t index[LW_MAX_RANK] = {0};
    size_t offset = 0;
    size_t count = lw_array_count(result);
    for (size_t i = 0; i < count; i++) {
        memcpy((char *)result->data + i * size, (const char *)source->data + offset, size);
        for (int axis = rank - 1; axis >= 0; axis--) {
            offset += strides[order.axes[axis]];
            if (++index[axis] < result->shape.dims[axis]) {
                break;
            }
            offset -= strides[order.axes[axis]] * (size_t)index[axis];
            index[axis] = 0;
        }
    }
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

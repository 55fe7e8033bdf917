/* Reading and hashing weights through their views. */
#include "canon/weight.h"

#include "base/rows.h"

#include <math.h>
#include <xxhash.h>

enum {
    CHUNK = 1024,
    GROUPS = 4, /* A rough hash is of where each of the first few groups has its peak. */
    GROUP_LENGTH = 16,
};

lw_weight lw_weight_of(const lw_tensor *tensor, const lw_array *array) {
    lw_array missing = {lw_tensor_dtype(tensor), *lw_tensor_shape(tensor), NULL};
    array = array != NULL ? array : &missing;
    double step = 0;
    for (size_t i = 0; i < tensor->quantisation.scales.count; i++) {
        step = fmax(step, fabs(tensor->quantisation.scales.values[i]));
    }
    return (lw_weight){
        .name = lw_tensor_name(tensor),
        .tensor = tensor,
        .array = *array,
        .codes = lw_tensor_quantisation(tensor),
        .stored_as = array->dtype,
        .shape = array->shape,
        .step = step,
    };
}

lw_shape lw_weight_shape(const lw_weight *weight) {
    return lw_ordered_shape(weight->order, &weight->shape);
}

bool lw_weight_is_readable(const lw_weight *weight) {
    return lw_dtype_is_numeric(weight->array.dtype) &&
           (weight->array.data != NULL || lw_shape_count(&weight->array.shape) == 0);
}

/* `stretch` elements in a row share a scale. */
static double decode(const lw_quantisation *codes, size_t stretch, size_t stored, double code) {
    size_t channel = codes->scales.count > 1 ? stored / stretch : 0;
    size_t points = codes->zero_points.count;
    double zero = points > 0 ? (double)codes->zero_points.values[channel % points] : 0;
    return (code - zero) * codes->scales.values[channel % codes->scales.count];
}

/* Steps through the elements of the view, keeping track of where each is stored. */
static void gather(const lw_weight *weight, size_t start, size_t count, double *values) {
    lw_shape shape = lw_weight_shape(weight);
    size_t strides[LW_MAX_RANK] = {0};
    size_t places[LW_MAX_RANK] = {0};
    size_t stored = 0;
    for (int axis = shape.rank - 1; axis >= 0; axis--) {
        strides[axis] = lw_axis_stride(&weight->shape, lw_order_axis(weight->order, axis));
        places[axis] = start % (size_t)shape.dims[axis];
        start /= (size_t)shape.dims[axis];
        stored += places[axis] * strides[axis];
    }
    const lw_quantisation *codes = weight->codes;
    size_t stretch = codes != NULL ? lw_axis_stride(&weight->array.shape, codes->axis) : 1;
    for (size_t i = 0; i < count; i++) {
        values[i] = lw_array_get(&weight->array, stored);
        values[i] = codes != NULL ? decode(codes, stretch, stored, values[i]) : values[i];
        for (int axis = shape.rank - 1; axis >= 0; axis--) {
            stored += strides[axis];
            if (++places[axis] < (size_t)shape.dims[axis]) {
                break;
            }
            stored -= places[axis] * strides[axis];
            places[axis] = 0;
        }
    }
}

void lw_weight_read(const lw_weight *weight, size_t start, size_t count, double *values) {
    if (weight->order.rank == 0 && weight->codes == NULL) {
        lw_array_read(&weight->array, start, count, values);
    } else if (count > 0) {
        gather(weight, start, count, values);
    }
    lw_shape shape = lw_weight_shape(weight);
    size_t stride = lw_axis_stride(&shape, weight->factor_axis);
    for (size_t i = 0; weight->factors != NULL && i < count;) {
        size_t line = (start + i) / stride;
        double factor = weight->factors[line % (size_t)shape.dims[weight->factor_axis]];
        for (; i < count && start + i < (line + 1) * stride; i++) {
            values[i] *= factor;
        }
    }
    for (size_t i = 0; weight->lowest < 0 && i < count; i++) {
        values[i] = values[i] < weight->lowest ? weight->lowest : values[i];
    }
}

double lw_weight_number(const lw_weight *weight) {
    double number = NAN;
    if (weight != NULL && lw_weight_is_readable(weight) && lw_array_count(&weight->array) == 1) {
        lw_weight_read(weight, 0, 1, &number);
    }
    return number;
}

double lw_weight_largest(const lw_weight *weight) {
    size_t total = lw_weight_is_readable(weight) ? lw_array_count(&weight->array) : 0;
    double largest = 0;
    for (size_t start = 0; start < total; start += CHUNK) {
        double values[CHUNK];
        size_t count = total - start < CHUNK ? total - start : CHUNK;
        lw_weight_read(weight, start, count, values);
        for (size_t i = 0; i < count; i++) {
            largest = isfinite(values[i]) && fabs(values[i]) > largest ? fabs(values[i]) : largest;
        }
    }
    return largest;
}

uint64_t lw_weight_hash(const lw_weight *weight, bool rough) {
    if (weight->array.data == NULL || !lw_weight_is_readable(weight)) {
        return weight->tensor != NULL && !rough ? lw_tensor_fingerprint(weight->tensor) : 0;
    }
    if (!rough) {
        return XXH3_64bits(weight->array.data, lw_array_bytes(&weight->array));
    }
    double values[GROUPS * GROUP_LENGTH];
    size_t total = lw_array_count(&weight->array);
    size_t count = total < LW_COUNT(values) ? total : LW_COUNT(values);
    lw_weight_read(weight, 0, count, values);
    if (count < LW_COUNT(values)) {
        for (size_t i = 0; i < count; i++) {
            values[i] = lw_dtype_round(LW_BFLOAT16, values[i]) + 0.0;
        }
        return XXH3_64bits(values, count * sizeof *values);
    }
    size_t peaks[GROUPS];
    for (size_t group = 0; group < GROUPS; group++) {
        size_t peak = group * GROUP_LENGTH;
        for (size_t i = peak; i < (group + 1) * GROUP_LENGTH; i++) {
            peak = fabs(values[i]) > fabs(values[peak]) ? i : peak;
        }
        peaks[group] = 2 * peak + (values[peak] < 0);
    }
    return XXH3_64bits(peaks, sizeof peaks);
}

bool lw_quantisation_equal(const lw_quantisation *a, const lw_quantisation *b) {
    if (a == NULL || b == NULL) {
        return a == b;
    }
    bool equal = a->scales.count == b->scales.count &&
                 a->zero_points.count == b->zero_points.count &&
                 (a->axis == b->axis || a->scales.count == 1);
    for (size_t i = 0; equal && i < a->scales.count; i++) {
        equal = lw_number_equal(a->scales.values[i], b->scales.values[i]);
    }
    for (size_t i = 0; equal && i < a->zero_points.count; i++) {
        equal = a->zero_points.values[i] == b->zero_points.values[i];
    }
    return equal;
}

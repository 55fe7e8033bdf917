/* Reading, hashing and comparing weights through their views. */
#include "canon/weight.h"

#include <math.h>
#include <string.h>
#include <xxhash.h>

enum {
    CHUNK = 1024,
    SKETCH = 48, /* Elements whose signs make a rough hash. */
};

/* Folding takes a few float32 operations, each of which rounds by 6e-8. */
static const double folding_error = 2e-6;

lw_weight lw_weight_of(const lw_tensor *tensor, const lw_array *array) {
    lw_array missing = {lw_tensor_dtype(tensor), *lw_tensor_shape(tensor), NULL};
    array = array != NULL ? array : &missing;
    return (lw_weight){
        .name = lw_tensor_name(tensor),
        .tensor = tensor,
        .array = *array,
        .codes = lw_tensor_quantisation(tensor),
        .stored_as = array->dtype,
        .shape = array->shape,
    };
}

lw_shape lw_weight_shape(const lw_weight *weight) {
    lw_shape shape = weight->shape;
    for (int axis = 0; axis < shape.rank; axis++) {
        shape.dims[axis] = weight->shape.dims[lw_order_axis(weight->order, axis)];
    }
    return shape;
}

bool lw_weight_is_readable(const lw_weight *weight) {
    return lw_dtype_is_numeric(weight->array.dtype) &&
           (weight->array.data != NULL || lw_shape_count(&weight->array.shape) == 0);
}

static size_t stride_of(const lw_shape *shape, int axis) {
    size_t stride = 1;
    for (int later = axis + 1; later < shape->rank; later++) {
        stride *= (size_t)shape->dims[later];
    }
    return stride;
}

static double decode(const lw_weight *weight, size_t stored_index, double code) {
    const lw_quantisation *codes = weight->codes;
    const lw_shape *shape = &weight->array.shape;
    size_t channel = 0;
    if (codes->scales.count > 1 && codes->axis >= 0 && codes->axis < shape->rank) {
        channel = stored_index / stride_of(shape, codes->axis) % (size_t)shape->dims[codes->axis];
    }
    size_t points = codes->zero_points.count;
    double zero = points > 0 ? (double)codes->zero_points.values[channel % points] : 0;
    return (code - zero) * codes->scales.values[channel % codes->scales.count];
}

void lw_weight_read(const lw_weight *weight, size_t start, size_t count, double *values) {
    lw_shape shape = lw_weight_shape(weight);
    size_t strides[LW_MAX_RANK] = {0};
    for (int axis = 0; axis < shape.rank; axis++) {
        strides[axis] = stride_of(&weight->shape, lw_order_axis(weight->order, axis));
    }
    if (weight->order.rank == 0) {
        lw_array_read(&weight->array, start, count, values);
    }
    for (size_t i = 0; i < count && (weight->order.rank > 0 || weight->codes != NULL); i++) {
        size_t stored = 0;
        size_t rest = start + i;
        for (int axis = shape.rank - 1; axis >= 0; axis--) {
            stored += rest % (size_t)shape.dims[axis] * strides[axis];
            rest /= (size_t)shape.dims[axis];
        }
        values[i] = lw_array_get(&weight->array, stored);
        values[i] = weight->codes != NULL ? decode(weight, stored, values[i]) : values[i];
    }
    size_t stride = stride_of(&shape, weight->factor_axis);
    for (size_t i = 0; weight->factors != NULL && i < count; i++) {
        values[i] *=
            weight->factors[(start + i) / stride % (size_t)shape.dims[weight->factor_axis]];
    }
}

uint64_t lw_weight_hash(const lw_weight *weight, bool rough) {
    if (weight->array.data == NULL || !lw_weight_is_readable(weight)) {
        return weight->tensor != NULL && !rough ? lw_tensor_fingerprint(weight->tensor) : 0;
    }
    if (!rough) {
        return XXH3_64bits(weight->array.data, lw_array_bytes(&weight->array));
    }
    double values[SKETCH];
    size_t total = lw_array_count(&weight->array);
    size_t count = total < SKETCH ? total : SKETCH;
    lw_weight_read(weight, 0, count, values);
    for (size_t i = 0; i < count; i++) {
        values[i] = count == SKETCH ? values[i] < 0 : lw_dtype_round(LW_BFLOAT16, values[i]) + 0.0;
    }
    return XXH3_64bits(values, count * sizeof *values);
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

static bool is_as_stored(const lw_weight *weight) {
    return weight->order.rank == 0 && weight->factors == NULL;
}

static bool is_whole(const lw_weight *weight) {
    return lw_dtype_is_integer(weight->array.dtype) && weight->codes == NULL;
}

/* A double does not hold every 64-bit integer. */
static bool are_distinct_integers(const lw_weight *a, const lw_weight *b, size_t index) {
    return is_as_stored(a) && is_as_stored(b) &&
           lw_array_get_int(&a->array, index) != lw_array_get_int(&b->array, index);
}

void lw_weights_measure(const lw_weight *a, const lw_weight *b, const lw_changes_options *options,
                        lw_difference *difference) {
    size_t total = difference->count = lw_array_count(&a->array);
    if (total == 0 || (is_as_stored(a) && is_as_stored(b) && a->array.dtype == b->array.dtype &&
                       lw_shape_equal(&a->array.shape, &b->array.shape) &&
                       lw_quantisation_equal(a->codes, b->codes) &&
                       memcmp(a->array.data, b->array.data, lw_array_bytes(&a->array)) == 0)) {
        return;
    }
    bool whole = is_whole(a) && is_whole(b);
    bool computed = a->is_computed || b->is_computed || (a->codes == NULL) != (b->codes == NULL);
    double absolute = whole ? 0 : options->absolute + a->slack + b->slack;
    double relative = whole ? 0 : options->relative + (computed ? folding_error : 0);
    double squares[2] = {0};
    for (size_t start = 0; start < total; start += CHUNK) {
        double x[CHUNK];
        double y[CHUNK];
        size_t count = total - start < CHUNK ? total - start : CHUNK;
        lw_weight_read(a, start, count, x);
        lw_weight_read(b, start, count, y);
        for (size_t i = 0; i < count; i++) {
            bool same = x[i] == y[i] || (isnan(x[i]) && isnan(y[i]));
            bool finite = isfinite(x[i]) && isfinite(y[i]);
            double gap = same ? 0 : finite ? fabs(x[i] - y[i]) : INFINITY;
            difference->differing +=
                (!same && (!finite || gap > absolute + relative * fabs(x[i]))) ||
                (same && whole && are_distinct_integers(a, b, start + i));
            difference->max_error = fmax(difference->max_error, gap);
            squares[0] += gap * gap;
            squares[1] += finite ? x[i] * x[i] : 0;
        }
    }
    difference->relative_l2 = squares[0] > 0 ? sqrt(squares[0] / squares[1]) : 0;
}

static double element(const lw_weight *weight, size_t index) {
    double value = 0;
    lw_weight_read(weight, index, 1, &value);
    return value;
}

static size_t place_of_largest(const lw_weight *weight, size_t start, size_t end) {
    size_t place = start;
    double largest = 0;
    for (size_t i = start; i < end; i++) {
        double size = fabs(element(weight, i));
        place = size > largest ? i : place;
        largest = fmax(largest, size);
    }
    return place;
}

double lw_weight_largest(const lw_weight *weight) {
    size_t count = lw_array_count(&weight->array);
    double largest = count > 0 ? fabs(element(weight, place_of_largest(weight, 0, count))) : 0;
    return isfinite(largest) ? largest : 0;
}

double lw_weights_channel_drift(const lw_weight *a, const lw_weight *b) {
    lw_shape shape = lw_weight_shape(a);
    size_t length = stride_of(&shape, 0);
    double drift = 0;
    for (size_t start = 0; start < lw_array_count(&a->array); start += length) {
        size_t place = place_of_largest(a, start, start + length);
        double factor = fabs(element(a, place)) > 1e-30 ? element(b, place) / element(a, place) : 1;
        for (size_t i = start; i < start + length; i++) {
            double expected = element(a, i) * factor;
            if (!(fabs(element(b, i) - expected) <= folding_error * fabs(expected) + 1e-30)) {
                return INFINITY;
            }
        }
        drift = fmax(drift, fabs(factor - 1));
    }
    return drift;
}

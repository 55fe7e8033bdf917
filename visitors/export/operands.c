/* Weights, dequantised inputs, and fields as tensors. */
#include "operands.h"

#include "idioms.h"

static const lw_shape unknown_shape = {.rank = LW_RANK_UNKNOWN};

static const lw_tensor *input_of(const lw_layer *layer, size_t index) {
    return index < lw_layer_data_input_count(layer) ? lw_layer_input(layer, index) : NULL;
}

static lw_dtype real_dtype(const lw_tensor *tensor) {
    if (tensor == NULL) {
        return LW_DTYPE_UNKNOWN;
    }
    return lw_tensor_quantisation(tensor) != NULL ? LW_FLOAT32 : lw_tensor_dtype(tensor);
}

static lw_dtype leading_dtype(const lw_layer *layer) {
    const lw_tensor *first = input_of(layer, lw_layer_kind(layer) == LW_KIND_WHERE ? 1 : 0);
    return real_dtype(first != NULL ? first : lw_layer_output(layer, 0));
}

lw_dtype lw_working_dtype(const lw_layer *layer) {
    lw_dtype leading = leading_dtype(layer);
    lw_dtype result = real_dtype(lw_layer_output(layer, 0));
    bool widens = lw_dtype_is_float(leading) && lw_dtype_is_float(result) &&
                  lw_dtype_describe(leading)->bits >= 16 && result > leading &&
                  lw_layer_kind(layer) != LW_KIND_CAST &&
                  lw_kind_describe(lw_layer_kind(layer))->family != LW_FAMILY_CONTROL;
    for (size_t i = 1; widens && i < lw_layer_data_input_count(layer); i++) {
        if (input_of(layer, i) != NULL && real_dtype(input_of(layer, i)) == result) {
            return result;
        }
    }
    return leading;
}

bool lw_has_input(const lw_scribe *self, size_t index) {
    return input_of(self->now.layer, index) != NULL;
}

const lw_shape *lw_input_shape(const lw_scribe *self, size_t index) {
    const lw_tensor *input = input_of(self->now.layer, index);
    return input != NULL ? lw_tensor_shape(input) : &unknown_shape;
}

const lw_shape *lw_output_shape(const lw_scribe *self, size_t index) {
    const lw_tensor *output = lw_layer_output(self->now.layer, index);
    return output != NULL ? lw_tensor_shape(output) : &unknown_shape;
}

lw_dtype lw_input_dtype(const lw_scribe *self, size_t index) {
    return real_dtype(input_of(self->now.layer, index));
}

lw_dtype lw_output_dtype(const lw_scribe *self, size_t index) {
    return real_dtype(lw_layer_output(self->now.layer, index));
}

int lw_input_rank(lw_scribe *self, size_t index) {
    int rank = lw_input_shape(self, index)->rank;
    if (rank < 0) {
        lw_refuse(self, "an input of unknown rank");
    }
    return rank < 0 ? 0 : rank;
}

static const char *list_weight(lw_scribe *self, const char *name, const lw_array *array) {
    lw_weight weight = {name, *array};
    self->failed |= lw_list_push(&self->weights, &weight, sizeof weight, NULL) != LW_OK;
    return name;
}

const char *lw_use(lw_scribe *self, const lw_tensor *tensor) {
    if (tensor == NULL) {
        return "";
    }
    lw_need(self, lw_dtype_opset(lw_tensor_dtype(tensor)));
    if (lw_tensor_get_role(tensor) == LW_TENSOR_CONSTANT &&
        !self->is_listed[lw_tensor_id(tensor)]) {
        self->is_listed[lw_tensor_id(tensor)] = true;
        if (lw_tensor_constant(tensor) != NULL) {
            list_weight(self, lw_tensor_key(tensor), lw_tensor_constant(tensor));
        } else if (self->missing_weight == NULL) {
            self->missing_weight = tensor;
        }
    }
    return lw_tensor_key(tensor);
}

static bool allocate(lw_scribe *self, lw_array *array) {
    array->data = lw_scribe_keep(self, lw_array_bytes(array), 1);
    return array->data != NULL;
}

const char *lw_constant(lw_scribe *self, lw_dtype dtype, lw_shape shape, lw_floats values) {
    lw_array array = {dtype, shape, NULL};
    if (!lw_dtype_is_numeric(dtype) || lw_shape_count(&shape) < 0) {
        return lw_refuse(self, "an input of unknown type or size");
    }
    if (!allocate(self, &array)) {
        return "";
    }
    for (size_t i = 0; i < lw_array_count(&array); i++) {
        lw_array_set(&array, i, values.values[i % values.count]);
    }
    return list_weight(self, lw_fresh_name(self, "constant"), &array);
}

static const char *constant_integers(lw_scribe *self, lw_dtype dtype, lw_shape shape,
                                     lw_ints values) {
    lw_array array = {dtype, shape, NULL};
    if (!allocate(self, &array)) {
        return "";
    }
    lw_array_write_ints(&array, 0, values.count, values.values);
    return list_weight(self, lw_fresh_name(self, "constant"), &array);
}

const char *lw_constant_ints(lw_scribe *self, lw_ints values) {
    return constant_integers(self, LW_INT64, LW_SHAPE((int64_t)values.count), values);
}

const char *lw_typed_number(lw_scribe *self, lw_dtype dtype, double value) {
    return lw_constant(self, dtype, (lw_shape){0}, LW_FLOATS(value));
}

const char *lw_number(lw_scribe *self, double value) {
    return lw_typed_number(self, self->now.dtype, value);
}

const char *lw_repeated(lw_scribe *self, lw_dtype dtype, int64_t count, double value) {
    return lw_constant(self, dtype, LW_SHAPE(count), LW_FLOATS(value));
}

/* `type` is QuantizeLinear or DequantizeLinear. */
static const char *rescale(lw_scribe *self, const char *type, const lw_tensor *tensor,
                           const char *name) {
    const lw_quantisation *parameters = lw_tensor_quantisation(tensor);
    if (parameters == NULL) {
        return name;
    }
    lw_dtype dtype = lw_tensor_dtype(tensor);
    size_t count = parameters->scales.count;
    lw_shape shape = count > 1 ? LW_SHAPE((int64_t)count) : (lw_shape){0};
    const char *scale = lw_constant(self, LW_FLOAT32, shape, parameters->scales);
    if (dtype == LW_INT64) {
        name = lw_cast(self, name, LW_INT64, LW_INT32);
        dtype = LW_INT32;
    }
    if (lw_dtype_describe(dtype)->bits == 32 && type[0] == 'Q') {
        return lw_refuse(self, "a quantised result of 32 bits or more");
    }
    const char *result = LW_NODE(self, type, name, scale,
                                 constant_integers(self, dtype, shape, parameters->zero_points));
    lw_need(self, lw_dtype_describe(dtype)->bits == 16 ? 21 : lw_dtype_opset(dtype));
    if (count > 1) {
        lw_need(self, 13);
        lw_set_int(self, "axis", parameters->axis);
    }
    return result;
}

const char *lw_as_stored(lw_scribe *self, const lw_tensor *tensor, const char *real) {
    lw_need(self, lw_dtype_opset(lw_tensor_dtype(tensor)));
    return self->now.gives_codes ? real : rescale(self, "QuantizeLinear", tensor, real);
}

const char *lw_real(lw_scribe *self, const lw_tensor *tensor) {
    return tensor != NULL ? rescale(self, "DequantizeLinear", tensor, lw_use(self, tensor)) : "";
}

const char *lw_stored_input(lw_scribe *self, size_t index) {
    return lw_use(self, input_of(self->now.layer, index));
}

const char *lw_input(lw_scribe *self, size_t index) {
    const char *real = lw_real(self, input_of(self->now.layer, index));
    lw_dtype dtype = lw_input_dtype(self, index);
    lw_dtype working = lw_working_dtype(self->now.layer);
    bool widens = lw_dtype_is_float(dtype) && working != leading_dtype(self->now.layer);
    return widens ? lw_cast(self, real, dtype, working) : real;
}

const char *lw_operand(lw_scribe *self, size_t index) {
    return lw_cast(self, lw_input(self, index), lw_input_dtype(self, index), self->now.dtype);
}

const char *lw_indices(lw_scribe *self, size_t index) {
    return lw_cast(self, lw_input(self, index), lw_input_dtype(self, index), LW_INT64);
}

lw_names lw_inputs_from(lw_scribe *self, size_t first) {
    size_t total = lw_layer_data_input_count(self->now.layer);
    size_t count = total > first ? total - first : 0;
    const char **names = lw_scribe_keep(self, count, sizeof *names);
    for (size_t i = 0; names != NULL && i < count; i++) {
        names[i] = lw_input(self, first + i);
    }
    return (lw_names){names, names != NULL ? count : 0};
}

static void permute_elements(lw_array *target, const lw_array *source, lw_ints order) {
    size_t strides[LW_MAX_RANK] = {0};
    size_t stride = 1;
    for (int axis = source->shape.rank - 1; axis >= 0; axis--) {
        strides[axis] = stride;
        stride *= (size_t)source->shape.dims[axis];
    }
    for (size_t place = 0; place < stride; place++) {
        size_t from = 0;
        size_t rest = place;
        for (size_t axis = order.count; axis-- > 0;) {
            from += rest % (size_t)target->shape.dims[axis] * strides[order.values[axis]];
            rest /= (size_t)target->shape.dims[axis];
        }
        lw_array_copy(target, place, source, from, 1);
    }
}

const char *lw_permuted_operand(lw_scribe *self, size_t index, lw_ints order) {
    const lw_tensor *input = input_of(self->now.layer, index);
    const lw_array *weight = input != NULL ? lw_tensor_constant(input) : NULL;
    if (weight == NULL || weight->dtype != self->now.dtype || self->is_rehearsal ||
        weight->shape.rank != (int)order.count || lw_is_identity(order)) {
        return lw_transpose(self, lw_operand(self, index), order);
    }
    lw_array permuted = *weight;
    for (size_t axis = 0; axis < order.count; axis++) {
        permuted.shape.dims[axis] = weight->shape.dims[order.values[axis]];
    }
    if (!allocate(self, &permuted)) {
        return "";
    }
    permute_elements(&permuted, weight, order);
    return list_weight(self, lw_fresh_name(self, "weights"), &permuted);
}

static const lw_field *field_named(const lw_scribe *self, const char *field) {
    return lw_kind_find_field(lw_layer_kind(self->now.layer), field);
}

const lw_tensor *lw_runtime_field(const lw_scribe *self, const char *field) {
    const lw_field *row = field_named(self, field);
    return lw_field_is_runtime(self->now.descriptor, row)
               ? lw_layer_field_input(self->now.layer, row)
               : NULL;
}

static const char *field_tensor(lw_scribe *self, const char *name, lw_dtype dtype, int rank) {
    const lw_descriptor *descriptor = self->now.descriptor;
    const lw_field *field = field_named(self, name);
    const lw_tensor *supplier = lw_runtime_field(self, name);
    if (supplier != NULL) {
        self->now.fields_used |= 1U << (field - lw_kind_describe(descriptor->kind)->fields);
        const char *typed = lw_cast(self, lw_real(self, supplier), real_dtype(supplier), dtype);
        return lw_tensor_shape(supplier)->rank == rank
                   ? typed
                   : lw_reshape(self, typed, (lw_ints){(int64_t[]){-1}, (size_t)rank});
    }
    lw_field_value value = lw_field_get(descriptor, field);
    if (field->type == LW_FIELD_FLOAT || field->type == LW_FIELD_FLOATS) {
        lw_floats list = field->type == LW_FIELD_FLOAT ? (lw_floats){&value.real, 1} : value.floats;
        return list.count > 0
                   ? lw_constant(self, dtype, (lw_shape){rank, {(int64_t)list.count}}, list)
                   : "";
    }
    lw_ints list = field->type == LW_FIELD_INTS ? value.ints : (lw_ints){&value.integer, 1};
    return list.count > 0
               ? constant_integers(self, dtype, (lw_shape){rank, {(int64_t)list.count}}, list)
               : "";
}

const char *lw_field_list(lw_scribe *self, const char *field, lw_dtype dtype) {
    return field_tensor(self, field, dtype, 1);
}

const char *lw_field_scalar(lw_scribe *self, const char *field, lw_dtype dtype) {
    if (!lw_dtype_is_numeric(dtype)) {
        return lw_refuse(self, "an input of unknown type");
    }
    return field_tensor(self, field, dtype, 0);
}

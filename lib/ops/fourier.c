/* Fourier transforms along an axis, and of a signal's frames. */
#include "ops/support/rule.h"
#include "ops/support/transform.h"
#include "ops/support/view.h"

static size_t components_of(const lw_array *array) {
    return (size_t)array->shape.dims[array->shape.rank - 1];
}

/* Lines count whole real or complex numbers. What a line lacks of the length is 0. */
static void read_signal(const lw_transform *self, const lw_array *array, lw_line line) {
    size_t components = components_of(array);
    for (size_t i = 0; i < self->length; i++) {
        double parts[2] = {0};
        if (i < line.count) {
            lw_array_read(array, lw_line_at(line, i) * components, components, parts);
        }
        self->source[i] = parts[0] + parts[1] * I;
    }
}

static void write_signal(const lw_transform *self, lw_array *array, lw_line line, double divisor) {
    size_t components = components_of(array);
    for (size_t i = 0; i < line.count; i++) {
        double parts[2] = {creal(self->result[i]) / divisor, cimag(self->result[i]) / divisor};
        lw_array_write(array, lw_line_at(line, i) * components, components, parts);
    }
}

static lw_status check_signal(lw_call *call, int lowest_rank, int highest_rank, int64_t length) {
    const lw_array *input = call->inputs[0];
    call->outputs[0].dtype = input->dtype;
    LW_TRY(lw_require_float(call, "input", input));
    LW_TRY(lw_require_rank(call, "input", input, lowest_rank, highest_rank));
    int64_t components = input->shape.rank > 0 ? input->shape.dims[input->shape.rank - 1] : 1;
    if (components == 0 || components > 2) {
        return LW_REJECT(call, "the last axis has size %" PRId64 ", and must have 1 or 2",
                         components);
    }
    return lw_require_range(call, "length", LW_INTS(length), 0);
}

static int64_t bins_of(int64_t length, bool one_sided) {
    if (!one_sided) {
        return length;
    }
    return length >= 0 ? length / 2 + 1 : LW_DIM_UNKNOWN;
}

static int64_t length_of(const lw_fourier_descriptor *fourier, const lw_shape *input) {
    int64_t size = input->dims[fourier->axis];
    if (fourier->length > 0) {
        return fourier->length;
    }
    if (fourier->inverse && fourier->one_sided && size != 0) {
        return size > 0 ? lw_dim_multiply(2, size - 1) : LW_DIM_UNKNOWN;
    }
    return size;
}

static lw_status infer_fourier(lw_call *call) {
    lw_fourier_descriptor *fourier = &call->descriptor.as.fourier;
    const lw_shape *input = &call->inputs[0]->shape;
    lw_shape *result = &call->outputs[0].shape;
    LW_TRY(check_signal(call, 2, LW_MAX_RANK, fourier->length));
    if (input->rank < 0) {
        return LW_OK;
    }
    if (call->descriptor.runtime_fields != 0) {
        return lw_set_rank(call, result, (size_t)input->rank);
    }
    LW_TRY(lw_resolve_axis(call, "axis", &fourier->axis, input->rank));
    int64_t length = length_of(fourier, input);
    if (fourier->axis == input->rank - 1 || length == 0) {
        return LW_REJECT(call, "axis %" PRId64 " holds no signal", fourier->axis);
    }
    *result = *input;
    result->dims[fourier->axis] = bins_of(length, fourier->one_sided && !fourier->inverse);
    result->dims[result->rank - 1] = fourier->one_sided && fourier->inverse ? 1 : 2;
    return LW_OK;
}

static lw_around numbers_around(const lw_array *array, int64_t axis) {
    lw_shape numbers = array->shape;
    numbers.rank--;
    return lw_around_axes(&numbers, axis, axis + 1);
}

static lw_status run_fourier(lw_call *call) {
    const lw_fourier_descriptor *fourier = &call->descriptor.as.fourier;
    size_t length = (size_t)length_of(fourier, &call->inputs[0]->shape);
    lw_around from = numbers_around(call->inputs[0], fourier->axis);
    lw_around to = numbers_around(&call->outputs[0], fourier->axis);
    lw_transform self;
    LW_TRY(lw_transform_open(call, length, fourier->inverse, &self));
    for (size_t line = 0; line < to.outer * to.inner; line++) {
        read_signal(&self, call->inputs[0], lw_around_line(from, line));
        for (size_t i = length / 2 + 1; fourier->inverse && fourier->one_sided && i < length; i++) {
            self.source[i] = conj(self.source[length - i]);
        }
        lw_transform_apply(&self);
        write_signal(&self, &call->outputs[0], lw_around_line(to, line),
                     fourier->inverse ? (double)length : 1);
    }
    return LW_OK;
}

const lw_op lw_op_fourier = {infer_fourier, run_fourier, 0};

static int64_t frame_length(const lw_call *call) {
    if (call->descriptor.as.short_fourier.length > 0) {
        return call->descriptor.as.short_fourier.length;
    }
    return call->inputs[1] != NULL ? lw_shape_count(&call->inputs[1]->shape)
                                   : lw_shape_or_open(&call->inputs[0]->shape, 3).dims[1];
}

/* A real signal may lack the last axis, as PyTorch exports it. */
static lw_status add_component_axis(lw_call *call) {
    if (call->inputs[0]->shape.rank == 2) {
        lw_array *signal = NULL;
        LW_SCRATCH(call, signal, 1);
        *signal = *call->inputs[0];
        signal->shape = LW_SHAPE(signal->shape.dims[0], signal->shape.dims[1], 1);
        call->inputs[0] = signal;
    }
    return LW_OK;
}

static lw_status infer_short_fourier(lw_call *call) {
    const lw_short_fourier_descriptor *fourier = &call->descriptor.as.short_fourier;
    LW_TRY(add_component_axis(call));
    LW_TRY(check_signal(call, 3, 3, fourier->length));
    lw_shape input = lw_shape_or_open(&call->inputs[0]->shape, 3);
    lw_shape *result = &call->outputs[0].shape;
    *result = LW_SHAPE(input.dims[0], LW_DIM_UNKNOWN, LW_DIM_UNKNOWN, 2);
    if (call->descriptor.runtime_fields != 0) {
        return LW_OK;
    }
    int64_t length = frame_length(call);
    LW_TRY(lw_require_range(call, "step", LW_INTS(fourier->step), 1));
    LW_TRY(lw_require_count(call, "window", call->inputs[1], length));
    if (length == 0 || (input.dims[1] >= 0 && length > input.dims[1])) {
        return LW_REJECT(call, "a frame of %" PRId64 " does not fit the signal", length);
    }
    if (length > 0 && input.dims[1] >= 0) {
        result->dims[1] = (input.dims[1] - length) / fourier->step + 1;
    }
    result->dims[2] = bins_of(length, fourier->one_sided);
    return LW_OK;
}

static lw_status run_short_fourier(lw_call *call) {
    const int64_t *sizes = call->outputs[0].shape.dims;
    const lw_array *window = call->inputs[1];
    lw_transform self;
    LW_TRY(add_component_axis(call));
    LW_TRY(lw_transform_open(call, (size_t)frame_length(call), false, &self));
    for (int64_t frame = 0; frame < sizes[0] * sizes[1]; frame++) {
        int64_t start = frame / sizes[1] * call->inputs[0]->shape.dims[1] +
                        frame % sizes[1] * call->descriptor.as.short_fourier.step;
        read_signal(&self, call->inputs[0], (lw_line){start, 1, self.length});
        for (size_t i = 0; window != NULL && i < self.length; i++) {
            self.source[i] *= lw_array_get(window, i);
        }
        lw_transform_apply(&self);
        write_signal(&self, &call->outputs[0], (lw_line){frame * sizes[2], 1, (size_t)sizes[2]}, 1);
    }
    return LW_OK;
}

const lw_op lw_op_short_fourier = {infer_short_fourier, run_short_fourier, 0};

static lw_status infer_complex_view(lw_call *call) {
    const lw_array *input = call->inputs[0];
    lw_array *result = &call->outputs[0];
    bool is_complex = input->dtype == LW_COMPLEX64;
    if (input->dtype == LW_DTYPE_UNKNOWN) {
        return LW_OK;
    }
    result->dtype = is_complex ? LW_FLOAT32 : LW_COMPLEX64;
    LW_TRY(is_complex ? LW_OK : lw_require_float(call, "input", input));
    LW_TRY(lw_require_rank(call, "input", input, !is_complex, LW_MAX_RANK - is_complex));
    result->shape = input->shape;
    if (input->shape.rank < 0) {
        return LW_OK;
    }
    if (is_complex) {
        result->shape.dims[result->shape.rank++] = 2;
        return LW_OK;
    }
    int64_t parts = 2;
    return lw_merge_dim(call, "the last axis and a pair", &parts,
                        input->shape.dims[--result->shape.rank]);
}

static lw_array as_floats(const lw_array *array) {
    return array->dtype == LW_COMPLEX64
               ? (lw_array){LW_FLOAT32, LW_SHAPE((int64_t)lw_array_count(array), 2), array->data}
               : *array;
}

static lw_status run_complex_view(lw_call *call) {
    lw_array source = as_floats(call->inputs[0]);
    lw_array target = as_floats(&call->outputs[0]);
    lw_array_copy(&target, 0, &source, 0, lw_array_count(&source));
    return LW_OK;
}

const lw_op lw_op_complex_view = {infer_complex_view, run_complex_view, LW_OP_EXACT};

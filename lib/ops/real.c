/* From codes to real numbers before a rule or a kernel, and back after it. */
#include "ops/real.h"

#include "ops/rounding/fixed_point.h"
#include "ops/rounding/quirks.h"
#include "ops/support/view.h"

static bool same_steps(const lw_tensor *a, const lw_tensor *b) {
    const lw_quantisation *left = &a->quantisation;
    const lw_quantisation *right = &b->quantisation;
    return a->array.dtype == b->array.dtype && left->scales.count == 1 &&
           right->scales.count == 1 && left->scales.values[0] == right->scales.values[0] &&
           left->zero_points.values[0] == right->zero_points.values[0];
}

/* The others that are exact fill in a real number, such as a pad's 0, or test for one. */
static bool only_moves(lw_kind kind) {
    lw_family family = lw_kind_describe(kind)->family;
    return (lw_op_of(kind)->traits & LW_OP_EXACT) != 0 &&
           (family == LW_FAMILY_MOVEMENT || family == LW_FAMILY_SHAPE) && kind != LW_KIND_PAD &&
           kind != LW_KIND_SPACE_TO_BATCH && kind != LW_KIND_CENTRE_CROP &&
           kind != LW_KIND_TRIANGLE && kind != LW_KIND_ONE_HOT && kind != LW_KIND_FILL &&
           kind != LW_KIND_EYE && kind != LW_KIND_UNPOOL;
}

static bool reads_codes(const lw_layer *layer) {
    lw_kind kind = layer->descriptor.kind;
    if (kind == LW_KIND_QUANTISE) {
        return !lw_is_quantised(layer->inputs[0]) || !lw_is_quantised(layer->outputs[0]);
    }
    return kind == LW_KIND_DEQUANTISE || kind == LW_KIND_CAST || kind == LW_KIND_BIT_CAST ||
           kind == LW_KIND_OPAQUE || layer->subgraph_count > 0 ||
           (lw_op_of(kind)->traits & LW_OP_READS_SHAPES) != 0;
}

bool lw_layer_takes_reals(const lw_layer *layer) {
    const lw_tensor *result = layer->output_count > 0 ? layer->outputs[0] : NULL;
    size_t input_count = lw_layer_data_input_count(layer);
    bool any = false;
    bool alike = result != NULL;
    for (size_t i = 0; i < input_count + layer->output_count; i++) {
        const lw_tensor *tensor =
            i < input_count ? layer->inputs[i] : layer->outputs[i - input_count];
        any = any || lw_is_quantised(tensor);
        if (lw_is_quantised(tensor) || (tensor != NULL && lw_dtype_is_float(tensor->array.dtype))) {
            alike = alike && same_steps(tensor, result);
        }
    }
    if (!any || reads_codes(layer)) {
        return false;
    }
    bool stays_integer =
        result != NULL && !lw_is_quantised(result) && lw_dtype_is_integer(result->array.dtype);
    return !(only_moves(layer->descriptor.kind) && (alike || stays_integer));
}

bool lw_layer_is_hybrid(const lw_layer *layer) {
    lw_family family = lw_kind_describe(layer->descriptor.kind)->family;
    return (family == LW_FAMILY_CONVOLUTION || family == LW_FAMILY_MATRIX) &&
           lw_layer_data_input_count(layer) > 1 && lw_is_quantised(layer->inputs[1]) &&
           layer->inputs[0] != NULL && lw_dtype_is_float(layer->inputs[0]->array.dtype);
}

/* How many elements in a row share a scale. */
static lw_status find_stretch(lw_call *call, const lw_tensor *tensor, const lw_array *array,
                              size_t *stretch) {
    const lw_quantisation *steps = &tensor->quantisation;
    *stretch = lw_array_count(array);
    if (steps->scales.count == 1) {
        return LW_OK;
    }
    if (steps->axis < 0 || steps->axis >= array->shape.rank ||
        array->shape.dims[steps->axis] != (int64_t)steps->scales.count) {
        return LW_REJECT(call, "tensor \"%s\" has %zu scales, which do not fit its axis %d",
                         tensor->name, steps->scales.count, steps->axis);
    }
    *stretch = lw_around_axes(&array->shape, steps->axis, steps->axis + 1).inner;
    return LW_OK;
}

static lw_status dequantise(lw_call *call, const lw_tensor *tensor, const lw_array *codes,
                            lw_array *reals) {
    const lw_quantisation *steps = &tensor->quantisation;
    size_t stretch = 0;
    LW_TRY(find_stretch(call, tensor, codes, &stretch));
    LW_TRY(lw_scratch_array(call, reals));
    size_t total = lw_array_count(codes);
    for (size_t start = 0; start < total; start += LW_BLOCK) {
        double values[LW_BLOCK];
        size_t count = lw_smaller(total - start, LW_BLOCK);
        lw_array_read(codes, start, count, values);
        for (size_t i = 0; i < count; i++) {
            size_t channel =
                steps->scales.count > 1 ? (start + i) / stretch % steps->scales.count : 0;
            values[i] = (values[i] - (double)steps->zero_points.values[channel]) *
                        steps->scales.values[channel];
        }
        const lw_quirks *quirks = call->engine->quirks;
        for (size_t i = 0; quirks != NULL && quirks->operand_bits > 0 && i < count; i++) {
            values[i] = lw_fixed_point(values[i], quirks->operand_bits);
        }
        lw_array_write(reals, start, count, values);
    }
    return LW_OK;
}

/* A half goes away from zero, also if float64 has left it a hair short. */
static lw_status quantise(lw_call *call, const lw_tensor *tensor, const lw_array *reals,
                          lw_array *codes) {
    const lw_quantisation *steps = &tensor->quantisation;
    const lw_dtype_info *type = lw_dtype_describe(codes->dtype);
    const lw_engine *engine = call->engine;
    size_t stretch = 0;
    LW_TRY(find_stretch(call, tensor, reals, &stretch));
    LW_TRY(lw_array_allocate(codes, call->error));
    bool is_focused = call->is_focused && codes == call->outputs;
    lw_range part = is_focused ? call->focus : (lw_range){0, lw_array_count(codes)};
    for (size_t start = part.first; start < part.end; start += LW_BLOCK) {
        double values[LW_BLOCK];
        size_t channels[LW_BLOCK];
        size_t count = lw_smaller(part.end - start, LW_BLOCK);
        lw_array_read(reals, start, count, values);
        for (size_t i = 0; i < count; i++) {
            channels[i] = steps->scales.count > 1 ? (start + i) / stretch % steps->scales.count : 0;
            values[i] /= steps->scales.values[channels[i]];
        }
        if (engine->trial != NULL) {
            lw_shift_before_rounding(engine->trial, tensor, values, count);
        }
        lw_round_by_quirks(engine, values, count, (double)steps->zero_points.values[0],
                           codes->dtype);
        for (size_t i = 0; i < count; i++) {
            double code =
                round(values[i] * (1 + 0x1p-40)) + (double)steps->zero_points.values[channels[i]];
            values[i] = lw_min(lw_max(code, type->lowest), type->highest);
        }
        lw_array_write(codes, start, count, values);
    }
    return LW_OK;
}

static lw_status show_reals(lw_call *call, lw_dtype dtype, bool with_data) {
    for (size_t i = 0; i < call->input_count; i++) {
        if (lw_is_quantised(call->layer->inputs[i])) {
            lw_array *reals = NULL;
            LW_SCRATCH(call, reals, 1);
            *reals = (lw_array){dtype, call->inputs[i]->shape, NULL};
            LW_TRY(with_data ? dequantise(call, call->layer->inputs[i], call->inputs[i], reals)
                             : LW_OK);
            call->inputs[i] = reals;
        }
    }
    return LW_OK;
}

static bool gives_codes(const lw_call *call, size_t output) {
    return lw_is_quantised(call->layer->outputs[output]) &&
           lw_dtype_is_float(call->outputs[output].dtype);
}

lw_status lw_call_infer(lw_call *call) {
    const lw_op *op = lw_op_of(call->descriptor.kind);
    if (!lw_layer_takes_reals(call->layer)) {
        return op->infer(call);
    }
    LW_TRY(show_reals(call, LW_FLOAT32, false));
    LW_TRY(op->infer(call));
    for (size_t i = 0; i < call->output_count; i++) {
        if (gives_codes(call, i)) {
            call->outputs[i].dtype = call->layer->outputs[i]->array.dtype;
        }
    }
    return LW_OK;
}

static lw_status store_output(lw_call *call, size_t index) {
    lw_array reals = call->outputs[index];
    if (reals.data == NULL || !gives_codes(call, index)) {
        return LW_OK;
    }
    const lw_tensor *tensor = call->layer->outputs[index];
    call->outputs[index] = (lw_array){tensor->array.dtype, reals.shape, NULL};
    lw_status status = quantise(call, tensor, &reals, &call->outputs[index]);
    lw_array_free(&reals);
    return status;
}

/* Codes are worked out in float64 whatever the engine's precision, since they are not floats. */
lw_status lw_call_on_reals(lw_call *call, lw_status (*compute)(lw_call *call)) {
    lw_engine *engine = call->engine;
    lw_dtype precision = engine->precision;
    bool all_codes = true;
    for (size_t i = 0; i < call->output_count; i++) {
        const lw_tensor *output = call->layer->outputs[i];
        all_codes = all_codes && (output == NULL || !lw_dtype_is_float(output->array.dtype));
    }
    LW_TRY(show_reals(call, all_codes ? LW_FLOAT64 : lw_engine_dtype(engine, LW_FLOAT32), true));
    if (call->descriptor.kind == LW_KIND_QUANTISE) {
        /* From one tensor's parameters to another's: the rounding below does it all. */
        call->descriptor = lw_descriptor_default(LW_KIND_COPY);
    }
    engine->precision = all_codes ? LW_FLOAT64 : precision;
    lw_status status = compute(call);
    engine->precision = precision;
    for (size_t i = 0; status == LW_OK && i < call->output_count; i++) {
        status = store_output(call, i);
    }
    return status;
}

/* Finding a kind's rule and kernel, and calling them. */
#include "ops/op.h"

#include "base/memory.h"
#include "graph/descriptor.h"
#include "ops/real.h"

#include <inttypes.h>

static const lw_op *const ops[LW_KIND_COUNT] = {
#define LW_KIND(TAG, name, ...) &lw_op_##name,
#include <layerwalk/kinds/all.def>
};

const lw_op *lw_op_of(lw_kind kind) {
    return ops[kind];
}

bool lw_call_field_is_known(const lw_call *call, const char *field) {
    const lw_descriptor *descriptor = &call->descriptor;
    return descriptor->runtime_fields == 0 ||
           !lw_field_is_runtime(descriptor, lw_kind_find_field(descriptor->kind, field));
}

lw_dtype lw_engine_dtype(const lw_engine *engine, lw_dtype dtype) {
    const lw_dtype_info *type = lw_dtype_describe(dtype);
    bool follows = engine->precision != LW_DTYPE_UNKNOWN && type->is_float && type->bits >= 16;
    return follows ? engine->precision : dtype;
}

size_t lw_engine_shares(const lw_engine *engine, size_t worthwhile) {
    size_t threads = engine->threads < LW_MOST_SHARES ? (size_t)engine->threads : LW_MOST_SHARES;
    size_t shares = worthwhile < threads ? worthwhile : threads;
    return shares > 0 ? shares : 1;
}

lw_status lw_require_iterations(lw_call *call, int64_t count) {
    const int64_t most = 1000000;
    return count > most ? LW_FAIL(call->error, LW_ERROR_LIMIT,
                                  "the loop, with those around and inside it, makes more than the "
                                  "limit of %" PRId64 " iterations",
                                  most)
                        : LW_OK;
}

lw_status lw_require_room(lw_call *call, size_t bytes) {
    return lw_require_memory(bytes + (size_t)call->engine->bytes_alive, "the values that are alive",
                             call->error);
}

lw_status lw_require_scratch(lw_call *call, size_t count, size_t size) {
    size_t bytes = 0;
    if (__builtin_mul_overflow(count, size, &bytes)) {
        bytes = SIZE_MAX;
    }
    return lw_require_memory(bytes, "an intermediate result", call->error);
}

lw_status lw_call_allocate(lw_call *call, size_t output) {
    lw_array *array = &call->outputs[output];
    array->dtype = lw_engine_dtype(call->engine, array->dtype);
    size_t bytes = lw_array_bytes(array);
    LW_TRY(lw_require_memory(bytes, "a tensor", call->error));
    LW_TRY(lw_require_room(call, bytes));
    if (array->dtype != LW_COMPLEX64) {
        return lw_array_allocate(array, call->error);
    }
    /* Complex numbers are only moved, and viewed as floats. */
    if ((lw_op_of(call->descriptor.kind)->traits & LW_OP_EXACT) == 0) {
        return LW_FAIL(call->error, LW_ERROR_UNSUPPORTED,
                       "tensors of type complex64 cannot be computed with");
    }
    lw_array words = {LW_UINT64, array->shape, NULL};
    LW_TRY(lw_array_allocate(&words, call->error));
    array->data = words.data;
    return LW_OK;
}

lw_range lw_take_focus(lw_call *call) {
    size_t count = lw_array_count(&call->outputs[0]);
    call->is_focused = call->focus.end > 0 && call->focus.end <= count;
    return call->is_focused ? call->focus : (lw_range){0, count};
}

lw_status lw_call_prepare(lw_call *call, const lw_layer *layer, const lw_array *const *operands,
                          lw_engine *engine, lw_arena *scratch, lw_error *error) {
    *call = (lw_call){
        .layer = layer,
        .descriptor = layer->descriptor,
        .input_count = lw_layer_data_input_count(layer),
        .output_count = layer->output_count,
        .focus = engine->focus,
        .scratch = scratch,
        .engine = engine,
        .error = error,
    };
    LW_SCRATCH(call, call->inputs, call->input_count + LW_CALL_SLOTS);
    LW_SCRATCH(call, call->outputs, call->output_count + LW_CALL_SLOTS);
    for (size_t i = 0; i < call->input_count; i++) {
        call->inputs[i] = operands[i];
    }
    for (size_t i = 0; i < call->output_count + LW_CALL_SLOTS; i++) {
        call->outputs[i].shape.rank = LW_RANK_UNKNOWN;
    }
    return LW_OK;
}

static lw_status fill_runtime_fields(lw_call *call, const lw_array *const *operands) {
    const lw_kind_info *kind = lw_kind_describe(call->descriptor.kind);
    size_t next = call->input_count;
    for (size_t i = 0; i < kind->field_count; i++) {
        if (lw_field_is_runtime(&call->descriptor, &kind->fields[i])) {
            LW_TRY(lw_field_fill(&call->descriptor, &kind->fields[i], operands[next++],
                                 call->scratch, call->error));
        }
    }
    return LW_OK;
}

lw_status lw_call_run(lw_call *call) {
    for (size_t i = 0; i < call->output_count; i++) {
        const lw_shape *shape = &call->outputs[i].shape;
        bool is_left_out = shape->rank < 0 && call->layer->outputs[i] == NULL;
        if (!is_left_out && lw_shape_count(shape) != 0) {
            return lw_op_of(call->descriptor.kind)->run(call);
        }
    }
    return LW_OK;
}

static lw_status infer_and_run(lw_call *call) {
    const lw_op *op = lw_op_of(call->descriptor.kind);
    if (call->layer->subgraph_count == 0) {
        LW_TRY(op->infer(call));
    }
    for (size_t i = 0; i < call->output_count; i++) {
        const lw_shape *shape = &call->outputs[i].shape;
        bool settled = shape->rank >= 0;
        for (int axis = 0; axis < shape->rank; axis++) {
            settled = settled && shape->dims[axis] >= 0;
        }
        if (settled) {
            LW_TRY(lw_call_allocate(call, i));
        } else if (call->layer->subgraph_count == 0 && call->layer->outputs[i] != NULL &&
                   (op->traits & LW_OP_SIZES_ITSELF) == 0) {
            return LW_REJECT(call, "the size of output %zu is negative or too large", i);
        }
    }
    return lw_call_run(call);
}

lw_status lw_call_execute(lw_call *call, const lw_layer *layer, const lw_array *const *operands,
                          lw_engine *engine, lw_arena *scratch, lw_error *error) {
    const lw_op *op = lw_op_of(layer->descriptor.kind);
    if (op->run == NULL) {
        return LW_FAIL(error, LW_ERROR_UNSUPPORTED, "the reference backend has no kernel for %s",
                       layer->source_op[0] != '\0' ? layer->source_op : "this kind");
    }
    LW_TRY(lw_call_prepare(call, layer, operands, engine, scratch, error));
    LW_TRY(fill_runtime_fields(call, operands));
    lw_status status =
        lw_layer_takes_reals(layer) ? lw_call_on_reals(call, infer_and_run) : infer_and_run(call);
    for (size_t i = 0; status != LW_OK && i < call->output_count; i++) {
        lw_array_free(&call->outputs[i]);
    }
    return status;
}

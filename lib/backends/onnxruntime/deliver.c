/* Sending the traced session's results as the model's tensors, in the model's layout. */
#include "backends/onnxruntime/tracer.h"

#include <inttypes.h>

static void describe_layout(lw_text *text, const ort_tracer *tracer, const ort_delivery *delivery) {
    ort_order held = ort_order_between(delivery->order, (ort_order){0});
    if (delivery->held->form == ORT_BLOCKED) {
        lw_text_format(text, "nchw%" PRId64 "c", tracer->block);
    } else if (ort_order_equal(held, ORT_TO_NHWC)) {
        lw_text_append(text, "nhwc");
    } else if (ort_order_equal(held, ORT_TO_NCHW)) {
        lw_text_append(text, "nchw");
    } else {
        for (int i = 0; i < held.rank; i++) {
            lw_text_format(text, "%s%d", i == 0 ? "axes " : ",", held.axes[i]);
        }
    }
}

static lw_status send_value(ort_tracer *tracer, const ort_delivery *delivery,
                            const lw_array *array) {
    lw_ints iteration = {tracer->iteration, tracer->loop_depth};
    bool is_timed = delivery->seconds != NULL && tracer->sample < ORT_PROFILED_SAMPLES &&
                    delivery->seconds[tracer->sample] >= 0;
    lw_quantisation quantisation = {{&delivery->scale, 1}, {&delivery->zero_point, 1}, 0};
    lw_text layout = {0};
    describe_layout(&layout, tracer, delivery);
    json_t *details =
        json_pack("{so so so ss* so}", "executed_name", lw_json_string(delivery->held->name),
                  "iteration", lw_json_int_list(iteration), "seconds",
                  is_timed ? json_real(delivery->seconds[tracer->sample]) : json_null(),
                  "executed_layout", layout.data, "quantisation",
                  delivery->requantised ? lw_json_quantisation(&quantisation) : json_null());
    json_t *message = lw_message_for_array("value", delivery->tensor, array);
    bool whole = json_object_update(message, details) == 0 && !layout.failed;
    json_decref(details);
    lw_text_free(&layout);
    if (!whole) {
        json_decref(message);
        return LW_NO_MEMORY(tracer->error);
    }
    return lw_server_send(tracer->server, message, array);
}

static lw_status send_unshifted(ort_tracer *tracer, const ort_delivery *delivery,
                                const lw_array *shifted) {
    lw_array codes = {LW_INT8, shifted->shape, NULL};
    LW_TRY(lw_array_allocate(&codes, tracer->error));
    for (size_t i = 0, count = lw_array_count(&codes); i < count; i++) {
        ((int8_t *)codes.data)[i] = (int8_t)(((const uint8_t *)shifted->data)[i] + INT8_MIN);
    }
    lw_status status = send_value(tracer, delivery, &codes);
    lw_array_free(&codes);
    return status;
}

/* `unblocked` and `transposed` are for the caller to free. */
static lw_status restore_and_send(ort_tracer *tracer, const ort_delivery *delivery,
                                  lw_array *unblocked, lw_array *transposed) {
    const ort_tensor *held = delivery->held;
    lw_array array = held->value->array;
    if (array.dtype == LW_DTYPE_UNKNOWN) {
        return LW_SKIP;
    }
    if (held->form == ORT_BLOCKED) {
        LW_TRY(ort_unblock(&array, tracer->block, held->channels, unblocked, tracer->error));
        array = *unblocked;
    }
    if (delivery->order.rank > 0) {
        LW_TRY(ort_transpose(&array, delivery->order, transposed, tracer->error));
        array = *transposed;
    }
    return delivery->is_shifted && array.dtype == LW_UINT8
               ? send_unshifted(tracer, delivery, &array)
               : send_value(tracer, delivery, &array);
}

lw_status ort_deliver(ort_tracer *tracer, const ort_delivery *delivery) {
    lw_array unblocked = {0};
    lw_array transposed = {0};
    lw_status status = restore_and_send(tracer, delivery, &unblocked, &transposed);
    lw_array_free(&unblocked);
    lw_array_free(&transposed);
    return status == LW_SKIP ? LW_OK : status;
}

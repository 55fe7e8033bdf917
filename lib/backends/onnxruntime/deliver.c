/* Sending the traced session's results as the model's tensors, in the model's layout. */
#include "backends/onnxruntime/tracer.h"

#include <inttypes.h>

static void describe_layout(lw_text *text, const ort_tracer *tracer, const ort_delivery *delivery) {
    ort_order held = ort_order_between(delivery->order, (ort_order){0});
    if (delivery->blocked) {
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
    const char *const *exposed = tracer->plan.exposed.items;
    lw_quantisation quantisation = {{&delivery->scale, 1}, {&delivery->zero_point, 1}, 0};
    lw_text layout = {0};
    describe_layout(&layout, tracer, delivery);
    json_t *details =
        json_pack("{so ss* so}", "executed_name", lw_json_string(exposed[delivery->result]),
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

/* `unblocked` and `transposed` are for the caller to free. */
static lw_status restore_and_send(ort_tracer *tracer, const ort_delivery *delivery,
                                  lw_array *unblocked, lw_array *transposed) {
    lw_array array;
    LW_TRY(ort_view(&tracer->runtime, tracer->results[delivery->result], &array));
    if (array.dtype == LW_DTYPE_UNKNOWN) {
        return LW_SKIP;
    }
    if (delivery->blocked) {
        LW_TRY(ort_unblock(&array, tracer->block, delivery->channels, unblocked, tracer->error));
        array = *unblocked;
    }
    if (delivery->order.rank > 0) {
        LW_TRY(ort_transpose(&array, delivery->order, transposed, tracer->error));
        array = *transposed;
    }
    return send_value(tracer, delivery, &array);
}

lw_status ort_send_values(ort_tracer *tracer) {
    const ort_delivery *deliveries = tracer->plan.deliveries.items;
    for (size_t i = 0; i < tracer->plan.deliveries.count; i++) {
        lw_array unblocked = {0};
        lw_array transposed = {0};
        lw_status status = restore_and_send(tracer, &deliveries[i], &unblocked, &transposed);
        lw_array_free(&unblocked);
        lw_array_free(&transposed);
        LW_TRY(status == LW_SKIP ? LW_OK : status);
        if (deliveries[i].is_last_use) {
            ort_release(&tracer->runtime, &tracer->results[deliveries[i].result], 1);
        }
    }
    return LW_OK;
}

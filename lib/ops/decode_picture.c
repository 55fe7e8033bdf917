/* A picture's file as a model's input. */
#include "base/picture.h"
#include "ops/support/rule.h"

#include <math.h>

static int64_t channels_of(const lw_call *call) {
    return call->descriptor.as.decode_picture.pixels == LW_PIXELS_GREY ? 1 : 3;
}

static lw_status infer_decode_picture(lw_call *call) {
    call->outputs[0] =
        (lw_array){LW_UINT8, LW_SHAPE(LW_DIM_UNKNOWN, LW_DIM_UNKNOWN, channels_of(call)), NULL};
    return lw_require_like(call, "input", call->inputs[0], &call->outputs[0]);
}

static lw_status store_pixels(lw_call *call, const lw_picture *picture) {
    lw_array *result = &call->outputs[0];
    result->shape = picture->pixels.shape;
    LW_TRY(lw_call_allocate(call, 0));
    bool is_reversed = call->descriptor.as.decode_picture.pixels == LW_PIXELS_BGR;
    for (size_t i = 0, count = lw_array_count(result); i < count; i++) {
        double pixel = lw_array_get(&picture->pixels, is_reversed ? i + 2 - 2 * (i % 3) : i);
        lw_array_set(result, i, rint(pixel * UINT8_MAX / picture->white));
    }
    return LW_OK;
}

static lw_status run_decode_picture(lw_call *call) {
    lw_bytes file = {call->inputs[0]->data, lw_array_bytes(call->inputs[0])};
    if (!lw_is_picture(file)) {
        call->outputs[0].shape = LW_SHAPE(0, 0, channels_of(call));
        return lw_call_allocate(call, 0);
    }
    lw_picture picture;
    lw_picture_request request = {.height = -1, .width = -1, .channels = channels_of(call)};
    LW_TRY(lw_picture_decode(file, request, &picture, call->error));
    lw_status status = store_pixels(call, &picture);
    lw_array_free(&picture.pixels);
    return status;
}

const lw_op lw_op_decode_picture = {infer_decode_picture, run_decode_picture, LW_OP_SIZES_ITSELF};

/* Counting a value's holders. */
#include "backends/onnxruntime/value.h"

#include <stdlib.h>

void ort_value_hold(const ort_runtime *runtime, ort_value **place, ort_value *value) {
    ort_value *old = *place;
    *place = value;
    if (value != NULL) {
        value->holders++;
    }
    if (old != NULL && --old->holders == 0) {
        ort_release(runtime, &old->handle, 1);
        free(old);
    }
}

lw_status ort_value_adopt(const ort_runtime *runtime, ort_value **place, void **handle) {
    ort_value *value = calloc(1, sizeof *value);
    if (value == NULL) {
        ort_release(runtime, handle, 1);
        return LW_NO_MEMORY(runtime->error);
    }
    value->handle = *handle;
    *handle = NULL;
    ort_value_hold(runtime, place, value);
    return ort_view(runtime, value->handle, &value->array);
}

lw_status ort_value_make(const ort_runtime *runtime, ort_value **place, const lw_array *like) {
    void *handle = NULL;
    LW_TRY(ort_make_tensor(runtime, like, &handle));
    return ort_value_adopt(runtime, place, &handle);
}

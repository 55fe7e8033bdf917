/* A value of the runtime's that several graphs can hold at once. */
#ifndef LW_BACKENDS_ONNXRUNTIME_VALUE_H
#define LW_BACKENDS_ONNXRUNTIME_VALUE_H

#include "backends/onnxruntime/runtime.h"

typedef struct ort_value {
    void *handle;
    size_t holders;
    lw_array array; /* As ort_view() gives it. */
} ort_value;

/* Each puts a value in `place`, and lets go of the one that was there. */

/* `value` may be NULL. */
void ort_value_hold(const ort_runtime *runtime, ort_value **place, ort_value *value);
/* Takes over the handle, also on failure, and sets it to NULL. */
LW_MUST_USE lw_status ort_value_adopt(const ort_runtime *runtime, ort_value **place, void **handle);
/* With the type and shape of `like`, and its elements too if it has data, which is borrowed. */
LW_MUST_USE lw_status ort_value_make(const ort_runtime *runtime, ort_value **place,
                                     const lw_array *like);

#endif

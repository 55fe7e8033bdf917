/* OpenVINO as the runner uses it: models in, arrays out. */
#ifndef LW_BACKENDS_OPENVINO_RUNTIME_H
#define LW_BACKENDS_OPENVINO_RUNTIME_H

#include "backends/openvino/api.h"

typedef struct vino_runtime {
    vino_api api;
    void *core;
    int types[LW_DTYPE_COUNT]; /* The library's number for each, or -1. */
    const char *device;
    const char *precision; /* As OpenVINO spells it; NULL leaves it the choice. */
    const char *threads;   /* Likewise. */
    bool carries_state;    /* A session's runs go on from one another. */
    lw_error *error;
} vino_runtime;

/* Calls a function that returns a status, and takes over its message. */
#define VINO_CALL(runtime, function, ...) vino_check(runtime, (runtime)->api.function(__VA_ARGS__))
LW_MUST_USE lw_status vino_check(const vino_runtime *runtime, int status);

LW_MUST_USE lw_status vino_start(vino_runtime *runtime, const char *library);
void vino_stop(vino_runtime *runtime);

/* Unknown for a type whose elements cannot be sent. */
lw_dtype vino_dtype(const vino_runtime *runtime, int type);
/* The caller frees the tensor, also after a failure. */
LW_MUST_USE lw_status vino_make_tensor(const vino_runtime *runtime, const lw_array *array,
                                       lw_dtype dtype, void **tensor);
/* The type is unknown if the elements cannot be sent. */
LW_MUST_USE lw_status vino_view(const vino_runtime *runtime, const void *tensor, lw_array *array);

/* Start from {0}. */
typedef struct vino_session {
    void *model;
    void *compiled;
    void *request;
} vino_session;

typedef struct vino_input {
    const char *name;
    const lw_array *array;
} vino_input;

/* Compiles `session->model`. */
LW_MUST_USE lw_status vino_compile(const vino_runtime *runtime, vino_session *session);
/* Runs from the model's initial state, unless that is carried. Inputs are in the model's order. */
LW_MUST_USE lw_status vino_infer(const vino_runtime *runtime, vino_session *session,
                                 const vino_input *inputs, size_t count);
/* Output `index` of `count`, which lasts until the next run. */
LW_MUST_USE lw_status vino_result(const vino_runtime *runtime, const vino_session *session,
                                  size_t index, size_t count, const char *name, lw_array *array);
void vino_close(const vino_runtime *runtime, vino_session *session);

#endif

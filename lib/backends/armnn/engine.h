/* Arm NN's C++ interface, as seen from C. engine.cpp has it; absent.c stands in where Arm NN is not
 * installed, and only says so. */
#ifndef LW_BACKENDS_ARMNN_ENGINE_H
#define LW_BACKENDS_ARMNN_ENGINE_H

#include <layerwalk/array.h>

LW_BEGIN_DECLS

#include "base/mapping.h"

typedef struct armnn_request {
    lw_bytes model;
    bool is_tflite;
    const char *device;
    const int32_t *inputs; /* Binding ids. */
    size_t input_count;
    const int32_t *outputs;
    size_t output_count;
} armnn_request;

/* A model that is optimised and loaded. */
typedef struct armnn_session armnn_session;

/* Both texts are static. `devices` is a list for people to read. */
LW_MUST_USE lw_status armnn_probe(const char **version, const char **devices, lw_error *error);
/* The request need not outlive the call. The caller closes the session, also after a failure. */
LW_MUST_USE lw_status armnn_open(const armnn_request *request, armnn_session **session,
                                 lw_error *error);
/* `outputs` is the session's own, with an array for each one that was asked for. */
LW_MUST_USE lw_status armnn_run(armnn_session *session, const lw_array *inputs,
                                const lw_array **outputs, lw_error *error);
void armnn_close(armnn_session *session);

LW_END_DECLS

#endif

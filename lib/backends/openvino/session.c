/* Compiling and running one model. */
#include "backends/openvino/runtime.h"

#include <string.h>

lw_status vino_compile(const vino_runtime *runtime, vino_session *session) {
    const char *settings[6] = {0};
    size_t count = 0;
    if (runtime->precision != NULL) {
        settings[count++] = "INFERENCE_PRECISION_HINT";
        settings[count++] = runtime->precision;
    }
    /* Otherwise the CPU keeps a decoder's own cache in 8 bits, whatever it computes in. */
    if (runtime->precision != NULL && strcmp(runtime->device, "CPU") == 0) {
        settings[count++] = "KV_CACHE_PRECISION";
        settings[count++] = runtime->precision;
    }
    if (runtime->threads != NULL) {
        settings[count++] = "INFERENCE_NUM_THREADS";
        settings[count++] = runtime->threads;
    }
    return VINO_CALL(runtime, core_compile_model, runtime->core, session->model, runtime->device,
                     count, &session->compiled, settings[0], settings[1], settings[2], settings[3],
                     settings[4], settings[5]);
}

static void *find_port(const vino_runtime *runtime, const vino_session *session, const char *name,
                       size_t index) {
    void *port = NULL;
    int status = index != SIZE_MAX
                     ? runtime->api.model_const_input_by_index(session->model, index, &port)
                     : runtime->api.model_const_input_by_name(session->model, name, &port);
    return status == 0 ? port : NULL;
}

/* The array gets the type of the port: IR version 10 takes float32 where its file says float16. */
static lw_status set_input(const vino_runtime *runtime, const vino_session *session,
                           const vino_input *input, const void *port, size_t index) {
    int type = 0;
    void *tensor = NULL;
    LW_TRY(VINO_CALL(runtime, port_get_element_type, port, &type));
    lw_status status = vino_make_tensor(runtime, input->array, vino_dtype(runtime, type), &tensor);
    if (status == LW_OK) {
        status = index != SIZE_MAX ? VINO_CALL(runtime, infer_request_set_input_tensor_by_index,
                                               session->request, index, tensor)
                                   : VINO_CALL(runtime, infer_request_set_tensor, session->request,
                                               input->name, tensor);
    }
    if (tensor != NULL) {
        runtime->api.tensor_free(tensor);
    }
    if (status != LW_OK) {
        lw_error_prefix(runtime->error, "input \"%s\"", input->name);
    }
    return status;
}

/* OpenVINO may drop an input that nothing uses. The rest are then found by name. */
static lw_status set_inputs(const vino_runtime *runtime, const vino_session *session,
                            const vino_input *inputs, size_t count) {
    size_t expected = 0;
    size_t given = 0;
    LW_TRY(VINO_CALL(runtime, model_inputs_size, session->model, &expected));
    for (size_t i = 0; i < count; i++) {
        size_t index = expected == count ? i : SIZE_MAX;
        void *port = find_port(runtime, session, inputs[i].name, index);
        if (port != NULL) {
            lw_status status = set_input(runtime, session, &inputs[i], port, index);
            runtime->api.output_const_port_free(port);
            LW_TRY(status);
            given++;
        }
    }
    if (given != expected) {
        return LW_FAIL(runtime->error, LW_ERROR_BACKEND,
                       "OpenVINO wants %zu inputs, and knows %zu of the model's", expected, given);
    }
    return LW_OK;
}

static void drop_request(const vino_runtime *runtime, vino_session *session) {
    if (session->request != NULL) {
        runtime->api.infer_request_free(session->request);
        session->request = NULL;
    }
}

lw_status vino_infer(const vino_runtime *runtime, vino_session *session, const vino_input *inputs,
                     size_t count) {
    if (session->request == NULL || !runtime->carries_state) {
        drop_request(runtime, session);
        LW_TRY(VINO_CALL(runtime, compiled_model_create_infer_request, session->compiled,
                         &session->request));
    }
    LW_TRY(set_inputs(runtime, session, inputs, count));
    return VINO_CALL(runtime, infer_request_infer, session->request);
}

/* The request keeps the tensor's memory. */
lw_status vino_result(const vino_runtime *runtime, const vino_session *session, size_t index,
                      size_t count, const char *name, lw_array *array) {
    size_t actual = 0;
    void *tensor = NULL;
    LW_TRY(VINO_CALL(runtime, model_outputs_size, session->model, &actual));
    LW_TRY(actual == count
               ? VINO_CALL(runtime, infer_request_get_output_tensor_by_index, session->request,
                           index, &tensor)
               : VINO_CALL(runtime, infer_request_get_tensor, session->request, name, &tensor));
    lw_status status = vino_view(runtime, tensor, array);
    runtime->api.tensor_free(tensor);
    return status;
}

void vino_close(const vino_runtime *runtime, vino_session *session) {
    drop_request(runtime, session);
    if (session->compiled != NULL) {
        runtime->api.compiled_model_free(session->compiled);
    }
    if (session->model != NULL) {
        runtime->api.model_free(session->model);
    }
    *session = (vino_session){0};
}

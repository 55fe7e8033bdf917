/* Starting OpenVINO, and passing arrays to and from it. */
#include "backends/openvino/runtime.h"

#include "formats/openvino/document.h"

#include <layerwalk/text.h>

#include <string.h>

static const lw_dtype exchanged[] = {
    LW_BOOL,  LW_INT8,   LW_UINT8,   LW_INT16,    LW_UINT16,  LW_INT32,   LW_UINT32,
    LW_INT64, LW_UINT64, LW_FLOAT16, LW_BFLOAT16, LW_FLOAT32, LW_FLOAT64,
};

/* A message starts with a line for each place in OpenVINO's source that it passed through. */
lw_status vino_check(const vino_runtime *runtime, int status) {
    static const char place[] = "Exception from ";
    if (status == 0) {
        return LW_OK;
    }
    const char *message = runtime->api.get_last_err_msg();
    const char *cause = message != NULL ? message : "OpenVINO gives no reason";
    while (strncmp(cause, place, sizeof place - 1) == 0 && strchr(cause, '\n') != NULL) {
        cause = strchr(cause, '\n') + 1;
    }
    size_t length = strnlen(cause, sizeof runtime->error->message / 2);
    while (length > 0 && cause[length - 1] == '\n') {
        length--;
    }
    lw_error_set(runtime->error, LW_ERROR_BACKEND, "%.*s", (int)length, cause);
    runtime->api.free(message);
    return LW_ERROR_BACKEND;
}

static void write_model_of_types(lw_text *xml) {
    lw_text_append(xml, "<net name='types' version='11'><layers>");
    for (size_t i = 0; i < LW_COUNT(exchanged); i++) {
        lw_text_format(
            xml,
            "<layer id='%zu' name='x%zu' type='Parameter' version='opset1'><data shape='' "
            "element_type='%s'/><output><port id='0' precision='%s'/></output></layer>",
            2 * i, i, lw_ir_dtype_name(exchanged[i]), lw_ir_precision_name(exchanged[i]));
        lw_text_format(xml,
                       "<layer id='%zu' name='y%zu' type='Result' version='opset1'><input><port "
                       "id='0'/></input></layer>",
                       2 * i + 1, i);
    }
    lw_text_append(xml, "</layers><edges>");
    for (size_t i = 0; i < LW_COUNT(exchanged); i++) {
        lw_text_format(xml, "<edge from-layer='%zu' from-port='0' to-layer='%zu' to-port='0'/>",
                       2 * i, 2 * i + 1);
    }
    lw_text_append(xml, "</edges></net>");
}

static lw_status read_types(vino_runtime *runtime, const void *model) {
    for (size_t i = 0; i < LW_COUNT(exchanged); i++) {
        void *port = NULL;
        LW_TRY(VINO_CALL(runtime, model_const_input_by_index, model, i, &port));
        lw_status status =
            VINO_CALL(runtime, port_get_element_type, port, &runtime->types[exchanged[i]]);
        runtime->api.output_const_port_free(port);
        LW_TRY(status);
    }
    return LW_OK;
}

/* Versions number the types differently, so the library is shown a model with an input of each. */
static lw_status learn_types(vino_runtime *runtime) {
    for (size_t i = 0; i < LW_DTYPE_COUNT; i++) {
        runtime->types[i] = -1;
    }
    lw_text xml = {0};
    void *model = NULL;
    write_model_of_types(&xml);
    lw_status status = lw_text_status(&xml, runtime->error);
    if (status == LW_OK) {
        status = VINO_CALL(runtime, core_read_model_from_memory_buffer, runtime->core, xml.data,
                           xml.length, NULL, &model);
    }
    if (status == LW_OK) {
        status = read_types(runtime, model);
        runtime->api.model_free(model);
    }
    lw_text_free(&xml);
    return status;
}

lw_status vino_start(vino_runtime *runtime, const char *library) {
    LW_TRY(vino_api_load(library, &runtime->api, runtime->error));
    LW_TRY(VINO_CALL(runtime, core_create, &runtime->core));
    return learn_types(runtime);
}

void vino_stop(vino_runtime *runtime) {
    if (runtime->core != NULL) {
        runtime->api.core_free(runtime->core);
        runtime->core = NULL;
    }
}

lw_dtype vino_dtype(const vino_runtime *runtime, int type) {
    for (size_t i = 0; i < LW_COUNT(exchanged); i++) {
        if (runtime->types[exchanged[i]] == type) {
            return exchanged[i];
        }
    }
    return LW_DTYPE_UNKNOWN;
}

lw_status vino_make_tensor(const vino_runtime *runtime, const lw_array *array, lw_dtype dtype,
                           void **tensor) {
    if (runtime->types[dtype] < 0) {
        return LW_FAIL(runtime->error, LW_ERROR_BACKEND, "OpenVINO cannot be given %s",
                       lw_dtype_name(array->dtype));
    }
    lw_array copy = {dtype, array->shape, NULL};
    LW_TRY(VINO_CALL(runtime, tensor_create, runtime->types[dtype],
                     (vino_shape){copy.shape.rank, copy.shape.dims}, tensor));
    if (lw_array_count(array) > 0) {
        LW_TRY(VINO_CALL(runtime, tensor_data, *tensor, &copy.data));
        lw_array_copy(&copy, 0, array, 0, lw_array_count(array));
    }
    return LW_OK;
}

/* Asking a scalar for its shape fails. */
static lw_status read_shape(const vino_runtime *runtime, const void *tensor, lw_shape *shape) {
    size_t count = 0;
    vino_shape given = {0};
    LW_TRY(VINO_CALL(runtime, tensor_get_size, tensor, &count));
    if (runtime->api.tensor_get_shape(tensor, &given) != 0 || given.dims == NULL) {
        shape->rank = count == 1 ? 0 : LW_RANK_UNKNOWN;
        return LW_OK;
    }
    shape->rank = given.rank <= LW_MAX_RANK ? (int)given.rank : LW_RANK_UNKNOWN;
    for (int axis = 0; axis < shape->rank; axis++) {
        shape->dims[axis] = given.dims[axis];
    }
    return VINO_CALL(runtime, shape_free, &given);
}

lw_status vino_view(const vino_runtime *runtime, const void *tensor, lw_array *array) {
    int type = 0;
    *array = (lw_array){0};
    LW_TRY(VINO_CALL(runtime, tensor_get_element_type, tensor, &type));
    LW_TRY(read_shape(runtime, tensor, &array->shape));
    array->dtype = array->shape.rank >= 0 ? vino_dtype(runtime, type) : LW_DTYPE_UNKNOWN;
    return lw_array_bytes(array) > 0 ? VINO_CALL(runtime, tensor_data, tensor, &array->data)
                                     : LW_OK;
}

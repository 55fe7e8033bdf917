/* Opening and running sessions. */
#include "backends/onnxruntime/runtime.h"

#include "base/tensor_proto.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    LOG_INFORMATION = 1,
    LOG_FATAL = 4,
};

lw_status ort_check(const ort_runtime *runtime, void *status) {
    if (status == NULL) {
        return LW_OK;
    }
    const char *message = runtime->api.status_message(status);
    size_t length = strlen(message);
    while (length > 0 && message[length - 1] == '\n') {
        length--;
    }
    lw_error_set(runtime->error, LW_ERROR_BACKEND, "%.*s", (int)length, message);
    runtime->api.free_status(status);
    return LW_ERROR_BACKEND;
}

/* Errors come back as statuses, so only a fatal one is printed. */
static void log_line(void *self, int level, const char *category, const char *log_name,
                     const char *place, const char *line) {
    (void)category;
    (void)log_name;
    (void)place;
    const ort_listener *listener = self;
    if (listener->hear != NULL) {
        listener->hear(listener->self, line);
    } else if (level >= LOG_FATAL) {
        fprintf(stderr, "%s\n", line);
    }
}

static lw_status make_environment(ort_runtime *runtime, int threads, void *pool) {
    LW_TRY(ORT_CALL(runtime, set_pool_threads, pool, threads));
    LW_TRY(ORT_CALL(runtime, set_pool_graph_threads, pool, 1));
    LW_TRY(ORT_CALL(runtime, set_pool_spinning, pool, 0));
    return ORT_CALL(runtime, make_environment, log_line, &runtime->listener, LOG_FATAL, "layerwalk",
                    pool, &runtime->environment);
}

lw_status ort_start(ort_runtime *runtime, const char *library, int threads, lw_error *error) {
    const int plain_allocator = 0;
    const int default_kind = 0;
    *runtime = (ort_runtime){.error = error};
    LW_TRY(ort_api_load(library, &runtime->api, error));
    void *pool = NULL;
    LW_TRY(ORT_CALL(runtime, make_pool_settings, &pool));
    lw_status status = make_environment(runtime, threads, pool);
    runtime->api.free_pool_settings(pool);
    LW_TRY(status);
    LW_TRY(ORT_CALL(runtime, disable_telemetry, runtime->environment));
    LW_TRY(ORT_CALL(runtime, default_allocator, &runtime->allocator));
    return ORT_CALL(runtime, make_host_memory, plain_allocator, default_kind, &runtime->memory);
}

void ort_stop(ort_runtime *runtime) {
    if (runtime->memory != NULL) {
        runtime->api.free_memory(runtime->memory);
    }
    if (runtime->environment != NULL) {
        runtime->api.free_environment(runtime->environment);
    }
}

/* The session that saves is never run, so it need not pack its weights. */
static lw_status save_to(ort_runtime *runtime, void *handle, const ort_settings *settings) {
    LW_TRY(ORT_CALL(runtime, save_optimised_to, handle, settings->save_to));
    LW_TRY(ORT_CALL(runtime, set_entry, handle, "session.disable_prepacking", "1"));
    if (settings->save_in_one_file) {
        return LW_OK;
    }
    LW_TRY(ORT_CALL(runtime, set_entry, handle,
                    "session.optimized_model_external_initializers_file_name", "weights"));
    return ORT_CALL(runtime, set_entry, handle,
                    "session.optimized_model_external_initializers_min_size_in_bytes", "4096");
}

static lw_status open_with(ort_runtime *runtime, const ort_settings *settings, void *handle,
                           void **session) {
    LW_TRY(ORT_CALL(runtime, set_level, handle, (int)settings->level));
    if (settings->traced) {
        LW_TRY(ORT_CALL(runtime, disable_arena, handle));
        LW_TRY(ORT_CALL(runtime, share_threads, handle));
    } else {
        LW_TRY(ORT_CALL(runtime, set_threads, handle, settings->threads));
    }
    if (settings->never_spins) {
        LW_TRY(ORT_CALL(runtime, set_entry, handle, "session.intra_op.allow_spinning", "0"));
    }
    if (settings->disabled != NULL && settings->disabled[0] != '\0') {
        LW_TRY(ORT_CALL(runtime, set_entry, handle, ORT_PASS_ENTRY, settings->disabled));
    }
    if (settings->avoids_saturation) {
        LW_TRY(ORT_CALL(runtime, set_entry, handle, ORT_SATURATION_ENTRY, "1"));
    }
    if (settings->listener.hear != NULL) {
        LW_TRY(ORT_CALL(runtime, set_log_level, handle, LOG_INFORMATION));
    }
    if (settings->provider != NULL) {
        LW_TRY(ort_add_provider(runtime, handle, settings->provider));
    }
    if (settings->profile_to != NULL) {
        LW_TRY(ORT_CALL(runtime, profile_to, handle, settings->profile_to));
    }
    if (settings->save_to != NULL) {
        LW_TRY(save_to(runtime, handle, settings));
    }
    if (settings->folder != NULL) {
        LW_TRY(ORT_CALL(runtime, set_entry, handle,
                        "session.model_external_initializers_file_folder_path", settings->folder));
    }
    if (settings->path != NULL) {
        LW_TRY(ORT_CALL(runtime, set_entry, handle, "session.load_model_format",
                        settings->is_ort_format ? "ORT" : "ONNX"));
        return ORT_CALL(runtime, open_file, runtime->environment, settings->path, handle, session);
    }
    return ORT_CALL(runtime, open_bytes, runtime->environment, settings->bytes.data,
                    settings->bytes.size, handle, session);
}

lw_status ort_open(ort_runtime *runtime, const ort_settings *settings, void **session) {
    void *handle = NULL;
    LW_TRY(ORT_CALL(runtime, make_settings, &handle));
    runtime->listener = settings->listener;
    lw_status status = open_with(runtime, settings, handle, session);
    runtime->listener = (ort_listener){0};
    runtime->api.free_settings(handle);
    return status;
}

void ort_close(const ort_runtime *runtime, void **session) {
    if (*session != NULL) {
        runtime->api.free_session(*session);
        *session = NULL;
    }
}

/* The C API has ONNX's numbers for types, but for these. They follow on from 24 in this order. */
static const lw_dtype late_types[] = {LW_UINT2, LW_INT2, LW_FLOAT8_E8M0};
enum {
    FIRST_LATE_TYPE = 24,
};

static lw_dtype numbered_type(int number) {
    size_t late = (size_t)number - FIRST_LATE_TYPE;
    return late < LW_COUNT(late_types) ? late_types[late] : lw_dtype_from_onnx(number);
}

/* Older versions give their own numbers for the late types, but take ONNX's. A tensor that is made
 * with the former shows which. */
static int find_type_number(const ort_runtime *runtime, lw_dtype dtype) {
    size_t late = 0;
    while (late < LW_COUNT(late_types) && late_types[late] != dtype) {
        late++;
    }
    int own = FIRST_LATE_TYPE + (int)late;
    void *probe = NULL;
    lw_array made;
    bool takes_own = late < LW_COUNT(late_types) &&
                     ORT_CALL(runtime, make_tensor, runtime->allocator, (int64_t[]){1}, 1, own,
                              &probe) == LW_OK &&
                     ort_view(runtime, probe, &made) == LW_OK && made.dtype == dtype;
    ort_release(runtime, &probe, 1);
    return takes_own ? own : lw_dtype_to_onnx(dtype);
}

lw_status ort_make_tensor(const ort_runtime *runtime, const lw_array *array, void **value) {
    const lw_shape *shape = &array->shape;
    int type = find_type_number(runtime, array->dtype);
    if (array->data == NULL || array->dtype == LW_STRING) {
        LW_TRY(ORT_CALL(runtime, make_tensor, runtime->allocator, shape->dims, (size_t)shape->rank,
                        type, value));
        return array->data == NULL
                   ? LW_OK
                   : ORT_CALL(runtime, fill_strings, *value, (const char *const *)array->data,
                              lw_array_count(array));
    }
    return ORT_CALL(runtime, wrap_tensor, runtime->memory, array->data, lw_array_bytes(array),
                    shape->dims, (size_t)shape->rank, type, value);
}

lw_status ort_run(ort_runtime *runtime, void *session, lw_strings input_names,
                  const lw_array *inputs, lw_strings output_names, void **results) {
    void **values = calloc(input_names.count + 1, sizeof *values);
    if (values == NULL) {
        return LW_NO_MEMORY(runtime->error);
    }
    lw_status status = LW_OK;
    for (size_t i = 0; status == LW_OK && i < input_names.count; i++) {
        status = ort_make_tensor(runtime, &inputs[i], &values[i]);
    }
    if (status == LW_OK) {
        status = ORT_CALL(runtime, run, session, NULL, input_names.values, values,
                          input_names.count, output_names.values, output_names.count, results);
    }
    ort_release(runtime, values, input_names.count);
    free(values);
    return status;
}

void ort_release(const ort_runtime *runtime, void **values, size_t count) {
    for (size_t i = 0; values != NULL && i < count; i++) {
        if (values[i] != NULL) {
            runtime->api.free_value(values[i]);
            values[i] = NULL;
        }
    }
}

static lw_status read_description(const ort_runtime *runtime, const void *description,
                                  lw_array *array) {
    int type = 0;
    size_t rank = 0;
    LW_TRY(ORT_CALL(runtime, element_type, description, &type));
    LW_TRY(ORT_CALL(runtime, rank, description, &rank));
    if (rank > LW_MAX_RANK || !lw_dtype_is_numeric(numbered_type(type))) {
        return LW_OK;
    }
    array->dtype = numbered_type(type);
    array->shape.rank = (int)rank;
    return ORT_CALL(runtime, dims, description, array->shape.dims, rank);
}

lw_status ort_view(const ort_runtime *runtime, void *value, lw_array *array) {
    *array = (lw_array){0};
    int has_value = 0;
    int is_tensor = 0;
    if (value != NULL) {
        LW_TRY(ORT_CALL(runtime, has_value, value, &has_value));
        LW_TRY(ORT_CALL(runtime, is_tensor, value, &is_tensor));
    }
    if (!has_value || !is_tensor) {
        return LW_OK;
    }
    void *description = NULL;
    LW_TRY(ORT_CALL(runtime, describe_tensor, value, &description));
    lw_status status = read_description(runtime, description, array);
    runtime->api.free_description(description);
    LW_TRY(status);
    return array->dtype == LW_DTYPE_UNKNOWN ? LW_OK
                                            : ORT_CALL(runtime, tensor_data, value, &array->data);
}

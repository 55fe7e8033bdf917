/* The few functions of OpenVINO's C interface that the runner calls, so that it builds without the
 * maker's headers. Handles are `void *`, and a status is 0 for success. */
#ifndef LW_BACKENDS_OPENVINO_API_H
#define LW_BACKENDS_OPENVINO_API_H

#include <layerwalk/array.h>

typedef struct vino_shape {
    int64_t rank;
    int64_t *dims;
} vino_shape;

typedef struct vino_version {
    const char *build;
    const char *description;
} vino_version;

/* Each is exported with "ov_" before its name. */
#define VINO_FUNCTIONS(ENTRY)                                                                      \
    ENTRY(const char *, get_last_err_msg, (void))                                                  \
    ENTRY(void, free, (const char *text))                                                          \
    ENTRY(int, get_openvino_version, (vino_version * version))                                     \
    ENTRY(void, version_free, (vino_version * version))                                            \
    ENTRY(int, core_create, (void **core))                                                         \
    ENTRY(void, core_free, (void *core))                                                           \
    ENTRY(int, core_read_model,                                                                    \
          (const void *core, const char *path, const char *weights, void **model))                 \
    ENTRY(int, core_read_model_from_memory_buffer,                                                 \
          (const void *core, const char *bytes, size_t count, const void *weights, void **model))  \
    ENTRY(int, core_compile_model,                                                                 \
          (const void *core, const void *model, const char *device, size_t argument_count,         \
           void **compiled, ...))                                                                  \
    ENTRY(void, model_free, (void *model))                                                         \
    ENTRY(int, model_const_input_by_index, (const void *model, size_t index, void **port))         \
    ENTRY(int, model_const_input_by_name, (const void *model, const char *name, void **port))      \
    ENTRY(int, model_inputs_size, (const void *model, size_t *count))                              \
    ENTRY(int, model_outputs_size, (const void *model, size_t *count))                             \
    ENTRY(int, port_get_element_type, (const void *port, int *type))                               \
    ENTRY(void, output_const_port_free, (void *port))                                              \
    ENTRY(int, compiled_model_get_property, (const void *compiled, const char *key, char **value)) \
    ENTRY(int, compiled_model_create_infer_request, (const void *compiled, void **request))        \
    ENTRY(void, compiled_model_free, (void *compiled))                                             \
    ENTRY(int, infer_request_set_tensor, (void *request, const char *name, const void *tensor))    \
    ENTRY(int, infer_request_set_input_tensor_by_index,                                            \
          (void *request, size_t index, const void *tensor))                                       \
    ENTRY(int, infer_request_get_tensor, (const void *request, const char *name, void **tensor))   \
    ENTRY(int, infer_request_get_output_tensor_by_index,                                           \
          (const void *request, size_t index, void **tensor))                                      \
    ENTRY(int, infer_request_infer, (void *request))                                               \
    ENTRY(void, infer_request_free, (void *request))                                               \
    ENTRY(int, tensor_create, (int type, vino_shape shape, void **tensor))                         \
    ENTRY(int, tensor_get_shape, (const void *tensor, vino_shape *shape))                          \
    ENTRY(int, tensor_get_size, (const void *tensor, size_t *count))                               \
    ENTRY(int, tensor_get_element_type, (const void *tensor, int *type))                           \
    ENTRY(int, tensor_data, (const void *tensor, void **data))                                     \
    ENTRY(void, tensor_free, (void *tensor))                                                       \
    ENTRY(int, shape_free, (vino_shape * shape))

typedef struct vino_api {
/* NOLINTNEXTLINE(bugprone-macro-parentheses): the arguments are parts of a declaration. */
#define VINO_MEMBER(result, name, parameters) result(*name) parameters;
    VINO_FUNCTIONS(VINO_MEMBER)
#undef VINO_MEMBER
    char version[64];
    const char *path;
} vino_api;

/* `wanted` is the `lib` option, or NULL to search. */
LW_MUST_USE lw_status vino_api_load(const char *wanted, vino_api *api, lw_error *error);

#endif

/* The few functions of ONNX Runtime's C interface that the runner calls, and finding the library.
 * Every object is an untyped handle. A function that can fail returns a status, NULL for success.
 */
#ifndef LW_BACKENDS_ONNXRUNTIME_API_H
#define LW_BACKENDS_ONNXRUNTIME_API_H

#include <layerwalk/error.h>

#include <stddef.h>
#include <stdint.h>

enum {
    ORT_INTERFACE_VERSION = 17, /* That of ONNX Runtime 1.17. Later tables only add entries. */
};

typedef void (*ort_logger)(void *self, int level, const char *category, const char *log_name,
                           const char *place, const char *line);

/* The place in the library's table, the result, our name for it, and the parameters. */
#define ORT_FUNCTIONS(ENTRY)                                                                       \
    ENTRY(2, const char *, status_message, (const void *status))                                   \
    ENTRY(6, void *, disable_telemetry, (const void *environment))                                 \
    ENTRY(7, void *, open_file,                                                                    \
          (const void *environment, const char *path, const void *settings, void **session))       \
    ENTRY(8, void *, open_bytes,                                                                   \
          (const void *environment, const void *bytes, size_t size, const void *settings,          \
           void **session))                                                                        \
    ENTRY(9, void *, run,                                                                          \
          (void *session, const void *run_settings, const char *const *input_names,                \
           void *const *inputs, size_t input_count, const char *const *output_names,               \
           size_t output_count, void **outputs))                                                   \
    ENTRY(10, void *, make_settings, (void **settings))                                            \
    ENTRY(11, void *, save_optimised_to, (void *settings, const char *path))                       \
    ENTRY(14, void *, profile_to, (void *settings, const char *prefix))                            \
    ENTRY(19, void *, disable_arena, (void *settings))                                             \
    ENTRY(22, void *, set_log_level, (void *settings, int level))                                  \
    ENTRY(23, void *, set_level, (void *settings, int level))                                      \
    ENTRY(24, void *, set_threads, (void *settings, int threads))                                  \
    ENTRY(48, void *, make_tensor,                                                                 \
          (void *allocator, const int64_t *dims, size_t rank, int type, void **value))             \
    ENTRY(49, void *, wrap_tensor,                                                                 \
          (const void *memory, void *data, size_t size, const int64_t *dims, size_t rank,          \
           int type, void **value))                                                                \
    ENTRY(50, void *, is_tensor, (const void *value, int *answer))                                 \
    ENTRY(51, void *, tensor_data, (void *value, void **data))                                     \
    ENTRY(52, void *, fill_strings, (void *value, const char *const *strings, size_t count))       \
    ENTRY(60, void *, element_type, (const void *description, int *type))                          \
    ENTRY(61, void *, rank, (const void *description, size_t *rank))                               \
    ENTRY(62, void *, dims, (const void *description, int64_t *dims, size_t rank))                 \
    ENTRY(65, void *, describe_tensor, (const void *value, void **description))                    \
    ENTRY(69, void *, make_host_memory, (int allocator, int kind, void **memory))                  \
    ENTRY(76, void *, give_back, (void *allocator, void *memory))                                  \
    ENTRY(78, void *, default_allocator, (void **allocator))                                       \
    ENTRY(92, void, free_environment, (void *environment))                                         \
    ENTRY(93, void, free_status, (void *status))                                                   \
    ENTRY(94, void, free_memory, (void *memory))                                                   \
    ENTRY(95, void, free_session, (void *session))                                                 \
    ENTRY(96, void, free_value, (void *value))                                                     \
    ENTRY(99, void, free_description, (void *description))                                         \
    ENTRY(100, void, free_settings, (void *settings))                                              \
    ENTRY(110, void *, end_profile, (void *session, void *allocator, char **path))                 \
    ENTRY(120, void *, share_threads, (void *settings))                                            \
    ENTRY(121, void *, make_pool_settings, (void **settings))                                      \
    ENTRY(122, void, free_pool_settings, (void *settings))                                         \
    ENTRY(125, void *, list_providers, (char ***names, int *count))                                \
    ENTRY(126, void *, free_providers, (char **names, int count))                                  \
    ENTRY(130, void *, set_entry, (void *settings, const char *key, const char *value))            \
    ENTRY(147, void *, set_pool_threads, (void *settings, int threads))                            \
    ENTRY(148, void *, set_pool_graph_threads, (void *settings, int threads))                      \
    ENTRY(149, void *, set_pool_spinning, (void *settings, int allowed))                           \
    ENTRY(151, void *, make_environment,                                                           \
          (ort_logger logger, void *self, int log_level, const char *log_name,                     \
           const void *pool_settings, void **environment))                                         \
    ENTRY(192, void *, has_value, (const void *value, int *answer))                                \
    ENTRY(216, void *, add_provider,                                                               \
          (void *settings, const char *name, const char *const *keys, const char *const *values,   \
           size_t count))

typedef struct ort_api {
/* NOLINTNEXTLINE(bugprone-macro-parentheses): the arguments are parts of a declaration. */
#define ORT_MEMBER(place, result, name, parameters) result(*name) parameters;
    ORT_FUNCTIONS(ORT_MEMBER)
#undef ORT_MEMBER
    void *library;
    const char *version;
    const char *path;
} ort_api;

/* `wanted` is the `lib` option, or NULL to search. The library stays loaded for good. */
LW_MUST_USE lw_status ort_api_load(const char *wanted, ort_api *api, lw_error *error);

#endif

/* ONNX Runtime's sessions and values, in Layerwalk's terms. */
#ifndef LW_BACKENDS_ONNXRUNTIME_RUNTIME_H
#define LW_BACKENDS_ONNXRUNTIME_RUNTIME_H

#include "backends/onnxruntime/api.h"
#include "backends/runner/message.h"
#include "base/mapping.h"

typedef enum ort_level {
    ORT_LEVEL_NONE = 0,
    ORT_LEVEL_BASIC = 1,
    ORT_LEVEL_EXTENDED = 2,
    ORT_LEVEL_ALL = 99,
} ort_level;

/* The session config entry that turns passes off. The runtime's header says that commas separate
 * them, but its code splits at semicolons. */
#define ORT_PASS_ENTRY "optimization.disable_specified_optimizers"
#define ORT_PASS_SEPARATOR ";"

/* Hears each line of the runtime's log while a session opens. */
typedef struct ort_listener {
    void (*hear)(void *self, const char *line);
    void *self;
} ort_listener;

typedef struct ort_runtime {
    ort_api api;
    void *environment;
    void *memory;
    void *allocator;
    ort_listener listener;
    lw_error *error;
} ort_runtime;

/* On x86 without VNNI, it makes weights unsigned, so that products are not added in 16 bits. */
#define ORT_SATURATION_ENTRY "session.x64quantprecision"

typedef struct ort_settings {
    ort_level level;
    int threads;            /* 0 leaves it to the runtime. */
    const char *disabled;   /* The value of ORT_PASS_ENTRY, or NULL. */
    bool avoids_saturation; /* Sets ORT_SATURATION_ENTRY. */
    /* Gives each result's memory back as soon as it is released, and uses the runtime's one pool of
     * threads, since many such sessions may be open. */
    bool traced;
    bool never_spins; /* Idle threads sleep at once, which a short-lived session gains by. */
    ort_listener listener;
    const char *provider;   /* As the runtime spells it; NULL for the CPU alone. */
    const char *profile_to; /* How the name of the profiler's file starts, or NULL. */
    const char *save_to;    /* Where to write the optimised model, or NULL. */
    bool save_in_one_file;
    const char *path;   /* The model's file, or NULL if it is in `bytes`. */
    bool is_ort_format; /* Of `path`, whatever its name ends in. */
    lw_bytes bytes;
    const char *folder; /* Of the external data that `bytes` refers to, or NULL. */
} ort_settings;

/* Releases a status of the runtime's, and turns it into one of ours. */
LW_MUST_USE lw_status ort_check(const ort_runtime *runtime, void *status);
#define ORT_CALL(runtime, function, ...) ort_check(runtime, (runtime)->api.function(__VA_ARGS__))

/* Call ort_stop() whether or not this succeeds. */
LW_MUST_USE lw_status ort_start(ort_runtime *runtime, const char *library, int threads,
                                lw_error *error);
void ort_stop(ort_runtime *runtime);

/* `wanted` is a provider's name in any case, with or without "ExecutionProvider". */
LW_MUST_USE lw_status ort_find_provider(const ort_runtime *runtime, const char *wanted,
                                        lw_arena *arena, const char **provider);
LW_MUST_USE lw_status ort_add_provider(const ort_runtime *runtime, void *settings,
                                       const char *provider);

/* Errors are in the runtime's own words. */
LW_MUST_USE lw_status ort_open(ort_runtime *runtime, const ort_settings *settings, void **session);
/* Sets the session to NULL, which it may be already. */
void ort_close(const ort_runtime *runtime, void **session);

/* Borrows the array's data, or allocates if it has none. */
LW_MUST_USE lw_status ort_make_tensor(const ort_runtime *runtime, const lw_array *array,
                                      void **value);
/* Fills `results`, which must hold NULLs, with a value for each output. */
LW_MUST_USE lw_status ort_run(ort_runtime *runtime, void *session, lw_strings input_names,
                              const lw_array *inputs, lw_strings output_names, void **results);
/* Frees values and sets them to NULL. */
void ort_release(const ort_runtime *runtime, void **values, size_t count);

/* Borrows a value's elements. The type is unknown if it is not a tensor of numbers. */
LW_MUST_USE lw_status ort_view(const ort_runtime *runtime, void *value, lw_array *array);

#endif

/* Traces: SQLite files that hold any number of recorded runs. docs/trace-format.md describes the
 * tables. A trace and all that is loaded from it belong to one thread at a time. */
#ifndef LAYERWALK_TRACE_H
#define LAYERWALK_TRACE_H

#include <layerwalk/run.h>

LW_BEGIN_DECLS

typedef struct lw_trace lw_trace;
typedef struct lw_recording lw_recording;

typedef enum lw_trace_mode {
    LW_TRACE_READ,
    LW_TRACE_APPEND, /* Creates the file if need be. Never changes a run that is there. */
} lw_trace_mode;

/* Fails on a file that is not a trace, or is of a newer format. A NULL path gives a temporary trace
 * that leaves nothing behind. The caller closes the trace, after its recordings. */
LW_API LW_MUST_USE lw_status lw_trace_open(const char *path, lw_trace_mode mode, lw_trace **trace,
                                           lw_error *error);
/* Drops a run that was not committed, and the file too if it was created for that run. */
LW_API void lw_trace_close(lw_trace *trace);

/* The length of the path in "FILE.db@RUN", or of all of it if no run is named. */
LW_API size_t lw_trace_path_length(const char *address);

typedef struct lw_run_summary {
    int64_t id;
    const char *name;
    const char *created;      /* ISO 8601, in UTC. */
    const char *model_path;   /* "" if the network came from no file. */
    const char *weights_path; /* "" unless the model was loaded with `weights`. */
    const char *model_hash;
    const char *backend;
    const char *version;
    const char *options; /* "name=value,name=value" */
    union {
        lw_numerics numerics;
        lw_dtype precision; /* Short for `numerics.storage`. */
    };
    const char *method;
    lw_fidelity fidelity;
    const char *cpu;
    size_t sample_count;
    size_t value_count;
    size_t added_count;    /* The last samples, which `compare` added to stress the model. */
    size_t unplaced_count; /* The arrays of an import that matched no tensor. */
    bool carries_state;    /* The model's own state went on from each sample to the next. */
} lw_run_summary;

/* The runs, oldest first, borrowed until the trace is closed. */
LW_API LW_MUST_USE lw_status lw_trace_runs(lw_trace *trace, const lw_run_summary **runs,
                                           size_t *count, lw_error *error);
/* Whether the built-in interpreter made a run, and whether `import` did without naming a source. */
LW_API bool lw_run_is_reference(const lw_run_summary *run);
LW_API bool lw_run_is_import(const lw_run_summary *run);
LW_API const char *lw_fidelity_name(lw_fidelity fidelity);

/* Identifies the contents of all the files that a network was read from; "" if there are none. */
typedef struct lw_hash_text {
    char digits[33];
} lw_hash_text;

LW_API LW_MUST_USE lw_status lw_network_hash(const lw_network *network, lw_hash_text *hash,
                                             lw_error *error);

/* Over the finite elements; NaN if there are none. */
typedef struct lw_statistics {
    double min;
    double max;
    double mean;
    size_t nan_count;
    size_t infinity_count;
} lw_statistics;

LW_API lw_statistics lw_array_statistics(const lw_array *array);

/* Writing a run. Most programs use the record visitor instead. Nothing of a run can be seen, and
 * nothing of it survives a crash, until it is committed. */

typedef enum lw_value_role {
    LW_VALUE_INPUT,  /* What the model was given. */
    LW_VALUE_TRACED, /* Seen inside the model. */
    LW_VALUE_OUTPUT, /* What the backend gave back when it was not traced. */
} lw_value_role;

typedef struct lw_value_key {
    size_t sample;
    lw_ints iteration;
    lw_value_role role;
} lw_value_key;

/* A NULL name takes the backend's, numbered if need be. A name that is taken is an error. The
 * network must last until the run is committed or abandoned. */
LW_API LW_MUST_USE lw_status lw_trace_begin_run(lw_trace *trace, const char *name,
                                                const lw_network *network, const lw_run_info *info,
                                                lw_error *error);
/* Stores a layer of the model: its descriptor and its connections. */
LW_API LW_MUST_USE lw_status lw_trace_add_layer(lw_trace *trace, const lw_layer *layer,
                                                lw_error *error);
LW_API LW_MUST_USE lw_status lw_trace_add_timing(lw_trace *trace, const lw_layer *layer,
                                                 const lw_step *step, lw_error *error);
/* Stores a value's statistics and hash, and its elements too if `with_elements`. */
LW_API LW_MUST_USE lw_status lw_trace_add_value(lw_trace *trace, const lw_value_key *key,
                                                const lw_value *value, bool with_elements,
                                                lw_error *error);
/* `info` is stored as it now stands. The summary is borrowed until the trace is closed. */
LW_API LW_MUST_USE lw_status lw_trace_commit_run(lw_trace *trace, const lw_run_info *info,
                                                 const lw_run_summary **summary, lw_error *error);
LW_API void lw_trace_abandon_run(lw_trace *trace);

/* Copies every run of other traces into this one, all or none. Copied runs that were made the same
 * way and have no sample in common, as the shards of one job are, become one run. */
LW_API LW_MUST_USE lw_status lw_trace_merge(lw_trace *trace, const char *const *paths, size_t count,
                                            lw_error *error);

/* Reading a run. */

typedef struct lw_recorded_value {
    int64_t id;
    size_t tensor_id;
    const char *tensor; /* Its key in the model. */
    size_t sample;
    const char *iteration; /* "", "3" or "3.0": an index for each loop around it. */
    lw_value_role role;
    lw_dtype dtype;
    lw_shape shape;
    lw_statistics statistics;
    lw_hash_text hash; /* Of the elements. */
    bool has_elements;
    bool requantised; /* The runtime gave it other quantisation parameters than the model does. */
    bool is_lent;     /* The reference could not compute it, and took it from another run. */
    double step;      /* Of the grid that a device kept these floats on, if it was stated; or 0. */
    /* For the library: where lw_recording_read() finds it, if not in chunks of its own. */
    bool is_extension;
    const void *elements;
} lw_recorded_value;

/* `run` is a name or an id; NULL stands for the only run. The caller frees the recording. */
LW_API LW_MUST_USE lw_status lw_trace_load(lw_trace *trace, const char *run,
                                           lw_recording **recording, lw_error *error);
/* The same from "FILE.db" or "FILE.db@RUN". The recording owns its trace. */
LW_API LW_MUST_USE lw_status lw_recording_open(const char *address, lw_recording **recording,
                                               lw_error *error);
LW_API void lw_recording_free(lw_recording *recording);

/* All borrowed from the recording. Values are ordered by sample, then as they were recorded. */
LW_API const lw_run_summary *lw_recording_summary(const lw_recording *recording);
/* What the backend had to say of the run; NULL after the last. */
LW_API const char *lw_recording_note(const lw_recording *recording, size_t index);
LW_API size_t lw_recording_value_count(const lw_recording *recording);
LW_API const lw_recorded_value *lw_recording_value(const lw_recording *recording, size_t index);

/* Allocates `array` and reads the elements into it. Fails if they do not match their hash. */
LW_API LW_MUST_USE lw_status lw_recording_read(const lw_recording *recording,
                                               const lw_recorded_value *value, lw_array *array,
                                               lw_error *error);

/* Writes one sample as a numpy .npz file, keyed by tensor name, with "@3" added inside a loop.
 * Types that numpy lacks are widened. Sets `count` to the number of arrays. */
LW_API LW_MUST_USE lw_status lw_recording_dump(const lw_recording *recording, size_t sample,
                                               const char *path, size_t *count, lw_error *error);

LW_END_DECLS

#endif

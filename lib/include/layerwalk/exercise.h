/* Testing a backend on small models that Layerwalk makes up. docs/exercising.md has the method. */
#ifndef LAYERWALK_EXERCISE_H
#define LAYERWALK_EXERCISE_H

#include <layerwalk/backend.h>
#include <layerwalk/diff.h>
#include <layerwalk/specification.h>

LW_BEGIN_DECLS

/* One of `backend` and `own` is needed. For the rest, 0 gives the default. */
typedef struct lw_exercise_options {
    const char *backend; /* As for lw_run(). It must read ONNX. */
    const lw_own_backend *own;
    const lw_network *like;                /* Cases are made of this network's layers. */
    const lw_specification *specification; /* Cases keep within its rules. */
    /* A case depends on its number, on the seed and on the two above, and on nothing else. */
    uint64_t seed;
    size_t first_case;
    size_t case_count; /* By default 1,000, of which a shard runs its share. */
    size_t shard;      /* From 0. */
    size_t shard_count;
    double timeout; /* The seconds of silence after which a runner has hung; by default 30. */
    /* Gets a folder for each fault, as lw_reduce() writes it. It must be new or empty, unless
     * shards share it. NULL writes nothing. */
    const char *folder;
    bool allow_unjudged; /* A case that could not be judged is otherwise an error. */
    lw_progress progress;
    lw_caller caller;
} lw_exercise_options;

typedef enum lw_case_result {
    LW_CASE_RIGHT,
    LW_CASE_WRONG,
    LW_CASE_REFUSED,
    LW_CASE_CRASHED,  /* Or hung. */
    LW_CASE_UNJUDGED, /* It ran, but an output is missing or could not be compared. */
    LW_CASE_RESULT_COUNT,
} lw_case_result;

typedef struct lw_exercise_row {
    const char *kind; /* A kind's name, "chains" for cases of several layers, or "all". */
    size_t counts[LW_CASE_RESULT_COUNT];
    const char *refusal; /* The backend's words for the first case that it refused, or NULL. */
} lw_exercise_row;

typedef enum lw_symptom {
    LW_SYMPTOM_WRONG,
    LW_SYMPTOM_CRASH,
    LW_SYMPTOM_HANG,
} lw_symptom;

/* One fault, on the first case that showed it, cut down. */
typedef struct lw_exercise_fault {
    const char *name;
    const char *folder; /* NULL if none was written. */
    lw_symptom symptom;
    lw_names operators; /* ONNX's. */
    const char *input;  /* The first layer's, as in "float32 [1, 3]"; "" if it has none. */
    int opset;
    size_t first_case;
    size_t case_count;
    bool repeats;        /* It came back when the case was run again. */
    const lw_diff *diff; /* Of a wrong result, with the reference as side a. */
    const char *message; /* Of a crash or a hang. */
} lw_exercise_fault;

typedef struct lw_exercise_result {
    const char *backend;
    const char *version; /* "" if the backend gave none. */
    uint64_t seed;
    lw_exercise_row total;
    const char *unjudged;        /* Why the first case that could not be judged was not, or NULL. */
    const lw_exercise_row *rows; /* Those that have cases, by name, and then the chains. */
    size_t row_count;
    const lw_exercise_fault *faults; /* In the order in which they were found. */
    size_t fault_count;
} lw_exercise_result;

/* Faults are no error, but it is one if the backend refuses every case. The caller frees the
 * result. */
LW_API LW_MUST_USE lw_status lw_exercise(const lw_exercise_options *options,
                                         lw_exercise_result **result, lw_error *error);
LW_API void lw_exercise_free(lw_exercise_result *result);

/* One case, for an assertion macro: whether it is right or refused. If not, `report` gets the
 * fault, or the error. */
LW_API LW_MUST_USE bool lw_case_holds(const lw_exercise_options *options, size_t number,
                                      lw_text *report);

LW_END_DECLS

#endif

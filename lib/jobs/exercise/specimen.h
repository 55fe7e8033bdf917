/* A sketch as a backend gets it: an ONNX file, with inputs and with the right value of each tensor.
 * The file is the truth. It is loaded again, and the sketch plays no part in a verdict. */
#ifndef LW_JOBS_EXERCISE_SPECIMEN_H
#define LW_JOBS_EXERCISE_SPECIMEN_H

#include "backends/harness.h"
#include "jobs/exercise/sketch.h"

#include <layerwalk/exercise.h>

/* What all cases of an exercise share. */
typedef struct lw_workshop {
    const lw_exercise_options *options;
    const char *backend;
    lw_run_limits limits; /* With the harness. */
    const char *path;     /* Of the one specimen that is open. */
    char version[64];     /* Of the backend, once it has said. */
    double slowest;       /* The seconds of its slowest answer so far. */
    lw_error *error;
} lw_workshop;

/* Start from {0}. It must not move. */
typedef struct lw_specimen {
    lw_network *network;
    lw_array *values; /* By tensor id. */
    lw_feed feed;
    bool is_forbidden; /* By the specification. */
    lw_arena arena;
} lw_specimen;

/* Replaces what the specimen held. It is valid if ONNX can express the sketch and defines its
 * results, and the specification allows it. It borrows the sketch's elements. */
LW_MUST_USE lw_status lw_specimen_open(lw_specimen *specimen, const lw_workshop *workshop,
                                       const lw_sketch *sketch, bool *is_valid);
void lw_specimen_close(lw_specimen *specimen);

/* onnx_rules.c: whether ONNX allows the layer, and is of one mind on the shape of its result. */
bool lw_onnx_allows(const lw_layer *layer, int opset);
/* defined.c: whether ONNX says what the layer gives for the specimen's values. */
bool lw_result_is_defined(lw_specimen *specimen, const lw_layer *layer);

#endif

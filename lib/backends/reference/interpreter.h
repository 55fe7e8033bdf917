/* Executes a network's layers with the reference kernels, and holds the values between them. */
#ifndef LW_BACKENDS_REFERENCE_INTERPRETER_H
#define LW_BACKENDS_REFERENCE_INTERPRETER_H

#include "graph/walk.h"
#include "ops/op.h"

#include <layerwalk/backend.h>

typedef struct lw_slot_value {
    lw_array array; /* Without data while the tensor has no value. */
    bool owned;
    bool is_lent;
} lw_slot_value;

/* Lets a caller change what kernels see and give. Any callback may be NULL. */
typedef struct lw_interference {
    /* May point operands at other arrays, which it keeps in `scratch`. */
    lw_status (*before)(void *context, const lw_layer *layer, const lw_array **operands,
                        lw_arena *scratch, lw_error *error);
    void (*after)(void *context, const lw_call *call);
    void *context;
} lw_interference;

/* For `before`: points an operand at a copy of itself in `scratch`, which may be changed. */
LW_MUST_USE lw_status lw_copy_operand(const lw_array **operand, lw_arena *scratch, lw_array **copy,
                                      lw_error *error);

/* Computes layers in some other way than the model states. */
typedef struct lw_substitute {
    /* In place of lw_call_execute(), unless NULL. It may change `operands`. */
    lw_status (*execute)(void *context, lw_call *call, const lw_layer *layer,
                         const lw_array **operands, lw_arena *scratch);
    void *context;
} lw_substitute;

typedef struct lw_interpreter {
    const lw_network *network;
    lw_engine engine;
    const lw_visit *visit; /* Told of each layer, if set. */
    lw_interference interference;
    lw_substitute substitute;
    /* If it lends, a layer of the main graph that cannot be computed takes its results from it. */
    const lw_feed *feed;
    size_t sample;
    lw_error *error;

    lw_slot_value *values; /* By tensor id. */
    lw_array *states; /* By tensor id: what a state was left with by the last sample. Optional. */
    size_t *last_use; /* By tensor id: the layer of its own graph that needs it last. */
    int64_t iteration[LW_MAX_NESTING];
    size_t loop_depth;
    int64_t iterations; /* Of the outermost loop, with those inside it. */
    bool failure_named; /* The error names its layer, or is a visitor's. */
} lw_interpreter;

/* The interpreter must not move. Set the engine's precision, seed and threads afterwards. Close it
 * even if this fails. */
LW_MUST_USE lw_status lw_interpreter_open(lw_interpreter *self, const lw_network *network,
                                          lw_error *error);
void lw_interpreter_close(lw_interpreter *self);

/* Gives a tensor a borrowed value, or a copy if the engine's precision calls for another type. */
LW_MUST_USE lw_status lw_interpreter_set(lw_interpreter *self, const lw_tensor *tensor,
                                         const lw_array *array);
/* A tensor's value, or a constant's; NULL if it has none. */
const lw_array *lw_interpreter_get(const lw_interpreter *self, const lw_tensor *tensor);
/* The same as a visitor is to see it. The tensor must have a value. */
lw_value lw_interpreter_value(const lw_interpreter *self, const lw_tensor *tensor);
/* Gives the caller an array of its own with a tensor's value, which the tensor may then lack. */
LW_MUST_USE lw_status lw_interpreter_take(lw_interpreter *self, const lw_tensor *tensor,
                                          lw_array *array);
void lw_interpreter_release(lw_interpreter *self, const lw_tensor *tensor);

/* Computes one layer's outputs from the values of its inputs and captures. Releases nothing. */
LW_MUST_USE lw_status lw_interpreter_execute(lw_interpreter *self, const lw_layer *layer);
/* Releases the values that no later layer needs. */
void lw_interpreter_release_after(lw_interpreter *self, const lw_layer *layer);

/* Executes a graph whose inputs are set, releasing each value after its last use. The outputs stay
 * until lw_interpreter_release_graph(). */
LW_MUST_USE lw_status lw_interpreter_run_graph(lw_interpreter *self, const lw_graph *graph);
/* The same for the main graph, after setting each of its inputs. */
LW_MUST_USE lw_status lw_interpreter_run_main(lw_interpreter *self, const lw_array *inputs);
/* After a run of the main graph: keeps what its states have in the next. */
LW_MUST_USE lw_status lw_interpreter_carry(lw_interpreter *self);
void lw_interpreter_release_graph(lw_interpreter *self, const lw_graph *graph);

#endif

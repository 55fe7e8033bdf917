/* What a visitor learns while a backend runs a network. Everything here is borrowed for the length
 * of the callback, except lw_run_info, which lasts until the visitor's `end` returns. */
#ifndef LAYERWALK_RUN_H
#define LAYERWALK_RUN_H

#include <layerwalk/numerics.h>
#include <layerwalk/visitor.h>

LW_BEGIN_DECLS

/* The elements that a tensor of the model held, in the model's layout. */
typedef struct lw_value {
    const lw_tensor *tensor;
    /* Its type may not be the model's: a runtime can keep a float16 tensor as float32. */
    lw_array array;
    /* What the executed graph calls it, or NULL if that is the model's graph. */
    const char *executed_name;
    /* How the runtime held it, such as "nchw8c" or "nhwc"; NULL if as the model does. */
    const char *executed_layout;
    /* Set where the elements are quantised by parameters other than the model's for this tensor.
     * With elements of float32, it is the grid that a device kept them on. */
    const lw_quantisation *quantisation;
} lw_value;

/* The `executed_name` of a value that the reference took from another run; see lw_feed. */
#define LW_LENT_VALUE "(lent)"

/* Where a run's samples stand in a larger set, of which the run is one shard. {0} is the whole. */
typedef struct lw_numbering {
    size_t first;
    size_t skipped; /* Between one sample and the next. */
} lw_numbering;

static inline size_t lw_sample_number(lw_numbering numbering, size_t index) {
    return numbering.first + index * (numbering.skipped + 1);
}

struct lw_sample {
    size_t index;
    const lw_value *inputs;
    size_t input_count;
    /* In `end_sample` only: what the backend gives its users, from a run with no tracing. */
    const lw_value *outputs;
    size_t output_count;
};

/* One execution of one layer. A layer that a runtime fused into a later one has no step. */
struct lw_step {
    size_t sample;
    lw_ints iteration;       /* An index for each loop around the layer, outermost first. */
    const lw_value *outputs; /* Those that the backend could give; none in `before_layer`. */
    size_t output_count;
    double seconds;      /* Negative if the backend does not say. */
    int64_t bytes_alive; /* Held by activations after the layer; negative if not said. */
};

/* NULL unless `layer` was passed to a visitor during a run. Such a layer is a temporary view: keep
 * lw_layer_id(), not the pointer. */
LW_API const lw_step *lw_layer_step(const lw_layer *layer);

/* A node of the graph that a runtime executed, after its optimiser. */
typedef struct lw_executed_node {
    const char *name;
    const char *op;
    const char *const *inputs;
    size_t input_count;
    const char *const *outputs;
    size_t output_count;
} lw_executed_node;

typedef enum lw_fidelity {
    LW_FIDELITY_EXACT,   /* The traced outputs were bit for bit those of an untouched run. */
    LW_FIDELITY_CHANGED, /* Tracing changed the outputs of at least one sample. */
    LW_FIDELITY_UNKNOWN, /* There was no untouched run to check against. */
} lw_fidelity;

/* An option of a backend that avoids some of its faults, and is not yet set. */
typedef struct lw_remedy {
    const char *option;      /* "threads=1" */
    const char *in_own_code; /* How a user of the runtime does the same, as an order. */
    bool is_for_codes;       /* It changes nothing in a model that is not quantised. */
} lw_remedy;

/* What can be turned off in a runtime. A backend that has a `setting` takes the options
 * "opt=none" and "disable=PassA+PassB". */
typedef struct lw_optimiser {
    const char *const *passes; /* Each before those that could only prepare the ground for it. */
    size_t pass_count;
    const char *setting;       /* What turns passes off in a user's own code, in a few words. */
    const char *separator;     /* What stands between their names there. */
    const lw_remedy *remedies; /* The narrowest first. */
    size_t remedy_count;
} lw_optimiser;

struct lw_run_info {
    const char *backend;   /* "onnxruntime" */
    const char *version;   /* Of the runtime. */
    lw_attributes options; /* All that took effect, defaults included. */
    union {
        lw_numerics numerics;
        lw_dtype precision; /* Short for `numerics.storage`. */
    };
    const char *method; /* How the values were obtained, in a few words. */
    lw_fidelity fidelity;
    lw_numbering numbering;
    const char *const *notes; /* What the user should be told, such as why a fallback was needed. */
    size_t note_count;
    const lw_executed_node *nodes; /* None if the backend executes the model's own graph. */
    size_t node_count;
    lw_optimiser optimiser;
    size_t added_count;    /* As in lw_feed, */
    bool carries_state;    /* and so is this. */
    size_t unplaced_count; /* The arrays of an import that matched no tensor. */
};

LW_END_DECLS

#endif

/* What each kind does: a shape rule and a reference kernel.
 *
 * The rule runs when a network is built, on what is known then, and again before every kernel, on
 * the real inputs. It validates, normalises the descriptor, and states the outputs. So a kernel
 * finds every field resolved, every input checked and every output allocated, and only computes.
 * It is not called if every output is empty. */
#ifndef LW_OPS_OP_H
#define LW_OPS_OP_H

#include "base/crew.h"
#include "graph/network.h"

#include <layerwalk/numerics.h>

typedef struct lw_call lw_call;
typedef struct lw_engine lw_engine;
typedef struct lw_quirks lw_quirks;
typedef struct lw_trial lw_trial;

/* Flat indices, from `first` up to but without `end`. */
typedef struct lw_range {
    size_t first;
    size_t end;
} lw_range;

enum {
    /* `inputs` and `outputs` have at least this many places, so optional ones need no count. */
    LW_CALL_SLOTS = 24,
};

struct lw_call {
    const lw_layer *layer;
    /* A copy that the rule may rewrite, with new lists in `scratch`. Rewriting it again must change
     * nothing. A field that is still marked in `runtime_fields` is unknown: see LW_IS_KNOWN. */
    lw_descriptor descriptor;
    /* Those that the kind lists; NULL if left out. While building, a type, rank or dimension may be
     * unknown, and `data` is there only for constants and small values that follow from them. */
    const lw_array **inputs;
    size_t input_count;
    /* Of unknown type and rank until the rule says more. Each of the first `output_count` whose
     * shape it settles is allocated for the kernel; the kernel calls lw_call_allocate() for others.
     */
    lw_array *outputs;
    size_t output_count;
    bool symbolic; /* Some input's elements stand for open dimensions; see lw_dim_is_symbol(). */
    /* Unless it is empty, only these elements of the first output are needed; see lw_take_focus().
     */
    lw_range focus;
    bool is_focused;   /* The kernel has spared itself the others. */
    lw_arena *scratch; /* Released after the call. */
    lw_engine *engine;
    lw_error *error;
};

enum {
    /* Cheap enough to evaluate on small constants while building, so that shapes can follow. */
    LW_OP_FOLDS = 1 << 0,
    /* Folds even when elements are symbols, because it moves them without arithmetic, or looks at
     * `symbolic` itself. */
    LW_OP_FOLDS_SYMBOLS = 1 << 1,
    /* Folds without its inputs' elements, and gives a symbol for each open dimension. */
    LW_OP_READS_SHAPES = 1 << 2,
    /* Its rule accepts symbols in the integer lists that come from run-time inputs. */
    LW_OP_FIELDS_TAKE_SYMBOLS = 1 << 3,
    /* Each element of its outputs is an element of an input or a field: there is no rounding. */
    LW_OP_EXACT = 1 << 4,
    /* Its results are drawn at random. */
    LW_OP_RANDOM = 1 << 5,
    /* The size of an output depends on the data, so the kernel allocates it. */
    LW_OP_SIZES_ITSELF = 1 << 6,
};

typedef struct lw_op {
    lw_status (*infer)(lw_call *call);
    lw_status (*run)(lw_call *call); /* NULL if the reference backend cannot run it. */
    unsigned traits;
} lw_op;

/* Each kind in the table has a definition, such as lw_op_conv, in its family's file. */
#define LW_KIND(TAG, name, ...) extern const lw_op lw_op_##name;
#include <layerwalk/kinds/all.def>

const lw_op *lw_op_of(lw_kind kind);

/* Whether a layer draws random numbers, or may, by a field that is known only at run time. */
bool lw_descriptor_draws(const lw_descriptor *descriptor);
/* Whether some of a layer's results are padding, which may hold anything. */
bool lw_gives_padding(const lw_layer *layer);

/* OpenBLAS's matrix products, which support/product.c finds on first use. */
typedef struct lw_blas {
    void (*sgemm)(int, int, int, int, int, int, float, const float *, int, const float *, int,
                  float, float *, int);
    void (*dgemm)(int, int, int, int, int, int, double, const double *, int, const double *, int,
                  double, double *, int);
} lw_blas;

/* What the inference pass or the interpreter lends to rules and kernels. */
struct lw_engine {
    union {
        lw_numerics numerics; /* How kernels store, multiply and add. */
        lw_dtype precision;   /* Short for `numerics.storage`. */
    };
    uint64_t seed;     /* For random layers. */
    uint64_t occasion; /* For random layers too: differs between samples and loop iterations. */
    int threads;       /* The most that share a kernel's work. */
    lw_crew crew;      /* Whoever sets `threads` dismisses it. */
    lw_blas blas;
    int64_t bytes_alive; /* Held by the results of earlier layers and iterations. */
    /* Evaluates one of the layer's sub-graphs on borrowed inputs, one for each that it has.
     *
     * From a rule, it fills in the outputs' types and shapes. A layer with sub-graphs has its rule
     * called only while building. From a kernel, it gives outputs that the caller frees.
     * `iteration` is negative unless the graph is the body of a loop. */
    lw_status (*evaluate_graph)(lw_call *call, size_t subgraph, int64_t iteration,
                                const lw_array *inputs, lw_array *outputs);
    /* For rules only: the same for shapes that may prove too narrow, so nothing is kept of them. */
    lw_status (*try_graph)(lw_call *call, size_t subgraph, const lw_array *inputs,
                           lw_array *outputs);
    void *owner;
    lw_trial *trial; /* Set while kernels are to err as a runtime's may; see rounding/trial.h. */
    const lw_trial *hearing; /* The same throughout a replay, for what the run recorded. */
    const lw_quirks *quirks; /* NULL unless a hypothesis is tried; see rounding/quirks.h. */
    lw_range focus;          /* For the next call. */
};

/* Fails a call: `return LW_REJECT(call, "groups is %d", groups);` The caller adds the layer. */
#define LW_REJECT(call, ...) LW_FAIL((call)->error, LW_ERROR_INVALID, __VA_ARGS__)

/* Whether a field has its value. In a kernel, and in the rule just before it, every field has. */
#define LW_IS_KNOWN(call, field) lw_call_field_is_known(call, #field)
bool lw_call_field_is_known(const lw_call *call, const char *field);

/* Fails unless an intermediate result of so many items fits the memory. */
LW_MUST_USE lw_status lw_require_scratch(lw_call *call, size_t count, size_t size);

/* Zeroed scratch memory: `LW_SCRATCH(call, pads, count);` Returns from the caller on failure. */
#define LW_SCRATCH(call, pointer, count)                                                           \
    do {                                                                                           \
        LW_TRY(lw_require_scratch(call, count, sizeof *(pointer)));                                \
        (pointer) = lw_arena_alloc((call)->scratch, count, sizeof *(pointer));                     \
        if ((pointer) == NULL) {                                                                   \
            return LW_NO_MEMORY((call)->error);                                                    \
        }                                                                                          \
    } while (0)

/* Fails past the limit on iterations. */
LW_MUST_USE lw_status lw_require_iterations(lw_call *call, int64_t count);

/* Fails unless the values that are alive, and so many bytes more, fit the memory. */
LW_MUST_USE lw_status lw_require_room(lw_call *call, size_t bytes);

/* Allocates an output, uninitialised, for the type and shape that it now has. */
LW_MUST_USE lw_status lw_call_allocate(lw_call *call, size_t output);

/* The elements of the first output that the kernel must compute. It may leave the others unset. */
lw_range lw_take_focus(lw_call *call);

/* The type in which the engine keeps a tensor that the model declares as `dtype`. */
lw_dtype lw_engine_dtype(const lw_engine *engine, lw_dtype dtype);

/* `worthwhile`, but from 1 to the number of threads. */
size_t lw_engine_shares(const lw_engine *engine, size_t worthwhile);

/* Sets up a call. `operands` has a place for each of the layer's inputs, fields included; the
 * run-time fields are left unknown. */
LW_MUST_USE lw_status lw_call_prepare(lw_call *call, const lw_layer *layer,
                                      const lw_array *const *operands, lw_engine *engine,
                                      lw_arena *scratch, lw_error *error);

/* Runs the kernel of a call whose rule has passed, unless every output is empty. */
LW_MUST_USE lw_status lw_call_run(lw_call *call);

/* Runs the rule and the kernel on real operands. On success the caller owns the data of
 * `call->outputs`, whose descriptions last as long as `scratch`. */
LW_MUST_USE lw_status lw_call_execute(lw_call *call, const lw_layer *layer,
                                      const lw_array *const *operands, lw_engine *engine,
                                      lw_arena *scratch, lw_error *error);

/* Open dimensions as the elements of shape tensors, where -1 already means something else. */

static inline bool lw_dim_is_symbol(int64_t element) {
    return element <= LW_DIM_NAMED && element >= (int64_t)LW_DIM_NAMED - LW_MAX_DIM_NAMES;
}

static inline int64_t lw_dim_to_element(int64_t dim) {
    return dim == LW_DIM_UNKNOWN ? LW_DIM_NAMED : dim;
}

static inline int64_t lw_dim_from_element(int64_t element) {
    return element == LW_DIM_NAMED ? LW_DIM_UNKNOWN : element;
}

#endif

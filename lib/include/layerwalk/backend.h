/* Runs a network on a backend: the built-in `reference`, or a real runtime in a child process. */
#ifndef LAYERWALK_BACKEND_H
#define LAYERWALK_BACKEND_H

#include <layerwalk/caller.h>
#include <layerwalk/run.h>

LW_BEGIN_DECLS

/* Where a run's inputs come from. */
typedef struct lw_feed {
    size_t sample_count;
    /* Fills one array for each input of the main graph, in order. Their data is borrowed until the
     * next call. Asking for a sample again gives the same elements. An element of LW_STRING is a
     * `const char *`. */
    lw_status (*sample)(void *self, size_t index, lw_array *inputs, lw_error *error);
    void *self;
    lw_numbering numbering;
    /* How many of the last samples the user did not ask for: they were added to stress the model.
     */
    size_t added_count;
    /* Optional, for the reference backend: gives a result of a layer that it cannot compute, in the
     * sample of this number. The caller frees the array, which has no data if there is none. */
    lw_status (*lend)(void *lender, size_t sample, const lw_tensor *tensor, lw_array *array,
                      lw_error *error);
    void *lender;
    /* The state that a model keeps inside goes on from each sample to the next. Otherwise each
     * starts afresh. A backend that cannot do this fails. */
    bool carries_state;
} lw_feed;

/* Runs every sample, and takes the visitor through the layers as they get their values.
 *
 * `backend` is a name with optional settings: "reference:precision=fp16". A real runtime needs a
 * network that was loaded from a file. If it is absent, fails or crashes, the status is
 * LW_ERROR_BACKEND and the message quotes it. An invalid model is refused before it is run. */
LW_API LW_MUST_USE lw_status lw_run(const lw_network *network, const char *backend,
                                    const lw_feed *feed, const lw_visitor *visitor, void *self,
                                    lw_error *error);

/* What a real runtime is allowed. {0} gives the defaults. */
typedef struct lw_run_limits {
    /* The bytes of traced tensors that it may hold at once; by default 512 MiB. Weights, and the
     * tensors that later layers still need, come on top. */
    size_t memory;
    double timeout; /* The seconds for which it may send nothing; by default 1,800. */
    lw_caller caller;
    struct lw_harness *harness; /* Private: keeps one runner over many runs. */
} lw_run_limits;

LW_API LW_MUST_USE lw_status lw_run_within(const lw_network *network, const char *backend,
                                           lw_run_limits limits, const lw_feed *feed,
                                           const lw_visitor *visitor, void *self, lw_error *error);

/* A runtime in the caller's own process, for lw_exercise(). */
typedef struct lw_own_backend {
    const char *name;
    /* Runs a network, which was loaded from the ONNX file lw_network_file(network, 0). `inputs` and
     * `outputs` are in the order of its main graph. It gives each output a type and a shape, and
     * data from lw_array_allocate(), which the caller frees whatever the status.
     * LW_ERROR_UNSUPPORTED refuses the network, and any other error counts as a crash. */
    lw_status (*run)(void *self, const lw_network *network, const lw_array *inputs,
                     lw_array *outputs, lw_error *error);
    void *self;
    lw_numerics numerics;
} lw_own_backend;

typedef struct lw_backend_status {
    char name[64];
    bool available;
    char version[64];
    char detail[1024]; /* Where the runtime was found, or why not and how to install it. */
} lw_backend_status;

/* Looks for each backend that has a runner here, `reference` first. The caller free()s the list. */
LW_API LW_MUST_USE lw_status lw_backends_probe(lw_backend_status **backends, size_t *count,
                                               lw_error *error);
/* The same with the caller's interpreter. */
LW_API LW_MUST_USE lw_status lw_backends_probe_for(lw_caller caller, lw_backend_status **backends,
                                                   size_t *count, lw_error *error);

LW_END_DECLS

#endif

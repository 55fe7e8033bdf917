/* Which layers of a quantised or half-precision model to keep in float32. The reference runs the
 * float model with one rounding at a time, and measures what each costs at the outputs. */
#ifndef LAYERWALK_ADVICE_H
#define LAYERWALK_ADVICE_H

#include <layerwalk/backend.h>
#include <layerwalk/diff.h>

LW_BEGIN_DECLS

typedef struct lw_advice_options {
    const lw_network *network; /* In float32. It must outlive the advice. */
    /* One of these two: its quantised twin, or LW_FLOAT16 or LW_BFLOAT16. */
    const lw_network *quantised;
    lw_dtype precision;
    const lw_feed *feed;
    bool has_generated_inputs; /* For the reports to say so. */
    /* The most layers to keep. 0 means five, or with a target as many as it takes. Layers whose
     * values overflow are kept beyond it, and so are activations that are fused to a kept layer. */
    size_t keep;
    double target_error; /* 0 for none. */
    /* Patterns for the outputs that count. By default all with floats do, but for caches. */
    lw_names outputs;
    lw_progress progress;
    lw_caller caller;
} lw_advice_options;

typedef struct lw_ranked_layer {
    const lw_layer *layer;
    /* In dB at the outputs, if it alone is kept: an estimate that takes errors to add up. */
    double gain;
    /* Shares of the squared error. Layers that round the same tensor split its share. */
    double weights;
    double activations;
    double multiply_adds; /* Its share of the model's. */
    bool is_kept;
    bool
        overflows; /* It gives or reads a value that the precision cannot hold, and that matters. */
} lw_ranked_layer;

/* The first so many of `keep_float`, simulated together. */
typedef struct lw_advice_step {
    size_t kept_count;
    size_t fused_count;   /* Of those, the activations that only go with another. */
    double multiply_adds; /* Their share of the model's. */
    double error;
    double requantised_error; /* As in lw_advice. */
} lw_advice_step;

/* An error is the relative L2 error over all samples; of several outputs, the root of the mean of
 * its squares. */
typedef struct lw_advice {
    const lw_network *network;
    lw_dtype precision; /* Unknown for a quantised twin. */
    size_t sample_count;
    bool has_generated_inputs;
    lw_names outputs; /* Those that count. */
    double target_error;

    const lw_ranked_layer *ranking; /* Every layer that rounds, the greatest gain first. */
    size_t ranking_count;
    const lw_layer *const *keep_float; /* In the order in which they were chosen. */
    size_t keep_float_count;
    size_t overflowing_count;    /* So many of the first of them. */
    const lw_advice_step *steps; /* From none of them to all. */
    size_t step_count;
    double error_before;
    double error_after;
    /* ONNX Runtime quantises the weights of a kept Conv or Gemm again when it loads the model, if
     * the layers on both sides are quantised. This is `error_after` then; the choice weighs both.
     */
    double requantised_error;
    bool misses_target; /* By either of them. */

    /* On the first few samples: the twin's own error, and that of its simulation. NaN if there is
     * no twin, or the reference cannot run it on the float model's inputs. */
    double twin_error;
    double simulated_error;
    bool doubts_simulation; /* They are far apart. */
    bool skips_subgraphs;   /* Loops and branches are simulated in float32. */
} lw_advice;

/* The caller frees the advice. */
LW_API LW_MUST_USE lw_status lw_advise(const lw_advice_options *options, lw_advice **advice,
                                       lw_error *error);
LW_API void lw_advice_free(lw_advice *advice);

LW_END_DECLS

#endif

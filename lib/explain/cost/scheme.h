/* How a float model is narrowed: which of its weights and tensors are rounded, to what, and on
 * behalf of which layers. It covers the main graph. */
#ifndef LW_EXPLAIN_COST_SCHEME_H
#define LW_EXPLAIN_COST_SCHEME_H

#include "canon/steps.h"

typedef enum lw_source_type {
    LW_SOURCE_WEIGHTS,        /* Of one layer. */
    LW_SOURCE_DYNAMIC_INPUTS, /* Of one layer, which quantises them to their own range. */
    LW_SOURCE_TENSOR,         /* With the tensors that its elements are only moved to. */
} lw_source_type;

/* One source of error. It is gone once all its holders are kept in float. */
typedef struct lw_error_source {
    lw_source_type type;
    const lw_tensor *tensor;
    lw_list holders; /* size_t: layer ids. None if no choice of layers takes it away. */
} lw_error_source;

typedef struct lw_layer_rounding {
    bool is_narrow;          /* It can be kept in float. */
    lw_array *weights;       /* By input, with data where one is rounded; or NULL. */
    unsigned dynamic_inputs; /* Bit i: input i. */
    const lw_error_source *of_weights;
    const lw_error_source *of_inputs;
} lw_layer_rounding;

typedef struct lw_tensor_rounding {
    lw_steps steps;
    const lw_layer *maker;    /* The narrow layer that gives it, perhaps through an activation. */
    lw_error_source *source;  /* NULL if it is not rounded. */
    const lw_tensor *in_twin; /* For an input or an output; NULL if the twin has none like it. */
} lw_tensor_rounding;

typedef struct lw_scheme {
    const lw_network *network;
    lw_dtype precision; /* Unknown if tensors have steps. */
    /* As with quantise and dequantise layers, a tensor that one reader needs rounded is so for all.
     */
    bool rounds_for_all_readers;
    lw_layer_rounding *layers;   /* By id. */
    lw_tensor_rounding *tensors; /* By id. */
    lw_error_source *sources;
    size_t source_count;
    lw_arena arena;
} lw_scheme;

/* Close the scheme even if these fail. */

/* twin.c: with the twin's own scales, zero points and rounded weights. */
LW_MUST_USE lw_status lw_scheme_of_twin(lw_scheme *self, const lw_network *network,
                                        const lw_network *twin, lw_error *error);
/* scheme.c */
LW_MUST_USE lw_status lw_scheme_of_precision(lw_scheme *self, const lw_network *network,
                                             lw_dtype precision, lw_error *error);
void lw_scheme_close(lw_scheme *self);

/* Whether a layer is kept, and yet has its weights quantised when ONNX Runtime loads the model.
 * That does so for a Conv or a Gemm whose input and result are both quantised. `kept` is by layer
 * id. */
bool lw_is_requantised(const lw_scheme *self, const bool *kept, const lw_layer *layer);

/* The rectifier that alone reads a tensor, and that a quantiser folds into its range; or NULL. */
const lw_layer *lw_fused_activation(const lw_tensor *tensor);

/* The steps of making one: first this, */
LW_MUST_USE lw_status lw_scheme_open(lw_scheme *self, const lw_network *network, lw_error *error);
/* then the steps, the narrow layers and their weights, for which this makes room in float32, */
LW_MUST_USE lw_status lw_scheme_add_weight(lw_scheme *self, const lw_layer *layer, size_t input,
                                           const lw_shape *shape, lw_error *error);
/* and last the sources. */
LW_MUST_USE lw_status lw_scheme_finish(lw_scheme *self, lw_error *error);

/* Rounds an array of float32 to a narrower float type. */
void lw_round_to_precision(lw_array *array, lw_dtype precision);

#endif

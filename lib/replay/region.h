/* The layers between a recorded value and the recorded values that it was computed from. */
#ifndef LW_REPLAY_REGION_H
#define LW_REPLAY_REGION_H

#include "ops/rounding/behaviour.h"
#include "trace/recording.h"

typedef enum lw_reach {
    LW_FROM_NEAREST, /* Stop at whatever the run recorded. */
    LW_FROM_INPUTS,  /* Go back to the model's inputs. */
} lw_reach;

typedef struct lw_region_input {
    const lw_tensor *tensor;
    const lw_recording *recording;
    const lw_recorded_value *value;
} lw_region_input;

/* Start from {.network, .recording}. It is reused from one value to the next. */
typedef struct lw_region {
    const lw_network *network;
    const lw_recording *recording;
    const lw_recording
        *lender; /* Supplies the model's inputs if the run lacks them; may be NULL. */

    const lw_tensor *target;
    lw_list layers;       /* const lw_layer *, in the order of execution. */
    lw_list inputs;       /* lw_region_input */
    const char *obstacle; /* Why it cannot be replayed, or NULL. */
    bool is_unordered;    /* The target may come in any order, or with any padding. */
    bool is_random;
    bool has_nan;       /* Among its inputs. */
    bool has_nonfinite; /* Likewise. */
    bool has_float64;
    lw_behaviour behaviour; /* Of any of its layers, or of those inside them. */
    bool multiplies;        /* Likewise. */
    bool is_cascade;        /* It rounds to a grid so often that ties tip one another. */

    size_t *seen; /* By tensor id, then by layer id: the last search that met it. */
    size_t search;
} lw_region;

LW_MUST_USE lw_status lw_region_find(lw_region *region, const lw_recorded_value *value,
                                     lw_reach reach, lw_error *error);

/* The value of `tensor` that `user` was computed from; without one if none can be used. */
lw_region_input lw_region_lookup(const lw_region *region, const lw_tensor *tensor,
                                 const lw_recorded_value *user);

/* Allocates the input's elements, in a type that kernels take for its tensor. */
LW_MUST_USE lw_status lw_region_read(const lw_region_input *input, lw_array *array,
                                     lw_error *error);

/* Whether the layer is one of the region's. */
bool lw_region_holds(const lw_region *region, const lw_layer *layer);

/* Appends those of its layers that handle data, and not only work out a field such as a shape. */
LW_MUST_USE lw_status lw_region_data_layers(lw_region *region, lw_list *layers, lw_error *error);

void lw_region_free(lw_region *region);

#endif

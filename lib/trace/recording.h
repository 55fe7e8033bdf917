/* A run loaded from a trace: its graph and its values, but not their elements. */
#ifndef LW_TRACE_RECORDING_H
#define LW_TRACE_RECORDING_H

#include "trace/database.h"

typedef struct lw_recorded_layer lw_recorded_layer;

typedef struct lw_recorded_tensor {
    const char *name;
    lw_dtype dtype; /* As the model declares it. */
    bool is_constant;
    bool is_output;
    const lw_recorded_layer *producer;
} lw_recorded_tensor;

struct lw_recorded_layer {
    size_t id;
    const char *name;
    const char *label;
    lw_origin origin;
    const char *kind;
    const char *title;
    const char *source_op;
    const lw_recorded_layer *owner; /* The layer whose sub-graph it is in. */
    bool is_random;
    const size_t *inputs; /* Tensor ids, captures included. */
    size_t input_count;
};

/* Stands in for the values of a recording that is in no trace. Loops have none. */
typedef struct lw_lender {
    const lw_recorded_value *(*find)(void *context, const char *tensor);
    lw_status (*read)(void *context, const lw_recorded_value *value, lw_array *array,
                      lw_error *error);
    void *context;
} lw_lender;

struct lw_recording {
    lw_lender lender;
    lw_trace *trace;
    bool owns_trace;
    lw_run_summary summary;
    lw_arena arena;
    lw_list notes;             /* const char * */
    lw_list values;            /* lw_recorded_value */
    lw_recorded_layer *layers; /* By id. */
    size_t layer_count;
    lw_recorded_tensor *tensors; /* By id. */
    size_t tensor_count;
    lw_map tensors_by_name;
    const lw_recorded_value **index; /* The values by sample, tensor, iteration and role. */
};

LW_MUST_USE lw_status lw_recording_load_graph(lw_recording *recording, lw_error *error);

/* NULL if there is none. */
const lw_recorded_value *lw_recording_find(const lw_recording *recording, size_t sample,
                                           const char *tensor, const char *iteration,
                                           lw_value_role role);

/* The value that stands for a tensor: as input, as untouched output, or else as traced. */
const lw_recorded_value *lw_recording_find_final(const lw_recording *recording, size_t sample,
                                                 const char *tensor, const char *iteration);

/* "strides=[2, 2] groups=8": the layer's fields that are not at their defaults. */
LW_MUST_USE lw_status lw_recording_describe_layer(const lw_recording *recording,
                                                  const lw_recorded_layer *layer, lw_text *text,
                                                  lw_error *error);

/* Whether two values have the same type, shape and bytes. */
bool lw_values_identical(const lw_recorded_value *a, const lw_recorded_value *b);

#endif

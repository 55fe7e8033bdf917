/* A small model as plain data, which is cheap to copy and to change. Its lists and elements are
 * borrowed from an arena. */
#ifndef LW_JOBS_EXERCISE_SKETCH_H
#define LW_JOBS_EXERCISE_SKETCH_H

#include "base/arena.h"

#include <layerwalk/network.h>

enum {
    LW_SKETCH_LAYERS = 16,
    LW_SKETCH_TENSORS = 64,
    LW_SKETCH_PORTS = 12,
    LW_NO_TENSOR = -1,
    LW_SKETCH_ELEMENTS = 1 << 13, /* The most in one tensor. */
};

typedef enum lw_content {
    LW_CONTENT_ANY,
    LW_CONTENT_POSITIVE,
    LW_CONTENT_SCALE, /* Of quantised codes. */
    LW_CONTENT_RANGE, /* Between two bounds. */
} lw_content;

/* One that no layer computes is a constant or an input. One that no layer reads is an output. */
typedef struct lw_sketch_tensor {
    const char *name;
    lw_array array; /* A result has data once the reference has computed it. */
    lw_content content;
    bool is_constant;
    bool is_shown; /* It is an output, even if a layer reads it. */
} lw_sketch_tensor;

typedef struct lw_sketch_layer {
    lw_descriptor descriptor;
    int inputs[LW_SKETCH_PORTS]; /* Places among the tensors, or LW_NO_TENSOR. */
    size_t input_count;
    int outputs[LW_SKETCH_PORTS];
    size_t output_count;
} lw_sketch_layer;

typedef struct lw_sketch {
    lw_sketch_layer layers[LW_SKETCH_LAYERS];
    size_t layer_count;
    lw_sketch_tensor tensors[LW_SKETCH_TENSORS];
    size_t tensor_count;
    int opset; /* If ONNX cannot express the layers in this one, the lowest that can is taken. */
} lw_sketch;

/* Fails with LW_ERROR_LIMIT if the sketch is full. The tensor is named after its role. */
LW_MUST_USE lw_status lw_sketch_add_tensor(lw_sketch *sketch, lw_arena *arena, const char *role,
                                           lw_sketch_tensor tensor, int *place);
LW_MUST_USE lw_status lw_sketch_add_layer(lw_sketch *sketch, const lw_sketch_layer *layer);
/* NULL if no layer computes the tensor. */
const lw_sketch_layer *lw_sketch_producer(const lw_sketch *sketch, int tensor);

/* Fails if a shape rule does. The network borrows the elements, and the caller frees it. */
LW_MUST_USE lw_status lw_sketch_build(const lw_sketch *sketch, lw_network **network,
                                      lw_error *error);

#endif

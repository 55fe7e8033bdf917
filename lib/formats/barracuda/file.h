/* The contents of a .nn file: lists of inputs, outputs, memories and layers, then all weights. */
#ifndef LW_FORMATS_BARRACUDA_FILE_H
#define LW_FORMATS_BARRACUDA_FILE_H

#include "formats/format.h"

typedef struct nn_input {
    const char *name;
    lw_ints shape;
} nn_input;

/* State that the runtime carries from one run's `output` to the next one's `input`. */
typedef struct nn_memory {
    nn_input input;
    const char *output;
} nn_memory;

typedef struct nn_weight {
    const char *name;
    lw_ints dims;
    int64_t offset; /* Both in float32s. */
    int64_t length;
    int64_t item_size;
    lw_array array;
} nn_weight;

/* Every type of layer has the same fields, and gives them its own meaning. */
typedef struct nn_layer {
    const char *name; /* Also that of its result. */
    int64_t type;
    int64_t activation;
    lw_ints pad;
    lw_ints stride;
    lw_ints pool;
    int64_t axis;
    double alpha;
    double beta;
    lw_names inputs;
    nn_weight *weights;
    size_t weight_count;
} nn_layer;

typedef struct nn_file {
    nn_input *inputs;
    size_t input_count;
    lw_names outputs;
    nn_memory *memories;
    size_t memory_count;
    nn_layer *layers;
    size_t layer_count;
} nn_file;

bool nn_recognise(lw_bytes bytes);
/* The weights stay in `bytes`; all else is in the arena. */
LW_MUST_USE lw_status nn_parse(lw_bytes bytes, lw_arena *arena, nn_file *file, lw_error *error);

#endif

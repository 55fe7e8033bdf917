/* One of the file's layers on its way to becoming one of ours, and what converters use. Every
 * tensor is float32 of [batch, height, width, channels]. */
#ifndef LW_FORMATS_BARRACUDA_NODE_H
#define LW_FORMATS_BARRACUDA_NODE_H

#include "formats/barracuda/file.h"
#include "formats/steps.h"

enum {
    NN_ACTIVATION = 50,
    NN_LOAD = 255,
};

/* The code of an Activation layer with this function. */
#define NN_FUNCTION(number) ((INT64_C(1) << 32) + (number))

typedef struct nn_reader {
    lw_builder *builder;
    lw_error *error;
    lw_arena arena;
    lw_map results; /* The names of all layers. */
    lw_map vectors; /* The tensors whose height and width are known to be 1. */
} nn_reader;

typedef struct nn_node {
    lw_draft draft;
    nn_reader *reader;
    const nn_layer *layer;
    int variant;
    bool takes_vectors;
    bool gives_vector; /* Starts as `takes_vectors`. */
} nn_node;

typedef struct nn_converter {
    lw_operator operator;
    int64_t code;
    void (*convert)(nn_node *node); /* NULL if the kind's defaults are right. */
    int variant;
} nn_converter;

#define NN_FIELDS(node, kind) (&(node)->draft.descriptor.as.kind)

extern const lw_operator_table nn_elementwise_table;
extern const lw_operator_table nn_movement_table;
extern const lw_operator_table nn_weighted_table;
extern const lw_operator_table nn_window_table;

LW_MUST_USE lw_status nn_read_layer(nn_reader *reader, const nn_layer *layer, lw_arena *scratch);
/* Notes whether a tensor that is not a layer's result is a vector. */
LW_MUST_USE lw_status nn_note_shape(nn_reader *reader, const char *name, lw_shape shape);

/* Declines unless the layer has exactly this many inputs and weights. */
bool nn_expect(nn_node *node, size_t inputs, size_t weights);
/* Adds one of the layer's weights with this shape, and gives its name. */
const char *nn_add_weight(nn_node *node, size_t index, lw_shape shape);
/* The same, as a list. */
const char *nn_add_vector(nn_node *node, size_t index);
/* The layer's axis, from 0 to 3. */
int64_t nn_axis(nn_node *node);

#endif

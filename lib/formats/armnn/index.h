/* The layers of an .armnn file, how they are connected, and what their results are called. The
 * reader and the runner share it, so that they agree on names. */
#ifndef LW_FORMATS_ARMNN_INDEX_H
#define LW_FORMATS_ARMNN_INDEX_H

#include "base/flatbuffers.h"
#include "formats/format.h"

/* The places of fields in their tables. */
enum {
    ARMNN_GRAPH_LAYERS = 0,
    ARMNN_GRAPH_INPUTS = 1,
    ARMNN_GRAPH_OUTPUTS = 2,
    ARMNN_GRAPH_FEATURES = 3,

    ARMNN_BASE_INDEX = 0,
    ARMNN_BASE_NAME = 1,
    ARMNN_BASE_INPUTS = 3,
    ARMNN_BASE_OUTPUTS = 4,
};

/* Members of the union of layers. */
enum {
    ARMNN_CONSTANT = 5,
    ARMNN_INPUT = 9,
    ARMNN_OUTPUT = 11,
};

/* An output slot. */
typedef struct armnn_result {
    const char *name;
    lw_fb_table info;
    const struct armnn_layer *layer;
    uint32_t slot;
    bool is_used;
} armnn_result;

typedef struct armnn_layer {
    int64_t code;
    lw_fb_table table;
    lw_fb_table base;
    uint32_t index;  /* By which connections refer to it. */
    int32_t binding; /* By which a program refers to an input or an output. */
    const char *name;
    armnn_result **inputs;
    size_t input_count;
    armnn_result *results;
    size_t result_count;
    /* An output's name among the tensors. If that is not its input's, it stands for a copy. */
    const char *port;
} armnn_layer;

/* Start from {.file.bytes = ...}. It must not move, and is freed whether or not it was built. */
typedef struct armnn_index {
    lw_fb_file file;
    lw_fb_table graph;
    lw_arena arena;
    armnn_layer *layers;
    size_t count;
    lw_map results; /* Name to armnn_result *. */
} armnn_index;

bool armnn_recognise(lw_bytes bytes);
LW_MUST_USE lw_status armnn_index_build(armnn_index *index, lw_error *error);
void armnn_index_free(armnn_index *index);

#endif

/* The visitor that writes ONNX. */
#ifndef LAYERWALK_EXPORT_H
#define LAYERWALK_EXPORT_H

#include <layerwalk/run.h>

#include <stdio.h>

LW_BEGIN_DECLS

/* Some of a network's layers, as a model of their own. Of each input and output, the tensor and the
 * array's type and shape are used. */
typedef struct lw_export_part {
    const lw_layer *const *layers; /* Ordered by id. */
    size_t layer_count;
    const lw_value *inputs;
    size_t input_count;
    const lw_value *outputs;
    size_t output_count;
} lw_export_part;

enum {
    LW_LOWEST_OPSET = 7,
    LW_HIGHEST_OPSET = 29,
};

/* {0} gives the defaults. */
typedef struct lw_export_options {
    int opset;                  /* 0 takes the lowest that can express every layer. */
    const lw_export_part *part; /* NULL writes the whole network. */
    /* Keeps what a plainer form would hide from a runtime: a pool's ceil_mode, and a permutation
     * that moves nothing. */
    bool is_literal;
} lw_export_options;

/* Writes a network of any format, with the names and shapes of its inputs and outputs. A part of an
 * ONNX model, and one that is written in its own opset, keep the operators of the file. Past 2 GB,
 * the weights go to a second file: the path with ".data" added. `options` may be NULL. The error
 * names the layers that ONNX cannot express, or that need a higher opset. */
LW_API LW_MUST_USE lw_status lw_export(const lw_network *network, const lw_export_options *options,
                                       const char *path, lw_error *error);

/* The same to a stream, whose errors its owner checks. The weights must be under 2 GB. */
LW_API LW_MUST_USE lw_status lw_export_to_stream(const lw_network *network,
                                                 const lw_export_options *options, FILE *stream,
                                                 lw_error *error);

/* Writes one array as a TensorProto, the form of ONNX's test data. */
LW_API LW_MUST_USE lw_status lw_export_array(const char *name, const lw_array *array,
                                             const char *path, lw_error *error);

LW_END_DECLS

#endif

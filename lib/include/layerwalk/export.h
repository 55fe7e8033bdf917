/* The visitor that writes ONNX. */
#ifndef LAYERWALK_EXPORT_H
#define LAYERWALK_EXPORT_H

#include <layerwalk/run.h>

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

/* Writes the network, or only `part` if that is not NULL. Each layer keeps the operator and the
 * opset that it has in its file, so the network must have been read from ONNX. Past 2 GB, the
 * weights go to a second file: the path with ".data" added. */
LW_API LW_MUST_USE lw_status lw_export(const lw_network *network, const lw_export_part *part,
                                       const char *path, lw_error *error);

/* Writes one array as a TensorProto, the form of ONNX's test data. */
LW_API LW_MUST_USE lw_status lw_export_array(const char *name, const lw_array *array,
                                             const char *path, lw_error *error);

LW_END_DECLS

#endif

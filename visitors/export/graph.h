/* Encoding a network's graph, all but the main graph's weights. */
#ifndef LW_VISITORS_EXPORT_GRAPH_H
#define LW_VISITORS_EXPORT_GRAPH_H

#include <layerwalk/export.h>
#include <layerwalk/list.h>

#include <stdio.h>

enum {
    LW_ONNX_GRAPH_INITIALIZER = 5,
};

/* Where large weights go instead of into the model. */
typedef struct lw_weight_file {
    const char *location; /* NULL if there is none. */
    FILE *stream;
    size_t size;
} lw_weight_file;

/* Appends the weight's TensorProto as a field. Sets `pending` to the elements if they are to follow
 * in the buffer's place, and to no data if they have gone to the file. */
LW_MUST_USE lw_status lw_encode_weight(lw_text *buffer, const lw_tensor *weight,
                                       lw_weight_file *file, lw_array *pending, lw_error *error);

/* Appends the fields of the main GraphProto, and lists the weights (const lw_tensor *) that it
 * needs. Those of sub-graphs are encoded with them. */
LW_MUST_USE lw_status lw_encode_graph(const lw_network *network, const lw_export_part *part,
                                      lw_weight_file *file, lw_text *buffer, lw_list *weights,
                                      lw_error *error);

#endif

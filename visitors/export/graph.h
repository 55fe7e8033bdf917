/* Encoding a network's graph, all but the main graph's weights. */
#ifndef LW_VISITORS_EXPORT_GRAPH_H
#define LW_VISITORS_EXPORT_GRAPH_H

#include "scribe.h"

#include <stdio.h>

/* Where large weights go instead of into the model. */
typedef struct lw_weight_file {
    const char *location; /* NULL if there is none. */
    FILE *stream;
    size_t size;
} lw_weight_file;

/* What a layer asks of the model. */
typedef struct lw_demand {
    int opset;
    const char *refusal;
} lw_demand;

/* The caller fills in the first part, and the scribe's network and opset. */
typedef struct lw_encoder {
    lw_scribe scribe;
    const lw_export_part *part;
    bool repeats_source; /* Every node is written as it stands in the network's ONNX file. */
    lw_weight_file *file;

    lw_text fields;     /* Of the main GraphProto. The scribe lists its weights. */
    lw_demand *demands; /* By layer id. */
    struct lw_frame *frame;
} lw_encoder;

/* Free the encoder even if this fails. A layer's refusal is no failure. */
LW_MUST_USE lw_status lw_encode_graph(lw_encoder *self, lw_error *error);
void lw_encoder_free(lw_encoder *self);

/* Appends the weight's TensorProto as a field. Sets `pending` to the elements if they are to follow
 * in the buffer's place, and to no data if they have gone to the file. */
void lw_encode_weight(lw_text *buffer, const lw_weight *weight, lw_weight_file *file,
                      lw_array *pending);

#endif

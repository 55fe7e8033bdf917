/* How a network's parts were encoded in its file. A writer of the same format can repeat them,
 * which keeps what descriptors leave out: an operator's version, and the attributes of an opaque
 * layer. Everything is borrowed from the network, and empty if the network came from no file. */
#ifndef LAYERWALK_SOURCE_H
#define LAYERWALK_SOURCE_H

#include <layerwalk/network.h>

LW_BEGIN_DECLS

typedef struct lw_encoding {
    const void *bytes;
    size_t size;
} lw_encoding;

typedef struct lw_layer_source {
    lw_encoding encoding; /* In ONNX, the NodeProto without its graph attributes. */
    const char *domain;   /* Of its operator, if there is an encoding. */
    /* What the encoding refers to, which includes the constants that were lifted into fields. NULL
     * where an optional input is left out. */
    const lw_tensor *const *inputs;
    size_t input_count;
    /* The attribute of each sub-graph. NULL if they are defined elsewhere, as a function's body is.
     */
    const char *const *graph_attributes;
} lw_layer_source;

LW_API const lw_layer_source *lw_layer_get_source(const lw_layer *layer);

/* In ONNX, the ValueInfoProto that declares it. */
LW_API lw_encoding lw_tensor_encoding(const lw_tensor *tensor);

typedef struct lw_network_source {
    int opset; /* Of ONNX's default domain; 0 for a network of another format. */
    int ir_version;
    lw_encoding header; /* The ModelProto without its graph: versions, opsets and functions. */
    lw_encoding notes;  /* Of those fields, the metadata and the opsets of other domains. */
} lw_network_source;

LW_API const lw_network_source *lw_network_get_source(const lw_network *network);

LW_END_DECLS

#endif

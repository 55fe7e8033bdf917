/* ONNX's messages in the protobuf wire format, appended to a buffer. */
#ifndef LW_VISITORS_EXPORT_WIRE_H
#define LW_VISITORS_EXPORT_WIRE_H

#include <layerwalk/network.h>
#include <layerwalk/protobuf.h>

/* The fields of ONNX's messages that several files write. */
enum {
    LW_GRAPH_NODE = 1,
    LW_GRAPH_NAME = 2,
    LW_GRAPH_INITIALIZER = 5,
    LW_GRAPH_INPUT = 11,
    LW_GRAPH_OUTPUT = 12,
    LW_GRAPH_VALUE_INFO = 13,
    LW_NODE_INPUT = 1,
    LW_NODE_OUTPUT = 2,
    LW_NODE_NAME = 3,
    LW_NODE_TYPE = 4,
    LW_NODE_ATTRIBUTE = 5,
};

/* An Identity node, as a field of a graph. */
void lw_wire_identity(lw_text *buffer, const char *input, const char *output);

/* A ValueInfoProto, as a field. */
void lw_wire_value_info(lw_text *buffer, unsigned field, const lw_network *network,
                        const char *name, const lw_array *type);

/* A TensorProto's fields, up to the place where its elements are to follow. */
void lw_wire_tensor_start(lw_text *buffer, const char *name, const lw_array *array);
/* A whole TensorProto's fields, for elements that are in another file. */
void lw_wire_external_tensor(lw_text *buffer, const char *name, const lw_array *array,
                             const char *location, size_t offset);

#endif

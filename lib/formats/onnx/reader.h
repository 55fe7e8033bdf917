/* The state and the parts of the ONNX reader. Converters need only node.h. */
#ifndef LW_FORMATS_ONNX_READER_H
#define LW_FORMATS_ONNX_READER_H

#include "base/protobuf.h"
#include "formats/onnx/node.h"
#include "graph/builder.h"

typedef struct lw_onnx_opset {
    const char *domain; /* "" for the default one. */
    int64_t version;
} lw_onnx_opset;

typedef struct lw_onnx_opsets {
    const lw_onnx_opset *items;
    size_t count;
} lw_onnx_opsets;

struct lw_onnx_reader {
    lw_builder *builder;
    const char *folder; /* Of the model, with its last slash. */
    lw_bytes container; /* An .ort file, which holds all external data itself. */
    lw_onnx_opsets opsets;
    lw_map operators;           /* To each lw_onnx_operator. */
    lw_map functions;           /* See function.h. */
    lw_map sequences;           /* See sequence.h. */
    const lw_onnx_node *caller; /* The call whose body is being read, or NULL. */
    size_t nodes_in_bodies;
    lw_arena arena; /* Lasts until the file is read. */
    lw_error *error;
};

/* Adds a GraphProto's contents to the builder's open graph. */
LW_MUST_USE lw_status lw_onnx_read_graph(lw_onnx_reader *reader, lw_bytes message);

/* Adds a NodeProto as a layer or a constant. */
LW_MUST_USE lw_status lw_onnx_read_node(lw_onnx_reader *reader, lw_bytes message,
                                        lw_arena *scratch);

/* Fills in the draft's origin from a NodeProto's metadata. */
LW_MUST_USE lw_status lw_onnx_read_origin(lw_draft *draft, lw_bytes message);

LW_MUST_USE lw_status lw_onnx_read_attribute(lw_bytes message, lw_arena *scratch,
                                             lw_onnx_attribute *attribute, lw_error *error);

/* Reads a TensorProto or a SparseTensorProto, with data that lasts as long as the network. */
LW_MUST_USE lw_status lw_onnx_read_weight(lw_onnx_reader *reader, lw_bytes message,
                                          lw_tensor_spec *spec);
LW_MUST_USE lw_status lw_onnx_read_sparse_weight(lw_onnx_reader *reader, lw_bytes message,
                                                 lw_tensor_spec *spec);
/* Adds the value of a Constant or a GivenTensorFill. Sets `added` unless the node is neither, or
 * has no value that is understood. */
LW_MUST_USE lw_status lw_onnx_add_constant_node(lw_onnx_node *node, bool *added);

LW_MUST_USE lw_status lw_onnx_read_value_info(lw_onnx_reader *reader, lw_bytes message,
                                              lw_arena *scratch, lw_tensor_spec *spec);

extern const lw_operator_table *const lw_onnx_tables[];

/* Makes the node's descriptor an opaque one that holds its attributes. */
LW_MUST_USE lw_status lw_onnx_make_opaque(lw_onnx_node *node);

/* These keep what source.h hands out. The node's layer is the one that was added last. */
LW_MUST_USE lw_status lw_onnx_keep_model(lw_onnx_reader *reader, lw_bytes file,
                                         uint64_t ir_version);
LW_MUST_USE lw_status lw_onnx_keep_node(lw_onnx_node *node, lw_bytes message);
void lw_onnx_keep_declaration(lw_onnx_reader *reader, const char *name, lw_bytes message);

/* Reads the OperatorSetIdProtos that are field `number` of a message. */
LW_MUST_USE lw_status lw_onnx_read_opsets(lw_onnx_reader *reader, lw_bytes message, uint32_t number,
                                          lw_onnx_opsets *opsets);
/* 0 if the domain is not imported. */
int64_t lw_onnx_opset_of(lw_onnx_opsets opsets, const char *domain);

/* Whether a version of a domain is later than the one for which the converters were written. Any
 * operator may have changed its meaning in it. */
bool lw_onnx_is_newer(const char *domain, int64_t version);

/* "ai.onnx" is another spelling of the default domain. */
const char *lw_onnx_plain_domain(const char *domain);

#endif

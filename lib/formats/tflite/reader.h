/* What the parts of the TFLite reader share. */
#ifndef LW_FORMATS_TFLITE_READER_H
#define LW_FORMATS_TFLITE_READER_H

#include "base/flatbuffers.h"
#include "formats/draft.h"
#include "formats/format.h"

/* The places of fields in their tables. */
enum {
    MODEL_OPERATOR_CODES = 1,
    MODEL_GRAPHS = 2,
    MODEL_DESCRIPTION = 3,
    MODEL_BUFFERS = 4,
    MODEL_METADATA = 6,
    MODEL_SIGNATURES = 7,

    GRAPH_TENSORS = 0,
    GRAPH_INPUTS = 1,
    GRAPH_OUTPUTS = 2,
    GRAPH_OPERATORS = 3,

    OPERATOR_CODE = 0,
    OPERATOR_INPUTS = 1,
    OPERATOR_OUTPUTS = 2,
    OPERATOR_OPTIONS = 4,
    OPERATOR_CUSTOM_OPTIONS = 5,
    OPERATOR_LARGE_OPTIONS_OFFSET = 9,
    OPERATOR_LARGE_OPTIONS_SIZE = 10,
    OPERATOR_LATER_OPTIONS = 12,

    TENSOR_SHAPE = 0,
    TENSOR_TYPE = 1,
    TENSOR_BUFFER = 2,
    TENSOR_NAME = 3,
    TENSOR_QUANTISATION = 4,
    TENSOR_IS_VARIABLE = 5,
    TENSOR_SPARSITY = 6,
    TENSOR_SIGNATURE = 7,
    TENSOR_EXTERNAL_BUFFER = 10,
};

typedef struct tflite_builtin {
    const char *name;
    int64_t newest_version;
} tflite_builtin;

typedef struct tflite_code {
    const char *type;
    bool is_custom;
    int64_t version;
    bool is_newer; /* Than the converters, so it may have another meaning. */
} tflite_code;

typedef struct tflite_reader {
    lw_builder *builder;
    lw_error *error;
    lw_arena arena;
    lw_fb_file file;
    lw_fb_table model;
    tflite_code *codes;
    size_t code_count;
    lw_map converters;    /* Type to tflite_converter *. */
    lw_map names;         /* Every tensor name that is taken, in any graph. */
    lw_map variables;     /* Container and name to tflite_variable *. */
    size_t budget;        /* How many more tensors and operators may be read. */
    bool *was_called;     /* By sub-graph: whether a CALL_ONCE has run it. */
    bool is_initialising; /* The sub-graph of a CALL_ONCE is being read. */
    int depth;
} tflite_reader;

/* A resource variable. Reading follows the order of execution, so it has one value at a time. */
typedef struct tflite_variable {
    const char *name;
    const char *value;   /* The tensor that was last assigned to it, or NULL. */
    const char *initial; /* The one that a CALL_ONCE assigned, or NULL. */
} tflite_variable;

/* What an index of a sub-graph's tensors stands for at present. */
typedef struct tflite_slot {
    const char *name;
    bool is_defined;
    bool is_spent; /* A state that an operator has since overwritten. */
    tflite_variable *variable;
} tflite_slot;

/* One reading of a sub-graph. It is read again for each operator that calls it. */
typedef struct tflite_scope {
    tflite_reader *reader;
    lw_fb_table graph;
    tflite_slot *slots;
    size_t slot_count;
    lw_array inputs; /* Indices of slots, all in range. */
    lw_array outputs;
    lw_fb_table previous; /* Where the operator that was read last starts. */
} tflite_scope;

static inline lw_status tflite_status(const tflite_reader *reader) {
    return lw_fb_status(&reader->file, "TFLite", reader->error);
}

/* codes.c. NULL, and the unknown type, for numbers that are newer than this reader. */
const tflite_builtin *tflite_find_builtin(int64_t code);
lw_dtype tflite_dtype(int64_t code);

/* tensor.c */

/* Takes `wanted`, or else that with "_NUMBER" after it. NULL if there is no memory. */
const char *tflite_take_name(tflite_reader *reader, const char *wanted);
/* The name, type, shape and quantisation that the file states. */
LW_MUST_USE lw_status tflite_describe(const tflite_scope *scope, size_t index, lw_arena *scratch,
                                      lw_tensor_spec *spec);
/* Adds a tensor that is used before anything gives it a value, as a weight. */
LW_MUST_USE lw_status tflite_define(const tflite_scope *scope, size_t index, lw_arena *scratch);
/* The bytes of an entry of the model's buffers, within the FlatBuffer or after it. */
LW_MUST_USE lw_status tflite_buffer(const tflite_reader *reader, size_t index, lw_bytes *bytes);

/* sparse.c. `dense` has its type, its shape and zeroed data. */
LW_MUST_USE lw_status tflite_expand(lw_fb_table sparsity, lw_bytes values, lw_array *dense,
                                    lw_error *error);

/* graph.c */

LW_MUST_USE lw_status tflite_open_scope(tflite_reader *reader, int64_t index, tflite_scope *scope);
/* The slot of an entry of a list of indices; NULL if the list is shorter or the entry is -1. */
tflite_slot *tflite_slot_at(const tflite_scope *scope, const lw_array *list, size_t place);
/* Makes one of the sub-graph's inputs an input of the builder's open graph. */
LW_MUST_USE lw_status tflite_add_input(const tflite_scope *scope, size_t place);
/* Adds the operators to the builder's open graph, and leaves every output defined. */
LW_MUST_USE lw_status tflite_read_operators(tflite_scope *scope);
/* Requires indices of slots, or -1 if `optional`. */
LW_MUST_USE lw_status tflite_check_indices(const tflite_scope *scope, const lw_array *list,
                                           bool optional);

/* operator.c */
LW_MUST_USE lw_status tflite_read_operator(tflite_scope *scope, lw_fb_table table,
                                           lw_arena *scratch);

#endif

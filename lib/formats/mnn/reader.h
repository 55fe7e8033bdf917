/* What the parts of the MNN reader share. */
#ifndef LW_FORMATS_MNN_READER_H
#define LW_FORMATS_MNN_READER_H

#include "base/flatbuffers.h"
#include "formats/draft.h"
#include "formats/format.h"
#include "ops/fold.h"

/* How MNN holds a tensor. A packed one (NC4HW4) has the shape and the meaning of NCHW. */
typedef enum mnn_order {
    MNN_NCHW,
    MNN_NHWC,
    MNN_PACKED,
} mnn_order;

/* The fields that more than one part reads. */
enum {
    MNN_NET_DESCRIPTIONS = 1,
    MNN_NET_OPERATORS = 3,
    MNN_NET_SUBGRAPHS = 10,
    MNN_SUBGRAPH_OPERATORS = 4,
    MNN_OP_INPUTS = 0,
    MNN_OP_OUTPUTS = 4,
    MNN_OP_TYPE = 5,
};

/* What calibration found for a tensor. All but the scale are codes. */
typedef struct mnn_range {
    double scale;
    double zero;
    double lowest;
    double highest;
} mnn_range;

typedef struct mnn_slot {
    const char *stated_name;
    const char *name; /* Of the tensor that it now holds. */
    size_t writes_left;
    mnn_order order;
    bool is_defined;
    bool is_used;
    bool is_result;
    bool is_given_out;      /* The file names it as an output. */
    const mnn_range *range; /* NULL unless it is calibrated. */
    bool holds_codes;       /* Of that range. */
    const char *other_form; /* The same as floats if it holds codes, and else as codes; or NULL. */
} mnn_slot;

/* The file declares no shapes, yet the meaning of some operators depends on them. So they are
 * inferred as the layers are added. */
typedef struct mnn_foresight {
    lw_list facts; /* lw_facts, by tensor id. */
    lw_arena arena;
    lw_engine engine;
} mnn_foresight;

/* The graph that is being read. Each sub-graph numbers its tensors anew. */
typedef struct mnn_scope {
    const lw_graph *graph;
    mnn_slot *slots;
    size_t slot_count;
    lw_fb_table previous; /* Where the operator that was read last starts. */
    bool is_calibrated;
} mnn_scope;

typedef struct mnn_reader {
    lw_builder *builder;
    lw_error *error;
    const lw_model_file *source;
    lw_fb_file file;
    lw_fb_table net;
    lw_arena arena;
    lw_map converters;
    lw_map names; /* Those of every graph, to mnn_slot *. */
    mnn_scope scope;
    size_t budget; /* Bytes that may still be read or made; tables can share their vectors. */
    mnn_foresight foresight;
    lw_bytes weights;
    const char *weights_missing;
} mnn_reader;

/* NULL for a number that has no name. */
const char *mnn_type_name(int64_t type);
/* The type in which MNN computes what the file declares: it has no bool, and nothing of 64 bits. */
lw_dtype mnn_dtype(int64_t type);

LW_MUST_USE lw_status mnn_spend(mnn_reader *reader, size_t bytes);
/* NULL means out of memory. */
const char *mnn_operator_type(lw_fb_table table, lw_arena *arena);
/* Gives each slot its range, stated or handed on. */
LW_MUST_USE lw_status mnn_read_ranges(mnn_reader *reader);
LW_MUST_USE lw_status mnn_read_operator(mnn_reader *reader, lw_fb_table table, lw_arena *scratch);

/* graph.c. The numbers are those of the table's fields. */

LW_MUST_USE lw_status mnn_read_name(mnn_reader *reader, lw_fb_table table, unsigned list,
                                    size_t index, const char **name);
/* Makes the builder's open graph the reader's scope, with a slot for each tensor. */
LW_MUST_USE lw_status mnn_open_scope(mnn_reader *reader, lw_fb_table graph, unsigned tensors,
                                     unsigned operators);
LW_MUST_USE lw_status mnn_read_operators(mnn_reader *reader, lw_fb_table graph, unsigned operators);

/* Takes in the new tensors and, unless it is NULL, the layer that was just added. */
LW_MUST_USE lw_status mnn_foresee(mnn_reader *reader, lw_layer *layer, lw_arena *scratch);
LW_MUST_USE lw_status mnn_foresee_last(mnn_reader *reader, lw_arena *scratch);
/* Drops what was known of tensors that the builder has taken back. */
void mnn_forget_taken_back(mnn_reader *reader);
/* States what no rule can tell, of a tensor that enters or leaves a sub-graph. */
LW_MUST_USE lw_status mnn_foretell(mnn_reader *reader, const char *name, lw_array known);
/* Of unknown type and rank if nothing is known. It has data only if that is certain. */
lw_array mnn_foreseen(const mnn_reader *reader, const char *name);

#endif

/* An operator of any format, on its way to becoming one layer.
 *
 * A reader states what the file says and calls lw_draft_begin(). A converter then fills in the
 * descriptor, lw_draft_finish() checks it, and lw_draft_add() adds the layer. Nothing that a
 * converter calls fails: the first failure is kept in `status`, and what is returned after it is
 * harmless. A converter that cannot give an operator its exact meaning declines it, and the layer
 * becomes opaque. So does one with an input or an option that its converter did not read. */
#ifndef LW_FORMATS_DRAFT_H
#define LW_FORMATS_DRAFT_H

#include "base/flatbuffers.h"
#include "graph/builder.h"

enum {
    LW_DRAFT_MAX_BINDINGS = 8,
    LW_DRAFT_MAX_GRAPHS = 8,
};

typedef struct lw_draft {
    /* The reader's part. */
    lw_builder *builder;
    lw_arena *scratch; /* Lasts until the layer is added. */
    lw_error *error;
    const char *name;   /* "" if it has none. */
    const char *type;   /* The operator, as `source_ops` counts it. */
    const char *domain; /* "" unless the format has sets of operators. */
    lw_names inputs;    /* As in the file, with "" for one that is left out. */
    lw_names outputs;
    lw_origin origin; /* Optional. graph/origin.h reads it from a Python stack trace. */

    /* What the converter makes of it. */
    lw_descriptor descriptor;
    const char **layer_inputs; /* Starts as a copy of `inputs`. */
    size_t layer_input_count;
    lw_names layer_outputs; /* Empty if they are those of the file. */
    lw_field_input bindings[LW_DRAFT_MAX_BINDINGS];
    size_t binding_count;
    const lw_graph *subgraphs[LW_DRAFT_MAX_GRAPHS];
    size_t subgraph_count;
    bool *input_was_read; /* By its place in the file. */
    bool has_body;
    lw_fb_watch options; /* Of a FlatBuffers format. */
    lw_builder_mark start;
    bool declined;
    lw_status status;
} lw_draft;

/* Notes what the builder holds, and opens the draft for its converter. */
void lw_draft_begin(lw_draft *draft, lw_kind kind);
/* Declines if the converter left an input or a watched option unread, or if the kind has no room
 * for the inputs and outputs. If it is declined, takes back all that the converter added to the
 * builder. Tells whether the operator must become opaque. */
bool lw_draft_finish(lw_draft *draft);
/* Starts from a kind's default descriptor and the file's inputs. */
void lw_draft_open(lw_draft *draft, lw_kind kind);
void lw_draft_decline(lw_draft *draft);
/* Whether it has neither failed nor been declined. */
bool lw_draft_is_well(const lw_draft *draft);
/* Declines unless the condition holds. Tells whether the draft is still well. */
bool lw_draft_require(lw_draft *draft, bool condition);
/* Keeps a status if it is the first failure. Tells whether there has been none. */
bool lw_draft_try(lw_draft *draft, lw_status status);
/* Forgets what the converter did. `attributes` are sorted here. */
void lw_draft_make_opaque(lw_draft *draft, lw_attribute *attributes, size_t count);
/* The same for a FlatBuffers table of options, whose fields are known only by their places. The
 * lists and strings that they refer to are `contents`, and their weights in another file
 * `external`. */
void lw_draft_make_opaque_options(lw_draft *draft, lw_fb_table options, lw_bytes contents,
                                  lw_bytes external);
/* An attribute for bytes that cannot be spelt out: their size and hash. */
lw_attribute lw_draft_pin(lw_draft *draft, const char *name, lw_bytes bytes);
lw_layer_spec lw_draft_spec(const lw_draft *draft);
/* Adds the layer to the builder's open graph. It does not count the operator. */
LW_MUST_USE lw_status lw_draft_add(const lw_draft *draft);

/* Memory that lasts until the layer is added. */

/* Zeroed; NULL if there is none. */
void *lw_draft_scratch(lw_draft *draft, size_t count, size_t size);
/* "" if there is no memory. */
const char *lw_draft_format(lw_draft *draft, const char *format, ...) LW_PRINTF(2);
/* The same for a text, which is freed. */
const char *lw_draft_take_text(lw_draft *draft, lw_text *text);
/* A copy, for a list such as LW_INTS(height, width), which ends with its function. */
lw_ints lw_draft_ints(lw_draft *draft, lw_ints list);
lw_floats lw_draft_floats(lw_draft *draft, lw_floats list);
/* The elements of an array; none if it is NULL or has no data. */
lw_ints lw_draft_read_ints(lw_draft *draft, const lw_array *array);
lw_floats lw_draft_read_floats(lw_draft *draft, const lw_array *array);
/* From `first`, up to but without `end`. */
lw_ints lw_draft_axes(lw_draft *draft, int64_t first, int64_t end);
/* From a pair for each axis to all that come before, and then all that come after. Declines a list
 * of odd length. */
lw_ints lw_draft_unzip(lw_draft *draft, lw_ints pairs);

/* Inputs and outputs, by their places in the file. */

bool lw_draft_has_input(const lw_draft *draft, size_t index);
bool lw_draft_has_output(const lw_draft *draft, size_t index);
/* NULL if it is left out or not yet defined. Shapes are inferred later, so a result has only the
 * type and shape that the file declares for it. */
const lw_tensor *lw_draft_input(const lw_draft *draft, size_t index);
/* The input's elements if it is a weight that has them, and otherwise NULL. */
const lw_array *lw_draft_constant_input(const lw_draft *draft, size_t index);

/* An input counts as read if the layer, one of its fields or a step takes it, or once
 * lw_draft_constant_input() has given its elements. This accounts for others: those that the layer
 * holds in another form, and those that have no bearing on the result. */
void lw_draft_absorb(lw_draft *draft, lw_ints places);
/* Counts the inputs that a layer takes as read. */
void lw_draft_note_taken(lw_draft *draft, const lw_layer_spec *spec);

/* Makes an input, if it is there, supply a field. Its place among the layer's inputs is emptied. */
void lw_draft_bind(lw_draft *draft, const char *field, size_t index);
/* Chooses the layer's inputs, with -1 for one that is left out. */
void lw_draft_select_inputs(lw_draft *draft, lw_ints places);
/* The same for the outputs. A converter must decline where that would drop one that is used. */
void lw_draft_select_outputs(lw_draft *draft, lw_ints places);
/* Gives the layer these inputs by name, such as weights from lw_draft_add_constant(). */
void lw_draft_set_inputs(lw_draft *draft, lw_names names);

/* Adds a weight that the file holds inside the operator, or that follows from several. It is called
 * "LAYER/role", and that name is returned; `spec.name` is not read. */
const char *lw_draft_add_constant(lw_draft *draft, const char *role, lw_tensor_spec spec);

/* Gives a quantise or dequantise layer, after its first input, the scale and zero point that the
 * file states of the tensor. `dtype` is that of the codes. */
void lw_draft_add_quantisation(lw_draft *draft, const lw_quantisation *steps, lw_dtype dtype);

/* Fills in how a resize samples, from the two flags that TensorFlow has for it. */
void lw_draft_set_sampling(lw_draft *draft, lw_resize_method method, bool aligns_corners,
                           bool has_half_pixels);

/* A slice with a range for every axis. */
typedef struct lw_ranges {
    int64_t begin[LW_MAX_RANK];
    int64_t end[LW_MAX_RANK];
    int64_t steps[LW_MAX_RANK];
    size_t count;
} lw_ranges;

/* Makes the ranges whose bits are set start as early, or go on as far, as they can. */
void lw_ranges_open(lw_ranges *ranges, uint64_t begin_mask, uint64_t end_mask);
/* Fills in a strided_slice. It leaves out the axes that are taken whole, but keeps at least one. */
void lw_draft_set_ranges(lw_draft *draft, lw_ranges given, lw_shape input, uint64_t dropped_axes);

/* A rare operator that no kind expresses becomes a `call` whose body is a few plainer layers:
 *
 *     lw_draft_begin_body(draft);
 *     const char *sum = lw_step_arithmetic(draft, LW_ARITHMETIC_ADD, a, b);
 *     lw_draft_end_body(draft, LW_NAMES(sum));
 *
 * steps.h has the usual steps. They refer to the operator's inputs by their own names. */
void lw_draft_begin_body(lw_draft *draft);
/* Adds a layer to the body, and returns its first output. With no outputs stated, it gets one. */
const char *lw_draft_step(lw_draft *draft, lw_layer_spec spec);
/* A result for each of the layer's outputs. */
void lw_draft_end_body(lw_draft *draft, lw_names results);

/* The builder's functions for any sub-graph, with a failure kept in the draft. */

void lw_draft_begin_graph(lw_draft *draft, const char *role);
void lw_draft_add_graph_input(lw_draft *draft, lw_tensor_spec spec);
void lw_draft_add_graph_output(lw_draft *draft, const char *name);
/* NULL after a failure. */
const lw_graph *lw_draft_end_graph(lw_draft *draft);

#endif

/* An IR layer on its way to becoming one of Layerwalk's: what converters are given. As with the
 * draft, nothing here fails; see formats/draft.h. */
#ifndef LW_FORMATS_OPENVINO_NODE_H
#define LW_FORMATS_OPENVINO_NODE_H

#include "formats/format.h"
#include "formats/openvino/document.h"
#include "formats/steps.h"

typedef struct lw_ir_reader {
    lw_builder *builder;
    lw_ir_document document;
    lw_bytes weights;
    const char *missing; /* Why there are no weights, or NULL. */
    lw_error *error;
} lw_ir_reader;

/* contents.c: 0 if the layer has only attributes and ports. */
uint64_t lw_ir_hash_contents(const lw_ir_reader *reader, const xmlNode *layer);

typedef struct lw_ir_node {
    lw_draft draft;
    lw_ir_reader *reader;
    const lw_ir_layer *layer;
    const xmlNode *data; /* Holds the attributes. */
    int64_t opset;       /* 0 for an extension. */
} lw_ir_node;

typedef struct lw_ir_operator {
    lw_operator base;
    void (*convert)(lw_ir_node *node, int variant); /* May be NULL. */
    int variant;
} lw_ir_operator;

extern const lw_operator_table *const lw_ir_tables[];

/* Adds a graph's weights and layers to the builder's open graph, but not its inputs and outputs. */
LW_MUST_USE lw_status lw_ir_add_layers(lw_ir_reader *reader, const lw_ir_graph *graph);
/* The type and shape of a Parameter or a Const. */
LW_MUST_USE lw_status lw_ir_describe(lw_ir_reader *reader, const lw_ir_layer *layer,
                                     lw_tensor_spec *spec);
LW_MUST_USE lw_status lw_ir_add_constant(lw_ir_reader *reader, const lw_ir_layer *layer);

/* Attributes. One that is malformed fails the draft; a list that is absent is empty. */
const char *lw_ir_text(const lw_ir_node *node, const char *name, const char *fallback);
bool lw_ir_says(const lw_ir_node *node, const char *name, const char *word);
bool lw_ir_bool(lw_ir_node *node, const char *name, bool fallback);
int64_t lw_ir_int(lw_ir_node *node, const char *name, int64_t fallback);
double lw_ir_float(lw_ir_node *node, const char *name, double fallback);
lw_ints lw_ir_ints(lw_ir_node *node, const char *name);
lw_floats lw_ir_floats(lw_ir_node *node, const char *name);
lw_names lw_ir_words(lw_ir_node *node, const char *name);
/* hints.c: whether the converter has passed over an attribute that may bear on the result. */
bool lw_ir_has_unread(const lw_ir_node *node);
/* Whether any of `pads_begin` and `pads_end` is not 0. */
bool lw_ir_is_padded(lw_ir_node *node);

typedef struct lw_ir_option {
    const char *word;
    int value;
} lw_ir_option;

/* The first option is the default. Any other word declines the layer. */
int lw_ir_choose(lw_ir_node *node, const char *word, const lw_ir_option *options, size_t count);
#define LW_IR_CHOICE(node, name, options)                                                          \
    lw_ir_choose(node, lw_ir_text(node, name, NULL), options, LW_COUNT(options))

/* Ports, by their places. One that is absent has the name "", and an unknown type and rank. */
const char *lw_ir_input(const lw_ir_node *node, size_t index);
const lw_ir_port *lw_ir_input_port(const lw_ir_node *node, size_t index);
const lw_ir_port *lw_ir_output_port(const lw_ir_node *node, size_t index);
/* The declared size of an input's axis, which may count from the end. */
int64_t lw_ir_input_dim(const lw_ir_node *node, size_t index, int64_t axis);
/* The elements of an input that is a weight; none if it is not. */
lw_ints lw_ir_constant_ints(lw_ir_node *node, size_t index);
/* A name for a tensor inside the layer, such as a result of a step that has several. */
const char *lw_ir_step_name(lw_ir_node *node, const char *role);
lw_ints lw_ir_join(lw_ir_node *node, lw_ints first, lw_ints second);

#endif

/* One operator on its way to becoming a layer, and what converters use to read it. Options are
 * known by their places in their table. */
#ifndef LW_FORMATS_TFLITE_OPERATOR_H
#define LW_FORMATS_TFLITE_OPERATOR_H

#include "formats/steps.h"
#include "formats/tflite/reader.h"

typedef struct tflite_op {
    lw_draft draft;
    tflite_scope *scope;
    const tflite_code *code;
    lw_fb_table options;
    lw_bytes option_contents; /* The lists and strings that the options refer to. */
    lw_bytes custom_options;
    lw_array inputs; /* Indices of slots. */
    lw_array outputs;
    lw_tensor_spec *results; /* What the file states of each output. */
    int variant;
    bool has_no_layer;
} tflite_op;

typedef struct tflite_converter {
    lw_operator operator;
    void (*convert)(tflite_op *op); /* NULL if the kind's defaults are right. */
    int variant;
} tflite_converter;

#define TFLITE_FIELDS(op, kind) (&(op)->draft.descriptor.as.kind)

/* opaque.c */
void tflite_make_opaque(tflite_op *op);
/* Adds such a layer with the sub-graphs that its options refer to, so that changes in them show. */
LW_MUST_USE lw_status tflite_add_opaque(tflite_op *op);

/* options.c */

/* Counts as read the options that say nothing of what the operator computes. */
void tflite_ignore_hints(tflite_op *op);

int64_t tflite_int(const tflite_op *op, unsigned place, int64_t fallback);
/* An enum or a bool, whose default is 0. */
int64_t tflite_byte(const tflite_op *op, unsigned place);
lw_activation_descriptor tflite_activation(tflite_op *op, unsigned place);

/* Sets the three fields of a fused activation. */
#define TFLITE_FUSE(op, fields, place)                                                             \
    do {                                                                                           \
        lw_activation_descriptor fused = tflite_activation(op, place);                             \
        (fields)->activation = fused.function;                                                     \
        (fields)->activation_alpha = fused.alpha;                                                  \
        (fields)->activation_beta = fused.beta;                                                    \
    } while (0)

/* An input's name, or NULL if it is left out. */
const char *tflite_input(const tflite_op *op, size_t place);
/* What the file states of an input; of unknown type and rank if it is left out. */
lw_array tflite_stated(const tflite_op *op, size_t place);
/* Declines unless the operator has its first inputs, and exactly this many outputs. */
bool tflite_expect(tflite_op *op, size_t inputs, size_t outputs);

/* body.c */

/* Makes a step's result have this type and quantisation. */
const char *tflite_round_like(tflite_op *op, const char *result, lw_tensor_spec like);
/* The results get the types and quantisation of the operator's outputs. */
void tflite_end_body(tflite_op *op, lw_names results);

/* Makes the draft so far the last step of a body, so that steps before it can work out a field. */
lw_layer_spec tflite_begin_wrapper(tflite_op *op);
void tflite_end_wrapper(tflite_op *op, lw_layer_spec layer, const char *field, const char *tensor);

#endif

/* An MNN operator on its way to a layer, and what its converter may use. */
#ifndef LW_FORMATS_MNN_OPERATOR_H
#define LW_FORMATS_MNN_OPERATOR_H

#include "formats/mnn/reader.h"
#include "formats/steps.h"

/* What is known of a result that comes out of a sub-graph. */
typedef struct mnn_result {
    lw_array array;
    mnn_order order;
} mnn_result;

typedef struct mnn_op {
    lw_draft draft;
    mnn_reader *reader;
    lw_fb_table parameters;
    int64_t parameter_type; /* Which of the union's tables that is. */
    lw_array inputs;        /* Indices of slots. */
    lw_array outputs;
    bool on_codes;         /* Its tensors are calibrated, and MNN computes it in int8. */
    mnn_order usual_order; /* That of the framework which the model came from. */
    int variant;
    /* For the converter to change. */
    mnn_order order;       /* Of the outputs; at first that of the first input. */
    lw_quantisation steps; /* Of the first output, if it holds int8 codes. */
    mnn_result *results;   /* For each output, if it has sub-graphs that tell them. */
    bool has_no_layer;
} mnn_op;

typedef struct mnn_converter {
    lw_operator operator;
    void (*convert)(mnn_op *op);
    int variant;
} mnn_converter;

#define MNN_FIELDS(op, kind) (&(op)->draft.descriptor.as.kind)

/* Parameters, by their places in the operator's table. */
int64_t mnn_int(const mnn_op *op, unsigned field, int64_t fallback);
int64_t mnn_byte(const mnn_op *op, unsigned field);
double mnn_float(const mnn_op *op, unsigned field, double fallback);
lw_ints mnn_ints(mnn_op *op, lw_fb_table table, unsigned field);
lw_floats mnn_floats(mnn_op *op, lw_fb_table table, unsigned field);

/* Counts as read the parameters that MNN itself does not compute by. */
void mnn_ignore_hints(mnn_op *op);

/* Declines unless it has one output, and a number of inputs. Tells whether to go on. */
bool mnn_expect(mnn_op *op, size_t fewest, size_t most);
/* Declines unless all are 0. */
void mnn_require_no_pads(mnn_op *op, lw_ints pads);
const char *mnn_input(const mnn_op *op, size_t index);
/* What is known of an input before a run. The codes of a calibrated range count as floats. */
lw_array mnn_known(const mnn_op *op, size_t index);
mnn_order mnn_input_order(const mnn_op *op, size_t index);
lw_layout mnn_layout(const mnn_op *op);
/* The size of the first input's channels, or of its spatial axis 0 or 1; negative if unknown. */
int64_t mnn_channels(const mnn_op *op);
int64_t mnn_extent(const mnn_op *op, int axis);

/* For a calibrated model. The first decides `on_codes`, and gives the inputs in the form that this
 * asks for. The second adds the layer of such an operator. */
LW_MUST_USE lw_status mnn_convert_inputs(mnn_op *op);
LW_MUST_USE lw_status mnn_add_on_codes(mnn_op *op);

#endif

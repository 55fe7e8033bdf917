/* Operators that read or write at places that a tensor gives. */
#include "formats/tflite/convert/tables.h"

static void convert_gather(tflite_op *op) {
    TFLITE_FIELDS(op, gather)->axis = tflite_int(op, 0, 0);
    TFLITE_FIELDS(op, gather)->batch_axes = tflite_int(op, 1, 0);
}

/* The oldest hybrid models hold signed weights under the unsigned type. */
static void convert_embedding(tflite_op *op) {
    lw_draft_select_inputs(&op->draft, LW_INTS(1, 0));
    op->draft.declined |=
        tflite_stated(op, 1).dtype == LW_UINT8 && op->results[0].dtype != LW_UINT8;
}

static void convert_one_hot(tflite_op *op) {
    lw_one_hot_descriptor *hot = TFLITE_FIELDS(op, one_hot);
    hot->axis = tflite_int(op, 0, 0);
    hot->wraps = false;
    hot->dtype = op->results[0].dtype;
    lw_draft_bind(&op->draft, "depth", 1);
    lw_draft_bind(&op->draft, "on_value", 2);
    lw_draft_bind(&op->draft, "off_value", 3);
}

static void convert_reverse_sequence(tflite_op *op) {
    TFLITE_FIELDS(op, reverse_sequence)->time_axis = tflite_int(op, 0, 0);
    TFLITE_FIELDS(op, reverse_sequence)->batch_axis = tflite_int(op, 1, 0);
}

static void convert_where(tflite_op *op) {
    if (tflite_expect(op, 1, 1)) {
        lw_draft_begin_body(&op->draft);
        const char *columns =
            lw_step_plain(&op->draft, LW_KIND_NON_ZERO, LW_NAMES(tflite_input(op, 0)));
        tflite_end_body(op,
                        LW_NAMES(lw_step_plain(&op->draft, LW_KIND_PERMUTE, LW_NAMES(columns))));
    }
}

static const char *repeat(tflite_op *op, const char *value, const char *shape) {
    return lw_step_bound(&op->draft, lw_descriptor_default(LW_KIND_EXPAND), value,
                         (lw_field_input){"shape", shape});
}

static const char *scatter(tflite_op *op, lw_names inputs, lw_combination combination) {
    lw_descriptor descriptor = lw_descriptor_default(LW_KIND_SCATTER_ND);
    descriptor.as.scatter_nd.combination = combination;
    return lw_step_layer(&op->draft, descriptor, inputs);
}

static void convert_scatter(tflite_op *op) {
    op->draft.declined |= op->results[0].quantisation.scales.count > 0;
    if (tflite_expect(op, 3, 1)) {
        lw_draft_begin_body(&op->draft);
        const char *zeros =
            repeat(op, lw_step_number(&op->draft, op->results[0].dtype, 0), tflite_input(op, 2));
        tflite_end_body(
            op, LW_NAMES(scatter(op, LW_NAMES(zeros, tflite_input(op, 0), tflite_input(op, 1)),
                                 LW_COMBINE_ADD)));
    }
}

/* The inputs are indices, shape, values and the default. */
static void convert_sparse_to_dense(tflite_op *op) {
    lw_shape shape = tflite_stated(op, 1).shape;
    op->draft.declined |= lw_shape_count(&shape) < 1;
    if (!tflite_expect(op, 4, 1)) {
        return;
    }
    lw_draft_begin_body(&op->draft);
    const char *rows =
        lw_step_reshape(&op->draft, tflite_input(op, 0), LW_INTS(-1, lw_shape_count(&shape)));
    const char *values = repeat(op, tflite_input(op, 2), lw_step_size_of(&op->draft, rows, 0));
    const char *defaults = repeat(op, tflite_input(op, 3), tflite_input(op, 1));
    tflite_end_body(op,
                    LW_NAMES(scatter(op, LW_NAMES(defaults, rows, values), LW_COMBINE_REPLACE)));
}

static const tflite_converter rows[] = {
    {{"GATHER", LW_KIND_GATHER}, convert_gather, 0},
    {{"EMBEDDING_LOOKUP", LW_KIND_GATHER}, convert_embedding, 0},
    {{"GATHER_ND", LW_KIND_GATHER_ND}, NULL, 0},
    {{"ONE_HOT", LW_KIND_ONE_HOT}, convert_one_hot, 0},
    {{"REVERSE_SEQUENCE", LW_KIND_REVERSE_SEQUENCE}, convert_reverse_sequence, 0},
    {{"WHERE", LW_KIND_CALL}, convert_where, 0},
    {{"SCATTER_ND", LW_KIND_CALL}, convert_scatter, 0},
    {{"SPARSE_TO_DENSE", LW_KIND_CALL}, convert_sparse_to_dense, 0},
};

const lw_operator_table tflite_indexing_table = LW_OPERATOR_TABLE(rows);

/* Reductions, searches and normalisations. */
#include "formats/tflite/convert/tables.h"

static void convert_reduce(tflite_op *op) {
    lw_reduce_descriptor *reduce = TFLITE_FIELDS(op, reduce);
    lw_shape axes = tflite_stated(op, 1).shape;
    reduce->operation = (lw_reduction)op->variant;
    reduce->keep_dims = tflite_byte(op, 0) != 0;
    reduce->allow_no_axes = lw_shape_count(&axes) < 1;
    lw_draft_bind(&op->draft, "axes", 1);
}

static void convert_arg_reduce(tflite_op *op) {
    TFLITE_FIELDS(op, arg_reduce)->extreme = (lw_extreme)op->variant;
    TFLITE_FIELDS(op, arg_reduce)->dtype = op->results[0].dtype;
    lw_draft_bind(&op->draft, "axis", 1);
}

static void convert_cumulative(tflite_op *op) {
    lw_cumulative_descriptor *cumulative = TFLITE_FIELDS(op, cumulative);
    cumulative->operation = LW_REDUCE_SUM;
    cumulative->exclusive = tflite_byte(op, 0) != 0;
    cumulative->reverse = tflite_byte(op, 1) != 0;
    lw_draft_bind(&op->draft, "axis", 1);
}

static void convert_top_k(tflite_op *op) {
    if (tflite_expect(op, 2, 2)) {
        TFLITE_FIELDS(op, top_k)->dtype = op->results[1].dtype;
        lw_draft_bind(&op->draft, "k", 1);
    }
}

static void convert_unique(tflite_op *op) {
    if (!tflite_expect(op, 1, 2)) {
        return;
    }
    lw_descriptor unique = lw_descriptor_default(LW_KIND_UNIQUE);
    unique.as.unique.sorted = false;
    const char *values = lw_draft_format(&op->draft, "%s/values", op->draft.outputs.values[0]);
    const char *inverse = lw_draft_format(&op->draft, "%s/inverse", op->draft.outputs.values[0]);
    lw_draft_begin_body(&op->draft);
    lw_draft_step(&op->draft, (lw_layer_spec){.descriptor = unique,
                                              .inputs = LW_NAMES(tflite_input(op, 0)),
                                              .outputs = LW_NAMES(values, "", inverse)});
    tflite_end_body(op, LW_NAMES(values, lw_step_cast(&op->draft, inverse, op->results[1].dtype)));
}

static void convert_l2_norm(tflite_op *op) {
    lw_lp_norm_descriptor *norm = TFLITE_FIELDS(op, lp_norm);
    norm->axes = lw_draft_ints(&op->draft, LW_INTS(-1));
    norm->epsilon = 1e-12;
    norm->layout = LW_CHANNELS_LAST;
    op->draft.declined |= tflite_byte(op, 0) != 0;
}

static void convert_local_response(tflite_op *op) {
    lw_local_response_norm_descriptor *norm = TFLITE_FIELDS(op, local_response_norm);
    norm->size = 2 * tflite_int(op, 0, 0) + 1;
    norm->k = lw_fb_float(op->options, 1, 0);
    norm->alpha = lw_fb_float(op->options, 2, 0);
    norm->beta = lw_fb_float(op->options, 3, 0);
    norm->layout = LW_CHANNELS_LAST;
}

static const tflite_converter rows[] = {
    {{"SUM", LW_KIND_REDUCE}, convert_reduce, LW_REDUCE_SUM},
    {{"MEAN", LW_KIND_REDUCE}, convert_reduce, LW_REDUCE_MEAN},
    {{"REDUCE_MAX", LW_KIND_REDUCE}, convert_reduce, LW_REDUCE_MAX},
    {{"REDUCE_MIN", LW_KIND_REDUCE}, convert_reduce, LW_REDUCE_MIN},
    {{"REDUCE_PROD", LW_KIND_REDUCE}, convert_reduce, LW_REDUCE_PRODUCT},
    {{"REDUCE_ANY", LW_KIND_REDUCE}, convert_reduce, LW_REDUCE_ANY},
    {{"REDUCE_ALL", LW_KIND_REDUCE}, convert_reduce, LW_REDUCE_ALL},
    {{"ARG_MAX", LW_KIND_ARG_REDUCE}, convert_arg_reduce, LW_EXTREME_MAX},
    {{"ARG_MIN", LW_KIND_ARG_REDUCE}, convert_arg_reduce, LW_EXTREME_MIN},
    {{"CUMSUM", LW_KIND_CUMULATIVE}, convert_cumulative, 0},
    {{"TOPK_V2", LW_KIND_TOP_K}, convert_top_k, 0},
    {{"UNIQUE", LW_KIND_CALL}, convert_unique, 0},
    {{"L2_NORMALIZATION", LW_KIND_LP_NORM}, convert_l2_norm, 0},
    {{"LOCAL_RESPONSE_NORMALIZATION", LW_KIND_LOCAL_RESPONSE_NORM}, convert_local_response, 0},
};

const lw_operator_table tflite_reduction_table = LW_OPERATOR_TABLE(rows);

/* Operators that read or change a shape, or make a tensor from one. */
#include "formats/tflite/convert/tables.h"

/* The new shape is an input if that is a list of int32, and otherwise an option. */
static void convert_reshape(tflite_op *op) {
    lw_reshape_descriptor *reshape = TFLITE_FIELDS(op, reshape);
    lw_array given = tflite_stated(op, 1);
    lw_draft_select_inputs(&op->draft, LW_INTS(0));
    if (given.dtype == LW_INT32 && given.shape.rank == 1) {
        lw_draft_bind(&op->draft, "shape", 1);
        reshape->allow_zero = given.data == NULL;
        LW_FB_IGNORE(op->options, 0);
    } else {
        lw_draft_absorb(&op->draft, LW_INTS(1));
        given = lw_fb_array(op->options, 0, LW_INT32);
        /* Old files spell a scalar as [0]. */
        if (lw_array_count(&given) == 1 && lw_array_get_int(&given, 0) == 0) {
            return;
        }
    }
    reshape->shape = lw_draft_read_ints(&op->draft, &given);
    for (size_t i = 0; i < reshape->shape.count; i++) {
        reshape->allow_zero |= reshape->shape.values[i] == 0;
    }
}

static void convert_squeeze(tflite_op *op) {
    lw_array axes = lw_fb_array(op->options, 0, LW_INT32);
    TFLITE_FIELDS(op, squeeze)->axes = lw_draft_read_ints(&op->draft, &axes);
}

static void convert_unsqueeze(tflite_op *op) {
    lw_draft_bind(&op->draft, "axes", 1);
}

static lw_descriptor shape_as(lw_dtype dtype) {
    lw_descriptor shape = lw_descriptor_default(LW_KIND_SHAPE);
    shape.as.shape.dtype = dtype;
    return shape;
}

static void convert_shape(tflite_op *op) {
    op->draft.descriptor = shape_as(op->results[0].dtype);
}

static void convert_rank(tflite_op *op) {
    lw_draft *draft = &op->draft;
    if (tflite_expect(op, 1, 1)) {
        lw_draft_begin_body(draft);
        const char *sizes = lw_step_layer(draft, shape_as(LW_INT32), LW_NAMES(tflite_input(op, 0)));
        const char *rank = lw_step_layer(draft, shape_as(LW_INT32), LW_NAMES(sizes));
        tflite_end_body(op, LW_NAMES(lw_step_reshape(draft, rank, (lw_ints){0})));
    }
}

static void convert_broadcast_shapes(tflite_op *op) {
    lw_draft *draft = &op->draft;
    if (tflite_expect(op, 2, 1)) {
        lw_draft_begin_body(draft);
        const char *result = lw_step_number(draft, LW_BOOL, 0);
        for (size_t i = 0; i < 2; i++) {
            result = lw_step_bound(draft, lw_descriptor_default(LW_KIND_EXPAND), result,
                                   (lw_field_input){"shape", tflite_input(op, i)});
        }
        tflite_end_body(
            op, LW_NAMES(lw_step_layer(draft, shape_as(op->results[0].dtype), LW_NAMES(result))));
    }
}

/* The variant is the place of the shape among the two inputs. */
static void convert_expand(tflite_op *op) {
    lw_draft_select_inputs(&op->draft, LW_INTS(1 - op->variant));
    lw_draft_bind(&op->draft, "shape", (size_t)op->variant);
}

static void convert_zeros(tflite_op *op) {
    TFLITE_FIELDS(op, fill)->value = 0;
    TFLITE_FIELDS(op, fill)->dtype = op->results[0].dtype;
}

static void convert_random(tflite_op *op) {
    TFLITE_FIELDS(op, random)->distribution = (lw_distribution)op->variant;
    TFLITE_FIELDS(op, random)->seed = (double)lw_fb_int(op->options, 0, LW_INT64, 0);
    lw_draft_bind(&op->draft, "shape", 0);
}

static void convert_multinomial(tflite_op *op) {
    TFLITE_FIELDS(op, multinomial)->dtype = op->results[0].dtype;
    TFLITE_FIELDS(op, multinomial)->seed = (double)lw_fb_int(op->options, 0, LW_INT64, 0);
    lw_draft_bind(&op->draft, "samples", 1);
}

static const tflite_converter rows[] = {
    {{"RESHAPE", LW_KIND_RESHAPE}, convert_reshape, 0},
    {{"SQUEEZE", LW_KIND_SQUEEZE}, convert_squeeze, 0},
    {{"EXPAND_DIMS", LW_KIND_UNSQUEEZE}, convert_unsqueeze, 0},
    {{"SHAPE", LW_KIND_SHAPE}, convert_shape, 0},
    {{"RANK", LW_KIND_CALL}, convert_rank, 0},
    {{"BROADCAST_ARGS", LW_KIND_CALL}, convert_broadcast_shapes, 0},
    {{"BROADCAST_TO", LW_KIND_EXPAND}, convert_expand, 1},
    {{"FILL", LW_KIND_EXPAND}, convert_expand, 0},
    {{"ZEROS_LIKE", LW_KIND_FILL}, convert_zeros, 0},
    {{"RANGE", LW_KIND_RANGE}, NULL, 0},
    {{"RANDOM_STANDARD_NORMAL", LW_KIND_RANDOM}, convert_random, LW_DISTRIBUTION_NORMAL},
    {{"RANDOM_UNIFORM", LW_KIND_RANDOM}, convert_random, LW_DISTRIBUTION_UNIFORM},
    {{"MULTINOMIAL", LW_KIND_MULTINOMIAL}, convert_multinomial, 0},
};

const lw_operator_table tflite_shape_table = LW_OPERATOR_TABLE(rows);

/* Operators that read or write at places that a tensor gives. */
#include "formats/tflite/convert/tables.h"

#include <math.h>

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

/* NaN unless the input is a weight of one element. */
static double setting_of(const tflite_op *op, size_t place) {
    const lw_array *given = lw_draft_constant_input(&op->draft, place);
    return given != NULL && lw_array_count(given) == 1 ? lw_array_get(given, 0) : NAN;
}

static const char *fill_up(tflite_op *op, const char *list, lw_dtype dtype, int64_t length) {
    const char *sizes = lw_step_list(&op->draft, "length", LW_INTS(length));
    const char *zeros = repeat(op, lw_step_number(&op->draft, dtype, 0), sizes);
    return lw_step_slice(&op->draft, lw_step_concat(&op->draft, LW_NAMES(list, zeros), 0), 0, 0,
                         length);
}

/* It gives the boxes' indices, their scores if `variant` is 1, and how many of those count. An
 * overlap that equals the threshold already suppresses. */
static void convert_suppression(tflite_op *op) {
    lw_draft *draft = &op->draft;
    bool has_scores = op->variant == 1;
    double most = setting_of(op, 2);
    double overlap = setting_of(op, 3);
    lw_draft_require(draft, most >= 0 && most <= INT32_MAX && overlap > 0 && overlap <= 1 &&
                                !isnan(setting_of(op, 4)) &&
                                (!has_scores || setting_of(op, 5) == 0));
    if (!tflite_expect(op, 2, has_scores ? 3 : 2)) {
        return;
    }
    lw_descriptor rules = LW_STEP_FIELDS(
        NON_MAX_SUPPRESSION, non_max_suppression, .max_boxes = (int64_t)most,
        .iou_threshold = nextafterf((float)overlap, 0), .score_threshold = setting_of(op, 4));
    lw_draft_begin_body(draft);
    const char *boxes = lw_step_unsqueeze(draft, tflite_input(op, 0), LW_INTS(0));
    const char *scores = lw_step_unsqueeze(draft, tflite_input(op, 1), LW_INTS(0, 1));
    const char *rows = lw_step_layer(draft, rules, LW_NAMES(boxes, scores));
    const char *taken = lw_step_gather(draft, rows, lw_step_number(draft, LW_INT64, 2), 1);
    const char *results[3];
    size_t count = 0;
    results[count++] = fill_up(op, lw_step_cast(draft, taken, LW_INT32), LW_INT32, (int64_t)most);
    if (has_scores) {
        results[count++] = fill_up(op, lw_step_gather(draft, tflite_input(op, 1), taken, 0),
                                   LW_FLOAT32, (int64_t)most);
    }
    const char *length = lw_step_squeeze(draft, lw_step_size_of(draft, taken, 0), LW_INTS(0));
    results[count++] = lw_step_cast(draft, length, LW_INT32);
    tflite_end_body(op, (lw_names){results, count});
}

static const tflite_converter rows[] = {
    {{"NON_MAX_SUPPRESSION_V4", LW_KIND_CALL}, convert_suppression, 0},
    {{"NON_MAX_SUPPRESSION_V5", LW_KIND_CALL}, convert_suppression, 1},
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

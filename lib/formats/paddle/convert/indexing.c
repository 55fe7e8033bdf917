/* Operators that read or write at places that a tensor gives. */
#include "formats/paddle/convert/tables.h"

#include <string.h>

static void convert_gather(lw_paddle_op *op) {
    lw_paddle_supply(op, "axis", 2, "axis|dim");
    /* A column of indices counts as a list. */
    if (lw_paddle_operand(op, 1)->shape.rank > 1) {
        const char *indices = lw_step_reshape(&op->draft, lw_paddle_name(op, 1), LW_INTS(-1));
        lw_draft_set_inputs(&op->draft, LW_NAMES(lw_paddle_name(op, 0), indices));
    }
}

static void convert_take(lw_paddle_op *op) {
    op->draft.descriptor.as.gather_elements.axis = lw_paddle_int(op, "Axis|axis", 1);
}

static void convert_put(lw_paddle_op *op) {
    lw_scatter_elements_descriptor *put = &op->draft.descriptor.as.scatter_elements;
    bool adds = strcmp(lw_paddle_text(op, "Reduce|reduce", "assign"), "add") == 0;
    bool assigns = strcmp(lw_paddle_text(op, "Reduce|reduce", "assign"), "assign") == 0;
    put->axis = lw_paddle_int(op, "Axis|axis", 0);
    put->combination = adds ? LW_COMBINE_ADD : LW_COMBINE_REPLACE;
    lw_draft_require(
        &op->draft,
        (assigns || (adds && lw_paddle_int(op, "Include_self|include_self", 1))) &&
            lw_shape_equal(&lw_paddle_operand(op, 1)->shape, &lw_paddle_operand(op, 2)->shape));
}

/* The row of the padding id reads as zeros, whatever the table holds. */
static void convert_embedding(lw_paddle_op *op) {
    lw_draft *draft = &op->draft;
    const char *ids = lw_paddle_name(op, 0);
    const char *table = lw_paddle_name(op, 1);
    int64_t padding = lw_paddle_int(op, "padding_idx", -1);
    if (padding == -1) {
        lw_draft_set_inputs(draft, LW_NAMES(table, ids));
        return;
    }
    lw_draft_begin_body(draft);
    const char *found = lw_step_gather(draft, table, ids, 0);
    const char *pad = lw_step_number(draft, lw_paddle_operand(op, 0)->dtype, (double)padding);
    const char *zero = lw_step_number(draft, op->result->dtype, 0);
    const char *mask = lw_step_compare(draft, LW_RELATION_EQUAL, ids, pad);
    mask = lw_step_unsqueeze(draft, mask, LW_INTS(-1));
    found = lw_step_where(draft, mask, zero, found);
    lw_draft_end_body(draft, LW_NAMES(found));
}

static void convert_one_hot(lw_paddle_op *op) {
    lw_paddle_supply(op, "depth", 1, "depth");
    op->draft.descriptor.as.one_hot.wraps = false;
}

static void convert_scatter_add(lw_paddle_op *op) {
    op->draft.descriptor.as.scatter_nd.combination = LW_COMBINE_ADD;
}

static void convert_scatter(lw_paddle_op *op) {
    if (!lw_paddle_int(op, "overwrite", 1) || lw_paddle_operand(op, 1)->shape.rank < 1) {
        lw_draft_decline(&op->draft);
        return;
    }
    const char *indices = lw_step_reshape(&op->draft, lw_paddle_name(op, 1), LW_INTS(-1, 1));
    lw_draft_set_inputs(&op->draft,
                        LW_NAMES(lw_paddle_name(op, 0), indices, lw_paddle_name(op, 2)));
}

/* Paddle gives a row for each element that it finds. */
static void convert_non_zero(lw_paddle_op *op) {
    lw_draft *draft = &op->draft;
    lw_draft_begin_body(draft);
    const char *found = lw_step_plain(draft, LW_KIND_NON_ZERO, LW_NAMES(lw_paddle_name(op, 0)));
    found = lw_step_plain(draft, LW_KIND_PERMUTE, LW_NAMES(found));
    lw_draft_end_body(draft, LW_NAMES(found));
}

static void convert_masked_select(lw_paddle_op *op) {
    if (!lw_shape_equal(&lw_paddle_operand(op, 0)->shape, &lw_paddle_operand(op, 1)->shape)) {
        lw_draft_decline(&op->draft);
        return;
    }
    op->draft.descriptor.as.compress.flatten = true;
    const char *mask = lw_step_reshape(&op->draft, lw_paddle_name(op, 1), LW_INTS(-1));
    lw_draft_set_inputs(&op->draft, LW_NAMES(lw_paddle_name(op, 0), mask));
}

static const lw_paddle_converter rows[] = {
    LW_PADDLE_ROWS("gather", "gather", GATHER, convert_gather, 0, "X Index;Axis", "Out"),
    LW_PADDLE_ROWS("index_select", "index_select", GATHER, convert_gather, 0, "X Index", "Out"),
    LW_PADDLE_ROWS("gather_nd", "gather_nd", GATHER_ND, NULL, 0, "X Index", "Out"),
    LW_PADDLE_ROWS("take_along_axis", "take_along_axis", GATHER_ELEMENTS, convert_take, 0,
                   "Input Index", "Result"),
    LW_PADDLE_ROWS("put_along_axis", "put_along_axis", SCATTER_ELEMENTS, convert_put, 0,
                   "Input Index Value", "Result"),
    LW_PADDLE_ROWS("index_sample", "index_sample", GATHER_ELEMENTS, convert_take, 0, "X Index",
                   "Out"),
    LW_PADDLE_ROWS("lookup_table_v2", "embedding", GATHER, convert_embedding, 0, "Ids W", "Out"),
    LW_PADDLE_ROWS("one_hot_v2", "one_hot", ONE_HOT, convert_one_hot, 0, "X;depth_tensor", "Out"),
    LW_PADDLE_ROWS("scatter", "scatter", SCATTER_ND, convert_scatter, 0, "X Ids Updates", "Out"),
    LW_PADDLE_ROWS("scatter_nd_add", "scatter_nd_add", SCATTER_ND, convert_scatter_add, 0,
                   "X Index Updates", "Out"),
    LW_PADDLE_ROWS("where_index", "nonzero", CALL, convert_non_zero, 0, "Condition", "Out"),
    LW_PADDLE_ROWS("masked_select", "masked_select", COMPRESS, convert_masked_select, 0, "X Mask",
                   "Y"),
};

const lw_operator_table lw_paddle_indexing = LW_OPERATOR_TABLE(rows);

/* Operations that read or write at places that a tensor gives. */
#include "formats/openvino/convert/tables.h"

static void convert_gather(lw_ir_node *node, int variant) {
    (void)variant;
    int64_t batch = lw_ir_int(node, "batch_dims", 0);
    node->draft.descriptor.as.gather.batch_axes =
        batch < 0 && batch >= -LW_MAX_RANK ? batch + lw_ir_input_port(node, 1)->shape.rank : batch;
    node->draft.descriptor.as.gather.zeros_outside = node->opset >= 8;
    lw_draft_bind(&node->draft, "axis", 2);
}

static void convert_gather_elements(lw_ir_node *node, int variant) {
    (void)variant;
    node->draft.descriptor.as.gather_elements.axis = lw_ir_int(node, "axis", 0);
}

/* Before opset 8, several axes of the batch became one. */
static void convert_gather_nd(lw_ir_node *node, int variant) {
    (void)variant;
    node->draft.descriptor.as.gather_nd.batch_axes = lw_ir_int(node, "batch_dims", 0);
    lw_draft_require(&node->draft,
                     node->opset >= 8 || node->draft.descriptor.as.gather_nd.batch_axes < 2);
}

static lw_combination combination_of(lw_ir_node *node) {
    static const lw_ir_option reductions[] = {
        {"none", LW_COMBINE_REPLACE},  {"copy", LW_COMBINE_REPLACE}, {"sum", LW_COMBINE_ADD},
        {"prod", LW_COMBINE_MULTIPLY}, {"min", LW_COMBINE_MIN},      {"max", LW_COMBINE_MAX},
        {"mean", LW_COMBINE_MEAN},
    };
    lw_combination combination = LW_IR_CHOICE(node, "reduction", reductions);
    lw_draft_require(&node->draft,
                     combination == LW_COMBINE_REPLACE || lw_ir_bool(node, "use_init_val", true));
    return combination;
}

static void convert_scatter_elements(lw_ir_node *node, int variant) {
    (void)variant;
    node->draft.descriptor.as.scatter_elements.combination = combination_of(node);
    lw_draft_bind(&node->draft, "axis", 3);
}

static void convert_scatter_nd(lw_ir_node *node, int variant) {
    (void)variant;
    node->draft.descriptor.as.scatter_nd.combination = combination_of(node);
}

/* Moves `count` axes from place `from` to place `to`. */
static const char *move_axes(lw_ir_node *node, const char *input, int64_t rank, int64_t count,
                             int64_t from, int64_t to) {
    int64_t order[LW_MAX_RANK];
    for (int64_t axis = 0; axis < rank; axis++) {
        int64_t other = axis < to ? axis : axis - count;
        other += other >= from ? count : 0;
        order[axis] = axis >= to && axis < to + count ? from + axis - to : other;
    }
    return from == to ? input
                      : lw_step_permute(&node->draft, input, (lw_ints){order, (size_t)rank});
}

/* It writes the slices that a gather would read. */
static void convert_scatter(lw_ir_node *node, int variant) {
    (void)variant;
    lw_draft *draft = &node->draft;
    lw_ints stated = lw_ir_constant_ints(node, 3);
    int64_t rank = lw_ir_input_port(node, 0)->shape.rank;
    int64_t update_rank = lw_ir_input_port(node, 2)->shape.rank;
    if (!lw_draft_require(draft, stated.count == 1 && stated.values[0] >= -rank &&
                                     stated.values[0] < rank && update_rank >= rank - 1)) {
        return;
    }
    int64_t axis = (stated.values[0] + rank) % rank;
    lw_draft_begin_body(draft);
    const char *input = move_axes(node, lw_ir_input(node, 0), rank, 1, axis, 0);
    const char *indices = lw_step_unsqueeze(draft, lw_ir_input(node, 1), LW_INTS(-1));
    const char *updates =
        move_axes(node, lw_ir_input(node, 2), update_rank, update_rank - rank + 1, axis, 0);
    const char *written =
        lw_step_plain(draft, LW_KIND_SCATTER_ND, LW_NAMES(input, indices, updates));
    lw_draft_end_body(draft, LW_NAMES(move_axes(node, written, rank, 1, 0, axis)));
}

static void convert_one_hot(lw_ir_node *node, int variant) {
    (void)variant;
    node->draft.descriptor.as.one_hot.axis = lw_ir_int(node, "axis", -1);
    node->draft.descriptor.as.one_hot.wraps =
        lw_ir_says(node, "negative_indices_mode", "normalize");
    node->draft.descriptor.as.one_hot.dtype = lw_ir_output_port(node, 0)->dtype;
    lw_draft_bind(&node->draft, "depth", 1);
    lw_draft_bind(&node->draft, "on_value", 2);
    lw_draft_bind(&node->draft, "off_value", 3);
}

static void convert_reverse_sequence(lw_ir_node *node, int variant) {
    (void)variant;
    node->draft.descriptor.as.reverse_sequence.batch_axis = lw_ir_int(node, "batch_axis", 0);
    node->draft.descriptor.as.reverse_sequence.time_axis = lw_ir_int(node, "seq_axis", 1);
}

static const lw_ir_operator rows[] = {
    {{"Gather", LW_KIND_GATHER}, convert_gather, 0},
    {{"GatherElements", LW_KIND_GATHER_ELEMENTS}, convert_gather_elements, 0},
    {{"GatherND", LW_KIND_GATHER_ND}, convert_gather_nd, 0},
    {{"OneHot", LW_KIND_ONE_HOT}, convert_one_hot, 0},
    {{"ReverseSequence", LW_KIND_REVERSE_SEQUENCE}, convert_reverse_sequence, 0},
    {{"ScatterElementsUpdate", LW_KIND_SCATTER_ELEMENTS}, convert_scatter_elements, 0},
    {{"ScatterNDUpdate", LW_KIND_SCATTER_ND}, convert_scatter_nd, 0},
    {{"ScatterUpdate", LW_KIND_CALL}, convert_scatter, 0},
};

const lw_operator_table lw_ir_indexing_table = LW_OPERATOR_TABLE(rows);

/* Operations on shapes, and those that make a tensor or pass one on. */
#include "formats/openvino/convert/tables.h"

static void convert_reshape(lw_ir_node *node, int variant) {
    (void)variant;
    node->draft.descriptor.as.reshape.allow_zero = !lw_ir_bool(node, "special_zero", false);
    lw_draft_bind(&node->draft, "shape", 1);
}

static void convert_shape_of(lw_ir_node *node, int variant) {
    (void)variant;
    node->draft.descriptor.as.shape.dtype =
        lw_ir_says(node, "output_type", "i32") ? LW_INT32 : LW_INT64;
}

/* An axis whose size is not 1 is passed over. */
static void convert_squeeze(lw_ir_node *node, int variant) {
    (void)variant;
    lw_ints axes = lw_ir_constant_ints(node, 1);
    int64_t *removed = lw_draft_scratch(&node->draft, axes.count, sizeof *removed);
    size_t count = 0;
    for (size_t i = 0; removed != NULL && i < axes.count; i++) {
        int64_t size = lw_ir_input_dim(node, 0, axes.values[i]);
        if (size == 1 || size < 0) {
            removed[count++] = axes.values[i];
        }
    }
    node->draft.descriptor.as.squeeze.keeps_longer = lw_ir_bool(node, "allow_axis_skip", false);
    if (count == axes.count) {
        lw_draft_bind(&node->draft, "axes", 1);
        return;
    }
    node->draft.descriptor.as.squeeze.axes = (lw_ints){removed, count};
    if (count == 0) {
        lw_draft_open(&node->draft, LW_KIND_COPY);
    }
    lw_draft_select_inputs(&node->draft, LW_INTS(0));
}

static void convert_unsqueeze(lw_ir_node *node, int variant) {
    (void)variant;
    lw_draft_bind(&node->draft, "axes", 1);
}

/* Whole numbers from fractional bounds are counted before the bounds are rounded. */
static const char *step_limit(lw_ir_node *node, const char *start, const char *step,
                              lw_dtype dtype) {
    lw_draft *draft = &node->draft;
    const char *given[3];
    for (size_t i = 0; i < 3; i++) {
        given[i] = lw_step_cast(draft, lw_ir_input(node, i), LW_FLOAT64);
    }
    const char *distance = lw_step_arithmetic(draft, LW_ARITHMETIC_SUBTRACT, given[1], given[0]);
    const char *ratio = lw_step_arithmetic(draft, LW_ARITHMETIC_DIVIDE, distance, given[2]);
    const char *count = lw_step_cast(draft, lw_step_unary(draft, LW_UNARY_CEIL, ratio), dtype);
    const char *span = lw_step_arithmetic(draft, LW_ARITHMETIC_MULTIPLY, count, step);
    return lw_step_arithmetic(draft, LW_ARITHMETIC_ADD, start, span);
}

static void convert_range(lw_ir_node *node, int variant) {
    (void)variant;
    lw_draft *draft = &node->draft;
    lw_dtype dtype = lw_ir_output_port(node, 0)->dtype;
    bool is_mixed = false;
    bool is_rounded = false;
    for (size_t i = 0; i < 3; i++) {
        lw_dtype given = lw_ir_input_port(node, i)->dtype;
        is_mixed = is_mixed || given != dtype;
        is_rounded = is_rounded || (lw_dtype_is_float(given) && lw_dtype_is_integer(dtype));
    }
    if (!is_mixed || !lw_draft_require(draft, lw_dtype_is_numeric(dtype))) {
        return;
    }
    lw_draft_begin_body(draft);
    const char *start = lw_step_cast(draft, lw_ir_input(node, 0), dtype);
    const char *step = lw_step_cast(draft, lw_ir_input(node, 2), dtype);
    const char *limit = is_rounded ? step_limit(node, start, step, dtype)
                                   : lw_step_cast(draft, lw_ir_input(node, 1), dtype);
    const char *range = lw_step_plain(draft, LW_KIND_RANGE, LW_NAMES(start, limit, step));
    lw_draft_end_body(draft, LW_NAMES(range));
}

/* The layer gives the initial state, which is zeros unless an input gives it. */
static void convert_read_value(lw_ir_node *node, int variant) {
    (void)variant;
    const lw_ir_port *state = lw_ir_output_port(node, 0);
    if (!lw_draft_has_input(&node->draft, 0) &&
        lw_draft_require(&node->draft,
                         lw_shape_count(&state->shape) >= 0 && lw_dtype_is_numeric(state->dtype))) {
        lw_draft_open(&node->draft, LW_KIND_FILL);
        node->draft.descriptor.as.fill.shape =
            (lw_ints){state->shape.dims, (size_t)state->shape.rank};
        node->draft.descriptor.as.fill.value = 0;
        node->draft.descriptor.as.fill.dtype = state->dtype;
    }
}

static void convert_assign(lw_ir_node *node, int variant) {
    (void)variant;
    lw_draft_require(&node->draft, node->layer->output_count == 1);
}

static const lw_ir_operator rows[] = {
    {{"Assign", LW_KIND_COPY}, convert_assign, 0},
    {{"Identity", LW_KIND_COPY}, NULL, 0},
    {{"Range", LW_KIND_RANGE}, convert_range, 0},
    {{"ReadValue", LW_KIND_COPY}, convert_read_value, 0},
    {{"Reshape", LW_KIND_RESHAPE}, convert_reshape, 0},
    {{"ShapeOf", LW_KIND_SHAPE}, convert_shape_of, 0},
    {{"Squeeze", LW_KIND_SQUEEZE}, convert_squeeze, 0},
    {{"Unsqueeze", LW_KIND_UNSQUEEZE}, convert_unsqueeze, 0},
};

const lw_operator_table lw_ir_shape_table = LW_OPERATOR_TABLE(rows);

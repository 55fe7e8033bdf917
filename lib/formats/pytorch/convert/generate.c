/* Operators that make a tensor from a few numbers. */
#include "formats/pytorch/convert/tables.h"

/* The `size` argument, or else the shape of the first operand. */
static void set_shape(lw_torch_op *op) {
    lw_torch_ignore(op, "self dtype stride physical_layout");
    lw_torch_set_list(op, "shape",
                      lw_torch_has(op, "size")
                          ? lw_torch_list_of(op, "size")
                          : lw_torch_sizes(op, lw_torch_item_of(op, LW_TORCH_SELF)));
}

static void fill_with(lw_torch_op *op, lw_torch_item value) {
    lw_dtype dtype = op->result->dtype;
    lw_torch_become(op, LW_STEP_FIELDS(FILL, fill, .dtype = dtype), (lw_names){0});
    value.real = dtype == LW_BOOL ? value.real != 0 : value.real;
    lw_torch_set_number(op, "value", value);
}

/* The variant is the value of those that take none. An empty tensor is read as zeros. */
static void convert_full(lw_torch_op *op) {
    fill_with(op, lw_torch_item_or(op, "fill_value", op->variant));
    set_shape(op);
}

static void convert_scalar(lw_torch_op *op) {
    lw_torch_ignore(op, "dtype");
    fill_with(op, lw_torch_item_of(op, LW_TORCH_SELF));
}

static void convert_range(lw_torch_op *op) {
    lw_draft *draft = &op->draft;
    lw_torch_ignore(op, "dtype");
    lw_torch_item bounds[] = {lw_torch_item_or(op, "start", 0), lw_torch_item_of(op, "end"),
                              lw_torch_item_or(op, "step", 1)};
    /* PyTorch counts the elements before it rounds the bounds to the result's type. */
    lw_dtype dtype = op->result->dtype;
    for (size_t i = 0; i < LW_COUNT(bounds); i++) {
        bool is_exact = bounds[i].tensor != NULL
                            ? dtype == LW_INT64 || dtype == LW_FLOAT32
                            : lw_dtype_round(dtype, bounds[i].real) == bounds[i].real;
        dtype = is_exact ? dtype : LW_FLOAT64;
    }
    const char *inputs[LW_COUNT(bounds)];
    for (size_t i = 0; i < LW_COUNT(bounds); i++) {
        inputs[i] = lw_torch_as(op, bounds[i], dtype);
    }
    lw_draft_set_inputs(draft, (lw_names){inputs, LW_COUNT(inputs)});
    if (dtype != op->result->dtype) {
        lw_torch_end_body(op, lw_step_cast(draft, lw_step_wrap(draft), op->result->dtype));
    }
}

static void convert_even_steps(lw_torch_op *op) {
    lw_draft *draft = &op->draft;
    lw_torch_ignore(op, "dtype");
    double start = lw_torch_real(op, "start", 0);
    double end = lw_torch_real(op, "end", 0);
    lw_torch_item steps = lw_torch_item_of(op, "steps");
    lw_draft_require(draft, lw_dtype_is_float(op->result->dtype));
    lw_draft_begin_body(draft);
    const char *zero = lw_step_number(draft, LW_INT64, 0);
    const char *counted = lw_torch_step_count(draft, zero, lw_torch_as(op, steps, LW_INT64));
    const char *places = lw_step_cast(draft, counted, LW_FLOAT64);
    lw_torch_item gaps = lw_torch_combine(op, LW_ARITHMETIC_ADD, steps, lw_torch_whole(-1));
    gaps = lw_torch_combine(op, LW_ARITHMETIC_MAX, gaps, lw_torch_whole(1));
    const char *shares =
        lw_step_arithmetic(draft, LW_ARITHMETIC_DIVIDE, places, lw_torch_as(op, gaps, LW_FLOAT64));
    lw_activation_descriptor line = {LW_ACTIVATION_AFFINE, end - start, start};
    lw_torch_end_body(
        op, lw_step_cast(draft, lw_step_activate(draft, shares, line), op->result->dtype));
}

static void convert_eye(lw_torch_op *op) {
    lw_draft *draft = &op->draft;
    lw_torch_ignore(op, "dtype");
    lw_torch_item sizes[] = {lw_torch_item_of(op, "n"),
                             lw_torch_item_of(op, lw_torch_has(op, "m") ? "m" : "n")};
    fill_with(op, lw_torch_whole(0));
    lw_torch_set_list(op, "shape", (lw_torch_list){sizes, LW_COUNT(sizes)});
    lw_torch_end_body(op, lw_step_plain(draft, LW_KIND_EYE, LW_NAMES(lw_step_wrap(draft))));
}

static void convert_random(lw_torch_op *op) {
    lw_random_descriptor *random = &op->draft.descriptor.as.random;
    random->distribution = (lw_distribution)op->variant;
    random->dtype = op->result->dtype;
    lw_draft_set_inputs(&op->draft, (lw_names){0});
    set_shape(op);
}

static void convert_one_hot(lw_torch_op *op) {
    lw_torch_item classes = lw_torch_item_or(op, "num_classes", -1);
    lw_draft_require(&op->draft, classes.whole >= 0);
    op->draft.descriptor.as.one_hot.dtype = op->result->dtype;
    lw_torch_set_number(op, "depth", classes);
    lw_torch_take_tensor(op);
}

static const lw_torch_converter rows[] = {
    {{"aten.zeros", LW_KIND_FILL}, convert_full, 0},
    {{"aten.ones", LW_KIND_FILL}, convert_full, 1},
    {{"aten.full", LW_KIND_FILL}, convert_full, 0},
    {{"aten.empty", LW_KIND_FILL}, convert_full, 0},
    {{"aten.zeros_like", LW_KIND_FILL}, convert_full, 0},
    {{"aten.ones_like", LW_KIND_FILL}, convert_full, 1},
    {{"aten.full_like", LW_KIND_FILL}, convert_full, 0},
    {{"aten.empty_like", LW_KIND_FILL}, convert_full, 0},
    {{"aten.new_zeros", LW_KIND_FILL}, convert_full, 0},
    {{"aten.new_ones", LW_KIND_FILL}, convert_full, 1},
    {{"aten.new_full", LW_KIND_FILL}, convert_full, 0},
    {{"aten.new_empty", LW_KIND_FILL}, convert_full, 0},
    {{"aten.empty_permuted", LW_KIND_FILL}, convert_full, 0},
    {{"aten.empty_strided", LW_KIND_FILL}, convert_full, 0},
    {{"aten.zero", LW_KIND_FILL}, convert_full, 0},
    {{"aten.rand", LW_KIND_RANDOM}, convert_random, LW_DISTRIBUTION_UNIFORM},
    {{"aten.rand_like", LW_KIND_RANDOM}, convert_random, LW_DISTRIBUTION_UNIFORM},
    {{"aten.randn", LW_KIND_RANDOM}, convert_random, LW_DISTRIBUTION_NORMAL},
    {{"aten.randn_like", LW_KIND_RANDOM}, convert_random, LW_DISTRIBUTION_NORMAL},
    {{"aten.scalar_tensor", LW_KIND_FILL}, convert_scalar, 0},
    {{"aten.arange", LW_KIND_RANGE}, convert_range, 0},
    {{"aten.linspace", LW_KIND_CALL}, convert_even_steps, 0},
    {{"aten.eye", LW_KIND_CALL}, convert_eye, 0},
    {{"aten.one_hot", LW_KIND_ONE_HOT}, convert_one_hot, 0},
};

const lw_operator_table lw_torch_generators = LW_OPERATOR_TABLE(rows);

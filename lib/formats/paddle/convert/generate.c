/* Operators that make a tensor from numbers. Small ones become weights, so that the axes and sizes
 * which they hold reach the descriptors of the layers that use them. */
#include "formats/paddle/convert/tables.h"

#include <math.h>

enum {
    LARGEST_FILLED = 64
};

static lw_shape shape_from(lw_ints sizes) {
    lw_shape shape = {.rank = sizes.count <= LW_MAX_RANK ? (int)sizes.count : LW_RANK_UNKNOWN};
    for (int axis = 0; axis < shape.rank; axis++) {
        shape.dims[axis] = sizes.values[axis];
    }
    return shape;
}

/* `values` has a number for each element, or one for all. */
static void become_constant(lw_paddle_op *op, lw_shape shape, const lw_paddle_attribute *values) {
    lw_array array = {op->result->dtype, shape, NULL};
    int64_t count = lw_shape_count(&shape);
    if (!lw_dtype_is_numeric(array.dtype) || count < 0 ||
        (values->ints.count != (size_t)count &&
         (values->ints.count != 1 || count > LARGEST_FILLED))) {
        lw_draft_decline(&op->draft);
        return;
    }
    array.data = lw_draft_scratch(&op->draft, lw_array_bytes(&array), 1);
    for (size_t i = 0; array.data != NULL && i < (size_t)count; i++) {
        size_t source = i % values->ints.count;
        if (values->is_real) {
            lw_array_set(&array, i, values->floats.values[source]);
        } else {
            lw_array_set_int(&array, i, values->ints.values[source]);
        }
    }
    lw_tensor_spec spec = {.name = op->draft.outputs.values[0],
                           .dtype = array.dtype,
                           .shape = shape,
                           .data = array.data};
    if (op->draft.status == LW_OK) {
        op->draft.status = lw_builder_add_constant(op->draft.builder, &spec, op->draft.error);
    }
    op->is_constant = true;
}

static void convert_values(lw_paddle_op *op) {
    static const char *const names[] = {
        "values",       "value",        "fp32_values", "fp64_values",
        "int32_values", "int64_values", "bool_values",
    };
    const lw_paddle_attribute *values = &(lw_paddle_attribute){0};
    for (size_t i = 0; i < LW_COUNT(names) && values->ints.count == 0; i++) {
        const lw_paddle_attribute *found = lw_paddle_find(op->node, names[i]);
        values = found != NULL ? found : values;
    }
    bool has_shape = lw_paddle_find(op->node, "shape") != NULL;
    become_constant(op,
                    has_shape ? shape_from(lw_paddle_ints(op, "shape"))
                              : LW_SHAPE((int64_t)values->ints.count),
                    values);
}

static void convert_fill(lw_paddle_op *op) {
    lw_fill_descriptor *fill = &op->draft.descriptor.as.fill;
    fill->dtype = op->result->dtype;
    fill->value = 0;
    lw_paddle_supply(op, "value", 0, "value");
    lw_paddle_supply(op, "shape", 1, "shape");
    /* The attribute `value` is a float32, so the number is also written out, and that counts. */
    const char *digits = op->operands[0].count == 0 ? lw_paddle_text(op, "str_value", "") : "";
    double spelt = 0;
    if (lw_parse_double(digits, &spelt)) {
        fill->value = lw_dtype_is_integer(fill->dtype) ? trunc(spelt) : spelt;
    }
    int64_t whole = 0;
    bool is_whole = lw_dtype_is_integer(fill->dtype) && lw_parse_int(digits, &whole);
    lw_shape shape = shape_from(fill->shape);
    int64_t count = lw_shape_count(&shape);
    if (op->draft.binding_count == 0 && count >= 0 && count <= LARGEST_FILLED) {
        lw_paddle_attribute value = {
            .ints = LW_INTS(whole), .floats = LW_FLOATS(fill->value), .is_real = !is_whole};
        become_constant(op, shape, &value);
    }
}

static void convert_fill_like(lw_paddle_op *op) {
    op->draft.descriptor.as.fill.dtype = op->result->dtype;
    op->draft.descriptor.as.fill.value = 0;
    lw_paddle_supply(op, "value", 1, "value");
}

static void convert_fill_batch(lw_paddle_op *op) {
    lw_draft *draft = &op->draft;
    lw_ints shape = lw_paddle_ints(op, "shape");
    int64_t axis = lw_paddle_axis(op, lw_paddle_int(op, "input_dim_idx", 0));
    size_t place = (size_t)lw_paddle_int(op, "output_dim_idx", 0);
    if (place >= shape.count || op->draft.declined) {
        lw_draft_decline(draft);
        return;
    }
    const char *before = lw_step_list(draft, "sizes", (lw_ints){shape.values, place});
    const char *size = lw_step_size_of(draft, lw_paddle_name(op, 0), axis);
    const char *after =
        lw_step_list(draft, "sizes", (lw_ints){shape.values + place + 1, shape.count - place - 1});
    lw_paddle_bind(op, "shape", lw_step_concat(draft, LW_NAMES(before, size, after), 0));
    op->draft.descriptor.as.fill.dtype = op->result->dtype;
    op->draft.descriptor.as.fill.value = lw_paddle_float(op, "value", 0);
}

static bool is_whole_number(lw_paddle_op *op, size_t operand) {
    lw_floats given = lw_paddle_numbers_of(op, operand, "").floats;
    return lw_dtype_is_integer(lw_paddle_operand(op, operand)->dtype) ||
           (given.count == 1 && given.values[0] == trunc(given.values[0]));
}

/* Paddle's front end mostly gives the bounds as float64. Unless they are whole, the count of
 * elements depends on the type in which they are divided. */
static void convert_range(lw_paddle_op *op) {
    lw_draft *draft = &op->draft;
    lw_dtype counted = lw_paddle_operand(op, 0)->dtype;
    lw_dtype wanted = op->result->dtype;
    bool fits = true;
    for (size_t i = 0; i < 3; i++) {
        fits = fits && lw_paddle_operand(op, i)->dtype == counted &&
               (counted == wanted || is_whole_number(op, i));
    }
    if (lw_draft_require(draft, fits) && counted != wanted) {
        lw_draft_end_body(draft, LW_NAMES(lw_step_cast(draft, lw_step_wrap(draft), wanted)));
    }
}

/* Whole results are left opaque: they depend on the end from which each is counted. */
static void convert_linspace(lw_paddle_op *op) {
    lw_draft *draft = &op->draft;
    lw_dtype dtype = op->result->dtype;
    if (!lw_draft_require(draft, lw_dtype_is_float(dtype))) {
        return;
    }
    lw_draft_begin_body(draft);
    const char *given[3];
    for (size_t i = 0; i < LW_COUNT(given); i++) {
        const char *scalar = lw_step_reshape(draft, lw_paddle_name(op, i), (lw_ints){0});
        given[i] = lw_step_cast(draft, scalar, LW_FLOAT64);
    }
    const char *zero = lw_step_number(draft, LW_FLOAT64, 0);
    const char *one = lw_step_number(draft, LW_FLOAT64, 1);
    const char *places = lw_step_plain(draft, LW_KIND_RANGE, LW_NAMES(zero, given[2], one));
    const char *gaps = lw_step_arithmetic(draft, LW_ARITHMETIC_SUBTRACT, given[2], one);
    gaps = lw_step_arithmetic(draft, LW_ARITHMETIC_MAX, gaps, one);
    const char *step = lw_step_arithmetic(draft, LW_ARITHMETIC_SUBTRACT, given[1], given[0]);
    step = lw_step_arithmetic(draft, LW_ARITHMETIC_DIVIDE, step, gaps);
    places = lw_step_arithmetic(draft, LW_ARITHMETIC_MULTIPLY, places, step);
    places = lw_step_arithmetic(draft, LW_ARITHMETIC_ADD, places, given[0]);
    lw_draft_end_body(draft, LW_NAMES(lw_step_cast(draft, places, dtype)));
}

static const lw_paddle_converter rows[] = {
    LW_PADDLE_ROWS("fill_constant", "full", FILL, convert_fill, 0,
                   ";ValueTensor ShapeTensor|ShapeTensorList", "Out"),
    LW_PADDLE_ROW("1.full_with_tensor", FILL, convert_fill, 0, ";value shape", "Out"),
    LW_PADDLE_ROW("1.assign_value", FILL, convert_values, 0, "", "Out"),
    LW_PADDLE_ROW("1.full_int_array", FILL, convert_values, 0, "", "Out"),
    LW_PADDLE_ROWS("assign_value", "assign_value_", FILL, convert_values, 0, ";output", "Out"),
    LW_PADDLE_ROWS("fill_any_like", "full_like", FILL, convert_fill_like, 0, "X;value", "Out"),
    LW_PADDLE_ROW("fill_constant_batch_size_like", FILL, convert_fill_batch, 0, ";Input", "Out"),
    LW_PADDLE_ROWS("linspace", "linspace", CALL, convert_linspace, 0, "Start Stop Num", "Out"),
    LW_PADDLE_ROWS("range", "arange", RANGE, convert_range, 0, "Start End Step", "Out"),
};

const lw_operator_table lw_paddle_generators = LW_OPERATOR_TABLE(rows);

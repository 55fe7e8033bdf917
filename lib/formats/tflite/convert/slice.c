/* The two slices. They list a range for every axis, where other formats list only those they cut.
 */
#include "formats/tflite/convert/tables.h"

static bool read_list(const tflite_op *op, size_t place, size_t count, int64_t *values) {
    const lw_array *list = lw_draft_constant_input(&op->draft, place);
    bool fits = list != NULL && count > 0 && count <= LW_MAX_RANK && lw_array_count(list) == count;
    if (fits) {
        lw_array_read_ints(list, 0, count, values);
    }
    return fits;
}

static lw_ranges open_ranges(tflite_op *op) {
    lw_array begin = tflite_stated(op, 1);
    lw_draft_select_inputs(&op->draft, LW_INTS(0));
    return (lw_ranges){.count = lw_array_count(&begin)};
}

enum {
    BEGIN_MASK,
    END_MASK,
    ELLIPSIS_MASK,
    NEW_AXIS_MASK,
    SHRINK_MASK,
    END_IS_OFFSET,
};

static bool resolve_masks(tflite_op *op) {
    lw_ranges given = open_ranges(op);
    if (tflite_int(op, ELLIPSIS_MASK, 0) != 0 || tflite_int(op, NEW_AXIS_MASK, 0) != 0 ||
        tflite_byte(op, END_IS_OFFSET) != 0 || !read_list(op, 1, given.count, given.begin) ||
        !read_list(op, 2, given.count, given.end) || !read_list(op, 3, given.count, given.steps)) {
        return false;
    }
    lw_ranges_open(&given, (uint64_t)tflite_int(op, BEGIN_MASK, 0),
                   (uint64_t)tflite_int(op, END_MASK, 0));
    lw_draft_set_ranges(&op->draft, given, tflite_stated(op, 0).shape,
                        (uint64_t)tflite_int(op, SHRINK_MASK, 0));
    return true;
}

static void convert_strided_slice(tflite_op *op) {
    if (resolve_masks(op)) {
        return;
    }
    lw_strided_slice_descriptor *slice = TFLITE_FIELDS(op, strided_slice);
    slice->begin_mask = tflite_int(op, BEGIN_MASK, 0);
    slice->end_mask = tflite_int(op, END_MASK, 0);
    slice->ellipsis_mask = tflite_int(op, ELLIPSIS_MASK, 0);
    slice->new_axis_mask = tflite_int(op, NEW_AXIS_MASK, 0);
    slice->shrink_axis_mask = tflite_int(op, SHRINK_MASK, 0);
    lw_draft_bind(&op->draft, "begin", 1);
    lw_draft_bind(&op->draft, "steps", 3);
    if (tflite_byte(op, END_IS_OFFSET) == 0) {
        lw_draft_bind(&op->draft, "end", 2);
    } else if (tflite_expect(op, 4, 1)) {
        lw_layer_spec layer = tflite_begin_wrapper(op);
        tflite_end_wrapper(op, layer, "end",
                           lw_step_arithmetic(&op->draft, LW_ARITHMETIC_ADD, tflite_input(op, 1),
                                              tflite_input(op, 2)));
    }
}

/* A size of -1 goes to the end. */
static void convert_slice(tflite_op *op) {
    lw_draft *draft = &op->draft;
    lw_ranges given = open_ranges(op);
    if (!tflite_expect(op, 3, 1)) {
        return;
    }
    if (read_list(op, 1, given.count, given.begin) && read_list(op, 2, given.count, given.end)) {
        for (size_t i = 0; i < given.count; i++) {
            uint64_t end = (uint64_t)given.begin[i] + (uint64_t)given.end[i];
            given.end[i] = given.end[i] < 0 ? INT64_MAX : (int64_t)end;
            given.steps[i] = 1;
        }
        lw_draft_set_ranges(draft, given, tflite_stated(op, 0).shape, 0);
        return;
    }
    lw_draft_bind(draft, "begin", 1);
    lw_dtype dtype = tflite_stated(op, 2).dtype;
    lw_layer_spec layer = tflite_begin_wrapper(op);
    const char *is_open = lw_step_compare(draft, LW_RELATION_LESS, tflite_input(op, 2),
                                          lw_step_number(draft, dtype, 0));
    const char *sum =
        lw_step_arithmetic(draft, LW_ARITHMETIC_ADD, tflite_input(op, 1), tflite_input(op, 2));
    const char *far = lw_step_number(draft, dtype, INT32_MAX);
    tflite_end_wrapper(op, layer, "end", lw_step_where(draft, is_open, far, sum));
}

static const tflite_converter rows[] = {
    {{"STRIDED_SLICE", LW_KIND_STRIDED_SLICE}, convert_strided_slice, 0},
    {{"SLICE", LW_KIND_STRIDED_SLICE}, convert_slice, 0},
};

const lw_operator_table tflite_slice_table = LW_OPERATOR_TABLE(rows);

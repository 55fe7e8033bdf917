/* Kinds that read or write elements by index. */
#include "writers.h"

/* GatherND shares leading axes, so the gathered axis is brought next to those and taken back. */
static const char *gather_in_batches(lw_scribe *self, const lw_gather_descriptor *gather) {
    int64_t shared = gather->batch_axes;
    int64_t between = gather->axis - shared;
    int rank = lw_input_rank(self, 0);
    int64_t added = lw_input_rank(self, 1) - shared;
    lw_axes order = lw_axis_range(0, rank);
    lw_axes back = lw_axis_range(0, rank - 1 + added);
    for (int64_t i = 0; rank > 0 && added >= 0 && i <= between; i++) {
        order.values[shared + i] = i == 0 ? gather->axis : shared + i - 1;
    }
    for (int64_t i = 0; rank > 0 && added >= 0 && i < between + added; i++) {
        back.values[shared + i] = shared + (i + added) % (between + added);
    }
    const char *x = lw_transpose(self, lw_input(self, 0), lw_listed(&order));
    x = LW_NODE(self, "GatherND", x,
                lw_unsqueeze(self, lw_indices(self, 1), LW_INTS(shared + added)));
    lw_set_new_int(self, 12, "batch_dims", shared, 0);
    return lw_transpose(self, x, lw_listed(&back));
}

static void write_gather(lw_scribe *self, const lw_descriptor *descriptor) {
    const lw_gather_descriptor *gather = &descriptor->as.gather;
    if (gather->batch_axes != 0) {
        lw_give(self, 0, gather_in_batches(self, gather));
        return;
    }
    lw_dtype dtype = lw_input_dtype(self, 1);
    const lw_array *fixed = lw_tensor_constant(lw_layer_input(self->now.layer, 1));
    for (size_t i = 0; fixed != NULL && i < lw_array_count(fixed); i++) {
        lw_need(self, lw_array_get_int(fixed, i) < 0 ? 11 : 0);
    }
    const char *indices = dtype == LW_INT32 ? lw_input(self, 1) : lw_indices(self, 1);
    lw_give(self, 0, lw_gather(self, lw_input(self, 0), indices, gather->axis));
}

static void write_gather_elements(lw_scribe *self, const lw_descriptor *descriptor) {
    const lw_gather_elements_descriptor *gather = &descriptor->as.gather_elements;
    lw_final_node(self, "GatherElements", LW_NAMES(lw_input(self, 0), lw_indices(self, 1)));
    lw_set_int(self, "axis", gather->axis);
}

static void write_gather_nd(lw_scribe *self, const lw_descriptor *descriptor) {
    const lw_gather_nd_descriptor *gather = &descriptor->as.gather_nd;
    lw_final_node(self, "GatherND", LW_NAMES(lw_input(self, 0), lw_indices(self, 1)));
    lw_set_new_int(self, 12, "batch_dims", gather->batch_axes, 0);
}

static void scatter(lw_scribe *self, const char *type, lw_combination combination) {
    static const struct {
        const char *word;
        int since;
    } reductions[] = {
        [LW_COMBINE_ADD] = {"add", 16},   [LW_COMBINE_MULTIPLY] = {"mul", 16},
        [LW_COMBINE_MIN] = {"min", 18},   [LW_COMBINE_MAX] = {"max", 18},
        [LW_COMBINE_MEAN] = {"mean", 29},
    };
    lw_final_node(self, type,
                  LW_NAMES(lw_input(self, 0), lw_indices(self, 1), lw_operand(self, 2)));
    if (combination != LW_COMBINE_REPLACE) {
        lw_need(self, reductions[combination].since);
        lw_set_string(self, "reduction", reductions[combination].word);
    }
}

static void write_scatter_elements(lw_scribe *self, const lw_descriptor *descriptor) {
    const lw_scatter_elements_descriptor *elements = &descriptor->as.scatter_elements;
    scatter(self, "ScatterElements", elements->combination);
    lw_set_int(self, "axis", elements->axis);
}

static void write_scatter_nd(lw_scribe *self, const lw_descriptor *descriptor) {
    const lw_scatter_nd_descriptor *slices = &descriptor->as.scatter_nd;
    scatter(self, "ScatterND", slices->combination);
}

static void write_scatter_steps(lw_scribe *self, const lw_descriptor *descriptor) {
    const lw_scatter_steps_descriptor *steps = &descriptor->as.scatter_steps;
    lw_final_node(self, "TensorScatter",
                  LW_NAMES(lw_input(self, 0), lw_operand(self, 1), lw_indices(self, 2)));
    lw_set_int(self, "axis", steps->axis);
    lw_set_string(self, "mode", steps->circular ? "circular" : "linear");
}

static void write_compress(lw_scribe *self, const lw_descriptor *descriptor) {
    const lw_compress_descriptor *compress = &descriptor->as.compress;
    lw_final_node(self, "Compress", lw_inputs_from(self, 0));
    if (!compress->flatten) {
        lw_set_axis(self, "axis", compress->axis);
    }
}

/* From opset 11 a negative index counts from the end, so one that must not is moved past it. */
static void write_one_hot(lw_scribe *self, const lw_descriptor *descriptor) {
    const lw_one_hot_descriptor *one_hot = &descriptor->as.one_hot;
    lw_dtype dtype = lw_output_dtype(self, 0);
    const char *indices = lw_indices(self, 0);
    const char *depth = lw_field_scalar(self, "depth", LW_INT64);
    const char *values = lw_input(self, 1);
    if (values[0] == '\0') {
        values = lw_concat(self,
                           LW_NAMES(lw_field_list(self, "off_value", dtype),
                                    lw_field_list(self, "on_value", dtype)),
                           0);
    }
    self->now.dtype = LW_INT64;
    lw_need(self, one_hot->wraps ? 11 : 9);
    if (!one_hot->wraps) {
        indices = LW_NODE(self, "Where", LW_NODE(self, "Less", indices, lw_number(self, 0)), depth,
                          indices);
    }
    /* Runtimes have kernels for few types, so zeros and ones pick the values of the others. */
    bool is_float = dtype == LW_FLOAT32;
    const char *marks = LW_NODE(self, "OneHot", indices, depth,
                                is_float ? values : lw_constant_ints(self, LW_INTS(0, 1)));
    lw_set_int(self, "axis", one_hot->axis);
    lw_give(self, 0, is_float ? marks : lw_gather(self, values, marks, 0));
}

/* Each element of the update goes to its flat place in the input, moved by where the block starts.
 */
static void write_update_slice(lw_scribe *self, const lw_descriptor *descriptor) {
    (void)descriptor;
    const lw_shape *whole = lw_input_shape(self, 0);
    const lw_shape *block = lw_input_shape(self, 1);
    if (lw_shape_count(whole) < 0 || lw_shape_count(block) < 0) {
        lw_refuse(self, "open sizes; give them with --shape");
        return;
    }
    const char *x = lw_reshape(self, lw_input(self, 0), LW_INTS(-1));
    const char *update = lw_reshape(self, lw_operand(self, 1), LW_INTS(-1));
    const char *begin = lw_field_list(self, "begin", LW_INT64);
    self->now.dtype = LW_INT64;
    const char *places = lw_number(self, 0);
    for (int axis = 0; axis < whole->rank; axis++) {
        const char *start = lw_gather(self, begin, lw_number(self, axis), 0);
        start = lw_clip(self, start, 0, (double)(whole->dims[axis] - block->dims[axis]));
        const char *cells =
            LW_NODE(self, "Range", start, lw_plus(self, start, (double)block->dims[axis]),
                    lw_number(self, 1));
        places =
            lw_reshape(self, lw_times(self, places, (double)whole->dims[axis]), LW_INTS(-1, 1));
        places = LW_NODE(self, "Add", places, cells);
    }
    x = LW_NODE(self, "ScatterElements", x, lw_reshape(self, places, LW_INTS(-1)), update);
    lw_give(self, 0, lw_reshape(self, x, (lw_ints){whole->dims, (size_t)whole->rank}));
}

const lw_writer_row lw_indexing_writers[] = {
    {LW_KIND_GATHER, write_gather},
    {LW_KIND_GATHER_ELEMENTS, write_gather_elements},
    {LW_KIND_GATHER_ND, write_gather_nd},
    {LW_KIND_SCATTER_ELEMENTS, write_scatter_elements},
    {LW_KIND_SCATTER_ND, write_scatter_nd},
    {LW_KIND_SCATTER_STEPS, write_scatter_steps},
    {LW_KIND_COMPRESS, write_compress},
    {LW_KIND_ONE_HOT, write_one_hot},
    {LW_KIND_UPDATE_SLICE, write_update_slice},
    {0},
};

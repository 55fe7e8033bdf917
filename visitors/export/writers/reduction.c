/* Reductions and running totals. */
#include "writers.h"

#include <math.h>
#include <string.h>

static const char *reduce_by_field(lw_scribe *self, const char *type, const char *x,
                                   const lw_reduce_descriptor *reduce) {
    bool is_empty = reduce->axes.count == 0 && reduce->allow_no_axes;
    if (lw_runtime_field(self, "axes") == NULL && !is_empty) {
        return lw_reduce_over(self, type, x, reduce->axes, reduce->keep_dims);
    }
    lw_need(self, strcmp(type, "ReduceSum") == 0 ? 13 : 18);
    const char *result = LW_NODE(self, type, x, lw_field_list(self, "axes", LW_INT64));
    lw_set_int(self, "keepdims", reduce->keep_dims);
    lw_set_int(self, "noop_with_empty_axes", reduce->allow_no_axes);
    return result;
}

static void write_reduce(lw_scribe *self, const lw_descriptor *descriptor) {
    const lw_reduce_descriptor *reduce = &descriptor->as.reduce;
    static const char *const types[] = {
        [LW_REDUCE_SUM] = "ReduceSum",        [LW_REDUCE_MEAN] = "ReduceMean",
        [LW_REDUCE_MAX] = "ReduceMax",        [LW_REDUCE_MIN] = "ReduceMin",
        [LW_REDUCE_PRODUCT] = "ReduceProd",   [LW_REDUCE_L1] = "ReduceL1",
        [LW_REDUCE_L2] = "ReduceL2",          [LW_REDUCE_SUM_SQUARE] = "ReduceSumSquare",
        [LW_REDUCE_LOG_SUM] = "ReduceLogSum", [LW_REDUCE_LOG_SUM_EXP] = "ReduceLogSumExp",
    };
    lw_dtype dtype = self->now.dtype;
    const char *x = lw_input(self, 0);
    if (reduce->operation != LW_REDUCE_ANY && reduce->operation != LW_REDUCE_ALL) {
        lw_give(self, 0, reduce_by_field(self, types[reduce->operation], x, reduce));
        return;
    }
    /* A count of the elements that decide it is right for an empty input too. */
    bool is_all = reduce->operation == LW_REDUCE_ALL;
    self->now.dtype = LW_INT64;
    x = lw_cast(self, x, dtype, LW_BOOL);
    x = lw_cast(self, is_all ? LW_NODE(self, "Not", x) : x, LW_BOOL, LW_INT64);
    x = lw_cast(self, reduce_by_field(self, "ReduceSum", x, reduce), LW_INT64, LW_BOOL);
    lw_give(self, 0,
            lw_cast(self, is_all ? LW_NODE(self, "Not", x) : x, LW_BOOL, lw_output_dtype(self, 0)));
}

static void write_arg_reduce(lw_scribe *self, const lw_descriptor *descriptor) {
    const lw_arg_reduce_descriptor *reduce = &descriptor->as.arg_reduce;
    const char *x =
        LW_NODE(self, reduce->extreme == LW_EXTREME_MAX ? "ArgMax" : "ArgMin", lw_input(self, 0));
    lw_set_axis(self, "axis", reduce->axis);
    lw_set_int(self, "keepdims", reduce->keep_dims);
    lw_set_new_int(self, 12, "select_last_index", reduce->last, false);
    lw_give(self, 0, lw_cast(self, x, LW_INT64, reduce->dtype));
}

static void write_cumulative(lw_scribe *self, const lw_descriptor *descriptor) {
    const lw_cumulative_descriptor *running = &descriptor->as.cumulative;
    if (running->operation == LW_REDUCE_LOG_SUM_EXP) {
        lw_final_node(self, "LogCumSumExp", LW_NAMES(lw_input(self, 0)));
        lw_need(self, 29);
        lw_set_int(self, "axis", running->axis);
        if (running->exclusive || running->reverse) {
            lw_refuse(self, "an order that ONNX's LogCumSumExp lacks");
        }
        return;
    }
    lw_final_node(self, running->operation == LW_REDUCE_SUM ? "CumSum" : "CumProd",
                  LW_NAMES(lw_input(self, 0), lw_field_scalar(self, "axis", LW_INT64)));
    lw_need(self, lw_dtype_describe(self->now.dtype)->bits == 16 ? 14 : 0);
    lw_set_int(self, "exclusive", running->exclusive);
    lw_set_int(self, "reverse", running->reverse);
}

static void write_top_k(lw_scribe *self, const lw_descriptor *descriptor) {
    const lw_top_k_descriptor *top = &descriptor->as.top_k;
    bool k_is_input = self->opset >= 10 || lw_runtime_field(self, "k") != NULL;
    lw_names inputs =
        LW_NAMES(lw_input(self, 0), k_is_input ? lw_field_list(self, "k", LW_INT64) : "");
    const char **results = lw_node_with_results(self, "TopK", inputs, 2);
    lw_need(self, k_is_input ? 10 : 0);
    if (!k_is_input) {
        lw_set_int(self, "k", top->k);
    }
    lw_set_int(self, "axis", top->axis);
    lw_set_new_int(self, 11, "largest", top->extreme == LW_EXTREME_MAX, true);
    if (results != NULL) {
        lw_give(self, 0, results[0]);
        lw_give(self, 1, lw_cast(self, results[1], LW_INT64, top->dtype));
    }
}

static void write_non_zero(lw_scribe *self, const lw_descriptor *descriptor) {
    (void)descriptor;
    lw_final_node(self, "NonZero", lw_inputs_from(self, 0));
}

static void write_unique(lw_scribe *self, const lw_descriptor *descriptor) {
    const lw_unique_descriptor *unique = &descriptor->as.unique;
    /* ONNX Runtime has no kernel for int32. */
    lw_dtype dtype = self->now.dtype == LW_INT32 ? LW_INT64 : self->now.dtype;
    lw_final_node(self, "Unique",
                  LW_NAMES(lw_cast(self, lw_input(self, 0), self->now.dtype, dtype)));
    lw_set_int(self, "sorted", unique->sorted);
    if (!unique->flatten) {
        lw_set_int(self, "axis", unique->axis);
    }
    lw_give(self, 0, lw_cast(self, self->now.results[0], dtype, self->now.dtype));
}

static void write_non_max_suppression(lw_scribe *self, const lw_descriptor *descriptor) {
    const lw_non_max_suppression_descriptor *suppression = &descriptor->as.non_max_suppression;
    bool has_floor =
        lw_runtime_field(self, "score_threshold") != NULL || !isinf(suppression->score_threshold);
    lw_final_node(self, "NonMaxSuppression",
                  LW_NAMES(lw_input(self, 0), lw_input(self, 1),
                           lw_field_list(self, "max_boxes", LW_INT64),
                           lw_field_list(self, "iou_threshold", LW_FLOAT32),
                           has_floor ? lw_field_list(self, "score_threshold", LW_FLOAT32) : ""));
    lw_set_int(self, "center_point_box", suppression->centred);
}

const lw_writer_row lw_reduction_writers[] = {
    {LW_KIND_REDUCE, write_reduce},
    {LW_KIND_ARG_REDUCE, write_arg_reduce},
    {LW_KIND_CUMULATIVE, write_cumulative},
    {LW_KIND_TOP_K, write_top_k},
    {LW_KIND_NON_ZERO, write_non_zero},
    {LW_KIND_UNIQUE, write_unique},
    {LW_KIND_NON_MAX_SUPPRESSION, write_non_max_suppression},
    {0},
};

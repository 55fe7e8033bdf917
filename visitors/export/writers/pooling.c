/* Pooling over windows, planes and regions. */
#include "writers.h"

#include <math.h>

/* Where the sizes are known, a window that overhangs is only more padding, which needs no
 * ceil_mode. Opsets disagree on what that means for a window that starts in the padding. */
static bool pad_for_overhang(const lw_scribe *self, const lw_pool_descriptor *pool, lw_axes *pads) {
    const lw_shape *input = lw_input_shape(self, 0);
    const lw_shape *output = lw_output_shape(self, 0);
    size_t first = pool->layout == LW_CHANNELS_FIRST ? 2 : 1;
    size_t count = pool->size.count;
    lw_axes longer = *pads;
    for (size_t i = 0; i < count; i++) {
        if (input->rank < 0 || output->rank < 0 || input->dims[first + i] < 0 ||
            output->dims[first + i] < 0) {
            return false;
        }
        int64_t extent = (pool->size.values[i] - 1) * pool->dilations.values[i] + 1;
        int64_t after = (output->dims[first + i] - 1) * pool->strides.values[i] + extent -
                        input->dims[first + i] - pool->pads.values[i];
        after -= pool->pads.values[count + i] - pads->values[count + i];
        longer.values[count + i] = after > 0 ? after : 0;
    }
    *pads = longer;
    return true;
}

/* Moves the pads into the input as zeros. */
static const char *pad_first(lw_scribe *self, const char *x, lw_axes *pads) {
    size_t count = pads->count / 2;
    lw_axes all = {.count = 2 * (count + 2)};
    for (size_t i = 0; i < pads->count; i++) {
        all.values[i + (i < count ? 2 : 4)] = pads->values[i];
        pads->values[i] = 0;
    }
    return lw_pad_zeros(self, x, lw_listed(&all));
}

static void set_order(lw_scribe *self, double p) {
    if (p != trunc(p)) {
        lw_refuse(self, "a norm of fractional order");
    }
    lw_set_int(self, "p", (int64_t)fmin(p, INT32_MAX));
}

/* ONNX has no divisor. A mean over whole windows, with zeros for what they lack, is scaled. */
static void write_divided_pool(lw_scribe *self, const lw_pool_descriptor *pool) {
    const char *x = lw_to_channels_first(self, lw_input(self, 0), pool->layout);
    lw_axes pads = lw_axes_of(pool->pads);
    if (pool->rounding == LW_ROUND_CEIL && !pad_for_overhang(self, pool, &pads)) {
        lw_refuse(self, "a divisor with windows that overhang an open size");
    }
    x = pool->padding == LW_PADDING_EXPLICIT ? pad_first(self, x, &pads) : x;
    x = LW_NODE(self, "AveragePool", x);
    lw_set_window(self, pool->size, pool->strides, pool->padding, lw_listed(&pads));
    lw_set_new_int(self, 7, "count_include_pad", true, false);
    if (!lw_all_equal(pool->dilations, 1)) {
        lw_need(self, 19);
        lw_set_ints(self, "dilations", pool->dilations);
    }
    double factor = 1 / (double)pool->divisor;
    for (size_t i = 0; i < pool->size.count; i++) {
        factor *= (double)pool->size.values[i];
    }
    x = LW_NODE(self, "Mul", x, lw_number(self, factor));
    lw_give(self, 0, lw_from_channels_first(self, LW_FUSED(self, x, pool), pool->layout));
}

static void write_pool(lw_scribe *self, const lw_descriptor *descriptor) {
    const lw_pool_descriptor *pool = &descriptor->as.pool;
    static const struct {
        const char *type;
        int ceil_since;
        int dilations_since;
    } forms[] = {
        [LW_POOL_MAX] = {"MaxPool", 10, 10},
        [LW_POOL_AVERAGE] = {"AveragePool", 10, 19},
        [LW_POOL_L2] = {"AveragePool", 10, 19},
        [LW_POOL_LP] = {"LpPool", 18, 18},
    };
    if (pool->divisor != 0) {
        write_divided_pool(self, pool);
        return;
    }
    const char *x = lw_to_channels_first(self, lw_input(self, 0), pool->layout);
    x = pool->type == LW_POOL_L2 ? LW_NODE(self, "Mul", x, x) : x;
    lw_axes pads = lw_axes_of(pool->pads);
    bool counts_pads = pool->count_pads && pool->type != LW_POOL_MAX && pool->type != LW_POOL_LP;
    bool overhangs = pool->rounding == LW_ROUND_CEIL && descriptor->runtime_fields == 0;
    bool may_pad = overhangs && !self->is_literal;
    if (may_pad && counts_pads && lw_shape_count(lw_input_shape(self, 0)) >= 0) {
        x = pad_first(self, x, &pads);
        counts_pads = false;
    }
    overhangs = overhangs && (!may_pad || counts_pads || !pad_for_overhang(self, pool, &pads));
    bool has_indices = lw_layer_output(self->now.layer, 1) != NULL;
    const char **results =
        lw_node_with_results(self, forms[pool->type].type, LW_NAMES(x), has_indices ? 2 : 1);
    if (results == NULL) {
        return;
    }
    lw_set_window(self, pool->size, pool->strides, pool->padding, lw_listed(&pads));
    lw_set_new_int(self, forms[pool->type].ceil_since, "ceil_mode", overhangs, false);
    lw_set_new_int(self, 7, "count_include_pad", counts_pads, false);
    if (!lw_all_equal(pool->dilations, 1)) {
        lw_need(self, forms[pool->type].dilations_since);
        lw_set_ints(self, "dilations", pool->dilations);
    }
    if (pool->type == LW_POOL_LP) {
        set_order(self, pool->p);
    }
    if (has_indices) {
        lw_need(self, 8);
        lw_set_int(self, "storage_order", pool->column_major);
        lw_give(self, 1, pool->layout == LW_CHANNELS_FIRST ? results[1] : NULL);
    }
    x = pool->type == LW_POOL_L2 ? LW_NODE(self, "Sqrt", results[0]) : results[0];
    lw_give(self, 0, lw_from_channels_first(self, LW_FUSED(self, x, pool), pool->layout));
}

static void write_global_pool(lw_scribe *self, const lw_descriptor *descriptor) {
    const lw_global_pool_descriptor *pool = &descriptor->as.global_pool;
    const char *x = lw_to_channels_first(self, lw_input(self, 0), pool->layout);
    if (pool->type == LW_POOL_L2) {
        x = LW_NODE(self, "Sqrt", LW_NODE(self, "GlobalAveragePool", LW_NODE(self, "Mul", x, x)));
    } else if (pool->type == LW_POOL_LP) {
        x = LW_NODE(self, "GlobalLpPool", x);
        set_order(self, pool->p);
    } else {
        x = LW_NODE(self, pool->type == LW_POOL_MAX ? "GlobalMaxPool" : "GlobalAveragePool", x);
    }
    lw_give(self, 0, lw_from_channels_first(self, x, pool->layout));
}

static void write_global_moments(lw_scribe *self, const lw_descriptor *descriptor) {
    const lw_global_moments_descriptor *moments = &descriptor->as.global_moments;
    const char *x = lw_to_channels_first(self, lw_input(self, 0), moments->layout);
    const char *mean = LW_NODE(self, "GlobalAveragePool", x);
    const char *centred = LW_NODE(self, "Sub", x, mean);
    const char *variance =
        LW_NODE(self, "GlobalAveragePool", LW_NODE(self, "Mul", centred, centred));
    lw_give(self, 0,
            lw_from_channels_first(self, lw_concat(self, LW_NAMES(mean, variance), 2),
                                   moments->layout));
}

static void write_unpool(lw_scribe *self, const lw_descriptor *descriptor) {
    const lw_unpool_descriptor *unpool = &descriptor->as.unpool;
    lw_final_node(
        self, "MaxUnpool",
        LW_NAMES(lw_input(self, 0), lw_indices(self, 1), lw_field_list(self, "shape", LW_INT64)));
    lw_set_window(self, unpool->size, unpool->strides, LW_PADDING_EXPLICIT, unpool->pads);
}

static void write_roi_align(lw_scribe *self, const lw_descriptor *descriptor) {
    const lw_roi_align_descriptor *align = &descriptor->as.roi_align;
    lw_final_node(self, "RoiAlign",
                  LW_NAMES(lw_input(self, 0), lw_operand(self, 1), lw_indices(self, 2)));
    lw_set_string(self, "mode", align->type == LW_POOL_MAX ? "max" : "avg");
    if (align->size.count == 2) {
        lw_set_int(self, "output_height", align->size.values[0]);
        lw_set_int(self, "output_width", align->size.values[1]);
    }
    lw_set_int(self, "sampling_ratio", align->sampling_ratio);
    lw_set_float(self, "spatial_scale", align->spatial_scale);
    lw_need(self, align->half_pixel ? 16 : 0);
    if (self->opset >= 16) {
        lw_set_string(self, "coordinate_transformation_mode",
                      align->half_pixel ? "half_pixel" : "output_half_pixel");
    }
}

static void write_roi_pool(lw_scribe *self, const lw_descriptor *descriptor) {
    const lw_roi_pool_descriptor *pool = &descriptor->as.roi_pool;
    lw_final_node(self, "MaxRoiPool", lw_inputs_from(self, 0));
    lw_set_ints(self, "pooled_shape", pool->size);
    lw_set_float(self, "spatial_scale", pool->spatial_scale);
}

const lw_writer_row lw_pooling_writers[] = {
    {LW_KIND_POOL, write_pool},
    {LW_KIND_GLOBAL_POOL, write_global_pool},
    {LW_KIND_GLOBAL_MOMENTS, write_global_moments},
    {LW_KIND_UNPOOL, write_unpool},
    {LW_KIND_ROI_ALIGN, write_roi_align},
    {LW_KIND_ROI_POOL, write_roi_pool},
    {0},
};

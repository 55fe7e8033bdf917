/* Resizing and sampling on a grid. */
#include "writers.h"

#include <math.h>

static const char *const methods[] = {
    [LW_RESIZE_NEAREST] = "nearest", [LW_RESIZE_LINEAR] = "linear", [LW_RESIZE_CUBIC] = "cubic"};

/* The axes of the entries of sizes or scales, with the channels first. */
static lw_axes resized_axes(lw_scribe *self, const lw_resize_descriptor *resize,
                            const char *field) {
    int rank = lw_input_rank(self, 0);
    const lw_tensor *supplier = lw_runtime_field(self, field);
    int64_t count = supplier != NULL ? lw_shape_count(lw_tensor_shape(supplier)) : rank;
    lw_axes axes = lw_axes_of(resize->axes);
    if (axes.count == 0) {
        int first = resize->layout == LW_CHANNELS_FIRST ? 2 : 1;
        axes = count == rank - 2 ? lw_axis_range(first, first + count) : lw_axis_range(0, rank);
    }
    for (size_t i = 0; i < axes.count; i++) {
        int64_t axis = axes.values[i] < 0 ? axes.values[i] + rank : axes.values[i];
        if (axis < 0 || axis >= rank || axes.count > (size_t)rank) {
            lw_refuse(self, "axes that its input lacks");
            return (lw_axes){0};
        }
        bool moves = resize->layout == LW_CHANNELS_LAST && axis > 0;
        axes.values[i] = !moves ? axis : axis == rank - 1 ? 1 : axis + 1;
    }
    return axes;
}

static lw_floats all_scales(const lw_resize_descriptor *resize, const lw_axes *axes, int rank,
                            double *scales) {
    for (int axis = 0; axis < rank; axis++) {
        scales[axis] = 1;
    }
    for (size_t i = 0; i < axes->count && i < resize->scales.count; i++) {
        scales[axes->values[i]] = resize->scales.values[i];
    }
    return (lw_floats){scales, (size_t)rank};
}

/* A list for every axis: `list` on those that it is about, and `base` on the others. */
static const char *for_every_axis(lw_scribe *self, const char *list, const lw_axes *axes,
                                  const char *base) {
    lw_axes places = lw_axis_range(0, lw_input_rank(self, 0));
    for (size_t i = 0; i < axes->count; i++) {
        places.values[axes->values[i]] = (int64_t)(places.count + i);
    }
    return lw_gather(self, lw_concat(self, LW_NAMES(base, list), 0),
                     lw_constant_ints(self, lw_listed(&places)), 0);
}

/* Opsets that have no `axes` need a size or a scale for every axis. */
static const char *resize_list(lw_scribe *self, const lw_resize_descriptor *resize, const char *x,
                               bool by_sizes) {
    const char *field = by_sizes ? "sizes" : "scales";
    lw_axes axes = resized_axes(self, resize, field);
    int rank = lw_input_rank(self, 0);
    bool is_known = lw_runtime_field(self, field) == NULL;
    if (is_known && !by_sizes) {
        double scales[LW_MAX_RANK];
        return lw_constant(self, LW_FLOAT32, LW_SHAPE(rank),
                           all_scales(resize, &axes, rank, scales));
    }
    const lw_shape *output = lw_output_shape(self, 0);
    if (is_known && lw_shape_count(output) >= 0) {
        lw_axes sizes = {.count = (size_t)rank};
        for (int axis = 0; axis < rank; axis++) {
            bool moves = resize->layout == LW_CHANNELS_LAST && axis > 0;
            sizes.values[axis] = output->dims[!moves ? axis : axis == 1 ? rank - 1 : axis - 1];
        }
        return lw_constant_ints(self, lw_listed(&sizes));
    }
    const char *list = lw_field_list(self, field, by_sizes ? LW_INT64 : LW_FLOAT32);
    if ((int)axes.count == rank && lw_is_identity(lw_listed(&axes))) {
        return list;
    }
    return for_every_axis(self, list, &axes,
                          by_sizes ? LW_NODE(self, "Shape", x)
                                   : lw_repeated(self, LW_FLOAT32, rank, 1));
}

static bool all_scales_within(const lw_resize_descriptor *resize, double lowest, double highest) {
    bool within = resize->scales.count > 0;
    for (size_t i = 0; i < resize->scales.count; i++) {
        within =
            within && resize->scales.values[i] >= lowest && resize->scales.values[i] <= highest;
    }
    return within;
}

static void set_sampling(lw_scribe *self, const lw_resize_descriptor *resize) {
    static const char *const grids[] = {
        [LW_HALF_PIXEL] = "half_pixel",
        [LW_HALF_PIXEL_SYMMETRIC] = "half_pixel_symmetric",
        [LW_HALF_PIXEL_OR_ZERO] = "pytorch_half_pixel",
        [LW_HALF_PIXEL_UNSHIFTED] = "half_pixel",
        [LW_ASYMMETRIC] = "asymmetric",
        [LW_ALIGN_CORNERS] = "align_corners",
        [LW_CROP_AND_RESIZE] = "tf_crop_and_resize",
    };
    static const char *const roundings[] = {
        [LW_NEAREST_HALF_DOWN] = "round_prefer_floor",
        [LW_NEAREST_HALF_UP] = "round_prefer_ceil",
        [LW_NEAREST_FLOOR] = "floor",
        [LW_NEAREST_CEIL] = "ceil",
    };
    lw_nearest rounding =
        resize->method == LW_RESIZE_NEAREST ? resize->rounding : LW_NEAREST_HALF_DOWN;
    rounding = rounding == LW_NEAREST_CEIL_IF_SHRINKING ? LW_NEAREST_FLOOR : rounding;
    if (resize->coordinates == LW_HALF_PIXEL_UNSHIFTED) {
        if (resize->method != LW_RESIZE_NEAREST || rounding != LW_NEAREST_FLOOR) {
            lw_refuse(self, "a grid that only opsets 11 and 12 have");
        }
        rounding = LW_NEAREST_HALF_UP;
    }
    lw_need(self, resize->coordinates == LW_HALF_PIXEL_SYMMETRIC ? 19 : 11);
    lw_set_string(self, "coordinate_transformation_mode", grids[resize->coordinates]);
    lw_set_string(self, "nearest_mode", roundings[rounding]);
    lw_set_float(self, "cubic_coeff_a", resize->cubic_coefficient);
    lw_set_float(self, "extrapolation_value", resize->outside_value);
    lw_set_int(self, "exclude_outside", resize->exclude_outside);
    lw_set_new_int(self, 18, "antialias", resize->antialias, false);
}

static bool is_upsampling(const lw_resize_descriptor *resize) {
    bool floors =
        resize->rounding == LW_NEAREST_FLOOR || resize->rounding == LW_NEAREST_CEIL_IF_SHRINKING;
    return all_scales_within(resize, 1, INFINITY) && resize->coordinates == LW_ASYMMETRIC &&
           (resize->method == LW_RESIZE_LINEAR || (resize->method == LW_RESIZE_NEAREST && floors));
}

static const char *upsample(lw_scribe *self, const lw_resize_descriptor *resize, const char *x) {
    if (self->opset >= 9) {
        return LW_NODE(self, self->opset == 9 ? "Upsample" : "Resize", x,
                       resize_list(self, resize, x, false));
    }
    double scales[LW_MAX_RANK];
    lw_axes axes = resized_axes(self, resize, "scales");
    x = LW_NODE(self, "Upsample", x);
    lw_set_floats(self, "scales", all_scales(resize, &axes, lw_input_rank(self, 0), scales));
    return x;
}

/* Only opset 18 can say which axes a region or an aspect is about. */
static const char *resize_listed_axes(lw_scribe *self, const lw_resize_descriptor *resize,
                                      const char *x, bool by_sizes) {
    static const char *const aspects[] = {[LW_ASPECT_STRETCH] = "stretch",
                                          [LW_ASPECT_NOT_LARGER] = "not_larger",
                                          [LW_ASPECT_NOT_SMALLER] = "not_smaller"};
    lw_axes axes = resized_axes(self, resize, by_sizes ? "sizes" : "scales");
    lw_need(self, 18);
    x = LW_NODE(self, "Resize", x, lw_field_list(self, "region", LW_FLOAT32),
                lw_field_list(self, "scales", LW_FLOAT32), lw_field_list(self, "sizes", LW_INT64));
    lw_set_ints(self, "axes", lw_listed(&axes));
    lw_set_string(self, "keep_aspect_ratio_policy", aspects[resize->aspect]);
    return x;
}

static const char *resize_by(lw_scribe *self, const lw_resize_descriptor *resize, const char *x,
                             const char *list, bool by_sizes) {
    const char *none = self->opset < 13 ? lw_repeated(self, LW_FLOAT32, 0, 0) : "";
    x = LW_NODE(self, "Resize", x, none, by_sizes ? none : list, by_sizes ? list : "");
    set_sampling(self, resize);
    lw_set_string(self, "mode", methods[resize->method]);
    return x;
}

/* ONNX rounds one way on all axes, so those that shrink are resized first. */
static const char *shrink_then_grow(lw_scribe *self, const lw_resize_descriptor *resize,
                                    const char *x, const char *list, bool by_sizes) {
    lw_resize_descriptor shrinking = *resize;
    shrinking.rounding = LW_NEAREST_CEIL;
    lw_need(self, by_sizes ? 12 : 0);
    const char *same = by_sizes ? LW_NODE(self, "Shape", x) : lw_repeated(self, LW_FLOAT32, 1, 1);
    x = resize_by(self, &shrinking, x, LW_NODE(self, "Min", list, same), by_sizes);
    return resize_by(self, resize, x, by_sizes ? list : LW_NODE(self, "Max", list, same), by_sizes);
}

static void write_resize(lw_scribe *self, const lw_descriptor *descriptor) {
    const lw_resize_descriptor *resize = &descriptor->as.resize;
    const char *x = lw_to_channels_first(self, lw_input(self, 0), resize->layout);
    bool by_sizes = resize->sizes.count > 0 || lw_runtime_field(self, "sizes") != NULL;
    bool rounds_both_ways = resize->method == LW_RESIZE_NEAREST &&
                            resize->rounding == LW_NEAREST_CEIL_IF_SHRINKING &&
                            !all_scales_within(resize, 1, INFINITY);
    if (self->opset < 11 && is_upsampling(resize)) {
        x = upsample(self, resize, x);
        lw_set_string(self, "mode", methods[resize->method]);
    } else if (resize->coordinates == LW_CROP_AND_RESIZE || resize->aspect != LW_ASPECT_STRETCH) {
        x = resize_listed_axes(self, resize, x, by_sizes);
        set_sampling(self, resize);
        lw_set_string(self, "mode", methods[resize->method]);
    } else {
        const char *list = resize_list(self, resize, x, by_sizes);
        x = (rounds_both_ways ? shrink_then_grow : resize_by)(self, resize, x, list, by_sizes);
    }
    lw_give(self, 0, lw_from_channels_first(self, x, resize->layout));
}

static void write_grid_sample(lw_scribe *self, const lw_descriptor *descriptor) {
    const lw_grid_sample_descriptor *sample = &descriptor->as.grid_sample;
    static const char *const old_methods[] = {[LW_RESIZE_NEAREST] = "nearest",
                                              [LW_RESIZE_LINEAR] = "bilinear",
                                              [LW_RESIZE_CUBIC] = "bicubic"};
    lw_pad_mode mirror = sample->align_corners ? LW_PAD_REFLECT : LW_PAD_SYMMETRIC;
    if (sample->outside != LW_PAD_CONSTANT && sample->outside != LW_PAD_EDGE &&
        sample->outside != mirror) {
        lw_refuse(self, "a padding that ONNX's GridSample lacks");
    }
    lw_need(self, lw_input_shape(self, 0)->rank != 4 ? 20 : 0);
    lw_final_node(self, "GridSample", lw_inputs_from(self, 0));
    lw_set_string(self, "mode", (self->opset >= 20 ? methods : old_methods)[sample->method]);
    lw_set_string(self, "padding_mode",
                  sample->outside == mirror        ? "reflection"
                  : sample->outside == LW_PAD_EDGE ? "border"
                                                   : "zeros");
    lw_set_int(self, "align_corners", sample->align_corners);
}

static void write_affine_grid(lw_scribe *self, const lw_descriptor *descriptor) {
    const lw_affine_grid_descriptor *grid = &descriptor->as.affine_grid;
    lw_final_node(self, "AffineGrid",
                  LW_NAMES(lw_input(self, 0), lw_field_list(self, "shape", LW_INT64)));
    lw_set_int(self, "align_corners", grid->align_corners);
}

const lw_writer_row lw_resampling_writers[] = {
    {LW_KIND_RESIZE, write_resize},
    {LW_KIND_GRID_SAMPLE, write_grid_sample},
    {LW_KIND_AFFINE_GRID, write_affine_grid},
    {0},
};

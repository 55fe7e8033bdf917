/* Resizing, one axis after another. */
#include "ops/rounding/quirks.h"
#include "ops/support/interpolate.h"
#include "ops/support/rule.h"
#include "ops/support/view.h"

/* How one axis is resized. The scale is `times / over`, kept apart so that whole ratios are exact.
 */
typedef struct grid {
    int64_t from;
    int64_t to;
    double times;
    double over;
    double start; /* Of the region. */
    double end;
} grid;

static lw_status settle_axes(lw_call *call, int rank) {
    lw_resize_descriptor *resize = &call->descriptor.as.resize;
    if ((resize->sizes.count > 0) == (resize->scales.count > 0)) {
        return LW_REJECT(call, "exactly one of sizes and scales must be given");
    }
    size_t count = resize->sizes.count + resize->scales.count;
    if (resize->axes.count == 0 && count + 2 == (size_t)rank) {
        unsigned spatial = ((1U << count) - 1) << lw_first_spatial_axis(resize->layout);
        LW_TRY(lw_list_axes(call, spatial, &resize->axes));
    }
    LW_TRY(lw_resolve_axes(call, "axes", &resize->axes, rank));
    LW_TRY(lw_require_length(call, resize->sizes.count > 0 ? "sizes" : "scales", count,
                             resize->axes.count > 0 ? resize->axes.count : (size_t)rank));
    if (resize->coordinates == LW_CROP_AND_RESIZE && resize->region.count > 0) {
        LW_TRY(lw_require_length(call, "region", resize->region.count, 2 * count));
    }
    return LW_OK;
}

static size_t axis_of_entry(const lw_resize_descriptor *resize, size_t entry) {
    return resize->axes.count > 0 ? (size_t)resize->axes.values[entry] : entry;
}

/* A scale from a file is good to float32 only, so 10 * 0.7 must come out as 7. */
static lw_status apply_scale(lw_call *call, double scale, grid *axis) {
    if (!(scale > 0 && scale <= INT32_MAX)) {
        return LW_REJECT(call, "scales has %g", scale);
    }
    double size = (double)axis->from * scale;
    size = size < 0x1p24 ? (float)size : size;
    axis->times = scale;
    if (scale != 1) {
        axis->to = axis->from >= 0 && size < 0x1p62 ? (int64_t)size : LW_DIM_UNKNOWN;
    }
    return LW_OK;
}

static lw_status apply_size(lw_call *call, int64_t size, grid *axis) {
    if ((size < 0 && !lw_is_open(call, size)) || (size > 0 && axis->from == 0)) {
        return LW_REJECT(call, "sizes has %" PRId64 " for an axis of size %" PRId64, size,
                         axis->from);
    }
    axis->to = lw_dim_from_element(size);
    axis->times = (double)size;
    axis->over = (double)axis->from;
    return LW_OK;
}

/* Gives all resized axes the least or the greatest of their scales. */
static void keep_aspect(const lw_resize_descriptor *resize, grid *grids) {
    grid chosen = grids[axis_of_entry(resize, 0)];
    bool known = true;
    for (size_t i = 0; i < resize->sizes.count; i++) {
        const grid *axis = &grids[axis_of_entry(resize, i)];
        bool smaller = axis->times * chosen.over < chosen.times * axis->over;
        chosen = smaller == (resize->aspect == LW_ASPECT_NOT_LARGER) ? *axis : chosen;
        known = known && axis->from > 0 && axis->to >= 0;
    }
    for (size_t i = 0; i < resize->sizes.count; i++) {
        grid *axis = &grids[axis_of_entry(resize, i)];
        double size = known ? round((double)axis->from * chosen.times / chosen.over) : INFINITY;
        axis->to = size < 0x1p62 ? (int64_t)size : LW_DIM_UNKNOWN;
        axis->times = chosen.times;
        axis->over = chosen.over;
    }
}

static lw_status find_grids(lw_call *call, grid *grids) {
    const lw_resize_descriptor *resize = &call->descriptor.as.resize;
    const lw_shape *input = &call->inputs[0]->shape;
    for (int axis = 0; axis < input->rank; axis++) {
        grids[axis] = (grid){input->dims[axis], input->dims[axis], 1, 1, 0, 1};
    }
    size_t count = resize->sizes.count + resize->scales.count;
    for (size_t i = 0; i < count; i++) {
        grid *axis = &grids[axis_of_entry(resize, i)];
        LW_TRY(resize->sizes.count > 0 ? apply_size(call, resize->sizes.values[i], axis)
                                       : apply_scale(call, resize->scales.values[i], axis));
        if (resize->coordinates == LW_CROP_AND_RESIZE && resize->region.count > 0) {
            axis->start = resize->region.values[i];
            axis->end = resize->region.values[count + i];
        }
    }
    if (resize->sizes.count > 0 && resize->aspect != LW_ASPECT_STRETCH) {
        keep_aspect(resize, grids);
    }
    return LW_OK;
}

static lw_status infer_resize(lw_call *call) {
    const lw_resize_descriptor *resize = &call->descriptor.as.resize;
    lw_shape *shape = &call->outputs[0].shape;
    LW_TRY(lw_infer_same(call));
    if (shape->rank < 0) {
        return LW_OK;
    }
    bool has_list = resize->sizes.count + resize->scales.count > 0;
    if (!LW_IS_KNOWN(call, axes) || (!has_list && call->descriptor.runtime_fields != 0)) {
        return lw_set_rank(call, shape, (size_t)shape->rank);
    }
    grid grids[LW_MAX_RANK] = {0};
    LW_TRY(settle_axes(call, shape->rank));
    LW_TRY(find_grids(call, grids));
    for (int axis = 0; axis < shape->rank; axis++) {
        shape->dims[axis] = grids[axis].to;
    }
    return LW_OK;
}

/* A place within float32's precision of a whole or half cell is on it, as the scale was meant. */
static double unscale(const lw_resize_descriptor *resize, const grid *axis, double x) {
    double place = x * axis->over / axis->times;
    bool snaps =
        resize->scales.count > 0 && resize->method == LW_RESIZE_NEAREST && fabs(place) < 0x1p22;
    return snaps ? (float)place : place;
}

static double source_place(const lw_resize_descriptor *resize, const grid *axis, int64_t index) {
    double x = (double)index;
    double last = (double)(axis->from - 1);
    double half_pixel = unscale(resize, axis, x + 0.5) - 0.5;
    switch (resize->coordinates) {
    case LW_HALF_PIXEL_SYMMETRIC:
        /* Measured from the middle, so that one division leaves a whole place whole. */
        return unscale(resize, axis, x + 0.5 - (double)axis->to / 2) + last / 2;
    case LW_HALF_PIXEL_OR_ZERO:
        return axis->to > 1 ? half_pixel : 0;
    case LW_HALF_PIXEL_UNSHIFTED:
        return axis->times == axis->over ? x : half_pixel + 0.5;
    case LW_ASYMMETRIC:
        return unscale(resize, axis, x);
    case LW_ALIGN_CORNERS:
        return axis->to > 1 ? x * last / (double)(axis->to - 1) : 0;
    case LW_CROP_AND_RESIZE:
        if (axis->to == 1) {
            return (axis->start + axis->end) / 2 * last;
        }
        return axis->start * last + x * (axis->end - axis->start) * last / (double)(axis->to - 1);
    default:
        return half_pixel;
    }
}

/* A kernel in fixed point takes one rounded step after another. */
static double find_place(const lw_call *call, const grid *axis, int64_t index) {
    const lw_resize_descriptor *resize = &call->descriptor.as.resize;
    int bits = call->engine->quirks != NULL ? call->engine->quirks->ratio_bits : 0;
    if (bits == 0) {
        return source_place(resize, axis, index);
    }
    double first = source_place(resize, axis, 0);
    double step = lw_fixed_point(source_place(resize, axis, 1) - first, bits);
    return lw_fixed_point(first, bits) + step * (double)index;
}

static bool is_outside(const lw_resize_descriptor *resize, const grid *axis, double place) {
    return resize->coordinates == LW_CROP_AND_RESIZE &&
           !(place >= 0 && place <= (double)(axis->from - 1));
}

static int64_t clamp_cell(const grid *axis, double cell) {
    return (int64_t)fmin(fmax(cell, 0), (double)(axis->from - 1));
}

static double round_place(lw_nearest rounding, const grid *axis, double place) {
    switch (rounding) {
    case LW_NEAREST_HALF_DOWN:
        return ceil(place - 0.5);
    case LW_NEAREST_HALF_UP:
        return floor(place + 0.5);
    case LW_NEAREST_FLOOR:
        return floor(place);
    case LW_NEAREST_CEIL:
        return ceil(place);
    default:
        return axis->times < axis->over ? ceil(place) : floor(place);
    }
}

static lw_status resize_nearest(lw_call *call, const grid *grids) {
    const lw_resize_descriptor *resize = &call->descriptor.as.resize;
    int64_t *maps[LW_MAX_RANK] = {0};
    for (int i = 0; i < call->outputs[0].shape.rank; i++) {
        const grid *axis = &grids[i];
        LW_SCRATCH(call, maps[i], (size_t)axis->to);
        for (int64_t x = 0; x < axis->to; x++) {
            double place = find_place(call, axis, x);
            int64_t cell = clamp_cell(axis, round_place(resize->rounding, axis, place));
            maps[i][x] = is_outside(resize, axis, place) ? -1 : cell;
        }
    }
    lw_copy_mapped(&call->outputs[0], call->inputs[0], maps, resize->outside_value);
    return LW_OK;
}

static double weight_at(const lw_resize_descriptor *resize, double distance) {
    return resize->method == LW_RESIZE_LINEAR
               ? fmax(1 - distance, 0)
               : lw_cubic_weight(resize->cubic_coefficient, distance);
}

typedef struct tap {
    int64_t cell;
    double weight;
} tap;

/* Lists the cells that have weight at a place; the weights sum to 1. */
static size_t find_taps(const lw_resize_descriptor *resize, const grid *axis, double place,
                        double widening, int64_t reach, tap *taps) {
    size_t count = 0;
    double total = 0;
    for (int64_t offset = 1 - reach; offset <= reach; offset++) {
        double cell = floor(place) + (double)offset;
        double weight = weight_at(resize, fabs(cell - place) / widening);
        bool inside = cell >= 0 && cell < (double)axis->from;
        if (weight != 0 && (inside || !resize->exclude_outside)) {
            taps[count++] = (tap){clamp_cell(axis, cell), weight};
            total += weight;
        }
    }
    for (size_t i = 0; i < count; i++) {
        taps[i].weight /= total;
    }
    return count;
}

/* Replaces `values`, of float64, by the same with one axis resized. */
static lw_status interpolate(lw_call *call, const grid *axis, int index, lw_array *values) {
    const lw_resize_descriptor *resize = &call->descriptor.as.resize;
    double widening = resize->antialias ? fmax(axis->over / axis->times, 1) : 1;
    int64_t reach = (int64_t)ceil(widening * (resize->method == LW_RESIZE_CUBIC ? 2 : 1));
    lw_around around = lw_around_axes(&values->shape, index, index + 1);
    const double *source = values->data;
    values->shape.dims[index] = axis->to;
    LW_TRY(lw_scratch_array(call, values));
    tap *taps = NULL;
    LW_SCRATCH(call, taps, 2 * (size_t)reach);
    for (int64_t x = 0; x < axis->to; x++) {
        double place = find_place(call, axis, x);
        bool outside = is_outside(resize, axis, place);
        size_t count = outside ? 0 : find_taps(resize, axis, place, widening, reach, taps);
        for (size_t outer = 0; outer < around.outer; outer++) {
            const double *block = source + outer * around.size * around.inner;
            double *row = (double *)values->data + (outer * (size_t)axis->to + x) * around.inner;
            for (size_t i = 0; i < around.inner; i++) {
                row[i] = outside ? resize->outside_value : 0;
                for (size_t k = 0; k < count; k++) {
                    row[i] += taps[k].weight * block[(size_t)taps[k].cell * around.inner + i];
                }
            }
        }
    }
    return LW_OK;
}

static bool is_resized(const grid *axis) {
    return axis->times != axis->over || axis->start != 0 || axis->end != 1;
}

static lw_status resize(lw_call *call, const grid *grids) {
    lw_array *output = &call->outputs[0];
    if (call->descriptor.as.resize.method == LW_RESIZE_NEAREST) {
        return resize_nearest(call, grids);
    }
    lw_array values;
    LW_TRY(lw_arrange(call, call->inputs[0], LW_FLOAT64, NULL, &values));
    for (int i = output->shape.rank - 1; i >= 0; i--) {
        const grid *axis = &grids[i];
        if (is_resized(axis)) {
            LW_TRY(interpolate(call, axis, i, &values));
        }
    }
    const lw_dtype_info *type = lw_dtype_describe(output->dtype);
    size_t total = lw_array_count(output);
    if (type->is_float) {
        lw_array_copy(output, 0, &values, 0, total);
    }
    for (size_t i = 0; type->is_integer && i < total; i++) {
        double value = lw_array_get(&values, i);
        lw_round_by_quirks(call->engine, &value, 1, 0, output->dtype);
        lw_array_set(output, i, fmin(fmax(nearbyint(value), type->lowest), type->highest));
    }
    return LW_OK;
}

/* Some planes of an array, whose first `axes` number them. */
static lw_array take_planes(const lw_array *whole, int axes, lw_range planes) {
    lw_array part = *whole;
    for (int axis = 0; axis < axes; axis++) {
        part.shape.dims[axis] = 1;
    }
    part.data = (char *)whole->data + planes.first * lw_array_bytes(&part);
    part.shape.dims[0] = (int64_t)(planes.end - planes.first);
    return part;
}

static lw_status run_resize(lw_call *call) {
    const lw_array *output = &call->outputs[0];
    grid grids[LW_MAX_RANK] = {0};
    LW_TRY(find_grids(call, grids));
    int kept = 0;
    while (kept < output->shape.rank && !is_resized(&grids[kept])) {
        kept++;
    }
    if (call->focus.end == 0 || kept == 0 || lw_dtype_describe(output->dtype)->bits < 8) {
        return resize(call, grids);
    }
    lw_range focus = lw_take_focus(call);
    size_t plane = lw_around_axes(&output->shape, 0, kept).inner;
    lw_range planes = {focus.first / plane, (focus.end + plane - 1) / plane};
    lw_array input = take_planes(call->inputs[0], kept, planes);
    for (int axis = 0; axis < kept; axis++) {
        grids[axis].from = grids[axis].to = input.shape.dims[axis];
    }
    lw_call part = *call;
    part.inputs = (const lw_array *[]){&input};
    part.outputs = (lw_array[]){take_planes(output, kept, planes)};
    return resize(&part, grids);
}

const lw_op lw_op_resize = {infer_resize, run_resize, LW_OP_FIELDS_TAKE_SYMBOLS};

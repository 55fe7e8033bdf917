/* Kinds that read or change a shape, or make a tensor from one. */
#include "writers.h"

static void write_copy(lw_scribe *self, const lw_descriptor *descriptor) {
    (void)descriptor;
    lw_give(self, 0, lw_input(self, 0));
}

/* A list that is empty is still an input. */
static const char *shape_field(lw_scribe *self) {
    const char *shape = lw_field_list(self, "shape", LW_INT64);
    return shape[0] != '\0' ? shape : lw_constant_ints(self, (lw_ints){0});
}

static void write_reshape(lw_scribe *self, const lw_descriptor *descriptor) {
    const lw_reshape_descriptor *reshape = &descriptor->as.reshape;
    bool has_zero = lw_runtime_field(self, "shape") != NULL;
    for (size_t i = 0; i < reshape->shape.count; i++) {
        has_zero = has_zero || reshape->shape.values[i] == 0;
    }
    lw_give(self, 0, LW_NODE(self, "Reshape", lw_input(self, 0), shape_field(self)));
    lw_set_new_int(self, 14, "allowzero", reshape->allow_zero && has_zero, false);
}

static void write_expand(lw_scribe *self, const lw_descriptor *descriptor) {
    (void)descriptor;
    lw_give(self, 0, LW_NODE(self, "Expand", lw_input(self, 0), shape_field(self)));
}

static void write_shape(lw_scribe *self, const lw_descriptor *descriptor) {
    const lw_shape_descriptor *shape = &descriptor->as.shape;
    const char *sizes = LW_NODE(self, "Shape", lw_stored_input(self, 0));
    int rank = lw_input_shape(self, 0)->rank;
    if (shape->first_axis != 0 || shape->end_axis < (rank >= 0 ? rank : INT32_MAX)) {
        sizes = lw_slice_axis(self, sizes, 0, shape->first_axis, shape->end_axis);
    }
    lw_give(self, 0, lw_cast(self, sizes, LW_INT64, lw_output_dtype(self, 0)));
}

static void write_size(lw_scribe *self, const lw_descriptor *descriptor) {
    (void)descriptor;
    const char *size = LW_NODE(self, "Size", lw_stored_input(self, 0));
    lw_give(self, 0, lw_cast(self, size, LW_INT64, lw_output_dtype(self, 0)));
}

static void write_flatten(lw_scribe *self, const lw_descriptor *descriptor) {
    const lw_flatten_descriptor *flatten = &descriptor->as.flatten;
    lw_final_node(self, "Flatten", lw_inputs_from(self, 0));
    lw_set_axis(self, "axis", flatten->axis);
}

static const char *by_runtime_axes(lw_scribe *self, const char *type) {
    lw_need(self, 13);
    return LW_NODE(self, type, lw_input(self, 0), lw_field_list(self, "axes", LW_INT64));
}

/* Keeps each size that is not the one which its axis may lose: 1 if it is named, and else none. */
static const char *squeeze_where_single(lw_scribe *self, const lw_descriptor *descriptor) {
    int rank = lw_input_shape(self, 0)->rank;
    if (rank < 0 || descriptor->runtime_fields != 0) {
        return lw_refuse(self, "axes that may stay, and a rank or axes known only at run time");
    }
    lw_axes lost = {.count = (size_t)rank};
    lw_ints axes = descriptor->as.squeeze.axes;
    for (int axis = 0; axis < rank; axis++) {
        lost.values[axis] = -1;
        for (size_t i = 0; i < axes.count; i++) {
            lost.values[axis] = axes.values[i] == axis ? 1 : lost.values[axis];
        }
    }
    lw_need(self, 9);
    const char *sizes = LW_NODE(self, "Shape", lw_input(self, 0));
    const char *goes = LW_NODE(self, "Equal", sizes, lw_constant_ints(self, lw_listed(&lost)));
    const char *kept = LW_NODE(self, "Compress", sizes, LW_NODE(self, "Not", goes));
    return LW_NODE(self, "Reshape", lw_input(self, 0), kept);
}

static void write_squeeze(lw_scribe *self, const lw_descriptor *descriptor) {
    const lw_squeeze_descriptor *squeeze = &descriptor->as.squeeze;
    const lw_shape *shape = lw_input_shape(self, 0);
    bool may_remove = shape->rank < 0;
    for (int axis = 0; axis < shape->rank; axis++) {
        may_remove = may_remove || shape->dims[axis] < 0 || shape->dims[axis] == 1;
    }
    if (squeeze->keeps_longer && (descriptor->runtime_fields != 0 || squeeze->axes.count > 0)) {
        lw_give(self, 0, squeeze_where_single(self, descriptor));
    } else if (descriptor->runtime_fields != 0) {
        lw_give(self, 0, by_runtime_axes(self, "Squeeze"));
    } else if (squeeze->axes.count == 0 && may_remove) {
        lw_give(self, 0, LW_NODE(self, "Squeeze", lw_input(self, 0)));
    } else {
        lw_give(self, 0, lw_squeeze(self, lw_input(self, 0), squeeze->axes));
    }
}

static void write_unsqueeze(lw_scribe *self, const lw_descriptor *descriptor) {
    const lw_unsqueeze_descriptor *unsqueeze = &descriptor->as.unsqueeze;
    lw_give(self, 0,
            descriptor->runtime_fields != 0
                ? by_runtime_axes(self, "Unsqueeze")
                : lw_unsqueeze(self, lw_input(self, 0), unsqueeze->axes));
}

static void write_fill(lw_scribe *self, const lw_descriptor *descriptor) {
    const lw_fill_descriptor *fill = &descriptor->as.fill;
    const char *shape = shape_field(self);
    if (lw_has_input(self, 0)) {
        shape = lw_concat(self, LW_NAMES(LW_NODE(self, "Shape", lw_input(self, 0)), shape), 0);
    }
    lw_dtype dtype = lw_output_dtype(self, 0);
    lw_give(self, 0,
            lw_runtime_field(self, "value") != NULL
                ? LW_NODE(self, "Expand", lw_field_scalar(self, "value", dtype), shape)
                : lw_filled(self, shape, dtype, fill->value));
}

static void write_range(lw_scribe *self, const lw_descriptor *descriptor) {
    (void)descriptor;
    const char *bounds[3];
    for (size_t i = 0; i < LW_COUNT(bounds); i++) {
        bounds[i] = lw_operand(self, i);
        bounds[i] = lw_input_shape(self, i)->rank != 0 ? lw_reshape(self, bounds[i], (lw_ints){0})
                                                       : bounds[i];
    }
    lw_need(self,
            lw_dtype_is_float(self->now.dtype) && lw_dtype_describe(self->now.dtype)->bits == 16
                ? 27
                : 0);
    lw_final_node(self, "Range", (lw_names){bounds, LW_COUNT(bounds)});
}

static void write_eye(lw_scribe *self, const lw_descriptor *descriptor) {
    const lw_eye_descriptor *eye = &descriptor->as.eye;
    lw_final_node(self, "EyeLike", lw_inputs_from(self, 0));
    lw_set_int(self, "k", eye->diagonal);
    lw_set_new_int(self, 9, "dtype", lw_dtype_to_onnx(eye->dtype), 0);
}

const lw_writer_row lw_shape_writers[] = {
    {LW_KIND_COPY, write_copy},       {LW_KIND_RESHAPE, write_reshape},
    {LW_KIND_EXPAND, write_expand},   {LW_KIND_SHAPE, write_shape},
    {LW_KIND_SIZE, write_size},       {LW_KIND_FLATTEN, write_flatten},
    {LW_KIND_SQUEEZE, write_squeeze}, {LW_KIND_UNSQUEEZE, write_unsqueeze},
    {LW_KIND_FILL, write_fill},       {LW_KIND_RANGE, write_range},
    {LW_KIND_EYE, write_eye},         {0},
};

/* Biases, and folding a scale and a shift for each channel into the weights before them. */
#include "canon/normalise.h"

#include <math.h>

/* What went into some numbers, as far as it bears on how they were rounded. */
typedef struct provenance {
    const char *name; /* "" if no file has them. */
    double largest_term;
    double step;
    lw_dtype narrowest;
} provenance;

static void add_provenance(provenance *all, const lw_weight *weight) {
    if (weight != NULL) {
        all->step += weight->step;
        all->narrowest =
            lw_dtype_describe(weight->stored_as)->bits == 16 ? weight->stored_as : all->narrowest;
    }
}

static lw_status set_reals(lw_outline *self, lw_operand *operand, double *values, size_t count,
                           provenance from) {
    lw_array array = {LW_FLOAT64, LW_SHAPE((int64_t)count), values};
    const lw_weight *before = operand->weight;
    add_provenance(&from, before);
    lw_weight weight = {
        .name = before != NULL && before->name[0] != '\0' ? before->name : from.name,
        .array = array,
        .stored_as = from.narrowest != LW_DTYPE_UNKNOWN ? from.narrowest : LW_FLOAT32,
        .shape = array.shape,
        .is_computed = from.name[0] != '\0',
        .largest_term = from.largest_term,
        .step = from.step,
    };
    return values != NULL ? lw_set_weight(self, operand, weight) : LW_NO_MEMORY(self->error);
}

/* A value for each channel, from a weight that has that many or one, or else `usual`. NULL if
 * memory runs out. */
static double *per_channel(lw_outline *self, const lw_weight *weight, size_t count, double usual) {
    double *values = lw_arena_alloc(&self->arena, count + 1, sizeof *values);
    size_t given = weight != NULL ? lw_array_count(&weight->array) : 0;
    if (values != NULL && given > 0) {
        lw_weight_read(weight, 0, given, values);
    }
    for (size_t i = given; values != NULL && i < count; i++) {
        values[i] = given > 0 ? values[0] : usual;
    }
    return values;
}

static bool suits_channels(const lw_operand *operand, size_t count) {
    const lw_weight *weight = operand->weight;
    return operand->node == NULL && (weight == NULL || (lw_weight_is_readable(weight) &&
                                                        (lw_array_count(&weight->array) == count ||
                                                         lw_array_count(&weight->array) == 1)));
}

/* The axis of a normalised node's weights that has a place for each output channel, or -1. */
static int output_axis(const lw_node *node) {
    const lw_descriptor *descriptor = &node->descriptor;
    if (node->role != LW_NODE_LAYER || node->input_count < 2 || node->operands[1].weight == NULL) {
        return -1;
    }
    switch (descriptor->kind) {
    case LW_KIND_CONV:
        return descriptor->as.conv.weight_layout == LW_WEIGHTS_OIHW &&
                       descriptor->as.conv.layout == LW_CHANNELS_FIRST
                   ? 0
                   : -1;
    case LW_KIND_CONV_TRANSPOSE:
        return descriptor->as.conv_transpose.weight_layout == LW_WEIGHTS_IOHW &&
                       descriptor->as.conv_transpose.layout == LW_CHANNELS_FIRST &&
                       descriptor->as.conv_transpose.groups == 1
                   ? 1
                   : -1;
    case LW_KIND_DENSE:
        return descriptor->as.dense.transpose_weights && descriptor->as.dense.beta == 1 ? 0 : -1;
    case LW_KIND_SCALE_BIAS:
        return node->operands[1].weight->is_computed && node->operands[1].weight->shape.rank == 1
                   ? 0
                   : -1;
    default:
        return -1;
    }
}

lw_status lw_give_bias(lw_outline *self, lw_node *draft) {
    int axis = output_axis(draft);
    lw_shape shape = lw_weight_shape(draft->operands[1].weight);
    if (axis < 0 || axis >= shape.rank || shape.dims[axis] < 0 ||
        draft->descriptor.runtime_fields != 0) {
        return LW_OK;
    }
    size_t channels = (size_t)shape.dims[axis];
    lw_operand *bias = &draft->operands[2];
    if (draft->input_count < 3) {
        draft->input_count = draft->operand_count = 3;
    }
    if (bias->node == NULL && bias->weight == NULL) {
        return set_reals(self, bias, per_channel(self, NULL, channels, 0), channels,
                         (provenance){.name = ""});
    }
    const lw_shape *given = bias->weight != NULL ? &bias->weight->shape : NULL;
    if (given != NULL && channels > 1 && lw_shape_count(given) == 1 && suits_channels(bias, 1)) {
        return set_reals(self, bias, per_channel(self, bias->weight, channels, 0), channels,
                         (provenance){.name = ""});
    }
    if (given == NULL || given->rank < 1 || lw_shape_count(given) != (int64_t)channels ||
        given->dims[given->rank - 1] != (int64_t)channels) {
        return LW_OK;
    }
    lw_weight flat = *bias->weight;
    flat.shape = LW_SHAPE((int64_t)channels);
    return lw_set_weight(self, bias, flat);
}

/* x * scale + shift along one axis. */
typedef struct affine {
    size_t channels;
    double *scales;
    double *shifts;
    provenance of_scales;
    provenance of_shifts;
} affine;

/* How far the steps of a batch norm's scale, mean and variance can move a channel's shift. */
static double step_of_shift(double *const parts[4], const double steps[4], size_t channel,
                            double epsilon) {
    double variance = parts[3][channel] + epsilon;
    double factor = fabs(parts[0][channel]) / sqrt(variance);
    double factor_step = steps[0] / sqrt(variance) + factor * fmin(steps[3] / variance, 1);
    return steps[2] * factor + fabs(parts[2][channel]) * factor_step;
}

/* Each gives LW_SKIP if the draft is no such map. */
static lw_status read_norm(lw_outline *self, const lw_node *draft, affine *map) {
    const lw_descriptor *descriptor = &draft->descriptor;
    const lw_scale_bias_descriptor *lists = lw_as_scale_bias(descriptor);
    double *parts[4];
    double steps[4];
    for (size_t i = 0; i < LW_COUNT(parts); i++) {
        lw_operand operand = i + 1 < draft->input_count ? draft->operands[i + 1] : (lw_operand){0};
        lw_floats list = lists == NULL || i > 1 ? (lw_floats){0}
                         : i == 0               ? lists->scales
                                                : lists->biases;
        lw_weight listed = {
            .array = {LW_FLOAT64, LW_SHAPE((int64_t)list.count), (void *)list.values}};
        listed.shape = listed.array.shape;
        operand.weight = operand.weight == NULL && list.count > 0 ? &listed : operand.weight;
        if (!suits_channels(&operand, map->channels)) {
            return LW_SKIP;
        }
        add_provenance(i == 0 || i == 3 ? &map->of_scales : &map->of_shifts, operand.weight);
        steps[i] = operand.weight != NULL ? operand.weight->step : 0;
        parts[i] = per_channel(self, operand.weight, map->channels, i == 0 || i == 3);
        if (parts[i] == NULL) {
            return LW_NO_MEMORY(self->error);
        }
    }
    map->scales = parts[0];
    map->shifts = parts[1];
    for (size_t i = 0; lists == NULL && i < map->channels; i++) {
        double step = steps[1] + step_of_shift(parts, steps, i, descriptor->as.batch_norm.epsilon);
        map->of_shifts.step = fmax(map->of_shifts.step, step);
        map->scales[i] /= sqrt(parts[3][i] + descriptor->as.batch_norm.epsilon);
        double moved = parts[2][i] * map->scales[i];
        map->of_shifts.largest_term =
            fmax(map->of_shifts.largest_term, fmax(fabs(moved), fabs(map->shifts[i])));
        map->shifts[i] -= moved;
    }
    return LW_OK;
}

static lw_status read_arithmetic(lw_outline *self, const lw_node *draft, int axis, affine *map) {
    lw_arithmetic_operation operation = draft->descriptor.as.arithmetic.operation;
    const lw_weight *weight = draft->input_count == 2 ? draft->operands[1].weight : NULL;
    lw_shape shape = weight != NULL ? lw_weight_shape(weight) : (lw_shape){0};
    if (weight == NULL || operation > LW_ARITHMETIC_DIVIDE ||
        draft->descriptor.as.arithmetic.broadcast_axis != -1 ||
        shape.rank != draft->operands[0].tensor->array.shape.rank ||
        lw_shape_count(&shape) != shape.dims[axis] ||
        !suits_channels(&draft->operands[1], map->channels)) {
        return LW_SKIP;
    }
    bool adds = operation == LW_ARITHMETIC_ADD || operation == LW_ARITHMETIC_SUBTRACT;
    add_provenance(adds ? &map->of_shifts : &map->of_scales, weight);
    map->scales = per_channel(self, adds ? NULL : weight, map->channels, 1);
    map->shifts = per_channel(self, adds ? weight : NULL, map->channels, 0);
    if (map->scales == NULL || map->shifts == NULL) {
        return LW_NO_MEMORY(self->error);
    }
    for (size_t i = 0; i < map->channels; i++) {
        map->shifts[i] *= operation == LW_ARITHMETIC_SUBTRACT ? -1 : 1;
        map->scales[i] = operation == LW_ARITHMETIC_DIVIDE ? 1 / map->scales[i] : map->scales[i];
    }
    return LW_OK;
}

static lw_status apply(lw_outline *self, const affine *map, lw_node *node) {
    lw_weight weight = *node->operands[1].weight;
    const lw_weight *bias = node->operands[2].weight;
    double *shifts = per_channel(self, bias, map->channels, 0);
    double largest = map->of_shifts.largest_term;
    double most_scaled = 0;
    bool scales = false;
    for (size_t i = 0; shifts != NULL && i < map->channels; i++) {
        shifts[i] *= map->scales[i];
        if (shifts[i] != 0 && map->shifts[i] != 0) {
            largest = fmax(largest, fmax(fabs(shifts[i]), fabs(map->shifts[i])));
        }
        shifts[i] += map->shifts[i];
        most_scaled = fmax(most_scaled, fabs(map->scales[i]));
        scales |= map->scales[i] != 1;
        map->scales[i] *= weight.factors != NULL ? weight.factors[i] : 1;
    }
    provenance of_bias = map->of_shifts;
    of_bias.largest_term = bias->largest_term * most_scaled + largest;
    of_bias.step += bias->step * (most_scaled - 1);
    LW_TRY(set_reals(self, &node->operands[2], shifts, map->channels, of_bias));
    if (!scales) {
        return LW_OK;
    }
    weight.factors = map->scales;
    weight.factor_axis = output_axis(node);
    weight.is_computed = true;
    weight.has_rounded_factors |=
        map->of_scales.step > 0 || map->of_scales.narrowest != LW_DTYPE_UNKNOWN;
    if (map->of_scales.narrowest != LW_DTYPE_UNKNOWN && weight.stored_as == LW_FLOAT32) {
        weight.stored_as = map->of_scales.narrowest;
    }
    return lw_set_weight(self, &node->operands[1], weight);
}

/* The node before the draft, if only the draft uses it and its weights can take a factor. */
static lw_node *foldable_source(const lw_node *draft, const lw_shape *shape) {
    const lw_operand *input = &draft->operands[0];
    lw_node *source = input->node;
    int axis = output_axis(source);
    if (axis < 0 || input->is_shared || input->order.rank != 0 || source->input_count != 3 ||
        lw_coding_of(source, 0).codes != NULL || source->graph != draft->graph ||
        source->operands[2].weight == NULL || !lw_weight_is_readable(source->operands[1].weight) ||
        !lw_weight_is_readable(source->operands[2].weight)) {
        return NULL;
    }
    int64_t channels = lw_weight_shape(source->operands[1].weight).dims[axis];
    const lw_shape *bias = &source->operands[2].weight->shape;
    bool is_dense = source->descriptor.kind == LW_KIND_DENSE;
    return shape->dims[is_dense ? shape->rank - 1 : 1] == channels && bias->rank == 1 &&
                   bias->dims[0] == channels
               ? source
               : NULL;
}

lw_status lw_fold_affine(lw_outline *self, lw_node *draft, bool *folded) {
    const lw_descriptor *descriptor = &draft->descriptor;
    bool is_arithmetic = descriptor->kind == LW_KIND_ARITHMETIC;
    bool is_norm = (descriptor->kind == LW_KIND_BATCH_NORM && !descriptor->as.batch_norm.per_cell &&
                    descriptor->as.batch_norm.layout == LW_CHANNELS_FIRST) ||
                   (descriptor->kind == LW_KIND_SCALE_BIAS &&
                    descriptor->as.scale_bias.layout == LW_CHANNELS_FIRST);
    const lw_operand *input = &draft->operands[0];
    *folded = false;
    if ((!is_arithmetic && !is_norm) || input->node == NULL || descriptor->runtime_fields != 0 ||
        !lw_holds_reals(draft, input->tensor) || input->tensor->array.shape.rank < 2) {
        return LW_OK;
    }
    lw_shape shape = lw_shape_in_frame(draft, input->tensor);
    lw_node *source = foldable_source(draft, &shape);
    bool is_dense = source != NULL && source->descriptor.kind == LW_KIND_DENSE;
    source = is_dense && is_norm && shape.rank > 2 ? NULL : source;
    int axis = source != NULL && is_dense ? shape.rank - 1 : 1;
    if (shape.dims[axis] < 1 || (is_arithmetic && source == NULL && shape.rank == 3)) {
        return LW_OK;
    }
    bool has_name = draft->input_count > 1 && draft->operands[1].weight != NULL;
    affine map = {.channels = (size_t)shape.dims[axis]};
    map.of_scales.name = map.of_shifts.name =
        has_name ? draft->operands[1].weight->name : draft->name;
    lw_status status =
        is_norm ? read_norm(self, draft, &map) : read_arithmetic(self, draft, axis, &map);
    if (status != LW_OK) {
        return status == LW_SKIP ? LW_OK : status;
    }
    lw_node *taker = source != NULL ? source : draft;
    taker->norm = descriptor->kind == LW_KIND_BATCH_NORM ? draft->layer : taker->norm;
    if (source != NULL) {
        *folded = true;
        source->last = draft->last;
        return apply(self, &map, source);
    }
    if (is_arithmetic && lw_array_count(&draft->operands[1].weight->array) == 1) {
        return LW_OK;
    }
    draft->descriptor = lw_descriptor_default(LW_KIND_SCALE_BIAS);
    draft->input_count = draft->operand_count = 3;
    draft->operands[1] = draft->operands[2] = (lw_operand){0};
    LW_TRY(set_reals(self, &draft->operands[1], map.scales, map.channels, map.of_scales));
    return set_reals(self, &draft->operands[2], map.shifts, map.channels, map.of_shifts);
}

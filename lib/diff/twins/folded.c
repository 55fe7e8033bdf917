/* Bringing an anchor's weights into rows, and taking in the layers around it. */
#include "diff/twins/folded.h"

#include "ops/support/view.h"

#include <math.h>

void lw_fold_pads(lw_folded *self) {
    lw_conv_descriptor *conv = &self->descriptor.as.conv;
    size_t count = conv->pads.count / 2;
    for (size_t place = 0; place < self->place; place++) {
        const lw_layer *layer = self->stretch->layers[place];
        const lw_pad_descriptor *pad = lw_as_pad(&layer->descriptor);
        if (pad == NULL || layer->outputs[0] != lw_folded_layer(self)->inputs[0] ||
            pad->mode != LW_PAD_CONSTANT || pad->value != 0 || pad->axes.count > 0 ||
            pad->pads.count != 2 * (count + 2)) {
            continue;
        }
        size_t first = conv->layout == LW_CHANNELS_FIRST ? 2 : 1;
        for (size_t i = 0; i < 2 * count; i++) {
            self->pads[i] =
                conv->pads.values[i] + pad->pads.values[first + i + (i < count ? 0 : 2)];
        }
        conv->pads.values = self->pads;
        self->pad_place = place;
        self->stretch->is_accounted[place] = true;
    }
}

/* As [outputs, inputs, kernel...]; false if the kind has no such weights. */
static bool order_weights(const lw_descriptor *descriptor, int rank, int64_t *order) {
    const lw_field *field = lw_kind_find_field(descriptor->kind, "weight_layout");
    if (field != NULL && rank > 2) {
        int axis = 0;
        for (const char *letter = field->words[lw_field_get(descriptor, field).integer];
             *letter != '\0'; letter++) {
            if (*letter == 'o' || *letter == 'i') {
                order[*letter == 'i'] = axis++;
            }
            for (int spatial = 2; *letter == 'h' && spatial < rank; spatial++) {
                order[spatial] = axis++;
            }
        }
        return true;
    }
    const lw_dense_descriptor *dense = lw_as_dense(descriptor);
    const lw_matmul_descriptor *matmul = lw_as_matmul(descriptor);
    bool rows_are_outputs =
        (dense != NULL && dense->transpose_weights) || (matmul != NULL && matmul->transpose_b);
    order[0] = !rows_are_outputs;
    order[1] = rows_are_outputs;
    return rank == 2 && (dense != NULL || matmul != NULL);
}

/* A leading axis of groups is part of the one after it. */
static void merge_groups(const lw_descriptor *descriptor, lw_shape *shape) {
    const lw_field *field = lw_kind_find_field(descriptor->kind, "weight_layout");
    if (field != NULL && shape->rank > 3 &&
        field->words[lw_field_get(descriptor, field).integer][0] == 'g') {
        shape->dims[1] *= shape->dims[0];
        shape->rank--;
        for (int axis = 0; axis < shape->rank; axis++) {
            shape->dims[axis] = shape->dims[axis + 1];
        }
    }
}

/* The inputs that the quantised convolution and product have in common. */
enum {
    INPUT_SCALE = 1,
    CODES = 3,
    CODE_SCALE = 4,
    CODE_ZERO_POINT = 5,
    BIAS_OF_CODES = 8,
};

static bool works_on_codes(const lw_layer *layer) {
    return layer->descriptor.kind == LW_KIND_QUANTISED_CONV ||
           layer->descriptor.kind == LW_KIND_QUANTISED_MATMUL;
}

static lw_descriptor as_float_kind(const lw_layer *layer) {
    if (!works_on_codes(layer)) {
        return layer->descriptor;
    }
    const lw_kind_info *own = lw_kind_describe(layer->descriptor.kind);
    lw_descriptor plain =
        lw_descriptor_default(own->family == LW_FAMILY_MATRIX ? LW_KIND_MATMUL : LW_KIND_CONV);
    for (const lw_field *field = own->fields; field < own->fields + own->field_count; field++) {
        const lw_field *namesake = lw_kind_find_field(plain.kind, field->name);
        if (namesake != NULL) {
            lw_field_set(&plain, namesake, lw_field_get(&layer->descriptor, field));
        }
    }
    return plain;
}

static lw_status read_input(lw_explainer *explainer, const lw_folded *self, size_t index,
                            lw_array *array) {
    return lw_explainer_weight(explainer, self->side, lw_layer_input(lw_folded_layer(self), index),
                               array);
}

static lw_status decode_rows(lw_explainer *explainer, lw_folded *self) {
    lw_array scale;
    lw_array zero_point;
    LW_TRY(read_input(explainer, self, CODE_SCALE, &scale));
    LW_TRY(read_input(explainer, self, CODE_ZERO_POINT, &zero_point));
    self->lacks_scale = scale.data == NULL;
    for (size_t channel = 0; channel < self->channels; channel++) {
        double *row = lw_folded_row(self, channel);
        double times = lw_channel_value(&scale, channel, 1);
        double zero = lw_channel_value(&zero_point, channel, 0);
        for (size_t i = 0; i < self->width; i++) {
            row[i] = (row[i] - zero) * times;
        }
    }
    return LW_OK;
}

/* 1 if the kind has no such field. */
static double factor_in(const lw_descriptor *descriptor, const char *name) {
    const lw_field *field = lw_kind_find_field(descriptor->kind, name);
    return field != NULL ? lw_field_get(descriptor, field).real : 1;
}

static lw_status read_weights(lw_explainer *explainer, lw_folded *self) {
    lw_array stored;
    int64_t order[LW_MAX_RANK] = {0};
    bool has_codes = works_on_codes(lw_folded_layer(self));
    self->stored = lw_layer_input(lw_folded_layer(self), has_codes ? CODES : 1);
    LW_TRY(lw_explainer_weight(explainer, self->side, self->stored, &stored));
    if (stored.data != NULL) {
        merge_groups(&self->descriptor, &stored.shape);
    }
    if (stored.data == NULL || lw_array_count(&stored) == 0 ||
        !order_weights(&self->descriptor, stored.shape.rank, order)) {
        return LW_OK;
    }
    self->channels = (size_t)stored.shape.dims[order[0]];
    self->width = lw_array_count(&stored) / self->channels;
    self->weights = stored;
    self->weights.data = lw_arena_alloc(&explainer->arena, lw_array_count(&stored), sizeof(double));
    self->scale = lw_arena_alloc(&explainer->arena, 2 * self->channels, sizeof(double));
    if (self->weights.data == NULL || self->scale == NULL) {
        return LW_NO_MEMORY(explainer->error);
    }
    lw_permute(&self->weights, &stored, order);
    self->bias = self->scale + self->channels;
    for (size_t channel = 0; channel < self->channels; channel++) {
        self->scale[channel] = factor_in(&self->descriptor, "alpha");
    }
    return has_codes ? decode_rows(explainer, self) : LW_OK;
}

static bool fits_channels(const lw_folded *self, const lw_array *list) {
    return list->data != NULL &&
           (lw_array_count(list) == 1 || lw_array_count(list) == self->channels);
}

/* What a layer multiplies and then adds in one channel; false if it does anything else. */
static bool affine_of(const lw_layer *layer, const lw_array *operands, size_t channel,
                      double *times, double *plus) {
    const lw_descriptor *descriptor = &layer->descriptor;
    const lw_arithmetic_descriptor *arithmetic = lw_as_arithmetic(descriptor);
    *times = 1;
    *plus = 0;
    if (descriptor->kind == LW_KIND_BATCH_NORM) {
        *times =
            lw_channel_value(&operands[1], channel, 1) /
            sqrt(lw_channel_value(&operands[4], channel, 1) + descriptor->as.batch_norm.epsilon);
        *plus = lw_channel_value(&operands[2], channel, 0) -
                lw_channel_value(&operands[3], channel, 0) * *times;
        return true;
    }
    if (descriptor->kind == LW_KIND_SCALE_BIAS && operands[1].data != NULL) {
        *times = lw_channel_value(&operands[1], channel, 1);
        *plus = lw_channel_value(&operands[2], channel, 0);
        return true;
    }
    const lw_array *constant = &operands[operands[1].data != NULL];
    if (arithmetic == NULL || layer->input_count != 2 || constant->data == NULL ||
        (arithmetic->operation != LW_ARITHMETIC_ADD &&
         arithmetic->operation != LW_ARITHMETIC_MULTIPLY)) {
        return lw_layer_only_moves(layer);
    }
    *(arithmetic->operation == LW_ARITHMETIC_ADD ? plus : times) =
        lw_channel_value(constant, channel, 0);
    return true;
}

static bool activates(const lw_layer *layer) {
    const lw_field *field = lw_kind_find_field(layer->descriptor.kind, "activation");
    return field != NULL && !lw_field_is_default(&layer->descriptor, field);
}

static lw_status take_in_layer(lw_explainer *explainer, lw_folded *self, const lw_layer *layer,
                               bool *taken) {
    lw_array operands[5] = {0};
    *taken = true;
    for (size_t i = 0; i < LW_COUNT(operands) && i < lw_layer_data_input_count(layer) &&
                       !lw_layer_only_moves(layer);
         i++) {
        LW_TRY(lw_explainer_weight(explainer, self->side, layer->inputs[i], &operands[i]));
        *taken = *taken && (operands[i].data == NULL || fits_channels(self, &operands[i]));
    }
    for (size_t channel = 0; *taken && channel < self->channels; channel++) {
        double times = 1;
        double plus = 0;
        *taken = affine_of(layer, operands, channel, &times, &plus);
        self->scale[channel] *= times;
        self->bias[channel] = self->bias[channel] * times + plus;
    }
    if (*taken && layer->descriptor.kind == LW_KIND_BATCH_NORM) {
        self->norm = layer;
        self->variance = operands[4];
    }
    return LW_OK;
}

static lw_status read_bias(lw_explainer *explainer, lw_folded *self) {
    const lw_layer *layer = lw_folded_layer(self);
    size_t index = works_on_codes(layer) ? BIAS_OF_CODES : 2;
    lw_array bias;
    lw_array units[2] = {0};
    LW_TRY(read_input(explainer, self, index, &bias));
    if (works_on_codes(layer) && bias.data != NULL &&
        lw_dtype_is_integer(layer->inputs[index]->array.dtype)) {
        LW_TRY(read_input(explainer, self, INPUT_SCALE, &units[0]));
        LW_TRY(read_input(explainer, self, CODE_SCALE, &units[1]));
    }
    for (size_t channel = 0; fits_channels(self, &bias) && channel < self->channels; channel++) {
        self->bias[channel] =
            lw_channel_value(&bias, channel, 0) * factor_in(&self->descriptor, "beta") *
            lw_channel_value(&units[0], 0, 1) * lw_channel_value(&units[1], channel, 1);
    }
    return LW_OK;
}

lw_status lw_fold_tail(lw_explainer *explainer, lw_folded *self) {
    const lw_layer *last = lw_folded_layer(self);
    LW_TRY(read_bias(explainer, self));
    for (bool taken = true; taken && self->end_place < self->stretch->count && !activates(last);) {
        const lw_layer *layer = self->stretch->layers[self->end_place];
        taken = lw_layer_input(layer, 0) == last->outputs[0] ||
                lw_layer_input(layer, 1) == last->outputs[0];
        LW_TRY(taken ? take_in_layer(explainer, self, layer, &taken) : LW_OK);
        if (taken) {
            self->stretch->is_accounted[self->end_place++] = true;
            last = layer;
        }
    }
    return LW_OK;
}

lw_status lw_fold_anchor(lw_explainer *explainer, lw_side side, size_t place, lw_folded *self) {
    *self = (lw_folded){.side = side,
                        .stretch = &explainer->sides[side],
                        .place = place,
                        .pad_place = SIZE_MAX,
                        .end_place = place + 1};
    self->descriptor = as_float_kind(lw_folded_layer(self));
    return read_weights(explainer, self);
}

void lw_fold_to_fit(const lw_folded *self, const lw_folded *other) {
    for (size_t channel = 0; channel < self->channels; channel++) {
        double squares[2] = {0};
        for (size_t i = 0; i < self->width; i++) {
            squares[0] += lw_folded_row(self, channel)[i] * lw_folded_row(self, channel)[i];
            squares[1] += lw_folded_row(other, channel)[i] * lw_folded_row(other, channel)[i];
        }
        double size =
            squares[0] > 0 ? fabs(other->scale[channel]) * sqrt(squares[1] / squares[0]) : 0;
        self->scale[channel] = copysign(size, self->scale[channel]);
    }
}

double lw_fold_scales(const lw_folded *self) {
    double peak = 0;
    for (size_t i = 0; i < self->channels * self->width; i++) {
        lw_folded_row(self, 0)[i] *= self->scale[i / self->width];
        peak = fmax(peak, fabs(lw_folded_row(self, 0)[i]));
    }
    return peak;
}

double lw_fitting_factor(const double *from, const double *to, size_t width) {
    double products = 0;
    double squares = 0;
    for (size_t i = 0; i < width; i++) {
        products += from[i] * to[i];
        squares += from[i] * from[i];
    }
    return squares > 0 ? products / squares : NAN;
}

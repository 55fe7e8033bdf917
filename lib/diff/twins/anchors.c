/* Comparing two convolutions or products as a converter would have folded them. */
#include "diff/twins/explain.h"

#include "ops/support/view.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* output = scale * (weights * padded input) + bias, with a row of weights for each channel. */
typedef struct folded {
    lw_side side;
    lw_stretch *stretch;
    size_t place;
    lw_descriptor descriptor;
    int64_t pads[2 * LW_MAX_RANK];
    size_t pad_place; /* Of a pad layer that it takes in, or SIZE_MAX. */
    lw_array weights;
    size_t channels;
    size_t width;
    double *scale;
    double *bias;
    size_t end_place;     /* After the last layer that it takes in. */
    const lw_layer *norm; /* A batch norm among those. */
    lw_array variance;
} folded;

static const lw_layer *layer_of(const folded *self) {
    return self->stretch->layers[self->place];
}

static void take_in_pads(folded *self) {
    lw_conv_descriptor *conv = &self->descriptor.as.conv;
    size_t count = conv->pads.count / 2;
    for (size_t place = 0; place < self->place; place++) {
        const lw_layer *layer = self->stretch->layers[place];
        const lw_pad_descriptor *pad = lw_as_pad(&layer->descriptor);
        if (pad == NULL || layer->outputs[0] != layer_of(self)->inputs[0] ||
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

static lw_status read_weights(lw_explainer *explainer, folded *self) {
    lw_array stored;
    int64_t order[LW_MAX_RANK] = {0};
    LW_TRY(lw_explainer_weight(explainer, self->side, lw_layer_input(layer_of(self), 1), &stored));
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
        self->scale[channel] = 1;
    }
    return LW_OK;
}

static bool fits_channels(const folded *self, const lw_array *list) {
    return list->data != NULL &&
           (lw_array_count(list) == 1 || lw_array_count(list) == self->channels);
}

/* `usual` if the list is absent. */
static double at(const lw_array *list, size_t channel, double usual) {
    return list->data != NULL ? ((const double *)list->data)[channel % lw_array_count(list)]
                              : usual;
}

/* What a layer multiplies and then adds in one channel; false if it does anything else. */
static bool affine_of(const lw_layer *layer, const lw_array *operands, size_t channel,
                      double *times, double *plus) {
    const lw_descriptor *descriptor = &layer->descriptor;
    const lw_arithmetic_descriptor *arithmetic = lw_as_arithmetic(descriptor);
    *times = 1;
    *plus = 0;
    if (descriptor->kind == LW_KIND_BATCH_NORM) {
        *times = at(&operands[1], channel, 1) /
                 sqrt(at(&operands[4], channel, 1) + descriptor->as.batch_norm.epsilon);
        *plus = at(&operands[2], channel, 0) - at(&operands[3], channel, 0) * *times;
        return true;
    }
    if (descriptor->kind == LW_KIND_SCALE_BIAS && operands[1].data != NULL) {
        *times = at(&operands[1], channel, 1);
        *plus = at(&operands[2], channel, 0);
        return true;
    }
    const lw_array *constant = &operands[operands[1].data != NULL];
    if (arithmetic == NULL || layer->input_count != 2 || constant->data == NULL ||
        (arithmetic->operation != LW_ARITHMETIC_ADD &&
         arithmetic->operation != LW_ARITHMETIC_MULTIPLY)) {
        return lw_layer_only_moves(layer);
    }
    *(arithmetic->operation == LW_ARITHMETIC_ADD ? plus : times) = at(constant, channel, 0);
    return true;
}

static bool activates(const lw_layer *layer) {
    const lw_field *field = lw_kind_find_field(layer->descriptor.kind, "activation");
    return field != NULL && !lw_field_is_default(&layer->descriptor, field);
}

static lw_status take_in_layer(lw_explainer *explainer, folded *self, const lw_layer *layer,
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

static lw_status take_in_tail(lw_explainer *explainer, folded *self) {
    const lw_layer *last = layer_of(self);
    lw_array bias;
    LW_TRY(lw_explainer_weight(explainer, self->side, lw_layer_input(last, 2), &bias));
    for (size_t channel = 0; fits_channels(self, &bias) && channel < self->channels; channel++) {
        self->bias[channel] = at(&bias, channel, 0);
    }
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

/* How the rows of weights compare. */
typedef struct tally {
    size_t elements;
    size_t rescaled; /* Channels that differ by one factor. */
    double largest;
    double largest_factor; /* As its distance from 1. */
    double smallest_factor;
} tally;

static int compare_doubles(const void *left, const void *right) {
    double a = *(const double *)left;
    double b = *(const double *)right;
    return (a > b) - (a < b);
}

static size_t count_differences(const lw_explainer *self, const double *a, const double *b,
                                size_t width, double factor, double peak) {
    size_t count = 0;
    for (size_t i = 0; i < width; i++) {
        count += lw_weights_differ(self, a[i] * factor, b[i], peak);
    }
    return count;
}

static void tally_channel(const lw_explainer *self, double *a, double *b, size_t width, double peak,
                          bool may_be_shuffled, tally *found) {
    double own_peak = 0;
    for (size_t i = 0; i < width; i++) {
        own_peak = fmax(own_peak, fabs(a[i]));
    }
    peak = self->twins->is_quantised ? peak : own_peak;
    /* A flattened image has its features in the order of its layout. */
    if (may_be_shuffled && count_differences(self, a, b, width, 1, peak) > width / 2) {
        qsort(a, width, sizeof *a, compare_doubles);
        qsort(b, width, sizeof *b, compare_doubles);
    }
    double products = 0;
    double squares = 0;
    double largest = 0;
    for (size_t i = 0; i < width; i++) {
        products += a[i] * b[i];
        squares += a[i] * a[i];
        largest = fmax(largest, fabs(a[i] - b[i]));
    }
    size_t different = count_differences(self, a, b, width, 1, peak);
    found->smallest_factor = fmin(found->smallest_factor, fabs(products / squares - 1));
    if (different > 0 && squares > 0 &&
        count_differences(self, a, b, width, products / squares, peak) == 0) {
        found->rescaled++;
        found->largest_factor = fmax(found->largest_factor, fabs(products / squares - 1));
    } else if (different > 0) {
        found->elements += different;
        found->largest = fmax(found->largest, largest);
    }
}

static double *row_of(const folded *self, size_t channel) {
    return (double *)self->weights.data + channel * self->width;
}

static double apply_scales(const folded *self) {
    double peak = 0;
    for (size_t i = 0; i < self->channels * self->width; i++) {
        row_of(self, 0)[i] *= self->scale[i / self->width];
        peak = fmax(peak, fabs(row_of(self, 0)[i]));
    }
    return peak;
}

/* The epsilon that would give one side's batch norm the other's scales; NaN if none does. */
static double implied_epsilon(const lw_explainer *self, const folded *own, const folded *other) {
    double lowest = INFINITY;
    double highest = -INFINITY;
    double epsilon = own->norm->descriptor.as.batch_norm.epsilon;
    double smallest_variance = INFINITY;
    double best = NAN;
    for (size_t channel = 0; channel < own->channels; channel++) {
        double squares[2] = {0};
        for (size_t i = 0; i < own->width; i++) {
            squares[0] += row_of(own, channel)[i] * row_of(own, channel)[i];
            squares[1] += row_of(other, channel)[i] * row_of(other, channel)[i];
        }
        double variance = at(&own->variance, channel, 1);
        double implied = (variance + epsilon) * squares[0] / squares[1] - variance;
        double doubt =
            8 * lw_dtype_describe(self->twins->precision)->epsilon * (variance + epsilon);
        if (isfinite(implied)) {
            lowest = fmin(lowest, implied + doubt);
            highest = fmax(highest, implied - doubt);
            best = variance < smallest_variance ? implied : best;
            smallest_variance = fmin(smallest_variance, variance);
        }
    }
    return highest <= lowest && best >= 0 ? best : NAN;
}

/* Without the variances, a nudge is known by its size, and by being far from the same in every
 * channel. */
static void explain_scales(lw_explainer *self, const folded *a, const folded *b,
                           const tally *found) {
    const double nudge = 1.02e-3;
    const folded *own = a->norm != NULL ? a : b;
    const folded *other = own == a ? b : a;
    double epsilon = own->norm != NULL ? own->norm->descriptor.as.batch_norm.epsilon : NAN;
    double implied = own->norm != NULL ? implied_epsilon(self, own, other) : NAN;
    bool is_slight = found->largest_factor <= nudge / 2;
    /* A channel that only changed its sign has the size that the stated epsilon gives. */
    if (found->largest_factor > 1 && fabs(implied - epsilon) <= epsilon / 4) {
        implied = NAN;
    }
    if (is_slight &&
        (isnan(implied) ? found->smallest_factor <= fmax(nudge / 50, found->largest_factor / 2)
                        : fabs(implied - epsilon) <= 10 * nudge * epsilon)) {
        self->has_nudge = true;
    } else if (!isnan(implied) && other->norm != NULL) {
        lw_explain_field(self, &a->norm->descriptor, &b->norm->descriptor, "epsilon");
    } else if (!isnan(implied) && own->norm != NULL) {
        lw_text_format(
            self->text,
            "Field epsilon of \"%.60s\" is %.3g in %s, and %s's weights are those of %.3g. ",
            own->norm->name, epsilon, lw_side_name(own->side), lw_side_name(other->side), implied);
    } else {
        lw_text_format(self->text,
                       "Weight \"%.60s\" of a and \"%.60s\" of b differ by a factor in %zu of %zu "
                       "channels, by up to %.3g%%. ",
                       lw_weight_name(layer_of(a)->inputs[1]),
                       lw_weight_name(layer_of(b)->inputs[1]), found->rescaled, a->channels,
                       100 * found->largest_factor);
    }
}

static void explain_biases(lw_explainer *self, const folded *a, const folded *b) {
    double peak = 0;
    double largest = 0;
    size_t different = 0;
    for (size_t channel = 0; channel < a->channels; channel++) {
        peak = fmax(peak, fabs(a->bias[channel]));
        largest = fmax(largest, fabs(a->bias[channel] - b->bias[channel]));
    }
    for (size_t channel = 0; channel < a->channels; channel++) {
        different += lw_weights_differ(self, a->bias[channel], b->bias[channel], 16 * peak);
    }
    if (different > 0) {
        lw_text_format(self->text, "The bias differs in %zu of %zu channels, by up to %.3g. ",
                       different, a->channels, largest);
    }
}

/* Tells whether the layers after the anchors have a part in it. */
static bool explain_numbers(lw_explainer *self, const folded *a, const folded *b) {
    const char *names[] = {lw_weight_name(layer_of(a)->inputs[1]),
                           lw_weight_name(layer_of(b)->inputs[1])};
    if (a->channels != b->channels || a->width != b->width) {
        lw_text_format(
            self->text,
            "Weight \"%.60s\" of a has %zu rows of %zu, and \"%.60s\" of b has %zu of %zu. ",
            names[0], a->channels, a->width, names[1], b->channels, b->width);
        return false;
    }
    tally found = {.smallest_factor = INFINITY};
    double peak = fmax(apply_scales(a), apply_scales(b));
    bool may_be_shuffled = a->weights.shape.rank == 2 || b->weights.shape.rank == 2;
    for (size_t channel = 0; channel < a->channels; channel++) {
        tally_channel(self, row_of(a, channel), row_of(b, channel), a->width, peak, may_be_shuffled,
                      &found);
    }
    if (found.elements > 0) {
        lw_text_format(self->text,
                       "Weight \"%.60s\" of a and \"%.60s\" of b differ in %zu of %zu elements, by "
                       "up to %.3g. ",
                       names[0], names[1], found.elements, a->channels * a->width, found.largest);
        return false;
    }
    size_t before = self->text->length;
    if (found.rescaled > 0) {
        explain_scales(self, a, b, &found);
    } else {
        explain_biases(self, a, b);
    }
    return self->text->length > before;
}

static lw_status fold(lw_explainer *explainer, lw_side side, size_t place, folded *self) {
    *self = (folded){.side = side,
                     .stretch = &explainer->sides[side],
                     .place = place,
                     .pad_place = SIZE_MAX,
                     .end_place = place + 1};
    self->descriptor = layer_of(self)->descriptor;
    return read_weights(explainer, self);
}

/* A layer that scales or reorders the input could make up for other weights. */
static bool takes_input_as_it_is(const folded *self, bool in_any_order) {
    lw_kind kind = self->descriptor.kind;
    bool takes = kind == LW_KIND_CONV || kind == LW_KIND_DENSE || kind == LW_KIND_MATMUL;
    for (size_t place = 0; place < self->place; place++) {
        const lw_layer *layer = self->stretch->layers[place];
        lw_family family = lw_kind_describe(layer->descriptor.kind)->family;
        takes = takes &&
                (lw_layer_only_moves(layer) || (in_any_order && family == LW_FAMILY_MOVEMENT) ||
                 layer->descriptor.kind == LW_KIND_PAD || family == LW_FAMILY_ACTIVATION ||
                 family == LW_FAMILY_POOLING);
    }
    return takes && self->weights.data != NULL;
}

/* What is left of a quantised row beyond `step`, once the float row is scaled to fit it. */
static double squared_excess(double *real, double *coded, size_t width, double step,
                             bool may_be_shuffled) {
    if (may_be_shuffled) {
        qsort(real, width, sizeof *real, compare_doubles);
        qsort(coded, width, sizeof *coded, compare_doubles);
    }
    double products = 0;
    double squares = 0;
    for (size_t i = 0; i < width; i++) {
        products += real[i] * coded[i];
        squares += real[i] * real[i];
    }
    double excess = 0;
    for (size_t i = 0; squares > 0 && i < width; i++) {
        excess += pow(fmax(0, fabs(coded[i] - real[i] * products / squares) - step), 2);
    }
    return excess;
}

/* What is left of a row beyond rounding, once the other is scaled to fit it. */
static double misfit(const double *own, const double *other, size_t width, double rounding) {
    double products = 0;
    double squares = 0;
    for (size_t i = 0; i < width; i++) {
        products += own[i] * other[i];
        squares += other[i] * other[i];
    }
    double left = 0;
    for (size_t i = 0; squares > 0 && i < width; i++) {
        left += fmax(0, fabs(own[i] - other[i] * products / squares) - rounding * fabs(own[i]));
    }
    return left;
}

/* As a share of the largest weight, on the side where that is less. */
static double row_distance(const folded sides[2], size_t channel, const double peaks[2],
                           double rounding) {
    const double *rows[] = {row_of(&sides[0], channel), row_of(&sides[1], channel)};
    return fmin(misfit(rows[0], rows[1], sides->width, rounding) / peaks[0],
                misfit(rows[1], rows[0], sides->width, rounding) / peaks[1]);
}

/* Neither a factor on a row, nor the order within it, counts: other layers can make up for those.
 */
static double float_distance(const folded sides[2], lw_dtype precision) {
    const double slight = 1e-4;
    double rounding = 4 * lw_dtype_describe(precision)->epsilon;
    double peaks[] = {apply_scales(&sides[0]), apply_scales(&sides[1])};
    double furthest = 0;
    for (size_t channel = 0; channel < sides->channels; channel++) {
        double distance = row_distance(sides, channel, peaks, rounding);
        for (int turn = 0; turn < 2 && distance > slight; turn++) {
            for (size_t i = 0; i < sides->width; i++) {
                row_of(sides, channel)[i] *= -1;
            }
            qsort(row_of(&sides[0], channel), sides->width, sizeof(double), compare_doubles);
            qsort(row_of(&sides[1], channel), sides->width, sizeof(double), compare_doubles);
            distance = fmin(distance, row_distance(sides, channel, peaks, rounding));
        }
        furthest = fmax(furthest, distance);
    }
    return furthest;
}

lw_status lw_measure_anchors(lw_explainer *self, const size_t places[2], double *distance) {
    lw_side host = self->twins->host.side;
    lw_side guest = self->twins->guest.side;
    folded real;
    folded coded;
    *distance = 0;
    LW_TRY(fold(self, host, places[host], &real));
    LW_TRY(fold(self, guest, places[guest], &coded));
    bool are_floats = !self->twins->is_quantised;
    if (!takes_input_as_it_is(&real, are_floats) || !takes_input_as_it_is(&coded, are_floats) ||
        real.channels != coded.channels || real.width != coded.width) {
        return LW_OK;
    }
    if (are_floats) {
        *distance = float_distance((folded[]){real, coded}, self->twins->precision);
        return LW_OK;
    }
    double step = apply_scales(&coded) / INT8_MAX;
    bool may_be_shuffled = real.weights.shape.rank == 2 || coded.weights.shape.rank == 2;
    double excess = 0;
    double energy = 0;
    for (size_t channel = 0; channel < real.channels; channel++) {
        excess += squared_excess(row_of(&real, channel), row_of(&coded, channel), real.width, step,
                                 may_be_shuffled);
        for (size_t i = 0; i < real.width; i++) {
            energy += pow(row_of(&coded, channel)[i], 2);
        }
    }
    *distance = energy > 0 ? sqrt(excess / energy) : 0;
    return LW_OK;
}

lw_status lw_explain_anchors(lw_explainer *self, const size_t places[2]) {
    static const char *const fields[] = {"kernel", "strides", "dilations", "groups",
                                         "output_padding"};
    folded sides[2];
    LW_TRY(fold(self, LW_SIDE_A, places[0], &sides[0]));
    LW_TRY(fold(self, LW_SIDE_B, places[1], &sides[1]));
    if (sides[0].weights.data == NULL || sides[1].weights.data == NULL) {
        return LW_OK;
    }
    for (size_t side = 0; side < 2; side++) {
        sides[side].stretch->is_accounted[places[side]] = true;
        if (sides[side].descriptor.kind == LW_KIND_CONV) {
            take_in_pads(&sides[side]);
        }
        LW_TRY(take_in_tail(self, &sides[side]));
    }
    size_t start = self->text->length;
    lw_explain_field(self, &sides[0].descriptor, &sides[1].descriptor, "pads");
    bool pads_differ = self->text->length > start;
    for (size_t i = 0; i < LW_COUNT(fields); i++) {
        lw_explain_field(self, &sides[0].descriptor, &sides[1].descriptor, fields[i]);
    }
    bool tails_differ = explain_numbers(self, &sides[0], &sides[1]);
    for (const folded *side = sides; side < sides + 2 && self->text->length > start; side++) {
        for (size_t place = 0; place < side->end_place; place++) {
            side->stretch->is_named[place] |= place == side->place ||
                                              (pads_differ && place == side->pad_place) ||
                                              (tails_differ && place > side->place &&
                                               !lw_layer_only_moves(side->stretch->layers[place]));
        }
    }
    return LW_OK;
}

/* Saying how two convolutions or products differ, once both are folded. */
#include "diff/probe.h"
#include "diff/twins/folded.h"
#include "replay/arrays.h"

#include <math.h>

/* How the rows of weights compare. */
typedef struct tally {
    size_t elements;
    size_t rescaled; /* Channels that differ by one factor. */
    double largest;
    double largest_factor; /* As its distance from 1. */
    double smallest_factor;
} tally;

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
        lw_sort_reals(a, width);
        lw_sort_reals(b, width);
    }
    double factor = lw_fitting_factor(a, b, width);
    double largest = 0;
    for (size_t i = 0; i < width; i++) {
        largest = fmax(largest, fabs(a[i] - b[i]));
    }
    size_t different = count_differences(self, a, b, width, 1, peak);
    found->smallest_factor = fmin(found->smallest_factor, fabs(factor - 1));
    if (different > 0 && !isnan(factor) &&
        count_differences(self, a, b, width, factor, peak) == 0) {
        found->rescaled++;
        found->largest_factor = fmax(found->largest_factor, fabs(factor - 1));
    } else if (different > 0) {
        found->elements += different;
        found->largest = fmax(found->largest, largest);
    }
}

/* The epsilon that would give one side's batch norm the other's scales; NaN if none does. */
static double implied_epsilon(const lw_explainer *self, const lw_folded *own,
                              const lw_folded *other) {
    double lowest = INFINITY;
    double highest = -INFINITY;
    double epsilon = own->norm->descriptor.as.batch_norm.epsilon;
    double smallest_variance = INFINITY;
    double best = NAN;
    for (size_t channel = 0; channel < own->channels; channel++) {
        double squares[2] = {0};
        for (size_t i = 0; i < own->width; i++) {
            squares[0] += lw_folded_row(own, channel)[i] * lw_folded_row(own, channel)[i];
            squares[1] += lw_folded_row(other, channel)[i] * lw_folded_row(other, channel)[i];
        }
        double variance = lw_channel_value(&own->variance, channel, 1);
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
static void explain_scales(lw_explainer *self, const lw_folded *a, const lw_folded *b,
                           const tally *found) {
    const double nudge = 1.02e-3;
    const lw_folded *own = a->norm != NULL ? a : b;
    const lw_folded *other = own == a ? b : a;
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
        self->findings.is_nudge = true;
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
                       lw_weight_name(a->stored), lw_weight_name(b->stored), found->rescaled,
                       a->channels, 100 * found->largest_factor);
    }
}

/* `slack` is a share of the largest bias. */
static void explain_biases(lw_explainer *self, const lw_folded *a, const lw_folded *b,
                           double slack) {
    double peak = 0;
    double largest = 0;
    size_t different = 0;
    for (size_t channel = 0; channel < a->channels; channel++) {
        peak = fmax(peak, fabs(a->bias[channel]));
        largest = fmax(largest, fabs(a->bias[channel] - b->bias[channel]));
    }
    for (size_t channel = 0; channel < a->channels; channel++) {
        different += fabs(a->bias[channel] - b->bias[channel]) > slack * peak &&
                     lw_weights_differ(self, a->bias[channel], b->bias[channel],
                                       self->twins->is_quantised ? peak : 16 * peak);
    }
    self->findings.has_stray |= slack == 0 && lw_is_stray(different, a->channels, largest, peak);
    if (different > 0) {
        lw_text_format(self->text, "The bias differs in %zu of %zu channels, by up to %.3g. ",
                       different, a->channels, largest);
    }
}

/* Tells whether the layers after the anchors have a part in it. */
static bool explain_numbers(lw_explainer *self, const lw_folded *a, const lw_folded *b) {
    const char *names[] = {lw_weight_name(a->stored), lw_weight_name(b->stored)};
    if (a->channels != b->channels || a->width != b->width) {
        lw_text_format(
            self->text,
            "Weight \"%.60s\" of a has %zu rows of %zu, and \"%.60s\" of b has %zu of %zu. ",
            names[0], a->channels, a->width, names[1], b->channels, b->width);
        return false;
    }
    if (a->lacks_scale || b->lacks_scale) {
        lw_fold_to_fit(a->lacks_scale ? a : b, a->lacks_scale ? b : a);
    }
    tally found = {.smallest_factor = INFINITY};
    double peak = fmax(lw_fold_scales(a), lw_fold_scales(b));
    bool may_be_shuffled = a->weights.shape.rank == 2 || b->weights.shape.rank == 2;
    for (size_t channel = 0; channel < a->channels; channel++) {
        tally_channel(self, lw_folded_row(a, channel), lw_folded_row(b, channel), a->width, peak,
                      may_be_shuffled, &found);
    }
    if (found.elements > 0) {
        self->findings.has_stray |=
            found.rescaled == 0 &&
            lw_is_stray(found.elements, a->channels * a->width, found.largest, peak);
        lw_text_format(self->text,
                       "Weight \"%.60s\" of a and \"%.60s\" of b differ in %zu of %zu elements, by "
                       "up to %.3g. ",
                       names[0], names[1], found.elements, a->channels * a->width, found.largest);
        return false;
    }
    size_t before = self->text->length;
    if (found.rescaled > 0) {
        explain_scales(self, a, b, &found);
    }
    /* A nudge moves the biases with the scales. */
    if (self->text->length == before && !a->lacks_scale && !b->lacks_scale) {
        explain_biases(self, a, b, found.rescaled > 0 ? 0.01 : 0);
    }
    return self->text->length > before;
}

/* Pads after an axis can differ without effect, where no window reaches them. */
static bool is_shifted(const lw_conv_descriptor *a, const lw_conv_descriptor *b) {
    bool shifted = false;
    for (size_t i = 0;
         a != NULL && b != NULL && a->pads.count == b->pads.count && i < a->pads.count / 2; i++) {
        shifted = shifted || a->pads.values[i] != b->pads.values[i];
    }
    return shifted && a->padding == LW_PADDING_EXPLICIT && b->padding == LW_PADDING_EXPLICIT;
}

lw_status lw_explain_anchors(lw_explainer *self, const size_t places[2]) {
    static const char *const fields[] = {"kernel", "strides", "dilations", "groups",
                                         "output_padding"};
    lw_folded sides[2];
    LW_TRY(lw_fold_anchor(self, LW_SIDE_A, places[0], &sides[0]));
    LW_TRY(lw_fold_anchor(self, LW_SIDE_B, places[1], &sides[1]));
    if (sides[0].weights.data == NULL || sides[1].weights.data == NULL) {
        return LW_OK;
    }
    for (size_t side = 0; side < 2; side++) {
        sides[side].stretch->is_accounted[places[side]] = true;
        if (sides[side].descriptor.kind == LW_KIND_CONV) {
            lw_fold_pads(&sides[side]);
        }
        LW_TRY(lw_fold_tail(self, &sides[side]));
    }
    size_t start = self->text->length;
    lw_explain_field(self, &sides[0].descriptor, &sides[1].descriptor, "pads");
    bool pads_differ = self->text->length > start;
    self->findings.is_shifted |=
        sides[0].width == sides[1].width &&
        is_shifted(lw_as_conv(&sides[0].descriptor), lw_as_conv(&sides[1].descriptor));
    for (size_t i = 0; i < LW_COUNT(fields); i++) {
        lw_explain_field(self, &sides[0].descriptor, &sides[1].descriptor, fields[i]);
    }
    size_t before_numbers = self->text->length;
    bool tails_differ = explain_numbers(self, &sides[0], &sides[1]);
    self->findings.in_anchors += self->text->length > before_numbers;
    for (const lw_folded *side = sides; side < sides + 2 && self->text->length > start; side++) {
        for (size_t place = 0; place < side->end_place; place++) {
            side->stretch->is_named[place] |= place == side->place ||
                                              (pads_differ && place == side->pad_place) ||
                                              (tails_differ && place > side->place &&
                                               !lw_layer_only_moves(side->stretch->layers[place]));
        }
    }
    return LW_OK;
}

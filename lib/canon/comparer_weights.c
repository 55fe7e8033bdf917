/* Comparing one weight of two nodes. */
#include "canon/comparer.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    FARTHEST_SOFTMAX = 12, /* Layers from a mask. */
};

static uint64_t fingerprint_of(const lw_weight *weight) {
    return weight->tensor != NULL ? lw_tensor_fingerprint(weight->tensor) : LW_FINGERPRINT_NONE;
}

/* For two weights that have no numbers to read. Each format stores those in its own way. */
static void compare_fingerprints(lw_comparer *self, size_t index, const lw_weight *a,
                                 const lw_weight *b) {
    uint64_t prints[2] = {fingerprint_of(a), fingerprint_of(b)};
    bool is_alike = strcmp(self->sides[0].network->format, self->sides[1].network->format) == 0;
    if (prints[0] == LW_FINGERPRINT_STRIPPED && prints[1] == LW_FINGERPRINT_STRIPPED) {
        self->totals.weights_unread++;
    } else if (prints[0] == LW_FINGERPRINT_NONE || prints[1] == LW_FINGERPRINT_NONE || !is_alike) {
        self->totals.weights_unread++;
        self->out_of_reach = prints[0] == LW_FINGERPRINT_NONE ? a : b;
    } else {
        self->totals.weights_compared++;
        if (prints[0] != prints[1]) {
            lw_text_format(&self->values[0], "hash %016" PRIx64, prints[0]);
            lw_text_format(&self->values[1], "hash %016" PRIx64, prints[1]);
            lw_note(lw_about_operand(self, index), LW_DIFFERS_IN_FORM, " values");
        }
    }
}

static bool is_linear(const lw_node *node) {
    lw_kind kind = node->descriptor.kind;
    return node->role == LW_NODE_LAYER && (lw_multiplies(kind) || kind == LW_KIND_SCALE_BIAS);
}

/* How many channels the weight has along its first axis, or 1 if it is no such weight. */
static size_t count_rows(const lw_node *node, size_t index, const lw_weight *weight) {
    lw_shape shape = lw_weight_shape(weight);
    bool is_table = node->descriptor.kind == LW_KIND_GATHER && index == 0;
    bool has_rows = (is_linear(node) && index == 1) || is_table;
    return has_rows && shape.rank > (weight->is_computed ? 0 : 1) ? (size_t)shape.dims[0] : 1;
}

static bool has_softmax(const lw_layer *layer) {
    lw_kind kind = layer->descriptor.kind;
    const lw_graph *body =
        kind == LW_KIND_CALL && layer->subgraph_count == 1 ? layer->subgraphs[0] : NULL;
    bool has = kind == LW_KIND_SOFTMAX || lw_kind_describe(kind)->family == LW_FAMILY_ATTENTION;
    for (size_t i = 0; body != NULL && !has && i < body->layers.count; i++) {
        has = lw_graph_layer(body, i)->descriptor.kind == LW_KIND_SOFTMAX;
    }
    return has;
}

bool lw_feeds_softmax(const lw_layer *layer) {
    for (int step = 0; step < FARTHEST_SOFTMAX && layer != NULL; step++) {
        if (has_softmax(layer)) {
            return true;
        }
        const lw_tensor *result = lw_layer_output(layer, 0);
        layer = NULL;
        for (size_t i = 0; result != NULL && layer == NULL && i < result->user_count; i++) {
            layer = result->users[i]->descriptor.kind != LW_KIND_SHAPE ? result->users[i] : NULL;
        }
    }
    return false;
}

static double epsilon_of(const lw_layer *norm) {
    return norm->descriptor.as.batch_norm.epsilon;
}

/* The epsilon that would give one side's batch norm the other's factors; NaN if none does. */
static double implied_epsilon(const lw_comparer *self, int side, const double *factors,
                              const lw_gap *gap) {
    const lw_layer *norm = self->nodes[side]->norm;
    const lw_weight *variances = self->sides[side].values[norm->inputs[4]->id].weight;
    double doubt = gap->rounding == LW_WEIGHT_NARROWED
                       ? lw_dtype_describe(gap->narrow_type)->epsilon
                       : self->limits.folding;
    double bounds[2] = {-INFINITY, INFINITY};
    double least_variance = INFINITY;
    double best = NAN;
    for (size_t row = 0; lw_array_count(&variances->array) == gap->rows && row < gap->rows; row++) {
        double variance = 0;
        lw_weight_read(variances, row, 1, &variance);
        double factor = side == 0 ? factors[row] : 1 / factors[row];
        double sum = (variance + epsilon_of(norm)) / (factor * factor);
        if (factor < 0) {
            return NAN;
        }
        bounds[0] = fmax(bounds[0], sum * (1 - doubt) - variance);
        bounds[1] = fmin(bounds[1], sum * (1 + doubt) - variance);
        if (variance < least_variance && isfinite(sum)) {
            least_variance = variance;
            best = sum - variance;
        }
    }
    return bounds[0] <= bounds[1] && bounds[1] >= 0 ? fmax(best, 0) : NAN;
}

/* For weights that differ by a factor in each channel. True if that is explained. Without the
 * variances, a nudge is known by its size, and by moving most channels, each by another factor. */
static bool explain_factors(lw_comparer *self, const double *factors, lw_gap *gap) {
    int side = self->nodes[0]->norm == NULL;
    const lw_layer *norm = self->nodes[side]->norm;
    double implied = norm != NULL ? implied_epsilon(self, side, factors, gap) : NAN;
    bool is_nudged =
        norm != NULL ? fabs(implied / epsilon_of(norm) - 1) <= 2 * self->limits.nudge
                     : gap->least_drift <= gap->most_drift / 2 && 2 * gap->unmoved_rows < gap->rows;
    if (is_nudged && gap->most_drift <= self->limits.nudge / 2) {
        self->drift = gap->most_drift;
        gap->rounding = LW_WEIGHT_NUDGED;
        gap->is_proven = true;
        gap->differing = 0;
        return false;
    }
    if (norm == NULL || isnan(implied) || gap->rounding == LW_WEIGHT_QUANTISED) {
        return false;
    }
    lw_text_number(&self->values[side], epsilon_of(norm));
    lw_text_format(&self->values[!side], "%.3g", implied);
    lw_node_difference *noted = lw_note(self, LW_DIFFERS_IN_EPSILON, "epsilon");
    if (noted != NULL) {
        noted->is_implied[!side] = self->nodes[!side]->norm == NULL;
    }
    self->explains_bias = true;
    return true;
}

/* False if the gap has been put down to a field. */
static bool allow_for_rounding(lw_comparer *self, size_t index, const lw_weight *a,
                               const lw_weight *b, lw_gap *gap) {
    size_t rows = count_rows(self->nodes[0], index, a->is_computed ? a : b);
    double *factors = calloc(rows, sizeof *factors);
    self->failed |=
        factors == NULL || lw_allow_for_rounding(a, b, &self->limits, rows, factors, gap) != LW_OK;
    bool is_explained = !self->failed && gap->is_only_rescaled && is_linear(self->nodes[0]) &&
                        explain_factors(self, factors, gap);
    free(factors);
    return !is_explained;
}

static bool is_at_end_of_codes(const lw_weight *bias, size_t index, double value) {
    return bias->stored_as == LW_INT32 && bias->step > 0 &&
           (bias->codes != NULL ? fabs(lw_array_get(&bias->array, index)) >= INT32_MAX
                                : (float)fabs(value) >= (float)(bias->step * INT32_MAX));
}

/* A bias is only rounded if all that differs of it lies beyond the ends of the other's codes. */
static void allow_for_overflow(const lw_weight *a, const lw_weight *b, lw_gap *gap) {
    int side = b->stored_as == LW_INT32;
    const lw_weight *coded = side == 0 ? a : b;
    size_t overflowing = 0;
    for (size_t i = 0; i < gap->count; i++) {
        double values[2];
        lw_weight_read(a, i, 1, &values[0]);
        lw_weight_read(b, i, 1, &values[1]);
        overflowing +=
            is_at_end_of_codes(coded, i, values[side]) && values[!side] / values[side] > 1;
    }
    if (overflowing > 0 && overflowing >= gap->differing) {
        gap->overflowing = overflowing;
        gap->differing = 0;
        gap->rounding = LW_WEIGHT_QUANTISED;
        gap->rounded_side = side;
        gap->is_proven = true;
    }
}

static void compare_values(lw_comparer *self, size_t index, lw_weight a, lw_weight b) {
    const lw_node *node = self->nodes[0];
    bool is_normalised = self->sides[0].reading != LW_OUTLINE_LITERAL;
    bool is_bias = is_linear(node) && index == 2 && lw_weight_shape(&a).rank <= 1;
    if (is_bias && is_normalised) {
        /* A converter summed it from terms that are no longer known. */
        double peak = lw_weight_largest(&a);
        double nudged = peak * self->drift * self->limits.nudged_bias / self->limits.folding;
        a.largest_term = fmax(a.largest_term, peak) + nudged;
    }
    lw_gap gap = lw_measure_gap(&a, &b, &self->limits);
    lw_gap plain = gap;
    if (gap.differing > 0 && is_normalised && !is_linear(node) && lw_feeds_softmax(node->layer)) {
        a.lowest = b.lowest = self->limits.mask;
        gap = lw_measure_gap(&a, &b, &self->limits);
    }
    if (gap.differing == 0 || (is_bias && self->explains_bias) ||
        (is_normalised && !allow_for_rounding(self, index, &a, &b, &gap)) ||
        (gap.differing == 0 && gap.rounding == LW_WEIGHT_NOT_ROUNDED)) {
        return;
    }
    if (is_bias && node->is_real) {
        allow_for_overflow(&a, &b, &gap);
    }
    lw_text_append(&self->values[0], a.name);
    lw_text_append(&self->values[1], b.name);
    lw_node_difference *noted =
        lw_note(lw_about_operand(self, index),
                gap.differing > 0 ? LW_DIFFERS_IN_WEIGHT : LW_DIFFERS_BY_ROUNDING, "");
    if (noted != NULL) {
        noted->worded.count = gap.count;
        noted->worded.differing = gap.differing > 0 ? gap.differing : plain.differing;
        noted->worded.max_error = gap.max_error;
        noted->worded.relative_l2 = gap.relative_l2;
        noted->gap = gap;
        noted->makers[0] = a.maker;
        noted->makers[1] = b.maker;
        noted->is_real = lw_dtype_is_float(a.array.dtype) || a.step > 0 || a.codes != NULL;
        noted->is_bias = is_bias;
        noted->is_table = node->descriptor.kind == LW_KIND_GATHER && index == 0;
        noted->is_matrix = index > 0 && !is_bias && lw_weight_shape(&a).rank > 1 &&
                           lw_multiplies(node->descriptor.kind);
        noted->has_rounded_factors = a.has_rounded_factors || b.has_rounded_factors;
    }
}

/* False if the two have been compared: a weight that many layers share is one change. */
static bool compare_storage(lw_comparer *self, size_t index, const lw_weight *a,
                            const lw_weight *b) {
    if (self->compared_with == NULL) {
        self->compared_with = calloc(self->sides[0].network->tensors.count, sizeof(lw_tensor *));
    }
    self->failed |= self->compared_with == NULL;
    if (self->compared_with == NULL || self->compared_with[a->tensor->id] == b->tensor) {
        return false;
    }
    self->compared_with[a->tensor->id] = b->tensor;
    if (a->array.dtype != b->array.dtype) {
        lw_note_words(lw_about_operand(self, index), LW_DIFFERS_IN_FORM, " dtype",
                      lw_dtype_name(a->array.dtype), lw_dtype_name(b->array.dtype));
    }
    if (!lw_quantisation_equal(a->codes, b->codes)) {
        lw_note_codes(lw_about_operand(self, index), " quantisation", a->codes, b->codes);
    }
    return true;
}

/* Broadcasting makes leading axes of size 1 a matter of spelling, up to the rank of the result. */
static bool have_one_shape(const lw_comparer *self, const lw_shape shapes[2]) {
    const lw_node *node = self->nodes[0];
    int rank = shapes[0].rank < shapes[1].rank ? shapes[0].rank : shapes[1].rank;
    if (self->sides[0].reading == LW_OUTLINE_LITERAL ||
        node->descriptor.kind != LW_KIND_ARITHMETIC ||
        node->layer->outputs[0]->array.shape.rank !=
            self->nodes[1]->layer->outputs[0]->array.shape.rank) {
        return lw_shape_equal(&shapes[0], &shapes[1]);
    }
    bool same = lw_shape_count(&shapes[0]) == lw_shape_count(&shapes[1]);
    for (int back = 1; back <= rank; back++) {
        same =
            same && shapes[0].dims[shapes[0].rank - back] == shapes[1].dims[shapes[1].rank - back];
    }
    return same;
}

void lw_compare_weights(lw_comparer *self, size_t index, const lw_weight *a, const lw_weight *b) {
    if (self->sides[0].reading == LW_OUTLINE_LITERAL && !compare_storage(self, index, a, b)) {
        return;
    }
    lw_shape shapes[2] = {lw_weight_shape(a), lw_weight_shape(b)};
    bool readable[2] = {lw_weight_is_readable(a), lw_weight_is_readable(b)};
    if (!have_one_shape(self, shapes)) {
        lw_note_shapes(lw_about_operand(self, index), " shape", &shapes[0], &shapes[1]);
    } else if (readable[0] != readable[1]) {
        lw_note_words(lw_about_operand(self, index), LW_DIFFERS_IN_FORM, " values",
                      readable[0] ? "present" : "missing", readable[1] ? "present" : "missing");
    } else if (!readable[0]) {
        compare_fingerprints(self, index, a, b);
    } else {
        self->totals.weights_compared++;
        compare_values(self, index, *a, *b);
    }
}

/* What a task cares about in each output, over all samples, and the user's marks for it. */
#include "diff/loss/loss.h"

#include <layerwalk/nearest.h>

#include <math.h>
#include <stdlib.h>

enum {
    TOP_FEW = 5,
};

/* The sums behind one output's score. */
typedef struct tally {
    lw_score score;
    size_t samples;
    lw_measure worst_measure;
    bool has_classes; /* By how it is made, or because a mark names it. */
    double energy;
    double error_energy;
    size_t rows;
    size_t classes;
    size_t hits[2]; /* Rows whose best class is b's best, and among its best few. */
    double divergence;
} tally;

static bool names(const lw_pass_mark *mark, const char *output) {
    return mark->pattern != NULL && lw_name_matches(mark->pattern, output);
}

static bool applies(const lw_pass_mark *mark, const tally *self) {
    if (mark->pattern != NULL) {
        return names(mark, self->score.output);
    }
    return mark->metric == LW_METRIC_SQNR || self->rows > 0;
}

bool lw_has_mark(const lw_inquiry *inquiry, const char *output) {
    const tally *self = lw_map_get(&inquiry->tallies_by_output, output);
    bool has = false;
    for (size_t i = 0; self != NULL && i < inquiry->options.marks.count; i++) {
        has |= applies(&inquiry->options.marks.values[i], self);
    }
    return has;
}

/* Scores come from a softmax, and logits from a product, with or without a bias. */
static bool holds_classes(const lw_tensor *tensor) {
    for (const lw_layer *layer = tensor != NULL ? tensor->producer : NULL; layer != NULL;) {
        lw_kind kind = layer->descriptor.kind;
        lw_family family = lw_kind_describe(kind)->family;
        if (kind == LW_KIND_SOFTMAX || kind == LW_KIND_QUANTISED_SOFTMAX) {
            return true;
        }
        if (family == LW_FAMILY_MATRIX || kind == LW_KIND_GLOBAL_POOL) {
            return true;
        }
        bool is_scaled = kind == LW_KIND_ARITHMETIC && layer->input_count == 2;
        int bias = is_scaled ? lw_tensor_constant(layer->inputs[1]) != NULL : 1;
        if (is_scaled ? lw_tensor_constant(layer->inputs[bias]) == NULL
                      : !lw_only_rearranges(layer)) {
            break;
        }
        layer = layer->inputs[!bias]->producer;
    }
    return false;
}

static bool is_distribution(const double *row, size_t count) {
    double sum = 0;
    bool has_negatives = false;
    for (size_t i = 0; i < count; i++) {
        sum += row[i];
        has_negatives |= row[i] < 0;
    }
    return !has_negatives && fabs(sum - 1) <= lw_distribution_slack;
}

/* Replaces probabilities or logits by the logarithms of a distribution. */
static void take_logarithms(double *row, size_t count, bool are_probabilities) {
    double peak = -INFINITY;
    for (size_t i = 0; i < count; i++) {
        row[i] = are_probabilities ? log(fmax(row[i], lw_least_probability)) : row[i];
        peak = fmax(peak, row[i]);
    }
    double sum = 0;
    for (size_t i = 0; i < count; i++) {
        sum += exp(row[i] - peak);
    }
    double shift = peak + log(sum);
    for (size_t i = 0; i < count; i++) {
        row[i] -= shift;
    }
}

/* Of equal scores the first wins, as in an ArgMax. The rows are overwritten. */
static void add_row(tally *self, double *a, double *b, size_t count) {
    size_t best = 0;
    for (size_t i = 1; i < count; i++) {
        best = a[i] > a[best] ? i : best;
    }
    size_t ahead = 0;
    for (size_t i = 0; i < count; i++) {
        ahead += !(b[i] < b[best] || (b[i] == b[best] && i >= best));
    }
    self->rows++;
    self->classes = count;
    self->hits[0] += ahead == 0;
    self->hits[1] += ahead < TOP_FEW;
    /* Either side may be the rounded one, whose sum is no longer 1. */
    bool are_probabilities = is_distribution(a, count) || is_distribution(b, count);
    take_logarithms(a, count, are_probabilities);
    take_logarithms(b, count, are_probabilities);
    for (size_t i = 0; i < count; i++) {
        double term = a[i] > -INFINITY ? exp(a[i]) * (a[i] - b[i]) : 0;
        self->divergence += isnan(term) ? INFINITY : term;
    }
}

static lw_status add_rows(tally *self, const lw_array arrays[2], const lw_cuts *cuts,
                          lw_error *error) {
    const lw_shape *shape = &arrays[0].shape;
    int axis = shape->rank - 1;
    size_t stride = 1;
    while (shape->rank > 3 && cuts->slices[axis] != LW_SLICE_CHANNEL) {
        stride *= (size_t)shape->dims[axis--];
    }
    size_t count = lw_array_count(&arrays[0]);
    size_t classes = axis >= 0 ? (size_t)shape->dims[axis] : 0;
    if (classes < 2) {
        return LW_OK;
    }
    double *rows = calloc(2 * classes, sizeof *rows);
    if (rows == NULL) {
        return LW_NO_MEMORY(error);
    }
    for (size_t row = 0; row < count / classes; row++) {
        size_t first = row / stride * stride * classes + row % stride;
        if (lw_is_masked(cuts, first, count)) {
            continue;
        }
        for (size_t i = 0; i < classes; i++) {
            rows[i] = lw_array_get(&arrays[0], first + i * stride);
            rows[classes + i] = lw_array_get(&arrays[1], first + i * stride);
        }
        add_row(self, rows, rows + classes, classes);
    }
    free(rows);
    return LW_OK;
}

static double decibels(double energy, double error_energy) {
    return error_energy > 0 ? 10 * log10(energy / error_energy) : INFINITY;
}

/* Gives the sample's own SQNR. */
static double add_energies(tally *self, const lw_array arrays[2], const lw_cuts *cuts) {
    double energy = 0;
    double error_energy = 0;
    for (size_t i = 0, count = lw_array_count(&arrays[0]); i < count; i++) {
        double expected = lw_array_get(&arrays[0], i);
        double error = lw_array_get(&arrays[1], i) - expected;
        if (isfinite(expected) && !lw_is_masked(cuts, i, count)) {
            energy += expected * expected;
            error_energy += isnan(error) ? INFINITY : error * error;
        }
    }
    self->energy += energy;
    self->error_energy += error_energy;
    return decibels(energy, error_energy);
}

static lw_status open_tally(lw_inquiry *inquiry, const char *output, tally **opened) {
    tally *self = *opened = lw_arena_alloc(&inquiry->arena, 1, sizeof *self);
    if (self == NULL) {
        return LW_NO_MEMORY(inquiry->error);
    }
    self->score.output = output;
    const lw_twins *twins = inquiry->twins;
    const lw_network *network = inquiry->parties[LW_SIDE_A].network;
    self->has_classes = network != NULL && holds_classes(lw_network_find_tensor(network, output));
    if (twins != NULL) {
        const lw_link *link = lw_find_spot(&twins->sides[LW_SIDE_A], output)->shown;
        self->has_classes = holds_classes(lw_host_of(twins, link)->declared);
    }
    for (size_t i = 0; i < inquiry->options.marks.count; i++) {
        const lw_pass_mark *mark = &inquiry->options.marks.values[i];
        self->has_classes |= mark->metric != LW_METRIC_SQNR && names(mark, output);
    }
    LW_TRY(lw_list_push(&inquiry->tallies, opened, sizeof *opened, inquiry->error));
    return lw_map_put(&inquiry->tallies_by_output, output, self, inquiry->error);
}

static lw_status add_arrays(lw_inquiry *inquiry, const lw_pair *pair, const lw_array arrays[2]) {
    const lw_comparison *comparison = lw_comparison_of(inquiry, pair);
    tally *self = lw_map_get(&inquiry->tallies_by_output, comparison->tensor);
    LW_TRY(self == NULL ? open_tally(inquiry, comparison->tensor, &self) : LW_OK);
    lw_cuts cuts;
    lw_status status = lw_find_cuts(inquiry, inquiry->parties, NULL, &arrays[0].shape, &cuts);
    if (status == LW_OK) {
        double sqnr = add_energies(self, arrays, &cuts);
        if (self->samples++ == 0 || sqnr < self->score.worst_sqnr) {
            self->score.worst_sqnr = sqnr;
            self->score.worst_sample = inquiry->sample;
            self->worst_measure = comparison->measure;
        }
        status = self->has_classes ? add_rows(self, arrays, &cuts, inquiry->error) : LW_OK;
    }
    lw_cuts_free(&cuts);
    return status;
}

static lw_status add_pair(lw_inquiry *inquiry, const lw_pair *pair) {
    const lw_twins *twins = inquiry->twins;
    lw_array arrays[2] = {0};
    lw_status status = LW_OK;
    if (twins != NULL) {
        const lw_link *link = twins->sides[LW_SIDE_A].spots[pair->values[0]->tensor_id].shown;
        status = lw_read_pair(twins, link, pair->values, arrays);
    }
    for (size_t side = 0; twins == NULL && status == LW_OK && side < 2; side++) {
        status = lw_recording_read(inquiry->parties[side].recording, pair->values[side],
                                   &arrays[side], inquiry->error);
    }
    if (status == LW_OK && lw_shape_equal(&arrays[0].shape, &arrays[1].shape)) {
        status = add_arrays(inquiry, pair, arrays);
    }
    lw_array_free(&arrays[0]);
    lw_array_free(&arrays[1]);
    return status;
}

lw_status lw_score_sample(lw_inquiry *inquiry) {
    bool is_wanted = inquiry->options.marks.count > 0 || lw_twins_round_differently(inquiry);
    if (!is_wanted || inquiry->party_count < 2 || lw_sample_is_added(inquiry)) {
        return LW_OK;
    }
    /* Only the model tells which outputs hold classes. */
    lw_replayer *replayer = NULL;
    LW_TRY(lw_party_replayer(inquiry, LW_SIDE_A, &replayer));
    for (size_t i = 0; i < inquiry->pairs.count; i++) {
        const lw_pair *pair = lw_pair_at(inquiry, i);
        const lw_comparison *comparison = lw_comparison_of(inquiry, pair);
        if (comparison->is_output && comparison->outcome != LW_OUTCOME_NOT_COMPARABLE &&
            lw_is_precision(comparison->measure.expected_dtype)) {
            LW_TRY(add_pair(inquiry, pair));
        }
    }
    return LW_OK;
}

static void finish(tally *self) {
    double *values = self->score.values;
    double rows = self->rows > 0 ? (double)self->rows : NAN;
    values[LW_METRIC_SQNR] = decibels(self->energy, self->error_energy);
    values[LW_METRIC_TOP1] = (double)self->hits[0] / rows;
    values[LW_METRIC_TOP5] = self->classes > TOP_FEW ? (double)self->hits[1] / rows : NAN;
    values[LW_METRIC_KL] = fmax(self->divergence, 0) / rows;
}

static lw_status accuse(lw_inquiry *inquiry, const tally *self, const lw_pass_mark *mark) {
    lw_diff_storage *storage = inquiry->storage;
    lw_case opened = {
        .culprit = {.side = LW_SIDE_UNKNOWN,
                    .cause = LW_CAUSE_MISSED_MARK,
                    .sample = self->score.worst_sample,
                    .iteration = "",
                    .occurrences = 1,
                    .measure = self->worst_measure,
                    .effect = NAN,
                    .mark = {NULL, mark->metric, mark->value},
                    .score = self->score.values[mark->metric]},
        /* It follows the culprits that may be its cause, in the order of the marks. */
        .growth = -2,
        .layer_id = storage->cases.count,
    };
    lw_diff_add_name(storage, &opened.culprit.tensors, self->score.output);
    return lw_list_push(&storage->cases, &opened, sizeof opened, inquiry->error);
}

/* A mark that judges nothing must not pass. */
static lw_status check_mark(lw_inquiry *inquiry, const lw_pass_mark *mark) {
    const char *metric = lw_metric_name(mark->metric);
    lw_nearest_name nearest = {.given = mark->pattern != NULL ? mark->pattern : ""};
    bool is_used = false;
    for (size_t i = 0; i < inquiry->tallies.count; i++) {
        const tally *self = ((tally **)inquiry->tallies.items)[i];
        double value = self->score.values[mark->metric];
        lw_offer_name(&nearest, self->score.output);
        if (!applies(mark, self)) {
            continue;
        }
        if (isnan(value)) {
            return LW_FAIL(inquiry->error, LW_ERROR_INVALID,
                           "output \"%s\" has too few classes for a mark for %s",
                           self->score.output, metric);
        }
        is_used = true;
        bool passes = mark->metric == LW_METRIC_KL ? value <= mark->value : value >= mark->value;
        LW_TRY(passes ? LW_OK : accuse(inquiry, self, mark));
    }
    if (is_used || inquiry->storage->cases.count > 0) {
        return LW_OK;
    }
    if (mark->pattern == NULL) {
        return LW_FAIL(inquiry->error, LW_ERROR_INVALID,
                       "the mark for %s suits no output that was compared; name one", metric);
    }
    lw_error_set(inquiry->error, LW_ERROR_INVALID,
                 "the mark for \"%s\" matches no float output that was compared", mark->pattern);
    return lw_suggest_nearest(&nearest, inquiry->error);
}

lw_status lw_check_marks(lw_inquiry *inquiry) {
    lw_diff_storage *storage = inquiry->storage;
    lw_score *scores = lw_arena_alloc(&storage->arena, inquiry->tallies.count, sizeof *scores);
    if (scores == NULL) {
        return LW_NO_MEMORY(inquiry->error);
    }
    for (size_t i = 0; i < inquiry->tallies.count; i++) {
        tally *self = ((tally **)inquiry->tallies.items)[i];
        finish(self);
        scores[i] = self->score;
    }
    storage->diff.scores = scores;
    storage->diff.score_count = inquiry->tallies.count;
    for (size_t i = 0; inquiry->party_count == 2 && i < inquiry->options.marks.count; i++) {
        LW_TRY(check_mark(inquiry, &inquiry->options.marks.values[i]));
    }
    return LW_OK;
}

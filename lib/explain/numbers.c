/* A wrong number: in a field, a constant, a zero point, or a gain or an offset on the result. It is
 * one that such a number is often mistaken for, or else is fitted to the values. */
#include "explain/search.h"

#include "explain/line.h"
#include "ops/real.h"

#include <float.h>
#include <string.h>

/* A value of the hypothesis's number, and what it makes of the first excerpt. */
typedef struct point {
    double number;
    double miss;
    double values[LW_EXCERPT];
} point;

typedef struct fit {
    lw_search *search;
    lw_hypothesis hypothesis;
    bool is_whole;
    point best;
    point other;
} fit;

static size_t excerpt_length(const lw_search *search) {
    return search->excerpts[0].part.end - search->excerpts[0].part.first;
}

static void evaluate(fit *self, double number, point *result) {
    result->number = self->hypothesis.numbers[0] = self->is_whole ? nearbyint(number) : number;
    result->miss = lw_miss(self->search, &self->hypothesis, self->search->excerpts, result->values);
}

/* By least squares, on the straight line through the two points. NaN if they give the same. */
static double extrapolate(const fit *self) {
    const double *recorded = self->search->excerpts[0].recorded;
    double along = 0;
    double length = 0;
    for (size_t i = 0; i < excerpt_length(self->search); i++) {
        double step = self->other.values[i] - self->best.values[i];
        double wanted = recorded[i] - self->best.values[i];
        if (isfinite(step) && isfinite(wanted)) {
            along += step * wanted;
            length += step * step;
        }
    }
    return self->best.number + (self->other.number - self->best.number) * along / length;
}

static void keep_nearer_as_best(fit *self) {
    if (self->other.miss < self->best.miss) {
        point nearer = self->other;
        self->other = self->best;
        self->best = nearer;
    }
}

/* The number may be a tiny epsilon or a large bound, so the step grows until it shows. */
static bool take_first_step(fit *self, double stated) {
    const double growth = 100;
    double step = self->is_whole ? 1 : fmax(fabs(stated) / 8, lw_negligible_error);
    evaluate(self, stated, &self->best);
    for (int tries = 0; isfinite(self->best.miss) && tries < 4; tries++) {
        evaluate(self, stated + step, &self->other);
        if (fabs(self->other.miss - self->best.miss) * growth * growth > self->best.miss) {
            return isfinite(self->other.miss);
        }
        step *= growth;
    }
    return false;
}

/* The secant method. It gives up after two steps in a row that gain little. */
static bool descend(fit *self) {
    for (int steps = 0, stalls = 0; steps < LW_MOST_FITTING_STEPS && stalls < 2; steps++) {
        keep_nearer_as_best(self);
        double next = extrapolate(self);
        if (!isfinite(next) || self->best.miss == 0) {
            break;
        }
        evaluate(self, next, &self->other);
        for (int halvings = 0; !isfinite(self->other.miss) && halvings < 4; halvings++) {
            evaluate(self, (self->other.number + self->best.number) / 2, &self->other);
        }
        stalls = self->other.miss < self->best.miss * lw_fit_stall ? 0 : stalls + 1;
        stalls = isfinite(self->other.miss) ? stalls : 2;
    }
    keep_nearer_as_best(self);
    return self->best.miss <= self->search->excerpts[0].allowed;
}

/* Gives one of the hypothesis's numbers as few digits as fit about as well. */
static void shorten(lw_search *search, lw_hypothesis *hypothesis, size_t which) {
    double values[LW_EXCERPT];
    double fitted = hypothesis->numbers[which];
    double miss = lw_miss(search, hypothesis, search->excerpts, values);
    double bearable = miss / lw_fit_stall;
    for (size_t i = 0; i < excerpt_length(search); i++) {
        bearable += isfinite(values[i]) ? pow(values[i] * FLT_EPSILON, 2) : 0;
    }
    for (int digits = 1; digits < FLT_DECIMAL_DIG; digits++) {
        hypothesis->numbers[which] = lw_round_to_digits(fitted, digits);
        if (lw_miss(search, hypothesis, search->excerpts, values) <= bearable) {
            return;
        }
    }
    hypothesis->numbers[which] = fitted;
}

static void try_number(lw_search *search, lw_hypothesis hypothesis, double stated, double number) {
    number =
        hypothesis.dtype != LW_DTYPE_UNKNOWN ? lw_dtype_round(hypothesis.dtype, number) : number;
    if (!lw_number_equal(stated, number) && !isnan(number)) {
        hypothesis.numbers[0] = number;
        hypothesis.words.stated = lw_say_number(search, stated);
        hypothesis.words.acts_as = lw_say_number(search, (float)number);
        lw_try(search, &hypothesis);
    }
}

static void fit_from(lw_search *search, lw_hypothesis hypothesis, double stated, double start,
                     bool is_whole) {
    fit self = {search, hypothesis, is_whole, .best = {0}};
    if (take_first_step(&self, start) && descend(&self)) {
        hypothesis.numbers[0] = self.best.number;
        if (!is_whole) {
            shorten(search, &hypothesis, 0);
        }
        try_number(search, hypothesis, stated, hypothesis.numbers[0]);
    }
}

static void try_fitted(lw_search *search, lw_hypothesis hypothesis, double stated, bool is_whole) {
    if (search->precedent != NULL && !is_whole) {
        try_number(search, hypothesis, stated, search->precedent->numbers[0]);
        return;
    }
    if (!lw_may_fit(search, 1)) {
        return;
    }
    /* A bound or a filler shows in the result as it is. */
    size_t found = search->finding_count;
    if (!is_whole) {
        try_number(search, hypothesis, stated, search->fault->measure.actual);
    }
    if (search->finding_count == found) {
        fit_from(search, hypothesis, stated, stated, is_whole);
    }
    /* In a field, 0 may stand for "none" or "the default", and be far from its neighbours. */
    const double starts[] = {0.25, 4};
    for (size_t i = 0; stated == 0 && hypothesis.field != NULL && i < LW_COUNT(starts); i++) {
        if (search->finding_count == found) {
            fit_from(search, hypothesis, stated, starts[i], is_whole);
        }
    }
}

static lw_status set_field(lw_attempt *attempt) {
    const lw_hypothesis *self = attempt->hypothesis;
    lw_field_set(&attempt->layer->descriptor, self->field,
                 (lw_field_value){.real = self->numbers[0]});
    return LW_OK;
}

static lw_hypothesis about_field(const lw_stage *stage, const lw_field *field) {
    return (lw_hypothesis){{LW_MISTAKE_FIELD, .subject = field->name},
                           stage->stated,
                           .descriptor = &stage->layer.descriptor,
                           .prepare = set_field,
                           .field = field};
}

/* The parameters of an activation that is not there mean nothing. */
static bool is_live_number(const lw_descriptor *descriptor, const lw_field *field) {
    const lw_field *activation = lw_kind_find_field(descriptor->kind, "activation");
    bool is_idle = activation != NULL && field > activation &&
                   lw_field_get(descriptor, activation).integer == LW_ACTIVATION_NONE;
    return field->type == LW_FIELD_FLOAT && !is_idle;
}

/* An infinite filler is one that a max pool or a bound never meets. */
void lw_propose_usual_numbers(lw_search *search, const lw_stage *stage) {
    const lw_descriptor *descriptor = &stage->layer.descriptor;
    const lw_kind_info *kind = lw_kind_describe(descriptor->kind);
    for (const lw_field *field = kind->fields; field < kind->fields + kind->field_count; field++) {
        double usual[] = {field->usual, 1, -INFINITY, INFINITY};
        for (size_t i = 0; is_live_number(descriptor, field) && i < LW_COUNT(usual); i++) {
            try_number(search, about_field(stage, field), lw_field_get(descriptor, field).real,
                       usual[i]);
        }
    }
}

void lw_propose_fitted_fields(lw_search *search, const lw_stage *stage) {
    const lw_descriptor *descriptor = &stage->layer.descriptor;
    const lw_kind_info *kind = lw_kind_describe(descriptor->kind);
    for (const lw_field *field = kind->fields; field < kind->fields + kind->field_count; field++) {
        if (is_live_number(descriptor, field)) {
            try_fitted(search, about_field(stage, field), lw_field_get(descriptor, field).real,
                       false);
        }
    }
}

static lw_status set_operand(lw_attempt *attempt) {
    const lw_hypothesis *self = attempt->hypothesis;
    const lw_array **operand = &attempt->operands[self->operands[0]];
    lw_array *copy = NULL;
    LW_TRY(lw_copy_operand(operand, attempt->scratch, &copy, attempt->error));
    lw_array_set(copy, 0, self->numbers[0]);
    return LW_OK;
}

static lw_hypothesis about_operand(const lw_stage *stage, size_t operand, lw_explanation words) {
    return (lw_hypothesis){words, stage->stated, .prepare = set_operand, .operands = {operand},
                           .dtype = stage->operands[operand]->dtype};
}

static bool is_one_number(const lw_stage *stage, size_t operand) {
    return stage->operands[operand] != NULL && lw_array_count(stage->operands[operand]) == 1;
}

/* A kernel may multiply by a whole number where it should divide by a scale. */
void lw_propose_constants(lw_search *search, const lw_stage *stage) {
    for (size_t i = 0; i < stage->layer.input_count; i++) {
        const lw_tensor *tensor = stage->layer.inputs[i];
        if (!is_one_number(stage, i) || tensor->role != LW_TENSOR_CONSTANT ||
            !lw_is_precision(stage->operands[i]->dtype)) {
            continue;
        }
        lw_hypothesis hypothesis =
            about_operand(stage, i, (lw_explanation){LW_MISTAKE_CONSTANT, .subject = tensor->name});
        double stated = lw_array_get(stage->operands[i], 0);
        try_number(search, hypothesis, stated, 1 / stated);
        if (!lw_is_precision(stage->results[0].dtype)) {
            try_number(search, hypothesis, stated, 1 / floor(1 / stated));
            try_number(search, hypothesis, stated, 1 / floorf(1 / (float)stated));
        }
        try_fitted(search, hypothesis, stated, false);
    }
}

/* `operands[1]` tells whether the tensor is the result. */
static lw_status set_zero_point(lw_attempt *attempt) {
    const lw_hypothesis *self = attempt->hypothesis;
    lw_layer *layer = attempt->layer;
    int64_t *zero =
        lw_arena_copy(attempt->scratch, &(int64_t){(int64_t)self->numbers[0]}, 1, sizeof *zero);
    layer->outputs = lw_arena_copy(attempt->scratch, layer->outputs, layer->output_count,
                                   sizeof *layer->outputs);
    LW_TRY(zero != NULL && layer->outputs != NULL ? LW_OK : LW_NO_MEMORY(attempt->error));
    lw_tensor **tensor = self->operands[1] ? &layer->outputs[0] : &layer->inputs[self->operands[0]];
    LW_TRY(lw_copy_tensor(attempt, tensor));
    (*tensor)->quantisation.zero_points = (lw_ints){zero, 1};
    return LW_OK;
}

/* Codes that are signed on one side and unsigned on the other are 128 apart. */
static void try_zero_points(lw_search *search, lw_hypothesis hypothesis, double stated) {
    const double half = 128;
    double usual[] = {0, -stated, stated + 1, stated - 1,
                      stated < 0 ? stated + half : stated - half};
    size_t found = search->finding_count;
    for (size_t i = 0; i < LW_COUNT(usual); i++) {
        try_number(search, hypothesis, stated, usual[i]);
    }
    if (search->finding_count == found) {
        try_fitted(search, hypothesis, stated, true);
    }
}

static bool has_one_zero_point(const lw_tensor *tensor) {
    return tensor != NULL && tensor->quantisation.scales.count == 1;
}

void lw_propose_zero_points(lw_search *search, const lw_stage *stage) {
    const lw_layer *layer = &stage->layer;
    for (size_t i = 0; i <= layer->input_count; i++) {
        bool is_result = i == layer->input_count;
        const lw_tensor *tensor = is_result ? layer->outputs[0] : layer->inputs[i];
        const char *role = is_result ? "result" : lw_say_role(search, stage, i);
        if (has_one_zero_point(tensor) && lw_layer_takes_reals(layer)) {
            lw_explanation words = {LW_MISTAKE_ZERO_POINT,
                                    .subject = lw_say(search, "the %s's zero point", role)};
            try_zero_points(search,
                            (lw_hypothesis){words, stage->stated, .prepare = set_zero_point,
                                            .operands = {i, is_result}},
                            (double)tensor->quantisation.zero_points.values[0]);
        } else if (strstr(role, "zero_point") != NULL && is_one_number(stage, i)) {
            lw_explanation words = {LW_MISTAKE_ZERO_POINT, .subject = role};
            try_zero_points(search, about_operand(stage, i, words),
                            lw_array_get(stage->operands[i], 0));
        }
    }
}

static void apply_line(const lw_hypothesis *self, const lw_array *right, lw_range part,
                       double *values) {
    bool is_whole = lw_dtype_is_integer(right->dtype);
    lw_array_read(right, part.first, part.end - part.first, values);
    for (size_t i = 0; i < part.end - part.first; i++) {
        values[i] = values[i] * self->numbers[0] + self->numbers[1];
        values[i] = is_whole ? nearbyint(values[i]) : values[i];
    }
}

static void fit_line(lw_search *search, lw_hypothesis *hypothesis, bool has_gain, bool has_offset) {
    lw_scatter points = {0};
    for (size_t i = 0; i < search->excerpt_count; i++) {
        const lw_excerpt *excerpt = &search->excerpts[i];
        for (size_t j = excerpt->part.first; j < excerpt->part.end; j++) {
            lw_scatter_add(&points, lw_array_get(search->expected, j),
                           excerpt->recorded[j - excerpt->part.first]);
        }
    }
    lw_straight_line line = lw_fit_line(&points, has_gain, has_offset);
    hypothesis->numbers[0] = line.gain;
    hypothesis->numbers[1] = line.offset;
    if (has_gain) {
        shorten(search, hypothesis, 0);
    }
    shorten(search, hypothesis, 1);
}

static void try_line(lw_search *search, lw_mistake mistake) {
    bool has_gain = mistake != LW_MISTAKE_OFFSET;
    bool has_offset = mistake != LW_MISTAKE_GAIN;
    lw_hypothesis hypothesis = {{mistake, .subject = "result"}, .edit = apply_line};
    if (search->precedent != NULL) {
        hypothesis.numbers[0] = has_gain ? search->precedent->numbers[0] : 1;
        hypothesis.numbers[1] = has_offset ? search->precedent->numbers[1] : 0;
    } else if (lw_may_fit(search, has_gain + has_offset)) {
        fit_line(search, &hypothesis, has_gain, has_offset);
    }
    hypothesis.words.acts_as =
        has_gain ? lw_say_number(search, (float)hypothesis.numbers[0]) : NULL;
    hypothesis.words.with = has_offset ? lw_say_number(search, (float)hypothesis.numbers[1]) : NULL;
    /* Without a gain, it is a constant that the run gave. */
    if (hypothesis.numbers[0] != 0 && isfinite(hypothesis.numbers[0] + hypothesis.numbers[1])) {
        lw_try(search, &hypothesis);
    }
}

void lw_propose_gain_or_offset(lw_search *search) {
    try_line(search, LW_MISTAKE_GAIN);
    try_line(search, LW_MISTAKE_OFFSET);
}

void lw_propose_gain_and_offset(lw_search *search) {
    try_line(search, LW_MISTAKE_GAIN_AND_OFFSET);
}

/* Trying hypotheses: first on excerpts, which nearly all fail, and then in a replay. */
#include "explain/search.h"

#include "graph/signature.h"
#include "ops/support/view.h"
#include "replay/measure.h"

#include <stdarg.h>
#include <string.h>

static double finite_square(double value) {
    return isfinite(value) ? value * value : 0;
}

/* A right hypothesis leaves the run's rounding, or a small share of the fault. */
static void cut_excerpt(const lw_search *self, size_t centre, lw_excerpt *excerpt) {
    size_t total = lw_array_count(self->recorded);
    size_t count = lw_smaller(total, LW_EXCERPT);
    size_t first = lw_smaller(centre - lw_smaller(centre, count / 2), total - count);
    excerpt->part = (lw_range){first, first + count};
    lw_array_read(self->recorded, first, count, excerpt->recorded);
    double size = 0;
    double fault = 0;
    for (size_t i = 0; i < count; i++) {
        double right = self->fault->measure.shapes_differ ? excerpt->recorded[i]
                                                          : lw_array_get(self->expected, first + i);
        size += fmax(finite_square(excerpt->recorded[i]), finite_square(right));
        fault += finite_square(lw_distance(excerpt->recorded[i], right));
    }
    const lw_replayer *replayer = self->rig.replayer;
    lw_dtype precision =
        lw_coarser(self->fault->precision, lw_coarsest_of(replayer->noise.trial.numerics));
    double rounding = size * finite_square(lw_excerpt_margin * lw_limits_of(precision)->close) +
                      (double)count * finite_square(lw_negligible_error);
    if (!lw_is_precision(self->expected->dtype)) {
        bool has_ties = replayer->region.behaviour.steps;
        rounding = has_ties ? 1 + fmin(fault, (double)count) * lw_tied_share : 0;
    }
    excerpt->allowed = fmax(rounding, fault * finite_square(lw_unexplained_share));
}

lw_status lw_search_open(lw_search *self, lw_replayer *replayer, const lw_recorded_value *value,
                         const lw_replay *fault, lw_error *error) {
    *self = (lw_search){
        .value = value,
        .fault = fault,
        .expected = &replayer->expected,
        .recorded = &replayer->kept,
        .most_findings = LW_MOST_EXPLANATIONS,
        .error = error,
    };
    LW_TRY(lw_rig_open(&self->rig, replayer, error));
    size_t count = lw_array_count(self->recorded);
    size_t worst = fault->measure.index;
    self->excerpt_count = count > LW_EXCERPT ? LW_EXCERPT_COUNT : 1;
    for (size_t i = 0; i < self->excerpt_count; i++) {
        /* An uneven share of the tensor does not keep landing on one cell of each channel. */
        size_t centre = count > 0 ? (worst + i * (count * 37 / 101)) % count : 0;
        cut_excerpt(self, centre, &self->excerpts[i]);
    }
    return LW_OK;
}

void lw_search_close(lw_search *self) {
    lw_rig_close(&self->rig);
    lw_arena_free(&self->arena);
}

static bool goes_on(const lw_search *self) {
    return self->status == LW_OK && self->finding_count < self->most_findings;
}

/* The row that has explained the culprit is the likeliest to have a second explanation. */
static bool has_work_left(const lw_search *self, double needed) {
    bool is_fruitful = self->finding_count == 1 && self->findings[0].row == self->row;
    return self->rig.work + needed < self->budget * (is_fruitful ? 2 : 1);
}

/* Those of the result need no kernel, and so cost next to nothing. */
static bool can_afford(const lw_search *self, const lw_hypothesis *hypothesis) {
    return goes_on(self) && (lw_is_of_result(hypothesis) || has_work_left(self, 0));
}

/* Among so many hypotheses, some would give a few truths or small codes by chance. */
static bool is_telling(const lw_search *self) {
    const lw_measure *measure = &self->fault->measure;
    int bits = lw_dtype_describe(self->recorded->dtype)->bits;
    bool is_large = self->recorded->dtype != LW_BOOL && measure->count >= LW_MANY_ELEMENTS;
    return bits > 8 || is_large || measure->shapes_differ || lw_may_fit(self, 1) ||
           measure->max_error > 1;
}

void lw_search_row(lw_search *self, const lw_row *row) {
    if (!goes_on(self) || !is_telling(self) ||
        ((row->traits & LW_ROW_LAST_RESORT) && self->finding_count > 0)) {
        return;
    }
    self->row = row;
    if (row->for_region != NULL) {
        row->for_region(self);
    }
    for (size_t i = self->rig.stage_count; row->for_stage != NULL && i-- > 0;) {
        row->for_stage(self, &self->rig.stages[i]);
    }
}

double lw_miss(lw_search *self, const lw_hypothesis *hypothesis, const lw_excerpt *excerpt,
               double *values) {
    if (!can_afford(self, hypothesis) ||
        !lw_rig_preview(&self->rig, hypothesis, excerpt->part, values)) {
        return INFINITY;
    }
    double squares = 0;
    for (size_t i = 0; i < excerpt->part.end - excerpt->part.first; i++) {
        double apart = lw_distance(values[i], excerpt->recorded[i]);
        squares += apart * apart;
    }
    return squares;
}

bool lw_may_fit(const lw_search *self, size_t numbers) {
    return self->fault->measure.outside >= numbers + LW_PROOF_OF_FIT;
}

/* Where a run rounds coarsely, a hypothesis that does nothing for the fault can pass for right. */
static bool mends_worst(const lw_search *self, const double *values) {
    const lw_measure *measure = &self->fault->measure;
    if (measure->shapes_differ) {
        return true;
    }
    double left =
        lw_distance(values[measure->index - self->excerpts[0].part.first], measure->actual);
    return isfinite(left) &&
           left <= lw_distance(measure->expected, measure->actual) / lw_much_nearer;
}

/* A softmax with a peak has two large elements, which add up to one. Some hypothesis gives those by
 * chance, so where few are wrong, it must be right about the small ones that it changes as well. */
static bool has_true_details(const lw_search *self, const double *values) {
    const lw_measure *measure = &self->fault->measure;
    if (measure->outside >= LW_MANY_ELEMENTS || measure->shapes_differ ||
        !lw_is_precision(self->expected->dtype)) {
        return true;
    }
    const lw_excerpt *excerpt = &self->excerpts[0];
    const lw_precision_limits *limits = lw_limits_of(self->fault->precision);
    size_t mended = 0;
    size_t missed = 0;
    for (size_t i = 0; i < excerpt->part.end - excerpt->part.first; i++) {
        double right = lw_array_get(self->expected, excerpt->part.first + i);
        double fault = lw_distance(right, excerpt->recorded[i]);
        double rounding = lw_excerpt_margin * (limits->close * fabs(values[i]) + limits->absolute);
        if (lw_distance(right, values[i]) > rounding) {
            bool is_mended = lw_distance(values[i], excerpt->recorded[i]) <=
                             fmax(rounding, fault * lw_unexplained_share);
            mended += is_mended;
            missed += !is_mended;
        }
    }
    return missed == 0 || mended > 2 * missed;
}

static bool is_same_text(const char *a, const char *b) {
    return a == b || (a != NULL && b != NULL && strcmp(a, b) == 0);
}

/* Two values of one field, narrow types or rounding modes are two explanations. Other variants are
 * one. */
static bool is_repeat(const lw_search *self, const lw_hypothesis *hypothesis) {
    const lw_explanation *words = &hypothesis->words;
    bool has_variants =
        words->mistake == LW_MISTAKE_FIELD || words->mistake == LW_MISTAKE_NARROW_PRODUCTS ||
        words->mistake == LW_MISTAKE_ROUNDING || words->mistake == LW_MISTAKE_FIXED_POINT;
    for (size_t i = 0; i < self->finding_count; i++) {
        const lw_finding *known = &self->findings[i];
        if (known->words.mistake == words->mistake &&
            is_same_text(known->words.subject, words->subject) &&
            (!has_variants || known->row != self->row ||
             is_same_text(known->words.acts_as, words->acts_as))) {
            return true;
        }
    }
    return false;
}

void lw_try(lw_search *self, const lw_hypothesis *hypothesis) {
    bool fits = !is_repeat(self, hypothesis);
    for (size_t i = 0; fits && i < self->excerpt_count; i++) {
        double values[LW_EXCERPT] = {0};
        double miss = lw_miss(self, hypothesis, &self->excerpts[i], values);
        fits = isfinite(miss) && miss <= self->excerpts[i].allowed &&
               (i > 0 || (mends_worst(self, values) && has_true_details(self, values)));
    }
    if (fits) {
        lw_confirm(self, hypothesis);
    }
}

void lw_confirm(lw_search *self, const lw_hypothesis *hypothesis) {
    double work = lw_work_of_a_replay * (double)lw_array_count(self->recorded);
    /* A second explanation is worth less than the first. */
    bool is_spent = !has_work_left(self, self->finding_count > 0 ? work : 0);
    if (!goes_on(self) ||
        (is_spent && (self->finding_count > 0 || self->replay_count >= LW_LEAST_REPLAYS))) {
        return;
    }
    self->replay_count++;
    self->rig.work += work;
    lw_replay replay;
    self->status = lw_replay_hypothesis(self->rig.replayer, self->value,
                                        lw_rig_substitute(&self->rig, hypothesis),
                                        hypothesis->numerics.storage, &replay, self->error);
    /* What was within its limits before passes anyway, so it must get much nearer. */
    bool gains = self->fault->judgement == LW_REPLAY_FAULT ||
                 replay.measure.relative_l2 * lw_much_nearer < self->fault->measure.relative_l2;
    if (self->status == LW_OK && replay.judgement <= LW_REPLAY_TIE && gains) {
        lw_accept(self, hypothesis, replay.measure.relative_l2);
    } else if (replay.judgement == LW_REPLAY_FAULT && self->excerpt_count > 1) {
        /* Hypotheses that are like it may fail at the same place. */
        cut_excerpt(self, replay.measure.index, &self->excerpts[self->excerpt_count - 1]);
    }
}

/* One that fits far better than the first, which needed the run's rounding, takes its place. */
void lw_accept(lw_search *self, const lw_hypothesis *hypothesis, double residual) {
    const lw_layer *layer = hypothesis->layer;
    lw_finding found = {hypothesis->words,
                        self->row,
                        layer != NULL ? layer->descriptor.kind : LW_KIND_OPAQUE,
                        residual,
                        {hypothesis->numbers[0], hypothesis->numbers[1]}};
    bool names_layer = self->rig.stage_count > 1 || found.words.mistake == LW_MISTAKE_SKIPPED;
    found.words.layer = layer != NULL && names_layer ? layer->name : NULL;
    lw_finding *first = &self->findings[0];
    self->findings[self->finding_count++] = found;
    if (residual * lw_much_nearer < first->residual &&
        first->residual > lw_limits_of(self->fault->precision)->noise / lw_much_nearer) {
        self->findings[self->finding_count - 1] = *first;
        *first = found;
    }
}

const char *lw_say(lw_search *self, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *said = lw_arena_format_list(&self->arena, format, arguments);
    va_end(arguments);
    if (said == NULL) {
        self->status = LW_NO_MEMORY(self->error);
    }
    return said != NULL ? said : "";
}

const char *lw_say_text(lw_search *self, lw_text *text) {
    const char *said = lw_say(self, "%s", lw_text_string(text));
    self->status = self->status == LW_OK ? lw_text_status(text, self->error) : self->status;
    lw_text_free(text);
    return said;
}

const char *lw_say_number(lw_search *self, double number) {
    lw_text text = {0};
    lw_text_number(&text, number);
    return lw_say_text(self, &text);
}

const char *lw_say_field(lw_search *self, const lw_descriptor *descriptor, const lw_field *field) {
    lw_text text = {0};
    lw_text_field(&text, descriptor, field);
    return lw_say_text(self, &text);
}

/* Those that are called "a" and "b", or all the same, are counted. */
const char *lw_say_role(lw_search *self, const lw_stage *stage, size_t operand) {
    static const char *const places[] = {"first", "second", "third",   "fourth",
                                         "fifth", "sixth",  "seventh", "eighth"};
    const char *signature = lw_kind_describe(stage->layer.descriptor.kind)->inputs;
    lw_slot slot = lw_signature_slot(signature, operand);
    bool is_counted = (slot.name_length == 1 || slot.repeats) && operand < LW_COUNT(places);
    return is_counted ? lw_say(self, "%s operand", places[operand])
                      : lw_say(self, "%.*s", (int)slot.name_length, slot.name);
}

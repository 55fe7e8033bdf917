/* Finding the guest tensor that has a host tensor's values. A few hundred elements decide. */
#include "diff/twins/twins.h"

#include <math.h>
#include <string.h>

enum {
    STRIPES = 128,
    SKETCHED = 2 * STRIPES,
    MOST_CANDIDATES = 256, /* Of the right size, after the pairs that the host is computed from. */
    LOOKAHEAD = 4,
    DEEPEST_PREDICTION = 4, /* In anchors. */
};

/* Only a clearly better match beats an earlier one. */
static const double clearly = 0.7;

/* Recorded values that inherit more error than this may not tell a result from the same with a
 * small bias. Predicted ones inherit none. */
static const double blurred = 1e-5;

/* Attention masks add at least as much as this, to hide a score. */
static const double faintest_mask = -9e3;

/* From each stripe of a tensor, its largest element and one other. */
typedef struct lw_sketch {
    size_t places[SKETCHED];
    double values[SKETCHED];
    size_t count;
    double spread;
    double masked; /* Values up to this are those of an additive mask. */
} lw_sketch;

static void take_elements(lw_sketch *sketch, const lw_array *array) {
    size_t count = lw_array_count(array);
    for (size_t i = 0; count <= SKETCHED && i < count; i++) {
        sketch->places[sketch->count++] = i;
    }
    for (size_t stripe = 0; count > SKETCHED && stripe < STRIPES; stripe++) {
        size_t first = count * stripe / STRIPES;
        size_t end = count * (stripe + 1) / STRIPES;
        size_t peak = first;
        double largest = 0;
        for (size_t i = first; i < end; i++) {
            double size = fabs(lw_array_get(array, i));
            peak = size > largest ? i : peak;
            largest = size > largest ? size : largest;
        }
        sketch->places[sketch->count++] = peak;
        sketch->places[sketch->count++] =
            first + (end > first ? stripe * 2654435761U % (end - first) : 0);
    }
    double lowest = 0;
    for (size_t i = 0; i < sketch->count; i++) {
        sketch->values[i] = lw_array_get(array, sketch->places[i]);
        lowest = isfinite(sketch->values[i]) ? fmin(lowest, sketch->values[i]) : lowest;
    }
    /* Beside a mask, all scores would look alike. */
    sketch->masked = lowest < faintest_mask ? 0.99 * lowest : -INFINITY;
    double sum = 0;
    double squares = 0;
    for (size_t i = 0; i < sketch->count; i++) {
        double value = sketch->values[i];
        bool counts = isfinite(value) && value > sketch->masked;
        sum += counts ? value / (double)sketch->count : 0;
        squares += counts ? value * value / (double)sketch->count : 0;
    }
    /* A mean that two tensors share says little, but their rounding grows with it. */
    sketch->spread = sqrt(fmax(squares - sum * sum, squares / 100));
}

static lw_status make_sketch(lw_twins *self, lw_spot *guest) {
    if (guest->sketch != NULL) {
        return LW_OK;
    }
    lw_array array = {0};
    guest->sketch = lw_arena_alloc(&self->arena, 1, sizeof *guest->sketch);
    lw_status status = guest->sketch != NULL ? lw_read_real(self, &self->guest, guest, &array)
                                             : LW_NO_MEMORY(self->error);
    if (status == LW_OK) {
        take_elements(guest->sketch, &array);
    }
    lw_array_free(&array);
    return status;
}

static double relative(double squares, const lw_sketch *sketch) {
    return squares > 0 ? sqrt(squares / (double)sketch->count) / sketch->spread : 0;
}

static lw_match measure_order(const lw_spot *host, const lw_array *values, lw_spot *guest,
                              const lw_order *order) {
    const lw_sketch *sketch = guest->sketch;
    double excess = 0;
    double whole = 0;
    double of_mask = 0;
    for (size_t i = 0; i < sketch->count; i++) {
        double own =
            lw_array_get(values, lw_order_locate(order, &guest->value->shape, sketch->places[i]));
        double other = sketch->values[i];
        double beyond = fmin(lw_steps_excess(&guest->steps, own, other),
                             lw_steps_excess(&host->steps, other, own));
        double plain = lw_steps_excess(&(lw_steps){0}, own, other);
        if (isfinite(other) && other <= sketch->masked) {
            of_mask += pow(beyond / other, 2) / (double)sketch->count;
            continue;
        }
        excess += beyond * beyond;
        whole += plain * plain;
    }
    lw_match match = {guest, *order, relative(excess, sketch) + sqrt(of_mask), 0};
    /* Saturation can stand in for an activation, but the activation's own result is nearer. */
    match.score = match.distance + fmin(relative(whole, sketch), 1) / 10 + 1e-7;
    match.score *= order->keeps_sizes ? 1 : 4;
    /* Only their shapes tell the copies of a mask apart. */
    bool is_copy = !host->is_deep && match.distance == 0;
    match.score *= is_copy && !lw_shape_equal(&values->shape, &guest->value->shape) ? 4 : 1;
    match.score *= host->tensor->is_output == guest->tensor->is_output ? 1 : 2;
    match.score *= strcmp(host->tensor->name, guest->tensor->name) == 0 ? 0.5 : 1;
    return match;
}

lw_status lw_measure_match(lw_twins *self, const lw_spot *host, const lw_array *values,
                           lw_spot *guest, lw_match *match) {
    *match = (lw_match){.distance = INFINITY, .score = INFINITY};
    lw_orders orders = lw_find_orders(&guest->value->shape, &values->shape);
    LW_TRY(orders.count > 0 ? make_sketch(self, guest) : LW_OK);
    for (size_t i = 0; i < orders.count; i++) {
        lw_match next = measure_order(host, values, guest, &orders.items[i]);
        /* Symmetric values fit several layouts, and their rounding must not choose. */
        double margin = match->order.keeps_sizes ? blurred : 0;
        *match = match->guest == NULL || next.score + margin < match->score ? next : *match;
    }
    return LW_OK;
}

static double tolerance(const lw_twins *self) {
    return self->is_quantised ? 0.2 : 2 * lw_limits_of(self->precision)->drift / 5;
}

/* Values that could be alike by chance need the graphs to agree. */
static lw_status is_convincing(lw_twins *self, const lw_match *match, const lw_sources *own,
                               bool *convincing) {
    const lw_recorded_value *value = match->guest->value;
    bool is_plain =
        value->statistics.min == value->statistics.max || lw_shape_count(&value->shape) < 4;
    *convincing = match->distance <= tolerance(self);
    if (*convincing && (is_plain || match->distance > 0.02)) {
        lw_sources other;
        LW_TRY(lw_find_sources(self, &self->guest, match->guest, &other, NULL));
        *convincing = other.signature == own->signature && other.anchors == own->anchors;
        *convincing |=
            match->distance < 1e-4 && value->statistics.max != 0 && match->guest->tensor->is_output;
    }
    return LW_OK;
}

lw_status lw_find_match(lw_twins *self, lw_spot *host, const lw_array *values, lw_match *match) {
    *match = (lw_match){.distance = INFINITY, .score = INFINITY};
    lw_sources sources;
    LW_TRY(lw_find_sources(self, &self->host, host, &sources, NULL));
    int64_t count = lw_shape_count(&values->shape);
    size_t candidates = 0;
    for (size_t place = sources.first_candidate;
         place < self->guest.count && candidates < MOST_CANDIDATES; place++) {
        lw_spot *guest = self->guest.order[place];
        if (guest->value == NULL || guest->partner != NULL || guest->tensor->producer == NULL ||
            lw_shape_count(&guest->value->shape) != count) {
            continue;
        }
        candidates++;
        lw_match next;
        bool convincing = false;
        LW_TRY(lw_measure_match(self, host, values, guest, &next));
        if (next.guest != NULL && next.score < clearly * match->score) {
            LW_TRY(is_convincing(self, &next, &sources, &convincing));
        }
        *match = convincing ? next : *match;
    }
    return LW_OK;
}

static lw_status fetch(lw_twins *self, const lw_spot *host, bool predicts, lw_array *values) {
    return predicts ? lw_predict(self, host, values)
                    : lw_read_real(self, &self->host, host, values);
}

static bool activates(const lw_spot *spot) {
    return lw_recorded_kind(spot->tensor->producer) == LW_KIND_ACTIVATION;
}

static lw_status count_misses(lw_twins *self, const lw_array *values, const lw_match *match,
                              size_t *misses) {
    lw_array actual = {0};
    lw_status status = lw_read_real(self, &self->guest, match->guest, &actual);
    status =
        status == LW_OK ? lw_reorder(&actual, &match->order, &values->shape, self->error) : status;
    if (status == LW_OK) {
        lw_limit limit = {.relative = tolerance(self), .spread = tolerance(self)};
        *misses = lw_measure_arrays(values, &actual, limit).outside;
    }
    lw_array_free(&actual);
    return status;
}

/* A sketch can miss the few elements that an activation changes, so then all of them decide. */
static lw_status is_better(lw_twins *self, const lw_array *values, const lw_match *match,
                           const lw_spot *later, const lw_array *later_values, bool *better) {
    lw_match rival;
    LW_TRY(lw_measure_match(self, later, later_values, match->guest, &rival));
    *better = rival.score < clearly * match->score;
    if (*better || self->is_quantised || rival.guest == NULL || !activates(later) ||
        clearly * rival.distance > match->distance + 1e-7) {
        return LW_OK;
    }
    size_t misses[2] = {0};
    LW_TRY(count_misses(self, values, match, &misses[0]));
    LW_TRY(count_misses(self, later_values, &rival, &misses[1]));
    *better = 2 * misses[1] < misses[0];
    return LW_OK;
}

/* A small bias after a convolution leaves both results near the guest's folded one. */
static lw_status is_outdone(lw_twins *self, const lw_spot *host, bool predicts,
                            const lw_array *values, const lw_match *match, bool *outdone) {
    *outdone = false;
    const lw_spot *later = host->next;
    for (int step = 0; step < LOOKAHEAD && later != NULL && !*outdone;
         step++, later = later->next) {
        if (later->value == NULL || later->partner != NULL ||
            (match->score <= 2e-7 && !activates(later)) ||
            lw_shape_count(&later->value->shape) != lw_shape_count(&host->value->shape)) {
            continue;
        }
        lw_array later_values = {0};
        lw_status status = fetch(self, later, predicts, &later_values);
        if (status == LW_OK && later_values.data != NULL) {
            status = is_better(self, values, match, later, &later_values, outdone);
        }
        lw_array_free(&later_values);
        LW_TRY(status);
    }
    return LW_OK;
}

void lw_link_match(lw_twins *self, lw_spot *host, const lw_match *match, lw_pairing pairing) {
    bool is_namesake = strcmp(host->tensor->name, match->guest->tensor->name) == 0;
    lw_link(self, host, match->guest, &match->order, is_namesake ? LW_PAIRED_BY_NAME : pairing);
}

static lw_status settle(lw_twins *self, lw_spot *host, const lw_match *match) {
    lw_sources own;
    lw_sources other;
    LW_TRY(lw_find_sources(self, &self->host, host, &own, NULL));
    LW_TRY(lw_find_sources(self, &self->guest, match->guest, &other, NULL));
    lw_pairing pairing =
        own.signature == other.signature ? LW_PAIRED_BY_STRUCTURE : LW_PAIRED_BY_VALUES;
    lw_link_match(self, host, match, pairing);
    return LW_OK;
}

/* `match` has no guest if there is none, and `outdone` says that a later tensor suits it better. */
static lw_status find_equal(lw_twins *self, lw_spot *host, bool predicts, lw_match *match,
                            bool *outdone) {
    lw_array values = {0};
    *match = (lw_match){0};
    *outdone = false;
    lw_status status = fetch(self, host, predicts, &values);
    if (status == LW_OK && values.data != NULL) {
        status = lw_find_match(self, host, &values, match);
    }
    if (status == LW_OK && match->guest != NULL) {
        status = is_outdone(self, host, predicts, &values, match, outdone);
    }
    lw_array_free(&values);
    return status;
}

static lw_status pair_equal(lw_twins *self, lw_spot *host, bool predicts) {
    lw_match match;
    bool outdone = false;
    LW_TRY(find_equal(self, host, predicts, &match, &outdone));
    if (!predicts && match.guest != NULL && match.distance > blurred &&
        host->depth <= DEEPEST_PREDICTION) {
        lw_match sharper;
        bool is_sharper_outdone = false;
        LW_TRY(find_equal(self, host, true, &sharper, &is_sharper_outdone));
        outdone = sharper.guest != NULL ? is_sharper_outdone : outdone;
        match = sharper.guest != NULL ? sharper : match;
    }
    return match.guest == NULL || outdone ? LW_OK : settle(self, host, &match);
}

bool lw_spot_is_open(const lw_spot *spot) {
    return spot->value != NULL && spot->partner == NULL && spot->tensor->producer != NULL &&
           spot->depth + spot->ahead >= 2;
}

lw_status lw_pair_equals(lw_twins *self, bool predicts) {
    lw_twin_measure(&self->host);
    for (size_t place = 0; place < self->host.count; place++) {
        self->host.order[place]->was_open |= predicts && lw_spot_is_open(self->host.order[place]);
    }
    for (size_t place = 0; place < self->host.count; place++) {
        lw_spot *host = self->host.order[place];
        lw_spot_deepen(&self->host, host);
        if (host->value == NULL || host->partner != NULL || host->tensor->producer == NULL ||
            (predicts && host->depth > DEEPEST_PREDICTION)) {
            continue;
        }
        lw_sources sources = {.signature = 1};
        LW_TRY(predicts ? lw_find_sources(self, &self->host, host, &sources, NULL) : LW_OK);
        /* The same pairs would give the same prediction again. */
        if (!predicts || (sources.signature != host->sources_tried && host->was_open)) {
            host->sources_tried = predicts ? sources.signature : 0;
            LW_TRY(pair_equal(self, host, predicts));
            lw_spot_deepen(&self->host, host);
        }
    }
    return LW_OK;
}

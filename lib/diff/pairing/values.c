/* Links that the values show, where the graphs do not line up. */
#include "base/arrays.h"
#include "diff/pairing/twins.h"

#include <math.h>
#include <string.h>

/* A tensor of the host with its values, as recorded or as predicted from the guest's. */
typedef struct query {
    const lw_spot *host;
    lw_array values;
    lw_statistics statistics;
} query;

lw_dtype lw_precision_of_runs(const lw_twins *self) {
    lw_dtype precision = self->precision;
    for (size_t side = 0; side < 2; side++) {
        precision = lw_coarser(
            precision, lw_coarsest_of(self->sides[side].party->recording->summary.numerics));
    }
    return precision;
}

bool lw_is_match(const lw_twins *self, double distance) {
    return distance <= (self->is_quantised ? lw_beyond_quantisation
                                           : lw_limits_of(lw_precision_of_runs(self))->drift);
}

/* Each element counts by its own size, or else scores beside a mask would all look alike. */
static double distance_in_order(const query *own, const lw_spot *guest, const lw_array *other,
                                lw_axis_order order) {
    size_t count = lw_array_count(other);
    size_t stride = count / LW_SAMPLED_ELEMENTS + 1;
    double sum = 0;
    size_t counted = 0;
    for (size_t start = 0; start < count; start += stride) {
        /* A fixed stride would meet only some channels. */
        size_t index = (start + start / stride % stride) % count;
        double a = lw_array_get(&own->values, lw_order_locate(order, &other->shape, index));
        double b = lw_array_get(other, index);
        double error =
            fmin(lw_steps_excess(&guest->steps, a, b), lw_steps_excess(&own->host->steps, b, a));
        sum += error > 0 ? fmin(error / fmax(fabs(a), fabs(b)), 1) : 0;
        counted += a != 0 || b != 0;
    }
    return counted > 0 ? sum / (double)counted : 0;
}

static lw_status measure(lw_twins *self, const query *own, lw_spot *guest, const lw_orders *orders,
                         lw_match *match) {
    lw_orders fitting =
        orders != NULL ? *orders : lw_find_orders(&guest->value->shape, &own->values.shape);
    bool is_numeric = own->values.dtype != LW_STRING && guest->value->dtype != LW_STRING;
    lw_array other = {0};
    lw_status status =
        fitting.count > 0 ? lw_read_real(self, self->guest, guest->value, &other) : LW_OK;
    *match = (lw_match){.distance = INFINITY};
    for (size_t i = 0; status == LW_OK && i < fitting.count; i++) {
        double distance = is_numeric ? distance_in_order(own, guest, &other, fitting.items[i]) : 0;
        /* Symmetric values fit several orders, and their rounding must not choose. */
        if (i == 0 || (!lw_is_match(self, match->distance) && distance < match->distance) ||
            (distance < match->distance / 2 &&
             match->distance > lw_limits_of(self->precision)->close)) {
            *match = (lw_match){guest, fitting.items[i], distance};
        }
    }
    lw_array_free(&other);
    return status;
}

lw_status lw_measure_match(lw_twins *self, const lw_spot *host, lw_spot *guest,
                           const lw_orders *orders, lw_match *match) {
    query own = {.host = host};
    lw_status status = lw_read_real(self, self->host, host->value, &own.values);
    status = status == LW_OK ? measure(self, &own, guest, orders, match) : status;
    lw_array_free(&own.values);
    return status;
}

static lw_status predict(lw_twins *self, lw_spot *host, lw_array *values) {
    lw_link draft = {0};
    draft.spots[self->host->side] = host;
    lw_stretch stretch;
    bool is_lent = false;
    lw_status status = lw_find_stretch(self, &draft, &stretch);
    status = status == LW_OK ? lw_lend_sources(self, &stretch, &is_lent) : status;
    status = status == LW_OK && is_lent ? lw_compute(self, self->host, host, values) : status;
    lw_take_back_sources(&stretch);
    lw_stretch_free(&stretch);
    return status;
}

/* Past a difference, the guest's values are what the host's layers make of the guest's. */
static lw_status ask(lw_twins *self, lw_spot *host, query *own) {
    if ((self->has_parted || self->is_quantised) && host->products <= LW_DEEPEST_FUSION) {
        LW_TRY(predict(self, host, &own->values));
    }
    if (own->values.data == NULL && host->value != NULL) {
        LW_TRY(lw_read_real(self, self->host, host->value, &own->values));
    }
    own->statistics =
        own->values.data != NULL ? lw_array_statistics(&own->values) : own->statistics;
    return LW_OK;
}

static bool is_candidate(const lw_spot *guest, const lw_shape *shape) {
    return guest->link == NULL && !guest->is_barred && guest->value != NULL && guest->is_data &&
           guest->recorded->producer != NULL && lw_is_outermost(guest) &&
           lw_shape_count(&guest->value->shape) == lw_shape_count(shape);
}

bool lw_are_alike(const lw_twins *self, const lw_statistics *a, const lw_statistics *b) {
    double gap = lw_statistics_gap(*a, *b);
    return !(gap > 0) || lw_is_match(self, gap / lw_peak_of(*a));
}

static size_t end_of_window(const lw_twins *self, size_t first) {
    return first + LW_SEARCH_WINDOW < self->guest->count ? first + LW_SEARCH_WINDOW
                                                         : self->guest->count;
}

static size_t first_candidate(const lw_twins *self, const lw_spot *host) {
    return host->latest != NULL ? lw_guest_of(self, host->latest)->place + 1 : 0;
}

static bool has_rank_of(const lw_spot *host, const lw_match *match) {
    return match->guest != NULL && match->guest->value->shape.rank == host->value->shape.rank;
}

/* The earliest wins, unless a later one is clearly nearer, or as near and alone of the same rank.
 */
static bool is_better(const lw_spot *host, const lw_match *next, const lw_match *best) {
    return next->distance < best->distance / 2 ||
           (next->distance <= best->distance && has_rank_of(host, next) &&
            !has_rank_of(host, best));
}

/* Statistics sort the candidates out without reading them. Values that are all one number could be
 * alike by chance. */
static lw_status find_match(lw_twins *self, lw_spot *host, size_t first, lw_match *best) {
    query own = {.host = host};
    bool has_asked = false;
    lw_status status = LW_OK;
    size_t end = host->value != NULL ? end_of_window(self, first) : first;
    *best = (lw_match){.distance = INFINITY};
    for (size_t place = first; status == LW_OK && place < end; place++) {
        lw_spot *guest = self->guest->order[place];
        lw_match next = {.distance = INFINITY};
        if (!is_candidate(guest, &host->value->shape) ||
            (best->distance == 0 && has_rank_of(host, best))) {
            continue;
        }
        status = has_asked ? LW_OK : ask(self, host, &own);
        has_asked = true;
        if (status == LW_OK && own.statistics.min < own.statistics.max &&
            (guest->steps.scale > 0 ||
             lw_are_alike(self, &own.statistics, &guest->value->statistics))) {
            status = measure(self, &own, guest, NULL, &next);
        }
        *best = lw_is_match(self, next.distance) && is_better(host, &next, best) ? next : *best;
    }
    lw_array_free(&own.values);
    return status;
}

/* Whether the layer joins a tensor with weights or with other data. Any tensor would bear out a
 * layer that does not, such as a ReLU. */
static bool is_telling(const lw_spot *spot) {
    const lw_layer *layer = spot->declared != NULL ? spot->declared->producer : NULL;
    size_t arrays = 0;
    for (size_t i = 0; layer != NULL && i < lw_layer_data_input_count(layer); i++) {
        arrays += layer->inputs[i] != NULL && lw_shape_count(&layer->inputs[i]->array.shape) != 1;
    }
    return arrays > 1;
}

/* The first match among the tensors that follow from one alone: before any product, or else, as a
 * witness, past a telling layer. */
static lw_status find_later_match(lw_twins *self, const lw_spot *host, size_t first,
                                  bool as_witness, lw_match *match) {
    *match = (lw_match){.distance = INFINITY};
    lw_spot *later = host->next;
    bool counts = !as_witness;
    for (int step = 0; step < LW_MOST_FOLDED && later != NULL && match->guest == NULL; step++) {
        counts = as_witness ? counts || is_telling(later)
                            : counts && !lw_is_product(later->recorded->producer);
        later->products = as_witness ? 0 : host->products;
        LW_TRY(counts ? find_match(self, later, first, match) : LW_OK);
        later = later->next;
    }
    return LW_OK;
}

/* The list of weights that the only user of a product adds to its last axis, or NULL. */
static const lw_array *find_bias(const lw_spot *host) {
    const lw_tensor *sum = host->next != NULL ? host->next->declared : NULL;
    const lw_arithmetic_descriptor *fields =
        sum != NULL && sum->producer != NULL ? lw_as_arithmetic(&sum->producer->descriptor) : NULL;
    if (fields == NULL || fields->operation != LW_ARITHMETIC_ADD ||
        sum->producer->input_count != 2 || !lw_is_product(host->recorded->producer)) {
        return NULL;
    }
    const lw_array *bias =
        lw_tensor_constant(sum->producer->inputs[sum->producer->inputs[0] == host->declared]);
    const lw_shape *shape = &host->value->shape;
    bool fits = bias != NULL && bias->shape.rank == 1 && shape->rank > 0 &&
                bias->shape.dims[0] == shape->dims[shape->rank - 1];
    return fits ? bias : NULL;
}

/* A framework's linear layer has its bias in it. In a narrow type a small bias leaves that near the
 * bare product too, and a runtime that fused the sum away has not recorded the better match. */
static lw_status holds_bias(lw_twins *self, const lw_spot *host, const lw_match *match,
                            bool *holds) {
    const lw_array *bias = self->has_models ? NULL : find_bias(host);
    if (bias == NULL) {
        return LW_OK;
    }
    query biased = {.host = host};
    lw_match other = {.distance = INFINITY};
    lw_status status = lw_read_real(self, self->host, host->value, &biased.values);
    for (size_t i = 0; status == LW_OK && i < lw_array_count(&biased.values); i++) {
        double term = lw_array_get(bias, i % lw_array_count(bias));
        lw_array_set(&biased.values, i, lw_array_get(&biased.values, i) + term);
    }
    status = status == LW_OK ? measure(self, &biased, match->guest, NULL, &other) : status;
    lw_array_free(&biased.values);
    *holds = other.distance < match->distance;
    return status;
}

lw_status lw_link_by_values(lw_twins *self, lw_spot *host, lw_link **link) {
    lw_match match;
    lw_match later = {0};
    size_t first = first_candidate(self, host);
    LW_TRY(find_match(self, host, first, &match));
    /* A small bias after a convolution leaves both results near the guest's folded one. */
    bool is_biased = false;
    if (match.guest != NULL && match.distance > 0) {
        LW_TRY(holds_bias(self, host, &match, &is_biased));
        LW_TRY(find_later_match(self, host, first, false, &later));
    }
    if (match.guest == NULL || is_biased ||
        (later.guest == match.guest && later.distance < match.distance / 2)) {
        return LW_OK;
    }
    LW_TRY(lw_add_link(self, host, match.guest, match.order, LW_PAIRED_BY_VALUES, link));
    return lw_align(self, *link);
}

/* Whether the next layers of the host, given the guest's tensor, give another of the guest's. */
static lw_status is_borne_out(lw_twins *self, lw_spot *host, const lw_match *guess, bool *is) {
    lw_link trial = {.order = guess->order};
    trial.spots[self->host->side] = host;
    trial.spots[self->guest->side] = guess->guest;
    bool had_parted = self->has_parted;
    host->link = guess->guest->link = &trial;
    self->has_parted = true;
    lw_match witness;
    lw_status status = find_later_match(self, host, guess->guest->place + 1, true, &witness);
    *is = witness.guest != NULL;
    host->link = guess->guest->link = NULL;
    self->has_parted = had_parted || *is;
    return status;
}

lw_status lw_link_namesake(lw_twins *self, lw_spot *host, lw_link **link) {
    lw_spot *guest = lw_find_spot(self->guest, host->recorded->name);
    bool is_free = guest != NULL && guest->link == NULL && !guest->is_barred &&
                   guest->recorded->producer != NULL;
    return is_free && strcmp(host->recorded->producer->source_op,
                             guest->recorded->producer->source_op) == 0
               ? lw_add_link(self, host, guest, (lw_axis_order){0}, LW_PAIRED_BY_NAME, link)
               : LW_OK;
}

static lw_status guess_for(lw_twins *self, lw_spot *host, lw_link **link) {
    size_t first = first_candidate(self, host);
    size_t guesses = LW_MOST_GUESSES;
    for (size_t place = first; guesses > 0 && place < end_of_window(self, first); place++) {
        lw_match guess;
        bool is_right = false;
        if (is_candidate(self->guest->order[place], &host->value->shape)) {
            guesses--;
            LW_TRY(lw_measure_match(self, host, self->guest->order[place], NULL, &guess));
            LW_TRY(guess.guest != NULL ? is_borne_out(self, host, &guess, &is_right) : LW_OK);
        }
        if (is_right) {
            LW_TRY(lw_add_link(self, host, guess.guest, guess.order, LW_PAIRED_BY_STRUCTURE, link));
            return lw_align(self, *link);
        }
    }
    return LW_OK;
}

/* Lists the tensors without a link on the way to one, that no guess has been made for. */
static lw_status list_open(lw_twins *self, const lw_spot *stalled, lw_list *places) {
    LW_TRY(lw_list_push(places, &stalled->place, sizeof(size_t), self->error));
    for (size_t next = 0; next < places->count; next++) {
        const lw_recorded_layer *layer =
            self->host->order[lw_id_in(places, next)]->recorded->producer;
        for (size_t i = 0; layer != NULL && i < layer->input_count; i++) {
            lw_spot *input = &self->host->spots[layer->inputs[i]];
            if (input->link == NULL && input->is_data && !input->was_guessed &&
                input->seen != self->host->search) {
                input->seen = self->host->search;
                LW_TRY(lw_list_push(places, &input->place, sizeof(size_t), self->error));
            }
        }
    }
    lw_sort_ids(places->items, places->count);
    return LW_OK;
}

lw_status lw_link_by_guess(lw_twins *self, lw_spot *stalled, lw_link **link) {
    lw_list places = {0};
    self->host->search++;
    lw_status status = list_open(self, stalled, &places);
    for (size_t i = 0; status == LW_OK && *link == NULL && i + 1 < places.count; i++) {
        lw_spot *host = self->host->order[lw_id_in(&places, i)];
        bool may_guess = host->value != NULL && !host->is_barred &&
                         host->recorded->producer != NULL && host->products <= LW_DEEPEST_FUSION;
        host->was_guessed = true;
        status = may_guess ? guess_for(self, host, link) : LW_OK;
    }
    lw_list_free(&places);
    return status;
}

/* By least squares over the codes that are not saturated. */
static void fit_unit(lw_spot *spot, const lw_array *own, const lw_array *real) {
    lw_steps *steps = &spot->steps;
    double products = 0;
    double squares = 0;
    size_t count = lw_shape_equal(&own->shape, &real->shape) ? lw_array_count(own) : 0;
    for (size_t i = 0; i < count; i++) {
        double code = lw_array_get(own, i);
        if (code > steps->lowest + 1 && code < steps->highest) {
            products += code * lw_array_get(real, i);
            squares += code * code;
        }
    }
    spot->has_fitted_unit = true;
    steps->scale = products > 0 ? products / squares : 1;
    steps->lowest *= steps->scale;
    steps->highest *= steps->scale;
}

/* Some formats state only the ratios of scales, which a reader shows by a scale of 1. A wrong ratio
 * still shows, where codes become real numbers again. */
static bool lacks_unit(const lw_spot *spot) {
    return spot->steps.holds_codes && spot->steps.scale == 1 && spot->recorded->producer != NULL &&
           !spot->recorded->is_output;
}

lw_status lw_fit_units(lw_twins *self) {
    for (size_t i = 0; self->is_quantised && i < self->links.count; i++) {
        const lw_link *link = lw_link_in(&self->links, i);
        const lw_recorded_value *values[] = {link->spots[0]->value, link->spots[1]->value};
        size_t side = lacks_unit(link->spots[1]);
        if (lacks_unit(link->spots[0]) == lacks_unit(link->spots[1]) || values[0] == NULL ||
            values[1] == NULL) {
            continue;
        }
        lw_array arrays[2];
        lw_status status = lw_read_pair(self, link, values, arrays);
        if (status == LW_OK) {
            fit_unit(link->spots[side], &arrays[side], &arrays[!side]);
        }
        lw_array_free(&arrays[0]);
        lw_array_free(&arrays[1]);
        LW_TRY(status);
    }
    return LW_OK;
}

/* Pairs whose values differ. The graphs suggest them, and what follows must bear them out. */
#include "diff/twins/twins.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    WIDEST_FRONT = 64,
    MOST_TRIALS = 32,
    MOST_WITNESSES = 24,
    DEEPEST_FUSION = 4,   /* In anchors, as of attention with its projections. */
    LONGEST_FUSION = 256, /* In tensors. */
};

/* A tensor just past the pairs. */
typedef struct candidate {
    lw_spot *spot;
    lw_sources sources;
} candidate;

typedef struct front {
    candidate items[WIDEST_FRONT];
    size_t count;
} front;

typedef struct suggestion {
    lw_spot *host;
    lw_match match;
    int depth;
    bool is_sound; /* The graphs alone would justify it. */
} suggestion;

static bool is_at_front(const lw_spot *spot) {
    return lw_spot_is_open(spot) && spot->depth <= 1 && !spot->was_tried;
}

/* Those that are computed from the same pairs as the host's first, or from what is not known. */
static lw_status find_front(lw_twins *self, const lw_twin *twin, const lw_sources *wanted,
                            front *found) {
    found->count = 0;
    for (size_t place = 0; place < twin->count && found->count < WIDEST_FRONT; place++) {
        candidate next = {twin->order[place], {0}};
        if (is_at_front(next.spot)) {
            LW_TRY(lw_find_sources(self, twin, next.spot, &next.sources, NULL));
            if (next.sources.signature == wanted->signature || next.sources.signature == 0) {
                found->items[found->count++] = next;
            }
        }
    }
    return LW_OK;
}

/* Whether no later tensor is only this one with a bias, a norm or an activation applied. */
static bool ends_its_run(const lw_spot *spot) {
    const lw_spot *later = spot->next;
    while (later != NULL && later->value == NULL) {
        later = later->next;
    }
    if (later == NULL) {
        return true;
    }
    lw_kind kind = lw_recorded_kind(later->tensor->producer);
    lw_family family = lw_kind_describe(kind)->family;
    return kind == LW_KIND_SOFTMAX ||
           (family != LW_FAMILY_ACTIVATION && family != LW_FAMILY_NORMALISATION &&
            family != LW_FAMILY_ELEMENTWISE);
}

static bool holds_indices(const lw_spot *spot) {
    return lw_dtype_is_integer(spot->value->dtype) && !spot->is_deep && !spot->steps.holds_codes;
}

/* Such as the last state of a recurrent layer, which a converter need not keep. */
static bool is_unused(const lw_spot *spot) {
    return spot->users == 0 && !spot->tensor->is_output;
}

static bool is_sound(const candidate *host, const candidate *guest) {
    return !is_unused(host->spot) && !is_unused(guest->spot) &&
           holds_indices(host->spot) == holds_indices(guest->spot) &&
           host->sources.signature == guest->sources.signature &&
           host->spot->depth == guest->spot->depth && host->spot->ahead >= LW_NEVER &&
           ends_its_run(host->spot) && ends_its_run(guest->spot);
}

static bool has_same_axes(const lw_order *a, const lw_order *b) {
    return memcmp(a->axes, b->axes, sizeof a->axes) == 0;
}

/* Values that are this far apart are nearest in a layout only by chance, so that of the pair before
 * them is the better guess. */
static lw_order likeliest_order(const lw_twins *self, const candidate *host,
                                const lw_match *nearest, const lw_orders *orders) {
    const lw_spot *before = self->guest.order[host->sources.last_place]->partner;
    for (size_t i = 0; nearest->distance > 0.3 && before != NULL && i < orders->count; i++) {
        if (orders->items[i].keeps_sizes && has_same_axes(&orders->items[i], &before->order)) {
            return before->order;
        }
    }
    return nearest->order;
}

static lw_status add_suggestions(lw_twins *self, const candidate *host, const lw_array *values,
                                 const front *guests, lw_list *suggestions) {
    for (size_t place = 0; place < guests->count; place++) {
        const candidate *guest = &guests->items[place];
        suggestion next = {host->spot, {0}, host->spot->depth, is_sound(host, guest)};
        if (guest->sources.signature != 0 && guest->spot->depth != host->spot->depth) {
            continue;
        }
        LW_TRY(lw_measure_match(self, host->spot, values, guest->spot, &next.match));
        lw_orders orders = lw_find_orders(&guest->spot->value->shape, &values->shape);
        if (orders.count == 0 && next.is_sound && next.depth > 0) {
            next.match = (lw_match){guest->spot, lw_order_unchanged(), INFINITY, INFINITY};
            LW_TRY(lw_list_push(suggestions, &next, sizeof next, self->error));
        }
        /* Values that differ much do not tell the layout, so each is tried, the likeliest first. */
        lw_match nearest = next.match;
        lw_order likeliest = likeliest_order(self, host, &nearest, &orders);
        for (size_t i = 0; i < orders.count; i++) {
            bool is_nearest = has_same_axes(&orders.items[i], &nearest.order);
            next.match.order = orders.items[i];
            next.match.score =
                fmin(nearest.score, 1e6) + (has_same_axes(&orders.items[i], &likeliest) ? 0 : 1);
            if (orders.items[i].keeps_sizes || (is_nearest && nearest.distance < 0.5)) {
                LW_TRY(lw_list_push(suggestions, &next, sizeof next, self->error));
            }
        }
    }
    return LW_OK;
}

static lw_status gather(lw_twins *self, const front *hosts, const front *guests,
                        lw_list *suggestions) {
    for (size_t place = 0; place < hosts->count; place++) {
        const candidate *host = &hosts->items[place];
        lw_array values = {0};
        lw_status status = lw_predict(self, host->spot, &values);
        if (status == LW_OK && values.data == NULL) {
            status = lw_read_real(self, &self->host, host->spot, &values);
        }
        status =
            status == LW_OK ? add_suggestions(self, host, &values, guests, suggestions) : status;
        lw_array_free(&values);
        LW_TRY(status);
    }
    return LW_OK;
}

/* The earliest difference first, and then the nearest values. */
static int compare_suggestions(const void *left, const void *right) {
    const suggestion *a = left;
    const suggestion *b = right;
    if (a->depth != b->depth) {
        return a->depth - b->depth;
    }
    if (a->match.score != b->match.score) {
        return a->match.score < b->match.score ? -1 : 1;
    }
    size_t first = a->host->place * WIDEST_FRONT + a->match.guest->place;
    size_t second = b->host->place * WIDEST_FRONT + b->match.guest->place;
    return (first > second) - (first < second);
}

static bool follows(const lw_twins *self, const lw_spot *spot, const bool *after) {
    const lw_recorded_layer *layer = spot->tensor->producer;
    for (size_t i = 0; layer != NULL && i < layer->input_count; i++) {
        const lw_spot *input = &self->host.spots[layer->inputs[i]];
        if (input->is_data && after[input->place]) {
            return true;
        }
    }
    return false;
}

/* As a residual sum does. Quantisation's noise could hide all that the pair adds to it. */
static bool joins_branch(const lw_twins *self, const lw_spot *spot, const bool *after) {
    const lw_recorded_layer *layer = spot->tensor->producer;
    bool joins = false;
    for (size_t i = 0; !self->is_quantised && i < layer->input_count; i++) {
        const lw_spot *input = &self->host.spots[layer->inputs[i]];
        joins = joins || (input->partner != NULL && !after[input->place] && spot->value != NULL &&
                          lw_shape_equal(&input->value->shape, &spot->value->shape));
    }
    return joins;
}

/* Whether a later host tensor, predicted from the pair, is one of the guest's. Element-wise layers
 * would be so in a wrong layout too, so it must lie past an anchor or a join, or be an output. */
static lw_status bear_out(lw_twins *self, const lw_spot *host, bool *after, bool *borne) {
    size_t witnesses = 0;
    bool has_joined = false;
    after[host->place] = true;
    for (size_t place = host->place;
         place < self->host.count && witnesses < MOST_WITNESSES && !*borne; place++) {
        lw_spot *later = self->host.order[place];
        lw_spot_deepen(&self->host, later);
        if (later == host || !follows(self, later, after) || later->depth > 1) {
            continue;
        }
        after[place] = later->partner == NULL;
        has_joined = has_joined || joins_branch(self, later, after);
        if (later->value == NULL || later->partner != NULL ||
            (later->depth == 0 && !later->tensor->is_output && !has_joined)) {
            continue;
        }
        lw_array values = {0};
        lw_match match = {0};
        lw_status status = lw_predict(self, later, &values);
        if (status == LW_OK && values.data != NULL) {
            status = lw_find_match(self, later, &values, &match);
        }
        lw_array_free(&values);
        LW_TRY(status);
        *borne = match.guest != NULL;
        witnesses++;
    }
    return LW_OK;
}

/* Keeps the pair only if it is borne out. */
static lw_status try_pair(lw_twins *self, lw_spot *host, const lw_match *match, bool *paired) {
    bool *after = calloc(self->host.count + 1, sizeof *after);
    lw_link_match(self, host, match, LW_PAIRED_BY_STRUCTURE);
    lw_status status =
        after != NULL ? bear_out(self, host, after, paired) : LW_NO_MEMORY(self->error);
    if (!*paired) {
        lw_unlink(host);
    }
    free(after);
    return status;
}

static lw_status choose(lw_twins *self, suggestion *suggestions, size_t count, bool *paired) {
    if (count > 1) {
        qsort(suggestions, count, sizeof *suggestions, compare_suggestions);
    }
    for (size_t i = 0; self->inquiry->cross != NULL && i < count && i < MOST_TRIALS && !*paired;
         i++) {
        LW_TRY(try_pair(self, suggestions[i].host, &suggestions[i].match, paired));
    }
    /* Where the next layer differs too, or there is none, the graphs have the last word. */
    const suggestion *best = NULL;
    for (size_t i = 0; !*paired && i < count; i++) {
        if (suggestions[i].is_sound &&
            (best == NULL || suggestions[i].match.score < best->match.score)) {
            best = &suggestions[i];
        }
    }
    if (best != NULL) {
        lw_link_match(self, best->host, &best->match, LW_PAIRED_BY_STRUCTURE);
        *paired = true;
    }
    return LW_OK;
}

static lw_status suggest_after(lw_twins *self, lw_spot *first, bool *paired) {
    lw_sources sources;
    front hosts;
    front guests;
    LW_TRY(lw_find_sources(self, &self->host, first, &sources, NULL));
    LW_TRY(find_front(self, &self->host, &sources, &hosts));
    LW_TRY(find_front(self, &self->guest, &sources, &guests));
    lw_list suggestions = {0};
    lw_status status = guests.count > 0 ? gather(self, &hosts, &guests, &suggestions) : LW_OK;
    if (status == LW_OK) {
        status = choose(self, suggestions.items, suggestions.count, paired);
    }
    lw_list_free(&suggestions);
    for (size_t i = 0; !*paired && i < hosts.count; i++) {
        hosts.items[i].spot->was_tried = true;
    }
    return status;
}

static bool is_near_front(const lw_spot *spot) {
    return lw_spot_is_open(spot) && spot->depth <= DEEPEST_FUSION;
}

/* A namesake, or else the nearest tensor that is still much like it. */
static lw_status find_likeness(lw_twins *self, lw_spot *host, lw_match *best) {
    lw_array values = {0};
    lw_sources sources;
    lw_status status = lw_find_sources(self, &self->host, host, &sources, NULL);
    *best = (lw_match){.score = INFINITY};
    size_t end = sources.first_candidate + LONGEST_FUSION;
    for (size_t place = sources.first_candidate;
         status == LW_OK && place < self->guest.count && place < end; place++) {
        lw_spot *guest = self->guest.order[place];
        if (!is_near_front(guest) ||
            lw_shape_count(&guest->value->shape) != lw_shape_count(&host->value->shape)) {
            continue;
        }
        lw_match next = {0};
        status = values.data == NULL ? lw_read_real(self, &self->host, host, &values) : LW_OK;
        status = status == LW_OK ? lw_measure_match(self, host, &values, guest, &next) : status;
        next.score = strcmp(host->tensor->name, guest->tensor->name) == 0 ? 0 : next.score;
        *best = next.guest != NULL && next.score < fmin(best->score, 1) ? next : *best;
    }
    lw_array_free(&values);
    return status;
}

/* Where one side fuses several anchors, or reads a mask as well, the graphs suggest nothing. */
static lw_status suggest_past_fusion(lw_twins *self, bool *paired) {
    size_t trials = 0;
    for (size_t place = 0; place < self->host.count && trials < MOST_TRIALS && !*paired; place++) {
        lw_spot *host = self->host.order[place];
        lw_match match = {0};
        LW_TRY(is_near_front(host) ? find_likeness(self, host, &match) : LW_OK);
        if (match.guest != NULL) {
            trials++;
            LW_TRY(try_pair(self, host, &match, paired));
            lw_twin_measure(&self->host);
        }
    }
    return LW_OK;
}

lw_status lw_suggest_pair(lw_twins *self, bool *paired) {
    *paired = false;
    lw_twin_measure(&self->host);
    lw_twin_measure(&self->guest);
    for (size_t place = 0; place < self->host.count && !*paired; place++) {
        if (is_at_front(self->host.order[place])) {
            LW_TRY(suggest_after(self, self->host.order[place], paired));
            lw_twin_measure(&self->host);
        }
    }
    if (!*paired && self->inquiry->cross != NULL && !self->is_quantised) {
        LW_TRY(suggest_past_fusion(self, paired));
    }
    for (size_t place = 0; *paired && place < self->host.count; place++) {
        lw_spot *spot = self->host.order[place];
        /* What lies past the new pair is computed from other pairs now. */
        spot->was_tried = spot->was_tried && spot->ahead < LW_NEVER;
    }
    return LW_OK;
}

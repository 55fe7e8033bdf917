/* Placing arrays whose names say nothing. Each round runs the reference along what is placed, so
 * the arrays behind a fault are recognised once the faulty one has its place. */
#include "base/arrays.h"
#include "jobs/import/saved.h"
#include "replay/limits.h"

#include <stdlib.h>

enum {
    SHOWN = 4, /* Candidates in an error. */
};

typedef struct likeness {
    lw_saved *saved;
    const lw_tensor *tensor;
    double distance;
} likeness;

typedef struct matcher {
    lw_saved_set *set;
    lw_list likenesses; /* Of each array with each free tensor of its size; the nearest first. */
    bool *is_taken;     /* By tensor id. */
    bool has_released;  /* In this round, some array lost its place. */
} matcher;

static lw_status measure(void *context, const lw_tensor *tensor, const lw_array *expected,
                         const lw_saved *placed) {
    matcher *self = context;
    for (size_t i = 0; placed == NULL && i < self->set->arrays.count; i++) {
        lw_saved *saved = lw_saved_at(self->set, i);
        lw_reading reading;
        if (saved->placing != LW_LEFT_UNNAMED) {
            continue;
        }
        LW_TRY(lw_saved_load(self->set, saved));
        if (lw_saved_fits(self->set, saved, tensor, &reading)) {
            likeness found = {saved, tensor, lw_reading_distance(&reading, expected)};
            LW_TRY(lw_list_push(&self->likenesses, &found, sizeof found, self->set->error));
        }
    }
    return LW_OK;
}

static int compare_likenesses(const void *left, const void *right) {
    const likeness *a = left;
    const likeness *b = right;
    if (a->distance != b->distance) {
        return a->distance < b->distance ? -1 : 1;
    }
    if (a->tensor->producer != b->tensor->producer) {
        return a->tensor->producer->id < b->tensor->producer->id ? -1 : 1;
    }
    if (a->saved != b->saved) {
        return a->saved < b->saved ? -1 : 1;
    }
    return (a->tensor->id > b->tensor->id) - (a->tensor->id < b->tensor->id);
}

static lw_status measure_all(matcher *self) {
    self->likenesses.count = 0;
    LW_TRY(lw_follow_dump(self->set, measure, self));
    if (self->likenesses.count > 1) {
        qsort(self->likenesses.items, self->likenesses.count, sizeof(likeness), compare_likenesses);
    }
    return LW_OK;
}

static const likeness *likeness_at(const matcher *self, size_t index) {
    return (const likeness *)self->likenesses.items + index;
}

static bool is_open(const matcher *self, const likeness *pair) {
    return pair->saved->tensor == NULL && !self->is_taken[pair->tensor->id];
}

static bool is_rival(const matcher *self, const likeness *pair, const likeness *other) {
    return other->saved == pair->saved && is_open(self, other) &&
           other->distance <= pair->distance * lw_plainly_nearer;
}

/* Whether the array fits both as well as rounding can tell. A transposed copy of a tensor is
 * sampled at other places, so their distances need not be equal. */
static bool is_tie(const likeness *pair, const likeness *rival) {
    return rival->distance == pair->distance ||
           (rival->distance <= lw_rounded_distance && pair->distance <= lw_rounded_distance);
}

/* Whether no other free tensor is about as near to the array, but for ties. */
static bool is_plain(const matcher *self, const likeness *pair) {
    double reach = pair->distance * lw_plainly_nearer;
    for (size_t i = 0; i < self->likenesses.count && likeness_at(self, i)->distance <= reach; i++) {
        const likeness *other = likeness_at(self, i);
        if (is_rival(self, pair, other) && !is_tie(pair, other)) {
            return false;
        }
    }
    return true;
}

static bool has_other_claimant(const matcher *self, const likeness *pair) {
    for (size_t i = 0; i < self->likenesses.count; i++) {
        const likeness *other = likeness_at(self, i);
        if (other != pair && other->tensor == pair->tensor && is_open(self, other)) {
            return true;
        }
    }
    return false;
}

/* The first tensor is taken first, since a fault in a later one must not shift the blame to it. But
 * an output of the model is the likelier, if no other array can be it. */
static const likeness *break_tie(const matcher *self, const likeness *pair) {
    const likeness *end = likeness_at(self, self->likenesses.count);
    const likeness *first = pair;
    for (const likeness *twin = pair;
         twin < end && twin->distance <= pair->distance * lw_plainly_nearer; twin++) {
        if (!is_rival(self, pair, twin) || !is_tie(pair, twin)) {
            continue;
        }
        if (twin->tensor->is_output && !has_other_claimant(self, twin)) {
            return twin;
        }
        first = twin->tensor->producer->id < first->tensor->producer->id ? twin : first;
    }
    return first;
}

static void take(matcher *self, const likeness *pair) {
    pair->saved->tensor = pair->tensor;
    pair->saved->placing = LW_PLACED_BY_VALUES;
    self->is_taken[pair->tensor->id] = true;
}

/* What lies after a faulty array was placed by values that lacked its fault, and is placed again.
 */
static void take_faulty(matcher *self, const likeness *pair) {
    for (size_t i = 0; i < self->set->arrays.count; i++) {
        lw_saved *saved = lw_saved_at(self->set, i);
        if (saved->placing == LW_PLACED_BY_VALUES &&
            saved->tensor->producer->id > pair->tensor->producer->id) {
            self->is_taken[saved->tensor->id] = false;
            saved->tensor = NULL;
            saved->placing = LW_LEFT_UNNAMED;
            self->has_released = true;
        }
    }
    take(self, pair);
}

static double near_distance(const matcher *self) {
    return self->set->numerics.int8 ? lw_beyond_quantisation : lw_rounded_distance;
}

/* Returns whether it placed any array. */
static bool place_near_ones(matcher *self) {
    bool has_placed = false;
    for (size_t i = 0; i < self->likenesses.count; i++) {
        const likeness *pair = likeness_at(self, i);
        if (pair->distance <= near_distance(self) && is_open(self, pair) && is_plain(self, pair)) {
            take(self, break_tie(self, pair));
            has_placed = true;
        }
    }
    return has_placed;
}

/* How many arrays without a place are near some tensor. */
static size_t count_near(const matcher *self) {
    size_t count = 0;
    for (size_t i = 0;
         i < self->likenesses.count && likeness_at(self, i)->distance <= near_distance(self); i++) {
        size_t first = 0;
        while (likeness_at(self, first)->saved != likeness_at(self, i)->saved) {
            first++;
        }
        count += first == i;
    }
    return count;
}

static bool is_known(const matcher *self, const lw_tensor *tensor) {
    return tensor != NULL && (self->is_taken[tensor->id] || lw_is_model_input(tensor));
}

/* Whether it is computed from a tensor that has its array, over so many that a device may fuse. */
static bool follows_known(const matcher *self, const lw_tensor *tensor, int fused) {
    const lw_layer *layer = tensor != NULL ? tensor->producer : NULL;
    bool follows = false;
    for (size_t i = 0; layer != NULL && i < layer->input_count; i++) {
        follows = follows || is_known(self, layer->inputs[i]) ||
                  (fused > 0 && follows_known(self, layer->inputs[i], fused - 1));
    }
    return follows;
}

/* Whether a fault in it could be what keeps later arrays from their places. */
static bool is_at_front(const matcher *self, const lw_tensor *tensor) {
    bool leads_on = false;
    for (size_t i = 0; i < tensor->user_count; i++) {
        leads_on |= !is_known(self, lw_layer_output(tensor->users[i], 0));
    }
    return leads_on && follows_known(self, tensor, LW_MOST_FOLDED - 1);
}

static int compare_places(const void *left, const void *right) {
    const likeness *a = left;
    const likeness *b = right;
    if (a->saved != b->saved) {
        return a->saved < b->saved ? -1 : 1;
    }
    return (a->tensor->producer->id > b->tensor->producer->id) -
           (a->tensor->producer->id < b->tensor->producer->id);
}

/* How many other arrays the reference explains, if it goes on from this array as this tensor. */
static lw_status count_explained(matcher *self, const likeness *guess, size_t *count) {
    matcher trial = {self->set, .is_taken = self->is_taken};
    guess->saved->tensor = guess->tensor;
    guess->saved->placing = LW_PLACED_BY_VALUES;
    lw_status status = measure_all(&trial);
    guess->saved->tensor = NULL;
    guess->saved->placing = LW_LEFT_UNNAMED;
    *count = count_near(&trial);
    lw_list_free(&trial.likenesses);
    return status;
}

/* Of two tensors that explain as much, the later is taken, which blames the layers of both. */
static lw_status find_best_guess(matcher *self, const lw_list *guesses, size_t open_count,
                                 const likeness **best) {
    const likeness *all = guesses->items;
    size_t most = count_near(self);
    for (size_t i = 0; i < guesses->count; i++) {
        bool is_same_array = *best != NULL && (*best)->saved == all[i].saved;
        if (*best != NULL && !is_same_array && most + 1 == open_count) {
            break;
        }
        if (i == LW_MOST_PLACING_GUESSES) {
            *best = NULL;
            break;
        }
        size_t count = 0;
        LW_TRY(count_explained(self, &all[i], &count));
        if (count > most || (count == most && is_same_array)) {
            most = count;
            *best = &all[i];
        }
    }
    return LW_OK;
}

/* A faulty array may be like no tensor, but the layers after it have computed with it. */
static lw_status place_by_consequences(matcher *self, bool *has_placed) {
    lw_list guesses = {0};
    lw_list open = {0};
    lw_status status = LW_OK;
    for (size_t i = 0; status == LW_OK && i < self->likenesses.count; i++) {
        const likeness *pair = likeness_at(self, i);
        size_t place = (size_t)(pair->saved - lw_saved_at(self->set, 0));
        status = lw_list_push(&open, &place, sizeof place, self->set->error);
        if (status == LW_OK && is_at_front(self, pair->tensor)) {
            status = lw_list_push(&guesses, pair, sizeof *pair, self->set->error);
        }
    }
    const likeness *best = NULL;
    if (status == LW_OK && guesses.count > 0) {
        lw_sort_unique_ids(&open);
        qsort(guesses.items, guesses.count, sizeof(likeness), compare_places);
        status = find_best_guess(self, &guesses, open.count, &best);
    }
    *has_placed = status == LW_OK && best != NULL;
    if (*has_placed) {
        take_faulty(self, best);
    }
    lw_list_free(&guesses);
    lw_list_free(&open);
    return status;
}

/* Whether the array and the tensor have no other partner, and the tensor is an output. A dump
 * may lack any other, and hold a stray file of its size. */
static bool is_last_choice(const matcher *self, const likeness *pair) {
    for (size_t i = 0; i < self->likenesses.count; i++) {
        const likeness *other = likeness_at(self, i);
        if (other != pair && (other->saved == pair->saved || other->tensor == pair->tensor)) {
            return false;
        }
    }
    return pair->tensor->is_output;
}

/* For an array from which nothing follows. It is plainly the earliest tensor gone wrong, or else no
 * other is left for it. */
static bool place_by_likeness(matcher *self) {
    const likeness *earliest = NULL;
    for (size_t i = 0; i < self->likenesses.count; i++) {
        const likeness *pair = likeness_at(self, i);
        bool fits = (pair->distance < lw_unrelated_distance && is_plain(self, pair)) ||
                    is_last_choice(self, pair);
        if (fits &&
            (earliest == NULL || pair->tensor->producer->id < earliest->tensor->producer->id)) {
            earliest = pair;
        }
    }
    if (earliest != NULL) {
        take_faulty(self, break_tie(self, earliest));
    }
    return earliest != NULL;
}

/* Takes the other plain layout if more arrays are then near a tensor. */
static lw_status choose_layout(matcher *self) {
    lw_saved_set *set = self->set;
    const lw_memory_layout *model = set->model_layout;
    const lw_memory_layout *other = lw_plain_layout(!model->channels_last);
    lw_dtype half = set->conventions.half;
    const lw_conventions candidates[] = {
        {model, model, half}, {other, other, half}, {other, model, half}};
    size_t best = 0;
    for (size_t i = 0, most = 0; i < LW_COUNT(candidates); i++) {
        set->conventions = candidates[i];
        LW_TRY(measure_all(self));
        size_t near = 0;
        while (near < self->likenesses.count &&
               likeness_at(self, near)->distance <= lw_beyond_quantisation) {
            near++;
        }
        best = near > most ? i : best;
        most = near > most ? near : most;
    }
    set->conventions = candidates[best];
    return LW_OK;
}

/* Files are most often numbered as they were computed, so the first is what holds up the others. */
static const likeness *first_open(const matcher *self) {
    const likeness *first = NULL;
    for (size_t i = 0; i < self->likenesses.count; i++) {
        const likeness *pair = likeness_at(self, i);
        if (is_open(self, pair) && (first == NULL || pair->saved < first->saved)) {
            first = pair;
        }
    }
    return first;
}

static lw_status refuse(const matcher *self, const lw_saved *saved) {
    lw_text text = {0};
    for (size_t i = 0, shown = 0; i < self->likenesses.count && shown < SHOWN; i++) {
        const likeness *pair = likeness_at(self, i);
        if (pair->saved == saved && is_open(self, pair)) {
            lw_text_format(&text, "%s\"%s\" (error %.2g)", shown++ > 0 ? ", " : "",
                           pair->tensor->key, pair->distance);
        }
    }
    lw_error_set(self->set->error, LW_ERROR_INVALID,
                 "%s: neither its name nor its values tell which tensor \"%s\" holds. The nearest "
                 "of its size: %s. State it with --map",
                 self->set->path, saved->entry.stem, lw_text_string(&text));
    lw_text_free(&text);
    return LW_ERROR_INVALID;
}

static lw_status place_all(matcher *self, bool is_layout_known) {
    if (self->is_taken == NULL) {
        return LW_NO_MEMORY(self->set->error);
    }
    for (size_t i = 0; i < self->set->arrays.count; i++) {
        const lw_tensor *placed = lw_saved_at(self->set, i)->tensor;
        if (placed != NULL) {
            self->is_taken[placed->id] = true;
        }
    }
    LW_TRY(is_layout_known ? LW_OK : choose_layout(self));
    for (size_t round = 1;; round++) {
        LW_TRY(measure_all(self));
        self->has_released = false;
        bool has_placed = place_near_ones(self);
        LW_TRY(has_placed ? LW_OK : place_by_consequences(self, &has_placed));
        has_placed = has_placed || place_by_likeness(self);
        const likeness *open = first_open(self);
        if (open == NULL && (!self->has_released || round >= LW_MOST_PLACING_ROUNDS)) {
            return LW_OK;
        }
        if (open != NULL && (!has_placed || round >= LW_MOST_PLACING_ROUNDS)) {
            return refuse(self, open->saved);
        }
    }
}

lw_status lw_place_by_values(lw_saved_set *set, bool is_layout_known) {
    matcher self = {set, .is_taken = calloc(set->network->tensors.count + 1, sizeof(bool))};
    lw_status status = place_all(&self, is_layout_known);
    free(self.is_taken);
    lw_list_free(&self.likenesses);
    return status;
}

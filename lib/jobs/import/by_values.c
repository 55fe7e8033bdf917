/* Placing arrays whose names say nothing. Each round runs the reference along what is placed, so
 * the arrays behind a fault are recognised once the faulty one has its place. */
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

/* Of tensors with the same values, as around a reshape, the first is taken first: a fault in a
 * later one must not shift the blame to it. */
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

/* Whether no other free tensor is about as near to the array, unless it has the same values. */
static bool is_plain(const matcher *self, const likeness *pair) {
    double reach = pair->distance * lw_plainly_nearer;
    for (size_t i = 0; i < self->likenesses.count && likeness_at(self, i)->distance <= reach; i++) {
        const likeness *other = likeness_at(self, i);
        if (other->saved == pair->saved && is_open(self, other) &&
            other->distance != pair->distance) {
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

/* An output of the model with the same values is the likelier, if no other array can be it. */
static const likeness *prefer_output(const matcher *self, const likeness *pair) {
    const likeness *end = likeness_at(self, self->likenesses.count);
    for (const likeness *twin = pair; twin < end && twin->distance == pair->distance; twin++) {
        if (twin->saved == pair->saved && twin->tensor->is_output && is_open(self, twin) &&
            !has_other_claimant(self, twin)) {
            return twin;
        }
    }
    return pair;
}

static void place(matcher *self, const likeness *pair) {
    pair = prefer_output(self, pair);
    pair->saved->tensor = pair->tensor;
    pair->saved->placing = LW_PLACED_BY_VALUES;
    self->is_taken[pair->tensor->id] = true;
}

/* Places the arrays that are near a tensor. If there is none, the one that is plainly the earliest
 * tensor gone wrong takes its place. Returns whether any was placed. */
static bool place_plain_ones(matcher *self) {
    double near = self->set->numerics.int8 ? lw_beyond_quantisation : lw_rounded_distance;
    bool has_placed = false;
    const likeness *earliest = NULL;
    for (size_t i = 0; i < self->likenesses.count; i++) {
        const likeness *pair = likeness_at(self, i);
        if (pair->distance >= lw_unrelated_distance || !is_open(self, pair) ||
            !is_plain(self, pair)) {
            continue;
        }
        if (pair->distance <= near) {
            place(self, pair);
            has_placed = true;
        } else if (earliest == NULL ||
                   pair->tensor->producer->id < earliest->tensor->producer->id) {
            earliest = pair;
        }
    }
    if (!has_placed && earliest != NULL) {
        place(self, earliest);
    }
    return has_placed || earliest != NULL;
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
    LW_TRY(is_layout_known ? LW_OK : choose_layout(self));
    for (size_t round = 1;; round++) {
        LW_TRY(measure_all(self));
        bool has_placed = place_plain_ones(self);
        const likeness *open = first_open(self);
        if (open == NULL) {
            return LW_OK;
        }
        if (!has_placed || round == LW_MOST_PLACING_ROUNDS) {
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

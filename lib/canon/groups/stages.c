/* Blocks that follow one another, and are alike or differ only in sizes. */
#include "canon/groups/vertex.h"

enum {
    LONGEST_PERIOD = 24,
    LEAST_SAVING = 4, /* Boxes, for which a repeat of several is worth its frame. */
};

/* A block whose attention has a cache gives outputs, and its chain still goes on. */
static lw_vertex *next_in_chain(const lw_vertex *vertex) {
    bool ends = vertex->user_count != 1 || (vertex->is_output && !vertex->group.facts.has_cache);
    if (ends || !lw_is_free(vertex->user) ||
        (vertex->user->input_count > 1 && vertex->user->node != NULL)) {
        return NULL;
    }
    lw_sign_vertex(vertex->user);
    return vertex->user;
}

/* A stage ends where the resolution falls, unless it falls in each of its blocks. */
static bool continues(const lw_list *run, const lw_vertex *next) {
    if (run->count == 0) {
        return true;
    }
    const lw_vertex *first = ((lw_vertex **)run->items)[0];
    const lw_vertex *last = ((lw_vertex **)run->items)[run->count - 1];
    if (next->group.facts.stride > 1 || (run->count > 1 && last->group.facts.stride > 1)) {
        return next->group.signature == last->group.signature;
    }
    lw_idiom idiom = first->group.idiom;
    bool may_vary = first->has_weights && idiom != LW_IDIOM_TRANSFORMER &&
                    idiom != LW_IDIOM_CONTROL && idiom != LW_IDIOM_LAYER;
    return next->group.signature == first->group.signature ||
           (may_vary && next->form == first->form);
}

static lw_status merge_run(lw_grouper *self, const lw_list *run) {
    lw_vertex **items = run->items;
    lw_idiom idiom = LW_IDIOM_REPEAT;
    lw_group_facts facts = items[run->count - 1]->group.facts;
    facts.stride = items[0]->group.facts.stride;
    for (size_t i = 1; i < run->count; i++) {
        idiom = items[i]->group.signature == items[0]->group.signature ? idiom : LW_IDIOM_STAGE;
    }
    lw_vertex *merged = NULL;
    LW_TRY(lw_merge(self, idiom, items, run->count, items[0], &merged));
    merged->group.facts = facts;
    return LW_OK;
}

lw_status lw_match_stage(lw_grouper *self, lw_vertex *vertex) {
    if (lw_is_plain(vertex)) {
        return LW_OK;
    }
    lw_list run = {0};
    lw_status status = LW_OK;
    lw_sign_vertex(vertex);
    for (lw_vertex *next = vertex; status == LW_OK && next != NULL && continues(&run, next);
         next = next_in_chain(next)) {
        status = lw_list_push(&run, &next, sizeof next, self->error);
    }
    status = status == LW_OK && run.count > 1 ? merge_run(self, &run) : status;
    lw_list_free(&run);
    return status;
}

/* How often the first `period` vertices of a chain occur in a row. */
static size_t count_copies(lw_vertex *const *chain, size_t period) {
    size_t length = period;
    for (const lw_vertex *next = chain[period];
         next != NULL && next->group.signature == chain[length % period]->group.signature;
         next = next_in_chain(next)) {
        length++;
    }
    return length / period;
}

static lw_status merge_copies(lw_grouper *self, lw_vertex *next, size_t period, size_t count) {
    lw_list copies = {0};
    lw_status status = LW_OK;
    while (status == LW_OK && copies.count < count) {
        lw_vertex *items[LONGEST_PERIOD];
        lw_vertex *copy = NULL;
        for (size_t i = 0; i < period; i++, next = next->user) {
            items[i] = next;
        }
        status = lw_merge(self, LW_IDIOM_CHAIN, items, period, NULL, &copy);
        if (status == LW_OK) {
            lw_sign_vertex(copy);
            status = lw_list_push(&copies, &copy, sizeof copy, self->error);
        }
    }
    lw_vertex *merged = NULL;
    if (status == LW_OK) {
        status = lw_merge(self, LW_IDIOM_REPEAT, copies.items, count, NULL, &merged);
    }
    lw_list_free(&copies);
    return status;
}

/* A run of several unlike vertices that comes again and again. */
lw_status lw_match_period(lw_grouper *self, lw_vertex *vertex) {
    lw_vertex *chain[LONGEST_PERIOD + 1] = {vertex};
    lw_sign_vertex(vertex);
    for (size_t period = 1; period <= LONGEST_PERIOD; period++) {
        chain[period] = next_in_chain(chain[period - 1]);
        if (chain[period] == NULL) {
            break;
        }
        size_t count = period > 1 ? count_copies(chain, period) : 0;
        if (count > 1 &&
            ((count - 1) * period >= LEAST_SAVING || vertex->group.idiom == LW_IDIOM_RESIDUAL)) {
            return merge_copies(self, vertex, period, count);
        }
    }
    return LW_OK;
}

/* Heads: chains that start from different tensors, and end side by side in one concat or in the
 * graph's outputs. */
#include "canon/groups/vertex.h"

#include <stdlib.h>

enum {
    LONGEST_HEAD = 12,
};

/* Fills in the chain that leads to `last` and to nothing else. False if that is no head. */
static bool find_head(lw_members *chain, lw_vertex *last) {
    bool has_weights = false;
    lw_vertex *next = last;
    lw_members_start(chain);
    while (lw_is_free(next) && next->input_count == 1 && chain->count < LONGEST_HEAD &&
           next->group.idiom != LW_IDIOM_PYRAMID && next->group.idiom != LW_IDIOM_HEADS &&
           (next == last || lw_sole_user(next) != NULL)) {
        has_weights |= next->has_weights;
        lw_members_add(chain, next);
        next = next->inputs[0];
    }
    return has_weights && !next->is_port && lw_sole_user(next) == NULL;
}

/* The head on the last features would take in the end of the backbone too, so none is longer than
 * the second longest. */
static size_t longest_head(lw_vertex *const *ends, size_t count) {
    size_t lengths[2] = {0, 0};
    for (size_t i = 0; i < count; i++) {
        lw_members chain;
        find_head(&chain, ends[i]);
        size_t shorter = chain.count < lengths[0] ? chain.count : lengths[0];
        lengths[0] = chain.count > lengths[0] ? chain.count : lengths[0];
        lengths[1] = shorter > lengths[1] ? shorter : lengths[1];
    }
    return lengths[1];
}

static lw_status merge_heads(lw_grouper *self, lw_vertex **ends, size_t count) {
    size_t longest = longest_head(ends, count);
    for (size_t i = 0; i < count; i++) {
        lw_members chain;
        find_head(&chain, ends[i]);
        chain.count = chain.count < longest ? chain.count : longest;
        LW_TRY(lw_merge(self, LW_IDIOM_CHAIN, chain.items, chain.count, NULL, &ends[i]));
        lw_sign_vertex(ends[i]);
    }
    lw_vertex *merged = NULL;
    return lw_merge(self, LW_IDIOM_HEADS, ends, count, NULL, &merged);
}

lw_status lw_match_heads(lw_grouper *self, lw_vertex *vertex) {
    lw_members ends;
    lw_members_start(&ends);
    for (size_t i = 0; lw_is_kind(vertex, LW_KIND_CONCAT) && i < vertex->input_count; i++) {
        lw_members chain;
        if (lw_sole_user(vertex->inputs[i]) == NULL || !find_head(&chain, vertex->inputs[i])) {
            return LW_OK;
        }
        lw_members_add(&ends, vertex->inputs[i]);
    }
    return ends.count > 1 && !ends.is_full ? merge_heads(self, ends.items, ends.count) : LW_OK;
}

/* By the hash of their chains, which `count` holds. */
static int compare_ends(const void *first, const void *second) {
    const lw_vertex *a = *(lw_vertex *const *)first;
    const lw_vertex *b = *(lw_vertex *const *)second;
    if (a->count != b->count) {
        return a->count < b->count ? -1 : 1;
    }
    return (a->index > b->index) - (a->index < b->index);
}

/* The levels of a detector differ in their widths, but each kind of head ends in its own. */
static size_t hash_of(const lw_members *chain) {
    uint64_t hash = 0;
    int64_t width = 0;
    for (size_t i = 0; i < chain->count; i++) {
        lw_sign_vertex(chain->items[i]);
        hash = lw_mix(hash, chain->items[i]->form);
        width = width > 0 ? width : chain->items[i]->group.facts.width;
    }
    return (size_t)lw_mix(hash, (uint64_t)width);
}

lw_status lw_find_output_heads(lw_grouper *self) {
    lw_vertex **ends = calloc(self->order.count + 1, sizeof *ends);
    size_t count = 0;
    for (size_t i = 0; ends != NULL && i < self->order.count; i++) {
        lw_vertex *vertex = lw_vertex_at(self, i);
        lw_members chain;
        /* Several heads may share a tower on each level of a pyramid. */
        bool is_tower =
            vertex->user_count > 1 && lw_is_idiom(lw_sole_input(vertex), LW_IDIOM_PYRAMID);
        if ((vertex->user_count == 0 || is_tower) && find_head(&chain, vertex)) {
            vertex->count = hash_of(&chain) + is_tower;
            ends[count++] = vertex;
        }
    }
    lw_status status = ends != NULL ? LW_OK : LW_NO_MEMORY(self->error);
    if (count > 1) {
        qsort(ends, count, sizeof *ends, compare_ends);
    }
    for (size_t start = 0, end = 0; status == LW_OK && start < count; start = end) {
        while (end < count && ends[end]->count == ends[start]->count) {
            end++;
        }
        status = end - start > 1 ? merge_heads(self, ends + start, end - start) : LW_OK;
    }
    free(ends);
    return status;
}

/* Pairing the nodes of two outlines.
 *
 * Nodes that a hash singles out on both sides are paired first. From each pair, pairing spreads to
 * the operands and the users, always by the strictest likeness that has work left. So a changed
 * layer is paired last, by the neighbours that agree. Each pair is visited once for each way of
 * spreading. */
#include "canon/outline.h"

#include <stdlib.h>
#include <string.h>

enum {
    LONGEST_DETOUR = 4, /* Layers that only one side has, in a row. */
    MOST_BRANCHES = 8,  /* Users of such a layer, for a detour to go through it. */
};

typedef struct way {
    lw_likeness likeness;
    bool forwards;
    bool detours;
} way;

static const way ways[] = {
    {LW_ALIKE_EXACTLY, false, false},  {LW_ALIKE_EXACTLY, true, false},
    {LW_ALIKE_IN_FORM, false, false},  {LW_ALIKE_IN_FORM, true, false},
    {LW_ALIKE_IN_FORM, false, true},   {LW_ALIKE_IN_FORM, true, true},
    {LW_ALIKE_IN_TITLE, false, false}, {LW_ALIKE_IN_TITLE, true, false},
    {LW_ALIKE_IN_TITLE, false, true},  {LW_ALIKE_IN_TITLE, true, true},
    {LW_ALIKE_IN_KIND, false, false},  {LW_ALIKE_IN_KIND, true, false},
    {LW_ALIKE_IN_ROLE, false, false},
};

typedef struct entry {
    uint64_t key;
    int side;
    size_t rank; /* Keeps the sort stable. */
    lw_node *node;
} entry;

typedef struct matcher {
    lw_outline *sides;
    lw_node **pairs; /* Side a of each, as they were made. */
    size_t pair_count;
    size_t visited[LW_COUNT(ways)]; /* How many of the pairs each way has spread from. */
    lw_list neighbours;             /* entry */
    entry *entries;                 /* With room for all nodes. */
    bool failed;
} matcher;

static void pair(matcher *self, lw_node *a, lw_node *b) {
    if (a->partner == NULL && b->partner == NULL) {
        a->partner = b;
        b->partner = a;
        self->pairs[self->pair_count++] = a;
    }
}

static int compare_entries(const void *left, const void *right) {
    const entry *a = left;
    const entry *b = right;
    if (a->key != b->key) {
        return a->key < b->key ? -1 : 1;
    }
    return a->side != b->side ? a->side - b->side : (a->rank > b->rank) - (a->rank < b->rank);
}

/* Pairs the nodes whose key no other node of their side has. */
static void pair_unique(matcher *self, entry *entries, size_t count, bool needs_name) {
    if (count > 1) {
        qsort(entries, count, sizeof *entries, compare_entries);
    }
    for (size_t first = 0, end = 0; first < count; first = end) {
        bool is_unique = true;
        for (; end < count && entries[end].key == entries[first].key; end++) {
            bool repeats = end > first && entries[end - 1].side == entries[end].side;
            is_unique = is_unique && (!repeats || entries[end - 1].node == entries[end].node);
        }
        lw_node *a = entries[first].node;
        lw_node *b = entries[end - 1].node;
        if (is_unique && entries[first].side != entries[end - 1].side &&
            (!needs_name || strcmp(a->name, b->name) == 0)) {
            pair(self, a, b);
        }
    }
}

static bool is_free(const lw_node *node) {
    return node != NULL && node->partner == NULL;
}

/* Layers of different kinds are one changed layer only if both ends of them are paired. */
static bool are_alike(const lw_node *a, const lw_node *b, lw_likeness likeness) {
    if (!is_free(a) || !is_free(b) || a->likeness[likeness] != b->likeness[likeness]) {
        return false;
    }
    const lw_node *source = lw_node_source(a);
    return likeness != LW_ALIKE_IN_ROLE ||
           (source != NULL && source->partner != NULL && source->partner == lw_node_source(b));
}

static void pair_over_detour(matcher *self, lw_node *a, lw_node *b, lw_likeness likeness) {
    lw_node *farther[2] = {a, b};
    for (int step = 0; step < LONGEST_DETOUR && is_free(a) && is_free(b); step++) {
        for (int side = 0; side < 2; side++) {
            farther[side] = is_free(farther[side]) ? lw_node_source(farther[side]) : NULL;
        }
        if (are_alike(farther[0], b, likeness)) {
            pair(self, farther[0], b);
        } else if (are_alike(a, farther[1], likeness)) {
            pair(self, a, farther[1]);
        }
    }
}

static int kinship(const lw_node *a, const lw_node *b) {
    if (a == NULL || b == NULL || a->partner != NULL || b->partner != NULL) {
        return a != NULL && b != NULL && a->partner == b ? 2 * LW_LIKENESS_COUNT : 0;
    }
    int score = (a->past[0] == b->past[0]) + (a->past[1] == b->past[1]) +
                (a->role == LW_NODE_INPUT && strcmp(a->name, b->name) == 0);
    for (int i = 0; i < LW_LIKENESS_COUNT; i++) {
        score += a->likeness[i] == b->likeness[i];
    }
    return score;
}

static bool are_crossed(const lw_node *a, const lw_node *b) {
    const lw_operand *x = a->operands;
    const lw_operand *y = b->operands;
    return lw_node_commutes(a) && lw_node_commutes(b) &&
           kinship(x[0].node, y[1].node) + kinship(x[1].node, y[0].node) >
               kinship(x[0].node, y[0].node) + kinship(x[1].node, y[1].node);
}

static void spread_back(matcher *self, const lw_node *a, const lw_node *b, way how) {
    bool crossed = are_crossed(a, b);
    for (size_t i = 0; i < a->operand_count; i++) {
        size_t j = i < a->input_count ? i ^ crossed : i - a->input_count + b->input_count;
        if (j >= (i < a->input_count ? b->input_count : b->operand_count)) {
            continue;
        }
        if (how.detours) {
            pair_over_detour(self, a->operands[i].node, b->operands[j].node, how.likeness);
        } else if (are_alike(a->operands[i].node, b->operands[j].node, how.likeness)) {
            pair(self, a->operands[i].node, b->operands[j].node);
        }
    }
}

static void gather_users(matcher *self, const lw_node *node, int side, way how, int depth) {
    for (size_t i = 0; i < node->user_count; i++) {
        lw_node *user = node->users[i];
        if (!is_free(user)) {
            continue;
        }
        entry found = {user->likeness[how.likeness], side, (size_t)(uintptr_t)user, user};
        self->failed |= lw_list_push(&self->neighbours, &found, sizeof found, NULL) != LW_OK;
        if (depth > 0 && user->user_count <= MOST_BRANCHES) {
            gather_users(self, user, side, how, depth - 1);
        }
    }
}

/* Which of the node's results the user takes, and as what. */
static uint64_t use_of(const lw_node *node, const lw_node *user) {
    uint64_t use = 0;
    for (size_t i = 0; i < user->operand_count && i < MOST_BRANCHES; i++) {
        if (user->operands[i].node == node) {
            use = lw_mix(lw_mix(use, i), user->operands[i].output);
        }
    }
    return use;
}

static void spread_forwards(matcher *self, const lw_node *a, const lw_node *b, way how) {
    self->neighbours.count = 0;
    gather_users(self, a, 0, how, how.detours);
    gather_users(self, b, 1, how, how.detours);
    entry *users = self->neighbours.items;
    size_t count = self->neighbours.count;
    pair_unique(self, users, count, false);
    if (count > 2 && !how.detours) {
        for (size_t i = 0; i < count; i++) {
            users[i].key = lw_mix(users[i].key, use_of(users[i].side == 0 ? a : b, users[i].node));
        }
        pair_unique(self, users, count, false);
    }
}

static void spread(matcher *self, lw_likeness loosest) {
    for (size_t i = 0; i < LW_COUNT(ways) && ways[i].likeness <= loosest;) {
        if (self->visited[i] == self->pair_count) {
            i++;
            continue;
        }
        size_t before = self->pair_count;
        const lw_node *a = self->pairs[self->visited[i]++];
        (ways[i].forwards ? spread_forwards : spread_back)(self, a, a->partner, ways[i]);
        i = self->pair_count > before ? 0 : i;
    }
}

/* A key of 0 leaves the node out. */
typedef uint64_t key_of(const lw_node *node);

static uint64_t by_whole(const lw_node *node) {
    return lw_mix(node->past[LW_ALIKE_EXACTLY], node->future[LW_ALIKE_EXACTLY]);
}

static uint64_t by_whole_and_name(const lw_node *node) {
    return lw_mix_text(by_whole(node), node->name);
}

static uint64_t by_whole_form(const lw_node *node) {
    return lw_mix(node->past[LW_ALIKE_IN_FORM], node->future[LW_ALIKE_IN_FORM]);
}

static uint64_t by_past(const lw_node *node) {
    return node->past[LW_ALIKE_EXACTLY];
}

static uint64_t by_future(const lw_node *node) {
    return node->future[LW_ALIKE_EXACTLY];
}

static uint64_t by_past_form(const lw_node *node) {
    return node->past[LW_ALIKE_IN_FORM];
}

static uint64_t by_future_form(const lw_node *node) {
    return node->future[LW_ALIKE_IN_FORM];
}

static uint64_t by_weights(const lw_node *node) {
    return node->has_large_weights ? node->likeness[LW_ALIKE_EXACTLY] : 0;
}

static uint64_t by_name(const lw_node *node) {
    return lw_mix_text(node->likeness[LW_ALIKE_IN_KIND], node->name);
}

/* Exporters number their layers, so one name alone may have passed to another layer. */
static uint64_t by_names_around(const lw_node *node) {
    uint64_t sum = 0;
    for (size_t i = 0; i < node->operand_count; i++) {
        sum += node->operands[i].node != NULL ? by_name(node->operands[i].node) : 0;
    }
    for (size_t i = 0; i < node->user_count; i++) {
        sum += ~by_name(node->users[i]);
    }
    return lw_mix(lw_mix(by_name(node), node->likeness[LW_ALIKE_IN_FORM]), sum);
}

static bool is_interface(const lw_node *node) {
    return node->role != LW_NODE_LAYER && node->graph->owner == NULL;
}

static uint64_t by_interface_name(const lw_node *node) {
    return is_interface(node) ? by_name(node) : 0;
}

/* Of inputs or outputs that the graph does not tell apart, those that a caller would are pairs. */
static uint64_t by_interface_whole_and_name(const lw_node *node) {
    return is_interface(node) ? by_whole_and_name(node) : 0;
}

static uint64_t by_interface_position(const lw_node *node) {
    return is_interface(node) ? lw_mix(by_whole(node), node->position) : 0;
}

static uint64_t by_interface_form_and_position(const lw_node *node) {
    return is_interface(node) ? lw_mix(by_whole_form(node), node->position) : 0;
}

static uint64_t by_interface_role(const lw_node *node) {
    return is_interface(node) ? node->likeness[LW_ALIKE_IN_ROLE] : 0;
}

static size_t list_free_nodes(matcher *self, key_of *key) {
    size_t count = 0;
    for (int side = 0; side < 2; side++) {
        for (size_t i = 0; i < self->sides[side].nodes.count; i++) {
            lw_node *node = lw_outline_node(&self->sides[side], i);
            self->entries[count] = (entry){is_free(node) ? key(node) : 0, side, i, node};
            count += self->entries[count].key != 0;
        }
    }
    return count;
}

static void pair_by_key(matcher *self, key_of *key, bool needs_name) {
    pair_unique(self, self->entries, list_free_nodes(self, key), needs_name);
}

/* Nodes that nothing tells apart may be paired in any way, but each choice binds its neighbours. */
static void break_ties(matcher *self, key_of *key, lw_likeness loosest) {
    entry *entries = self->entries;
    size_t count = list_free_nodes(self, key);
    qsort(entries, count, sizeof *entries, compare_entries);
    for (size_t first = 0, end = 0; first < count; first = end) {
        size_t middle = first;
        for (; end < count && entries[end].key == entries[first].key; end++) {
            middle += entries[end].side == 0;
        }
        for (size_t a = first, b = middle; a < middle && b < end;) {
            if (is_free(entries[a].node) && is_free(entries[b].node)) {
                pair(self, entries[a].node, entries[b].node);
                spread(self, loosest);
            }
            a += !is_free(entries[a].node);
            b += !is_free(entries[b].node);
        }
    }
}

/* What was ambiguous from a pair may no longer be, once other pairs are made. */
static void spread_afresh(matcher *self, lw_likeness loosest) {
    memset(self->visited, 0, sizeof self->visited);
    spread(self, loosest);
}

static void match(matcher *self) {
    pair_by_key(self, by_whole, false);
    pair_by_key(self, by_whole_form, false);
    pair_by_key(self, by_past, true);
    pair_by_key(self, by_future, true);
    pair_by_key(self, by_weights, false);
    spread(self, LW_ALIKE_EXACTLY);
    break_ties(self, by_interface_whole_and_name, LW_ALIKE_EXACTLY);
    break_ties(self, by_interface_position, LW_ALIKE_EXACTLY);
    break_ties(self, by_whole_and_name, LW_ALIKE_EXACTLY);
    break_ties(self, by_whole, LW_ALIKE_EXACTLY);
    pair_by_key(self, by_future, false);
    spread(self, LW_ALIKE_EXACTLY);
    pair_by_key(self, by_past, false);
    spread_afresh(self, LW_ALIKE_EXACTLY);
    pair_by_key(self, by_names_around, false);
    spread(self, LW_ALIKE_IN_FORM);
    break_ties(self, by_interface_form_and_position, LW_ALIKE_IN_FORM);
    break_ties(self, by_whole_form, LW_ALIKE_IN_FORM);
    pair_by_key(self, by_future_form, false);
    pair_by_key(self, by_past_form, false);
    spread(self, LW_ALIKE_IN_TITLE);
    pair_by_key(self, by_interface_name, false);
    pair_by_key(self, by_interface_role, false);
    spread_afresh(self, LW_ALIKE_IN_KIND);
    break_ties(self, by_past, LW_ALIKE_IN_KIND);
    pair_by_key(self, by_name, false);
    spread_afresh(self, LW_ALIKE_IN_ROLE);
}

lw_status lw_outlines_match(lw_outline sides[2], lw_error *error) {
    matcher self = {
        .sides = sides,
        .pairs = calloc(sides[0].nodes.count + 1, sizeof *self.pairs),
        .entries = calloc(sides[0].nodes.count + sides[1].nodes.count + 1, sizeof *self.entries),
    };
    self.failed = self.pairs == NULL || self.entries == NULL;
    if (!self.failed) {
        match(&self);
    }
    free(self.pairs);
    free(self.entries);
    lw_list_free(&self.neighbours);
    return self.failed ? LW_NO_MEMORY(error) : LW_OK;
}

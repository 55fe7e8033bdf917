/* The structural diff: outline both networks, pair their nodes, and list what differs. */
#include "canon/comparer.h"
#include "diff/changes/weight_limits.h"
#include "replay/limits.h"

#include <stdlib.h>
#include <string.h>

typedef struct owned_changes {
    lw_changes result; /* First, so that a pointer to it is one to the whole. */
    lw_arena arena;
    lw_list changes;   /* lw_change */
    lw_list renamings; /* lw_renaming */
} owned_changes;

typedef struct listing {
    owned_changes *owned;
    lw_outline sides[2];
    lw_comparer comparer;
    lw_error *error;
} listing;

static const char *const role_names[] = {
    [LW_NODE_LAYER] = "layer", [LW_NODE_INPUT] = "input", [LW_NODE_OUTPUT] = "output"};

const char *lw_change_type_name(lw_change_type type) {
    return type == LW_CHANGE_ADDED ? "added" : type == LW_CHANGE_REMOVED ? "removed" : "changed";
}

/* Gives each node the nearest layer before it that b has. */
static void find_predecessors(const lw_outline *outline, int side) {
    for (size_t i = 0; i < outline->nodes.count; i++) {
        lw_node *node = lw_outline_node(outline, i);
        const lw_node *source = lw_node_source(node);
        const lw_node *in_b = source != NULL && side == 0 ? source->partner : source;
        node->after = in_b != NULL ? in_b->layer : source != NULL ? source->after : NULL;
    }
}

static lw_status add_change(listing *self, const lw_node *a, const lw_node *b) {
    const lw_node *nodes[2] = {a, b};
    const lw_node *shown = b != NULL ? b : a;
    lw_list *differences = &self->comparer.differences;
    lw_arena *arena = &self->owned->arena;
    lw_difference *worded = lw_arena_alloc(arena, differences->count, sizeof *worded);
    for (size_t i = 0; worded != NULL && i < differences->count; i++) {
        worded[i] = ((lw_node_difference *)differences->items)[i].worded;
    }
    lw_change change = {
        .type = a == NULL   ? LW_CHANGE_ADDED
                : b == NULL ? LW_CHANGE_REMOVED
                            : LW_CHANGE_CHANGED,
        .kind = shown->role == LW_NODE_LAYER ? lw_kind_name(shown->descriptor.kind)
                                             : role_names[shown->role],
        .after = shown->after,
        .differences = worded,
        .difference_count = differences->count,
    };
    lw_text title = {0};
    if (shown->role == LW_NODE_LAYER) {
        lw_text_title(&title, &shown->descriptor);
    } else if (shown->graph->owner != NULL) {
        lw_text_format(&title, "%s of %s", change.kind, shown->graph->owner->name);
    } else {
        lw_text_append(&title, change.kind);
    }
    change.title = title.failed ? NULL : lw_arena_string(arena, lw_text_string(&title));
    lw_text_free(&title);
    for (int side = 0; side < 2; side++) {
        const lw_node *node = nodes[side];
        if (node != NULL) {
            change.names[side] = node->name;
            change.layers[side] = node->layer;
            change.tensors[side] =
                node->layer != NULL ? lw_layer_output(node->layer, 0) : node->tensor;
        }
    }
    differences->count = 0;
    self->comparer.has_found_any = true;
    if (change.title == NULL || change.differences == NULL) {
        return LW_NO_MEMORY(self->error);
    }
    return lw_list_push(&self->owned->changes, &change, sizeof change, self->error);
}

/* Counts only the inputs or outputs that both sides have, so that a new one moves no other. */
static void rank_interface(const lw_outline *outline) {
    size_t counts[LW_COUNT(role_names)] = {0};
    for (size_t i = 0; i < outline->nodes.count; i++) {
        lw_node *node = lw_outline_node(outline, i);
        if (node->role != LW_NODE_LAYER && node->graph->owner == NULL && node->partner != NULL) {
            node->rank = counts[node->role]++;
        } else {
            node->rank = node->position;
        }
    }
}

static bool is_port_name(const lw_network *network, lw_node_role role, const char *name) {
    const lw_tensor *tensor = lw_network_find_tensor(network, name);
    return tensor != NULL && tensor->graph == network->main &&
           (role == LW_NODE_INPUT ? tensor->role == LW_TENSOR_INPUT : tensor->is_output);
}

/* Callers give and take tensors by position or by name, so neither may come to mean another. */
static void compare_port(listing *self, const lw_node *a, const lw_node *b) {
    lw_comparer *comparer = &self->comparer;
    bool is_main = b->graph->owner == NULL;
    bool goes_by_name =
        self->sides[0].network->ports_go_by_name || self->sides[1].network->ports_go_by_name;
    bool is_renamed = strcmp(a->name, b->name) != 0;
    if (a->rank != b->rank && a->position != b->position &&
        (!goes_by_name || !is_main || is_renamed)) {
        lw_note_counts(comparer, "position", a->position, b->position);
    }
    bool is_nameless = b->role == LW_NODE_OUTPUT && (self->sides[0].network->outputs_go_by_place ||
                                                     self->sides[1].network->outputs_go_by_place);
    if (is_main && is_renamed && !is_nameless &&
        is_port_name(self->sides[0].network, b->role, b->name)) {
        lw_note_words(comparer, LW_DIFFERS_IN_FORM, "name", a->name, b->name);
    }
}

/* A weight that is provably the other's, rounded, is counted and not listed. */
static void set_rounded_aside(listing *self) {
    lw_list *all = &self->comparer.differences;
    lw_node_difference *differences = all->items;
    size_t kept = 0;
    for (size_t i = 0; i < all->count; i++) {
        const lw_gap *gap = &differences[i].gap;
        if (differences[i].type != LW_DIFFERS_BY_ROUNDING || !gap->is_proven) {
            differences[kept++] = differences[i];
        } else if (gap->rounding == LW_WEIGHT_NUDGED) {
            self->comparer.totals.weights_refolded++;
        } else {
            self->comparer.totals.weights_rounded++;
        }
    }
    all->count = kept;
}

static lw_status list_pair(listing *self, const lw_node *a, const lw_node *b) {
    lw_compare_nodes(&self->comparer, a, b);
    set_rounded_aside(self);
    if (b->role != LW_NODE_LAYER) {
        compare_port(self, a, b);
    }
    self->comparer.totals.layers_paired += b->role == LW_NODE_LAYER;
    if (strcmp(a->name, b->name) != 0 && (b->role == LW_NODE_LAYER || b->graph->owner == NULL)) {
        lw_renaming renaming = {role_names[b->role], {a->name, b->name}};
        LW_TRY(lw_list_push(&self->owned->renamings, &renaming, sizeof renaming, self->error));
    }
    if (self->comparer.failed) {
        return LW_NO_MEMORY(self->error);
    }
    return self->comparer.differences.count > 0 ? add_change(self, a, b) : LW_OK;
}

/* The ports of a sub-graph come and go with its layer. */
static bool is_worth_listing(const listing *self, int side, const lw_node *node) {
    const lw_layer *owner = node->graph->owner;
    return node->role == LW_NODE_LAYER || owner == NULL ||
           self->sides[side].owners[owner->id]->partner != NULL;
}

/* Lists the removed nodes from `*next` up to the first that has a partner which is not yet listed.
 */
static lw_status list_removed(listing *self, size_t *next) {
    for (; *next < self->sides[0].nodes.count; ++*next) {
        const lw_node *node = lw_outline_node(&self->sides[0], *next);
        if (node->partner != NULL && !node->is_listed) {
            break;
        }
        if (node->partner == NULL && is_worth_listing(self, 0, node)) {
            LW_TRY(add_change(self, node, NULL));
        }
    }
    return LW_OK;
}

static lw_status list_changes(listing *self) {
    for (int side = 0; side < 2; side++) {
        find_predecessors(&self->sides[side], side);
        rank_interface(&self->sides[side]);
        for (size_t i = 0; i < self->sides[side].nodes.count; i++) {
            self->comparer.has_found_any |= lw_outline_node(&self->sides[side], i)->partner == NULL;
        }
    }
    size_t next = 0;
    for (size_t i = 0; i < self->sides[1].nodes.count; i++) {
        const lw_node *node = lw_outline_node(&self->sides[1], i);
        LW_TRY(list_removed(self, &next));
        if (node->partner != NULL) {
            node->partner->is_listed = true;
            LW_TRY(list_pair(self, node->partner, node));
        } else if (is_worth_listing(self, 1, node)) {
            LW_TRY(add_change(self, NULL, node));
        }
    }
    return list_removed(self, &next);
}

static lw_status refuse_to_agree(const listing *self, const lw_weight *weight) {
    size_t count = self->owned->result.weights_unread;
    const char *why = weight->tensor != NULL ? lw_tensor_missing(weight->tensor) : NULL;
    return LW_FAIL(self->error, LW_ERROR_INVALID,
                   "no change was found, but the values of %zu weight%s cannot be compared "
                   "(--allow-missing accepts that). \"%s\": %s",
                   count, count == 1 ? "" : "s", weight->name, why != NULL ? why : "it has none");
}

static lw_status find_changes(listing *self, const lw_changes_options *options) {
    lw_changes *result = &self->owned->result;
    for (int side = 0; side < 2; side++) {
        LW_TRY(lw_outline_open(&self->sides[side], result->networks[side],
                               result->normalised ? LW_OUTLINE_NORMALISED : LW_OUTLINE_LITERAL,
                               self->error));
    }
    LW_TRY(lw_outlines_match(self->sides, self->error));
    self->comparer = (lw_comparer){
        .sides = self->sides,
        .limits = lw_usual_weight_limits(),
        .totals = *result,
        .arena = &self->owned->arena,
    };
    self->comparer.limits.absolute = options->absolute;
    self->comparer.limits.relative = options->relative;
    LW_TRY(list_changes(self));
    *result = self->comparer.totals;
    result->changes = self->owned->changes.items;
    result->change_count = self->owned->changes.count;
    result->renamings = self->owned->renamings.items;
    result->renaming_count = self->owned->renamings.count;
    result->tensors_compared += result->weights_compared;
    if (result->change_count == 0 && self->comparer.out_of_reach != NULL &&
        !options->allow_missing) {
        return refuse_to_agree(self, self->comparer.out_of_reach);
    }
    return LW_OK;
}

lw_status lw_diff_networks(const lw_network *a, const lw_network *b,
                           const lw_changes_options *options, lw_changes **changes,
                           lw_error *error) {
    static const lw_changes_options defaults = {0};
    lw_error unread;
    options = options != NULL ? options : &defaults;
    *changes = NULL;
    LW_TRY(lw_check_limits(options->absolute, options->relative, error));
    listing self = {.owned = calloc(1, sizeof *self.owned),
                    .error = error != NULL ? error : &unread};
    if (self.owned == NULL) {
        return LW_NO_MEMORY(error);
    }
    self.owned->result = (lw_changes){
        .networks = {a, b},
        .normalised = options->reading == LW_READ_NORMALISED ||
                      (options->reading == LW_READ_BY_FORMAT && strcmp(a->format, b->format) != 0),
    };
    lw_status status = find_changes(&self, options);
    lw_comparer_close(&self.comparer);
    for (int side = 0; side < 2; side++) {
        lw_outline_close(&self.sides[side]);
    }
    if (status == LW_OK) {
        *changes = &self.owned->result;
    } else {
        lw_changes_free(&self.owned->result);
    }
    return status;
}

void lw_changes_free(lw_changes *changes) {
    owned_changes *owned = (owned_changes *)changes;
    if (owned != NULL) {
        lw_list_free(&owned->changes);
        lw_list_free(&owned->renamings);
        lw_arena_free(&owned->arena);
        free(owned);
    }
}

/* From a network to its tree of groups: the canonical form, a vertex for each node, the passes that
 * merge vertices, and then each layer's place. */
#include "canon/groups/vertex.h"

#include <stdlib.h>

enum {
    MOST_ROUNDS = 6, /* Blocks inside blocks. */
};

typedef struct pass {
    lw_matcher *matchers[4];
    bool goes_backwards; /* So that the longest spelling is tried first. */
    bool repeats;
} pass;

static const pass passes[] = {
    {{lw_match_activation, lw_match_norm, lw_match_rotary}, .goes_backwards = true},
    {.matchers = {lw_match_trimmings}},
    {.matchers = {lw_match_attention, lw_match_gated_mlp, lw_match_squeeze_excite}},
    {.matchers = {lw_match_mlp, lw_match_inverted, lw_match_separable}},
    {{lw_match_residual, lw_match_branches}, .repeats = true},
    {.matchers = {lw_match_transformer}},
    {.matchers = {lw_match_stage}},
};

static lw_status run_pass(lw_grouper *self, const pass *chosen) {
    for (int round = 0; round < (chosen->repeats ? MOST_ROUNDS : 1); round++) {
        size_t count = self->order.count;
        for (size_t i = 0; i < count; i++) {
            lw_vertex *vertex = lw_vertex_at(self, chosen->goes_backwards ? count - 1 - i : i);
            for (size_t j = 0; chosen->matchers[j] != NULL && lw_is_free(vertex); j++) {
                LW_TRY(chosen->matchers[j](self, vertex));
            }
        }
        if (!self->has_merged) {
            break;
        }
        lw_relink(self);
    }
    return LW_OK;
}

static lw_status merge_all(lw_grouper *self, lw_vertex **whole) {
    lw_relink(self);
    for (size_t i = 0; i < LW_COUNT(passes); i++) {
        LW_TRY(run_pass(self, &passes[i]));
    }
    LW_TRY(lw_find_pyramid(self));
    LW_TRY(lw_reorder_vertices(self));
    LW_TRY(run_pass(self, &(pass){.matchers = {lw_match_heads}}));
    LW_TRY(lw_find_output_heads(self));
    LW_TRY(lw_reorder_vertices(self));
    LW_TRY(lw_find_arithmetic(self));
    LW_TRY(run_pass(self, &(pass){.matchers = {lw_match_period}}));
    return lw_find_sections(self, whole);
}

static lw_vertex *vertex_of(const lw_grouping *self, const lw_tensor *tensor) {
    const lw_node *node = tensor != NULL ? self->outline.values[tensor->id].node : NULL;
    lw_vertex *vertex = node != NULL && node->is_live ? self->by_node[node->index] : NULL;
    return vertex != NULL && !vertex->is_port ? vertex : NULL;
}

static lw_vertex *host_of(const lw_grouping *self, const lw_layer *layer) {
    for (size_t i = 0; i < layer->output_count; i++) {
        const lw_tensor *output = layer->outputs[i];
        for (size_t j = 0; output != NULL && j < output->user_count; j++) {
            if (self->by_layer[output->users[j]->id] != NULL) {
                return self->by_layer[output->users[j]->id];
            }
        }
    }
    return NULL;
}

/* A layer without a vertex of its own was folded into the one before it, as a bias is, or taken
 * into the one after it, or is tucked away. Its users have their places already. */
static void place_layer(lw_grouping *self, const lw_layer *layer) {
    const lw_tensor *result = lw_layer_output(layer, 0);
    const lw_node *node = result != NULL ? self->outline.values[result->id].node : NULL;
    lw_kind kind = layer->descriptor.kind;
    lw_vertex *maker = vertex_of(self, result);
    lw_vertex *host = host_of(self, layer);
    bool is_folded = maker != NULL && maker->group.graph == layer->graph && !lw_only_passes(kind) &&
                     kind != LW_KIND_BRANCH;
    bool is_taken_in = node != NULL && !node->is_live && node->layer == layer && host != NULL &&
                       host->group.graph == layer->graph && !lw_only_passes(kind) &&
                       kind != LW_KIND_PAD;
    lw_membership *membership = &self->memberships[layer->id];
    if (node != NULL && node->role == LW_NODE_LAYER && node->last != layer &&
        node->layer != layer) {
        /* It changes nothing, unless its node went on to fold in a later layer too. */
        is_folded &= node->last != NULL && node->last->id > layer->id;
    }
    if (is_folded || is_taken_in) {
        *membership = LW_MEMBER_COMPUTES;
    } else {
        *membership =
            node != NULL && layer->input_count > 0 ? LW_MEMBER_PASSES : LW_MEMBER_PREPARES;
    }
    self->by_layer[layer->id] = is_folded || host == NULL ? maker : host;
}

static void place_layers(lw_grouper *self) {
    lw_grouping *grouping = self->grouping;
    for (size_t i = self->graph->layers.count; i-- > 0;) {
        const lw_layer *layer = lw_graph_layer(self->graph, i);
        if (grouping->by_layer[layer->id] == NULL) {
            place_layer(grouping, layer);
        }
        bool is_apart = self->apart != NULL && self->apart[layer->id];
        for (lw_vertex *vertex = grouping->by_layer[layer->id]; is_apart && vertex != NULL;
             vertex = (lw_vertex *)vertex->group.parent) {
            vertex->is_apart = true;
        }
    }
}

/* The sub-graph of one of `graph`'s layers that is or holds `inner`; NULL if there is none. */
static const lw_graph *branch_towards(const lw_graph *graph, const lw_graph *inner) {
    while (inner->owner != NULL && inner->owner->graph != graph) {
        inner = inner->owner->graph;
    }
    return inner->owner != NULL ? inner : NULL;
}

static lw_status group_graph(lw_grouper self, size_t *next, lw_vertex **whole);

/* A layer's sub-graphs come just before it among the nodes. */
static lw_status add_nodes(lw_grouper *self, size_t *next, lw_list *bodies) {
    const lw_outline *outline = &self->grouping->outline;
    while (*next < outline->nodes.count) {
        const lw_node *node = lw_outline_node(outline, *next);
        if (node->graph == self->graph) {
            LW_TRY(lw_add_node(self, node, bodies));
            lw_vertex *vertex = self->grouping->by_node[(*next)++];
            if (vertex != NULL && vertex->node == node) {
                self->grouping->by_layer[node->layer->id] = vertex;
            }
            bodies->count = 0;
            continue;
        }
        lw_grouper inner = *self;
        inner.graph = branch_towards(self->graph, node->graph);
        inner.order = (lw_list){0};
        if (inner.graph == NULL) {
            break;
        }
        lw_vertex *body = NULL;
        LW_TRY(group_graph(inner, next, &body));
        LW_TRY(lw_list_push(bodies, &body, sizeof body, self->error));
    }
    return LW_OK;
}

static lw_status group_graph(lw_grouper self, size_t *next, lw_vertex **whole) {
    lw_list bodies = {0};
    lw_status status = add_nodes(&self, next, &bodies);
    if (status == LW_OK) {
        place_layers(&self);
        status = merge_all(&self, whole);
    }
    lw_list_free(&bodies);
    lw_list_free(&self.order);
    return status;
}

static lw_status build(lw_grouping *self, const lw_network *network, const bool *apart,
                       lw_error *error) {
    lw_outline *outline = &self->outline;
    LW_TRY(lw_outline_open(outline, network, LW_OUTLINE_SKETCHED, error));
    size_t layers = network->layers.count + 1;
    self->by_node =
        lw_arena_alloc(&outline->arena, outline->nodes.count + 1, sizeof *self->by_node);
    self->by_layer = lw_arena_alloc(&outline->arena, layers, sizeof *self->by_layer);
    self->memberships = lw_arena_alloc(&outline->arena, layers, sizeof *self->memberships);
    if (self->by_node == NULL || self->by_layer == NULL || self->memberships == NULL) {
        return LW_NO_MEMORY(error);
    }
    for (size_t i = 0; i < outline->nodes.count; i++) {
        lw_outline_node(outline, i)->index = i;
    }
    size_t stamps = 0;
    size_t next = 0;
    lw_vertex *root = NULL;
    lw_grouper grouper = {self, network->main, apart, .stamps = &stamps, .error = error};
    LW_TRY(group_graph(grouper, &next, &root));
    self->root = &root->group;
    return LW_OK;
}

lw_status lw_group_network(const lw_network *network, const bool *apart, lw_grouping **grouping,
                           lw_error *error) {
    *grouping = calloc(1, sizeof **grouping);
    lw_status status =
        *grouping != NULL ? build(*grouping, network, apart, error) : LW_NO_MEMORY(error);
    if (status != LW_OK) {
        lw_grouping_free(*grouping);
        *grouping = NULL;
    }
    return status;
}

void lw_grouping_free(lw_grouping *grouping) {
    if (grouping != NULL) {
        lw_outline_close(&grouping->outline);
        lw_list_free(&grouping->groups);
        free(grouping);
    }
}

const lw_group *lw_grouping_root(const lw_grouping *grouping) {
    return grouping->root;
}

size_t lw_grouping_count(const lw_grouping *grouping) {
    return grouping->groups.count;
}

const lw_group *lw_grouping_group(const lw_grouping *grouping, size_t id) {
    return id < grouping->groups.count ? &((lw_vertex **)grouping->groups.items)[id]->group : NULL;
}

const lw_group *lw_group_of(const lw_grouping *grouping, const lw_layer *layer) {
    const lw_vertex *vertex = grouping->by_layer[layer->id];
    return vertex != NULL ? &vertex->group : NULL;
}

/* The layers of a sub-graph that no output needs were never given a place. */
lw_membership lw_membership_of(const lw_grouping *grouping, const lw_layer *layer) {
    lw_membership membership = grouping->memberships[layer->id];
    return membership == LW_MEMBER_COMPUTES && grouping->by_layer[layer->id] == NULL
               ? LW_MEMBER_PREPARES
               : membership;
}

const char *lw_idiom_name(lw_idiom idiom) {
    static const char *const names[LW_IDIOM_COUNT] = {
        [LW_IDIOM_LAYER] = "layer",
        [LW_IDIOM_CONV] = "conv",
        [LW_IDIOM_DENSE] = "dense",
        [LW_IDIOM_ACTIVATION] = "activation",
        [LW_IDIOM_NORM] = "norm",
        [LW_IDIOM_EMBEDDING] = "embedding",
        [LW_IDIOM_POSITIONS] = "positions",
        [LW_IDIOM_SHUFFLE] = "shuffle",
        [LW_IDIOM_ROTARY] = "rotary",
        [LW_IDIOM_ATTENTION] = "attention",
        [LW_IDIOM_MLP] = "mlp",
        [LW_IDIOM_GATED_MLP] = "gated_mlp",
        [LW_IDIOM_SQUEEZE_EXCITE] = "squeeze_excite",
        [LW_IDIOM_SEPARABLE] = "separable",
        [LW_IDIOM_INVERTED] = "inverted",
        [LW_IDIOM_JOIN] = "join",
        [LW_IDIOM_RESIDUAL] = "residual",
        [LW_IDIOM_BRANCHES] = "branches",
        [LW_IDIOM_TRANSFORMER] = "transformer",
        [LW_IDIOM_CHAIN] = "chain",
        [LW_IDIOM_REPEAT] = "repeat",
        [LW_IDIOM_STAGE] = "stage",
        [LW_IDIOM_HEADS] = "heads",
        [LW_IDIOM_PYRAMID] = "pyramid",
        [LW_IDIOM_ARITHMETIC] = "arithmetic",
        [LW_IDIOM_CONTROL] = "control",
        [LW_IDIOM_GRAPH] = "graph",
        [LW_IDIOM_SECTION] = "section",
    };
    return (size_t)idiom < LW_COUNT(names) ? names[idiom] : NULL;
}

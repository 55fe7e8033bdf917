/* Blocks: paths that part at one tensor and meet again, and the transformer's pair of them. */
#include "canon/groups/vertex.h"

enum {
    LONGEST_SHORTCUT = 3,
};

static bool is_sum(const lw_vertex *vertex) {
    return vertex->input_count == 2 &&
           (lw_does(vertex, LW_ARITHMETIC_ADD) || lw_is_kind(vertex, LW_KIND_SKIP_LAYER_NORM));
}

/* A shortcut may change the sizes to those of the branch, or be scaled. */
static bool may_be_on_shortcut(const lw_vertex *vertex) {
    return lw_sole_user(vertex) != NULL && vertex->input_count == 1 &&
           (lw_is_idiom(vertex, LW_IDIOM_CONV) || lw_is_plain(vertex) ||
            lw_is_idiom(vertex, LW_IDIOM_DENSE) ||
            (lw_is_free(vertex) && vertex->group.facts.stride > 0 && !vertex->has_weights));
}

/* A path that goes down in resolution and up again is a U-Net's or a pyramid's. */
static bool is_block(const lw_members *members, const lw_vertex *end) {
    bool has_weights = false;
    bool shrinks = false;
    bool upsamples = false;
    for (size_t i = 0; i < members->count; i++) {
        const lw_vertex *member = members->items[i];
        has_weights |= member->has_weights;
        shrinks |= member->group.facts.stride > 1;
        upsamples |= member->upsamples;
    }
    return has_weights && !(shrinks && upsamples) && lw_members_end_in(members, end);
}

/* Takes in the norm or the activation after the join, unless the block begins with its own. */
static lw_status finish_join(lw_grouper *self, lw_members *members, lw_vertex *join) {
    lw_vertex *next = lw_follower(join);
    bool is_wanted = (lw_is_idiom(next, LW_IDIOM_NORM) || lw_is_idiom(next, LW_IDIOM_ACTIVATION)) &&
                     join->group.facts.activation.function == LW_ACTIVATION_NONE &&
                     join->group.facts.norm == LW_NORM_NONE;
    for (size_t i = 0; is_wanted && i < members->count; i++) {
        is_wanted = members->items[i]->group.idiom != next->group.idiom;
    }
    if (!is_wanted) {
        join->group.idiom = LW_IDIOM_JOIN;
        return LW_OK;
    }
    lw_vertex *merged = NULL;
    LW_TRY(lw_merge(self, LW_IDIOM_JOIN, (lw_vertex *[]){join, next}, 2, join, &merged));
    merged->group.facts = next->group.facts;
    for (size_t i = 0; i < members->count; i++) {
        members->items[i] = members->items[i] == join ? merged : members->items[i];
    }
    return LW_OK;
}

/* A residual block's stride is that of its shortcut, since its branch may shrink only on the way.
 */
static void read_path(lw_vertex *block) {
    lw_group_facts *facts = &block->group.facts;
    *facts = (lw_group_facts){.stride = 1};
    for (size_t i = 0; i < block->group.child_count; i++) {
        const lw_group *child = block->group.children[i];
        if (!child->is_shortcut && child->facts.width > 0) {
            facts->width = child->facts.width;
        }
        if ((child->is_shortcut || block->group.idiom == LW_IDIOM_BRANCHES) &&
            child->facts.stride > facts->stride) {
            facts->stride = child->facts.stride;
        }
    }
}

static lw_status merge_residual(lw_grouper *self, lw_members *members, lw_vertex *sum) {
    LW_TRY(finish_join(self, members, sum));
    lw_vertex *merged = NULL;
    LW_TRY(lw_merge(self, LW_IDIOM_RESIDUAL, members->items, members->count, sum, &merged));
    const lw_group *first = merged->group.children[0];
    read_path(merged);
    if (members->count == 2 && first->idiom == LW_IDIOM_INVERTED && !first->facts.has_shortcut) {
        merged->group.idiom = LW_IDIOM_INVERTED;
        merged->group.layer = first->layer;
        merged->group.descriptor = first->descriptor;
        merged->group.facts = first->facts;
    }
    merged->group.facts.has_shortcut = true;
    return LW_OK;
}

/* Where a block that begins with its activation has a projection, both paths take that. */
static bool preactivates(const lw_vertex *fork) {
    return lw_is_free(fork) && !fork->has_weights && !fork->is_output &&
           fork->group.idiom != LW_IDIOM_JOIN && fork->input_count == 1 &&
           fork->group.facts.activation.function != LW_ACTIVATION_NONE;
}

/* The shorter shortcut is tried first, on either side. */
lw_status lw_match_residual(lw_grouper *self, lw_vertex *vertex) {
    if (!is_sum(vertex)) {
        return LW_OK;
    }
    lw_vertex *forks[2] = {vertex->inputs[0], vertex->inputs[1]};
    for (size_t tried = 0; tried < 2 * (size_t)(LONGEST_SHORTCUT + 1); tried++) {
        size_t side = tried % 2;
        lw_vertex *fork = forks[side];
        lw_vertex *branch = vertex->inputs[!side];
        if (fork == NULL) {
            continue;
        }
        forks[side] = may_be_on_shortcut(fork) ? fork->inputs[0] : NULL;
        lw_members members;
        lw_members_start(&members);
        if (fork->user_count > 1 && fork->index < branch->index) {
            lw_members_between(self, &members, fork, vertex);
        }
        if (lw_members_have(&members, branch) && is_block(&members, vertex)) {
            for (lw_vertex *step = vertex->inputs[side]; step != fork; step = step->inputs[0]) {
                step->group.is_shortcut = true;
            }
            if (fork != vertex->inputs[side] && preactivates(fork) &&
                lw_members_using(&members, fork) == fork->user_count) {
                lw_members_add(&members, fork);
            }
            return merge_residual(self, &members, vertex);
        }
    }
    return LW_OK;
}

/* Goes back from the join, latest first, until all paths have met. Gives where, or NULL. */
static lw_vertex *find_fork(lw_members *members, lw_vertex *join) {
    lw_members open = {{join}, .count = 1};
    while (!members->is_full && !open.is_full) {
        size_t latest = 0;
        for (size_t i = 1; i < open.count; i++) {
            latest = open.items[i]->index > open.items[latest]->index ? i : latest;
        }
        lw_vertex *step = open.items[latest];
        if (step != join && open.count == 1) {
            return step;
        }
        if (!lw_is_free(step) || step->input_count == 0 || step->input_count > LW_MOST_MEMBERS ||
            (step != join && lw_members_using(members, step) < step->user_count)) {
            return NULL;
        }
        open.items[latest] = open.items[--open.count];
        lw_members_add(members, step);
        for (size_t i = 0; i < step->input_count; i++) {
            lw_members_add(&open, step->inputs[i]);
        }
    }
    return NULL;
}

static bool joins_reshaped(const lw_vertex *join) {
    const lw_tensor *first = lw_layer_input(join->node->layer, 0);
    lw_kind kind = first != NULL && first->producer != NULL ? first->producer->descriptor.kind
                                                            : LW_KIND_OPAQUE;
    return kind == LW_KIND_RESHAPE || kind == LW_KIND_FLATTEN;
}

static int64_t channels_of(const lw_vertex *join) {
    const lw_node *node = join->node;
    const lw_tensor *result = lw_layer_output(node->layer, 0);
    lw_shape shape =
        result != NULL ? lw_ordered_shape(node->frame, &result->array.shape) : (lw_shape){0};
    return shape.rank == 4 && shape.dims[1] > 0 ? shape.dims[1] : 0;
}

lw_status lw_match_branches(lw_grouper *self, lw_vertex *vertex) {
    lw_members members;
    lw_members_start(&members);
    bool joins = vertex->input_count > 1 && lw_is_kind(vertex, LW_KIND_CONCAT);
    lw_vertex *fork = joins ? find_fork(&members, vertex) : NULL;
    bool shrinks = false;
    for (size_t i = 0; fork != NULL && i < members.count; i++) {
        shrinks |= members.items[i]->group.facts.stride > 1;
    }
    /* Features of several resolutions that are flattened and joined are a detector's heads. */
    if (fork == NULL || !is_block(&members, vertex) || (shrinks && joins_reshaped(vertex))) {
        return LW_OK;
    }
    if (lw_is_kind(fork, LW_KIND_SPLIT) && !fork->is_output &&
        lw_members_using(&members, fork) == fork->user_count) {
        lw_members_add(&members, fork);
    }
    if (lw_is_idiom(lw_follower(vertex), LW_IDIOM_SHUFFLE)) {
        lw_members_add(&members, lw_follower(vertex));
    }
    lw_vertex *merged = NULL;
    vertex->group.idiom = LW_IDIOM_JOIN;
    LW_TRY(lw_merge(self, LW_IDIOM_BRANCHES, members.items, members.count, vertex, &merged));
    read_path(merged);
    merged->group.facts.width = channels_of(vertex);
    merged->group.facts.heads = (int64_t)vertex->input_count;
    return LW_OK;
}

/* A residual block's child of one of two idioms, or NULL. */
static const lw_group *sublayer(const lw_vertex *block, lw_idiom one, lw_idiom other) {
    for (size_t i = 0; lw_is_idiom(block, LW_IDIOM_RESIDUAL) && i < block->group.child_count; i++) {
        const lw_group *child = block->group.children[i];
        if (child->idiom == one || child->idiom == other) {
            return child;
        }
    }
    return NULL;
}

/* Attention, perhaps more attention, and an MLP, each with its shortcut or all within one. */
lw_status lw_match_transformer(lw_grouper *self, lw_vertex *vertex) {
    const lw_group *attention = sublayer(vertex, LW_IDIOM_ATTENTION, LW_IDIOM_ATTENTION);
    if (attention == NULL) {
        return LW_OK;
    }
    lw_members members = {{vertex}, .count = 1};
    const lw_group *mlp = sublayer(vertex, LW_IDIOM_MLP, LW_IDIOM_GATED_MLP);
    bool is_cross = attention->facts.is_cross;
    for (lw_vertex *last = vertex; mlp == NULL; lw_members_add(&members, last)) {
        last = last->user_count == 1 ? last->user : NULL;
        const lw_group *more = sublayer(last, LW_IDIOM_ATTENTION, LW_IDIOM_ATTENTION);
        mlp = sublayer(last, LW_IDIOM_MLP, LW_IDIOM_GATED_MLP);
        if (last == NULL || (mlp == NULL && (more == NULL || members.count > 1))) {
            return LW_OK;
        }
        is_cross |= more != NULL && more->facts.is_cross;
    }
    lw_vertex *merged = NULL;
    LW_TRY(lw_merge(self, LW_IDIOM_TRANSFORMER, members.items, members.count, vertex, &merged));
    merged->group.facts = attention->facts;
    merged->group.facts.is_cross = is_cross;
    merged->group.facts.width = mlp->facts.width;
    return LW_OK;
}

/* Attention with its projections, and the rotary embedding within it. */
#include "canon/groups/vertex.h"

enum {
    FARTHEST = 8, /* Steps between a softmax and each of its products. */
};

static bool negates(const lw_vertex *vertex) {
    return (lw_is_kind(vertex, LW_KIND_UNARY) &&
            vertex->node->descriptor.as.unary.function == LW_UNARY_NEGATE) ||
           (lw_does(vertex, LW_ARITHMETIC_MULTIPLY) && lw_number_at(vertex, 1) == -1);
}

/* What the vertex takes a part of, or NULL. */
static lw_vertex *whole_of(const lw_grouper *self, const lw_vertex *vertex) {
    bool takes_part = lw_is_kind(vertex, LW_KIND_STRIDED_SLICE) ||
                      lw_is_kind(vertex, LW_KIND_SPLIT) || lw_is_kind(vertex, LW_KIND_GATHER);
    return takes_part ? lw_feeder(self, vertex, 0) : NULL;
}

static bool joins_two(const lw_vertex *vertex) {
    return (lw_is_kind(vertex, LW_KIND_CONCAT) || lw_is_kind(vertex, LW_KIND_STACK)) &&
           vertex->node->input_count == 2;
}

/* x, if the vertex joins minus one half of x with the other half. */
static lw_vertex *turned(const lw_grouper *self, const lw_vertex *vertex) {
    if (!joins_two(vertex) || !negates(lw_feeder(self, vertex, 0))) {
        return NULL;
    }
    lw_vertex *whole = whole_of(self, lw_feeder(self, vertex, 1));
    return whole == whole_of(self, lw_sole_input(lw_feeder(self, vertex, 0))) ? whole : NULL;
}

/* x * cos + turned(x) * sin */
static lw_vertex *read_turned_sum(const lw_grouper *self, const lw_vertex *sum) {
    for (size_t i = 0; lw_does(sum, LW_ARITHMETIC_ADD) && i < 4; i++) {
        const lw_vertex *straight = lw_feeder(self, sum, i / 2);
        const lw_vertex *crossed = lw_feeder(self, sum, 1 - i / 2);
        lw_vertex *x = lw_does(crossed, LW_ARITHMETIC_MULTIPLY)
                           ? turned(self, lw_feeder(self, crossed, i % 2))
                           : NULL;
        if (x != NULL && lw_does(straight, LW_ARITHMETIC_MULTIPLY) &&
            (lw_feeder(self, straight, 0) == x || lw_feeder(self, straight, 1) == x)) {
            return x;
        }
    }
    return NULL;
}

/* The halves a * cos - b * sin and a * sin + b * cos, joined. */
static lw_vertex *read_joined_halves(const lw_grouper *self, const lw_vertex *join) {
    if (!joins_two(join) || !lw_does(lw_feeder(self, join, 0), LW_ARITHMETIC_SUBTRACT) ||
        !lw_does(lw_feeder(self, join, 1), LW_ARITHMETIC_ADD)) {
        return NULL;
    }
    lw_vertex *x = NULL;
    for (size_t i = 0; i < 4; i++) {
        const lw_vertex *term = lw_feeder(self, lw_feeder(self, join, i / 2), i % 2);
        lw_vertex *whole =
            lw_does(term, LW_ARITHMETIC_MULTIPLY) ? whole_of(self, lw_feeder(self, term, 0)) : NULL;
        if (whole == NULL || (x != NULL && whole != x)) {
            return NULL;
        }
        x = whole;
    }
    return x;
}

lw_status lw_match_rotary(lw_grouper *self, lw_vertex *vertex) {
    lw_vertex *x = read_turned_sum(self, vertex);
    x = x != NULL ? x : read_joined_halves(self, vertex);
    if (x == NULL) {
        return LW_OK;
    }
    lw_members members;
    lw_members_start(&members);
    lw_members_between(self, &members, x, vertex);
    lw_vertex *merged = NULL;
    return lw_members_end_in(&members, vertex)
               ? lw_merge(self, LW_IDIOM_ROTARY, members.items, members.count, vertex, &merged)
               : LW_OK;
}

static bool multiplies_two(const lw_grouper *self, const lw_vertex *vertex) {
    return (lw_is_kind(vertex, LW_KIND_MATMUL) || lw_is_kind(vertex, LW_KIND_EINSUM)) &&
           lw_feeder(self, vertex, 0) != NULL && lw_feeder(self, vertex, 1) != NULL;
}

/* Adds the path back from the scores to their product, past scales and masks. */
static bool find_scores(const lw_grouper *self, lw_members *members, lw_vertex *vertex, int steps) {
    bool is_inner = lw_sole_user(vertex) != NULL ||
                    (!vertex->is_output && lw_members_using(members, vertex) == vertex->user_count);
    bool is_found = is_inner && multiplies_two(self, vertex);
    bool may_pass = steps > 0 && is_inner && lw_is_plain(vertex) && vertex->input_count <= 3;
    for (size_t i = 0; may_pass && !is_found && i < vertex->input_count; i++) {
        is_found = find_scores(self, members, vertex->inputs[i], steps - 1);
    }
    if (is_found) {
        lw_members_add(members, vertex);
    }
    return is_found;
}

/* PyTorch replaces the NaN of a row that is fully masked, which it tells from the softmax or from
 * the scores. Adds the layers that do so, and gives the last; or else the softmax itself. */
static lw_vertex *find_guard(const lw_grouper *self, lw_members *members, lw_vertex *softmax) {
    lw_vertex *guard = softmax->user;
    if (softmax->is_output || !lw_is_kind(guard, LW_KIND_WHERE) ||
        lw_feeder(self, guard, 2) != softmax) {
        return softmax;
    }
    size_t count = members->count;
    lw_vertex *test = lw_feeder(self, guard, 0);
    for (int step = 0; step < FARTHEST && test != softmax && test != softmax->inputs[0] &&
                       lw_sole_user(test) != NULL && lw_is_plain(test);
         step++) {
        lw_members_add(members, test);
        test = lw_sole_input(test);
    }
    lw_members_add(members, guard);
    if ((test == softmax || test == softmax->inputs[0]) &&
        lw_members_using(members, softmax) == softmax->user_count) {
        return guard;
    }
    members->count = count;
    return softmax;
}

/* Adds the layers from the product of queries and keys to that with the values, which it gives. */
static lw_vertex *find_core(const lw_grouper *self, lw_members *members, lw_vertex *softmax) {
    if (softmax->node->descriptor.as.softmax.function != LW_SOFTMAX_PLAIN ||
        softmax->input_count != 1) {
        return NULL;
    }
    lw_members_add(members, softmax);
    lw_vertex *next = find_guard(self, members, softmax);
    if (!find_scores(self, members, softmax->inputs[0], FARTHEST)) {
        return NULL;
    }
    for (int step = 0; step < FARTHEST && next != NULL; step++) {
        lw_members_add(members, next);
        if (multiplies_two(self, next)) {
            return next;
        }
        next = lw_is_plain(next) ? lw_sole_user(next) : NULL;
    }
    return NULL;
}

static bool is_projection(const lw_vertex *vertex) {
    return lw_is_idiom(vertex, LW_IDIOM_DENSE) ||
           (lw_is_idiom(vertex, LW_IDIOM_CONV) && !vertex->group.facts.is_depthwise);
}

static bool lies_within(const lw_grouper *self, const lw_vertex *vertex) {
    return is_projection(vertex) || lw_is_plain(vertex) || lw_is_idiom(vertex, LW_IDIOM_ROTARY) ||
           lw_is_idiom(vertex, LW_IDIOM_NORM) || lw_is_idiom(vertex, LW_IDIOM_POSITIONS) ||
           multiplies_two(self, vertex);
}

/* Takes in what only the members use, as far back as the projections. Says if it reached any. */
static bool take_projections(const lw_grouper *self, lw_members *members) {
    bool has_projection = false;
    for (size_t i = 0; i < members->count; i++) {
        const lw_vertex *member = members->items[i];
        has_projection |= is_projection(member);
        for (size_t j = 0; !is_projection(member) && j < member->input_count; j++) {
            lw_vertex *input = member->inputs[j];
            if (lies_within(self, input) && input->user_count <= members->count &&
                lw_members_using(members, input) == input->user_count) {
                lw_members_add(members, input);
            }
        }
    }
    return has_projection && !members->is_full;
}

static bool feeds(const lw_vertex *source, const lw_vertex *user) {
    for (size_t i = 0; i < user->input_count; i++) {
        if (user->inputs[i] == source) {
            return true;
        }
    }
    return false;
}

static bool is_fused(const lw_vertex *vertex) {
    return lw_is_kind(vertex, LW_KIND_ATTENTION) || lw_is_kind(vertex, LW_KIND_SELF_ATTENTION) ||
           lw_is_kind(vertex, LW_KIND_CACHED_ATTENTION);
}

static bool has_input(const lw_vertex *vertex, size_t index) {
    return lw_layer_input(vertex->node->layer, index) != NULL &&
           index < lw_layer_data_input_count(vertex->node->layer);
}

static void read_fused(const lw_vertex *core, lw_group_facts *facts) {
    enum {
        PAST = 4, /* Places among the inputs. */
        COS = 6,
    };
    const lw_descriptor *descriptor = &core->node->descriptor;
    facts->heads = lw_field_named(descriptor, "heads").integer;
    facts->key_heads = lw_field_named(descriptor, "key_heads").integer;
    facts->has_cache = has_input(core, PAST);
    facts->has_rotary = descriptor->kind == LW_KIND_CACHED_ATTENTION && has_input(core, COS);
}

/* `mixed` is [batch, heads, length, size], or has the heads within another axis. */
static void read_sizes(const lw_vertex *end, lw_group_facts *facts, int64_t joined_width) {
    const lw_tensor *mixed = lw_layer_output(end->node->layer, 0);
    const lw_shape *shape = mixed != NULL ? &mixed->array.shape : &(lw_shape){0};
    bool is_joined = is_fused(end) && shape->rank != 4;
    facts->head_size = is_joined ? 0 : lw_last_size(mixed);
    joined_width = is_joined && joined_width == 0 ? lw_last_size(mixed) : joined_width;
    if (facts->heads <= 0 && facts->head_size > 0 && joined_width > 0) {
        facts->heads = joined_width % facts->head_size == 0 ? joined_width / facts->head_size : 0;
    }
    if (facts->heads <= 0 && shape->rank == 4 && !lw_is_kind(end, LW_KIND_EINSUM)) {
        facts->heads = shape->dims[1];
    }
    facts->heads = facts->heads > 0 ? facts->heads : 0;
    if (facts->head_size == 0 && facts->heads > 0 && joined_width % facts->heads == 0) {
        facts->head_size = joined_width / facts->heads;
    }
}

static void read_members(const lw_members *members, lw_group_facts *facts) {
    const lw_vertex *source = NULL;
    size_t projections = 0;
    int64_t narrowest = INT64_MAX;
    for (size_t i = 0; i < members->count; i++) {
        const lw_vertex *member = members->items[i];
        facts->has_rotary |= member->group.idiom == LW_IDIOM_ROTARY;
        for (size_t j = 0; joins_two(member) && j < member->input_count; j++) {
            facts->has_cache |= member->inputs[j]->is_port;
        }
        if (!is_projection(member) || member->input_count != 1) {
            continue;
        }
        const lw_vertex *own = member->inputs[0];
        source = source != NULL ? source : own;
        facts->is_cross |= own != source && !feeds(own, source) && !feeds(source, own);
        narrowest = member->group.facts.width < narrowest ? member->group.facts.width : narrowest;
        projections++;
    }
    if (facts->key_heads <= 0 && projections == 3 && facts->head_size > 0 &&
        narrowest % facts->head_size == 0) {
        facts->key_heads = narrowest / facts->head_size;
    }
    facts->key_heads =
        facts->key_heads > 0 && facts->key_heads < facts->heads ? facts->key_heads : 0;
}

lw_status lw_match_attention(lw_grouper *self, lw_vertex *vertex) {
    lw_members members;
    lw_members_start(&members);
    lw_group_facts facts = {0};
    lw_vertex *end = lw_is_kind(vertex, LW_KIND_SOFTMAX) ? find_core(self, &members, vertex) : NULL;
    if (is_fused(vertex)) {
        end = vertex;
        lw_members_add(&members, vertex);
        read_fused(vertex, &facts);
    }
    if (end == NULL) {
        return LW_OK;
    }
    size_t core = members.count;
    if (lw_is_kind(vertex, LW_KIND_SELF_ATTENTION) || !take_projections(self, &members)) {
        members.count = core;
        members.is_full = false;
    }
    /* The cache is an output beside the result. */
    lw_vertex *last = end->user_count == 1 && is_projection(end->user) ? end->user : NULL;
    read_sizes(end, &facts, last != NULL ? last->group.facts.input_width : 0);
    read_members(&members, &facts);
    if (last != NULL && last->input_count == 1) {
        facts.width = last->group.facts.width;
        lw_members_add(&members, last);
    }
    lw_vertex *merged = NULL;
    LW_TRY(lw_merge(self, LW_IDIOM_ATTENTION, members.items, members.count, vertex, &merged));
    merged->group.facts = facts;
    merged->has_weights = true;
    return LW_OK;
}

/* Small runs of layers that are known by one name: a convolution with its norm and activation, an
 * MLP, squeeze-and-excite, and the separable and inverted convolutions. */
#include "canon/groups/vertex.h"

enum {
    LONGEST_GATE = 6,
};

static bool is_activated(const lw_vertex *vertex) {
    return vertex->group.facts.activation.function != LW_ACTIVATION_NONE;
}

/* It scales or shifts by a number, or by one for each channel. */
static bool is_affine(const lw_vertex *vertex) {
    if (!lw_is_idiom(vertex, LW_IDIOM_LAYER) || vertex->node == NULL) {
        return lw_is_idiom(vertex, LW_IDIOM_ACTIVATION) &&
               vertex->group.facts.activation.function == LW_ACTIVATION_AFFINE;
    }
    const lw_node *node = vertex->node;
    const lw_weight *weight = node->input_count == 2 ? node->operands[1].weight : NULL;
    const lw_arithmetic_descriptor *arithmetic = lw_as_arithmetic(&node->descriptor);
    if (arithmetic == NULL || weight == NULL || arithmetic->operation > LW_ARITHMETIC_DIVIDE) {
        return node->descriptor.kind == LW_KIND_SCALE_BIAS;
    }
    int long_axes = 0;
    for (int axis = 0; axis < weight->shape.rank; axis++) {
        long_axes += weight->shape.dims[axis] > 1;
    }
    return long_axes <= 1;
}

/* Layer norms stand by themselves in a transformer, so a dense layer leaves them be. */
static bool takes_norm(const lw_vertex *chief, const lw_group_facts *facts, lw_norm_type norm) {
    return facts->norm == LW_NORM_NONE && chief->group.idiom != LW_IDIOM_NORM &&
           (norm == LW_NORM_BATCH ||
            (chief->group.idiom == LW_IDIOM_CONV && norm != LW_NORM_LAYER && norm != LW_NORM_RMS));
}

/* Says whether the next vertex is a trimming, and adds what it does to the facts. */
static bool take_trimming(const lw_vertex *chief, const lw_vertex *next, lw_group_facts *facts) {
    const lw_group_facts *more = &next->group.facts;
    bool may_activate = facts->activation.function == LW_ACTIVATION_NONE;
    if (more->activation.function == LW_ACTIVATION_AFFINE && is_affine(next)) {
        return true;
    }
    if (is_activated(next) && !may_activate) {
        return false;
    }
    if (next->group.idiom == LW_IDIOM_NORM && takes_norm(chief, facts, more->norm)) {
        facts->norm = more->norm;
    } else if (lw_is_kind(next, LW_KIND_PRELU) && may_activate) {
        /* A leaky ReLU without a slope is one whose slopes are learnt. */
        facts->activation = (lw_activation_descriptor){.function = LW_ACTIVATION_LEAKY_RELU};
    } else if (next->group.idiom != LW_IDIOM_ACTIVATION && !is_affine(next)) {
        return false;
    }
    facts->activation = is_activated(next) ? more->activation : facts->activation;
    return true;
}

lw_status lw_match_trimmings(lw_grouper *self, lw_vertex *vertex) {
    lw_vertex *chief = vertex;
    lw_members members;
    lw_members_start(&members);
    lw_members_add(&members, vertex);
    bool pads = lw_is_kind(vertex, LW_KIND_PAD);
    if (pads && (lw_is_idiom(lw_follower(vertex), LW_IDIOM_CONV) ||
                 lw_is_kind(lw_follower(vertex), LW_KIND_POOL))) {
        chief = lw_follower(vertex);
        lw_members_add(&members, chief);
    }
    lw_idiom idiom = chief->group.idiom;
    lw_group_facts facts = chief->group.facts;
    bool is_trimmed = idiom == LW_IDIOM_CONV || idiom == LW_IDIOM_DENSE || idiom == LW_IDIOM_NORM ||
                      lw_is_kind(chief, LW_KIND_SCALE_BIAS);
    for (lw_vertex *next = lw_follower(chief);
         is_trimmed && next != NULL && members.count < LW_MOST_MEMBERS &&
         take_trimming(chief, next, &facts);
         next = lw_follower(next)) {
        lw_members_add(&members, next);
    }
    if (members.count == 1) {
        return LW_OK;
    }
    lw_vertex *merged = NULL;
    LW_TRY(lw_merge(self, idiom, members.items, members.count, chief, &merged));
    merged->group.facts = facts;
    return LW_OK;
}

static lw_status merge_mlp(lw_grouper *self, lw_idiom idiom, lw_members *members,
                           const lw_vertex *activated, const lw_vertex *last) {
    lw_vertex *merged = NULL;
    LW_TRY(lw_merge(self, idiom, members->items, members->count, last, &merged));
    merged->group.facts = (lw_group_facts){.inner_width = last->group.facts.input_width,
                                           .width = last->group.facts.width,
                                           .activation = activated->group.facts.activation};
    return LW_OK;
}

/* It widens, and comes back to the width that it was given. */
lw_status lw_match_mlp(lw_grouper *self, lw_vertex *vertex) {
    lw_vertex *last = lw_follower(vertex);
    const lw_group_facts *first = &vertex->group.facts;
    if (vertex->group.idiom != LW_IDIOM_DENSE || !lw_is_idiom(last, LW_IDIOM_DENSE) ||
        !is_activated(vertex) || is_activated(last) ||
        first->input_width != last->group.facts.width || first->width <= first->input_width) {
        return LW_OK;
    }
    lw_members members = {{vertex, last}, .count = 2};
    return merge_mlp(self, LW_IDIOM_MLP, &members, vertex, last);
}

/* Adds a factor of the gate's product, back to its dense layer, which it gives. That may be one
 * layer for both factors, whose result is then cut in two. */
static lw_vertex *find_factor(lw_members *members, lw_vertex *vertex, const lw_vertex **activated) {
    for (int step = 0; step < 3 && lw_is_free(vertex); step++) {
        *activated = is_activated(vertex) ? vertex : *activated;
        lw_members_add(members, vertex);
        if (vertex->group.idiom == LW_IDIOM_DENSE) {
            return vertex;
        }
        bool passes = vertex->group.idiom == LW_IDIOM_ACTIVATION ||
                      lw_is_kind(vertex, LW_KIND_SPLIT) ||
                      lw_is_kind(vertex, LW_KIND_STRIDED_SLICE);
        vertex = passes ? lw_sole_input(vertex) : NULL;
    }
    return NULL;
}

lw_status lw_match_gated_mlp(lw_grouper *self, lw_vertex *vertex) {
    lw_vertex *last = lw_follower(vertex);
    if (!lw_does(vertex, LW_ARITHMETIC_MULTIPLY) || vertex->input_count != 2 ||
        !lw_is_idiom(last, LW_IDIOM_DENSE) || is_activated(last)) {
        return LW_OK;
    }
    lw_members members = {{vertex, last}, .count = 2};
    const lw_vertex *activated[2] = {NULL, NULL};
    const lw_vertex *a = find_factor(&members, vertex->inputs[0], &activated[0]);
    const lw_vertex *b = find_factor(&members, vertex->inputs[1], &activated[1]);
    if (lw_sole_input(a) == NULL || lw_sole_input(a) != lw_sole_input(b) ||
        (activated[0] == NULL) == (activated[1] == NULL) || !lw_members_end_in(&members, last)) {
        return LW_OK;
    }
    return merge_mlp(self, LW_IDIOM_GATED_MLP, &members, activated[activated[0] == NULL], last);
}

static bool squeezes(const lw_vertex *vertex) {
    return lw_is_kind(vertex, LW_KIND_GLOBAL_POOL) ||
           (lw_is_kind(vertex, LW_KIND_REDUCE) &&
            vertex->node->descriptor.as.reduce.operation == LW_REDUCE_MEAN);
}

/* x * gate(pool(x)) */
lw_status lw_match_squeeze_excite(lw_grouper *self, lw_vertex *vertex) {
    if (!squeezes(vertex)) {
        return LW_OK;
    }
    lw_members members = {{vertex}, .count = 1};
    const lw_vertex *narrowing = NULL;
    for (lw_vertex *next = lw_follower(vertex); next != NULL && members.count < LONGEST_GATE;
         next = lw_follower(next)) {
        narrowing = narrowing == NULL && next->has_weights ? next : narrowing;
        lw_members_add(&members, next);
    }
    lw_vertex *product = lw_sole_user(members.items[members.count - 1]);
    if (narrowing == NULL || !lw_does(product, LW_ARITHMETIC_MULTIPLY) ||
        (lw_feeder(self, product, 0) != lw_sole_input(vertex) &&
         lw_feeder(self, product, 1) != lw_sole_input(vertex))) {
        return LW_OK;
    }
    lw_members_add(&members, product);
    lw_vertex *merged = NULL;
    LW_TRY(lw_merge(self, LW_IDIOM_SQUEEZE_EXCITE, members.items, members.count, product, &merged));
    merged->group.facts.inner_width = narrowing->group.facts.width;
    merged->group.facts.width = narrowing->group.facts.input_width;
    return LW_OK;
}

static bool is_pointwise(const lw_vertex *vertex) {
    const lw_conv_descriptor *conv =
        lw_is_idiom(vertex, LW_IDIOM_CONV) ? lw_as_conv(vertex->group.descriptor) : NULL;
    bool is_single = conv != NULL && !vertex->group.facts.is_depthwise;
    for (size_t i = 0; is_single && i < conv->kernel.count; i++) {
        is_single = conv->kernel.values[i] == 1;
    }
    return is_single;
}

/* Adds a depthwise convolution and all up to the pointwise one after it, which it gives. */
static lw_vertex *find_separable(lw_members *members, lw_vertex *depthwise) {
    if (!lw_is_idiom(depthwise, LW_IDIOM_CONV) || !depthwise->group.facts.is_depthwise) {
        return NULL;
    }
    lw_members_add(members, depthwise);
    lw_vertex *next = lw_follower(depthwise);
    while (members->count < LONGEST_GATE &&
           (lw_is_idiom(next, LW_IDIOM_SQUEEZE_EXCITE) || lw_is_idiom(next, LW_IDIOM_ACTIVATION))) {
        lw_members_add(members, next);
        next = lw_follower(next);
    }
    if (!is_pointwise(next)) {
        return NULL;
    }
    lw_members_add(members, next);
    return next;
}

static lw_status merge_convs(lw_grouper *self, lw_idiom idiom, lw_members *members,
                             const lw_vertex *depthwise, const lw_vertex *last) {
    const lw_vertex *first = members->items[0];
    lw_vertex *merged = NULL;
    LW_TRY(lw_merge(self, idiom, members->items, members->count, depthwise, &merged));
    lw_group_facts *facts = &merged->group.facts;
    facts->input_width = first->group.facts.input_width;
    facts->inner_width = depthwise->group.facts.width;
    facts->width = last->group.facts.width;
    facts->is_depthwise = false;
    facts->activation = (is_activated(last) ? last : first)->group.facts.activation;
    return LW_OK;
}

lw_status lw_match_inverted(lw_grouper *self, lw_vertex *vertex) {
    if (!is_pointwise(vertex) || !is_activated(vertex)) {
        return LW_OK;
    }
    lw_members members = {{vertex}, .count = 1};
    lw_vertex *last = find_separable(&members, lw_follower(vertex));
    bool is_inverted = last != NULL && !is_activated(last) &&
                       vertex->group.facts.width > vertex->group.facts.input_width;
    return is_inverted ? merge_convs(self, LW_IDIOM_INVERTED, &members, members.items[1], last)
                       : LW_OK;
}

/* The pointwise convolution may also come first, with nothing between the two. */
lw_status lw_match_separable(lw_grouper *self, lw_vertex *vertex) {
    lw_vertex *next = lw_follower(vertex);
    if (is_pointwise(vertex) && !is_activated(vertex) && lw_is_idiom(next, LW_IDIOM_CONV) &&
        (next->group.facts.is_depthwise || next->group.facts.input_width == 1)) {
        return merge_convs(self, LW_IDIOM_SEPARABLE, &(lw_members){{vertex, next}, .count = 2},
                           next, next);
    }
    lw_members members;
    lw_members_start(&members);
    lw_vertex *last = find_separable(&members, vertex);
    return last != NULL ? merge_convs(self, LW_IDIOM_SEPARABLE, &members, vertex, last) : LW_OK;
}

/* A feature pyramid: coarse features are upsampled and joined with finer ones, and several of the
 * levels are then used. In a U-Net only the finest is. */
#include "canon/groups/vertex.h"

#include <stdlib.h>

enum {
    LONGEST_LATERAL = 3,
};

/* What a vertex is to the pyramid. */
typedef struct standing {
    bool is_member;
    bool is_level; /* Its result is one of the pyramid's resolutions. */
    bool follows;  /* A path leads to it from a member, */
    bool precedes; /* or from it to a member. */
} standing;

static bool joins(const lw_vertex *vertex) {
    return vertex->input_count > 1 &&
           (lw_does(vertex, LW_ARITHMETIC_ADD) || lw_is_kind(vertex, LW_KIND_CONCAT));
}

static bool is_upsampling(const lw_vertex *vertex) {
    return lw_is_free(vertex) && vertex->upsamples && vertex->input_count == 1 &&
           (vertex->group.idiom == LW_IDIOM_LAYER || vertex->group.idiom == LW_IDIOM_CONV);
}

/* The upsampling that gives a join this input, perhaps through a convolution; or NULL. */
static lw_vertex *upsampling_of(lw_vertex *input) {
    if (!is_upsampling(input) && lw_is_idiom(input, LW_IDIOM_CONV)) {
        input = lw_sole_input(input);
    }
    return is_upsampling(input) ? input : NULL;
}

/* Marks the few layers that fit a backbone's features to the pyramid: those back to a tensor that
 * has other users too, or else back to the last convolution. */
static void mark_lateral(standing *standings, const lw_vertex *last) {
    const lw_vertex *chain[LONGEST_LATERAL];
    size_t count = 0;
    size_t to_conv = 0;
    const lw_vertex *next = last;
    while (count < LONGEST_LATERAL && lw_is_free(next) && next->has_weights &&
           next->input_count == 1 && next->group.facts.stride <= 1 &&
           (count == 0 || lw_sole_user(next) != NULL)) {
        chain[count++] = next;
        to_conv = to_conv == 0 && next->group.idiom == LW_IDIOM_CONV ? count : to_conv;
        next = next->inputs[0];
    }
    for (size_t i = 0; i < (next->user_count > 1 ? count : to_conv); i++) {
        standings[chain[i]->index].is_member = true;
    }
}

/* Marks a join of levels with its inputs. Says whether its coarse level has another use too. */
static bool mark_join(standing *standings, const lw_vertex *join) {
    bool is_tapped = false;
    for (size_t i = 0; i < join->input_count; i++) {
        const lw_vertex *upsampling = upsampling_of(join->inputs[i]);
        if (upsampling != NULL) {
            const lw_vertex *coarse = upsampling->inputs[0];
            standings[upsampling->index].is_member = standings[join->index].is_member = true;
            standings[coarse->index].is_level = standings[join->index].is_level = true;
            is_tapped |= coarse->user_count > 1 || coarse->is_output;
            mark_lateral(standings, coarse);
        }
    }
    for (size_t i = 0; standings[join->index].is_member && i < join->input_count; i++) {
        if (lw_sole_user(join->inputs[i]) != NULL) {
            mark_lateral(standings, join->inputs[i]);
        }
    }
    return is_tapped;
}

/* Smoothing after a level, further levels made by striding, and joins on the way up again. */
static bool extends(const standing *standings, const lw_vertex *vertex) {
    if (!lw_is_free(vertex) || vertex->is_output || vertex->input_count == 0) {
        return false;
    }
    size_t inside = 0;
    for (size_t i = 0; i < vertex->input_count; i++) {
        inside += standings[vertex->inputs[i]->index].is_member;
    }
    const standing *source = &standings[vertex->inputs[0]->index];
    bool smooths = source->is_level && vertex->has_weights && vertex->user_count > 1;
    bool descends = vertex->group.facts.stride > 1 || vertex->group.idiom == LW_IDIOM_ACTIVATION;
    return inside == vertex->input_count && (joins(vertex) || smooths || descends);
}

static void extend(const lw_grouper *self, standing *standings) {
    for (size_t i = 0; i < self->order.count; i++) {
        const lw_vertex *vertex = lw_vertex_at(self, i);
        if (!standings[i].is_member && extends(standings, vertex)) {
            standings[i].is_member = true;
            standings[i].is_level = joins(vertex);
        }
    }
}

/* Whatever lies between two members is one too, or the pyramid would feed itself. */
static void close_over(const lw_grouper *self, standing *standings) {
    for (size_t i = 0; i < self->order.count; i++) {
        const lw_vertex *vertex = lw_vertex_at(self, i);
        for (size_t j = 0; j < vertex->input_count; j++) {
            const standing *input = &standings[vertex->inputs[j]->index];
            standings[i].follows |= input->is_member || input->follows;
        }
    }
    for (size_t i = self->order.count; i-- > 0;) {
        const lw_vertex *vertex = lw_vertex_at(self, i);
        standings[i].is_member |= standings[i].follows && standings[i].precedes;
        for (size_t j = 0; j < vertex->input_count; j++) {
            standings[vertex->inputs[j]->index].precedes |=
                standings[i].is_member || standings[i].precedes;
        }
    }
}

/* Its levels are the results that it gives, or else the features that it takes. */
static void read_facts(const lw_grouper *self, const standing *standings, lw_vertex *pyramid) {
    size_t stamp = ++*self->stamps;
    int64_t counts[2] = {0, 0};
    int64_t width = 0;
    for (size_t i = 0; i < self->order.count; i++) {
        const lw_vertex *vertex = lw_vertex_at(self, i);
        for (size_t j = 0; j < vertex->input_count; j++) {
            lw_vertex *input = vertex->inputs[j];
            bool is_inside = standings[input->index].is_member;
            if (is_inside != standings[i].is_member && input->stamp != stamp) {
                input->stamp = stamp;
                counts[is_inside]++;
            }
        }
        int64_t own = standings[i].is_member ? vertex->group.facts.width : 0;
        width = own == 0 || own == width ? width : (width == 0 ? own : -1);
    }
    pyramid->group.facts.levels = counts[1] > counts[0] ? counts[1] : counts[0];
    pyramid->group.facts.width = width > 0 ? width : 0;
}

static lw_status merge_members(lw_grouper *self, const standing *standings) {
    lw_list members = {0};
    lw_status status = LW_OK;
    for (size_t i = 0; status == LW_OK && i < self->order.count; i++) {
        lw_vertex *vertex = lw_vertex_at(self, i);
        status = standings[i].is_member
                     ? lw_list_push(&members, &vertex, sizeof vertex, self->error)
                     : LW_OK;
    }
    lw_vertex *merged = NULL;
    if (status == LW_OK) {
        status = lw_merge(self, LW_IDIOM_PYRAMID, members.items, members.count, NULL, &merged);
    }
    if (status == LW_OK) {
        read_facts(self, standings, merged);
    }
    lw_list_free(&members);
    return status;
}

lw_status lw_find_pyramid(lw_grouper *self) {
    standing *standings = calloc(self->order.count + 1, sizeof *standings);
    if (standings == NULL) {
        return LW_NO_MEMORY(self->error);
    }
    bool is_pyramid = false;
    for (size_t i = 0; i < self->order.count; i++) {
        is_pyramid |= joins(lw_vertex_at(self, i)) && mark_join(standings, lw_vertex_at(self, i));
    }
    lw_status status = LW_OK;
    if (is_pyramid) {
        extend(self, standings);
        close_over(self, standings);
        status = merge_members(self, standings);
    }
    free(standings);
    return status;
}

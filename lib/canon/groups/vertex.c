/* Merging vertices, and keeping the graph in order. */
#include "canon/groups/vertex.h"

#include <stdlib.h>

lw_status lw_new_vertex(lw_grouper *self, bool is_port, lw_vertex **vertex) {
    lw_list *groups = &self->grouping->groups;
    *vertex = lw_arena_alloc(&self->grouping->outline.arena, 1, sizeof **vertex);
    if (*vertex == NULL) {
        return LW_NO_MEMORY(self->error);
    }
    (*vertex)->is_port = is_port;
    (*vertex)->group.graph = self->graph;
    (*vertex)->group.id = groups->count;
    return is_port ? LW_OK : lw_list_push(groups, vertex, sizeof *vertex, self->error);
}

static lw_vertex *top_of(lw_vertex *vertex) {
    while (vertex->group.parent != NULL) {
        vertex = (lw_vertex *)vertex->group.parent;
    }
    return vertex;
}

lw_vertex *lw_feeder(const lw_grouper *self, const lw_vertex *vertex, size_t operand) {
    const lw_node *node = vertex->node;
    if (node == NULL || operand >= node->input_count || node->operands[operand].node == NULL) {
        return NULL;
    }
    lw_vertex *source = self->grouping->by_node[node->operands[operand].node->index];
    return source->group.graph == self->graph ? top_of(source) : source->proxy;
}

double lw_number_at(const lw_vertex *vertex, size_t operand) {
    const lw_node *node = vertex->node;
    const lw_weight *weight =
        node != NULL && operand < node->input_count ? node->operands[operand].weight : NULL;
    return lw_weight_number(weight);
}

bool lw_members_have(const lw_members *members, const lw_vertex *vertex) {
    for (size_t i = 0; i < members->count; i++) {
        if (members->items[i] == vertex) {
            return true;
        }
    }
    return false;
}

void lw_members_add(lw_members *members, lw_vertex *vertex) {
    if (lw_members_have(members, vertex)) {
        return;
    }
    members->is_full |= members->count == LW_MOST_MEMBERS;
    if (!members->is_full) {
        members->items[members->count++] = vertex;
    }
}

size_t lw_members_using(const lw_members *members, const lw_vertex *vertex) {
    size_t count = 0;
    for (size_t i = 0; i < members->count; i++) {
        for (size_t j = 0; j < members->items[i]->input_count; j++) {
            count += members->items[i]->inputs[j] == vertex;
        }
    }
    return count;
}

/* Attention may give its cache as an output. */
bool lw_members_end_in(const lw_members *members, const lw_vertex *end) {
    bool is_closed = !members->is_full;
    for (size_t i = 0; is_closed && i < members->count; i++) {
        const lw_vertex *member = members->items[i];
        bool leaks = member->is_output && member->group.idiom != LW_IDIOM_ATTENTION;
        is_closed =
            lw_is_free(member) &&
            (member == end || (!leaks && lw_members_using(members, member) == member->user_count));
    }
    return is_closed;
}

typedef struct search {
    lw_members *members;
    const lw_vertex *start;
    size_t stamp;
    size_t steps;
} search;

static bool descends(search *self, lw_vertex *vertex) {
    if (vertex->index <= self->start->index || vertex->is_port) {
        return vertex == self->start;
    }
    if (vertex->stamp == self->stamp) {
        return vertex->count > 0;
    }
    vertex->stamp = self->stamp;
    vertex->count = 0;
    self->steps += vertex->input_count;
    self->members->is_full |= self->steps > (size_t)4 * LW_MOST_MEMBERS;
    for (size_t i = 0; i < vertex->input_count && !self->members->is_full; i++) {
        vertex->count += descends(self, vertex->inputs[i]);
    }
    if (vertex->count > 0) {
        lw_members_add(self->members, vertex);
    }
    return vertex->count > 0;
}

void lw_members_between(lw_grouper *self, lw_members *members, const lw_vertex *start,
                        lw_vertex *end) {
    descends(&(search){members, start, ++*self->stamps, 0}, end);
    lw_members_add(members, end);
}

static int compare_indexes(const void *first, const void *second) {
    size_t a = (*(lw_vertex *const *)first)->index;
    size_t b = (*(lw_vertex *const *)second)->index;
    return (a > b) - (a < b);
}

static lw_status gather_inputs(lw_grouper *self, lw_vertex *merged) {
    size_t most = 0;
    for (size_t i = 0; i < merged->group.child_count; i++) {
        most += lw_vertex_child(merged, i)->input_count;
    }
    merged->inputs =
        lw_arena_alloc(&self->grouping->outline.arena, most + 1, sizeof *merged->inputs);
    if (merged->inputs == NULL) {
        return LW_NO_MEMORY(self->error);
    }
    for (size_t i = 0; i < merged->group.child_count; i++) {
        const lw_vertex *child = lw_vertex_child(merged, i);
        for (size_t j = 0; j < child->input_count; j++) {
            if (child->inputs[j]->group.parent != &merged->group) {
                merged->inputs[merged->input_count++] = child->inputs[j];
            }
        }
    }
    return LW_OK;
}

lw_status lw_merge(lw_grouper *self, lw_idiom idiom, lw_vertex **items, size_t count,
                   const lw_vertex *chief, lw_vertex **merged) {
    const lw_group **children =
        lw_arena_alloc(&self->grouping->outline.arena, count + 1, sizeof *children);
    LW_TRY(children != NULL ? lw_new_vertex(self, false, merged) : LW_NO_MEMORY(self->error));
    lw_vertex *whole = *merged;
    if (count > 1) {
        qsort(items, count, sizeof *items, compare_indexes);
    }
    for (size_t i = 0; i < count; i++) {
        children[i] = &items[i]->group;
        items[i]->group.parent = &whole->group;
        whole->index = items[i]->index;
        whole->is_output |= items[i]->is_output;
        whole->has_weights |= items[i]->has_weights;
        whole->upsamples |= items[i]->upsamples;
        whole->is_apart |= items[i]->is_apart;
    }
    whole->group.idiom = idiom;
    whole->group.children = children;
    whole->group.child_count = count;
    if (chief != NULL) {
        whole->group.layer = chief->group.layer;
        whole->group.descriptor = chief->group.descriptor;
        whole->group.facts = chief->group.facts;
    }
    self->has_merged = true;
    return gather_inputs(self, whole);
}

static void link_inputs(lw_grouper *self, lw_vertex *vertex) {
    size_t stamp = ++*self->stamps;
    size_t kept = 0;
    for (size_t i = 0; i < vertex->input_count; i++) {
        lw_vertex *input = top_of(vertex->inputs[i]);
        if (input != vertex && input->stamp != stamp) {
            input->stamp = stamp;
            input->user = vertex;
            input->user_count++;
            vertex->inputs[kept++] = input;
        }
    }
    vertex->input_count = kept;
}

void lw_relink(lw_grouper *self) {
    lw_vertex **order = self->order.items;
    size_t kept = 0;
    for (size_t i = 0; i < self->order.count; i++) {
        lw_vertex *top = top_of(order[i]);
        if (top->index == i) {
            order[kept++] = top;
            top->user = NULL;
            top->user_count = 0;
        }
    }
    self->order.count = kept;
    for (size_t i = 0; i < kept; i++) {
        order[i]->index = i;
        link_inputs(self, order[i]);
    }
    self->has_merged = false;
}

/* Appends a vertex after all that it needs. `count` says how many inputs have been dealt with. */
static void place_after_inputs(lw_vertex *last, size_t stamp, lw_vertex **stack, lw_vertex **order,
                               size_t *placed) {
    size_t height = 0;
    for (lw_vertex *next = last; next != NULL || height > 0;) {
        if (next != NULL && next->stamp != stamp) {
            next->stamp = stamp;
            next->count = 0;
            stack[height++] = next;
        } else if (height == 0) {
            return;
        }
        lw_vertex *top = stack[height - 1];
        next = top->count < top->input_count ? top->inputs[top->count++] : NULL;
        if (next == NULL) {
            top->index = *placed;
            order[(*placed)++] = top;
            height--;
        }
    }
}

static void sort_from_ends(lw_grouper *self, lw_vertex **before, lw_vertex **stack) {
    size_t stamp = ++*self->stamps;
    size_t placed = 0;
    for (size_t i = 0; i < self->order.count; i++) {
        before[i] = lw_vertex_at(self, i);
    }
    for (size_t i = 0; i < self->order.count; i++) {
        if (before[i]->user_count == 0) {
            place_after_inputs(before[i], stamp, stack, self->order.items, &placed);
        }
    }
}

/* Moves the input with the longest path behind it to the front. */
static void put_deepest_first(const lw_grouper *self) {
    for (size_t i = 0; i < self->order.count; i++) {
        lw_vertex *vertex = lw_vertex_at(self, i);
        for (size_t j = 1; j < vertex->input_count; j++) {
            lw_vertex *input = vertex->inputs[j];
            if (input->count > vertex->inputs[0]->count) {
                vertex->inputs[j] = vertex->inputs[0];
                vertex->inputs[0] = input;
            }
        }
        vertex->count = vertex->input_count > 0 ? vertex->inputs[0]->count + 1 : 0;
    }
}

lw_status lw_reorder_vertices(lw_grouper *self) {
    lw_relink(self);
    lw_vertex **scratch = calloc(2 * self->order.count + 1, sizeof *scratch);
    if (scratch == NULL) {
        return LW_NO_MEMORY(self->error);
    }
    sort_from_ends(self, scratch, scratch + self->order.count);
    put_deepest_first(self);
    sort_from_ends(self, scratch, scratch + self->order.count);
    free(scratch);
    return LW_OK;
}

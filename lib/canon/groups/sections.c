/* What is left once idioms and blocks are found: loose arithmetic is gathered, and the graph is
 * halved again and again, so that a picture of any graph can be as coarse as it must. */
#include "canon/groups/vertex.h"

#include <stdlib.h>

enum {
    DEEPEST_MODULE = 4,
};

static bool is_loose(const lw_vertex *vertex) {
    return !vertex->is_apart && (lw_is_plain(vertex) || lw_is_idiom(vertex, LW_IDIOM_ARITHMETIC));
}

/* `count` holds the index of the vertex that a cluster is named after. */
static int compare_clusters(const void *first, const void *second) {
    size_t a = (*(lw_vertex *const *)first)->count;
    size_t b = (*(lw_vertex *const *)second)->count;
    return (a > b) - (a < b);
}

static lw_status merge_clusters(lw_grouper *self) {
    size_t count = self->order.count;
    lw_vertex **items = calloc(count + 1, sizeof *items);
    if (items == NULL) {
        return LW_NO_MEMORY(self->error);
    }
    for (size_t i = 0; i < count; i++) {
        items[i] = lw_vertex_at(self, i);
    }
    qsort(items, count, sizeof *items, compare_clusters);
    lw_status status = LW_OK;
    for (size_t start = 0, end = 0; status == LW_OK && start < count; start = end) {
        lw_vertex *merged = NULL;
        while (end < count && items[end]->count == items[start]->count) {
            end++;
        }
        if (end - start > 1) {
            status = lw_merge(self, LW_IDIOM_ARITHMETIC, items + start, end - start, NULL, &merged);
        }
    }
    free(items);
    return status == LW_OK ? lw_reorder_vertices(self) : status;
}

/* A layer joins the cluster that has all its inputs. */
static void cluster_forwards(const lw_grouper *self) {
    for (size_t i = 0; i < self->order.count; i++) {
        lw_vertex *vertex = lw_vertex_at(self, i);
        bool joins = is_loose(vertex) && vertex->input_count > 0;
        for (size_t j = 0; joins && j < vertex->input_count; j++) {
            joins =
                is_loose(vertex->inputs[j]) && vertex->inputs[j]->count == vertex->inputs[0]->count;
        }
        vertex->count = joins ? vertex->inputs[0]->count : i;
    }
}

/* A layer joins the cluster that has all its users. */
static void cluster_backwards(const lw_grouper *self) {
    size_t stamp = ++*self->stamps;
    for (size_t i = self->order.count; i-- > 0;) {
        lw_vertex *vertex = lw_vertex_at(self, i);
        if (vertex->stamp != stamp || !is_loose(vertex) || vertex->is_output) {
            vertex->count = i;
        }
        for (size_t j = 0; j < vertex->input_count; j++) {
            lw_vertex *input = vertex->inputs[j];
            bool agrees = input->stamp != stamp || input->count == vertex->count;
            input->count = agrees && is_loose(vertex) ? vertex->count : input->index;
            input->stamp = stamp;
        }
    }
}

lw_status lw_find_arithmetic(lw_grouper *self) {
    cluster_forwards(self);
    LW_TRY(merge_clusters(self));
    cluster_backwards(self);
    return merge_clusters(self);
}

typedef struct cutter {
    lw_grouper *grouper;
    lw_vertex **items;  /* Without the ports. */
    ptrdiff_t *passing; /* Before each item: the results that are made already and still needed. */
    size_t *depths;     /* Before each item: how many modules it shares with the one before. */
} cutter;

/* The middle half comes first, and within that the narrowest place; then the nearest to the middle.
 */
static bool is_better(const cutter *self, size_t place, size_t best, size_t start, size_t end) {
    size_t middle = (start + end) / 2;
    size_t offset = place > middle ? place - middle : middle - place;
    size_t best_offset = best > middle ? best - middle : middle - best;
    bool are_central = offset <= (end - start) / 4 && best_offset <= (end - start) / 4;
    if (self->depths[place] != self->depths[best]) {
        return self->depths[place] < self->depths[best];
    }
    if (are_central && self->passing[place] != self->passing[best]) {
        return self->passing[place] < self->passing[best];
    }
    return offset < best_offset;
}

/* Where the names have modules, it parts the outermost ones. */
static size_t choose_cut(const cutter *self, size_t start, size_t end) {
    size_t best = start + 1;
    for (size_t place = start + 2; place < end; place++) {
        best = is_better(self, place, best, start, end) ? place : best;
    }
    return best;
}

static const char *path_at_end(const lw_group *group, bool is_last) {
    while (group->child_count > 0) {
        group = group->children[is_last ? group->child_count - 1 : 0];
    }
    return group->layer != NULL ? group->layer->path : "";
}

static size_t shared_modules(const lw_vertex *before, const lw_vertex *after) {
    const char *a = path_at_end(&before->group, true);
    const char *b = path_at_end(&after->group, false);
    size_t depth = 0;
    for (; *a != '\0' && *a == *b && depth < DEEPEST_MODULE; a++, b++) {
        depth += *a == '/';
    }
    return depth;
}

static lw_status halve(const cutter *self, size_t start, size_t end, lw_vertex **whole) {
    if (end - start == 1) {
        *whole = self->items[start];
        return LW_OK;
    }
    size_t cut = choose_cut(self, start, end);
    lw_vertex *halves[2] = {NULL, NULL};
    LW_TRY(halve(self, start, cut, &halves[0]));
    LW_TRY(halve(self, cut, end, &halves[1]));
    return lw_merge(self->grouper, LW_IDIOM_SECTION, halves, 2, NULL, whole);
}

static size_t list_items(const cutter *self) {
    size_t count = 0;
    for (size_t i = 0; i < self->grouper->order.count; i++) {
        lw_vertex *vertex = lw_vertex_at(self->grouper, i);
        vertex->count = count;
        if (!vertex->is_port) {
            self->items[count++] = vertex;
        }
    }
    for (size_t i = 0; i < count; i++) {
        if (self->items[i]->user != NULL) {
            self->passing[i + 1]++;
            self->passing[self->items[i]->user->count + 1]--;
        }
    }
    for (size_t i = 1; i < count; i++) {
        self->passing[i] += self->passing[i - 1];
        self->depths[i] = shared_modules(self->items[i - 1], self->items[i]);
    }
    return count;
}

/* A graph's inputs are no part of its group, and nor is what it takes from outside. */
lw_status lw_find_sections(lw_grouper *self, lw_vertex **whole) {
    lw_relink(self);
    cutter knife = {self, calloc(self->order.count + 1, sizeof *knife.items),
                    calloc(self->order.count + 2, sizeof *knife.passing),
                    calloc(self->order.count + 1, sizeof *knife.depths)};
    lw_status status = knife.items != NULL && knife.passing != NULL && knife.depths != NULL
                           ? LW_OK
                           : LW_NO_MEMORY(self->error);
    size_t count = status == LW_OK ? list_items(&knife) : 0;
    lw_vertex *contents = NULL;
    status = count > 0 ? halve(&knife, 0, count, &contents) : status;
    if (status == LW_OK) {
        status = lw_merge(self, LW_IDIOM_GRAPH, &contents, count > 0, NULL, whole);
    }
    if (status == LW_OK) {
        (*whole)->input_count = 0;
        (*whole)->is_output = false;
    }
    free(knife.items);
    free(knife.passing);
    free(knife.depths);
    return status;
}

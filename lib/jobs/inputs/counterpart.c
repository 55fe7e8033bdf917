/* Which input is which, and where each has its channels. */
#include "jobs/inputs/counterpart.h"

#include "canon/boundary.h"

#include <string.h>

bool lw_input_order(const lw_tensor *from, const lw_shape *given, const lw_tensor *to,
                    bool layouts_differ, lw_axis_order *order, lw_shape *shape) {
    lw_orders orders = lw_boundary_orders(given, &to->array.shape, layouts_differ);
    *order = orders.items[0];
    /* Where the sizes are equal, the layers tell which of the orders it is. */
    for (size_t i = 1; i < orders.count; i++) {
        *order =
            lw_orders_agree(orders.items[i], lw_order_by_use(from, to)) ? orders.items[i] : *order;
    }
    *shape = lw_boundary_shape(*order, given, &to->array.shape);
    return orders.count > 0;
}

typedef struct matching {
    const lw_graph *from;
    const lw_graph *to;
    size_t *sources; /* SIZE_MAX until found. */
} matching;

static bool is_taken(const matching *self, size_t source) {
    bool taken = false;
    for (size_t i = 0; i < self->to->inputs.count; i++) {
        taken = taken || self->sources[i] == source;
    }
    return taken;
}

static bool same_name(const lw_tensor *a, const lw_tensor *b) {
    return strcmp(a->name, b->name) == 0;
}

/* Converters from TensorFlow add ":0", and a signature's name in front. */
static bool alike_names(const lw_tensor *a, const lw_tensor *b) {
    static const char signature[] = "serving_default_";
    const char *names[] = {a->name, b->name};
    for (size_t i = 0; i < 2; i++) {
        names[i] += strncmp(names[i], signature, strlen(signature)) == 0 ? strlen(signature) : 0;
    }
    size_t length = strcspn(names[0], ":");
    return length == strcspn(names[1], ":") && strncmp(names[0], names[1], length) == 0;
}

/* With 1 for each open size. */
static int64_t count_elements(const lw_shape *shape) {
    int64_t count = 1;
    for (int axis = 0; axis < shape->rank; axis++) {
        count *= shape->dims[axis] > 0 ? shape->dims[axis] : 1;
    }
    return count;
}

static bool same_sizes(const lw_tensor *a, const lw_tensor *b) {
    return count_elements(&a->array.shape) == count_elements(&b->array.shape);
}

static bool anything(const lw_tensor *a, const lw_tensor *b) {
    (void)a;
    (void)b;
    return true;
}

static void match_by(matching *self, bool (*alike)(const lw_tensor *, const lw_tensor *)) {
    for (size_t i = 0; i < self->to->inputs.count; i++) {
        size_t found = 0;
        size_t count = 0;
        for (size_t j = 0; self->sources[i] == SIZE_MAX && j < self->from->inputs.count; j++) {
            if (!is_taken(self, j) &&
                alike(lw_graph_input(self->from, j), lw_graph_input(self->to, i))) {
                found = j;
                count++;
            }
        }
        for (size_t rival = 0; count == 1 && rival < self->to->inputs.count; rival++) {
            count += rival != i && self->sources[rival] == SIZE_MAX &&
                     alike(lw_graph_input(self->from, found), lw_graph_input(self->to, rival));
        }
        self->sources[i] = count == 1 ? found : self->sources[i];
    }
}

static size_t place_of(const lw_graph *graph, const char *name) {
    for (size_t i = 0; name != NULL && i < graph->inputs.count; i++) {
        if (strcmp(lw_graph_input(graph, i)->name, name) == 0) {
            return i;
        }
    }
    return SIZE_MAX;
}

lw_status lw_find_counterparts(const lw_compare_options *options, size_t *sources,
                               lw_error *error) {
    size_t fed = options->feed_side == LW_SIDE_B;
    matching self = {options->networks[fed]->main, options->networks[1 - fed]->main, sources};
    for (size_t i = 0; i < self.to->inputs.count; i++) {
        sources[i] = self.from == self.to ? i : SIZE_MAX;
    }
    for (size_t i = 0; i < options->pairs.count; i++) {
        size_t place = place_of(self.to, options->pairs.values[i].names[1 - fed]);
        if (place != SIZE_MAX) {
            sources[place] = place_of(self.from, options->pairs.values[i].names[fed]);
        }
    }
    match_by(&self, same_name);
    match_by(&self, alike_names);
    match_by(&self, same_sizes);
    match_by(&self, anything);
    for (size_t i = 0; i < self.to->inputs.count; i++) {
        if (sources[i] == SIZE_MAX) {
            return LW_FAIL(error, LW_ERROR_INVALID,
                           "model %s has an input \"%s\", and neither its name nor its size tells "
                           "which of the other's it is; "
                           "say so with --pairs",
                           lw_side_name((lw_side)(1 - fed)), lw_graph_input(self.to, i)->name);
        }
    }
    return LW_OK;
}

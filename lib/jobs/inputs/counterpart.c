/* Which input is which, and where each has its channels. */
#include "jobs/inputs/counterpart.h"

#include "ops/infer.h"

#include <string.h>

enum {
    FURTHEST_WINDOW = 32,
};

/* The input's axes as batch, channels and the spatial ones, as the first layer with a window takes
 * them. Sizes cannot tell that where they are equal. */
static bool find_meaning(const lw_tensor *input, lw_order *meaning) {
    int rank = input->array.shape.rank;
    lw_order seen = lw_order_unchanged();
    const lw_tensor *tensor = input;
    for (int step = 0;
         step < FURTHEST_WINDOW && tensor != NULL && tensor->array.shape.rank == rank && rank > 2;
         step++) {
        const lw_layer *user = NULL;
        for (size_t i = 0; user == NULL && i < tensor->user_count; i++) {
            user = tensor->users[i]->descriptor.kind != LW_KIND_SHAPE ? tensor->users[i] : NULL;
        }
        if (user == NULL) {
            return false;
        }
        const lw_kind_info *kind = lw_kind_describe(user->descriptor.kind);
        const lw_field *layout = lw_kind_find_field(user->descriptor.kind, "layout");
        if (layout != NULL &&
            (kind->family == LW_FAMILY_CONVOLUTION || kind->family == LW_FAMILY_POOLING)) {
            bool is_last = lw_field_get(&user->descriptor, layout).integer == LW_CHANNELS_LAST;
            *meaning = seen;
            for (int axis = 1; is_last && axis < rank; axis++) {
                meaning->axes[axis] = seen.axes[axis == 1 ? rank - 1 : axis - 1];
            }
            return true;
        }
        const lw_permute_descriptor *permute = lw_as_permute(&user->descriptor);
        lw_order before = seen;
        for (size_t axis = 0; permute != NULL && axis < permute->order.count; axis++) {
            seen.axes[axis] = before.axes[permute->order.values[axis]];
        }
        tensor = user->descriptor.kind != LW_KIND_RESHAPE ? lw_layer_output(user, 0) : NULL;
    }
    return false;
}

static bool fits(const lw_order *order, const lw_shape *given, const lw_shape *wanted,
                 lw_shape *shape) {
    *shape = *given;
    for (int axis = 0; axis < given->rank; axis++) {
        shape->dims[axis] = given->dims[order->axes[axis]];
    }
    return lw_shape_allows(wanted, shape);
}

/* The wanted shape, with 1 for what is open unless one open size takes all that is left. */
static lw_shape settle(const lw_shape *wanted, int64_t count) {
    lw_shape shape = *wanted;
    int open = -1;
    for (int axis = shape.rank - 1; axis >= 0; axis--) {
        open = shape.dims[axis] < 0 ? axis : open;
        shape.dims[axis] = shape.dims[axis] < 0 ? 1 : shape.dims[axis];
    }
    if (open >= 0 && lw_shape_count(&shape) > 0) {
        shape.dims[open] = count / lw_shape_count(&shape);
    }
    return shape;
}

bool lw_input_order(const lw_tensor *from, const lw_shape *given, const lw_tensor *to,
                    lw_order *order, lw_shape *shape) {
    const lw_shape *wanted = &to->array.shape;
    lw_order own;
    lw_order other;
    *order = lw_order_unchanged();
    if (given->rank == wanted->rank && given->rank == from->array.shape.rank &&
        find_meaning(from, &own) && find_meaning(to, &other)) {
        for (int axis = 0; axis < given->rank; axis++) {
            order->axes[other.axes[axis]] = own.axes[axis];
        }
        return fits(order, given, wanted, shape);
    }
    if (fits(order, given, wanted, shape)) {
        return true;
    }
    /* Of the orders that fit, the first keeps the spatial axes in their order. */
    *shape = settle(wanted, lw_shape_count(given));
    lw_orders orders = lw_find_orders(given, shape);
    *order = orders.items[orders.count > 1 && !orders.items[0].keeps_sizes];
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

static bool same_sizes(const lw_tensor *a, const lw_tensor *b) {
    lw_shape shapes[] = {settle(&a->array.shape, 0), settle(&b->array.shape, 0)};
    for (size_t i = 0; i < 2; i++) {
        for (int axis = 0; axis < shapes[i].rank; axis++) {
            shapes[i].dims[axis] = shapes[i].dims[axis] > 0 ? shapes[i].dims[axis] : 1;
        }
    }
    return lw_shape_count(&shapes[0]) == lw_shape_count(&shapes[1]);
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

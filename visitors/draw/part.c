/* Choosing the part of a network that is drawn. */
#include "plan.h"

#include <layerwalk/nearest.h>

#include <stdlib.h>

typedef enum direction {
    FORWARDS,
    BACKWARDS,
} direction;

typedef struct chooser {
    lw_plan *plan;
    lw_list seeds[2]; /* const lw_layer *, by direction. */
    /* By direction and layer id: 1 + the steps from a seed, or 0 if there is no way. */
    size_t *reach[2];
    lw_error *error;
} chooser;

static lw_status sow(chooser *self, direction way, const lw_layer *layer) {
    return layer != NULL ? lw_list_push(&self->seeds[way], &layer, sizeof layer, self->error)
                         : LW_OK;
}

static lw_status sow_at_tensor(chooser *self, direction way, const lw_tensor *tensor) {
    for (size_t i = 0; way == FORWARDS && i < lw_tensor_user_count(tensor); i++) {
        LW_TRY(sow(self, way, lw_tensor_user(tensor, i)));
    }
    return way == BACKWARDS ? sow(self, way, lw_tensor_producer(tensor)) : LW_OK;
}

static lw_status sow_at_name(chooser *self, direction way, const char *name) {
    const lw_network *network = self->plan->network;
    const lw_layer *layer = lw_network_find_layer(network, name);
    const lw_tensor *tensor = lw_network_find_tensor(network, name);
    if (layer != NULL) {
        lw_plan_of(self->plan, layer)->is_pinned = true;
        return sow(self, way, layer);
    }
    if (tensor != NULL) {
        return sow_at_tensor(self, way, tensor);
    }
    size_t before = self->seeds[way].count;
    for (size_t id = 0; id < lw_network_layer_count(network); id++) {
        layer = lw_network_layer(network, id);
        LW_TRY(lw_layer_matches(layer, name) ? sow(self, way, layer) : LW_OK);
    }
    if (self->seeds[way].count > before) {
        return LW_OK;
    }
    lw_nearest_name nearest = {.given = name};
    lw_offer_network(&nearest, network);
    lw_error_set(self->error, LW_ERROR_INVALID,
                 "no layer or tensor is called \"%s\"; `layerwalk show` lists the names", name);
    return lw_suggest_nearest(&nearest, self->error);
}

static const lw_layer *seed(const chooser *self, direction way, size_t index) {
    return ((const lw_layer **)self->seeds[way].items)[index];
}

/* The innermost graph that holds every seed. */
static const lw_graph *find_root(const chooser *self) {
    const lw_graph *root = NULL;
    for (direction way = FORWARDS; way <= BACKWARDS; way++) {
        for (size_t i = 0; i < self->seeds[way].count; i++) {
            root = root != NULL ? root : lw_layer_graph(seed(self, way, i));
            while (lw_layer_within(root, seed(self, way, i)) == NULL) {
                root = lw_layer_graph(lw_graph_owner(root));
            }
        }
    }
    return root != NULL ? root : lw_network_graph(self->plan->network);
}

static void step(size_t *reach, const lw_layer *from, const lw_layer *to) {
    size_t known = reach[lw_layer_id(from)];
    size_t *next = &reach[lw_layer_id(to)];
    if (known > 0 && (*next == 0 || known + 1 < *next)) {
        *next = known + 1;
    }
}

static void spread(const chooser *self, direction way) {
    const lw_graph *root = self->plan->root;
    size_t count = lw_graph_layer_count(root);
    for (size_t i = 0; i < self->seeds[way].count; i++) {
        self->reach[way][lw_layer_id(lw_layer_within(root, seed(self, way, i)))] = 1;
    }
    for (size_t i = 0; i < count; i++) {
        const lw_layer *layer = lw_graph_layer(root, way == FORWARDS ? i : count - 1 - i);
        for (size_t j = 0; j < lw_layer_operand_count(layer); j++) {
            const lw_tensor *operand = lw_layer_operand(layer, j);
            const lw_layer *source = operand != NULL ? lw_tensor_producer(operand) : NULL;
            if (source != NULL && way == FORWARDS) {
                step(self->reach[way], source, layer);
            } else if (source != NULL) {
                step(self->reach[way], layer, source);
            }
        }
    }
}

static bool is_chosen(const chooser *self, const lw_layer *layer) {
    const lw_part *part = &self->plan->options.part;
    size_t after = self->reach[FORWARDS][lw_layer_id(layer)];
    size_t before = self->reach[BACKWARDS][lw_layer_id(layer)];
    if (part->around.count > 0) {
        return (after > 0 && after - 1 <= part->radius) ||
               (before > 0 && before - 1 <= part->radius);
    }
    return (part->from.count == 0 || after > 0) && (part->to.count == 0 || before > 0);
}

static lw_status choose(chooser *self) {
    lw_plan *plan = self->plan;
    const lw_part *part = &plan->options.part;
    if (part->around.count > 0 && part->from.count + part->to.count > 0) {
        return LW_FAIL(self->error, LW_ERROR_INVALID, "--around does not go with --from or --to");
    }
    for (direction way = FORWARDS; way <= BACKWARDS; way++) {
        lw_names names = way == FORWARDS ? part->from : part->to;
        names = part->around.count > 0 ? part->around : names;
        for (size_t i = 0; i < names.count; i++) {
            LW_TRY(sow_at_name(self, way, names.values[i]));
        }
    }
    plan->root = find_root(self);
    spread(self, FORWARDS);
    spread(self, BACKWARDS);
    plan->layer_count = 0;
    for (size_t id = 0; id < lw_network_layer_count(plan->network); id++) {
        const lw_layer *top = lw_layer_within(plan->root, lw_network_layer(plan->network, id));
        bool is_drawn = top != NULL && is_chosen(self, top);
        plan->layers[id].fate = is_drawn ? LW_FATE_DRAWN : LW_FATE_LEFT_OUT;
        plan->layer_count += is_drawn;
    }
    return plan->layer_count > 0
               ? LW_OK
               : LW_FAIL(self->error, LW_ERROR_INVALID,
                         "the part is empty: no layer both follows --from and leads to --to");
}

lw_status lw_plan_part(lw_plan *plan, lw_error *error) {
    size_t count = lw_network_layer_count(plan->network);
    plan->root = lw_network_graph(plan->network);
    plan->layer_count = count;
    if (!lw_plan_is_part(plan)) {
        return LW_OK;
    }
    size_t *reach = calloc(2 * count + 1, sizeof *reach);
    if (reach == NULL) {
        return LW_NO_MEMORY(error);
    }
    chooser self = {.plan = plan, .reach = {reach, reach + count}, .error = error};
    lw_status status = choose(&self);
    lw_list_free(&self.seeds[FORWARDS]);
    lw_list_free(&self.seeds[BACKWARDS]);
    free(reach);
    return status;
}

/* The order of a graph's layers. Blocks fold only if each is one stretch of the order. Most files
 * have them so, but some list layers by depth or at will; for those an order is made from the
 * edges alone. */
#include "plan.h"

#include <stdlib.h>

typedef struct entry {
    const lw_layer *layer;
    size_t depth; /* The most layers on a way to it. */
    /* 1 + the place of the main layer that it is or follows; 0 until it has one. */
    size_t main_place;
    size_t serial; /* Among those that follow one main layer. */
    size_t next;   /* The operands that the search has dealt with. */
    bool is_open;
} entry;

static const lw_layer **layers_of(const lw_list *order) {
    return order->items;
}

static bool leaves_part(const lw_plan *plan, const lw_tensor *tensor) {
    for (size_t i = 0; i < lw_tensor_user_count(tensor); i++) {
        if (lw_plan_of(plan, lw_tensor_user(tensor, i))->fate == LW_FATE_LEFT_OUT) {
            return true;
        }
    }
    return lw_tensor_is_output(tensor);
}

/* Gives layers their positions, and tensors their last uses. */
static void adopt(lw_plan *plan, const lw_graph *graph, const lw_list *order) {
    for (size_t i = 0; i < lw_graph_input_count(graph); i++) {
        const lw_tensor *input = lw_graph_input(graph, i);
        lw_plan_of_tensor(plan, input)->last_use = leaves_part(plan, input) ? SIZE_MAX : 0;
    }
    for (size_t position = 0; position < order->count; position++) {
        const lw_layer *layer = layers_of(order)[position];
        lw_plan_of(plan, layer)->position = position;
        for (size_t i = 0; i < lw_layer_output_count(layer); i++) {
            const lw_tensor *output = lw_layer_output(layer, i);
            if (output != NULL) {
                lw_plan_of_tensor(plan, output)->last_use =
                    leaves_part(plan, output) ? SIZE_MAX : 0;
            }
        }
        for (size_t i = 0; i < lw_layer_operand_count(layer); i++) {
            const lw_tensor *flow = lw_plan_flow(plan, layer, i);
            if (flow != NULL && lw_tensor_graph(flow) == graph &&
                lw_plan_of_tensor(plan, flow)->last_use < position) {
                lw_plan_of_tensor(plan, flow)->last_use = position;
            }
        }
    }
}

/* The entry of the drawn layer that feeds an operand, or NULL. */
static entry *feeder(const lw_plan *plan, entry *entries, const entry *user, size_t operand) {
    const lw_tensor *flow = lw_plan_flow(plan, user->layer, operand);
    const lw_layer *producer = flow != NULL ? lw_tensor_producer(flow) : NULL;
    return producer != NULL && lw_layer_graph(producer) == lw_layer_graph(user->layer) &&
                   lw_plan_of(plan, producer)->fate == LW_FATE_DRAWN
               ? &entries[lw_plan_of(plan, producer)->position]
               : NULL;
}

/* The deepest feeder first, and then the others as the layer takes them. NULL after the last. */
static entry *next_feeder(const lw_plan *plan, entry *entries, entry *user) {
    size_t count = lw_layer_operand_count(user->layer);
    for (size_t i = 0; !user->is_open && i < count; i++) {
        entry *found = feeder(plan, entries, user, i);
        if (found != NULL && found->depth + 1 == user->depth && found->main_place == 0) {
            user->is_open = true;
            return found;
        }
    }
    user->is_open = true;
    while (user->next < count) {
        entry *found = feeder(plan, entries, user, user->next++);
        if (found != NULL && found->main_place == 0) {
            return found;
        }
    }
    return NULL;
}

/* Places `last` and what it needs, each after its feeders. Those of the main path get places of
 * their own; a side branch follows the last layer that feeds it. */
static void place_from(const lw_plan *plan, entry *entries, entry *last, entry **stack,
                       size_t *placed) {
    bool is_main = *placed == 0;
    size_t height = 1;
    stack[0] = last;
    while (height > 0) {
        entry *top = stack[height - 1];
        entry *next = next_feeder(plan, entries, top);
        if (next != NULL) {
            stack[height++] = next;
            continue;
        }
        height--;
        top->serial = ++*placed;
        top->main_place = is_main ? *placed : 1;
        for (size_t i = 0; !is_main && i < lw_layer_operand_count(top->layer); i++) {
            const entry *found = feeder(plan, entries, top, i);
            top->main_place = found != NULL && found->main_place > top->main_place
                                  ? found->main_place
                                  : top->main_place;
        }
    }
}

static int compare_entries(const void *first, const void *second) {
    const entry *a = first;
    const entry *b = second;
    if (a->main_place != b->main_place) {
        return a->main_place < b->main_place ? -1 : 1;
    }
    return (a->serial > b->serial) - (a->serial < b->serial);
}

static void sort_by_edges(const lw_plan *plan, const lw_list *order, entry *entries,
                          entry **stack) {
    entry *deepest = entries;
    for (size_t position = 0; position < order->count; position++) {
        entry *own = &entries[position];
        own->layer = layers_of(order)[position];
        for (size_t i = 0; i < lw_layer_operand_count(own->layer); i++) {
            const entry *found = feeder(plan, entries, own, i);
            own->depth =
                found != NULL && found->depth >= own->depth ? found->depth + 1 : own->depth;
        }
        deepest = own->depth >= deepest->depth ? own : deepest;
    }
    size_t placed = 0;
    place_from(plan, entries, deepest, stack, &placed);
    for (size_t position = order->count; position-- > 0;) {
        if (entries[position].main_place == 0) {
            place_from(plan, entries, &entries[position], stack, &placed);
        }
    }
    qsort(entries, order->count, sizeof *entries, compare_entries);
}

static lw_status order_by_edges(const lw_plan *plan, const lw_list *order, lw_list *other,
                                lw_error *error) {
    entry *entries = calloc(order->count, sizeof *entries);
    entry **stack = calloc(order->count, sizeof *stack);
    lw_status status = entries != NULL && stack != NULL ? LW_OK : LW_NO_MEMORY(error);
    if (status == LW_OK) {
        sort_by_edges(plan, order, entries, stack);
    }
    for (size_t i = 0; status == LW_OK && i < order->count; i++) {
        status = lw_list_push(other, &entries[i].layer, sizeof entries[i].layer, error);
    }
    free(entries);
    free(stack);
    return status;
}

static size_t saving_of(const lw_list *repeats) {
    size_t saving = 0;
    for (size_t i = 0; i < repeats->count; i++) {
        const lw_repeat *repeat = (const lw_repeat *)repeats->items + i;
        saving += (repeat->count - 1) * repeat->period;
    }
    return saving;
}

/* How many edges pass from the layers before each position to those after it, in all. */
static size_t tangle_of(const lw_plan *plan, const lw_list *order) {
    size_t tangle = 0;
    for (size_t position = 0; position < order->count; position++) {
        const lw_layer *layer = layers_of(order)[position];
        for (size_t i = 0; i < lw_layer_output_count(layer); i++) {
            const lw_tensor *output = lw_layer_output(layer, i);
            size_t last = output != NULL ? lw_plan_of_tensor(plan, output)->last_use : 0;
            tangle += last > position && last != SIZE_MAX ? last - position : 0;
        }
    }
    return tangle;
}

static void swap(lw_list *a, lw_list *b) {
    lw_list kept = *a;
    *a = *b;
    *b = kept;
}

/* The file's order stays unless the other folds more, or has edges that are far shorter. */
static lw_status try_other_order(lw_plan *plan, const lw_graph *graph, lw_list *order,
                                 lw_list *repeats, lw_error *error) {
    lw_list other = {0};
    lw_list other_repeats = {0};
    size_t tangle = tangle_of(plan, order);
    lw_status status = order_by_edges(plan, order, &other, error);
    if (status == LW_OK) {
        adopt(plan, graph, &other);
        status = lw_find_repeats(plan, other.items, 0, other.count, &other_repeats, error);
    }
    if (status == LW_OK && (saving_of(&other_repeats) != saving_of(repeats)
                                ? saving_of(&other_repeats) > saving_of(repeats)
                                : 2 * tangle_of(plan, &other) < tangle)) {
        swap(order, &other);
        swap(repeats, &other_repeats);
    }
    adopt(plan, graph, order);
    lw_list_free(&other);
    lw_list_free(&other_repeats);
    return status;
}

lw_status lw_plan_order(lw_plan *plan, const lw_graph *graph, lw_list *order, lw_list *repeats,
                        lw_error *error) {
    for (size_t i = 0; i < lw_graph_layer_count(graph); i++) {
        const lw_layer *layer = lw_graph_layer(graph, i);
        if (lw_plan_of(plan, layer)->fate == LW_FATE_DRAWN) {
            LW_TRY(lw_list_push(order, &layer, sizeof layer, error));
        }
    }
    adopt(plan, graph, order);
    LW_TRY(lw_find_repeats(plan, order->items, 0, order->count, repeats, error));
    bool folds_well = 20 * saving_of(repeats) > 19 * order->count;
    return order->count > 2 && !folds_well ? try_other_order(plan, graph, order, repeats, error)
                                           : LW_OK;
}

/* A depth-first topological sort with its own stack, since chains can be of any length. */
#include "graph/sort.h"

#include <stdlib.h>
#include <string.h>

/* While sorting, a layer's id holds one of these. */
enum {
    UNSEEN,
    ON_STACK,
    PLACED,
};

typedef struct frame {
    lw_layer *layer;
    size_t next_operand;
} frame;

/* The next layer of the same graph that the frame's layer waits for, or NULL. */
static lw_layer *next_dependency(frame *top) {
    const lw_layer *layer = top->layer;
    while (top->next_operand < lw_layer_operand_count(layer)) {
        const lw_tensor *tensor = lw_layer_operand(layer, top->next_operand++);
        if (tensor != NULL && tensor->graph == layer->graph && tensor->producer != NULL &&
            tensor->producer->id != PLACED) {
            return tensor->producer;
        }
    }
    return NULL;
}

static lw_status place_all(lw_layer **layers, size_t count, frame *stack, lw_layer **sorted,
                           lw_error *error) {
    size_t placed = 0;
    for (size_t i = 0; i < count; i++) {
        size_t depth = 0;
        if (layers[i]->id == UNSEEN) {
            layers[i]->id = ON_STACK;
            stack[depth++] = (frame){layers[i], 0};
        }
        while (depth > 0) {
            lw_layer *needed = next_dependency(&stack[depth - 1]);
            if (needed == NULL) {
                lw_layer *ready = stack[--depth].layer;
                ready->id = PLACED;
                sorted[placed++] = ready;
            } else if (needed->id == ON_STACK) {
                return LW_FAIL(error, LW_ERROR_INVALID,
                               "the graph has a cycle: layer \"%s\" depends on its own output",
                               needed->name);
            } else {
                needed->id = ON_STACK;
                stack[depth++] = (frame){needed, 0};
            }
        }
    }
    memcpy(layers, sorted, count * sizeof *layers);
    return LW_OK;
}

lw_status lw_graph_sort(lw_graph *graph, lw_error *error) {
    lw_layer **layers = graph->layers.items;
    size_t count = graph->layers.count;
    if (count == 0) {
        return LW_OK;
    }
    for (size_t i = 0; i < count; i++) {
        layers[i]->id = UNSEEN;
    }
    frame *stack = calloc(count, sizeof *stack);
    lw_layer **sorted = calloc(count, sizeof *sorted);
    lw_status status = stack != NULL && sorted != NULL
                           ? place_all(layers, count, stack, sorted, error)
                           : LW_NO_MEMORY(error);
    free(stack);
    free(sorted);
    return status;
}

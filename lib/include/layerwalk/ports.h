/* The inputs or the outputs of a layer or a graph, as one kind of list. */
#ifndef LAYERWALK_PORTS_H
#define LAYERWALK_PORTS_H

#include <layerwalk/network.h>

LW_BEGIN_DECLS

typedef struct lw_ports {
    const lw_layer *layer; /* One of these two is NULL. */
    const lw_graph *graph;
    bool are_outputs;
} lw_ports;

static inline const char *lw_ports_word(lw_ports ports) {
    return ports.are_outputs ? "output" : "input";
}

static inline size_t lw_ports_count(lw_ports ports) {
    if (ports.layer != NULL) {
        return (ports.are_outputs ? lw_layer_output_count : lw_layer_input_count)(ports.layer);
    }
    return (ports.are_outputs ? lw_graph_output_count : lw_graph_input_count)(ports.graph);
}

/* NULL if it is left out, or past the end. */
static inline const lw_tensor *lw_ports_tensor(lw_ports ports, size_t index) {
    if (ports.layer != NULL) {
        return (ports.are_outputs ? lw_layer_output : lw_layer_input)(ports.layer, index);
    }
    return (ports.are_outputs ? lw_graph_output : lw_graph_input)(ports.graph, index);
}

LW_END_DECLS

#endif

/* How the body of an If, a Loop or a TensorIterator is joined to its layer. */
#ifndef LW_FORMATS_OPENVINO_CONVERT_PORT_MAP_H
#define LW_FORMATS_OPENVINO_CONVERT_PORT_MAP_H

#include "formats/openvino/node.h"

/* A Parameter or a Result of the body. */
typedef struct lw_ir_link {
    lw_ir_layer *inner;
    int64_t external;
    const char *outer;     /* The tensor that goes in or comes out. */
    lw_ir_layer *fed_from; /* For a Parameter: the Result that replaces it after an iteration. */
    bool is_sliced;        /* Cut or joined along `axis`. */
    bool is_plain;         /* The slices have size 1, and cover the axis. */
    bool is_reversed;
    int64_t axis;
} lw_ir_link;

typedef struct lw_ir_port_map {
    lw_ir_graph body;
    lw_ir_link *inputs;
    size_t input_count;
    lw_ir_link *outputs; /* One for each of the layer's, in their order. */
    size_t output_count;
    lw_ir_layer *iteration; /* A Loop's own Parameter and Result; either may be NULL. */
    lw_ir_layer *condition;
} lw_ir_port_map;

/* The tags are those of the layer's two children. Tells whether the draft is still well. */
bool lw_ir_read_port_map(lw_ir_node *node, const char *body_tag, const char *map_tag,
                         lw_ir_port_map *map);

#endif

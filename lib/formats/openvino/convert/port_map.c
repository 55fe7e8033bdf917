/* Reading the port map and the back edges of a body. */
#include "formats/openvino/convert/port_map.h"

#include <stdlib.h>
#include <string.h>

static int64_t number(const xmlNode *element, const char *name, int64_t fallback) {
    int64_t value = 0;
    return lw_parse_int(lw_ir_property(element, name, ""), &value) ? value : fallback;
}

static lw_status find_inner(const lw_ir_node *node, const lw_ir_port_map *map, const char *id,
                            const char *type, lw_ir_layer **inner) {
    *inner = lw_ir_find_layer(&map->body, id);
    if (*inner == NULL || !lw_ir_is(*inner, type)) {
        return LW_FAIL(node->draft.error, LW_ERROR_FORMAT, "its body has no %s with the id \"%s\"",
                       type, id);
    }
    return LW_OK;
}

static void read_slicing(const xmlNode *element, lw_ir_link *link) {
    int64_t start = number(element, "start", 0);
    int64_t end = number(element, "end", -1);
    int64_t stride = number(element, "stride", 1);
    link->is_sliced = lw_ir_property(element, "axis", NULL) != NULL;
    link->axis = number(element, "axis", 0);
    link->is_reversed = stride < 0;
    link->is_plain =
        number(element, "part_size", 1) == 1 &&
        ((stride == 1 && start == 0 && end == -1) || (stride == -1 && start == -1 && end == 0));
}

static lw_status read_links(lw_ir_node *node, const xmlNode *ports, bool are_inputs,
                            lw_ir_port_map *map) {
    const char *tag = are_inputs ? "input" : "output";
    lw_ir_link *links = lw_draft_scratch(&node->draft, lw_ir_count(ports, tag), sizeof *links);
    size_t *count = are_inputs ? &map->input_count : &map->output_count;
    *(are_inputs ? &map->inputs : &map->outputs) = links;
    for (const xmlNode *port = lw_ir_child(ports, tag); links != NULL && port != NULL;
         port = lw_ir_next(port)) {
        lw_ir_link link = {.external = number(port, "external_port_id", -1)};
        LW_TRY(find_inner(node, map, lw_ir_property(port, "internal_layer_id", ""),
                          are_inputs ? "Parameter" : "Result", &link.inner));
        if (lw_ir_property(port, "purpose", "")[0] != '\0') {
            *(are_inputs ? &map->iteration : &map->condition) = link.inner;
        }
        if (link.external >= 0) {
            read_slicing(port, &link);
            links[(*count)++] = link;
        }
    }
    return node->draft.status;
}

static int compare_links(const void *left, const void *right) {
    int64_t a = ((const lw_ir_link *)left)->external;
    int64_t b = ((const lw_ir_link *)right)->external;
    return (a > b) - (a < b);
}

static lw_status find_outer(lw_ir_node *node, const lw_ir_port_map *map) {
    bool fits = map->output_count == node->layer->output_count;
    qsort(map->outputs, map->output_count, sizeof *map->outputs, compare_links);
    for (size_t i = 0; i < map->output_count; i++) {
        map->outputs[i].outer = lw_ir_output_port(node, i)->tensor;
    }
    for (size_t i = 0; i < map->input_count; i++) {
        map->inputs[i].outer = lw_ir_input(node, (size_t)map->inputs[i].external);
        lw_draft_absorb(&node->draft, LW_INTS(map->inputs[i].external));
        fits = fits && map->inputs[i].outer[0] != '\0';
    }
    return fits
               ? LW_OK
               : LW_FAIL(node->draft.error, LW_ERROR_FORMAT, "its port map does not fit its ports");
}

static lw_status read_back_edges(const lw_ir_node *node, const lw_ir_port_map *map) {
    const xmlNode *edges = lw_ir_child(node->layer->element, "back_edges");
    for (const xmlNode *edge = lw_ir_child(edges, "edge"); edge != NULL; edge = lw_ir_next(edge)) {
        for (lw_ir_link *link = map->inputs; link < map->inputs + map->input_count; link++) {
            if (strcmp(link->inner->id, lw_ir_property(edge, "to-layer", "")) == 0) {
                LW_TRY(find_inner(node, map, lw_ir_property(edge, "from-layer", ""), "Result",
                                  &link->fed_from));
            }
        }
    }
    return LW_OK;
}

static lw_status read_map(lw_ir_node *node, const xmlNode *body, const xmlNode *ports,
                          lw_ir_port_map *map) {
    LW_TRY(lw_ir_index(&node->reader->document, body, &map->body, node->draft.error));
    LW_TRY(read_links(node, ports, true, map));
    LW_TRY(read_links(node, ports, false, map));
    LW_TRY(find_outer(node, map));
    return read_back_edges(node, map);
}

bool lw_ir_read_port_map(lw_ir_node *node, const char *body_tag, const char *map_tag,
                         lw_ir_port_map *map) {
    const xmlNode *layer = node->layer->element;
    *map = (lw_ir_port_map){0};
    return node->draft.status == LW_OK &&
           lw_draft_try(&node->draft, read_map(node, lw_ir_child(layer, body_tag),
                                               lw_ir_child(layer, map_tag), map));
}

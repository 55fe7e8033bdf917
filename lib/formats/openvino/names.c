/* Naming tensors. A port can list several names or none, and OpenVINO 2020 wrote none at all. */
#include "formats/openvino/document.h"

#include <string.h>

/* Takes a name from a list with commas between them, where "\\," is a comma in a name. */
static char *take_name(char **list) {
    char *name = *list;
    char *written = name;
    char *next = name;
    for (; *next != '\0' && *next != ','; next++) {
        next += next[0] == '\\' && next[1] == ',';
        *written++ = *next;
    }
    *list = *next == ',' ? next + 1 : next;
    *written = '\0';
    return name;
}

/* Gives the port the first of the listed names that is free, but `preferred` if that is listed. */
static lw_status claim_listed(lw_ir_document *document, lw_ir_port *port, const char *names,
                              const char *preferred, lw_error *error) {
    if (port->tensor != NULL) {
        return LW_OK;
    }
    char *list = lw_arena_string(&document->arena, names);
    if (list == NULL) {
        return LW_NO_MEMORY(error);
    }
    while (list[0] != '\0') {
        const char *name = take_name(&list);
        if (name[0] != '\0' && lw_map_get(&document->names, name) == NULL &&
            (port->tensor == NULL || strcmp(name, preferred) == 0)) {
            port->tensor = name;
        }
    }
    return port->tensor != NULL ? lw_map_put(&document->names, port->tensor, port, error) : LW_OK;
}

static lw_status name_after_layer(lw_ir_document *document, const lw_ir_layer *layer, size_t output,
                                  lw_error *error) {
    lw_arena *arena = &document->arena;
    const char *stem = layer->name[0] != '\0' ? layer->name : layer->type;
    stem = layer->output_count > 1 ? lw_arena_format(arena, "%s.%zu", stem, output) : stem;
    const char *name = stem;
    /* The count of names only grows, so no number is tried twice. */
    for (size_t number = document->names.count;
         name != NULL && lw_map_get(&document->names, name) != NULL; number++) {
        name = lw_arena_format(arena, "%s_%zu", stem, number);
    }
    layer->outputs[output].tensor = name;
    return name != NULL ? lw_map_put(&document->names, name, &layer->outputs[output], error)
                        : LW_NO_MEMORY(error);
}

lw_status lw_ir_name_tensors(lw_ir_document *document, const lw_ir_graph *graph, lw_error *error) {
    const lw_ir_layer *end = graph->layers + graph->count;
    for (const lw_ir_layer *layer = graph->layers; layer < end; layer++) {
        if (lw_ir_is(layer, "Result") &&
            !lw_ir_is(lw_ir_find_layer(graph, layer->inputs[0]->layer_id), "Parameter")) {
            LW_TRY(claim_listed(document, layer->inputs[0],
                                lw_ir_property(layer->element, "output_names", ""), layer->name,
                                error));
        }
    }
    for (const lw_ir_layer *layer = graph->layers; layer < end; layer++) {
        for (lw_ir_port *port = layer->outputs; port < layer->outputs + layer->output_count;
             port++) {
            LW_TRY(claim_listed(document, port, lw_ir_property(port->element, "names", ""),
                                layer->name, error));
        }
    }
    for (const lw_ir_layer *layer = graph->layers; layer < end; layer++) {
        for (size_t i = 0; i < layer->output_count; i++) {
            if (layer->outputs[i].tensor == NULL) {
                LW_TRY(name_after_layer(document, layer, i, error));
            }
        }
    }
    return LW_OK;
}

/* Joining an IR graph's layers by its edges. */
#include "formats/openvino/document.h"

#include <layerwalk/text.h>

#include <stdlib.h>
#include <string.h>
#include <strings.h>

bool lw_ir_is(const lw_ir_layer *layer, const char *type) {
    return strcasecmp(layer->type, type) == 0;
}

static lw_status read_port(const xmlNode *element, lw_ir_port *port, lw_error *error) {
    port->element = element;
    port->id = lw_ir_property(element, "id", "");
    port->dtype = lw_ir_dtype(lw_ir_property(element, "precision", ""));
    if (lw_ir_count(element, "dim") > LW_MAX_RANK) {
        return LW_FAIL(error, LW_ERROR_LIMIT, "an output has more than %d axes", LW_MAX_RANK);
    }
    for (const xmlNode *dim = lw_ir_child(element, "dim"); dim != NULL; dim = lw_ir_next(dim)) {
        const xmlChar *text = dim->children != NULL ? dim->children->content : NULL;
        if (text == NULL ||
            !lw_ir_parse_dim((const char *)text, &port->shape.dims[port->shape.rank++])) {
            return LW_FAIL(error, LW_ERROR_FORMAT, "a <dim> of an output is not a size");
        }
    }
    return LW_OK;
}

static lw_status read_layer(lw_arena *arena, xmlNode *element, lw_ir_layer *layer,
                            lw_error *error) {
    const xmlNode *outputs = lw_ir_child(element, "output");
    *layer = (lw_ir_layer){
        .element = element,
        .id = lw_ir_property(element, "id", ""),
        .name = lw_ir_property(element, "name", ""),
        .type = lw_ir_property(element, "type", ""),
        .input_count = lw_ir_count(lw_ir_child(element, "input"), "port"),
        .output_count = lw_ir_count(outputs, "port"),
    };
    if (layer->id[0] == '\0' || layer->type[0] == '\0') {
        return LW_FAIL(error, LW_ERROR_FORMAT, "it lacks an id or a type");
    }
    layer->inputs = lw_arena_alloc(arena, layer->input_count, sizeof *layer->inputs);
    layer->outputs = lw_arena_alloc(arena, layer->output_count, sizeof *layer->outputs);
    if (layer->inputs == NULL || layer->outputs == NULL) {
        return LW_NO_MEMORY(error);
    }
    const xmlNode *port = lw_ir_child(outputs, "port");
    for (size_t i = 0; i < layer->output_count; i++, port = lw_ir_next(port)) {
        layer->outputs[i].layer_id = layer->id;
        LW_TRY(read_port(port, &layer->outputs[i], error));
    }
    return LW_OK;
}

static int compare_ids(const void *a, const void *b) {
    return strcmp((*(lw_ir_layer *const *)a)->id, (*(lw_ir_layer *const *)b)->id);
}

lw_ir_layer *lw_ir_find_layer(const lw_ir_graph *graph, const char *id) {
    const lw_ir_layer *key = &(lw_ir_layer){.id = id};
    lw_ir_layer **found = bsearch(&key, graph->by_id, graph->count, sizeof key, compare_ids);
    return found != NULL ? *found : NULL;
}

static lw_ir_port *find_output(const lw_ir_layer *layer, const char *id) {
    for (size_t i = 0; layer != NULL && i < layer->output_count; i++) {
        if (strcmp(layer->outputs[i].id, id) == 0) {
            return &layer->outputs[i];
        }
    }
    return NULL;
}

static lw_ir_port **find_input(const lw_ir_layer *layer, const char *id) {
    const xmlNode *port =
        layer != NULL ? lw_ir_child(lw_ir_child(layer->element, "input"), "port") : NULL;
    for (size_t i = 0; port != NULL; i++, port = lw_ir_next(port)) {
        if (strcmp(lw_ir_property(port, "id", ""), id) == 0) {
            return &layer->inputs[i];
        }
    }
    return NULL;
}

static lw_status connect(const lw_ir_graph *graph, const xmlNode *edge, lw_error *error) {
    const char *from = lw_ir_property(edge, "from-layer", "");
    const char *to = lw_ir_property(edge, "to-layer", "");
    lw_ir_port *source =
        find_output(lw_ir_find_layer(graph, from), lw_ir_property(edge, "from-port", ""));
    lw_ir_port **target =
        find_input(lw_ir_find_layer(graph, to), lw_ir_property(edge, "to-port", ""));
    if (source == NULL || target == NULL) {
        return LW_FAIL(
            error, LW_ERROR_FORMAT,
            "the edge from layer %s to layer %s names a layer or port that does not exist", from,
            to);
    }
    if (*target != NULL && *target != source) {
        return LW_FAIL(error, LW_ERROR_FORMAT, "two edges enter one port of layer %s", to);
    }
    *target = source;
    source->is_used = true;
    return LW_OK;
}

static lw_status check_layer(const lw_ir_layer *layer, lw_error *error) {
    for (size_t i = 0; i < layer->input_count; i++) {
        if (layer->inputs[i] == NULL) {
            return LW_FAIL(error, LW_ERROR_FORMAT, "no edge enters input %zu of layer \"%s\"", i,
                           layer->name);
        }
    }
    bool is_source = lw_ir_is(layer, "Parameter") || lw_ir_is(layer, "Const");
    if ((is_source && layer->output_count != 1) ||
        (lw_ir_is(layer, "Result") && layer->input_count != 1)) {
        return LW_FAIL(error, LW_ERROR_FORMAT, "layer \"%s\" (%s) must have one port", layer->name,
                       layer->type);
    }
    return LW_OK;
}

static lw_status read_layers(lw_arena *arena, const xmlNode *layers, lw_ir_graph *graph,
                             lw_error *error) {
    graph->count = lw_ir_count(layers, "layer");
    graph->layers = lw_arena_alloc(arena, graph->count, sizeof *graph->layers);
    graph->by_id = lw_arena_alloc(arena, graph->count, sizeof *graph->by_id);
    if (graph->layers == NULL || graph->by_id == NULL) {
        return LW_NO_MEMORY(error);
    }
    xmlNode *element = lw_ir_child(layers, "layer");
    for (size_t i = 0; i < graph->count; i++, element = lw_ir_next(element)) {
        graph->by_id[i] = &graph->layers[i];
        lw_status status = read_layer(arena, element, &graph->layers[i], error);
        if (status != LW_OK) {
            lw_error_prefix(error, "layer \"%s\"", graph->layers[i].name);
            return status;
        }
    }
    qsort(graph->by_id, graph->count, sizeof *graph->by_id, compare_ids);
    for (size_t i = 1; i < graph->count; i++) {
        if (compare_ids(&graph->by_id[i - 1], &graph->by_id[i]) == 0) {
            return LW_FAIL(error, LW_ERROR_FORMAT, "two layers have the id %s",
                           graph->by_id[i]->id);
        }
    }
    return LW_OK;
}

lw_status lw_ir_index(lw_ir_document *document, const xmlNode *element, lw_ir_graph *graph,
                      lw_error *error) {
    const xmlNode *layers = lw_ir_child(element, "layers");
    if (layers == NULL) {
        return LW_FAIL(error, LW_ERROR_FORMAT, "a graph has no <layers>");
    }
    LW_TRY(read_layers(&document->arena, layers, graph, error));
    for (const xmlNode *edge = lw_ir_child(lw_ir_child(element, "edges"), "edge"); edge != NULL;
         edge = lw_ir_next(edge)) {
        LW_TRY(connect(graph, edge, error));
    }
    for (size_t i = 0; i < graph->count; i++) {
        LW_TRY(check_layer(&graph->layers[i], error));
    }
    return lw_ir_name_tensors(document, graph, error);
}

lw_status lw_ir_open(lw_ir_document *document, lw_bytes file, lw_error *error) {
    LW_TRY(lw_ir_parse(file, &document->xml, error));
    const xmlNode *root = xmlDocGetRootElement(document->xml);
    const char *stated = lw_ir_property(root, "version", "");
    int64_t version = 0;
    if (!lw_parse_int(stated, &version) || version < 10 || version > 11) {
        return LW_FAIL(error, LW_ERROR_UNSUPPORTED,
                       "its IR version is \"%s\", and Layerwalk reads versions 10 and 11", stated);
    }
    return lw_ir_index(document, root, &document->main, error);
}

void lw_ir_close(lw_ir_document *document) {
    xmlFreeDoc(document->xml);
    lw_map_free(&document->names);
    lw_arena_free(&document->arena);
    *document = (lw_ir_document){0};
}

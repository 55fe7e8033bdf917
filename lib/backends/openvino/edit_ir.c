/* Giving OpenVINO an IR model, or a piece of one. It always gets a copy of the XML in UTF-8. */
#include "backends/openvino/tracer.h"
#include "formats/openvino/document.h"

#include <inttypes.h>

typedef struct editor {
    const vino_tracer *tracer;
    const vino_piece *piece;
    lw_ir_document document;
    xmlNode *layers;
    xmlNode *edges;
    int64_t next_id;
    bool failed;
} editor;

static xmlNode *add_element(editor *self, xmlNode *parent, const char *tag) {
    xmlNode *element = xmlNewTextChild(parent, NULL, BAD_CAST tag, NULL);
    self->failed |= element == NULL;
    return element;
}

static void set(editor *self, xmlNode *element, const char *name, const char *value) {
    self->failed |= value == NULL || xmlSetProp(element, BAD_CAST name, BAD_CAST value) == NULL;
}

static void remove_element(xmlNode *element) {
    xmlUnlinkNode(element);
    xmlFreeNode(element);
}

static xmlNode *add_layer(editor *self, const char *type, const char **id) {
    xmlNode *layer = add_element(self, self->layers, "layer");
    *id = lw_arena_format(&self->document.arena, "%" PRId64, self->next_id++);
    set(self, layer, "id", *id);
    set(self, layer, "name",
        lw_arena_format(&self->document.arena, "layerwalk/%" PRId64, self->next_id));
    set(self, layer, "type", type);
    set(self, layer, "version", "opset1");
    return layer;
}

static xmlNode *add_port(editor *self, xmlNode *layer, const char *side, const char *id) {
    xmlNode *port = add_element(self, add_element(self, layer, side), "port");
    set(self, port, "id", id);
    return port;
}

/* The port then belongs to the new layer. */
static void add_parameter(editor *self, lw_ir_port *port, const lw_array *array) {
    xmlNode *layer = add_layer(self, "Parameter", &port->layer_id);
    xmlNode *data = add_element(self, layer, "data");
    lw_dtype dtype = port->dtype != LW_DTYPE_UNKNOWN ? port->dtype : array->dtype;
    lw_text shape = {0};
    for (int axis = 0; axis < array->shape.rank; axis++) {
        lw_text_format(&shape, "%s%" PRId64, axis > 0 ? "," : "", array->shape.dims[axis]);
    }
    set(self, data, "shape", shape.failed ? NULL : lw_text_string(&shape));
    set(self, data, "element_type", lw_ir_dtype_name(dtype));
    lw_text_free(&shape);
    port->id = "0";
    set(self, add_port(self, layer, "output", port->id), "precision", lw_ir_precision_name(dtype));
}

static void add_edge(editor *self, const lw_ir_port *from, const char *layer, const char *port) {
    xmlNode *edge = add_element(self, self->edges, "edge");
    set(self, edge, "from-layer", from->layer_id);
    set(self, edge, "from-port", from->id);
    set(self, edge, "to-layer", layer);
    set(self, edge, "to-port", port);
}

static bool drops(const editor *self, const lw_ir_layer *layer) {
    return lw_ir_is(layer, "Result") ||
           (layer->output_count > 0 &&
            vino_piece_drops(self->tracer, self->piece, layer->outputs[0].tensor));
}

static void add_edges(editor *self, const lw_ir_layer *layer) {
    const xmlNode *port = lw_ir_child(lw_ir_child(layer->element, "input"), "port");
    for (size_t i = 0; i < layer->input_count; i++, port = lw_ir_next(port)) {
        add_edge(self, layer->inputs[i], layer->id, lw_ir_property(port, "id", ""));
    }
}

static lw_ir_port *port_of(const editor *self, const lw_tensor *tensor) {
    return lw_map_get(&self->document.names, tensor->name);
}

static void cut(editor *self) {
    const lw_ir_graph *graph = &self->document.main;
    const lw_ir_layer *end = graph->layers + graph->count;
    for (const lw_ir_layer *layer = graph->layers; layer < end; layer++) {
        int64_t id = 0;
        self->next_id = lw_parse_int(layer->id, &id) && id >= self->next_id && id < INT32_MAX
                            ? id + 1
                            : self->next_id;
    }
    for (size_t i = 0; i < self->piece->inputs.count; i++) {
        const lw_tensor *tensor = vino_tensor_at(&self->piece->inputs, i);
        add_parameter(self, port_of(self, tensor), &self->tracer->tensors[tensor->id].held);
    }
    for (size_t i = 0; i < self->piece->outputs.count; i++) {
        const char *id = NULL;
        add_port(self, add_layer(self, "Result", &id), "input", "0");
        add_edge(self, port_of(self, vino_tensor_at(&self->piece->outputs, i)), id, "0");
    }
    for (const lw_ir_layer *layer = graph->layers; layer < end; layer++) {
        if (drops(self, layer)) {
            xmlUnlinkNode(layer->element);
        } else {
            add_edges(self, layer);
        }
    }
}

/* Names point into the layers that were dropped, so those are freed last. */
static void edit(editor *self) {
    xmlNode *root = xmlDocGetRootElement(self->document.xml);
    remove_element(lw_ir_child(root, "edges"));
    self->layers = lw_ir_child(root, "layers");
    self->edges = add_element(self, root, "edges");
    cut(self);
    for (size_t i = 0; i < self->document.main.count; i++) {
        if (self->document.main.layers[i].element->parent == NULL) {
            xmlFreeNode(self->document.main.layers[i].element);
        }
    }
}

static lw_status write_model(vino_tracer *tracer, editor *self, lw_bytes file, const char **path) {
    LW_TRY(lw_ir_open(&self->document, file, tracer->error));
    if (self->piece != NULL) {
        edit(self);
    }
    xmlChar *text = NULL;
    int length = 0;
    xmlDocDumpMemoryEnc(self->document.xml, &text, &length, "UTF-8");
    lw_status status =
        self->failed || text == NULL
            ? LW_NO_MEMORY(tracer->error)
            : vino_write_scratch(tracer, "model.xml", (lw_bytes){text, (size_t)length}, path);
    xmlFree(text);
    return status;
}

lw_status vino_read_ir(vino_tracer *tracer, const vino_piece *piece, void **model) {
    const vino_runtime *runtime = &tracer->runtime;
    lw_strings weights = tracer->server->weights;
    editor self = {.tracer = tracer, .piece = piece};
    const char *path = NULL;
    lw_bytes file;
    LW_TRY(lw_file_map(tracer->server->model, &file, tracer->error));
    lw_status status = write_model(tracer, &self, file, &path);
    lw_ir_close(&self.document);
    lw_file_unmap(&file);
    LW_TRY(status);
    return VINO_CALL(runtime, core_read_model, runtime->core, path,
                     weights.count > 0 ? weights.values[0] : NULL, model);
}

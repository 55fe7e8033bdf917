/* From a specification's elements to its statements. Whatever is not understood is an error, since
 * a statement that was passed over would seem to hold. */
#include "statements.h"

#include <stdlib.h>
#include <string.h>

typedef struct reader {
    lw_specification *specification;
    lw_error *error;
    int line;
    int depth;
} reader;

/* Takes an XML attribute into `target`. LW_SKIP says that the element has none of this name. */
typedef lw_status take_attribute(reader *self, void *target, const char *name, char *value);

static bool is(const void *name, const char *wanted) {
    return strcmp(name, wanted) == 0;
}

/* Gives a block to the specification. A NULL block is a failed allocation. */
static lw_status keep(reader *self, void *block) {
    if (block == NULL ||
        lw_list_push(&self->specification->blocks, &block, sizeof block, NULL) != LW_OK) {
        free(block);
        return LW_NO_MEMORY(self->error);
    }
    return LW_OK;
}

static lw_status read_attribute(reader *self, const xmlAttr *attribute, take_attribute *take,
                                void *target) {
    const char *name = (const char *)attribute->name;
    const xmlNode *text = attribute->children;
    char *value = strdup(text != NULL && text->content != NULL ? (char *)text->content : "");
    LW_TRY(keep(self, value));
    lw_status status = attribute->ns == NULL ? take(self, target, name, value) : LW_SKIP;
    if (status == LW_SKIP) {
        return LW_FAIL(self->error, LW_ERROR_FORMAT, "<%s> has no attribute \"%s\"",
                       attribute->parent->name, name);
    }
    if (status != LW_OK) {
        lw_error_prefix(self->error, "%s", name);
    }
    return status;
}

static lw_status read_attributes(reader *self, const xmlNode *element, take_attribute *take,
                                 void *target) {
    for (const xmlAttr *next = element->properties; next != NULL; next = next->next) {
        LW_TRY(read_attribute(self, next, take, target));
    }
    for (const xmlNode *child = element->children; child != NULL; child = child->next) {
        if (child->type == XML_TEXT_NODE && !xmlIsBlankNode(child)) {
            const char *text = (const char *)child->content;
            text += strspn(text, " \t\r\n");
            return LW_FAIL(self->error, LW_ERROR_FORMAT, "<%s> holds stray text: \"%.*s\"",
                           element->name, (int)strcspn(text, "\n"), text);
        }
    }
    return LW_OK;
}

static lw_status misplaced(reader *self, const xmlNode *element) {
    self->line = lw_document_line(element);
    return LW_FAIL(self->error, LW_ERROR_FORMAT, "<%s> cannot hold <%s>", element->parent->name,
                   element->name);
}

static lw_status read_leaf(reader *self, xmlNode *element, take_attribute *take, void *target) {
    LW_TRY(read_attributes(self, element, take, target));
    const xmlNode *child = xmlFirstElementChild(element);
    return child != NULL ? misplaced(self, child) : LW_OK;
}

static lw_status read_count(reader *self, const char *value, int64_t *count) {
    if (!lw_parse_int(value, count) || *count < 0 || *count > INT32_MAX) {
        return LW_FAIL(self->error, LW_ERROR_FORMAT, "\"%s\" is not a whole number from 0", value);
    }
    return LW_OK;
}

/* In a complete specification, a list that has any items has them all. */
static void close_list(const reader *self, lw_stated_list *list) {
    if (self->specification->is_complete && list->count == LW_UNSTATED && list->items.count > 0) {
        list->count = (int64_t)list->items.count;
    }
}

static lw_status take_tensor(reader *self, void *target, const char *name, char *value) {
    lw_stated_tensor *tensor = target;
    if (is(name, "name")) {
        tensor->name = lw_read_name(value);
        return LW_OK;
    }
    if (is(name, "dtype")) {
        tensor->has_dtype = true;
        return lw_read_dtype(value, &tensor->dtype, self->error);
    }
    if (is(name, "shape")) {
        lw_shape_pattern *pattern = calloc(1, sizeof *pattern);
        LW_TRY(keep(self, pattern));
        tensor->shape = pattern;
        return lw_read_shape(value, pattern, self->error);
    }
    return is(name, "index") ? read_count(self, value, &tensor->index) : LW_SKIP;
}

static lw_status read_port(reader *self, xmlNode *element, lw_stated_ports *ports, bool by_name) {
    if (!is(element->name, "input") && !is(element->name, "output")) {
        return misplaced(self, element);
    }
    lw_list *list = is(element->name, "input") ? &ports->inputs.items : &ports->outputs.items;
    lw_stated_tensor tensor = {.line = self->line, .index = LW_UNSTATED};
    LW_TRY(read_leaf(self, element, take_tensor, &tensor));
    if (tensor.index == LW_UNSTATED && !(by_name && tensor.name != NULL)) {
        const lw_stated_tensor *earlier = list->items;
        bool follows = list->count > 0 && earlier[list->count - 1].index != LW_UNSTATED;
        tensor.index = follows ? earlier[list->count - 1].index + 1 : (int64_t)list->count;
    }
    return lw_list_push(list, &tensor, sizeof tensor, self->error);
}

static lw_status take_port_count(reader *self, lw_stated_ports *ports, const char *name,
                                 const char *value) {
    if (is(name, "input-count")) {
        return read_count(self, value, &ports->inputs.count);
    }
    return is(name, "output-count") ? read_count(self, value, &ports->outputs.count) : LW_SKIP;
}

static lw_status take_pair(reader *self, void *target, const char *name, char *value) {
    (void)self;
    lw_attribute *attribute = target;
    if (!is(name, "name") && !is(name, "value")) {
        return LW_SKIP;
    }
    *(is(name, "name") ? &attribute->name : &attribute->value) = lw_read_name(value);
    return LW_OK;
}

static lw_status read_pair(reader *self, xmlNode *element, lw_list *list) {
    lw_stated_attribute stated = {.line = self->line};
    LW_TRY(read_leaf(self, element, take_pair, &stated.attribute));
    if (stated.attribute.name == NULL || stated.attribute.value == NULL) {
        return LW_FAIL(self->error, LW_ERROR_FORMAT, "<attribute> needs a name and a value");
    }
    return lw_list_push(list, &stated, sizeof stated, self->error);
}

static lw_status unknown_field(reader *self, const lw_kind_info *kind) {
    lw_text fields = {0};
    for (size_t i = 0; i < kind->field_count; i++) {
        lw_text_format(&fields, "%s%s", i > 0 ? ", " : "", kind->fields[i].name);
    }
    lw_error_set(self->error, LW_ERROR_FORMAT, "%s has no such field; it has %s", kind->name,
                 kind->field_count > 0 ? lw_text_string(&fields) : "none");
    lw_text_free(&fields);
    return LW_ERROR_FORMAT;
}

static lw_status take_field(reader *self, lw_stated_layer *layer, const char *name, char *value) {
    if (!layer->has_kind) {
        return LW_FAIL(self->error, LW_ERROR_FORMAT, "a <layer> with fields must state its kind");
    }
    const lw_kind_info *kind = lw_kind_describe(layer->descriptor.kind);
    const lw_field *field = lw_kind_find_field(layer->descriptor.kind, name);
    if (field == NULL) {
        return unknown_field(self, kind);
    }
    layer->fields |= UINT32_C(1) << (field - kind->fields);
    lw_list elements = {0};
    lw_status status = lw_read_field(value, &layer->descriptor, field, &elements, self->error);
    if (elements.items != NULL) {
        LW_TRY(keep(self, elements.items));
    }
    return status;
}

/* Apart from `name` and `kind`, a layer's own attributes have a hyphen, which no field can. */
static lw_status take_layer(reader *self, void *target, const char *name, char *value) {
    lw_stated_layer *layer = target;
    if (is(name, "name") || is(name, "source-op")) {
        *(is(name, "name") ? &layer->name : &layer->source_op) = lw_read_name(value);
        return LW_OK;
    }
    if (is(name, "attribute-count")) {
        return read_count(self, value, &layer->attributes.count);
    }
    if (strchr(name, '-') != NULL) {
        return take_port_count(self, &layer->ports, name, value);
    }
    return is(name, "kind") ? LW_OK : take_field(self, layer, name, value);
}

static lw_status take_kind(reader *self, void *target, const char *name, char *value) {
    (void)name;
    lw_stated_layer *layer = target;
    const char *word = lw_read_name(value);
    layer->has_kind = lw_kind_from_name(word, &layer->descriptor.kind);
    if (!layer->has_kind) {
        return LW_FAIL(self->error, LW_ERROR_FORMAT,
                       "there is no kind \"%s\"; `layerwalk snapshot` shows a model's kinds", word);
    }
    return LW_OK;
}

static lw_status take_graph(reader *self, void *target, const char *name, char *value) {
    lw_stated_graph *graph = target;
    if (is(name, "role")) {
        graph->role = lw_read_name(value);
        return LW_OK;
    }
    return take_port_count(self, &graph->ports, name, value);
}

static const lw_stated_ports no_ports = {.inputs.count = LW_UNSTATED, .outputs.count = LW_UNSTATED};

static lw_status read_layer(reader *self, xmlNode *element, lw_stated_place place);

static lw_status read_contents(reader *self, xmlNode *element, lw_stated_graph *graph,
                               lw_stated_place place) {
    for (xmlNode *child = xmlFirstElementChild(element); child != NULL;
         child = xmlNextElementSibling(child)) {
        self->line = lw_document_line(child);
        LW_TRY(is(child->name, "layer")
                   ? read_layer(self, child, place)
                   : read_port(self, child, &graph->ports, !self->specification->is_complete));
    }
    close_list(self, &graph->ports.inputs);
    close_list(self, &graph->ports.outputs);
    return LW_OK;
}

static lw_status read_graph(reader *self, xmlNode *element, lw_stated_layer *owner) {
    if (++self->depth > LW_MAX_NESTING) {
        return LW_FAIL(self->error, LW_ERROR_LIMIT, "graphs nest more than %d deep",
                       LW_MAX_NESTING);
    }
    lw_list *graphs = &owner->graphs.items;
    lw_stated_place place = {owner->name, graphs->count};
    lw_stated_graph empty = {.line = self->line, .ports = no_ports};
    LW_TRY(lw_list_push(graphs, &empty, sizeof empty, self->error));
    lw_stated_graph *graph = (lw_stated_graph *)graphs->items + place.graph;
    LW_TRY(read_attributes(self, element, take_graph, graph));
    LW_TRY(read_contents(self, element, graph, place));
    self->depth--;
    return LW_OK;
}

static lw_status read_layer_part(reader *self, xmlNode *element, lw_stated_layer *layer) {
    self->line = lw_document_line(element);
    if (is(element->name, "attribute")) {
        return read_pair(self, element, &layer->attributes.items);
    }
    if (is(element->name, "graph")) {
        return read_graph(self, element, layer);
    }
    return read_port(self, element, &layer->ports, false);
}

static lw_status read_layer(reader *self, xmlNode *element, lw_stated_place place) {
    lw_stated_layer *layer = calloc(1, sizeof *layer);
    LW_TRY(keep(self, layer));
    LW_TRY(lw_list_push(&self->specification->layers, &layer, sizeof layer, self->error));
    layer->line = self->line;
    layer->place = place;
    layer->ports = no_ports;
    layer->attributes.count = layer->graphs.count = LW_UNSTATED;
    const xmlAttr *kind = xmlHasProp(element, BAD_CAST "kind");
    if (kind != NULL) {
        LW_TRY(read_attribute(self, kind, take_kind, layer));
    }
    LW_TRY(read_attributes(self, element, take_layer, layer));
    if (layer->name == NULL || layer->name[0] == '\0') {
        return LW_FAIL(self->error, LW_ERROR_FORMAT, "<layer> needs a name");
    }
    for (xmlNode *child = xmlFirstElementChild(element); child != NULL;
         child = xmlNextElementSibling(child)) {
        LW_TRY(read_layer_part(self, child, layer));
    }
    close_list(self, &layer->ports.inputs);
    close_list(self, &layer->ports.outputs);
    close_list(self, &layer->attributes);
    close_list(self, &layer->graphs);
    return LW_OK;
}

static lw_status take_root(reader *self, void *target, const char *name, char *value) {
    lw_specification *specification = target;
    if (is(name, "complete")) {
        return lw_read_flag(value, &specification->is_complete, self->error);
    }
    if (!is(name, "version")) {
        return take_port_count(self, &specification->main.ports, name, value);
    }
    int64_t version = 0;
    if (!lw_parse_int(value, &version) || version != LW_SPECIFICATION_VERSION) {
        return LW_FAIL(self->error, LW_ERROR_UNSUPPORTED,
                       "this Layerwalk reads version %d, not \"%s\"", LW_SPECIFICATION_VERSION,
                       value);
    }
    return LW_OK;
}

static bool is_stated(const lw_stated_list *list) {
    return list->items.count > 0 || list->count != LW_UNSTATED;
}

static lw_status read_root(reader *self, xmlNode *root) {
    lw_specification *specification = self->specification;
    lw_stated_graph *graph = &specification->main;
    graph->line = self->line = lw_document_line(root);
    graph->ports = no_ports;
    const xmlAttr *version = xmlHasProp(root, BAD_CAST "version");
    if (!is(root->name, "specification") || version == NULL) {
        return LW_FAIL(self->error, LW_ERROR_FORMAT,
                       "the outermost element must be <specification version=\"%d\">",
                       LW_SPECIFICATION_VERSION);
    }
    LW_TRY(read_attribute(self, version, take_root, specification));
    LW_TRY(read_attributes(self, root, take_root, specification));
    lw_stated_place place = {.owner = specification->is_complete ? "" : NULL};
    LW_TRY(read_contents(self, root, graph, place));
    if (specification->layers.count == 0 && !is_stated(&graph->ports.inputs) &&
        !is_stated(&graph->ports.outputs)) {
        return LW_FAIL(self->error, LW_ERROR_FORMAT, "the specification asserts nothing");
    }
    return LW_OK;
}

lw_status lw_specification_load(const char *path, lw_specification **specification,
                                lw_error *error) {
    *specification = NULL;
    reader self = {.specification = calloc(1, sizeof **specification), .error = error};
    if (self.specification == NULL) {
        return LW_NO_MEMORY(error);
    }
    xmlDocPtr document = NULL;
    lw_status status = lw_document_load(path, &document, error);
    if (status == LW_OK) {
        status = read_root(&self, xmlDocGetRootElement(document));
        if (status != LW_OK) {
            lw_error_prefix(error, "%s:%d", path, self.line);
        }
    }
    xmlFreeDoc(document);
    if (status == LW_OK) {
        *specification = self.specification;
    } else {
        lw_specification_free(self.specification);
    }
    return status;
}

static void free_ports(lw_stated_ports *ports) {
    lw_list_free(&ports->inputs.items);
    lw_list_free(&ports->outputs.items);
}

void lw_specification_free(lw_specification *specification) {
    if (specification == NULL) {
        return;
    }
    for (size_t i = 0; i < specification->layers.count; i++) {
        lw_stated_layer *layer = ((lw_stated_layer **)specification->layers.items)[i];
        for (size_t j = 0; j < layer->graphs.items.count; j++) {
            free_ports(&((lw_stated_graph *)layer->graphs.items.items)[j].ports);
        }
        free_ports(&layer->ports);
        lw_list_free(&layer->attributes.items);
        lw_list_free(&layer->graphs.items);
    }
    for (size_t i = 0; i < specification->blocks.count; i++) {
        free(((void **)specification->blocks.items)[i]);
    }
    free_ports(&specification->main.ports);
    lw_list_free(&specification->layers);
    lw_list_free(&specification->blocks);
    free(specification);
}

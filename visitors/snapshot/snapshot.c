/* The visitor that writes a network as a complete specification. */
#include <layerwalk/specification.h>

#include "../check/spelling.h"
#include "../ports.h"
#include "../xml.h"

typedef struct snapshot {
    const lw_network *network;
    FILE *stream;
    lw_xml xml;
} snapshot;

static void set_name(lw_xml *xml, const char *attribute, const char *name) {
    lw_spell_name(&xml->value, name);
    lw_xml_set_value(xml, attribute);
}

/* What is open in the network's own inputs is a fact about the model. What is unknown elsewhere is
 * only the reach of shape inference, which may grow, and so it is not pinned. */
static void set_type(snapshot *self, const lw_tensor *tensor) {
    bool is_fact = lw_tensor_get_role(tensor) == LW_TENSOR_INPUT &&
                   lw_graph_owner(lw_tensor_graph(tensor)) == NULL;
    if (is_fact || lw_tensor_dtype(tensor) != LW_DTYPE_UNKNOWN) {
        lw_xml_set(&self->xml, "dtype", lw_dtype_name(lw_tensor_dtype(tensor)));
    }
    if (is_fact || lw_tensor_shape(tensor)->rank != LW_RANK_UNKNOWN) {
        lw_spell_shape(&self->xml.value, self->network, lw_tensor_shape(tensor),
                       is_fact ? "?" : "*");
        lw_xml_set_value(&self->xml, "shape");
    }
}

static void write_ports(snapshot *self, lw_ports ports) {
    for (size_t i = 0; i < lw_ports_count(ports); i++) {
        const lw_tensor *tensor = lw_ports_tensor(ports, i);
        lw_xml_start(&self->xml, lw_ports_word(ports));
        set_name(&self->xml, "name", tensor != NULL ? lw_tensor_name(tensor) : "");
        /* A type is stated where the tensor arises, so that one change alters one line. */
        if (tensor != NULL && (ports.graph != NULL || ports.are_outputs ||
                               lw_tensor_get_role(tensor) == LW_TENSOR_CONSTANT)) {
            set_type(self, tensor);
        }
        lw_xml_end(&self->xml);
    }
}

/* Ends the start tag. An empty list would state nothing, so it is pinned by its count. */
static void write_both_ports(snapshot *self, lw_ports inputs) {
    lw_ports outputs = {inputs.layer, inputs.graph, .are_outputs = true};
    if (lw_ports_count(inputs) == 0) {
        lw_xml_set_count(&self->xml, "input-count", 0);
    }
    if (lw_ports_count(outputs) == 0) {
        lw_xml_set_count(&self->xml, "output-count", 0);
    }
    write_ports(self, inputs);
    write_ports(self, outputs);
}

static lw_status write_layer(void *state, const lw_layer *layer, lw_error *error) {
    (void)error;
    snapshot *self = state;
    lw_xml *xml = &self->xml;
    const lw_descriptor *descriptor = lw_layer_descriptor(layer);
    const lw_kind_info *kind = lw_kind_describe(descriptor->kind);
    lw_xml_start(xml, "layer");
    set_name(xml, "name", lw_layer_name(layer));
    lw_xml_set(xml, "kind", kind->name);
    lw_attributes attributes = {0};
    for (size_t i = 0; i < kind->field_count; i++) {
        if (kind->fields[i].type != LW_FIELD_ATTRIBUTES) {
            lw_spell_field(&xml->value, descriptor, &kind->fields[i]);
            lw_xml_set_value(xml, kind->fields[i].name);
            continue;
        }
        attributes = lw_field_get(descriptor, &kind->fields[i]).attributes;
        if (attributes.count == 0) {
            lw_xml_set_count(xml, "attribute-count", 0);
        }
    }
    write_both_ports(self, (lw_ports){.layer = layer});
    for (size_t i = 0; i < attributes.count; i++) {
        lw_xml_start(xml, "attribute");
        set_name(xml, "name", attributes.values[i].name);
        set_name(xml, "value", attributes.values[i].value);
        lw_xml_end(xml);
    }
    if (lw_layer_subgraph_count(layer) == 0) {
        lw_xml_end(xml);
    }
    return LW_OK;
}

static lw_status enter_graph(void *state, const lw_graph *graph, lw_error *error) {
    (void)error;
    snapshot *self = state;
    lw_xml_start(&self->xml, "graph");
    set_name(&self->xml, "role", lw_graph_role(graph));
    write_both_ports(self, (lw_ports){.graph = graph});
    return LW_OK;
}

/* The last graph of a layer ends that layer too. */
static lw_status leave_graph(void *state, const lw_graph *graph, lw_error *error) {
    (void)error;
    snapshot *self = state;
    const lw_layer *owner = lw_graph_owner(graph);
    lw_xml_end(&self->xml);
    if (graph == lw_layer_subgraph(owner, lw_layer_subgraph_count(owner) - 1)) {
        lw_xml_end(&self->xml);
    }
    return LW_OK;
}

static lw_status begin(void *state, const lw_network *network, lw_error *error) {
    (void)error;
    snapshot *self = state;
    self->network = network;
    lw_xml_open(&self->xml, self->stream, "  ");
    lw_xml_start(&self->xml, "specification");
    lw_xml_set_count(&self->xml, "version", LW_SPECIFICATION_VERSION);
    lw_xml_set(&self->xml, "complete", "true");
    write_both_ports(self, (lw_ports){.graph = lw_network_graph(network)});
    return LW_OK;
}

static lw_status end(void *state, lw_status outcome, lw_error *error) {
    (void)outcome;
    return lw_xml_close(&((snapshot *)state)->xml, error);
}

lw_status lw_snapshot(const lw_network *network, FILE *stream, lw_error *error) {
    static const lw_visitor visitor = {
        .begin = begin,
        .layer = write_layer,
        .end = end,
        .enter_graph = enter_graph,
        .leave_graph = leave_graph,
    };
    snapshot self = {.stream = stream};
    return lw_walk(network, &visitor, &self, error);
}

/* The visitor that writes a network as a complete specification. */
#include <layerwalk/ports.h>
#include <layerwalk/specification.h>
#include <layerwalk/xml.h>

#include "../check/pattern.h"
#include "../check/spelling.h"

#include <string.h>

enum {
    MOST_SPELT = 16, /* Longer lists of numbers are pinned by a hash. */
};

typedef struct snapshot {
    bool graph_only;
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

static void set_values(lw_xml *xml, const char *attribute, lw_values values) {
    lw_text_values(&xml->value, &values, false);
    lw_xml_set_value(xml, attribute);
}

static void set_quantisation(snapshot *self, const lw_tensor *tensor) {
    lw_xml *xml = &self->xml;
    const lw_quantisation *codes = lw_tensor_quantisation(tensor);
    lw_dtype dtype = lw_tensor_dtype(tensor);
    if (codes == NULL) {
        if (lw_dtype_is_integer(dtype) && dtype != LW_BOOL &&
            lw_dtype_describe(dtype)->bits <= 32) {
            lw_xml_set(xml, "quantised", "false");
        }
        return;
    }
    if (self->graph_only) {
        lw_xml_set(xml, "quantised", "true");
    } else if (codes->scales.count > MOST_SPELT) {
        lw_spell_quantisation_hash(&xml->value, tensor);
        lw_xml_set_value(xml, "quantisation-hash");
    } else {
        set_values(xml, "scales", lw_values_of_reals(codes->scales.values, codes->scales.count));
        set_values(xml, "zero-points",
                   lw_values_of_ints(codes->zero_points.values, codes->zero_points.count));
    }
    if (codes->scales.count > 1) {
        lw_text_format(&xml->value, "%d", codes->axis);
        lw_xml_set_value(xml, "axis");
    }
}

/* Whether a constant is part of the graph, as an index or an exponent is, and is not learnt. */
static bool is_structural(lw_ports ports, size_t index) {
    static const char *const learnt[] = {"weight", "bias", "scale",    "zero_point", "slope",
                                         "mean",   "_low", "variance", "_high",      "table"};
    const lw_tensor *tensor = lw_ports_tensor(ports, index);
    lw_dtype dtype = lw_tensor_dtype(tensor);
    bool structural = lw_tensor_quantisation(tensor) == NULL &&
                      (dtype == LW_BOOL || dtype == LW_INT32 || dtype == LW_INT64 ||
                       dtype == LW_STRING || lw_shape_count(lw_tensor_shape(tensor)) == 1);
    if (ports.layer == NULL) {
        return structural;
    }
    lw_text role = {0};
    lw_text_input_role(&role, ports.layer, index);
    for (size_t i = 0; i < LW_COUNT(learnt); i++) {
        structural = structural && strstr(lw_text_string(&role), learnt[i]) == NULL;
    }
    lw_text_free(&role);
    return structural && lw_layer_kind(ports.layer) != LW_KIND_DEQUANTISE;
}

static void set_contents(snapshot *self, lw_ports ports, size_t index) {
    const lw_tensor *tensor = lw_ports_tensor(ports, index);
    const lw_array *array = lw_tensor_constant(tensor);
    if (self->graph_only && !is_structural(ports, index)) {
        lw_xml_set(&self->xml, "constant", "true");
    } else if (array != NULL && lw_array_count(array) <= MOST_SPELT &&
               lw_dtype_is_numeric(array->dtype) && array->dtype != LW_UINT64) {
        set_values(&self->xml, "values", (lw_values){.array = *array});
    } else {
        lw_spell_hash(&self->xml.value, tensor);
        lw_xml_set_value(&self->xml, "hash");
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
            set_quantisation(self, tensor);
        }
        if (tensor != NULL && lw_tensor_get_role(tensor) == LW_TENSOR_CONSTANT) {
            set_contents(self, ports, i);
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
    if (self->graph_only) {
        lw_xml_set(&self->xml, "graph-only", "true");
    }
    write_both_ports(self, (lw_ports){.graph = lw_network_graph(network)});
    return LW_OK;
}

static lw_status end(void *state, lw_status outcome, lw_error *error) {
    (void)outcome;
    return lw_xml_close(&((snapshot *)state)->xml, error);
}

lw_status lw_snapshot(const lw_network *network, const lw_snapshot_options *options, FILE *stream,
                      lw_error *error) {
    static const lw_visitor visitor = {
        .begin = begin,
        .layer = write_layer,
        .end = end,
        .enter_graph = enter_graph,
        .leave_graph = leave_graph,
    };
    snapshot self = {.graph_only = options != NULL && options->graph_only, .stream = stream};
    return lw_walk(network, &visitor, &self, error);
}

/* A layer's nodes, which wait in a list so that their results can take the layer's names. */
#include "scribe.h"

#include "operands.h"
#include "wire.h"
#include "writers/writers.h"

#include <stdlib.h>
#include <string.h>

typedef struct node {
    const char *type; /* NULL if `attributes` holds whole nodes. */
    const char **inputs;
    size_t input_count;
    const char **outputs;
    size_t output_count;
    lw_text attributes;
} node;

void *lw_scribe_keep(lw_scribe *self, size_t count, size_t size) {
    void *block = calloc(count + 1, size);
    if (block == NULL || lw_list_push(&self->blocks, &block, sizeof block, NULL) != LW_OK) {
        free(block);
        self->failed = true;
        return NULL;
    }
    return block;
}

void lw_scribe_free(lw_scribe *self) {
    for (size_t i = 0; i < self->blocks.count; i++) {
        free(((void **)self->blocks.items)[i]);
    }
    lw_settlement_free(self->settlement);
    lw_list_free(&self->blocks);
    lw_list_free(&self->weights);
}

const char *lw_fresh_name(lw_scribe *self, const char *role) {
    const char *layer = self->now.layer != NULL ? lw_layer_name(self->now.layer) : "graph";
    lw_text name = {0};
    do {
        lw_text_clear(&name);
        lw_text_format(&name, "%s/%s_%zu", layer, role, self->name_count++);
    } while (!name.failed && lw_network_find_tensor(self->network, name.data) != NULL);
    char *kept = name.failed ? NULL : lw_scribe_keep(self, name.length, 1);
    if (kept != NULL) {
        memcpy(kept, name.data, name.length);
    }
    self->failed |= name.failed;
    lw_text_free(&name);
    return kept != NULL ? kept : "";
}

void lw_need(lw_scribe *self, int opset) {
    self->now.lowest_opset = opset > self->now.lowest_opset ? opset : self->now.lowest_opset;
}

const char *lw_refuse(lw_scribe *self, const char *reason) {
    self->now.refusal = self->now.refusal != NULL ? self->now.refusal : reason;
    return "";
}

static void push_node(lw_scribe *self, node *added) {
    if (lw_list_push(&self->now.nodes, added, sizeof *added, NULL) != LW_OK) {
        lw_text_free(&added->attributes);
        self->failed = true;
    }
}

static bool is_given(const char *name) {
    return name != NULL && name[0] != '\0';
}

const char **lw_node_with_results(lw_scribe *self, const char *type, lw_names inputs,
                                  size_t count) {
    while (inputs.count > 0 && !is_given(inputs.values[inputs.count - 1])) {
        inputs.count--;
    }
    const char **names = lw_scribe_keep(self, inputs.count + count, sizeof *names);
    if (names == NULL) {
        return NULL;
    }
    for (size_t i = 0; i < inputs.count + count; i++) {
        names[i] = i < inputs.count ? inputs.values[i] : lw_fresh_name(self, type);
    }
    lw_need(self, lw_operator_opset(type, self->now.dtype));
    push_node(self, &(node){type, names, inputs.count, names + inputs.count, count, {0}});
    return names + inputs.count;
}

const char *lw_node(lw_scribe *self, const char *type, lw_names inputs) {
    const char **results = lw_node_with_results(self, type, inputs, 1);
    return results != NULL ? results[0] : "";
}

void lw_final_node(lw_scribe *self, const char *type, lw_names inputs) {
    size_t count = lw_layer_output_count(self->now.layer);
    const char **results = lw_node_with_results(self, type, inputs, count);
    for (size_t i = 0; results != NULL && i < count; i++) {
        lw_give(self, i, results[i]);
    }
}

void lw_add_encoded(lw_scribe *self, lw_text *fields) {
    push_node(self, &(node){.attributes = *fields});
    *fields = (lw_text){0};
}

void lw_give(lw_scribe *self, size_t output, const char *name) {
    if (output < lw_layer_output_count(self->now.layer)) {
        self->now.results[output] = name;
    }
}

lw_text *lw_last_attributes(lw_scribe *self) {
    lw_list *nodes = &self->now.nodes;
    return nodes->count > 0 ? &((node *)nodes->items)[nodes->count - 1].attributes : NULL;
}

/* Tells whether one of the layer's nodes makes it. A fresh name is known by its address. */
static bool rename_result(lw_scribe *self, const char *old, const char *new) {
    node *nodes = self->now.nodes.items;
    bool is_made = false;
    for (size_t i = 0; i < self->now.nodes.count; i++) {
        for (size_t j = 0; j < nodes[i].input_count + nodes[i].output_count; j++) {
            is_made = is_made || (j >= nodes[i].input_count && nodes[i].inputs[j] == old);
            nodes[i].inputs[j] = is_made && nodes[i].inputs[j] == old ? new : nodes[i].inputs[j];
        }
    }
    return is_made;
}

static void name_results(lw_scribe *self) {
    const lw_layer *layer = self->now.layer;
    const char **results = self->now.results;
    for (size_t i = 0; i < lw_layer_output_count(layer); i++) {
        const lw_tensor *output = lw_layer_output(layer, i);
        if (output != NULL && results[i] == NULL) {
            lw_refuse(self, "an output that ONNX's operator lacks");
        } else if (output != NULL) {
            results[i] = lw_as_stored(self, output, results[i]);
            for (size_t earlier = 0; earlier < i; earlier++) {
                results[i] = results[earlier] == results[i] ? LW_NODE(self, "Identity", results[i])
                                                            : results[i];
            }
        }
    }
    for (size_t i = 0; self->now.refusal == NULL && i < lw_layer_output_count(layer); i++) {
        const lw_tensor *output = lw_layer_output(layer, i);
        if (output != NULL && !rename_result(self, results[i], lw_tensor_key(output))) {
            rename_result(self, LW_NODE(self, "Identity", results[i]), lw_tensor_key(output));
        }
    }
}

static void encode_node(node *item, const char *name, lw_text *fields) {
    lw_text message = {0};
    for (size_t i = 0; i < item->input_count + item->output_count; i++) {
        lw_pb_put_string(&message, i < item->input_count ? LW_NODE_INPUT : LW_NODE_OUTPUT,
                         item->inputs[i]);
    }
    lw_pb_put_string(&message, LW_NODE_NAME, name);
    lw_pb_put_string(&message, LW_NODE_TYPE, item->type);
    lw_pb_put_fields(&message, &item->attributes);
    lw_pb_put_message(fields, LW_GRAPH_NODE, &message);
}

/* The last node takes the layer's name. */
static void flush(lw_scribe *self, const char *last_name, lw_text *fields) {
    node *nodes = self->now.nodes.items;
    for (size_t i = 0; i < self->now.nodes.count; i++) {
        if (nodes[i].type == NULL) {
            lw_pb_put_fields(fields, &nodes[i].attributes);
        } else {
            bool is_last = i + 1 == self->now.nodes.count;
            encode_node(&nodes[i], is_last ? last_name : lw_fresh_name(self, "node"), fields);
        }
    }
    lw_list_free(&self->now.nodes);
    self->now.nodes = (lw_list){0};
}

int lw_write_layer(lw_scribe *self, const lw_layer *layer, lw_text *fields, const char **refusal) {
    const lw_descriptor *descriptor = lw_settled_descriptor(self->settlement, layer);
    struct lw_passage outer = self->now;
    self->now = (struct lw_passage){
        .layer = layer, .descriptor = descriptor, .dtype = lw_working_dtype(layer)};
    self->now.results = lw_scribe_keep(self, lw_layer_output_count(layer), sizeof(char *));
    lw_writer *writer = lw_writer_of(descriptor->kind);
    if (writer == NULL) {
        lw_refuse(self, "no operator in ONNX");
    } else if (lw_layer_problem(layer) != NULL) {
        lw_refuse(self, "inputs that do not fit it");
    } else if (self->now.results != NULL) {
        writer(self, descriptor);
        name_results(self);
    }
    if ((descriptor->runtime_fields & ~self->now.fields_used) != 0) {
        lw_refuse(self, "a field that is known only at run time, where ONNX needs a constant");
    }
    flush(self, lw_layer_name(layer), fields);
    int lowest = self->now.lowest_opset;
    *refusal = self->now.refusal;
    self->now = outer;
    return lowest;
}

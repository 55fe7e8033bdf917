/* Accessors of layers. */
#include "graph/network.h"
#include "graph/signature.h"

size_t lw_layer_id(const lw_layer *layer) {
    return layer->id;
}

const char *lw_layer_name(const lw_layer *layer) {
    return layer->name;
}

bool lw_layer_is_named(const lw_layer *layer) {
    return layer->is_named;
}

bool lw_layer_is_random(const lw_layer *layer) {
    return layer->is_random;
}

lw_kind lw_layer_kind(const lw_layer *layer) {
    return layer->descriptor.kind;
}

const lw_descriptor *lw_layer_descriptor(const lw_layer *layer) {
    return &layer->descriptor;
}

const char *lw_layer_source_op(const lw_layer *layer) {
    return layer->source_op;
}

const lw_layer_source *lw_layer_get_source(const lw_layer *layer) {
    return &layer->source;
}

const lw_graph *lw_layer_graph(const lw_layer *layer) {
    return layer->graph;
}

const char *lw_layer_problem(const lw_layer *layer) {
    return layer->problem;
}

const lw_step *lw_layer_step(const lw_layer *layer) {
    return layer->step;
}

size_t lw_layer_input_count(const lw_layer *layer) {
    return layer->input_count;
}

size_t lw_layer_data_input_count(const lw_layer *layer) {
    return layer->input_count - (size_t)__builtin_popcount(layer->descriptor.runtime_fields);
}

const lw_tensor *lw_layer_input(const lw_layer *layer, size_t index) {
    return index < layer->input_count ? layer->inputs[index] : NULL;
}

void lw_text_input_role(lw_text *text, const lw_layer *layer, size_t index) {
    const lw_kind_info *kind = lw_kind_describe(layer->descriptor.kind);
    size_t position = lw_layer_data_input_count(layer);
    if (index < position) {
        lw_slot slot = lw_signature_slot(kind->inputs, index);
        lw_text_append_bytes(text, slot.name, slot.name_length);
        return;
    }
    for (size_t i = 0; i < kind->field_count; i++) {
        if (lw_field_is_runtime(&layer->descriptor, &kind->fields[i]) && position++ == index) {
            lw_text_append(text, kind->fields[i].name);
        }
    }
}

const lw_tensor *lw_layer_field_input(const lw_layer *layer, const lw_field *field) {
    if (!lw_field_is_runtime(&layer->descriptor, field)) {
        return NULL;
    }
    ptrdiff_t index = field - lw_kind_describe(layer->descriptor.kind)->fields;
    int from_end = __builtin_popcount(layer->descriptor.runtime_fields >> index);
    return layer->inputs[layer->input_count - (size_t)from_end];
}

size_t lw_layer_output_count(const lw_layer *layer) {
    return layer->output_count;
}

const lw_tensor *lw_layer_output(const lw_layer *layer, size_t index) {
    return index < layer->output_count ? layer->outputs[index] : NULL;
}

size_t lw_layer_subgraph_count(const lw_layer *layer) {
    return layer->subgraph_count;
}

const lw_graph *lw_layer_subgraph(const lw_layer *layer, size_t index) {
    return index < layer->subgraph_count ? layer->subgraphs[index] : NULL;
}

size_t lw_layer_capture_count(const lw_layer *layer) {
    return layer->captures.count;
}

const lw_tensor *lw_layer_capture(const lw_layer *layer, size_t index) {
    return index < layer->captures.count ? ((lw_tensor **)layer->captures.items)[index] : NULL;
}

size_t lw_layer_operand_count(const lw_layer *layer) {
    return layer->input_count + layer->captures.count;
}

const lw_tensor *lw_layer_operand(const lw_layer *layer, size_t index) {
    return index < layer->input_count ? layer->inputs[index]
                                      : lw_layer_capture(layer, index - layer->input_count);
}

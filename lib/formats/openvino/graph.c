/* Converting each layer of a graph. */
#include "formats/openvino/node.h"

#include <inttypes.h>
#include <string.h>

enum {
    /* A layer states the opset in which its operator last changed. */
    NEWEST_OPSET = 16,
};

static const lw_ir_operator *find_operator(const lw_ir_layer *layer) {
    for (const lw_operator_table *const *table = lw_ir_tables; *table != NULL; table++) {
        const lw_ir_operator *rows = (*table)->rows;
        for (size_t i = 0; i < (*table)->count; i++) {
            if (lw_ir_is(layer, rows[i].base.type)) {
                return &rows[i];
            }
        }
    }
    return NULL;
}

static void list_ports(lw_ir_node *node) {
    const lw_ir_layer *layer = node->layer;
    const char **names =
        lw_draft_scratch(&node->draft, layer->input_count + layer->output_count, sizeof *names);
    if (names == NULL) {
        return;
    }
    for (size_t i = 0; i < layer->input_count; i++) {
        names[i] = layer->inputs[i]->tensor;
    }
    for (size_t i = 0; i < layer->output_count; i++) {
        names[layer->input_count + i] = layer->outputs[i].tensor;
    }
    node->draft.inputs = (lw_names){names, layer->input_count};
    node->draft.outputs = (lw_names){names + layer->input_count, layer->output_count};
}

static void make_opaque(lw_ir_node *node) {
    const xmlAttr *first = node->data != NULL ? node->data->properties : NULL;
    size_t count = 0;
    for (const xmlAttr *attribute = first; attribute != NULL; attribute = attribute->next) {
        count++;
    }
    lw_attribute *attributes = lw_draft_scratch(&node->draft, count + 1, sizeof *attributes);
    count = 0;
    for (const xmlAttr *attribute = first; attributes != NULL && attribute != NULL;
         attribute = attribute->next) {
        const char *name = (const char *)attribute->name;
        attributes[count++] = (lw_attribute){name, lw_ir_text(node, name, "")};
    }
    uint64_t contents = lw_ir_hash_contents(node->reader, node->layer->element);
    if (attributes != NULL && contents != 0) {
        attributes[count++] =
            (lw_attribute){"contents", lw_draft_format(&node->draft, "#%016" PRIx64, contents)};
    }
    lw_draft_make_opaque(&node->draft, attributes, count);
}

static lw_status convert(lw_ir_node *node) {
    static const char prefix[] = "opset";
    const char *version = node->draft.domain;
    bool is_standard = strncmp(version, prefix, sizeof prefix - 1) == 0 &&
                       lw_parse_int(version + sizeof prefix - 1, &node->opset);
    const lw_ir_operator *row =
        is_standard && node->opset <= NEWEST_OPSET ? find_operator(node->layer) : NULL;
    list_ports(node);
    if (row != NULL) {
        lw_draft_begin(&node->draft, row->base.kind);
        if (lw_draft_require(&node->draft, !lw_ir_says(node, "auto_broadcast", "pdpd")) &&
            row->convert != NULL) {
            row->convert(node, row->variant);
        }
        lw_draft_require(&node->draft, !lw_ir_has_unread(node));
    }
    if (row == NULL || lw_draft_finish(&node->draft)) {
        make_opaque(node);
    }
    return node->draft.status;
}

/* A port without axes is a scalar or of unknown rank, and the file does not say which. */
static lw_status declare_outputs(const lw_ir_reader *reader, const lw_ir_layer *layer) {
    for (const lw_ir_port *port = layer->outputs; port < layer->outputs + layer->output_count;
         port++) {
        lw_tensor_spec spec = {.name = port->tensor, .dtype = port->dtype, .shape = port->shape};
        spec.shape.rank = spec.shape.rank > 0 ? spec.shape.rank : LW_RANK_UNKNOWN;
        LW_TRY(lw_builder_declare(reader->builder, &spec, reader->error));
    }
    return LW_OK;
}

static lw_status blame(const lw_ir_reader *reader, const lw_ir_layer *layer, lw_status status) {
    if (status != LW_OK) {
        lw_error_prefix(reader->error, "layer \"%s\" (%s)", layer->name, layer->type);
    }
    return status;
}

static lw_status add_layer(lw_ir_reader *reader, const lw_ir_layer *layer, lw_arena *scratch) {
    lw_ir_node node = {
        .draft =
            {
                .builder = reader->builder,
                .scratch = scratch,
                .error = reader->error,
                .name = layer->name,
                .type = layer->type,
                .domain = lw_ir_property(layer->element, "version", "opset1"),
            },
        .reader = reader,
        .layer = layer,
        .data = lw_ir_child(layer->element, "data"),
    };
    LW_TRY(blame(reader, layer, convert(&node)));
    LW_TRY(lw_draft_add(&node.draft));
    return declare_outputs(reader, layer);
}

static const char *variable_of(const lw_ir_layer *layer) {
    return lw_ir_property(lw_ir_child(layer->element, "data"), "variable_id", "");
}

/* What an Assign takes is what the ReadValue of its variable gives in the next run. */
static lw_status link_states(const lw_ir_reader *reader, const lw_ir_graph *graph) {
    const lw_ir_layer *end = graph->layers + graph->count;
    lw_map assigned = {0};
    lw_status status = LW_OK;
    for (const lw_ir_layer *layer = graph->layers; status == LW_OK && layer < end; layer++) {
        if (lw_ir_is(layer, "Assign") && layer->input_count == 1) {
            status = lw_map_put(&assigned, variable_of(layer), layer->inputs[0], reader->error);
        }
    }
    for (const lw_ir_layer *layer = graph->layers; status == LW_OK && layer < end; layer++) {
        bool reads = lw_ir_is(layer, "ReadValue") && layer->output_count == 1;
        const lw_ir_port *last = reads ? lw_map_get(&assigned, variable_of(layer)) : NULL;
        if (last != NULL) {
            lw_builder_carry(reader->builder, layer->outputs[0].tensor, last->tensor);
        }
    }
    lw_map_free(&assigned);
    return status;
}

lw_status lw_ir_add_layers(lw_ir_reader *reader, const lw_ir_graph *graph) {
    const lw_ir_layer *end = graph->layers + graph->count;
    for (const lw_ir_layer *layer = graph->layers; layer < end; layer++) {
        LW_TRY(lw_builder_count_source_op(reader->builder, layer->type, reader->error));
        if (lw_ir_is(layer, "Const")) {
            LW_TRY(blame(reader, layer, lw_ir_add_constant(reader, layer)));
        }
    }
    lw_arena scratch = {0};
    lw_status status = LW_OK;
    for (const lw_ir_layer *layer = graph->layers; status == LW_OK && layer < end; layer++) {
        if (!lw_ir_is(layer, "Const") && !lw_ir_is(layer, "Parameter") &&
            !lw_ir_is(layer, "Result")) {
            status = add_layer(reader, layer, &scratch);
            lw_arena_reset(&scratch);
        }
    }
    lw_arena_free(&scratch);
    return status == LW_OK ? link_states(reader, graph) : status;
}

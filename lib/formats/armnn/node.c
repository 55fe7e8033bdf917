/* From one of the file's layers to one of ours. */
#include "formats/armnn/node.h"

#include <inttypes.h>

enum {
    LAYER_DESCRIPTOR = 1,
};

/* The members of the union that have no converter. */
static const char *const other_types[] = {
    [ARMNN_CONSTANT] = "ConstantLayer",
    [ARMNN_INPUT] = "InputLayer",
    [ARMNN_OUTPUT] = "OutputLayer",
    [36] = "QuantizedLstmLayer",
    [39] = "MergeLayer",
    [40] = "SwitchLayer",
    [54] = "StandInLayer",
    [57] = "QLstmLayer",
    [64] = "UnidirectionalSequenceLstmLayer",
};

static const armnn_converter *find_converter(int64_t code) {
    for (const lw_operator_table *const *table = lw_format_armnn.tables; *table != NULL; table++) {
        const armnn_converter *rows = (*table)->rows;
        for (size_t i = 0; i < (*table)->count; i++) {
            if (rows[i].code == code) {
                return &rows[i];
            }
        }
    }
    return NULL;
}

static const char *name_type(int64_t code, const armnn_converter *row, lw_arena *scratch) {
    if (row != NULL) {
        return row->operator.type;
    }
    return (size_t)code < LW_COUNT(other_types) && other_types[code] != NULL
               ? other_types[code]
               : lw_arena_format(scratch, "Layer_%" PRId64, code);
}

/* Only some layers have a descriptor, and a later version could hold anything in its place. So a
 * fault there is no damage, and marks only a copy of the file. */
static void make_opaque(armnn_node *node) {
    lw_fb_file file = node->index->file;
    lw_fb_table layer = {.file = &file, .at = node->layer->table.at};
    lw_fb_table options = lw_fb_child(layer, LAYER_DESCRIPTOR);
    /* A layer's weights follow its descriptor, or stand in its place. */
    lw_bytes contents =
        lw_fb_guess_contents(lw_fb_has(layer, LAYER_DESCRIPTOR + 1) ? layer : options,
                             lw_fb_start(lw_fb_child(layer, 0)));
    lw_draft_make_opaque_options(&node->draft, options, contents, (lw_bytes){0});
}

static lw_status open_node(armnn_node *node) {
    lw_draft *draft = &node->draft;
    const armnn_layer *layer = node->layer;
    const char **inputs = lw_draft_scratch(draft, layer->input_count, sizeof *inputs);
    const char **outputs = lw_draft_scratch(draft, layer->result_count, sizeof *outputs);
    LW_TRY(draft->status);
    for (size_t i = 0; i < layer->input_count; i++) {
        inputs[i] = layer->inputs[i]->name;
    }
    for (size_t i = 0; i < layer->result_count; i++) {
        outputs[i] = layer->results[i].name;
    }
    draft->inputs = (lw_names){inputs, layer->input_count};
    draft->outputs = (lw_names){outputs, layer->result_count};
    if (layer->input_count > 0) {
        LW_TRY(armnn_describe(layer->inputs[0]->info, draft->scratch, &node->input, draft->error));
    }
    return layer->result_count > 0
               ? armnn_describe(layer->results[0].info, draft->scratch, &node->result, draft->error)
               : LW_OK;
}

static lw_status add_layer(armnn_node *node, const armnn_converter *row) {
    lw_draft *draft = &node->draft;
    LW_TRY(open_node(node));
    draft->declined = row == NULL || draft->inputs.count < row->inputs;
    if (row != NULL && !draft->declined) {
        node->variant = row->variant;
        node->options =
            lw_fb_watched(lw_fb_child(node->layer->table, LAYER_DESCRIPTOR), &draft->options);
        lw_draft_begin(draft, row->operator.kind);
        if (row->convert != NULL) {
            row->convert(node);
        }
        lw_draft_finish(draft);
    }
    if (draft->declined) {
        make_opaque(node);
    }
    LW_TRY(lw_draft_add(draft));
    for (size_t i = 0; i < draft->outputs.count; i++) {
        lw_tensor_spec spec;
        LW_TRY(armnn_describe(node->layer->results[i].info, draft->scratch, &spec, draft->error));
        spec.name = draft->outputs.values[i];
        LW_TRY(lw_builder_declare(draft->builder, &spec, draft->error));
    }
    return LW_OK;
}

static lw_status add_source(lw_draft *draft, const armnn_layer *layer) {
    lw_tensor_spec spec;
    LW_TRY(layer->code == ARMNN_INPUT
               ? armnn_describe(layer->results[0].info, draft->scratch, &spec, draft->error)
               : armnn_read_constant(lw_fb_child(layer->table, 1), draft->scratch, &spec,
                                     draft->error));
    spec.name = layer->results[0].name;
    return layer->code == ARMNN_INPUT
               ? lw_builder_add_input(draft->builder, &spec, draft->error)
               : lw_builder_add_constant(draft->builder, &spec, draft->error);
}

static lw_status add_output(lw_draft *draft, const armnn_layer *layer) {
    const armnn_result *source = layer->inputs[0];
    if (layer->port != source->name) {
        lw_tensor_spec spec;
        draft->inputs = (lw_names){&source->name, 1};
        draft->outputs = (lw_names){&layer->port, 1};
        lw_draft_open(draft, LW_KIND_COPY);
        LW_TRY(lw_draft_add(draft));
        LW_TRY(armnn_describe(source->info, draft->scratch, &spec, draft->error));
        spec.name = layer->port;
        LW_TRY(lw_builder_declare(draft->builder, &spec, draft->error));
    }
    return lw_builder_add_output(draft->builder, layer->port, draft->error);
}

lw_status armnn_read_layer(lw_builder *builder, const armnn_index *index, const armnn_layer *layer,
                           lw_arena *scratch, lw_error *error) {
    const armnn_converter *row = find_converter(layer->code);
    armnn_node node = {
        .draft = {.builder = builder,
                  .scratch = scratch,
                  .error = error,
                  .name = layer->name,
                  .type = name_type(layer->code, row, scratch),
                  .domain = ""},
        .index = index,
        .layer = layer,
    };
    if (node.draft.type == NULL) {
        return LW_NO_MEMORY(error);
    }
    LW_TRY(lw_builder_count_source_op(builder, node.draft.type, error));
    if (layer->code == ARMNN_INPUT || layer->code == ARMNN_CONSTANT) {
        return add_source(&node.draft, layer);
    }
    return layer->code == ARMNN_OUTPUT ? add_output(&node.draft, layer) : add_layer(&node, row);
}

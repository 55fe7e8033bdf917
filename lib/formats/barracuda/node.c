/* From one of the file's layers to one of ours. */
#include "formats/barracuda/node.h"

#include <inttypes.h>

lw_status nn_note_shape(nn_reader *reader, const char *name, lw_shape shape) {
    return shape.dims[1] == 1 && shape.dims[2] == 1
               ? lw_map_put(&reader->vectors, name, reader, reader->error)
               : LW_OK;
}

bool nn_expect(nn_node *node, size_t inputs, size_t weights) {
    node->draft.declined |=
        node->layer->inputs.count != inputs || node->layer->weight_count != weights;
    return !node->draft.declined;
}

/* Layers may give different weights the same name. */
const char *nn_add_weight(nn_node *node, size_t index, lw_shape shape) {
    const nn_weight *weight = &node->layer->weights[index];
    lw_draft *draft = &node->draft;
    lw_tensor_spec spec = {weight->name, LW_FLOAT32, shape, .data = weight->array.data,
                           .borrow = true};
    if (weight->name[0] == '\0' || lw_builder_find_tensor(draft->builder, weight->name) != NULL ||
        lw_map_get(&node->reader->results, weight->name) != NULL) {
        return lw_draft_add_constant(draft, index == 0 ? "weights" : "bias", spec);
    }
    lw_draft_try(draft, lw_builder_add_constant(draft->builder, &spec, draft->error));
    return weight->name;
}

const char *nn_add_vector(nn_node *node, size_t index) {
    return nn_add_weight(node, index, LW_SHAPE(node->layer->weights[index].length));
}

int64_t nn_axis(nn_node *node) {
    int64_t axis = node->layer->axis;
    node->draft.declined |= axis < -4 || axis > 3;
    return axis < 0 ? axis + 4 : axis;
}

static const char *spell(lw_draft *draft, lw_floats numbers) {
    lw_text text = {0};
    for (size_t i = 0; i < numbers.count; i++) {
        lw_text_append(&text, i > 0 ? ", " : "");
        lw_text_number(&text, numbers.values[i]);
    }
    return lw_draft_take_text(draft, &text);
}

static const char *spell_ints(lw_draft *draft, lw_ints list) {
    lw_array array = {LW_INT64, LW_SHAPE((int64_t)list.count), (void *)list.values};
    return spell(draft, lw_draft_read_floats(draft, &array));
}

/* Its weights become further inputs. */
static void make_opaque(nn_node *node) {
    lw_draft *draft = &node->draft;
    const nn_layer *layer = node->layer;
    const lw_attribute fields[] = {
        {"activation", spell_ints(draft, LW_INTS(layer->activation))},
        {"pad", spell_ints(draft, layer->pad)},
        {"stride", spell_ints(draft, layer->stride)},
        {"pool", spell_ints(draft, layer->pool)},
        {"axis", spell_ints(draft, LW_INTS(layer->axis))},
        {"alpha", spell(draft, LW_FLOATS(layer->alpha))},
        {"beta", spell(draft, LW_FLOATS(layer->beta))},
    };
    size_t given = layer->inputs.count;
    size_t count = given + layer->weight_count;
    lw_attribute *attributes = lw_draft_scratch(draft, LW_COUNT(fields), sizeof *attributes);
    const char **inputs = lw_draft_scratch(draft, count, sizeof *inputs);
    if (draft->status != LW_OK) {
        return;
    }
    for (size_t i = 0; i < LW_COUNT(fields); i++) {
        attributes[i] = fields[i];
    }
    for (size_t i = 0; i < count; i++) {
        inputs[i] = i < given
                        ? layer->inputs.values[i]
                        : nn_add_weight(node, i - given, layer->weights[i - given].array.shape);
    }
    draft->inputs = (lw_names){inputs, count};
    lw_draft_make_opaque(draft, attributes, LW_COUNT(fields));
    node->gives_vector = false;
}

static const nn_converter *find_converter(const nn_layer *layer) {
    int64_t code = layer->type == NN_ACTIVATION ? NN_FUNCTION(layer->activation) : layer->type;
    for (const lw_operator_table *const *table = lw_format_barracuda.tables; *table != NULL;
         table++) {
        const nn_converter *rows = (*table)->rows;
        for (size_t i = 0; i < (*table)->count; i++) {
            if (rows[i].code == code) {
                return &rows[i];
            }
        }
    }
    return NULL;
}

static const char *name_type(const nn_layer *layer, const nn_converter *row, lw_arena *scratch) {
    if (row != NULL) {
        return row->operator.type;
    }
    return layer->type == NN_ACTIVATION
               ? lw_arena_format(scratch, "Activation_%" PRId64, layer->activation)
               : lw_arena_format(scratch, "Layer_%" PRId64, layer->type);
}

lw_status nn_read_layer(nn_reader *reader, const nn_layer *layer, lw_arena *scratch) {
    const nn_converter *row = find_converter(layer);
    nn_node node = {
        .draft = {.builder = reader->builder,
                  .scratch = scratch,
                  .error = reader->error,
                  .name = layer->name,
                  .type = name_type(layer, row, scratch),
                  .domain = "",
                  .inputs = layer->inputs,
                  .outputs = {&layer->name, 1}},
        .reader = reader,
        .layer = layer,
        .takes_vectors = true,
    };
    if (node.draft.type == NULL) {
        return LW_NO_MEMORY(reader->error);
    }
    for (size_t i = 0; i < layer->inputs.count; i++) {
        node.takes_vectors &= lw_map_get(&reader->vectors, layer->inputs.values[i]) != NULL;
    }
    node.gives_vector = node.takes_vectors;
    /* Only Unity's own tools fuse an activation into another layer, and they do not say how. */
    node.draft.declined = row == NULL || (layer->type != NN_ACTIVATION && layer->activation != 0);
    if (!node.draft.declined) {
        node.variant = row->variant;
        lw_draft_begin(&node.draft, row->operator.kind);
        if (row->convert != NULL) {
            row->convert(&node);
        }
        lw_draft_finish(&node.draft);
    }
    if (node.draft.declined) {
        make_opaque(&node);
    }
    LW_TRY(lw_builder_count_source_op(reader->builder, node.draft.type, reader->error));
    LW_TRY(lw_draft_add(&node.draft));
    return node.gives_vector ? lw_map_put(&reader->vectors, layer->name, reader, reader->error)
                             : LW_OK;
}

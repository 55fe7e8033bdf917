/* Shapes and small values, inferred while the layers are still being added. */
#include "formats/mnn/reader.h"
#include "graph/signature.h"
#include "ops/real.h"

static lw_facts *facts_of(const mnn_reader *reader, const lw_tensor *tensor) {
    return (lw_facts *)reader->foresight.facts.items + tensor->id;
}

static lw_tensor *find(const lw_graph *graph, const char *name) {
    return lw_name_is_given(name) ? lw_graph_find_tensor(graph, name) : NULL;
}

static lw_status apply_rule(mnn_reader *reader, lw_layer *layer, lw_arena *scratch) {
    mnn_foresight *self = &reader->foresight;
    const lw_array **operands = lw_arena_alloc(scratch, layer->input_count, sizeof *operands);
    if (operands == NULL) {
        return LW_NO_MEMORY(reader->error);
    }
    bool symbolic = false;
    for (size_t i = 0; i < lw_layer_data_input_count(layer); i++) {
        if (layer->inputs[i] != NULL) {
            operands[i] = &facts_of(reader, layer->inputs[i])->array;
            symbolic = symbolic || facts_of(reader, layer->inputs[i])->symbolic;
        }
    }
    lw_call call;
    LW_TRY(lw_call_prepare(&call, layer, operands, &self->engine, scratch, reader->error));
    call.symbolic = symbolic;
    LW_TRY(lw_fold_fields(&call, self->facts.items));
    LW_TRY(lw_call_infer(&call));
    for (size_t i = 0; i < layer->output_count; i++) {
        if (layer->outputs[i] != NULL) {
            facts_of(reader, layer->outputs[i])->array =
                (lw_array){call.outputs[i].dtype, call.outputs[i].shape, NULL};
        }
    }
    return lw_fold_outputs(&call, self->facts.items, &self->arena);
}

static lw_status foresee_layer(mnn_reader *reader, lw_layer *layer, lw_arena *scratch) {
    for (size_t i = 0; i < layer->input_count; i++) {
        layer->inputs[i] = find(layer->graph, layer->input_names[i]);
    }
    if (layer->subgraph_count == 0) {
        /* The network's own pass reports a layer that does not fit. */
        lw_status status = apply_rule(reader, layer, scratch);
        return status == LW_ERROR_MEMORY ? status : LW_OK;
    }
    if (layer->descriptor.kind != LW_KIND_CALL) {
        return LW_OK;
    }
    const lw_graph *body = layer->subgraphs[0];
    for (size_t i = 0; i < layer->input_count; i++) {
        *facts_of(reader, lw_graph_input(body, i)) = *facts_of(reader, layer->inputs[i]);
    }
    for (size_t i = 0; i < body->layers.count; i++) {
        LW_TRY(foresee_layer(reader, ((lw_layer **)body->layers.items)[i], scratch));
    }
    for (size_t i = 0; i < layer->output_count && i < body->output_names.count; i++) {
        const lw_tensor *result = find(body, ((const char **)body->output_names.items)[i]);
        *facts_of(reader, layer->outputs[i]) = *facts_of(reader, result);
    }
    return LW_OK;
}

lw_status mnn_foresee(mnn_reader *reader, lw_layer *layer, lw_arena *scratch) {
    const lw_list *tensors = &reader->builder->network->tensors;
    lw_list *known = &reader->foresight.facts;
    while (known->count < tensors->count) {
        lw_facts facts = {.array = ((lw_tensor **)tensors->items)[known->count]->array};
        LW_TRY(lw_list_push(known, &facts, sizeof facts, reader->error));
    }
    return layer != NULL ? foresee_layer(reader, layer, scratch) : LW_OK;
}

lw_status mnn_foresee_last(mnn_reader *reader, lw_arena *scratch) {
    const lw_list *layers = &reader->builder->open->layers;
    return mnn_foresee(reader, ((lw_layer **)layers->items)[layers->count - 1], scratch);
}

void mnn_forget_taken_back(mnn_reader *reader) {
    size_t count = reader->builder->network->tensors.count;
    lw_list *known = &reader->foresight.facts;
    known->count = known->count < count ? known->count : count;
}

lw_status mnn_foretell(mnn_reader *reader, const char *name, lw_array known) {
    LW_TRY(mnn_foresee(reader, NULL, NULL));
    const lw_tensor *tensor = find(reader->scope.graph, name);
    if (tensor != NULL) {
        *facts_of(reader, tensor) = (lw_facts){.array = known};
    }
    return LW_OK;
}

lw_array mnn_foreseen(const mnn_reader *reader, const char *name) {
    const lw_tensor *tensor = find(reader->scope.graph, name);
    if (tensor == NULL || tensor->id >= reader->foresight.facts.count) {
        return (lw_array){.shape.rank = LW_RANK_UNKNOWN};
    }
    const lw_facts *facts = facts_of(reader, tensor);
    return (lw_array){facts->array.dtype, facts->array.shape,
                      facts->symbolic ? NULL : facts->array.data};
}

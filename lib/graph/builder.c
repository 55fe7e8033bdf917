/* The builder's life, its graphs, and what it notes about the source file. */
#include "graph/builder.h"
#include "graph/signature.h"

#include <stdlib.h>

static lw_status open_graph(lw_builder *builder, const char *role, lw_error *error) {
    lw_network *network = builder->network;
    lw_graph *graph = lw_arena_alloc(&network->arena, 1, sizeof *graph);
    const char *role_copy = lw_arena_string(&network->arena, role);
    if (graph == NULL || role_copy == NULL) {
        return LW_NO_MEMORY(error);
    }
    graph->role = role_copy;
    graph->parent = builder->open;
    LW_TRY(lw_list_push(&network->graphs, &graph, sizeof graph, error));
    builder->open = graph;
    return LW_OK;
}

lw_status lw_builder_new(lw_builder **builder, lw_error *error) {
    *builder = NULL;
    lw_builder *created = calloc(1, sizeof *created);
    if (created == NULL) {
        return LW_NO_MEMORY(error);
    }
    created->network = calloc(1, sizeof *created->network);
    if (created->network == NULL || open_graph(created, "", error) != LW_OK) {
        lw_builder_free(created);
        return LW_NO_MEMORY(error);
    }
    created->network->format = "";
    created->network->main = created->open;
    *builder = created;
    return LW_OK;
}

void lw_builder_free(lw_builder *builder) {
    if (builder == NULL) {
        return;
    }
    lw_network_free(builder->network);
    lw_map_free(&builder->dims);
    lw_map_free(&builder->source_ops);
    lw_map_free(&builder->files);
    free(builder);
}

lw_status lw_builder_begin_graph(lw_builder *builder, const char *role, lw_error *error) {
    if (builder->depth >= LW_MAX_NESTING) {
        return LW_FAIL(error, LW_ERROR_LIMIT, "sub-graphs are nested more than %d deep",
                       LW_MAX_NESTING);
    }
    LW_TRY(open_graph(builder, role, error));
    builder->depth++;
    return LW_OK;
}

lw_status lw_builder_end_graph(lw_builder *builder, const lw_graph **graph, lw_error *error) {
    if (builder->depth == 0) {
        return LW_FAIL(error, LW_ERROR_INVALID, "no sub-graph is open");
    }
    *graph = builder->open;
    builder->open = builder->open->parent;
    builder->depth--;
    return LW_OK;
}

lw_builder_mark lw_builder_mark_now(const lw_builder *builder) {
    const lw_network *network = builder->network;
    return (lw_builder_mark){network->graphs.count, network->layers.count, network->tensors.count,
                             builder->open->layers.count, builder->open->inputs.count};
}

void lw_builder_rewind(lw_builder *builder, lw_builder_mark mark) {
    lw_network *network = builder->network;
    for (size_t i = mark.tensors; i < network->tensors.count; i++) {
        const lw_tensor *tensor = ((lw_tensor **)network->tensors.items)[i];
        lw_map_forget(&tensor->graph->tensors, tensor->name);
    }
    for (size_t i = mark.graphs; i < network->graphs.count; i++) {
        lw_graph_release(((lw_graph **)network->graphs.items)[i]);
    }
    network->graphs.count = mark.graphs;
    network->layers.count = mark.layers;
    network->tensors.count = mark.tensors;
    builder->open->layers.count = mark.own_layers;
    builder->open->inputs.count = mark.own_inputs;
}

lw_status lw_builder_add_output(lw_builder *builder, const char *name, lw_error *error) {
    if (!lw_name_is_given(name)) {
        return LW_FAIL(error, LW_ERROR_INVALID, "a graph's output has no name");
    }
    const char *copy = lw_arena_string(&builder->network->arena, name);
    if (copy == NULL) {
        return LW_NO_MEMORY(error);
    }
    return lw_list_push(&builder->open->output_names, &copy, sizeof copy, error);
}

lw_status lw_builder_dim(lw_builder *builder, const char *name, int64_t *dim, lw_error *error) {
    const int64_t *known = lw_map_get(&builder->dims, name);
    if (known != NULL) {
        *dim = *known;
        return LW_OK;
    }
    lw_network *network = builder->network;
    if (network->dim_names.count >= LW_MAX_DIM_NAMES) {
        return LW_FAIL(error, LW_ERROR_LIMIT, "more than %d named dimensions", LW_MAX_DIM_NAMES);
    }
    *dim = LW_DIM_NAMED - 1 - (int64_t)network->dim_names.count;
    const char *copy = lw_arena_string(&network->arena, name);
    int64_t *stored = lw_arena_copy(&network->arena, dim, 1, sizeof *dim);
    if (copy == NULL || stored == NULL) {
        return LW_NO_MEMORY(error);
    }
    LW_TRY(lw_list_push(&network->dim_names, &copy, sizeof copy, error));
    return lw_map_put(&builder->dims, copy, stored, error);
}

lw_status lw_builder_map_file(lw_builder *builder, const char *path, lw_bytes *bytes,
                              lw_error *error) {
    const lw_bytes *known = lw_map_get(&builder->files, path);
    if (known != NULL) {
        *bytes = *known;
        return LW_OK;
    }
    lw_network *network = builder->network;
    lw_network_file_entry entry = {.path = lw_arena_string(&network->arena, path)};
    lw_bytes *stored = lw_arena_alloc(&network->arena, 1, sizeof *stored);
    if (entry.path == NULL || stored == NULL) {
        return LW_NO_MEMORY(error);
    }
    LW_TRY(lw_file_map(path, &entry.bytes, error));
    if (lw_list_push(&network->files, &entry, sizeof entry, error) != LW_OK) {
        lw_file_unmap(&entry.bytes);
        return LW_ERROR_MEMORY;
    }
    *stored = entry.bytes;
    *bytes = entry.bytes;
    return lw_map_put(&builder->files, entry.path, stored, error);
}

lw_status lw_builder_add_property(lw_builder *builder, const char *name, const char *value,
                                  lw_error *error) {
    lw_arena *arena = &builder->network->arena;
    lw_attribute property = {lw_arena_string(arena, name), lw_arena_string(arena, value)};
    if (property.name == NULL || property.value == NULL) {
        return LW_NO_MEMORY(error);
    }
    return lw_list_push(&builder->network->properties, &property, sizeof property, error);
}

lw_status lw_builder_count_source_op(lw_builder *builder, const char *name, lw_error *error) {
    lw_source_op *tally = lw_map_get(&builder->source_ops, name);
    if (tally == NULL) {
        lw_network *network = builder->network;
        const char *copy = lw_arena_string(&network->arena, name);
        tally = lw_arena_alloc(&network->arena, 1, sizeof *tally);
        if (copy == NULL || tally == NULL) {
            return LW_NO_MEMORY(error);
        }
        tally->name = copy;
        LW_TRY(lw_list_push(&network->source_ops, &tally, sizeof tally, error));
        LW_TRY(lw_map_put(&builder->source_ops, copy, tally, error));
    }
    tally->count++;
    return LW_OK;
}

void lw_builder_carry(lw_builder *builder, const char *state, const char *last) {
    lw_map *tensors = &builder->network->main->tensors;
    lw_tensor *first = builder->depth == 0 ? lw_map_get(tensors, state) : NULL;
    const lw_tensor *source = lw_map_get(tensors, last);
    if (first == NULL || first->producer == NULL || source == NULL ||
        source->role == LW_TENSOR_CONSTANT) {
        lw_builder_lose_state(builder, state);
        return;
    }
    first->carried_from = source;
    builder->network->has_state = true;
}

void lw_builder_lose_state(lw_builder *builder, const char *state) {
    const lw_tensor *tensor = lw_builder_find_tensor(builder, state);
    builder->network->lost_state = tensor != NULL ? tensor->name : builder->network->lost_state;
}

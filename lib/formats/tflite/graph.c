/* Reading a sub-graph into the builder's open graph. */
#include "formats/tflite/reader.h"

#include <inttypes.h>

lw_status tflite_check_indices(const tflite_scope *scope, const lw_array *list, bool optional) {
    for (size_t i = 0; i < lw_array_count(list); i++) {
        int64_t index = lw_array_get_int(list, i);
        if (index < (optional ? -1 : 0) || index >= (int64_t)scope->slot_count) {
            return LW_FAIL(scope->reader->error, LW_ERROR_FORMAT,
                           "the file is damaged: it refers to tensor %" PRId64 " of %zu", index,
                           scope->slot_count);
        }
    }
    return LW_OK;
}

tflite_slot *tflite_slot_at(const tflite_scope *scope, const lw_array *list, size_t place) {
    int64_t index = place < lw_array_count(list) ? lw_array_get_int(list, place) : -1;
    return index >= 0 ? &scope->slots[index] : NULL;
}

/* The litert runner names tensors in the same way. */
static lw_status name_slots(tflite_scope *scope) {
    tflite_reader *reader = scope->reader;
    scope->slots = lw_arena_alloc(&reader->arena, scope->slot_count, sizeof *scope->slots);
    if (scope->slots == NULL) {
        return LW_NO_MEMORY(reader->error);
    }
    for (size_t i = 0; i < scope->slot_count; i++) {
        lw_bytes name = lw_fb_bytes(lw_fb_child_at(scope->graph, GRAPH_TENSORS, i), TENSOR_NAME);
        const char *wanted = name.size > 0 && name.data[0] != 0
                                 ? lw_arena_substring(&reader->arena, name.data, name.size)
                                 : lw_arena_format(&reader->arena, "tensor_%zu", i);
        scope->slots[i].name = wanted != NULL ? tflite_take_name(reader, wanted) : NULL;
        if (scope->slots[i].name == NULL) {
            return LW_NO_MEMORY(reader->error);
        }
    }
    return tflite_status(reader);
}

lw_status tflite_open_scope(tflite_reader *reader, int64_t index, tflite_scope *scope) {
    size_t count = lw_fb_count(reader->model, MODEL_GRAPHS);
    if (index < 0 || (size_t)index >= count) {
        return LW_FAIL(reader->error, LW_ERROR_FORMAT,
                       "the file is damaged: it refers to sub-graph %" PRId64 " of %zu", index,
                       count);
    }
    lw_fb_table graph = lw_fb_child_at(reader->model, MODEL_GRAPHS, (size_t)index);
    *scope = (tflite_scope){
        .reader = reader,
        .graph = graph,
        .slot_count = lw_fb_count(graph, GRAPH_TENSORS),
        .inputs = lw_fb_array(graph, GRAPH_INPUTS, LW_INT32),
        .outputs = lw_fb_array(graph, GRAPH_OUTPUTS, LW_INT32),
    };
    size_t cost = 1 + scope->slot_count + lw_fb_count(graph, GRAPH_OPERATORS);
    if (cost > reader->budget || reader->depth >= LW_MAX_NESTING) {
        return LW_FAIL(reader->error, LW_ERROR_LIMIT,
                       "its sub-graphs call one another too often or too deeply");
    }
    reader->budget -= cost;
    LW_TRY(tflite_check_indices(scope, &scope->inputs, false));
    LW_TRY(tflite_check_indices(scope, &scope->outputs, false));
    return name_slots(scope);
}

lw_status tflite_add_input(const tflite_scope *scope, size_t place) {
    size_t index = (size_t)lw_array_get_int(&scope->inputs, place);
    lw_tensor_spec spec;
    LW_TRY(tflite_describe(scope, index, &scope->reader->arena, &spec));
    scope->slots[index].is_defined = true;
    return lw_builder_add_input(scope->reader->builder, &spec, scope->reader->error);
}

lw_status tflite_read_operators(tflite_scope *scope) {
    lw_arena scratch = {0};
    lw_status status = LW_OK;
    scope->reader->depth++;
    for (size_t i = 0; status == LW_OK && i < lw_fb_count(scope->graph, GRAPH_OPERATORS); i++) {
        status =
            tflite_read_operator(scope, lw_fb_child_at(scope->graph, GRAPH_OPERATORS, i), &scratch);
        lw_arena_reset(&scratch);
    }
    for (size_t i = 0; status == LW_OK && i < lw_array_count(&scope->outputs); i++) {
        status = tflite_define(scope, (size_t)lw_array_get_int(&scope->outputs, i), &scratch);
    }
    scope->reader->depth--;
    lw_arena_free(&scratch);
    return status;
}

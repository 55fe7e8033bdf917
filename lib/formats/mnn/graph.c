/* The main graph or a sub-graph: its tensors' names, and its operators in order. */
#include "formats/mnn/reader.h"

#include <string.h>

lw_status mnn_read_name(mnn_reader *reader, lw_fb_table table, unsigned list, size_t index,
                        const char **name) {
    lw_bytes bytes = lw_fb_bytes_at(table, list, index);
    LW_TRY(mnn_spend(reader, bytes.size));
    *name = bytes.size > 0 ? lw_arena_substring(&reader->arena, bytes.data, bytes.size) : "";
    return *name != NULL ? LW_OK : LW_NO_MEMORY(reader->error);
}

/* A name that is empty or taken gets the tensor's number. */
static lw_status name_slot(mnn_reader *reader, const char *name, size_t index) {
    while (name != NULL && (name[0] == 0 || lw_map_get(&reader->names, name) != NULL)) {
        LW_TRY(mnn_spend(reader, strlen(name)));
        name = lw_arena_format(&reader->arena, "%s_%zu", name[0] != 0 ? name : "tensor", index);
    }
    if (name == NULL) {
        return LW_NO_MEMORY(reader->error);
    }
    mnn_slot *slot = &reader->scope.slots[index];
    slot->stated_name = name;
    slot->name = name;
    return lw_map_put(&reader->names, name, slot, reader->error);
}

/* A damaged index is reported when its operator is read. */
static lw_status count_writes(mnn_reader *reader, lw_fb_table operator) {
    lw_array outputs = lw_fb_array(operator, MNN_OP_OUTPUTS, LW_INT32);
    LW_TRY(mnn_spend(reader, sizeof(lw_layer) + lw_array_bytes(&outputs)));
    for (size_t i = 0; i < lw_array_count(&outputs); i++) {
        size_t index = (size_t)lw_array_get_int(&outputs, i);
        if (index < reader->scope.slot_count) {
            reader->scope.slots[index].writes_left++;
        }
    }
    return LW_OK;
}

lw_status mnn_open_scope(mnn_reader *reader, lw_fb_table graph, unsigned tensors,
                         unsigned operators) {
    size_t count = lw_fb_count(graph, tensors);
    LW_TRY(mnn_spend(reader, sizeof(lw_graph) + count * sizeof(mnn_slot)));
    mnn_slot *slots = lw_arena_alloc(&reader->arena, count, sizeof *slots);
    if (slots == NULL) {
        return LW_NO_MEMORY(reader->error);
    }
    reader->scope =
        (mnn_scope){.graph = reader->builder->open, .slots = slots, .slot_count = count};
    for (size_t i = 0; i < count; i++) {
        const char *name = NULL;
        LW_TRY(mnn_read_name(reader, graph, tensors, i, &name));
        LW_TRY(name_slot(reader, name, i));
    }
    for (size_t i = 0; i < lw_fb_count(graph, operators); i++) {
        LW_TRY(count_writes(reader, lw_fb_child_at(graph, operators, i)));
    }
    return LW_OK;
}

/* The operator that runs a sub-graph has already given its inputs their values. */
static bool is_given(const mnn_reader *reader, lw_fb_table operator) {
    const char *type = mnn_type_name(lw_fb_int(operator, MNN_OP_TYPE, LW_INT32, 0));
    lw_array outputs = lw_fb_array(operator, MNN_OP_OUTPUTS, LW_INT32);
    size_t index = lw_array_count(&outputs) == 1 ? (size_t)lw_array_get_int(&outputs, 0) : SIZE_MAX;
    return reader->scope.graph->parent != NULL && type != NULL && strcmp(type, "Input") == 0 &&
           index < reader->scope.slot_count && reader->scope.slots[index].is_defined;
}

lw_status mnn_read_operators(mnn_reader *reader, lw_fb_table graph, unsigned operators) {
    lw_arena scratch = {0};
    lw_status status = LW_OK;
    for (size_t i = 0; status == LW_OK && i < lw_fb_count(graph, operators); i++) {
        lw_fb_table table = lw_fb_child_at(graph, operators, i);
        status = is_given(reader, table) ? LW_OK : mnn_read_operator(reader, table, &scratch);
        if (status != LW_OK) {
            lw_error_prefix(reader->error, "operator %zu", i);
        }
        lw_arena_reset(&scratch);
    }
    lw_arena_free(&scratch);
    return status;
}

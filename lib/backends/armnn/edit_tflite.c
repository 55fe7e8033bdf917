/* Adding outputs to a TFLite model: a longer list of them goes at the file's end. */
#include "backends/armnn/source.h"

#include <string.h>

enum {
    MODEL_GRAPHS = 2,
    GRAPH_TENSORS = 0,
    GRAPH_INPUTS = 1,
    GRAPH_OUTPUTS = 2,
    TENSOR_NAME = 3,
    WORD = 4,
    IDS_PER_TENSOR = 256, /* The parser binds a tensor as its index times this, plus its graph's. */
};

static lw_status bind(armnn_source *source, unsigned field, const char **names, int32_t *ids,
                      size_t count) {
    lw_array ports = lw_fb_array(source->index.graph, field, LW_INT32);
    for (size_t i = 0; i < lw_array_count(&ports); i++) {
        size_t place = (size_t)lw_array_get_int(&ports, i);
        if (place < count && lw_map_get(&source->index.results, names[place]) == &ids[place]) {
            LW_TRY(lw_map_put(&source->bindings, names[place], &ids[place], source->error));
        }
    }
    return LW_OK;
}

static lw_status open_file(armnn_source *source) {
    armnn_index *index = &source->index;
    index->graph = lw_fb_child_at(lw_fb_root(&index->file), MODEL_GRAPHS, 0);
    size_t count = lw_fb_count(index->graph, GRAPH_TENSORS);
    if (count > INT32_MAX / IDS_PER_TENSOR || !lw_fb_has(index->graph, GRAPH_OUTPUTS)) {
        return LW_FAIL(source->error, LW_ERROR_LIMIT, "it has no outputs, or too many tensors");
    }
    const char **names = lw_arena_alloc(&index->arena, count, sizeof *names);
    int32_t *ids = lw_arena_alloc(&index->arena, count, sizeof *ids);
    if (names == NULL || ids == NULL) {
        return LW_NO_MEMORY(source->error);
    }
    /* Backwards, since the first tensor to have a name is the one that keeps it. */
    for (size_t i = count; i-- > 0;) {
        lw_bytes name = lw_fb_bytes(lw_fb_child_at(index->graph, GRAPH_TENSORS, i), TENSOR_NAME);
        names[i] = lw_arena_substring(&index->arena, name.data, name.size);
        ids[i] = (int32_t)i * IDS_PER_TENSOR;
        LW_TRY(names[i] != NULL ? lw_map_put(&index->results, names[i], &ids[i], source->error)
                                : LW_NO_MEMORY(source->error));
    }
    LW_TRY(bind(source, GRAPH_INPUTS, names, ids, count));
    return bind(source, GRAPH_OUTPUTS, names, ids, count);
}

static lw_status expose(armnn_source *source, lw_names names, int32_t *ids, lw_text *copy) {
    const armnn_index *index = &source->index;
    lw_bytes file = index->file.bytes;
    lw_array old = lw_fb_array(index->graph, GRAPH_OUTPUTS, LW_INT32);
    size_t slot = (size_t)(lw_fb_struct(index->graph, GRAPH_OUTPUTS, WORD).data - file.data);
    lw_text_append_bytes(copy, file.data, file.size);
    lw_text_append_bytes(copy, "\0\0\0", (WORD - file.size % WORD) % WORD);
    LW_TRY(lw_text_status(copy, source->error));
    memcpy(copy->data + slot, &(uint32_t){(uint32_t)(copy->length - slot)}, WORD);
    lw_text_append_bytes(copy, &(uint32_t){(uint32_t)(lw_array_count(&old) + names.count)}, WORD);
    lw_text_append_bytes(copy, old.data, lw_array_bytes(&old));
    for (size_t i = 0; i < names.count; i++) {
        ids[i] = *(const int32_t *)lw_map_get(&index->results, names.values[i]);
        lw_text_append_bytes(copy, &(int32_t){ids[i] / IDS_PER_TENSOR}, WORD);
    }
    return lw_text_status(copy, source->error);
}

const armnn_editor armnn_edit_tflite = {open_file, expose};

/* Giving OpenVINO a TFLite model, or a piece of one. A FlatBuffer's offsets only point forwards, so
 * new lists of inputs and outputs go at its end, and the list of operators shrinks in place. */
#include "backends/openvino/tracer.h"
#include "base/flatbuffers.h"

#include <string.h>

enum {
    MODEL_SUBGRAPHS = 2,
    SUBGRAPH_TENSORS = 0,
    SUBGRAPH_INPUTS = 1,
    SUBGRAPH_OUTPUTS = 2,
    SUBGRAPH_OPERATORS = 3,
    TENSOR_NAME = 3,
    OPERATOR_OUTPUTS = 2,
    WORD = 4,
};

typedef struct editor {
    vino_tracer *tracer;
    lw_fb_file file;
    lw_fb_table graph;
    lw_arena arena;
    const char **names; /* By the file's index. */
    lw_map places;      /* From a name to its place in `names`. */
    lw_text copy;
} editor;

static lw_status read_names(editor *self) {
    size_t count = lw_fb_count(self->graph, SUBGRAPH_TENSORS);
    self->names = lw_arena_alloc(&self->arena, count, sizeof *self->names);
    if (self->names == NULL) {
        return LW_NO_MEMORY(self->tracer->error);
    }
    /* Backwards, since the first tensor to have a name is the one that keeps it. */
    for (size_t i = count; i-- > 0;) {
        lw_bytes name = lw_fb_bytes(lw_fb_child_at(self->graph, SUBGRAPH_TENSORS, i), TENSOR_NAME);
        self->names[i] = lw_arena_substring(&self->arena, name.data, name.size);
        if (self->names[i] == NULL) {
            return LW_NO_MEMORY(self->tracer->error);
        }
        LW_TRY(lw_map_put(&self->places, self->names[i], &self->names[i], self->tracer->error));
    }
    return LW_OK;
}

static void put_word(editor *self, size_t at, size_t value) {
    uint32_t word = (uint32_t)value;
    if (!self->copy.failed) {
        memcpy(self->copy.data + at, &word, WORD);
    }
}

/* Where the graph holds the offset of one of its lists. */
static lw_status find_slot(editor *self, unsigned field, size_t *slot) {
    lw_bytes offset = lw_fb_struct(self->graph, field, WORD);
    if (offset.size == 0) {
        return LW_FAIL(self->tracer->error, LW_ERROR_BACKEND, "its graph lacks a list");
    }
    *slot = (size_t)(offset.data - self->file.bytes.data);
    return LW_OK;
}

static lw_status replace_list(editor *self, unsigned field, lw_array kept, const lw_list *added) {
    size_t slot = 0;
    LW_TRY(find_slot(self, field, &slot));
    lw_text_append_bytes(&self->copy, "\0\0\0", (WORD - self->copy.length % WORD) % WORD);
    put_word(self, slot, self->copy.length - slot);
    uint32_t count = (uint32_t)(lw_array_count(&kept) + added->count);
    lw_text_append_bytes(&self->copy, &count, WORD);
    lw_text_append_bytes(&self->copy, kept.data, lw_array_bytes(&kept));
    for (size_t i = 0; i < added->count; i++) {
        const char *name = vino_tensor_at(added, i)->name;
        const char **place = lw_map_get(&self->places, name);
        if (place == NULL) {
            return LW_FAIL(self->tracer->error, LW_ERROR_BACKEND, "the file has no tensor \"%s\"",
                           name);
        }
        lw_text_append_bytes(&self->copy, &(int32_t){(int32_t)(place - self->names)}, WORD);
    }
    return LW_OK;
}

static bool drops(const editor *self, const vino_piece *piece, lw_fb_table node) {
    lw_array outputs = lw_fb_array(node, OPERATOR_OUTPUTS, LW_INT32);
    size_t first = lw_array_count(&outputs) > 0 ? (size_t)lw_array_get_int(&outputs, 0) : SIZE_MAX;
    return first < lw_fb_count(self->graph, SUBGRAPH_TENSORS) &&
           vino_piece_drops(self->tracer, piece, self->names[first]);
}

static lw_status drop_operators(editor *self, const vino_piece *piece) {
    size_t slot = 0;
    uint32_t offset = 0;
    LW_TRY(find_slot(self, SUBGRAPH_OPERATORS, &slot));
    memcpy(&offset, self->file.bytes.data + slot, WORD);
    size_t count = lw_fb_count(self->graph, SUBGRAPH_OPERATORS);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        lw_fb_table node = lw_fb_child_at(self->graph, SUBGRAPH_OPERATORS, i);
        if (!drops(self, piece, node)) {
            size_t entry = slot + offset + WORD * ++kept;
            put_word(self, entry, node.at - entry);
        }
    }
    if (count > 0) {
        put_word(self, slot + offset, kept);
    }
    return LW_OK;
}

static lw_status edit(editor *self, const vino_piece *piece) {
    self->graph = lw_fb_child_at(lw_fb_root(&self->file), MODEL_SUBGRAPHS, 0);
    LW_TRY(read_names(self));
    LW_TRY(drop_operators(self, piece));
    LW_TRY(replace_list(self, SUBGRAPH_INPUTS, lw_fb_array(self->graph, SUBGRAPH_INPUTS, LW_INT32),
                        &piece->inputs));
    LW_TRY(replace_list(self, SUBGRAPH_OUTPUTS, (lw_array){LW_INT32, LW_SHAPE(0), NULL},
                        &piece->outputs));
    return lw_fb_status(&self->file, "TFLite", self->tracer->error);
}

/* OpenVINO knows the format only by its extension, so it always gets a copy. */
static lw_status write_model(editor *self, const vino_piece *piece, const char **path) {
    lw_text_append_bytes(&self->copy, self->file.bytes.data, self->file.bytes.size);
    LW_TRY(piece != NULL ? edit(self, piece) : LW_OK);
    LW_TRY(lw_text_status(&self->copy, self->tracer->error));
    return vino_write_scratch(self->tracer, "model.tflite",
                              (lw_bytes){(const uint8_t *)self->copy.data, self->copy.length},
                              path);
}

lw_status vino_read_tflite(vino_tracer *tracer, const vino_piece *piece, void **model) {
    editor self = {.tracer = tracer};
    const char *path = NULL;
    LW_TRY(lw_file_map(tracer->server->model, &self.file.bytes, tracer->error));
    lw_status status = write_model(&self, piece, &path);
    lw_file_unmap(&self.file.bytes);
    lw_text_free(&self.copy);
    lw_map_free(&self.places);
    lw_arena_free(&self.arena);
    LW_TRY(status);
    return VINO_CALL(&tracer->runtime, core_read_model, tracer->runtime.core, path, NULL, model);
}

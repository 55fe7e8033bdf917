/* The top of a TFLite file: its operator codes, what it says of itself, and the sub-graphs
 * that can be called from outside. */
#include "base/protobuf.h"
#include "formats/tflite/convert/tables.h"

#include <inttypes.h>
#include <string.h>

enum {
    CODE_SHORT_BUILTIN = 0,
    CODE_CUSTOM = 1,
    CODE_VERSION = 2,
    CODE_BUILTIN = 3,
    CUSTOM = 32,
    SIGNATURE_INPUTS = 0,
    SIGNATURE_OUTPUTS = 1,
    SIGNATURE_KEY = 2,
    SIGNATURE_GRAPH = 4,
    /* A sub-graph is read for each call of it, so a small file could otherwise grow without end. */
    SPARE_READINGS = 1000000,
};

static bool recognise(lw_bytes file) {
    return file.size >= 8 && memcmp(file.data + 4, "TFL3", 4) == 0;
}

static lw_status read_codes(tflite_reader *self) {
    self->code_count = lw_fb_count(self->model, MODEL_OPERATOR_CODES);
    self->codes = lw_arena_alloc(&self->arena, self->code_count, sizeof *self->codes);
    if (self->codes == NULL) {
        return LW_NO_MEMORY(self->error);
    }
    for (size_t i = 0; i < self->code_count; i++) {
        lw_fb_table table = lw_fb_child_at(self->model, MODEL_OPERATOR_CODES, i);
        /* Old files have only the short field, and new ones cap it at 127. */
        int64_t code = lw_fb_int(table, CODE_BUILTIN, LW_INT32, 0);
        int64_t short_code = lw_fb_int(table, CODE_SHORT_BUILTIN, LW_INT8, 0);
        code = code > short_code ? code : short_code;
        lw_bytes custom = lw_fb_bytes(table, CODE_CUSTOM);
        const tflite_builtin *builtin = tflite_find_builtin(code);
        const char *type = builtin != NULL ? builtin->name : NULL;
        if (code == CUSTOM && custom.size > 0) {
            type = lw_arena_substring(&self->arena, custom.data, custom.size);
        } else if (type == NULL) {
            type = lw_arena_format(&self->arena, "BUILTIN_%" PRId64, code);
        }
        if (type == NULL) {
            return LW_NO_MEMORY(self->error);
        }
        int64_t version = lw_fb_int(table, CODE_VERSION, LW_INT32, 1);
        self->codes[i] = (tflite_code){type, code == CUSTOM, version,
                                       builtin == NULL || version > builtin->newest_version};
    }
    return tflite_status(self);
}

/* In every sub-graph, whether or not anything calls it. */
static lw_status count_operators(tflite_reader *self) {
    size_t room = self->file.bytes.size / 4;
    for (size_t i = 0; i < lw_fb_count(self->model, MODEL_GRAPHS); i++) {
        lw_fb_table graph = lw_fb_child_at(self->model, MODEL_GRAPHS, i);
        for (size_t j = 0; j < lw_fb_count(graph, GRAPH_OPERATORS); j++) {
            int64_t code =
                lw_fb_int(lw_fb_child_at(graph, GRAPH_OPERATORS, j), OPERATOR_CODE, LW_UINT32, 0);
            self->file.damaged |= room-- == 0;
            LW_TRY(tflite_status(self));
            if ((size_t)code >= self->code_count) {
                return LW_FAIL(self->error, LW_ERROR_FORMAT,
                               "the file is damaged: an operator has code %" PRId64 " of %zu", code,
                               self->code_count);
            }
            LW_TRY(lw_builder_count_source_op(self->builder, self->codes[code].type, self->error));
        }
    }
    return tflite_status(self);
}

static void append(lw_text *text, lw_bytes bytes) {
    if (bytes.size > 0) {
        lw_text_append_bytes(text, bytes.data, strnlen((const char *)bytes.data, bytes.size));
    }
}

static lw_status add_property(const tflite_reader *self, const char *name, lw_text *value) {
    lw_status status = lw_text_status(value, self->error);
    if (status == LW_OK && lw_text_string(value)[0] != '\0') {
        status = lw_builder_add_property(self->builder, name, lw_text_string(value), self->error);
    }
    lw_text_free(value);
    return status;
}

/* "(alias: tensor, ...)" */
static void append_ports(lw_text *text, lw_fb_table signature, unsigned field, lw_fb_table graph) {
    lw_text_append(text, "(");
    for (size_t i = 0; i < lw_fb_count(signature, field); i++) {
        lw_fb_table port = lw_fb_child_at(signature, field, i);
        size_t index = (size_t)lw_fb_int(port, 1, LW_UINT32, 0);
        lw_text_append(text, i > 0 ? ", " : "");
        append(text, lw_fb_bytes(port, 0));
        lw_text_append(text, ": ");
        append(text, lw_fb_bytes(lw_fb_child_at(graph, GRAPH_TENSORS, index), TENSOR_NAME));
    }
    lw_text_append(text, ")");
}

static lw_status add_signatures(const tflite_reader *self) {
    lw_text text = {0};
    for (size_t i = 0; i < lw_fb_count(self->model, MODEL_SIGNATURES); i++) {
        lw_fb_table signature = lw_fb_child_at(self->model, MODEL_SIGNATURES, i);
        size_t index = (size_t)lw_fb_int(signature, SIGNATURE_GRAPH, LW_UINT32, 0);
        lw_fb_table graph = lw_fb_child_at(self->model, MODEL_GRAPHS, index);
        lw_text_append(&text, i > 0 ? "; " : "");
        append(&text, lw_fb_bytes(signature, SIGNATURE_KEY));
        append_ports(&text, signature, SIGNATURE_INPUTS, graph);
        lw_text_append(&text, " -> ");
        append_ports(&text, signature, SIGNATURE_OUTPUTS, graph);
    }
    return add_property(self, "signatures", &text);
}

static lw_status add_properties(const tflite_reader *self) {
    lw_text text = {0};
    append(&text, lw_fb_bytes(self->model, MODEL_DESCRIPTION));
    LW_TRY(add_property(self, "description", &text));
    for (size_t i = 0; i < lw_fb_count(self->model, MODEL_METADATA); i++) {
        static const char wanted[] = "min_runtime_version";
        lw_fb_table entry = lw_fb_child_at(self->model, MODEL_METADATA, i);
        lw_bytes name = lw_fb_bytes(entry, 0);
        if (lw_bytes_equal(name, wanted)) {
            lw_bytes value = {0};
            LW_TRY(tflite_buffer(self, (size_t)lw_fb_int(entry, 1, LW_UINT32, 0), &value));
            append(&text, value);
            LW_TRY(add_property(self, wanted, &text));
            break;
        }
    }
    return add_signatures(self);
}

static lw_status read_entry(tflite_scope *scope) {
    const tflite_reader *reader = scope->reader;
    for (size_t i = 0; i < lw_array_count(&scope->inputs); i++) {
        bool is_repeat = tflite_slot_at(scope, &scope->inputs, i)->is_defined;
        LW_TRY(is_repeat ? LW_OK : tflite_add_input(scope, i));
    }
    LW_TRY(tflite_read_operators(scope));
    for (size_t i = 0; i < lw_array_count(&scope->outputs); i++) {
        const char *name = tflite_slot_at(scope, &scope->outputs, i)->name;
        LW_TRY(lw_builder_add_output(reader->builder, name, reader->error));
    }
    return LW_OK;
}

/* The first sub-graph and those of the signatures stand side by side in the main graph, as if they
 * were called in the order of their indices. All are opened first, so that their tensors' names do
 * not depend on what they call. */
static lw_status read_entries(tflite_reader *self) {
    size_t count = lw_fb_count(self->model, MODEL_GRAPHS);
    tflite_scope *scopes = lw_arena_alloc(&self->arena, count + 1, sizeof *scopes);
    bool *is_entry = lw_arena_alloc(&self->arena, count + 1, sizeof *is_entry);
    self->was_called = lw_arena_alloc(&self->arena, count, sizeof *self->was_called);
    if (scopes == NULL || is_entry == NULL || self->was_called == NULL) {
        return LW_NO_MEMORY(self->error);
    }
    is_entry[0] = true;
    for (size_t i = 0; i < lw_fb_count(self->model, MODEL_SIGNATURES); i++) {
        lw_fb_table signature = lw_fb_child_at(self->model, MODEL_SIGNATURES, i);
        size_t index = (size_t)lw_fb_int(signature, SIGNATURE_GRAPH, LW_UINT32, 0);
        is_entry[index < count ? index : count] = true;
    }
    for (size_t i = 0; i <= count; i++) {
        LW_TRY(is_entry[i] ? tflite_open_scope(self, (int64_t)i, &scopes[i]) : LW_OK);
    }
    for (size_t i = 0; i < count; i++) {
        LW_TRY(is_entry[i] ? read_entry(&scopes[i]) : LW_OK);
    }
    return LW_OK;
}

static lw_status read_model(tflite_reader *self) {
    self->model = lw_fb_root(&self->file);
    LW_TRY(lw_index_operators(&lw_format_tflite, &self->converters, self->error));
    LW_TRY(read_codes(self));
    LW_TRY(count_operators(self));
    LW_TRY(add_properties(self));
    return read_entries(self);
}

static lw_status read_file(lw_builder *builder, const lw_model_file *file, lw_error *error) {
    tflite_reader self = {
        .builder = builder,
        .error = error,
        .file = {.bytes = file->bytes},
        .budget = file->bytes.size / 4 + SPARE_READINGS,
    };
    lw_status status = read_model(&self);
    /* Damage is the cause of whatever else went wrong. */
    status = self.file.damaged ? tflite_status(&self) : status;
    lw_map_free(&self.converters);
    lw_map_free(&self.names);
    lw_map_free(&self.variables);
    lw_arena_free(&self.arena);
    return status;
}

const lw_format lw_format_tflite = {
    .name = "tflite",
    .title = "TFLite",
    .recognise = recognise,
    .read = read_file,
    .tables = tflite_tables,
};

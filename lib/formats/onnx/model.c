/* The ONNX format: recognising a file, and reading its ModelProto. */
#include "formats/format.h"
#include "formats/onnx/function.h"
#include "formats/onnx/ort_format.h"

#include <inttypes.h>
#include <string.h>

enum {
    MODEL_IR_VERSION = 1,
    MODEL_PRODUCER = 2,
    MODEL_PRODUCER_VERSION = 3,
    MODEL_VERSION = 5,
    MODEL_GRAPH = 7,
    MODEL_OPSET = 8,
    MODEL_FUNCTION = 25,
};

/* There is no magic number. Writers start with the IR version, and the other known fields must have
 * their wire types, which tells a model from a tensor or another protobuf format. */
static bool recognise(lw_bytes file) {
    if (lw_is_ort_format(file)) {
        return true;
    }
    lw_pb_cursor cursor = lw_pb_open(file);
    bool has_version = false;
    bool has_graph = false;
    for (lw_pb_field field; lw_pb_next(&cursor, &field);) {
        bool is_number = field.number == MODEL_IR_VERSION || field.number == MODEL_VERSION;
        if (field.number <= MODEL_OPSET && field.wire != (is_number ? LW_PB_VARINT : LW_PB_BYTES)) {
            return false;
        }
        has_version = has_version || field.number == MODEL_IR_VERSION;
        has_graph = has_graph || field.number == MODEL_GRAPH;
    }
    bool starts_well = has_version && file.data[0] == MODEL_IR_VERSION << 3;
    return (has_version && has_graph) || (starts_well && !cursor.malformed);
}

typedef struct header {
    uint64_t ir_version;
    const char *producer;
    const char *producer_version;
} header;

static lw_status add_properties(lw_onnx_reader *reader, const header *model, lw_text *text) {
    const lw_onnx_opset *opsets = reader->opsets.items;
    for (size_t i = 0; i < reader->opsets.count; i++) {
        lw_text_format(text, "%s%s%s%" PRId64, i > 0 ? ", " : "", opsets[i].domain,
                       opsets[i].domain[0] != '\0' ? " " : "", opsets[i].version);
    }
    LW_TRY(lw_builder_add_property(reader->builder, "opset", lw_text_string(text), reader->error));
    lw_text_clear(text);
    lw_text_format(text, "%" PRIu64, model->ir_version);
    LW_TRY(lw_builder_add_property(reader->builder, "ir_version", lw_text_string(text),
                                   reader->error));
    if (model->producer[0] != '\0') {
        lw_text_clear(text);
        lw_text_format(text, "%s%s%s", model->producer,
                       model->producer_version[0] != '\0' ? " " : "", model->producer_version);
        LW_TRY(lw_builder_add_property(reader->builder, "producer", lw_text_string(text),
                                       reader->error));
    }
    return lw_text_status(text, reader->error);
}

static lw_status read_header(lw_onnx_reader *reader, lw_bytes file, header *model) {
    lw_error *error = reader->error;
    lw_pb_cursor cursor = lw_pb_open(file);
    for (lw_pb_field field; lw_pb_next(&cursor, &field);) {
        if (field.number == MODEL_IR_VERSION) {
            model->ir_version = field.value;
        } else if (field.number == MODEL_PRODUCER) {
            LW_TRY(lw_pb_string(&field, &reader->arena, &model->producer, error));
        } else if (field.number == MODEL_PRODUCER_VERSION) {
            LW_TRY(lw_pb_string(&field, &reader->arena, &model->producer_version, error));
        } else if (field.number == MODEL_FUNCTION) {
            LW_TRY(lw_onnx_declare_function(reader, field.bytes));
        }
    }
    if (cursor.shortfall > 0) {
        return LW_FAIL(error, LW_ERROR_FORMAT,
                       "the ONNX file is truncated: it has %zu bytes, and at least %" PRIu64
                       " more should follow",
                       file.size, cursor.shortfall);
    }
    LW_TRY(lw_pb_status(&cursor, error));
    LW_TRY(lw_onnx_read_opsets(reader, file, MODEL_OPSET, &reader->opsets));
    size_t graphs = lw_pb_count(file, MODEL_GRAPH);
    if (graphs == 0 || reader->opsets.count == 0) {
        return LW_FAIL(error, LW_ERROR_FORMAT, "the ONNX file is truncated: it ends before its %s",
                       graphs == 0 ? "graph" : "list of opsets");
    }
    return LW_OK;
}

static lw_status read_model(lw_onnx_reader *reader, const char *path, lw_bytes file,
                            lw_text *text) {
    const char *slash = strrchr(path, '/');
    reader->folder =
        lw_arena_substring(&reader->arena, path, slash != NULL ? (size_t)(slash - path) + 1 : 0);
    if (reader->folder == NULL) {
        return LW_NO_MEMORY(reader->error);
    }
    if (lw_is_ort_format(file)) {
        reader->container = file;
        LW_TRY(lw_ort_format_to_onnx(reader->container, &reader->builder->network->arena, &file,
                                     reader->error));
        LW_TRY(lw_builder_add_property(reader->builder, "container", "ort", reader->error));
    }
    header model = {.producer = "", .producer_version = ""};
    LW_TRY(read_header(reader, file, &model));
    LW_TRY(add_properties(reader, &model, text));
    LW_TRY(lw_onnx_keep_model(reader, file, model.ir_version));
    LW_TRY(lw_index_operators(&lw_format_onnx, &reader->operators, reader->error));
    /* Protobuf merges a repeated message, which is how tools append outputs to a file. */
    lw_pb_cursor cursor = lw_pb_open(file);
    for (lw_pb_field field; lw_pb_find(&cursor, MODEL_GRAPH, &field);) {
        LW_TRY(lw_onnx_read_graph(reader, field.bytes));
    }
    return LW_OK;
}

static lw_status read_onnx(lw_builder *builder, const lw_model_file *file, lw_error *error) {
    lw_onnx_reader reader = {.builder = builder, .error = error};
    lw_text text = {0};
    lw_status status = read_model(&reader, file->path, file->bytes, &text);
    lw_text_free(&text);
    lw_map_free(&reader.functions);
    lw_map_free(&reader.sequences);
    lw_map_free(&reader.operators);
    lw_arena_free(&reader.arena);
    return status;
}

const lw_format lw_format_onnx = {
    .name = "onnx",
    .title = "ONNX",
    .recognise = recognise,
    .read = read_onnx,
    .tables = lw_onnx_tables,
};

/* The tables of an .ort file mirror ONNX's messages, so one list for each says where its fields go.
 */
#include "formats/onnx/ort_format.h"

#include "base/flatbuffers.h"
#include "base/map.h"
#include "base/protobuf.h"

#include <layerwalk/network.h>

#include <stdio.h>
#include <string.h>

enum {
    NEWEST_VERSION = 6,
    /* Tables can be shared, so a small file could stand for any amount of protobuf. */
    MOST_GROWTH = 16,
    /* A sub-graph is three tables down, and the last one's shapes a few more. */
    DEEPEST = 3 * LW_MAX_NESTING + 8,
};

typedef enum form {
    UNUSED, /* Says nothing of what the model computes. */
    TEXT,
    TEXTS,
    INT32,
    INT64,
    INT64S,
    FLOAT,
    FLOATS,
    TABLE,
    TABLES,
    NAMED_VALUES, /* A graph's inputs or outputs, by the names of its `node_args`. */
    TYPE_CHOICE,  /* The tag of a union, whose value follows. */
    DIMENSION,
    EXTERNAL_DATA,
} form;

typedef enum table_kind {
    MODEL,
    OPSET,
    ENTRY,
    GRAPH,
    NODE,
    ATTRIBUTE,
    TENSOR,
    INITIALISER,
    SPARSE_TENSOR,
    VALUE,
    TYPE,
    TENSOR_TYPE,
    SEQUENCE_TYPE,
    MAP_TYPE,
    SHAPE,
    AXIS,
} table_kind;

typedef struct field {
    form form;
    uint32_t number; /* In the ONNX message. */
    table_kind child;
} field;

#define FIELDS(...)                                                                                \
    { (const field[]){__VA_ARGS__}, LW_COUNT(((const field[]){__VA_ARGS__})) }

/* The fields are in the order of their places in the table. */
/* clang-format off */
static const struct layout {
    const field *fields;
    unsigned count;
} layouts[] = {
    [MODEL] = FIELDS(
        {INT64, 1, 0},          /* ir_version */
        {TABLES, 8, OPSET},
        {TEXT, 2, 0},           /* producer_name */
        {TEXT, 3, 0},           /* producer_version */
        {TEXT, 4, 0},           /* domain */
        {INT64, 5, 0},          /* model_version */
        {TEXT, 6, 0},           /* doc_string */
        {TABLE, 7, GRAPH},
        {UNUSED, 0, 0},         /* graph_doc_string */
        {TABLES, 14, ENTRY}),   /* metadata_props */
    [OPSET] = FIELDS({TEXT, 1, 0}, {INT64, 2, 0}),
    [ENTRY] = FIELDS({TEXT, 1, 0}, {TEXT, 2, 0}),
    [GRAPH] = FIELDS(
        {TABLES, 5, INITIALISER},
        {TABLES, 13, VALUE},    /* node_args */
        {TABLES, 1, NODE},
        {UNUSED, 0, 0},         /* max_node_index */
        {UNUSED, 0, 0},         /* node_edges */
        {NAMED_VALUES, 11, 0},  /* inputs */
        {NAMED_VALUES, 12, 0},  /* outputs */
        {TABLES, 15, SPARSE_TENSOR},
        {UNUSED, 0, 0}),        /* The fusions that the runtime may make. */
    [NODE] = FIELDS(
        {TEXT, 3, 0},           /* name */
        {UNUSED, 0, 0},         /* doc_string */
        {TEXT, 7, 0},           /* domain */
        {UNUSED, 0, 0},         /* since_version, which follows from the opset */
        {UNUSED, 0, 0},         /* index */
        {TEXT, 4, 0},           /* op_type */
        {UNUSED, 0, 0},         /* Whether a provider compiled it, and so gave it an unknown type. */
        {UNUSED, 0, 0},         /* execution_provider_type */
        {TEXTS, 1, 0},          /* inputs */
        {TEXTS, 2, 0},          /* outputs */
        {TABLES, 5, ATTRIBUTE},
        {UNUSED, 0, 0},         /* input_arg_counts */
        {UNUSED, 0, 0}),        /* implicit_inputs */
    [ATTRIBUTE] = FIELDS(
        {TEXT, 1, 0},           /* name */
        {UNUSED, 0, 0},         /* doc_string */
        {INT32, 20, 0},         /* type */
        {FLOAT, 2, 0}, {INT64, 3, 0}, {TEXT, 4, 0}, {TABLE, 5, TENSOR}, {TABLE, 6, GRAPH},
        {FLOATS, 7, 0}, {INT64S, 8, 0}, {TEXTS, 9, 0}, {TABLES, 10, TENSOR}, {TABLES, 11, GRAPH}),
    /* name, doc_string, dims, data_type, raw_data, string_data */
    [TENSOR] = FIELDS(
        {TEXT, 8, 0}, {UNUSED, 0, 0}, {INT64S, 1, 0}, {INT32, 2, 0}, {TEXT, 9, 0}, {TEXTS, 6, 0}),
    [INITIALISER] = FIELDS(
        {TEXT, 8, 0}, {UNUSED, 0, 0}, {INT64S, 1, 0}, {INT32, 2, 0}, {EXTERNAL_DATA, 9, 0}, {TEXTS, 6, 0}),
    /* values, indices, dims */
    [SPARSE_TENSOR] = FIELDS({TABLE, 1, TENSOR}, {TABLE, 2, TENSOR}, {INT64S, 3, 0}),
    /* name, doc_string, type */
    [VALUE] = FIELDS({TEXT, 1, 0}, {UNUSED, 0, 0}, {TABLE, 2, TYPE}),
    [TYPE] = FIELDS({UNUSED, 0, 0}, {TYPE_CHOICE, 0, 0}, {UNUSED, 0, 0}),
    [TENSOR_TYPE] = FIELDS({INT32, 1, 0}, {TABLE, 2, SHAPE}),
    [SEQUENCE_TYPE] = FIELDS({TABLE, 1, TYPE}),
    [MAP_TYPE] = FIELDS({INT32, 1, 0}, {TABLE, 2, TYPE}),
    [SHAPE] = FIELDS({TABLES, 1, AXIS}),
    [AXIS] = FIELDS({DIMENSION, 0, 0}, {UNUSED, 0, 0}),
};
/* clang-format on */

typedef struct transcoder {
    lw_fb_file file;
    size_t budget; /* Of bytes and tables that may still be written. */
    int depth;
    lw_error *error;
} transcoder;

static lw_status put_table(transcoder *self, lw_text *message, uint32_t number, lw_fb_table table,
                           table_kind kind);

static lw_status spend(transcoder *self, size_t amount) {
    if (amount > self->budget) {
        return LW_FAIL(self->error, LW_ERROR_LIMIT,
                       "the .ort file repeats its parts until it is %d times as large",
                       MOST_GROWTH);
    }
    self->budget -= amount;
    return LW_OK;
}

static lw_status put_bytes(transcoder *self, lw_text *message, uint32_t number, lw_bytes bytes) {
    LW_TRY(spend(self, bytes.size + 1));
    lw_pb_put_bytes(message, number, bytes.data, bytes.size);
    return LW_OK;
}

static lw_status put_numbers(transcoder *self, lw_text *message, uint32_t number, lw_array values) {
    LW_TRY(spend(self, lw_array_bytes(&values)));
    for (size_t i = 0; i < lw_array_count(&values); i++) {
        if (values.dtype == LW_FLOAT32) {
            lw_pb_put_float(message, number, (float)lw_array_get(&values, i));
        } else {
            lw_pb_put_number(message, number, (uint64_t)lw_array_get_int(&values, i));
        }
    }
    return LW_OK;
}

static lw_status put_named_values(transcoder *self, lw_text *message, uint32_t number,
                                  lw_fb_table graph, unsigned place) {
    enum {
        NODE_ARGS = 1
    };
    lw_map places = {0};
    lw_arena names = {0};
    size_t count = lw_fb_count(graph, NODE_ARGS);
    lw_fb_table *values = lw_arena_alloc(&names, count, sizeof *values);
    lw_status status = values != NULL ? LW_OK : LW_NO_MEMORY(self->error);
    for (size_t i = 0; status == LW_OK && i < count + lw_fb_count(graph, place); i++) {
        if (i < count) {
            values[i] = lw_fb_child_at(graph, NODE_ARGS, i);
        }
        lw_bytes bytes =
            i < count ? lw_fb_bytes(values[i], 0) : lw_fb_bytes_at(graph, place, i - count);
        const char *name = lw_arena_substring(&names, bytes.data, bytes.size);
        status = name != NULL ? spend(self, bytes.size + 1) : LW_NO_MEMORY(self->error);
        if (status == LW_OK && i < count) {
            status = lw_map_put(&places, name, &values[i], self->error);
        } else if (status == LW_OK) {
            const lw_fb_table *value = lw_map_get(&places, name);
            status = value != NULL ? put_table(self, message, number, *value, VALUE)
                                   : LW_FAIL(self->error, LW_ERROR_FORMAT,
                                             "the .ort file does not declare \"%s\"", name);
        }
    }
    lw_map_free(&places);
    lw_arena_free(&names);
    return status;
}

static lw_status put_type(transcoder *self, lw_text *message, lw_fb_table type, unsigned place) {
    static const field choices[] = {
        {TABLE, 1, TENSOR_TYPE}, {TABLE, 4, SEQUENCE_TYPE}, {TABLE, 5, MAP_TYPE}};
    size_t choice = (size_t)lw_fb_int(type, place, LW_UINT8, 0) - 1;
    return choice < LW_COUNT(choices)
               ? put_table(self, message, choices[choice].number, lw_fb_child(type, place + 1),
                           choices[choice].child)
               : LW_OK;
}

static lw_status put_dimension(transcoder *self, lw_text *message, lw_fb_table size) {
    enum {
        IS_NUMBER = 1,
        IS_NAME = 2
    }; /* Also their places here, and their numbers in ONNX. */
    int64_t choice = lw_fb_int(size, 0, LW_INT8, 0);
    if (choice == IS_NUMBER) {
        lw_pb_put_number(message, IS_NUMBER, (uint64_t)lw_fb_int(size, IS_NUMBER, LW_INT64, 0));
    }
    return choice == IS_NAME ? put_bytes(self, message, IS_NAME, lw_fb_bytes(size, IS_NAME))
                             : LW_OK;
}

static void put_external_data(const transcoder *self, lw_text *message, lw_bytes data) {
    enum {
        TENSOR_EXTERNAL_DATA = 13,
        TENSOR_DATA_LOCATION = 14
    };
    char offset[32];
    char length[32];
    snprintf(offset, sizeof offset, "%td", data.data - self->file.bytes.data);
    snprintf(length, sizeof length, "%zu", data.size);
    const char *const entries[][2] = {{"location", "."}, {"offset", offset}, {"length", length}};
    for (size_t i = 0; i < LW_COUNT(entries); i++) {
        lw_text entry = {0};
        lw_pb_put_string(&entry, 1, entries[i][0]);
        lw_pb_put_string(&entry, 2, entries[i][1]);
        lw_pb_put_message(message, TENSOR_EXTERNAL_DATA, &entry);
    }
    lw_pb_put_number(message, TENSOR_DATA_LOCATION, 1);
}

static lw_status put_list(transcoder *self, lw_text *message, lw_fb_table table, unsigned place,
                          field row) {
    for (size_t i = 0; i < lw_fb_count(table, place); i++) {
        LW_TRY(
            row.form == TEXTS
                ? put_bytes(self, message, row.number, lw_fb_bytes_at(table, place, i))
                : put_table(self, message, row.number, lw_fb_child_at(table, place, i), row.child));
    }
    return LW_OK;
}

static lw_status put_field(transcoder *self, lw_text *message, lw_fb_table table, unsigned place,
                           field row) {
    switch (row.form) {
    case UNUSED:
        break;
    case EXTERNAL_DATA:
        if (lw_fb_bytes(table, place).size > 0) {
            put_external_data(self, message, lw_fb_bytes(table, place));
        }
        break;
    case TEXT:
        return put_bytes(self, message, row.number, lw_fb_bytes(table, place));
    case INT32:
    case INT64:
        lw_pb_put_number(
            message, row.number,
            (uint64_t)lw_fb_int(table, place, row.form == INT32 ? LW_INT32 : LW_INT64, 0));
        break;
    case FLOAT:
        lw_pb_put_float(message, row.number, (float)lw_fb_float(table, place, 0));
        break;
    case INT64S:
    case FLOATS:
        return put_numbers(self, message, row.number,
                           lw_fb_array(table, place, row.form == FLOATS ? LW_FLOAT32 : LW_INT64));
    case TABLE:
        return put_table(self, message, row.number, lw_fb_child(table, place), row.child);
    case TEXTS:
    case TABLES:
        return put_list(self, message, table, place, row);
    case NAMED_VALUES:
        return put_named_values(self, message, row.number, table, place);
    case TYPE_CHOICE:
        return put_type(self, message, table, place);
    case DIMENSION:
        return put_dimension(self, message, lw_fb_child(table, place));
    }
    return LW_OK;
}

static lw_status put_fields(transcoder *self, lw_text *message, lw_fb_table table,
                            table_kind kind) {
    LW_TRY(spend(self, 1));
    if (self->depth > DEEPEST) {
        return LW_FAIL(self->error, LW_ERROR_LIMIT, "sub-graphs are nested more than %d deep",
                       LW_MAX_NESTING);
    }
    for (unsigned place = 0; place < lw_fb_field_count(table); place++) {
        if (!lw_fb_has(table, place)) {
            continue;
        }
        if (place >= layouts[kind].count) {
            return LW_FAIL(
                self->error, LW_ERROR_UNSUPPORTED,
                "the .ort file has a field that version %d of the format does not give a model",
                NEWEST_VERSION);
        }
        LW_TRY(put_field(self, message, table, place, layouts[kind].fields[place]));
    }
    return lw_fb_status(&self->file, ".ort", self->error);
}

static lw_status put_table(transcoder *self, lw_text *message, uint32_t number, lw_fb_table table,
                           table_kind kind) {
    lw_text inner = {0};
    self->depth++;
    lw_status status = put_fields(self, &inner, table, kind);
    self->depth--;
    lw_pb_put_message(message, number, &inner);
    return status;
}

bool lw_is_ort_format(lw_bytes file) {
    return file.size >= 8 && memcmp(file.data + 4, "ORTM", 4) == 0;
}

lw_status lw_ort_format_to_onnx(lw_bytes file, lw_arena *arena, lw_bytes *model, lw_error *error) {
    transcoder self = {.file = {.bytes = file}, .budget = MOST_GROWTH * file.size, .error = error};
    lw_fb_table session = lw_fb_root(&self.file);
    lw_bytes version = lw_fb_bytes(session, 0);
    LW_TRY(lw_fb_status(&self.file, ".ort", error));
    if (version.size != 1 || version.data[0] > '0' + NEWEST_VERSION) {
        return LW_FAIL(
            error, LW_ERROR_UNSUPPORTED,
            "the .ort file is of a version after %d, which is the newest that Layerwalk reads",
            NEWEST_VERSION);
    }
    lw_text text = {0};
    lw_status status = put_fields(&self, &text, lw_fb_child(session, 1), MODEL);
    status = status == LW_OK ? lw_text_status(&text, error) : status;
    uint8_t *copy = status == LW_OK ? lw_arena_alloc(arena, text.length + 1, 1) : NULL;
    if (copy != NULL) {
        *model = (lw_bytes){memcpy(copy, lw_text_string(&text), text.length), text.length};
    }
    lw_text_free(&text);
    return status == LW_OK && copy == NULL ? LW_NO_MEMORY(error) : status;
}

/* The protobuf form of a program: .pdmodel and __model__ files. */
#include "base/protobuf.h"
#include "formats/paddle/reader.h"

#include <inttypes.h>
#include <string.h>
#include <xxhash.h>

enum {
    PROGRAM_BLOCK = 1,
    BLOCK_PARENT = 2,
    BLOCK_VARIABLE = 3,
    BLOCK_OPERATOR = 4,
    VARIABLE_NAME = 1,
    VARIABLE_TYPE = 2,
    VARIABLE_PERSISTS = 3,
    TYPE_DENSE = 3,
    DENSE_DESC = 1,
    OPERATOR_INPUT = 1,
    OPERATOR_OUTPUT = 2,
    OPERATOR_TYPE = 3,
    OPERATOR_ATTRIBUTE = 4,
    SLOT_NAME = 1,
    SLOT_VARIABLE = 2,
};

/* A program opens with its first block, which opens with its index, 0, and its parent's. */
bool lw_paddle_is_program_desc(lw_bytes file) {
    size_t at = 1;
    while (at < file.size && at < 6 && file.data[at] >= 0x80) {
        at++;
    }
    return file.size > at + 4 && file.data[0] == (PROGRAM_BLOCK << 3 | LW_PB_BYTES) &&
           memcmp(file.data + at + 1, "\x08\x00\x10", 3) == 0;
}

/* Empty if the message lacks it. */
static lw_pb_field field_of(lw_bytes message, uint32_t number) {
    lw_pb_cursor cursor = lw_pb_open(message);
    lw_pb_field field;
    return lw_pb_find(&cursor, number, &field) ? field : (lw_pb_field){.wire = LW_PB_BYTES};
}

static lw_status read_text(lw_paddle_reader *reader, lw_bytes message, uint32_t number,
                           const char **text) {
    lw_pb_field field = field_of(message, number);
    *text = "";
    return field.bytes.size > 0 ? lw_pb_string(&field, &reader->arena, text, reader->error) : LW_OK;
}

static lw_status read_variable(lw_paddle_reader *reader, lw_bytes message) {
    lw_paddle_variable *variable = NULL;
    LW_PADDLE_ALLOCATE(reader, variable, 1);
    LW_TRY(read_text(reader, message, VARIABLE_NAME, &variable->name));
    variable->shape.rank = LW_RANK_UNKNOWN;
    if (lw_map_get(&reader->variables, variable->name) != NULL) {
        return LW_OK;
    }
    lw_bytes dense = field_of(field_of(message, VARIABLE_TYPE).bytes, TYPE_DENSE).bytes;
    if (dense.size > 0) {
        LW_TRY(lw_paddle_read_tensor_desc(field_of(dense, DENSE_DESC).bytes, &variable->dtype,
                                          &variable->shape, reader->error));
    }
    if (dense.size > 0 && field_of(message, VARIABLE_PERSISTS).value != 0) {
        variable->writes = 1;
        LW_TRY(lw_list_push(&reader->weights, &variable, sizeof variable, reader->error));
    }
    return lw_map_put(&reader->variables, variable->name, variable, reader->error);
}

static lw_status find_variable(lw_paddle_reader *reader, const lw_pb_field *field,
                               lw_paddle_variable **variable) {
    const char *name = NULL;
    LW_TRY(lw_pb_string(field, &reader->arena, &name, reader->error));
    *variable = lw_map_get(&reader->variables, name);
    if (*variable != NULL) {
        return LW_OK;
    }
    LW_PADDLE_ALLOCATE(reader, *variable, 1);
    **variable = (lw_paddle_variable){.name = name, .shape.rank = LW_RANK_UNKNOWN};
    return lw_map_put(&reader->variables, name, *variable, reader->error);
}

static lw_status read_slot(lw_paddle_reader *reader, lw_bytes message, uint32_t number,
                           bool is_output, lw_paddle_slot *slot) {
    LW_TRY(read_text(reader, message, SLOT_NAME, &slot->name));
    LW_PADDLE_ALLOCATE(reader, slot->variables, lw_pb_count(message, number));
    lw_pb_cursor cursor = lw_pb_open(message);
    for (lw_pb_field field; lw_pb_find(&cursor, number, &field);) {
        lw_paddle_variable **variable = &slot->variables[slot->count++];
        LW_TRY(find_variable(reader, &field, variable));
        (*variable)->writes += is_output;
        (*variable)->is_read = (*variable)->is_read || !is_output;
    }
    return lw_pb_status(&cursor, reader->error);
}

/* Where an attribute keeps its value, by the number of its type. */
enum {
    ATTRIBUTE_TYPE = 2,
    TEXT = 2,
    TEXTS = 5,
    BLOCK = 8,
    VARIABLE = 13,
    VARIABLES = 14,
    SCALAR = 16,
    SCALARS = 17
};
static const struct storage {
    uint32_t field;
    lw_pb_wire wire;
    bool is_list;
} storages[] = {
    [0] = {3, LW_PB_VARINT, false},        [1] = {4, LW_PB_FIXED32, false},
    [TEXT] = {5, LW_PB_BYTES, false},      [3] = {6, LW_PB_VARINT, true},
    [4] = {7, LW_PB_FIXED32, true},        [6] = {10, LW_PB_VARINT, false},
    [7] = {11, LW_PB_VARINT, true},        [BLOCK] = {12, LW_PB_VARINT, false},
    [9] = {13, LW_PB_VARINT, false},       [10] = {14, LW_PB_VARINT, true},
    [11] = {15, LW_PB_VARINT, true},       [12] = {16, LW_PB_FIXED64, true},
    [VARIABLE] = {17, LW_PB_BYTES, false}, [VARIABLES] = {18, LW_PB_BYTES, true},
    [15] = {19, LW_PB_FIXED64, false},     [SCALAR] = {20, LW_PB_BYTES, false},
    [SCALARS] = {21, LW_PB_BYTES, true},   [TEXTS] = {8, LW_PB_BYTES, true},
};

/* Gives whether the number is a real one. */
static bool decode(lw_pb_wire wire, uint64_t bits, int64_t *whole, double *real) {
    if (wire == LW_PB_VARINT) {
        *whole = (int64_t)bits;
        *real = (double)*whole;
        return false;
    }
    memcpy(real, &bits, sizeof *real);
    *real = wire == LW_PB_FIXED32 ? lw_pb_float(bits) : *real;
    *whole = *real > -0x1p63 && *real < 0x1p63 ? (int64_t)*real : 0;
    return true;
}

static lw_status read_numbers(lw_paddle_reader *reader, lw_bytes message, struct storage storage,
                              lw_paddle_attribute *attribute) {
    size_t count = lw_pb_count(message, storage.field);
    bool is_boxed = storage.wire == LW_PB_BYTES;
    uint64_t *bits = NULL;
    int64_t *ints = NULL;
    double *floats = NULL;
    if (!is_boxed) {
        LW_TRY(
            lw_pb_repeated(message, storage.field, storage.wire, NULL, 0, &count, reader->error));
    }
    LW_PADDLE_ALLOCATE(reader, bits, count);
    LW_PADDLE_ALLOCATE(reader, ints, count);
    LW_PADDLE_ALLOCATE(reader, floats, count);
    if (!is_boxed) {
        LW_TRY(lw_pb_repeated(message, storage.field, storage.wire, bits, count, &count,
                              reader->error));
    }
    lw_pb_cursor cursor = lw_pb_open(message);
    for (size_t i = 0; i < count; i++) {
        lw_pb_field number = {.wire = storage.wire, .value = bits[i]};
        if (is_boxed && lw_pb_find(&cursor, storage.field, &number)) {
            /* A Scalar message has its value in the field after the number of its type. */
            number = field_of(number.bytes, (uint32_t)field_of(number.bytes, 1).value + 1);
        }
        attribute->is_real = decode(number.wire, number.value, &ints[i], &floats[i]);
    }
    attribute->ints = (lw_ints){ints, count};
    attribute->floats = (lw_floats){floats, count};
    attribute->is_list = storage.is_list;
    return LW_OK;
}

static lw_status read_texts(lw_paddle_reader *reader, lw_bytes message, const char **joined) {
    lw_text text = {0};
    lw_pb_cursor cursor = lw_pb_open(message);
    size_t count = 0;
    for (lw_pb_field field; lw_pb_find(&cursor, storages[TEXTS].field, &field); count++) {
        lw_text_append(&text, count > 0 ? ", " : "");
        lw_text_append_bytes(&text, field.bytes.data, field.bytes.size);
    }
    *joined = text.failed ? NULL : lw_arena_format(&reader->arena, "[%s]", lw_text_string(&text));
    lw_text_free(&text);
    return *joined != NULL ? LW_OK : LW_NO_MEMORY(reader->error);
}

/* An attribute that names variables is an input like any other. */
static lw_status read_attribute(lw_paddle_reader *reader, lw_bytes message, lw_paddle_node *node) {
    uint64_t type = field_of(message, ATTRIBUTE_TYPE).value;
    if (type == VARIABLE || type == VARIABLES) {
        return read_slot(reader, message, storages[type].field, false,
                         &node->inputs[node->input_count++]);
    }
    lw_paddle_attribute *attribute = &node->attributes[node->attribute_count++];
    LW_TRY(read_text(reader, message, SLOT_NAME, &attribute->name));
    if (type >= LW_COUNT(storages) || storages[type].field == 0) {
        attribute->is_undecoded = true;
        attribute->text = lw_arena_format(&reader->arena, "#%016" PRIx64,
                                          (uint64_t)XXH3_64bits(message.data, message.size));
        return attribute->text != NULL ? LW_OK : LW_NO_MEMORY(reader->error);
    }
    uint64_t block = type == BLOCK ? field_of(message, storages[BLOCK].field).value : UINT64_MAX;
    if (block < reader->block_count) {
        attribute->text =
            lw_arena_format(&reader->arena, "#%016" PRIx64, reader->block_hashes[block]);
        return attribute->text != NULL ? LW_OK : LW_NO_MEMORY(reader->error);
    }
    if (type == TEXTS) {
        return read_texts(reader, message, &attribute->text);
    }
    return type == TEXT ? read_text(reader, message, storages[type].field, &attribute->text)
                        : read_numbers(reader, message, storages[type], attribute);
}

static lw_status read_node(lw_paddle_reader *reader, lw_bytes message, lw_paddle_node *node) {
    size_t attributes = lw_pb_count(message, OPERATOR_ATTRIBUTE);
    LW_TRY(read_text(reader, message, OPERATOR_TYPE, &node->type));
    LW_PADDLE_ALLOCATE(reader, node->inputs, lw_pb_count(message, OPERATOR_INPUT) + attributes);
    LW_PADDLE_ALLOCATE(reader, node->outputs, lw_pb_count(message, OPERATOR_OUTPUT));
    LW_PADDLE_ALLOCATE(reader, node->attributes, attributes);
    lw_pb_cursor cursor = lw_pb_open(message);
    for (lw_pb_field field; lw_pb_next(&cursor, &field);) {
        if (field.number == OPERATOR_INPUT) {
            LW_TRY(read_slot(reader, field.bytes, SLOT_VARIABLE, false,
                             &node->inputs[node->input_count++]));
        } else if (field.number == OPERATOR_OUTPUT) {
            LW_TRY(read_slot(reader, field.bytes, SLOT_VARIABLE, true,
                             &node->outputs[node->output_count++]));
        } else if (field.number == OPERATOR_ATTRIBUTE) {
            LW_TRY(read_attribute(reader, field.bytes, node));
        }
    }
    return lw_pb_status(&cursor, reader->error);
}

/* Feeds and fetches may stand in any order, and say which input or output they are. */
static lw_status add_ports(lw_paddle_reader *reader, const lw_paddle_node *nodes, size_t count,
                           const char *type) {
    bool feeds = strcmp(type, "feed") == 0;
    lw_paddle_variable **ports = NULL;
    LW_PADDLE_ALLOCATE(reader, ports, count);
    for (const lw_paddle_node *node = nodes; node < nodes + count; node++) {
        if (strcmp(node->type, type) != 0) {
            continue;
        }
        const lw_paddle_attribute *column = lw_paddle_find(node, "col");
        uint64_t place = column != NULL && column->ints.count > 0 ? column->ints.values[0] : 0;
        const lw_paddle_slot *slot = feeds ? node->outputs : node->inputs;
        if ((feeds ? node->output_count : node->input_count) != 1 || slot->count != 1 ||
            place >= count || ports[place] != NULL) {
            return LW_PADDLE_DAMAGED(reader, "a %s has no variable or place of its own", type);
        }
        ports[place] = slot->variables[0];
    }
    for (size_t i = 0; i < count; i++) {
        if (ports[i] != NULL) {
            LW_TRY(feeds ? lw_paddle_add_input(reader, ports[i])
                         : lw_paddle_add_output(reader, ports[i], ports[i]->name));
        }
    }
    return LW_OK;
}

static lw_status read_main_block(lw_paddle_reader *reader, lw_bytes block) {
    size_t count = 0;
    lw_paddle_node *nodes = NULL;
    LW_PADDLE_ALLOCATE(reader, nodes, lw_pb_count(block, BLOCK_OPERATOR));
    lw_pb_cursor cursor = lw_pb_open(block);
    for (lw_pb_field field; lw_pb_find(&cursor, BLOCK_OPERATOR, &field);) {
        LW_TRY(read_node(reader, field.bytes, &nodes[count++]));
    }
    LW_TRY(add_ports(reader, nodes, count, "feed"));
    for (size_t i = 0; i < count; i++) {
        if (strcmp(nodes[i].type, "feed") != 0 && strcmp(nodes[i].type, "fetch") != 0) {
            LW_TRY(lw_paddle_add_node(reader, &nodes[i]));
        }
    }
    return add_ports(reader, nodes, count, "fetch");
}

/* Declares a block's variables, and counts its operators. */
static lw_status survey_block(lw_paddle_reader *reader, lw_bytes block) {
    lw_pb_cursor cursor = lw_pb_open(block);
    for (lw_pb_field field; lw_pb_next(&cursor, &field);) {
        const char *type = NULL;
        if (field.number == BLOCK_VARIABLE) {
            LW_TRY(read_variable(reader, field.bytes));
        } else if (field.number == BLOCK_OPERATOR) {
            LW_TRY(read_text(reader, field.bytes, OPERATOR_TYPE, &type));
            LW_TRY(lw_builder_count_source_op(reader->builder, type, reader->error));
        }
    }
    return lw_pb_status(&cursor, reader->error);
}

/* Where in its author's code an operator was made is left out. */
static uint64_t hash_operators(lw_bytes block) {
    uint64_t hash = 0;
    lw_pb_cursor operators = lw_pb_open(block);
    for (lw_pb_field next; lw_pb_find(&operators, BLOCK_OPERATOR, &next);) {
        lw_pb_cursor cursor = lw_pb_open(next.bytes);
        for (lw_pb_field field; lw_pb_next(&cursor, &field);) {
            lw_bytes name = field_of(field.bytes, SLOT_NAME).bytes;
            if (!lw_bytes_equal(name, "op_callstack")) {
                hash = XXH3_64bits_withSeed(field.bytes.data, field.bytes.size, hash);
            }
        }
    }
    return hash;
}

/* Each block's hash takes in those of the blocks inside it, which come after it. */
static lw_status hash_blocks(lw_paddle_reader *reader) {
    size_t count = lw_pb_count(reader->file->bytes, PROGRAM_BLOCK);
    lw_bytes *blocks = NULL;
    LW_PADDLE_ALLOCATE(reader, blocks, count);
    LW_PADDLE_ALLOCATE(reader, reader->block_hashes, count);
    lw_pb_cursor cursor = lw_pb_open(reader->file->bytes);
    for (lw_pb_field block; lw_pb_find(&cursor, PROGRAM_BLOCK, &block);) {
        blocks[reader->block_count++] = block.bytes;
    }
    uint64_t *hashes = reader->block_hashes;
    for (size_t i = count; i-- > 1;) {
        uint64_t parent = field_of(blocks[i], BLOCK_PARENT).value;
        hashes[i] ^= hash_operators(blocks[i]);
        if (parent < i) {
            hashes[parent] = XXH3_64bits_withSeed(&hashes[i], sizeof *hashes, hashes[parent]);
        }
    }
    return LW_OK;
}

lw_status lw_paddle_read_program_desc(lw_paddle_reader *reader) {
    lw_pb_cursor cursor = lw_pb_open(reader->file->bytes);
    for (lw_pb_field block; lw_pb_find(&cursor, PROGRAM_BLOCK, &block);) {
        LW_TRY(survey_block(reader, block.bytes));
    }
    LW_TRY(lw_pb_status(&cursor, reader->error));
    LW_TRY(hash_blocks(reader));
    LW_TRY(lw_paddle_add_weights(reader));
    return read_main_block(reader, field_of(reader->file->bytes, PROGRAM_BLOCK).bytes);
}

/* Decoding the protobuf wire format. */
#include "base/protobuf.h"

#include <string.h>

lw_pb_cursor lw_pb_open(lw_bytes message) {
    return (lw_pb_cursor){.rest = message};
}

static bool take(lw_pb_cursor *cursor, uint64_t size, lw_bytes *bytes) {
    if (size > cursor->rest.size) {
        cursor->shortfall = size - cursor->rest.size;
        return false;
    }
    *bytes = (lw_bytes){cursor->rest.data, size};
    cursor->rest.data += size;
    cursor->rest.size -= size;
    return true;
}

static bool take_varint(lw_pb_cursor *cursor, uint64_t *value) {
    *value = 0;
    for (int shift = 0; shift < 64; shift += 7) {
        lw_bytes byte;
        if (!take(cursor, 1, &byte)) {
            return false;
        }
        *value |= (uint64_t)(*byte.data & 0x7f) << shift;
        if (*byte.data < 0x80) {
            return true;
        }
    }
    cursor->malformed = true;
    return false;
}

static bool take_scalar(lw_pb_cursor *cursor, lw_pb_wire wire, uint64_t *value) {
    if (wire == LW_PB_VARINT) {
        return take_varint(cursor, value);
    }
    if (wire != LW_PB_FIXED32 && wire != LW_PB_FIXED64) {
        cursor->malformed = true;
        return false;
    }
    lw_bytes bytes;
    if (!take(cursor, wire == LW_PB_FIXED32 ? 4 : 8, &bytes)) {
        return false;
    }
    *value = 0;
    memcpy(value, bytes.data, bytes.size);
    return true;
}

static bool has_more(const lw_pb_cursor *cursor) {
    return cursor->rest.size > 0 && !cursor->malformed && cursor->shortfall == 0;
}

bool lw_pb_next_scalar(lw_pb_cursor *cursor, lw_pb_wire wire, uint64_t *value) {
    return has_more(cursor) && take_scalar(cursor, wire, value);
}

bool lw_pb_next(lw_pb_cursor *cursor, lw_pb_field *field) {
    uint64_t tag = 0;
    if (!lw_pb_next_scalar(cursor, LW_PB_VARINT, &tag)) {
        return false;
    }
    if (tag >> 3 == 0 || tag > UINT32_MAX) {
        cursor->malformed = true;
        return false;
    }
    *field = (lw_pb_field){.number = (uint32_t)(tag >> 3), .wire = (lw_pb_wire)(tag & 7)};
    if (field->wire == LW_PB_BYTES) {
        uint64_t size = 0;
        return take_varint(cursor, &size) && take(cursor, size, &field->bytes);
    }
    lw_bytes before = cursor->rest;
    bool taken = take_scalar(cursor, field->wire, &field->value);
    field->bytes = (lw_bytes){before.data, before.size - cursor->rest.size};
    return taken;
}

bool lw_pb_find(lw_pb_cursor *cursor, uint32_t number, lw_pb_field *field) {
    while (lw_pb_next(cursor, field)) {
        if (field->number == number) {
            return true;
        }
    }
    return false;
}

lw_pb_field lw_pb_first(lw_bytes message, uint32_t number) {
    lw_pb_cursor cursor = lw_pb_open(message);
    lw_pb_field field;
    return lw_pb_find(&cursor, number, &field) ? field : (lw_pb_field){0};
}

size_t lw_pb_count(lw_bytes message, uint32_t number) {
    size_t count = 0;
    lw_pb_cursor cursor = lw_pb_open(message);
    for (lw_pb_field field; lw_pb_find(&cursor, number, &field);) {
        count++;
    }
    return count;
}

lw_status lw_pb_status(const lw_pb_cursor *cursor, lw_error *error) {
    if (cursor->malformed) {
        return LW_FAIL(error, LW_ERROR_FORMAT, "the file is damaged: invalid protobuf encoding");
    }
    if (cursor->shortfall > 0) {
        return LW_FAIL(error, LW_ERROR_FORMAT,
                       "the file is damaged: a field runs past the end of its message");
    }
    return LW_OK;
}

lw_status lw_pb_repeated(lw_bytes message, uint32_t number, lw_pb_wire wire, uint64_t *values,
                         size_t capacity, size_t *count, lw_error *error) {
    *count = 0;
    lw_pb_cursor cursor = lw_pb_open(message);
    for (lw_pb_field field; lw_pb_find(&cursor, number, &field);) {
        lw_pb_cursor elements = lw_pb_open(field.bytes);
        elements.malformed = field.wire != wire && field.wire != LW_PB_BYTES;
        for (uint64_t value = 0; lw_pb_next_scalar(&elements, wire, &value); ++*count) {
            if (*count < capacity) {
                values[*count] = value;
            }
        }
        LW_TRY(lw_pb_status(&elements, error));
    }
    return lw_pb_status(&cursor, error);
}

lw_status lw_pb_string(const lw_pb_field *field, lw_arena *arena, const char **string,
                       lw_error *error) {
    if (field->wire != LW_PB_BYTES || memchr(field->bytes.data, 0, field->bytes.size) != NULL) {
        return LW_FAIL(error, LW_ERROR_FORMAT, "the file is damaged: a name is not text");
    }
    *string = lw_arena_substring(arena, field->bytes.data, field->bytes.size);
    return *string != NULL ? LW_OK : LW_NO_MEMORY(error);
}

float lw_pb_float(uint64_t bits) {
    float value = 0;
    memcpy(&value, &bits, sizeof value);
    return value;
}

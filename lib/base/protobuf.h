/* A bounds-checked cursor over the protobuf wire format. It copies nothing.
 *
 *     lw_pb_cursor cursor = lw_pb_open(message);
 *     for (lw_pb_field field; lw_pb_next(&cursor, &field);) { ... }
 *     LW_TRY(lw_pb_status(&cursor, error));
 */
#ifndef LW_BASE_PROTOBUF_H
#define LW_BASE_PROTOBUF_H

#include "base/arena.h"
#include "base/mapping.h"

#include <layerwalk/protobuf.h>

#include <stdbool.h>

typedef enum lw_pb_wire {
    LW_PB_VARINT = 0,
    LW_PB_FIXED64 = 1,
    LW_PB_BYTES = 2,
    LW_PB_FIXED32 = 5,
} lw_pb_wire;

typedef struct lw_pb_field {
    uint32_t number;
    lw_pb_wire wire;
    uint64_t value; /* The varint or the fixed bits; 0 for bytes. */
    lw_bytes bytes; /* The payload as it stands in the file, for every wire type. */
} lw_pb_field;

typedef struct lw_pb_cursor {
    lw_bytes rest;
    bool malformed;
    uint64_t shortfall; /* At least this many bytes are missing from the last field. */
} lw_pb_cursor;

lw_pb_cursor lw_pb_open(lw_bytes message);

/* False at the end of the message, or where it is damaged. */
bool lw_pb_next(lw_pb_cursor *cursor, lw_pb_field *field);
/* Passes over other fields, to the next one with this number. */
bool lw_pb_find(lw_pb_cursor *cursor, uint32_t number, lw_pb_field *field);
/* The first field of the message with this number; all zeros if it has none. */
lw_pb_field lw_pb_first(lw_bytes message, uint32_t number);
/* How many fields of the message have this number. */
size_t lw_pb_count(lw_bytes message, uint32_t number);
/* The next bare number in the bytes of a repeated field, packed or not. */
bool lw_pb_next_scalar(lw_pb_cursor *cursor, lw_pb_wire wire, uint64_t *value);
LW_MUST_USE lw_status lw_pb_status(const lw_pb_cursor *cursor, lw_error *error);

/* Reads every element of a repeated number field of `message`. Stores up to `capacity` of them, and
 * sets `count` to how many there are. */
LW_MUST_USE lw_status lw_pb_repeated(lw_bytes message, uint32_t number, lw_pb_wire wire,
                                     uint64_t *values, size_t capacity, size_t *count,
                                     lw_error *error);

/* Copies a string field into the arena. Fails if it is not a string, or holds a NUL. */
LW_MUST_USE lw_status lw_pb_string(const lw_pb_field *field, lw_arena *arena, const char **string,
                                   lw_error *error);

/* Appends a field that was read, as it is. */
void lw_pb_copy_field(lw_text *message, const lw_pb_field *field);

float lw_pb_float(uint64_t bits);

#endif

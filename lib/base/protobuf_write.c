/* Appending protobuf fields. */
#include "base/protobuf.h"

#include <string.h>

static void put_varint(lw_text *message, uint64_t value) {
    do {
        uint8_t byte = (uint8_t)((value & 0x7f) | (value > 0x7f ? 0x80 : 0));
        lw_text_append_bytes(message, &byte, 1);
        value >>= 7;
    } while (value > 0);
}

static void put_tag(lw_text *message, uint32_t field, lw_pb_wire wire) {
    put_varint(message, (uint64_t)field << 3 | wire);
}

void lw_pb_put_number(lw_text *message, uint32_t field, uint64_t value) {
    put_tag(message, field, LW_PB_VARINT);
    put_varint(message, value);
}

void lw_pb_put_float(lw_text *message, uint32_t field, float value) {
    put_tag(message, field, LW_PB_FIXED32);
    lw_text_append_bytes(message, &value, sizeof value);
}

void lw_pb_put_header(lw_text *message, uint32_t field, size_t count) {
    put_tag(message, field, LW_PB_BYTES);
    put_varint(message, count);
}

void lw_pb_put_bytes(lw_text *message, uint32_t field, const void *bytes, size_t count) {
    lw_pb_put_header(message, field, count);
    lw_text_append_bytes(message, bytes, count);
}

void lw_pb_put_string(lw_text *message, uint32_t field, const char *string) {
    lw_pb_put_bytes(message, field, string, strlen(string));
}

void lw_pb_put_fields(lw_text *message, lw_text *fields) {
    lw_text_append_bytes(message, fields->data, fields->length);
    message->failed |= fields->failed;
    lw_text_free(fields);
}

void lw_pb_put_message(lw_text *message, uint32_t field, lw_text *inner) {
    lw_pb_put_header(message, field, inner->length);
    lw_pb_put_fields(message, inner);
}

void lw_pb_copy_field(lw_text *message, const lw_pb_field *field) {
    put_tag(message, field->number, field->wire);
    if (field->wire == LW_PB_BYTES) {
        put_varint(message, field->bytes.size);
    }
    lw_text_append_bytes(message, field->bytes.data, field->bytes.size);
}

/* Appending protobuf fields. */
#include "base/protobuf_write.h"

#include <string.h>

void lw_pb_put_varint(lw_text *message, uint64_t value) {
    do {
        uint8_t byte = (uint8_t)((value & 0x7f) | (value > 0x7f ? 0x80 : 0));
        lw_text_append_bytes(message, &byte, 1);
        value >>= 7;
    } while (value > 0);
}

void lw_pb_put_number(lw_text *message, uint64_t field, uint64_t value) {
    lw_pb_put_varint(message, field << 3 | LW_PB_VARINT);
    lw_pb_put_varint(message, value);
}

void lw_pb_put_bytes(lw_text *message, uint64_t field, const char *bytes, size_t count) {
    lw_pb_put_varint(message, field << 3 | LW_PB_BYTES);
    lw_pb_put_varint(message, count);
    lw_text_append_bytes(message, bytes, count);
}

void lw_pb_put_string(lw_text *message, uint64_t field, const char *string) {
    lw_pb_put_bytes(message, field, string, strlen(string));
}

void lw_pb_put_field(lw_text *message, const lw_pb_field *field) {
    lw_pb_put_varint(message, (uint64_t)field->number << 3 | field->wire);
    if (field->wire == LW_PB_BYTES) {
        lw_pb_put_varint(message, field->bytes.size);
    }
    lw_text_append_bytes(message, field->bytes.data, field->bytes.size);
}

void lw_pb_put_message(lw_text *message, uint64_t field, lw_text *inner) {
    lw_pb_put_bytes(message, field, lw_text_string(inner), inner->length);
    message->failed |= inner->failed;
    lw_text_free(inner);
}

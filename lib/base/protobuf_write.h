/* Writing protobuf messages from the inside out. */
#ifndef LW_BASE_PROTOBUF_WRITE_H
#define LW_BASE_PROTOBUF_WRITE_H

#include "base/protobuf.h"

#include <layerwalk/text.h>

void lw_pb_put_varint(lw_text *message, uint64_t value);
void lw_pb_put_number(lw_text *message, uint64_t field, uint64_t value);
void lw_pb_put_bytes(lw_text *message, uint64_t field, const char *bytes, size_t count);
void lw_pb_put_string(lw_text *message, uint64_t field, const char *string);
/* A field that was read, as it is. */
void lw_pb_put_field(lw_text *message, const lw_pb_field *field);
/* Releases `inner`. */
void lw_pb_put_message(lw_text *message, uint64_t field, lw_text *inner);

#endif

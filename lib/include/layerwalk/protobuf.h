/* Writing protobuf messages from the inside out. A message is an lw_text that holds its fields, so
 * appending cannot fail, and lw_text_status() reports a failed allocation. */
#ifndef LAYERWALK_PROTOBUF_H
#define LAYERWALK_PROTOBUF_H

#include <layerwalk/text.h>

LW_BEGIN_DECLS

/* Each appends one field with the number `field`. */
LW_API void lw_pb_put_number(lw_text *message, uint32_t field, uint64_t value);
LW_API void lw_pb_put_float(lw_text *message, uint32_t field, float value);
LW_API void lw_pb_put_bytes(lw_text *message, uint32_t field, const void *bytes, size_t count);
LW_API void lw_pb_put_string(lw_text *message, uint32_t field, const char *string);
/* Frees `inner`. */
LW_API void lw_pb_put_message(lw_text *message, uint32_t field, lw_text *inner);

/* The start of a field of `count` bytes, which the caller then supplies. */
LW_API void lw_pb_put_header(lw_text *message, uint32_t field, size_t count);
/* Appends `fields` as they are, and frees them. */
LW_API void lw_pb_put_fields(lw_text *message, lw_text *fields);

LW_END_DECLS

#endif

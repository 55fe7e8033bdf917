/* ONNX's messages in the protobuf wire format, appended to a buffer. */
#ifndef LW_VISITORS_EXPORT_WIRE_H
#define LW_VISITORS_EXPORT_WIRE_H

#include <layerwalk/network.h>

void lw_wire_number(lw_text *buffer, unsigned field, uint64_t value);
/* The start of a field of `size` bytes, which the caller supplies. */
void lw_wire_header(lw_text *buffer, unsigned field, size_t size);
void lw_wire_bytes(lw_text *buffer, unsigned field, const void *bytes, size_t size);
void lw_wire_string(lw_text *buffer, unsigned field, const char *string);
/* Appends `message` as a field, and frees it. */
void lw_wire_message(lw_text *buffer, unsigned field, lw_text *message);

/* A ValueInfoProto, as a field. */
void lw_wire_value_info(lw_text *buffer, unsigned field, const lw_network *network,
                        const char *name, const lw_array *type);

/* A TensorProto's fields, up to the place where its elements are to follow. */
void lw_wire_tensor_start(lw_text *buffer, const char *name, const lw_array *array);
/* A whole TensorProto's fields, for elements that are in another file. */
void lw_wire_external_tensor(lw_text *buffer, const char *name, const lw_array *array,
                             const char *location, size_t offset);

#endif

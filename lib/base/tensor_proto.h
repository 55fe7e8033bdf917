/* ONNX's TensorProto message, which holds a model's weights and also stands alone in .pb files. */
#ifndef LW_BASE_TENSOR_PROTO_H
#define LW_BASE_TENSOR_PROTO_H

#include "base/protobuf.h"

#include <layerwalk/array.h>

typedef struct lw_tensor_proto {
    const char *name;
    /* The data is in the message, or in the arena if it had to be decoded. It is NULL if the type
     * is not numeric, or if the data is external. */
    lw_array array;
    uint64_t fingerprint; /* A hash of the elements in the message, if they are not numeric. */
    const char *location; /* The file that holds external data, or NULL. */
    int64_t offset;
    int64_t length; /* Negative if not stated. */
} lw_tensor_proto;

/* Strings and decoded data go to the arena. */
LW_MUST_USE lw_status lw_tensor_proto_read(lw_bytes message, lw_arena *arena,
                                           lw_tensor_proto *tensor, lw_error *error);

#endif

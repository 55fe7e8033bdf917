/* ONNX Runtime's own format, .ort: an ONNX model in a FlatBuffer. */
#ifndef LW_FORMATS_ONNX_ORT_FORMAT_H
#define LW_FORMATS_ONNX_ORT_FORMAT_H

#include "base/arena.h"
#include "base/mapping.h"

#include <stdbool.h>

bool lw_is_ort_format(lw_bytes file);

/* Makes the ModelProto that says the same. Its initialisers are external data, whose offsets count
 * in `file`. */
LW_MUST_USE lw_status lw_ort_format_to_onnx(lw_bytes file, lw_arena *arena, lw_bytes *model,
                                            lw_error *error);

#endif

/* Sequences of tensors. Layerwalk has no such values, but most sequences only hand the parts of a
 * tensor, or a list of tensors, to an operator that takes one or joins all. So a node that makes
 * one has no layer at first, and those operators read what it was made of. If anything else uses
 * the sequence, the node becomes an opaque layer after all. */
#ifndef LW_FORMATS_ONNX_SEQUENCE_H
#define LW_FORMATS_ONNX_SEQUENCE_H

#include "formats/onnx/reader.h"

/* It lasts until the file is read. */
typedef struct lw_onnx_sequence {
    const char *name;
    lw_bytes node;
    lw_names members; /* If it is a list of tensors. */
    /* If it is the parts of one. `sizes` is NULL for parts of size 1. */
    const char *whole;
    const char *sizes;
    bool has_one_size;
    bool keeps_axis;
    int64_t axis;
} lw_onnx_sequence;

/* NULL unless the name is that of a sequence that has no layer. */
const lw_onnx_sequence *lw_onnx_find_sequence(const lw_onnx_reader *reader, const char *name);
/* Gives it its layer, if the name is that of one. */
LW_MUST_USE lw_status lw_onnx_realise_sequence(lw_onnx_reader *reader, const char *name);

#endif

/* The little ONNX that the runner writes. */
#ifndef LW_BACKENDS_ONNXRUNTIME_ENCODE_H
#define LW_BACKENDS_ONNXRUNTIME_ENCODE_H

#include "base/mapping.h"

#include <layerwalk/text.h>

/* Starts a model with all that a file has but its graph. Returns whether an input of that file can
 * override a weight of the same name. */
bool ort_encode_header(lw_text *model, lw_bytes file);

/* Each adds to the model's graph. A part is a field of a graph, as it stands in some file. */
void ort_encode_part(lw_text *model, uint32_t field, lw_bytes part);
void ort_encode_input(lw_text *model, const char *name, lw_dtype dtype);
void ort_encode_output(lw_text *model, const char *name);

/* A model of one node, from the float tensor "x" to "y". */
void ort_encode_unary_model(lw_text *model, const char *domain, const char *op);

#endif

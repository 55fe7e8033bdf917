/* The little ONNX that the runner writes. */
#ifndef LW_BACKENDS_ONNXRUNTIME_ENCODE_H
#define LW_BACKENDS_ONNXRUNTIME_ENCODE_H

#include <layerwalk/text.h>

/* Bytes that, after a model's own, add an output to its graph. */
void ort_encode_output(lw_text *model, const char *name);

/* A model of one node, from the float tensor "x" to "y". */
void ort_encode_unary_model(lw_text *model, const char *domain, const char *op);

#endif

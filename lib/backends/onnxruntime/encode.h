/* The little ONNX that the runner writes. */
#ifndef LW_BACKENDS_ONNXRUNTIME_ENCODE_H
#define LW_BACKENDS_ONNXRUNTIME_ENCODE_H

#include "backends/onnxruntime/graph.h"

#include <layerwalk/text.h>

/* Starts a model with all that a file has but its graph. Returns whether an input of that file can
 * override a weight of the same name. */
bool ort_encode_header(lw_text *model, lw_bytes file);

/* Each adds to the model's graph. Tensors go by their aliases. */
void ort_encode_node(lw_text *model, const ort_node *node);
void ort_encode_weight(lw_text *model, const ort_tensor *weight);
void ort_encode_declared_input(lw_text *model, const ort_tensor *input);
void ort_encode_input(lw_text *model, const char *name, lw_dtype dtype);
void ort_encode_output(lw_text *model, const char *name);

/* A model of one node, from the float tensor "x" to "y". */
void ort_encode_unary_model(lw_text *model, const char *domain, const char *op);

#endif

/* Plain layers for the body that is open. Each returns the name of its result. */
#ifndef LW_FORMATS_OPENVINO_CONVERT_STEPS_H
#define LW_FORMATS_OPENVINO_CONVERT_STEPS_H

#include "formats/openvino/node.h"

/* A descriptor whose other fields are zero: LW_IR_LAYER(GATHER, gather, .axis = 1). */
#define LW_IR_LAYER(TAG, name, ...)                                                                \
    ((lw_descriptor){.kind = LW_KIND_##TAG, .as.name = {__VA_ARGS__}})

const char *lw_ir_step(lw_ir_node *node, lw_descriptor descriptor, lw_names inputs);
/* The same, with one field supplied by a tensor. */
const char *lw_ir_bound_step(lw_ir_node *node, lw_descriptor descriptor, const char *input,
                             lw_field_input field);
/* Names for the results of a step that has several. */
const char *lw_ir_step_name(lw_ir_node *node, const char *role);

/* Begins a body whose first step is the layer as converted so far, with one result. */
const char *lw_ir_wrap(lw_ir_node *node);
/* For a layer whose kind gives int64, where the file may ask for int32. */
void lw_ir_narrow_indices(lw_ir_node *node);

const char *lw_ir_list(lw_ir_node *node, const char *role, lw_ints values);
const char *lw_ir_scalar(lw_ir_node *node, const char *role, lw_dtype dtype, double value);
const char *lw_ir_arithmetic(lw_ir_node *node, lw_arithmetic_operation operation, const char *a,
                             const char *b);
const char *lw_ir_unary(lw_ir_node *node, lw_unary_function function, const char *input);
const char *lw_ir_cast(lw_ir_node *node, const char *input, lw_dtype dtype);
const char *lw_ir_concat(lw_ir_node *node, lw_names inputs, int64_t axis);
const char *lw_ir_gather(lw_ir_node *node, const char *input, const char *indices, int64_t axis);
const char *lw_ir_permute(lw_ir_node *node, const char *input, lw_ints order);
const char *lw_ir_slice(lw_ir_node *node, const char *input, int64_t axis, int64_t begin,
                        int64_t end);
const char *lw_ir_squeeze(lw_ir_node *node, const char *input, lw_ints axes);
const char *lw_ir_unsqueeze(lw_ir_node *node, const char *input, lw_ints axes);

#endif

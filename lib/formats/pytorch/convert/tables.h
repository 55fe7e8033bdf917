/* The converters, a table for each family of operators. */
#ifndef LW_FORMATS_PYTORCH_CONVERT_TABLES_H
#define LW_FORMATS_PYTORCH_CONVERT_TABLES_H

#include "formats/pytorch/operator.h"

extern const lw_operator_table lw_torch_activations;
extern const lw_operator_table lw_torch_copies;
extern const lw_operator_table lw_torch_elementwise;
extern const lw_operator_table lw_torch_generators;
extern const lw_operator_table lw_torch_indexing;
extern const lw_operator_table lw_torch_matrices;
extern const lw_operator_table lw_torch_movement;
extern const lw_operator_table lw_torch_normalisations;
extern const lw_operator_table lw_torch_recurrent;
extern const lw_operator_table lw_torch_reductions;
extern const lw_operator_table lw_torch_resampling;
extern const lw_operator_table lw_torch_shapes;
extern const lw_operator_table lw_torch_slices;
extern const lw_operator_table lw_torch_windows;
extern const lw_operator_table lw_torch_wrappers;

/* The variant is an lw_arithmetic_operation. */
void lw_torch_convert_arithmetic(lw_torch_op *op);

#endif

/* The converters, in a table for each family. */
#ifndef LW_FORMATS_TFLITE_CONVERT_TABLES_H
#define LW_FORMATS_TFLITE_CONVERT_TABLES_H

#include "formats/tflite/operator.h"

extern const lw_operator_table tflite_control_table;
extern const lw_operator_table tflite_custom_table;
extern const lw_operator_table tflite_elementwise_table;
extern const lw_operator_table tflite_indexing_table;
extern const lw_operator_table tflite_matrix_table;
extern const lw_operator_table tflite_movement_table;
extern const lw_operator_table tflite_quantisation_table;
extern const lw_operator_table tflite_recurrent_table;
extern const lw_operator_table tflite_reduction_table;
extern const lw_operator_table tflite_shape_table;
extern const lw_operator_table tflite_signal_table;
extern const lw_operator_table tflite_slice_table;
extern const lw_operator_table tflite_variables_table;
extern const lw_operator_table tflite_window_table;

/* Ends in NULL. */
extern const lw_operator_table *const tflite_tables[];

/* Checks what convolutions and matrix products have in common, once their inputs are chosen as
 * input, weights and bias. */
void tflite_finish_product(tflite_op *op);

#endif

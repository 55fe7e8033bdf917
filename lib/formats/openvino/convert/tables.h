/* A table of converters for each family of operations. */
#ifndef LW_FORMATS_OPENVINO_CONVERT_TABLES_H
#define LW_FORMATS_OPENVINO_CONVERT_TABLES_H

#include "formats/openvino/node.h"

extern const lw_operator_table lw_ir_activation_table;
extern const lw_operator_table lw_ir_control_table;
extern const lw_operator_table lw_ir_detection_table;
extern const lw_operator_table lw_ir_elementwise_table;
extern const lw_operator_table lw_ir_indexing_table;
extern const lw_operator_table lw_ir_matrix_table;
extern const lw_operator_table lw_ir_movement_table;
extern const lw_operator_table lw_ir_normalisation_table;
extern const lw_operator_table lw_ir_random_table;
extern const lw_operator_table lw_ir_recurrent_table;
extern const lw_operator_table lw_ir_reduction_table;
extern const lw_operator_table lw_ir_resize_table;
extern const lw_operator_table lw_ir_shape_table;
extern const lw_operator_table lw_ir_signal_table;
extern const lw_operator_table lw_ir_window_table;

#endif

/* Gathers the converters' tables. */
#include "formats/openvino/convert/tables.h"

const lw_operator_table *const lw_ir_tables[] = {
    &lw_ir_activation_table, &lw_ir_control_table,
    &lw_ir_detection_table,  &lw_ir_elementwise_table,
    &lw_ir_indexing_table,   &lw_ir_matrix_table,
    &lw_ir_movement_table,   &lw_ir_normalisation_table,
    &lw_ir_random_table,     &lw_ir_recurrent_table,
    &lw_ir_reduction_table,  &lw_ir_resize_table,
    &lw_ir_shape_table,      &lw_ir_signal_table,
    &lw_ir_window_table,     NULL,
};

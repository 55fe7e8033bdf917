/* The list of tables. */
#include "formats/tflite/convert/tables.h"

const lw_operator_table *const tflite_tables[] = {
    &tflite_control_table,      &tflite_custom_table,    &tflite_elementwise_table,
    &tflite_indexing_table,     &tflite_matrix_table,    &tflite_movement_table,
    &tflite_quantisation_table, &tflite_recurrent_table, &tflite_reduction_table,
    &tflite_shape_table,        &tflite_signal_table,    &tflite_slice_table,
    &tflite_variables_table,    &tflite_window_table,    NULL,
};

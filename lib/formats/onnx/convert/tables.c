/* Gathers the converters' tables. */
#include "formats/onnx/convert/tables.h"

#include "formats/onnx/reader.h"

const lw_operator_table *const lw_onnx_tables[] = {
    &lw_onnx_activation_table,
    &lw_onnx_attention_table,
    &lw_onnx_control_table,
    &lw_onnx_decoders_table,
    &lw_onnx_elementwise_table,
    &lw_onnx_fused_table,
    &lw_onnx_indexing_table,
    &lw_onnx_matrix_table,
    &lw_onnx_movement_table,
    &lw_onnx_normalisation_table,
    &lw_onnx_packing_table,
    &lw_onnx_quantisation_table,
    &lw_onnx_quantised_table,
    &lw_onnx_random_table,
    &lw_onnx_recurrent_table,
    &lw_onnx_reduction_table,
    &lw_onnx_resize_table,
    &lw_onnx_retired_table,
    &lw_onnx_sampling_table,
    &lw_onnx_sequence_table,
    &lw_onnx_shape_table,
    &lw_onnx_signal_table,
    &lw_onnx_statistics_table,
    &lw_onnx_window_table,
    NULL,
};

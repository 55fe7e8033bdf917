/* The converters' tables, one for each family of operators. */
#ifndef LW_FORMATS_ONNX_CONVERT_TABLES_H
#define LW_FORMATS_ONNX_CONVERT_TABLES_H

#include "formats/onnx/node.h"

extern const lw_operator_table lw_onnx_activation_table;
extern const lw_operator_table lw_onnx_attention_table;
extern const lw_operator_table lw_onnx_control_table;
extern const lw_operator_table lw_onnx_decoders_table;
extern const lw_operator_table lw_onnx_elementwise_table;
extern const lw_operator_table lw_onnx_fused_table;
extern const lw_operator_table lw_onnx_indexing_table;
extern const lw_operator_table lw_onnx_matrix_table;
extern const lw_operator_table lw_onnx_movement_table;
extern const lw_operator_table lw_onnx_normalisation_table;
extern const lw_operator_table lw_onnx_packing_table;
extern const lw_operator_table lw_onnx_quantisation_table;
extern const lw_operator_table lw_onnx_quantised_table;
extern const lw_operator_table lw_onnx_random_table;
extern const lw_operator_table lw_onnx_recurrent_table;
extern const lw_operator_table lw_onnx_reduction_table;
extern const lw_operator_table lw_onnx_resize_table;
extern const lw_operator_table lw_onnx_retired_table;
extern const lw_operator_table lw_onnx_sampling_table;
extern const lw_operator_table lw_onnx_sequence_table;
extern const lw_operator_table lw_onnx_shape_table;
extern const lw_operator_table lw_onnx_signal_table;
extern const lw_operator_table lw_onnx_statistics_table;
extern const lw_operator_table lw_onnx_window_table;

/* The attributes that Gemm shares with its fused form. */
void lw_onnx_read_gemm(lw_onnx_node *node, lw_dense_descriptor *dense);
/* The attributes that all rotary embeddings have. */
void lw_onnx_read_rotation(lw_onnx_node *node, lw_rotary_descriptor *rotary);

#endif

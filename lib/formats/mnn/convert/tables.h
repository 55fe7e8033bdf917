/* The converters, in a table for each family. */
#ifndef LW_FORMATS_MNN_CONVERT_TABLES_H
#define LW_FORMATS_MNN_CONVERT_TABLES_H

#include "formats/mnn/weights.h"

extern const lw_operator_table mnn_control_table;
extern const lw_operator_table mnn_convolution_table;
extern const lw_operator_table mnn_elementwise_table;
extern const lw_operator_table mnn_indexing_table;
extern const lw_operator_table mnn_movement_table;
extern const lw_operator_table mnn_normalisation_table;
extern const lw_operator_table mnn_pooling_table;
extern const lw_operator_table mnn_quantisation_table;
extern const lw_operator_table mnn_recurrent_table;
extern const lw_operator_table mnn_reduction_table;
extern const lw_operator_table mnn_resize_table;
extern const lw_operator_table mnn_shape_table;
extern const lw_operator_table mnn_source_table;

/* Ends in NULL. */
extern const lw_operator_table *const mnn_tables[];

/* Gives a convolution whose window is filled in the int8 weights of its `codes` table. */
void mnn_finish_int8_conv(mnn_op *op, lw_fb_table codes, lw_shape shape);
/* Gives an opaque layer the sub-graphs that its operator names, so that changes in them show. */
void mnn_attach_subgraphs(mnn_op *op);

#endif

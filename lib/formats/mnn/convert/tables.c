/* The list of tables. */
#include "formats/mnn/convert/tables.h"

const lw_operator_table *const mnn_tables[] = {
    &mnn_control_table,     &mnn_convolution_table,
    &mnn_elementwise_table, &mnn_indexing_table,
    &mnn_movement_table,    &mnn_normalisation_table,
    &mnn_pooling_table,     &mnn_quantisation_table,
    &mnn_recurrent_table,   &mnn_reduction_table,
    &mnn_resize_table,      &mnn_shape_table,
    &mnn_source_table,      NULL,
};

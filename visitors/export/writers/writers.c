/* Finding a kind's writer. */
#include "writers.h"

static const lw_writer_row *const tables[] = {
    lw_activation_writers, lw_blocks_writers,        lw_control_writers,   lw_convolution_writers,
    lw_detection_writers,  lw_elementwise_writers,   lw_indexing_writers,  lw_matrix_writers,
    lw_movement_writers,   lw_normalisation_writers, lw_pooling_writers,   lw_quantisation_writers,
    lw_random_writers,     lw_recurrent_writers,     lw_reduction_writers, lw_resampling_writers,
    lw_shape_writers,      lw_signal_writers,        lw_slice_writers,
};

lw_writer *lw_writer_of(lw_kind kind) {
    for (size_t i = 0; i < LW_COUNT(tables); i++) {
        for (const lw_writer_row *row = tables[i]; row->write != NULL; row++) {
            if (row->kind == kind) {
                return row->write;
            }
        }
    }
    return NULL;
}

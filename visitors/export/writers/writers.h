/* Each kind's writer, in a table for each family, and what the families share. */
#ifndef LW_VISITORS_EXPORT_WRITERS_H
#define LW_VISITORS_EXPORT_WRITERS_H

#include "../idioms.h"

typedef void lw_writer(lw_scribe *self, const lw_descriptor *descriptor);

typedef struct lw_writer_row {
    lw_kind kind;
    lw_writer *write; /* NULL ends a table. */
} lw_writer_row;

extern const lw_writer_row lw_activation_writers[];
extern const lw_writer_row lw_blocks_writers[];
extern const lw_writer_row lw_control_writers[];
extern const lw_writer_row lw_convolution_writers[];
extern const lw_writer_row lw_detection_writers[];
extern const lw_writer_row lw_elementwise_writers[];
extern const lw_writer_row lw_indexing_writers[];
extern const lw_writer_row lw_matrix_writers[];
extern const lw_writer_row lw_movement_writers[];
extern const lw_writer_row lw_normalisation_writers[];
extern const lw_writer_row lw_pooling_writers[];
extern const lw_writer_row lw_quantisation_writers[];
extern const lw_writer_row lw_random_writers[];
extern const lw_writer_row lw_recurrent_writers[];
extern const lw_writer_row lw_reduction_writers[];
extern const lw_writer_row lw_resampling_writers[];
extern const lw_writer_row lw_shape_writers[];
extern const lw_writer_row lw_signal_writers[];
extern const lw_writer_row lw_slice_writers[];

/* NULL if the kind has none. */
lw_writer *lw_writer_of(lw_kind kind);

const char *lw_activate_node(lw_scribe *self, const char *x, lw_activation function, double a,
                             double b);
/* Applies the activation that a descriptor has fused into it. */
#define LW_FUSED(self, x, fields)                                                                  \
    lw_activate_node(self, x, (fields)->activation, (fields)->activation_alpha,                    \
                     (fields)->activation_beta)

#endif

/* The converters of each family of Paddle's operators. */
#ifndef LW_FORMATS_PADDLE_CONVERT_TABLES_H
#define LW_FORMATS_PADDLE_CONVERT_TABLES_H

#include "formats/paddle/operator.h"

extern const lw_operator_table lw_paddle_activations;
extern const lw_operator_table lw_paddle_detection;
extern const lw_operator_table lw_paddle_elementwise;
extern const lw_operator_table lw_paddle_generators;
extern const lw_operator_table lw_paddle_indexing;
extern const lw_operator_table lw_paddle_matrices;
extern const lw_operator_table lw_paddle_movement;
extern const lw_operator_table lw_paddle_normalisations;
extern const lw_operator_table lw_paddle_recurrent;
extern const lw_operator_table lw_paddle_reductions;
extern const lw_operator_table lw_paddle_resampling;
extern const lw_operator_table lw_paddle_shapes;
extern const lw_operator_table lw_paddle_suppression;
extern const lw_operator_table lw_paddle_windows;

#endif

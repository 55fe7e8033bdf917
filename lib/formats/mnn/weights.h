/* The ways in which MNN stores weights. Failures are kept in the operator's draft. */
#ifndef LW_FORMATS_MNN_WEIGHTS_H
#define LW_FORMATS_MNN_WEIGHTS_H

#include "formats/mnn/operator.h"

/* A list of numbers. Without data, `missing` says why, or is NULL if the file has no such list. */
typedef struct mnn_stored {
    lw_array array;
    bool is_mapped;
    const char *missing;
} mnn_stored;

/* The parameter that places an operator's weights in the `.weight` file: it lists where they start,
 * and then the size of each. */
lw_ints mnn_external(mnn_op *op, unsigned field);
/* A vector of the table, or else part number `part` of those that `external` places. */
mnn_stored mnn_find(mnn_op *op, lw_fb_table table, unsigned field, lw_dtype dtype, lw_ints external,
                    size_t part);
/* Zeroed, in scratch memory. */
mnn_stored mnn_make(mnn_op *op, lw_dtype dtype, size_t count);
mnn_stored mnn_convert(mnn_op *op, mnn_stored stored, lw_dtype dtype);
/* The same bytes as another type. */
mnn_stored mnn_reread(mnn_stored bytes, lw_dtype dtype);
/* Fails unless the list has that shape's elements. One that is absent was stripped. */
lw_tensor_spec mnn_weight(mnn_op *op, mnn_stored stored, lw_shape shape);
const char *mnn_add_weight(mnn_op *op, const char *role, mnn_stored stored, lw_shape shape);

/* The float32 weights that a table of coded weights stands for. */
mnn_stored mnn_decode(mnn_op *op, lw_fb_table coded, lw_ints external);

#endif

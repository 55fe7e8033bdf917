/* The boxes from which a single-shot detector starts. */
#include "ops/support/rule.h"

#include <math.h>

static lw_status infer_prior_boxes(lw_call *call) {
    const lw_prior_boxes_descriptor *boxes = &call->descriptor.as.prior_boxes;
    call->outputs[0] = (lw_array){LW_FLOAT32, LW_SHAPE(2, LW_DIM_UNKNOWN), NULL};
    if (call->descriptor.runtime_fields != 0) {
        return LW_OK;
    }
    LW_TRY(lw_require_length(call, "grid", boxes->grid.count, 2));
    LW_TRY(lw_require_length(call, "image", boxes->image.count, 2));
    LW_TRY(lw_require_range(call, "grid", boxes->grid, 0));
    LW_TRY(lw_require_range(call, "image", boxes->image, 1));
    LW_TRY(lw_require_length(call, "heights", boxes->heights.count, boxes->widths.count));
    LW_TRY(lw_require_length(call, "variances", boxes->variances.count, 4));
    if (boxes->steps.count > 0) {
        LW_TRY(lw_require_length(call, "steps", boxes->steps.count, 2));
    }
    call->outputs[0].shape.dims[1] = lw_dim_multiply(boxes->grid.values[0] * boxes->grid.values[1],
                                                     4 * (int64_t)boxes->widths.count);
    return LW_OK;
}

/* Axis 0 is down. `reach` is how far the edge lies from the cell's centre. */
static double edge_of(const lw_prior_boxes_descriptor *boxes, size_t axis, size_t cell,
                      double reach) {
    double image = (double)boxes->image.values[axis];
    double step = boxes->steps.count > 0 ? boxes->steps.values[axis]
                                         : image / (double)boxes->grid.values[axis];
    double edge = (((double)cell + boxes->offset) * step + reach) / image;
    return boxes->clip ? fmin(fmax(edge, 0), 1) : edge;
}

static lw_status run_prior_boxes(lw_call *call) {
    const lw_prior_boxes_descriptor *boxes = &call->descriptor.as.prior_boxes;
    size_t row_length = (size_t)call->outputs[0].shape.dims[1];
    size_t columns = (size_t)boxes->grid.values[1];
    for (size_t i = 0; i < row_length / 4; i++) {
        size_t cell = i / boxes->widths.count;
        double across = boxes->widths.values[i % boxes->widths.count] / 2;
        double down = boxes->heights.values[i % boxes->widths.count] / 2;
        double corners[] = {
            edge_of(boxes, 1, cell % columns, -across),
            edge_of(boxes, 0, cell / columns, -down),
            edge_of(boxes, 1, cell % columns, across),
            edge_of(boxes, 0, cell / columns, down),
        };
        lw_array_write(&call->outputs[0], 4 * i, 4, corners);
        lw_array_write(&call->outputs[0], row_length + 4 * i, 4, boxes->variances.values);
    }
    return LW_OK;
}

const lw_op lw_op_prior_boxes = {infer_prior_boxes, run_prior_boxes, 0};

/* Normalisations. */
#include "formats/mnn/convert/tables.h"

/* Adds the scale in field `first` and the bias after it, if there are any. */
static void add_scale_and_bias(mnn_op *op, unsigned first, unsigned external_field, lw_shape shape,
                               bool is_needed) {
    lw_ints external = mnn_external(op, external_field);
    const char *inputs[3] = {mnn_input(op, 0)};
    bool is_stripped = is_needed && external.count == 0 && !lw_fb_has(op->parameters, first);
    for (unsigned i = 0; i < 2; i++) {
        mnn_stored stored = mnn_find(op, op->parameters, first + i, LW_FLOAT32, external, i);
        if (stored.array.data != NULL || stored.missing != NULL || is_stripped) {
            bool is_open = stored.array.data != NULL && lw_shape_count(&shape) < 0;
            inputs[i + 1] = mnn_add_weight(op, i == 0 ? "scale" : "bias", stored,
                                           is_open ? stored.array.shape : shape);
        }
    }
    lw_draft_set_inputs(&op->draft, (lw_names){inputs, 3});
}

static void convert_scale(mnn_op *op) {
    enum {
        CHANNELS,
        SCALE,
        EXTERNAL = 3
    };
    MNN_FIELDS(op, scale_bias)->layout = mnn_layout(op);
    int64_t channels = mnn_int(op, CHANNELS, 0);
    if (mnn_expect(op, 1, 1)) {
        bool has_data = lw_fb_has(op->parameters, SCALE);
        add_scale_and_bias(op, SCALE, EXTERNAL,
                           LW_SHAPE(channels > 0 && !has_data ? channels : LW_DIM_UNKNOWN), true);
    }
}

static void convert_layer_norm(mnn_op *op) {
    enum {
        AXES,
        EPSILON,
        SCALE,
        GROUPS = 4,
        EXTERNAL,
        IS_RMS
    };
    lw_ints axes = mnn_ints(op, op->parameters, AXES);
    lw_shape input = mnn_known(op, 0).shape;
    int64_t groups = mnn_int(op, GROUPS, 1);
    if (!mnn_expect(op, 1, 1) || !lw_draft_require(&op->draft, op->order != MNN_PACKED)) {
        return;
    }
    if (groups > 1) {
        lw_draft_require(&op->draft, !lw_fb_has(op->parameters, SCALE) &&
                                         !lw_fb_has(op->parameters, EXTERNAL) &&
                                         !mnn_byte(op, IS_RMS));
        lw_draft_open(&op->draft, LW_KIND_GROUP_NORM);
        MNN_FIELDS(op, group_norm)->groups = groups;
        MNN_FIELDS(op, group_norm)->epsilon = mnn_float(op, EPSILON, 0);
        return;
    }
    lw_shape shape = {.rank = (int)axes.count};
    lw_draft_require(&op->draft, axes.count > 0 && axes.count <= LW_MAX_RANK);
    for (int i = 0; !op->draft.declined && i < shape.rank; i++) {
        int from_end = i - shape.rank;
        int axis = input.rank + from_end;
        lw_draft_require(&op->draft,
                         axes.values[i] == from_end || (axis >= 0 && axes.values[i] == axis));
        shape.dims[i] = axis >= 0 && input.dims[axis] >= 0 ? input.dims[axis] : LW_DIM_UNKNOWN;
    }
    if (lw_draft_is_well(&op->draft)) {
        MNN_FIELDS(op, layer_norm)->type =
            mnn_byte(op, IS_RMS) ? LW_LAYER_NORM_RMS : LW_LAYER_NORM_CENTRED;
        MNN_FIELDS(op, layer_norm)->axis = -shape.rank;
        MNN_FIELDS(op, layer_norm)->epsilon = mnn_float(op, EPSILON, 0);
        add_scale_and_bias(op, SCALE, EXTERNAL, shape, false);
    }
}

static void convert_response_norm(mnn_op *op) {
    enum {
        REGION,
        SIZE,
        ALPHA,
        BETA,
        BIAS
    };
    lw_local_response_norm_descriptor *norm = MNN_FIELDS(op, local_response_norm);
    mnn_expect(op, 1, 1);
    norm->channel_type = mnn_int(op, REGION, 0) == 0 ? LW_ACROSS_CHANNELS : LW_WITHIN_CHANNEL;
    norm->size = mnn_int(op, SIZE, 0);
    norm->alpha = mnn_float(op, ALPHA, 0);
    norm->beta = mnn_float(op, BETA, 0);
    norm->k = mnn_float(op, BIAS, 1);
    norm->averages = true;
    lw_draft_require(&op->draft, norm->size % 2 == 1);
}

static const mnn_converter rows[] = {
    {{"Scale", LW_KIND_SCALE_BIAS}, convert_scale, 0},
    {{"LayerNorm", LW_KIND_LAYER_NORM}, convert_layer_norm, 0},
    {{"LRN", LW_KIND_LOCAL_RESPONSE_NORM}, convert_response_norm, 0},
};

const lw_operator_table mnn_normalisation_table = LW_OPERATOR_TABLE(rows);

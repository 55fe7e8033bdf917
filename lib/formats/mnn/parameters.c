/* What converters read of an operator and its inputs. */
#include "formats/mnn/operator.h"

#include <string.h>

/* Most repeat the type of a tensor, or are left from the framework that the model came from. */
static const struct hint {
    const char *type;
    unsigned place;
} hints[] = {
    {"ArgMax", 0},        {"ArgMax", 1},      {"ArgMax", 3},     {"ArgMin", 0},
    {"ArgMin", 1},        {"ArgMin", 3},      {"BinaryOp", 1},   {"Cast", 0},
    {"ConvertTensor", 0}, {"EltwiseInt8", 0}, {"ExpandDims", 0}, {"ExpandDims", 1},
    {"Gather", 0},        {"Gather", 1},      {"Gather", 2},     {"GatherV2", 0},
    {"GatherV2", 1},      {"GatherV2", 2},    {"LSTM", 1},       {"LSTM", 2},
    {"LSTM", 8},          {"RNN", 1},         {"RNN", 2},        {"RNN", 8},
    {"MatMul", 0},        {"OneHot", 0},      {"Pack", 0},       {"Pooling", 9},
    {"Range", 0},         {"Reduction", 2},   {"Reduction", 4},  {"ScatterElements", 1},
    {"ScatterNd", 1},     {"Size", 0},        {"SliceTf", 0},    {"StridedSlice", 0},
    {"StridedSlice", 1},  {"TopKV2", 0},      {"TopKV2", 1},     {"Transpose", 0},
    {"UnaryOp", 1},       {"Where", 0},       {"Where", 1},      {"Where", 4},
};

void mnn_ignore_hints(mnn_op *op) {
    if (!lw_fb_has_unread(&op->draft.options)) {
        return;
    }
    for (size_t i = 0; i < LW_COUNT(hints); i++) {
        if (strcmp(hints[i].type, op->draft.type) == 0) {
            LW_FB_IGNORE(op->parameters, hints[i].place);
        }
    }
}

int64_t mnn_int(const mnn_op *op, unsigned field, int64_t fallback) {
    return lw_fb_int(op->parameters, field, LW_INT32, fallback);
}

int64_t mnn_byte(const mnn_op *op, unsigned field) {
    return lw_fb_int(op->parameters, field, LW_UINT8, 0);
}

double mnn_float(const mnn_op *op, unsigned field, double fallback) {
    return lw_fb_float(op->parameters, field, fallback);
}

lw_ints mnn_ints(mnn_op *op, lw_fb_table table, unsigned field) {
    lw_array list = lw_fb_array(table, field, LW_INT32);
    bool fits = lw_draft_try(&op->draft, mnn_spend(op->reader, 2 * lw_array_bytes(&list)));
    return lw_draft_read_ints(&op->draft, fits ? &list : NULL);
}

lw_floats mnn_floats(mnn_op *op, lw_fb_table table, unsigned field) {
    lw_array list = lw_fb_array(table, field, LW_FLOAT32);
    bool fits = lw_draft_try(&op->draft, mnn_spend(op->reader, 2 * lw_array_bytes(&list)));
    return lw_draft_read_floats(&op->draft, fits ? &list : NULL);
}

bool mnn_expect(mnn_op *op, size_t fewest, size_t most) {
    size_t count = op->draft.inputs.count;
    return lw_draft_require(&op->draft,
                            count >= fewest && count <= most && op->draft.outputs.count == 1);
}

void mnn_require_no_pads(mnn_op *op, lw_ints pads) {
    for (size_t i = 0; i < pads.count; i++) {
        lw_draft_require(&op->draft, pads.values[i] == 0);
    }
}

const char *mnn_input(const mnn_op *op, size_t index) {
    return index < op->draft.inputs.count ? op->draft.inputs.values[index] : "";
}

lw_array mnn_known(const mnn_op *op, size_t index) {
    lw_array known = mnn_foreseen(op->reader, mnn_input(op, index));
    bool is_calibrated =
        index < op->draft.inputs.count && known.dtype == LW_INT8 &&
        (op->on_codes || op->reader->scope.slots[lw_array_get_int(&op->inputs, index)].holds_codes);
    return is_calibrated ? (lw_array){LW_FLOAT32, known.shape, NULL} : known;
}

mnn_order mnn_input_order(const mnn_op *op, size_t index) {
    return index < op->draft.inputs.count
               ? op->reader->scope.slots[lw_array_get_int(&op->inputs, index)].order
               : MNN_NCHW;
}

lw_layout mnn_layout(const mnn_op *op) {
    return mnn_input_order(op, 0) == MNN_NHWC ? LW_CHANNELS_LAST : LW_CHANNELS_FIRST;
}

int64_t mnn_channels(const mnn_op *op) {
    lw_shape shape = mnn_known(op, 0).shape;
    return shape.rank < 2 ? -1
                          : shape.dims[mnn_layout(op) == LW_CHANNELS_LAST ? shape.rank - 1 : 1];
}

int64_t mnn_extent(const mnn_op *op, int axis) {
    lw_shape shape = mnn_known(op, 0).shape;
    if (shape.rank > 4 || axis + 2 >= shape.rank) {
        return -1;
    }
    return shape.dims[axis + (mnn_layout(op) == LW_CHANNELS_LAST ? 1 : 2)];
}

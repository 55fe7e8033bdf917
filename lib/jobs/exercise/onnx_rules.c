/* What ONNX allows. The reference takes more, and so would some runtimes, but such a model is not
 * valid and its result means nothing. */
#include "graph/network.h"
#include "jobs/exercise/specimen.h"
#include "ops/infer.h"

#include <stdio.h>
#include <string.h>

#define TYPE(name) (1U << LW_##name)

enum {
    FLOATS = TYPE(FLOAT16) | TYPE(FLOAT32) | TYPE(FLOAT64),
    BYTES = TYPE(INT8) | TYPE(UINT8),
    WIDE = TYPE(INT32) | TYPE(UINT32) | TYPE(INT64) | TYPE(UINT64),
    SIGNED = TYPE(INT8) | TYPE(INT16) | TYPE(INT32) | TYPE(INT64),
    UNSIGNED = TYPE(UINT8) | TYPE(UINT16) | TYPE(UINT32) | TYPE(UINT64),
    NUMBERS = FLOATS | SIGNED | UNSIGNED,
};

/* The types of an operator's first input. One that is not here takes floats, or does not say
 * how it rounds integers. Export knows in which
 * opset each type came. */
static const struct {
    unsigned types;
    const char *operators;
} table[] = {
    {NUMBERS, " Abs Add ArgMax ArgMin Clip Div Einsum Greater GreaterOrEqual Less LessOrEqual Max "
              "Min Mod Mul OneHot Sign Sub TopK "},
    {NUMBERS | TYPE(BOOL),
     " BitCast Cast CenterCropPad Compress Concat DepthToSpace Equal Expand EyeLike Flatten Gather "
     "GatherElements GatherND Identity NonZero Pad Reshape ReverseSequence ScatterElements "
     "ScatterND Shape Size Slice SpaceToDepth Split Squeeze Tile Transpose Trilu Unique "
     "Unsqueeze "},
    {NUMBERS, " Resize Upsample "},
    {TYPE(BOOL), " And Not Or Where Xor "},
    {UNSIGNED, " BitShift "},
    {SIGNED | UNSIGNED, " BitwiseAnd BitwiseNot BitwiseOr BitwiseXor "},
    {TYPE(FLOAT32), " Celu DynamicQuantizeLinear NonMaxSuppression QuantizeLinear "},
    {BYTES, " ConvInteger MatMulInteger QLinearConv QLinearMatMul "},
    {FLOATS | WIDE,
     " CumProd CumSum Gemm MatMul PRelu ReduceL1 ReduceMean ReduceProd ReduceSum ReduceSumSquare "},
    {BYTES | TYPE(INT16) | TYPE(UINT16) | TYPE(INT32), " DequantizeLinear "},
    {FLOATS | BYTES, " MaxPool "},
    {FLOATS | SIGNED, " Neg Relu "},
    {FLOATS | TYPE(INT32) | TYPE(INT64), " Pow "},
    {TYPE(FLOAT32) | TYPE(FLOAT64) | TYPE(INT16) | TYPE(INT32) | TYPE(INT64), " Range "},
    {FLOATS | BYTES | WIDE | TYPE(BOOL), " ReduceMax ReduceMin "},
};

static bool takes_type(const lw_layer *layer) {
    char word[64];
    snprintf(word, sizeof word, " %s ", lw_layer_source_op(layer));
    unsigned types = FLOATS;
    for (size_t i = 0; i < LW_COUNT(table); i++) {
        types = strstr(table[i].operators, word) != NULL ? table[i].types : types;
    }
    const lw_tensor *input = lw_layer_data_input_count(layer) > 0 ? lw_layer_input(layer, 0) : NULL;
    return lw_layer_kind(layer) != LW_KIND_OPAQUE &&
           (input == NULL || (types >> lw_tensor_dtype(input) & 1) != 0);
}

/* Its text and its shape inference disagree on automatic padding that would add cells. */
static bool only_cuts(const lw_conv_transpose_descriptor *conv) {
    bool cuts = true;
    for (size_t i = 0; i < conv->pads.count; i++) {
        cuts &= conv->pads.values[i] >= 0 &&
                (i >= conv->output_padding.count || conv->output_padding.values[i] == 0);
    }
    return cuts;
}

static bool meets_input(const lw_pool_descriptor *pool, size_t axis, int64_t window, int64_t size) {
    bool meets = false;
    for (int64_t i = 0; i < pool->size.values[axis]; i++) {
        int64_t cell = window * pool->strides.values[axis] + i * pool->dilations.values[axis] -
                       pool->pads.values[axis];
        meets |= cell >= 0 && cell < size;
    }
    return meets;
}

/* Each axis needs room for a window, and each window a cell that is no pad. Before opset 22, ONNX's
 * formula counts a last window that starts after the input, and its text does not. */
static bool has_plain_windows(const lw_layer *layer, int opset) {
    const lw_pool_descriptor *pool = &layer->descriptor.as.pool;
    size_t count = pool->size.count;
    bool is_plain = true;
    for (size_t i = 0; i < count; i++) {
        int64_t stride = pool->strides.values[i];
        int64_t room = layer->inputs[0]->array.shape.dims[2 + i] + pool->pads.values[i] +
                       pool->pads.values[count + i] -
                       (pool->size.values[i] - 1) * pool->dilations.values[i] - 1;
        int64_t windows = (room + stride - 1) / stride + 1;
        is_plain &= room >= 0 && (pool->rounding == LW_ROUND_FLOOR || opset >= 22 ||
                                  windows == layer->outputs[0]->array.shape.dims[2 + i]);
        for (int64_t window = 0; window < layer->outputs[0]->array.shape.dims[2 + i]; window++) {
            is_plain &= meets_input(pool, i, window, layer->inputs[0]->array.shape.dims[2 + i]);
        }
    }
    return is_plain;
}

static bool is_well_formed(const lw_layer *layer, int opset) {
    const lw_descriptor *own = &layer->descriptor;
    const lw_descriptor *stated = layer->stated != NULL ? layer->stated : own;
    const lw_shape *input = &layer->inputs[0]->array.shape;
    switch (own->kind) {
    case LW_KIND_CONV_TRANSPOSE:
        return stated->as.conv_transpose.padding == LW_PADDING_EXPLICIT ||
               only_cuts(&own->as.conv_transpose);
    case LW_KIND_POOL:
        return input->rank > 2 && has_plain_windows(layer, opset) &&
               (stated->as.pool.padding == LW_PADDING_EXPLICIT ||
                stated->as.pool.rounding == LW_ROUND_FLOOR);
    case LW_KIND_RESIZE:
        /* Its versions disagree on whether a scale is that of the whole or of the cropped region.
         */
        return stated->as.resize.scales.count == 0 ||
               (stated->as.resize.aspect == LW_ASPECT_STRETCH &&
                stated->as.resize.coordinates != LW_CROP_AND_RESIZE);
    case LW_KIND_FOURIER:
        /* A one-sided transform takes a real signal, and its inverse a complex spectrum. */
        return input->rank > 0 && (!own->as.fourier.one_sided ||
                                   input->dims[input->rank - 1] == 1 + own->as.fourier.inverse);
    case LW_KIND_AFFINE_GRID:
        return own->as.affine_grid.shape.count > 3;
    case LW_KIND_SHORT_FOURIER:
        return input->rank == 3;
    case LW_KIND_ONE_HOT:
    case LW_KIND_CENTRE_CROP:
        return input->rank > 0;
    default:
        return true;
    }
}

/* The file states the shapes of its outputs, as they were before the layers were spelt out. */
static bool is_as_declared(const lw_layer *layer) {
    bool agrees = true;
    for (size_t i = 0; i < layer->output_count; i++) {
        const lw_tensor *output = layer->outputs[i];
        agrees &= output == NULL || output->declared == NULL ||
                  lw_shape_allows(output->declared, &output->array.shape);
    }
    return agrees;
}

bool lw_onnx_allows(const lw_layer *layer, int opset) {
    bool has_input = lw_layer_data_input_count(layer) > 0 && layer->inputs[0] != NULL;
    return layer->problem == NULL && takes_type(layer) && is_as_declared(layer) &&
           (!has_input || is_well_formed(layer, opset));
}

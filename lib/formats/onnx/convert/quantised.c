/* The operators that compute on quantised codes, from ONNX and from ONNX Runtime's quantiser. */
#include "formats/onnx/convert/tables.h"
#include "formats/onnx/convert/window.h"

/* The orders in which products take their inputs. */
enum {
    LINEAR,
    INTEGER,
    INTEGER_TO_FLOAT,
    DYNAMIC,
    GEMM,
};

static void select_operands(lw_onnx_node *node, int form) {
    static const int64_t places[][9] = {
        [LINEAR] = {0, 1, 2, 3, 4, 5, 6, 7, 8},
        [INTEGER] = {0, -1, 2, 1, -1, 3, -1, -1, -1},
        [INTEGER_TO_FLOAT] = {0, 2, 4, 1, 3, 5, -1, -1, 6},
        [DYNAMIC] = {0, -1, -1, 1, 2, 3, -1, -1, 4},
        [GEMM] = {0, 1, 2, 3, 4, 5, 7, 8, 6},
    };
    lw_draft_select_inputs(&node->draft, (lw_ints){places[form], LW_COUNT(places[form])});
}

static lw_layout read_layout(lw_onnx_node *node) {
    return lw_onnx_int(node, "channels_last", 0) != 0 ? LW_CHANNELS_LAST : LW_CHANNELS_FIRST;
}

static void convert_conv(lw_onnx_node *node, int form) {
    lw_quantised_conv_descriptor *conv = &node->draft.descriptor.as.quantised_conv;
    conv->kernel = lw_onnx_ints(node, "kernel_shape");
    conv->strides = lw_onnx_ints(node, "strides");
    conv->dilations = lw_onnx_ints(node, "dilations");
    conv->groups = lw_onnx_int(node, "group", 1);
    conv->layout = read_layout(node);
    lw_onnx_read_padding(node, &conv->padding, &conv->pads);
    select_operands(node, form);
}

static void convert_matmul(lw_onnx_node *node, int form) {
    lw_quantised_matmul_descriptor *matmul = &node->draft.descriptor.as.quantised_matmul;
    if (form == GEMM) {
        matmul->transpose_a = lw_onnx_int(node, "transA", 0) != 0;
        matmul->transpose_b = lw_onnx_int(node, "transB", 0) != 0;
        matmul->alpha = lw_onnx_float(node, "alpha", 1);
    }
    matmul->dynamic = form == DYNAMIC;
    select_operands(node, form);
}

/* An accuracy level permits a coarser input. Of those, ONNX Runtime's CPU kernels use int8. */
static void convert_packed_matmul(lw_onnx_node *node, int variant) {
    (void)variant;
    lw_packed_matmul_descriptor *matmul = &node->draft.descriptor.as.packed_matmul;
    matmul->bits = lw_onnx_int(node, "bits", 4);
    matmul->block_size = lw_onnx_int(node, "block_size", 0);
    matmul->features = lw_onnx_int(node, "K", 0);
    matmul->outputs = lw_onnx_int(node, "N", 0);
    const int64_t int8_level = 4;
    matmul->quantise_input = lw_onnx_int(node, "accuracy_level", 0) == int8_level;
}

static void convert_packed_gather(lw_onnx_node *node, int variant) {
    (void)variant;
    lw_packed_gather_descriptor *gather = &node->draft.descriptor.as.packed_gather;
    gather->axis = lw_onnx_int(node, "gather_axis", 0);
    gather->bits = lw_onnx_int(node, "bits", 4);
    gather->block_axis = lw_onnx_int(node, "quantize_axis", 1);
    gather->block_size = lw_onnx_int(node, "block_size", 128);
}

static void convert_arithmetic(lw_onnx_node *node, int operation) {
    node->draft.descriptor.as.quantised_arithmetic.operation = (lw_arithmetic_operation)operation;
}

static void convert_activation(lw_onnx_node *node, int function) {
    node->draft.descriptor.as.quantised_activation.function = (lw_activation)function;
    if (function == LW_ACTIVATION_LEAKY_RELU) {
        node->draft.descriptor.as.quantised_activation.alpha = lw_onnx_float(node, "alpha", 0.01F);
    }
}

static void convert_softmax(lw_onnx_node *node, int variant) {
    (void)variant;
    lw_quantised_softmax_descriptor *softmax = &node->draft.descriptor.as.quantised_softmax;
    softmax->axis = lw_onnx_int(node, "axis", -1);
    softmax->flatten = lw_onnx_int(node, "opset", 13) < 13 && softmax->axis != -1;
}

static void convert_pool(lw_onnx_node *node, int has_window) {
    lw_quantised_pool_descriptor *pool = &node->draft.descriptor.as.quantised_pool;
    pool->layout = read_layout(node);
    if (!has_window) {
        return;
    }
    pool->size = lw_onnx_ints(node, "kernel_shape");
    pool->strides = lw_onnx_ints(node, "strides");
    pool->count_pads = lw_onnx_int(node, "count_include_pad", 0) != 0;
    bool ceil_mode = lw_onnx_int(node, "ceil_mode", 0) != 0;
    bool stated = lw_onnx_read_padding(node, &pool->padding, &pool->pads);
    pool->rounding = ceil_mode && stated ? LW_ROUND_CEIL : LW_ROUND_FLOOR;
    if (pool->size.count == 0) {
        lw_draft_decline(&node->draft);
    }
}

static void convert_concat(lw_onnx_node *node, int variant) {
    (void)variant;
    node->draft.descriptor.as.quantised_concat.axis = lw_onnx_int(node, "axis", 0);
}

#define MICROSOFT(type, kind, convert, variant)                                                    \
    { {"com.microsoft:" type, LW_KIND_##kind}, convert, variant }

static const lw_onnx_operator rows[] = {
    {{"ConvInteger", LW_KIND_QUANTISED_CONV}, convert_conv, INTEGER},
    {{"DynamicQuantizeLinear", LW_KIND_DYNAMIC_QUANTISE}, NULL, 0},
    {{"MatMulInteger", LW_KIND_QUANTISED_MATMUL}, convert_matmul, INTEGER},
    {{"QLinearConv", LW_KIND_QUANTISED_CONV}, convert_conv, LINEAR},
    {{"QLinearMatMul", LW_KIND_QUANTISED_MATMUL}, convert_matmul, LINEAR},
    MICROSOFT("DynamicQuantizeMatMul", QUANTISED_MATMUL, convert_matmul, DYNAMIC),
    MICROSOFT("GatherBlockQuantized", PACKED_GATHER, convert_packed_gather, 0),
    MICROSOFT("MatMulIntegerToFloat", QUANTISED_MATMUL, convert_matmul, INTEGER_TO_FLOAT),
    MICROSOFT("MatMulNBits", PACKED_MATMUL, convert_packed_matmul, 0),
    MICROSOFT("QGemm", QUANTISED_MATMUL, convert_matmul, GEMM),
    MICROSOFT("QLinearAdd", QUANTISED_ARITHMETIC, convert_arithmetic, LW_ARITHMETIC_ADD),
    MICROSOFT("QLinearAveragePool", QUANTISED_POOL, convert_pool, true),
    MICROSOFT("QLinearConcat", QUANTISED_CONCAT, convert_concat, 0),
    MICROSOFT("QLinearConv", QUANTISED_CONV, convert_conv, LINEAR),
    MICROSOFT("QLinearGlobalAveragePool", QUANTISED_POOL, convert_pool, false),
    MICROSOFT("QLinearLeakyRelu", QUANTISED_ACTIVATION, convert_activation,
              LW_ACTIVATION_LEAKY_RELU),
    MICROSOFT("QLinearMul", QUANTISED_ARITHMETIC, convert_arithmetic, LW_ARITHMETIC_MULTIPLY),
    MICROSOFT("QLinearSigmoid", QUANTISED_ACTIVATION, convert_activation, LW_ACTIVATION_SIGMOID),
    MICROSOFT("QLinearSoftmax", QUANTISED_SOFTMAX, convert_softmax, 0),
    MICROSOFT("QLinearWhere", QUANTISED_WHERE, NULL, 0),
};

const lw_operator_table lw_onnx_quantised_table = LW_OPERATOR_TABLE(rows);

/* ONNX's convolutions and pooling. */
#include "formats/onnx/convert/window.h"

#include "formats/onnx/convert/tables.h"

enum {
    PADDING_VALID = -1,
};

bool lw_onnx_read_padding(lw_onnx_node *node, lw_padding *padding, lw_ints *pads) {
    static const lw_onnx_word words[] = {
        {"", LW_PADDING_EXPLICIT},
        {"NOTSET", LW_PADDING_EXPLICIT},
        {"SAME_UPPER", LW_PADDING_SAME_UPPER},
        {"SAME_LOWER", LW_PADDING_SAME_LOWER},
        {"VALID", PADDING_VALID},
        {0},
    };
    int choice = lw_onnx_choice(node, "auto_pad", words, LW_PADDING_EXPLICIT);
    lw_ints stated = lw_onnx_ints(node, "pads");
    *padding = choice == PADDING_VALID ? LW_PADDING_EXPLICIT : (lw_padding)choice;
    *pads = choice == LW_PADDING_EXPLICIT ? stated : (lw_ints){0};
    return choice == LW_PADDING_EXPLICIT;
}

void lw_onnx_convert_conv(lw_onnx_node *node, int variant) {
    (void)variant;
    lw_conv_descriptor *conv = &node->draft.descriptor.as.conv;
    conv->kernel = lw_onnx_ints(node, "kernel_shape");
    conv->strides = lw_onnx_ints(node, "strides");
    conv->dilations = lw_onnx_ints(node, "dilations");
    conv->groups = lw_onnx_int(node, "group", 1);
    lw_onnx_read_padding(node, &conv->padding, &conv->pads);
}

static void convert_conv_transpose(lw_onnx_node *node, int variant) {
    (void)variant;
    lw_conv_transpose_descriptor *conv = &node->draft.descriptor.as.conv_transpose;
    conv->kernel = lw_onnx_ints(node, "kernel_shape");
    conv->strides = lw_onnx_ints(node, "strides");
    conv->dilations = lw_onnx_ints(node, "dilations");
    conv->groups = lw_onnx_int(node, "group", 1);
    conv->output_padding = lw_onnx_ints(node, "output_padding");
    conv->output_size = lw_onnx_ints(node, "output_shape");
    if (conv->kernel.count > 0 && conv->output_size.count == conv->kernel.count + 2) {
        /* Some writers put the batch and the channels in front. */
        conv->output_size = (lw_ints){conv->output_size.values + 2, conv->kernel.count};
    }
    lw_onnx_read_padding(node, &conv->padding, &conv->pads);
}

static void convert_pool(lw_onnx_node *node, int type) {
    lw_pool_descriptor *pool = &node->draft.descriptor.as.pool;
    pool->type = (lw_pool_type)type;
    pool->size = lw_onnx_ints(node, "kernel_shape");
    pool->strides = lw_onnx_ints(node, "strides");
    pool->dilations = lw_onnx_ints(node, "dilations");
    pool->count_pads = lw_onnx_int(node, "count_include_pad", 0) != 0;
    pool->column_major = lw_onnx_int(node, "storage_order", 0) != 0;
    pool->p = (double)lw_onnx_int(node, "p", 2);
    /* With auto_pad, the formulas for both settings of ceil_mode give the same sizes. */
    bool ceil_mode = lw_onnx_int(node, "ceil_mode", 0) != 0;
    bool stated = lw_onnx_read_padding(node, &pool->padding, &pool->pads);
    pool->rounding = ceil_mode && stated ? LW_ROUND_CEIL : LW_ROUND_FLOOR;
}

static void convert_global_pool(lw_onnx_node *node, int type) {
    node->draft.descriptor.as.global_pool.type = (lw_pool_type)type;
    node->draft.descriptor.as.global_pool.p = (double)lw_onnx_int(node, "p", 2);
}

static const lw_onnx_operator rows[] = {
    {{"Conv", LW_KIND_CONV}, lw_onnx_convert_conv, 0},
    {{"ConvTranspose", LW_KIND_CONV_TRANSPOSE}, convert_conv_transpose, 0},
    {{"AveragePool", LW_KIND_POOL}, convert_pool, LW_POOL_AVERAGE},
    {{"LpPool", LW_KIND_POOL}, convert_pool, LW_POOL_LP},
    {{"MaxPool", LW_KIND_POOL}, convert_pool, LW_POOL_MAX},
    {{"GlobalAveragePool", LW_KIND_GLOBAL_POOL}, convert_global_pool, LW_POOL_AVERAGE},
    {{"GlobalLpPool", LW_KIND_GLOBAL_POOL}, convert_global_pool, LW_POOL_LP},
    {{"GlobalMaxPool", LW_KIND_GLOBAL_POOL}, convert_global_pool, LW_POOL_MAX},
};

const lw_operator_table lw_onnx_window_table = LW_OPERATOR_TABLE(rows);

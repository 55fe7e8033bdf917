/* Operators on bytes that stand for something else. */
#include "formats/onnx/convert/tables.h"

/* A number of bits is short for a radix, in groups of one. */
static void read_radix(lw_onnx_node *node, int64_t *radix, int64_t *group_size) {
    if (lw_onnx_has(node, "bits")) {
        int64_t bits = lw_onnx_int(node, "bits", 0);
        *radix = bits >= 1 && bits <= 8 ? 1 << bits : 0;
    } else {
        *radix = lw_onnx_int(node, "radix", 0);
        *group_size = lw_onnx_int(node, "group_size", 0);
    }
}

static void convert_pack(lw_onnx_node *node, int variant) {
    (void)variant;
    lw_pack_codes_descriptor *pack = &node->draft.descriptor.as.pack_codes;
    read_radix(node, &pack->radix, &pack->group_size);
    pack->axis = lw_onnx_int(node, "axis", -1);
    pack->dtype = lw_onnx_dtype(node, "output_type", LW_UINT8);
}

static void convert_unpack(lw_onnx_node *node, int variant) {
    (void)variant;
    lw_unpack_codes_descriptor *unpack = &node->draft.descriptor.as.unpack_codes;
    read_radix(node, &unpack->radix, &unpack->group_size);
    unpack->axis = lw_onnx_int(node, "axis", -1);
    lw_draft_bind(&node->draft, "length", 1);
}

static void convert_blocks(lw_onnx_node *node, int variant) {
    (void)variant;
    static const lw_onnx_word formats[] = {
        {"gguf:q4_0", LW_GGUF_Q4_0},     {"gguf:q4_1", LW_GGUF_Q4_1},
        {"gguf:q5_0", LW_GGUF_Q5_0},     {"gguf:q5_1", LW_GGUF_Q5_1},
        {"gguf:q8_0", LW_GGUF_Q8_0},     {"gguf:q2_k", LW_GGUF_Q2_K},
        {"gguf:q3_k", LW_GGUF_Q3_K},     {"gguf:q4_k", LW_GGUF_Q4_K},
        {"gguf:q5_k", LW_GGUF_Q5_K},     {"gguf:q6_k", LW_GGUF_Q6_K},
        {"gguf:iq4_nl", LW_GGUF_IQ4_NL}, {"gguf:iq4_xs", LW_GGUF_IQ4_XS},
        {"gguf:mxfp4", LW_GGUF_MXFP4},   {0},
    };
    lw_dequantise_blocks_descriptor *blocks = &node->draft.descriptor.as.dequantise_blocks;
    lw_draft_require(&node->draft, lw_onnx_has(node, "format"));
    blocks->format = lw_onnx_choice(node, "format", formats, LW_GGUF_Q4_0);
    blocks->shape = lw_onnx_ints(node, "shape");
    blocks->dtype = lw_onnx_dtype(node, "output_dtype", LW_FLOAT32);
}

static void convert_decoder(lw_onnx_node *node, int variant) {
    (void)variant;
    static const lw_onnx_word formats[] = {
        {"RGB", LW_PIXELS_RGB}, {"BGR", LW_PIXELS_BGR}, {"Grayscale", LW_PIXELS_GREY}, {0}};
    node->draft.descriptor.as.decode_picture.pixels =
        lw_onnx_choice(node, "pixel_format", formats, LW_PIXELS_RGB);
}

static const lw_onnx_operator rows[] = {
    {{"DequantizePacked", LW_KIND_DEQUANTISE_BLOCKS}, convert_blocks, 0},
    {{"ImageDecoder", LW_KIND_DECODE_PICTURE}, convert_decoder, 0},
    {{"Pack", LW_KIND_PACK_CODES}, convert_pack, 0},
    {{"Unpack", LW_KIND_UNPACK_CODES}, convert_unpack, 0},
};

const lw_operator_table lw_onnx_packing_table = LW_OPERATOR_TABLE(rows);

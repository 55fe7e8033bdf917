/* Reading a GraphProto into the builder's open graph. */
#include "formats/onnx/sequence.h"

static lw_status read_initializer(lw_onnx_reader *reader, lw_bytes message, lw_arena *scratch) {
    (void)scratch;
    lw_tensor_spec spec;
    LW_TRY(lw_onnx_read_weight(reader, message, &spec));
    return lw_builder_add_constant(reader->builder, &spec, reader->error);
}

static lw_status read_sparse_initializer(lw_onnx_reader *reader, lw_bytes message,
                                         lw_arena *scratch) {
    (void)scratch;
    lw_tensor_spec spec;
    LW_TRY(lw_onnx_read_sparse_weight(reader, message, &spec));
    return lw_builder_add_constant(reader->builder, &spec, reader->error);
}

static lw_status read_input(lw_onnx_reader *reader, lw_bytes message, lw_arena *scratch) {
    lw_tensor_spec spec;
    LW_TRY(lw_onnx_read_value_info(reader, message, scratch, &spec));
    /* Old files list their weights among the inputs too. */
    const lw_tensor *known = lw_map_get(&reader->builder->open->tensors, spec.name);
    if (known != NULL && known->role == LW_TENSOR_CONSTANT) {
        return LW_OK;
    }
    LW_TRY(lw_builder_add_input(reader->builder, &spec, reader->error));
    lw_onnx_keep_declaration(reader, spec.name, message);
    return LW_OK;
}

static lw_status read_declaration(lw_onnx_reader *reader, lw_bytes message, lw_arena *scratch) {
    lw_tensor_spec spec;
    LW_TRY(lw_onnx_read_value_info(reader, message, scratch, &spec));
    lw_onnx_keep_declaration(reader, spec.name, message);
    return lw_builder_declare(reader->builder, &spec, reader->error);
}

static lw_status read_output(lw_onnx_reader *reader, lw_bytes message, lw_arena *scratch) {
    lw_tensor_spec spec;
    LW_TRY(lw_onnx_read_value_info(reader, message, scratch, &spec));
    LW_TRY(lw_onnx_realise_sequence(reader, spec.name));
    if (spec.dtype != LW_DTYPE_UNKNOWN) {
        LW_TRY(lw_builder_declare(reader->builder, &spec, reader->error));
    }
    lw_onnx_keep_declaration(reader, spec.name, message);
    return lw_builder_add_output(reader->builder, spec.name, reader->error);
}

/* The repeated fields of a graph, in the order in which they must be read. */
static const struct part {
    uint32_t number;
    lw_status (*read)(lw_onnx_reader *reader, lw_bytes message, lw_arena *scratch);
} parts[] = {
    {5, read_initializer},  {15, read_sparse_initializer}, {11, read_input},
    {1, lw_onnx_read_node}, {13, read_declaration},        {12, read_output},
};

static lw_status read_parts(lw_onnx_reader *reader, lw_bytes message, lw_arena *scratch) {
    for (size_t i = 0; i < LW_COUNT(parts); i++) {
        lw_pb_cursor cursor = lw_pb_open(message);
        for (lw_pb_field field; lw_pb_find(&cursor, parts[i].number, &field);) {
            LW_TRY(parts[i].read(reader, field.bytes, scratch));
            lw_arena_reset(scratch);
        }
        LW_TRY(lw_pb_status(&cursor, reader->error));
    }
    return LW_OK;
}

lw_status lw_onnx_read_graph(lw_onnx_reader *reader, lw_bytes message) {
    lw_arena scratch = {0};
    lw_status status = read_parts(reader, message, &scratch);
    lw_arena_free(&scratch);
    return status;
}

/* Gathers the converters' tables into one index. */
#include "formats/onnx/convert/tables.h"

#include "formats/onnx/reader.h"

static const lw_onnx_table *const tables[] = {
    &lw_onnx_activation_table,   &lw_onnx_attention_table,  &lw_onnx_control_table,
    &lw_onnx_elementwise_table,  &lw_onnx_fused_table,      &lw_onnx_indexing_table,
    &lw_onnx_matrix_table,       &lw_onnx_movement_table,   &lw_onnx_normalisation_table,
    &lw_onnx_quantisation_table, &lw_onnx_quantised_table,  &lw_onnx_random_table,
    &lw_onnx_recurrent_table,    &lw_onnx_reduction_table,  &lw_onnx_resize_table,
    &lw_onnx_retired_table,      &lw_onnx_sampling_table,   &lw_onnx_shape_table,
    &lw_onnx_signal_table,       &lw_onnx_statistics_table, &lw_onnx_window_table,
};

lw_status lw_onnx_index_operators(lw_onnx_reader *reader) {
    for (size_t i = 0; i < LW_COUNT(tables); i++) {
        for (size_t j = 0; j < tables[i]->count; j++) {
            const lw_onnx_operator *row = &tables[i]->rows[j];
            const char *key = lw_arena_format(&reader->arena, "%s:%s", row->domain, row->type);
            if (key == NULL) {
                return LW_NO_MEMORY(reader->error);
            }
            LW_TRY(lw_map_put(&reader->operators, key, (void *)row, reader->error));
        }
    }
    return LW_OK;
}

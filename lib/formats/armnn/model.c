/* An .armnn file as a network. */
#include "formats/armnn/node.h"

static const lw_operator_table *const tables[] = {
    &armnn_elementwise_table, &armnn_movement_table, &armnn_recurrent_table,
    &armnn_statistics_table,  &armnn_window_table,   NULL,
};

/* Inputs and weights come first, so that converters find them whatever the file's order. */
static lw_status read_layers(lw_builder *builder, const armnn_index *index, bool sources,
                             lw_arena *scratch, lw_error *error) {
    for (size_t i = 0; i < index->count; i++) {
        const armnn_layer *layer = &index->layers[i];
        if (sources != (layer->code == ARMNN_INPUT || layer->code == ARMNN_CONSTANT)) {
            continue;
        }
        lw_status status = armnn_read_layer(builder, index, layer, scratch, error);
        if (status != LW_OK) {
            lw_error_prefix(error, "layer %zu", i);
            return status;
        }
        lw_arena_reset(scratch);
    }
    return LW_OK;
}

static lw_status read_model(lw_builder *builder, armnn_index *index, lw_arena *scratch,
                            lw_error *error) {
    LW_TRY(armnn_index_build(index, error));
    LW_TRY(read_layers(builder, index, true, scratch, error));
    return read_layers(builder, index, false, scratch, error);
}

static lw_status read_file(lw_builder *builder, const lw_model_file *file, lw_error *error) {
    armnn_index index = {.file.bytes = file->bytes};
    lw_arena scratch = {0};
    lw_status status = read_model(builder, &index, &scratch, error);
    /* Damage is the cause of whatever else went wrong. */
    status = index.file.damaged ? lw_fb_status(&index.file, "Arm NN", error) : status;
    lw_arena_free(&scratch);
    armnn_index_free(&index);
    return status;
}

const lw_format lw_format_armnn = {
    .name = "armnn",
    .title = "Arm NN",
    .recognise = armnn_recognise,
    .read = read_file,
    .tables = tables,
};

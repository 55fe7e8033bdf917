/* The Paddle format: telling its two forms of program apart, and their inputs and outputs. */
#include "formats/paddle/convert/tables.h"

#include <string.h>

void lw_paddle_open_sizes(const lw_paddle_reader *reader, lw_paddle_variable *variable) {
    lw_shape *shape = &variable->shape;
    for (int axis = 0; reader->file->opens_sizes && shape->rank > 1 && axis < shape->rank; axis++) {
        bool is_channels = shape->rank > 3 && axis == 1;
        shape->dims[axis] = is_channels ? shape->dims[axis] : LW_DIM_UNKNOWN;
    }
}

lw_status lw_paddle_add_input(lw_paddle_reader *reader, lw_paddle_variable *variable) {
    lw_paddle_open_sizes(reader, variable);
    variable->tensor = variable->name;
    lw_tensor_spec spec = {
        .name = variable->name, .dtype = variable->dtype, .shape = variable->shape};
    return lw_builder_add_input(reader->builder, &spec, reader->error);
}

lw_status lw_paddle_add_output(lw_paddle_reader *reader, const lw_paddle_variable *variable,
                               const char *name) {
    if (variable->tensor == NULL) {
        return LW_PADDLE_DAMAGED(reader, "nothing gives the output \"%s\"", name);
    }
    if (strcmp(variable->tensor, name) != 0) {
        lw_layer_spec copy = {
            .source_op = "fetch",
            .descriptor = lw_descriptor_default(LW_KIND_COPY),
            .inputs = LW_NAMES(variable->tensor),
            .outputs = LW_NAMES(name),
        };
        LW_TRY(lw_builder_add_layer(reader->builder, &copy, reader->error));
    }
    return lw_builder_add_output(reader->builder, name, reader->error);
}

static bool recognise(lw_bytes file) {
    return lw_paddle_is_json(file) || lw_paddle_is_program_desc(file);
}

static lw_status read_model(lw_builder *builder, const lw_model_file *file, lw_error *error) {
    lw_paddle_reader reader = {.builder = builder, .file = file, .error = error};
    lw_status status = lw_index_operators(&lw_format_paddle, &reader.converters, error);
    if (status == LW_OK) {
        status = lw_paddle_is_json(file->bytes) ? lw_paddle_read_json(&reader)
                                                : lw_paddle_read_program_desc(&reader);
    }
    lw_map_free(&reader.converters);
    lw_map_free(&reader.variables);
    lw_list_free(&reader.weights);
    lw_arena_free(&reader.scratch);
    lw_arena_free(&reader.arena);
    return status;
}

static const lw_operator_table *const tables[] = {
    &lw_paddle_activations, &lw_paddle_detection,      &lw_paddle_elementwise,
    &lw_paddle_generators,  &lw_paddle_indexing,       &lw_paddle_matrices,
    &lw_paddle_movement,    &lw_paddle_normalisations, &lw_paddle_recurrent,
    &lw_paddle_reductions,  &lw_paddle_resampling,     &lw_paddle_shapes,
    &lw_paddle_suppression, &lw_paddle_windows,        NULL,
};

static const char *const names_in_folder[] = {
    "inference.json", "inference.pdmodel", "model.json", "model.pdmodel", "__model__", NULL,
};

const lw_format lw_format_paddle = {
    .name = "paddle",
    .title = "Paddle",
    .recognise = recognise,
    .read = read_model,
    .tables = tables,
    .has_weights_file = true,
    .has_usual_sizes = true,
    .names_in_folder = names_in_folder,
};

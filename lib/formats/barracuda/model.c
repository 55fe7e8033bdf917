/* A Barracuda model as a network. A memory becomes one more input, and one more output. */
#include "formats/barracuda/node.h"

static const lw_operator_table *const tables[] = {
    &nn_elementwise_table, &nn_movement_table, &nn_weighted_table, &nn_window_table, NULL,
};

static bool has_open_batch(const nn_input *input) {
    return input->shape.count > 0 && input->shape.values[0] < 0;
}

static lw_status add_input(nn_reader *self, const nn_input *input, bool is_batched) {
    if (input->shape.count != 4) {
        return LW_FAIL(self->error, LW_ERROR_UNSUPPORTED,
                       "input \"%s\" has %zu axes, and Barracuda's tensors have 4", input->name,
                       input->shape.count);
    }
    lw_tensor_spec spec = {input->name, LW_FLOAT32, .shape.rank = 4};
    for (size_t axis = 0; axis < 4; axis++) {
        int64_t size = input->shape.values[axis];
        spec.shape.dims[axis] = size >= 0 ? size : LW_DIM_UNKNOWN;
    }
    if (is_batched) {
        LW_TRY(lw_builder_dim(self->builder, "batch", &spec.shape.dims[0], self->error));
    }
    LW_TRY(nn_note_shape(self, input->name, spec.shape));
    return lw_builder_add_input(self->builder, &spec, self->error);
}

/* The file gives a memory's shape for one sample. */
static lw_status add_inputs(nn_reader *self, const nn_file *file) {
    bool is_batched = false;
    for (size_t i = 0; i < file->input_count; i++) {
        is_batched |= has_open_batch(&file->inputs[i]);
        LW_TRY(add_input(self, &file->inputs[i], has_open_batch(&file->inputs[i])));
    }
    for (size_t i = 0; i < file->memory_count; i++) {
        const nn_memory *memory = &file->memories[i];
        if (lw_builder_find_tensor(self->builder, memory->input.name) == NULL) {
            LW_TRY(add_input(self, &memory->input, is_batched));
        }
        const char *key = lw_arena_format(&self->arena, "memory %s", memory->input.name);
        LW_TRY(key != NULL
                   ? lw_builder_add_property(self->builder, key, memory->output, self->error)
                   : LW_NO_MEMORY(self->error));
    }
    return LW_OK;
}

static lw_status add_constant(nn_reader *self, const char *name, const lw_array *array) {
    if (lw_builder_find_tensor(self->builder, name) != NULL) {
        return LW_FAIL(self->error, LW_ERROR_FORMAT, "constant \"%s\" is defined twice", name);
    }
    lw_tensor_spec spec = {name, LW_FLOAT32, array->shape, .data = array->data, .borrow = true};
    LW_TRY(nn_note_shape(self, name, array->shape));
    return lw_builder_add_constant(self->builder, &spec, self->error);
}

/* Other layers refer to its weights by their names. Its own name stands for the first. */
static lw_status load(nn_reader *self, const nn_layer *layer) {
    for (size_t i = 0; i < layer->weight_count; i++) {
        LW_TRY(add_constant(self, layer->weights[i].name, &layer->weights[i].array));
    }
    if (layer->weight_count > 0 && lw_builder_find_tensor(self->builder, layer->name) == NULL) {
        LW_TRY(add_constant(self, layer->name, &layer->weights[0].array));
    }
    return lw_builder_count_source_op(self->builder, "Load", self->error);
}

static lw_status add_layers(nn_reader *self, const nn_file *file) {
    for (size_t i = 0; i < file->layer_count; i++) {
        LW_TRY(lw_map_put(&self->results, file->layers[i].name, self, self->error));
        LW_TRY(file->layers[i].type == NN_LOAD ? load(self, &file->layers[i]) : LW_OK);
    }
    lw_arena scratch = {0};
    lw_status status = LW_OK;
    for (size_t i = 0; status == LW_OK && i < file->layer_count; i++) {
        if (file->layers[i].type != NN_LOAD) {
            status = nn_read_layer(self, &file->layers[i], &scratch);
            lw_arena_reset(&scratch);
        }
    }
    lw_arena_free(&scratch);
    return status;
}

static lw_status add_output(nn_reader *self, lw_map *added, const char *name) {
    if (lw_map_get(added, name) != NULL) {
        return LW_OK;
    }
    LW_TRY(lw_map_put(added, name, self, self->error));
    return lw_builder_add_output(self->builder, name, self->error);
}

static lw_status add_outputs(nn_reader *self, const nn_file *file) {
    lw_map added = {0};
    lw_status status = LW_OK;
    for (size_t i = 0; status == LW_OK && i < file->outputs.count; i++) {
        status = add_output(self, &added, file->outputs.values[i]);
    }
    for (size_t i = 0; status == LW_OK && i < file->memory_count; i++) {
        status = add_output(self, &added, file->memories[i].output);
    }
    lw_map_free(&added);
    return status;
}

static lw_status read_model(nn_reader *self, lw_bytes bytes) {
    nn_file file = {0};
    LW_TRY(nn_parse(bytes, &self->arena, &file, self->error));
    LW_TRY(add_inputs(self, &file));
    LW_TRY(add_layers(self, &file));
    return add_outputs(self, &file);
}

static lw_status read_file(lw_builder *builder, const lw_model_file *file, lw_error *error) {
    nn_reader self = {.builder = builder, .error = error};
    lw_status status = read_model(&self, file->bytes);
    lw_map_free(&self.results);
    lw_map_free(&self.vectors);
    lw_arena_free(&self.arena);
    return status;
}

const lw_format lw_format_barracuda = {
    .name = "barracuda",
    .title = "Barracuda",
    .recognise = nn_recognise,
    .read = read_file,
    .tables = tables,
};

/* The PyTorch format: a program's version, inputs and outputs. */
#include "formats/pytorch/convert/tables.h"

#include <string.h>

enum {
    SCHEMA_VERSION = 8, /* PyTorch raises it with each change that old readers would misread. */
};

/* Where each kind of input that is a weight has its path in the module. */
static const lw_attribute weight_paths[] = {
    {"parameter", "parameter_name"},
    {"buffer", "buffer_name"},
    {"tensor_constant", "tensor_constant_name"},
};

/* A weight is called by its path, as in the state dict, unless a value has that name. */
static lw_status read_weight(lw_torch_reader *reader, const lw_torch_scope *scope, const char *key,
                             const char *path, lw_torch_value **value) {
    lw_torch_type namesake;
    LW_TRY(lw_torch_find_type(reader, scope->graph, path, &namesake));
    return lw_torch_find_weight(reader, path, namesake.shape.rank >= 0 ? key : path, value);
}

static lw_status read_user_input(lw_torch_reader *reader, const lw_torch_scope *scope,
                                 const char *key, lw_torch_value **value) {
    LW_TORCH_ALLOCATE(reader, *value, 1);
    lw_torch_value *input = *value;
    *input = (lw_torch_value){.name = key, .tensor = key};
    LW_TRY(lw_torch_find_type(reader, scope->graph, key, &input->type));
    lw_tensor_spec spec = {.name = key, .dtype = input->type.dtype, .shape = input->type.shape};
    return lw_builder_add_input(reader->builder, &spec, reader->error);
}

static lw_status read_input(lw_torch_reader *reader, lw_torch_scope *scope, const json_t *source) {
    const json_t *spec = NULL;
    const char *kind = lw_torch_open_union(source, &spec);
    const char *key = lw_torch_reference(json_object_get(spec, "arg"));
    if (key == NULL) {
        return LW_OK; /* Such as a flag, whose value the export has built into the graph. */
    }
    lw_torch_value *value = NULL;
    for (size_t i = 0; i < LW_COUNT(weight_paths); i++) {
        if (strcmp(kind, weight_paths[i].name) == 0) {
            const char *path = lw_torch_string(spec, weight_paths[i].value);
            LW_TRY(read_weight(reader, scope, key, path, &value));
        }
    }
    if (strcmp(kind, "user_input") == 0) {
        LW_TRY(read_user_input(reader, scope, key, &value));
    }
    if (value == NULL) {
        return LW_FAIL(reader->error, LW_ERROR_UNSUPPORTED, "input \"%s\" is a %s", key, kind);
    }
    return lw_map_put(&scope->values, key, value, reader->error);
}

/* The graph also gives the new values of buffers, which its caller does not get. */
static lw_status read_output(lw_torch_reader *reader, const lw_torch_scope *scope,
                             const json_t *source) {
    const json_t *spec = NULL;
    const char *kind = lw_torch_open_union(source, &spec);
    const char *key = lw_torch_reference(json_object_get(spec, "arg"));
    if (strcmp(kind, "buffer_mutation") == 0) {
        lw_network *network = reader->builder->network;
        network->lost_state =
            lw_arena_string(&network->arena, lw_torch_string(spec, "buffer_name"));
        return network->lost_state != NULL ? LW_OK : LW_NO_MEMORY(reader->error);
    }
    if (key == NULL || !lw_is_listed(kind, "user_output loss_output")) {
        return LW_OK;
    }
    lw_torch_value *value = NULL;
    LW_TRY(lw_torch_use(reader, scope, key, &value));
    return lw_builder_add_output(reader->builder, value->tensor, reader->error);
}

static lw_status read_main_graph(lw_torch_reader *reader, lw_torch_scope *scope) {
    const json_t *module = json_object_get(reader->program, "graph_module");
    const json_t *signature = json_object_get(module, "signature");
    const json_t *inputs = json_object_get(signature, "input_specs");
    const json_t *outputs = json_object_get(signature, "output_specs");
    scope->graph = json_object_get(module, "graph");
    if (!json_is_array(inputs) || !json_is_array(outputs)) {
        return LW_TORCH_DAMAGED(reader, "it does not list its inputs and outputs");
    }
    for (size_t i = 0; i < json_array_size(inputs); i++) {
        LW_TRY(read_input(reader, scope, json_array_get(inputs, i)));
    }
    LW_TRY(lw_torch_read_graph(reader, scope));
    for (size_t i = 0; i < json_array_size(outputs); i++) {
        LW_TRY(read_output(reader, scope, json_array_get(outputs, i)));
    }
    return LW_OK;
}

static lw_status read_header(lw_torch_reader *reader) {
    const json_t *version = json_object_get(reader->program, "schema_version");
    long long major = json_integer_value(json_object_get(version, "major"));
    if (major != SCHEMA_VERSION) {
        return LW_FAIL(reader->error, LW_ERROR_UNSUPPORTED,
                       "its schema has version %lld, and Layerwalk reads version %d", major,
                       SCHEMA_VERSION);
    }
    const char *producer = NULL;
    LW_TORCH_FORMAT(reader, producer, "PyTorch %s",
                    lw_torch_string(reader->program, "torch_version"));
    return lw_builder_add_property(reader->builder, "producer", producer, reader->error);
}

static lw_status read_program(lw_torch_reader *reader, lw_bytes file) {
    lw_arena *lasting = &reader->builder->network->arena;
    const char *entry = NULL;
    LW_TRY(lw_torch_archive_open(&reader->archive, file, lasting, reader->error));
    LW_TORCH_FORMAT(reader, entry, "models/%s.json", reader->archive.model);
    LW_TRY(lw_torch_archive_read_json(&reader->archive, entry, &reader->program, reader->error));
    LW_TRY(read_header(reader));
    LW_TRY(lw_torch_open_weights(reader));
    LW_TRY(lw_index_operators(&lw_format_pytorch, &reader->converters, reader->error));
    lw_torch_scope scope = {.prefix = ""};
    lw_status status = read_main_graph(reader, &scope);
    lw_torch_scope_free(&scope);
    return status;
}

static lw_status read_model(lw_builder *builder, const lw_model_file *file, lw_error *error) {
    lw_torch_reader reader = {.builder = builder, .error = error};
    lw_status status = read_program(&reader, file->bytes);
    lw_torch_archive_close(&reader.archive);
    json_decref(reader.program);
    json_decref(reader.payloads[0]);
    json_decref(reader.payloads[1]);
    lw_map_free(&reader.converters);
    lw_map_free(&reader.entries);
    lw_map_free(&reader.weights);
    lw_arena_free(&reader.scratch);
    lw_arena_free(&reader.arena);
    return status;
}

/* No other format is a zip archive, so this one says what any other archive is. */
static bool recognise(lw_bytes file) {
    static const char mark[] = "PK\x03\x04";
    return file.size >= strlen(mark) && memcmp(file.data, mark, strlen(mark)) == 0;
}

static const lw_operator_table *const tables[] = {
    &lw_torch_activations, &lw_torch_copies,     &lw_torch_elementwise, &lw_torch_generators,
    &lw_torch_indexing,    &lw_torch_matrices,   &lw_torch_movement,    &lw_torch_normalisations,
    &lw_torch_recurrent,   &lw_torch_reductions, &lw_torch_resampling,  &lw_torch_shapes,
    &lw_torch_slices,      &lw_torch_windows,    &lw_torch_wrappers,    NULL,
};

const lw_format lw_format_pytorch = {
    .name = "pytorch",
    .title = "PyTorch",
    .recognise = recognise,
    .read = read_model,
    .tables = tables,
    .outputs_go_by_place = true,
};

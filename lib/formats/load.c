/* Loading a model: choosing its format by content, and applying the caller's input shapes. */
#include "base/folder.h"
#include "formats/format.h"
#include "ops/infer.h"

#include <string.h>
#include <sys/stat.h>

static lw_status reject_shape(const lw_network *network, const char *name, const char *cause,
                              lw_error *error) {
    lw_text inputs = {0};
    for (size_t i = 0; i < lw_graph_input_count(network->main); i++) {
        const lw_tensor *input = lw_graph_input(network->main, i);
        lw_text_format(&inputs, "%s%s ", i > 0 ? ", " : "", input->name);
        lw_text_shape(&inputs, network, &input->array.shape);
    }
    lw_error_set(error, LW_ERROR_INVALID, "the shape for \"%s\" %s; the model's inputs are %s",
                 name, cause, lw_text_string(&inputs));
    lw_text_free(&inputs);
    return LW_ERROR_INVALID;
}

/* A name such as "batch" has one size, so it settles the other inputs that have it too. */
static void settle_names(lw_network *network, lw_shape declared, const lw_shape *given) {
    for (size_t i = 0; i < network->main->inputs.count; i++) {
        lw_shape *shape = &((lw_tensor **)network->main->inputs.items)[i]->array.shape;
        for (int axis = 0; axis < shape->rank; axis++) {
            for (int named = 0; named < declared.rank && shape->dims[axis] < LW_DIM_UNKNOWN;
                 named++) {
                shape->dims[axis] = shape->dims[axis] == declared.dims[named] ? given->dims[named]
                                                                              : shape->dims[axis];
            }
        }
    }
}

static lw_status find_input(lw_network *network, const lw_named_shape *given, lw_tensor **input,
                            lw_error *error) {
    *input = lw_map_get(&network->main->tensors, given->name);
    if (*input == NULL || (*input)->role != LW_TENSOR_INPUT) {
        return reject_shape(network, given->name, "names no input", error);
    }
    if (given->shape.rank > LW_MAX_RANK || lw_shape_count(&given->shape) < 0 ||
        !lw_shape_allows(&(*input)->array.shape, &given->shape)) {
        reject_shape(network, given->name, "does not fit", error);
        return lw_blame_sizes(network, error);
    }
    return LW_OK;
}

static lw_status apply_shapes(lw_network *network, const lw_load_options *options,
                              lw_error *error) {
    size_t count = options->shape_count;
    lw_shape *declared = lw_arena_alloc(&network->arena, count, sizeof *declared);
    if (declared == NULL) {
        return LW_NO_MEMORY(error);
    }
    for (size_t i = 0; i < count; i++) {
        lw_tensor *input = NULL;
        LW_TRY(find_input(network, &options->shapes[i], &input, error));
        declared[i] = input->array.shape;
        input->array.shape = options->shapes[i].shape;
    }
    for (size_t i = 0; i < count; i++) {
        settle_names(network, declared[i], &options->shapes[i].shape);
    }
    return LW_OK;
}

static bool is_plain_file(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

/* Leaves the path alone unless it is a folder that holds a model under a customary name. */
static lw_status look_in_folder(lw_arena *arena, const char **path, lw_error *error) {
    for (size_t i = 0; lw_formats[i] != NULL && lw_is_folder(*path); i++) {
        for (const char *const *name = lw_formats[i]->names_in_folder;
             name != NULL && *name != NULL; name++) {
            const char *inside = lw_arena_format(arena, "%s/%s", *path, *name);
            if (inside == NULL) {
                return LW_NO_MEMORY(error);
            }
            if (is_plain_file(inside)) {
                *path = inside;
                break;
            }
        }
    }
    return LW_OK;
}

static lw_status list_onnx_files(const char *folder, lw_arena *arena, lw_list *files,
                                 lw_error *error) {
    lw_list entries = {0};
    lw_status status =
        lw_is_folder(folder) ? lw_list_folder(folder, arena, &entries, error) : LW_OK;
    const char **paths = (const char **)entries.items;
    for (size_t i = 0; status == LW_OK && i < entries.count; i++) {
        if (lw_has_extension(paths[i], ".onnx") && is_plain_file(paths[i])) {
            status = lw_list_push(files, (const void *)&paths[i], sizeof paths[i], error);
        }
    }
    lw_list_free(&entries);
    return status;
}

static lw_status refuse_several(const char *folder, const lw_list *files, lw_error *error) {
    lw_text names = {0};
    for (size_t i = 0; i < files->count; i++) {
        const char *name = ((const char **)files->items)[i] + strlen(folder);
        lw_text_format(&names, "%s%s", i > 0 ? ", " : "", name + strspn(name, "/"));
    }
    lw_error_set(error, LW_ERROR_INVALID, "the folder holds %zu models; name one of them: %s",
                 files->count, lw_text_string(&names));
    lw_text_free(&names);
    return LW_ERROR_INVALID;
}

/* A Hugging Face folder has its ONNX files at the top, or in a folder "onnx". Leaves the path alone
 * if there are none. */
static lw_status look_for_onnx_file(lw_arena *arena, const char **path, lw_error *error) {
    if (!lw_is_folder(*path)) {
        return LW_OK;
    }
    const char *inner = lw_arena_format(arena, "%s/onnx", *path);
    lw_list files = {0};
    lw_status status =
        inner != NULL ? list_onnx_files(*path, arena, &files, error) : LW_NO_MEMORY(error);
    if (status == LW_OK) {
        status = list_onnx_files(inner, arena, &files, error);
    }
    if (status == LW_OK && files.count == 1) {
        *path = *(const char **)files.items;
    } else if (status == LW_OK && files.count > 1) {
        status = refuse_several(*path, &files, error);
    }
    lw_list_free(&files);
    return status;
}

static lw_status read_as(lw_builder *builder, const lw_format *format, const lw_model_file *file,
                         lw_error *error) {
    lw_network *network = builder->network;
    network->format = format->name;
    network->ports_go_by_name = format->ports_go_by_name;
    network->outputs_go_by_place = format->outputs_go_by_place;
    network->has_usual_sizes = format->has_usual_sizes && !file->opens_sizes;
    if (file->weights != NULL) {
        if (!format->has_weights_file) {
            return LW_FAIL(error, LW_ERROR_INVALID,
                           "a weights file was given, but a model in %s format takes none",
                           format->title);
        }
        network->named_weights = lw_arena_string(&network->arena, file->weights);
        if (network->named_weights == NULL) {
            return LW_NO_MEMORY(error);
        }
    }
    return format->read(builder, file, error);
}

static lw_status read_file(lw_builder *builder, lw_model_file file, lw_error *error) {
    LW_TRY(look_in_folder(&builder->network->arena, &file.path, error));
    LW_TRY(look_for_onnx_file(&builder->network->arena, &file.path, error));
    LW_TRY(lw_builder_map_file(builder, file.path, &file.bytes, error));
    for (size_t i = 0; file.bytes.size > 0 && lw_formats[i] != NULL; i++) {
        if (lw_formats[i]->recognise(file.bytes)) {
            return read_as(builder, lw_formats[i], &file, error);
        }
    }
    return lw_explain_foreign_file(file.bytes, error);
}

static lw_status build(lw_builder *builder, const char *path, const lw_load_options *options,
                       lw_network **network, lw_error *error) {
    builder->tolerant = true;
    lw_model_file file = {
        .path = path, .weights = options->weights, .opens_sizes = options->open_sizes};
    LW_TRY(read_file(builder, file, error));
    LW_TRY(apply_shapes(builder->network, options, error));
    return lw_builder_finish(builder, network, error);
}

static lw_status load(const char *path, const lw_load_options *options, lw_network **network,
                      lw_error *error) {
    lw_builder *builder = NULL;
    LW_TRY(lw_builder_new(&builder, error));
    lw_status status = build(builder, path, options, network, error);
    lw_builder_free(builder);
    return status;
}

lw_status lw_network_load(const char *path, const lw_load_options *options, lw_network **network,
                          lw_error *error) {
    lw_error unread;
    error = error != NULL ? error : &unread;
    *network = NULL;
    lw_load_options chosen = options != NULL ? *options : (lw_load_options){0};
    lw_status status = load(path, &chosen, network, error);
    if (status == LW_ERROR_SIZES) {
        chosen.open_sizes = true;
        status = load(path, &chosen, network, error);
    }
    if (status != LW_OK) {
        lw_error_prefix(error, "%s", path);
    }
    return status;
}

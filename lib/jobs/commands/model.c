/* Loading the model that a command names. */
#include "jobs/commands/request.h"

#include <layerwalk/output.h>

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

const lw_command_option lw_shape_option = {
    .name = "shape",
    .value = "NAME=1x3x8x8",
    .help = "Give an input's open dimensions their sizes.",
    .repeats = true,
};

const lw_command_option lw_weights_option = {
    .name = "weights",
    .value = "FILE",
    .help = "The model's weights file, if it is not beside it. Once for each model.",
    .repeats = true,
};

/* The length of what stands between two sizes: a comma or a times sign, with any spaces. */
static size_t separator_length(const char *text) {
    size_t before = strspn(text, " ");
    size_t sign = strncmp(text + before, "×", strlen("×")) == 0 ? strlen("×")
                                                                : strspn(text + before, "xX,") == 1;
    return sign > 0 ? before + sign + strspn(text + before + sign, " ") : 0;
}

/* "1x3x8x8", or as Layerwalk and numpy print it: "[1, 3, 8, 8]", "(1, 3, 8, 8)", "1×3×8×8". */
static bool parse_shape(const char *text, lw_shape *shape) {
    const char *end = *text == '[' ? "]" : *text == '(' ? ")" : "";
    text += strlen(end);
    for (shape->rank = 0; strcmp(text, end) != 0; shape->rank++) {
        size_t separator = shape->rank > 0 ? separator_length(text) : 0;
        size_t digits = strspn(text + separator, "0123456789");
        if (digits == 0 || digits > 15 || shape->rank == LW_MAX_RANK) {
            return false;
        }
        shape->dims[shape->rank] = strtoll(text + separator, NULL, 10);
        text += separator + digits;
    }
    return true;
}

lw_status lw_read_shapes(const lw_request *request, lw_list *shapes, lw_error *error) {
    for (size_t i = 0; i < lw_request_count(request, &lw_shape_option); i++) {
        const char *given = lw_request_value(request, &lw_shape_option, i);
        const char *equals = strrchr(given, '=');
        lw_named_shape shape = {0};
        if (equals == NULL || !parse_shape(equals + 1, &shape.shape)) {
            return LW_FAIL(error, LW_ERROR_INVALID,
                           "--shape is \"%s\"; it must look like NAME=1x3x224x224", given);
        }
        char *name = strndup(given, (size_t)(equals - given));
        shape.name = name;
        if (name == NULL || lw_list_push(shapes, &shape, sizeof shape, error) != LW_OK) {
            free(name);
            return LW_NO_MEMORY(error);
        }
    }
    return LW_OK;
}

void lw_free_shapes(lw_list *shapes) {
    for (size_t i = 0; i < shapes->count; i++) {
        free((char *)((lw_named_shape *)shapes->items)[i].name);
    }
    lw_list_free(shapes);
}

lw_status lw_load_unsized(const lw_request *request, const char *path, size_t index,
                          lw_network **network, lw_error *error) {
    lw_load_options options = {.weights = lw_request_value(request, &lw_weights_option, index),
                               .open_sizes = request->opens_sizes};
    return lw_network_load(path, &options, network, error);
}

lw_status lw_load_model(const lw_request *request, const char *path, lw_network **network,
                        lw_error *error) {
    *network = NULL;
    lw_list shapes = {0};
    lw_status status = lw_read_shapes(request, &shapes, error);
    if (status == LW_OK) {
        lw_load_options options = {.shapes = shapes.items,
                                   .shape_count = shapes.count,
                                   .weights = lw_request_value(request, &lw_weights_option, 0)};
        status = lw_network_load(path, &options, network, error);
    }
    lw_free_shapes(&shapes);
    return status;
}

lw_status lw_protect_run(const lw_run_summary *run, const char *path, lw_error *error) {
    lw_load_options options = {.weights = run->weights_path[0] != '\0' ? run->weights_path : NULL};
    lw_network *network = NULL;
    if (access(path, F_OK) != 0 ||
        lw_network_load(run->model_path, &options, &network, NULL) != LW_OK) {
        return LW_OK;
    }
    lw_status status = lw_protect_model(network, path, error);
    lw_network_free(network);
    return status;
}

size_t lw_count_missing(const lw_network *network) {
    size_t count = 0;
    for (size_t id = 0; id < lw_network_tensor_count(network); id++) {
        const lw_tensor *tensor = lw_network_tensor(network, id);
        count += lw_tensor_missing(tensor) != NULL &&
                 lw_tensor_fingerprint(tensor) <= LW_FINGERPRINT_STRIPPED;
    }
    return count;
}

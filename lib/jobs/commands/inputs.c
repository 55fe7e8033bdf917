/* Turning the input options into a model's inputs. */
#include "jobs/commands/inputs.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

const lw_command_option lw_input_option = {
    .name = "input",
    .value = "NAME=FILE",
    .help = "Read an input from a file. Repeat a name, or give a folder, for more samples.",
    .repeats = true,
};
const lw_command_option lw_inputs_option = {
    .name = "inputs",
    .value = "FILE.npz|DIR",
    .help = "Read all inputs of a sample, or a folder of samples.",
    .repeats = true,
};
const lw_command_option lw_value_option = {
    .name = "value",
    .value = "NAME=16000",
    .help = "Give an input one number, or a list with commas.",
    .repeats = true,
};
const lw_command_option lw_seed_option = {
    .name = "seed",
    .value = "N",
    .help = "Seed the generated inputs (default 0).",
};
const lw_command_option lw_samples_option = {
    .name = "samples",
    .value = "N",
    .help = "Run this many samples, and let `compare` add none.",
};
const lw_command_option lw_shard_option = {
    .name = "shard",
    .value = "I/N",
    .help = "Run only the Ith of N shares of the samples, from 1; `merge` joins them.",
};
const lw_command_option lw_mean_option = {
    .name = "mean",
    .value = "R,G,B",
    .help = "Subtract this from a picture's pixels, which run from 0 to 255.",
};
const lw_command_option lw_scale_option = {
    .name = "scale",
    .value = "R,G,B",
    .help = "Then multiply by this (default 1/255 for a float input).",
};
const lw_command_option lw_bgr_option = {.name = "bgr",
                                         .help = "Give a picture's channels as blue, green, red."};

lw_status lw_read_shard(const lw_request *request, const lw_command_option *option, size_t *index,
                        size_t *shard_count, lw_error *error) {
    const char *given = lw_request_value(request, option, 0);
    if (given == NULL) {
        return LW_OK;
    }
    char *slash = NULL;
    int64_t shard = strtoll(given, &slash, 10);
    int64_t count = 0;
    if (*slash != '/' || !lw_parse_int(slash + 1, &count) || shard < 1 || shard > count) {
        return LW_FAIL(error, LW_ERROR_INVALID,
                       "--shard is \"%s\"; it must be I/N, with I from 1 to N", given);
    }
    *index = (size_t)shard - 1;
    *shard_count = (size_t)count;
    return LW_OK;
}

/* Numbers or fractions between commas: "1/58.4,1/57.1,1/57.4". */
static lw_status read_channels(const lw_request *request, const lw_command_option *option,
                               double *values, lw_floats *list, lw_error *error) {
    const char *given = lw_request_value(request, option, 0);
    *list = (lw_floats){values, 0};
    for (const char *next = given; next != NULL;) {
        char *end = NULL;
        double value = strtod(next, &end);
        if (end != next && *end == '/') {
            next = end + 1;
            value /= strtod(next, &end);
        }
        if (end == next || !isfinite(value) || strchr(",", *end) == NULL ||
            list->count == LW_MOST_CHANNELS) {
            return LW_FAIL(error, LW_ERROR_INVALID,
                           "--%s is \"%s\"; it must be one number, or one for each channel",
                           option->name, given);
        }
        values[list->count++] = value;
        next = *end == ',' ? end + 1 : NULL;
    }
    return LW_OK;
}

const char *lw_equals_after_port(lw_ports ports, const char *given) {
    for (size_t i = 0; i < lw_ports_count(ports); i++) {
        const char *name = lw_tensor_name(lw_ports_tensor(ports, i));
        if (strncmp(given, name, strlen(name)) == 0 && given[strlen(name)] == '=') {
            return given + strlen(name);
        }
    }
    return NULL;
}

/* NULL if `given` is only a value, such as a path with "=" for a model that has one input. */
static const char *find_separator(const lw_graph *graph, const char *given) {
    const char *equals = lw_equals_after_port((lw_ports){.graph = graph}, given);
    if (equals != NULL) {
        return equals;
    }
    return lw_graph_input_count(graph) == 1 && access(given, F_OK) == 0 ? NULL : strchr(given, '=');
}

lw_status lw_push_pair(lw_list *pairs, char *name, const char *value, lw_error *error) {
    lw_attribute pair = {name, value};
    if (name == NULL || lw_list_push(pairs, &pair, sizeof pair, error) != LW_OK) {
        free(name);
        return LW_NO_MEMORY(error);
    }
    return LW_OK;
}

static lw_status read_pairs(const lw_request *request, const lw_command_option *option,
                            const lw_graph *graph, lw_list *pairs, lw_error *error) {
    for (size_t i = 0; i < lw_request_count(request, option); i++) {
        const char *given = lw_request_value(request, option, i);
        const char *equals = find_separator(graph, given);
        if (equals == NULL && lw_graph_input_count(graph) != 1) {
            return LW_FAIL(error, LW_ERROR_INVALID, "--%s is \"%s\"; it must look like %s",
                           option->name, given, option->value);
        }
        char *name = equals != NULL ? strndup(given, (size_t)(equals - given))
                                    : strdup(lw_tensor_name(lw_graph_input(graph, 0)));
        LW_TRY(lw_push_pair(pairs, name, equals != NULL ? equals + 1 : given, error));
    }
    return LW_OK;
}

void lw_free_pairs(lw_list *pairs) {
    for (size_t i = 0; i < pairs->count; i++) {
        free((char *)((lw_attribute *)pairs->items)[i].name);
    }
    lw_list_free(pairs);
}

lw_status lw_open_fed_model(const lw_request *request, const char *model, lw_fed_model *subject,
                            lw_error *error) {
    /* The shapes go to the inputs and not to the model, whose descriptors stay the file's. */
    LW_TRY(lw_load_unsized(request, model, 0, &subject->network, error));
    return lw_open_inputs(request, subject->network, subject, error);
}

lw_status lw_open_inputs(const lw_request *request, const lw_network *network,
                         lw_fed_model *subject, lw_error *error) {
    const lw_graph *graph = lw_network_graph(network);
    int64_t seed = 0;
    int64_t samples = 0;
    LW_TRY(lw_request_integer(request, &lw_seed_option, 0, &seed, error));
    LW_TRY(lw_request_integer(request, &lw_samples_option, 1, &samples, error));
    LW_TRY(lw_read_shapes(request, &subject->shapes, error));
    LW_TRY(read_pairs(request, &lw_input_option, graph, &subject->files, error));
    LW_TRY(read_pairs(request, &lw_value_option, graph, &subject->values, error));
    LW_TRY(lw_request_values(request, &lw_inputs_option, &subject->sets, error));
    lw_input_options options = {
        .files = {subject->files.items, subject->files.count},
        .sets = subject->sets.items,
        .set_count = subject->sets.count,
        .values = {subject->values.items, subject->values.count},
        .shapes = subject->shapes.items,
        .shape_count = subject->shapes.count,
        .seed = (uint64_t)seed,
        .sample_count = (size_t)samples,
        .adds_samples = subject->adds_samples,
        .other = subject->other,
        .step_count = subject->step_count,
    };
    LW_TRY(lw_read_shard(request, &lw_shard_option, &options.shard, &options.shard_count, error));
    LW_TRY(read_channels(request, &lw_mean_option, subject->mean, &options.image.mean, error));
    LW_TRY(read_channels(request, &lw_scale_option, subject->scale, &options.image.scale, error));
    options.image.bgr = lw_request_count(request, &lw_bgr_option) > 0;
    LW_TRY(lw_inputs_open(network, &options, &subject->inputs, error));
    if (lw_inputs_choices(subject->inputs)[0] != '\0') {
        lw_remark(request, "%s", lw_inputs_choices(subject->inputs));
    }
    return LW_OK;
}

void lw_close_fed_model(lw_fed_model *subject) {
    lw_inputs_free(subject->inputs);
    lw_network_free(subject->network);
    lw_free_pairs(&subject->files);
    lw_free_pairs(&subject->values);
    lw_list_free(&subject->sets);
    lw_free_shapes(&subject->shapes);
}

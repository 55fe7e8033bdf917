/* Turning the input options into a model's inputs. */
#include "inputs.h"

#include <stdlib.h>
#include <string.h>

const cli_option cli_input_option = {
    .name = "input",
    .value = "NAME=FILE",
    .help = "Read an input from a file. Repeat a name for more samples.",
    .repeats = true,
};
const cli_option cli_inputs_option = {
    .name = "inputs",
    .value = "FILE.npz|DIR",
    .help = "Read all inputs of a sample, or a folder of samples.",
    .repeats = true,
};
const cli_option cli_value_option = {
    .name = "value",
    .value = "NAME=16000",
    .help = "Give an input one number, or a list with commas.",
    .repeats = true,
};
const cli_option cli_seed_option = {
    .name = "seed",
    .value = "N",
    .help = "Seed the generated inputs (default 0).",
};
const cli_option cli_samples_option = {
    .name = "samples",
    .value = "N",
    .help = "Run this many samples.",
};

/* Names and paths can both hold "=", so the one that ends an input's name is preferred. */
static const char *find_separator(const lw_graph *graph, const char *given) {
    for (size_t i = 0; i < lw_graph_input_count(graph); i++) {
        const char *name = lw_tensor_name(lw_graph_input(graph, i));
        if (strncmp(given, name, strlen(name)) == 0 && given[strlen(name)] == '=') {
            return given + strlen(name);
        }
    }
    return strchr(given, '=');
}

static lw_status read_pairs(const cli_arguments *arguments, const cli_option *option,
                            const lw_graph *graph, lw_list *pairs, lw_error *error) {
    for (size_t i = 0; i < cli_count(arguments, option); i++) {
        const char *given = cli_value(arguments, option, i);
        const char *equals = find_separator(graph, given);
        if (equals == NULL && lw_graph_input_count(graph) != 1) {
            return LW_FAIL(error, LW_ERROR_INVALID, "--%s is \"%s\"; it must look like %s",
                           option->name, given, option->value);
        }
        char *name = equals != NULL ? strndup(given, (size_t)(equals - given))
                                    : strdup(lw_tensor_name(lw_graph_input(graph, 0)));
        lw_attribute pair = {name, equals != NULL ? equals + 1 : given};
        if (name == NULL || lw_list_push(pairs, &pair, sizeof pair, error) != LW_OK) {
            free(name);
            return LW_NO_MEMORY(error);
        }
    }
    return LW_OK;
}

static void free_pairs(lw_list *pairs) {
    for (size_t i = 0; i < pairs->count; i++) {
        free((char *)((lw_attribute *)pairs->items)[i].name);
    }
    lw_list_free(pairs);
}

lw_status cli_open_subject(const cli_arguments *arguments, const char *model, cli_subject *subject,
                           lw_error *error) {
    /* The shapes go to the inputs and not to the model, whose descriptors stay the file's. */
    LW_TRY(lw_network_load(model, NULL, &subject->network, error));
    const lw_graph *graph = lw_network_graph(subject->network);
    int64_t seed = 0;
    int64_t samples = 0;
    LW_TRY(cli_integer(arguments, &cli_seed_option, 0, &seed, error));
    LW_TRY(cli_integer(arguments, &cli_samples_option, 1, &samples, error));
    LW_TRY(cli_read_shapes(arguments, &subject->shapes, error));
    LW_TRY(read_pairs(arguments, &cli_input_option, graph, &subject->files, error));
    LW_TRY(read_pairs(arguments, &cli_value_option, graph, &subject->values, error));
    for (size_t i = 0; i < cli_count(arguments, &cli_inputs_option); i++) {
        const char *path = cli_value(arguments, &cli_inputs_option, i);
        LW_TRY(lw_list_push(&subject->sets, &path, sizeof path, error));
    }
    lw_input_options options = {
        .files = {subject->files.items, subject->files.count},
        .sets = subject->sets.items,
        .set_count = subject->sets.count,
        .values = {subject->values.items, subject->values.count},
        .shapes = subject->shapes.items,
        .shape_count = subject->shapes.count,
        .seed = (uint64_t)seed,
        .sample_count = (size_t)samples,
    };
    LW_TRY(lw_inputs_open(subject->network, &options, &subject->inputs, error));
    if (lw_inputs_choices(subject->inputs)[0] != '\0') {
        cli_say(lw_inputs_choices(subject->inputs));
    }
    return LW_OK;
}

void cli_close_subject(cli_subject *subject) {
    lw_inputs_free(subject->inputs);
    lw_network_free(subject->network);
    free_pairs(&subject->files);
    free_pairs(&subject->values);
    lw_list_free(&subject->sets);
    cli_free_shapes(&subject->shapes);
}

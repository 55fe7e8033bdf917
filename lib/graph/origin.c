/* Layers' modules and source lines, and the labels that follow from them. */
#include "graph/origin.h"

#include "graph/signature.h"

#include <ctype.h>
#include <string.h>

/* Takes the next line off the text, without its indentation. */
static lw_bytes take_line(lw_bytes *text) {
    lw_bytes line = {text->data, 0};
    while (line.size < text->size && line.data[line.size] != '\n') {
        line.size++;
    }
    size_t taken = line.size + (line.size < text->size);
    if (taken > 0) {
        *text = (lw_bytes){text->data + taken, text->size - taken};
    }
    while (line.size > 0 && line.data[0] == ' ') {
        line = (lw_bytes){line.data + 1, line.size - 1};
    }
    return line;
}

static const uint8_t *find(lw_bytes text, const char *part) {
    return text.size > 0 ? memmem(text.data, text.size, part, strlen(part)) : NULL;
}

typedef struct frame {
    lw_bytes file;
    int line;
    lw_bytes code;
} frame;

/* Reads `File "model.py", line 12, in forward`. */
static bool read_heading(lw_bytes heading, frame *read) {
    static const char before_file[] = "File \"";
    static const char after_file[] = "\", line ";
    const int most_lines = 100000000;
    if (heading.size == 0 || find(heading, before_file) != heading.data) {
        return false;
    }
    lw_bytes rest = {heading.data + strlen(before_file), heading.size - strlen(before_file)};
    const uint8_t *end = find(rest, after_file);
    if (end == NULL) {
        return false;
    }
    *read = (frame){.file = {rest.data, (size_t)(end - rest.data)}};
    for (size_t i = read->file.size + strlen(after_file);
         i < rest.size && isdigit(rest.data[i]) && read->line < most_lines; i++) {
        read->line = 10 * read->line + (rest.data[i] - '0');
    }
    return true;
}

static bool is_models_own(const frame *candidate) {
    static const char *const pytorch[] = {"-packages/torch/", "/torch/nn/", "/torch/_",
                                          "-packages\\torch\\", "<eval_with_key>"};
    for (size_t i = 0; i < LW_COUNT(pytorch); i++) {
        if (find(candidate->file, pytorch[i]) != NULL) {
            return false;
        }
    }
    return find(candidate->code, "*args, **kwargs)") == NULL;
}

lw_status lw_origin_from_stack(lw_origin *origin, lw_bytes stack, lw_arena *arena,
                               lw_error *error) {
    frame chosen = {0};
    while (stack.size > 0) {
        frame candidate;
        if (!read_heading(take_line(&stack), &candidate)) {
            continue;
        }
        /* Python leaves the code out where it cannot read the file. */
        lw_bytes rest = stack;
        lw_bytes next = take_line(&rest);
        frame following;
        candidate.code = read_heading(next, &following) ? (lw_bytes){next.data, 0} : next;
        chosen = is_models_own(&candidate) ? candidate : chosen;
    }
    if (chosen.file.size == 0) {
        return LW_OK;
    }
    origin->file = lw_arena_substring(arena, chosen.file.data, chosen.file.size);
    origin->line = chosen.line;
    origin->code = lw_arena_substring(arena, chosen.code.data, chosen.code.size);
    return origin->file != NULL && origin->code != NULL ? LW_OK : LW_NO_MEMORY(error);
}

/* The path may be one of Windows. */
static const char *without_folders(const char *path) {
    const char *name = path;
    for (; path != NULL && *path != '\0'; path++) {
        name = *path == '/' || *path == '\\' ? path + 1 : name;
    }
    return name;
}

lw_status lw_origin_own(lw_origin *origin, lw_arena *arena, lw_error *error) {
    origin->file = without_folders(origin->file);
    const char **texts[] = {&origin->module, &origin->file, &origin->code};
    for (size_t i = 0; i < LW_COUNT(texts); i++) {
        *texts[i] = lw_name_is_given(*texts[i]) ? lw_arena_string(arena, *texts[i]) : "";
        if (*texts[i] == NULL) {
            return LW_NO_MEMORY(error);
        }
    }
    return LW_OK;
}

/* An index stays with its list: "layers.0.mlp" gives "layers.0/mlp/NAME". */
static const char *path_of(lw_arena *arena, const lw_layer *layer) {
    char *path = lw_arena_format(arena, "%s/%s", layer->origin.module, layer->name);
    for (size_t i = 0; path != NULL && layer->origin.module[i] != '\0'; i++) {
        if (path[i] == '.' && !isdigit((unsigned char)path[i + 1])) {
            path[i] = '/';
        }
    }
    return path;
}

/* `members` maps a module to its only layer, or to the network if it has several. */
static lw_status label_layer(lw_network *network, const lw_map *members, lw_layer *layer,
                             lw_error *error) {
    const lw_layer *owner = layer->graph->owner;
    if (owner != NULL && layer->origin.module[0] == '\0' && layer->origin.file[0] == '\0') {
        layer->origin = owner->origin;
    }
    const char *module = layer->origin.module;
    layer->label = layer->name;
    layer->path = layer->name;
    if (module[0] == '\0') {
        return LW_OK;
    }
    const lw_layer *namesake = lw_network_find_layer(network, module);
    bool is_alone = namesake != NULL ? namesake == layer : lw_map_get(members, module) == layer;
    layer->label =
        is_alone ? module : lw_arena_format(&network->arena, "%s/%s", module, layer->name);
    layer->path = path_of(&network->arena, layer);
    return layer->label != NULL && layer->path != NULL ? LW_OK : LW_NO_MEMORY(error);
}

lw_status lw_network_label_layers(lw_network *network, lw_error *error) {
    lw_layer **layers = network->layers.items;
    lw_map members = {0};
    lw_status status = LW_OK;
    for (size_t i = 0; status == LW_OK && i < network->layers.count; i++) {
        const char *module = layers[i]->origin.module;
        void *member = lw_map_get(&members, module) == NULL ? (void *)layers[i] : (void *)network;
        status = lw_map_put(&members, module, member, error);
    }
    for (size_t i = 0; status == LW_OK && i < network->layers.count; i++) {
        status = label_layer(network, &members, layers[i], error);
    }
    lw_map_free(&members);
    return status;
}

const lw_origin *lw_layer_origin(const lw_layer *layer) {
    return &layer->origin;
}

const char *lw_layer_label(const lw_layer *layer) {
    return layer->label;
}

const char *lw_layer_path(const lw_layer *layer) {
    return layer->path;
}

bool lw_layer_matches(const lw_layer *layer, const char *pattern) {
    return lw_names_match(pattern, layer->name, layer->label, layer->origin.module);
}

bool lw_names_match(const char *pattern, const char *name, const char *label, const char *module) {
    return lw_name_matches(pattern, name) ||
           (module[0] != '\0' &&
            (lw_name_matches(pattern, label) || lw_name_matches(pattern, module)));
}

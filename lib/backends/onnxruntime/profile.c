/* Reading the profiler's file, which has one event on each line. */
#include "backends/onnxruntime/profile.h"

#include <errno.h>
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    BY_NAME,
    BY_OP,
};

typedef struct event {
    const char *name; /* Made up from the operator and a number, if the node has none. */
    const char *op;
    size_t sample;
    json_int_t start; /* In microseconds. */
    json_int_t duration;
} event;

static lw_status note_size(ort_profile *profile, lw_map *sizes, const char *key, size_t bytes,
                           lw_error *error) {
    size_t *known = lw_map_get(sizes, key);
    if (known != NULL) {
        *known = bytes > *known ? bytes : *known;
        return LW_OK;
    }
    known = lw_arena_copy(&profile->arena, &bytes, 1, sizeof bytes);
    return known != NULL ? lw_map_put(sizes, key, known, error) : LW_NO_MEMORY(error);
}

static void note_provider(ort_profile *profile, const event *seen, const char *provider) {
    const size_t most_named = 8;
    bool on_cpu = strcmp(provider, "CPUExecutionProvider") == 0;
    profile->left_cpu |= !on_cpu;
    if (on_cpu && lw_map_get(&profile->sizes[BY_NAME], seen->name) == NULL &&
        profile->count_on_cpu++ < most_named) {
        lw_text_format(&profile->ops_on_cpu, "%s\"%s\" (%s)", profile->count_on_cpu > 1 ? ", " : "",
                       seen->name, seen->op);
    }
}

/* An event is written when it ends, so those of a body come just before that of its node. */
static lw_status keep_outermost(ort_profile *profile, const event *seen, lw_error *error) {
    const event *events = profile->events.items;
    while (profile->events.count > 0 && events[profile->events.count - 1].start > seen->start) {
        profile->events.count--;
    }
    return lw_list_push(&profile->events, seen, sizeof *seen, error);
}

static lw_status read_event(ort_profile *profile, json_t *line, size_t *sample, lw_error *error) {
    event seen = {.sample = *sample};
    const char *category = "";
    const char *name = "";
    const char *op = "";
    const char *provider = "";
    const char *size = "0";
    if (json_unpack(line, "{ss ss sI sI s{s?s s?s s?s}}", "cat", &category, "name", &name, "ts",
                    &seen.start, "dur", &seen.duration, "args", "op_name", &op, "provider",
                    &provider, "output_size", &size) != 0) {
        return LW_OK;
    }
    *sample += strcmp(category, "Session") == 0 && strcmp(name, "model_run") == 0;
    const char *suffix = strstr(name, "_kernel_time");
    if (strcmp(category, "Node") != 0 || suffix == NULL) {
        return LW_OK;
    }
    seen.name = lw_arena_substring(&profile->arena, name, (size_t)(suffix - name));
    seen.op = lw_arena_string(&profile->arena, op);
    if (seen.name == NULL || seen.op == NULL) {
        return LW_NO_MEMORY(error);
    }
    size_t bytes = (size_t)strtoull(size, NULL, 10);
    profile->largest = bytes > profile->largest ? bytes : profile->largest;
    note_provider(profile, &seen, provider);
    LW_TRY(note_size(profile, &profile->sizes[BY_NAME], seen.name, bytes, error));
    LW_TRY(note_size(profile, &profile->sizes[BY_OP], seen.op, bytes, error));
    return keep_outermost(profile, &seen, error);
}

/* The runtime does not escape names, so a line may not parse. That node then has no time. */
lw_status ort_profile_read(ort_profile *profile, const char *path, lw_error *error) {
    FILE *file = fopen(path, "re");
    if (file == NULL) {
        return LW_FAIL(error, LW_ERROR_IO, "cannot read %s: %s", path, strerror(errno));
    }
    char *text = NULL;
    size_t capacity = 0;
    size_t sample = 0;
    lw_status status = LW_OK;
    while (status == LW_OK && getline(&text, &capacity, file) > 0) {
        json_t *line = json_loads(text, JSON_DISABLE_EOF_CHECK, NULL);
        status = line != NULL ? read_event(profile, line, &sample, error) : LW_OK;
        json_decref(line);
    }
    free(text);
    fclose(file);
    return status;
}

void ort_profile_free(ort_profile *profile) {
    lw_list_free(&profile->events);
    lw_map_free(&profile->sizes[BY_NAME]);
    lw_map_free(&profile->sizes[BY_OP]);
    lw_text_free(&profile->ops_on_cpu);
    lw_arena_free(&profile->arena);
}

double ort_profile_bytes(const ort_profile *profile, const ort_node *node) {
    const size_t *bytes = lw_map_get(&profile->sizes[BY_NAME], node->name);
    bytes = bytes != NULL ? bytes : lw_map_get(&profile->sizes[BY_OP], node->op);
    return (double)(bytes != NULL ? *bytes : profile->largest) * profile->growth;
}

/* Nodes are saved in the order in which they run, so an unnamed one is the next of its operator. */
static ort_node *next_unnamed(const ort_graph *executed, const char *op, size_t *next) {
    for (size_t i = *next; i < executed->nodes.count; i++) {
        ort_node *node = ort_graph_node(executed, i);
        if (node->name[0] == '\0' && strcmp(node->op, op) == 0) {
            *next = i + 1;
            return node;
        }
    }
    return NULL;
}

static lw_status index_nodes(ort_graph *executed, lw_map *named) {
    for (size_t i = 0; i < executed->nodes.count; i++) {
        ort_node *node = ort_graph_node(executed, i);
        node->seconds = lw_arena_alloc(&executed->arena, ORT_PROFILED_SAMPLES, sizeof(double));
        if (node->seconds == NULL) {
            return LW_NO_MEMORY(executed->error);
        }
        for (size_t sample = 0; sample < ORT_PROFILED_SAMPLES; sample++) {
            node->seconds[sample] = -1;
        }
        LW_TRY(lw_map_put(named, node->name, node, executed->error));
    }
    return LW_OK;
}

lw_status ort_profile_time_nodes(const ort_profile *profile, ort_graph *executed) {
    const event *events = profile->events.items;
    lw_map named = {0};
    lw_status status = index_nodes(executed, &named);
    for (size_t i = 0, next = 0; status == LW_OK && i < profile->events.count; i++) {
        next = i > 0 && events[i].sample == events[i - 1].sample ? next : 0;
        ort_node *node = lw_map_get(&named, events[i].name);
        node = node != NULL ? node : next_unnamed(executed, events[i].op, &next);
        if (node != NULL && events[i].sample < ORT_PROFILED_SAMPLES) {
            node->seconds[events[i].sample] = (double)events[i].duration * 1e-6;
        }
    }
    lw_map_free(&named);
    return status;
}

/* Finding the layers of an .armnn file, and naming their results, which the file does not do. */
#include "formats/armnn/index.h"

#include <stdlib.h>
#include <string.h>

enum {
    ANY_CODE = 0,
    ANY_LAYER = 1,
    BINDABLE_ID = 1,
    SLOT_INDEX = 0,
    SLOT_CONTENT = 1,
    SMALLEST_SLOT = 8, /* Bytes. Tables can be shared, so a count alone proves little. */
};

static bool is_port(int64_t code) {
    return code == ARMNN_INPUT || code == ARMNN_OUTPUT;
}

static armnn_layer open_layer(lw_fb_table graph, size_t place) {
    lw_fb_table any = lw_fb_child_at(graph, ARMNN_GRAPH_LAYERS, place);
    armnn_layer layer = {.code = lw_fb_int(any, ANY_CODE, LW_UINT8, 0),
                         .table = lw_fb_child(any, ANY_LAYER)};
    layer.base = lw_fb_child(layer.table, 0);
    if (is_port(layer.code)) {
        layer.binding = (int32_t)lw_fb_int(layer.base, BINDABLE_ID, LW_INT32, 0);
        layer.base = lw_fb_child(layer.base, 0);
    }
    layer.index = (uint32_t)lw_fb_int(layer.base, ARMNN_BASE_INDEX, LW_UINT32, 0);
    layer.input_count = lw_fb_count(layer.base, ARMNN_BASE_INPUTS);
    layer.result_count = lw_fb_count(layer.base, ARMNN_BASE_OUTPUTS);
    return layer;
}

static uint32_t word_at(lw_bytes bytes, size_t at) {
    uint32_t word = 0;
    if (at < bytes.size && bytes.size - at >= sizeof word) {
        memcpy(&word, bytes.data + at, sizeof word);
    }
    return word;
}

/* The root may share its layout with a table near the end, which a cut file has lost. Its fields
 * still point to the layers, and to shorter lists of inputs and outputs that lie side by side. */
static bool has_orphaned_root(lw_bytes bytes) {
    size_t root = word_at(bytes, 0);
    int64_t layout = (int64_t)root - (int32_t)word_at(bytes, root);
    uint64_t starts[3];
    uint64_t counts[3];
    for (size_t i = 0; i < LW_COUNT(counts); i++) {
        size_t field = root + 4 + 4 * i;
        starts[i] = field + word_at(bytes, field);
        counts[i] = word_at(bytes, starts[i]);
    }
    return layout > (int64_t)bytes.size - 12 && counts[1] > 0 && counts[2] > 0 &&
           counts[0] >= counts[1] + counts[2] &&
           (starts[1] + 4 + 4 * counts[1] == starts[2] ||
            starts[2] + 4 + 4 * counts[2] == starts[1]);
}

/* Arm NN writes no identifier, so this goes by the root table. */
bool armnn_recognise(lw_bytes bytes) {
    if ((bytes.size >= 8 && memcmp(bytes.data + 4, "ARMN", 4) == 0) || has_orphaned_root(bytes)) {
        return true;
    }
    lw_fb_file file = {.bytes = bytes};
    lw_fb_table graph = lw_fb_root(&file);
    unsigned fields = lw_fb_field_count(graph);
    lw_array inputs = lw_fb_array(graph, ARMNN_GRAPH_INPUTS, LW_INT32);
    lw_array outputs = lw_fb_array(graph, ARMNN_GRAPH_OUTPUTS, LW_INT32);
    size_t layers = lw_fb_count(graph, ARMNN_GRAPH_LAYERS);
    if (file.damaged || fields < 3 || fields > 4 || inputs.data == NULL || outputs.data == NULL ||
        layers < lw_array_count(&inputs) + lw_array_count(&outputs) || layers == 0) {
        return false;
    }
    armnn_layer last = open_layer(graph, layers - 1);
    return file.damaged || (last.code != 0 && lw_fb_has(last.base, ARMNN_BASE_INPUTS) &&
                            lw_fb_has(last.base, ARMNN_BASE_OUTPUTS));
}

static lw_status read_layer(armnn_index *self, armnn_layer *layer, size_t *budget,
                            lw_error *error) {
    lw_bytes name = lw_fb_bytes(layer->base, ARMNN_BASE_NAME);
    size_t size = (layer->input_count + layer->result_count) * SMALLEST_SLOT + name.size;
    bool fits = !is_port(layer->code) && layer->code != ARMNN_CONSTANT;
    fits |= layer->input_count == (layer->code == ARMNN_OUTPUT) &&
            layer->result_count == (layer->code != ARMNN_OUTPUT);
    if (size > *budget || !fits || layer->base.at == 0) {
        return LW_FAIL(error, LW_ERROR_FORMAT,
                       "the Arm NN file is damaged: layer %zu has the wrong slots",
                       (size_t)(layer - self->layers));
    }
    *budget -= size;
    layer->name =
        lw_arena_substring(&self->arena, name.size > 0 ? name.data : (void *)"", name.size);
    layer->inputs = lw_arena_alloc(&self->arena, layer->input_count, sizeof *layer->inputs);
    layer->results = lw_arena_alloc(&self->arena, layer->result_count, sizeof *layer->results);
    if (layer->name == NULL || layer->inputs == NULL || layer->results == NULL) {
        return LW_NO_MEMORY(error);
    }
    for (uint32_t i = 0; i < layer->result_count; i++) {
        lw_fb_table slot = lw_fb_child_at(layer->base, ARMNN_BASE_OUTPUTS, i);
        layer->results[i] = (armnn_result){NULL, lw_fb_child(slot, SLOT_CONTENT), layer, i, false};
    }
    return LW_OK;
}

static int compare_indices(const void *a, const void *b) {
    uint32_t first = (*(armnn_layer *const *)a)->index;
    uint32_t second = (*(armnn_layer *const *)b)->index;
    return (first > second) - (first < second);
}

static lw_status connect(const armnn_index *self, armnn_layer **sorted, armnn_layer *layer,
                         lw_error *error) {
    for (size_t i = 0; i < layer->input_count; i++) {
        lw_fb_table slot = lw_fb_child_at(layer->base, ARMNN_BASE_INPUTS, i);
        size_t place = (size_t)lw_fb_int(slot, SLOT_INDEX, LW_UINT32, 0);
        uint32_t connection[2] = {0};
        lw_bytes bytes = lw_fb_struct(slot, SLOT_CONTENT, sizeof connection);
        if (bytes.size > 0) {
            memcpy(connection, bytes.data, sizeof connection);
        }
        const armnn_layer *key = &(armnn_layer){.index = connection[0]};
        armnn_layer **source = bsearch(&key, sorted, self->count, sizeof *sorted, compare_indices);
        if (bytes.size == 0 || source == NULL || connection[1] >= (*source)->result_count ||
            place >= layer->input_count || layer->inputs[place] != NULL) {
            return LW_FAIL(error, LW_ERROR_FORMAT,
                           "the Arm NN file is damaged: input %zu of layer \"%s\" is connected to "
                           "nothing",
                           i, layer->name);
        }
        layer->inputs[place] = &(*source)->results[connection[1]];
        layer->inputs[place]->is_used = true;
    }
    return LW_OK;
}

/* A name that is empty or taken gets the layer's place in the file. */
static lw_status take_name(armnn_index *self, const armnn_layer *layer, uint32_t slot,
                           armnn_result *result, const char **name, lw_error *error) {
    size_t place = (size_t)(layer - self->layers);
    const char *role = layer->code == ARMNN_INPUT ? "input" : "layer";
    *name = layer->name;
    if (layer->name[0] == '\0') {
        *name = lw_arena_format(&self->arena, "%s_%zu",
                                layer->code == ARMNN_OUTPUT ? "output" : role, place);
    }
    if (*name != NULL && slot > 0) {
        *name = lw_arena_format(&self->arena, "%s:%u", *name, (unsigned)slot);
    }
    while (*name != NULL && lw_map_get(&self->results, *name) != NULL) {
        *name = lw_arena_format(&self->arena, "%s_%zu", *name, place);
    }
    return *name != NULL ? lw_map_put(&self->results, *name, result, error) : LW_NO_MEMORY(error);
}

static lw_status name_results(armnn_index *self, armnn_layer *layer, lw_error *error) {
    for (uint32_t i = 0; i < layer->result_count; i++) {
        armnn_result *result = &layer->results[i];
        LW_TRY(result->name == NULL ? take_name(self, layer, i, result, &result->name, error)
                                    : LW_OK);
    }
    return LW_OK;
}

/* Users know inputs and outputs by their layers' names, so those are given out first. */
static lw_status name_all(armnn_index *self, lw_error *error) {
    armnn_layer *end = self->layers + self->count;
    for (armnn_layer *layer = self->layers; layer < end; layer++) {
        LW_TRY(layer->code == ARMNN_INPUT ? name_results(self, layer, error) : LW_OK);
    }
    for (armnn_layer *layer = self->layers; layer < end; layer++) {
        if (layer->code == ARMNN_OUTPUT) {
            armnn_result *source = layer->inputs[0];
            LW_TRY(take_name(self, layer, 0, source, &layer->port, error));
            if (source->name == NULL && source->layer->code != ARMNN_CONSTANT) {
                source->name = layer->port;
            }
        }
    }
    for (armnn_layer *layer = self->layers; layer < end; layer++) {
        LW_TRY(name_results(self, layer, error));
    }
    return LW_OK;
}

static lw_status build(armnn_index *self, lw_error *error) {
    self->graph = lw_fb_root(&self->file);
    self->count = lw_fb_count(self->graph, ARMNN_GRAPH_LAYERS);
    self->layers = lw_arena_alloc(&self->arena, self->count, sizeof *self->layers);
    armnn_layer **sorted = lw_arena_alloc(&self->arena, self->count, sizeof *sorted);
    if (self->layers == NULL || sorted == NULL) {
        return LW_NO_MEMORY(error);
    }
    size_t budget = self->file.bytes.size;
    for (size_t i = 0; i < self->count; i++) {
        self->layers[i] = open_layer(self->graph, i);
        sorted[i] = &self->layers[i];
        LW_TRY(read_layer(self, &self->layers[i], &budget, error));
    }
    qsort(sorted, self->count, sizeof *sorted, compare_indices);
    for (size_t i = 0; i < self->count; i++) {
        if (i > 0 && sorted[i]->index == sorted[i - 1]->index) {
            return LW_FAIL(error, LW_ERROR_FORMAT,
                           "the Arm NN file is damaged: two layers have the index %u",
                           (unsigned)sorted[i]->index);
        }
        LW_TRY(connect(self, sorted, &self->layers[i], error));
    }
    return name_all(self, error);
}

lw_status armnn_index_build(armnn_index *index, lw_error *error) {
    lw_status status = build(index, error);
    return index->file.damaged ? lw_fb_status(&index->file, "Arm NN", error) : status;
}

void armnn_index_free(armnn_index *index) {
    lw_map_free(&index->results);
    lw_arena_free(&index->arena);
}

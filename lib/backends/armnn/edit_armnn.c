/* Adding output layers to an .armnn file. A FlatBuffer's offsets only point forwards, so a new root
 * and the new layers go before the old bytes.
 *
 * Arm NN 20.08 looks for output number i at slot i of the layer that feeds it, and aborts if there
 * is none. It takes the first layer with that index, and skips output layers that are not listed.
 * So each layer gets such a stand-in, with as many slots as will be asked of it. */
#include "backends/armnn/source.h"

#include <stdlib.h>
#include <string.h>

enum {
    WORD = 4,
    ALIGNMENT = 16,
    OUTPUT_LAYER_TYPE = 3,
};

/* Arm NN 20.08 would misread the weights of a file that has a later feature than the first. */
static lw_status open_file(armnn_source *source) {
    LW_TRY(armnn_index_build(&source->index, source->error));
    lw_fb_table features = lw_fb_child(source->index.graph, ARMNN_GRAPH_FEATURES);
    for (unsigned place = 1; place < lw_fb_field_count(features); place++) {
        if (lw_fb_int(features, place, LW_UINT32, 0) != 0) {
            return LW_FAIL(source->error, LW_ERROR_UNSUPPORTED,
                           "the file was written by a later Arm NN than 20.08");
        }
    }
    for (size_t i = 0; i < source->index.count; i++) {
        armnn_layer *layer = &source->index.layers[i];
        if (layer->code == ARMNN_INPUT || layer->code == ARMNN_OUTPUT) {
            const char *name = layer->code == ARMNN_INPUT ? layer->results[0].name : layer->port;
            LW_TRY(lw_map_put(&source->bindings, name, &layer->binding, source->error));
        }
    }
    source->needs_copy = lw_fb_count(source->index.graph, ARMNN_GRAPH_OUTPUTS) > 1;
    return LW_OK;
}

/* Gives the place of the word. */
static size_t append(lw_text *copy, size_t value) {
    lw_text_append_bytes(copy, &(uint32_t){(uint32_t)value}, WORD);
    return copy->length - WORD;
}

static void point(lw_text *copy, size_t slot, size_t target) {
    if (!copy->failed) {
        memcpy(copy->data + slot, &(uint32_t){(uint32_t)(target - slot)}, WORD);
    }
}

/* Starts a table that `slot` points to. Its fields, a word apart, are appended next. */
static void begin_table(lw_text *copy, size_t slot, uint16_t fields, uint16_t words) {
    uint16_t layout[8] = {WORD + 2 * fields, WORD + WORD * words, 4, 8, 12, 16, 20};
    lw_text_append_bytes(copy, layout, sizeof layout);
    point(copy, slot, append(copy, sizeof layout));
}

/* Gives the place of the offset of its output slots. `source` is NULL for a stand-in. */
static size_t append_output(lw_text *copy, size_t slot, const armnn_result *source, uint32_t index,
                            int32_t id) {
    begin_table(copy, slot, 2, 2);
    append(copy, ARMNN_OUTPUT);
    begin_table(copy, append(copy, 0), 1, 1);
    begin_table(copy, append(copy, 0), 2, 2);
    size_t base = append(copy, 0);
    append(copy, (size_t)id);
    begin_table(copy, base, 5, 5);
    append(copy, index);
    size_t name = append(copy, 0);
    append(copy, OUTPUT_LAYER_TYPE);
    size_t inputs = append(copy, 0);
    size_t outputs = append(copy, 0);
    point(copy, name, append(copy, 0));
    point(copy, outputs, append(copy, 0)); /* Also ends the empty name. */
    point(copy, inputs, append(copy, source != NULL));
    if (source != NULL) {
        begin_table(copy, append(copy, 0), 2, 3);
        append(copy, 0);
        append(copy, source->layer->index);
        append(copy, source->slot);
    }
    return outputs;
}

/* Gives the place of the first entry. */
static size_t append_list(lw_text *copy, size_t slot, size_t count) {
    point(copy, slot, append(copy, count));
    size_t first = copy->length;
    for (size_t i = 0; i < count; i++) {
        append(copy, 0);
    }
    return first;
}

/* The first number from which `count` + 1 are free, both as indices and as binding ids. */
static lw_status find_free_ids(const armnn_source *source, size_t count, int32_t *first) {
    int64_t last = 0;
    for (size_t i = 0; i < source->index.count; i++) {
        const armnn_layer *layer = &source->index.layers[i];
        last = layer->index > last ? layer->index : last;
        last = layer->binding > last ? layer->binding : last;
    }
    if (last + (int64_t)count >= INT32_MAX) {
        return LW_FAIL(source->error, LW_ERROR_LIMIT, "no binding ids are left for more outputs");
    }
    *first = (int32_t)last + 1;
    return LW_OK;
}

static void append_bindings(lw_text *copy, size_t slot, const armnn_index *index, int64_t code,
                            const int32_t *added, size_t added_count) {
    size_t count = added_count;
    for (size_t i = 0; i < index->count; i++) {
        count += index->layers[i].code == code;
    }
    point(copy, slot, append(copy, count));
    for (size_t i = 0; i < index->count; i++) {
        if (index->layers[i].code == code) {
            append(copy, (size_t)index->layers[i].binding);
        }
    }
    for (size_t i = 0; i < added_count; i++) {
        append(copy, (size_t)added[i]);
    }
}

/* Gives the place of the offset of the layers. The ports are listed by binding id, which the first
 * feature announces. */
static size_t append_root(lw_text *copy, const armnn_index *index, const int32_t *ids,
                          size_t count) {
    size_t root = append(copy, 0);
    lw_text_append(copy, "ARMN");
    size_t slots[4];
    begin_table(copy, root, LW_COUNT(slots), LW_COUNT(slots));
    for (size_t i = 0; i < LW_COUNT(slots); i++) {
        slots[i] = append(copy, 0);
    }
    append_bindings(copy, slots[ARMNN_GRAPH_INPUTS], index, ARMNN_INPUT, NULL, 0);
    append_bindings(copy, slots[ARMNN_GRAPH_OUTPUTS], index, ARMNN_OUTPUT, ids, count);
    begin_table(copy, slots[ARMNN_GRAPH_FEATURES], 1, 1);
    append(copy, 1);
    return slots[ARMNN_GRAPH_LAYERS];
}

typedef struct stand_in {
    size_t slot_count;
    size_t slots; /* Their place in the copy. */
} stand_in;

static void count_slots(const armnn_index *index, lw_names names, stand_in *stand_ins) {
    size_t outputs = 0;
    for (size_t i = 0; i < index->count; i++) {
        stand_ins[i].slot_count = index->layers[i].result_count > 0;
    }
    for (size_t i = 0; i < index->count; i++) {
        if (index->layers[i].code == ARMNN_OUTPUT) {
            stand_ins[index->layers[i].inputs[0]->layer - index->layers].slot_count = ++outputs;
        }
    }
    for (size_t i = 0; i < names.count; i++) {
        const armnn_result *result = lw_map_get(&index->results, names.values[i]);
        stand_ins[result->layer - index->layers].slot_count = ++outputs;
    }
}

/* The layers are the stand-ins, the file's own, and the new outputs. */
static lw_status expose(armnn_source *source, lw_names names, int32_t *ids, lw_text *copy) {
    armnn_index *index = &source->index;
    int32_t unused = 0;
    LW_TRY(find_free_ids(source, names.count, &unused));
    stand_in *stand_ins = calloc(index->count, sizeof *stand_ins);
    if (stand_ins == NULL) {
        return LW_NO_MEMORY(source->error);
    }
    count_slots(index, names, stand_ins);
    for (size_t i = 0; i < names.count; i++) {
        ids[i] = unused + 1 + (int32_t)i;
    }
    size_t list = append_list(copy, append_root(copy, index, ids, names.count),
                              2 * index->count + names.count);
    for (size_t i = 0; i < index->count; i++) {
        size_t slots = append_output(copy, list + i * WORD, NULL, index->layers[i].index, unused);
        stand_ins[i].slots = append_list(copy, slots, stand_ins[i].slot_count);
    }
    for (size_t i = 0; i < names.count; i++) {
        append_output(copy, list + (2 * index->count + i) * WORD,
                      lw_map_get(&index->results, names.values[i]), (uint32_t)ids[i], ids[i]);
    }
    while (!copy->failed && copy->length % ALIGNMENT != 0) {
        append(copy, 0);
    }
    for (size_t i = 0; i < index->count; i++) {
        point(copy, list + (index->count + i) * WORD,
              copy->length + lw_fb_child_at(index->graph, ARMNN_GRAPH_LAYERS, i).at);
        for (size_t slot = 0; slot < stand_ins[i].slot_count; slot++) {
            point(copy, stand_ins[i].slots + slot * WORD,
                  copy->length + lw_fb_child_at(index->layers[i].base, ARMNN_BASE_OUTPUTS, 0).at);
        }
    }
    free(stand_ins);
    lw_text_append_bytes(copy, index->file.bytes.data, index->file.bytes.size);
    return lw_text_status(copy, source->error);
}

const armnn_editor armnn_edit_armnn = {open_file, expose};

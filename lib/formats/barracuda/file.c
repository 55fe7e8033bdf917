/* Parsing a .nn file. Numbers are little-endian, and a list or a string starts with its length. */
#include "formats/barracuda/file.h"

#include <inttypes.h>
#include <string.h>

enum {
    KNOWN_VERSION = 16,
    LOWEST_VERSION = 10, /* Other versions in this range are recognised, in order to be named. */
    HIGHEST_VERSION = 31,
    WORD = 4,
    SMALLEST_LAYER = 14 * WORD,
    SMALLEST_WEIGHT = 6 * WORD,
};

/* The first failure is kept, and all that is read after it is empty. */
typedef struct cursor {
    lw_bytes rest;
    lw_arena *arena;
    lw_error *error;
    lw_status status;
} cursor;

static void run_out(cursor *self) {
    if (self->status == LW_OK) {
        self->status = LW_FAIL(self->error, LW_ERROR_FORMAT,
                               "the Barracuda file is cut short or damaged: its list of layers "
                               "goes past its end");
    }
}

static void take(cursor *self, void *value, size_t size) {
    if (self->status != LW_OK || self->rest.size < size) {
        run_out(self);
        return;
    }
    memcpy(value, self->rest.data, size);
    self->rest = (lw_bytes){self->rest.data + size, self->rest.size - size};
}

static int64_t take_int(cursor *self) {
    int32_t value = 0;
    take(self, &value, sizeof value);
    return value;
}

static int64_t take_long(cursor *self) {
    int64_t value = 0;
    take(self, &value, sizeof value);
    return value;
}

static double take_float(cursor *self) {
    float value = 0;
    take(self, &value, sizeof value);
    return value;
}

/* Makes room for a list whose items take at least `stored` bytes of the file, and for one more. */
static void *open_list(cursor *self, size_t stored, size_t size, size_t *count) {
    int64_t length = take_int(self);
    *count = 0;
    if (self->status != LW_OK || length < 0 || (size_t)length > self->rest.size / stored) {
        run_out(self);
        return NULL;
    }
    void *items = lw_arena_alloc(self->arena, (size_t)length + 1, size);
    self->status = items != NULL ? LW_OK : LW_NO_MEMORY(self->error);
    *count = items != NULL ? (size_t)length : 0;
    return items;
}

static const char *take_string(cursor *self) {
    size_t length = 0;
    char *string = open_list(self, 1, 1, &length);
    if (string == NULL) {
        return "";
    }
    take(self, string, length);
    return string;
}

static lw_ints take_ints(cursor *self) {
    size_t count = 0;
    int64_t *values = open_list(self, WORD, sizeof *values, &count);
    for (size_t i = 0; i < count; i++) {
        values[i] = take_int(self);
    }
    return (lw_ints){values, count};
}

static lw_names take_names(cursor *self) {
    size_t count = 0;
    const char **values = open_list(self, WORD, sizeof *values, &count);
    for (size_t i = 0; i < count; i++) {
        values[i] = take_string(self);
    }
    return (lw_names){values, count};
}

static void take_layer(cursor *self, nn_layer *layer) {
    layer->name = take_string(self);
    layer->type = take_int(self);
    layer->activation = take_int(self);
    take_long(self); /* Unused. */
    layer->pad = take_ints(self);
    layer->stride = take_ints(self);
    layer->pool = take_ints(self);
    layer->axis = take_int(self);
    layer->alpha = take_float(self);
    layer->beta = take_float(self);
    take_int(self); /* Unused. */
    layer->inputs = take_names(self);
    layer->weights = open_list(self, SMALLEST_WEIGHT, sizeof(nn_weight), &layer->weight_count);
    for (size_t i = 0; i < layer->weight_count; i++) {
        nn_weight *weight = &layer->weights[i];
        weight->name = take_string(self);
        weight->dims = take_ints(self);
        weight->offset = take_long(self);
        weight->item_size = take_int(self);
        weight->length = take_int(self);
    }
}

static void take_lists(cursor *self, nn_file *file) {
    file->inputs = open_list(self, WORD, sizeof(nn_input), &file->input_count);
    for (size_t i = 0; i < file->input_count; i++) {
        file->inputs[i].name = take_string(self);
        file->inputs[i].shape = take_ints(self);
    }
    file->outputs = take_names(self);
    file->memories = open_list(self, WORD, sizeof(nn_memory), &file->memory_count);
    for (size_t i = 0; i < file->memory_count; i++) {
        file->memories[i].input.shape = take_ints(self);
        file->memories[i].input.name = take_string(self);
        file->memories[i].output = take_string(self);
    }
    file->layers = open_list(self, SMALLEST_LAYER, sizeof(nn_layer), &file->layer_count);
    for (size_t i = 0; i < file->layer_count; i++) {
        take_layer(self, &file->layers[i]);
    }
}

static lw_status place_weight(nn_weight *weight, lw_bytes data, lw_error *error) {
    if (weight->item_size != WORD || weight->dims.count != 4) {
        return LW_FAIL(error, LW_ERROR_UNSUPPORTED,
                       "weight \"%s\" has %zu axes and elements of %" PRId64
                       " bytes; only 4 axes of float32 are read",
                       weight->name, weight->dims.count, weight->item_size);
    }
    const int64_t *dims = weight->dims.values;
    lw_shape shape = LW_SHAPE(dims[0], dims[1], dims[2], dims[3]);
    if (weight->length < 0 || weight->offset < 0 || lw_shape_count(&shape) != weight->length) {
        return LW_FAIL(error, LW_ERROR_FORMAT,
                       "the Barracuda file is damaged: the length of weight \"%s\" does not fit "
                       "its shape",
                       weight->name);
    }
    if (weight->offset > (int64_t)(data.size / WORD) - weight->length) {
        return LW_FAIL(error, LW_ERROR_FORMAT,
                       "the Barracuda file is cut short: weight \"%s\" lies past its end",
                       weight->name);
    }
    weight->array = (lw_array){LW_FLOAT32, shape, (void *)(data.data + weight->offset * WORD)};
    return LW_OK;
}

bool nn_recognise(lw_bytes bytes) {
    int64_t version = 0;
    if (bytes.size >= sizeof version) {
        memcpy(&version, bytes.data, sizeof version);
    }
    /* A safetensors file also starts with a small number, but goes on with JSON. */
    return version >= LOWEST_VERSION && version <= HIGHEST_VERSION &&
           (bytes.size < 12 || (bytes.data[10] == 0 && bytes.data[11] == 0));
}

lw_status nn_parse(lw_bytes bytes, lw_arena *arena, nn_file *file, lw_error *error) {
    cursor self = {bytes, arena, error, LW_OK};
    int64_t version = take_long(&self);
    if (version != KNOWN_VERSION) {
        return LW_FAIL(error, LW_ERROR_UNSUPPORTED,
                       "it is a Barracuda file of version %" PRId64 ", and only version %d has a "
                       "published layout; use the ONNX model that Unity made it from",
                       version, KNOWN_VERSION);
    }
    take_lists(&self, file);
    LW_TRY(self.status);
    for (size_t i = 0; i < file->layer_count; i++) {
        for (size_t j = 0; j < file->layers[i].weight_count; j++) {
            LW_TRY(place_weight(&file->layers[i].weights[j], self.rest, error));
        }
    }
    return LW_OK;
}

/* Writing the model file. The main graph's weights go from their mapping straight to the stream. */
#include "choose.h"
#include "graph.h"
#include "wire.h"

#include <layerwalk/output.h>
#include <layerwalk/source.h>

#include <stdlib.h>
#include <string.h>

enum {
    MODEL_IR_VERSION = 1,
    MODEL_PRODUCER = 2,
    MODEL_PRODUCER_VERSION = 3,
    MODEL_GRAPH = 7,
    MODEL_OPSET = 8,
    OPSET_DOMAIN = 1,
    OPSET_VERSION = 2,
    /* The first in which weights need not be listed among the inputs. */
    LOWEST_IR_VERSION = 4,
};

/* Protobuf's readers refuse 2 GiB; this leaves room for the graph. */
static const size_t most_weight_bytes = 1900000000;

/* A weight's field, up to the elements that follow it. */
typedef struct piece {
    lw_text start;
    lw_array elements;
} piece;

typedef struct writer {
    const lw_network *network;
    const lw_export_part *part;
    lw_weight_file file;
    lw_encoder encoder;
    piece *pieces;
    lw_text header;
} writer;

static bool is_inside_part(const lw_export_part *part, const lw_layer *layer) {
    for (; layer != NULL; layer = lw_graph_owner(lw_layer_graph(layer))) {
        for (size_t i = 0; i < part->layer_count; i++) {
            if (part->layers[i] == layer) {
                return true;
            }
        }
    }
    return false;
}

static bool needs_weight_file(const writer *self) {
    size_t bytes = 0;
    for (size_t id = 0; id < lw_network_tensor_count(self->network); id++) {
        const lw_tensor *tensor = lw_network_tensor(self->network, id);
        bool used = self->part == NULL;
        for (size_t i = 0;
             !used && lw_tensor_constant(tensor) != NULL && i < lw_tensor_user_count(tensor); i++) {
            used = is_inside_part(self->part, lw_tensor_user(tensor, i));
        }
        bytes += used && lw_tensor_constant(tensor) != NULL
                     ? lw_array_bytes(lw_tensor_constant(tensor))
                     : 0;
    }
    return bytes > most_weight_bytes;
}

static int ir_version_for(int opset) {
    /* The first opset of each version after the lowest. */
    static const int first_opsets[] = {10, 11, 12, 15, 19, 21, 23, 24, 25};
    int version = LOWEST_IR_VERSION;
    for (size_t i = 0; i < LW_COUNT(first_opsets); i++) {
        version += opset >= first_opsets[i];
    }
    return version;
}

static void import_opset(lw_text *header, const char *domain, int64_t version) {
    lw_text opset = {0};
    lw_pb_put_string(&opset, OPSET_DOMAIN, domain);
    lw_pb_put_number(&opset, OPSET_VERSION, (uint64_t)version);
    lw_pb_put_message(header, MODEL_OPSET, &opset);
}

static void encode_header(writer *self, size_t graph_size) {
    const lw_network_source *source = lw_network_get_source(self->network);
    int opset = self->encoder.scribe.opset;
    if (self->encoder.repeats_source) {
        lw_text_append_bytes(&self->header, source->header.bytes, source->header.size);
        if (source->ir_version < LOWEST_IR_VERSION) {
            /* Of two values of one field, the later counts. */
            lw_pb_put_number(&self->header, MODEL_IR_VERSION, LOWEST_IR_VERSION);
        }
    } else {
        lw_pb_put_number(&self->header, MODEL_IR_VERSION, (uint64_t)ir_version_for(opset));
        lw_pb_put_string(&self->header, MODEL_PRODUCER, "layerwalk");
        lw_pb_put_string(&self->header, MODEL_PRODUCER_VERSION, lw_version());
        import_opset(&self->header, "", opset);
        lw_text_append_bytes(&self->header, source->notes.bytes, source->notes.size);
    }
    lw_pb_put_header(&self->header, MODEL_GRAPH, graph_size);
}

static lw_status put(FILE *stream, const lw_text *start, const lw_array *elements,
                     lw_error *error) {
    LW_TRY(lw_text_status(start, error));
    fwrite(lw_text_string(start), 1, start->length, stream);
    if (elements != NULL && lw_array_bytes(elements) > 0) {
        fwrite(elements->data, 1, lw_array_bytes(elements), stream);
    }
    return LW_OK;
}

static lw_status write_model(writer *self, FILE *stream, lw_error *error) {
    const lw_list *weights = &self->encoder.scribe.weights;
    LW_TRY(lw_encode_graph(&self->encoder, error));
    self->pieces = calloc(weights->count + 1, sizeof *self->pieces);
    if (self->pieces == NULL) {
        return LW_NO_MEMORY(error);
    }
    size_t size = self->encoder.fields.length;
    for (size_t i = 0; i < weights->count; i++) {
        piece *next = &self->pieces[i];
        lw_encode_weight(&next->start, (const lw_weight *)weights->items + i, &self->file,
                         &next->elements);
        size += next->start.length + lw_array_bytes(&next->elements);
    }
    encode_header(self, size);
    LW_TRY(put(stream, &self->header, NULL, error));
    LW_TRY(put(stream, &self->encoder.fields, NULL, error));
    for (size_t i = 0; i < weights->count; i++) {
        LW_TRY(put(stream, &self->pieces[i].start, &self->pieces[i].elements, error));
    }
    return LW_OK;
}

static lw_status open_beside(const lw_network *network, const char *path, lw_output *output,
                             lw_error *error) {
    LW_TRY(lw_protect_model(network, path, error));
    return lw_output_open(output, path, error);
}

static lw_status write_with_weight_file(writer *self, FILE *stream, const char *path,
                                        lw_error *error) {
    char *data_path = NULL;
    if (asprintf(&data_path, "%s.data", path) < 0) {
        return LW_NO_MEMORY(error);
    }
    lw_output data;
    lw_status status = open_beside(self->network, data_path, &data, error);
    if (status == LW_OK) {
        const char *slash = strrchr(data_path, '/');
        self->file = (lw_weight_file){slash != NULL ? slash + 1 : data_path, data.stream, 0};
        status = lw_output_close(&data, write_model(self, stream, error), error);
    }
    free(data_path);
    return status;
}

/* `path` is that of the stream, or NULL if it has none. */
static lw_status export(const lw_network *network, const lw_export_options *options, FILE *stream,
                        const char *path, lw_error *error) {
    const lw_export_options defaults = {0};
    options = options != NULL ? options : &defaults;
    lw_opset_choice choice;
    LW_TRY(lw_choose_opset(network, options, &choice, error));
    writer self = {.network = network, .part = options->part};
    self.encoder = (lw_encoder){
        .scribe = {.network = network, .opset = choice.opset, .is_literal = options->is_literal},
        .part = options->part,
        .repeats_source = choice.repeats_source,
        .file = &self.file,
    };
    lw_status status = LW_OK;
    if (!needs_weight_file(&self)) {
        status = write_model(&self, stream, error);
    } else if (path != NULL) {
        status = write_with_weight_file(&self, stream, path, error);
    } else {
        status = LW_FAIL(error, LW_ERROR_LIMIT, "the weights are too large for one stream");
    }
    for (size_t i = 0; self.pieces != NULL && i < self.encoder.scribe.weights.count; i++) {
        lw_text_free(&self.pieces[i].start);
    }
    free(self.pieces);
    lw_encoder_free(&self.encoder);
    lw_text_free(&self.header);
    return status;
}

lw_status lw_export(const lw_network *network, const lw_export_options *options, const char *path,
                    lw_error *error) {
    lw_output output;
    LW_TRY(open_beside(network, path, &output, error));
    return lw_output_close(&output, export(network, options, output.stream, path, error), error);
}

lw_status lw_export_to_stream(const lw_network *network, const lw_export_options *options,
                              FILE *stream, lw_error *error) {
    return export(network, options, stream, NULL, error);
}

lw_status lw_export_array(const char *name, const lw_array *array, const char *path,
                          lw_error *error) {
    lw_output output;
    LW_TRY(lw_output_open(&output, path, error));
    lw_text start = {0};
    lw_wire_tensor_start(&start, name, array);
    lw_status status = put(output.stream, &start, array, error);
    lw_text_free(&start);
    return lw_output_close(&output, status, error);
}

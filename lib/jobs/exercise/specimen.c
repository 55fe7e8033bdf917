/* Writing a sketch, loading it again, and running it on the reference. */
#include "jobs/exercise/specimen.h"

#include "graph/network.h"

#include <layerwalk/export.h>

#include <errno.h>
#include <string.h>
#include <unistd.h>

enum {
    NEWEST_OPSET = 26, /* Runtimes lag behind ONNX, and would only refuse a later one. */
};

/* Shape rules resolve an axis that counts from the end, and automatic padding. A backend is to get
 * them as they were drawn. */
static void restore_spelling(lw_layer *layer) {
    static const char *const resolved[] = {"axis", "padding"};
    lw_kind kind = layer->descriptor.kind;
    for (size_t i = 0; layer->stated != NULL && i < LW_COUNT(resolved); i++) {
        const lw_field *field = lw_kind_find_field(kind, resolved[i]);
        if (field != NULL) {
            lw_field_set(&layer->descriptor, field, lw_field_get(layer->stated, field));
        }
    }
    if (layer->stated != NULL && kind == LW_KIND_REDUCE) {
        layer->descriptor.as.reduce.axes = layer->stated->as.reduce.axes;
    }
}

static lw_status write_network(const lw_network *network, int opset, const char *path,
                               lw_error *error) {
    unlink(path);
    FILE *stream = fopen(path, "wbxe");
    if (stream == NULL) {
        return LW_FAIL(error, LW_ERROR_IO, "cannot write %s: %s", path, strerror(errno));
    }
    lw_export_options options = {.opset = opset, .is_literal = true};
    lw_status status = lw_export_to_stream(network, &options, stream, error);
    if (status == LW_ERROR_UNSUPPORTED || status == LW_ERROR_INVALID) {
        options.opset = 0;
        status = lw_export_to_stream(network, &options, stream, error);
    }
    bool is_written = ferror(stream) == 0;
    return fclose(stream) == 0 && is_written
               ? status
               : LW_FAIL(error, LW_ERROR_IO, "cannot write %s: %s", path, strerror(errno));
}

static lw_status write_sketch(const lw_sketch *sketch, const char *path, lw_error *error) {
    lw_network *network = NULL;
    LW_TRY(lw_sketch_build(sketch, &network, error));
    for (size_t id = 0; id < network->layers.count; id++) {
        restore_spelling(((lw_layer **)network->layers.items)[id]);
    }
    lw_status status = write_network(network, sketch->opset, path, error);
    lw_network_free(network);
    return status;
}

static lw_status give_inputs(void *context, size_t index, lw_array *inputs, lw_error *error) {
    (void)index;
    (void)error;
    const lw_specimen *self = context;
    const lw_graph *graph = lw_network_graph(self->network);
    for (size_t i = 0; i < lw_graph_input_count(graph); i++) {
        inputs[i] = self->values[lw_graph_input(graph, i)->id];
    }
    return LW_OK;
}

static lw_status keep_results(void *context, const lw_layer *layer, lw_error *error) {
    lw_specimen *self = context;
    const lw_step *step = lw_layer_step(layer);
    for (const lw_value *value = step->outputs; value < step->outputs + step->output_count;
         value++) {
        lw_array *kept = &self->values[value->tensor->id];
        *kept = value->array;
        kept->data = lw_arena_copy(&self->arena, kept->data, lw_array_bytes(kept), 1);
        LW_TRY(kept->data != NULL ? LW_OK : LW_NO_MEMORY(error));
    }
    return LW_OK;
}

static lw_status compute(lw_specimen *self, const lw_sketch *sketch, lw_error *error) {
    size_t count = lw_network_tensor_count(self->network);
    self->values = lw_arena_alloc(&self->arena, count, sizeof *self->values);
    if (self->values == NULL) {
        return LW_NO_MEMORY(error);
    }
    for (size_t id = 0; id < count; id++) {
        self->values[id] = lw_network_tensor(self->network, id)->array;
    }
    for (size_t i = 0; i < sketch->tensor_count; i++) {
        const lw_tensor *tensor = lw_network_find_tensor(self->network, sketch->tensors[i].name);
        if (tensor != NULL && tensor->role == LW_TENSOR_INPUT) {
            self->values[tensor->id] = sketch->tensors[i].array;
        }
    }
    self->feed = (lw_feed){.sample_count = 1, .sample = give_inputs, .self = self};
    return lw_run(self->network, "reference:threads=1", &self->feed,
                  &(lw_visitor){.layer = keep_results}, self, error);
}

/* For a reason that only means that the sketch is no case. */
static lw_status pass_over(lw_status status) {
    return status == LW_ERROR_MEMORY || status == LW_ERROR_IO ? status : LW_OK;
}

lw_status lw_specimen_open(lw_specimen *specimen, const lw_workshop *workshop,
                           const lw_sketch *sketch, bool *is_valid) {
    const lw_specification *specification = workshop->options->specification;
    lw_error *error = workshop->error;
    lw_specimen_close(specimen);
    lw_status status = write_sketch(sketch, workshop->path, error);
    status =
        status == LW_OK ? lw_network_load(workshop->path, NULL, &specimen->network, error) : status;
    int opset = status == LW_OK ? specimen->network->source.opset : 0;
    *is_valid = status == LW_OK && (opset <= NEWEST_OPSET || opset == sketch->opset);
    size_t count = *is_valid ? lw_network_layer_count(specimen->network) : 0;
    for (size_t id = 0; id < count; id++) {
        *is_valid = *is_valid && lw_onnx_allows(lw_network_layer(specimen->network, id), opset);
    }
    if (*is_valid && specification != NULL) {
        LW_TRY(lw_specification_admits(specification, specimen->network, is_valid, error));
        specimen->is_forbidden = !*is_valid;
    }
    status = *is_valid ? compute(specimen, sketch, error) : status;
    *is_valid = *is_valid && status == LW_OK;
    for (size_t id = 0; *is_valid && id < count; id++) {
        *is_valid = lw_result_is_defined(specimen, lw_network_layer(specimen->network, id));
    }
    return pass_over(status);
}

void lw_specimen_close(lw_specimen *specimen) {
    lw_network_free(specimen->network);
    lw_arena_free(&specimen->arena);
    *specimen = (lw_specimen){0};
}

/* layerwalk-runner-armnn: an untouched run, then runs of copies that have the wanted tensors as
 * further outputs, as many at a time as memory allows. */
#include "backends/armnn/engine.h"
#include "backends/armnn/source.h"
#include "backends/runner/child/kept.h"

#include <string.h>

enum {
    MOST_EXPOSED = 512, /* A copy grows with the square of this, and Arm NN limits its tables. */
};

typedef struct tracer {
    lw_server *server;
    const armnn_editor *editor;
    armnn_source source;
    lw_network *network;
    armnn_request request; /* For the untouched model. */
    int32_t *outputs;      /* Its ids, with room for those of a copy after them. */
    const char **exposed;
    armnn_session *untouched;
    armnn_session *traced;
    size_t traced_end; /* Where the tensors of that session start and end among the wanted. */
    size_t traced_start;
} tracer;

static lw_status find_ports(tracer *self, lw_strings names, int32_t *ids) {
    for (size_t i = 0; i < names.count; i++) {
        const int32_t *id = lw_map_get(&self->source.bindings, names.values[i]);
        if (id == NULL) {
            return LW_FAIL(self->server->error, LW_ERROR_BACKEND, "Arm NN cannot bind \"%s\"",
                           names.values[i]);
        }
        ids[i] = *id;
    }
    return LW_OK;
}

static bool can_trace(const tracer *self, const char *name) {
    const lw_tensor *tensor = lw_network_find_tensor(self->network, name);
    return tensor != NULL && lw_tensor_graph(tensor) == lw_network_graph(self->network) &&
           lw_map_get(&self->source.index.results, name) != NULL;
}

static bool needs_exposing(const tracer *self, const char *name) {
    return can_trace(self, name) && lw_map_get(&self->source.bindings, name) == NULL;
}

/* With the first `count` of `exposed`. */
static lw_status open_copy(tracer *self, size_t count, armnn_session **session) {
    lw_text copy = {0};
    armnn_request request = self->request;
    lw_status status = self->editor->expose(&self->source, (lw_names){self->exposed, count},
                                            self->outputs + request.output_count, &copy);
    request.model = (lw_bytes){(const uint8_t *)copy.data, copy.length};
    request.output_count += count;
    status = status == LW_OK ? armnn_open(&request, session, self->server->error) : status;
    lw_text_free(&copy);
    return status;
}

/* Loads a copy with the wanted tensors from `start` on that fit in memory. Arm NN and this program
 * each hold one of every output. */
static lw_status open_traced(tracer *self, size_t start) {
    const lw_server *server = self->server;
    size_t count = 0;
    size_t bytes = 0;
    size_t end = start;
    for (; end < server->tensors.count; end++) {
        const char *name = server->tensors.values[end];
        if (needs_exposing(self, name)) {
            const lw_array *array = &lw_network_find_tensor(self->network, name)->array;
            bytes += lw_shape_count(&array->shape) > 0 ? lw_array_bytes(array) : 0;
            if (count == MOST_EXPOSED || (count > 0 && bytes > server->memory / 2)) {
                break;
            }
            self->exposed[count++] = name;
        }
    }
    armnn_close(self->traced);
    self->traced = NULL;
    self->traced_start = start;
    self->traced_end = end;
    return count > 0 ? open_copy(self, count, &self->traced) : LW_OK;
}

/* Arm NN gives a scalar one axis. */
static lw_status send_array(tracer *self, const char *type, const char *name, lw_array array) {
    const lw_tensor *tensor = lw_network_find_tensor(self->network, name);
    if (tensor != NULL && tensor->array.shape.rank == 0 && lw_array_count(&array) == 1) {
        array.shape.rank = 0;
    }
    return lw_server_send(self->server, lw_message_for_array(type, name, &array), &array);
}

static lw_status send_values(tracer *self, const lw_array *results) {
    const lw_server *server = self->server;
    size_t next = server->outputs.count;
    for (size_t i = self->traced_start; i < self->traced_end; i++) {
        const char *name = server->tensors.values[i];
        if (needs_exposing(self, name)) {
            LW_TRY(send_array(self, "value", name, results[next++]));
            continue;
        }
        for (size_t port = 0; port < server->outputs.count; port++) {
            if (strcmp(server->outputs.values[port], name) == 0) {
                LW_TRY(send_array(self, "value", name, results[port]));
                break;
            }
        }
    }
    return LW_OK;
}

static bool are_equal(const lw_array *a, const lw_array *b, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (!lw_same_bits(&a[i], &b[i])) {
            return false;
        }
    }
    return true;
}

static lw_status trace_sample(tracer *self, size_t sample) {
    lw_server *server = self->server;
    const lw_array *untouched = NULL;
    bool is_exact = true;
    LW_TRY(lw_server_fetch(server, sample));
    LW_TRY(armnn_run(self->untouched, server->sample, &untouched, server->error));
    LW_TRY(lw_server_begin_sample(server, sample));
    for (size_t start = 0; start < server->tensors.count; start = self->traced_end) {
        bool is_open = self->traced_start == start && self->traced_end > start;
        LW_TRY(is_open ? LW_OK : open_traced(self, start));
        const lw_array *results = untouched;
        if (self->traced != NULL) {
            LW_TRY(armnn_run(self->traced, server->sample, &results, server->error));
        }
        is_exact = is_exact && are_equal(untouched, results, server->outputs.count);
        LW_TRY(send_values(self, results));
    }
    for (size_t i = 0; i < server->outputs.count; i++) {
        LW_TRY(send_array(self, "output", server->outputs.values[i], untouched[i]));
    }
    return lw_server_end_sample(server, is_exact ? LW_FIDELITY_EXACT : LW_FIDELITY_CHANGED);
}

static lw_status prepare(tracer *self, const char *device) {
    lw_server *server = self->server;
    lw_arena *arena = &server->arena;
    int32_t *inputs = lw_arena_alloc(arena, server->inputs.count, sizeof *inputs);
    self->outputs =
        lw_arena_alloc(arena, server->outputs.count + server->tensors.count, sizeof(int32_t));
    self->exposed = lw_arena_alloc(arena, server->tensors.count, sizeof *self->exposed);
    if (inputs == NULL || self->outputs == NULL || self->exposed == NULL) {
        return LW_NO_MEMORY(server->error);
    }
    LW_TRY(lw_network_load(server->model, NULL, &self->network, server->error));
    LW_TRY(lw_file_map(server->model, &self->source.index.file.bytes, server->error));
    LW_TRY(self->editor->open(&self->source));
    LW_TRY(find_ports(self, server->inputs, inputs));
    LW_TRY(find_ports(self, server->outputs, self->outputs));
    self->request = (armnn_request){
        .model = self->source.index.file.bytes,
        .is_tflite = self->editor == &armnn_edit_tflite,
        .device = device,
        .inputs = inputs,
        .input_count = server->inputs.count,
        .outputs = self->outputs,
        .output_count = server->outputs.count,
    };
    return self->source.needs_copy ? open_copy(self, 0, &self->untouched)
                                   : armnn_open(&self->request, &self->untouched, server->error);
}

static lw_status trace(tracer *self) {
    lw_server *server = self->server;
    lw_attribute device = {"device", "CpuRef"};
    const char *version = NULL;
    const char *devices = NULL;
    LW_TRY(lw_options_merge(server->options, &device, 1, server->error));
    LW_TRY(armnn_probe(&version, &devices, server->error));
    LW_TRY(prepare(self, device.value));
    LW_TRY(lw_server_prepared(server, version, (lw_attributes){&device, 1},
                              "tensors made outputs of the model", (lw_numerics){0}));
    for (size_t sample = 0; sample < server->sample_count; sample++) {
        LW_TRY(trace_sample(self, sample));
    }
    return LW_OK;
}

static lw_status run(lw_server *server) {
    bool is_tflite = strcmp(server->format, "tflite") == 0;
    if (!is_tflite && strcmp(server->format, "armnn") != 0) {
        return LW_FAIL(server->error, LW_ERROR_UNSUPPORTED,
                       "it runs Arm NN and TFLite models, and the format of this one is %s",
                       server->format);
    }
    tracer self = {.server = server,
                   .editor = is_tflite ? &armnn_edit_tflite : &armnn_edit_armnn,
                   .source.error = server->error};
    lw_status status = trace(&self);
    armnn_close(self.traced);
    armnn_close(self.untouched);
    lw_map_free(&self.source.bindings);
    armnn_index_free(&self.source.index);
    lw_file_unmap(&self.source.index.file.bytes);
    lw_network_free(self.network);
    return status;
}

static lw_status probe(lw_server *server) {
    const char *version = NULL;
    const char *devices = NULL;
    LW_TRY(armnn_probe(&version, &devices, server->error));
    return lw_server_found(server, version, devices);
}

int main(void) {
    static const lw_service service = {probe, run, NULL};
    return lw_serve(&service);
}

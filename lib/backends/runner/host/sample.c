/* A sample on a runner: sending its inputs, and turning its values into visits. */
#include "backends/runner/host/host.h"

#include <math.h>
#include <string.h>

static const lw_graph *main_graph(const lw_host *host) {
    return lw_network_graph(host->session->network);
}

static lw_message_reader reader_of(lw_host *host, const json_t *message) {
    return (lw_message_reader){message, &host->sample_arena, host->error};
}

static lw_status load_inputs(lw_host *host, size_t sample) {
    if (host->loaded != sample) {
        LW_TRY(lw_host_own(host, lw_session_sample(host->session, sample, host->inputs)));
        host->loaded = sample;
    }
    return LW_OK;
}

static lw_status read_sample_index(lw_host *host, const json_t *message, size_t *sample) {
    LW_TRY(lw_message_count(reader_of(host, message), "sample", sample));
    if (*sample >= host->session->feed->sample_count) {
        return LW_FAIL(host->error, LW_ERROR_FORMAT, "there is no sample %zu", *sample);
    }
    return LW_OK;
}

lw_status lw_host_fetch(lw_host *host, const json_t *message) {
    size_t sample = 0;
    LW_TRY(read_sample_index(host, message, &sample));
    LW_TRY(load_inputs(host, sample));
    for (size_t i = 0; i < lw_graph_input_count(main_graph(host)); i++) {
        const lw_value *input = &host->inputs[i];
        json_t *header = lw_message_for_array("input", lw_tensor_key(input->tensor), &input->array);
        if (input->array.dtype == LW_STRING) {
            json_object_set_new(header, "strings",
                                lw_json_strings((const char *const *)input->array.data,
                                                lw_array_count(&input->array)));
        }
        LW_TRY(lw_child_send(&host->child, header, &input->array));
    }
    return LW_OK;
}

static lw_sample current_sample(const lw_host *host) {
    return (lw_sample){host->sample, host->inputs, lw_graph_input_count(main_graph(host)),
                       host->outputs.items, host->outputs.count};
}

lw_status lw_host_begin_sample(lw_host *host, const json_t *message) {
    size_t index = 0;
    LW_TRY(read_sample_index(host, message, &index));
    if (index != host->sample) {
        return LW_FAIL(host->error, LW_ERROR_FORMAT, "sample %zu came where sample %zu was due",
                       index, host->sample);
    }
    LW_TRY(load_inputs(host, index));
    host->phase = LW_HOST_IN_SAMPLE;
    lw_sample sample = current_sample(host);
    return lw_host_own(host, lw_visit_begin_sample(&host->session->visit, &sample));
}

static void release_values(lw_list *values) {
    lw_value *items = values->items;
    for (size_t i = 0; i < values->count; i++) {
        lw_array_free(&items[i].array);
    }
    lw_list_free(values);
}

static lw_status visit_waiting(lw_host *host) {
    if (host->values.count == 0) {
        return LW_OK;
    }
    const lw_visit *visit = &host->session->visit;
    lw_step step = host->step;
    step.outputs = host->values.items;
    step.output_count = host->values.count;
    if (host->layer != NULL) {
        lw_step before = host->step;
        before.seconds = -1;
        LW_TRY(lw_host_own(host, lw_visit_before_layer(visit, host->layer, &before)));
        LW_TRY(lw_host_own(host, lw_visit_layer(visit, host->layer, &step)));
    } else {
        LW_TRY(lw_host_own(host, lw_visit_graph_inputs(visit, host->graph, &step)));
    }
    release_values(&host->values);
    return LW_OK;
}

/* All but the elements. */
static lw_status read_value(lw_host *host, const json_t *message, lw_value *value) {
    lw_message_reader reader = reader_of(host, message);
    const char *key = NULL;
    LW_TRY(lw_message_string(reader, "tensor", &key));
    value->tensor = lw_network_find_tensor(host->session->network, key);
    if (value->tensor == NULL) {
        return LW_FAIL(host->error, LW_ERROR_FORMAT, "the model has no tensor \"%s\"", key);
    }
    LW_TRY(lw_message_array(reader, &value->array));
    if (lw_message_has(message, "executed_name")) {
        LW_TRY(lw_message_string(reader, "executed_name", &value->executed_name));
    }
    if (lw_message_has(message, "executed_layout")) {
        LW_TRY(lw_message_string(reader, "executed_layout", &value->executed_layout));
    }
    if (lw_message_has(message, "quantisation")) {
        LW_TRY(lw_message_quantisation(reader, &value->array, &value->quantisation));
    }
    return LW_OK;
}

/* Some runtimes give out only the real numbers that a quantised tensor's codes stand for. Numbers
 * that are no codes stay as they came. */
static lw_status restore_codes(lw_value *value, lw_error *error) {
    const lw_quantisation *steps = lw_tensor_quantisation(value->tensor);
    lw_array codes = {lw_tensor_dtype(value->tensor), value->array.shape, NULL};
    if (steps == NULL || steps->scales.count != 1 || !lw_dtype_is_integer(codes.dtype) ||
        value->array.dtype != LW_FLOAT32) {
        return LW_OK;
    }
    const lw_dtype_info *type = lw_dtype_describe(codes.dtype);
    LW_TRY(lw_array_allocate(&codes, error));
    for (size_t i = 0, count = lw_array_count(&codes); i < count; i++) {
        double code = lw_array_get(&value->array, i) / steps->scales.values[0] +
                      (double)steps->zero_points.values[0];
        double whole = round(code);
        if (!(fabs(code - whole) < 0x1p-6 && whole >= type->lowest && whole <= type->highest)) {
            lw_array_free(&codes);
            return LW_OK;
        }
        lw_array_set(&codes, i, whole);
    }
    lw_array_free(&value->array);
    value->array = codes;
    return LW_OK;
}

static lw_status receive_into(lw_host *host, lw_list *values, const lw_value *value) {
    LW_TRY(lw_list_push(values, value, sizeof *value, host->error));
    lw_value *stored = (lw_value *)values->items + values->count - 1;
    LW_TRY(lw_child_receive_payload(&host->child, &stored->array));
    return restore_codes(stored, host->error);
}

static lw_status claim(lw_host *host, const char *role, const lw_tensor *tensor,
                       lw_ints iteration) {
    lw_text text = {0};
    lw_text_format(&text, "%s %zu ", role, lw_tensor_id(tensor));
    lw_text_ints(&text, iteration);
    char *key = text.failed ? NULL : lw_arena_string(&host->sample_arena, text.data);
    lw_text_free(&text);
    if (key == NULL) {
        return LW_NO_MEMORY(host->error);
    }
    if (lw_map_get(&host->seen, key) != NULL) {
        return LW_FAIL(host->error, LW_ERROR_FORMAT, "\"%s\" came twice", lw_tensor_key(tensor));
    }
    return lw_map_put(&host->seen, key, key, host->error);
}

static lw_status read_iteration(lw_host *host, const json_t *message, const lw_graph *graph,
                                lw_ints *iteration) {
    if (!lw_message_has(message, "iteration")) {
        return LW_OK;
    }
    LW_TRY(lw_message_ints(reader_of(host, message), "iteration", iteration));
    for (size_t i = 0; i < iteration->count; i++) {
        const lw_layer *owner = lw_graph_owner(graph);
        if (owner == NULL || iteration->values[i] < 0) {
            return LW_FAIL(
                host->error, LW_ERROR_FORMAT,
                "\"iteration\" must hold an index from 0 for each loop around the layer");
        }
        graph = lw_layer_graph(owner);
    }
    return LW_OK;
}

static bool same_iteration(lw_ints a, lw_ints b) {
    return a.count == b.count &&
           (a.count == 0 || memcmp(a.values, b.values, a.count * sizeof *a.values) == 0);
}

lw_status lw_host_value(lw_host *host, const json_t *message) {
    lw_value value = {0};
    lw_ints iteration = {0};
    LW_TRY(read_value(host, message, &value));
    const lw_layer *layer = lw_tensor_producer(value.tensor);
    const lw_graph *graph = lw_tensor_graph(value.tensor);
    bool is_inner_input =
        graph != main_graph(host) && lw_tensor_get_role(value.tensor) == LW_TENSOR_INPUT;
    if (layer == NULL && !is_inner_input) {
        return LW_FAIL(host->error, LW_ERROR_FORMAT, "\"%s\" is not the result of a layer",
                       lw_tensor_key(value.tensor));
    }
    LW_TRY(read_iteration(host, message, graph, &iteration));
    LW_TRY(claim(host, "value", value.tensor, iteration));
    if (layer != host->layer || graph != host->graph ||
        !same_iteration(iteration, host->step.iteration)) {
        LW_TRY(visit_waiting(host));
        host->layer = layer;
        host->graph = graph;
        host->step = (lw_step){
            .sample = host->sample, .iteration = iteration, .seconds = -1, .bytes_alive = -1};
    }
    if (lw_message_has(message, "seconds")) {
        LW_TRY(lw_message_number(reader_of(host, message), "seconds", &host->step.seconds));
    }
    LW_TRY(receive_into(host, &host->values, &value));
    size_t whole = layer != NULL ? lw_layer_output_count(layer) : lw_graph_input_count(graph);
    return host->values.count == whole ? visit_waiting(host) : LW_OK;
}

lw_status lw_host_output(lw_host *host, const json_t *message) {
    lw_value value = {0};
    LW_TRY(read_value(host, message, &value));
    const lw_graph *graph = main_graph(host);
    for (size_t i = 0; i < lw_graph_output_count(graph); i++) {
        if (lw_graph_output(graph, i) == value.tensor) {
            LW_TRY(claim(host, "output", value.tensor, (lw_ints){0}));
            return receive_into(host, &host->outputs, &value);
        }
    }
    return LW_FAIL(host->error, LW_ERROR_FORMAT, "\"%s\" is not an output of the model",
                   lw_tensor_key(value.tensor));
}

/* A run is exact only if every sample is, and one changed sample settles it. */
static lw_status read_fidelity(lw_host *host, const json_t *message) {
    static const lw_fidelity known[] = {LW_FIDELITY_EXACT, LW_FIDELITY_CHANGED,
                                        LW_FIDELITY_UNKNOWN};
    const char *word = NULL;
    LW_TRY(lw_message_string(reader_of(host, message), "fidelity", &word));
    lw_fidelity *run = &host->session->info.fidelity;
    for (size_t i = 0; i < LW_COUNT(known); i++) {
        if (strcmp(word, lw_fidelity_word(known[i])) == 0) {
            if (host->sample == 0 || *run == LW_FIDELITY_EXACT || known[i] == LW_FIDELITY_CHANGED) {
                *run = known[i];
            }
            return LW_OK;
        }
    }
    return LW_FAIL(host->error, LW_ERROR_FORMAT, "\"fidelity\" must be exact, changed or unknown");
}

lw_status lw_host_end_sample(lw_host *host, const json_t *message) {
    LW_TRY(read_fidelity(host, message));
    LW_TRY(visit_waiting(host));
    LW_TRY(load_inputs(host, host->sample));
    lw_sample sample = current_sample(host);
    LW_TRY(lw_host_own(host, lw_visit_end_sample(&host->session->visit, &sample)));
    lw_host_release_sample(host);
    host->sample++;
    host->phase = LW_HOST_BETWEEN_SAMPLES;
    return LW_OK;
}

void lw_host_release_sample(lw_host *host) {
    release_values(&host->values);
    release_values(&host->outputs);
    lw_map_free(&host->seen);
    lw_arena_free(&host->sample_arena);
    host->seen = (lw_map){0};
    host->layer = NULL;
    host->graph = NULL;
}

/* The request that starts a run: the model, and the tensors that are wanted of it. */
#include "backends/harness.h"
#include "backends/runner/host/host.h"

static bool append(json_t *object, const char *list, const char *string) {
    return json_array_append_new(json_object_get(object, list), lw_json_string(string)) == 0;
}

static bool is_wanted(const lw_session *session, const lw_tensor *tensor) {
    const lw_visit *visit = &session->visit;
    return tensor != NULL &&
           (visit->visitor->wants == NULL || visit->visitor->wants(visit->self, tensor));
}

static bool append_key(json_t *entry, const lw_tensor *tensor) {
    return append(entry, "names", lw_tensor_name(tensor)) &&
           append(entry, "keys", lw_tensor_key(tensor));
}

static const lw_tensor *first_result(const lw_layer *layer) {
    const lw_tensor *result = NULL;
    for (size_t i = 0; result == NULL && i < lw_layer_output_count(layer); i++) {
        result = lw_layer_output(layer, i);
    }
    return result;
}

static bool describe_layers(const lw_session *session, json_t *request, const lw_graph *graph,
                            json_t *entry);

/* `parent` is the place in "graphs" of the graph around it, or -1. */
static bool describe_subgraph(const lw_session *session, json_t *request, const lw_graph *graph,
                              json_int_t parent) {
    const lw_tensor *result = first_result(lw_graph_owner(graph));
    json_t *entry =
        json_pack("{so so ss s[] s[]}", "parent", parent >= 0 ? json_integer(parent) : json_null(),
                  "result", lw_json_string(result != NULL ? lw_tensor_name(result) : ""), "role",
                  lw_graph_role(graph), "names", "keys");
    bool whole = json_array_append_new(json_object_get(request, "graphs"), entry) == 0;
    for (size_t i = 0; whole && i < lw_graph_input_count(graph); i++) {
        const lw_tensor *input = lw_graph_input(graph, i);
        whole = !is_wanted(session, input) || append_key(entry, input);
    }
    return whole && describe_layers(session, request, graph, entry);
}

/* `entry` is NULL for the main graph, and otherwise the last of "graphs". */
static bool describe_layers(const lw_session *session, json_t *request, const lw_graph *graph,
                            json_t *entry) {
    json_int_t place = (json_int_t)json_array_size(json_object_get(request, "graphs")) - 1;
    bool whole = true;
    for (size_t index = 0; whole && index < lw_graph_layer_count(graph); index++) {
        const lw_layer *layer = lw_graph_layer(graph, index);
        for (size_t i = 0; whole && i < lw_layer_subgraph_count(layer); i++) {
            whole = describe_subgraph(session, request, lw_layer_subgraph(layer, i), place);
        }
        for (size_t i = 0; whole && i < lw_layer_output_count(layer); i++) {
            const lw_tensor *tensor = lw_layer_output(layer, i);
            if (is_wanted(session, tensor)) {
                whole = append(request, "tensors", lw_tensor_key(tensor)) &&
                        (entry == NULL || append_key(entry, tensor));
            }
        }
    }
    return whole;
}

json_t *lw_host_request(const lw_session *session, const char *scratch) {
    const lw_network *network = session->network;
    const lw_graph *graph = lw_network_graph(network);
    json_t *request = json_pack(
        "{ss si so ss so sI sI so s[] s[] s[] s[] s[]}", "type", "run", "protocol",
        LW_PROTOCOL_VERSION, "model", lw_json_string(lw_network_file(network, 0)), "format",
        lw_network_format(network), "options", lw_json_attributes(session->options), "samples",
        (json_int_t)session->feed->sample_count, "memory", (json_int_t)session->memory, "scratch",
        lw_json_string(scratch), "inputs", "outputs", "tensors", "graphs", "weights");
    bool whole = describe_layers(session, request, graph, NULL);
    if (session->feed->carries_state) {
        whole &= json_object_set_new(request, "carries_state", json_true()) == 0;
    }
    for (size_t i = 1; i < lw_network_file_count(network); i++) {
        whole &= append(request, "weights", lw_network_file(network, i));
    }
    for (size_t i = 0; i < lw_graph_input_count(graph); i++) {
        whole &= append(request, "inputs", lw_tensor_key(lw_graph_input(graph, i)));
    }
    for (size_t i = 0; i < lw_graph_output_count(graph); i++) {
        whole &= append(request, "outputs", lw_tensor_key(lw_graph_output(graph, i)));
    }
    if (session->harness != NULL) {
        whole &= json_object_set_new(request, "stay", json_true()) == 0;
        whole &= json_object_set_new(request, "outputs_only",
                                     json_boolean(session->harness->outputs_only)) == 0;
    }
    if (!whole) {
        json_decref(request);
        return NULL;
    }
    return request;
}

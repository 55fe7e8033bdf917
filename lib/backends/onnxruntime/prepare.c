/* Choosing the graph to trace. Exposing the source graph's tensors would turn the fusions off, and
 * with them the optimiser's bugs. So the runtime first saves the graph that it has optimised, and
 * that one is exposed and run as it stands. */
#include "backends/onnxruntime/encode.h"
#include "backends/onnxruntime/tracer.h"

#include <libgen.h>
#include <string.h>

static lw_bytes bytes_of(const lw_text *text) {
    return (lw_bytes){(const uint8_t *)text->data, text->length};
}

static lw_status block_four_channels(ort_tracer *tracer, const lw_text *model, void **session,
                                     void **result) {
    float zeros[4] = {0};
    lw_array input = {LW_FLOAT32, LW_SHAPE(1, 4, 1, 1), zeros};
    ort_settings settings = {.level = ORT_LEVEL_NONE, .traced = true, .bytes = bytes_of(model)};
    LW_TRY(lw_text_status(model, tracer->error));
    LW_TRY(ort_open(&tracer->runtime, &settings, session));
    LW_TRY(ort_run(&tracer->runtime, *session, (lw_strings){(const char *[]){"x"}, 1}, &input,
                   (lw_strings){(const char *[]){"y"}, 1}, result));
    lw_array padded;
    LW_TRY(ort_view(&tracer->runtime, *result, &padded));
    tracer->block = (int64_t)lw_array_count(&padded);
    return tracer->block >= 4 ? LW_OK
                              : LW_FAIL(tracer->error, LW_ERROR_BACKEND,
                                        "the runtime's block of channels has no size");
}

/* The size depends on the processor, so the runtime is asked to pad a few channels to one block. */
static lw_status measure_block(ort_tracer *tracer) {
    lw_text model = {0};
    void *session = NULL;
    void *result = NULL;
    ort_encode_unary_model(&model, "com.microsoft.nchwc", "ReorderInput");
    lw_status status = block_four_channels(tracer, &model, &session, &result);
    ort_release(&tracer->runtime, &result, 1);
    ort_close(&tracer->runtime, &session);
    lw_text_free(&model);
    return status;
}

static json_t *json_names(ort_tensor *const *tensors, size_t count) {
    json_t *names = json_array();
    for (size_t i = 0; i < count; i++) {
        const char *name = tensors[i] != NULL ? tensors[i]->name : "";
        if (json_array_append_new(names, lw_json_string(name)) != 0) {
            json_decref(names);
            return NULL;
        }
    }
    return names;
}

static lw_status send_nodes(ort_tracer *tracer, ort_graph *executed) {
    for (size_t i = 0; i < executed->nodes.count; i++) {
        const ort_node *node = ort_graph_node(executed, i);
        const char *op = lw_arena_format(&executed->arena, "%s%s%s", node->domain,
                                         node->domain[0] != '\0' ? "." : "", node->op);
        if (op == NULL) {
            return LW_NO_MEMORY(tracer->error);
        }
        json_t *message =
            json_pack("{ss so so so so}", "type", "node", "name", lw_json_string(node->name), "op",
                      lw_json_string(op), "inputs", json_names(node->inputs, node->input_count),
                      "outputs", json_names(node->outputs, node->output_count));
        LW_TRY(lw_server_send(tracer->server, message, NULL));
    }
    return LW_OK;
}

static void give_keys(ort_graph *graph, lw_strings names, lw_strings keys) {
    for (size_t i = 0; graph != NULL && i < names.count && i < keys.count; i++) {
        ort_tensor *tensor = lw_map_get(&graph->tensors, names.values[i]);
        if (tensor != NULL) {
            tensor->key = keys.values[i];
        }
    }
}

static ort_graph *find_body(const ort_graph *parent, const lw_wanted_graph *wanted) {
    const ort_tensor *result = parent != NULL ? lw_map_get(&parent->tensors, wanted->result) : NULL;
    const char *role = strcmp(wanted->role, "then") == 0   ? "then_branch"
                       : strcmp(wanted->role, "else") == 0 ? "else_branch"
                                                           : wanted->role;
    return result != NULL && result->producer != NULL ? ort_body(result->producer, role) : NULL;
}

static lw_status read_source(ort_tracer *tracer) {
    lw_server *server = tracer->server;
    ort_graph *source = &tracer->source;
    LW_TRY(ort_graph_read(source, server->model, tracer->error));
    give_keys(source, server->tensors, server->tensors);
    ort_graph **bodies = lw_arena_alloc(&source->arena, server->graph_count, sizeof *bodies);
    if (bodies == NULL) {
        return LW_NO_MEMORY(tracer->error);
    }
    for (size_t i = 0; i < server->graph_count; i++) {
        const lw_wanted_graph *wanted = &server->graphs[i];
        bodies[i] = find_body(wanted->parent < i ? bodies[wanted->parent] : source, wanted);
        give_keys(bodies[i], wanted->names, wanted->keys);
    }
    return LW_OK;
}

/* The external weights of the model at `path` are in `folder`. */
static lw_status expose(ort_tracer *tracer, const char *path, const char *folder) {
    tracer->traced_settings = (ort_settings){
        .level = tracer->is_optimised ? ORT_LEVEL_NONE : tracer->settings.level,
        .disabled = tracer->settings.disabled,
        .avoids_saturation = tracer->settings.avoids_saturation,
        .provider = tracer->settings.provider,
        .traced = true,
        .folder = folder,
    };
    LW_TRY(ort_graph_read(&tracer->executed, path, tracer->error));
    if (tracer->is_optimised) {
        LW_TRY(ort_profile_time_nodes(&tracer->profile, &tracer->executed));
        /* A model with sub-graphs is saved in one file, so this is the folder of the source. */
        LW_TRY(ort_learn_conditions(tracer, folder));
    }
    ort_plan *plan = NULL;
    LW_TRY(ort_plan_graph(tracer, &tracer->source, &tracer->executed, &plan));
    LW_TRY(tracer->has_blocks ? measure_block(tracer) : LW_OK);
    if (tracer->server->sample_count == 0) {
        return LW_OK;
    }
    LW_TRY(ort_take_sample(tracer, 0));
    return ort_run_piece(tracer, &tracer->executed, plan->pieces.items);
}

static lw_status expose_optimised(ort_tracer *tracer, const char *model_folder) {
    lw_server *server = tracer->server;
    ort_settings settings = tracer->settings;
    settings.save_to = lw_arena_format(&server->arena, "%s/optimised.onnx", server->scratch);
    if (settings.save_to == NULL) {
        return LW_NO_MEMORY(tracer->error);
    }
    /* Weights go to a file of their own, since a model cannot pass 2 GB. But that way of saving
     * lists a sub-graph's weights twice, and the result does not load. Saved in one file, a model
     * still refers to the external weights of its source. */
    settings.save_in_one_file = tracer->source.has_subgraphs;
    void *session = NULL;
    LW_TRY(ort_open(&tracer->runtime, &settings, &session));
    ort_close(&tracer->runtime, &session);
    tracer->is_optimised = true;
    tracer->method = "the optimised graph, saved and exposed";
    LW_TRY(expose(tracer, settings.save_to,
                  settings.save_in_one_file ? model_folder : server->scratch));
    return send_nodes(tracer, &tracer->executed);
}

static lw_status expose_source(ort_tracer *tracer, const char *folder) {
    lw_server *server = tracer->server;
    LW_TRY(lw_server_note(server,
                          "the optimised graph could not be traced, so the source graph was, "
                          "without the fusions: %s",
                          tracer->error->message));
    ort_unprepare(tracer);
    tracer->is_optimised = false;
    tracer->method = "the source graph, exposed";
    LW_TRY(read_source(tracer));
    lw_status status = expose(tracer, server->model, folder);
    if (status != LW_OK) {
        lw_error_prefix(tracer->error, "the model runs, but not with its tensors exposed");
    }
    return status;
}

/* The runtime writes an .ort file's graph as ONNX, and that stands for the source from then on. */
static lw_status save_source(ort_tracer *tracer) {
    lw_server *server = tracer->server;
    ort_settings settings = {
        .level = ORT_LEVEL_NONE,
        .path = server->model,
        .is_ort_format = true,
        .save_to = lw_arena_format(&server->arena, "%s/source.onnx", server->scratch),
        .save_in_one_file = true,
    };
    if (settings.save_to == NULL) {
        return LW_NO_MEMORY(tracer->error);
    }
    void *session = NULL;
    LW_TRY(ort_open(&tracer->runtime, &settings, &session));
    ort_close(&tracer->runtime, &session);
    server->model = settings.save_to;
    return LW_OK;
}

lw_status ort_prepare(ort_tracer *tracer) {
    LW_TRY(tracer->settings.is_ort_format ? save_source(tracer) : LW_OK);
    char *path = lw_arena_string(&tracer->server->arena, tracer->server->model);
    if (path == NULL) {
        return LW_NO_MEMORY(tracer->error);
    }
    const char *folder = dirname(path);
    LW_TRY(read_source(tracer));
    lw_status status = expose_optimised(tracer, folder);
    return status == LW_ERROR_BACKEND ? expose_source(tracer, folder) : status;
}

void ort_unprepare(ort_tracer *tracer) {
    for (size_t i = 0; i < tracer->plans.count; i++) {
        ort_plan *plan = ((ort_plan **)tracer->plans.items)[i];
        ort_forget_values(tracer, plan->executed);
        for (size_t j = 0; j < plan->pieces.count; j++) {
            ort_piece *piece = (ort_piece *)plan->pieces.items + j;
            ort_close(&tracer->runtime, &piece->session);
            lw_list_free(&piece->inputs);
            lw_list_free(&piece->weights);
            lw_list_free(&piece->outputs);
            lw_list_free(&piece->steps);
        }
        lw_list_free(&plan->pieces);
        lw_list_free(&plan->steps);
    }
    lw_list_free(&tracer->plans);
    ort_graph_free(&tracer->source);
    ort_graph_free(&tracer->executed);
}

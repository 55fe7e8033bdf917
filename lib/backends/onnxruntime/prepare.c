/* Opening the traced session. Exposing the source graph's tensors would turn the fusions off, and
 * with them the optimiser's bugs. So the runtime first saves the graph that it has optimised, and
 * that one is exposed and run as it stands. */
#include "backends/onnxruntime/encode.h"
#include "backends/onnxruntime/identify.h"
#include "backends/onnxruntime/tracer.h"

#include <libgen.h>

lw_status ort_run_traced(ort_tracer *tracer, size_t sample) {
    lw_server *server = tracer->server;
    lw_strings exposed = {tracer->plan.exposed.items, tracer->plan.exposed.count};
    ort_release(&tracer->runtime, tracer->results, exposed.count);
    LW_TRY(lw_server_fetch(server, sample, tracer->inputs));
    return ort_run(&tracer->runtime, server->inputs, tracer->inputs, exposed, tracer->results);
}

static lw_bytes bytes_of(const lw_text *text) {
    return (lw_bytes){(const uint8_t *)text->data, text->length};
}

static lw_status block_four_channels(ort_tracer *tracer, const lw_text *model, void **result) {
    float zeros[4] = {0};
    lw_array input = {LW_FLOAT32, LW_SHAPE(1, 4, 1, 1), zeros};
    ort_settings settings = {.level = ORT_LEVEL_NONE, .threads = 1, .bytes = bytes_of(model)};
    LW_TRY(lw_text_status(model, tracer->error));
    LW_TRY(ort_open(&tracer->runtime, &settings));
    LW_TRY(ort_run(&tracer->runtime, (lw_strings){(const char *[]){"x"}, 1}, &input,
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
    void *result = NULL;
    ort_encode_unary_model(&model, "com.microsoft.nchwc", "ReorderInput");
    lw_status status = block_four_channels(tracer, &model, &result);
    ort_release(&tracer->runtime, &result, 1);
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

/* Opens a graph's file with the plan's outputs added. Its external weights are in `folder`. */
static lw_status open_exposed(ort_tracer *tracer, const ort_graph *graph, const char *folder,
                              ort_level level) {
    lw_text model = {0};
    lw_text_append_bytes(&model, graph->file.data, graph->file.size);
    lw_text_append_bytes(&model, lw_text_string(&tracer->plan.suffix), tracer->plan.suffix.length);
    ort_settings settings = {
        .level = level,
        .threads = tracer->settings.threads,
        .disabled = tracer->settings.disabled,
        .traced = true,
        .bytes = bytes_of(&model),
        .folder = folder,
    };
    lw_status status = lw_text_status(&model, tracer->error);
    if (status == LW_OK) {
        status = ort_open(&tracer->runtime, &settings);
    }
    lw_text_free(&model);
    LW_TRY(status);
    tracer->results =
        lw_arena_alloc(&tracer->server->arena, tracer->plan.exposed.count, sizeof(void *));
    if (tracer->results == NULL) {
        return LW_NO_MEMORY(tracer->error);
    }
    return tracer->server->sample_count > 0 ? ort_run_traced(tracer, 0) : LW_OK;
}

static lw_status expose_optimised(ort_tracer *tracer, ort_graph *source, const char *model_folder,
                                  ort_graph *executed) {
    lw_server *server = tracer->server;
    ort_settings settings = tracer->settings;
    settings.save_to = lw_arena_format(&server->arena, "%s/optimised.onnx", server->scratch);
    if (settings.save_to == NULL) {
        return LW_NO_MEMORY(tracer->error);
    }
    /* Weights go to a file of their own, since a model cannot pass 2 GB. But that way of saving
     * lists a sub-graph's weights twice, and the result does not load. Saved in one file, a model
     * still refers to the external weights of its source. */
    settings.save_in_one_file = source->has_subgraphs;
    LW_TRY(ort_open(&tracer->runtime, &settings));
    ort_close(&tracer->runtime);
    LW_TRY(ort_graph_read(executed, settings.save_to, tracer->error));
    LW_TRY(ort_identify(source, executed));
    LW_TRY(ort_plan_make(&tracer->plan, source, executed, tracer->outputs, server->tensors));
    if (tracer->plan.has_blocks) {
        LW_TRY(measure_block(tracer));
    }
    const char *folder = settings.save_in_one_file ? model_folder : server->scratch;
    LW_TRY(open_exposed(tracer, executed, folder, ORT_LEVEL_NONE));
    tracer->method = "the optimised graph, saved and exposed";
    return send_nodes(tracer, executed);
}

static lw_status expose_source(ort_tracer *tracer, const ort_graph *source, const char *folder) {
    lw_server *server = tracer->server;
    const char *note = lw_arena_format(
        &server->arena,
        "the optimised graph could not be traced, so the source graph was, without the fusions: %s",
        tracer->error->message);
    LW_TRY(note != NULL ? lw_server_note(server, note) : LW_NO_MEMORY(tracer->error));
    ort_release(&tracer->runtime, tracer->results, tracer->plan.exposed.count);
    tracer->results = NULL;
    ort_plan_free(&tracer->plan);
    LW_TRY(ort_plan_make(&tracer->plan, source, NULL, tracer->outputs, server->tensors));
    tracer->method = "the source graph, exposed";
    lw_status status = open_exposed(tracer, source, folder, tracer->settings.level);
    if (status != LW_OK) {
        lw_error_prefix(tracer->error, "the model runs, but not with its tensors exposed");
    }
    return status;
}

static lw_status expose(ort_tracer *tracer, ort_graph *source) {
    lw_server *server = tracer->server;
    char *path = lw_arena_string(&server->arena, server->model);
    if (path == NULL) {
        return LW_NO_MEMORY(tracer->error);
    }
    const char *folder = dirname(path);
    LW_TRY(ort_graph_read(source, server->model, tracer->error));
    if (source->has_subgraphs) {
        LW_TRY(lw_server_note(server, "values inside sub-graphs are not traced"));
    }
    ort_graph executed = {0};
    lw_status status = expose_optimised(tracer, source, folder, &executed);
    ort_graph_free(&executed);
    return status == LW_ERROR_BACKEND ? expose_source(tracer, source, folder) : status;
}

lw_status ort_prepare(ort_tracer *tracer) {
    ort_graph source = {0};
    lw_status status = expose(tracer, &source);
    ort_graph_free(&source);
    return status;
}

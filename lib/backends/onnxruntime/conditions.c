/* Learning which way the Ifs went that the optimiser removed from the main graph. Once a branch is
 * fused, no name may be left to tell. A condition that is made an output is saved as a weight. */
#include "backends/onnxruntime/encode.h"
#include "backends/onnxruntime/tracer.h"

/* NULL unless the node is an If that is gone, and whose condition is computed. */
static ort_tensor *open_condition(const ort_tracer *tracer, size_t index) {
    const ort_node *node = ort_graph_node(&tracer->source, index);
    ort_tensor *condition = ort_input(node, 0);
    if (!ort_is(node, "If") || condition == NULL || condition->producer == NULL ||
        node->outputs[0] == NULL) {
        return NULL;
    }
    const ort_tensor *result = lw_map_get(&tracer->executed.tensors, node->outputs[0]->name);
    return result != NULL && ort_is(result->producer, "If") ? NULL : condition;
}

static lw_status fold(ort_tracer *tracer, const lw_text *outputs, const char *folder,
                      ort_graph *folded) {
    lw_text model = {0};
    lw_text_append_bytes(&model, tracer->source.file.data, tracer->source.file.size);
    lw_text_append_bytes(&model, outputs->data, outputs->length);
    ort_settings settings = {
        .level = ORT_LEVEL_BASIC,
        .disabled = tracer->settings.disabled,
        .traced = true,
        .save_to =
            lw_arena_format(&tracer->server->arena, "%s/conditions.onnx", tracer->server->scratch),
        .save_in_one_file = true,
        .bytes = {(const uint8_t *)model.data, model.length},
        .folder = folder,
    };
    void *session = NULL;
    lw_status status = model.failed || outputs->failed || settings.save_to == NULL
                           ? LW_NO_MEMORY(tracer->error)
                           : ort_open(&tracer->runtime, &settings, &session);
    ort_close(&tracer->runtime, &session);
    lw_text_free(&model);
    LW_TRY(status);
    return ort_graph_read(folded, settings.save_to, tracer->error);
}

lw_status ort_learn_conditions(ort_tracer *tracer, const char *folder) {
    lw_text outputs = {0};
    for (size_t i = 0; i < tracer->source.nodes.count; i++) {
        ort_tensor *condition = open_condition(tracer, i);
        if (condition != NULL && !condition->is_output) {
            condition->is_output = true;
            ort_encode_output(&outputs, condition->name);
        }
    }
    ort_graph folded = {0};
    bool is_needed = outputs.length > 0 && tracer->settings.level != ORT_LEVEL_NONE;
    lw_status status = is_needed ? fold(tracer, &outputs, folder, &folded) : LW_OK;
    for (size_t i = 0; status == LW_OK && i < tracer->source.nodes.count; i++) {
        ort_tensor *condition = open_condition(tracer, i);
        const ort_tensor *known =
            condition != NULL ? lw_map_get(&folded.tensors, condition->name) : NULL;
        if (known != NULL && known->weight.data != NULL && lw_array_count(&known->weight) == 1) {
            condition->is_folded = true;
            condition->truth = lw_array_get_int(&known->weight, 0) != 0;
        }
    }
    ort_graph_free(&folded);
    lw_text_free(&outputs);
    /* Without the answer, the names may still tell. */
    return status == LW_ERROR_BACKEND ? LW_OK : status;
}

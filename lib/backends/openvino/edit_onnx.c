/* Giving OpenVINO an ONNX model, or a piece of one. */
#include "backends/openvino/tracer.h"
#include "backends/runner/child/onnx_fields.h"
#include "base/protobuf.h"

#include <errno.h>
#include <libgen.h>
#include <string.h>
#include <unistd.h>

static bool drops_node(const vino_tracer *tracer, const vino_piece *piece, lw_bytes node) {
    lw_text name = {0};
    bool drops = false;
    lw_pb_cursor cursor = lw_pb_open(node);
    for (lw_pb_field field; !drops && lw_pb_find(&cursor, NODE_OUTPUT, &field);) {
        lw_text_clear(&name);
        lw_text_append_bytes(&name, field.bytes.data, field.bytes.size);
        drops = vino_piece_drops(tracer, piece, lw_text_string(&name));
    }
    lw_text_free(&name);
    return drops;
}

static void put_input(lw_text *graph, const char *name, const lw_array *array) {
    lw_text shape = {0};
    lw_text tensor = {0};
    lw_text type = {0};
    lw_text value = {0};
    for (int axis = 0; axis < array->shape.rank; axis++) {
        lw_text dim = {0};
        lw_pb_put_number(&dim, DIM_SIZE, (uint64_t)array->shape.dims[axis]);
        lw_pb_put_message(&shape, SHAPE_DIM, &dim);
    }
    lw_pb_put_number(&tensor, TENSOR_ELEMENT, (uint64_t)lw_dtype_to_onnx(array->dtype));
    lw_pb_put_message(&tensor, TENSOR_SHAPE, &shape);
    lw_pb_put_message(&type, TYPE_TENSOR, &tensor);
    lw_pb_put_string(&value, VALUE_NAME, name);
    lw_pb_put_message(&value, VALUE_TYPE, &type);
    lw_pb_put_message(graph, GRAPH_INPUT, &value);
}

static void put_graph(const vino_tracer *tracer, const vino_piece *piece, lw_bytes source,
                      lw_text *graph) {
    lw_pb_cursor cursor = lw_pb_open(source);
    for (lw_pb_field field; lw_pb_next(&cursor, &field);) {
        if (field.number != GRAPH_OUTPUT &&
            (field.number != GRAPH_NODE || !drops_node(tracer, piece, field.bytes))) {
            lw_pb_copy_field(graph, &field);
        }
    }
}

static void put_ports(const vino_tracer *tracer, const vino_piece *piece, lw_text *graph) {
    for (size_t i = 0; i < piece->inputs.count; i++) {
        const lw_tensor *tensor = vino_tensor_at(&piece->inputs, i);
        put_input(graph, tensor->name, &tracer->tensors[tensor->id].held);
    }
    for (size_t i = 0; i < piece->outputs.count; i++) {
        lw_text value = {0};
        lw_pb_put_string(&value, VALUE_NAME, vino_tensor_at(&piece->outputs, i)->name);
        lw_pb_put_message(graph, GRAPH_OUTPUT, &value);
    }
}

/* OpenVINO recognises a model by its first fields, which must differ, so the graph goes early. */
static void put_model(const vino_tracer *tracer, const vino_piece *piece, lw_text *model) {
    lw_bytes file = ((const lw_network_file_entry *)tracer->network->files.items)->bytes;
    lw_text graph = {0};
    lw_pb_cursor cursor = lw_pb_open(file);
    for (lw_pb_field field; lw_pb_find(&cursor, MODEL_GRAPH, &field);) {
        put_graph(tracer, piece, field.bytes, &graph);
    }
    put_ports(tracer, piece, &graph);
    lw_pb_put_message(model, MODEL_GRAPH, &graph);
    cursor = lw_pb_open(file);
    for (lw_pb_field field; lw_pb_next(&cursor, &field);) {
        if (field.number != MODEL_GRAPH) {
            lw_pb_copy_field(model, &field);
        }
    }
}

/* A model that is read from memory looks for its external weights in the working directory. */
static lw_status enter_folder(vino_tracer *tracer) {
    char *path = lw_arena_string(&tracer->server->arena, tracer->server->model);
    if (path == NULL) {
        return LW_NO_MEMORY(tracer->error);
    }
    if (chdir(dirname(path)) != 0) {
        return LW_FAIL(tracer->error, LW_ERROR_IO, "cannot enter the model's folder: %s",
                       strerror(errno));
    }
    tracer->is_in_folder = true;
    return LW_OK;
}

lw_status vino_read_onnx(vino_tracer *tracer, const vino_piece *piece, void **model) {
    const vino_runtime *runtime = &tracer->runtime;
    if (piece == NULL) {
        return VINO_CALL(runtime, core_read_model, runtime->core, tracer->server->model, NULL,
                         model);
    }
    LW_TRY(tracer->server->weights.count > 0 && !tracer->is_in_folder ? enter_folder(tracer)
                                                                      : LW_OK);
    lw_text edited = {0};
    put_model(tracer, piece, &edited);
    lw_status status = lw_text_status(&edited, tracer->error);
    if (status == LW_OK) {
        status = VINO_CALL(runtime, core_read_model_from_memory_buffer, runtime->core, edited.data,
                           edited.length, NULL, model);
    }
    lw_text_free(&edited);
    return status;
}

/* OpenVINO's IR: a graph in XML, and its weights in a second file. */
#include "formats/openvino/node.h"

static lw_status add_properties(const lw_ir_reader *reader) {
    const xmlNode *root = xmlDocGetRootElement(reader->document.xml);
    const xmlNode *facts = lw_ir_child(root, "rt_info");
    facts = facts != NULL ? facts : lw_ir_child(root, "meta_data");
    const char *converter = lw_ir_property(lw_ir_child(facts, "MO_version"), "value", "");
    const lw_attribute properties[] = {
        {"name", lw_ir_property(root, "name", "")},
        {"ir_version", lw_ir_property(root, "version", "")},
        {"producer_version",
         lw_ir_property(lw_ir_child(facts, "Runtime_version"), "value", converter)},
    };
    for (size_t i = 0; i < LW_COUNT(properties); i++) {
        if (properties[i].value[0] != '\0') {
            LW_TRY(lw_builder_add_property(reader->builder, properties[i].name, properties[i].value,
                                           reader->error));
        }
    }
    return LW_OK;
}

static lw_status read_document(lw_ir_reader *reader, const lw_model_file *file) {
    LW_TRY(lw_ir_open(&reader->document, file->bytes, reader->error));
    LW_TRY(lw_map_weights(reader->builder, file, LW_NAMES(".bin"), &reader->weights,
                          &reader->missing, reader->error));
    LW_TRY(add_properties(reader));
    const lw_ir_graph *graph = &reader->document.main;
    for (const lw_ir_layer *layer = graph->layers; layer < graph->layers + graph->count; layer++) {
        if (lw_ir_is(layer, "Parameter")) {
            lw_tensor_spec spec;
            LW_TRY(lw_ir_describe(reader, layer, &spec));
            LW_TRY(lw_builder_add_input(reader->builder, &spec, reader->error));
        } else if (lw_ir_is(layer, "Result")) {
            LW_TRY(lw_builder_add_output(reader->builder, layer->inputs[0]->tensor, reader->error));
        }
    }
    return lw_ir_add_layers(reader, graph);
}

static lw_status read_model(lw_builder *builder, const lw_model_file *file, lw_error *error) {
    lw_ir_reader reader = {.builder = builder, .error = error};
    lw_status status = read_document(&reader, file);
    lw_ir_close(&reader.document);
    return status;
}

static const char *const names_in_folder[] = {"openvino_model.xml", NULL};

const lw_format lw_format_openvino = {
    .name = "openvino",
    .title = "OpenVINO IR",
    .recognise = lw_ir_recognise,
    .read = read_model,
    .tables = lw_ir_tables,
    .has_weights_file = true,
    .names_in_folder = names_in_folder,
};

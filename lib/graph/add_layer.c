/* Adding a layer to the open graph. */
#include "graph/builder.h"
#include "graph/descriptor.h"
#include "graph/origin.h"
#include "graph/signature.h"

#include <string.h>

static lw_status push_input(lw_arena *arena, lw_layer *layer, const char *name, lw_error *error) {
    const char *copy = lw_arena_string(arena, name);
    layer->input_names[layer->input_count++] = copy;
    return copy != NULL ? LW_OK : LW_NO_MEMORY(error);
}

static const char *tensor_for_field(const lw_layer_spec *spec, const lw_field *field) {
    for (size_t i = 0; i < spec->field_input_count; i++) {
        if (strcmp(spec->field_inputs[i].field, field->name) == 0) {
            return spec->field_inputs[i].tensor;
        }
    }
    return NULL;
}

static lw_status set_inputs(lw_arena *arena, lw_layer *layer, const lw_layer_spec *spec,
                            lw_error *error) {
    lw_kind kind = spec->descriptor.kind;
    for (size_t i = 0; i < spec->field_input_count; i++) {
        if (lw_kind_find_field(kind, spec->field_inputs[i].field) == NULL) {
            return LW_FAIL(error, LW_ERROR_INVALID, "it has no field \"%s\"",
                           spec->field_inputs[i].field);
        }
    }
    size_t data_count = lw_given_count(spec->inputs);
    size_t capacity = data_count + spec->field_input_count;
    layer->input_names = lw_arena_alloc(arena, capacity, sizeof *layer->input_names);
    layer->inputs = lw_arena_alloc(arena, capacity, sizeof *layer->inputs);
    if (layer->input_names == NULL || layer->inputs == NULL) {
        return LW_NO_MEMORY(error);
    }
    for (size_t i = 0; i < data_count; i++) {
        LW_TRY(push_input(arena, layer, spec->inputs.values[i], error));
    }
    const lw_kind_info *info = lw_kind_describe(kind);
    layer->descriptor.runtime_fields = 0;
    for (size_t i = 0; i < info->field_count; i++) {
        const char *tensor = tensor_for_field(spec, &info->fields[i]);
        if (lw_name_is_given(tensor)) {
            LW_TRY(push_input(arena, layer, tensor, error));
            layer->descriptor.runtime_fields |= lw_field_bit(kind, &info->fields[i]);
            lw_field_set(&layer->descriptor, &info->fields[i], (lw_field_value){0});
        }
    }
    return LW_OK;
}

static lw_status set_outputs(lw_builder *builder, lw_layer *layer, lw_names names,
                             lw_error *error) {
    layer->outputs = lw_arena_alloc(&builder->network->arena, names.count, sizeof *layer->outputs);
    if (layer->outputs == NULL) {
        return LW_NO_MEMORY(error);
    }
    /* Unnamed outputs keep their places, since their number can matter, as it does to a split. */
    layer->output_count = names.count;
    for (size_t i = 0; i < names.count; i++) {
        if (lw_name_is_given(names.values[i])) {
            LW_TRY(lw_builder_new_tensor(builder, names.values[i], LW_TENSOR_RESULT,
                                         &layer->outputs[i], error));
            layer->outputs[i]->producer = layer;
        }
    }
    return LW_OK;
}

static lw_status adopt_subgraphs(lw_builder *builder, lw_layer *layer, const lw_layer_spec *spec,
                                 lw_error *error) {
    layer->subgraphs = lw_arena_copy(&builder->network->arena, spec->subgraphs,
                                     spec->subgraph_count, sizeof *layer->subgraphs);
    if (layer->subgraphs == NULL) {
        return LW_NO_MEMORY(error);
    }
    for (size_t i = 0; i < spec->subgraph_count; i++) {
        lw_graph *graph = layer->subgraphs[i];
        if (graph == NULL || graph->parent != builder->open || graph->owner != NULL) {
            return LW_FAIL(error, LW_ERROR_INVALID,
                           "sub-graph %zu was begun elsewhere, or belongs to another layer", i);
        }
        graph->owner = layer;
    }
    layer->subgraph_count = spec->subgraph_count;
    return LW_OK;
}

static const char *name_of(const lw_layer_spec *spec) {
    if (lw_name_is_given(spec->name)) {
        return spec->name;
    }
    for (size_t i = 0; i < spec->outputs.count; i++) {
        if (lw_name_is_given(spec->outputs.values[i])) {
            return spec->outputs.values[i];
        }
    }
    return lw_kind_name(spec->descriptor.kind);
}

static lw_status add_layer(lw_builder *builder, const lw_layer_spec *spec, lw_error *error) {
    LW_TRY(lw_descriptor_validate(&spec->descriptor, error));
    const lw_kind_info *info = lw_kind_describe(spec->descriptor.kind);
    LW_TRY(lw_signature_check(info->inputs, spec->inputs, "input", error));
    LW_TRY(lw_signature_check(info->outputs, spec->outputs, "output", error));
    if (spec->subgraph_count > 0 && info->family != LW_FAMILY_CONTROL &&
        spec->descriptor.kind != LW_KIND_OPAQUE) {
        return LW_FAIL(error, LW_ERROR_INVALID, "this kind has no sub-graphs");
    }

    lw_arena *arena = &builder->network->arena;
    lw_layer *layer = lw_arena_alloc(arena, 1, sizeof *layer);
    if (layer == NULL) {
        return LW_NO_MEMORY(error);
    }
    layer->name = lw_arena_string(arena, name_of(spec));
    layer->is_named = lw_name_is_given(spec->name);
    layer->source_op = lw_arena_string(arena, spec->source_op);
    layer->descriptor = spec->descriptor;
    layer->graph = builder->open;
    if (layer->name == NULL || layer->source_op == NULL) {
        return LW_NO_MEMORY(error);
    }
    layer->origin = spec->origin;
    LW_TRY(lw_origin_own(&layer->origin, arena, error));
    LW_TRY(set_inputs(arena, layer, spec, error));
    LW_TRY(lw_descriptor_own(&layer->descriptor, arena, error));
    LW_TRY(set_outputs(builder, layer, spec->outputs, error));
    LW_TRY(adopt_subgraphs(builder, layer, spec, error));
    LW_TRY(lw_list_push(&builder->network->layers, &layer, sizeof layer, error));
    return lw_list_push(&builder->open->layers, &layer, sizeof layer, error);
}

lw_status lw_builder_add_layer(lw_builder *builder, const lw_layer_spec *spec, lw_error *error) {
    const size_t most_layers = 2000000;
    lw_status status =
        builder->network->layers.count < most_layers
            ? add_layer(builder, spec, error)
            : LW_FAIL(error, LW_ERROR_LIMIT, "the network has more than the limit of %zu layers",
                      most_layers);
    if (status != LW_OK) {
        lw_error_prefix(error, "layer \"%s\" (%s)", name_of(spec),
                        lw_kind_name(spec->descriptor.kind));
        builder->failed = true;
    }
    return status;
}

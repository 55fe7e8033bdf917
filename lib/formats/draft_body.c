/* What a converter adds that the file does not name: weights, and the steps of a body. */
#include "formats/draft.h"

#include "graph/signature.h"

static const char *own_name(const lw_draft *draft) {
    const char *name = draft->name;
    for (size_t i = 0; !lw_name_is_given(name) && i < draft->outputs.count; i++) {
        name = draft->outputs.values[i];
    }
    return lw_name_is_given(name) ? name : draft->type;
}

static const char *new_name(lw_draft *draft, const char *role) {
    const char *name = lw_draft_format(draft, "%s/%s", own_name(draft), role);
    /* Tensors are numbered as they are added, so this number is not tried twice. */
    size_t number = draft->builder->network->tensors.count;
    while (draft->status == LW_OK && lw_builder_find_tensor(draft->builder, name) != NULL) {
        name = lw_draft_format(draft, "%s/%s_%zu", own_name(draft), role, number++);
    }
    return name;
}

const char *lw_draft_add_constant(lw_draft *draft, const char *role, lw_tensor_spec spec) {
    spec.name = new_name(draft, role);
    if (draft->status == LW_OK) {
        draft->status = lw_builder_add_constant(draft->builder, &spec, draft->error);
    }
    return spec.name;
}

void lw_draft_add_quantisation(lw_draft *draft, const lw_quantisation *steps, lw_dtype dtype) {
    size_t count = steps->scales.count;
    lw_shape shape = count > 1 ? LW_SHAPE((int64_t)count) : (lw_shape){0};
    lw_array scales = {LW_FLOAT32, shape, lw_draft_scratch(draft, count, sizeof(float))};
    lw_array zeros = {dtype, shape, lw_draft_scratch(draft, count, sizeof(int64_t))};
    if (draft->status != LW_OK) {
        return;
    }
    lw_array_write(&scales, 0, count, steps->scales.values);
    lw_array_write_ints(&zeros, 0, count, steps->zero_points.values);
    const char *scale = lw_draft_add_constant(
        draft, "scale", (lw_tensor_spec){.dtype = LW_FLOAT32, .shape = shape, .data = scales.data});
    const char *zero = lw_draft_add_constant(
        draft, "zero_point", (lw_tensor_spec){.dtype = dtype, .shape = shape, .data = zeros.data});
    lw_draft_set_inputs(draft, LW_NAMES(draft->inputs.values[0], scale, zero));
}

void lw_draft_begin_graph(lw_draft *draft, const char *role) {
    if (draft->status == LW_OK) {
        draft->status = lw_builder_begin_graph(draft->builder, role, draft->error);
    }
}

void lw_draft_add_graph_input(lw_draft *draft, lw_tensor_spec spec) {
    if (draft->status == LW_OK) {
        draft->status = lw_builder_add_input(draft->builder, &spec, draft->error);
    }
}

void lw_draft_add_graph_output(lw_draft *draft, const char *name) {
    if (draft->status == LW_OK) {
        draft->status = lw_builder_add_output(draft->builder, name, draft->error);
    }
}

const lw_graph *lw_draft_end_graph(lw_draft *draft) {
    const lw_graph *graph = NULL;
    if (draft->status == LW_OK) {
        draft->status = lw_builder_end_graph(draft->builder, &graph, draft->error);
    }
    return graph;
}

/* Weights are not passed in: the steps use them where they are, so that fields can be lifted. */
static lw_status add_parameter(lw_draft *draft, size_t index) {
    const char *name = draft->inputs.values[index];
    const lw_tensor *outer = lw_draft_input(draft, index);
    if (!lw_name_is_given(name) || lw_map_get(&draft->builder->open->tensors, name) != NULL ||
        (outer != NULL && outer->role == LW_TENSOR_CONSTANT)) {
        return LW_OK;
    }
    lw_tensor_spec spec = {.name = name, .shape.rank = LW_RANK_UNKNOWN};
    if (outer != NULL) {
        spec.dtype = outer->array.dtype;
        spec.shape = outer->array.shape;
        spec.quantisation = outer->quantisation;
    }
    draft->layer_inputs[draft->layer_input_count++] = name;
    return lw_builder_add_input(draft->builder, &spec, draft->error);
}

void lw_draft_begin_body(lw_draft *draft) {
    lw_names outputs = draft->layer_outputs;
    lw_draft_open(draft, LW_KIND_CALL);
    draft->descriptor.as.call.function = draft->type;
    draft->layer_outputs = outputs;
    draft->layer_input_count = 0;
    draft->has_body = true;
    lw_draft_begin_graph(draft, "body");
    for (size_t i = 0; draft->status == LW_OK && i < draft->inputs.count; i++) {
        draft->status = add_parameter(draft, i);
    }
}

const char *lw_draft_step(lw_draft *draft, lw_layer_spec spec) {
    const char *output = spec.outputs.count > 0
                             ? spec.outputs.values[0]
                             : new_name(draft, lw_kind_name(spec.descriptor.kind));
    lw_draft_note_taken(draft, &spec);
    if (spec.outputs.count == 0) {
        spec.outputs = (lw_names){&output, 1};
    }
    if (draft->status == LW_OK) {
        draft->status = lw_builder_add_layer(draft->builder, &spec, draft->error);
    }
    return output;
}

void lw_draft_end_body(lw_draft *draft, lw_names results) {
    for (size_t i = 0; i < results.count; i++) {
        lw_draft_add_graph_output(draft, results.values[i]);
    }
    draft->subgraphs[0] = lw_draft_end_graph(draft);
    draft->subgraph_count = 1;
}

/* What converters use to shape a layer. */
#include "formats/draft.h"

#include "graph/signature.h"

#include <stdarg.h>

bool lw_draft_try(lw_draft *draft, lw_status status) {
    draft->status = draft->status == LW_OK ? status : draft->status;
    return draft->status == LW_OK;
}

void lw_draft_decline(lw_draft *draft) {
    draft->declined = true;
}

bool lw_draft_is_well(const lw_draft *draft) {
    return !draft->declined && draft->status == LW_OK;
}

bool lw_draft_require(lw_draft *draft, bool condition) {
    draft->declined |= !condition;
    return lw_draft_is_well(draft);
}

static void *allocated(lw_draft *draft, void *memory) {
    if (memory == NULL && draft->status == LW_OK) {
        draft->status = LW_NO_MEMORY(draft->error);
    }
    return memory;
}

void *lw_draft_scratch(lw_draft *draft, size_t count, size_t size) {
    return allocated(draft, lw_arena_alloc(draft->scratch, count, size));
}

static void *copy_items(lw_draft *draft, const void *items, size_t count, size_t size) {
    return allocated(draft, lw_arena_copy(draft->scratch, items, count, size));
}

const char *lw_draft_format(lw_draft *draft, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *text = allocated(draft, lw_arena_format_list(draft->scratch, format, arguments));
    va_end(arguments);
    return draft->status == LW_OK ? text : "";
}

const char *lw_draft_take_text(lw_draft *draft, lw_text *text) {
    bool is_whole =
        draft->status == LW_OK && lw_draft_try(draft, lw_text_status(text, draft->error));
    const char *copy =
        is_whole ? copy_items(draft, lw_text_string(text), text->length + 1, 1) : NULL;
    lw_text_free(text);
    return copy != NULL ? copy : "";
}

lw_ints lw_draft_ints(lw_draft *draft, lw_ints list) {
    list.values = copy_items(draft, list.values, list.count, sizeof *list.values);
    return list.values != NULL ? list : (lw_ints){0};
}

lw_floats lw_draft_floats(lw_draft *draft, lw_floats list) {
    list.values = copy_items(draft, list.values, list.count, sizeof *list.values);
    return list.values != NULL ? list : (lw_floats){0};
}

lw_ints lw_draft_read_ints(lw_draft *draft, const lw_array *array) {
    size_t count = array != NULL && array->data != NULL ? lw_array_count(array) : 0;
    int64_t *values = lw_draft_scratch(draft, count, sizeof *values);
    if (values == NULL || count == 0) {
        return (lw_ints){0};
    }
    lw_array_read_ints(array, 0, count, values);
    return (lw_ints){values, count};
}

lw_floats lw_draft_read_floats(lw_draft *draft, const lw_array *array) {
    size_t count = array != NULL && array->data != NULL ? lw_array_count(array) : 0;
    double *values = lw_draft_scratch(draft, count, sizeof *values);
    if (values == NULL || count == 0) {
        return (lw_floats){0};
    }
    lw_array_read(array, 0, count, values);
    return (lw_floats){values, count};
}

lw_ints lw_draft_axes(lw_draft *draft, int64_t first, int64_t end) {
    size_t count = end > first ? (size_t)(end - first) : 0;
    int64_t *axes = lw_draft_scratch(draft, count, sizeof *axes);
    if (axes == NULL) {
        return (lw_ints){0};
    }
    for (size_t i = 0; i < count; i++) {
        axes[i] = first + (int64_t)i;
    }
    return (lw_ints){axes, count};
}

lw_ints lw_draft_unzip(lw_draft *draft, lw_ints pairs) {
    int64_t *sides = lw_draft_scratch(draft, pairs.count, sizeof *sides);
    if (!lw_draft_require(draft, pairs.count % 2 == 0)) {
        return (lw_ints){0};
    }
    size_t axes = pairs.count / 2;
    for (size_t i = 0; i < axes; i++) {
        sides[i] = pairs.values[2 * i];
        sides[axes + i] = pairs.values[2 * i + 1];
    }
    return (lw_ints){sides, pairs.count};
}

void lw_draft_set_inputs(lw_draft *draft, lw_names names) {
    draft->layer_inputs = copy_items(draft, names.values, names.count, sizeof *names.values);
    draft->layer_input_count = draft->layer_inputs != NULL ? names.count : 0;
}

void lw_draft_open(lw_draft *draft, lw_kind kind) {
    draft->descriptor = lw_descriptor_default(kind);
    draft->layer_outputs = (lw_names){0};
    draft->binding_count = 0;
    lw_draft_set_inputs(draft, draft->inputs);
}

lw_status lw_draft_add(const lw_draft *draft) {
    LW_TRY(draft->status);
    lw_layer_spec spec = lw_draft_spec(draft);
    return lw_builder_add_layer(draft->builder, &spec, draft->error);
}

lw_layer_spec lw_draft_spec(const lw_draft *draft) {
    return (lw_layer_spec){
        .name = draft->name,
        .source_op = draft->type,
        .descriptor = draft->descriptor,
        .inputs = {draft->layer_inputs, draft->layer_input_count},
        .outputs = draft->layer_outputs.count > 0 ? draft->layer_outputs : draft->outputs,
        .field_inputs = draft->bindings,
        .field_input_count = draft->binding_count,
        .subgraphs = draft->subgraphs,
        .subgraph_count = draft->subgraph_count,
        .origin = draft->origin,
    };
}

bool lw_draft_has_input(const lw_draft *draft, size_t index) {
    return index < draft->inputs.count && lw_name_is_given(draft->inputs.values[index]);
}

bool lw_draft_has_output(const lw_draft *draft, size_t index) {
    return index < draft->outputs.count && lw_name_is_given(draft->outputs.values[index]);
}

const lw_tensor *lw_draft_input(const lw_draft *draft, size_t index) {
    return lw_draft_has_input(draft, index)
               ? lw_builder_find_tensor(draft->builder, draft->inputs.values[index])
               : NULL;
}

const lw_array *lw_draft_constant_input(const lw_draft *draft, size_t index) {
    const lw_tensor *input = lw_draft_input(draft, index);
    const lw_array *elements = input != NULL ? lw_tensor_constant(input) : NULL;
    if (elements != NULL && draft->input_was_read != NULL) {
        draft->input_was_read[index] = true;
    }
    return elements;
}

void lw_draft_bind(lw_draft *draft, const char *field, size_t index) {
    if (!lw_draft_has_input(draft, index)) {
        return;
    }
    const char *name = draft->inputs.values[index];
    draft->bindings[draft->binding_count++] = (lw_field_input){field, name};
    if (index < draft->layer_input_count && draft->layer_inputs[index] == name) {
        draft->layer_inputs[index] = NULL;
    }
}

void lw_draft_select_inputs(lw_draft *draft, lw_ints places) {
    const char **selected = lw_draft_scratch(draft, places.count, sizeof *selected);
    if (selected == NULL) {
        return;
    }
    for (size_t i = 0; i < places.count; i++) {
        size_t place = (size_t)places.values[i];
        selected[i] = lw_draft_has_input(draft, place) ? draft->inputs.values[place] : NULL;
    }
    draft->layer_inputs = selected;
    draft->layer_input_count = places.count;
}

void lw_draft_select_outputs(lw_draft *draft, lw_ints places) {
    const char **selected = lw_draft_scratch(draft, places.count, sizeof *selected);
    for (size_t i = 0; selected != NULL && i < places.count; i++) {
        size_t place = (size_t)places.values[i];
        if (lw_draft_has_output(draft, place)) {
            selected[i] = draft->outputs.values[place];
            draft->layer_outputs = (lw_names){selected, i + 1};
        }
    }
}

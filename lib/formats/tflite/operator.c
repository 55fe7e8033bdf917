/* From one operator to its layer. */
#include "formats/tflite/operator.h"

static lw_status name_inputs(tflite_op *op, bool *uses_spent_state) {
    size_t count = lw_array_count(&op->inputs);
    const char **names = lw_draft_scratch(&op->draft, count, sizeof *names);
    LW_TRY(op->draft.status);
    for (size_t i = 0; i < count; i++) {
        const tflite_slot *slot = tflite_slot_at(op->scope, &op->inputs, i);
        names[i] = slot != NULL ? slot->name : "";
        if (slot != NULL) {
            *uses_spent_state |= slot->is_spent;
            LW_TRY(tflite_define(op->scope, (size_t)(slot - op->scope->slots), op->draft.scratch));
        }
    }
    op->draft.inputs = (lw_names){names, count};
    return LW_OK;
}

/* A tensor that is written again is a new one from then on. */
static lw_status name_outputs(tflite_op *op) {
    tflite_reader *reader = op->scope->reader;
    size_t count = lw_array_count(&op->outputs);
    const char **names = lw_draft_scratch(&op->draft, count, sizeof *names);
    op->results = lw_draft_scratch(&op->draft, count + 1, sizeof *op->results);
    LW_TRY(op->draft.status);
    for (size_t i = 0; i < count; i++) {
        tflite_slot *slot = tflite_slot_at(op->scope, &op->outputs, i);
        if (slot == NULL) {
            names[i] = "";
            continue;
        }
        names[i] = slot->is_defined ? tflite_take_name(reader, slot->name) : slot->name;
        if (names[i] == NULL) {
            return LW_NO_MEMORY(reader->error);
        }
        *slot = (tflite_slot){.name = names[i], .is_defined = true};
        LW_TRY(tflite_describe(op->scope, (size_t)(slot - op->scope->slots), op->draft.scratch,
                               &op->results[i]));
    }
    op->draft.outputs = (lw_names){names, count};
    return LW_OK;
}

static void convert(tflite_op *op, bool uses_spent_state) {
    const tflite_converter *row = lw_map_get(&op->scope->reader->converters, op->code->type);
    if (row == NULL || uses_spent_state || op->code->is_newer) {
        tflite_make_opaque(op);
        return;
    }
    op->variant = row->variant;
    op->options = lw_fb_watched(op->options, &op->draft.options);
    lw_draft_begin(&op->draft, row->operator.kind);
    if (row->convert != NULL) {
        row->convert(op);
    }
    tflite_ignore_hints(op);
    if (lw_draft_finish(&op->draft)) {
        tflite_make_opaque(op);
    }
}

/* A model of over 2 GB keeps large ones after the FlatBuffer. */
static lw_bytes find_custom_options(lw_fb_table table) {
    lw_bytes file = table.file->bytes;
    uint64_t offset = (uint64_t)lw_fb_int(table, OPERATOR_LARGE_OPTIONS_OFFSET, LW_INT64, 0);
    uint64_t size = (uint64_t)lw_fb_int(table, OPERATOR_LARGE_OPTIONS_SIZE, LW_INT64, 0);
    if (offset <= 1) {
        return lw_fb_bytes(table, OPERATOR_CUSTOM_OPTIONS);
    }
    table.file->damaged |= offset > file.size || size > file.size - offset;
    return table.file->damaged ? (lw_bytes){0} : (lw_bytes){file.data + offset, size};
}

/* The converter writes an operator's outputs just before its options. Other writers may not. */
static lw_bytes find_option_contents(const tflite_op *op, lw_fb_table table) {
    const tflite_scope *scope = op->scope;
    lw_fb_table older =
        lw_fb_nearest_after(op->options, scope->previous, lw_fb_child(scope->graph, GRAPH_TENSORS));
    older = lw_fb_nearest_after(op->options, older, lw_fb_child(table, OPERATOR_INPUTS));
    older = lw_fb_nearest_after(op->options, older, lw_fb_child(table, OPERATOR_OUTPUTS));
    return lw_fb_guess_contents(op->options, older);
}

lw_status tflite_read_operator(tflite_scope *scope, lw_fb_table table, lw_arena *scratch) {
    tflite_reader *reader = scope->reader;
    /* Counting the operators has checked their codes. */
    const tflite_code *code = &reader->codes[lw_fb_int(table, OPERATOR_CODE, LW_UINT32, 0)];
    tflite_op op = {
        .draft = {.builder = reader->builder,
                  .scratch = scratch,
                  .error = reader->error,
                  .name = "",
                  .type = code->type,
                  .domain = code->is_custom ? "custom" : ""},
        .scope = scope,
        .code = code,
        .options =
            lw_fb_child(table, lw_fb_has(table, OPERATOR_LATER_OPTIONS) ? OPERATOR_LATER_OPTIONS
                                                                        : OPERATOR_OPTIONS),
        .custom_options = find_custom_options(table),
        .inputs = lw_fb_array(table, OPERATOR_INPUTS, LW_INT32),
        .outputs = lw_fb_array(table, OPERATOR_OUTPUTS, LW_INT32),
    };
    op.option_contents = find_option_contents(&op, table);
    scope->previous = lw_fb_start(table);
    bool uses_spent_state = false;
    LW_TRY(tflite_check_indices(scope, &op.inputs, true));
    LW_TRY(tflite_check_indices(scope, &op.outputs, true));
    LW_TRY(name_inputs(&op, &uses_spent_state));
    LW_TRY(name_outputs(&op));
    convert(&op, uses_spent_state);
    LW_TRY(op.draft.status);
    LW_TRY(tflite_status(reader));
    if (op.draft.descriptor.kind == LW_KIND_OPAQUE) {
        LW_TRY(tflite_add_opaque(&op));
    } else if (!op.has_no_layer) {
        LW_TRY(lw_draft_add(&op.draft));
    }
    for (size_t i = 0; i < op.draft.outputs.count; i++) {
        LW_TRY(lw_builder_declare(reader->builder, &op.results[i], reader->error));
    }
    return LW_OK;
}

/* From one operator to its layer. */
#include "formats/mnn/convert/tables.h"
#include "ops/support/view.h"

#include <inttypes.h>

enum {
    OP_PARAMETER_TYPE = 1,
    OP_PARAMETERS = 2,
    OP_NAME = 3,
    OP_ORDER = 6,
};

const char *mnn_operator_type(lw_fb_table table, lw_arena *arena) {
    int64_t type = lw_fb_int(table, MNN_OP_TYPE, LW_INT32, 0);
    return mnn_type_name(type) != NULL ? mnn_type_name(type)
                                       : lw_arena_format(arena, "Type%" PRId64, type);
}

/* Caffe's layers may work in place, and each value of such a tensor is a new one here. To MNN the
 * stated name means the last value, unless it is that of an input or a weight. */
static const char *name_result(const mnn_op *op, mnn_slot *slot, size_t place) {
    const lw_builder *builder = op->draft.builder;
    bool is_last = --slot->writes_left == 0;
    bool is_source = op->draft.inputs.count == 0;
    if ((is_last || is_source) && lw_builder_find_tensor(builder, slot->stated_name) == NULL) {
        return slot->stated_name;
    }
    return lw_arena_format(&op->reader->arena, "%s_%zu", op->draft.name,
                           builder->network->tensors.count + place);
}

static lw_status name_slots(mnn_op *op, const lw_array *indices, bool are_inputs, lw_names *names) {
    mnn_reader *reader = op->reader;
    size_t count = lw_array_count(indices);
    LW_TRY(mnn_spend(reader, count * sizeof(lw_shape)));
    const char **values = lw_draft_scratch(&op->draft, count, sizeof *values);
    LW_TRY(op->draft.status);
    for (size_t i = 0; i < count; i++) {
        int64_t index = lw_array_get_int(indices, i);
        if (index < 0 || (size_t)index >= reader->scope.slot_count) {
            return LW_FAIL(reader->error, LW_ERROR_FORMAT,
                           "the file is damaged: there is no tensor %" PRId64, index);
        }
        mnn_slot *slot = &reader->scope.slots[index];
        if (are_inputs && !slot->is_defined) {
            return LW_FAIL(reader->error, LW_ERROR_FORMAT,
                           "the file is damaged: tensor \"%s\" is used before it is made",
                           slot->name);
        }
        if (!are_inputs) {
            slot->name = name_result(op, slot, i);
        }
        slot->is_used = are_inputs;
        values[i] = slot->name;
        LW_TRY(slot->name != NULL ? LW_OK : LW_NO_MEMORY(reader->error));
    }
    *names = (lw_names){values, count};
    return LW_OK;
}

/* The operator's parts of the `.weight` file: an offset, and then the size of each. */
static lw_bytes external_weights(const mnn_op *op) {
    /* For Blob, Convolution2D, Scale, Convolution3D, LayerNorm and GroupNorm. */
    static const uint8_t places[] = {[7] = 9, [9] = 6, [58] = 3, [80] = 3, [88] = 5, [95] = 6};
    size_t type = (size_t)op->parameter_type;
    if (type >= LW_COUNT(places) || places[type] == 0) {
        return (lw_bytes){0};
    }
    lw_array parts = lw_fb_array(op->parameters, places[type], LW_INT64);
    lw_bytes rest = op->reader->weights;
    size_t size = 0;
    for (size_t i = 0; i < lw_array_count(&parts) && size < rest.size; i++) {
        size_t length = lw_smaller((size_t)lw_array_get_int(&parts, i), rest.size - size);
        if (i == 0) {
            rest = (lw_bytes){rest.data + length, rest.size - length};
        } else {
            size += length;
        }
    }
    return (lw_bytes){rest.data, size};
}

static void make_opaque(mnn_op *op, lw_fb_table table) {
    /* The converter writes an operator's inputs first, unless it reads JSON. */
    lw_fb_table older = lw_fb_nearest_after(op->parameters, lw_fb_child(table, MNN_OP_INPUTS),
                                            op->reader->scope.previous);
    lw_draft_make_opaque_options(&op->draft, op->parameters,
                                 lw_fb_guess_contents(op->parameters, older), external_weights(op));
    op->steps = (lw_quantisation){0};
    op->has_no_layer = false;
    op->results = NULL;
    mnn_forget_taken_back(op->reader);
    mnn_attach_subgraphs(op);
}

static void convert(mnn_op *op, lw_fb_table table) {
    const mnn_converter *row = lw_map_get(&op->reader->converters, op->draft.type);
    op->order = op->draft.inputs.count > 0 ? mnn_input_order(op, 0) : op->usual_order;
    if (row != NULL) {
        op->variant = row->variant;
        op->parameters = lw_fb_watched(op->parameters, &op->draft.options);
        lw_draft_begin(&op->draft, row->operator.kind != LW_KIND_COUNT ? row->operator.kind : LW_KIND_COPY);
        row->convert(op);
        mnn_ignore_hints(op);
    }
    if (row == NULL || lw_draft_finish(&op->draft)) {
        make_opaque(op, table);
    }
}

static lw_status add_layer(mnn_op *op) {
    mnn_reader *reader = op->reader;
    LW_TRY(lw_draft_add(&op->draft));
    if (op->steps.scales.count > 0) {
        lw_tensor_spec codes = {.name = op->draft.outputs.values[0],
                                .dtype = LW_INT8,
                                .shape.rank = LW_RANK_UNKNOWN,
                                .quantisation = op->steps};
        LW_TRY(lw_builder_declare(reader->builder, &codes, reader->error));
    }
    for (size_t i = 0; op->results != NULL && i < op->draft.outputs.count; i++) {
        LW_TRY(mnn_foretell(reader, op->draft.outputs.values[i], op->results[i].array));
    }
    return mnn_foresee_last(reader, op->draft.scratch);
}

lw_status mnn_read_operator(mnn_reader *reader, lw_fb_table table, lw_arena *scratch) {
    lw_bytes name = lw_fb_bytes(table, OP_NAME);
    LW_TRY(mnn_spend(reader, name.size));
    mnn_op op = {
        .draft = {.builder = reader->builder,
                  .scratch = scratch,
                  .error = reader->error,
                  .name = name.size > 0 ? lw_arena_substring(scratch, name.data, name.size) : "",
                  .type = mnn_operator_type(table, scratch),
                  .domain = ""},
        .reader = reader,
        .parameters = lw_fb_child(table, OP_PARAMETERS),
        .parameter_type = lw_fb_int(table, OP_PARAMETER_TYPE, LW_UINT8, 0),
        .inputs = lw_fb_array(table, MNN_OP_INPUTS, LW_INT32),
        .outputs = lw_fb_array(table, MNN_OP_OUTPUTS, LW_INT32),
        .usual_order = (mnn_order)lw_fb_int(table, OP_ORDER, LW_UINT8, MNN_NHWC),
    };
    LW_TRY(op.draft.name != NULL && op.draft.type != NULL ? LW_OK : LW_NO_MEMORY(reader->error));
    LW_TRY(name_slots(&op, &op.inputs, true, &op.draft.inputs));
    LW_TRY(reader->scope.is_calibrated ? mnn_convert_inputs(&op) : LW_OK);
    LW_TRY(name_slots(&op, &op.outputs, false, &op.draft.outputs));
    convert(&op, table);
    reader->scope.previous = lw_fb_start(table);
    LW_TRY(op.draft.status);
    LW_TRY(lw_fb_status(&reader->file, "MNN", reader->error));
    for (size_t i = 0; i < op.draft.outputs.count; i++) {
        mnn_slot *slot = &reader->scope.slots[lw_array_get_int(&op.outputs, i)];
        slot->order = op.results != NULL ? op.results[i].order : op.order;
        slot->is_defined = true;
        slot->is_result = !op.has_no_layer;
        slot->holds_codes = false;
        slot->other_form = NULL;
    }
    if (op.on_codes && op.draft.layer_outputs.count == 0) {
        return mnn_add_on_codes(&op);
    }
    return op.has_no_layer ? mnn_foresee(reader, NULL, scratch) : add_layer(&op);
}

/* Calibrated ranges. The file calls such a tensor float32 and states a scale beside it. MNN then
 * computes an operator on int8 codes if it has a kernel for that and all its tensors have ranges,
 * and converts wherever codes and floats meet. Those conversions are layers here too. */
#include "formats/mnn/operator.h"

#include <math.h>
#include <string.h>

enum {
    DESCRIPTION_INDEX = 1,
    DESCRIPTION_RANGE = 4,
    TYPE_INT8 = 6,
    CONV_FLOAT_WEIGHTS = 1,
    UNARY_TABLE = 2,
};
enum {
    SCALE,
    ZERO,
    LOWEST,
    HIGHEST,
    TYPE
};

/* What MNN asks of an operator, beyond its ranges, before it computes on codes. */
typedef enum condition {
    NEVER,
    ALWAYS,
    SAME_STEPS,
    SHARED_RANGE, /* One that was handed on, and no slope. */
    CODED_WEIGHTS,
    HAS_TABLE,
} condition;

typedef struct habit {
    const char *type;
    condition condition;
    bool hands_on; /* A tensor without a range gets that of the other side. */
    bool joins;    /* Every input is data, and not only the first. */
} habit;

/* clang-format off */
#define MOVES(type) {type, SAME_STEPS, true, false}
static const habit habits[] = {
    MOVES("BroadcastTo"), MOVES("ConvertTensor"), MOVES("Crop"), MOVES("DepthToSpace"),
    MOVES("ExpandDims"), MOVES("Flatten"), MOVES("Identity"), MOVES("Padding"), MOVES("Permute"),
    MOVES("Pooling"), MOVES("Pooling3D"),
    MOVES("Reshape"), MOVES("Slice"), MOVES("SliceTf"), MOVES("SpaceToDepth"),
    MOVES("Squeeze"), MOVES("StridedSlice"), MOVES("Tile"), MOVES("Transpose"), MOVES("Unpack"),
    MOVES("Unsqueeze"),
    {"Concat", SAME_STEPS, true, true}, {"Pack", SAME_STEPS, true, true},
    {"BinaryOp", ALWAYS, false, true},
    {"Convolution", CODED_WEIGHTS, false, true}, {"ConvolutionDepthwise", CODED_WEIGHTS, false, true},
    {"Interp", ALWAYS, true, false}, {"LayerNorm", ALWAYS, false, true},
    {"PReLU", ALWAYS, false, false}, {"ReLU", SHARED_RANGE, true, false},
    {"ReLU6", NEVER, true, false}, {"Scale", ALWAYS, false, false},
    {"Softmax", ALWAYS, false, false}, {"UnaryOp", HAS_TABLE, false, false},
};
/* clang-format on */

static habit habit_of(const char *type) {
    for (size_t i = 0; type != NULL && i < LW_COUNT(habits); i++) {
        if (strcmp(habits[i].type, type) == 0) {
            return habits[i];
        }
    }
    return (habit){0};
}

/* NULL past the end, and for a damaged index, which is reported when its operator is read. */
static mnn_slot *slot_at(const mnn_reader *reader, const lw_array *indices, size_t place) {
    int64_t index = place < lw_array_count(indices) ? lw_array_get_int(indices, place) : -1;
    return index >= 0 && (size_t)index < reader->scope.slot_count ? &reader->scope.slots[index]
                                                                  : NULL;
}

static lw_status read_range(mnn_reader *reader, lw_fb_table description) {
    lw_fb_table table = lw_fb_child(description, DESCRIPTION_RANGE);
    int64_t index = lw_fb_int(description, DESCRIPTION_INDEX, LW_INT32, 0);
    mnn_range range = {lw_fb_float(table, SCALE, 0), lw_fb_float(table, ZERO, 0),
                       lw_fb_float(table, LOWEST, INT8_MIN), lw_fb_float(table, HIGHEST, INT8_MAX)};
    bool is_sound = range.scale > 0 && isfinite(range.scale) && range.zero >= INT8_MIN &&
                    range.zero <= INT8_MAX && range.lowest < range.highest;
    if (!is_sound || lw_fb_int(table, TYPE, LW_INT32, 0) != TYPE_INT8 || index < 0 ||
        (size_t)index >= reader->scope.slot_count) {
        return LW_OK;
    }
    range.zero = round(range.zero);
    reader->scope.slots[index].range = lw_arena_copy(&reader->arena, &range, 1, sizeof range);
    reader->scope.is_calibrated = true;
    return reader->scope.slots[index].range != NULL ? LW_OK : LW_NO_MEMORY(reader->error);
}

static lw_status hand_on(mnn_reader *reader, lw_fb_table table, bool forwards) {
    habit own = habit_of(mnn_type_name(lw_fb_int(table, MNN_OP_TYPE, LW_INT32, 0)));
    lw_array inputs = lw_fb_array(table, MNN_OP_INPUTS, LW_INT32);
    lw_array outputs = lw_fb_array(table, MNN_OP_OUTPUTS, LW_INT32);
    size_t input_count = own.joins ? lw_array_count(&inputs) : 1;
    size_t output_count = lw_array_count(&outputs);
    LW_TRY(mnn_spend(reader, input_count + output_count));
    const mnn_slot *giver = slot_at(reader, forwards ? &inputs : &outputs, 0);
    if (!own.hands_on || giver == NULL || (forwards ? input_count : output_count) != 1) {
        return LW_OK;
    }
    for (size_t i = 0; i < (forwards ? output_count : input_count); i++) {
        mnn_slot *taker = slot_at(reader, forwards ? &outputs : &inputs, i);
        if (taker != NULL && taker->range == NULL) {
            taker->range = giver->range;
        }
    }
    return LW_OK;
}

lw_status mnn_read_ranges(mnn_reader *reader) {
    for (size_t i = 0; i < lw_fb_count(reader->net, MNN_NET_DESCRIPTIONS); i++) {
        LW_TRY(read_range(reader, lw_fb_child_at(reader->net, MNN_NET_DESCRIPTIONS, i)));
    }
    size_t count = reader->scope.is_calibrated ? lw_fb_count(reader->net, MNN_NET_OPERATORS) : 0;
    for (size_t i = 0; i < 2 * count; i++) {
        size_t place = i < count ? i : 2 * count - 1 - i;
        LW_TRY(hand_on(reader, lw_fb_child_at(reader->net, MNN_NET_OPERATORS, place), i < count));
    }
    return LW_OK;
}

static bool allows(const mnn_op *op, condition needed, const mnn_range *from, const mnn_range *to) {
    if (from == NULL || to == NULL) {
        return false;
    }
    switch (needed) {
    case SAME_STEPS:
        return from->scale == to->scale && from->zero == to->zero;
    case SHARED_RANGE:
        return from == to && mnn_float(op, 0, 0) == 0;
    case CODED_WEIGHTS:
        return op->draft.inputs.count == 1 && !lw_fb_has(op->parameters, CONV_FLOAT_WEIGHTS);
    case HAS_TABLE:
        return lw_fb_has(op->parameters, UNARY_TABLE);
    default:
        return needed == ALWAYS;
    }
}

static bool runs_on_codes(const mnn_op *op, habit own, size_t data_count) {
    const mnn_slot *result = slot_at(op->reader, &op->outputs, 0);
    bool runs = result != NULL && data_count > 0;
    for (size_t i = 0; runs && i < lw_array_count(&op->outputs); i++) {
        const mnn_slot *output = slot_at(op->reader, &op->outputs, i);
        runs = output != NULL && output->range != NULL;
    }
    for (size_t i = 0; runs && i < data_count; i++) {
        const mnn_slot *input = slot_at(op->reader, &op->inputs, i);
        runs = allows(op, own.condition, input->range, result->range) &&
               mnn_known(op, i).dtype == LW_FLOAT32;
    }
    return runs;
}

static lw_status declare_codes(mnn_reader *reader, const char *name, const mnn_range *range) {
    lw_tensor_spec codes = {
        .name = name,
        .dtype = LW_INT8,
        .shape.rank = LW_RANK_UNKNOWN,
        .quantisation = {LW_FLOATS(range->scale), LW_INTS((int64_t)range->zero), 0},
    };
    return lw_builder_declare(reader->builder, &codes, reader->error);
}

static lw_activation_descriptor clip_to(const mnn_range *range) {
    return (lw_activation_descriptor){LW_ACTIVATION_CLIP,
                                      (range->lowest - range->zero) * range->scale,
                                      (range->highest - range->zero) * range->scale};
}

/* To the codes of a range, or without one to floats. */
static lw_status add_conversion(mnn_op *op, const char *from, const char *to,
                                const mnn_range *range) {
    mnn_reader *reader = op->reader;
    lw_layer_spec spec = {
        .source_op = range != NULL ? "FloatToInt8" : "Int8ToFloat",
        .descriptor = lw_descriptor_default(range != NULL ? LW_KIND_ACTIVATION : LW_KIND_COPY),
        .inputs = {&from, 1},
        .outputs = {&to, 1},
    };
    if (range != NULL) {
        spec.descriptor.as.activation = clip_to(range);
    }
    LW_TRY(lw_builder_add_layer(reader->builder, &spec, reader->error));
    LW_TRY(range != NULL ? declare_codes(reader, to, range) : LW_OK);
    return mnn_foresee_last(reader, op->draft.scratch);
}

static lw_status name_form(mnn_reader *reader, const char *name, bool as_codes, const char **form) {
    *form = lw_arena_format(&reader->arena, "%s/%s", name, as_codes ? "int8" : "float");
    return *form != NULL ? LW_OK : LW_NO_MEMORY(reader->error);
}

lw_status mnn_convert_inputs(mnn_op *op) {
    habit own = habit_of(op->draft.type);
    size_t count = op->draft.inputs.count;
    size_t data_count = own.joins || count == 0 ? count : 1;
    op->on_codes = runs_on_codes(op, own, data_count);
    const char **names = (const char **)op->draft.inputs.values;
    for (size_t i = 0; i < count; i++) {
        mnn_slot *slot = slot_at(op->reader, &op->inputs, i);
        bool wants_codes = op->on_codes && i < data_count;
        if (wants_codes != slot->holds_codes && slot->other_form == NULL) {
            LW_TRY(name_form(op->reader, slot->name, wants_codes, &slot->other_form));
            LW_TRY(
                add_conversion(op, slot->name, slot->other_form, wants_codes ? slot->range : NULL));
        }
        names[i] = wants_codes != slot->holds_codes ? slot->other_form : slot->name;
    }
    return LW_OK;
}

/* Whether the layer's own result now stays within the range, which is mostly a code short of
 * int8's.
 */
static bool keep_within(mnn_op *op, const mnn_range *range) {
    lw_conv_descriptor *conv = &op->draft.descriptor.as.conv;
    lw_activation_descriptor clip = clip_to(range);
    condition needed = habit_of(op->draft.type).condition;
    if (op->draft.descriptor.kind != LW_KIND_CONV) {
        return op->draft.subgraph_count == 0 && (needed == SAME_STEPS || needed == SHARED_RANGE);
    }
    if (conv->activation != LW_ACTIVATION_NONE) {
        clip.alpha = fmax(clip.alpha, 0);
    }
    if (conv->activation == LW_ACTIVATION_CLIP) {
        clip.beta = fmin(clip.beta, conv->activation_beta);
    }
    if (conv->activation != LW_ACTIVATION_RELU || clip.alpha > 0 || range->highest < INT8_MAX) {
        conv->activation = LW_ACTIVATION_CLIP;
        conv->activation_alpha = clip.alpha;
        conv->activation_beta = clip.beta;
    }
    return true;
}

/* A result goes from `made` by way of its codes to floats, if the model gives it out. */
static lw_status finish_result(mnn_op *op, mnn_slot *slot, const char *made, bool has_codes) {
    const char *codes = has_codes ? made : slot->name;
    if (!has_codes) {
        LW_TRY(slot->is_given_out ? name_form(op->reader, slot->name, true, &codes) : LW_OK);
        LW_TRY(add_conversion(op, made, codes, slot->range));
    }
    slot->holds_codes = !slot->is_given_out;
    slot->other_form = slot->is_given_out ? codes : NULL;
    return slot->is_given_out ? add_conversion(op, codes, slot->name, NULL) : LW_OK;
}

lw_status mnn_add_on_codes(mnn_op *op) {
    mnn_reader *reader = op->reader;
    size_t count = op->draft.outputs.count;
    bool has_codes = keep_within(op, slot_at(reader, &op->outputs, 0)->range);
    const char **made = lw_draft_scratch(&op->draft, count, sizeof *made);
    LW_TRY(op->draft.status);
    for (size_t i = 0; i < count; i++) {
        const mnn_slot *slot = slot_at(reader, &op->outputs, i);
        made[i] =
            has_codes ? slot->name : lw_arena_format(&reader->arena, "%s/unrounded", slot->name);
        LW_TRY(made[i] != NULL ? LW_OK : LW_NO_MEMORY(reader->error));
        LW_TRY(has_codes && slot->is_given_out ? name_form(reader, slot->name, true, &made[i])
                                               : LW_OK);
    }
    op->draft.layer_outputs = (lw_names){made, count};
    LW_TRY(lw_draft_add(&op->draft));
    for (size_t i = 0; has_codes && i < count; i++) {
        LW_TRY(declare_codes(reader, made[i], slot_at(reader, &op->outputs, i)->range));
    }
    LW_TRY(mnn_foresee_last(reader, op->draft.scratch));
    for (size_t i = 0; i < count; i++) {
        LW_TRY(finish_result(op, slot_at(reader, &op->outputs, i), made[i], has_codes));
    }
    return LW_OK;
}

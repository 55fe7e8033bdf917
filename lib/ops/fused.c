/* The layers of a transformer that are a sum and then a layer norm or an activation. */
#include "ops/support/codes.h"
#include "ops/support/nested.h"
#include "ops/support/rule.h"
#include "ops/support/view.h"

static lw_status infer_biased_activation(lw_call *call) {
    LW_TRY(lw_require_float(call, "input", call->inputs[0]));
    LW_TRY(lw_require_broadcast(call, "bias", call->inputs[1], &call->inputs[0]->shape));
    return lw_infer_same(call);
}

static lw_status run_biased_activation(lw_call *call) {
    const lw_biased_activation_descriptor *fields = &call->descriptor.as.biased_activation;
    lw_descriptor plain = lw_descriptor_default(LW_KIND_ACTIVATION);
    plain.as.activation = (lw_activation_descriptor){fields->function, fields->alpha, fields->beta};
    lw_array sum;
    LW_TRY(lw_working_copy(call, call->inputs[0], LW_FLOAT64, &sum));
    LW_TRY(lw_apply(call, &sum, LW_ARITHMETIC_ADD, call->inputs[1]));
    return lw_nested_run(call, plain, LW_OPERANDS(&sum), &call->outputs[0]);
}

const lw_op lw_op_biased_activation = {infer_biased_activation, run_biased_activation, 0};

/* Normalises `sum` into the first output, and keeps it in `kept` if that is wanted. */
static lw_status normalise(lw_call *call, lw_layer_norm_descriptor fields, lw_operands operands,
                           lw_array *kept) {
    lw_descriptor plain = {.kind = LW_KIND_LAYER_NORM, .as.layer_norm = fields};
    if (kept->data != NULL) {
        lw_array_copy(kept, 0, operands.values[0], 0, lw_array_count(kept));
    }
    return lw_nested_run(call, plain, operands, &call->outputs[0]);
}

enum {
    SKIP_INPUT,
    SKIP,
    SKIP_SCALE,
    SKIP_BIAS,
    SKIP_INPUT_BIAS,
};

static lw_status infer_skip_layer_norm(lw_call *call) {
    static const char *const names[] = {"input", "skip", "scale", "bias", "input_bias"};
    const lw_array *input = call->inputs[SKIP_INPUT];
    LW_TRY(lw_require_float(call, "input", input));
    LW_TRY(lw_require_rank(call, "input", input, 1, LW_MAX_RANK));
    for (size_t i = SKIP; i < LW_COUNT(names); i++) {
        LW_TRY(lw_require_broadcast(call, names[i], call->inputs[i], &input->shape));
    }
    LW_TRY(lw_infer_same(call));
    call->outputs[1] = call->outputs[0];
    return LW_OK;
}

static lw_status run_skip_layer_norm(lw_call *call) {
    const lw_skip_layer_norm_descriptor *fields = &call->descriptor.as.skip_layer_norm;
    const lw_array *const *inputs = call->inputs;
    lw_array sum;
    LW_TRY(lw_working_copy(call, inputs[SKIP_INPUT], LW_FLOAT64, &sum));
    LW_TRY(lw_apply(call, &sum, LW_ARITHMETIC_ADD, inputs[SKIP]));
    LW_TRY(lw_apply(call, &sum, LW_ARITHMETIC_ADD, inputs[SKIP_INPUT_BIAS]));
    return normalise(call,
                     (lw_layer_norm_descriptor){fields->type, -1, fields->epsilon, LW_FLOAT32},
                     LW_OPERANDS(&sum, inputs[SKIP_SCALE], inputs[SKIP_BIAS]), &call->outputs[1]);
}

const lw_op lw_op_skip_layer_norm = {infer_skip_layer_norm, run_skip_layer_norm, 0};

enum {
    WORD_IDS,
    SEGMENT_IDS,
    WORD_TABLE,
    POSITION_TABLE,
    SEGMENT_TABLE,
    EMBED_SCALE,
    EMBED_BIAS,
    MASK,
    POSITION_IDS,
    CODE_SCALES, /* One for each input from WORD_TABLE to EMBED_BIAS, and so are the next. */
    CODE_ZEROS = CODE_SCALES + MASK - WORD_TABLE,
};

static const lw_array *scale_of(const lw_call *call, size_t weight) {
    return call->inputs[CODE_SCALES + weight - WORD_TABLE];
}

static const lw_array *zero_of(const lw_call *call, size_t weight) {
    return call->inputs[CODE_ZEROS + weight - WORD_TABLE];
}

static lw_status check_weight_types(lw_call *call) {
    for (size_t i = WORD_TABLE; i <= EMBED_BIAS; i++) {
        if (call->inputs[i] != NULL && scale_of(call, i) == NULL) {
            LW_TRY(lw_require_float(call, "a weight without a scale", call->inputs[i]));
        }
        LW_TRY(lw_require_count(call, "a weight's scale", scale_of(call, i), 1));
        LW_TRY(lw_require_count(call, "a weight's zero point", zero_of(call, i), 1));
    }
    return LW_OK;
}

/* The real numbers that `elements`, which come from one of the weights, stand for. */
static lw_status make_real(lw_call *call, size_t weight, const lw_array *elements, lw_array *real) {
    LW_TRY(lw_centre_codes(call, elements, zero_of(call, weight), real));
    return lw_apply(call, real, LW_ARITHMETIC_MULTIPLY, scale_of(call, weight));
}

static lw_status infer_embed_layer_norm(lw_call *call) {
    const lw_array *const *inputs = call->inputs;
    LW_TRY(lw_require_rank(call, "word_ids", inputs[WORD_IDS], 2, 2));
    LW_TRY(lw_require_rank(call, "word_table", inputs[WORD_TABLE], 2, 2));
    LW_TRY(check_weight_types(call));
    lw_shape ids = lw_shape_or_open(&inputs[WORD_IDS]->shape, 2);
    int64_t width = lw_shape_or_open(&inputs[WORD_TABLE]->shape, 2).dims[1];
    lw_shape table = LW_SHAPE(LW_DIM_UNKNOWN, width);
    if ((inputs[SEGMENT_IDS] == NULL) != (inputs[SEGMENT_TABLE] == NULL)) {
        return LW_REJECT(call, "segment_ids and segment_table must be given together");
    }
    LW_TRY(lw_require_shape(call, "segment_ids", inputs[SEGMENT_IDS], ids));
    LW_TRY(lw_require_shape(call, "mask", inputs[MASK], ids));
    LW_TRY(lw_require_broadcast(call, "position_ids", inputs[POSITION_IDS], &ids));
    LW_TRY(lw_require_shape(call, "position_table", inputs[POSITION_TABLE], table));
    LW_TRY(lw_require_shape(call, "segment_table", inputs[SEGMENT_TABLE], table));
    LW_TRY(lw_require_shape(call, "scale", inputs[EMBED_SCALE], LW_SHAPE(width)));
    LW_TRY(lw_require_shape(call, "bias", inputs[EMBED_BIAS], LW_SHAPE(width)));
    const lw_array *typical = inputs[inputs[CODE_SCALES] != NULL ? CODE_SCALES : WORD_TABLE];
    call->outputs[0] = (lw_array){typical->dtype, LW_SHAPE(ids.dims[0], ids.dims[1], width), NULL};
    call->outputs[1] = (lw_array){LW_INT32, LW_SHAPE(ids.dims[0]), NULL};
    call->outputs[2] = call->outputs[0];
    return LW_OK;
}

static lw_status add_rows(lw_call *call, lw_array *sum, size_t table, const lw_array *ids) {
    if (ids == NULL) {
        return LW_OK;
    }
    lw_array rows = {0};
    LW_TRY(lw_nested_run(call, lw_descriptor_default(LW_KIND_GATHER),
                         LW_OPERANDS(call->inputs[table], ids), &rows));
    lw_array real;
    LW_TRY(make_real(call, table, &rows, &real));
    return lw_apply(call, sum, LW_ARITHMETIC_ADD, &real);
}

static void count_tokens(const lw_array *mask, lw_array *lengths) {
    for (size_t sample = 0; sample < lw_array_count(lengths); sample++) {
        size_t tokens = mask != NULL ? (size_t)mask->shape.dims[1] : 0;
        int64_t length = 0;
        for (size_t i = 0; i < tokens; i++) {
            length += lw_array_get_int(mask, sample * tokens + i) == 1;
        }
        lw_array_set_int(lengths, sample, length);
    }
}

static lw_status run_embed_layer_norm(lw_call *call) {
    const lw_array *const *inputs = call->inputs;
    lw_array sum = {LW_FLOAT64, call->outputs[0].shape, NULL};
    lw_array in_order = {LW_INT64, LW_SHAPE(sum.shape.dims[1]), NULL};
    LW_TRY(lw_scratch_array(call, &sum));
    LW_TRY(lw_scratch_array(call, &in_order));
    for (int64_t i = 0; i < sum.shape.dims[1]; i++) {
        lw_array_set_int(&in_order, (size_t)i, i);
    }
    const lw_array *positions = inputs[POSITION_IDS] != NULL ? inputs[POSITION_IDS] : &in_order;
    LW_TRY(add_rows(call, &sum, WORD_TABLE, inputs[WORD_IDS]));
    LW_TRY(add_rows(call, &sum, POSITION_TABLE, positions));
    LW_TRY(add_rows(call, &sum, SEGMENT_TABLE, inputs[SEGMENT_IDS]));
    if (call->outputs[1].data != NULL) {
        count_tokens(inputs[MASK], &call->outputs[1]);
    }
    lw_array scale;
    lw_array bias;
    LW_TRY(make_real(call, EMBED_SCALE, inputs[EMBED_SCALE], &scale));
    LW_TRY(make_real(call, EMBED_BIAS, inputs[EMBED_BIAS], &bias));
    double epsilon = call->descriptor.as.embed_layer_norm.epsilon;
    return normalise(call,
                     (lw_layer_norm_descriptor){LW_LAYER_NORM_CENTRED, -1, epsilon, LW_FLOAT32},
                     LW_OPERANDS(&sum, &scale, &bias), &call->outputs[2]);
}

const lw_op lw_op_embed_layer_norm = {infer_embed_layer_norm, run_embed_layer_norm, 0};

/* Other arithmetic on integers and codes. */
#include "explain/search.h"

#include "canon/steps.h"
#include "ops/real.h"

enum {
    ZERO_POINT = 2, /* The operand that holds that of the first, in the kinds for codes. */
};

size_t lw_weights_operand(lw_kind kind) {
    return kind == LW_KIND_QUANTISED_CONV || kind == LW_KIND_QUANTISED_MATMUL ? 3 : 1;
}

/* False unless the first operand is 8-bit codes, or real numbers that stand for them. */
static bool find_input_codes(const lw_stage *stage, lw_pairing_rule *rule) {
    const lw_array *input = stage->operands[0];
    if (lw_weights_operand(stage->layer.descriptor.kind) > 1) {
        const lw_array *zero = stage->operands[ZERO_POINT];
        rule->input_step = 1;
        rule->input_zero =
            (zero != NULL ? lw_array_get(zero, 0) : 0) - lw_dtype_describe(input->dtype)->lowest;
        return lw_dtype_describe(input->dtype)->bits == 8;
    }
    lw_steps steps = lw_steps_of(stage->layer.inputs[0]);
    rule->input_step = steps.scale;
    rule->input_zero = nearbyint(-steps.lowest / steps.scale);
    return steps.scale > 0 && (steps.highest - steps.lowest) / steps.scale < UINT8_MAX + 1;
}

void lw_propose_saturated_pairs(lw_search *search, const lw_stage *stage) {
    const lw_descriptor *descriptor = &stage->layer.descriptor;
    lw_kind kind = descriptor->kind;
    bool convolves = kind == LW_KIND_CONV || kind == LW_KIND_QUANTISED_CONV;
    lw_pairing_rule rule = {.weights_come_first = convolves, .taps = 1};
    if ((!convolves && kind != LW_KIND_DENSE && kind != LW_KIND_MATMUL &&
         kind != LW_KIND_QUANTISED_MATMUL) ||
        !find_input_codes(stage, &rule)) {
        return;
    }
    lw_ints kernel = convolves ? lw_field_named(descriptor, "kernel").ints : (lw_ints){0};
    for (size_t i = 0; i < kernel.count; i++) {
        rule.taps *= (size_t)kernel.values[i];
    }
    lw_hypothesis hypothesis = {
        {.mistake = LW_MISTAKE_SATURATED_PAIRS}, stage->stated, .quirks.saturated_pairs = &rule};
    lw_try(search, &hypothesis);
    rule.spans_taps = true;
    if (rule.taps > 1) {
        lw_try(search, &hypothesis);
    }
}

static double round_half_up(double value) {
    return floor(value + 0.5);
}

static void round_operand(const lw_hypothesis *self, const lw_array *right, lw_range part,
                          double *values) {
    lw_array_read(right, part.first, part.end - part.first, values);
    for (size_t i = 0; i < part.end - part.first; i++) {
        values[i] = self->quirks.round(values[i]);
    }
}

/* A cast rounds no codes, so there its operand is rounded. */
void lw_propose_roundings(lw_search *search, const lw_stage *stage) {
    static const struct {
        const char *name;
        double (*round)(double);
    } modes[] = {
        {"half_to_even", nearbyint},
        {"half_away_from_zero", round},
        {"half_up", round_half_up},
        {"towards_zero", trunc},
        {"down", floor},
        {"up", ceil},
    };
    bool is_cast = stage->layer.descriptor.kind == LW_KIND_CAST;
    for (size_t i = 0; lw_dtype_is_integer(stage->results[0].dtype) && i < LW_COUNT(modes); i++) {
        lw_try(search, &(lw_hypothesis){{LW_MISTAKE_ROUNDING, .acts_as = modes[i].name},
                                        stage->stated,
                                        .edit = round_operand,
                                        .edited_operands = is_cast,
                                        .quirks.round = modes[i].round});
    }
}

/* Integer kernels hold a resize's ratio, and the numbers that they compare, in a few bits. */
void lw_propose_fixed_point(lw_search *search, const lw_stage *stage) {
    static const int widths[] = {8, 10, 11, 12, 16};
    lw_kind kind = stage->layer.descriptor.kind;
    bool suits =
        kind == LW_KIND_RESIZE || (kind == LW_KIND_COMPARE && lw_layer_takes_reals(&stage->layer));
    for (size_t i = 0; suits && i < LW_COUNT(widths); i++) {
        lw_hypothesis hypothesis = {
            {LW_MISTAKE_FIXED_POINT, .acts_as = lw_say(search, "%d", widths[i])},
            .layer = stage->stated};
        hypothesis.words.subject = kind == LW_KIND_RESIZE ? "ratio of the sizes" : "operands";
        *(kind == LW_KIND_RESIZE ? &hypothesis.quirks.ratio_bits
                                 : &hypothesis.quirks.operand_bits) = widths[i];
        lw_try(search, &hypothesis);
    }
}

static void clamp(const lw_hypothesis *self, const lw_array *right, lw_range part, double *values) {
    const lw_dtype_info *type = lw_dtype_describe(self->dtype);
    lw_array_read(right, part.first, part.end - part.first, values);
    for (size_t i = 0; i < part.end - part.first; i++) {
        values[i] = lw_min(lw_max(values[i], type->lowest), type->highest);
    }
}

/* The layer then works on the codes as they are. */
static lw_status forget_steps(lw_attempt *attempt) {
    lw_layer *layer = attempt->layer;
    layer->outputs = lw_arena_copy(attempt->scratch, layer->outputs, layer->output_count,
                                   sizeof *layer->outputs);
    LW_TRY(layer->outputs != NULL ? LW_OK : LW_NO_MEMORY(attempt->error));
    for (size_t i = 0; i < layer->input_count + layer->output_count; i++) {
        lw_tensor **tensor =
            i < layer->input_count ? &layer->inputs[i] : &layer->outputs[i - layer->input_count];
        if (lw_is_quantised(*tensor)) {
            LW_TRY(lw_copy_tensor(attempt, tensor));
            (*tensor)->quantisation = (lw_quantisation){0};
        }
    }
    return LW_OK;
}

static const lw_dtype_info *integer_operand(const lw_stage *stage) {
    const lw_array *first = stage->layer.input_count > 0 ? stage->operands[0] : NULL;
    bool is = first != NULL && lw_dtype_is_integer(first->dtype) && first->dtype != LW_BOOL;
    return is ? lw_dtype_describe(first->dtype) : NULL;
}

static void try_in_type(lw_search *search, const lw_stage *stage, lw_mistake mistake,
                        lw_dtype dtype) {
    lw_try(search, &(lw_hypothesis){{mistake, .acts_as = lw_dtype_name(dtype)},
                                    stage->stated,
                                    .prepare = forget_steps,
                                    .working_type = dtype});
}

/* In the enum, each unsigned type follows its signed one. */
void lw_propose_integer_types(lw_search *search, const lw_stage *stage) {
    const lw_dtype_info *type = integer_operand(stage);
    if (type == NULL) {
        return;
    }
    if (type->bits == 64) {
        try_in_type(search, stage, LW_MISTAKE_INTEGERS_IN_32_BITS, LW_INT32);
        lw_try(search, &(lw_hypothesis){{LW_MISTAKE_INTEGERS_IN_32_BITS, .acts_as = "int32"},
                                        stage->stated,
                                        .edit = clamp,
                                        .edited_operands = UINT32_MAX,
                                        .edits_result = true,
                                        .dtype = LW_INT32});
    }
    if (type->bits >= 32) {
        try_in_type(search, stage, LW_MISTAKE_INTEGERS_AS_FLOATS, LW_FLOAT32);
    }
    try_in_type(search, stage, LW_MISTAKE_SIGNEDNESS,
                stage->operands[0]->dtype + (type->is_signed ? 1 : -1));
}

/* Integers should wrap, and codes should saturate. */
void lw_propose_other_overflow(lw_search *search, const lw_stage *stage) {
    lw_dtype result = stage->results[0].dtype;
    if (!lw_dtype_is_integer(result) || result == LW_BOOL) {
        return;
    }
    lw_hypothesis saturates = {
        {.mistake = LW_MISTAKE_SATURATES}, stage->stated, .edit = clamp, .dtype = result};
    if (stage->layer.descriptor.kind == LW_KIND_CAST) {
        saturates.edited_operands = 1;
        lw_try(search, &saturates);
    } else if (integer_operand(stage) != NULL && !lw_layer_takes_reals(&stage->layer)) {
        saturates.working_type = LW_FLOAT64;
        saturates.edits_result = true;
        lw_try(search, &saturates);
    }
    lw_try(search, &(lw_hypothesis){
                       {.mistake = LW_MISTAKE_WRAPS}, stage->stated, .quirks.codes_wrap = true});
}

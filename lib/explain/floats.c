/* Floating-point arithmetic that the run did not declare. A runtime does it in all layers alike. */
#include "explain/search.h"

static bool multiplies(const lw_layer *layer) {
    return lw_multiplies(layer->descriptor.kind);
}

static bool sums(const lw_layer *layer) {
    return lw_behaviour_of(layer).sums;
}

static bool any_layer(const lw_layer *layer) {
    (void)layer;
    return true;
}

static void read_part(const lw_array *right, lw_range part, double *values) {
    lw_array_read(right, part.first, part.end - part.first, values);
}

static void round_to_type(const lw_hypothesis *self, const lw_array *right, lw_range part,
                          double *values) {
    uint16_t halves[LW_BLOCK];
    lw_array narrow = {.dtype = self->dtype, .data = halves};
    read_part(right, part, values);
    if (lw_is_precision(right->dtype)) {
        lw_array_write(&narrow, 0, part.end - part.first, values);
        lw_array_read(&narrow, 0, part.end - part.first, values);
    }
}

/* Rounding to a type does not move a result by much more than a run in that type may drift. */
static bool may_be_due_to(const lw_search *search, lw_dtype dtype) {
    const lw_measure *measure = &search->fault->measure;
    return !measure->shapes_differ && (measure->relative_l2 <= lw_limits_of(dtype)->drift_ceiling ||
                                       measure->infinity_count > 0);
}

static const char *word_for(lw_dtype dtype) {
    return dtype == LW_FLOAT16 ? "fp16" : "bf16";
}

static const lw_dtype narrow_types[] = {LW_FLOAT16, LW_BFLOAT16};

void lw_propose_narrow_products(lw_search *search) {
    static const struct {
        lw_factor_type type;
        const char *word;
    } types[] = {
        {LW_FACTORS_TF32, "tf32"},         {LW_FACTORS_TF32_CUT, "tf32"},
        {LW_FACTORS_TF32_TO_EVEN, "tf32"}, {LW_FACTORS_FLOAT16, "fp16"},
        {LW_FACTORS_BFLOAT16, "bf16"},
    };
    for (size_t i = 0; search->rig.replayer->region.multiplies && i < LW_COUNT(types); i++) {
        if (may_be_due_to(search,
                          types[i].type == LW_FACTORS_BFLOAT16 ? LW_BFLOAT16 : LW_FLOAT16)) {
            lw_try(search, &(lw_hypothesis){{LW_MISTAKE_NARROW_PRODUCTS, .acts_as = types[i].word},
                                            .suits = multiplies,
                                            .quirks.factors = types[i].type});
        }
    }
}

/* With few terms, or none, the other roundings alone give the values. */
static void try_narrow_sums(lw_search *search, const lw_hypothesis *hypothesis) {
    double values[LW_EXCERPT];
    lw_hypothesis control = *hypothesis;
    control.numerics.accumulation = LW_DTYPE_UNKNOWN;
    if (lw_miss(search, hypothesis, search->excerpts, values) * lw_much_nearer <
        lw_miss(search, &control, search->excerpts, values)) {
        lw_try(search, hypothesis);
    }
}

/* The terms are added in order, with the operands and the products rounded too, or not. A long sum
 * stops growing, so no error is too large for it. */
void lw_propose_narrow_sums(lw_search *search) {
    double wrong = search->fault->measure.actual;
    for (size_t i = 0; search->rig.replayer->region.behaviour.sums && i < LW_COUNT(narrow_types);
         i++) {
        lw_dtype dtype = narrow_types[i];
        if (lw_dtype_round(dtype, wrong) != wrong || wrong == 0 ||
            !lw_is_precision(search->recorded->dtype)) {
            continue;
        }
        lw_hypothesis hypothesis = {{LW_MISTAKE_NARROW_SUMS, .acts_as = word_for(dtype)},
                                    .suits = sums,
                                    .edit = round_to_type,
                                    .numerics.accumulation = dtype,
                                    .edits_result = true,
                                    .dtype = dtype};
        try_narrow_sums(search, &hypothesis);
        hypothesis.edited_operands = UINT32_MAX;
        try_narrow_sums(search, &hypothesis);
        hypothesis.quirks.rounds_terms = true;
        try_narrow_sums(search, &hypothesis);
    }
}

static bool fits_type(const lw_array *array, lw_dtype dtype) {
    lw_hypothesis rounding = {.dtype = dtype};
    for (size_t start = 0, count = lw_array_count(array); start < count; start += LW_BLOCK) {
        double values[LW_BLOCK];
        double rounded[LW_BLOCK];
        lw_range part = {start, lw_smaller(start + LW_BLOCK, count)};
        read_part(array, part, values);
        round_to_type(&rounding, array, part, rounded);
        for (size_t i = 0; i < part.end - part.first; i++) {
            if (values[i] != rounded[i] && !isnan(values[i])) {
                return false;
            }
        }
    }
    return true;
}

/* Where a kernel rounds inside cannot be known. But that every value fits a narrow type, which the
 * right ones do not, is proof enough to judge it as a run in that type. */
void lw_propose_narrow_storage(lw_search *search) {
    bool is_wide = lw_is_precision(search->recorded->dtype) &&
                   lw_coarser(search->fault->precision, LW_FLOAT32) == LW_FLOAT32;
    for (size_t i = LW_COUNT(narrow_types); is_wide && i-- > 0;) {
        lw_dtype dtype = narrow_types[i];
        if (may_be_due_to(search, dtype) && fits_type(search->recorded, dtype) &&
            !fits_type(search->expected, dtype)) {
            lw_confirm(search,
                       &(lw_hypothesis){{LW_MISTAKE_NARROW_STORAGE, .acts_as = word_for(dtype)},
                                        .numerics.storage = dtype});
            return;
        }
    }
}

static void flush(const lw_hypothesis *self, const lw_array *right, lw_range part, double *values) {
    double least = lw_is_precision(right->dtype) ? lw_least_normal(self->dtype) : 0;
    read_part(right, part, values);
    for (size_t i = 0; i < part.end - part.first; i++) {
        values[i] = fabs(values[i]) < least ? copysign(0, values[i]) : values[i];
    }
}

/* Some processors flush only what they give, and others also what they take. */
void lw_propose_flushing(lw_search *search) {
    lw_dtype dtype = lw_coarser(search->fault->precision, LW_FLOAT32);
    lw_hypothesis hypothesis = {{LW_MISTAKE_FLUSHED, .acts_as = lw_dtype_name(dtype)},
                                .suits = any_layer,
                                .edit = flush,
                                .edited_operands = UINT32_MAX,
                                .edits_result = true,
                                .dtype = dtype};
    /* A product loses too little by that to be found out, unless its type is narrow. */
    if (dtype != LW_FLOAT32 || !search->rig.replayer->region.multiplies ||
        search->fault->measure.max_error < lw_negligible_error) {
        lw_try(search, &hypothesis);
        hypothesis.edited_operands = 0;
        lw_try(search, &hypothesis);
    }
}

static void read_bits(const lw_hypothesis *self, const lw_array *right, lw_range part,
                      double *values) {
    (void)self;
    lw_dtype dtype = right->dtype == LW_FLOAT32 ? LW_INT32 : right->dtype;
    read_part(&(lw_array){dtype, right->shape, right->data}, part, values);
}

void lw_propose_floats_as_integers(lw_search *search, const lw_stage *stage) {
    if (stage->layer.descriptor.kind == LW_KIND_COMPARE &&
        stage->operands[0]->dtype == LW_FLOAT32) {
        lw_try(search, &(lw_hypothesis){{.mistake = LW_MISTAKE_FLOATS_AS_INTEGERS},
                                        stage->stated,
                                        .edit = read_bits,
                                        .edited_operands = UINT32_MAX});
    }
}

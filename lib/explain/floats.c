/* Floating-point arithmetic that the run did not declare. A runtime does it in all layers alike. */
#include "explain/search.h"

#include <string.h>

enum {
    TF32_DROPPED_BITS = 13,
    BOTH_FACTORS = 3, /* As operands. */
};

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

/* The first number is what is added to the bits before the low ones are dropped. Where it falls
 * short of a half, the lowest bit that is kept decides a tie. */
static void cut_to_tf32(const lw_hypothesis *self, const lw_array *right, lw_range part,
                        double *values) {
    uint32_t increment = (uint32_t)self->numbers[0];
    read_part(right, part, values);
    for (size_t i = 0; lw_is_precision(right->dtype) && i < part.end - part.first; i++) {
        float single = (float)values[i];
        uint32_t bits = 0;
        memcpy(&bits, &single, sizeof bits);
        bits += increment + (increment & bits >> TF32_DROPPED_BITS & 1);
        bits = bits >> TF32_DROPPED_BITS << TF32_DROPPED_BITS;
        memcpy(&single, &bits, sizeof single);
        values[i] = isnan(values[i]) ? values[i] : single;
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
    if (!search->rig.replayer->region.multiplies) {
        return;
    }
    lw_hypothesis tf32 = {{LW_MISTAKE_NARROW_PRODUCTS, .acts_as = "tf32"}, .suits = multiplies};
    lw_hypothesis cut = tf32;
    tf32.numerics.tf32 = true;
    cut.edit = cut_to_tf32;
    cut.edited_operands = BOTH_FACTORS;
    if (may_be_due_to(search, LW_FLOAT16)) {
        lw_try(search, &tf32);
        lw_try(search, &cut);
        cut.numbers[0] = (1 << (TF32_DROPPED_BITS - 1)) - 1;
        lw_try(search, &cut);
    }
    for (size_t i = 0; i < LW_COUNT(narrow_types); i++) {
        cut.words.acts_as = word_for(narrow_types[i]);
        cut.edit = round_to_type;
        cut.dtype = narrow_types[i];
        if (may_be_due_to(search, narrow_types[i])) {
            lw_try(search, &cut);
        }
    }
}

/* The terms are added in order, with the operands and the products rounded too, or not. */
void lw_propose_narrow_sums(lw_search *search) {
    for (size_t i = 0; search->rig.replayer->region.behaviour.sums && i < LW_COUNT(narrow_types);
         i++) {
        lw_dtype dtype = narrow_types[i];
        lw_hypothesis hypothesis = {{LW_MISTAKE_NARROW_SUMS, .acts_as = word_for(dtype)},
                                    .suits = sums,
                                    .edit = round_to_type,
                                    .edited_operands = UINT32_MAX,
                                    .numerics.accumulation = dtype,
                                    .edits_result = true,
                                    .dtype = dtype};
        /* A long sum stops growing, so no error is too large for it. */
        if (lw_dtype_round(dtype, search->fault->measure.actual) == search->fault->measure.actual) {
            lw_try(search, &hypothesis);
            hypothesis.quirks.rounds_terms = true;
            lw_try(search, &hypothesis);
            hypothesis.quirks.rounds_terms = false;
        }
        hypothesis.edited_operands = 0;
        hypothesis.edits_result = false;
        if (may_be_due_to(search, LW_BFLOAT16) || !search->rig.replayer->region.multiplies) {
            lw_try(search, &hypothesis);
        }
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
    lw_try(search, &hypothesis);
    hypothesis.edited_operands = 0;
    lw_try(search, &hypothesis);
}

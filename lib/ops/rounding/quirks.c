/* Other ways to round factors and codes, and to add their products. */
#include "ops/rounding/quirks.h"

#include "base/simd.h"
#include "ops/support/view.h"

#include <stdlib.h>
#include <string.h>

lw_factor_type lw_factors_of(const lw_engine *engine) {
    if (engine->quirks != NULL && engine->quirks->factors != LW_FACTORS_AS_THEY_ARE) {
        return engine->quirks->factors;
    }
    return engine->numerics.tf32 ? LW_FACTORS_TF32 : LW_FACTORS_AS_THEY_ARE;
}

/* `increment` is added before the low bits are dropped. If it is odd, it falls just short of a
 * half, and the lowest bit that is kept decides a tie. */
LW_VECTORISED
static void drop_bits(float *values, size_t count, int dropped, uint32_t increment) {
    for (size_t i = 0; i < count; i++) {
        uint32_t bits = 0;
        memcpy(&bits, &values[i], sizeof bits);
        uint32_t rounded =
            (bits + increment + (increment & (bits >> dropped) & 1)) >> dropped << dropped;
        bits = isnan(values[i]) ? bits : rounded;
        memcpy(&values[i], &bits, sizeof bits);
    }
}

static void round_to_float16(float *values, size_t count) {
    for (size_t start = 0; start < count; start += LW_BLOCK) {
        uint16_t halves[LW_BLOCK];
        lw_array narrow = {.dtype = LW_FLOAT16, .data = halves};
        lw_array wide = {.dtype = LW_FLOAT32, .data = values + start};
        lw_array_copy(&narrow, 0, &wide, 0, lw_smaller(count - start, LW_BLOCK));
        lw_array_copy(&wide, 0, &narrow, 0, lw_smaller(count - start, LW_BLOCK));
    }
}

void lw_round_factors(lw_factor_type type, float *values, size_t count) {
    static const struct {
        int dropped;
        uint32_t increment;
    } cuts[] = {
        [LW_FACTORS_TF32] = {13, 0x1000},
        [LW_FACTORS_TF32_TO_EVEN] = {13, 0xfff},
        [LW_FACTORS_TF32_CUT] = {13, 0},
        [LW_FACTORS_BFLOAT16] = {16, 0x7fff},
    };
    if (type == LW_FACTORS_FLOAT16) {
        round_to_float16(values, count);
    } else if (type != LW_FACTORS_AS_THEY_ARE) {
        drop_bits(values, count, cuts[type].dropped, cuts[type].increment);
    }
}

void lw_round_by_quirks(const lw_engine *engine, double *steps, size_t count, double zero_point,
                        lw_dtype codes) {
    const lw_quirks *quirks = engine->quirks;
    for (size_t i = 0; quirks != NULL && quirks->round != NULL && i < count; i++) {
        steps[i] = quirks->round(steps[i]);
    }
    for (size_t i = 0; quirks != NULL && quirks->codes_wrap && i < count; i++) {
        steps[i] = lw_dtype_round(codes, nearbyint(steps[i]) + zero_point) - zero_point;
    }
}

/* One factor of a product, as lines of `depth` terms: the rows of a, or the columns of b. */
typedef struct factor {
    lw_matrix matrix;
    size_t lines;
    bool is_contiguous;
    int16_t *codes; /* Line by line, with the two terms of each pair side by side. */
} factor;

typedef struct pairing {
    const lw_pairing_rule *rule;
    size_t depth;
    size_t length;  /* Of a line of codes, where a term without a neighbour has a zero beside it. */
    double *terms;  /* Of the line that was read last. */
    size_t *places; /* Of each term in a line of codes. */
} pairing;

static void place_terms(pairing *self) {
    size_t taps = self->rule->taps;
    size_t channels = self->depth / taps;
    size_t stride = self->rule->spans_taps ? channels : channels + channels % 2;
    for (size_t term = 0; term < self->depth; term++) {
        self->places[term] = term % taps * stride + term / taps;
    }
    self->length = taps * stride + taps * stride % 2;
}

static void read_line(const pairing *self, const factor *from, size_t line) {
    size_t first = from->matrix.start + line * (from->is_contiguous ? self->depth : 1);
    int64_t step = from->is_contiguous ? 1 : (int64_t)from->lines;
    lw_line_read(from->matrix.array, (lw_line){(int64_t)first, step, self->depth}, self->terms);
}

/* The coarsest step of which the terms are multiples that fit a signed byte; 0 if there is none. */
static double find_step(const pairing *self) {
    const double off_grid = 0.01;
    double peak = 0;
    for (size_t i = 0; i < self->depth; i++) {
        peak = fmax(peak, fabs(self->terms[i]));
    }
    for (int largest = 1; largest <= -INT8_MIN; largest++) {
        double step = peak > 0 ? peak / largest : 1;
        size_t i = 0;
        while (i < self->depth &&
               fabs(self->terms[i] / step - nearbyint(self->terms[i] / step)) < off_grid) {
            i++;
        }
        if (i == self->depth) {
            return step;
        }
    }
    return 0;
}

static void store_codes(const pairing *self, double step, double zero, int16_t *codes) {
    for (size_t i = 0; i < self->depth; i++) {
        codes[self->places[i]] =
            (int16_t)fmin(fmax(nearbyint(self->terms[i] / step + zero), INT8_MIN), UINT8_MAX);
    }
}

LW_VECTORISED
static int64_t sum_losses(const int16_t *restrict a, const int16_t *restrict b, size_t length) {
    int64_t lost = 0;
    for (size_t i = 0; i < length; i += 2) {
        int32_t pair = a[i] * b[i] + a[i + 1] * b[i + 1];
        int32_t capped = pair < INT16_MAX ? pair : INT16_MAX;
        lost += pair - (capped > INT16_MIN ? capped : INT16_MIN);
    }
    return lost;
}

static lw_status take_off_losses(lw_call *call, const pairing *self, const factor *inputs,
                                 const factor *weights, lw_array *result, size_t start) {
    const lw_pairing_rule *rule = self->rule;
    for (size_t line = 0; line < inputs->lines; line++) {
        read_line(self, inputs, line);
        store_codes(self, rule->input_step, rule->input_zero, inputs->codes + line * self->length);
    }
    for (size_t channel = 0; channel < weights->lines; channel++) {
        read_line(self, weights, channel);
        double step = find_step(self);
        if (step == 0) {
            return LW_REJECT(call, "the weights are not 8-bit codes");
        }
        store_codes(self, step, 0, weights->codes);
        for (size_t line = 0; line < inputs->lines; line++) {
            int64_t lost =
                sum_losses(inputs->codes + line * self->length, weights->codes, self->length);
            size_t index = start + (rule->weights_come_first ? channel * inputs->lines + line
                                                             : line * weights->lines + channel);
            if (lost != 0) {
                double loss = (double)lost * step * rule->input_step;
                lw_array_set(result, index, lw_array_get(result, index) - loss);
            }
        }
    }
    return LW_OK;
}

lw_status lw_saturate_pairs(lw_call *call, const lw_product *product, lw_array *result,
                            size_t start) {
    pairing self = {.rule = call->engine->quirks->saturated_pairs, .depth = product->depth};
    factor a = {product->a, product->rows, !product->a.transposed, NULL};
    factor b = {product->b, product->columns, product->b.transposed, NULL};
    factor *inputs = self.rule->weights_come_first ? &b : &a;
    factor *weights = self.rule->weights_come_first ? &a : &b;
    LW_SCRATCH(call, self.terms, self.depth);
    LW_SCRATCH(call, self.places, self.depth);
    place_terms(&self);
    LW_SCRATCH(call, weights->codes, self.length);
    inputs->codes = calloc(inputs->lines * self.length + 1, sizeof *inputs->codes);
    lw_status status = inputs->codes != NULL
                           ? take_off_losses(call, &self, inputs, weights, result, start)
                           : LW_NO_MEMORY(call->error);
    free(inputs->codes);
    return status;
}

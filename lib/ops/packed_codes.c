/* Small codes as the digits of numbers, whose bits lie one after another in words. */
#include "ops/support/rule.h"
#include "ops/support/view.h"

typedef struct packing {
    uint64_t radix;
    size_t group_size;
    size_t group_bits;
    size_t word_bits;
} packing;

static lw_status plan(lw_call *call, int64_t radix, int64_t group_size, lw_dtype words,
                      packing *self) {
    if (words != LW_UINT8 && words != LW_UINT32) {
        return LW_REJECT(call, "the words are %s, and must be uint8 or uint32",
                         lw_dtype_name(words));
    }
    bool fits = radix >= 2 && radix <= 256 && group_size >= 1;
    int64_t values = 1;
    for (int64_t i = 0; fits && i < group_size; i++) {
        fits = !__builtin_mul_overflow(values, radix, &values);
    }
    if (!fits) {
        return LW_REJECT(call, "groups of %" PRId64 " codes cannot have a radix of %" PRId64,
                         group_size, radix);
    }
    *self = (packing){(uint64_t)radix, (size_t)group_size,
                      (size_t)(64 - __builtin_clzll((uint64_t)values - 1)),
                      (size_t)lw_dtype_describe(words)->bits};
    return LW_OK;
}

static int64_t words_for(const packing *self, int64_t codes) {
    if (codes < 0) {
        return LW_DIM_UNKNOWN;
    }
    int64_t groups = (int64_t)(((size_t)codes + self->group_size - 1) / self->group_size);
    int64_t bits = lw_dim_multiply(groups, (int64_t)self->group_bits);
    return bits < 0 ? LW_DIM_UNKNOWN
                    : (int64_t)(((size_t)bits + self->word_bits - 1) / self->word_bits);
}

static lw_status infer_pack_codes(lw_call *call) {
    lw_pack_codes_descriptor *fields = &call->descriptor.as.pack_codes;
    lw_array *result = &call->outputs[0];
    packing self;
    LW_TRY(plan(call, fields->radix, fields->group_size, fields->dtype, &self));
    LW_TRY(lw_require_integer(call, "input", call->inputs[0]));
    *result = (lw_array){fields->dtype, call->inputs[0]->shape, NULL};
    if (result->shape.rank >= 0) {
        LW_TRY(lw_resolve_axis(call, "axis", &fields->axis, result->shape.rank));
        result->shape.dims[fields->axis] = words_for(&self, result->shape.dims[fields->axis]);
    }
    return LW_OK;
}

static void pack_line(lw_call *call, const packing *self, lw_line codes, lw_line words) {
    uint64_t word = 0;
    size_t bit = 0;
    for (size_t first = 0; first < codes.count; first += self->group_size) {
        uint64_t number = 0;
        for (size_t i = first + self->group_size; i-- > first;) {
            int64_t code =
                i < codes.count ? lw_array_get_int(call->inputs[0], lw_line_at(codes, i)) : 0;
            number = number * self->radix + (uint64_t)code;
        }
        for (size_t i = 0; i < self->group_bits; i++, bit++) {
            word = bit % self->word_bits == 0 ? 0 : word;
            word |= (number >> i & 1) << bit % self->word_bits;
            lw_array_set_int(&call->outputs[0], lw_line_at(words, bit / self->word_bits),
                             (int64_t)word);
        }
    }
}

static void unpack_line(lw_call *call, const packing *self, lw_line codes, lw_line words) {
    size_t bit = 0;
    for (size_t first = 0; first < codes.count; first += self->group_size) {
        uint64_t number = 0;
        for (size_t i = 0; i < self->group_bits; i++, bit++) {
            int64_t word =
                lw_array_get_int(call->inputs[0], lw_line_at(words, bit / self->word_bits));
            number |= ((uint64_t)word >> bit % self->word_bits & 1) << i;
        }
        for (size_t i = first; i < first + self->group_size && i < codes.count; i++) {
            lw_array_set_int(&call->outputs[0], lw_line_at(codes, i),
                             (int64_t)(number % self->radix));
            number /= self->radix;
        }
    }
}

static lw_status run_pack_codes(lw_call *call) {
    const lw_pack_codes_descriptor *fields = &call->descriptor.as.pack_codes;
    packing self;
    LW_TRY(plan(call, fields->radix, fields->group_size, fields->dtype, &self));
    lw_around codes = lw_around_axes(&call->inputs[0]->shape, fields->axis, fields->axis + 1);
    lw_around words = lw_around_axes(&call->outputs[0].shape, fields->axis, fields->axis + 1);
    for (size_t i = 0; i < codes.outer * codes.inner; i++) {
        pack_line(call, &self, lw_around_line(codes, i), lw_around_line(words, i));
    }
    return LW_OK;
}

const lw_op lw_op_pack_codes = {infer_pack_codes, run_pack_codes, 0};

static lw_status infer_unpack_codes(lw_call *call) {
    lw_unpack_codes_descriptor *fields = &call->descriptor.as.unpack_codes;
    const lw_array *input = call->inputs[0];
    lw_array *result = &call->outputs[0];
    *result = (lw_array){LW_UINT8, input->shape, NULL};
    if (input->shape.rank < 0) {
        return LW_OK;
    }
    LW_TRY(lw_resolve_axis(call, "axis", &fields->axis, input->shape.rank));
    LW_TRY(lw_require_range(call, "length", LW_INTS(fields->length), 0));
    int64_t count = LW_IS_KNOWN(call, length) ? fields->length : LW_DIM_UNKNOWN;
    result->shape.dims[fields->axis] = count;
    if (input->dtype == LW_DTYPE_UNKNOWN) {
        return LW_OK;
    }
    packing self;
    LW_TRY(plan(call, fields->radix, fields->group_size, input->dtype, &self));
    int64_t needed = words_for(&self, count);
    return lw_merge_dim(call, "the words that length needs, and those given,", &needed,
                        input->shape.dims[fields->axis]);
}

static lw_status run_unpack_codes(lw_call *call) {
    const lw_unpack_codes_descriptor *fields = &call->descriptor.as.unpack_codes;
    packing self;
    LW_TRY(plan(call, fields->radix, fields->group_size, call->inputs[0]->dtype, &self));
    lw_around words = lw_around_axes(&call->inputs[0]->shape, fields->axis, fields->axis + 1);
    lw_around codes = lw_around_axes(&call->outputs[0].shape, fields->axis, fields->axis + 1);
    for (size_t i = 0; i < codes.outer * codes.inner; i++) {
        unpack_line(call, &self, lw_around_line(codes, i), lw_around_line(words, i));
    }
    return LW_OK;
}

const lw_op lw_op_unpack_codes = {infer_unpack_codes, run_unpack_codes, 0};

/* A mixture of experts. Each expert multiplies the tokens that chose it, all at once. */
#include "ops/rounding/trial.h"
#include "ops/support/activate.h"
#include "ops/support/nested.h"
#include "ops/support/rule.h"
#include "ops/support/view.h"

enum {
    INPUT,
    SCORES,
    UP,
    DOWN = UP + 4,
};

/* The inputs of each of the two layers, from UP and from DOWN. */
enum {
    WEIGHTS,
    BIAS,
    SCALES,
    ZERO_POINTS,
};

typedef struct projection {
    const lw_array *const *inputs;
    int64_t bits;
    int64_t features;
    int64_t outputs;
} projection;

static int64_t size_of(const lw_array *array, int axis) {
    int rank = array->shape.rank;
    return rank > 0 ? array->shape.dims[axis < 0 ? rank + axis : axis] : LW_DIM_UNKNOWN;
}

static void find_projections(const lw_call *call, projection found[2]) {
    const lw_experts_descriptor *fields = &call->descriptor.as.experts;
    int64_t width = size_of(call->inputs[INPUT], -1);
    int64_t wide = size_of(call->inputs[UP + WEIGHTS], 1);
    int64_t inner = fields->gating != LW_GATING_NONE && wide > 0 ? wide / 2 : wide;
    found[0] = (projection){call->inputs + UP, fields->up_bits, width, wide};
    found[1] = (projection){call->inputs + DOWN, fields->down_bits, inner, width};
}

static int64_t bytes_for(int64_t codes, int64_t bits) {
    return codes >= 0 ? (codes * bits + 7) / 8 : LW_DIM_UNKNOWN;
}

static lw_status check_codes(lw_call *call, const projection *self, int64_t experts) {
    const lw_array *zeros = self->inputs[ZERO_POINTS];
    int64_t block_size = call->descriptor.as.experts.block_size;
    if ((self->bits != 2 && self->bits != 4 && self->bits != 8) || self->inputs[SCALES] == NULL) {
        return LW_REJECT(call, "codes must have scales, and 2, 4 or 8 bits");
    }
    const lw_array bytes = {.dtype = LW_UINT8};
    LW_TRY(lw_require_like(call, "weights", self->inputs[WEIGHTS], &bytes));
    LW_TRY(lw_require_float(call, "scales", self->inputs[SCALES]));
    int64_t row_bytes = self->features;
    LW_TRY(lw_divide_dim(call, "the features", &row_bytes, 8 / self->bits));
    LW_TRY(lw_require_shape(call, "weights", self->inputs[WEIGHTS],
                            LW_SHAPE(experts, self->outputs, row_bytes)));
    int64_t blocks = block_size > 0 ? self->features : 1;
    LW_TRY(lw_divide_dim(call, "the features", &blocks, block_size > 0 ? block_size : 1));
    int64_t rows = lw_dim_multiply(experts, self->outputs);
    LW_TRY(lw_require_count(call, "scales", self->inputs[SCALES], lw_dim_multiply(rows, blocks)));
    if (zeros == NULL) {
        return LW_OK;
    }
    LW_TRY(lw_require_like(call, "zero_points", zeros, &bytes));
    /* Without blocks, those of neighbouring outputs share a byte. */
    return lw_require_shape(call, "zero_points", zeros,
                            block_size > 0
                                ? LW_SHAPE(experts, self->outputs, bytes_for(blocks, self->bits))
                                : LW_SHAPE(experts, bytes_for(self->outputs, self->bits)));
}

static lw_status check_projection(lw_call *call, const projection *self) {
    int64_t experts = size_of(call->inputs[SCORES], -1);
    if (self->features > INT32_MAX || self->outputs > INT32_MAX || self->features == 0) {
        return LW_REJECT(call, "an expert's layer has no features, or too many");
    }
    LW_TRY(lw_require_shape(call, "bias", self->inputs[BIAS], LW_SHAPE(experts, self->outputs)));
    if (self->bits != 0) {
        return check_codes(call, self, experts);
    }
    if (self->inputs[SCALES] != NULL || self->inputs[ZERO_POINTS] != NULL) {
        return LW_REJECT(call, "weights that are floats have no scales or zero points");
    }
    LW_TRY(lw_require_float(call, "weights", self->inputs[WEIGHTS]));
    return lw_require_shape(call, "weights", self->inputs[WEIGHTS],
                            LW_SHAPE(experts, self->outputs, self->features));
}

static lw_status infer_experts(lw_call *call) {
    const lw_experts_descriptor *fields = &call->descriptor.as.experts;
    const lw_shape *input = &call->inputs[INPUT]->shape;
    LW_TRY(lw_require_float(call, "input", call->inputs[INPUT]));
    LW_TRY(lw_require_float(call, "scores", call->inputs[SCORES]));
    LW_TRY(lw_require_rank(call, "input", call->inputs[INPUT], 2, LW_MAX_RANK));
    LW_TRY(lw_require_rank(call, "up_weights", call->inputs[UP + WEIGHTS], 3, 3));
    int64_t tokens = input->rank > 0 ? lw_dim_product(input, 0, input->rank - 1) : LW_DIM_UNKNOWN;
    LW_TRY(
        lw_require_shape(call, "scores", call->inputs[SCORES], LW_SHAPE(tokens, LW_DIM_UNKNOWN)));
    LW_TRY(lw_require_range(call, "k", LW_INTS(fields->k), 1));
    LW_TRY(lw_require_range(call, "block_size", LW_INTS(fields->block_size), 0));
    int64_t experts = size_of(call->inputs[SCORES], -1);
    if (experts >= 0 && fields->k > experts) {
        return LW_REJECT(call, "k is %" PRId64 ", and there are %" PRId64 " experts", fields->k,
                         experts);
    }
    int64_t pairs = size_of(call->inputs[UP + WEIGHTS], 1);
    LW_TRY(lw_divide_dim(call, "the gates and values", &pairs,
                         fields->gating != LW_GATING_NONE ? 2 : 1));
    projection projections[2];
    find_projections(call, projections);
    LW_TRY(check_projection(call, &projections[0]));
    LW_TRY(check_projection(call, &projections[1]));
    return lw_infer_same(call);
}

/* Turns one token's scores into the weights of its experts, and -1 for those that it leaves out.
 * Nothing says which of two equal scores wins, so trials try both. */
static void route(const lw_call *call, const double *scores, size_t experts, double *shares) {
    const lw_experts_descriptor *fields = &call->descriptor.as.experts;
    bool later_wins = call->engine->trial != NULL && call->engine->trial->number % 2 == 1;
    double highest = -INFINITY;
    for (size_t i = 0; i < experts; i++) {
        highest = fmax(highest, scores[i]);
        shares[i] = -1;
    }
    for (int64_t rank = 0; rank < fields->k; rank++) {
        size_t best = experts;
        for (size_t i = 0; i < experts; i++) {
            if (shares[i] < 0 && (best == experts || scores[i] > scores[best] ||
                                  (later_wins && scores[i] == scores[best]))) {
                best = i;
            }
        }
        shares[best] = exp(scores[best] - highest);
    }
    double total = 0;
    for (size_t i = 0; i < experts; i++) {
        total += shares[i] < 0 && fields->normalise ? 0 : exp(scores[i] - highest);
    }
    for (size_t i = 0; i < experts; i++) {
        shares[i] = shares[i] < 0 ? -1 : shares[i] / total;
    }
}

/* One expert's part of an input, which is not copied. NULL if the input is left out. */
static const lw_array *part_of(const lw_array *whole, size_t expert, size_t experts,
                               lw_array *part) {
    if (whole == NULL) {
        return NULL;
    }
    *part = (lw_array){whole->dtype, LW_SHAPE((int64_t)(lw_array_count(whole) / experts)),
                       (char *)whole->data + expert * (lw_array_bytes(whole) / experts)};
    return part;
}

/* The zero points of whole outputs, as the floats that a packed product takes. */
static lw_status unpack_zero_points(lw_call *call, const projection *self, lw_array *zeros) {
    static const lw_dtype types[] = {[2] = LW_UINT2, [4] = LW_UINT4, [8] = LW_UINT8};
    lw_array packed = {types[self->bits], LW_SHAPE(self->outputs), zeros->data};
    return lw_working_copy(call, &packed, LW_FLOAT32, zeros);
}

static lw_status project(lw_call *call, const projection *self, size_t expert,
                         const lw_array *input, lw_array *result) {
    const lw_experts_descriptor *fields = &call->descriptor.as.experts;
    size_t experts = (size_t)size_of(call->inputs[SCORES], -1);
    lw_array parts[ZERO_POINTS + 1];
    const lw_array *own[ZERO_POINTS + 1];
    for (size_t i = 0; i < LW_COUNT(own); i++) {
        own[i] = part_of(self->inputs[i], expert, experts, &parts[i]);
    }
    if (self->bits == 0) {
        lw_descriptor dense = lw_descriptor_default(LW_KIND_DENSE);
        dense.as.dense.transpose_weights = true;
        parts[WEIGHTS].shape = LW_SHAPE(self->outputs, self->features);
        return lw_nested_run(call, dense, LW_OPERANDS(input, own[WEIGHTS], own[BIAS]), result);
    }
    if (own[ZERO_POINTS] != NULL && fields->block_size == 0) {
        LW_TRY(unpack_zero_points(call, self, &parts[ZERO_POINTS]));
    }
    lw_descriptor packed = lw_descriptor_default(LW_KIND_PACKED_MATMUL);
    packed.as.packed_matmul.bits = self->bits;
    packed.as.packed_matmul.block_size =
        fields->block_size > 0 ? fields->block_size : self->features;
    packed.as.packed_matmul.features = self->features;
    packed.as.packed_matmul.outputs = self->outputs;
    packed.as.packed_matmul.quantise_input =
        fields->may_quantise_input && call->engine->trial != NULL;
    return lw_nested_run(
        call, packed,
        LW_OPERANDS(input, own[WEIGHTS], own[SCALES], own[ZERO_POINTS], NULL, own[BIAS]), result);
}

static lw_status activate(lw_call *call, const lw_array *wide, lw_array *inner) {
    const lw_experts_descriptor *fields = &call->descriptor.as.experts;
    size_t count = (size_t)inner->shape.dims[1];
    bool is_gated = fields->gating != LW_GATING_NONE;
    double limit = is_gated && fields->limit != 0 ? fields->limit : INFINITY;
    double *gates = NULL;
    double *values = NULL;
    LW_SCRATCH(call, gates, count);
    LW_SCRATCH(call, values, count);
    for (int64_t row = 0; row < inner->shape.dims[0]; row++) {
        lw_line line = {row * wide->shape.dims[1], fields->gating == LW_GATING_INTERLEAVED ? 2 : 1,
                        count};
        lw_line_read(wide, line, gates);
        for (size_t i = 0; i < count; i++) {
            gates[i] = lw_min(gates[i], limit);
        }
        lw_activate(&LW_FUSED_ACTIVATION(fields), gates, count);
        if (is_gated) {
            line.start += fields->gating == LW_GATING_INTERLEAVED ? 1 : (int64_t)count;
            lw_line_read(wide, line, values);
            for (size_t i = 0; i < count; i++) {
                gates[i] *= lw_min(lw_max(values[i], -limit), limit) + fields->value_offset;
            }
        }
        lw_array_write(inner, (size_t)row * count, count, gates);
    }
    return LW_OK;
}

typedef struct mixer {
    size_t tokens;
    size_t experts;
    size_t width;
    double *shares; /* By token and expert. */
    double *sums;   /* By token and feature. */
    double *row;
} mixer;

static lw_status add_expert(lw_call *call, const mixer *self, size_t expert) {
    size_t *tokens = NULL;
    LW_SCRATCH(call, tokens, self->tokens);
    size_t count = 0;
    for (size_t token = 0; token < self->tokens; token++) {
        if (!(self->shares[token * self->experts + expert] < 0)) {
            tokens[count++] = token;
        }
    }
    if (count == 0) {
        return LW_OK;
    }
    projection projections[2];
    find_projections(call, projections);
    lw_dtype dtype = call->inputs[INPUT]->dtype == LW_FLOAT64 ? LW_FLOAT64 : LW_FLOAT32;
    lw_array input = {dtype, LW_SHAPE((int64_t)count, (int64_t)self->width), NULL};
    lw_array inner = {dtype, LW_SHAPE((int64_t)count, projections[1].features), NULL};
    LW_TRY(lw_scratch_array(call, &input));
    LW_TRY(lw_scratch_array(call, &inner));
    for (size_t i = 0; i < count; i++) {
        lw_array_copy(&input, i * self->width, call->inputs[INPUT], tokens[i] * self->width,
                      self->width);
    }
    lw_array wide = {0};
    lw_array result = {0};
    LW_TRY(project(call, &projections[0], expert, &input, &wide));
    LW_TRY(activate(call, &wide, &inner));
    LW_TRY(project(call, &projections[1], expert, &inner, &result));
    for (size_t i = 0; i < count; i++) {
        double share = self->shares[tokens[i] * self->experts + expert];
        lw_array_read(&result, i * self->width, self->width, self->row);
        for (size_t feature = 0; feature < self->width; feature++) {
            self->sums[tokens[i] * self->width + feature] += share * self->row[feature];
        }
    }
    return LW_OK;
}

static lw_status run_experts(lw_call *call) {
    const lw_array *scores = call->inputs[SCORES];
    mixer self = {.tokens = (size_t)scores->shape.dims[0],
                  .experts = (size_t)scores->shape.dims[1],
                  .width = (size_t)size_of(call->inputs[INPUT], -1)};
    LW_SCRATCH(call, self.shares, self.tokens * self.experts);
    LW_SCRATCH(call, self.sums, self.tokens * self.width);
    LW_SCRATCH(call, self.row, self.width + self.experts);
    for (size_t token = 0; token < self.tokens; token++) {
        lw_array_read(scores, token * self.experts, self.experts, self.row);
        route(call, self.row, self.experts, self.shares + token * self.experts);
    }
    for (size_t expert = 0; expert < self.experts; expert++) {
        lw_arena scratch = {0};
        lw_call inner = *call;
        inner.scratch = &scratch;
        lw_status status = add_expert(&inner, &self, expert);
        lw_arena_free(&scratch);
        LW_TRY(status);
    }
    lw_array_write(&call->outputs[0], 0, self.tokens * self.width, self.sums);
    return LW_OK;
}

const lw_op lw_op_experts = {infer_experts, run_experts, 0};

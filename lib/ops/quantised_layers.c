/* Quantised layers that are a plain one between a dequantising and a quantising. Each operand is
 * three inputs: its codes, their scale and their zero point. */
#include "ops/rounding/trial.h"
#include "ops/support/codes.h"
#include "ops/support/nested.h"
#include "ops/support/rule.h"

enum {
    TRIPLE = 3,
};

typedef struct sandwich {
    lw_descriptor plain;
    size_t plain_inputs; /* How many inputs, from the first on, are not codes. */
    size_t first_codes;
    size_t triples;
    size_t output_scale; /* Its zero point follows. */
} sandwich;

static lw_status dequantise(lw_call *call, const lw_array *const *triple, bool with_data,
                            lw_array *real) {
    if (triple[0] == NULL || triple[1] == NULL) {
        return LW_REJECT(call, "an operand lacks its codes or their scale");
    }
    LW_TRY(lw_require_codes(call, "an operand", triple[0]));
    LW_TRY(lw_require_count(call, "a scale", triple[1], 1));
    LW_TRY(lw_require_count(call, "a zero point", triple[2], 1));
    *real = (lw_array){LW_FLOAT32, triple[0]->shape, NULL};
    if (!with_data) {
        return LW_OK;
    }
    LW_TRY(lw_working_copy(call, triple[0], LW_FLOAT32, real));
    LW_TRY(lw_apply(call, real, LW_ARITHMETIC_SUBTRACT, triple[2]));
    return lw_apply(call, real, LW_ARITHMETIC_MULTIPLY, triple[1]);
}

static lw_status gather_operands(lw_call *call, const sandwich *self, bool with_data,
                                 lw_operands *operands) {
    const lw_array **values = NULL;
    lw_array *reals = NULL;
    LW_SCRATCH(call, values, self->plain_inputs + self->triples);
    LW_SCRATCH(call, reals, self->triples);
    for (size_t i = 0; i < self->plain_inputs; i++) {
        values[i] = call->inputs[i];
    }
    for (size_t i = 0; i < self->triples; i++) {
        LW_TRY(
            dequantise(call, call->inputs + self->first_codes + i * TRIPLE, with_data, &reals[i]));
        values[self->plain_inputs + i] = &reals[i];
    }
    *operands = (lw_operands){values, self->plain_inputs + self->triples, false};
    return LW_OK;
}

static lw_status infer_sandwich(lw_call *call, sandwich *self) {
    const lw_array *zero_point = call->inputs[self->output_scale + 1];
    lw_operands operands;
    LW_TRY(lw_require_count(call, "output_scale", call->inputs[self->output_scale], 1));
    LW_TRY(lw_require_count(call, "output_zero_point", zero_point, 1));
    LW_TRY(gather_operands(call, self, false, &operands));
    if (call->descriptor.runtime_fields == 0) {
        LW_TRY(lw_nested_infer(call, &self->plain, operands, &call->outputs[0]));
    }
    call->outputs[0].dtype =
        (zero_point != NULL ? zero_point : call->inputs[self->first_codes])->dtype;
    return lw_require_codes(call, "output_zero_point", &call->outputs[0]);
}

static lw_status run_sandwich(lw_call *call, sandwich self) {
    lw_operands operands;
    lw_array result = {0};
    LW_TRY(gather_operands(call, &self, true, &operands));
    LW_TRY(lw_nested_run(call, self.plain, operands, &result));
    lw_disturb_inner_step(call->engine->trial, &self.plain, &result);
    LW_TRY(lw_apply(call, &result, LW_ARITHMETIC_DIVIDE, call->inputs[self.output_scale]));
    lw_store_codes(call->engine, &call->outputs[0], &result, call->inputs[self.output_scale + 1]);
    return LW_OK;
}

/* The usual order: the operands, and then the output's scale and zero point. */
static sandwich around(lw_kind kind, size_t triples) {
    return (sandwich){lw_descriptor_default(kind), 0, 0, triples, triples * TRIPLE};
}

static sandwich sandwich_of_pool(const lw_quantised_pool_descriptor *fields) {
    if (fields->size.count == 0) {
        sandwich self = around(LW_KIND_GLOBAL_POOL, 1);
        self.plain.as.global_pool.type = LW_POOL_AVERAGE;
        self.plain.as.global_pool.layout = fields->layout;
        return self;
    }
    sandwich self = around(LW_KIND_POOL, 1);
    lw_pool_descriptor *pool = &self.plain.as.pool;
    pool->type = LW_POOL_AVERAGE;
    pool->size = fields->size;
    pool->strides = fields->strides;
    pool->pads = fields->pads;
    pool->padding = fields->padding;
    pool->rounding = fields->rounding;
    pool->count_pads = fields->count_pads;
    pool->layout = fields->layout;
    return self;
}

static sandwich sandwich_of(const lw_call *call) {
    const lw_descriptor *fields = &call->descriptor;
    sandwich self;
    switch (fields->kind) {
    case LW_KIND_QUANTISED_ARITHMETIC:
        self = around(LW_KIND_ARITHMETIC, 2);
        self.plain.as.arithmetic.operation = fields->as.quantised_arithmetic.operation;
        return self;
    case LW_KIND_QUANTISED_ACTIVATION:
        self = around(LW_KIND_ACTIVATION, 1);
        self.plain.as.activation.function = fields->as.quantised_activation.function;
        self.plain.as.activation.alpha = fields->as.quantised_activation.alpha;
        self.plain.as.activation.beta = fields->as.quantised_activation.beta;
        return self;
    case LW_KIND_QUANTISED_SOFTMAX:
        self = around(LW_KIND_SOFTMAX, 1);
        self.plain.as.softmax.axis = fields->as.quantised_softmax.axis;
        self.plain.as.softmax.flatten = fields->as.quantised_softmax.flatten;
        return self;
    case LW_KIND_QUANTISED_WHERE:
        return (sandwich){lw_descriptor_default(LW_KIND_WHERE), 1, 1, 2, 1 + 2 * TRIPLE};
    case LW_KIND_QUANTISED_CONCAT:
        self =
            (sandwich){lw_descriptor_default(LW_KIND_CONCAT), 0, 2, call->input_count / TRIPLE, 0};
        self.triples += self.triples == 0;
        self.plain.as.concat.axis = fields->as.quantised_concat.axis;
        return self;
    default:
        return sandwich_of_pool(&fields->as.quantised_pool);
    }
}

static lw_status infer_quantised(lw_call *call) {
    sandwich self = sandwich_of(call);
    LW_TRY(infer_sandwich(call, &self));
    lw_descriptor *fields = &call->descriptor;
    if (self.plain.kind == LW_KIND_SOFTMAX) {
        fields->as.quantised_softmax.axis = self.plain.as.softmax.axis;
        fields->as.quantised_softmax.flatten = self.plain.as.softmax.flatten;
    } else if (self.plain.kind == LW_KIND_CONCAT) {
        fields->as.quantised_concat.axis = self.plain.as.concat.axis;
    } else if (self.plain.kind == LW_KIND_POOL) {
        fields->as.quantised_pool.strides = self.plain.as.pool.strides;
        fields->as.quantised_pool.pads = self.plain.as.pool.pads;
        fields->as.quantised_pool.padding = self.plain.as.pool.padding;
    }
    return LW_OK;
}

static lw_status run_quantised(lw_call *call) {
    return run_sandwich(call, sandwich_of(call));
}

const lw_op lw_op_quantised_arithmetic = {infer_quantised, run_quantised, 0};
const lw_op lw_op_quantised_activation = {infer_quantised, run_quantised, 0};
const lw_op lw_op_quantised_softmax = {infer_quantised, run_quantised, 0};
const lw_op lw_op_quantised_where = {infer_quantised, run_quantised, 0};
const lw_op lw_op_quantised_concat = {infer_quantised, run_quantised, 0};
const lw_op lw_op_quantised_pool = {infer_quantised, run_quantised, 0};

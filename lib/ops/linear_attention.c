/* The layers of linear attention, which carry a state of fixed size in place of a cache. */
#include "ops/support/heads.h"
#include "ops/support/nested.h"
#include "ops/support/rule.h"
#include "ops/support/view.h"

enum {
    QUERY,
    KEY,
    VALUE,
    PAST_STATE,
    DECAY,
    RATE,
};

static int64_t state_heads(const lw_linear_attention_descriptor *fields) {
    return fields->value_heads != 0 ? fields->value_heads : fields->key_heads;
}

static int64_t result_heads(const lw_linear_attention_descriptor *fields) {
    return fields->value_heads != 0 ? fields->value_heads : fields->heads;
}

static lw_status find_heads(lw_call *call, lw_shape *shapes) {
    static const char *const names[] = {"query", "key", "value"};
    const lw_linear_attention_descriptor *fields = &call->descriptor.as.linear_attention;
    for (size_t i = QUERY; i <= VALUE; i++) {
        LW_TRY(lw_require_rank(call, names[i], call->inputs[i], 3, 3));
        lw_array input = {call->inputs[i]->dtype, lw_shape_or_open(&call->inputs[i]->shape, 3),
                          NULL};
        const int64_t heads[] = {fields->heads, fields->key_heads, state_heads(fields)};
        LW_TRY(lw_heads_shape(call, names[i], &input, heads[i], &shapes[i]));
    }
    if (fields->value_heads != 0 && fields->heads != fields->key_heads) {
        return LW_REJECT(call, "with value_heads, heads and key_heads must be equal");
    }
    return lw_require_head_groups(call, result_heads(fields), fields->key_heads);
}

/* A gate has, for each token, one of two numbers of values. */
static lw_status require_gate(lw_call *call, const char *what, const lw_array *gate,
                              lw_shape expected, int64_t other_width) {
    if (gate != NULL && gate->shape.rank == 3 && gate->shape.dims[2] == other_width) {
        expected.dims[2] = other_width;
    }
    return lw_require_shape(call, what, gate, expected);
}

static lw_status infer_linear_attention(lw_call *call) {
    const lw_array *const *inputs = call->inputs;
    lw_shape shapes[VALUE + 1];
    LW_TRY(find_heads(call, shapes));
    int64_t heads = shapes[VALUE].dims[LW_HEAD];
    int64_t value_size = shapes[VALUE].dims[LW_FEATURE];
    lw_shape keys = shapes[QUERY];
    keys.dims[LW_HEAD] = shapes[KEY].dims[LW_HEAD];
    LW_TRY(lw_require_shape(call, "key", inputs[KEY], lw_heads_merged(&keys)));
    keys.dims[LW_HEAD] = heads;
    lw_shape tokens = lw_heads_merged(&keys);
    LW_TRY(require_gate(call, "decay", inputs[DECAY], tokens, heads));
    tokens.dims[2] = heads;
    LW_TRY(require_gate(call, "rate", inputs[RATE], tokens, 1));
    tokens.dims[2] = LW_DIM_UNKNOWN;
    LW_TRY(lw_require_shape(call, "value", inputs[VALUE], tokens));
    lw_shape state = LW_SHAPE(keys.dims[LW_BATCH], heads, keys.dims[LW_FEATURE], value_size);
    LW_TRY(lw_require_shape(call, "past_state", inputs[PAST_STATE], state));
    shapes[QUERY].dims[LW_FEATURE] = value_size;
    shapes[QUERY].dims[LW_HEAD] = result_heads(&call->descriptor.as.linear_attention);
    call->outputs[0] = (lw_array){inputs[QUERY]->dtype, lw_heads_merged(&shapes[QUERY]), NULL};
    call->outputs[1] =
        (lw_array){inputs[inputs[PAST_STATE] != NULL ? PAST_STATE : QUERY]->dtype, state, NULL};
    if (call->output_count > 2) {
        call->outputs[2] = (lw_array){
            call->outputs[1].dtype,
            LW_SHAPE(state.dims[0], keys.dims[LW_TOKEN], heads, state.dims[2], value_size), NULL};
    }
    return LW_OK;
}

typedef struct job {
    lw_call *call;
    lw_array parts[VALUE + 1];
    lw_array states; /* For each head, a row for each key feature. */
    lw_array result;
    int64_t key_size;
    int64_t value_size;
} job;

/* A gate's value for one of `count` things, of which several in a row may share it. */
static double gate_at(const lw_array *gate, int64_t sample, int64_t token, int64_t index,
                      int64_t count) {
    const int64_t *dims = gate->shape.dims;
    return lw_array_get(gate,
                        (size_t)((sample * dims[1] + token) * dims[2] + index / (count / dims[2])));
}

/* Feature `column` of what the state holds for a query or a key. */
static double recall(const job *self, const double *state, const double *vector, int64_t column) {
    double sum = 0;
    for (int64_t row = 0; row < self->key_size; row++) {
        sum += vector[row] * state[row * self->value_size + column];
    }
    return sum;
}

static void update_state(const job *self, int64_t sample, int64_t head, int64_t token) {
    const lw_array *decay = self->call->inputs[DECAY];
    const lw_array *rate = self->call->inputs[RATE];
    int64_t heads = self->states.shape.dims[LW_HEAD];
    double *state = lw_heads_at(&self->states, sample, head, 0);
    int64_t key_head = head / (heads / self->parts[KEY].shape.dims[LW_HEAD]);
    const double *key = lw_heads_at(&self->parts[KEY], sample, key_head, token);
    const double *value = lw_heads_at(&self->parts[VALUE], sample, head, token);
    for (int64_t row = 0; decay != NULL && row < self->key_size; row++) {
        double kept =
            exp(gate_at(decay, sample, token, head * self->key_size + row, heads * self->key_size));
        for (int64_t column = 0; column < self->value_size; column++) {
            state[row * self->value_size + column] *= kept;
        }
    }
    for (int64_t column = 0; column < self->value_size; column++) {
        double change = value[column];
        if (rate != NULL) {
            change = gate_at(rate, sample, token, head, heads) *
                     (change - recall(self, state, key, column));
        }
        for (int64_t row = 0; row < self->key_size; row++) {
            state[row * self->value_size + column] += key[row] * change;
        }
    }
}

static void take_token(const job *self, int64_t sample, int64_t token) {
    const lw_linear_attention_descriptor *fields = &self->call->descriptor.as.linear_attention;
    double scale = fields->scale != 0 ? fields->scale : 1 / sqrt((double)self->key_size);
    for (int64_t head = 0; head < state_heads(fields); head++) {
        update_state(self, sample, head, token);
    }
    lw_array *history = &self->call->outputs[2];
    if (history->data != NULL) {
        size_t size = (size_t)(state_heads(fields) * self->key_size * self->value_size);
        size_t step = (size_t)(sample * history->shape.dims[1] + token);
        lw_array_copy(history, step * size, &self->states, (size_t)sample * size, size);
    }
    int64_t heads = result_heads(fields);
    for (int64_t head = 0; head < heads; head++) {
        const double *state =
            lw_heads_at(&self->states, sample, head / (heads / state_heads(fields)), 0);
        const double *query =
            lw_heads_at(&self->parts[QUERY], sample, head / (heads / fields->heads), token);
        double *result = lw_heads_at(&self->result, sample, head, token);
        for (int64_t column = 0; column < self->value_size; column++) {
            result[column] = scale * recall(self, state, query, column);
        }
    }
}

static lw_status run_linear_attention(lw_call *call) {
    lw_shape shapes[VALUE + 1];
    LW_TRY(find_heads(call, shapes));
    job self = {
        .call = call,
        .states = {LW_FLOAT64, call->outputs[1].shape, NULL},
        .result = {LW_FLOAT64, shapes[QUERY], NULL},
        .key_size = shapes[KEY].dims[LW_FEATURE],
        .value_size = shapes[VALUE].dims[LW_FEATURE],
    };
    self.result.shape.dims[LW_FEATURE] = self.value_size;
    self.result.shape.dims[LW_HEAD] = result_heads(&call->descriptor.as.linear_attention);
    for (size_t i = QUERY; i <= VALUE; i++) {
        LW_TRY(lw_heads_read(call, (lw_heads_source){.array = call->inputs[i]}, shapes[i],
                             &self.parts[i]));
    }
    LW_TRY(lw_scratch_array(call, &self.result));
    LW_TRY(lw_scratch_array(call, &self.states));
    LW_TRY(lw_apply(call, &self.states, LW_ARITHMETIC_ADD, call->inputs[PAST_STATE]));
    for (int64_t sample = 0; sample < shapes[QUERY].dims[LW_BATCH]; sample++) {
        for (int64_t token = 0; token < shapes[QUERY].dims[LW_TOKEN]; token++) {
            take_token(&self, sample, token);
        }
    }
    lw_heads_write(&call->outputs[0], &self.result);
    lw_heads_write(&call->outputs[1], &self.states);
    return LW_OK;
}

const lw_op lw_op_linear_attention = {infer_linear_attention, run_linear_attention, 0};

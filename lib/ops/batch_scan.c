/* A scan for each sample of a batch. As with every kind that has a sub-graph, the rule runs only
 * while a network is built, so the kernel repeats its checks. */
#include "ops/support/rule.h"
#include "ops/support/view.h"

#include <string.h>

typedef struct scan {
    lw_call *call;
    size_t state_count;
    size_t body_input_count;
    int64_t samples;
    int64_t steps;
    lw_array *body_inputs;
    lw_array *body_outputs;
} scan;

/* The state has an axis of samples in front, and sequences and results have one of steps too. */
static int leading_axes(const scan *self, size_t index) {
    return index < self->state_count ? 1 : 2;
}

static lw_status describe_slice(scan *self, size_t index) {
    lw_call *call = self->call;
    const lw_array *whole = call->inputs[1 + index];
    lw_array *slice = &self->body_inputs[index];
    int leading = leading_axes(self, index);
    LW_TRY(lw_require_rank(call, "an input", whole, leading, LW_MAX_RANK));
    *slice = (lw_array){whole->dtype, whole->shape, NULL};
    if (whole->shape.rank < 0) {
        return LW_OK;
    }
    slice->shape.rank -= leading;
    memcpy(slice->shape.dims, whole->shape.dims + leading,
           (size_t)slice->shape.rank * sizeof(int64_t));
    LW_TRY(lw_merge_dim(call, "the batch sizes", &self->samples, whole->shape.dims[0]));
    return leading == 1 ? LW_OK
                        : lw_merge_dim(call, "the lengths", &self->steps, whole->shape.dims[1]);
}

static lw_status open_scan(scan *self, lw_call *call) {
    lw_batch_scan_descriptor *fields = &call->descriptor.as.batch_scan;
    if (fields->sequences < 1 || (size_t)fields->sequences >= call->input_count) {
        return LW_REJECT(call, "sequences is %" PRId64 ", with %zu inputs", fields->sequences,
                         call->input_count);
    }
    size_t count = call->input_count - 1;
    *self = (scan){
        .call = call,
        .state_count = count - (size_t)fields->sequences,
        .body_input_count = count,
        .samples = LW_DIM_UNKNOWN,
        .steps = LW_DIM_UNKNOWN,
    };
    const lw_graph *body = call->layer->subgraph_count == 1 ? call->layer->subgraphs[0] : NULL;
    if (body == NULL || lw_graph_input_count(body) != count ||
        lw_graph_output_count(body) != call->output_count ||
        call->output_count < self->state_count) {
        return LW_REJECT(call, "its body does not fit its inputs and outputs");
    }
    LW_TRY(lw_require_inputs(call, 1));
    LW_TRY(lw_default_list(call, "reversed", &fields->reversed, (size_t)fields->sequences, 0));
    LW_SCRATCH(call, self->body_inputs, count);
    LW_SCRATCH(call, self->body_outputs, call->output_count);
    for (size_t i = 0; i < count; i++) {
        LW_TRY(describe_slice(self, i));
    }
    return lw_require_count(call, "lengths", call->inputs[0], self->samples);
}

static lw_status describe_pile(const scan *self, size_t index) {
    const lw_array *piece = &self->body_outputs[index];
    lw_array *pile = &self->call->outputs[index];
    pile->dtype = piece->dtype;
    if (piece->shape.rank < 0) {
        return LW_OK;
    }
    LW_TRY(lw_set_rank(self->call, &pile->shape, (size_t)piece->shape.rank + 2));
    pile->shape.dims[0] = self->samples;
    pile->shape.dims[1] = self->steps;
    memcpy(pile->shape.dims + 2, piece->shape.dims, (size_t)piece->shape.rank * sizeof(int64_t));
    return LW_OK;
}

static lw_status infer_batch_scan(lw_call *call) {
    scan self;
    LW_TRY(open_scan(&self, call));
    LW_TRY(call->engine->evaluate_graph(call, 0, 0, self.body_inputs, self.body_outputs));
    for (size_t i = 0; i < self.state_count; i++) {
        call->outputs[i] = (lw_array){call->inputs[1 + i]->dtype, call->inputs[1 + i]->shape, NULL};
    }
    for (size_t i = self.state_count; i < call->output_count; i++) {
        LW_TRY(describe_pile(&self, i));
    }
    return LW_OK;
}

/* The first step of all settles the shape of a pile. */
static lw_status store(const scan *self, size_t index, int64_t sample, int64_t step) {
    lw_array *whole = &self->call->outputs[index];
    const lw_array *piece = &self->body_outputs[index];
    if (index >= self->state_count && whole->shape.rank < 0) {
        LW_TRY(describe_pile(self, index));
        LW_TRY(lw_call_allocate(self->call, index));
        lw_array_fill(whole, 0);
    }
    int leading = leading_axes(self, index);
    int64_t size = lw_dim_product(&whole->shape, leading, whole->shape.rank);
    LW_TRY(lw_require_count(self->call, "a step's result", piece, size));
    int64_t place = leading == 1 ? sample : sample * self->steps + step;
    lw_array_copy(whole, (size_t)(place * size), piece, 0, (size_t)size);
    return LW_OK;
}

static lw_status take_step(const scan *self, int64_t sample, int64_t step, int64_t length) {
    lw_call *call = self->call;
    const int64_t *reversed = call->descriptor.as.batch_scan.reversed.values;
    for (size_t i = 0; i < self->body_input_count; i++) {
        size_t size = lw_array_count(&self->body_inputs[i]);
        if (i < self->state_count) {
            lw_array_copy(&self->body_inputs[i], 0, &call->outputs[i], (size_t)sample * size, size);
        } else {
            int64_t read = reversed[i - self->state_count] != 0 ? length - 1 - step : step;
            lw_array_copy(&self->body_inputs[i], 0, call->inputs[1 + i],
                          (size_t)(sample * self->steps + read) * size, size);
        }
    }
    lw_status status = call->engine->evaluate_graph(call, 0, sample * self->steps + step,
                                                    self->body_inputs, self->body_outputs);
    for (size_t i = 0; i < call->output_count; i++) {
        status = status == LW_OK ? store(self, i, sample, step) : status;
        lw_array_free(&self->body_outputs[i]);
    }
    return status;
}

static lw_status run_batch_scan(lw_call *call) {
    scan self;
    LW_TRY(open_scan(&self, call));
    for (size_t i = 0; i < self.body_input_count; i++) {
        const lw_array *input = call->inputs[1 + i];
        LW_TRY(lw_scratch_array(call, &self.body_inputs[i]));
        if (i < self.state_count) {
            LW_TRY(lw_array_convert(input, input->dtype, &call->outputs[i], call->error));
        }
    }
    if (self.samples == 0) {
        return LW_REJECT(call, "the batch is empty");
    }
    const lw_array *lengths = call->inputs[0];
    LW_TRY(lw_require_iterations(call, lengths != NULL ? self.samples : self.samples * self.steps));
    for (int64_t sample = 0; sample < self.samples; sample++) {
        int64_t length = lengths != NULL ? lw_array_get_int(lengths, (size_t)sample) : self.steps;
        if (length < 1 || length > self.steps) {
            return LW_REJECT(call, "a length is %" PRId64 ", and must be from 1 to %" PRId64,
                             length, self.steps);
        }
        for (int64_t step = 0; step < length; step++) {
            LW_TRY(take_step(&self, sample, step, length));
        }
    }
    return LW_OK;
}

const lw_op lw_op_batch_scan = {infer_batch_scan, run_batch_scan, LW_OP_SIZES_ITSELF | LW_OP_EXACT};

/* Counting n-grams in rows of tokens. */
#include "ops/support/rule.h"
#include "ops/support/view.h"

static size_t end_of_group(const lw_ngrams_descriptor *self, size_t group) {
    return group + 1 < self->starts.count ? (size_t)self->starts.values[group + 1]
                                          : self->tokens.count;
}

static lw_status check_vocabulary(lw_call *call) {
    const lw_ngrams_descriptor *self = &call->descriptor.as.ngrams;
    LW_TRY(lw_require_range(call, "starts", self->starts, 0));
    LW_TRY(lw_require_range(call, "places", self->places, 0));
    LW_TRY(lw_require_range(call, "shortest", LW_INTS(self->shortest), 1));
    LW_TRY(lw_require_range(call, "longest", LW_INTS(self->longest), self->shortest));
    LW_TRY(lw_require_range(call, "max_skip", LW_INTS(self->max_skip), 0));
    size_t count = 0;
    for (size_t group = 0; group < self->starts.count; group++) {
        size_t start = (size_t)self->starts.values[group];
        size_t end = end_of_group(self, group);
        if (end < start || (end - start) % (group + 1) != 0) {
            return LW_REJECT(call, "starts does not cut tokens into whole n-grams");
        }
        count += (end - start) / (group + 1);
    }
    return lw_require_length(call, "places", self->places.count, count);
}

static lw_status infer_ngrams(lw_call *call) {
    const lw_ngrams_descriptor *self = &call->descriptor.as.ngrams;
    lw_array *output = &call->outputs[0];
    output->dtype = LW_FLOAT32;
    LW_TRY(lw_require_integer(call, "input", call->inputs[0]));
    LW_TRY(lw_require_rank(call, "input", call->inputs[0], 1, 2));
    if (call->descriptor.runtime_fields != 0) {
        return LW_OK;
    }
    LW_TRY(check_vocabulary(call));
    int64_t width = 0;
    for (size_t i = 0; i < self->places.count; i++) {
        width = self->places.values[i] >= width ? self->places.values[i] + 1 : width;
    }
    output->shape = call->inputs[0]->shape;
    if (output->shape.rank > 0) {
        output->shape.dims[output->shape.rank - 1] = width;
    }
    if (self->weights.count == 0) {
        return LW_OK;
    }
    return lw_require_length(call, "weights", self->weights.count, (size_t)width);
}

/* How often `gram` occurs in `row`, with each even spacing up to `max_skip` tokens. */
static double count_occurrences(lw_ints row, lw_ints gram, size_t max_skip) {
    double count = 0;
    size_t widest = gram.count > 1 ? lw_smaller(max_skip + 1, row.count) : 1;
    for (size_t step = 1; step <= widest; step++) {
        for (size_t start = 0; start + (gram.count - 1) * step < row.count; start++) {
            size_t matched = 0;
            while (matched < gram.count &&
                   row.values[start + matched * step] == gram.values[matched]) {
                matched++;
            }
            count += matched == gram.count;
        }
    }
    return count;
}

static void count_row(const lw_ngrams_descriptor *self, lw_ints row, double *counts) {
    const int64_t *place = self->places.values;
    for (size_t group = 0; group < self->starts.count; group++) {
        size_t length = group + 1;
        bool is_counted = length >= (size_t)self->shortest && length <= (size_t)self->longest;
        for (size_t start = (size_t)self->starts.values[group]; start < end_of_group(self, group);
             start += length, place++) {
            lw_ints gram = {self->tokens.values + start, length};
            counts[*place] += is_counted ? count_occurrences(row, gram, (size_t)self->max_skip) : 0;
        }
    }
}

static lw_status run_ngrams(lw_call *call) {
    const lw_ngrams_descriptor *self = &call->descriptor.as.ngrams;
    int last = call->inputs[0]->shape.rank - 1;
    lw_around rows = lw_around_axes(&call->inputs[0]->shape, last, last + 1);
    size_t width = (size_t)call->outputs[0].shape.dims[last];
    lw_array tokens;
    double *counts = NULL;
    LW_TRY(lw_arrange(call, call->inputs[0], LW_INT64, NULL, &tokens));
    LW_SCRATCH(call, counts, rows.outer * width);
    for (size_t row = 0; row < rows.outer; row++) {
        const int64_t *first = (const int64_t *)tokens.data + row * rows.size;
        count_row(self, (lw_ints){first, rows.size}, counts + row * width);
    }
    for (size_t i = 0; i < rows.outer * width; i++) {
        double weight = self->weights.count > 0 ? self->weights.values[i % width] : 1;
        lw_array_set(&call->outputs[0], i,
                     weight * (self->binary ? fmin(counts[i], 1) : counts[i]));
    }
    return LW_OK;
}

const lw_op lw_op_ngrams = {infer_ngrams, run_ngrams, 0};

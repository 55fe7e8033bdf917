/* Generated samples for a decoder: a prefill with an empty cache, or a decode step. */
#include "jobs/inputs/inputs.h"

enum {
    PROMPT_TOKENS = 16,
    PAST_TOKENS = 17, /* Unlike any usual count of heads, or size of one. */
};

/* A table of positions bounds the length of a text. */
static int64_t most_tokens(const lw_inputs *self) {
    for (size_t i = 0; i < self->count; i++) {
        const lw_input_domain *domain = &self->inputs[i].domain;
        if (self->decoder.inputs[i].role == LW_DECODER_POSITIONS && domain->is_range &&
            domain->lowest == 0 && domain->highest > 1) {
            return domain->highest + 1;
        }
    }
    return INT64_MAX;
}

static const lw_shape *given_shape(const lw_input *input) {
    return input->is_made ? &input->shape : &input->array.shape;
}

bool lw_inputs_choose_spans(const lw_inputs *self, bool decodes, lw_spans *spans) {
    if (self->decoder.tokens == SIZE_MAX) {
        return false;
    }
    *spans = lw_spans_unknown();
    for (size_t i = 0; i < self->count; i++) {
        lw_spans_learn(spans, &self->decoder.inputs[i], given_shape(&self->inputs[i]));
    }
    /* A model that takes one token at a time is only ever given a cache that another one filled. */
    decodes |= self->inputs[self->decoder.tokens].tensor->array.shape.dims[1] == 1;
    /* Batches of several new tokens after a past are beyond some runtimes, and are seldom run. */
    const lw_shape *tokens = given_shape(&self->inputs[self->decoder.tokens]);
    decodes &= tokens->dims[1] <= 1 || tokens->dims[0] == 1;
    decodes &= !self->decoder.holds_cache;
    int64_t most = most_tokens(self);
    if (!decodes) {
        return lw_spans_complete(spans, most < PROMPT_TOKENS ? most : PROMPT_TOKENS, 0);
    }
    int64_t room = most - (spans->sizes[LW_SPAN_NEW] > 0 ? spans->sizes[LW_SPAN_NEW] : 1);
    room = room > 0 ? room : 0;
    return lw_spans_complete(spans, 1, room < PAST_TOKENS ? room : PAST_TOKENS);
}

/* As batches are padded for generation: at the start, here over a third of the past in even rows.
 */
static void fill_mask(lw_array *mask, int64_t past, bool is_padded) {
    size_t width = (size_t)mask->shape.dims[1];
    size_t padding = is_padded ? (size_t)past / 3 : 0;
    for (size_t i = 0; i < lw_array_count(mask); i++) {
        lw_array_set_int(mask, i, i / width % 2 == 1 || i % width >= padding);
    }
}

void lw_inputs_reconcile(lw_inputs *self, bool is_stressed) {
    const lw_decoder *decoder = &self->decoder;
    lw_spans spans = lw_spans_unknown();
    for (size_t i = 0; i < self->count; i++) {
        lw_spans_learn(&spans, &decoder->inputs[i], &self->inputs[i].array.shape);
    }
    if (decoder->tokens == SIZE_MAX || !lw_spans_complete(&spans, 1, 0)) {
        return;
    }
    lw_array *mask = decoder->mask != SIZE_MAX ? &self->inputs[decoder->mask].array : NULL;
    if (decoder->mask != SIZE_MAX && lw_input_is_generated(&self->inputs[decoder->mask])) {
        fill_mask(mask, spans.sizes[LW_SPAN_PAST], is_stressed);
    }
    for (size_t i = 0; i < self->count; i++) {
        if (lw_decoder_derives(decoder->inputs[i].role) &&
            lw_input_is_generated(&self->inputs[i])) {
            lw_decoder_derive(decoder->inputs[i].role, &spans, mask, &self->inputs[i].array);
        }
    }
}

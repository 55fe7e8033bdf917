/* Both sides get the same inputs in every step, made from one side's outputs. So each step is
 * judged as any sample is, and a fault in one does not spread into the next. */
#include "jobs/compare/steps.h"

#include "base/rows.h"
#include "jobs/compare/feedback.h"
#include "jobs/inputs/relay.h"
#include "ops/infer.h"
#include "trace/recording.h"

#include <math.h>
#include <string.h>

static lw_array *inputs_of(const lw_steps_feed *self, size_t step) {
    return ((lw_array **)self->steps.items)[step];
}

static void free_inputs(const lw_steps_feed *self, lw_array *inputs) {
    for (size_t i = 0; i < self->decoder.count; i++) {
        lw_array_free(&inputs[i]);
    }
}

/* How many rows of the batch the logits have: [batch, tokens, vocabulary], or [batch, vocabulary].
 * 0 if they are neither. */
static size_t count_rows(const lw_array *logits) {
    bool is_usual = logits->shape.rank == 2 || logits->shape.rank == 3;
    return is_usual && lw_array_count(logits) > 0 ? (size_t)logits->shape.dims[0] : 0;
}

/* The best token after the last of a row; of equals, the first. */
static int64_t best_token(const lw_array *logits, size_t row) {
    size_t vocabulary = (size_t)logits->shape.dims[logits->shape.rank - 1];
    size_t tokens = logits->shape.rank == 3 ? (size_t)logits->shape.dims[1] : 1;
    size_t start = ((row + 1) * tokens - 1) * vocabulary;
    size_t best = 0;
    double highest = -INFINITY;
    for (size_t token = 0; token < vocabulary; token++) {
        double logit = lw_array_get(logits, start + token);
        if (logit > highest) {
            highest = logit;
            best = token;
        }
    }
    return (int64_t)best;
}

static lw_status choose_tokens(const lw_array *logits, const lw_array *last, lw_array *tokens,
                               lw_error *error) {
    if (count_rows(logits) != (size_t)last->shape.dims[0]) {
        return LW_FAIL(error, LW_ERROR_INVALID, "the logits do not have a row for each text");
    }
    *tokens = (lw_array){last->dtype, LW_SHAPE(last->shape.dims[0], 1), NULL};
    LW_TRY(lw_array_allocate(tokens, error));
    for (size_t row = 0; row < count_rows(logits); row++) {
        lw_array_set_int(tokens, row, best_token(logits, row));
    }
    return LW_OK;
}

static lw_status take_output(const lw_sample *sample, const lw_tensor *tensor,
                             const lw_array **array, lw_error *error) {
    for (size_t i = 0; i < sample->output_count; i++) {
        if (sample->outputs[i].tensor == tensor && sample->outputs[i].array.data != NULL) {
            *array = &sample->outputs[i].array;
            return LW_OK;
        }
    }
    lw_error_set(error, LW_ERROR_INVALID, "the run did not give its output \"%s\"", tensor->name);
    return LW_ERROR_INVALID;
}

static lw_status check_shape(const lw_steps_feed *self, size_t place, const lw_array *array,
                             lw_error *error) {
    const lw_tensor *input = lw_graph_input(self->network->main, place);
    if (lw_shape_allows(&input->array.shape, &array->shape)) {
        return LW_OK;
    }
    lw_text text = {0};
    lw_text_shape(&text, NULL, &array->shape);
    lw_text_append(&text, ", and the model expects ");
    lw_text_shape(&text, self->network, &input->array.shape);
    lw_error_set(error, LW_ERROR_INVALID, "input \"%s\" would be %s", input->name,
                 lw_text_string(&text));
    lw_text_free(&text);
    return LW_ERROR_INVALID;
}

static lw_status make_input(const lw_steps_feed *self, const lw_sample *sample, size_t place,
                            lw_array *array, lw_error *error) {
    const lw_array *last = &inputs_of(self, self->steps.count - 1)[place];
    const lw_tensor *fed = self->feedback[place];
    const lw_array *output = NULL;
    /* Only the first step computes an encoder's cache. Later ones may give an empty stand-in. */
    if (self->decoder.inputs[place].role == LW_DECODER_ENCODER_CACHE &&
        (fed == NULL || self->steps.count > 1)) {
        return lw_array_convert(last, last->dtype, array, error);
    }
    if (fed != NULL) {
        LW_TRY(take_output(sample, fed, &output, error));
        LW_TRY(lw_array_convert(output, output->dtype, array, error));
        LW_TRY(check_shape(self, place, array, error));
        return lw_recode(fed, lw_graph_input(self->network->main, place), array, error);
    }
    if (self->logits != NULL && place == self->decoder.tokens) {
        LW_TRY(take_output(sample, self->logits, &output, error));
        LW_TRY(choose_tokens(output, last, array, error));
        return check_shape(self, place, array, error);
    }
    return lw_array_convert(&self->given[place], self->given[place].dtype, array, error);
}

/* The last step's mask, and then a one for each new token. */
static void extend_mask(const lw_array *last, lw_array *mask) {
    size_t old_width = (size_t)last->shape.dims[1];
    size_t width = (size_t)mask->shape.dims[1];
    for (size_t i = 0; i < lw_array_count(mask); i++) {
        size_t place = i % width;
        lw_array_set(mask, i,
                     place < old_width ? lw_array_get(last, i / width * old_width + place) : 1);
    }
}

/* Gives an input the shape that it had in the last step, but for the counts of tokens. */
static lw_status resize(const lw_steps_feed *self, const lw_spans *spans, size_t place,
                        lw_array *array, lw_error *error) {
    lw_array_free(array);
    *array = inputs_of(self, self->steps.count - 1)[place];
    array->data = NULL;
    for (int axis = 0; axis < array->shape.rank; axis++) {
        lw_span span = self->decoder.inputs[place].spans[axis];
        if (span != LW_SPAN_NONE) {
            array->shape.dims[axis] = spans->sizes[span];
        }
    }
    LW_TRY(check_shape(self, place, array, error));
    return lw_array_allocate(array, error);
}

/* For a decoder that has no cache among its inputs to tell this by. */
static int64_t count_past(const lw_steps_feed *self) {
    if (self->decoder.mask != SIZE_MAX) {
        return inputs_of(self, self->steps.count - 1)[self->decoder.mask].shape.dims[1];
    }
    int64_t past = 0;
    for (size_t step = 0; step < self->steps.count; step++) {
        past += inputs_of(self, step)[self->decoder.tokens].shape.dims[1];
    }
    return past;
}

/* Brings a decoder's mask, positions and lengths into line with its tokens and its cache. */
static lw_status grow(const lw_steps_feed *self, lw_array *inputs, lw_error *error) {
    const lw_decoder *decoder = &self->decoder;
    lw_spans spans = lw_spans_unknown();
    for (size_t i = 0; i < decoder->count; i++) {
        if (i == decoder->tokens || decoder->inputs[i].role == LW_DECODER_CACHE) {
            lw_spans_learn(&spans, &decoder->inputs[i], &inputs[i].shape);
        }
    }
    if (!lw_spans_complete(&spans, 1, count_past(self))) {
        return LW_FAIL(error, LW_ERROR_INVALID, "there are no new tokens");
    }
    lw_array *mask = decoder->mask != SIZE_MAX ? &inputs[decoder->mask] : NULL;
    if (decoder->mask != SIZE_MAX && self->feedback[decoder->mask] == NULL) {
        LW_TRY(resize(self, &spans, decoder->mask, mask, error));
        extend_mask(&inputs_of(self, self->steps.count - 1)[decoder->mask], mask);
    }
    for (size_t i = 0; i < decoder->count; i++) {
        if (lw_decoder_derives(decoder->inputs[i].role) && self->feedback[i] == NULL) {
            LW_TRY(resize(self, &spans, i, &inputs[i], error));
            lw_decoder_derive(decoder->inputs[i].role, &spans, mask, &inputs[i]);
        }
    }
    return LW_OK;
}

/* `sample` has the outputs of the step before, or is NULL for the first. */
static lw_status make_inputs(lw_steps_feed *self, const lw_sample *sample, lw_array *inputs,
                             lw_error *error) {
    /* A text goes on from its prompt; a stream has new data for each step. */
    bool is_stream = self->logits == NULL && self->source->sample_count > 1;
    size_t index = is_stream ? self->steps.count : 0;
    LW_TRY(self->source->sample(self->source->self, index, self->given, error));
    for (size_t i = 0; i < self->decoder.count; i++) {
        const lw_array *given = &self->given[i];
        LW_TRY(sample == NULL ? lw_array_convert(given, given->dtype, &inputs[i], error)
                              : make_input(self, sample, i, &inputs[i], error));
    }
    return sample != NULL && self->decoder.tokens != SIZE_MAX ? grow(self, inputs, error) : LW_OK;
}

/* An input that the newest step only lengthens, as it does a cache, need not be kept twice. */
static void drop_repeated_starts(const lw_steps_feed *self) {
    lw_array *older = inputs_of(self, self->steps.count - 2);
    const lw_array *newest = inputs_of(self, self->steps.count - 1);
    for (size_t i = 0; i < self->decoder.count; i++) {
        int axis = lw_grown_axis(&older[i], &newest[i]);
        if (axis >= 0 &&
            lw_shared_length(&older[i], &newest[i], axis) == older[i].shape.dims[axis]) {
            lw_array_free(&older[i]);
        }
    }
}

static lw_status add_step(lw_steps_feed *self, const lw_sample *sample, lw_error *error) {
    lw_array *inputs = lw_arena_alloc(&self->arena, self->decoder.count, sizeof *inputs);
    if (inputs == NULL) {
        return LW_NO_MEMORY(error);
    }
    lw_status status = make_inputs(self, sample, inputs, error);
    if (status == LW_OK) {
        status = lw_list_push(&self->steps, (const void *)&inputs, sizeof(lw_array *), error);
    }
    if (status != LW_OK) {
        free_inputs(self, inputs);
        lw_error_prefix(error, "step %zu", self->steps.count);
    } else if (self->steps.count > 1) {
        drop_repeated_starts(self);
    }
    return status;
}

static lw_status end_step(void *context, const lw_sample *sample, lw_error *error) {
    lw_steps_feed *self = context;
    bool is_newest = sample->index + 1 == self->steps.count;
    return is_newest && self->steps.count < self->feed.sample_count ? add_step(self, sample, error)
                                                                    : LW_OK;
}

lw_bound_visitor lw_steps_visitor(lw_steps_feed *steps) {
    static const lw_visitor visitor = {.end_sample = end_step};
    return (lw_bound_visitor){&visitor, steps};
}

/* An input that was dropped is the start of the same input of a later step. */
static lw_status copy_input(const lw_steps_feed *self, size_t step, size_t place, lw_array *copy,
                            lw_error *error) {
    const lw_shape *shape = &inputs_of(self, step)[place].shape;
    while (inputs_of(self, step)[place].data == NULL && step + 1 < self->steps.count) {
        step++;
    }
    const lw_array *kept = &inputs_of(self, step)[place];
    LW_TRY(lw_array_convert(kept, kept->dtype, copy, error));
    for (int axis = 0; axis < shape->rank; axis++) {
        if (shape->dims[axis] != copy->shape.dims[axis]) {
            lw_array whole = *copy;
            lw_status status = lw_array_part(&whole, axis, 0, shape->dims[axis], copy, error);
            lw_array_free(&whole);
            LW_TRY(status);
        }
    }
    return LW_OK;
}

static lw_status serve_known(lw_steps_feed *self, size_t step, lw_array *inputs, lw_error *error) {
    free_inputs(self, self->served);
    for (size_t i = 0; i < self->decoder.count; i++) {
        LW_TRY(copy_input(self, step, i, &self->served[i], error));
        inputs[i] = self->served[i];
    }
    return LW_OK;
}

/* A run ahead has the newest step alone, unless the model's own state needs those before it. */
static lw_status serve_ahead(void *context, size_t index, lw_array *inputs, lw_error *error) {
    lw_steps_feed *self = context;
    return serve_known(self, self->feed.carries_state ? index : self->steps.count - 1, inputs,
                       error);
}

static lw_status end_ahead(void *context, const lw_sample *sample, lw_error *error) {
    lw_steps_feed *self = context;
    return self->feed.carries_state ? end_step(self, sample, error) : add_step(self, sample, error);
}

static bool needs_outputs(const lw_steps_feed *self) {
    bool needs = self->logits != NULL;
    for (size_t i = 0; i < self->decoder.count; i++) {
        needs |= self->feedback[i] != NULL;
    }
    return needs;
}

/* A runner may ask for a step before it has finished the one before. */
static lw_status run_ahead(lw_steps_feed *self, lw_error *error) {
    static const lw_visitor visitor = {.end_sample = end_ahead, .wants = lw_wants_nothing};
    if (!needs_outputs(self)) {
        return add_step(self, &(lw_sample){0}, error);
    }
    lw_feed ahead = {.sample_count = self->feed.carries_state ? self->steps.count : 1,
                     .sample = serve_ahead,
                     .self = self,
                     .carries_state = self->feed.carries_state};
    return lw_run_within(self->network, self->leader->backend, self->leader->limits, &ahead,
                         &visitor, self, error);
}

static lw_status serve_step(void *context, size_t index, lw_array *inputs, lw_error *error) {
    lw_steps_feed *self = context;
    while (self->steps.count <= index) {
        LW_TRY(run_ahead(self, error));
    }
    return serve_known(self, index, inputs, error);
}

lw_status lw_steps_open(lw_steps_feed *steps, const lw_compare_options *options, lw_error *error) {
    const lw_network *network = options->networks[LW_SIDE_A];
    size_t sample_count = options->feed->sample_count;
    *steps = (lw_steps_feed){
        .feed = {.sample_count = options->step_count, .sample = serve_step, .self = steps},
        .source = options->feed,
        .network = network,
    };
    if (options->feed_side != LW_SIDE_A ||
        (sample_count != 1 && sample_count < options->step_count)) {
        return LW_FAIL(error, LW_ERROR_INVALID,
                       "steps need a feed for side a, with one sample or with one for each step");
    }
    size_t count = network->main->inputs.count;
    steps->given = lw_arena_alloc(&steps->arena, count, sizeof *steps->given);
    steps->feedback = (const lw_tensor **)lw_arena_alloc(&steps->arena, count, sizeof(lw_tensor *));
    steps->served = lw_arena_alloc(&steps->arena, count, sizeof *steps->served);
    if (steps->given == NULL || steps->served == NULL || steps->feedback == NULL) {
        return LW_NO_MEMORY(error);
    }
    LW_TRY(lw_decoder_find(network, &steps->arena, &steps->decoder, error));
    LW_TRY(lw_find_feedback(steps, options->feedback, error));
    return add_step(steps, NULL, error);
}

void lw_steps_close(lw_steps_feed *steps) {
    for (size_t step = 0; step < steps->steps.count; step++) {
        free_inputs(steps, inputs_of(steps, step));
    }
    free_inputs(steps, steps->served);
    lw_list_free(&steps->steps);
    lw_arena_free(&steps->arena);
}

/* What run b calls the logits; NULL if they were not paired as they stand. */
static const char *find_partner(const lw_diff *diff, const char *logits) {
    for (size_t i = 0; i < diff->comparison_count; i++) {
        const lw_comparison *comparison = &diff->comparisons[i];
        if (strcmp(comparison->tensor, logits) == 0 && !comparison->is_reordered) {
            return comparison->partner != NULL ? comparison->partner : logits;
        }
    }
    return NULL;
}

/* Leaves the array without data if the run lacks it. */
static lw_status read_final(const lw_recording *run, size_t step, const char *name, lw_array *array,
                            lw_error *error) {
    const lw_recorded_value *value = lw_recording_find_final(run, step, name, "");
    return value != NULL ? lw_recording_read(run, value, array, error) : LW_OK;
}

static void compare_choices(const lw_array logits[2], lw_diff_steps *found) {
    size_t rows = count_rows(&logits[LW_SIDE_A]);
    if (logits[LW_SIDE_A].data == NULL || logits[LW_SIDE_B].data == NULL || rows == 0 ||
        rows != count_rows(&logits[LW_SIDE_B])) {
        return;
    }
    for (size_t row = 0; row < rows; row++) {
        int64_t own = best_token(&logits[LW_SIDE_A], row);
        int64_t other = best_token(&logits[LW_SIDE_B], row);
        if (own != other) {
            found->diverges = true;
            found->tokens[LW_SIDE_A] = own;
            found->tokens[LW_SIDE_B] = other;
            return;
        }
    }
    found->same_choices++;
}

/* A difference between two files is marked wrong also where the inputs do not reach it. */
static const char *find_wrong_layer(const lw_diff *diff, size_t step) {
    for (size_t i = 0; i < diff->comparison_count; i++) {
        const lw_comparison *comparison = &diff->comparisons[i];
        if (comparison->sample == step && comparison->outcome == LW_OUTCOME_WRONG &&
            comparison->measure.outside > 0 && comparison->layer[0] != '\0') {
            return comparison->label;
        }
    }
    return NULL;
}

lw_status lw_steps_report(const lw_steps_feed *steps, const lw_defendant sides[2], lw_diff *diff,
                          lw_error *error) {
    lw_diff_steps *found = &diff->steps;
    *found = (lw_diff_steps){.count = steps->feed.sample_count};
    const char *name = steps->logits != NULL ? lw_tensor_key(steps->logits) : NULL;
    const char *partner = name != NULL ? find_partner(diff, name) : NULL;
    lw_status status = LW_OK;
    for (size_t step = 0; partner != NULL && step == found->same_choices && step < found->count;
         step++) {
        lw_array logits[2] = {{0}};
        status = read_final(sides[LW_SIDE_A].recording, step, name, &logits[LW_SIDE_A], error);
        if (status == LW_OK) {
            status =
                read_final(sides[LW_SIDE_B].recording, step, partner, &logits[LW_SIDE_B], error);
        }
        if (status == LW_OK) {
            compare_choices(logits, found);
        }
        lw_array_free(&logits[LW_SIDE_A]);
        lw_array_free(&logits[LW_SIDE_B]);
    }
    found->layer = found->diverges ? find_wrong_layer(diff, found->same_choices) : NULL;
    return status;
}

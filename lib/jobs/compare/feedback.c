/* Pairing outputs with inputs for a loop, and refusing a loop that would not be the model's own. */
#include "jobs/compare/feedback.h"

#include <string.h>

static const lw_tensor *find_output(const lw_graph *graph, const char *start, const char *rest) {
    for (size_t i = 0; i < lw_graph_output_count(graph); i++) {
        const char *name = lw_graph_output(graph, i)->name;
        if (strncmp(name, start, strlen(start)) == 0 && strcmp(name + strlen(start), rest) == 0) {
            return lw_graph_output(graph, i);
        }
    }
    return NULL;
}

static lw_status add_pair(lw_steps_feed *self, lw_attribute pair, lw_error *error) {
    const lw_graph *graph = self->network->main;
    const lw_tensor *output = find_output(graph, pair.name, "");
    if (output == NULL) {
        return LW_FAIL(error, LW_ERROR_INVALID, "there is no output \"%s\" to feed back",
                       pair.name);
    }
    for (size_t i = 0; i < graph->inputs.count; i++) {
        if (strcmp(lw_graph_input(graph, i)->name, pair.value) != 0) {
            continue;
        }
        if (self->feedback[i] != NULL) {
            return LW_FAIL(error, LW_ERROR_INVALID, "input \"%s\" is fed twice", pair.value);
        }
        self->feedback[i] = output;
        return LW_OK;
    }
    return LW_FAIL(error, LW_ERROR_INVALID, "there is no input \"%s\" to feed \"%s\" to",
                   pair.value, pair.name);
}

/* "present.0.key" for "past_key_values.0.key", and "present_0" for "past_0". */
static const lw_tensor *find_present(const lw_graph *graph, const char *input) {
    static const char *const starts[] = {"past_key_values", "past"};
    const lw_tensor *output = NULL;
    for (size_t i = 0; output == NULL && i < LW_COUNT(starts); i++) {
        if (strncmp(input, starts[i], strlen(starts[i])) == 0) {
            output = find_output(graph, "present", input + strlen(starts[i]));
        }
    }
    return output;
}

/* Where outputs have no names for their caller, a cache comes last among them, in the order of its
 * inputs, as transformers returns it. */
static void feed_cache_by_place(lw_steps_feed *self) {
    const lw_graph *graph = self->network->main;
    size_t next = lw_graph_output_count(graph);
    for (size_t i = graph->inputs.count; i-- > 0 && next > 1;) {
        if (self->decoder.inputs[i].role != LW_DECODER_CACHE) {
            continue;
        }
        const lw_tensor *output = lw_graph_output(graph, --next);
        if (self->feedback[i] == NULL &&
            output->array.dtype == lw_graph_input(graph, i)->array.dtype &&
            output->array.shape.rank == lw_graph_input(graph, i)->array.shape.rank) {
            self->feedback[i] = output;
        }
    }
}

static bool chooses_tokens(const lw_steps_feed *self) {
    if (self->decoder.tokens == SIZE_MAX || self->feedback[self->decoder.tokens] != NULL) {
        return false;
    }
    const lw_array *tokens = &lw_graph_input(self->network->main, self->decoder.tokens)->array;
    return lw_dtype_is_integer(tokens->dtype) && tokens->shape.rank == 2;
}

static bool counts_tokens(const lw_decoder_input *input) {
    bool counts = false;
    for (int axis = 0; axis < LW_MAX_RANK; axis++) {
        counts |= input->spans[axis] != LW_SPAN_NONE;
    }
    return counts;
}

static lw_status check_input(const lw_steps_feed *self, size_t place, lw_error *error) {
    const lw_decoder_input *input = &self->decoder.inputs[place];
    const lw_tensor *tensor = lw_graph_input(self->network->main, place);
    if (tensor->array.dtype == LW_STRING) {
        return LW_FAIL(error, LW_ERROR_UNSUPPORTED,
                       "input \"%s\" takes strings, and such a model is not run in steps",
                       tensor->name);
    }
    bool must_be_fed =
        input->role == LW_DECODER_CACHE ||
        (input->role == LW_DECODER_OTHER && self->logits != NULL && counts_tokens(input));
    if (must_be_fed && self->feedback[place] == NULL) {
        return LW_FAIL(error, LW_ERROR_INVALID,
                       "no output is known to give \"%s\" for the next step; name one with "
                       "--feedback OUTPUT=%s",
                       tensor->name, tensor->name);
    }
    return LW_OK;
}

lw_status lw_find_feedback(lw_steps_feed *steps, lw_attributes pairs, lw_error *error) {
    const lw_graph *graph = steps->network->main;
    for (size_t i = 0; i < pairs.count; i++) {
        LW_TRY(add_pair(steps, pairs.values[i], error));
    }
    if (steps->network->lost_state != NULL) {
        return LW_FAIL(error, LW_ERROR_UNSUPPORTED,
                       "the model keeps a state in \"%s\" that cannot be carried from step to step",
                       steps->network->lost_state);
    }
    steps->feed.carries_state = steps->network->has_state;
    bool is_nameless = steps->network->outputs_go_by_place && lw_graph_output_count(graph) > 0;
    if (is_nameless) {
        feed_cache_by_place(steps);
    }
    bool feeds_any = steps->network->has_state;
    for (size_t i = 0; i < graph->inputs.count; i++) {
        if (steps->feedback[i] == NULL) {
            steps->feedback[i] = find_present(graph, lw_graph_input(graph, i)->name);
        }
        feeds_any |= steps->feedback[i] != NULL;
    }
    if (!feeds_any) {
        return LW_FAIL(error, LW_ERROR_INVALID,
                       "no output is known to feed the next step; name one with --feedback "
                       "OUTPUT=INPUT");
    }
    if (chooses_tokens(steps)) {
        steps->logits = is_nameless ? lw_graph_output(graph, 0) : find_output(graph, "logits", "");
        if (steps->logits == NULL) {
            return LW_FAIL(error, LW_ERROR_INVALID,
                           "there is no output \"logits\" to choose the next token from; name the "
                           "one that gives it with --feedback OUTPUT=%s",
                           lw_graph_input(graph, steps->decoder.tokens)->name);
        }
    }
    for (size_t i = 0; i < graph->inputs.count; i++) {
        LW_TRY(check_input(steps, i, error));
    }
    return LW_OK;
}

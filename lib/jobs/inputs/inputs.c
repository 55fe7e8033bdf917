/* Matching the options to the model's inputs, and serving samples. */
#include "jobs/inputs/inputs.h"

#include "ops/infer.h"
#include "trace/bundle.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static void append_input(lw_text *text, const lw_network *network, const char *name,
                         const lw_array *array) {
    lw_text_format(text, "%s %s", name, lw_dtype_name(array->dtype));
    lw_text_shape(text, network, &array->shape);
}

lw_status lw_inputs_refuse(const lw_inputs *self, lw_error *error) {
    lw_text text = {0};
    for (size_t i = 0; i < self->count; i++) {
        const lw_tensor *tensor = self->inputs[i].tensor;
        lw_text_append(&text, i > 0 ? ", " : "");
        append_input(&text, self->network, tensor->name, &tensor->array);
    }
    lw_error_set(error, LW_ERROR_INVALID, "%s\nthe model expects: %s", error->message,
                 self->count > 0 ? lw_text_string(&text) : "no inputs");
    lw_text_free(&text);
    return LW_ERROR_INVALID;
}

static lw_status find_input(lw_inputs *self, const char *name, lw_input **input, lw_error *error) {
    for (size_t i = 0; i < self->count; i++) {
        *input = &self->inputs[i];
        if (strcmp((*input)->tensor->name, name) == 0) {
            return LW_OK;
        }
    }
    lw_error_set(error, LW_ERROR_INVALID, "there is no input \"%s\"", name);
    lw_inputs_refuse(self, error);
    return LW_ERROR_INVALID;
}

static lw_status assign_options(lw_inputs *self, lw_error *error) {
    const lw_input_options *options = &self->options;
    lw_input *input = NULL;
    for (size_t i = 0; i < options->files.count; i++) {
        LW_TRY(find_input(self, options->files.values[i].name, &input, error));
        LW_TRY(lw_input_add_files(self, input, options->files.values[i].value, error));
    }
    for (size_t i = 0; i < options->values.count; i++) {
        LW_TRY(find_input(self, options->values.values[i].name, &input, error));
        if (input->value != NULL || input->files.count > 0) {
            return LW_FAIL(error, LW_ERROR_INVALID, "input \"%s\" is given twice",
                           input->tensor->name);
        }
        input->value = options->values.values[i].value;
    }
    for (size_t i = 0; i < options->shape_count; i++) {
        const lw_shape *shape = &options->shapes[i].shape;
        LW_TRY(find_input(self, options->shapes[i].name, &input, error));
        if (lw_shape_count(shape) < 0 || !lw_shape_allows(&input->shape, shape)) {
            lw_error_set(error, LW_ERROR_INVALID, "the shape for \"%s\" does not fit",
                         input->tensor->name);
            lw_inputs_refuse(self, error);
            return lw_blame_sizes(self->network, error);
        }
        input->shape = *shape;
    }
    return LW_OK;
}

static lw_status count_samples(lw_inputs *self, lw_error *error) {
    size_t in_files = self->sets.count;
    bool generates = false;
    for (size_t i = 0; i < self->count; i++) {
        const lw_input *input = &self->inputs[i];
        if (input->files.count > 1 && in_files > 1 && input->files.count != in_files) {
            return LW_FAIL(error, LW_ERROR_INVALID,
                           "input \"%s\" has %zu samples, and others have %zu", input->tensor->name,
                           input->files.count, in_files);
        }
        in_files = input->files.count > in_files ? input->files.count : in_files;
        generates =
            generates || (input->files.count == 0 && input->value == NULL && self->sets.count == 0);
    }
    size_t wanted = self->options.sample_count;
    size_t steps = self->options.step_count;
    if (steps > 0 && (wanted > 0 || self->options.shard_count > 0)) {
        return LW_FAIL(error, LW_ERROR_INVALID,
                       "each step is a sample, so --steps goes with neither --samples nor --shard");
    }
    if (steps > 0 && (generates || in_files > 1)) {
        wanted = steps;
    }
    if (in_files > 0 && wanted > in_files && (in_files > 1 || !generates)) {
        return LW_FAIL(error, LW_ERROR_INVALID, "%zu samples are asked for, and the files hold %zu",
                       wanted, in_files);
    }
    in_files = in_files > 0 ? in_files : 1;
    size_t total = wanted > 0 ? wanted : in_files;
    size_t shard = self->options.shard;
    size_t step = self->options.shard_count > 0 ? self->options.shard_count : 1;
    if (shard >= step || shard >= total) {
        return LW_FAIL(error, LW_ERROR_INVALID, "shard %zu of %zu has none of the %zu samples",
                       shard + 1, step, total);
    }
    self->feed.sample_count = (total - shard - 1) / step + 1;
    self->feed.numbering = (lw_numbering){shard, step - 1};
    return LW_OK;
}

static lw_status prepare_sample(lw_inputs *self, size_t sample, lw_error *error) {
    if (self->current == sample) {
        return LW_OK;
    }
    self->current = SIZE_MAX;
    for (size_t i = 0; i < self->count; i++) {
        lw_array_free(&self->inputs[i].array);
    }
    /* The added sample is the last, and has the files of the first. */
    bool is_added = self->feed.added_count > 0 && sample == self->feed.sample_count - 1;
    LW_TRY(lw_inputs_read(self, is_added ? 0 : sample, error));
    for (size_t i = 0; i < self->count; i++) {
        self->inputs[i].is_made = self->inputs[i].array.data == NULL;
    }
    LW_TRY(is_added ? lw_inputs_make_stressed(self, error) : lw_inputs_make(self, sample, error));
    self->current = sample;
    return LW_OK;
}

static lw_status serve_sample(void *context, size_t index, lw_array *arrays, lw_error *error) {
    lw_inputs *self = context;
    LW_TRY(prepare_sample(self, lw_sample_number(self->feed.numbering, index), error));
    for (size_t i = 0; i < self->count; i++) {
        arrays[i] = self->inputs[i].array;
    }
    return LW_OK;
}

/* How many inputs a decoder's cache has. They are alike, so only the first is described. */
static size_t count_caches(const lw_inputs *self, size_t end) {
    size_t count = 0;
    for (size_t i = 0; i < end; i++) {
        count += self->decoder.inputs[i].role == LW_DECODER_CACHE &&
                 lw_input_is_generated(&self->inputs[i]);
    }
    return count;
}

static bool is_further_cache(const lw_inputs *self, size_t place) {
    return self->decoder.inputs[place].role == LW_DECODER_CACHE && count_caches(self, place) > 0;
}

static lw_status describe_choices(lw_inputs *self, lw_error *error) {
    lw_text *text = &self->choices;
    for (size_t i = 0; i < self->count; i++) {
        const lw_input *input = &self->inputs[i];
        if (!lw_input_is_generated(input) || is_further_cache(self, i)) {
            continue;
        }
        if (text->length == 0) {
            lw_text_format(text, "generated with seed %" PRIu64 ":", self->options.seed);
        } else {
            lw_text_append(text, ",");
        }
        lw_text_append(text, " ");
        append_input(text, NULL, input->tensor->name, &input->array);
        lw_decoder_role role = self->decoder.inputs[i].role;
        if (role == LW_DECODER_CACHE && count_caches(self, self->count) > 1) {
            lw_text_format(text, " and %zu more of the cache", count_caches(self, self->count) - 1);
        } else if (input->domain.is_range && input->domain.lowest == input->domain.highest &&
                   !lw_decoder_derives(role)) {
            lw_text_format(text, " = %" PRId64, input->domain.lowest);
        }
    }
    return lw_text_status(text, error);
}

static lw_status describe_files(lw_inputs *self, lw_error *error) {
    lw_text *text = &self->choices;
    for (const lw_input *input = self->inputs; input < self->inputs + self->count; input++) {
        if (input->is_sized_by_length) {
            lw_text_format(text, "%ssized by its file's length: ", text->length > 0 ? "; " : "");
            append_input(text, NULL, input->tensor->name, &input->array);
        }
    }
    if (self->passed_over > 0) {
        lw_text_format(text, "%spassed over, as no array or picture: %s",
                       text->length > 0 ? "; " : "", self->first_passed_over);
    }
    if (self->passed_over > 1) {
        lw_text_format(text, " and %zu more", self->passed_over - 1);
    }
    return lw_text_status(text, error);
}

static bool is_resized(const lw_input *input) {
    return lw_input_is_generated(input) && !lw_shape_equal(&input->usual, &input->stressed);
}

static lw_status describe_added(lw_inputs *self, lw_error *error) {
    lw_text *text = &self->choices;
    lw_text_format(text, "; sample %zu is added to look for faults", self->feed.sample_count - 1);
    const char *separator = ", with ";
    for (const lw_input *input = self->inputs; input < self->inputs + self->count; input++) {
        if (is_resized(input) && !is_further_cache(self, (size_t)(input - self->inputs))) {
            lw_text_format(text, "%s%s ", separator, input->tensor->name);
            lw_text_shape(text, NULL, &input->stressed);
            separator = ", ";
        }
    }
    return lw_text_status(text, error);
}

static lw_status add_sample(lw_inputs *self, lw_error *error) {
    bool generates = false;
    for (size_t i = 0; i < self->count; i++) {
        generates |= lw_input_is_generated(&self->inputs[i]);
    }
    if (!generates || self->options.sample_count > 0 || self->options.shard_count > 0) {
        return LW_OK;
    }
    LW_TRY(lw_inputs_find_data(self, error));
    self->current = SIZE_MAX;
    LW_TRY(lw_inputs_choose_stressed(self, error));
    bool is_new = false;
    for (size_t i = 0; i < self->count; i++) {
        is_new |= is_resized(&self->inputs[i]) || lw_input_is_stressed(&self->inputs[i]);
    }
    if (!is_new) {
        return LW_OK;
    }
    self->feed.sample_count++;
    self->feed.added_count = 1;
    return describe_added(self, error);
}

static lw_status open_inputs(lw_inputs *self, lw_error *error) {
    const lw_graph *graph = self->network->main;
    self->inputs = lw_arena_alloc(&self->arena, graph->inputs.count, sizeof *self->inputs);
    if (self->inputs == NULL) {
        return LW_NO_MEMORY(error);
    }
    self->count = graph->inputs.count;
    for (size_t i = 0; i < self->count; i++) {
        const lw_tensor *tensor = lw_graph_input(graph, i);
        if (!lw_dtype_is_numeric(tensor->array.dtype) && tensor->array.dtype != LW_STRING) {
            return LW_FAIL(error, LW_ERROR_UNSUPPORTED,
                           "input \"%s\" is not a tensor of real numbers or strings", tensor->name);
        }
        self->inputs[i] = (lw_input){
            .tensor = tensor,
            .shape = tensor->array.shape,
            .domain = lw_input_find_domain(tensor),
        };
    }
    LW_TRY(lw_decoder_find(self->network, &self->arena, &self->decoder, error));
    LW_TRY(assign_options(self, error));
    for (size_t i = 0; i < self->options.set_count; i++) {
        LW_TRY(lw_list_samples(self->options.sets[i], &self->arena, &self->sets, error));
    }
    LW_TRY(count_samples(self, error));
    LW_TRY(prepare_sample(self, self->feed.numbering.first, error));
    LW_TRY(describe_choices(self, error));
    LW_TRY(describe_files(self, error));
    bool adds = self->options.adds_samples && self->options.step_count == 0;
    return adds ? add_sample(self, error) : LW_OK;
}

lw_status lw_inputs_open(const lw_network *network, const lw_input_options *options,
                         lw_inputs **inputs, lw_error *error) {
    lw_error unread;
    *inputs = calloc(1, sizeof **inputs);
    if (*inputs == NULL) {
        return LW_NO_MEMORY(error);
    }
    **inputs = (lw_inputs){
        .network = network,
        .options = options != NULL ? *options : (lw_input_options){.seed = 0},
        .feed = {.sample = serve_sample, .self = *inputs},
        .current = SIZE_MAX,
        .sized = SIZE_MAX,
    };
    lw_status status = open_inputs(*inputs, error != NULL ? error : &unread);
    if (status != LW_OK) {
        lw_inputs_free(*inputs);
        *inputs = NULL;
    }
    return status;
}

void lw_inputs_free(lw_inputs *inputs) {
    if (inputs == NULL) {
        return;
    }
    for (size_t i = 0; i < inputs->count; i++) {
        lw_array_free(&inputs->inputs[i].array);
        lw_list_free(&inputs->inputs[i].files);
    }
    lw_list_free(&inputs->sets);
    lw_bundle_close(&inputs->current_set);
    lw_text_free(&inputs->choices);
    lw_arena_free(&inputs->arena);
    free(inputs);
}

const lw_feed *lw_inputs_feed(const lw_inputs *inputs) {
    return &inputs->feed;
}

const char *lw_inputs_choices(const lw_inputs *inputs) {
    return lw_text_string(&inputs->choices);
}

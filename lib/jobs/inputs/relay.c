/* Giving one model the inputs of another. */
#include "jobs/inputs/relay.h"

#include "base/arrays.h"
#include "canon/boundary.h"
#include "canon/steps.h"
#include "jobs/inputs/counterpart.h"
#include "jobs/inputs/inputs.h"
#include "ops/infer.h"

#include <stdlib.h>

static lw_status refuse_shape(const lw_network *network, const lw_tensor *from,
                              const lw_shape *given, const lw_tensor *to, lw_error *error) {
    lw_text text = {0};
    lw_text_format(&text, "input \"%s\" is ", from->name);
    lw_text_shape(&text, NULL, given);
    lw_text_format(&text, ", which does not fit the other model's \"%s\" of ", to->name);
    lw_text_shape(&text, NULL, &to->array.shape);
    lw_error_set(error, LW_ERROR_INVALID, "%s", lw_text_string(&text));
    lw_text_free(&text);
    return lw_blame_sizes(network, error);
}

lw_status lw_recode(const lw_tensor *from, const lw_tensor *to, lw_array *array, lw_error *error) {
    lw_steps own = lw_steps_of(from);
    lw_steps other = lw_steps_of(to);
    if (lw_shares_codes(&own, from->array.dtype, &other, to->array.dtype)) {
        own = other = (lw_steps){0};
    }
    LW_TRY(lw_decode(array, &own, error));
    LW_TRY(lw_encode(array, &other, to->array.dtype, error));
    return lw_array_adapt(array, to->array.dtype, error);
}

static lw_status convert(const lw_relay *self, const lw_tensor *from, const lw_array *given,
                         const lw_tensor *to, lw_array *result, lw_error *error) {
    lw_axis_order order;
    lw_shape shape;
    if (!lw_input_order(from, &given->shape, to, self->layouts_differ, &order, &shape)) {
        return refuse_shape(self->receiver, from, &given->shape, to, error);
    }
    if (given->dtype == LW_STRING && to->array.dtype == LW_STRING) {
        *result = (lw_array){LW_STRING, shape, NULL};
        return lw_array_set_strings(result, (const char *const *)given->data, lw_array_count(given),
                                    error);
    }
    LW_TRY(lw_array_convert(given, given->dtype, result, error));
    LW_TRY(lw_reorder(result, order, &shape, error));
    lw_status status = lw_recode(from, to, result, error);
    if (status != LW_OK) {
        lw_error_prefix(error, "input \"%s\" does not fit the other model's \"%s\"", from->name,
                        to->name);
    }
    return status;
}

static lw_status convert_sample(lw_relay *self, size_t index, lw_error *error) {
    LW_TRY(self->source->sample(self->source->self, index, self->given, error));
    for (size_t i = 0; i < lw_graph_input_count(self->to); i++) {
        size_t source = self->sources[i];
        lw_array_free(&self->converted[i]);
        LW_TRY(convert(self, lw_graph_input(self->from, source), &self->given[source],
                       lw_graph_input(self->to, i), &self->converted[i], error));
    }
    return LW_OK;
}

static lw_status relay_sample(void *context, size_t index, lw_array *inputs, lw_error *error) {
    lw_relay *self = context;
    if (self->from == self->to) {
        return self->source->sample(self->source->self, index, inputs, error);
    }
    LW_TRY(convert_sample(self, index, error));
    for (size_t i = 0; i < lw_graph_input_count(self->to); i++) {
        inputs[i] = self->converted[i];
    }
    return LW_OK;
}

lw_status lw_relay_open(lw_relay *relay, const lw_compare_options *options, lw_error *error) {
    const lw_graph *from = options->networks[options->feed_side == LW_SIDE_B]->main;
    const lw_graph *to = options->networks[options->feed_side != LW_SIDE_B]->main;
    *relay = (lw_relay){
        .feed = *options->feed,
        .source = options->feed,
        .from = from,
        .to = to,
        .receiver = options->networks[options->feed_side != LW_SIDE_B],
        .layouts_differ = lw_layouts_differ(options->networks[0], options->networks[1]),
        .given = calloc(from->inputs.count + 1, sizeof(lw_array)),
        .sources = calloc(to->inputs.count + 1, sizeof(size_t)),
        .converted = calloc(to->inputs.count + 1, sizeof(lw_array)),
    };
    relay->feed.sample = relay_sample;
    relay->feed.self = relay;
    if (relay->given == NULL || relay->sources == NULL || relay->converted == NULL) {
        return LW_NO_MEMORY(error);
    }
    LW_TRY(lw_find_counterparts(options, relay->sources, error));
    /* What does not fit is refused before either model has run. */
    return from != to && relay->feed.sample_count > 0 ? convert_sample(relay, 0, error) : LW_OK;
}

void lw_relay_close(lw_relay *relay) {
    for (size_t i = 0; relay->converted != NULL && i < relay->to->inputs.count; i++) {
        lw_array_free(&relay->converted[i]);
    }
    free(relay->given);
    free(relay->sources);
    free(relay->converted);
}

/* Giving a second model the first one's inputs. */
#include "jobs/inputs/relay.h"

#include "jobs/inputs/inputs.h"

#include <stdlib.h>
#include <string.h>

static lw_status find_source(const lw_relay *self, size_t input, size_t *source, lw_error *error) {
    const char *name = lw_graph_input(self->to, input)->name;
    for (*source = 0; *source < lw_graph_input_count(self->from); ++*source) {
        if (strcmp(lw_graph_input(self->from, *source)->name, name) == 0) {
            return LW_OK;
        }
    }
    return LW_FAIL(error, LW_ERROR_INVALID,
                   "the second model has an input \"%s\", and the first has none of that name",
                   name);
}

static lw_status relay_sample(void *context, size_t index, lw_array *inputs, lw_error *error) {
    lw_relay *self = context;
    LW_TRY(self->source->sample(self->source->self, index, self->given, error));
    for (size_t i = 0; i < lw_graph_input_count(self->to); i++) {
        size_t source = 0;
        LW_TRY(find_source(self, i, &source, error));
        inputs[i] = self->given[source];
        lw_dtype dtype = lw_graph_input(self->to, i)->array.dtype;
        if (inputs[i].dtype != dtype) {
            lw_array_free(&self->converted[i]);
            LW_TRY(lw_array_convert(&inputs[i], inputs[i].dtype, &self->converted[i], error));
            LW_TRY(lw_array_adapt(&self->converted[i], dtype, error));
            inputs[i] = self->converted[i];
        }
    }
    return LW_OK;
}

lw_status lw_relay_open(lw_relay *relay, const lw_feed *source, const lw_network *from,
                        const lw_network *to, lw_error *error) {
    *relay = (lw_relay){
        .feed = *source,
        .source = source,
        .from = from->main,
        .to = to->main,
        .given = calloc(from->main->inputs.count + 1, sizeof(lw_array)),
        .converted = calloc(to->main->inputs.count + 1, sizeof(lw_array)),
    };
    relay->feed.sample = relay_sample;
    relay->feed.self = relay;
    if (relay->given == NULL || relay->converted == NULL) {
        return LW_NO_MEMORY(error);
    }
    for (size_t i = 0; i < to->main->inputs.count; i++) {
        size_t position = 0;
        LW_TRY(find_source(relay, i, &position, error));
    }
    return LW_OK;
}

void lw_relay_close(lw_relay *relay) {
    for (size_t i = 0; relay->converted != NULL && i < relay->to->inputs.count; i++) {
        lw_array_free(&relay->converted[i]);
    }
    free(relay->given);
    free(relay->converted);
}

/* Searching backwards from a value for the region that computes it. */
#include "replay/region.h"

#include "base/arrays.h"
#include "ops/op.h"
#include "ops/rounding/sets.h"
#include "replay/limits.h"

#include <stdlib.h>
#include <string.h>

static bool first_meeting(lw_region *region, size_t place) {
    bool first = region->seen[place] != region->search;
    region->seen[place] = region->search;
    return first;
}

static size_t place_of(const lw_region *region, const lw_layer *layer) {
    return region->network->tensors.count + layer->id;
}

static lw_status add_layer(lw_region *region, const lw_layer *layer, lw_error *error) {
    if (!first_meeting(region, place_of(region, layer))) {
        return LW_OK;
    }
    return lw_list_push(&region->layers, &layer, sizeof layer, error);
}

/* A tensor from outside a loop was recorded under a shorter iteration. */
static const lw_recorded_value *find_value(const lw_recording *recording, const lw_tensor *tensor,
                                           const lw_recorded_value *user) {
    if (tensor->role == LW_TENSOR_INPUT && tensor->graph->parent == NULL) {
        return lw_recording_find(recording, user->sample, tensor->key, "", LW_VALUE_INPUT);
    }
    char iteration[LW_MAX_NESTING * 21];
    *stpncpy(iteration, user->iteration, sizeof iteration - 1) = '\0';
    for (;;) {
        const lw_recorded_value *value =
            lw_recording_find(recording, user->sample, tensor->key, iteration, LW_VALUE_TRACED);
        if (value != NULL || iteration[0] == '\0') {
            return value != NULL
                       ? value
                       : lw_recording_find_final(recording, user->sample, tensor->key, "");
        }
        char *dot = strrchr(iteration, '.');
        *(dot != NULL ? dot : iteration) = '\0';
    }
}

lw_region_input lw_region_lookup(const lw_region *region, const lw_tensor *tensor,
                                 const lw_recorded_value *user) {
    lw_region_input input = {tensor, region->recording,
                             find_value(region->recording, tensor, user)};
    if (input.value == NULL && region->lender != NULL && tensor->producer == NULL &&
        tensor->graph->parent == NULL) {
        input = (lw_region_input){tensor, region->lender, find_value(region->lender, tensor, user)};
    }
    if (input.value != NULL && (!input.value->has_elements || input.value->requantised)) {
        input.value = NULL;
    }
    return input;
}

/* Kernels need the model's integer types, whichever the run kept the numbers in. */
lw_status lw_region_read(const lw_region_input *input, lw_array *array, lw_error *error) {
    LW_TRY(lw_recording_read(input->recording, input->value, array, error));
    lw_dtype declared = input->tensor->array.dtype;
    bool are_floats = lw_is_precision(array->dtype) && lw_is_precision(declared);
    return lw_dtype_is_numeric(declared) && !are_floats ? lw_retype(array, declared, error) : LW_OK;
}

/* Whether it is a state, which had its value from the sample before and not from its layer. Values
 * that are lent are all of one sample. */
static bool is_carried(const lw_region *region, const lw_tensor *tensor,
                       const lw_recorded_value *user) {
    return tensor->carried_from != NULL && region->recording->summary.carries_state &&
           user->sample > 0 && region->recording->lender.find == NULL;
}

static lw_region_input look_back(const lw_region *region, const lw_tensor *state,
                                 const lw_recorded_value *user) {
    lw_recorded_value earlier = {.sample = user->sample - 1, .iteration = ""};
    lw_region_input input = lw_region_lookup(region, state->carried_from, &earlier);
    input.tensor = state;
    return input;
}

static lw_status add_operand(lw_region *region, const lw_tensor *tensor,
                             const lw_recorded_value *user, lw_reach reach, lw_error *error) {
    if (tensor == NULL || !first_meeting(region, tensor->id)) {
        return LW_OK;
    }
    region->has_float64 = region->has_float64 || tensor->array.dtype == LW_FLOAT64;
    if (tensor->role == LW_TENSOR_CONSTANT) {
        return LW_OK;
    }
    lw_region_input input = {tensor, NULL, NULL};
    if (tensor->producer == NULL || reach == LW_FROM_NEAREST) {
        input = lw_region_lookup(region, tensor, user);
    }
    bool is_state = is_carried(region, tensor, user);
    if (is_state && (input.value == NULL || tensor == region->target)) {
        input = look_back(region, tensor, user);
    }
    if (input.value != NULL) {
        const lw_statistics *statistics = &input.value->statistics;
        region->has_nan = region->has_nan || statistics->nan_count > 0;
        region->has_nonfinite =
            region->has_nonfinite || region->has_nan || statistics->infinity_count > 0;
        return lw_list_push(&region->inputs, &input, sizeof input, error);
    }
    if (tensor->producer == NULL || is_state) {
        region->obstacle = "an input that it needs was not recorded";
        return LW_OK;
    }
    return add_layer(region, tensor->producer, error);
}

static void survey(lw_region *region, const lw_layer *layer) {
    lw_behaviour behaviour = lw_behaviour_of(layer);
    region->behaviour.rounds |= behaviour.rounds;
    region->behaviour.sums |= behaviour.sums;
    region->behaviour.steps |= behaviour.steps;
    region->behaviour.selects |= behaviour.selects || lw_clips_result(layer);
    region->multiplies |= lw_multiplies(layer->descriptor.kind);
    region->is_random |= layer->is_random;
    bool is_free = lw_is_unordered(layer) || lw_gives_padding(layer);
    if (is_free && layer == region->target->producer) {
        region->is_unordered = true;
    } else if (is_free) {
        /* As with a draw, two right answers need not be alike. */
        region->is_random = true;
        region->obstacle = lw_is_unordered(layer) ? "an unsorted top k may come in any order"
                                                  : "the padding of an attention may hold anything";
    }
    for (size_t i = 0; i < layer->subgraph_count; i++) {
        for (size_t j = 0; j < layer->subgraphs[i]->layers.count; j++) {
            survey(region, lw_graph_layer(layer->subgraphs[i], j));
        }
    }
}

static int compare_ids(const void *left, const void *right) {
    size_t a = (*(const lw_layer *const *)left)->id;
    size_t b = (*(const lw_layer *const *)right)->id;
    return (a > b) - (a < b);
}

bool lw_region_holds(const lw_region *region, const lw_layer *layer) {
    return bsearch(&layer, region->layers.items, region->layers.count, sizeof layer, compare_ids) !=
           NULL;
}

static lw_status begin_search(lw_region *region, const lw_recorded_value *value, lw_error *error) {
    const lw_network *network = region->network;
    *region = (lw_region){
        .network = network,
        .recording = region->recording,
        .lender = region->lender,
        .target = lw_network_find_tensor(network, value->tensor),
        .layers = {region->layers.items, 0, region->layers.capacity},
        .inputs = {region->inputs.items, 0, region->inputs.capacity},
        .seen = region->seen,
        .search = region->search + 1,
    };
    if (region->seen == NULL) {
        region->seen = calloc(network->tensors.count + network->layers.count + 1, sizeof(size_t));
    }
    return region->seen != NULL ? LW_OK : LW_NO_MEMORY(error);
}

lw_status lw_region_find(lw_region *region, const lw_recorded_value *value, lw_reach reach,
                         lw_error *error) {
    LW_TRY(begin_search(region, value, error));
    if (region->target == NULL || region->target->role == LW_TENSOR_INPUT) {
        region->obstacle = "no layer of the model computes it";
        return LW_OK;
    }
    region->has_float64 = region->target->array.dtype == LW_FLOAT64 ||
                          region->recording->summary.precision == LW_FLOAT64;
    if (is_carried(region, region->target, value)) {
        return add_operand(region, region->target, value, reach, error);
    }
    if (region->target->producer != NULL) {
        LW_TRY(add_layer(region, region->target->producer, error));
    }
    size_t roundings = 0;
    for (size_t next = 0; next < region->layers.count; next++) {
        const lw_layer *layer = ((const lw_layer **)region->layers.items)[next];
        survey(region, layer);
        roundings +=
            lw_roundings_in(layer) == SIZE_MAX ? LW_CASCADE_ROUNDINGS : lw_roundings_in(layer);
        region->is_cascade = roundings >= LW_CASCADE_ROUNDINGS;
        if (lw_op_of(layer->descriptor.kind)->run == NULL) {
            region->obstacle = "the reference backend has no kernel for it";
        }
        for (size_t i = 0; i < lw_layer_operand_count(layer); i++) {
            LW_TRY(add_operand(region, lw_layer_operand(layer, i), value, reach, error));
        }
    }
    if (region->layers.count > 1) {
        qsort(region->layers.items, region->layers.count, sizeof(lw_layer *), compare_ids);
    }
    return LW_OK;
}

lw_status lw_region_data_layers(lw_region *region, lw_list *layers, lw_error *error) {
    const lw_layer **all = region->layers.items;
    region->search++;
    if (region->layers.count == 0 && region->target != NULL &&
        region->target->carried_from != NULL) {
        return lw_list_push(layers, &region->target->producer, sizeof(lw_layer *), error);
    }
    if (region->layers.count > 0) {
        first_meeting(region, place_of(region, region->target->producer));
    }
    for (size_t i = region->layers.count; i-- > 0;) {
        size_t data = region->seen[place_of(region, all[i])] == region->search
                          ? lw_layer_data_input_count(all[i])
                          : 0;
        for (size_t j = 0; j < data; j++) {
            if (all[i]->inputs[j] != NULL && all[i]->inputs[j]->producer != NULL) {
                first_meeting(region, place_of(region, all[i]->inputs[j]->producer));
            }
        }
    }
    for (size_t i = 0; i < region->layers.count; i++) {
        if (region->seen[place_of(region, all[i])] == region->search) {
            LW_TRY(lw_list_push(layers, &all[i], sizeof all[i], error));
        }
    }
    return LW_OK;
}

void lw_region_free(lw_region *region) {
    lw_list_free(&region->layers);
    lw_list_free(&region->inputs);
    free(region->seen);
    region->seen = NULL;
}

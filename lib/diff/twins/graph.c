/* What pairing needs to know of a run's graph. It needs no model. */
#include "diff/twins/twins.h"
#include "replay/arrays.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

enum {
    LONGEST_STRETCH = 4096,
};

bool lw_kind_is_anchor(lw_kind kind) {
    lw_family family = lw_kind_describe(kind)->family;
    return family == LW_FAMILY_CONVOLUTION || family == LW_FAMILY_MATRIX ||
           family == LW_FAMILY_RECURRENT || family == LW_FAMILY_ATTENTION;
}

/* The modules and functions of a framework are opaque, but their names tell. */
static bool is_named_like_an_anchor(const char *type) {
    static const char *const parts[] = {
        "conv1d", "conv2d", "conv3d", "convtranspose", "conv_transpose", "linear", "matmul",
        "bmm",    "addmm",  "einsum", "attention",     "lstm",           "gru",    "rnn"};
    bool is_named = false;
    for (size_t i = 0; i < LW_COUNT(parts); i++) {
        is_named = is_named || strcasestr(type, parts[i]) != NULL;
    }
    return is_named;
}

static int compare_spots(const void *left, const void *right) {
    const lw_recorded_tensor *a = (*(lw_spot *const *)left)->tensor;
    const lw_recorded_tensor *b = (*(lw_spot *const *)right)->tensor;
    size_t first = a->producer != NULL ? a->producer->id + 1 : 0;
    size_t second = b->producer != NULL ? b->producer->id + 1 : 0;
    return first != second ? (first > second) - (first < second) : (a > b) - (a < b);
}

/* A layer's sub-graphs are listed right after it. */
static bool holds_anchor(const lw_recording *run, const lw_recorded_layer *layer) {
    bool holds = lw_kind_is_anchor(lw_recorded_kind(layer));
    for (size_t id = layer->id + 1;
         !holds && id < run->layer_count && run->layers[id].owner != NULL &&
         run->layers[id].owner->id >= layer->id;
         id++) {
        holds = lw_kind_is_anchor(lw_recorded_kind(&run->layers[id]));
    }
    return holds;
}

static void trace_data(lw_twin *twin, lw_spot *spot) {
    const lw_recorded_layer *layer = spot->tensor->producer;
    lw_kind kind = lw_recorded_kind(layer);
    spot->is_anchor = kind == LW_KIND_OPAQUE ? is_named_like_an_anchor(layer->source_op)
                                             : holds_anchor(twin->party->recording, layer);
    spot->is_deep = spot->is_anchor;
    spot->is_drawn = layer->is_random;
    /* A layer that was recorded from outside may not say what it read. */
    spot->is_data = kind == LW_KIND_OPAQUE && layer->input_count == 0;
    lw_spot *only = NULL;
    size_t data_inputs = 0;
    for (size_t i = 0; kind != LW_KIND_SHAPE && kind != LW_KIND_SIZE && i < layer->input_count;
         i++) {
        lw_spot *input = &twin->spots[layer->inputs[i]];
        spot->is_drawn |= input->is_drawn;
        if (input->is_data && input != only) {
            spot->is_data = true;
            spot->is_deep |= input->is_deep;
            input->users++;
            only = input;
            data_inputs++;
        }
    }
    if (data_inputs == 1 && !spot->is_anchor) {
        only->next = spot;
    }
}

lw_status lw_twin_open(lw_twins *self, lw_twin *twin, lw_side side) {
    lw_arena *arena = &self->inquiry->arena;
    *twin = (lw_twin){.party = &self->inquiry->parties[side], .side = side};
    const lw_recording *run = twin->party->recording;
    twin->spots = lw_arena_alloc(arena, run->tensor_count, sizeof *twin->spots);
    twin->order = lw_arena_alloc(arena, run->tensor_count, sizeof *twin->order);
    if (twin->spots == NULL || twin->order == NULL) {
        return LW_NO_MEMORY(self->error);
    }
    size_t count = 0;
    for (size_t id = 0; id < run->tensor_count; id++) {
        const lw_recorded_tensor *tensor = &run->tensors[id];
        twin->spots[id].tensor = tensor;
        if (!tensor->is_constant && (tensor->producer == NULL || tensor->producer->owner == NULL)) {
            twin->order[count++] = &twin->spots[id];
        }
    }
    qsort(twin->order, count, sizeof *twin->order, compare_spots);
    for (size_t i = 0; i < count; i++) {
        lw_spot *spot = twin->order[i];
        spot->is_data = true;
        if (spot->tensor->producer != NULL) {
            trace_data(twin, spot);
        }
        const lw_tensor *known =
            twin->party->network != NULL
                ? lw_network_find_tensor(twin->party->network, spot->tensor->name)
                : NULL;
        spot->steps = known != NULL ? lw_steps_of(known) : (lw_steps){0};
        if (spot->is_data) {
            spot->place = twin->count;
            twin->order[twin->count++] = spot;
        }
    }
    for (size_t i = 0; i < twin->count; i++) {
        lw_spot *spot = twin->order[i];
        spot->next = spot->users == 1 && !spot->tensor->is_output ? spot->next : NULL;
    }
    return LW_OK;
}

static size_t input_count(const lw_spot *spot) {
    return spot->tensor->producer != NULL ? spot->tensor->producer->input_count : 0;
}

static lw_spot *input_at(const lw_twin *twin, const lw_spot *spot, size_t index) {
    return &twin->spots[spot->tensor->producer->inputs[index]];
}

void lw_spot_deepen(const lw_twin *twin, lw_spot *spot) {
    int deepest = 0;
    for (size_t i = 0; i < input_count(spot); i++) {
        const lw_spot *input = input_at(twin, spot, i);
        deepest = input->is_data && input->depth > deepest ? input->depth : deepest;
    }
    spot->depth = spot->partner != NULL ? 0 : deepest + spot->is_anchor;
}

/* It goes around the anchor that its codes go through. */
static bool is_found_scale(const lw_spot *spot) {
    return lw_recorded_kind(spot->tensor->producer) == LW_KIND_DYNAMIC_QUANTISE &&
           lw_is_precision(spot->tensor->dtype);
}

void lw_twin_measure(lw_twin *twin) {
    for (size_t place = 0; place < twin->count; place++) {
        lw_spot *spot = twin->order[place];
        lw_spot_deepen(twin, spot);
        spot->ahead = spot->partner != NULL ? 0 : LW_NEVER;
    }
    for (size_t place = twin->count; place-- > 0;) {
        const lw_spot *spot = twin->order[place];
        for (size_t i = 0; i < input_count(spot) && !is_found_scale(spot); i++) {
            lw_spot *input = input_at(twin, spot, i);
            int through = spot->ahead + spot->is_anchor;
            input->ahead = through < input->ahead ? through : input->ahead;
        }
    }
}

void lw_spot_mark_followers(const lw_twin *twin, const lw_spot *first) {
    for (size_t place = first->place + 1; place < twin->count; place++) {
        lw_spot *spot = twin->order[place];
        for (size_t i = 0; i < input_count(spot); i++) {
            const lw_spot *input = input_at(twin, spot, i);
            spot->follows_misshapen |= input == first || input->follows_misshapen;
        }
    }
}

bool lw_follows_misshapen(const lw_spot *host) {
    return host->follows_misshapen || host->partner->follows_misshapen;
}

static void add_source(const lw_twins *self, const lw_twin *twin, const lw_spot *user,
                       const lw_spot *paired, lw_sources *sources) {
    size_t place = (twin == &self->guest ? paired : paired->partner)->place;
    bool is_first = sources->signature == 0;
    sources->signature += XXH3_64bits(&place, sizeof place) | 1;
    sources->last_place = place > sources->last_place ? place : sources->last_place;
    /* A mask is copied all over a graph, and may be paired with a copy at the far end. */
    bool bounds = user->is_deep ? paired->is_deep && place > sources->first_candidate
                                : is_first || place < sources->first_candidate;
    sources->first_candidate = bounds ? place : sources->first_candidate;
}

static void drop_repeats(lw_list *layers) {
    size_t *ids = layers->items;
    size_t count = 0;
    lw_sort_ids(ids, layers->count);
    for (size_t i = 0; i < layers->count; i++) {
        if (count == 0 || ids[count - 1] != ids[i]) {
            ids[count++] = ids[i];
        }
    }
    layers->count = count;
}

lw_status lw_find_sources(lw_twins *self, const lw_twin *twin, lw_spot *spot, lw_sources *sources,
                          lw_list *layers) {
    *sources = (lw_sources){0};
    self->search++;
    self->stack.count = 0;
    LW_TRY(lw_list_push(&self->stack, &spot, sizeof spot, self->error));
    for (size_t next = 0; next < self->stack.count && next < LONGEST_STRETCH; next++) {
        const lw_spot *here = ((lw_spot **)self->stack.items)[next];
        if (here->is_anchor && sources->anchors++ == 0) {
            sources->anchor = here->tensor->producer;
        }
        if (layers != NULL && here->tensor->producer != NULL) {
            LW_TRY(lw_list_push(layers, &here->tensor->producer->id, sizeof(size_t), self->error));
        }
        for (size_t i = 0; i < input_count(here); i++) {
            lw_spot *input = input_at(twin, here, i);
            if (!input->is_data || input->seen == self->search) {
                continue;
            }
            input->seen = self->search;
            if (input->partner != NULL) {
                add_source(self, twin, spot, input, sources);
            } else {
                LW_TRY(lw_list_push(&self->stack, &input, sizeof input, self->error));
            }
        }
    }
    if (layers != NULL) {
        drop_repeats(layers);
    }
    return LW_OK;
}

lw_status lw_find_stretches(lw_twins *self, lw_spot *host, lw_sources sources[2],
                            lw_list layers[2]) {
    lw_side own = self->host.side;
    lw_side other = self->guest.side;
    LW_TRY(lw_find_sources(self, &self->host, host, &sources[own], &layers[own]));
    return lw_find_sources(self, &self->guest, host->partner, &sources[other], &layers[other]);
}

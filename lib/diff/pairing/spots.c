/* The graphs of two runs, and the links between them. None of this needs a model. */
#include "base/arrays.h"
#include "diff/pairing/twins.h"

#include <stdlib.h>
#include <string.h>

/* The modules and functions of a framework are opaque, but their names tell. */
bool lw_is_product(const lw_recorded_layer *layer) {
    static const char *const parts[] = {"conv1d", "conv2d", "conv3d",    "convtranspose", "linear",
                                        "matmul", "bmm",    "addmm",     "einsum",        "lstm",
                                        "gru",    "rnn",    "attention", "conv_transpose"};
    lw_kind kind = lw_recorded_kind(layer);
    bool is_named = false;
    for (size_t i = 0; kind == LW_KIND_OPAQUE && i < LW_COUNT(parts); i++) {
        is_named = is_named || strcasestr(layer->source_op, parts[i]) != NULL;
    }
    return is_named || lw_multiplies(kind);
}

bool lw_is_outermost(const lw_spot *spot) {
    const lw_recorded_layer *producer = spot->recorded->producer;
    if (producer != NULL) {
        return producer->owner == NULL;
    }
    return spot->declared == NULL || spot->declared->graph->owner == NULL;
}

lw_spot *lw_find_spot(const lw_twin *twin, const char *name) {
    const lw_recording *run = twin->party->recording;
    const lw_recorded_tensor *tensor = lw_map_get(&run->tensors_by_name, name);
    return tensor != NULL ? &twin->spots[tensor - run->tensors] : NULL;
}

static bool is_inside(const lw_recorded_layer *inner, const lw_recorded_layer *outer) {
    while (inner != NULL && inner->owner != outer) {
        inner = inner->owner;
    }
    return inner != NULL;
}

/* Inputs come first, and a layer's results after all that is inside it. */
static int compare_spots(const void *left, const void *right) {
    const lw_recorded_tensor *tensors[] = {(*(lw_spot *const *)left)->recorded,
                                           (*(lw_spot *const *)right)->recorded};
    const lw_recorded_layer *a = tensors[0]->producer;
    const lw_recorded_layer *b = tensors[1]->producer;
    if (a == b) {
        return tensors[0] < tensors[1] ? -1 : 1;
    }
    if (a == NULL || b == NULL) {
        return a == NULL ? -1 : 1;
    }
    bool is_first = a->id < b->id ? !is_inside(b, a) : is_inside(a, b);
    return is_first ? -1 : 1;
}

static bool reads_only_shapes(const lw_recorded_layer *layer) {
    return lw_recorded_kind(layer) == LW_KIND_SHAPE || lw_recorded_kind(layer) == LW_KIND_SIZE;
}

static void follow_data(const lw_twin *twin, lw_spot *spot) {
    const lw_recorded_layer *layer = spot->recorded->producer;
    /* A layer that was recorded from outside may not say what it read. */
    spot->is_data = layer == NULL || layer->is_random ||
                    (lw_recorded_kind(layer) == LW_KIND_OPAQUE && layer->input_count == 0);
    for (size_t i = 0; layer != NULL && !reads_only_shapes(layer) && i < layer->input_count; i++) {
        lw_spot *input = &twin->spots[layer->inputs[i]];
        spot->is_data |= input->is_data;
        bool is_new_user = input->next == NULL || input->next->recorded->producer != layer;
        input->user_count += is_new_user;
        input->next = is_new_user ? spot : input->next;
    }
}

lw_status lw_twin_open(lw_twins *self, lw_twin *twin) {
    const lw_recording *run = twin->party->recording;
    const lw_network *network = twin->party->network;
    twin->spots = lw_arena_alloc(&self->arena, run->tensor_count, sizeof *twin->spots);
    twin->order = lw_arena_alloc(&self->arena, run->tensor_count, sizeof *twin->order);
    if (twin->spots == NULL || twin->order == NULL) {
        return LW_NO_MEMORY(self->error);
    }
    for (size_t id = 0; id < run->tensor_count; id++) {
        lw_spot *spot = &twin->spots[id];
        spot->recorded = &run->tensors[id];
        if (network != NULL) {
            spot->declared = lw_network_find_tensor(network, spot->recorded->name);
        }
        if (!spot->recorded->is_constant) {
            twin->order[twin->count++] = spot;
        }
    }
    qsort(twin->order, twin->count, sizeof *twin->order, compare_spots);
    for (size_t place = 0; place < twin->count; place++) {
        lw_spot *spot = twin->order[place];
        spot->place = place;
        spot->steps = spot->declared != NULL ? lw_steps_of(spot->declared) : (lw_steps){0};
        follow_data(twin, spot);
    }
    for (size_t place = 0; place < twin->count; place++) {
        lw_spot *spot = twin->order[place];
        spot->next = spot->user_count == 1 && !spot->recorded->is_output ? spot->next : NULL;
    }
    return LW_OK;
}

lw_status lw_add_link(lw_twins *self, lw_spot *host, lw_spot *guest, lw_axis_order order,
                      lw_pairing pairing, lw_link **link) {
    lw_link *added = *link = lw_arena_alloc(&self->arena, 1, sizeof *added);
    if (added == NULL) {
        return LW_NO_MEMORY(self->error);
    }
    bool are_namesakes = strcmp(host->recorded->name, guest->recorded->name) == 0;
    added->spots[self->host->side] = host;
    added->spots[self->guest->side] = guest;
    added->order = order;
    added->place = self->links.count;
    added->pairing = are_namesakes && pairing != LW_PAIRED_BY_MAPPING ? LW_PAIRED_BY_NAME : pairing;
    if (host->value != NULL && guest->value != NULL) {
        lw_shape shape = lw_ordered_shape(order, &guest->value->shape);
        added->is_strict = lw_shape_equal(&shape, &host->value->shape);
        self->has_parted |=
            !lw_are_alike(self, &host->value->statistics, &guest->value->statistics);
    }
    host->shown = guest->shown = added;
    if (host->link == NULL && guest->link == NULL) {
        host->link = guest->link = added;
    }
    return lw_list_push(&self->links, &added, sizeof added, self->error);
}

/* A link that shares a tensor with the one in question is no source of it. */
static bool is_source(const lw_link *link, const lw_link *of) {
    return link != NULL && !link->is_dropped && link->spots[0] != of->spots[0] &&
           link->spots[1] != of->spots[1];
}

static lw_status add_source(lw_twins *self, const lw_twin *twin, lw_link *source,
                            lw_stretch *stretch) {
    const lw_twin *other = &self->sides[!twin->side];
    bool is_known = twin->side == LW_SIDE_B && source->spots[0]->seen == other->search;
    return is_known || !source->spots[twin->side]->is_data
               ? LW_OK
               : lw_list_push(&stretch->sources, &source, sizeof source, self->error);
}

static lw_status search_back(lw_twins *self, lw_twin *twin, const lw_link *link,
                             lw_stretch *stretch, lw_list *spots) {
    LW_TRY(lw_list_push(spots, &link->spots[twin->side], sizeof(lw_spot *), self->error));
    for (size_t next = 0; next < spots->count; next++) {
        const lw_recorded_layer *layer = ((lw_spot **)spots->items)[next]->recorded->producer;
        if (layer == NULL) {
            continue;
        }
        LW_TRY(lw_list_push(&stretch->layers[twin->side], &layer->id, sizeof(size_t), self->error));
        for (size_t i = 0; !reads_only_shapes(layer) && i < layer->input_count; i++) {
            lw_spot *input = &twin->spots[layer->inputs[i]];
            if (input->seen == twin->search) {
                continue;
            }
            input->seen = twin->search;
            LW_TRY(is_source(input->link, link)
                       ? add_source(self, twin, input->link, stretch)
                       : lw_list_push(spots, &input, sizeof input, self->error));
        }
    }
    return LW_OK;
}

/* Whether the stretch has the layer that gives a tensor, for the sake of another of its results. */
static bool is_made_again(const lw_stretch *stretch, lw_spot *const spots[2]) {
    bool is = false;
    for (size_t side = 0; side < 2; side++) {
        const lw_recorded_layer *layer = spots[side]->recorded->producer;
        is |= layer != NULL && lw_has_id(&stretch->layers[side], layer->id);
    }
    return is;
}

lw_status lw_find_stretch(lw_twins *self, const lw_link *link, lw_stretch *stretch) {
    *stretch = (lw_stretch){0};
    for (lw_twin *twin = self->sides; twin < self->sides + 2; twin++) {
        lw_list spots = {0};
        twin->search++;
        lw_status status = link->spots[twin->side] != NULL
                               ? search_back(self, twin, link, stretch, &spots)
                               : LW_OK;
        lw_list_free(&spots);
        LW_TRY(status);
        lw_sort_unique_ids(&stretch->layers[twin->side]);
    }
    for (size_t i = 0; i < stretch->sources.count; i++) {
        lw_spot *const *spots = lw_link_in(&stretch->sources, i)->spots;
        bool is_shared = spots[0]->seen == self->sides[0].search &&
                         spots[1]->seen == self->sides[1].search && !is_made_again(stretch, spots);
        stretch->has_lone_source |= !is_shared && lw_dtype_is_float(spots[0]->recorded->dtype);
    }
    return LW_OK;
}

void lw_stretch_free(lw_stretch *stretch) {
    lw_list_free(&stretch->layers[0]);
    lw_list_free(&stretch->layers[1]);
    lw_list_free(&stretch->sources);
}

/* What the axes of a tensor are, which inputs were joined into it, and which tokens are masked. */
#include "canon/boundary.h"
#include "diff/loss/loss.h"

#include <string.h>

bool lw_only_rearranges(const lw_layer *layer) {
    switch (layer->descriptor.kind) {
    case LW_KIND_RESHAPE:
    case LW_KIND_FLATTEN:
    case LW_KIND_SQUEEZE:
    case LW_KIND_UNSQUEEZE:
    case LW_KIND_PERMUTE:
    case LW_KIND_COPY:
    case LW_KIND_CAST:
    case LW_KIND_QUANTISE:
    case LW_KIND_DEQUANTISE:
        return true;
    default:
        return false;
    }
}

/* A picture has its channels where the convolutions of side a do, and a sequence has them last. */
static void name_axes(const lw_network *network, int rank, lw_cuts *cuts) {
    unsigned layouts = network != NULL ? lw_layouts_in(network) : 0;
    bool is_picture = rank >= 4 && (layouts != 0 || network == NULL);
    bool has_channels_first = layouts == 1U << LW_CHANNELS_FIRST;
    int channels = is_picture && has_channels_first ? 1 : rank - 1;
    for (int axis = 0; axis < rank; axis++) {
        cuts->is_cut[axis] = !is_picture || axis == 0 || axis == channels;
    }
    /* After convolutions, a sequence may have its channels on either axis. */
    if (rank > 1 && (rank != 3 || !has_channels_first)) {
        cuts->slices[channels] = LW_SLICE_CHANNEL;
    }
    if (rank > 2 && layouts == 0 && !is_picture) {
        cuts->slices[rank - 2] = LW_SLICE_TOKEN;
    }
}

static lw_status find_joined(const lw_inquiry *inquiry, const lw_party *party,
                             const lw_tensor *tensor, const lw_shape *shape, lw_cuts *cuts) {
    const lw_layer *layer = tensor != NULL ? tensor->producer : NULL;
    while (layer != NULL && layer->descriptor.kind == LW_KIND_COPY) {
        layer = layer->inputs[0]->producer;
    }
    if (layer == NULL || layer->descriptor.kind != LW_KIND_CONCAT || shape->rank == 0) {
        return LW_OK;
    }
    cuts->joined_axis = (int)((layer->descriptor.as.concat.axis + shape->rank) % shape->rank);
    int64_t total = 0;
    for (size_t i = 0; i < layer->input_count; i++) {
        const lw_recorded_value *value =
            lw_recording_find_final(party->recording, inquiry->sample, layer->inputs[i]->key, "");
        const lw_shape *own = value != NULL ? &value->shape : &layer->inputs[i]->array.shape;
        int64_t size = own->rank == shape->rank ? own->dims[cuts->joined_axis] : 0;
        size_t known = size > 0 ? (size_t)size : 0;
        total += (int64_t)known;
        LW_TRY(lw_list_push(&cuts->joined_sizes, &known, sizeof known, inquiry->error));
    }
    if (total != shape->dims[cuts->joined_axis]) {
        cuts->joined_sizes.count = 0;
    }
    return LW_OK;
}

/* In a "padding mask" it is the ones that may be masked, so that is not read. */
static bool is_named_mask(const char *name) {
    return strcasestr(name, "mask") != NULL && strcasestr(name, "pad") == NULL;
}

/* The mask for a tensor of [batch, tokens, ...]. It is longer if it also covers earlier tokens;
 * another input must then show how many are new. NULL unless exactly one fits. */
static const lw_recorded_value *find_mask(const lw_party *party, const lw_shape *shape) {
    const lw_recorded_value *masks[2] = {0}; /* By whether they are longer. */
    size_t counts[2] = {0};
    bool has_tokens = false;
    for (size_t i = party->first_value; i < party->end_value; i++) {
        const lw_recorded_value *value = lw_recording_value(party->recording, i);
        if (value->role != LW_VALUE_INPUT) {
            break;
        }
        if (value->shape.rank != 2 || value->shape.dims[0] != shape->dims[0]) {
            continue;
        }
        has_tokens |= value->shape.dims[1] == shape->dims[1];
        if (is_named_mask(value->tensor) && value->has_elements &&
            value->shape.dims[1] >= shape->dims[1]) {
            bool is_longer = value->shape.dims[1] > shape->dims[1];
            masks[is_longer] = value;
            counts[is_longer]++;
        }
    }
    bool is_longer = counts[0] == 0;
    return has_tokens && counts[is_longer] == 1 ? masks[is_longer] : NULL;
}

static lw_status read_mask(const lw_inquiry *inquiry, const lw_shape *shape, lw_cuts *cuts) {
    const lw_party *party = &inquiry->parties[LW_SIDE_A];
    /* With two axes, the second may as well be classes or channels that are as many by chance. */
    const lw_recorded_value *value = shape->rank == 3 ? find_mask(party, shape) : NULL;
    if (value == NULL || value->statistics.min != 0 || value->statistics.max != 1 ||
        lw_shape_count(shape) == 0) {
        return LW_OK;
    }
    lw_array mask = {0};
    lw_status status = lw_recording_read(party->recording, value, &mask, inquiry->error);
    size_t length = (size_t)value->shape.dims[1];
    size_t first_new = length - (size_t)shape->dims[1];
    for (size_t i = 0; status == LW_OK && i < lw_array_count(&mask); i++) {
        bool is_masked = lw_array_get(&mask, i) == 0;
        if (i % length >= first_new) {
            status = lw_list_push(&cuts->is_masked, &is_masked, sizeof is_masked, inquiry->error);
        }
    }
    cuts->slices[1] = LW_SLICE_TOKEN;
    lw_array_free(&mask);
    return status;
}

lw_status lw_find_cuts(const lw_inquiry *inquiry, const lw_party *party, const lw_tensor *tensor,
                       const lw_shape *shape, lw_cuts *cuts) {
    *cuts = (lw_cuts){0};
    name_axes(inquiry->parties[LW_SIDE_A].network, shape->rank, cuts);
    LW_TRY(find_joined(inquiry, party, tensor, shape, cuts));
    return read_mask(inquiry, shape, cuts);
}

/* The host's concatenation is the plainer one, but its axis counts only in the same layout. */
lw_status lw_find_link_cuts(const lw_twins *twins, const lw_link *link, const lw_shape *shape,
                            lw_cuts *cuts) {
    lw_side side = link->order.rank == 0 ? twins->host->side : LW_SIDE_A;
    return lw_find_cuts(twins->inquiry, twins->sides[side].party, link->spots[side]->declared,
                        shape, cuts);
}

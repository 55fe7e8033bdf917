/* What holds of two twins as a whole: how they are meant to differ, and which is the host. */
#include "base/arrays.h"
#include "canon/boundary.h"
#include "diff/changes/changes.h"
#include "diff/changes/weight_limits.h"

#include <stdlib.h>

/* The scales of a model's quantised activations, in order. */
static lw_status list_scales(const lw_network *network, lw_list *scales, lw_error *error) {
    for (size_t id = 0; network != NULL && id < network->tensors.count; id++) {
        const lw_tensor *tensor = lw_network_tensor(network, id);
        bool is_weight =
            tensor->producer == NULL ||
            (tensor->producer->input_count > 0 && tensor->producer->inputs[0] != NULL &&
             tensor->producer->inputs[0]->role == LW_TENSOR_CONSTANT);
        double scale = is_weight ? 0 : (float)lw_steps_of(tensor).scale;
        LW_TRY(scale > 0 ? lw_list_push(scales, &scale, sizeof scale, error) : LW_OK);
    }
    lw_sort_reals(scales->items, scales->count);
    return LW_OK;
}

/* Whether most of each one's scales are the other's too, as when one is an export of the other. */
static bool share_scales(const lw_list scales[2]) {
    bool share = true;
    for (size_t side = 0; side < 2; side++) {
        const double *own = scales[side].items;
        const double *other = scales[!side].items;
        size_t shared = 0;
        for (size_t i = 0, j = 0; i < scales[side].count && j < scales[!side].count;) {
            shared += own[i] == other[j];
            *(own[i] <= other[j] ? &i : &j) += 1;
        }
        share = share && 2 * shared >= scales[side].count;
    }
    return share;
}

static bool has_quantised_layers(const lw_network *network) {
    bool has = false;
    for (size_t id = 0; network != NULL && id < network->layers.count && !has; id++) {
        const lw_layer *layer = lw_network_layer(network, id);
        const lw_tensor *input = lw_layer_input(layer, 0);
        bool only_widens =
            layer->descriptor.kind == LW_KIND_DEQUANTISE && lw_is_precision(input->array.dtype);
        bool has_codes = lw_kind_describe(layer->descriptor.kind)->family == LW_FAMILY_QUANTISATION;
        has = (has_codes && !only_widens) || lw_roundings_in(layer) > 0;
    }
    return has;
}

/* The host is the one with a model, or else the one that is nearer to the float model. */
static lw_status choose_host(lw_twins *self, bool *round_alike) {
    const lw_network *networks[] = {self->sides[0].party->network, self->sides[1].party->network};
    lw_list scales[2] = {0};
    lw_status status = list_scales(networks[0], &scales[0], self->error);
    status = status == LW_OK ? list_scales(networks[1], &scales[1], self->error) : status;
    size_t codes[2];
    for (size_t side = 0; side < 2; side++) {
        codes[side] = scales[side].count + has_quantised_layers(networks[side]);
    }
    bool is_alike = (codes[0] > 0) == (codes[1] > 0) && share_scales(scales);
    *round_alike = is_alike && scales[0].count > 0;
    self->is_quantised = self->inquiry->models_differ && !is_alike;
    bool b_hosts =
        networks[1] != NULL && (networks[0] == NULL || (!is_alike && codes[1] < codes[0]));
    self->host = &self->sides[b_hosts];
    self->guest = &self->sides[!b_hosts];
    lw_list_free(&scales[0]);
    lw_list_free(&scales[1]);
    return status;
}

bool lw_counts(const lw_twins *self, const lw_node_difference *difference) {
    return difference->type != LW_DIFFERS_BY_ROUNDING ||
           !(difference->gap.is_proven || self->has_rounding[difference->gap.rounding]);
}

bool lw_is_rounding(const lw_twins *self, const lw_list *all,
                    const lw_node_difference *difference) {
    bool has_rounded_factors = false;
    for (size_t i = 0; self->is_quantised && i < all->count; i++) {
        has_rounded_factors |= lw_difference_in(all, i)->has_rounded_factors;
    }
    const lw_gap *gap = &difference->gap;
    bool is_slight = difference->is_bias ? gap->max_error <= lw_bias_share * gap->peak
                                         : gap->fitted_steps_off <= lw_few_steps &&
                                               gap->relative_l2 <= lw_bias_share;
    return !lw_counts(self, difference) ||
           (has_rounded_factors && difference->type == LW_DIFFERS_IN_WEIGHT && is_slight);
}

static void note_rounding(lw_twins *self, const lw_gap *gap) {
    lw_diff_storage *storage = self->inquiry->storage;
    self->has_rounding[gap->rounding] = true;
    if (gap->rounding == LW_WEIGHT_QUANTISED) {
        if (!self->is_quantised) {
            lw_diff_note(storage, "The weights of %s are rounded to steps of 8 bits or fewer.",
                         lw_side_name((lw_side)gap->rounded_side));
        }
        self->is_quantised = true;
        self->rounded_weights[gap->rounded_side]++;
    } else if (gap->rounding == LW_WEIGHT_NARROWED) {
        lw_diff_note(storage, "The weights of %s are rounded to %s.",
                     lw_side_name((lw_side)gap->rounded_side), lw_dtype_name(gap->narrow_type));
        self->precision = lw_coarser(self->precision, gap->narrow_type);
    } else {
        lw_diff_note(storage, "Some channels are scaled by up to 0.05%% between the two, as when a "
                              "converter raises a batch norm's epsilon to 1.001e-5.");
        self->precision = lw_coarser(self->precision, LW_FLOAT16);
    }
}

/* Most quantisers only round. One that changes most layers further has tuned or trained them. */
static void take_stock(lw_twins *self) {
    size_t products = 0;
    size_t tuned[2] = {0};
    for (size_t i = 0; i < self->outlines[0].nodes.count; i++) {
        const lw_node *node = lw_outline_node(&self->outlines[0], i);
        const lw_list *all = &self->node_differences[i];
        products += node->partner != NULL && node->input_count > 1 &&
                    node->operands[1].weight != NULL && lw_multiplies(node->descriptor.kind);
        for (size_t j = 0; j < all->count; j++) {
            const lw_node_difference *difference = lw_difference_in(all, j);
            const lw_gap *gap = &difference->gap;
            if (gap->is_proven && (gap->differing == 0 || gap->rounding == LW_WEIGHT_QUANTISED)) {
                note_rounding(self, gap);
            }
            tuned[difference->is_bias] +=
                (difference->is_matrix || difference->is_bias) &&
                (double)gap->differing > (double)gap->count * lw_stray_share;
        }
    }
    self->tunes_weights = tuned[0] > 1 && 2 * tuned[0] > products;
    self->tunes_biases = self->tunes_weights || (tuned[1] > 1 && 2 * tuned[1] > products);
}

/* Products that the other side spells in another way have no weights to be held against. If most of
 * one side's are rounded, and none of the other's, that is proof enough. */
static void survey_lone_weights(lw_twins *self) {
    lw_gap found[2] = {0};
    int votes[2] = {0};
    lw_weight_limits limits = lw_usual_weight_limits();
    for (int side = 0; side < 2; side++) {
        for (size_t i = 0; i < self->outlines[side].nodes.count; i++) {
            const lw_node *node = lw_outline_node(&self->outlines[side], i);
            bool is_lone =
                node->partner == NULL || node->partner->descriptor.kind != node->descriptor.kind;
            if (is_lone && lw_multiplies(node->descriptor.kind) && node->input_count > 1 &&
                node->operands[1].weight != NULL) {
                lw_gap own = lw_guess_rounding(node->operands[1].weight, &limits);
                votes[side] += own.is_proven ? 1 : -1;
                found[side] = own.is_proven ? own : found[side];
            }
        }
    }
    for (int side = 0; side < 2; side++) {
        if (votes[side] > 0 && found[side].rounding > found[!side].rounding) {
            found[side].rounded_side = side;
            note_rounding(self, &found[side]);
        }
    }
}

static lw_status compare_models(lw_twins *self, bool round_alike) {
    lw_outline_reading reading = round_alike ? LW_OUTLINE_NORMALISED : LW_OUTLINE_REAL;
    if (self->is_quantised) {
        reading = lw_reading_of_twins(self->host->party->network, self->guest->party->network);
    }
    for (lw_twin *twin = self->sides; twin < self->sides + 2; twin++) {
        lw_outline *outline = &self->outlines[twin->side];
        LW_TRY(lw_outline_open(outline, twin->party->network, reading, self->error));
        twin->node_links = lw_arena_alloc(&self->arena, outline->nodes.count, sizeof(lw_link *));
        LW_TRY(twin->node_links != NULL ? LW_OK : LW_NO_MEMORY(self->error));
    }
    LW_TRY(lw_outlines_match(self->outlines, self->error));
    self->layouts_differ = lw_layouts_differ(self->outlines[0].network, self->outlines[1].network);
    self->comparer = (lw_comparer){.sides = self->outlines,
                                   .limits = lw_usual_weight_limits(),
                                   .arena = &self->arena,
                                   .has_found_any = true};
    self->node_differences =
        lw_arena_alloc(&self->arena, self->outlines[0].nodes.count, sizeof(lw_list));
    LW_TRY(self->node_differences != NULL ? LW_OK : LW_NO_MEMORY(self->error));
    for (size_t i = 0; i < self->outlines[0].nodes.count; i++) {
        const lw_node *node = lw_outline_node(&self->outlines[0], i);
        if (node->partner != NULL && node->role != LW_NODE_INPUT) {
            lw_compare_nodes(&self->comparer, node, node->partner);
            self->node_differences[i] = self->comparer.differences;
            self->comparer.differences = (lw_list){0};
        }
    }
    bool was_quantised = self->is_quantised;
    take_stock(self);
    survey_lone_weights(self);
    if (!was_quantised && self->rounded_weights[LW_SIDE_A] > self->rounded_weights[LW_SIDE_B]) {
        self->host = &self->sides[LW_SIDE_B];
        self->guest = &self->sides[LW_SIDE_A];
    }
    return self->comparer.failed ? LW_NO_MEMORY(self->error) : LW_OK;
}

/* Narrow weights count only if the other side's are not as narrow. */
static lw_dtype find_precision(const lw_twins *self) {
    lw_dtype of_data = LW_FLOAT32;
    lw_dtype of_all[] = {LW_FLOAT32, LW_FLOAT32};
    for (const lw_twin *twin = self->sides; twin < self->sides + 2; twin++) {
        for (size_t id = 0; id < twin->party->recording->tensor_count; id++) {
            lw_dtype dtype = twin->spots[id].recorded->dtype;
            of_data = twin->spots[id].is_data ? lw_coarser(of_data, dtype) : of_data;
            of_all[twin->side] = lw_coarser(of_all[twin->side], dtype);
        }
    }
    return of_all[0] == of_all[1] ? of_data : lw_coarser(of_all[0], of_all[1]);
}

lw_status lw_twins_open(lw_inquiry *inquiry) {
    if (!inquiry->models_differ && inquiry->options.pairs.count == 0) {
        return LW_OK;
    }
    lw_twins *self = inquiry->twins = calloc(1, sizeof *self);
    if (self == NULL) {
        return LW_NO_MEMORY(inquiry->error);
    }
    *self = (lw_twins){.inquiry = inquiry, .has_models = true, .error = inquiry->error};
    for (lw_side side = LW_SIDE_A; side <= LW_SIDE_B; side++) {
        lw_party *party = &inquiry->parties[side];
        lw_replayer *replayer = NULL;
        LW_TRY(lw_party_replayer(inquiry, side, &replayer));
        self->has_models &= replayer != NULL;
        self->sides[side] = (lw_twin){.twins = self, .side = side, .party = party};
        LW_TRY(lw_twin_open(self, &self->sides[side]));
    }
    self->precision = find_precision(self);
    bool round_alike = false;
    LW_TRY(choose_host(self, &round_alike));
    if (self->has_models) {
        LW_TRY(compare_models(self, round_alike));
    } else {
        /* The guest's results then come from its runtime, and not from the reference. */
        lw_numerics numerics = self->guest->party->recording->summary.numerics;
        self->precision = lw_coarser(self->precision, lw_coarsest_of(numerics));
    }
    LW_TRY(lw_view_open(self, self->host));
    return lw_view_open(self, self->guest);
}

void lw_twins_close(lw_twins *twins) {
    if (twins == NULL) {
        return;
    }
    for (size_t i = 0; i < twins->links.count; i++) {
        lw_list_free(&lw_link_in(&twins->links, i)->differences);
        lw_list_free(&lw_link_in(&twins->links, i)->readers);
    }
    for (size_t i = 0; twins->node_differences != NULL && i < twins->outlines[0].nodes.count; i++) {
        lw_list_free(&twins->node_differences[i]);
    }
    for (size_t side = 0; side < 2; side++) {
        lw_replayer_free(twins->sides[side].replayer);
        lw_outline_close(&twins->outlines[side]);
    }
    lw_comparer_close(&twins->comparer);
    lw_list_free(&twins->links);
    lw_arena_free(&twins->arena);
    free(twins);
}

/* The differences that count though an experiment passes. */
#include "diff/changes/changes.h"

#include <math.h>
#include <string.h>

bool lw_has_differences(const lw_twins *self, const lw_link *link) {
    bool has = false;
    for (size_t i = 0; i < link->differences.count; i++) {
        has = has || lw_counts(self, lw_difference_in(&link->differences, i));
    }
    return has;
}

/* Whether all is alike but for numbers. Otherwise they may mean other things, as a divisor and a
 * factor do. */
static bool differs_only_in_numbers(const lw_link *link) {
    bool only = true;
    for (size_t i = 0; i < link->differences.count; i++) {
        const lw_node_difference *difference = lw_difference_in(&link->differences, i);
        only = only && (difference->gap.count > 0 || difference->type == LW_DIFFERS_IN_EPSILON);
    }
    return only;
}

/* A stride cannot show on an input that has room for one window only. */
static bool is_stride_over_open_size(const lw_node_difference *difference) {
    if (difference->type != LW_DIFFERS_IN_FIELD ||
        strcmp(difference->worded.field, "strides") != 0) {
        return false;
    }
    const lw_tensor *input = difference->layers[LW_SIDE_A]->inputs[0];
    bool is_open = false;
    for (int axis = 1; axis < input->array.shape.rank; axis++) {
        is_open |= input->array.shape.dims[axis] < 0;
    }
    return is_open;
}

/* Other real numbers are another function, whatever the samples show. A field, an order or a whole
 * number may be only a spelling. */
static bool is_outright(const lw_twins *self, const lw_link *link,
                        const lw_node_difference *difference) {
    if (difference->type == LW_DIFFERS_IN_EPSILON) {
        return self->precision == LW_FLOAT32;
    }
    return is_stride_over_open_size(difference) ||
           (difference->is_real && lw_counts(self, difference) &&
            !difference->has_rounded_factors && differs_only_in_numbers(link));
}

static bool is_changed_in_part(const lw_node_difference *difference) {
    const lw_gap *gap = &difference->gap;
    return difference->type == LW_DIFFERS_IN_NUMBERS ||
           (difference->type == LW_DIFFERS_IN_WEIGHT && gap->rescaled_rows == 0 &&
            (double)gap->differing <= lw_part_of_weight * (double)gap->count);
}

/* Another function may go with other weights, as a clip does that stands for a hard sigmoid. */
static bool has_folded_factor(const lw_link *link) {
    bool has = false;
    for (size_t i = 0; i < link->differences.count; i++) {
        const lw_node_difference *difference = lw_difference_in(&link->differences, i);
        has |= difference->type == LW_DIFFERS_IN_WEIGHT && difference->is_matrix &&
               !is_changed_in_part(difference);
    }
    return has;
}

static bool is_beyond_quantiser(const lw_twins *self, const lw_link *link,
                                const lw_hearing *hearing, const lw_node_difference *difference) {
    const lw_gap *gap = &difference->gap;
    bool has_own_units = !difference->has_rounded_factors && !link->spots[0]->has_fitted_unit &&
                         !link->spots[1]->has_fitted_unit;
    double steps_off = has_own_units ? gap->steps_off : gap->fitted_steps_off;
    if (isinf(steps_off) && !is_changed_in_part(difference)) {
        /* Its grid was not found, and may lie along another axis. */
        steps_off = gap->max_error / (2 * gap->peak * lw_finest_grid);
    }
    if (difference->type == LW_DIFFERS_IN_EPSILON && !difference->is_implied[0] &&
        !difference->is_implied[1]) {
        return is_outright(self, link, difference);
    }
    if (gap->count == 0) {
        return hearing->is_off && !has_folded_factor(link);
    }
    if (difference->type == LW_DIFFERS_BY_ROUNDING || !differs_only_in_numbers(link)) {
        return false;
    }
    if (difference->is_bias) {
        double step = fmax(link->spots[0]->steps.scale, link->spots[1]->steps.scale);
        /* A correction moves every channel. */
        double correction = is_changed_in_part(difference) ? 0 : lw_bias_share * gap->peak;
        return has_own_units && !self->tunes_biases && gap->max_error > correction + step / 2;
    }
    if (!difference->is_matrix && !difference->is_table) {
        return hearing->is_off && has_own_units && !self->tunes_weights && steps_off > lw_few_steps;
    }
    if (self->tunes_weights) {
        return gap->fitted_steps_off > lw_few_steps && gap->relative_l2 > lw_beyond_quantisation &&
               gap->peak > lw_vanishing_weight;
    }
    return steps_off > lw_few_steps && gap->peak > lw_vanishing_weight;
}

/* Without rounding, the canonical form keeps only a dequantise that disagrees with its quantise. A
 * scale of 1 is how a reader shows that the file states no unit. */
bool lw_misreads_codes(const lw_node *node) {
    return node->is_real && node->descriptor.kind == LW_KIND_DEQUANTISE &&
           lw_steps_of(node->layer->inputs[0]).scale != 1;
}

/* A ReLU or a clip may be left to the range of the other side's codes, if it has codes there. */
static bool does_more_than_codes(const lw_twin *twin, const lw_node *node) {
    lw_activation function = node->descriptor.as.activation.function;
    if (function != LW_ACTIVATION_RELU) {
        return function != LW_ACTIVATION_CLIP;
    }
    const lw_link *input = lw_find_spot(twin, node->operands[0].tensor->key)->link;
    const lw_spot *other = input != NULL ? input->spots[!twin->side] : NULL;
    return other != NULL && other->steps.scale == 0 && other->value != NULL &&
           other->value->statistics.min < 0;
}

/* A quantiser scales and rounds a result before it makes integers of it. */
static bool truncates(const lw_node *node) {
    const lw_node *source = lw_node_source(node);
    return node->descriptor.kind == LW_KIND_CAST && source != NULL && source->partner != NULL &&
           lw_dtype_is_float(node->layer->inputs[0]->array.dtype) &&
           lw_dtype_is_integer(node->layer->outputs[0]->array.dtype);
}

/* Whether one side alone has further layers, among them a product, an activation or one that
 * truncates or misreads codes. What those add can pass for the noise or the saturation of codes. */
static bool has_lone_layer(const lw_twins *self, const lw_suspects *suspects) {
    int side = suspects->extras[0].count == 0;
    bool has = false;
    for (size_t i = 0; suspects->extras[!side].count == 0 && i < suspects->extras[side].count;
         i++) {
        const lw_node *node = ((const lw_node **)suspects->extras[side].items)[i];
        has |= lw_misreads_codes(node) || truncates(node) ||
               (lw_multiplies(node->descriptor.kind) && suspects->differences.count == 0) ||
               (node->descriptor.kind == LW_KIND_ACTIVATION &&
                does_more_than_codes(&self->sides[side], node));
    }
    return has;
}

/* Where the graphs do not line up, layers that one side lacks may make up for other weights. They
 * cannot for rows of a table, of which no sample reads all. */
static bool has_plain_difference(const lw_twins *self, const lw_link *link,
                                 const lw_hearing *hearing, const lw_suspects *suspects) {
    bool has_extras = suspects->extras[0].count + suspects->extras[1].count > 0;
    bool has = self->is_quantised && has_lone_layer(self, suspects);
    for (size_t i = 0; i < suspects->differences.count && !has; i++) {
        const lw_node_difference *difference = lw_difference_in(&suspects->differences, i);
        if (is_changed_in_part(difference)) {
            has = self->is_quantised && !difference->is_table
                      ? difference->is_matrix && !has_extras &&
                            is_beyond_quantiser(self, link, hearing, difference)
                      : difference->is_table;
        }
    }
    return has;
}

lw_status lw_differs_outright(lw_twins *self, const lw_link *link, const lw_hearing *hearing,
                              bool *differs) {
    *differs = false;
    if (hearing->is_misshapen || lw_tolerance_of(self, link) != NULL || !self->has_models) {
        return LW_OK;
    }
    if (!link->is_aligned && (self->is_quantised || hearing->standing != LW_STANDING_DIFFERENT)) {
        lw_suspects suspects;
        lw_status status = lw_find_suspects(self, link, &suspects);
        *differs = has_plain_difference(self, link, hearing, &suspects);
        lw_suspects_free(&suspects);
        return status;
    }
    for (size_t i = 0; link->is_aligned && i < link->differences.count; i++) {
        const lw_node_difference *difference = lw_difference_in(&link->differences, i);
        if (self->is_quantised) {
            *differs |= is_beyond_quantiser(self, link, hearing, difference);
        } else {
            /* No experiment has shown it to be a spelling. */
            bool is_untried = hearing->standing == LW_STANDING_OPEN && lw_counts(self, difference);
            *differs |= is_untried || is_outright(self, link, difference);
        }
    }
    return LW_OK;
}

/* The layers of an idiom have no nodes of their own, and so are among no side's extras. */
static bool has_arithmetic_suspect(const lw_twins *self, const lw_suspects *suspects, int side) {
    bool has = false;
    for (size_t i = 0; i < suspects->layers[side].count; i++) {
        const lw_layer *layer =
            lw_network_layer(self->outlines[side].network, lw_id_in(&suspects->layers[side], i));
        has |= layer->descriptor.kind == LW_KIND_ARITHMETIC ||
               layer->descriptor.kind == LW_KIND_QUANTISED_ARITHMETIC;
    }
    return has;
}

/* A quantiser's own factors are folded into weights, or else leave those different. */
lw_status lw_find_lone_arithmetic(lw_twins *self, lw_link *link) {
    if (!self->is_quantised || !self->has_models || link->is_aligned ||
        link->spots[0]->has_fitted_unit || link->spots[1]->has_fitted_unit ||
        lw_tolerance_of(self, link) != NULL) {
        return LW_OK;
    }
    lw_suspects suspects;
    lw_status status = lw_find_suspects(self, link, &suspects);
    int side = suspects.extras[0].count == 0;
    bool is_all = suspects.extras[!side].count == 0 && suspects.differences.count == 0 &&
                  !has_arithmetic_suspect(self, &suspects, !side);
    for (size_t i = 0; is_all && i < suspects.extras[side].count; i++) {
        const lw_node *node = ((const lw_node **)suspects.extras[side].items)[i];
        lw_kind kind = node->descriptor.kind;
        link->has_lone_arithmetic |=
            (kind == LW_KIND_ARITHMETIC || kind == LW_KIND_SCALE_BIAS) &&
            lw_find_spot(&self->sides[side], node->layer->outputs[0]->key)->is_data;
    }
    lw_suspects_free(&suspects);
    return status;
}

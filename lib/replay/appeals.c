/* Two ways in which a value can miss its replay though the layer did nothing wrong. */
#include "replay/appeals.h"

#include "replay/limits.h"

#include <math.h>

enum {
    MOST_FUSED = 12, /* Layers in a formula that a runtime computes at once. */
    MOST_OPEN = 2 * MOST_FUSED,
};

/* Walks back from a value, latest layer first. */
typedef struct formula {
    const lw_tensor *open[MOST_OPEN]; /* What the layers so far depend on. */
    size_t count;
    size_t first_layer;
    bool has_merged; /* The last layer took what another had taken. */
} formula;

static bool is_cheap(const lw_layer *layer) {
    lw_family family = lw_kind_describe(layer->descriptor.kind)->family;
    return family == LW_FAMILY_ELEMENTWISE || family == LW_FAMILY_ACTIVATION ||
           family == LW_FAMILY_REDUCTION || layer->descriptor.kind == LW_KIND_CAST;
}

static bool add_operand(formula *self, const lw_tensor *operand) {
    if (operand == NULL || lw_tensor_constant(operand) != NULL) {
        return true;
    }
    for (size_t i = 0; i < self->count; i++) {
        if (self->open[i] == operand) {
            self->has_merged = true;
            return true;
        }
    }
    if (self->count == MOST_OPEN) {
        return false;
    }
    self->open[self->count++] = operand;
    return true;
}

/* False if no such formula goes further back. */
static bool step_back(formula *self) {
    const lw_layer *layer = NULL;
    size_t latest = 0;
    for (size_t i = 0; i < self->count; i++) {
        const lw_layer *producer = self->open[i]->producer;
        if (producer != NULL && (layer == NULL || producer->id > layer->id)) {
            layer = producer;
            latest = i;
        }
    }
    if (layer == NULL || !is_cheap(layer)) {
        return false;
    }
    self->open[latest] = self->open[--self->count];
    self->first_layer = layer->id;
    self->has_merged = false;
    bool fits = true;
    for (size_t i = 0; fits && i < lw_layer_data_input_count(layer); i++) {
        fits = add_operand(self, layer->inputs[i]);
    }
    return fits;
}

lw_status lw_appeal_as_fused(lw_replayer *replayer, const lw_recorded_value *value,
                             lw_replay *replay, lw_error *error) {
    lw_region *region = &replayer->region;
    if (replay->cause != LW_CAUSE_VALUES || !lw_is_precision(replay->measure.expected_dtype) ||
        !(replay->measure.relative_l2 <= lw_limits_of(replay->precision)->close)) {
        return LW_OK;
    }
    formula walk = {.open = {region->target}, .count = 1};
    for (size_t i = 0; i < MOST_FUSED && step_back(&walk); i++) {
        if (walk.count > 1 || !walk.has_merged) {
            continue;
        }
        lw_replay fused;
        LW_TRY(lw_region_find_from(region, value, walk.first_layer, error));
        LW_TRY(lw_replay_region(replayer, value, &fused, error));
        if (fused.judgement == LW_REPLAY_CLEAN) {
            *replay = fused;
            break;
        }
    }
    return lw_region_find(region, value, LW_FROM_NEAREST, error);
}

static bool differs_only_out_of_range(const lw_array *operand, const lw_array *result) {
    const lw_dtype_info *type = lw_dtype_describe(result->dtype);
    for (size_t i = 0, count = lw_array_count(result); i < count; i++) {
        double whole = trunc(lw_array_get(operand, i));
        if (whole >= type->lowest && whole < type->highest + 1 &&
            whole != lw_array_get(result, i)) {
            return false;
        }
    }
    return true;
}

lw_status lw_is_undefined_cast(const lw_region *region, const lw_recorded_value *value,
                               const lw_replay *replay, bool *is_undefined, lw_error *error) {
    const lw_region_input *input = region->inputs.items;
    *is_undefined = false;
    if (replay->cause != LW_CAUSE_VALUES || region->layers.count != 1 ||
        region->inputs.count != 1 || region->target->producer->descriptor.kind != LW_KIND_CAST ||
        input->tensor != region->target->producer->inputs[0] ||
        !lw_dtype_is_float(input->value->dtype) || !lw_dtype_is_integer(value->dtype)) {
        return LW_OK;
    }
    lw_array operand = {0};
    lw_array result = {0};
    lw_status status = lw_recording_read(input->recording, input->value, &operand, error);
    if (status == LW_OK) {
        status = lw_recording_read(region->recording, value, &result, error);
    }
    *is_undefined = status == LW_OK && lw_array_count(&operand) == lw_array_count(&result) &&
                    differs_only_out_of_range(&operand, &result);
    lw_array_free(&operand);
    lw_array_free(&result);
    return status;
}

/* An overlay's marks by layer, and its scale. */
#include "plan.h"

#include <layerwalk/wording.h>

#include <math.h>
#include <stdlib.h>

static const double usual_span = 128; /* So each step of the scale is twice the one before. */

static bool is_of(const lw_network *network, const lw_layer *layer) {
    return layer != NULL && lw_network_layer(network, lw_layer_id(layer)) == layer;
}

static lw_status add_mark(lw_plan *plan, size_t index, lw_error *error) {
    const lw_mark *mark = &plan->options.overlay->marks[index];
    const lw_layer *own = mark->is_absent ? mark->after : mark->layer;
    if (mark->layer == NULL || (own != NULL && !is_of(plan->network, own))) {
        return LW_FAIL(error, LW_ERROR_INVALID,
                       "mark %zu of the overlay is not on a layer of this network", index);
    }
    if (mark->category != NULL && (unsigned)mark->category->hue >= LW_HUE_COUNT) {
        return LW_FAIL(error, LW_ERROR_INVALID, "mark %zu of the overlay has no valid hue", index);
    }
    lw_layer_plan *layer = own != NULL ? lw_plan_of(plan, own) : NULL;
    if (mark->is_absent) {
        const lw_mark **first = layer != NULL ? &layer->absent : &plan->absent;
        plan->next_absent[index] = *first;
        *first = mark;
    } else if (layer != NULL && layer->mark == NULL) {
        layer->mark = mark;
    }
    if (layer != NULL && (mark->is_absent || (layer->mark == mark && mark->category != NULL))) {
        layer->is_pinned = true;
    }
    return LW_OK;
}

lw_status lw_plan_marks(lw_plan *plan, lw_error *error) {
    const lw_overlay *overlay = plan->options.overlay;
    if (overlay == NULL) {
        return LW_OK;
    }
    plan->next_absent = calloc(overlay->mark_count + 1, sizeof *plan->next_absent);
    if (plan->next_absent == NULL) {
        return LW_NO_MEMORY(error);
    }
    for (size_t i = overlay->mark_count; i-- > 0;) {
        LW_TRY(add_mark(plan, i, error));
    }
    return LW_OK;
}

/* A host has a greater id than what it hosts. */
void lw_plan_values(lw_plan *plan) {
    const lw_overlay *overlay = plan->options.overlay;
    size_t count = lw_network_layer_count(plan->network);
    for (size_t id = 0; id < count; id++) {
        const lw_mark *mark = plan->layers[id].mark;
        bool has_value = mark != NULL && mark->has_value;
        plan->layers[id].value = !has_value ? NAN : isnan(mark->value) ? INFINITY : mark->value;
    }
    for (size_t id = 0; overlay != NULL && id < count; id++) {
        const lw_layer_plan *own = &plan->layers[id];
        if (own->fate == LW_FATE_LEFT_OUT || isnan(own->value)) {
            continue;
        }
        if (own->host != NULL) {
            double *total = &lw_plan_of(plan, own->host)->value;
            *total = overlay->adds_up ? fmax(*total, 0) + own->value : fmax(*total, own->value);
        }
        plan->has_values = true;
        plan->highest = isfinite(own->value) ? fmax(plan->highest, own->value) : plan->highest;
    }
    plan->highest = plan->highest > 0 ? plan->highest : 1;
    plan->lowest = plan->highest / usual_span;
    if (overlay != NULL && overlay->lowest > 0 && overlay->highest > overlay->lowest) {
        plan->lowest = overlay->lowest;
        plan->highest = overlay->highest;
    }
}

double lw_heat_start(const lw_plan *plan, int step) {
    return plan->lowest * pow(plan->highest / plan->lowest, (double)step / LW_HEAT_STEPS);
}

int lw_heat_of(const lw_plan *plan, double value) {
    double share = log(fmax(value / plan->lowest, 1)) / log(plan->highest / plan->lowest);
    return (int)fmin(share * LW_HEAT_STEPS, LW_HEAT_STEPS - 1);
}

static void append_seconds(lw_text *text, double seconds) {
    static const char *const units[] = {"s", "ms", "µs", "ns"};
    size_t unit = 0;
    for (; seconds > 0 && seconds < 0.9995 && unit + 1 < LW_COUNT(units); unit++) {
        seconds *= 1000;
    }
    lw_text_format(text, seconds < 999.5 ? "%.3g %s" : "%.0f %s", seconds, units[unit]);
}

void lw_text_figure(lw_text *text, const lw_plan *plan, double value) {
    lw_unit unit = plan->options.overlay->unit;
    if (isnan(value) || isinf(value)) {
        lw_text_append(text, isnan(value) ? "–" : "not finite");
    } else if (unit == LW_UNIT_SECONDS) {
        append_seconds(text, value);
    } else if (unit == LW_UNIT_COUNT) {
        lw_text_quantity(text, value);
    } else {
        lw_text_format(text, value >= 10 && value < 1000 ? "%.0f" : "%.2g", value);
    }
}

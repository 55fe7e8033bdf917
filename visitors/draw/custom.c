/* The layout that most of a network's layers have. The picture states it once, and a box states its
 * own only if that is another. */
#include "plan.h"

#include <layerwalk/wording.h>

#include <string.h>

enum {
    WEIGHT_LAYOUTS = LW_WEIGHTS_GIOHW + 1,
};

/* A slice's layout has no effect, and most formats leave it at the default. */
static const lw_field *layout_field(lw_kind kind) {
    return kind != LW_KIND_STRIDED_SLICE ? lw_kind_find_field(kind, "layout") : NULL;
}

static lw_conv_class class_of(const lw_descriptor *descriptor) {
    const lw_conv_descriptor *conv = lw_as_conv(descriptor);
    if (descriptor->kind == LW_KIND_CONV_TRANSPOSE) {
        return LW_CONV_TRANSPOSED;
    }
    return conv != NULL && conv->groups > 1 ? LW_CONV_GROUPED : LW_CONV_PLAIN;
}

/* One layer is no custom. */
void lw_plan_custom(lw_plan *plan) {
    size_t layouts[2] = {0, 0};
    size_t weights[LW_CONV_CLASS_COUNT][WEIGHT_LAYOUTS] = {{0}};
    size_t most[LW_CONV_CLASS_COUNT] = {1, 1, 1};
    const lw_field *fields[LW_KIND_COUNT][2];
    for (lw_kind kind = 0; kind < LW_KIND_COUNT; kind++) {
        fields[kind][0] = layout_field(kind);
        fields[kind][1] = lw_kind_find_field(kind, "weight_layout");
    }
    for (size_t id = 0; id < lw_network_layer_count(plan->network); id++) {
        const lw_descriptor *descriptor = lw_layer_descriptor(lw_network_layer(plan->network, id));
        const lw_field *const *own = fields[descriptor->kind];
        if (plan->layers[id].fate == LW_FATE_DRAWN && own[0] != NULL) {
            layouts[lw_field_get(descriptor, own[0]).integer == LW_CHANNELS_LAST]++;
        }
        if (plan->layers[id].fate == LW_FATE_DRAWN && own[1] != NULL) {
            lw_conv_class class = class_of(descriptor);
            size_t value = (size_t)lw_field_get(descriptor, own[1]).integer % WEIGHT_LAYOUTS;
            if (++weights[class][value] > most[class]) {
                most[class] = weights[class][value];
                plan->custom.weight_layouts[class] =
                    lw_field_is_default(descriptor, own[1]) ? NULL : own[1]->words[value];
            }
        }
    }
    bool is_last = layouts[1] > 1 && layouts[1] > layouts[0];
    plan->custom.layout = is_last ? LW_CHANNELS_LAST : LW_CHANNELS_FIRST;
}

bool lw_shows_field(const lw_plan *plan, const lw_descriptor *descriptor, const lw_field *field) {
    bool is_notable = lw_field_is_notable(descriptor, field);
    if (field->type != LW_FIELD_CHOICE) {
        return is_notable;
    }
    int64_t value = lw_field_get(descriptor, field).integer;
    if (strcmp(field->name, "layout") == 0) {
        return value != plan->custom.layout &&
               (is_notable || layout_field(descriptor->kind) != NULL);
    }
    const char *usual = plan->custom.weight_layouts[class_of(descriptor)];
    if (usual != NULL && strcmp(field->name, "weight_layout") == 0) {
        return strcmp(field->words[value], usual) != 0;
    }
    return is_notable;
}

void lw_text_custom(lw_text *text, const lw_plan *plan) {
    static const char *const classes[] = {"weights", "grouped weights", "transposed weights"};
    const char *separator = "Unless a box says otherwise: ";
    if (plan->custom.layout == LW_CHANNELS_LAST) {
        lw_text_format(text, "%slayout nhwc", separator);
        separator = ", ";
    }
    for (size_t i = 0; i < LW_CONV_CLASS_COUNT; i++) {
        if (plan->custom.weight_layouts[i] != NULL) {
            lw_text_format(text, "%s%s %s", separator, classes[i], plan->custom.weight_layouts[i]);
            separator = ", ";
        }
    }
}

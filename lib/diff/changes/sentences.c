/* What sets a link's suspects apart, in words. Each sentence ends in a space. */
#include "diff/changes/changes.h"

#include <string.h>

enum {
    MOST_SENTENCES = 4, /* Of one sort. */
};

static void say_weight(lw_text *text, const lw_node_difference *difference) {
    const lw_gap *gap = &difference->gap;
    const char *const *names = difference->worded.values;
    if (difference->is_bias) {
        lw_text_format(text, "The bias differs in %zu of %zu channels, by up to %.3g. ",
                       difference->worded.differing, gap->count, gap->max_error);
    } else if (gap->count == 1) {
        lw_text_format(text, "Weight \"%.60s\" is %.7g in a and %.7g in b. ", names[0],
                       gap->first[0], gap->first[1]);
    } else if (gap->is_only_rescaled && difference->is_matrix && strcmp(names[0], names[1]) != 0) {
        lw_text_format(text,
                       "Weight \"%.60s\" of a and \"%.60s\" of b differ by a factor in %zu of %zu "
                       "channels, by up to %.3g%%. ",
                       names[0], names[1], gap->rescaled_rows, gap->rows, 100 * gap->most_drift);
    } else {
        if (strcmp(names[0], names[1]) == 0) {
            lw_text_format(text, "Weight \"%.60s\" differs", names[0]);
        } else {
            lw_text_format(text, "Weight \"%.60s\" of a and \"%.60s\" of b differ", names[0],
                           names[1]);
        }
        lw_text_format(text, " in %zu of %zu elements, by up to %.3g. ",
                       difference->worded.differing, gap->count, gap->max_error);
    }
}

static void say_difference(lw_text *text, const lw_node_difference *difference) {
    const lw_difference *worded = &difference->worded;
    if (difference->type == LW_DIFFERS_IN_NUMBERS) {
        lw_side side = worded->values[0][0] != '\0' ? LW_SIDE_A : LW_SIDE_B;
        lw_text_format(text,
                       "Weight \"%.60s\" of %s has %zu number%s that the other's weights lack. ",
                       worded->values[side], lw_side_name(side), worded->differing,
                       worded->differing == 1 ? "" : "s");
    } else if (worded->count > 0) {
        say_weight(text, difference);
    } else if (difference->is_implied[0] || difference->is_implied[1]) {
        lw_side stating = difference->is_implied[0] ? LW_SIDE_B : LW_SIDE_A;
        lw_text_format(text, "Field epsilon is %s in %s, and %s's weights are those of %s. ",
                       worded->values[stating], lw_side_name(stating), lw_side_name(!stating),
                       worded->values[!stating]);
    } else {
        bool is_field =
            difference->type == LW_DIFFERS_IN_FIELD || difference->type == LW_DIFFERS_IN_EPSILON;
        lw_text_format(text, "%s %s is %.200s in a and %.200s in b. ", is_field ? "Field" : "Its",
                       worded->field, worded->values[0], worded->values[1]);
    }
}

/* Layers are listed if the other side has none left, and else only the nodes without a partner. */
static void say_extras(lw_text *text, const lw_twins *twins, const lw_suspects *suspects,
                       lw_side side) {
    bool by_layers = suspects->layers[!side].count == 0;
    const lw_list *extras = by_layers ? &suspects->layers[side] : &suspects->extras[side];
    for (size_t i = 0; i < extras->count && i < MOST_SENTENCES; i++) {
        const lw_node *node =
            by_layers ? NULL : ((const lw_node **)extras->items)[extras->count - 1 - i];
        const lw_layer *layer =
            by_layers ? lw_network_layer(twins->outlines[side].network, lw_id_in(extras, i))
                      : node->layer;
        bool is_fused = node != NULL && node->descriptor.kind == LW_KIND_ACTIVATION &&
                        layer->descriptor.kind != LW_KIND_ACTIVATION;
        lw_text_format(text, i == 0 ? "Only %s has " : ", ", lw_side_name(side));
        lw_text_title(text, is_fused ? &node->descriptor : &layer->descriptor);
        lw_text_format(text, " %s\"%.100s\"", is_fused ? "in " : "", layer->label);
    }
    if (extras->count > MOST_SENTENCES) {
        lw_text_format(text, " and %zu more", extras->count - MOST_SENTENCES);
    }
    lw_text_append(text, extras->count > 0 ? ". " : "");
}

static bool say_misread_codes(lw_text *text, const lw_suspects *suspects) {
    const lw_list *extras = &suspects->extras[suspects->extras[0].count == 0];
    const lw_node *node = extras->count == 1 ? *(const lw_node **)extras->items : NULL;
    if (node == NULL || !lw_misreads_codes(node)) {
        return false;
    }
    lw_steps made = lw_steps_of(node->layer->inputs[0]);
    lw_steps read = lw_steps_of(node->layer->outputs[0]);
    lw_text_format(text,
                   "Its codes were made with scale %.7g and zero point %g, and it reads them with "
                   "%.7g and %g. ",
                   made.scale, made.zero_point, read.scale, read.zero_point);
    return true;
}

void lw_describe_suspects(lw_text *text, const lw_twins *twins, const lw_link *link,
                          const lw_suspects *suspects) {
    if (!twins->has_models) {
        lw_text_format(
            text,
            "Given the values that run %s had before it, the layers of %s give another result. ",
            lw_side_name(twins->guest->side), lw_side_name(twins->host->side));
        return;
    }
    for (lw_side side = LW_SIDE_A; side <= LW_SIDE_B; side++) {
        const lw_spot *own = link->spots[side];
        const lw_spot *other = own->link != NULL ? own->link->spots[!side] : NULL;
        if (own->link != link && other != NULL && other != link->spots[!side] &&
            other->recorded->is_output) {
            lw_text_format(text, "Output \"%.60s\" of %s is \"%.60s\" in %s. ", own->recorded->name,
                           lw_side_name(side), other->recorded->name, lw_side_name(!side));
            return;
        }
    }
    lw_text_append(text, lw_text_string(&suspects->connections));
    for (size_t i = 0; i < suspects->differences.count && i < MOST_SENTENCES; i++) {
        const lw_node_difference *difference = lw_difference_in(&suspects->differences, i);
        say_difference(text, difference);
        /* The other fields and operands then mean other things. */
        if (difference->type == LW_DIFFERS_IN_KIND ||
            strcmp(difference->worded.field, "function") == 0) {
            break;
        }
    }
    if (say_misread_codes(text, suspects)) {
        return;
    }
    say_extras(text, twins, suspects, LW_SIDE_A);
    say_extras(text, twins, suspects, LW_SIDE_B);
}

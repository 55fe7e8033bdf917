/* Lines up the layers of two stretches, and compares their fields and their small weights. */
#include "diff/twins/explain.h"

#include "diff/probe.h"
#include "ops/real.h"

#include <math.h>
#include <string.h>

enum {
    LONGEST_EXPLAINED = 64,
    MOST_EXTRAS_NAMED = 4,
};

/* A layer, or the activation that is fused into one. */
typedef struct step {
    size_t place;
    lw_descriptor descriptor;
    bool is_fused;
    bool is_matched;
} step;

bool lw_layer_only_moves(const lw_layer *layer) {
    lw_kind kind = layer->descriptor.kind;
    lw_family family = lw_kind_describe(kind)->family;
    bool quantises = kind == LW_KIND_ACTIVATION &&
                     layer->descriptor.as.activation.function == LW_ACTIVATION_CLIP &&
                     !lw_is_quantised(layer->inputs[0]) && lw_is_quantised(layer->outputs[0]);
    return quantises || kind == LW_KIND_PERMUTE || kind == LW_KIND_CAST ||
           kind == LW_KIND_DROPOUT || family == LW_FAMILY_SHAPE || family == LW_FAMILY_QUANTISATION;
}

void lw_explain_field(lw_explainer *self, const lw_descriptor *a, const lw_descriptor *b,
                      const char *name) {
    const lw_field *field = lw_kind_find_field(a->kind, name);
    if (a->kind == b->kind && field != NULL) {
        lw_text_field_change(self->text, a, b, field);
    }
}

/* These can differ with the layout alone. */
static bool is_about_axes(lw_kind kind, const char *field) {
    return strstr(field, "axis") != NULL || strstr(field, "axes") != NULL ||
           strstr(field, "mask") != NULL || lw_kind_describe(kind)->family == LW_FAMILY_MOVEMENT;
}

static void explain_fields(lw_explainer *self, const step *a, const step *b, bool about_axes) {
    const lw_kind_info *kind = lw_kind_describe(a->descriptor.kind);
    for (const lw_field *field = kind->fields; field < kind->fields + kind->field_count; field++) {
        bool is_skipped = strstr(field->name, "layout") != NULL ||
                          strcmp(field->name, "origins") == 0 ||
                          strncmp(field->name, "activation", strlen("activation")) == 0;
        if (!is_skipped && is_about_axes(a->descriptor.kind, field->name) == about_axes) {
            lw_explain_field(self, &a->descriptor, &b->descriptor, field->name);
        }
    }
}

/* The rows that an input's size picks from a table, as of positions, are known by the table. */
static const lw_tensor *table_behind(const lw_explainer *self, lw_side side,
                                     const lw_tensor *tensor) {
    bool is_picked = tensor != NULL && !lw_twin_of(self->twins, side)->spots[tensor->id].is_data &&
                     tensor->producer != NULL &&
                     tensor->producer->descriptor.kind == LW_KIND_GATHER;
    return is_picked ? tensor->producer->inputs[0] : NULL;
}

static lw_status explain_weight(lw_explainer *self, const lw_tensor *a, const lw_tensor *b) {
    lw_array weights[2];
    LW_TRY(lw_explainer_weight(self, LW_SIDE_A, a, &weights[0]));
    LW_TRY(lw_explainer_weight(self, LW_SIDE_B, b, &weights[1]));
    if (weights[0].data == NULL && weights[1].data == NULL) {
        LW_TRY(lw_explainer_weight(self, LW_SIDE_A, table_behind(self, LW_SIDE_A, a), &weights[0]));
        LW_TRY(lw_explainer_weight(self, LW_SIDE_B, table_behind(self, LW_SIDE_B, b), &weights[1]));
    }
    size_t count = lw_array_count(&weights[0]);
    if (weights[0].data == NULL || weights[1].data == NULL ||
        count != lw_array_count(&weights[1])) {
        return LW_OK;
    }
    const double *left = weights[0].data;
    const double *right = weights[1].data;
    size_t different = 0;
    double largest = 0;
    double peak = 0;
    for (size_t i = 0; i < count; i++) {
        peak = fmax(peak, fabs(left[i]));
    }
    for (size_t i = 0; i < count; i++) {
        different += lw_weights_differ(self, left[i], right[i],
                                       self->twins->is_quantised ? peak : fabs(left[i]));
        largest = fmax(largest, fabs(left[i] - right[i]));
    }
    self->findings.has_stray |= lw_is_stray(different, count, largest, peak);
    if (different > 0 && count == 1) {
        lw_text_format(self->text, "Weight \"%.60s\" is %.7g in a and %.7g in b. ",
                       lw_weight_name(a), left[0], right[0]);
    } else if (different > 0) {
        lw_text_format(self->text,
                       "Weight \"%.60s\" of a and \"%.60s\" of b differ in %zu of %zu elements, by "
                       "up to %.3g. ",
                       lw_weight_name(a), lw_weight_name(b), different, count, largest);
    }
    return LW_OK;
}

/* The host's side of the pair that a layer's input is, or is only moved from; NULL if there is
 * none. */
static const lw_spot *pair_behind(const lw_twins *twins, lw_side side, const lw_tensor *tensor) {
    const lw_spot *spots = lw_twin_of(twins, side)->spots;
    while (tensor != NULL && spots[tensor->id].partner == NULL) {
        tensor = tensor->producer != NULL && lw_layer_only_moves(tensor->producer)
                     ? lw_layer_input(tensor->producer, 0)
                     : NULL;
    }
    if (tensor == NULL) {
        return NULL;
    }
    return side == twins->host.side ? &spots[tensor->id] : spots[tensor->id].partner;
}

static void explain_order(lw_explainer *self, const lw_layer *a, const lw_layer *b) {
    const lw_arithmetic_descriptor *arithmetic = lw_as_arithmetic(&a->descriptor);
    bool matters = a->descriptor.kind == LW_KIND_CONCAT ||
                   (arithmetic != NULL && (arithmetic->operation == LW_ARITHMETIC_SUBTRACT ||
                                           arithmetic->operation == LW_ARITHMETIC_DIVIDE));
    for (size_t i = 0; matters && i < lw_layer_data_input_count(a); i++) {
        const lw_spot *own = pair_behind(self->twins, LW_SIDE_A, a->inputs[i]);
        if (own == NULL || own == pair_behind(self->twins, LW_SIDE_B, lw_layer_input(b, i))) {
            continue;
        }
        for (size_t j = 0; j < lw_layer_data_input_count(b); j++) {
            if (own == pair_behind(self->twins, LW_SIDE_B, b->inputs[j])) {
                lw_text_format(self->text, "Input %zu of a is input %zu of b. ", i, j);
                return;
            }
        }
    }
}

static lw_status explain_match(lw_explainer *self, const step *a, const step *b, bool about_axes) {
    const lw_layer *left = self->sides[LW_SIDE_A].layers[a->place];
    const lw_layer *right = self->sides[LW_SIDE_B].layers[b->place];
    size_t before = self->text->length;
    explain_fields(self, a, b, about_axes);
    if (!about_axes && !a->is_fused && !b->is_fused) {
        explain_order(self, left, right);
    }
    const lw_pool_descriptor *pool = lw_as_pool(&a->descriptor);
    self->findings.has_other_pool |= pool != NULL && pool->type != b->descriptor.as.pool.type;
    self->findings.in_fields |= !about_axes && self->text->length > before;
    size_t after_fields = self->text->length;
    for (size_t i = 0;
         !about_axes && !a->is_fused && !b->is_fused && i < lw_layer_data_input_count(left); i++) {
        LW_TRY(explain_weight(self, left->inputs[i], lw_layer_input(right, i)));
    }
    /* An epsilon can be moved into a batch norm's variances. */
    bool has_both = after_fields > before && self->text->length > after_fields;
    self->findings.has_stray |= self->twins->precision == LW_FLOAT32 &&
                                !self->twins->is_quantised && !has_both &&
                                lw_has_other_epsilon(left, right);
    self->findings.in_others += !about_axes && self->text->length > before;
    self->sides[LW_SIDE_A].is_named[a->place] |= self->text->length > before;
    self->sides[LW_SIDE_B].is_named[b->place] |= self->text->length > before;
    return LW_OK;
}

static lw_descriptor plain_activation(lw_activation_descriptor function) {
    lw_descriptor descriptor = lw_descriptor_default(LW_KIND_ACTIVATION);
    bool is_relu =
        function.function == LW_ACTIVATION_RELU ||
        (function.function == LW_ACTIVATION_LEAKY_RELU && function.alpha == 0) ||
        (function.function == LW_ACTIVATION_CLIP && function.alpha == 0 && function.beta > 1e38);
    descriptor.as.activation =
        is_relu ? (lw_activation_descriptor){.function = LW_ACTIVATION_RELU} : function;
    return descriptor;
}

static double number_field(const lw_descriptor *descriptor, const char *name) {
    const lw_field *field = lw_kind_find_field(descriptor->kind, name);
    lw_field_value value = field != NULL ? lw_field_get(descriptor, field) : (lw_field_value){0};
    return field != NULL && field->type == LW_FIELD_FLOAT ? value.real : (double)value.integer;
}

static size_t list_steps(const lw_stretch *side, step *steps) {
    size_t count = 0;
    for (size_t place = 0; place < side->count; place++) {
        const lw_descriptor *descriptor = &side->layers[place]->descriptor;
        if (!side->is_accounted[place]) {
            steps[count++] = (step){place,
                                    lw_as_activation(descriptor) != NULL
                                        ? plain_activation(descriptor->as.activation)
                                        : *descriptor,
                                    false, false};
        }
        lw_activation_descriptor fused = {(lw_activation)number_field(descriptor, "activation"),
                                          number_field(descriptor, "activation_alpha"),
                                          number_field(descriptor, "activation_beta")};
        if (fused.function != LW_ACTIVATION_NONE) {
            steps[count++] = (step){place, plain_activation(fused), true, false};
        }
    }
    return count;
}

/* Pools of two types are one layer with another field. */
static bool same_title(const lw_descriptor *a, const lw_descriptor *b) {
    const lw_kind_info *kind = lw_kind_describe(a->kind);
    return a->kind == b->kind &&
           (strstr(kind->title, "{}") == NULL || kind->family == LW_FAMILY_POOLING ||
            lw_field_equal(a, b, &kind->fields[0]));
}

static void name_extras(lw_explainer *self, lw_side which, const step *steps, size_t count) {
    lw_stretch *side = &self->sides[which];
    size_t named = 0;
    for (const step *extra = steps; extra < steps + count; extra++) {
        side->is_named[extra->place] |= !extra->is_matched;
        if (extra->is_matched || named++ >= MOST_EXTRAS_NAMED) {
            continue;
        }
        lw_text_format(self->text, named == 1 ? "Only %s has " : ", ", lw_side_name(which));
        lw_text_title(self->text, &extra->descriptor);
        lw_text_format(self->text, " %s\"%.60s\"", extra->is_fused ? "in " : "",
                       side->layers[extra->place]->name);
    }
    if (named > MOST_EXTRAS_NAMED) {
        lw_text_format(self->text, " and %zu more", named - MOST_EXTRAS_NAMED);
    }
    lw_text_append(self->text, named > 0 ? ". " : "");
}

/* The steps without a counterpart, but for those that only clamp. `last` gets the last. */
static size_t count_extras(const step *steps, size_t count, const step **last) {
    size_t extras = 0;
    for (const step *extra = steps; extra < steps + count; extra++) {
        const lw_activation_descriptor *activation = lw_as_activation(&extra->descriptor);
        bool clamps = activation != NULL && (activation->function == LW_ACTIVATION_RELU ||
                                             activation->function == LW_ACTIVATION_CLIP);
        if (!extra->is_matched && !clamps) {
            extras++;
            *last = extra;
        }
    }
    return extras;
}

static size_t next_anchor(const lw_stretch *side, size_t place) {
    while (place < side->count && !lw_kind_is_anchor(side->layers[place]->descriptor.kind)) {
        place++;
    }
    return place;
}

static bool adds(const lw_descriptor *descriptor) {
    const lw_arithmetic_descriptor *arithmetic = lw_as_arithmetic(descriptor);
    return arithmetic != NULL && arithmetic->operation == LW_ARITHMETIC_ADD;
}

static lw_status explain_steps(lw_explainer *self, bool about_axes) {
    step *steps[2];
    size_t counts[2];
    for (size_t side = 0; side < 2; side++) {
        steps[side] = lw_arena_alloc(&self->arena, 2 * self->sides[side].count, sizeof(step));
        if (steps[side] == NULL) {
            return LW_NO_MEMORY(self->error);
        }
        counts[side] = list_steps(&self->sides[side], steps[side]);
    }
    /* From the end, since both stretches end in the same result. */
    for (size_t i = counts[0]; i-- > 0;) {
        for (size_t j = counts[1]; j-- > 0 && !steps[0][i].is_matched;) {
            if (!steps[1][j].is_matched &&
                same_title(&steps[0][i].descriptor, &steps[1][j].descriptor)) {
                steps[0][i].is_matched = steps[1][j].is_matched = true;
                LW_TRY(explain_match(self, &steps[0][i], &steps[1][j], about_axes));
            }
        }
    }
    size_t extras = 0;
    const step *last = NULL;
    for (size_t side = 0; !about_axes && side < 2; side++) {
        name_extras(self, (lw_side)side, steps[side], counts[side]);
        size_t own = count_extras(steps[side], counts[side], &last);
        const lw_stretch *stretch = &self->sides[side];
        self->findings.ends_in_extra |= own > 0 && !adds(&last->descriptor) &&
                                        next_anchor(stretch, last->place + 1) == stretch->count;
        extras += own;
    }
    self->findings.extras += extras;
    const lw_activation_descriptor *lone = extras == 1 ? lw_as_activation(&last->descriptor) : NULL;
    self->findings.has_lone_activation |= lone != NULL && lone->function != LW_ACTIVATION_AFFINE;
    return LW_OK;
}

bool lw_next_anchors(const lw_explainer *self, size_t places[2]) {
    places[0] = next_anchor(&self->sides[0], places[0] + 1);
    places[1] = next_anchor(&self->sides[1], places[1] + 1);
    return places[0] < self->sides[0].count;
}

bool lw_first_anchors(const lw_explainer *self, size_t places[2]) {
    size_t counts[2] = {0};
    for (size_t side = 0; side < 2; side++) {
        const lw_stretch *stretch = &self->sides[side];
        places[side] = next_anchor(stretch, 0);
        for (size_t place = 0; place < stretch->count; place++) {
            counts[side] += lw_kind_is_anchor(stretch->layers[place]->descriptor.kind);
        }
    }
    return counts[0] > 0 && counts[0] == counts[1];
}

static lw_status open_stretch(lw_explainer *self, lw_side which, const lw_list *ids) {
    const lw_party *party = &self->twins->inquiry->parties[which];
    lw_stretch *side = &self->sides[which];
    *side = (lw_stretch){
        .layers = lw_arena_alloc(&self->arena, ids->count, sizeof *side->layers),
        .is_accounted = lw_arena_alloc(&self->arena, ids->count, sizeof(bool)),
        .is_named = lw_arena_alloc(&self->arena, ids->count, sizeof(bool)),
        .count = ids->count,
        .replayer = party->replayer,
    };
    if (side->layers == NULL || side->is_accounted == NULL || side->is_named == NULL) {
        return LW_NO_MEMORY(self->error);
    }
    for (size_t i = 0; i < ids->count; i++) {
        side->layers[i] = lw_network_layer(party->network, ((const size_t *)ids->items)[i]);
        side->is_accounted[i] = lw_layer_only_moves(side->layers[i]);
    }
    return LW_OK;
}

lw_status lw_open_stretches(lw_explainer *self, const lw_list layers[2]) {
    LW_TRY(open_stretch(self, LW_SIDE_A, &layers[LW_SIDE_A]));
    return open_stretch(self, LW_SIDE_B, &layers[LW_SIDE_B]);
}

static void narrow(const lw_stretch *side, lw_list *ids) {
    size_t count = 0;
    for (size_t i = 0; i < side->count; i++) {
        if (side->is_named[i]) {
            ((size_t *)ids->items)[count++] = side->layers[i]->id;
        }
    }
    ids->count = count;
}

static lw_status explain(lw_explainer *self, lw_list layers[2]) {
    LW_TRY(lw_open_stretches(self, layers));
    const lw_stretch *a = &self->sides[LW_SIDE_A];
    const lw_stretch *b = &self->sides[LW_SIDE_B];
    size_t places[2];
    for (bool more = lw_first_anchors(self, places); more; more = lw_next_anchors(self, places)) {
        LW_TRY(lw_explain_anchors(self, places));
    }
    size_t before = self->text->length;
    bool is_exact = self->twins->precision == LW_FLOAT32 && !self->twins->is_quantised;
    LW_TRY(is_exact ? lw_explain_leftovers(self) : LW_OK);
    self->findings.in_anchors += self->text->length > before;
    LW_TRY(self->text->length == before ? explain_steps(self, false) : LW_OK);
    LW_TRY(self->text->length == 0 ? explain_steps(self, true) : LW_OK);
    if (self->text->length > 0) {
        self->text->data[--self->text->length] = '\0';
        narrow(a, &layers[LW_SIDE_A]);
        narrow(b, &layers[LW_SIDE_B]);
    }
    return LW_OK;
}

lw_status lw_explain_twins(lw_twins *twins, lw_list layers[2], lw_text *text,
                           lw_differences *findings) {
    if (layers[0].count > LONGEST_EXPLAINED || layers[1].count > LONGEST_EXPLAINED) {
        return LW_OK;
    }
    lw_explainer self = {.twins = twins, .text = text, .error = twins->error};
    lw_status status = explain(&self, layers);
    *findings = self.findings;
    findings->is_nudge &= text->length == 0;
    lw_arena_free(&self.arena);
    return status;
}
